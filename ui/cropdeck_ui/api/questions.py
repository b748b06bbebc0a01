"""The ranked list of questions, a page at a time."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import pydantic

from cropdeck.project import queries
from cropdeck_ui.api.views import Index
from cropdeck_ui.state.workspace import OpenProject

# After an edit, a search that took longer than this is not repeated while the user waits.
QUICK_SEARCH_S = 0.15
PAGE_ROWS = 10


class Place(pydantic.BaseModel):
    """A question as the page last had it. Its score finds its place in the ranking even after it is settled."""

    id: Index
    reason: str
    score: float
    other: Index | None = None


def question_page(
    opened: OpenProject, *, reason: str | None = None, place: Place | None = None, step: Literal[-1, 0, 1] = 0
) -> dict[str, Any]:
    """The question before, at or after a place, with its crops and the rows around it.

    The last question is followed by the first. If the one at the place is gone, the next stands in for it.
    """
    found = queries.list_questions(opened.project, within_s=QUICK_SEARCH_S)
    if found.partial and not found.complete and queries.is_analyzed(opened.project.store, opened.project.catalog):
        found = queries.list_questions(opened.project)  # The analysis has changed every score since that search.
    table = found.table if reason is None else found.table[found.table["reason"] == reason]
    before, stands = _rank(table, place) if place else (0, False)
    position = (before + (step if stands else min(step, 0))) % max(len(table), 1)
    start = position - position % PAGE_ROWS
    return {
        "rows": _describe(opened, table.iloc[start : start + PAGE_ROWS]),
        "start": start,
        "position": position,
        "sides": _sides(opened, table, position),
        "proposed": _proposed(opened, table.iloc[position : position + 1]),
        "upcoming": [box for side in _sides(opened, table, position + 1) for box in side],
        "total": len(table),
        "reasons": found.table["reason"].value_counts().sort_index().to_dict(),
        "outlook": queries.outlook_in_words(*found.outlook, len(found.table)),
        "worthAnswering": found.outlook.worth_answering,
        "complete": found.complete,
        "searchSeconds": found.seconds,
        "partial": found.partial,
        "hidden": found.hidden,
    }


def search_questions(opened: OpenProject) -> dict[str, Any]:
    """Bring the ranking up to date, however long that takes."""
    return {"worthAnswering": queries.list_questions(opened.project).outlook.worth_answering}


def _rank(table: pd.DataFrame, place: Place) -> tuple[int, bool]:
    """How many questions rank before the place, and whether its own is still there."""
    scores, boxes = table["score"].to_numpy(), table["box"].to_numpy()
    own = np.flatnonzero(boxes == place.id)
    own = own[table["reason"].iloc[own].to_numpy() == place.reason]
    if place.other is not None:
        own = own[table["other_box"].to_numpy()[own] == place.other]
    if len(own):
        return int(own[0]), True
    return int(np.count_nonzero((scores > place.score) | ((scores == place.score) & (boxes < place.id)))), False


def _sides(opened: OpenProject, table: pd.DataFrame, position: int) -> list[list[dict[str, Any]]]:
    if position >= len(table):
        return []
    box, reason, other = table[["box", "reason", "other_box"]].iloc[position]
    return queries.question_rows(opened.project, int(box), reason, int(other) if other >= 0 else None)


def _proposed(opened: OpenProject, current: pd.DataFrame) -> list[dict[str, Any]]:
    boxes = current["box"][current["reason"] == "missed"]
    return [one for box in boxes.tolist() for one in queries.proposed_boxes(opened.project, box)]


def _describe(opened: OpenProject, table: pd.DataFrame) -> list[dict[str, Any]]:
    crops = table["stake"].round().astype(int) if opened.project.goal else table["crops"]
    table = queries.in_words(opened.project.store, opened.project.catalog, table).assign(crops=crops)
    boxes = queries.boxes_as_json(opened.project, table["box"].to_numpy(np.int64))
    names = ["reason", "text", "fix", "crops", "score"]
    rows = (dict(zip(names, values, strict=True)) for values in table[names].itertuples(index=False))
    return [
        box | row | {"other": other if other >= 0 else None}
        for box, row, other in zip(boxes, rows, table["other_box"].tolist(), strict=True)
    ]
