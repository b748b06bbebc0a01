"""The questions, as the page shows them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints, evenly
from cropdeck.boxes.table import NO_TRACK
from cropdeck.project.filtering import visible_ids
from cropdeck.project.project import Project
from cropdeck.project.queries.boxes import count_hidden, describe_boxes
from cropdeck.project.review import questions
from cropdeck.project.review.wording import in_words
from cropdeck.project.storage.decisions import ODD_LABEL
from cropdeck.repair.questions import ID_SWITCH, SAME_OBJECT

BOXES_PER_SIDE = 5
CONTEXT_BOXES = 40  # How far to either side of a switch or a gap its pictures reach.


class Questions(NamedTuple):
    """Ranked proposals. They are `complete` if nothing has changed since their search, which took `seconds`.

    `hidden` counts the boxes that the filter keeps out, and the search was `partial` if some were still to be analysed.
    """

    table: pd.DataFrame
    complete: bool
    seconds: float
    hidden: int
    partial: bool


def list_questions(project: Project, *, within_s: float = np.inf) -> Questions:
    """If the last search took longer than `within_s`, only what is left of it."""
    store, found = project.store, questions.latest_search(project.store)
    if found is None or found.seconds <= within_s:
        found = questions.search(store, project.catalog)
    complete = questions.is_current(store, project.catalog, found)
    with store.reading() as columns:
        table = questions.ranked(store, questions.standing(store, found))
        hidden = count_hidden(project, columns.find(rejected=False))
    return Questions(table, complete, found.seconds, hidden, found.partial)


def questions_in_words(project: Project, table: pd.DataFrame) -> pd.DataFrame:
    return in_words(project.store, project.catalog, table)


def suspect_sides(project: Project, box: int, reason: str, other: int | None) -> list[list[dict[str, Any]]]:
    """Two rows of boxes in time order, by which to judge a question. The second is empty if one is enough."""
    other = box if other is None else other
    with project.store.reading() as columns:
        frames = columns["frame"]

        def track(one: int) -> Ints:
            if (number := columns["track"][one]) == NO_TRACK:
                return np.array([one])
            ids = visible_ids(project.store, columns.find(track=number, video=columns["video"][one], rejected=False))
            return np.asarray(ids[np.argsort(frames[ids], kind="stable")])

        own = track(box)
        if reason in (SAME_OBJECT, ODD_LABEL):
            sides = [own, track(other)]
        elif reason in (ID_SWITCH, "gap"):
            cut = int(np.searchsorted(frames[own], max(frames[box], frames[other]) + (reason == "gap")))
            sides = [own[:cut][-CONTEXT_BOXES:], own[cut:][:CONTEXT_BOXES]]
        else:  # The first row has only boxes that the fix would change.
            found = questions.proposal_about(project.store, project.catalog, box, reason)
            changed = np.isin(own, found["boxes"].iloc[0] if len(found) else box)
            rest = own[~changed] if reason in ("class_flicker", "jump") else own[:0]
            sides = [own[changed], track(other) if reason == "doubled" else rest]
        return [describe_boxes(project, _spread(ids, [box, other])) for ids in sides]


def _spread(ids: Ints, wanted: list[int]) -> Ints:
    """A few of the boxes, from the first to the last. One that is `wanted` takes the place of the nearest."""
    places = evenly(np.arange(len(ids)), BOXES_PER_SIDE)
    for place in np.flatnonzero(np.isin(ids, wanted)):
        places[np.abs(places - place).argmin()] = place
    return np.asarray(ids[places])
