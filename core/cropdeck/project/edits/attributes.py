"""Edits of the list of attributes and of the boxes' values, and how a rejected box passes its values on."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from cropdeck._util.names import composed
from cropdeck.boxes.attributes import MAX_TEXT_LENGTH, NO_VALUE, RESERVED_NAMES, is_fit_text
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.groups import frame_keys_of, track_keys_of
from cropdeck.boxes.table import NO_BOX, NO_IDENTITY, NO_TRACK, XYXY, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.project.edits.context import BoxIds, EditContext, count_boxes, describe_range, whole_number
from cropdeck.project.saved.attributes import UNSET, Attribute, attribute_named, attributes_of, declare, save_attributes
from cropdeck.project.saved.filtering import filter_after_attribute_edit
from cropdeck.project.saved.opinions import declines_after_edit, opinions_after_edit
from cropdeck.project.saved.settings import label_by_after_edit
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.tracks.overlap import overlapping_pairs

UNCHANGED = "Nothing changed: that is the value already."


def add_attribute(edit: EditContext, name: str, values: Iterable[str]) -> None:
    """Add a named choice beside the class, or add values to one that exists.

    Args:
        name: Such as "jacket".
        values: Such as ["dark", "light"].
    """
    with edit.step("Add an attribute", "Nothing changed: the attribute has these values already.") as step:
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise CropdeckError(f'Give the values as a list, such as ["dark", "light"], not {values!r}.')
        name = _name(name)
        step.label = f"Add values to {name}" if name in attributes_of(edit.store) else f"Add attribute {name}"
        declare(step, name, list(map(_value, values)))


def set_attribute(edit: EditContext, boxes: BoxIds, name: str, value: str | None) -> None:
    """Give boxes one of an attribute's values.

    Args:
        boxes: One box's id, or several.
        name: The attribute.
        value: One of its values, or None for no value.
    """
    with edit.step("Set an attribute", UNCHANGED) as step:
        ids = edit.box_ids(boxes)
        _set_value(edit, step, ids, name, value, count_boxes(ids))


def set_track_attribute(
    edit: EditContext,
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
    with edit.step("Set an attribute", UNCHANGED) as step:
        ids = edit.track_range(track, first, last, video)
        _set_value(edit, step, ids, name, value, describe_range(track, first, last))


def set_identity_attribute(edit: EditContext, identity: int, name: str, value: str | None) -> None:
    """Give every track of an object one of an attribute's values.

    Args:
        identity: The object's number, as in `project.boxes`.
        name: The attribute.
        value: One of its values, or None for no value.
    """
    with edit.step("Set an attribute", UNCHANGED) as step:
        ids = step.columns.find(identity=whole_number(identity, "An identity"))
        if identity == NO_IDENTITY or not len(ids):
            raise CropdeckError(f"There is no identity {identity}. It may have been joined to another.")
        _set_value(edit, step, ids, name, value, f"identity {identity}")


def rename_attribute(edit: EditContext, name: str, new_name: str) -> None:
    """Give an attribute another name.

    Args:
        name: The attribute.
        new_name: A name that no other attribute has.
    """
    with edit.step("Rename an attribute", "Nothing changed: that is its name already.") as step:
        old, new_name = attribute_named(edit.store, name), _name(new_name)
        if new_name != old.name and new_name in attributes_of(edit.store):
            raise CropdeckError(f"There is already an attribute {new_name!r}. Choose another name.")
        step.label = f"Rename attribute {name} to {new_name}"
        _redefine(edit, step, old, new_name, {})


def rename_value(edit: EditContext, name: str, value: str, new_value: str) -> None:
    """Give one of an attribute's values another name. If that is a value already, the two are merged.

    Args:
        name: The attribute.
        value: One of its values.
        new_value: What to call it.
    """
    with edit.step("Rename a value", "Nothing changed: that is its name already.") as step:
        old, new_value = attribute_named(edit.store, name), _value(new_value)
        old.code_of(value := _text(value, "A value"))
        verb, preposition = ("Merge", "into") if new_value in old.values else ("Rename", "to")
        step.label = f"{verb} {name} {value} {preposition} {new_value}"
        _redefine(edit, step, old, old.name, {value: new_value})


def remove_attribute(edit: EditContext, name: str, value: str | None = None) -> None:
    """Remove an attribute, or one of its values, from the project and from every box.

    Args:
        name: The attribute.
        value: The one value to remove, if the attribute is to stay.
    """
    with edit.step(f"Remove attribute {name}" if value is None else f"Remove {value} from {name}") as step:
        old = attribute_named(edit.store, name)
        old.code_of(value)
        if value is None:
            _redefine(edit, step, old, None, dict.fromkeys(old.values))
        else:
            _redefine(edit, step, old, old.name, {composed(value): None})


def _set_value(edit: EditContext, step: Step, ids: Ids, name: str, value: str | None, what: str) -> None:
    attribute = attribute_named(edit.store, name)
    code = attribute.code_of(value)
    step.label = f"Clear {name} of {what}" if value is None else f"Set {name} of {what} to {value}"
    if (attribute.codes(step.columns, ids) != code).any():
        attribute.assign(step, ids, code, decided=True)


def _redefine(
    edit: EditContext, step: Step, old: Attribute, name: str | None, changes: Mapping[str, str | None]
) -> None:
    """Give an attribute a new name, and some of its values too. None removes it, or them."""
    step.by_hand = False  # A rename is no decision about any one box.
    fates = {value: changes.get(value, value) for value in old.values}
    # A merged value drops out of the list, and the value that takes it keeps its position, and so its key.
    values = tuple(new for value, new in fates.items() if new is not None and (new == value or new not in fates))
    new = old._replace(name=name or old.name, values=values)
    others = attributes_of(edit.store).values()
    save_attributes(step, [new if one == old else one for one in others if name or one != old])
    ids = np.arange(len(step.columns))
    before = old.codes(step.columns, ids)
    after = np.array([*map(new.code_of, fates.values()), UNSET])[before]
    is_lost = (after == UNSET) & ((before != UNSET) | (name is None))
    was_decided = old.is_decided(step.columns, ids)
    ids = ids[(after != before) | (is_lost & was_decided)]
    new.assign(step, ids, after[ids], decided=(was_decided & ~is_lost)[ids])
    if len(lost := edit.unrejected(np.flatnonzero(is_lost & (before != UNSET) & step.columns["present"]))):
        edit.say("cleared", f"Cleared {old.name} of {count_boxes(lost)}. Undo brings it back.")
    filter_after_attribute_edit(edit.store, step, old.name, name, fates)
    opinions_after_edit(edit.store, step, old.name, fates if name else None)
    declines_after_edit(step, old.name, name, fates)
    if label_by_after_edit(edit.store, step, old.name, name) and name is None:
        edit.say("label_by", f"Exports that were labelled by {old.name} are now labelled by the class.")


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


def pass_on_attributes(store: Store, step: Step) -> None:
    """Copy the values of each box that the step rejects to its heir, a kept box. Call it before the step adds boxes.

    A person's value on the heir always stays, and an imported one gives way only to a person's. An heir on another
    frame gets a value only if its whole track has none.
    """
    columns, attributes = step.columns, attributes_of(store).values()
    if not attributes:
        return
    gone = np.flatnonzero(step.after("rejected") & ~columns["rejected"])
    if not len(gone := gone[np.any([one.codes(columns, gone) != UNSET for one in attributes], axis=0)]):
        return
    ids = columns.find(rejected=False)
    ids = ids[np.isin(columns["video"][ids], columns["video"][gone])]
    boxes = columns.table(ids, ["video", "frame", *XYXY])
    boxes = boxes.assign(track=step.after("track")[ids], rejected=step.after("rejected")[ids])
    found = _heirs(boxes, boxes.loc[gone])
    gone, heirs = np.asarray(found.index, np.int64), np.asarray(found, np.int64)
    tracks = track_keys_of(boxes)
    for one in attributes:
        labelled = tracks[(one.codes(columns, ids) != UNSET) & ~boxes["rejected"].to_numpy()]
        is_bare = ~np.isin(tracks[np.searchsorted(ids, heirs)], labelled)
        codes, decided = one.codes(columns, gone), one.is_decided(columns, gone)
        takes = (codes != UNSET) & (is_bare | (columns["frame"][gone] == columns["frame"][heirs]))
        takes &= ~one.is_decided(columns, heirs) & (decided | (one.codes(columns, heirs) == UNSET))
        rows = np.flatnonzero(takes)[np.argsort(decided[takes], kind="stable")]  # A person's comes last, and wins.
        one.assign(step, heirs[rows], codes[rows], decided=decided[rows])


def _heirs(boxes: pd.DataFrame, gone: pd.DataFrame) -> "pd.Series[int]":
    """By rejected box, if it has one: the nearest kept box of its track, or else the kept box that it doubles."""
    kept = boxes[~boxes["rejected"] & (boxes["track"] != NO_TRACK)].rename_axis("heir").reset_index()
    gone = gone.sort_values("frame")
    nearest = pd.merge_asof(gone, kept.sort_values("frame"), on="frame", by=["video", "track"], direction="nearest")
    heirs = nearest["heir"].fillna(NO_BOX).astype(np.int64).set_axis(gone.index)
    if len(near := boxes[boxes["frame"].isin(gone["frame"][heirs == NO_BOX])]):
        first, second = overlapping_pairs(frame_keys_of(near), corners := corners_of(near))
        first, second = np.compress(iou(corners[first], corners[second]) >= PARAMETERS.double_iou, [first, second], 1)
        for own, other in ((first, second), (second, first)):
            fits = near.index[own].isin(heirs.index[heirs == NO_BOX]) & ~near["rejected"].to_numpy()[other]
            heirs.loc[near.index[own[fits]]] = near.index[other[fits]].to_numpy()
    return heirs[heirs != NO_BOX]
