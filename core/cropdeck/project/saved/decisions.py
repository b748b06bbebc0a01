"""What a person decided, which no guess may overrule."""

import numpy as np
import numpy.typing as npt

from cropdeck._util.arrays import NO_ROW, Ints, Mask
from cropdeck.boxes.groups import group_numbers, picture_keys
from cropdeck.boxes.table import NO_BOX, NO_TRACK
from cropdeck.project.saved.attributes import UNSET, attributes_of
from cropdeck.project.storage.decisions import PAIRS, Decided, pair_key, read_pairs, reason_bit
from cropdeck.project.storage.records import BoxColumns, Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store
from cropdeck.repair.decisions import Decisions
from cropdeck.tracks.ops import neighbours


def decisions_of(store: Store, shown: Ids | None = None, *, among: Ids | None = None) -> Decisions:
    """The decisions about kept boxes, or only about those `among` some.

    A decision is resolved before the filter: where its box is not `shown`, the nearest that is stands in for it.
    """
    with store.reading() as columns:
        kept = columns.find(rejected=False) if among is None else among[~columns["rejected"][among]]
        shown, (pairs, is_same) = kept if shown is None else shown, standing_pairs(store)
        hidden = kept[~np.isin(kept, shown) & (columns["track"][kept] != NO_TRACK)]
        stand_in = np.full(len(columns), NO_BOX)
        stand_in[shown], stand_in[hidden] = shown, stand_ins(columns, hidden, shown)

        def resolved(table: Ints, count: int = 1) -> Ints:
            boxes = stand_in[table[:, :count]]
            return np.compress((boxes != NO_BOX).all(axis=1), np.hstack([boxes, table[:, count:]]), axis=0)

        def marked(what: Decided | None, *reasons: str) -> Ids:
            """The kept boxes that have one of these marks, or on which a question of these reasons was dismissed."""
            is_decided = columns["decided"][kept] & (what.value if what else 0)
            return np.compress(is_decided | (columns["dismissed"][kept] & sum(map(reason_bit, reasons))), kept)

        return Decisions(
            kept=marked(Decided.KEEPING, "doubled"),
            wanted=marked(None, "jump", "short_track", "rare_class"),
            classes=marked(Decided.CLASS, "class_flicker"),
            tracks=resolved(marked(Decided.TRACK | Decided.ALONE)[:, None])[:, 0],
            alone=resolved(marked(Decided.ALONE)[:, None])[:, 0],
            gaps=resolved(marked(None, "gap")[:, None])[:, 0],
            ends=marked(Decided.END),
            edges=marked(None, "edge"),
            different=resolved(pairs[~is_same], 2),
            same=resolved(pairs[is_same], 2),
            labels=resolved(_labels(store, kept, marked(Decided.CLASS))),
            hidden=resolved(np.column_stack([hidden, picture_keys(columns.table(hidden, ["video", "frame"]))])),
        )


def _labels(store: Store, kept: Ids, relabelled: Ids) -> Ints:
    """The classes and the values of attributes that a person gave, as `Decisions.labels` has them."""
    columns = store.columns
    given = [(relabelled, columns["class_id"][relabelled])]
    for attribute in attributes_of(store).values():
        ids = kept[attribute.is_decided(columns, kept) & (attribute.codes(columns, kept) != UNSET)]
        given.append((ids, attribute.codes(columns, ids)))
    return np.vstack(
        [np.column_stack([ids, np.full(len(ids), kind), values]) for kind, (ids, values) in enumerate(given)]
    )


def stand_ins(columns: BoxColumns, ids: Ids, others: Ids) -> Ids:
    """For each box, the nearest of `others` in its track, or else in its identity, or NO_BOX."""
    found = np.full(len(ids), NO_BOX)
    if not len(ids):
        return found
    others = others[np.isin(columns["identity"][others], columns["identity"][ids])]
    others = others[columns["track"][others] != NO_TRACK]
    both = np.r_[ids, others]
    for groups in (columns["identity"][both], group_numbers(columns["video"][both], columns["track"][both])):
        nearest = neighbours(groups[: len(ids)], columns["frame"][ids], groups[len(ids) :], columns["frame"][others])[2]
        found = np.where(nearest == NO_ROW, found, np.append(others, NO_BOX)[nearest])
    return found


def standing_pairs(store: Store) -> tuple[Ints, Mask]:
    """The answered pairs, as `read_pairs` gives them.

    A rejected box is replaced by the nearest kept one of its track.
    """
    columns, (pairs, is_same) = store.columns, read_pairs(store.document(PAIRS, {}))
    if (is_rejected := columns["rejected"][pairs]).any():
        gone = pairs[is_rejected]
        near = stand_ins(columns, gone, columns.find(rejected=False))
        in_track = (columns["video"][near] == columns["video"][gone]) & (
            columns["track"][near] == columns["track"][gone]
        )
        pairs[is_rejected] = np.where(in_track, near, NO_BOX)
    stands = (pairs != NO_BOX).all(axis=1)
    return pairs[stands], is_same[stands]


def middle_box(columns: BoxColumns, track: Ids) -> int:
    """A box to stand for a track: whatever is later cut off it, this stays in the larger part."""
    ids = track if (gone := columns["rejected"][track]).all() else track[~gone]
    return int(ids[np.argsort(columns["frame"][ids], kind="stable")[(len(ids) - 1) // 2]])


def record_pairs(step: Step, pairs: npt.ArrayLike, *, same: bool) -> None:
    """Note a person's answer about these [n, 2] boxes, in place of any earlier one."""
    if answers := {pair_key(*pair): same for pair in np.reshape(pairs, (-1, 2)).tolist()}:
        step.update_document(PAIRS, answers)


def nearest_pair(columns: BoxColumns, first: Ids, second: Ids) -> list[tuple[int, int]]:
    """A box of each group, as near in time as can be, and kept if the group has any. Empty if a group is."""
    if not len(first) or not len(second):
        return []
    first, second = (ids if (gone := columns["rejected"][ids]).all() else ids[~gone] for ids in (first, second))
    ids, is_second = np.concatenate([first, second]), np.arange(len(first) + len(second)) >= len(first)
    order = np.argsort(columns["frame"][ids], kind="stable")
    borders = np.flatnonzero(np.diff(is_second[order]))
    border = borders[np.diff(columns["frame"][ids[order]])[borders].argmin()]
    return [(int(ids[order[border]]), int(ids[order[border + 1]]))]
