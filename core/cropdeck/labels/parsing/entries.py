"""Gather boxes one at a time from JSON and XML, where any value may be missing or of the wrong kind."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Mask
from cropdeck._util.progress import Stage
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_CLASS, NO_TRACK, XYXY, Origin, box_table, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.attributes import Declared, Found, attribute_table
from cropdeck.labels.limits import MAX_COORDINATE, MAX_FRAME, check_box_count
from cropdeck.labels.parsing.rows import Rows, plain_number
from cropdeck.labels.report import ImportReport
from cropdeck.labels.types import LabelTarget

Corners = tuple[float, float, float, float]
Record = dict[str, Any]
Size = tuple[int, int]

ENTRIES_PER_STEP = 10_000


class BadValueError(Exception):
    """Why an entry cannot be used."""


class Entries(Rows):
    """The boxes of one file or video so far, and the entries that were skipped."""

    noun = "box"

    def __init__(self, path: Path) -> None:
        super().__init__(str(path), 0, str, ImportReport())
        self._rows: list[tuple[float, ...]] = []
        self._attributes: dict[str, dict[int, str]] = {}
        self._stage = Stage(f"Reading {path.name}", unit="box")

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """A BadValueError in the block skips this entry only."""
        try:
            yield
        except BadValueError as problem:
            self.skip_unreadable(f"{self.source}: skipped {place}: {problem}. Correct it.")

    def add(
        self,
        frame: int,
        corners: Corners,
        *,
        track: int = NO_TRACK,
        class_id: int = NO_CLASS,
        confidence: float = math.nan,
        origin: Origin = Origin.DETECTED,
        rejected: bool = False,
        attributes: Mapping[str, str] | None = None,
    ) -> None:
        if corners[2] <= corners[0] or corners[3] <= corners[1]:
            raise BadValueError("its width or height is not above 0")
        for name, text in (attributes or {}).items():
            if text:
                self._attributes.setdefault(name, {})[len(self._rows)] = text
        self._rows.append((frame, track, class_id, confidence, origin, rejected, *corners))
        check_box_count(self.source, len(self._rows))
        if len(self._rows) % ENTRIES_PER_STEP == 0:
            self._stage.advance(ENTRIES_PER_STEP)

    def table(self, form: str, columns: str, report: ImportReport, declared: Declared | None = None) -> pd.DataFrame:
        """The box table. The report gets the format and what was skipped. `declared` has attributes' values."""
        if self.skipped_count and not self._rows:
            self.require_rows()
        self.report = report
        self.report_format(f"{form}, {self.source}", columns)
        rows = np.array(self._rows, np.float64).reshape(-1, 10)
        names = ("frame", "track", "class_id", "confidence", "origin", "rejected")
        boxes = box_table(xyxy=rows[:, 6:], **dict(zip(names, rows.T, strict=False)))
        return boxes.assign(**attribute_table(self._found_attributes(declared or {}), report))

    def _found_attributes(self, declared: Declared) -> Iterator[Found]:
        for name in dict.fromkeys([*declared, *self._attributes]):
            by_row, codes = self._attributes.get(name, {}), np.full(len(self._rows), -1)
            codes[list(by_row)], texts = pd.factorize(np.array(list(by_row.values()), object))
            yield Found(name, codes, texts.tolist(), declared.get(name))


def listed(value: object) -> list[Record]:
    """A JSON list as objects. An item of another kind becomes an empty one, which fails on its first value."""
    return [record(item) for item in value] if isinstance(value, list) else []


def record(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def number(value: object, name: str, largest: float = MAX_COORDINATE) -> float:
    if value is None:
        raise BadValueError(f"it has no {name}")
    try:
        found = float(value) if isinstance(value, int | float | str) else math.nan
    except (ValueError, OverflowError):
        found = math.nan
    if not abs(found) <= largest:
        raise BadValueError(f"its {name} is {str(value)[:40]!r}, not a number up to {largest:,}")
    return found


def whole(value: object, name: str, largest: int = MAX_FRAME, *, lowest: int = 0) -> int:
    found = number(value, name, largest)
    if found < lowest or not found.is_integer():
        raise BadValueError(f"its {name} is {plain_number(found)}, not a whole number from {lowest}")
    return int(found)


def score(value: object) -> float:
    return math.nan if value in (None, "") else number(value, "confidence")


def size_of(width: object, height: object) -> Size | None:
    try:
        return whole(width, "width", lowest=1), whole(height, "height", lowest=1)
    except BadValueError:
        return None


def text_of(value: object) -> str:
    """A string or whole number as valid text, or "" for any other value."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).replace("\0", "").encode(errors="replace").decode() if isinstance(value, str | int) else ""


def turned(corners: Corners, degrees: float) -> Corners:
    """The upright box around one that is turned about its centre."""
    if not degrees:
        return corners
    x1, y1, x2, y2 = corners
    if x2 <= x1 or y2 <= y1:
        return corners
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    across, down = (x2 - x1) * cos + (y2 - y1) * sin, (x2 - x1) * sin + (y2 - y1) * cos
    return (x1 + x2 - across) / 2, (y1 + y2 - down) / 2, (x1 + x2 + across) / 2, (y1 + y2 + down) / 2


def fitted(
    source: object, boxes: pd.DataFrame, made_for: npt.ArrayLike | None, target: LabelTarget, report: ImportReport
) -> pd.DataFrame:
    """Pixel boxes for the target's frames. `made_for` is the size that the file gives, for all boxes or for each.

    Labels made on a smaller or larger copy are scaled. A size of 0 is unknown. A picture of another shape may have been
    stretched, cut or turned, so a video's labels are then refused, and an image's boxes come in rejected.
    """
    if made_for is None or target.is_label_size:
        return boxes
    actual = target.frame_sizes(boxes["frame"])
    stated = np.broadcast_to(made_for, actual.shape)
    stated = np.where(stated > 0, stated, actual)
    scale = actual / stated
    misfits = np.abs(scale[:, 0] / scale[:, 1] - 1) >= 0.02

    def describe(rows: Mask) -> tuple[str, str, str]:
        was, now = ("{}x{}".format(*sizes[rows.argmax()]) for sizes in (stated, actual))
        count = counted(int(rows.sum()), "box")
        return f"{source} has {count} made for another size of picture: {was}, not {now}.", was, now

    if misfits.any():
        problem, was, now = describe(misfits)
        if not target.images:
            raise CropdeckError(
                f"{problem} The shapes differ. If they were made on a stretched copy, give --label-size {was}. "
                f"To take their pixels as they are, give --label-size {now}."
            )
        report.warn("picture_size", f"{problem} The shapes differ, so they came in rejected. Restore those that fit.")
    if (scaled := (stated != actual).any(axis=1) & ~misfits).any():
        report.warn("picture_size", f"{describe(scaled)[0]} They were scaled to fit.")
    corners = corners_of(boxes) * np.tile(np.where(misfits[:, None], 1, scale), 2)
    return boxes.assign(**dict(zip(XYXY, corners.T, strict=True)), rejected=boxes["rejected"] | misfits)
