"""manifest.csv: one row a crop, saying where its pixels came from."""

import json
from collections.abc import Iterable
from typing import TextIO

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck.boxes import DISPLAY_COLUMNS, ClassNames, for_display
from cropdeck.export.details import VideoDetails
from cropdeck.export.plan import Plan, rows_by_video
from cropdeck.spreadsheet import write_csv
from cropdeck.video import Video

_ROWS_AT_ONCE = 100_000
_DETAIL_BYTES_AT_ONCE = 30_000_000
# No fixed column starts like this, so no key can take one's place, or start a formula.
_METADATA_PREFIX = "meta_"


def write_manifest(plan: Plan, rows: npt.NDArray[np.int64], class_names: ClassNames, file: TextIO) -> None:
    """Write these rows of the plan, which are in order."""
    details = pd.DataFrame(map(_detail_cells, plan.details.values()), index=list(plan.details), dtype="string")
    metadata_columns = [name for name in details if str(name).startswith(_METADATA_PREFIX)]
    widest = int(details.fillna("").map(len).sum(axis=1).max()) + 8 * len(details.columns)
    at_once = max(min(_ROWS_AT_ONCE, _DETAIL_BYTES_AT_ONCE // widest), 1)
    for start in range(0, len(rows), at_once):
        some = rows[start : start + at_once]
        crops, windows = plan.crops.iloc[some], plan.windows[some]
        frames = crops["frame"].to_numpy()
        parts = [(plan.videos[key], frames[of_video]) for key, of_video in rows_by_video(crops).items()]
        of_crops = details.loc[crops["video"]].set_axis(crops.index)
        shown = for_display(crops, class_names)
        table = shown[DISPLAY_COLUMNS].assign(
            path=crops["path"],
            video=of_crops["video"],
            time_s=np.concatenate([video.times_s[numbers] for video, numbers in parts]).round(6),
            origin=shown["origin"],
            split="",
            crop_x=windows.x,
            crop_y=windows.y,
            crop_w=windows.w,
            crop_h=windows.h,
            crop_pos_x=windows.pos_x,
            crop_pos_y=windows.pos_y,
            image=[name for video, numbers in parts for name in _image_cells(video, numbers)],
            video_label=of_crops["video_label"],
        )
        write_csv(pd.concat([table, of_crops[metadata_columns]], axis=1), file, header=start == 0)


def _detail_cells(details: VideoDetails) -> dict[str, str | None]:
    cells = {"video": _cell(details.name), "video_label": _cell(details.label)}
    for key, value in details.metadata.items():
        cells[_valid_text(f"{_METADATA_PREFIX}{key}")] = _cell(value)
    return cells


def _image_cells(video: Video, frames: npt.NDArray[np.int64]) -> Iterable[str]:
    names = video.image_names
    return (_valid_text(names[frame]) for frame in frames.tolist()) if names else [""] * len(frames)


def _cell(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, float):
        return np.format_float_positional(value, trim="0")  # -1e-05 would be escaped as a formula.
    return _valid_text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str))


def _valid_text(text: str) -> str:
    """File names and JSON need not be valid Unicode, but the manifest must."""
    return text.encode(errors="backslashreplace").decode()
