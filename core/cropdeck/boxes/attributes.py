"""Attributes in a box table, and the filter's limits on them.

Each attribute is a categorical column `attr_NAME`, whose categories are the declared values. A limit lists the values
that pass, with None for "no value".
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Mask
from cropdeck._util.names import is_name
from cropdeck._util.wording import some_of
from cropdeck.errors import CropdeckError

PREFIX = "attr_"
MAX_ATTRIBUTES = 12
MAX_VALUES = 1000
MAX_TEXT_LENGTH = 100
# Wherever one chooses what to label by, these stand beside the attributes' names.
RESERVED_NAMES = ("class", "identity")
# What the filter and the page call a box without a value.
NO_VALUE = "unset"

AttributeLimits = tuple[tuple[str, tuple[str | None, ...]], ...]
_ALLOWED = "NAME=VALUE, as in jacket=dark,unset;hat=yes, or a mapping from names to values"


def attribute_columns(boxes: pd.DataFrame) -> dict[str, str]:
    """The column of each attribute in a table, by the attribute's name."""
    return {column.removeprefix(PREFIX): column for column in boxes.columns if column.startswith(PREFIX)}


def is_fit_text(text: object) -> bool:
    """Whether this can be an attribute's name or one of its values."""
    return isinstance(text, str) and 0 < len(text) <= MAX_TEXT_LENGTH and text == text.strip() and is_name(text)


def parse_limits(given: Any) -> AttributeLimits | None:
    """From `jacket=dark,unset;hat=yes`, a mapping, or a mapping as JSON, which can hold any text."""
    try:
        if isinstance(given, str):
            given = json.loads(given) if given.lstrip().startswith("{") else _parse_text(given)
        limits = tuple((normalize("NFC", name), _values(values)) for name, values in dict(given).items())
    except (TypeError, ValueError):
        raise ValueError(_ALLOWED) from None
    if not all(isinstance(name, str) and name and values for name, values in limits):
        raise ValueError(_ALLOWED)
    return limits or None


def limits_text(limits: AttributeLimits | None) -> str | None:
    """What `parse_limits` reads back: plain text where that can say it."""
    if not limits:
        return None
    text = ";".join(f"{name}={','.join(value or NO_VALUE for value in values)}" for name, values in limits)
    try:
        is_exact = parse_limits(text) == limits
    except ValueError:
        is_exact = False
    return text if is_exact else json.dumps(dict(limits), ensure_ascii=False)


def checked_values(name: str, wanted: Iterable[str | None], declared: list[str]) -> list[str | None]:
    """In a mapping too, "unset" means no value, unless the attribute has a value of that name."""
    values = [None if value == NO_VALUE and value not in declared else value for value in wanted]
    if unknown := [value for value in values if value is not None and value not in declared]:
        raise CropdeckError(f"{name} has no value {unknown[0]!r} to filter by. Use {some_of([NO_VALUE, *declared])}.")
    return values


def failing(name: str, wanted: Iterable[str | None], column: pd.Categorical) -> Mask:
    declared = column.categories.tolist()
    passing = set(checked_values(name, wanted, declared))
    return np.asarray(np.array([value not in passing for value in (*declared, None)])[column.codes])


def _parse_text(text: str) -> dict[str, list[str | None]]:
    limits: dict[str, list[str | None]] = {}
    for part in filter(str.strip, text.split(";")):
        name, values = part.split("=", 1)
        words = filter(None, map(str.strip, values.split(",")))
        limits.setdefault(name.strip(), []).extend(None if word == NO_VALUE else word for word in words)
    return limits


def _values(given: Any) -> tuple[str | None, ...]:
    values = (given,) if given is None or isinstance(given, str) else tuple(dict.fromkeys(given))
    if isinstance(given, Mapping) or not all(value is None or isinstance(value, str) for value in values):
        raise TypeError
    return tuple(value and normalize("NFC", value) for value in values)
