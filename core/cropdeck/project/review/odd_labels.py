"""The labels that look wrong, for Questions and for an order of Review. Nothing here decodes or edits.

A label is an attribute, or the class where the attribute's name is None.
"""

from typing import NamedTuple

import numpy as np

from cropdeck._util.arrays import NO_ROW, Floats, Ints, Mask, parts
from cropdeck._util.threads import one_blas_thread
from cropdeck._util.vectors import Vectors, sum_by
from cropdeck._util.wording import counted
from cropdeck.analysis.label_errors import Judgement
from cropdeck.analysis.suggest import UNLABELLED
from cropdeck.boxes.groups import commonest, group_numbers, grouped, picture_keys
from cropdeck.boxes.table import NO_BOX, NO_CLASS, NO_TRACK, XYXY, class_label, corners_of
from cropdeck.project.appearance.embeddings import MODEL_DOCUMENT, cached_embeddings
from cropdeck.project.catalog import Catalog
from cropdeck.project.review.stakes import is_large_and_little_changed
from cropdeck.project.saved.attributes import attributes_of
from cropdeck.project.saved.filtering import visible_ids
from cropdeck.project.saved.opinions import codes_of, values_of
from cropdeck.project.saved.regions import regions_of
from cropdeck.project.storage.decisions import reason_bit
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.store import Store
from cropdeck.repair.embeddings import Embeddings, weight_of
from cropdeck.repair.proposals.table import ODD_LABEL
from cropdeck.tracks.overlap import occlusion_of

# A label that is likelier right than wrong is asked about only if it is among the few likeliest of those, and if
# the answer is expected to put a whole crop right.
MAX_LONG_SHOTS, MIN_CHANCE = 5, 0.02
# An object serves as an example of its label only if its embeddings weigh as much as this many uncovered boxes.
MIN_TO_TEACH = 0.5
_CLASSES = "judged classes"


class OddLabel(NamedTuple):
    """The boxes of one object whose label may be wrong. `other_box` is on a look-alike that has `value`.

    An object that is like no label has no `other_box`, and its `value` clears the label.
    """

    box: int
    other_box: int
    boxes: Ids
    attribute: str | None
    value: int | str | None
    text: str
    fix: str
    chance: float


class _Judged(NamedTuple):
    """One label of the project. An object is an identity's boxes of one value, or a loose box.

    Attributes:
        ids: The labelled boxes of the objects that have an embedding.
        objects: Each one's row in `judgement`, `codes` and `is_usual`.
        is_usual: False for boxes that differ from most of their track, which `class_flicker` asks about.
    """

    ids: Ids
    objects: Ints
    codes: Ints
    is_usual: Mask
    judgement: Judgement


class _Chances(NamedTuple):
    """By box id, the probability that its class is wrong, and what that was worked out from."""

    chances: Floats
    classes: Ints
    revision: int
    grounds: object
    embedded: int


def comparable_labels(store: Store) -> list[str | None]:
    """The labels of which the visible boxes have two values or more."""
    with store.reading():
        ids = visible_ids(store)
        codes = {name: codes_of(store, name, ids) for name in (None, *attributes_of(store))}
    return [name for name, one in codes.items() if ((one != UNLABELLED) & (one != one.max(initial=UNLABELLED))).any()]


def odd_labels(store: Store, catalog: Catalog) -> list[OddLabel]:
    """The doubtful labels of every kind. A box keeps only its likeliest, since a box and a reason name a proposal."""
    found = [odd for name in comparable_labels(store) for odd in _odd_values(store, catalog, name)]
    return list({odd.box: odd for odd in sorted(found, key=lambda odd: odd.chance)}.values())


def class_chances(store: Store, catalog: Catalog, id_count: int) -> Vectors:
    """By box id, the probability that its class is right, or NaN.

    A large project is judged again only when a share of it has changed. Until then, a box with a new class has NaN.
    """
    embedded = len(cached_embeddings(store, catalog).ids)
    with store.reading() as columns:
        last: _Chances | None = store.memo.get(_CLASSES)
        changed = len(columns.changed_since(last.revision)) + abs(embedded - last.embedded) if last else 0
        stands = last and last.grounds == grounds_of(store)
        stands = stands and (not changed or is_large_and_little_changed(columns, changed))
    if not stands:
        _judge(store, catalog, None)
    known: _Chances = store.memo[_CLASSES]
    right = np.full(id_count, np.nan, np.float32)
    with store.reading() as columns:
        count = min(id_count, len(known.classes))
        same = np.flatnonzero(columns["class_id"][:count] == known.classes[:count])
    right[same] = 1 - known.chances[same]
    return right


def grounds_of(store: Store) -> object:
    """What decides which boxes are compared, and by which model. A result holds only while this stays equal."""
    return store.document("filter"), store.document(MODEL_DOCUMENT), regions_of(store).by_video


@one_blas_thread()
def _judge(store: Store, catalog: Catalog, attribute: str | None) -> _Judged | None:
    """Judge one label by the visible boxes. The result for the class is also kept for `class_chances`."""
    embeddings = cached_embeddings(store, catalog)
    with store.reading() as columns:
        if attribute is not None and attribute not in attributes_of(store):
            return None
        revision, grounds, classes = store.revision, grounds_of(store), columns["class_id"].astype(np.int64)
        kept, shown = columns.find(rejected=False), visible_ids(store)
        seen = columns.table(shown[embeddings.rows_of(shown) >= 0], ["video", "frame", *XYXY])
        ids = kept[codes_of(store, attribute, kept) != UNLABELLED]
        codes = codes_of(store, attribute, ids)
        video, track, identity = (columns[name][ids] for name in ("video", "track", "identity"))
    is_usual, weights = np.ones(len(ids), np.bool_), np.zeros(len(classes))
    weights[seen.index] = 1
    if (is_tracked := track != NO_TRACK).any():
        tracks = group_numbers(video[is_tracked], track[is_tracked])
        is_usual[is_tracked] = commonest(tracks, codes[is_tracked])[tracks] == codes[is_tracked]
        weights[seen.index] = weight_of(occlusion_of(picture_keys(seen), corners_of(seen)))
    objects = group_numbers(np.where(is_tracked, identity, -1 - ids), codes, is_usual.astype(np.int64))
    in_view = np.bincount(objects, weights[ids])[objects]
    # A box that is always covered, as a double is, shows another object, so it is no example of its own label.
    rows, may_teach = np.flatnonzero(in_view > 0), is_usual & (in_view >= MIN_TO_TEACH)
    judged, chances = None, np.full(len(classes), np.nan)
    if may_teach[rows].any():
        ids, objects = ids[rows], group_numbers(objects[rows])
        first = np.zeros(objects.max() + 1, np.int64)
        first[objects] = rows
        judgement = Judgement(_means(embeddings, ids, objects, weights[ids]), codes[first], may_teach[first])
        judged = _Judged(ids, objects, codes[first], is_usual[first], judgement)
        chances[ids] = judgement.chances[objects]
    if attribute is None:
        store.memo[_CLASSES] = _Chances(chances, classes, revision, grounds, len(embeddings.ids))
    return judged


def _means(embeddings: Embeddings, ids: Ids, objects: Ints, weights: Floats) -> Vectors:
    """Each object's mean embedding, reduced."""
    rows, shares = np.flatnonzero(weights), weights / np.bincount(objects, weights)[objects]
    means = np.zeros((objects.max() + 1, embeddings.reduced(rows[:0]).shape[1]), np.float32)
    for part in (rows[part] for part in parts(len(rows))):
        named, at = np.unique(objects[part], return_inverse=True)
        means[named] += sum_by(at, embeddings.reduced(embeddings.rows_of(ids[part])), shares[part])
    return means


def _odd_values(store: Store, catalog: Catalog, attribute: str | None) -> list[OddLabel]:
    if not (judged := _judge(store, catalog, attribute)):
        return []
    ids, objects, codes, is_usual, judgement = judged
    chances = np.nan_to_num(judgement.chances) * is_usual
    is_worth = (chances >= MIN_CHANCE) & (chances * np.bincount(objects) >= 1)
    long_shots = np.flatnonzero(is_worth & (chances < 0.5))
    # Those that were dismissed keep their places, or each answer would bring up a still longer shot.
    asked = np.r_[np.flatnonzero(chances >= 0.5), long_shots[np.argsort(-chances[long_shots])[:MAX_LONG_SHOTS]]]
    alikes = judgement.look_alikes(asked)
    members = grouped(objects, np.isin(objects, np.r_[asked, alikes]))
    with store.reading() as columns:
        if attribute is not None and attribute not in attributes_of(store):
            return []
        names, is_shown = values_of(store, attribute), np.isin(ids, visible_ids(store, ids))
        frames, tracks, dismissed = (columns[name][ids] for name in ("frame", "track", "dismissed"))

    def middle(row: int) -> int:
        own = members[row]
        return int(own[np.lexsort((frames[own], ~is_shown[own]))[is_shown[own].sum() // 2]])

    found, what = [], attribute or "class"
    for row, alike in zip(asked.tolist(), alikes.tolist(), strict=True):
        if (dismissed[members[row]] & reason_bit(ODD_LABEL)).any():
            continue
        at, own, old = middle(row), ids[members[row]], class_label(int(codes[row]), names)
        name = f"A box on frame {frames[at]}" if tracks[at] == NO_TRACK else f"#{tracks[at]}"
        boxes = f"the {what} of {counted(len(own), 'box')}"
        value: int | str | None
        if alike == NO_ROW:
            other, value = NO_BOX, NO_CLASS if attribute is None else None
            but, fix = "is unlike the others that have it", f"Clear {boxes}"
        else:
            other, new = int(ids[middle(alike)]), class_label(int(codes[alike]), names)
            value = int(codes[alike]) if attribute is None else new
            but, fix = f"its look-alikes have {new}", f"Set {boxes} to {new}"
        text = f"{name} has the {what} {old}, but {but}"
        found.append(OddLabel(int(ids[at]), other, own, attribute, value, text, fix, float(chances[row])))
    return found
