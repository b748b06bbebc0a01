"""The box table: the one shape in which boxes travel between the layers.

A box is `x1, y1, x2, y2` in float pixels of the upright picture, not clipped. `frame` is the zero-based position
of the picture in decoding order. Inside the library every column is a plain NumPy type, so "unknown" is a
sentinel; `for_display` turns the sentinels into missing values for people and files.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.names import composed
from cropdeck.errors import CropdeckError

NO_BOX = -1
NO_TRACK = -1
NO_CLASS = -1
NO_IDENTITY = 0
XYXY = ["x1", "y1", "x2", "y2"]
DISPLAY_COLUMNS = ["frame", "track", "class_id", "class_name", "confidence", *XYXY]
MAX_BOXES = 20_000_000
MAX_BOXES_PER_FRAME = 50_000

ClassNames = Mapping[int, str]


class Origin(IntEnum):
    """Who put a box where it is. The values are stored in project files."""

    DETECTED = 0
    EDITED = 1
    DRAWN = 2
    INTERPOLATED = 3
    FOLLOWED = 4


PLACED_BY_HAND = (Origin.EDITED, Origin.DRAWN)
COMPUTED = (Origin.INTERPOLATED, Origin.FOLLOWED)
FROM_DETECTOR = (Origin.DETECTED, Origin.EDITED)


def box_table(
    *,
    frame: npt.ArrayLike,
    xyxy: npt.ArrayLike,
    track: npt.ArrayLike = NO_TRACK,
    class_id: npt.ArrayLike = NO_CLASS,
    confidence: npt.ArrayLike = np.nan,
    origin: npt.ArrayLike = Origin.DETECTED,
    rejected: npt.ArrayLike = False,
) -> pd.DataFrame:
    """Build a box table from one [n, 4] array of corners; each other column is n values, or one for all rows."""
    corners = np.asarray(xyxy, np.float64).reshape(-1, 4)

    def column(values: npt.ArrayLike, dtype: npt.DTypeLike) -> npt.NDArray[np.generic]:
        return np.broadcast_to(np.asarray(values, dtype), len(corners))

    return pd.DataFrame(
        {
            "frame": column(frame, np.int64),
            "track": column(track, np.int64),
            "class_id": column(class_id, np.int64),
            "confidence": column(confidence, np.float64),
            **dict(zip(XYXY, corners.T, strict=True)),
            "origin": column(origin, np.uint8),
            "rejected": column(rejected, np.bool_),
        }
    )


def check_box_total(count: int) -> None:
    """Call it before the boxes are made."""
    if count > MAX_BOXES:
        raise CropdeckError(
            f"That would make {count:,} boxes, and a project holds up to {MAX_BOXES:,}. "
            "Take fewer frames, or divide the videos among several projects."
        )


def corners_of(boxes: pd.DataFrame, names: Sequence[str] = XYXY) -> npt.NDArray[np.float64]:
    """The table's corners as a new [n, 4] array."""
    # Column by column, since selecting several at once takes pandas milliseconds, on every nudge of a box.
    return np.column_stack([boxes[name].to_numpy(np.float64) for name in names])


def row_hashes(columns: Sequence[npt.NDArray[np.uint64]]) -> npt.NDArray[np.uint64]:
    """Combine each column's `hash_array`, to what `hash_pandas_object` gives for their table. Projects keep these."""
    hashes, factor = np.full(len(columns[0]), 0x345678, np.uint64), 1_000_003
    for done, column in enumerate(columns):
        hashes = (hashes ^ column) * np.uint64(factor)
        factor += 82_520 + 2 * (len(columns) - done)
    return hashes + np.uint64(97_531)


def class_label(class_id: int, class_names: ClassNames) -> str:
    """What to call a class where some name is needed, as for a folder or a caption."""
    return class_names.get(class_id) or ("unlabelled" if class_id == NO_CLASS else f"class_{class_id}")


def classes_called(name: str, class_names: ClassNames) -> list[int]:
    """The ids of the classes with this name, however its accents are spelled."""
    return [class_id for class_id, own in class_names.items() if composed(own) == composed(name)]


def for_display(boxes: pd.DataFrame, class_names: ClassNames) -> pd.DataFrame:
    """DISPLAY_COLUMNS and `origin` by name, with unknown values missing, on the same index."""
    return pd.DataFrame(display_arrays(boxes, class_names), boxes.index, copy=False)


def display_arrays(boxes: pd.DataFrame, class_names: ClassNames) -> dict[str, Any]:
    """The columns of `for_display`, for a caller that adds its own."""
    shown: dict[str, Any] = {name: boxes[name].to_numpy(copy=True) for name in ["frame", "confidence", *XYXY]}
    shown["track"] = _missing_where(boxes["track"], NO_TRACK)
    shown["class_id"] = _missing_where(boxes["class_id"], NO_CLASS)
    shown["class_name"] = _named(boxes["class_id"], class_names)
    shown["origin"] = _named(boxes["origin"], {origin.value: origin.name.lower() for origin in Origin})
    return {name: shown[name] for name in [*DISPLAY_COLUMNS, "origin"]}


def shown_identities(boxes: pd.DataFrame, column: str = "identity") -> "pd.Series[int]":
    """The `identity` column, missing for a box without a track."""
    return pd.Series(_missing_where(boxes[column], NO_IDENTITY), boxes.index, name="identity")


def _missing_where(numbers: "pd.Series[int]", unknown: int) -> pd.arrays.IntegerArray:
    values = numbers.to_numpy(np.int64, copy=True)
    return pd.arrays.IntegerArray(values, values == unknown)


def _named(ids: "pd.Series[int]", names: Mapping[int, str]) -> pd.api.extensions.ExtensionArray:
    """Each id's name, or missing. `Series.map` would convert a Python string for every row."""
    positions = pd.Index(list(names), dtype=np.int64).get_indexer(pd.Index(ids))
    return pd.array(list(names.values()), dtype="string").take(positions, allow_fill=True)
