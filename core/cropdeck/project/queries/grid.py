"""Which tiles the grid has, in which order, and which boxes each stands for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck.boxes.table import NO_TRACK, XYXY
from cropdeck.project.appearance.similarity import similarity_to
from cropdeck.project.ingest.merge import new_box_ids
from cropdeck.project.project import Project
from cropdeck.project.queries.boxes import count_classes
from cropdeck.project.queries.labelling import Suggestions, lacks_label, make_suggestions
from cropdeck.project.queries.opinions import disagreement_of_boxes, match_of_boxes
from cropdeck.project.review.odd_labels import class_chances
from cropdeck.project.saved.filtering import hidden_count, visible_ids
from cropdeck.project.storage.store import Store

Ranges = list[tuple[int, int]]


@dataclass(frozen=True)
class GridQuery:
    """What the user chose to see. The order "likeness" compares with the boxes in `like`.

    The order "suggestion" lists the boxes that lack a value of `attribute`, or a class, with one tile for each track.
    The order "odd" goes by the probability that the class is right, and has one tile for each track too.
    So has "search", which compares with `text`, or else with `like`. "disagreement" is between the
    labels of `attribute` and its predictions.
    By "video", the tiles go by label and name, and only the filter narrows them.
    """

    by: Literal["box", "track", "video"]
    sort: Literal[
        "class", "confidence", "disagreement", "length", "likeness", "odd", "search", "size", "suggestion", "time"
    ]
    descending: bool
    rejected: bool
    class_id: int | None
    video: int | None = None
    like: tuple[int, ...] = ()
    attribute: str | None = None
    only_new: bool = False
    text: str = ""

    @property
    def has_box_tiles(self) -> bool:
        return self.by == "box" and self.sort not in ("odd", "search", "suggestion")


@dataclass(frozen=True, eq=False)
class Order:
    """By box id, its tile's position and its similarity when the grid was sorted. A box that was not listed has NaN."""

    query: GridQuery
    positions: npt.NDArray[np.float32]
    similarity: npt.NDArray[np.float32] | None
    suggestions: Suggestions | None

    def has(self, ids: Ints) -> Mask:
        listed = ids < len(self.positions)
        listed[listed] = ~np.isnan(self.positions[ids[listed]])
        return listed


@dataclass(frozen=True, eq=False)
class Listing:
    """The grid at one revision. It never changes, so a position in it names the boxes that the user saw there.

    Attributes:
        covers: By tile, a box that is typical of it, or for a video's tile the video.
        sizes: By tile, how many boxes it stands for.
        members: Those boxes, tile after tile, each tile's in time order.
        mixed: By tile, whether its boxes have several classes.
        values: By tile, what it is sorted by.
        groups: By tile, a rising number that the tracks of one identity share.
        hidden: How many boxes the filter keeps out.
        new: How many boxes the last merge added.
    """

    revision: int
    covers: Ints
    sizes: Ints
    members: Ints
    mixed: Mask
    values: Floats
    groups: Ints
    order: Order
    class_counts: dict[int, int]
    hidden: int
    new: int

    def boxes_in(self, ranges: Ranges) -> Ints:
        """The boxes of the tiles in these half-open ranges."""
        chosen = np.zeros(len(self.covers), np.bool_)
        for start, stop in ranges:
            chosen[start:stop] = True
        return self.members[chosen if len(self.members) == len(chosen) else np.repeat(chosen, self.sizes)]

    @cached_property
    def _ends(self) -> Ints:
        return np.cumsum(self.sizes)

    def boxes_of(self, tile: int) -> Ints:
        """One tile's boxes, at a cost that does not grow with the listing."""
        return self.members[self._ends[tile] - self.sizes[tile] : self._ends[tile]]

    def ranges_of(self, boxes: Ints) -> Ints:
        """The [n, 2] ranges of the tiles that stand for none but these boxes."""
        chosen = self.sizes > 0
        chosen[np.searchsorted(self._ends, np.flatnonzero(~np.isin(self.members, boxes)), side="right")] = False
        return np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)


def make_listing(project: Project, query: GridQuery, kept_order: Order | None = None) -> Listing:
    """List the grid's tiles. If an edit comes meanwhile, the listing has an old revision, and the page asks again.

    With `kept_order`, an earlier listing's, tiles stay where their boxes were, unless there are new boxes to place.
    """
    if query.by == "video":
        return _list_videos(project, query)
    store = project.store
    with store.reading() as columns:
        revision, id_count = store.revision, len(columns["present"])
        candidates = columns.find(rejected=query.rejected)
    if query.video is not None:
        candidates = candidates[_column(store, "video", candidates) == query.video]
    new = new_box_ids(store)
    if query.only_new and len(candidates):
        # A row or a suggestion is judged by its whole track.
        units = candidates if query.has_box_tiles else _track_numbers(store, candidates)
        candidates = candidates[np.isin(units, units[np.isin(candidates, new)])]
    ids = visible_ids(store, candidates)
    classes = _column(store, "class_id", ids)
    class_counts = count_classes(classes)
    if query.class_id is not None:
        ids = ids[classes == query.class_id]
        candidates = candidates[_column(store, "class_id", candidates) == query.class_id]
    hidden = hidden_count(store, candidates, ids)
    moments = _column(store, "video", ids).astype(np.int64) << 40 | _column(store, "frame", ids)
    ids = ids[np.argsort(moments, kind="stable")]

    suggests = query.sort == "suggestion"
    wanted = ids[lacks_label(project, query.attribute, ids)] if suggests else ids
    if kept_order and not (kept_order.query == query and kept_order.has(wanted).all()):
        kept_order = None
    if kept_order and kept_order.suggestions:
        kept_order = replace(kept_order, suggestions=kept_order.suggestions.with_declines(project))
    # A track that has just been labelled stays too, so that a correction moves nothing on screen.
    ids = ids[kept_order.has(ids)] if kept_order and suggests else wanted
    order = kept_order or Order(
        query,
        np.full(id_count, np.nan, np.float32),
        _similarity(project, query, id_count),
        make_suggestions(project, query.attribute, id_count) if suggests else None,
    )
    values = _sort_values(store, order, ids)
    keys = order.positions[ids] if kept_order else None
    if query.has_box_tiles or not len(ids):
        rows = _order(values, query.descending) if keys is None else np.argsort(keys, kind="stable")
        covers = members = ids[rows]
        sizes, mixed = np.broadcast_to(np.int64(1), len(ids)), np.zeros(len(ids), np.bool_)
        groups = np.zeros(0, np.int64)
    else:
        tiles = _track_numbers(store, ids)
        sizes = np.bincount(tiles)
        cover_rows, mixed = _covers(tiles, _column(store, "class_id", ids), sizes)
        summary = pd.Series(values).groupby(tiles).agg("min" if query.sort == "time" else "mean")
        values = values[cover_rows] if query.sort == "class" else summary.to_numpy(np.float64)
        if keys is None:
            rows = _order(values, query.descending)
        else:
            rows = np.argsort(pd.Series(keys).groupby(tiles).min().to_numpy(), kind="stable")
        is_ranked = suggests or query.by == "box"
        rows, groups = (rows, np.arange(len(rows))) if is_ranked else _by_identity(store, rows, ids[cover_rows])
        members = ids[np.argsort(np.argsort(rows)[tiles], kind="stable")]
        covers, sizes, mixed = ids[cover_rows][rows], sizes[rows], mixed[rows]
    if not kept_order:
        order.positions[members] = np.repeat(np.arange(len(sizes)), sizes)
    return Listing(revision, covers, sizes, members, mixed, values[rows], groups, order, class_counts, hidden, len(new))


def _similarity(project: Project, query: GridQuery, id_count: int) -> npt.NDArray[np.float32] | None:
    """By box id, what the order compares, if it compares the boxes with anything."""
    match query.sort:
        case "likeness":
            return similarity_to(project.store, project.catalog, query.like, id_count)
        case "odd":
            return class_chances(project.store, project.catalog, id_count)
        case "search":
            return match_of_boxes(project, query.text, query.like, id_count)
        case "disagreement":
            return disagreement_of_boxes(project, query.attribute, id_count)
    return None


def _list_videos(project: Project, query: GridQuery) -> Listing:
    """A tile for each video, even one without boxes. Subjects are found later, for the few tiles on screen."""
    store = project.store
    with store.reading() as columns:
        revision, entries, kept = store.revision, project.catalog.entries(), columns.find(rejected=False)
    listed = [key for key, one in enumerate(entries) if not (one.removed or one.left_out)]
    listed.sort(key=lambda key: (not entries[key].label, entries[key].label or "", entries[key].name))
    videos, tile_of = np.array(listed, np.int64), np.full(len(entries), -1)
    tile_of[videos] = np.arange(len(videos))
    kept = kept[tile_of[_column(store, "video", kept)] >= 0]
    ids = visible_ids(store, kept)
    tiles = tile_of[_column(store, "video", ids)]
    return Listing(
        revision,
        covers=videos,
        sizes=np.bincount(tiles, minlength=len(videos)),
        members=ids[np.argsort(tiles << 40 | _column(store, "frame", ids), kind="stable")],
        mixed=np.zeros(len(videos), np.bool_),
        values=np.zeros(len(videos)),
        groups=np.zeros(0, np.int64),
        order=Order(query, np.zeros(0, np.float32), None, None),
        class_counts={},
        hidden=hidden_count(store, kept, ids),
        new=0,
    )


def suggested_labels(project: Project, listing: Listing, ranges: Ranges) -> list[tuple[int | str, Ints]]:
    """Each value with the boxes that it is suggested for, among those of these tiles that still lack a label."""
    if (suggestions := listing.order.suggestions) is None:
        return []
    ids = listing.boxes_in(ranges)
    ids = ids[lacks_label(project, suggestions.attribute, ids)]
    ids = ids[~suggestions.declined[suggestions.rows[ids]]]
    codes = suggestions.codes[suggestions.rows[ids]]
    groups = (ids[codes == code] for code in np.unique(codes))
    return [(value, boxes) for boxes in groups if (value := suggestions.value_of(boxes[0])) is not None]


def _by_identity(store: Store, rows: Ints, covers: Ints) -> tuple[Ints, Ints]:
    """Reorder the rows so that an identity's tracks follow its first one, and number the identities in that order."""
    loose = _column(store, "track", covers) == NO_TRACK
    groups = pd.factorize(np.where(loose, -1 - covers, _column(store, "identity", covers))[rows])[0]
    moved = np.argsort(groups, kind="stable")
    return rows[moved], groups[moved].astype(np.int64)


def _column(store: Store, name: str, ids: Ints) -> npt.NDArray[Any]:
    """One column at a time, so that an edit never waits long for the lock."""
    with store.reading() as columns:
        return columns[name][ids]


def _sort_values(store: Store, order: Order, ids_in_time: Ints) -> Floats:
    if order.similarity is not None:
        return order.similarity[ids_in_time].astype(np.float64)
    if order.suggestions:
        return order.suggestions.ranks[order.suggestions.rows[ids_in_time]]
    if (sort := order.query.sort) == "time" or not len(ids_in_time):
        return np.arange(len(ids_in_time), dtype=np.float64)
    if sort == "length":
        tracks = _track_numbers(store, ids_in_time)
        return np.bincount(tracks)[tracks].astype(np.float64)
    if sort == "size":
        x1, y1, x2, y2 = (_column(store, corner, ids_in_time) for corner in XYXY)
        return np.asarray((x2 - x1) * (y2 - y1), np.float64)
    return _column(store, "class_id" if sort == "class" else sort, ids_in_time).astype(np.float64)


def _order(values: Floats, descending: bool) -> Ints:
    """The rows in sorted order. Ties stay in time order, and unknown values come last."""
    return np.argsort(-values if descending else values, kind="stable")


def _track_numbers(store: Store, ids: Ints) -> Ints:
    """Number the tracks from 0 as they first appear. A box without a track counts as one of its own."""
    tracks, videos = _column(store, "track", ids), _column(store, "video", ids)
    codes = pd.factorize(np.where(tracks == NO_TRACK, -1 - ids, tracks))[0]
    return np.asarray(pd.factorize(codes * (int(videos.max()) + 1) + videos)[0], np.int64)


def _covers(tiles: Ints, classes: Ints, sizes: Ints) -> tuple[Ints, Mask]:
    """For each tile, the row of the middle box of its commonest class, and whether it has other classes too."""
    codes, distinct = pd.factorize(classes)
    pairs = tiles * len(distinct) + codes
    rows = np.argsort(pairs, kind="stable")
    starts = np.flatnonzero(np.diff(pairs[rows], prepend=-1))
    lengths = np.diff(starts, append=len(rows))
    owners = tiles[rows[starts]]
    commonest = np.lexsort((-lengths, owners))[np.searchsorted(owners, np.arange(len(sizes)))]
    return rows[starts[commonest] + lengths[commonest] // 2], lengths[commonest] < sizes
