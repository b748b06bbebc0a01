"""manifest.csv: one row a sample, saying where its pixels came from. For clips, a second table has each frame."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.paths import printable
from cropdeck.boxes.attributes import attribute_columns
from cropdeck.boxes.table import DISPLAY_COLUMNS, XYXY, display_arrays, shown_identities
from cropdeck.crop import Windows
from cropdeck.plan.frames import FramePlan
from cropdeck.plan.inputs import VideoDetails
from cropdeck.plan.labels import CONFIRMED, label_column
from cropdeck.plan.plan import Plan
from cropdeck.video import Video

_ROWS_AT_ONCE = 20_000
_DETAIL_BYTES_AT_ONCE = 30_000_000
# No fixed column starts like this, so no key can take one's place, or start a formula.
_METADATA_PREFIX = "meta_"
_WINDOW = ["crop_x", "crop_y", "crop_w", "crop_h", "crop_pos_x", "crop_pos_y"]
_PER_FRAME = ["frame", "time_s", "confidence", *XYXY, "origin", *_WINDOW, "image"]


def manifest_rows(plan: Plan, rows: Ints) -> pd.DataFrame:
    """The manifest's rows for these samples, indexed by box id.

    A clip's is its first frame's, and a whole frame has one for each of its boxes.
    """
    rows = np.asarray(rows, np.int64)
    samples = plan.boxes_of(rows)
    if isinstance(plan, FramePlan):
        rows = samples["sample"].to_numpy()
    # As arrays until the end: each step on a DataFrame takes a millisecond, and a training loop asks all the time.
    frame = _frame_columns(plan, samples, plan.windows[rows * plan.length])
    keys, of_sample = np.unique(samples["video"].to_numpy(), return_inverse=True)
    cells = [_detail_cells(plan.details[key]) for key in keys.tolist()]

    def detail(name: str) -> Any:
        return pd.array([of_video.get(name) for of_video in cells], "string").take(of_sample)

    table = {name: frame[name] for name in DISPLAY_COLUMNS} | {"path": plan.paths(rows), "video": detail("video")}
    table |= {"time_s": frame["time_s"], "origin": frame["origin"], "split": samples["split"].astype("string").array}
    table |= {name: frame[name] for name in [*_WINDOW, "image"]} | {"video_label": detail("video_label")}
    if plan.settings.clip_length:
        table["last_frame"] = plan.crops["frame"].to_numpy()[(rows + 1) * plan.length - 1]
    table |= {name: detail(name) for name in map(_column, plan.metadata_keys)}
    # Only confirmed identities are written, since a manifest that is opened as labels is trusted.
    table["identity"] = shown_identities(samples, CONFIRMED if CONFIRMED in samples else "identity").array
    for name in attribute_columns(samples).values():
        is_label = name == label_column(samples, plan.settings.label_by)  # A clip's may not be its first frame's.
        table[name] = (samples["label"].map(plan.label_names) if is_label else samples[name]).astype("string").array
    if isinstance(plan, FramePlan):
        table[f"{plan.settings.layout}_id"] = samples["number"].to_numpy()
    return pd.DataFrame(table | {"box": samples.index.to_numpy()}, samples.index, copy=False)


def clip_frame_rows(plan: Plan, rows: Ints) -> pd.DataFrame:
    """A row for each frame of these clips."""
    crops = plan.crop_rows(rows)
    frame = _frame_columns(plan, plan.crops.iloc[crops], plan.windows[crops])
    positions = np.tile(np.arange(plan.length), len(rows))
    return pd.DataFrame({"position": positions} | {name: frame[name] for name in _PER_FRAME}, copy=False)


def in_portions(plan: Plan, rows: Ints, most: int = _ROWS_AT_ONCE) -> Iterator[Ints]:
    """Few enough samples at a time that their text takes little memory, however long a video's metadata is."""
    at_once = max(min(min(most, _ROWS_AT_ONCE) // plan.length, _DETAIL_BYTES_AT_ONCE // plan.longest_details), 1)
    return (rows[start : start + at_once] for start in range(0, len(rows), at_once))


def _frame_columns(plan: Plan, crops: pd.DataFrame, windows: Windows) -> dict[str, Any]:
    frames, keys = crops["frame"].to_numpy(), crops["video"].to_numpy()
    times, images = np.empty(len(crops)), np.full(len(crops), "", object)
    for key in np.unique(keys).tolist():
        video, of_video = plan.videos[key], keys == key
        times[of_video] = video.times_s[frames[of_video]]
        if video.image_names:
            images[of_video] = list(_image_cells(video, frames[of_video]))
    place = (windows.x, windows.y, windows.w, windows.h, windows.pos_x, windows.pos_y)
    shown = display_arrays(crops, plan.class_names) | {"time_s": times.round(6), "image": images}
    return shown | dict(zip(_WINDOW, place, strict=True))


def _column(key: str) -> str:
    return printable(f"{_METADATA_PREFIX}{key}")


def _detail_cells(details: VideoDetails) -> dict[str, str | None]:
    cells = {"video": _cell(details.name), "video_label": _cell(details.label)}
    return cells | {_column(key): _cell(value) for key, value in details.metadata.items()}


def _image_cells(video: Video, frames: Ints) -> Iterable[str]:
    return (printable(video.image_names[frame]) for frame in frames.tolist())


def _cell(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, float):
        return np.format_float_positional(value, trim="0")  # -1e-05 would be escaped as a formula.
    return printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str))
