"""Work out how a new run's boxes relate to those that a video has.

A new box either matches an old one, or is added. One that is added may have a guide: an old box of the same object on
another frame, whose track, class and rejection it takes.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints, Mask
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.groups import group_numbers
from cropdeck.boxes.table import NO_TRACK, corners_of
from cropdeck.tracks.motion import BASE
from cropdeck.tracks.ops import NO_ROW, neighbours
from cropdeck.tracks.overlap import match_boxes

# Enough for boxes that something else says are one object: their track, or that they follow each other.
LOOSE_IOU = 0.25
# In labelled frames: how far a track is taken to reach past its ends, and the longest gap that it is followed across.
MAX_REACH, MAX_GAP = 2, 100


class MergePlan(NamedTuple):
    """For each new box: the rows of its old `match` and `guide` or NO_ROW, its track, and whether it is rejected.

    `track` is for the boxes that are added, and for those whose match has none.
    """

    match: Ints
    guide: Ints
    track: Ints
    rejected: Mask


def plan_merge(old: pd.DataFrame, new: pd.DataFrame) -> MergePlan:
    """`old` has a video's boxes, rejected ones too, with BASE and `identity`. It is not empty."""
    return _Merge(old, new).plan()


class _Merge:
    def __init__(self, old: pd.DataFrame, new: pd.DataFrame) -> None:
        self._old, self._new = old, new
        self._frames, self._corners, self._runs = new["frame"].to_numpy(), corners_of(new), new["track"].to_numpy()
        self._old_frames, self._old_corners = old["frame"].to_numpy(), corners_of(old)
        self._old_tracks, self._is_rejected = old["track"].to_numpy(), old["rejected"].to_numpy()
        self._match, self._guide = np.full((2, len(new)), NO_ROW)
        steps = np.diff(np.unique(self._frames))
        self._stride = int(np.median(steps)) if len(steps) else 1

    def plan(self) -> MergePlan:
        self._match_by_overlap()
        # A box that was rejected as a second box on a kept object does not make the object a rejected one.
        rejected, kept = np.flatnonzero(self._is_rejected), np.flatnonzero(~self._is_rejected)
        frames, corners = self._old_frames, self._old_corners
        doubled = match_boxes((frames[rejected], frames[kept]), (corners[rejected], corners[kept])) != NO_ROW
        self._doubles = rejected[doubled]
        self._follow(self._runs)
        self._guide_by_place()
        if (self._guide == NO_ROW).any():
            self._follow(np.where(self._runs == NO_TRACK, -2 - self._chains(), self._runs))
        self._match_within_tracks()
        is_rejected = (self._guide != NO_ROW) & self._is_rejected[self._guide]
        tracks = self._tracks(is_rejected)
        return MergePlan(self._match, self._guide, tracks, is_rejected)

    def _free_old(self) -> Ints:
        return np.flatnonzero(np.bincount(self._match + 1, minlength=len(self._old) + 1)[1:] == 0)

    def _match_by_overlap(self) -> None:
        """A box that the user corrected is also known by where the detector had it."""
        classes = self._new["class_id"].to_numpy(), self._old["class_id"].to_numpy()
        for corners in (self._old_corners, corners_of(self._old, BASE)):
            ours, theirs = np.flatnonzero(self._match == NO_ROW), self._free_old()
            theirs = theirs[np.argsort(self._is_rejected[theirs], kind="stable")]
            found = match_boxes(
                (self._frames[ours], self._old_frames[theirs]),
                (self._corners[ours], corners[theirs]),
                kinds=(classes[0][ours], classes[1][theirs]),
            )
            self._match[ours[found != NO_ROW]] = theirs[found[found != NO_ROW]]
        self._guide[:] = self._match

    def _follow(self, runs: Ints) -> None:
        """Take the guide of the run's nearest box. Between a rejected box and a kept one, the kept one leads."""
        in_run = runs != NO_TRACK
        known = np.flatnonzero(in_run & (self._guide != NO_ROW) & ~np.isin(self._guide, self._doubles))
        rows = np.flatnonzero(in_run & (self._guide == NO_ROW))
        if not len(rows) or not len(known):
            return
        guides = np.append(self._guide[known], NO_ROW)
        found = neighbours(runs[rows], self._frames[rows], runs[known], self._frames[known])
        before, after, nearest = (guides[side] for side in found)
        for side in (before, after):
            nearest = np.where((side != NO_ROW) & self._is_rejected[nearest] & ~self._is_rejected[side], side, nearest)
        self._guide[rows] = nearest

    def _guide_by_place(self) -> None:
        """Find the boxes that lie where an old track would be: in one of its gaps, or just past an end."""
        rows = np.flatnonzero(self._guide == NO_ROW)
        tracked = np.flatnonzero(self._old_tracks != NO_TRACK)
        if not len(rows) or not len(tracked):
            return
        tracked = tracked[np.lexsort((self._old_frames[tracked], self._old_tracks[tracked]))]
        first, last = tracked[:-1], tracked[1:]
        gaps = self._old_frames[last] - self._old_frames[first]
        goes_on = (self._old_tracks[first] == self._old_tracks[last]) & (gaps <= MAX_GAP * self._stride)
        starts, ends = tracked[np.append(True, ~goes_on)], tracked[np.append(~goes_on, True)]
        reach, frames = MAX_REACH * self._stride + 1, self._old_frames
        low = np.concatenate([frames[first[goes_on]], frames[starts] - reach, frames[ends]])
        high = np.concatenate([frames[last[goes_on]], frames[starts], frames[ends] + reach])
        first, last = (np.concatenate([side[goes_on], starts, ends]) for side in (first, last))

        wanted = np.unique(self._frames[rows])
        begin = np.searchsorted(wanted, low, "right")
        counts = np.maximum(np.searchsorted(wanted, high) - begin, 0)
        span = np.repeat(np.arange(len(counts)), counts)
        at = wanted[np.arange(len(span)) + (begin - np.cumsum(counts) + counts)[span]]
        first, last, share = first[span], last[span], (at - low[span]) / (high - low)[span]
        places = self._old_corners[first] + share[:, None] * (self._old_corners[last] - self._old_corners[first])
        takes_last = np.where(
            self._is_rejected[first] == self._is_rejected[last], share > 0.5, ~self._is_rejected[last]
        )
        found = match_boxes((self._frames[rows], at), (self._corners[rows], places))
        self._guide[rows] = np.append(np.where(takes_last, last, first), NO_ROW)[found]

    def _chains(self) -> Ints:
        """A number for each run of new boxes that overlap from one labelled frame to the next."""
        frames, corners = self._frames, self._corners
        earlier = match_boxes((frames, frames + self._stride), (corners, corners), min_iou=LOOSE_IOU)
        first = np.where(earlier == NO_ROW, np.arange(len(frames)), earlier)
        while (first != (further := first[first])).any():
            first = further
        return first

    def _match_within_tracks(self) -> None:
        """A box that is led to a track needs less overlap with that track's box. One on a rejected box is rejected."""
        rows, theirs = np.flatnonzero((self._match == NO_ROW) & (self._guide != NO_ROW)), self._free_old()
        theirs = theirs[self._old_tracks[theirs] != NO_TRACK]
        frames = np.concatenate([self._frames[rows], self._old_frames[theirs]])
        places = group_numbers(frames, self._old_tracks[np.concatenate([self._guide[rows], theirs])])
        corners = self._corners[rows], self._old_corners[theirs]
        found = match_boxes((places[: len(rows)], places[len(rows) :]), corners, min_iou=LOOSE_IOU)
        rows, found = rows[found != NO_ROW], theirs[found[found != NO_ROW]]
        self._match[rows] = self._guide[rows] = found

        rows, theirs = np.flatnonzero(self._match == NO_ROW), np.flatnonzero(self._is_rejected)
        rows = rows[(self._guide[rows] == NO_ROW) | self._is_rejected[self._guide[rows]]]
        corners = self._corners[rows], self._old_corners[theirs]
        found = match_boxes((self._frames[rows], self._old_frames[theirs]), corners)
        self._guide[rows[found != NO_ROW]] = theirs[found[found != NO_ROW]]

    def _tracks(self, is_rejected: Mask) -> Ints:
        """No object gets two kept boxes on a frame: the box that would be the second loses its guide."""
        tracks = np.where(self._guide == NO_ROW, NO_TRACK, self._old_tracks[self._guide])
        rows = np.flatnonzero((self._match == NO_ROW) & (tracks != NO_TRACK) & ~is_rejected)
        rows = rows[np.argsort(-iou(self._corners[rows], self._old_corners[self._guide[rows]]), kind="stable")]
        kept = np.flatnonzero(~self._is_rejected)
        identities = self._old["identity"].to_numpy()[np.concatenate([kept, self._guide[rows]])]
        places = pd.MultiIndex.from_arrays([identities, np.concatenate([self._old_frames[kept], self._frames[rows]])])
        second = rows[places.duplicated()[len(kept) :]]
        tracks[second], self._guide[second] = NO_TRACK, NO_ROW

        fresh = (tracks == NO_TRACK) & (self._runs != NO_TRACK) & ~is_rejected
        fresh &= ~self._new.duplicated(["track", "frame"]).to_numpy()
        tracks[fresh] = max(self._old_tracks.max(), 0) + 1 + pd.factorize(self._runs[fresh])[0]
        return tracks
