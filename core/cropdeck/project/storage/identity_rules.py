"""The rules of the `identity` field, which every step is made to keep.

All boxes of a track have one identity, a box without a track has none, and no two tracks of one identity are on one
frame. A step may assign identities itself: each negative number stands for a new one.
"""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints, Mask
from cropdeck.boxes.groups import changes, group_numbers
from cropdeck.boxes.table import NO_IDENTITY, NO_TRACK
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step

NEW_IDENTITY = -1


def settle_identities(step: Step) -> None:
    """Add to the step the identities that must change with it. `step.separated` gets the tracks that lose theirs."""
    named, given = step.named("track", "frame", "present", "rejected", "identity"), step.named("identity")
    if not named.any():
        return
    track, identity, present, rejected = map(step.after, ("track", "identity", "present", "rejected"))
    if rejected[named].all() and not step.named("track", "identity").any():
        return
    step.assign(np.flatnonzero(named & (track == NO_TRACK) & (identity != NO_IDENTITY)), identity=NO_IDENTITY)
    tracked = present & (track != NO_TRACK)
    if not (named := named & tracked).any():
        return
    near = np.isin(track, pd.unique(track[named]))
    ids = np.flatnonzero(tracked & (near | np.isin(identity, pd.unique(identity[near & tracked]))))
    videos, before = step.after("video")[ids], step.columns.records(ids, ["track", "present"])
    tracks = group_numbers(videos, track[ids])
    stayed = before["present"] & (before["track"] == track[ids])

    numbers = _inherited(tracks, identity[ids], before["track"], stayed)
    numbers[tracks[given[ids]]] = identity[ids][given[ids]]
    # Of two tracks of one identity on a frame, the one that has just joined it leaves, or else the one just edited.
    rank = np.where(stayed & (numbers[tracks] != identity[ids]), 2, named[ids])
    shared = pd.Series(numbers).duplicated(keep=False).to_numpy() & (numbers != NO_IDENTITY)
    rows = np.flatnonzero(shared[tracks] & ~rejected[ids])
    frames = step.after("frame")[ids[rows]]
    rows = rows[repeats(numbers[tracks[rows]], videos[rows], frames, tracks[rows], rank[rows])]
    step.separated = pd.unique(track[ids[rows]]).tolist()
    numbers[tracks[rows]] = NO_IDENTITY

    is_new = numbers <= NO_IDENTITY
    groups = np.where(numbers == NO_IDENTITY, np.arange(len(numbers)), numbers)[is_new]
    highest = max((identity * present).max(), (step.columns["identity"] * present[: len(step.columns)]).max(initial=0))
    numbers[is_new] = highest + 1 + pd.factorize(groups)[0]
    differing = numbers[tracks] != identity[ids]
    step.assign(ids[differing], identity=numbers[tracks[differing]])


def repeats(identities: Ints, videos: Ints, frames: Ints, tracks: Ints, rank: Ints) -> Ids:
    """Where several tracks of one identity are on a frame, the rows of all but the track with the lowest `rank`."""
    order = np.lexsort((tracks, rank, frames, videos, identities))
    is_first = changes(identities[order], videos[order], frames[order])
    first = order[is_first][np.cumsum(is_first) - 1]
    return np.compress(tracks[order] != tracks[first], order)


def _inherited(tracks: Ints, identities: Ints, old_tracks: Ints, stayed: Mask) -> Ints:
    """By track: the identity of the boxes that stayed in it, or of the whole track that it was under another id."""
    numbers = np.full(tracks.max() + 1, NO_IDENTITY, np.int64)
    if (moved := ~stayed & (identities > NO_IDENTITY)).any():
        moves = pd.DataFrame({"identity": identities, "old": old_tracks, "new": tracks})
        moves = moves[moves["identity"].isin(pd.unique(identities[moved]))].drop_duplicates()
        whole = moves[~moves.duplicated(["identity", "old"], keep=False) & ~moves.duplicated("new", keep=False)]
        numbers[whole["new"]] = whole["identity"]
    numbers[tracks[stayed]] = identities[stayed]
    return numbers
