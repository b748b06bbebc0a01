"""manifest.csv: one row a crop, saying where its pixels came from."""

import os
from pathlib import Path
from typing import TextIO

import numpy as np
import numpy.typing as npt

from cropdeck.boxes import DISPLAY_COLUMNS, ClassNames, for_display
from cropdeck.export.plan import Plan, rows_by_video
from cropdeck.spreadsheet import write_csv

_ROWS_AT_ONCE = 100_000


def write_manifest(plan: Plan, rows: npt.NDArray[np.int64], class_names: ClassNames, file: TextIO) -> None:
    """Write these rows of the plan, which are in order."""
    video_names = _video_names({key: video.path for key, video in plan.videos.items()})
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        crops, windows = plan.crops.iloc[some], plan.windows[some]
        times_s = [
            np.asarray(plan.videos[key].times_s)[crops["frame"].to_numpy()[of_video]]
            for key, of_video in rows_by_video(crops).items()
        ]
        shown = for_display(crops, class_names)
        table = shown[DISPLAY_COLUMNS].assign(
            path=crops["path"],
            video=crops["video"].map(video_names),
            time_s=np.concatenate(times_s).round(6),
            origin=shown["origin"],
            split="",
            crop_x=windows.x,
            crop_y=windows.y,
            crop_w=windows.w,
            crop_h=windows.h,
            crop_pos_x=windows.pos_x,
            crop_pos_y=windows.pos_y,
        )
        write_csv(table, file, header=start == 0)


def _video_names(paths: dict[int, Path]) -> dict[int, str]:
    """Paths from the videos' common folder: distinct, and the same wherever the footage is mounted."""
    paths = {key: path.absolute() for key, path in paths.items()}
    try:
        common = os.path.commonpath([path.parent for path in paths.values()])
        paths = {key: path.relative_to(common) for key, path in paths.items()}
    except ValueError:
        pass  # Videos on different Windows drives have no common folder, and keep their whole paths.
    # A file name need not be valid UTF-8, but the manifest must.
    return {key: os.fsencode(path.as_posix()).decode(errors="replace") for key, path in paths.items()}
