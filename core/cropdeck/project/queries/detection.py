"""What the page and the command line ask around a detector."""

from dataclasses import replace
from typing import Any

import numpy as np

from cropdeck.analysis.detect.models import find_detector
from cropdeck.analysis.detect.settings import DetectSettings
from cropdeck.boxes.table import class_label, corners_of
from cropdeck.project.ingest.detect import find
from cropdeck.project.project import Project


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
