"""How a video's labels were read, and how they go out again."""

from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from cropdeck._util.notices import Notice
from cropdeck.labels import LabelTarget
from cropdeck.project.ingest.notices import video_notices
from cropdeck.project.label_export import export_labels
from cropdeck.project.project import Project
from cropdeck.project.storage.label_imports import label_import


def label_report(project: Project, video: int) -> tuple[dict[str, int | None] | None, list[Notice]]:
    """A video's stride and offset, if it has label files, and what there is to say about it now.

    `possible_stride` is there for as long as exports wait for the stride.
    """
    with project.store.reading():
        record = label_import(project.store, video)
    numbering = (
        None
        if record is None
        else {
            "vid_stride": record.numbering.vid_stride,
            "frame_offset": record.numbering.frame_offset,
            "possible_stride": record.possible_stride if record.lacks_stride else None,
        }
    )
    return numbering, video_notices(project.store, project.catalog, video)


def label_targets(project: Project) -> dict[int, LabelTarget]:
    return project.catalog.label_targets()


def write_project_labels(
    project: Project, out: Path | TextIO, *, to: str, overwrite: bool, inputs: Sequence[Path] = ()
) -> list[str]:
    return export_labels(project.store, project.catalog, out, to=to, overwrite=overwrite, inputs=inputs)
