"""A project's videos for the page: where they are, how their labels were read, and what a detector finds in them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cropdeck._util.arrays import Floats
from cropdeck._util.notices import Notice
from cropdeck.analysis.detect.models import find_detector
from cropdeck.analysis.detect.settings import DetectSettings
from cropdeck.boxes.table import class_label, corners_of
from cropdeck.project.ingest.detect import find
from cropdeck.project.ingest.notices import video_notices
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


def video_paths(project: Project) -> dict[int, Path]:
    """Each video's file, tar or folder of images, by id."""
    return {key: project.catalog.path_of(entry) for key, entry in project.catalog.present().items()}


def frame_times(project: Project, video: int) -> Floats:
    """When each frame is shown, in seconds. It is empty if the video cannot be read."""
    return np.zeros(0) if project.catalog.problem(video) else project.catalog.video(video).times_s


def videos_by_boxes(project: Project) -> tuple[dict[int, str], dict[int, str]]:
    """The names of the videos that have no boxes, and of those that have some, by id."""
    with project.store.reading() as columns:
        with_boxes = project.store.cached("videos with boxes", columns.videos_with)
        names = {video: entry.name for video, entry in project.catalog.present().items() if not entry.left_out}
    bare = {video: name for video, name in names.items() if video not in with_boxes}
    return bare, {video: name for video, name in names.items() if video not in bare}


def try_detector(project: Project, model: str, video: int, frame: int, settings: DetectSettings) -> dict[str, Any]:
    """What a run would find on one frame, as JSON. It changes nothing."""
    settings = replace(settings, first_frame=frame, last_frame=frame)
    found = find(project.catalog, find_detector(model, settings), [video], settings)
    boxes = found.boxes[video]
    rows = zip(
        corners_of(boxes).tolist(), boxes["class_id"].tolist(), np.nan_to_num(boxes["confidence"]).tolist(), strict=True
    )
    return {
        "boxes": [
            {"xyxy": xyxy, "classId": class_id, "name": class_label(class_id, found.names), "confidence": confidence}
            for xyxy, class_id, confidence in rows
        ],
        "warnings": [notice.text for notice in found.notices if notice.level == "warning"],
    }
