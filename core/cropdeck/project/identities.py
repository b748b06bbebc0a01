"""Which tracks are one object. A box's identity is its `identity` field, which every step keeps right."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck.boxes.groups import components, group_numbers
from cropdeck.boxes.table import NO_IDENTITY
from cropdeck.project.decisions import standing_pairs
from cropdeck.project.storage.decisions import PAIRS, read_pairs
from cropdeck.project.storage.identity_rules import NEW_IDENTITY
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store


def set_identities(step: Step, ids: Ids, groups: Ints) -> None:
    """Regroup the tracks that these boxes are in after the step: tracks with one value in `groups` are one object.

    A number stays with the group that has most of its boxes, and with any tracks that have no box in `ids`.
    """
    codes, labels = pd.factorize(groups)
    claims = pd.DataFrame({"group": codes, "number": step.columns.records(ids, ["identity"])["identity"]})
    claims = claims[claims["number"] != NO_IDENTITY].groupby(["number", "group"]).size().reset_index(name="boxes")
    claims = claims.sort_values("boxes", ascending=False, kind="stable").drop_duplicates("number")
    claims = claims.drop_duplicates("group")
    numbers = NEW_IDENTITY - np.arange(len(labels))
    numbers[claims["group"]] = claims["number"]
    step.assign(ids, identity=numbers[codes])


def companions(store: Store, piece: Ids, rest: Ids) -> Ids:
    """The boxes of the other tracks that a person has joined to this piece of a track, and not to the rest of it."""
    pairs, is_same = read_pairs(store.document(PAIRS, {}))
    if not len(piece) or not is_same.any():
        return piece[:0]
    ids = store.columns.find(identity=store.columns["identity"][piece[0]])
    parts = store.columns.table(ids, ["video", "track"]).groupby(["video", "track"]).ngroup()
    parts[parts.index.isin(piece)], parts[parts.index.isin(rest)] = (piece_part := -1), (rest_part := -2)
    pairs = pairs[is_same & np.isin(pairs, ids).all(axis=1)]
    links = parts.loc[pd.Index(pairs.ravel())].to_numpy().reshape(-1, 2)

    def reached(start: int, barrier: int) -> Ints:
        found, usable = np.array([start]), links[(links != barrier).all(axis=1)]
        while len(more := np.union1d(found, usable[np.isin(usable, found).any(axis=1)])) > len(found):
            found = more
        return found

    going = np.setdiff1d(reached(piece_part, rest_part), [piece_part, *reached(rest_part, piece_part)])
    return np.compress(parts.isin(going), ids)


def unconfirmed_identities(store: Store) -> Ints:
    """Those in which Clean up joined tracks that a person's answers have not since connected."""
    return store.cached("unconfirmed identities", lambda: np.unique(_unconfirmed_parts(store)["identity"].to_numpy()))


def confirmed_identities(store: Store, boxes: pd.DataFrame) -> Ints:
    """These kept boxes' identities without the joins that nobody has confirmed. A part that falls off gets a number."""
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
