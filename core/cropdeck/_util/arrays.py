"""Names for the kinds of array that the library passes around, and ways to take rows from one."""

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float64]
Ints = npt.NDArray[np.int64]
Mask = npt.NDArray[np.bool_]

NO_ROW = -1


def evenly(values: Ints, count: int) -> Ints:
    """At most `count` of the values, from the first to the last."""
    return values[np.linspace(0, len(values) - 1, min(count, len(values))).round().astype(np.int64)]


def as_slice(rows: Ints) -> Ints | slice:
    """The same rows for indexing: as a slice if they are one run, which is many times faster."""
    is_run = len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all()
    return slice(int(rows[0]), int(rows[-1]) + 1) if is_run else rows


def parts(count: int, size: int = 20_000) -> list[slice]:
    """Slices that are small enough to work on in the processor's cache. There is always one."""
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]
