"""Boxes as fixed-size records: pages of them in the file, and one array a field in memory.

A box's id is its position. Ids are never reused: a box whose creation is undone stays, marked as not present.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import as_slice
from cropdeck.boxes.attributes import MAX_ATTRIBUTES
from cropdeck.boxes.table import XYXY
from cropdeck.tracks.motion import BASE, CORRECTION, START

Ids = npt.NDArray[np.int64]
Records = npt.NDArray[np.void]

PAGE_SIZE = 128
NO_LABEL_FRAME = np.iinfo(np.int64).min
ATTRIBUTE_FIELDS = [f"attribute_{slot}" for slot in range(MAX_ATTRIBUTES)]
# To add a field, add it here, as narrow as it can be, with 0 for "not set". Saving, undo and upgrades follow from this.
RECORD = np.dtype(
    [
        ("video", "<i4"),
        ("frame", "<i8"),
        ("track", "<i8"),
        ("class_id", "<i8"),
        ("confidence", "<f8"),
        *[(corner, "<f8") for corner in XYXY + BASE],
        ("origin", "u1"),
        ("rejected", "?"),
        ("touched", "?"),
        ("dismissed", "u1"),
        ("present", "?"),
        ("label_frame", "<i8"),
        ("revision", "<u4"),
        *[(edge, "<f4") for edge in START],
        ("carried", "?"),
        ("identity", "<i4"),
        ("decided", "u1"),
        *[(name, "<u2") for name in ATTRIBUTE_FIELDS],
        ("decided_attributes", "<u2"),  # A bit for each.
        ("unconfirmed", "?"),  # Clean up joined its identity's tracks, and nobody has agreed yet.
        ("automatic", "?"),  # It was touched, but only by automatic steps such as Clean up.
        ("relabelled", "?"),  # It came with another class.
    ]
)
FIELDS = list(RECORD.names or ())
_INTERNAL: tuple[str, ...] = ("present", "revision", "carried", "decided", "decided_attributes", "unconfirmed")
_INTERNAL += ("automatic", "relabelled", *BASE, *START, *ATTRIBUTE_FIELDS)
TABLE_COLUMNS = [name for name in FIELDS if name not in _INTERNAL]
_SET_BY_MOVING = {*CORRECTION, "touched", "automatic", "decided", "revision"}


def packed(names: Sequence[str]) -> np.dtype[np.void]:
    """A record of only these fields."""
    return np.dtype([(name, RECORD[name]) for name in names])


def new_fields(boxes: pd.DataFrame) -> dict[str, Any]:
    """The fields of new records, from a box table that has a `video` column. BASE defaults to the corners."""
    fields = {str(name): column.to_numpy() for name, column in boxes.items() if name in FIELDS}
    bases = {base: fields[corner] for base, corner in zip(BASE, XYXY, strict=True)}
    return {"present": True, "label_frame": NO_LABEL_FRAME, **bases, **fields}


class BoxColumns:
    """Every record of a project. Scanning a million-row column takes under a millisecond, so there is no index."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._count = 0
        self._columns = {name: np.zeros(0, RECORD[name]) for name in FIELDS}

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, name: str) -> npt.NDArray[Any]:
        return self._columns[name][: self._count]

    def reserve(self, pages: int) -> None:
        """Make room for this many pages, and some to spare so that drawing a box rarely moves the columns."""
        for name, column in self._columns.items():
            if pages * PAGE_SIZE > len(column):
                self._columns[name] = np.zeros((pages + pages // 4) * PAGE_SIZE, column.dtype)
                self._columns[name][: self._count] = column[: self._count]

    def load_pages(self, pages: Sequence[tuple[int, bytes]], revision: int | None = None) -> bool:
        """Take in pages of the file, by number, and tell whether boxes only moved within their frames.

        With `revision`, they count as written then.
        """
        runs = [page * PAGE_SIZE + np.arange(len(np.frombuffer(saved, RECORD))) for page, saved in pages]
        ids, records = np.concatenate(runs), np.frombuffer(b"".join(saved for _, saved in pages), RECORD)
        places, only_moved = as_slice(ids), True
        for name, column in self._columns.items():
            if only_moved and name not in _SET_BY_MOVING:
                only_moved = column[places].tobytes() == records[name].tobytes()
            column[places] = records[name]
        if revision is not None:
            self._columns["revision"][places] = revision
        self._count = max(self._count, int(ids.max()) + 1)
        return only_moved

    def records(self, ids: Ids, names: Sequence[str] = FIELDS) -> Records:
        """The records with these ids; blank ones for ids past the end."""
        records, known = np.zeros(len(ids), packed(names)), np.flatnonzero(ids < self._count)
        rows, places = as_slice(known), as_slice(ids[known])
        for name in names:
            records[name][rows] = self._columns[name][places]
        return records

    def find(self, **wanted: float) -> Ids:
        """The ids of the present boxes whose fields have these values."""
        matches = self["present"].copy()
        for name, value in wanted.items():
            matches &= self[name] == value
        return np.flatnonzero(matches)

    def changed_since(self, revision: int) -> Ids:
        """The ids of the boxes that were written after this revision."""
        return np.flatnonzero(self["revision"] > revision)

    def in_videos(self, videos: Iterable[int]) -> Ids:
        """The ids of the present boxes of these videos."""
        return np.flatnonzero(np.isin(self["video"], list(videos)) & self["present"])

    def videos_with(self, **wanted: float) -> set[int]:
        """The videos that have a present box, or one whose fields have these values."""
        return set(pd.unique(self["video"][self.find(**wanted) if wanted else self["present"]]).tolist())

    def table(self, ids: Ids, names: Sequence[str] = TABLE_COLUMNS) -> pd.DataFrame:
        """A box table of these boxes, indexed by id, that later edits leave alone."""
        columns = {name: self._columns[name][ids] for name in names}
        return pd.DataFrame(columns, index=pd.Index(ids, name="id"), copy=False)
