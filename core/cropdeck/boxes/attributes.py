"""Attributes in a box table: a categorical column `attr_NAME` for each, whose categories are the declared values."""

import pandas as pd

from cropdeck._util.names import is_name

PREFIX = "attr_"
MAX_ATTRIBUTES = 12
MAX_VALUES = 1000
MAX_TEXT_LENGTH = 100
# Wherever one chooses what to label by, these stand beside the attributes' names.
RESERVED_NAMES = ("class", "identity")
# What the filter and the page call a box without a value.
NO_VALUE = "unset"


def attribute_columns(boxes: pd.DataFrame) -> dict[str, str]:
    """The column of each attribute in a table, by the attribute's name."""
    return {column.removeprefix(PREFIX): column for column in boxes.columns if column.startswith(PREFIX)}


def is_fit_text(text: object) -> bool:
    """Whether this can be an attribute's name or one of its values."""
    return isinstance(text, str) and 0 < len(text) <= MAX_TEXT_LENGTH and text == text.strip() and is_name(text)
