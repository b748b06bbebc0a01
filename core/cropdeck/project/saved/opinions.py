"""What is said about a label beside its values: descriptions, a model's predictions, and declined suggestions.

A label is an attribute, or the class where the attribute's name is None. Each has one document, which names a value
as the edits do: by its text, or by a class's id.
"""

import base64
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck._util.names import composed
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_CLASS
from cropdeck.errors import CropdeckError
from cropdeck.project.saved.attributes import UNSET, attribute_named
from cropdeck.project.saved.classes import all_classes, class_names_of, resolve_class
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store

Value = int | str

# `value` is a position in the document's list `values`, so that a rename changes only that list.
_PREDICTION = np.dtype([("box", "<u4"), ("value", "<u4"), ("score", "<f4")])
# A document. Each entry is a box of a track, the attribute, and the value that a person declined for that track.
DECLINED = "declined"


class Predictions(NamedTuple):
    """By box id, the predicted code and its score, or UNSET and NaN."""

    codes: Ints
    scores: Floats


def codes_by_value(store: Store, attribute: str | None) -> dict[Value, int]:
    if attribute is None:
        return {class_id: class_id for class_id in all_classes(store) if class_id != NO_CLASS}
    return {value: code for code, value in enumerate(attribute_named(store, attribute).values)}


def saved_descriptions(store: Store, attribute: str | None) -> dict[Value, str] | None:
    """The text for each value, or None if the label is not described. A value without one is described by its name."""
    with store.reading():
        if (pairs := _document(store, attribute).get("descriptions")) is None:
            return None
        codes = codes_by_value(store, attribute)
    return {value: text for value, text in pairs if value in codes}


def save_descriptions(store: Store, attribute: str | None, descriptions: Mapping[Any, str] | None) -> None:
    """Save a text for each value, as one undo step. None ends the use of descriptions."""
    with store.step(f"{'Stop describing' if descriptions is None else 'Describe'} the {attribute or 'class'}") as step:
        if descriptions is not None:
            checked_phrases(store, attribute, descriptions)
        pairs = None if descriptions is None else list(map(list, _checked(store, attribute, descriptions).items()))
        step.update_document(_name(store, attribute), {"descriptions": pairs})


def saved_phrases(store: Store, attribute: str | None) -> dict[int, str]:
    """By code, the phrases of the saved descriptions. It is empty unless there are two values to choose between."""
    saved = saved_descriptions(store, attribute)
    return phrases if saved is not None and len(phrases := _phrases(store, attribute, saved)) > 1 else {}


def checked_phrases(store: Store, attribute: str | None, descriptions: Mapping[Any, str]) -> dict[int, str]:
    if len(phrases := _phrases(store, attribute, descriptions)) < 2:
        what = "named classes" if attribute is None else f"values of {attribute}"
        raise CropdeckError(f"Descriptions choose between two or more {what}. Add another first.")
    return phrases


def _phrases(store: Store, attribute: str | None, descriptions: Mapping[Any, str]) -> dict[int, str]:
    """By code, the description of each value, or else its name."""
    with store.reading():
        codes, given = codes_by_value(store, attribute), _checked(store, attribute, descriptions)
        names: Mapping[Any, str] = class_names_of(store) if attribute is None else {one: str(one) for one in codes}
    phrases = {code: given.get(value) or names.get(value, "").replace("_", " ") for value, code in codes.items()}
    return {code: phrase for code, phrase in phrases.items() if phrase.strip()}


def has_predictions(store: Store, attribute: str | None) -> bool:
    return bool(_document(store, attribute).get("predictions"))


def saved_predictions(store: Store, attribute: str | None) -> Predictions:
    return store.cached(("predictions", attribute), lambda: _unpacked(store, attribute))


def _unpacked(store: Store, attribute: str | None) -> Predictions:
    with store.reading() as columns, store.file.parsing():
        document, count = _document(store, attribute), len(columns)
        found = Predictions(np.full(count, UNSET), np.full(count, np.nan))
        if packed := document.get("predictions"):
            rows, codes = np.frombuffer(base64.b64decode(packed), _PREDICTION), codes_by_value(store, attribute)
            found.codes[rows["box"]] = np.array([codes.get(one, UNSET) for one in document["values"]])[rows["value"]]
            found.scores[rows["box"]] = np.where(found.codes[rows["box"]] == UNSET, np.nan, rows["score"])
    return found


def save_predictions(store: Store, step: Step, attribute: str | None, ids: Ints, codes: Ints, scores: Floats) -> None:
    """Save a code and a score for each of these boxes, in place of the label's earlier predictions."""
    values = {code: value for value, code in codes_by_value(store, attribute).items()}
    rows, (used, positions) = np.zeros(len(ids), _PREDICTION), np.unique(codes, return_inverse=True)
    rows["box"], rows["value"], rows["score"] = ids, positions, scores
    packed = {"values": [values[code] for code in used.tolist()], "predictions": base64.b64encode(rows.data).decode()}
    step.update_document(_name(store, attribute), packed)


def opinions_after_edit(
    store: Store, step: Step, attribute: str | None, fates: Mapping[Any, Value | None] | None
) -> None:
    """Follow values that are renamed, merged or, with a fate of None, removed. With no `fates` the label is removed."""
    if not (old := _document(store, attribute)):
        return
    new = {} if fates is None else old | {"values": [fates.get(value, value) for value in old.get("values", [])]}
    if fates and (pairs := old.get("descriptions")):
        # Where two values merge, the one that stays keeps its description.
        staying = {value: text for value, text in pairs if fates.get(value, value) == value}
        moved = {fates.get(value, value): text for value, text in pairs} | staying
        new["descriptions"] = [[value, text] for value, text in moved.items() if value is not None]
    step.documents[_name(store, attribute)] = new


def _checked(store: Store, attribute: str | None, descriptions: Mapping[Any, str]) -> dict[Value, str]:
    if not isinstance(descriptions, Mapping) or not all(isinstance(text, str) for text in descriptions.values()):
        raise CropdeckError('Give the descriptions as texts by value, such as {"red": "a player in a red shirt"}.')
    codes, checked = codes_by_value(store, attribute), {}
    for given, text in descriptions.items():
        value = resolve_class(given, class_names_of(store)) if attribute is None else composed(str(given))
        if value not in codes:
            raise CropdeckError(f"There is no {attribute or 'class'} {given!r} to describe. Add it first.")
        checked[value] = text.strip()
    return {value: text for value, text in checked.items() if text}


def _name(store: Store, attribute: str | None) -> str:
    """The name of the label's document. It has the attribute's slot, which a rename does not change."""
    return f"opinions/{'class' if attribute is None else attribute_named(store, attribute).slot}"


def _document(store: Store, attribute: str | None) -> dict[str, Any]:
    with store.reading():
        return dict(store.document(_name(store, attribute), {}))


def codes_of(store: Store, attribute: str | None, ids: Ids) -> Ints:
    """Each box's class id, or its value's position in the attribute, or UNSET."""
    with store.reading() as columns:
        if attribute is None:
            return columns["class_id"][ids].astype(np.int64)
        return attribute_named(store, attribute).codes(columns, ids)


def values_of(store: Store, attribute: str | None) -> dict[int, str]:
    """The name of each code that has one."""
    return class_names_of(store) if attribute is None else dict(enumerate(attribute_named(store, attribute).values))


def decline(store: Store, attribute: str | None, values: list[tuple[int, int | str]]) -> None:
    """Note that the track of each box does not have that value, or that class, as one undo step."""
    with store.step(f"Decline {counted(len(values), 'suggestion')}") as step:
        step.update_document(DECLINED, _keyed([box, attribute, value] for box, value in values))


def declines_after_edit(step: Step, name: str, new_name: str | None, fates: Mapping[str, str | None]) -> None:
    """Follow a rename of an attribute or its values. A decline ends when its value is removed or merged away."""
    lasting = {old: new for old, new in fates.items() if new is not None and (new == old or new not in fates)}
    if entries := step.document(DECLINED, {}).values():
        others = [entry for entry in entries if entry[1] != name]
        own = [[box, new_name, lasting[value]] for box, its, value in entries if its == name and value in lasting]
        step.documents[DECLINED] = _keyed([*others, *own])


def _keyed(declines: Iterable[list[Any]]) -> dict[str, list[Any]]:
    return {",".join(map(str, entry)): entry for entry in declines}


def is_declined(store: Store, attribute: str | None, rows: Ints, codes: Ints) -> Mask:
    """For each track, whether a person has declined its suggested code. `rows` has each box's track by id, or -1."""
    with store.reading():
        entries, names = store.document(DECLINED, {}).values(), values_of(store, attribute)
    declined = np.zeros(len(codes), np.bool_)
    for box, its_attribute, value in entries:
        if its_attribute == attribute and box < len(rows) and (row := rows[box]) >= 0:
            declined[row] |= value == (codes[row] if attribute is None else names.get(int(codes[row])))
    return declined
