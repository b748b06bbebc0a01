"""What an export tells people: its progress, its warnings and its outcome."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import numpy.typing as npt

from cropdeck.export.names import CARD, CONTACT_SHEET, MANIFEST
from cropdeck.wording import counted

_MOST_LISTED = 20


@dataclass(frozen=True)
class Progress:
    """Crops dealt with so far. `seconds_left` is None until there is a rate to go by."""

    done: int
    total: int
    seconds_left: float | None


@dataclass(frozen=True, kw_only=True)
class ExportReport:
    """The counts are of samples, each a `unit`. `crops_by_class` is keyed by each class's folder.

    `reused` of them were there before a resume. `dropped` counts by rule, and `decoders` is by video name. `cropper`
    says what cut the crops, and `cropper_reason` why; these three are empty if nothing was left to cut.
    """

    out: Path
    unit: str = "crop"
    crops_by_class: dict[str, int] = field(default_factory=dict)
    crops_by_split: dict[str, int] = field(default_factory=dict)
    reused: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    decoders: dict[str, str] = field(default_factory=dict)
    cropper: str = ""
    cropper_reason: str = ""
    seconds: float
    cancelled: bool
    warnings: list[str]

    @property
    def crops(self) -> int:
        return sum(self.crops_by_class.values())

    @property
    def contact_sheet(self) -> Path | None:
        return None if self.cancelled else self.out / CONTACT_SHEET

    @property
    def card(self) -> Path | None:
        return None if self.cancelled else self.out / CARD

    def lines(self) -> list[str]:
        """The report as plain text, warnings included."""
        samples = counted(self.crops, self.unit)
        lines = [
            f"Cancelled after {samples}. {self.out} is incomplete and has no {MANIFEST}. Resume to finish it."
            if self.cancelled
            else f"Wrote {samples} and {MANIFEST} to {self.out} in {self.seconds:.1f} s.",
            *(f"  {line}" for line in _few([f"{name}: {n:,}" for name, n in self.crops_by_class.items()], "classes")),
        ]
        if self.reused:
            lines.append(f"Resumed: {counted(self.reused, self.unit)} had been made already.")
        if self.crops_by_split:
            lines.append(f"Split: {', '.join(f'{name} {n:,}' for name, n in self.crops_by_split.items())}.")
        if self.dropped:
            lines += ["Dropped:", *(f"  {rule}: {count:,}" for rule, count in self.dropped.items())]
        for decoder in dict.fromkeys(self.decoders.values()):
            names = [name for name, used in self.decoders.items() if used == decoder]
            lines.append(f"Decoded by {decoder}: {', '.join(_few(names, 'videos'))}.")
        if self.cropper:
            lines.append(f"Cropped by {self.cropper}. {self.cropper_reason}")
        return lines + [f"Warning: {warning}" for warning in self.warnings]


def _few(items: list[str], plural: str) -> list[str]:
    if len(items) <= _MOST_LISTED:
        return items
    return [*items[: _MOST_LISTED - 1], f"and {len(items) - _MOST_LISTED + 1:,} more {plural}"]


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
