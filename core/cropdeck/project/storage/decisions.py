"""How a person's decisions are kept: as marks on boxes, and as answers about pairs of boxes."""

from enum import IntFlag
from typing import Any

import numpy as np

from cropdeck._util.arrays import Ints, Mask
from cropdeck.boxes.table import NO_CLASS, NO_IDENTITY, NO_TRACK, PLACED_BY_HAND, Origin
from cropdeck.project.storage.records import BoxColumns, Ids
from cropdeck.project.storage.step import Step
from cropdeck.repair.proposals.table import ODD_LABEL, RECURRING

# A document: for "3,8", whether boxes 3 and 8 are the same object.
PAIRS = "pairs"
# A reason's position is its bit in a box's `dismissed` field, which project files store.
DISMISSIBLE = ("doubled", "class_flicker", "jump", "gap", "short_track", "edge", "rare_class", ODD_LABEL)


class Decided(IntFlag):
    """The bits of a box's `decided` field. KEEPING is for a box that a person placed, restored or rejected.

    ALONE is for a track that a person said is an object of its own, and SUBJECT for one chosen as its video's.
    END is for a box at which a person said whether its object was missed beyond it.
    """

    KEEPING = 1
    CLASS = 2
    TRACK = 4
    ALONE = 8
    SUBJECT = 16
    END = 32


def is_decided(columns: BoxColumns, ids: Ids, what: Decided) -> Mask:
    """Whether each box has any of these marks."""
    return np.asarray(columns["decided"][ids] & what.value > 0)


def decide(step: Step, ids: Ids, what: Decided) -> None:
    """Add these marks to those that the boxes have."""
    step.assign(ids, decided=step.columns["decided"][ids] | what.value)


def reason_bit(reason: str) -> int:
    """The reason's bit in `dismissed`. `recurring` shares that of `rare_class`: a no to either means an object."""
    return 1 << DISMISSIBLE.index("rare_class" if reason == RECURRING else reason)


def mark_decisions(step: Step) -> None:
    """Mark what a person's step sets as decided, even where the value was the same already."""
    if step.named("origin").any() and not step.would_change():  # To paste or draw the same again says nothing new.
        return
    marks = step.after("decided").copy()
    for ids, values in step.assignments():
        is_placed = np.isin(values.get("origin", Origin.DETECTED), PLACED_BY_HAND)
        bits = np.zeros(len(ids), np.uint8)
        bits[:] = (is_placed | ("rejected" in values)) * Decided.KEEPING.value
        if "class_id" in values:
            bits[(values["class_id"] != NO_CLASS) | ("present" not in values)] |= Decided.CLASS.value
        if "track" in values:
            bits[values["track"] != NO_TRACK] |= Decided.TRACK.value
        if "present" in values:  # A new box is a decision only if a person placed it.
            bits *= is_placed
        marks[ids] |= bits
        step.assign(ids[bits > 0], decided=marks[ids[bits > 0]])


def pair_key(box: int, other: int) -> str:
    return f"{min(box, other)},{max(box, other)}"


def read_pairs(saved: dict[str, Any]) -> tuple[Ints, Mask]:
    """The pairs as [n, 2] box ids, and whether each is one object."""
    pairs = np.array([key.split(",") for key in saved], np.int64).reshape(-1, 2)
    return pairs, np.array(list(saved.values()), np.bool_)


def drop_outdated_pairs(step: Step) -> None:
    """Forget answers about boxes that are gone, and earlier ones that a person's step contradicts."""
    answers = step.document(PAIRS)
    if not answers or not (named := step.named("present", "identity")).any():
        return
    pairs, is_same = read_pairs(answers)
    outdated = ~step.after("present")[pairs].all(axis=1)
    if step.is_decision:
        ends = step.after("identity")[pairs]
        contradicted = (ends != NO_IDENTITY).all(axis=1) & ((ends[:, 0] == ends[:, 1]) != is_same)
        outdated |= contradicted & named[pairs].any(axis=1)
    if outdated.any():
        step.documents[PAIRS] = {
            key: answers[key] for key, gone in zip(answers, np.ravel(outdated), strict=True) if not gone
        }
