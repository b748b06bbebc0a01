"""What an export tells people: its progress, its warnings and its outcome."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt

from cropdeck.export.names import MANIFEST

_MOST_LISTED = 20


@dataclass(frozen=True)
class Progress:
    """Crops dealt with so far. `seconds_left` is None until there is a rate to go by."""

    done: int
    total: int
    seconds_left: float | None


@dataclass(frozen=True, kw_only=True)
class ExportReport:
    """`crops_by_class` is keyed by each class's folder. `cropper` says what cut the crops, and `cropper_reason` why."""

    out: Path
    crops_by_class: dict[str, int]
    cropper: str
    cropper_reason: str
    seconds: float
    cancelled: bool
    warnings: list[str]

    @property
    def crops(self) -> int:
        return sum(self.crops_by_class.values())

    def lines(self) -> list[str]:
        """The report as plain text, warnings included."""
        crops = counted(self.crops, "crop")
        classes = [f"  {name}: {count:,}" for name, count in self.crops_by_class.items()]
        if len(classes) > _MOST_LISTED:
            classes[_MOST_LISTED - 1 :] = [f"  and {len(classes) - _MOST_LISTED + 1:,} more classes"]
        return [
            f"Cancelled after {crops}. {self.out} is incomplete and has no {MANIFEST}."
            if self.cancelled
            else f"Wrote {crops} and {MANIFEST} to {self.out} in {self.seconds:.1f} s.",
            *classes,
            f"Cropped by {self.cropper}. {self.cropper_reason}",
            *(f"Warning: {warning}" for warning in self.warnings),
        ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("x") else "s")


def left_out(video_name: str, frames: npt.NDArray[np.int64], why: str) -> str:
    """A warning about boxes that gave no crop; `frames` has the frame of each."""
    numbers = np.unique(frames)
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    listed = ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:_MOST_LISTED])
    if unlisted := sum(map(len, runs[_MOST_LISTED:])):
        listed += f" and {unlisted:,} more"
    where = f"frame {listed}" if len(numbers) == 1 else f"frames {listed}"
    return f"{video_name}: left out {counted(len(frames), 'box')} {why} ({where})."


def skipped(video_name: str, box_count: int, problem: str) -> str:
    """A warning about a video that could not be read, or no longer."""
    return f"{video_name}: skipped, with {counted(box_count, 'box')}. {problem}"
