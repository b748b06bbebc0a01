"""`cropdeck convert`: labels or a project in, one label format out."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cropdeck._util.progress_bar import progress_bar
from cropdeck.boxes.forms import parse_size
from cropdeck.errors import CropdeckError
from cropdeck.project import LabelOptions
from cropdeck_ui.cli.flags import PATH, given_flags, setting_flags
from cropdeck_ui.cli.shared import report, warn

if TYPE_CHECKING:
    from cropdeck.labels import Labels, LabelTarget


@click.argument("labels", type=PATH)
@click.option("--to", required=True, metavar="FORMAT", help="The format to write: csv, yolo, mot, coco or cvat.")
@click.option(
    "--video", type=PATH, metavar="SOURCE", help="The video that the labels are for, or a folder of videos or images."
)
@click.option("--frame-size", metavar="WxH", help="The video's size, such as 1920x1080, in place of --video.")
@click.option(
    "--out", type=PATH, help="A file, a folder or a .zip. Without it, a format of one file goes to standard output."
)
@click.option("--overwrite", is_flag=True, help="Replace files that are not as Cropdeck wrote them.")
@setting_flags(LabelOptions)
def run(
    labels: Path,
    to: str,
    video: Path | None,
    frame_size: str | None,
    out: Path | None,
    overwrite: bool = False,
    **flags: str | bool | None,
) -> None:
    """Write labels, or a project's corrected boxes, in another format.

    LABELS is a file, folder or zip of labels, or a project.
    """
    from cropdeck.labels import WRITTEN_FORMATS, write_labels
    from cropdeck.project import is_project_file, open_for_reading, open_without_project, queries

    if (to := to.lower()) not in WRITTEN_FORMATS:
        raise CropdeckError(f"--to cannot be {to!r}: use {', '.join(WRITTEN_FORMATS)}.")
    if not labels.exists():
        raise CropdeckError(f"{labels} does not exist. Check the path.")
    if to == "yolo" and out is None:
        raise CropdeckError("YOLO labels are one file a frame. Give a new folder or a .zip name with --out.")
    inputs = [path for path in (labels, video) if path and path.exists()]
    if out and out.exists() and (is_project_file(out) or any(map(out.samefile, inputs))):
        raise CropdeckError(f"{out} is an input or a project, and would be overwritten. Choose another --out.")

    checked = LabelOptions().updated(given := given_flags(LabelOptions, flags))
    options = {name: getattr(checked, name) for name in given}
    is_project = is_project_file(labels)
    if is_project and frame_size:
        report(["A project knows its frame size, so --frame-size is not used."])
    if not is_project and (video is None) == (frame_size is None):
        problem = "Labels need the frame's size: give either --video FILE or --frame-size WxH."
        if video is None and (project_file := queries.default_project_path([labels])).exists():
            problem += f" For the corrected boxes of {labels}, convert its project instead: {project_file}"
        raise CropdeckError(problem)

    if out is None and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # the same bytes as --out, on Windows too
    if is_project or video:
        source = video or labels
        with (
            open_for_reading(source, project=labels, **options)
            if is_project
            else open_without_project(source, labels, **options)
        ) as project:
            report(project.notices)
            warn(
                queries.export_labels(
                    project.store, project.catalog, out or sys.stdout, to=to, overwrite=overwrite, inputs=inputs
                )
            )
    else:
        read, target = _read_at_size(labels, frame_size or "", options)
        how: dict[str, Any] = {"inputs": inputs, "overwrite": overwrite, "min_confidence": read.min_confidence}
        warn(write_labels(read.boxes, read.class_names, out or sys.stdout, to=to, targets={0: target}, **how))
    if out:
        report([f"Wrote {out}."])


def _read_at_size(labels: Path, frame_size: str, options: dict[str, Any]) -> "tuple[Labels, LabelTarget]":
    from cropdeck.labels import LabelTarget, read_labels

    try:
        target = LabelTarget(*parse_size(frame_size))
    except ValueError as allowed:
        raise CropdeckError(f"--frame-size cannot be {frame_size!r}: use {allowed}.") from None
    with progress_bar():
        read = read_labels(labels, target, **options)
    report(read.report.facts)
    warn(read.report.warnings)
    return read, target
