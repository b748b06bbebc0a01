"""The questions about two boxes: whether they are one object, and whether a track switches between them."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints, Mask
from cropdeck.boxes.groups import group_numbers, pair_keys
from cropdeck.boxes.table import NO_BOX, NO_TRACK
from cropdeck.project.catalog import Catalog
from cropdeck.project.saved.decisions import standing_pairs
from cropdeck.project.storage.records import BoxColumns
from cropdeck.project.storage.store import Store
from cropdeck.repair.parameters import PARAMETERS


def pairs_of(table: pd.DataFrame) -> Ints:
    """Each proposal's box, and its other box or the same again."""
    boxes, others = table["box"].to_numpy(np.int64), table["other_box"].to_numpy(np.int64)
    return np.column_stack([boxes, np.where(others == NO_BOX, boxes, others)])


def unanswered(store: Store, pairs: Ints, is_switch: Mask) -> Mask:
    """Which of these [n, 2] pairs of boxes are in tracks that leave the question open, and have had no answer."""
    columns, (answered, is_same) = store.columns, standing_pairs(store)
    video, track, frame, identity = (columns[name][pairs] for name in ("video", "track", "frame", "identity"))
    is_open = (columns["present"][pairs] & ~columns["rejected"][pairs] & (track != NO_TRACK)).all(axis=1)
    in_one_track = (video[:, 0] == video[:, 1]) & (track[:, 0] == track[:, 1]) & (frame[:, 0] != frame[:, 1])
    may_switch = in_one_track & ~np.isin(pair_keys(*pairs.T), pair_keys(*answered[is_same].T))
    told_apart = np.isin(pair_keys(*identity.T), pair_keys(*columns["identity"][answered[~is_same]].T))
    return np.asarray(is_open & np.where(is_switch, may_switch, (identity[:, 0] != identity[:, 1]) & ~told_apart))


def seen_together(columns: BoxColumns, pairs: Ints) -> Mask:
    """Whether the identities of each pair of boxes are ever on one frame."""
    from scipy.sparse import csr_array

    if not len(pairs):
        return np.zeros(0, np.bool_)
    identities = columns["identity"][pairs]
    ids = np.flatnonzero(np.isin(columns["identity"], identities) & columns["present"] & ~columns["rejected"])
    pictures = group_numbers(columns["video"][ids], columns["frame"][ids])
    shape = identities.max() + 1, pictures.max(initial=0) + 1
    seen = csr_array((np.ones(len(ids), np.bool_), (columns["identity"][ids], pictures)), shape)
    return np.asarray(seen[identities[:, 0]].multiply(seen[identities[:, 1]]).sum(axis=1) > 0)


def goes_on(columns: BoxColumns, catalog: Catalog, pairs: Ints) -> Mask:
    """Whether each two boxes are so near in time that, as one object, they would be one track."""
    video, frame = columns["video"][pairs], columns["frame"][pairs]
    rates = np.array([entry.fps for entry in catalog.entries()])[video[:, 0]]
    return np.asarray((video[:, 0] == video[:, 1]) & (np.ptp(frame, axis=1) <= PARAMETERS.longest_gap_s * rates))
