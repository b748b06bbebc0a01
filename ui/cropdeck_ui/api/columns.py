"""The Columns dialog's calls: a table's first rows, and its boxes on a frame, before any project is made."""

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pydantic
from starlette.responses import Response

from cropdeck import CropdeckError
from cropdeck._util.access import confined_to
from cropdeck._util.options import Plain
from cropdeck.boxes.forms import FORMS
from cropdeck.boxes.table import NO_CLASS, NO_TRACK, class_label, corners_of
from cropdeck.labels import ColumnsError, LabelTarget, describe_columns, read_labels_for
from cropdeck.labels.table.columns import PLACES
from cropdeck.labels.table.survey import columns_option
from cropdeck.project import LabelOptions, OpenOptions, is_project_file, open_for_reading, open_without_project
from cropdeck.video import Video
from cropdeck_ui.api.opening import OpenRequest
from cropdeck_ui.api.views import Packet
from cropdeck_ui.state.workspace import Workspace
from cropdeck_ui.wording import for_page

MAX_FRAMES, MAX_BOXES_DRAWN, PICTURE_WIDTH = 200, 500, 960
INCOMPLETE = (
    "A box needs Left, Top, Right and Bottom; or Width and Height with Left and Top, or with both centres; or one "
    "Whole box. One file for many frames also needs a Frame, a Time or an Image."
)
ROLES = {
    "frame": "Frame",
    "track": "Track",
    "class_name": "Class name",
    "class_id": "Class number",
    "class": "Class",
    "confidence": "Confidence",
    "x1": "Left",
    "y1": "Top",
    "x2": "Right",
    "y2": "Bottom",
    "cx": "Centre x",
    "cy": "Centre y",
    "w": "Width",
    "h": "Height",
    "box": "Whole box",
    "time": "Time (s)",
    "time_ms": "Time (ms)",
    "video": "Video",
    "image": "Image",
    "rejected": "Rejected",
}


class _Visit(NamedTuple):
    """`key` is new each time that the dialog opens, so that files are read afresh. `options` is JSON."""

    key: str
    source: Path
    labels: Path
    options: str


class _Reading(NamedTuple):
    """The boxes of some frames from all over the first video that has labels."""

    video: Video
    boxes: pd.DataFrame
    class_names: dict[int, str]
    summary: str
    warnings: list[str]


def label_columns(
    workspace: Workspace, *, key: str, source: str, labels: str, options: dict[str, Plain]
) -> dict[str, Any]:
    """Each column with its first cells and its role, and the roles and box forms to choose from."""
    visit = _visit(workspace, key, source, labels, options)
    given = OpenOptions().updated(json.loads(visit.options))
    with confined_to(workspace.places.allows_reading):
        targets = _footage(visit)[0]
        try:
            table = describe_columns(visit.labels, targets, columns=given.columns, encoding=given.encoding)
        except CropdeckError:
            if not given.columns:
                raise
            table = describe_columns(visit.labels, targets, encoding=given.encoding)  # to put them right here
    columns = [
        {
            "name": name,
            "cells": [row[at] for row in table.rows],
            "role": table.roles.get(at, ""),
            "hidden": name in PLACES,
        }
        for at, name in enumerate(table.names)
    ]
    roles = ROLES | {role: role for role in table.roles.values() if role not in ROLES}
    return {"columns": columns, "roles": roles, "forms": FORMS, "is_guess": table.is_guess}


def label_preview(
    workspace: Workspace,
    *,
    key: str,
    source: str,
    labels: str,
    options: dict[str, Plain],
    names: list[str],
    roles: list[str],
    box_form: str,
    position: pydantic.NonNegativeInt,
) -> Response:
    """The `columns` that give these roles, and the boxes that then lie on the labelled frame at `position`."""
    visit, packet = _visit(workspace, key, source, labels, options), Packet()
    columns = columns_option(names, {at: role for at, role in enumerate(roles[: len(names)]) if role})
    with confined_to(workspace.places.allows_reading):
        try:
            reading = _read(visit, columns, box_form)
        except ColumnsError:  # its message is about typing the option
            raise CropdeckError(INCOMPLETE) from None
    frames = reading.boxes["frame"].unique()
    frame = int(frames[min(position, len(frames) - 1)])
    boxes = reading.boxes[reading.boxes["frame"] == frame][:MAX_BOXES_DRAWN]
    with reading.video.reader() as reader:
        picture = reader.read(frame).jpeg(max_width=PICTURE_WIDTH, true_shape=True)
    captions = [
        " ".join(
            [class_label(class_id, reading.class_names)] * (class_id != NO_CLASS) + [f"#{track}"] * (track != NO_TRACK)
        )
        for class_id, track in zip(boxes["class_id"].tolist(), boxes["track"].tolist(), strict=True)
    ]
    shares = corners_of(boxes) / np.tile(reading.video.frame_sizes([frame]), 2)
    return packet.response(
        {
            "columns": columns,
            "frame": frame,
            "positions": len(frames),
            "picture": packet.attach(picture),
            "boxes": [{"xyxy": xyxy, "caption": text} for xyxy, text in zip(shares.tolist(), captions, strict=True)],
            "summary": for_page(reading.summary),
            "warnings": list(map(for_page, reading.warnings)),
        }
    )


def _visit(workspace: Workspace, key: str, source: str, labels: str, options: dict[str, Plain]) -> _Visit:
    request = OpenRequest.checked(workspace.places, source, labels, options)
    if request.labels is None:
        raise CropdeckError("Choose the labels first.")
    return _Visit(key, request.source, request.labels, json.dumps(request.options))


@functools.lru_cache(maxsize=1)
def _footage(visit: _Visit) -> tuple[list[LabelTarget], list[Video]]:
    options = {name: value for name, value in json.loads(visit.options).items() if name not in LabelOptions.options()}
    opener = open_for_reading if is_project_file(visit.source) else open_without_project
    with opener(visit.source, None, **options) as project:
        targets = project.catalog.label_targets()
        return list(targets.values()), [project.catalog.video(video_id) for video_id in targets]


@functools.lru_cache(maxsize=1)
def _read(visit: _Visit, columns: str, box_form: str) -> _Reading:
    (targets, videos), given = _footage(visit), OpenOptions().updated(json.loads(visit.options))
    paired = read_labels_for(
        visit.labels,
        targets,
        columns=columns,
        box_form=box_form or None,
        encoding=given.encoding,
        label_size=given.label_size,
        label_view=given.label_view,
        vid_stride=given.vid_stride or 1,
        frame_offset=given.frame_offset or 0,
    )
    video, labels = next((video, labels) for video, labels in zip(videos, paired.by_target, strict=True) if labels)
    boxes = labels.boxes[labels.boxes["frame"].between(0, video.frame_count - 1)]
    if boxes.empty:
        raise CropdeckError(f"No box lies on the video's frames, 0 to {video.frame_count - 1}. Check the frame column.")
    frames = boxes["frame"].unique()
    boxes = boxes[boxes["frame"].isin(frames[:: len(frames) // MAX_FRAMES + 1])]
    return _Reading(
        video, boxes, labels.class_names, labels.report.facts[0], paired.report.warnings + labels.report.warnings
    )
