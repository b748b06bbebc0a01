"""Choose the writer and the layout, for one video or many."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from cropdeck._util.atomic import explained_write_errors
from cropdeck._util.names import on_one_line
from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.attributes import attribute_columns
from cropdeck.boxes.groups import grouped
from cropdeck.boxes.table import NO_TRACK, XYXY, ClassNames, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.labels import destination
from cropdeck.labels.formats.registry import WRITERS
from cropdeck.labels.formats.writing import named_classes, shares_identities
from cropdeck.labels.pairing import video_name
from cropdeck.labels.types import LabelTarget

WRITTEN_FORMATS = tuple(WRITERS)


def write_labels(
    boxes: pd.DataFrame,
    class_names: ClassNames,
    out: TextIO | Path,
    *,
    to: str = "csv",
    targets: Mapping[int, LabelTarget] | None = None,
    inputs: Sequence[Path] = (),
    overwrite: bool = False,
    min_confidence: float | None = None,
) -> list[str]:
    """Write a box table without its rejected boxes.

    Args:
        boxes: The box table. With several videos it has a `video` column.
        class_names: The name of each class id.
        out: A file or a folder as the format requires, or a name that ends in .zip. Missing folders are made.
        to: One of WRITTEN_FORMATS.
        targets: The videos, by the values of the `video` column. CSV needs none.
        inputs: Files and folders that must not be overwritten.
        overwrite: Whether to replace files that are not as Cropdeck wrote them.
        min_confidence: Boxes below this are noise, and stay out of a format that could not tell them from the others.

    Returns:
        Warnings about what was left out.
    """
    if to not in WRITTEN_FORMATS:
        raise CropdeckError(f"Labels cannot be written as {to!r}: use {', '.join(WRITTEN_FORMATS)}.")
    targets = targets or {}
    if "video" not in boxes:
        boxes = boxes.assign(video=next(iter(targets), 0))
    boxes = boxes[~boxes["rejected"]].sort_values(["video", "frame"], kind="stable", ignore_index=True)
    warnings: list[str] = []
    output = WRITERS[to]
    if min_confidence and "confidence" in output.drops and (is_noise := boxes["confidence"] < min_confidence).any():
        boxes = boxes[~is_noise]
        warnings.append(f"Left out {counted(int(is_noise.sum()), 'box')} below a confidence of {min_confidence:g}.")
    _require_distinct_names(targets)
    if to != "csv":
        boxes = _on_frames(boxes, targets, warnings)
    if to == "yolo":
        boxes = _clipped(boxes, targets, warnings)
    elif to == "mot":
        boxes = _without_track_zero(boxes, warnings)
    files = output.write(boxes, class_names, targets)
    present = {"track": (boxes["track"] != NO_TRACK).any(), "confidence": boxes["confidence"].notna().any()}
    present["attribute"] = boxes[list(attribute_columns(boxes).values())].notna().to_numpy().any()
    if dropped := " and ".join(f"{column}s" for column in output.drops if present[column]):
        warnings.append(
            f"The {dropped} were dropped: {to.upper()} has no place for them. CSV, COCO and CVAT keep them."
        )
    if to != "csv" and shares_identities(boxes):
        warnings.append(f"The identities were dropped: {to.upper()} cannot say that tracks are one object. CSV can.")
    if to == "coco":
        warnings += _coco_in_cvat(boxes, class_names, out)

    is_one_file = output.fits_one_file(len(targets))
    if to == "mot" and is_one_file and (not isinstance(out, Path) or out.suffix.lower() in (".txt", ".csv")):
        if class_names:
            warnings.append("The class names were dropped: MOT keeps them in a second file. Write a folder or a .zip.")
    elif to == "mot":
        is_one_file = False
    if not isinstance(out, Path):
        if not is_one_file:
            raise CropdeckError(f"As {to}, these labels are many files. Give a new folder or a .zip name with --out.")
        out.write(next(iter(files.values())))
        return warnings
    with explained_write_errors(out):
        destination.protect(out, inputs)
        if out.suffix.lower() == ".zip":
            destination.write_zip(out, files, overwrite=overwrite)
        elif is_one_file:
            destination.write_file(out, next(iter(files.values())), overwrite=overwrite)
        else:
            destination.write_folder(out, files, overwrite=overwrite)
    return warnings


def _require_distinct_names(targets: Mapping[int, LabelTarget]) -> None:
    seen: dict[str, int] = {}
    for video, target in targets.items():
        if (other := seen.setdefault(on_one_line(video_name(target)), video)) != video:
            names = " and ".join(ascii(video_name(targets[one])) for one in (other, video))
            raise CropdeckError(f"Label files could not tell the videos {names} apart. Rename one of them.")


def _clipped(boxes: pd.DataFrame, targets: Mapping[int, LabelTarget], warnings: list[str]) -> pd.DataFrame:
    """Clip the boxes to the picture, because Ultralytics drops a whole image if one box reaches past its edge."""
    corners = corners_of(boxes).copy()
    for video, rows in grouped(boxes["video"].to_numpy()).items():
        sizes = targets[video].frame_sizes(boxes["frame"].to_numpy()[rows])
        corners[rows] = corners[rows].clip(0, np.tile(sizes, 2))
    inside = (corners[:, 2:] > corners[:, :2]).all(axis=1)
    if outside := int((~inside).sum()):
        warnings.append(f"Left out {counted(outside, 'box')} wholly outside the picture, which YOLO cannot hold.")
    return boxes.assign(**dict(zip(XYXY, corners.T, strict=True))).iloc[np.flatnonzero(inside)]


def _without_track_zero(boxes: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
    """Give track 0 a new id, because MOT's ids start at 1 and CVAT takes 0 for no track."""
    if not (is_zero := boxes["track"] == 0).any():
        return boxes
    free = boxes.groupby("video")["track"].transform("max") + 1
    warnings.append(f"Track 0 was written as {some_of(free[is_zero].unique().tolist())}: MOT's ids start at 1.")
    return boxes.assign(track=boxes["track"].mask(is_zero, free))


def _coco_in_cvat(boxes: pd.DataFrame, class_names: ClassNames, out: TextIO | Path) -> list[str]:
    """Warnings about what CVAT's COCO reader would miss in this file."""
    boxes, names = named_classes(boxes, class_names)
    faults = [f"drops category 0 ({names[0]})"] if (boxes["class_id"] == 0).any() else []
    if isinstance(out, Path) and out.suffix.lower() == ".zip":
        faults.append("looks in a zip only for annotations/instances_*.json")
    return [f"For CVAT, write its own format (--to cvat): its COCO reader {' and '.join(faults)}."] if faults else []


def _on_frames(boxes: pd.DataFrame, targets: Mapping[int, LabelTarget], warnings: list[str]) -> pd.DataFrame:
    """Leave out the boxes on frames that the video does not have, which only CSV can hold."""
    if not targets or not boxes["video"].isin(list(targets)).all():
        raise CropdeckError("This format needs the size of every video. Give each one's LabelTarget.")
    ends = {video: len(target.images) or target.frame_count or float("inf") for video, target in targets.items()}
    inside = (boxes["frame"] >= 0) & (boxes["frame"] < boxes["video"].map(ends))
    if outside := int((~inside).sum()):
        warnings.append(
            f"Left out {counted(outside, 'box')} before the first frame or after the last. "
            "Check --vid-stride and --frame-offset."
        )
    return boxes[inside]
