"""The Review tab's grid. The page selects ranges of a listing, so it never has to hold a million ids."""

import math
import secrets
import threading
from typing import Annotated, Any, Literal

import cachetools
import numpy as np
import pydantic

from cropdeck import CropdeckError
from cropdeck._util.notices import warning
from cropdeck._util.wording import counted
from cropdeck.project import queries
from cropdeck_ui.api.commands import question_reply, reply_of, run_command
from cropdeck_ui.api.views import Index
from cropdeck_ui.state.workspace import OpenProject

MAX_LISTINGS = 6
MAX_RANGES = 20_000
MAX_TILES = 5_000
MAX_EXAMPLES = 500
MAX_SLOTS = 64


class Selection(pydantic.BaseModel):
    listing: str
    ranges: list[tuple[pydantic.NonNegativeInt, pydantic.NonNegativeInt]]


class EditArguments(Selection):
    """`label` is a value of `attribute`, or without one a class's id. `agreed` answers a merge's question."""

    label: int | str | None = None
    attribute: str | None = None
    agreed: bool = False


class Neighbours(pydantic.BaseModel):
    before: Index
    after: Index


class Listings:
    """The listings that were used last, by a token that no other run of the server gives out."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listings = cachetools.LRUCache[str, queries.Listing](MAX_LISTINGS)

    def keep(self, token: str, listing: queries.Listing) -> None:
        with self._lock:
            self._listings[token] = listing

    def get(self, token: str) -> queries.Listing | None:
        with self._lock:
            return self._listings.get(token)


def _listings(opened: OpenProject) -> Listings:
    return opened.cached("grid listings", None, Listings)


def _remembered(opened: OpenProject, selection: Selection) -> queries.Listing:
    if (listing := _listings(opened).get(selection.listing)) is None:
        raise CropdeckError("The grid was out of date, so nothing changed. Select the crops again, then repeat that.")
    return listing


def grid_listing(
    opened: OpenProject, *, query: queries.GridQuery, selection: Selection | None = None, keep_order: bool = False
) -> dict[str, Any]:
    """The grid as it is now, with an earlier listing's selection at its new positions, and maybe in its order."""
    listings = _listings(opened)
    earlier = selection and listings.get(selection.listing)
    project = opened.project
    order = earlier.order if earlier and keep_order else None
    token, listing = opened.cached(
        "grid",
        (
            queries.revision(project),
            query,
            order,
            queries.words_version(project.store, project.catalog),
        ),
        lambda: (secrets.token_hex(8), queries.make_listing(project, query, order)),
    )
    listings.keep(token, listing)
    ranges: list[Any] = []
    if selection and earlier and selection.ranges:
        moved = listing.ranges_of(earlier.boxes_in(selection.ranges))
        ranges = moved.tolist() if len(moved) <= MAX_RANGES else []
    return {
        "token": token,
        "revision": listing.revision,
        "tiles": len(listing.covers),
        "boxes": len(listing.members),
        "hidden": listing.hidden,
        "new": listing.new,
        "undescribed": int(np.isnan(listing.values).sum()) if listing.order.similarity is not None else 0,
        "classes": [{"id": class_id, "boxes": count} for class_id, count in listing.class_counts.items()],
        "selected": ranges,
    }


def grid_page(
    opened: OpenProject,
    *,
    listing: str,
    start: pydantic.NonNegativeInt,
    stop: pydantic.NonNegativeInt,
    slots: Annotated[int, pydantic.Field(ge=1, le=MAX_SLOTS)] = 1,
) -> dict[str, Any]:
    """Some tiles of a listing, or None for them if it has been forgotten. A row has up to `slots` crops."""
    if (found := _listings(opened).get(listing)) is None:
        return {"tiles": None}
    query, rows = found.order.query, range(start, min(stop, start + MAX_TILES // slots, len(found.covers)))
    covers = found.covers[rows.start : rows.stop]
    if query.by == "video":
        shown = {int(found.covers[row]): found.boxes_of(row) for row in rows}
        return {"tiles": queries.video_rows(opened.project, shown, slots)}
    if query.by == "box" and not query.has_box_tiles:
        covers = queries.track_covers(opened.project, [found.boxes_of(row) for row in rows], covers)
    tiles = queries.boxes_as_json(opened.project, covers)
    for row, tile in enumerate(tiles, start):
        value = float(found.values[row])
        tile |= {"boxes": int(found.sizes[row]), "mixed": bool(found.mixed[row])}
        tile["value"] = value if math.isfinite(value) else None
        if found.order.suggestions:
            tile["suggestion"] = found.order.suggestions.describe(tile["id"])
        if query.sort == "disagreement":
            tile["prediction"] = queries.prediction_for(opened.project, query.attribute, found.boxes_of(row))
        if query.by == "track":
            first, end = np.searchsorted(found.groups, found.groups[row] + np.arange(2)).tolist()
            unconfirmed = queries.is_unconfirmed(opened.project, tile["id"])
            tile["identity"] = {"rows": end - first, "row": row - first, "unconfirmed": unconfirmed}
            tile["crops"] = queries.row_crops(opened.project, found.boxes_of(row), slots)
    return {"tiles": tiles}


def grid_edit(
    opened: OpenProject,
    *,
    name: Literal[
        "relabel", "set_attribute", "confirm", "decline", "reject", "restore", "merge", "same_object", "separate"
    ],
    arguments: EditArguments,
    seen: int,
) -> dict[str, Any]:
    """One edit of all the selected boxes, or of their tracks."""
    listing = _remembered(opened, arguments)
    boxes = listing.boxes_in(arguments.ranges)
    if name == "decline":
        return reply_of(opened, name, queries.decline_suggestions(opened.project, listing.order.suggestions, boxes))
    if name == "merge":
        return _merge(opened, queries.tracks_of(opened.project, boxes), arguments.agreed, seen)
    if name in ("same_object", "separate"):
        tracks = {"tracks" if name == "same_object" else "track": queries.tracks_of(opened.project, boxes)}
        return run_command(opened, name=name, arguments=tracks, seen=seen)
    if name == "confirm":
        labels = queries.suggested_labels(opened.project, listing, arguments.ranges)
        values = {"attribute": listing.order.query.attribute, "labels": labels}
        reply = run_command(opened, name="confirm_labels", arguments=values, seen=seen)
    else:
        label: dict[str, dict[str, Any]] = {
            "relabel": {"label": arguments.label},
            "set_attribute": {"name": arguments.attribute, "value": arguments.label},
        }
        reply = run_command(opened, name=name, arguments={"boxes": boxes, **label.get(name, {})}, seen=seen)
    if hidden := queries.count_hidden(opened.project, boxes):
        reply["notices"].append(warning("hidden", f"The filter now hides {counted(hidden, 'box')} of these.").plain())
    return reply


def _merge(opened: OpenProject, tracks: list[tuple[int, int]], agreed: bool, seen: int) -> dict[str, Any]:
    if len(tracks) != 2 or tracks[0][0] != tracks[1][0]:
        raise CropdeckError("Select two tracks of one video to merge them.")
    (video, into), (_, track) = tracks
    values = {"track": track, "into": into, "video": video}
    for notice in run_command(opened, name="merge", arguments=values | {"preview": True}, seen=seen)["notices"]:
        if notice["code"] == "tracks_apart" and not agreed:
            return question_reply(opened, notice["text"])
    return run_command(opened, name="merge", arguments=values, seen=seen)


def split_between(opened: OpenProject, *, name: Literal["split"], arguments: Neighbours, seen: int) -> dict[str, Any]:
    """Split a track where it most likely goes from the object in one box to that in a later one."""
    place = queries.likeliest_switch(opened.project, arguments.before, arguments.after)
    return run_command(opened, name=name, arguments=place._asdict(), seen=seen)


def likeness_examples(opened: OpenProject, *, selection: Selection) -> dict[str, Any]:
    """Boxes that stand for the selection in a query."""
    boxes = _remembered(opened, selection).boxes_in(selection.ranges)
    every = max(math.ceil(len(boxes) / MAX_EXAMPLES), 1)
    return {"boxes": boxes[::every].tolist()}
