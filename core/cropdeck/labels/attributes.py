"""Choose which attributes of a label file a project can hold, and name them for writing."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.names import on_one_line
from cropdeck._util.wording import some_of
from cropdeck.boxes.attributes import (
    MAX_ATTRIBUTES,
    MAX_TEXT_LENGTH,
    MAX_VALUES,
    NO_VALUE,
    PREFIX,
    RESERVED_NAMES,
    attribute_columns,
    is_fit_text,
)
from cropdeck.labels.report import ImportReport

# Where a file does not declare an attribute as a choice, more values than this are notes or measurements.
MAX_FREE_VALUES = 100

Declared = Mapping[str, Sequence[str]]


class Found(NamedTuple):
    """An attribute in a file. `codes` has each box's position in `texts`, or -1.

    `declared` has the values that the file offers to choose from, and is None for free text and numbers.
    """

    name: str
    codes: Ints
    texts: Sequence[str]
    declared: Sequence[str] | None


def attribute_table(found: Iterable[Found], report: ImportReport) -> dict[str, pd.Categorical]:
    """The `attr_NAME` columns of a box table. The report names each attribute that is taken, and each that is not."""
    columns: dict[str, pd.Categorical] = {}
    skipped: dict[str, list[str]] = {}
    for one in found:
        name, texts = on_one_line(one.name), list(map(_value, one.texts))
        name = name.capitalize() if name in RESERVED_NAMES else name
        values = list(filter(None, dict.fromkeys([*map(_value, one.declared or ()), *sorted(texts)])))
        if len(values) > (limit := MAX_FREE_VALUES if one.declared is None else MAX_VALUES):
            problem = f"over {limit:,} different values are too many to choose from"
        elif not all(map(is_fit_text, [name, *values])):
            problem = f"a name or value is plain text of 1 to {MAX_TEXT_LENGTH} characters"
        elif PREFIX + name in columns:
            problem = "another has the same name"
        elif len(columns) == MAX_ATTRIBUTES:
            problem = f"a project holds up to {MAX_ATTRIBUTES} attributes"
        else:
            categories = pd.Index(values, dtype=object)
            columns[PREFIX + name] = pd.Categorical.from_codes(
                categories.get_indexer(pd.Index([*texts, ""], dtype=object))[one.codes], categories
            )
            continue
        skipped.setdefault(problem, []).append(repr(name[:MAX_TEXT_LENGTH]))
    if columns:
        report.note("attributes", f"Attributes: {', '.join(column.removeprefix(PREFIX) for column in columns)}.")
    for problem, names in skipped.items():
        report.warn("attribute_skipped", f"Skipped the attribute {some_of(names)}: {problem}.")
    return columns


def named_for_writing(boxes: pd.DataFrame, own_names: Collection[str]) -> dict[str, pd.Categorical]:
    """A table's attributes by name. A name that the format uses itself gets the prefix, which `name_read` removes."""
    return {
        PREFIX + name if _bare(name) in own_names else name: pd.Categorical(boxes[column])
        for name, column in attribute_columns(boxes).items()
    }


def name_read(name: str, own_names: Collection[str]) -> str:
    return name.removeprefix(PREFIX) if _bare(name) in own_names else name


def _bare(name: str) -> str:
    return re.sub(f"^({PREFIX})+", "", name) if name.startswith(PREFIX) else name


def _value(text: str) -> str:
    return text.capitalize() if (text := on_one_line(text)) == NO_VALUE else text
