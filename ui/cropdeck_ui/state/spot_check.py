"""A spot check that is under way in the page: its screens, and what the user has marked."""

import itertools
import secrets
from typing import Any

from cropdeck import SpotCheck
from cropdeck.project import queries

# A clip or a frame takes longer to judge than a crop, so fewer are drawn.
COUNTS = {"crop": 200, "clip": 100, "frame": 60}
# The columns and rows of a screen, and of the wrong samples beside the result.
GRIDS = {"crop": (10, 4), "clip": (2, 5), "frame": (1, 1)}
RESULT_GRIDS = GRIDS | {"frame": (3, 2)}
# With more labels than this, a row of its own for each would leave the screens half empty.
MAX_LABELS_APART = 8


class OpenCheck:
    """`at` is the screen that the user has come to. After the last one comes the result, with the wrong samples."""

    def __init__(self, check: SpotCheck) -> None:
        self.check, self.key, self.at = check, secrets.token_hex(8), 0
        self._samples = sorted(queries.spot_check_samples(check), key=lambda sample: sample["label"])
        self._screens = _screens(self._samples, *GRIDS[check.unit])
        self._unreadable: set[int] = set()
        self._result = ""

    def mark(self, wrong: set[int]) -> None:
        self.check.mark((self.check.marked.keys() - self._on_screen()) | (wrong & self._on_screen()))

    def go_on(self, unreadable: set[int]) -> None:
        """Count the screen as checked, but for the samples that had no picture. After the last, save the result."""
        self._unreadable = (self._unreadable - self._on_screen()) | (unreadable & self._on_screen())
        if self.at == len(self._screens) - 1:
            self._result = self.check.save(self._unreadable).in_words(self.check.unit)
        self.at = min(self.at + 1, len(self._screens))

    def go_back(self) -> None:
        self.at = max(self.at - 1, 0)

    def plain(self) -> dict[str, Any]:
        """For JSON. `rows` has the screen's samples, and `upcoming` those of the next."""
        is_finished = self.at == len(self._screens)
        columns, height = (RESULT_GRIDS if is_finished else GRIDS)[self.check.unit]
        wrong = [sample for sample in self._samples if sample["number"] in self.check.marked]
        rows, upcoming, *_ = [*self._screens, _chunks(wrong, columns), []][self.at :]
        return {
            "key": self.key,
            "unit": self.check.unit,
            "at": self.at,
            "screens": len(self._screens),
            "grid": [columns, height],
            "crop": queries.spot_check_crop(self.check),
            "labels": self.check.boxes["label"].value_counts().index.tolist(),
            "rows": rows,
            "upcoming": upcoming,
            "wrong": sorted(self.check.marked),
            "result": self._result if is_finished else None,
        }

    def _on_screen(self) -> set[int]:
        return {sample["number"] for rows in self._screens[self.at : self.at + 1] for row in rows for sample in row}


def _screens(samples: list[dict[str, Any]], columns: int, height: int) -> list[list[list[dict[str, Any]]]]:
    """Rows of samples, in screens. Each label starts a row, unless there are many."""
    groups = [list(group) for _, group in itertools.groupby(samples, key=lambda sample: sample["label"])]
    groups = groups if len(groups) <= MAX_LABELS_APART else [samples]
    return _chunks([row for group in groups for row in _chunks(group, columns)], height)


def _chunks(items: list[Any], size: int) -> list[list[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
