"""Edits of which tracks are one object, and of which object is a video's subject."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_IDENTITY
from cropdeck.errors import CropdeckError
from cropdeck.project.edits.context import EditContext, whole_number
from cropdeck.project.saved.decisions import middle_box, record_pairs
from cropdeck.project.storage.decisions import PAIRS, Decided, decide, is_decided, read_pairs
from cropdeck.project.storage.identity_rules import NEW_IDENTITY, repeats
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store


def same_object(edit: EditContext, tracks: Iterable[tuple[int, int]]) -> int:
    """Give tracks one identity, along with the tracks that each shares its own with. They stay separate tracks.

    Args:
        tracks: Two or more of (video, track). No two of them may be on one frame.

    Returns:
        The identity, which is the lowest of theirs.
    """
    if len(named := _distinct(tracks)) < 2:
        raise CropdeckError("Choose two or more different tracks to make them one object.")
    label = f"Make {counted(len(named), 'track')} one object"
    with edit.step(label, "Nothing changed: they are one object already.") as step:
        boxes = [edit.track(track, video) for video, track in named]
        boxes.sort(key=lambda ids: (step.columns["video"][ids[0]], step.columns["frame"][ids].min()))
        identity = unite(edit, step, np.concatenate(boxes))
        record_pairs(step, list(pairwise(middle_box(step.columns, ids) for ids in boxes)), same=True)
    return identity


def confirm_identity(edit: EditContext, identity: int) -> None:
    """Agree that an identity's tracks are one object. Until then, a join by Clean up is no label for an export.

    Args:
        identity: Its number in `project.boxes`.
    """
    with edit.step(f"Confirm identity {identity}", "Nothing changed: it is confirmed already.") as step:
        # Rejected tracks stay unconfirmed, since nobody has looked at them.
        ids = step.columns.find(identity=whole_number(identity, "An identity"), rejected=False)
        if identity == NO_IDENTITY or not len(ids):
            raise CropdeckError(f"There is no identity {identity}. Use a number from project.boxes.")
        step.assign(ids, unconfirmed=False)
        tracks = step.columns.table(ids, ["video", "track"]).groupby(["video", "track"]).indices.values()
        pairs = list(pairwise(middle_box(step.columns, ids[rows]) for rows in tracks))
        record_pairs(step, pairs, same=True)


def separate(edit: EditContext, track: int | Iterable[tuple[int, int]], video: int = 0) -> None:
    """Give a track an identity of its own again. The tracks that it leaves stay together.

    Args:
        track: The track. Or several of (video, track), each of which gets its own.
        video: Its video.
    """
    named = _distinct(track) if isinstance(track, Iterable) else [(video, track)]
    label = f"Separate track {named[0][1]}" if len(named) == 1 else f"Separate {len(named):,} tracks"
    with edit.step(label, "Nothing changed: it is an object of its own already.") as step:
        identities = step.columns["identity"].copy()
        for number, (its_video, its_track) in enumerate(named):
            ids = edit.track(its_track, its_video)
            others = np.setdiff1d(np.flatnonzero((identities == identities[ids[0]]) & step.columns["present"]), ids)
            if not len(others):
                decide(step, ids, Decided.ALONE)
            else:
                identities[ids] = NEW_IDENTITY - number
                step.assign(ids, identity=identities[ids])
            for rows in step.columns.table(others).groupby(["video", "track"]).indices.values():
                pair = middle_box(step.columns, ids), middle_box(step.columns, others[rows])
                record_pairs(step, pair, same=False)


def choose_subject(edit: EditContext, track: int | None, *, video: int = 0) -> None:
    """Make a track's object the one that `subject=` exports from its video, whatever the rule says.

    Args:
        track: One of the object's tracks, or None to leave the choice to the rule again.
        video: Its video.
    """
    label = "Leave the subject to the rule" if track is None else f"Choose track {track} as the subject"
    with edit.step(f"{label} in {edit.catalog.entry(edit.video(video)).name}") as step:
        columns = step.columns
        earlier = columns.find(video=video)
        earlier = earlier[is_decided(columns, earlier, Decided.SUBJECT)]
        step.assign(earlier, decided=columns["decided"][earlier] ^ Decided.SUBJECT.value)
        if track is None:
            return
        if not len(kept := edit.unrejected(edit.track(track, video))):
            raise CropdeckError(f"Track {track} is rejected, so it cannot be the subject. Restore it first.")
        ids = columns.find(video=video, identity=columns["identity"][kept[0]], rejected=False)
        # KEEPING stops Clean up from rejecting the subject as a false track.
        decide(step, ids, Decided.SUBJECT | Decided.KEEPING)


def unite(edit: EditContext, step: Step, ids: Ids) -> int:
    """Make the identities of these tracked boxes one, and return it. Refuses if it would be twice on a frame."""
    numbers = np.unique(step.columns["identity"][ids])
    ids = np.flatnonzero(np.isin(step.columns["identity"], numbers) & step.columns["present"])
    kept = edit.unrejected(ids)
    videos, frames, tracks = (step.columns[name][kept] for name in ("video", "frame", "track"))
    if len(rows := repeats(np.zeros_like(kept), videos, frames, tracks, tracks)):
        video, frame = int(videos[rows[0]]), frames[rows[0]]
        first, second = np.unique(tracks[(videos == video) & (frames == frame)])[:2]
        raise CropdeckError(
            f"Tracks {first} and {second} are both on frame {frame} of {edit.catalog.entry(video).name}, so "
            "they cannot be one object. If one is a double of the other, merge them."
        )
    step.assign(ids, identity=numbers[0])
    return int(numbers[0])


def _distinct(tracks: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    try:
        return list(dict.fromkeys((video, track) for video, track in tracks))
    except (TypeError, ValueError):
        raise CropdeckError("Name each track as (video, track), as in [(0, 3), (0, 8)].") from None


def set_identities(step: Step, ids: Ids, groups: Ints) -> None:
    """Regroup the tracks that these boxes are in after the step: tracks with one value in `groups` are one object.

    An existing identity goes to the group that has most of its boxes. Tracks with no box in `ids` keep theirs.
    """
    codes, labels = pd.factorize(groups)
    claims = pd.DataFrame({"group": codes, "number": step.columns.records(ids, ["identity"])["identity"]})
    claims = claims[claims["number"] != NO_IDENTITY].groupby(["number", "group"]).size().reset_index(name="boxes")
    claims = claims.sort_values("boxes", ascending=False, kind="stable").drop_duplicates("number")
    claims = claims.drop_duplicates("group")
    numbers = NEW_IDENTITY - np.arange(len(labels))
    numbers[claims["group"]] = claims["number"]
    step.assign(ids, identity=numbers[codes])


def companions(store: Store, tracklet: Ids, rest: Ids) -> Ids:
    """The boxes of the other tracks that a person has joined to this tracklet, and not to the rest of its track."""
    pairs, is_same = read_pairs(store.document(PAIRS, {}))
    if not len(tracklet) or not is_same.any():
        return tracklet[:0]
    ids = store.columns.find(identity=store.columns["identity"][tracklet[0]])
    parts = store.columns.table(ids, ["video", "track"]).groupby(["video", "track"]).ngroup()
    parts[parts.index.isin(tracklet)], parts[parts.index.isin(rest)] = (tracklet_part := -1), (rest_part := -2)
    pairs = pairs[is_same & np.isin(pairs, ids).all(axis=1)]
    links = parts.loc[pd.Index(pairs.ravel())].to_numpy().reshape(-1, 2)

    def reached(start: int, barrier: int) -> Ints:
        found, usable = np.array([start]), links[(links != barrier).all(axis=1)]
        while len(more := np.union1d(found, usable[np.isin(usable, found).any(axis=1)])) > len(found):
            found = more
        return found

    going = np.setdiff1d(reached(tracklet_part, rest_part), [tracklet_part, *reached(rest_part, tracklet_part)])
    return np.compress(parts.isin(going), ids)
