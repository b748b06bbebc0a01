"""Edits of the list of attributes, and of the boxes' values."""

from collections.abc import Iterable, Mapping

import numpy as np

from cropdeck._util.names import composed
from cropdeck.boxes.attributes import MAX_TEXT_LENGTH, NO_VALUE, RESERVED_NAMES, is_fit_text
from cropdeck.boxes.table import NO_IDENTITY
from cropdeck.errors import CropdeckError
from cropdeck.project.attributes import UNSET, Attribute, attribute_named, attributes_of, declare, save_attributes
from cropdeck.project.edits.base import BoxIds, count_boxes, describe_range, whole_number
from cropdeck.project.edits.tracks import TrackEdits
from cropdeck.project.filtering import filter_after_attribute_edit
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step

UNCHANGED = "Nothing changed: that is the value already."


class AttributeEdits(TrackEdits):
    def add_attribute(self, name: str, values: Iterable[str]) -> None:
        """Add a named choice beside the class, or add values to one that exists.

        Args:
            name: Such as "jacket".
            values: Such as ["dark", "light"].
        """
        with self._step("Add an attribute", "Nothing changed: the attribute has these values already.") as step:
            if isinstance(values, str) or not isinstance(values, Iterable):
                raise CropdeckError(f'Give the values as a list, such as ["dark", "light"], not {values!r}.')
            name = _name(name)
            step.label = f"Add values to {name}" if name in attributes_of(self._store) else f"Add attribute {name}"
            declare(self._store, step, name, list(map(_value, values)))

    def set_attribute(self, boxes: BoxIds, name: str, value: str | None) -> None:
        """Give boxes one of an attribute's values.

        Args:
            boxes: One box's id, or several.
            name: The attribute.
            value: One of its values, or None for no value.
        """
        with self._step("Set an attribute", UNCHANGED) as step:
            ids = self._ids(boxes)
            self._set_value(step, ids, name, value, count_boxes(ids))

    def set_track_attribute(
        self,
        track: int,
        name: str,
        value: str | None,
        *,
        first: int | None = None,
        last: int | None = None,
        video: int = 0,
    ) -> None:
        """Give a track, or a range of it, one of an attribute's values.

        Args:
            track: The track.
            name: The attribute.
            value: One of its values, or None for no value.
            first: The first frame, if not the track's.
            last: The last frame, if not the track's.
            video: Its video.
        """
        with self._step("Set an attribute", UNCHANGED) as step:
            ids = self._range(track, first, last, video)
            self._set_value(step, ids, name, value, describe_range(track, first, last))

    def set_identity_attribute(self, identity: int, name: str, value: str | None) -> None:
        """Give every track of an object one of an attribute's values.

        Args:
            identity: The object's number, as in `project.boxes`.
            name: The attribute.
            value: One of its values, or None for no value.
        """
        with self._step("Set an attribute", UNCHANGED) as step:
            ids = step.columns.find(identity=whole_number(identity, "An identity"))
            if identity == NO_IDENTITY or not len(ids):
                raise CropdeckError(f"There is no identity {identity}. It may have been joined to another.")
            self._set_value(step, ids, name, value, f"identity {identity}")

    def rename_attribute(self, name: str, new_name: str) -> None:
        """Give an attribute another name.

        Args:
            name: The attribute.
            new_name: A name that no other attribute has.
        """
        with self._step("Rename an attribute", "Nothing changed: that is its name already.") as step:
            old, new_name = attribute_named(self._store, name), _name(new_name)
            if new_name != old.name and new_name in attributes_of(self._store):
                raise CropdeckError(f"There is already an attribute {new_name!r}. Choose another name.")
            step.label = f"Rename attribute {name} to {new_name}"
            self._redefine(step, old, new_name, {})

    def rename_value(self, name: str, value: str, new_value: str) -> None:
        """Give one of an attribute's values another name. If that is a value already, the two are merged.

        Args:
            name: The attribute.
            value: One of its values.
            new_value: What to call it.
        """
        with self._step("Rename a value", "Nothing changed: that is its name already.") as step:
            old, new_value = attribute_named(self._store, name), _value(new_value)
            old.code_of(value := _text(value, "A value"))
            verb, preposition = ("Merge", "into") if new_value in old.values else ("Rename", "to")
            step.label = f"{verb} {name} {value} {preposition} {new_value}"
            self._redefine(step, old, old.name, {value: new_value})

    def remove_attribute(self, name: str, value: str | None = None) -> None:
        """Remove an attribute, or one of its values, from the project and from every box.

        Args:
            name: The attribute.
            value: The one value to remove, if the attribute is to stay.
        """
        with self._step(f"Remove attribute {name}" if value is None else f"Remove {value} from {name}") as step:
            old = attribute_named(self._store, name)
            old.code_of(value)
            if value is None:
                self._redefine(step, old, None, dict.fromkeys(old.values))
            else:
                self._redefine(step, old, old.name, {composed(value): None})

    def _set_value(self, step: Step, ids: Ids, name: str, value: str | None, what: str) -> None:
        attribute = attribute_named(self._store, name)
        code = attribute.code_of(value)
        step.label = f"Clear {name} of {what}" if value is None else f"Set {name} of {what} to {value}"
        if (attribute.codes(step.columns, ids) != code).any():
            attribute.assign(step, ids, code, decided=True)

    def _redefine(self, step: Step, old: Attribute, name: str | None, changes: Mapping[str, str | None]) -> None:
        """Give an attribute a new name, and some of its values too. None removes it, or them."""
        step.by_hand = False  # It says nothing about any one box.
        fates = {value: changes.get(value, value) for value in old.values}
        # A value that is merged into another leaves its place, so that the other's digit stays as far as it can.
        values = tuple(new for value, new in fates.items() if new is not None and (new == value or new not in fates))
        new = old._replace(name=name or old.name, values=values)
        others = attributes_of(self._store).values()
        save_attributes(step, [new if one == old else one for one in others if name or one != old])
        ids = np.arange(len(step.columns))
        before = old.codes(step.columns, ids)
        after = np.array([*map(new.code_of, fates.values()), UNSET])[before]
        is_lost = (after == UNSET) & ((before != UNSET) | (name is None))
        was_decided = old.is_decided(step.columns, ids)
        ids = ids[(after != before) | (is_lost & was_decided)]
        new.assign(step, ids, after[ids], decided=(was_decided & ~is_lost)[ids])
        if len(lost := self._unrejected(np.flatnonzero(is_lost & (before != UNSET) & step.columns["present"]))):
            self._say("cleared", f"Cleared {old.name} of {count_boxes(lost)}. Undo brings it back.")
        filter_after_attribute_edit(self._store, step, old.name, name, fates)


def _text(text: str, what: str) -> str:
    if not isinstance(text, str) or not is_fit_text(composed(text)):
        raise CropdeckError(f"{what} is one line of text, of up to {MAX_TEXT_LENGTH} characters, not {text!r}.")
    return composed(str(text))


def _name(name: str) -> str:
    if (name := _text(name, "An attribute's name")) in RESERVED_NAMES:
        raise CropdeckError(f"Every box has its own {name} already. Choose another name for the attribute.")
    return name


def _value(value: str) -> str:
    if (value := _text(value, "A value")) == NO_VALUE:
        raise CropdeckError(f"{NO_VALUE!r} stands for no value, as in the filter. Choose another name for the value.")
    return value
