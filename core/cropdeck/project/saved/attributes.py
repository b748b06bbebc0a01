"""A project's attributes: their names and values, and each box's choice among them.

An attribute has one of the record's ATTRIBUTE_FIELDS, which holds 0 for no value, or a value's position plus 1.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Ints, Mask
from cropdeck._util.names import composed
from cropdeck._util.notices import Notice, warning
from cropdeck._util.wording import some_of
from cropdeck.boxes.attributes import MAX_ATTRIBUTES, MAX_VALUES, PREFIX, attribute_columns
from cropdeck.errors import CropdeckError
from cropdeck.project.storage.records import ATTRIBUTE_FIELDS, BoxColumns, Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store

ATTRIBUTES = "attributes"
UNSET = -1


class Attribute(NamedTuple):
    """A code is a position in `values`, or UNSET."""

    name: str
    values: tuple[str, ...]
    slot: int

    @property
    def field(self) -> str:
        return ATTRIBUTE_FIELDS[self.slot]

    def code_of(self, value: str | None) -> int:
        if value is None:
            return UNSET
        if not isinstance(value, str) or composed(value) not in self.values:
            known = f"Its values are {some_of(list(self.values))}." if self.values else "It has none yet."
            raise CropdeckError(f"{self.name} has no value {value!r}. {known} Add the value first.")
        return self.values.index(composed(value))

    def codes(self, columns: BoxColumns, ids: Ids) -> Ints:
        return columns[self.field][ids].astype(np.int64) - 1

    def column(self, columns: BoxColumns, ids: Ids) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes(columns, ids), pd.Index(self.values, dtype=object))

    def is_decided(self, columns: BoxColumns, ids: Ids) -> Mask:
        """Whether a person set or cleared the value, as against one that was imported or inherited."""
        return np.asarray(columns["decided_attributes"][ids] >> self.slot & 1, np.bool_)

    def assign(self, step: Step, ids: Ids, codes: npt.ArrayLike, *, decided: npt.ArrayLike) -> None:
        """`codes` and `decided` are each one for all the boxes, or one a box."""
        marks = step.after("decided_attributes")[ids] & ~np.uint16(1 << self.slot)
        marks |= np.asarray(decided, np.uint16) << self.slot
        step.assign(ids, **{self.field: np.asarray(codes) + 1}, decided_attributes=marks)


def attributes_of(store: Store) -> dict[str, Attribute]:
    """By name, in the order in which they were added."""
    with store.reading():
        return _parsed(store.document(ATTRIBUTES, []))


def _parsed(saved: list[dict[str, Any]]) -> dict[str, Attribute]:
    return {one["name"]: Attribute(one["name"], tuple(one["values"]), one["slot"]) for one in saved}


def attribute_named(store: Store, name: str) -> Attribute:
    attributes = attributes_of(store)
    if not isinstance(name, str) or composed(name) not in attributes:
        known = f"The attributes are {', '.join(attributes)}." if attributes else "Add it first."
        raise CropdeckError(f"There is no attribute {name!r}. {known}")
    return attributes[composed(name)]


def save_attributes(step: Step, attributes: Iterable[Attribute]) -> None:
    step.documents[ATTRIBUTES] = [one._asdict() | {"values": list(one.values)} for one in attributes]


def declare(step: Step, name: str, values: Sequence[str]) -> Attribute:
    """Add an attribute, or those of the values that it lacks."""
    attributes = _parsed(step.document(ATTRIBUTES, []))
    free = sorted(set(range(MAX_ATTRIBUTES)) - {one.slot for one in attributes.values()})
    if name not in attributes and not free:
        raise CropdeckError(f"A project holds up to {MAX_ATTRIBUTES} attributes. Remove one to make room for {name}.")
    old = attributes[name] if name in attributes else Attribute(name, (), free[0])
    attributes[name] = new = old._replace(values=tuple(dict.fromkeys([*old.values, *values])))
    if len(new.values) > MAX_VALUES:
        raise CropdeckError(f"{name} would have {len(new.values):,} values, and may have up to {MAX_VALUES:,}.")
    save_attributes(step, attributes.values())
    return new


def with_attributes(store: Store, boxes: pd.DataFrame) -> pd.DataFrame:
    """A table that is indexed by box id, with a column `attr_NAME` for each attribute."""
    with store.reading() as columns:
        ids = boxes.index.to_numpy()
        added = {PREFIX + name: one.column(columns, ids) for name, one in attributes_of(store).items()}
    return pd.concat([boxes, pd.DataFrame(added, boxes.index)], axis=1) if added else boxes


def import_attributes(step: Step, boxes: pd.DataFrame) -> tuple[pd.DataFrame, list[Notice]]:
    """Declare the attributes of labels that were read, and turn their columns into the fields that `step.add` takes."""
    fields, notices, columns = {}, [], attribute_columns(boxes)
    for name, column in columns.items():
        given = pd.Categorical(boxes[column])
        try:
            attribute = declare(step, name, given.categories.tolist())
        except CropdeckError as full:
            notices.append(warning("attribute_skipped", f"Skipped the attribute {name}. {full}"))
        else:
            fields[attribute.field] = given.set_categories(attribute.values).codes.astype(np.int64) + 1
    return boxes.drop(columns=list(columns.values())).assign(**fields) if columns else boxes, notices
