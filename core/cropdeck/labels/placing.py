"""From the picture that labels were made on to the video's, which may have another size or be its mirror image."""

import dataclasses

import numpy as np

from cropdeck.boxes.table import XYXY, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.matching.videos import video_name
from cropdeck.labels.types import Labels, LabelTarget


def as_labelled(target: LabelTarget, size: tuple[int, int] | None, view: str | None) -> LabelTarget:
    """The video with the size that the labels' pixels refer to."""
    if size:
        images = tuple(image._replace(width=size[0], height=size[1]) for image in target.images)
        return dataclasses.replace(target, width=size[0], height=size[1], images=images, is_label_size=True)
    if view == "opencv" and target.from_opencv and target.from_opencv.transpose:
        return dataclasses.replace(target, width=target.height, height=target.width)
    return target


def placed(labels: Labels, labelled: LabelTarget, target: LabelTarget, view: str | None) -> Labels:
    """Labels that were read for `labelled`, in the pixels of the upright `target`."""
    turn = None if view == "player" else target.from_opencv
    if turn and not (view or labels.is_opencv):
        raise CropdeckError(
            f"{video_name(target)} says to mirror or turn its picture. Players do, and so does Cropdeck, but OpenCV "
            f"does not, and {labels.source} does not say which picture its boxes were made on. Give --label-view "
            "opencv if the tool reads video with OpenCV, as most detectors do, or else --label-view player."
        )
    if not (turn or labelled.is_label_size):
        return labels
    frames, report = labels.boxes["frame"], labels.report.copy()
    points = corners_of(labels.boxes).reshape(-1, 2, 2) / labelled.frame_sizes(frames)[:, None]
    if labelled.is_label_size:
        report.note("picture_size", f"Pixels: of a picture of {labelled.width}x{labelled.height}, scaled to the frame.")
    if turn:
        points = points[..., ::-1] if turn.transpose else points
        points = np.sort(np.where([turn.flip_x, turn.flip_y], 1 - points, points), axis=1)
        report.note("mirrored", "The boxes were moved from OpenCV's picture to the one that a player shows.")
    corners = (points * target.frame_sizes(frames)[:, None]).reshape(-1, 4)
    boxes = labels.boxes.assign(**dict(zip(XYXY, corners.T, strict=True)))
    return dataclasses.replace(labels, boxes=boxes, report=report)
