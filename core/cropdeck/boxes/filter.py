"""The filter that the picture, the review grid and the export share."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Mask
from cropdeck._util.options import Settings, setting
from cropdeck.boxes.attributes import PREFIX, AttributeLimits, failing, limits_text, parse_limits
from cropdeck.boxes.forms import ClassId, parse_classes
from cropdeck.boxes.table import ClassNames, classes_called
from cropdeck.errors import CropdeckError

GROUP = "Filter"


def highest_confidence(confidences: Floats) -> float:
    """The top of the confidence scale: 1, or more for a detector whose scores go beyond that."""
    return float(np.fmax.reduce(confidences, initial=1))


class ClassChoice(NamedTuple):
    """The `only` classes that pass, or else those that do not."""

    ids: frozenset[int]
    only: bool = False

    def passes(self, class_id: int) -> bool:
        return (class_id in self.ids) == self.only

    def text(self, class_names: ClassNames) -> str | None:
        """The value of `classes` that means this choice, even where a class has a number for its name."""
        names, sign, labels = set(class_names.values()), "" if self.only else "!", []
        for label in map(str, sorted(self.ids)):
            while label in names or sign + label in names:
                label = f"#{label}"
            labels.append(sign + label)
        return ",".join(labels) or None


@dataclass(frozen=True, kw_only=True)
class BoxFilter(Settings, group=GROUP):
    """A box's size is its longer side. A box with no confidence passes any confidence limit."""

    classes: tuple[str, ...] | None = setting(
        None,
        "Classes",
        "Only these classes, by name or id, such as person,car. !car means all but car.",
        parse=parse_classes,
        show=lambda classes: classes and ",".join(classes),
    )
    min_confidence: float | None = setting(None, "Lowest confidence", "Only boxes at least this confident.")
    min_size: float | None = setting(
        None, "Smallest size", "Only boxes with a side of this many pixels or more.", minimum=0
    )
    max_size: float | None = setting(None, "Largest size", "Only boxes with no side longer than this.", minimum=0)
    attributes: AttributeLimits | None = setting(
        None,
        "Attributes",
        "Only boxes with these values, such as jacket=dark,light;hat=unset. unset means no value.",
        parse=parse_limits,
        show=limits_text,
    )

    def class_choice(self, class_names: ClassNames) -> ClassChoice:
        """`classes` by id. Text is a name if there is such a class; else `2` and `#2` are ids, and `!` leaves out."""
        named, left_out = set[int](), set[int]()
        for label in self.classes or ():
            if label.startswith("!") and not classes_called(label, class_names):
                left_out.update(_ids_of(label[1:].strip(), class_names))
            else:
                named.update(_ids_of(label, class_names))
        if named and named <= left_out:
            raise CropdeckError(f"No class passes {','.join(self.classes or ())}. Leave out fewer classes.")
        return ClassChoice(frozenset(named - left_out), only=True) if named else ClassChoice(frozenset(left_out))

    def classes_text(self, class_names: ClassNames) -> str | None:
        """`classes` as one would type it: as it was given, or by id where text would mean other classes."""
        labels = self.classes or ()
        if any("," in label or (isinstance(label, ClassId) and label in class_names.values()) for label in labels):
            return self.class_choice(class_names).text(class_names)
        return ",".join(labels) or None

    def check_confidence(self, confidences: Floats) -> None:
        """Refuse a percentage, unless the detector's own scores go that high."""
        if (lowest := self.min_confidence or 0) > 1 and lowest > (highest := highest_confidence(confidences)):
            percent = f" For {lowest:g}%, give {lowest / 100:g}." if lowest <= 100 and highest == 1 else ""
            raise CropdeckError(
                f"A confidence is at most {highest:g} here, so {lowest:g} would hide every detection.{percent}"
            )

    def failures(self, column: Callable[[str], Any], class_names: ClassNames) -> dict[str, Mask]:
        """For each limit that is set, the boxes that it drops. `column` gives a box table's column by name."""
        failures: dict[str, Mask] = {}
        if (choice := self.class_choice(class_names)).ids:
            failures["classes"] = np.isin(column("class_id"), list(choice.ids), invert=choice.only)
        if self.min_confidence is not None:
            failures["min_confidence"] = np.asarray(column("confidence")) < self.min_confidence
        if self.min_size is not None or self.max_size is not None:
            size = np.asarray(np.maximum(column("x2") - column("x1"), column("y2") - column("y1")))
            if self.min_size is not None:
                failures["min_size"] = size < self.min_size
            if self.max_size is not None:
                failures["max_size"] = size > self.max_size
        for name, wanted in self.attributes or ():
            try:
                values = pd.Categorical(column(PREFIX + name))
            except KeyError:
                raise CropdeckError(f"There is no attribute {name!r} to filter by.") from None
            failures["attributes"] = failing(name, wanted, values) | failures.get("attributes", False)
        return failures


def _ids_of(label: str, class_names: ClassNames) -> list[int]:
    if not isinstance(label, ClassId) and (ids := classes_called(label, class_names)):
        return ids
    if number := re.fullmatch(r"#*(-?\d{1,18})", label):
        return [int(number[1])]
    known = ", ".join(list(class_names.values())[:12]) + (", …" if len(class_names) > 12 else "")
    raise CropdeckError(
        f"There is no class {label!r} to filter by. Use an id{f', or a name: {known}' if known else ''}."
    )
