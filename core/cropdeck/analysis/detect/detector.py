"""What a detector is, and the checks on what it gives."""

import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from difflib import get_close_matches
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from cropdeck._util.arrays import Floats
from cropdeck._util.paths import printable
from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.table import NO_CLASS
from cropdeck.crop import Image
from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import MAX_CLASS_ID

Detector: TypeAlias = Callable[[list[Image]], Iterable[Any]]
"""Takes upright RGB frames of one size, and gives an array for each, with a row for each box.

A row is x1, y1, x2, y2 in the frame's pixels, then its confidence and its class id, which may be left off. The
detector may have `names` for its classes, as a list or by id.
"""

_ROWS = "For each frame, give rows of x1, y1, x2, y2, confidence and class id."


def check_task(name: str, task: str) -> None:
    """`task` is Ultralytics' word for what a model does."""
    if task not in ("detect", "segment", "pose"):
        raise CropdeckError(f"{name} is for the task {task}. Choose a model that gives upright boxes.")


def names_of(detector: Detector) -> dict[int, str]:
    if (names := getattr(detector, "names", None)) is None:
        return {}
    with suppress(TypeError, ValueError):
        if not isinstance(names, str | Set):
            pairs = names.items() if isinstance(names, Mapping) else enumerate(names)
            return dict(sorted((int(key), printable(str(name))) for key, name in pairs if name is not None))
    raise CropdeckError(f"The detector's names are {reprlib.repr(names)}. Give a list of names, or a dict by class id.")


def class_ids(wanted: Sequence[str], names: Mapping[int, str]) -> list[int]:
    """The ids of classes that are given by name or by id."""
    ids = []
    for text in wanted:
        found = [class_id for class_id, name in names.items() if name.casefold() == text.casefold()]
        if not found and text.isdecimal() and (not names or int(text) in names):
            found = [int(text)]
        if not found:
            known = f"It has {some_of(list(names.values()))}." if names else "Its classes have only ids."
            if close := get_close_matches(text, names.values(), n=1):
                known = f"Did you mean {close[0]}?"
            raise CropdeckError(f"The model has no class {text!r}. {known}")
        ids += found
    return ids


def find_boxes(detector: Detector, frames: list[Image]) -> list[Floats]:
    """For each frame, [n, 6] rows whose boxes lie within it."""
    found = []
    for (height, width, _), group in groupby(frames, lambda frame: frame.shape):
        results = detector(alike := list(group))
        if not isinstance(results, Iterable) or len(results := list(results)) != len(alike):
            given = counted(len(results), "result") if isinstance(results, list) else type(results).__name__
            raise CropdeckError(f"The detector gave {given} for {counted(len(alike), 'frame')}. {_ROWS}")
        arrays = [_as_array(result) for result in results]
        # Checking frame by frame would take as long as a small model on a GPU.
        rows = np.vstack([_checked(np.vstack(list(run))) for _, run in groupby(arrays, lambda array: array.shape[1])])
        rows[:, :4] = rows[:, :4].clip(0, (width, height, width, height))
        kept = np.flatnonzero((rows[:, 2:4] > rows[:, :2]).all(axis=1))
        found += np.split(rows[kept], kept.searchsorted(np.cumsum([len(array) for array in arrays[:-1]])))
    return found


def _as_array(result: Any) -> Floats:
    if hasattr(result, "detach"):  # A tensor, which may be on a GPU.
        result = result.detach().cpu().float()
    try:
        given = np.asarray(() if result is None else result, np.float64)
    except (TypeError, ValueError):
        raise CropdeckError(f"The detector gave a {type(result).__name__} that is no array. {_ROWS}") from None
    if not given.size:
        return np.zeros((0, 6))
    if given.ndim != 2 or not 4 <= given.shape[1] <= 6:
        raise CropdeckError(f"The detector gave an array of shape {list(given.shape)} for a frame. {_ROWS}")
    return given


def _checked(given: Floats) -> Floats:
    rows = np.tile([0, 0, 0, 0, np.nan, NO_CLASS], (len(given), 1))
    rows[:, : given.shape[1]] = given
    confidences, classes = rows[:, 4:].T
    faults = {
        "a value that is not a number": ~np.isfinite(given).all(axis=1),
        "a box that ends before it starts": (rows[:, 2:4] < rows[:, :2]).any(axis=1),
        "a confidence that is not from 0 to 1": (confidences < 0) | (confidences > 1),
        "a class that is no id": (classes != np.rint(classes)) | (classes < NO_CLASS) | (classes > MAX_CLASS_ID),
    }
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            raise CropdeckError(f"The detector gave {fault}: {given[is_faulty][0].round(2).tolist()}. {_ROWS}")
    return rows
