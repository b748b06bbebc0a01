"""Identities whose tracks Clean up has joined by appearance alone, and no person has confirmed."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck.boxes.groups import components, group_numbers
from cropdeck.boxes.table import NO_IDENTITY
from cropdeck.project.saved.decisions import standing_pairs
from cropdeck.project.storage.store import Store


def unconfirmed_identities(store: Store) -> Ints:
    """The identities in which Clean up joined tracks that a person's answers have not since connected."""
    return store.cached("unconfirmed identities", lambda: np.unique(_unconfirmed_parts(store)["identity"].to_numpy()))


def confirmed_identities(store: Store, boxes: pd.DataFrame) -> Ints:
    """These kept boxes' identities if no unconfirmed join counts. Each part that is then apart gets a new number."""
    identities = boxes["identity"].to_numpy(np.int64).copy()
    with store.reading() as columns:
        parts, highest = _unconfirmed_parts(store), int(columns["identity"].max(initial=0))
    rows = boxes.index.get_indexer(parts.index)
    identities[rows[rows >= 0]] = highest + 1 + group_numbers(parts["part"].to_numpy())[rows >= 0]
    return identities


def _unconfirmed_parts(store: Store) -> pd.DataFrame:
    """By box id, the `identity` and `part` of each kept box that no answers connect to its identity's first track."""
    with store.reading() as columns:
        flagged = np.unique(columns["identity"][columns.find(unconfirmed=True, rejected=False)])
        ids = np.flatnonzero(np.isin(columns["identity"], flagged) & columns["present"] & ~columns["rejected"])
        ids, (pairs, is_same) = ids[columns["identity"][ids] != NO_IDENTITY], standing_pairs(store)
        tracks, identities = group_numbers(columns["video"][ids], columns["track"][ids]), columns["identity"][ids]
    links = tracks[np.searchsorted(ids, pairs[is_same & np.isin(pairs, ids).all(axis=1)])]
    parts = pd.DataFrame({"identity": identities.astype(np.int64)}, pd.Index(ids))
    parts["part"] = components(tracks.max(initial=-1) + 1, *links.T)[tracks]
    return parts[parts["part"] != parts.groupby("identity")["part"].transform("min")]
