"""The boxes that a plan chooses from: kept, in order, labelled and with pixels to cut. Warnings tell of the others."""

from collections.abc import Mapping

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.wording import counted
from cropdeck.boxes.attributes import attribute_columns
from cropdeck.boxes.groups import identities_of
from cropdeck.boxes.table import XYXY, corners_of
from cropdeck.crop.windows import is_visible
from cropdeck.errors import CropdeckError
from cropdeck.plan.inputs import ExportInput, VideoDetails
from cropdeck.plan.labels import CONFIRMED, labels_of
from cropdeck.plan.selection import surroundings
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.subjects import PASSED_OVER
from cropdeck.video import Video

BOX_COLUMNS = ["video", "frame", "track", "class_id", "confidence", *XYXY, "origin", "rejected"]

_MAX_LISTED = 20


def candidates(inputs: ExportInput, settings: ExportSettings) -> tuple[pd.DataFrame, dict[int, str]]:
    """The kept boxes by video, frame and id, with `identity`, `label` and their surroundings; and the labels' names."""
    boxes = inputs.boxes
    if not boxes.index.is_unique:
        raise ValueError("Box ids name the files, so the table's index must be unique.")
    settings.check_confidence(boxes["confidence"].to_numpy())
    labels, label_names = labels_of(boxes, inputs.class_names, inputs.details, settings.label_by)
    order = np.lexsort((boxes.index, boxes["frame"], boxes["video"]))
    table = boxes[
        [*BOX_COLUMNS, *attribute_columns(boxes).values(), *boxes.columns.intersection([CONFIRMED, PASSED_OVER])]
    ]
    table = table.assign(identity=identities_of(boxes), label=labels, **surroundings(boxes, settings))
    if settings.drop_doubtful:
        table["doubt"] = inputs.questions().doubts.reindex(table.index, fill_value=0)
    return table.take(order[~boxes["rejected"].to_numpy()[order]]), label_names


def rows_by_video(crops: pd.DataFrame) -> dict[int, slice]:
    """Each video's rows in a table that is sorted by video."""
    keys, starts, counts = np.unique(crops["video"].to_numpy(), return_index=True, return_counts=True)
    return {int(key): slice(int(at), int(at + count)) for key, at, count in zip(keys, starts, counts, strict=True)}


def frame_sizes(crops: pd.DataFrame, videos: Mapping[int, Video]) -> Ints:
    frames, frame_wh = crops["frame"].to_numpy(), np.empty((len(crops), 2), np.int64)
    for key, rows in rows_by_video(crops).items():
        frame_wh[rows] = videos[key].frame_sizes(frames[rows])
    return frame_wh


def pixel_aspects(crops: pd.DataFrame, videos: Mapping[int, Video]) -> Floats:
    aspects = np.empty(len(crops))
    for key, rows in rows_by_video(crops).items():
        aspects[rows] = videos[key].pixel_aspect
    return aspects


def as_shown(videos: Mapping[int, Video], settings: ExportSettings) -> dict[int, Video]:
    return {key: video.shown(as_stored=settings.as_stored) for key, video in videos.items()}


def with_pixels(
    boxes: pd.DataFrame, videos: Mapping[int, Video], details: Mapping[int, VideoDetails]
) -> tuple[pd.DataFrame, list[str]]:
    """The boxes that can give a crop, and warnings about the others."""
    empty = ~is_visible(corners_of(boxes), frame_sizes(boxes, videos))
    wanted, video_problems, box_problems = ~empty, [], []
    for key, rows in rows_by_video(boxes).items():
        video, name, frames = videos[key], details[key].name, boxes["frame"].to_numpy()[rows]
        try:
            video.check_unchanged()
        except CropdeckError as error:
            wanted[rows] = False
            video_problems.append(skipped(name, len(frames), str(error)))
            continue
        absent = (frames < 0) | (frames >= video.frame_count)
        wanted[rows] &= ~absent
        if absent.any():
            box_problems.append(left_out(name, frames[absent], f"outside its {counted(video.frame_count, 'frame')}"))
        if (outside := empty[rows] & ~absent).any():
            box_problems.append(left_out(name, frames[outside], "with no pixel in the picture"))
    if box_problems and not wanted.any():
        box_problems.append("Check that the labels belong to the video.")
    return boxes[wanted], video_problems + box_problems


def left_out(video_name: str, frames: npt.NDArray[np.int64], why: str) -> str:
    """A warning about boxes that gave no crop; `frames` has the frame of each."""
    numbers = np.unique(frames)
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    listed = ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:_MAX_LISTED])
    if unlisted := sum(map(len, runs[_MAX_LISTED:])):
        listed += f" and {unlisted:,} more"
    where = f"frame {listed}" if len(numbers) == 1 else f"frames {listed}"
    return f"{video_name}: left out {counted(len(frames), 'box')} {why} ({where})."


def skipped(video_name: str, box_count: int, problem: str) -> str:
    """A warning about a video that could not be read, or no longer."""
    return f"{video_name}: skipped, with {counted(box_count, 'box')}. {problem}"
