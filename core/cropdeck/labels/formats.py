"""Choose the format, and do what is the same for all of them."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from cropdeck.boxes import NO_CLASS, NO_TRACK, ClassNames
from cropdeck.errors import CropdeckError
from cropdeck.labels import csv_table, yolo
from cropdeck.labels.model import Labels, LabelTarget
from cropdeck.labels.numbering import Numbering
from cropdeck.labels.report import counted, some_of

# A reader gives None for content that is not its format. Otherwise it gives its boxes in any order, with `frame`
# as for stride 1 and offset 0, or raises CropdeckError. The key tells users what the reader takes.
READERS: dict[str, Callable[[Path, LabelTarget], Labels | None]] = {
    "a folder of YOLO text files, one a frame, such as clip_1.txt or frame_000000.txt": yolo.read,
}
WRITERS: dict[str, Callable[[pd.DataFrame, ClassNames, TextIO | Path], None]] = {"csv": csv_table.write}
WRITTEN_FORMATS = tuple(WRITERS)


def read_labels(path: Path, target: LabelTarget, *, vid_stride: int = 1, frame_offset: int = 0) -> Labels:
    """Read the labels of one video. Boxes that land outside its frames stay in the table, with a warning."""
    Numbering(vid_stride=vid_stride, frame_offset=frame_offset)  # refuse bad values before a long read
    labels = _read_any(Path(path), target)
    numbering = dataclasses.replace(labels.numbering, vid_stride=vid_stride, frame_offset=frame_offset)
    boxes = labels.boxes.sort_values("frame", kind="stable", ignore_index=True)
    label_frames = boxes["frame"].to_numpy()
    boxes = boxes.assign(frame=numbering.frames(label_frames), label_frame=label_frames)

    report = labels.report
    report.facts.insert(0, f"Read {_counts(boxes)} from {path}.")
    if (vid_stride, frame_offset) != (1, 0):
        first = ", ".join(map(str, numbering.frames(np.arange(3))))
        report.facts.append(f"With stride {vid_stride} and offset {frame_offset}, frames 0, 1, 2 become {first}.")
    report.warnings[:0] = numbering.doubts(label_frames, target.frame_count)
    unnamed = sorted(set(boxes["class_id"].unique().tolist()) - labels.class_names.keys() - {NO_CLASS})
    if labels.class_names and unnamed:
        report.warnings.append(f"There is no name for class {some_of(unnamed)}. Check that the names are this model's.")
    return Labels(boxes, labels.class_names, numbering, report)


def write_labels(boxes: pd.DataFrame, class_names: ClassNames, out: TextIO | Path, *, to: str = "csv") -> None:
    """Write a box table in frame order, without its rejected boxes. `to` is one of WRITTEN_FORMATS."""
    if to not in WRITERS:
        raise CropdeckError(f"Labels cannot be written as {to!r}: use {', '.join(WRITERS)}.")
    WRITERS[to](boxes[~boxes["rejected"]].sort_values("frame", kind="stable"), class_names, out)


def _read_any(path: Path, target: LabelTarget) -> Labels:
    try:
        if not path.exists():
            raise CropdeckError(f"The labels {path} do not exist. Check the path.")
        for read in READERS.values():
            if labels := read(path, target):
                return labels
    except OSError as problem:
        raise CropdeckError(f"Cannot read {problem.filename or path}: {problem.strerror}.") from None
    raise CropdeckError(f"{path} holds no labels that Cropdeck can read. Give {'; or '.join(READERS)}.")


def _counts(boxes: pd.DataFrame) -> str:
    tracks = boxes.loc[boxes["track"] != NO_TRACK, "track"].nunique()
    in_tracks = f" in {counted(tracks, 'track')}" if tracks else ""
    frames = boxes["frame"]
    on_frames = f"on {counted(frames.nunique(), 'frame')} ({frames.min()} to {frames.max()})"
    return f"{counted(len(boxes), 'box')}{in_tracks} {on_frames}"
