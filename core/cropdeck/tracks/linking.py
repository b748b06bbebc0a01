"""Link boxes into tracks: predict where each track has gone, then match tracks to boxes one frame at a time."""

import itertools

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.progress import Stage
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.groups import changes
from cropdeck.boxes.table import NO_TRACK, corners_of
from cropdeck.errors import CropdeckError

MIN_OVERLAP = 0.25
MAX_PAIRS = 16_000_000
OTHER_CLASS_WEIGHT = 0.8  # Classes flicker, so another class counts against a match without ruling it out.
WEIGHT_PER_MISSED_FRAME = 0.95
# An alpha-beta filter: the shares of a prediction's error that correct the position and the velocity.
POSITION_GAIN = 0.6
VELOCITY_GAIN = 0.15
# Corners times GROW are a box that is 30% larger on each side: small, fast things still overlap their prediction.
GROW = np.eye(4) + 0.3 * np.array([[1, 0, -1, 0], [0, 1, 0, -1], [-1, 0, 1, 0], [0, -1, 0, 1]])
# Corners times CENTRE are the centre, twice. Predicting the size as well would let it run away across a gap.
CENTRE = 0.5 * np.array([[1, 0, 1, 0], [0, 1, 0, 1], [1, 0, 1, 0], [0, 1, 0, 1]])


def link_boxes(
    boxes: pd.DataFrame, *, max_gap: int, first_id: int, stride: int = 1, stage: Stage | None = None
) -> Ints:
    """A track id for each of one video's boxes. Those that have one keep it, and new ids count from `first_id`.

    A track may miss `max_gap` labelled frames in a row; labelled frames are `stride` apart.
    """
    order = np.argsort(boxes["frame"].to_numpy(), kind="stable")
    ordered = boxes.take(order)
    frames, given = ordered["frame"].to_numpy(), ordered["track"].to_numpy()
    known_ids = np.unique(given[given != NO_TRACK])
    slots = np.where(given == NO_TRACK, NO_TRACK, np.searchsorted(known_ids, given))
    corners, classes = corners_of(ordered) @ GROW, ordered["class_id"].to_numpy()
    tracker = _Tracker(len(known_ids), len(boxes), max_gap)
    for start, end in itertools.pairwise([*np.flatnonzero(changes(frames)).tolist(), len(frames)]):
        tracker.advance(frames[start] / stride, corners[start:end], classes[start:end], slots[start:end])
        if stage:
            stage.advance(end - start)
    _, numbers = np.unique(np.concatenate([np.arange(len(known_ids)), tracker.joined[slots]]), return_inverse=True)
    ids = np.empty(len(boxes), np.int64)
    ids[order] = np.concatenate([known_ids, first_id + np.arange(len(boxes))])[numbers[len(known_ids) :]]
    return ids


class _Tracker:
    """Each track has a slot in the arrays. The first `known` slots are the tracks that came with ids."""

    def __init__(self, known: int, capacity: int, max_gap: int) -> None:
        self.joined = np.arange(capacity)
        self._known = self._used = known
        self._patience = max_gap + 1 + 1e-6  # Times are frames divided by the stride, so allow for rounding.
        self._live = np.zeros(0, np.int64)
        self._corners = np.zeros((capacity, 4))
        self._velocity = np.zeros((capacity, 4))
        self._classes = np.zeros(capacity, np.int64)
        self._hits = np.zeros(capacity, np.int64)
        self._last_seen = np.full(capacity, -np.inf)

    def advance(self, time: float, corners: Floats, classes: Ints, slots: Ints) -> None:
        """Take in one frame, and fill in the `slots` that are NO_TRACK."""
        self._live = self._live[time - self._last_seen[self._live] <= self._patience]
        self._match(time, corners, classes, slots)
        unmatched = np.flatnonzero(slots == NO_TRACK)
        slots[unmatched] = self._used + np.arange(len(unmatched))
        self._used += len(unmatched)
        self._update(time, corners, classes, slots)

    def _match(self, time: float, corners: Floats, classes: Ints, slots: Ints) -> None:
        from scipy.optimize import linear_sum_assignment

        free = self._live[~np.isin(self._live, slots)] if self._known else self._live
        if len(free) * len(corners) > MAX_PAIRS:
            raise CropdeckError(
                f"Not linked: a frame has {len(corners):,} boxes for {len(free):,} tracks, and linking compares up to "
                f"{MAX_PAIRS:,} pairs a frame. Reject the least confident boxes, or allow a shorter gap."
            )
        elapsed = (time - self._last_seen[free])[:, None]
        overlap = iou((self._corners[free] + elapsed * self._velocity[free])[:, None], corners)
        fit = overlap * (overlap >= MIN_OVERLAP) * WEIGHT_PER_MISSED_FRAME**elapsed
        fit[self._classes[free][:, None] != classes] *= OTHER_CLASS_WEIGHT
        has_id = slots != NO_TRACK
        if self._known:
            # A box that came with an id may only continue a new track, and only if it is the first box of its own.
            fit[:, has_id] *= (free >= self._known)[:, None] & (self._hits[slots[has_id]] == 0)
        rows, columns = linear_sum_assignment(fit, maximize=True)
        fits = fit[rows, columns] > 0
        tracks, columns = free[rows[fits]], columns[fits]
        leads_in = has_id[columns]
        if leads_in.any():
            self.joined[tracks[leads_in]] = slots[columns[leads_in]]
            self._last_seen[tracks[leads_in]] = -np.inf
        slots[columns[~leads_in]] = tracks[~leads_in]

    def _update(self, time: float, corners: Floats, classes: Ints, slots: Ints) -> None:
        elapsed = time - self._last_seen[slots]
        if (fresh := elapsed > self._patience).any():
            self._live = np.union1d(self._live, slots[fresh])
            self._corners[slots[fresh]], self._velocity[slots[fresh]], elapsed[fresh] = corners[fresh], 0, 1
        self._hits[slots] += 1
        # A young track trusts its boxes more: its second box sets the velocity outright.
        youth = 1 / np.maximum(self._hits[slots, None] - 1, 1)
        error = corners - self._corners[slots] - elapsed[:, None] * self._velocity[slots]
        self._corners[slots] = corners - (1 - np.maximum(youth, POSITION_GAIN)) * error
        self._velocity[slots] += np.maximum(youth, VELOCITY_GAIN) * (error @ CENTRE) / elapsed[:, None]
        self._classes[slots] = classes
        self._last_seen[slots] = time
