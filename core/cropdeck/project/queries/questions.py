"""What the page shows of Clean up and of the questions."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints, evenly
from cropdeck._util.notices import Notice
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_BOX, NO_TRACK
from cropdeck.project.appearance import embeddings
from cropdeck.project.edits.proposals import attempts
from cropdeck.project.project import Project
from cropdeck.project.queries.boxes import boxes_as_json, count_hidden
from cropdeck.project.review import questions
from cropdeck.project.review.cleanup import chosen_fixes, plan_project
from cropdeck.project.review.following import follow_ends
from cropdeck.project.review.stakes import Outlook, dataset_of, outlook_of
from cropdeck.project.saved.filtering import visible_ids
from cropdeck.repair.proposals.table import ID_SWITCH, MISSED, ODD_LABEL, RECURRING, SAME_OBJECT

MAX_EXAMPLES = 4
# Each fix's name for people, what it counts, and what is done to those.
FIX_WORDS = {
    "link": ("Link loose boxes", "box", "linked into tracks"),
    "doubles": ("Reject doubles", "doubled box", "rejected"),
    "strays": ("Reject strays", "stray box", "rejected"),
    "split": ("Split mixed tracks", "split", "where the object changes"),
    "join": ("Join broken tracks", "break", "joined"),
    "identities": ("Recognise objects that return", "return", "given the object's identity"),
    "classes": ("Steady classes", "box", "given the track's class"),
    "gaps": ("Fill short gaps", "box", "filled in"),
}

BOXES_PER_SIDE = 5
CONTEXT_BOXES = 40  # How far to either side of a switch or a gap its pictures reach.


def describe_fix(fix: str, count: int) -> str:
    """Such as "12 stray boxes rejected"."""
    _, noun, done = FIX_WORDS[fix]
    return f"{counted(count, noun)} {done}"


def preview_clean_up(project: Project, skip: Iterable[str]) -> dict[str, Any]:
    """What Clean up would do, as JSON. An example is two boxes, or a box and None. The plan is kept for reuse."""
    plans = (
        plan_project(project.store, project.catalog, chosen_fixes(skip), keep=True) for _ in attempts("No preview")
    )
    plan = next(filter(None, plans))
    fixes = [
        {
            "name": fix,
            "label": label,
            "count": plan.counts[fix],
            "text": describe_fix(fix, plan.counts[fix]),
            "examples": [
                [*boxes_as_json(project, pair[pair != NO_BOX]), None][:2] for pair in plan.examples[fix][:MAX_EXAMPLES]
            ],
        }
        for fix, (label, _, _) in FIX_WORDS.items()
    ]
    return {"revision": plan.revision, "fixes": fixes, "notices": [notice.plain() for notice in plan.notices]}


class Questions(NamedTuple):
    """Ranked proposals. They are `complete` if nothing has changed since their search, which took `seconds`.

    `hidden` counts the boxes that the filter keeps out, and the search was `partial` if some were still to be analysed.
    """

    table: pd.DataFrame
    complete: bool
    seconds: float
    hidden: int
    partial: bool
    outlook: Outlook


def list_questions(project: Project, *, within_s: float = np.inf) -> Questions:
    """Search again, unless the last search took over `within_s`. Then list those of its proposals that still stand."""
    store, found = project.store, questions.latest_search(project.store)
    if found is None or within_s == np.inf:
        follow_ends(store, project.catalog)
    if found is None or found.seconds <= within_s:
        found = questions.search(store, project.catalog)
    complete, dataset = questions.is_current(store, project.catalog, found), dataset_of(store, project.catalog)
    with store.reading() as columns:
        table = questions.ranked(store, project.catalog, dataset, questions.standing(store, found))
        hidden = count_hidden(project, columns.find(rejected=False))
    return Questions(
        table, complete, found.seconds, hidden, found.partial, outlook_of(dataset, table["score"].to_numpy())
    )


def question_rows(project: Project, box: int, reason: str, other: int | None) -> list[list[dict[str, Any]]]:
    """Two rows of boxes in time order, by which to judge a question. The second is empty if one is enough."""
    other = box if other is None else other
    with project.store.reading() as columns:
        frames = columns["frame"]

        def track(one: int) -> Ints:
            if (number := columns["track"][one]) == NO_TRACK:
                return np.array([one])
            ids = visible_ids(project.store, columns.find(track=number, video=columns["video"][one], rejected=False))
            return np.asarray(ids[np.argsort(frames[ids], kind="stable")])

        own, proposal = track(box), partial(questions.proposal_about, project.store, project.catalog, box, reason)
        if reason == MISSED:
            new, end = proposed_boxes(project, box), boxes_as_json(project, np.array([box]))[0]
            near = own[np.sort(np.argsort(np.abs(frames[own] - frames[box]), kind="stable")[:CONTEXT_BOXES])]
            shown = [new[row] for row in evenly(np.arange(len(new)), BOXES_PER_SIDE).tolist()]
            return [[end | one for one in shown], boxes_as_json(project, _spread(near, [box]))]
        if reason in (SAME_OBJECT, ODD_LABEL):
            sides = [own, own[:0] if other == box else track(other)]
        elif reason in (ID_SWITCH, "gap"):
            cut = int(np.searchsorted(frames[own], max(frames[box], frames[other]) + (reason == "gap")))
            sides = [own[:cut][-CONTEXT_BOXES:], own[cut:][:CONTEXT_BOXES]]
        elif reason == RECURRING and len(found := proposal()):
            # A real object among the passes would be one of the least alike, so those are always shown.
            passes = found["new"].iloc[0].passes
            parts = np.split(passes, [np.clip(len(passes) - BOXES_PER_SIDE, 0, BOXES_PER_SIDE)])[::-1]
            sides = [ids[np.lexsort((frames[ids], columns["video"][ids]))] for ids in parts]
        else:  # The first row has only boxes that the fix would change.
            found = proposal()
            changed = np.isin(own, found["boxes"].iloc[0] if len(found) else box)
            rest = own[~changed] if reason in ("class_flicker", "jump") else own[:0]
            sides = [own[changed], track(other) if reason == "doubled" else rest]
        return [boxes_as_json(project, _spread(ids, [box, other])) for ids in sides]


def proposed_boxes(project: Project, box: int) -> list[dict[str, Any]]:
    """The `frame` and `xyxy` of each box that a yes to a missed object would add, in time order."""
    found = questions.proposal_about(project.store, project.catalog, box, MISSED)
    rows = sorted(row for new in found["new"] for row in new[:, 1:6].tolist())
    return [{"frame": int(frame), "xyxy": xyxy} for frame, *xyxy in rows]


def _spread(ids: Ints, wanted: list[int]) -> Ints:
    """A few of the boxes, from the first to the last. One that is `wanted` takes the place of the nearest."""
    places = evenly(np.arange(len(ids)), BOXES_PER_SIDE)
    for place in np.flatnonzero(np.isin(ids, wanted)):
        places[np.abs(places - place).argmin()] = place
    return np.asarray(ids[places])


def analyze(project: Project, model: str | None) -> tuple[list[Notice], str]:
    """Returns the warnings and the model now in use. As `model`, None keeps the last one, and "" is no model."""
    notices = embeddings.analyze(project.store, project.catalog, embeddings.NO_MODEL if model == "" else model)
    return notices, embeddings.last_model(project.store).get("name", "")
