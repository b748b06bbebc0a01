"""Which of a source's videos are taken, judged from their headers and metadata alone."""

import json
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from cropdeck._util.names import composed
from cropdeck._util.options import Settings, setting

GROUP = "Videos"
_CONDITION = re.compile(r"\s*([^<>=!]*[^<>=!\s])\s*(<=|>=|!=|==?|<|>)\s*(.*?)\s*")
_ORDERS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_HEADER_FACTS = {"duration": "duration_s", "fps": "fps", "width": "width", "height": "height"}


class Condition(NamedTuple):
    """Such as `score>=0.5`. With `=` and `!=`, the value may list alternatives: `label=cat|dog`."""

    key: str
    sign: str
    value: str

    def holds(self, facts: Mapping[str, Any]) -> bool:
        """A video without the key meets only `!=`."""
        found = facts.get(self.key)
        if self.sign in _ORDERS:
            number = _number(found)
            return number is not None and _ORDERS[self.sign](number, float(self.value))
        equal = found is not None and any(_equal(found, choice.strip()) for choice in self.value.split("|"))
        return equal != (self.sign == "!=")


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _equal(found: Any, text: str) -> bool:
    if isinstance(found, str):
        return composed(found) == composed(text)
    return json.dumps(found) == text.lower() or (_number(text) is not None and found == _number(text))


def _parse_where(value: object) -> tuple[Condition, ...]:
    allowed = ValueError("conditions like label=cat or score>=0.5, with commas between")
    if isinstance(value, Mapping):
        return tuple(Condition(str(key), "=", str(wanted)) for key, wanted in value.items())
    parts = value if isinstance(value, Iterable) and not isinstance(value, str) else str(value).split(",")
    conditions = []
    for part in parts:
        found = _CONDITION.fullmatch("".join(part) if isinstance(part, Condition) else str(part))
        if not found or (found[2] in _ORDERS and _number(found[3]) is None):
            raise allowed
        conditions.append(Condition(found[1], found[2], found[3]))
    return tuple(conditions)


@dataclass(frozen=True, kw_only=True)
class VideoFilter(Settings, group=GROUP):
    """Every limit includes its own value. Sizes are those of the upright picture."""

    min_duration: float | None = setting(None, "Shortest", "Only videos of at least this many seconds.", minimum=0)
    max_duration: float | None = setting(None, "Longest", "Only videos of at most this many seconds.", minimum=0)
    min_fps: float | None = setting(None, "Lowest rate", "Only videos with at least this frame rate.", minimum=0)
    max_fps: float | None = setting(None, "Highest rate", "Only videos with at most this frame rate.", minimum=0)
    min_width: float | None = setting(None, "Least width", "Only videos at least this many pixels wide.", minimum=0)
    max_width: float | None = setting(None, "Most width", "Only videos at most this many pixels wide.", minimum=0)
    min_height: float | None = setting(None, "Least height", "Only videos at least this many pixels high.", minimum=0)
    max_height: float | None = setting(None, "Most height", "Only videos at most this many pixels high.", minimum=0)
    where: tuple[Condition, ...] | None = setting(
        None,
        "Metadata",
        "Only videos whose label, name or metadata meet these conditions, such as label=cat|dog,score>=0.5.",
        parse=_parse_where,
        show=lambda conditions: conditions and ",".join(map("".join, conditions)),
    )

    @property
    def needs_header(self) -> bool:
        return any(getattr(self, f"{end}_{name}") is not None for name in _HEADER_FACTS for end in ("min", "max"))

    def failed_by_header(self, header: object) -> str | None:
        """The first limit that a video with these attributes breaks. What the header does not say breaks none."""
        for name, attribute in _HEADER_FACTS.items():
            if (value := getattr(header, attribute)) is None:
                continue
            for limit, breaks in ((f"min_{name}", operator.lt), (f"max_{name}", operator.gt)):
                # To two decimals, as people quote rates and lengths.
                if getattr(self, limit) is not None and breaks(round(value, 2), round(getattr(self, limit), 2)):
                    return f"{limit}={getattr(self, limit):g}"
        return None

    def failed_by_metadata(self, facts: Mapping[str, Any]) -> str | None:
        """The first condition that these facts do not meet."""
        return next(("".join(condition) for condition in self.where or () if not condition.holds(facts)), None)
