"""The likely mistakes in rank order: a page of them for the list, or the next one for the Edit tab."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import pydantic

from cropdeck.project import queries
from cropdeck_ui.api.views import Index
from cropdeck_ui.state.workspace import OpenProject

# A search that takes longer is not repeated while the user waits.
QUICK_SEARCH_S = 0.15
MAX_ROWS = 200


class Place(pydantic.BaseModel):
    """Where a question stood in the ranking. The place outlasts the question."""

    id: Index
    reason: str
    score: float
    other: Index | None = None


def suspects_page(
    opened: OpenProject, *, reason: str | None, start: pydantic.NonNegativeInt, stop: pydantic.NonNegativeInt
) -> dict[str, Any]:
    """Some rows of the list."""
    table, facts = _questions(opened)
    if reason is not None:
        table = table[table["reason"] == reason]
    rows = _describe(opened, table.iloc[start : min(stop, start + MAX_ROWS)])
    return {**facts, "total": len(table), "rows": rows}


def suspect_near(
    opened: OpenProject, *, place: Place | None, step: Literal[-1, 0, 1], sides: bool = False
) -> dict[str, Any]:
    """The question before, at or after a place. The last is followed by the first.

    With `sides`, it has the boxes to judge it by, and `upcoming` has those of the next.
    """
    table, facts = _questions(opened)
    position, stands = _position(table, place) if place else (0, False)
    if not len(table) or not (step or stands):
        return {**facts, "total": len(table), "suspect": None}
    position = (position + (step if stands else min(step, 0))) % len(table)
    rows = _describe(opened, table.iloc[position : position + 1 + sides])
    for row in rows if sides else ():
        row["sides"] = queries.question_rows(opened.project, row["id"], row["reason"], row["other"])
    upcoming = [box for row in rows[1:] for side in row["sides"] for box in side]
    return {**facts, "total": len(table), "position": position, "suspect": rows[0], "upcoming": upcoming}


def search_suspects(opened: OpenProject) -> dict[str, Any]:
    """Bring the ranking up to date."""
    queries.list_questions(opened.project)
    return {}


def _questions(opened: OpenProject) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The ranked questions, and the facts that tell the page how far to trust them and when to ask again."""
    table, complete, seconds, hidden, partial = queries.list_questions(opened.project, within_s=QUICK_SEARCH_S)
    reasons = table["reason"].value_counts().sort_index().to_dict()
    return table, {
        "reasons": reasons,
        "complete": complete,
        "searchSeconds": seconds,
        "hidden": hidden,
        "partial": partial,
    }


def _position(table: pd.DataFrame, place: Place) -> tuple[int, bool]:
    """How many questions rank before the place, and whether its own is still there."""
    scores, boxes = table["score"].to_numpy(), table["box"].to_numpy()
    own = np.flatnonzero(boxes == place.id)
    own = own[table["reason"].iloc[own].to_numpy() == place.reason]
    if place.other is not None:
        own = own[table["other_box"].to_numpy()[own] == place.other]
    if len(own):
        return int(own[0]), True
    return int(np.count_nonzero((scores > place.score) | ((scores == place.score) & (boxes < place.id)))), False


def _describe(opened: OpenProject, table: pd.DataFrame) -> list[dict[str, Any]]:
    table = queries.in_words(opened.project.store, opened.project.catalog, table)
    boxes = queries.boxes_as_json(opened.project, table["box"].to_numpy(np.int64))
    names = ["reason", "text", "fix", "crops", "score"]
    rows = (dict(zip(names, values, strict=True)) for values in table[names].itertuples(index=False))
    return [
        box | row | {"other": other if other >= 0 else None}
        for box, row, other in zip(boxes, rows, table["other_box"].tolist(), strict=True)
    ]
