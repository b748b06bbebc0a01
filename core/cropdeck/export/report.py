"""What an export tells people: its warnings and its outcome."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cropdeck._util.display import as_html
from cropdeck._util.notices import Notice
from cropdeck._util.wording import counted
from cropdeck.plan.sample_names import CARD, CONTACT_SHEET, MANIFEST

_MAX_LISTED = 20


class Count(NamedTuple):
    """One label's samples on one side, and how many identities they show. Without a split, `split` is empty."""

    label: str
    split: str
    samples: int
    objects: int


@dataclass(frozen=True, kw_only=True)
class ExportReport:
    """What an export did. The counts are of samples.

    Attributes:
        out: The dataset's folder.
        unit: What a sample is: "crop", "clip" or "frame".
        crops_by_class: The count for each label, by its folder's name. For frames, it counts boxes.
        crops_by_split: The count in each split.
        counts: The `label`, `split`, `samples` and `objects` of each label on each side. An object is an identity.
            A box without a track is one too, unless no box has a track.
        reused: How many were there before a resume.
        dropped: How many each rule left out.
        left_out: For whole frames, the `video`, `frame` and `reason` of those that may lack a label.
        decoders: What decoded each video, by name. It is empty if nothing was left to cut, as are the next two.
        cropper: What cut the crops.
        cropper_reason: Why that cropper was used.
        seconds: How long it took.
        cancelled: Whether it was stopped before its end.
        untouched: Whether it was cancelled so early that an earlier dataset in `out` is as it was.
        warnings: What was left out or went wrong, as sentences.
        notices: The same with codes. The code is "plan" for those that were known beforehand. With a
            split, one is "look_alikes", "no_look_alikes" or "look_alikes_unchecked".
        look_alikes: The closest pairs of tracks that look alike and lie on two sides of the split, in words.
    """

    out: Path
    unit: str = "crop"
    crops_by_class: dict[str, int] = field(default_factory=dict)
    crops_by_split: dict[str, int] = field(default_factory=dict)
    counts: list[Count] = field(default_factory=list)
    reused: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    left_out: pd.DataFrame | None = field(default=None, compare=False, repr=False)
    decoders: dict[str, str] = field(default_factory=dict)
    cropper: str = ""
    cropper_reason: str = ""
    seconds: float
    cancelled: bool
    untouched: bool = False
    warnings: list[str]
    notices: list[Notice] = field(default_factory=list)
    look_alikes: list[str] = field(default_factory=list)

    @property
    def crops(self) -> int:
        return sum((self.crops_by_split if self.unit == "frame" else self.crops_by_class).values())

    @property
    def contact_sheet(self) -> Path | None:
        return None if self.cancelled else self.out / CONTACT_SHEET

    @property
    def card(self) -> Path | None:
        return None if self.cancelled else self.out / CARD

    def lines(self) -> list[str]:
        """The report as plain text, warnings included."""
        samples = counted(self.crops, self.unit)
        outcome = f"Wrote {samples} and {MANIFEST} to {self.out} in {self.seconds:.1f} s."
        if self.untouched:
            outcome = f"Cancelled before any {self.unit} was written. The earlier dataset in {self.out} is untouched."
        elif self.cancelled:
            outcome = f"Cancelled after {samples}. {self.out} is incomplete and has no {MANIFEST}. Resume to finish it."
        lines = [outcome, *(f"  {line}" for line in _few(self._class_lines(), "classes"))]
        if self.reused:
            lines.append(f"Resumed: {counted(self.reused, self.unit)} had been made already.")
        if self.crops_by_split:
            lines.append(f"Split: {', '.join(f'{name} {n:,}' for name, n in self.crops_by_split.items())}.")
        lines += [notice.text for notice in self.notices if notice.level == "info" and not self.untouched]
        if self.look_alikes:
            lines += ["Look-alikes across the split:", *(f"  {pair}" for pair in self.look_alikes)]
        if self.dropped:
            lines += ["Dropped:", *(f"  {rule}: {count:,}" for rule, count in self.dropped.items())]
        for decoder in dict.fromkeys(self.decoders.values()):
            names = [name for name, used in self.decoders.items() if used == decoder]
            lines.append(f"Decoded by {decoder}: {', '.join(_few(names, 'videos'))}.")
        if self.cropper:
            lines.append(f"Cropped by {self.cropper}. {self.cropper_reason}")
        return lines + [f"Warning: {warning}" for warning in self.warnings]

    def _class_lines(self) -> list[str]:
        """Such as `car: 90 (train 70 of 3 objects, val 20 of 1 object)`."""
        sides: dict[str, list[Count]] = {}
        for count in self.counts:
            sides.setdefault(count.label, []).append(count)
        lines = []
        for label, total in self.crops_by_class.items():
            parts = []
            for _, split, samples, objects in sides.get(label, ()):
                parts.append(f"{split} {samples:,}".strip() + (f" of {counted(objects, 'object')}" if objects else ""))
            lines.append(f"{label}: " + (f"{total:,} ({', '.join(parts)})" if self.crops_by_split else parts[0]))
        return lines

    def _repr_html_(self) -> str:
        import PIL.Image

        outcome, *rest = self.lines()
        table = pd.DataFrame(self.counts, columns=list(Count._fields)).set_index("label")
        table = table.loc[:, table.astype(bool).any()]
        table = table.rename(columns={"samples": "boxes" if self.unit == "frame" else f"{self.unit}s"})
        html = as_html(outcome, table, "\n".join(rest[min(len(self.crops_by_class), _MAX_LISTED) :]))
        if self.contact_sheet and self.contact_sheet.is_file():
            with PIL.Image.open(self.contact_sheet) as picture:
                html += as_html(picture)
        return html


def _few(items: list[str], plural: str) -> list[str]:
    if len(items) <= _MAX_LISTED:
        return items
    return [*items[: _MAX_LISTED - 1], f"and {len(items) - _MAX_LISTED + 1:,} more {plural}"]
