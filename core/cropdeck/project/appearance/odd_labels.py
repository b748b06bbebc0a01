"""The labels that look wrong. Nothing here decodes or edits."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.wording import counted
from cropdeck.analysis.suggest import NO_VALUE, guess
from cropdeck.boxes.table import class_label
from cropdeck.project.appearance.suggestions import codes_of, track_features, values_of
from cropdeck.project.attributes import attributes_of
from cropdeck.project.catalog import Catalog
from cropdeck.project.storage.decisions import ODD_LABEL, Decided, reason_bit
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.store import Store


class OddLabel(NamedTuple):
    """The boxes of one object whose label is likely wrong. `other_box` is on a look-alike that has `value`."""

    box: int
    other_box: int
    boxes: Ids
    attribute: str | None
    value: int | str
    text: str
    fix: str
    chance: float


def odd_labels(store: Store, catalog: Catalog) -> list[OddLabel]:
    """The labels that look wrong, among the attributes' values and the classes that a person set.

    A box has one at most, because a box and a reason name a proposal.
    """
    with store.reading() as columns:
        names = [None] * bool((columns["decided"] & Decided.CLASS.value).any()) + list(attributes_of(store))
    found = [odd for name in names for odd in _odd_values(store, catalog, name)]
    return list({odd.box: odd for odd in found}.values())


def _odd_values(store: Store, catalog: Catalog, attribute: str | None) -> list[OddLabel]:
    known = track_features(store, catalog)
    with store.reading() as columns:
        if attribute is not None and attribute not in attributes_of(store):
            return []
        codes, names = codes_of(store, attribute, known.ids), values_of(store, attribute)
        frames, dismissed = columns["frame"][known.ids], columns["dismissed"][known.ids] & reason_bit(ODD_LABEL)
        if attribute is None:
            codes[columns["decided"][known.ids] & Decided.CLASS.value == 0] = NO_VALUE
    labels, identities = known.labels(codes), known.features.identities
    guesses = guess(known.features, labels)

    def middle_box(row: int) -> int:
        own = np.flatnonzero((known.rows == row) & (codes == labels[row]))
        return int(known.ids[own[np.argsort(frames[own])[len(own) // 2]]])

    found, odd = [], np.flatnonzero(guesses.witnesses >= 0)
    for row in odd[~pd.MultiIndex.from_arrays([identities[odd], labels[odd]]).duplicated()].tolist():
        own = (identities == identities[row])[known.rows] & (codes == labels[row])
        if dismissed[own].any():
            continue
        code, what = int(guesses.values[row]), attribute or "class"
        old, new = (class_label(one, names) for one in (int(labels[row]), code))
        found.append(
            OddLabel(
                middle_box(row),
                middle_box(guesses.witnesses[row]),
                known.ids[own],
                attribute,
                code if attribute is None else new,
                f"#{known.tracks['track'][row]} has the {what} {old}, but its look-alikes have {new}",
                f"Set the {what} of {counted(int(own.sum()), 'box')} to {new}",
                float(guesses.scores[row]),
            )
        )
    return found
