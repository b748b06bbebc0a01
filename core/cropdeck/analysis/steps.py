"""A video's measured steps from one frame to a later one: which are still needed, and what follows from them.

Arrays "by interval" have an entry for each frame but the last, which is about the way from that frame to the next.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import numpy.typing as npt

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck.boxes.groups import changes, places_in_runs

Steps = npt.NDArray[np.void]
Complexes = npt.NDArray[np.complex128]

STEP = np.dtype([("first", "<i8"), ("second", "<i8"), ("verdict", "u1"), ("zoom", "<c16"), ("shift", "<c16")])
MAX_GAP_S = 10.0  # Pictures further apart are not close in time.
MAX_UPSET_S = 1.0  # A flash or a whip pan is over by then.


class Verdict(IntEnum):
    """What two pictures show. The first four are evidence of one scene."""

    STILL = 0
    MOVED = 1
    SWEPT = 2  # The camera moved far.
    SAME = 3  # Its motion cannot be told.
    UNKNOWN = 4  # They are featureless, or one cannot be read.
    ALIKE = 5  # They have only their colours in common.
    DIFFERENT = 6


@dataclass(frozen=True, eq=False)
class Clock:
    """`times_s` is by frame. By interval: `is_real` unless a nominal rate gave it, and `is_apart` for two photos
    that cannot be of one sequence, whatever they show."""

    times_s: Floats
    is_real: Mask
    is_apart: Mask
    is_video: bool


def nominal_clock(frame_count: int, fps: float, is_video: bool) -> Clock:
    never = np.zeros(frame_count - 1, np.bool_)
    return Clock(np.arange(frame_count) / fps, never | is_video, never, is_video)


class Chain:
    """All that is known of one video. Where steps overlap, the shortest one counts."""

    def __init__(self, steps: Steps, clock: Clock) -> None:
        self.clock, self._count = clock, len(clock.times_s) - 1
        unmeasured = np.array([(0, self._count + 1, Verdict.UNKNOWN, 1, 0)], STEP)
        steps = steps[steps["second"] <= self._count]
        self._steps = steps = steps[np.lexsort((steps["verdict"], steps["first"], steps["second"] - steps["first"]))]
        owner, lengths = np.full(self._count, len(steps)), steps["second"] - steps["first"]
        rows = np.arange(len(steps)).repeat(lengths)
        np.minimum.at(owner, steps["first"][rows] + places_in_runs(rows)[0], rows)
        self._own = np.concatenate([steps, unmeasured])[owner]
        self._is_measured = owner < len(steps)
        self._is_linked = self._within(steps[steps["verdict"] <= Verdict.SAME])
        self._is_lost = (self._own["verdict"] >= Verdict.ALIKE) & ~self._is_linked
        # Shake can bring the camera back to where it was, so the steps beside a move are in doubt too.
        moved = steps[np.isin(steps["verdict"], (Verdict.MOVED, Verdict.SWEPT))]
        beside = np.isin(steps["first"], moved["second"]) | np.isin(steps["second"], moved["first"])
        self._moves = self._within(moved)
        self._may_move = self._moves | self._within(steps[beside])
        is_footage = clock.is_video or 2 * self._is_linked.sum() > self._is_measured.sum()
        self._is_continuous = clock.is_real | is_footage
        self._ends = self._sequence_ends()
        self._log_zoom, self._shift = self._even_motion()

    def is_unlinked(self, frames: Ints) -> Mask:
        """Whether each frame was found to have nothing in common with the one before it."""
        return np.asarray(np.append(False, self._is_measured & ~self._is_linked)[frames])

    def missing(self, labelled: Ints, run: int) -> Ints:
        """The [n, 2] pairs of frames to compare next, given the labelled ones. The first look is at one in each run."""
        if len(labelled) < 2:
            return np.zeros((0, 2), np.int64)
        glance = _pairs(np.union1d(labelled[changes(labelled // run)], labelled[-1:]))
        glance = glance[_any(~self._is_measured, glance)]
        # The frames between two that differ tell a cut from a fast pan, and show exactly where it is.
        own, times = self._own, self.clock.times_s
        is_brief = times[own["second"].clip(max=self._count)] - times[own["first"]] <= MAX_GAP_S
        searched = np.flatnonzero(self._is_lost & is_brief & self._is_continuous)
        close = _pairs(np.union1d(labelled, np.append(searched, searched + 1)))
        doubted = self._may_move | self._is_lost | (self._is_measured & ~self._is_linked & (not self.clock.is_video))
        is_finer = np.diff(close)[:, 0] < (own["second"] - own["first"])[close[:, 0]]
        close = close[is_finer & _any(doubted, close) & ~_any(~self._is_measured, close)]
        # In a folder, only the pictures on both sides tell a flash from a stray photo.
        bridges = self._upsets()[: 0 if self.clock.is_video else None]
        pairs = np.concatenate([glance, close, bridges[_any(self._is_continuous, bridges)]])
        pairs = pairs[~_any(self.clock.is_apart, pairs)]
        size = self._count + 1
        codes = np.setdiff1d(pairs[:, 0] * size + pairs[:, 1], self._steps["first"] * size + self._steps["second"])
        return np.column_stack(np.divmod(codes, size))

    def follow(self, frames: Ints) -> dict[str, npt.NDArray[Any]]:
        """The sequence of each of these ascending frames, and the zoom and shift from the one before it."""
        inside = frames.clip(0, self._count)
        pairs = _pairs(inside)
        starts = np.ones(len(frames), np.bool_)
        starts[1:] = _any(self._ends, pairs)
        if not self.clock.is_video:
            starts[1:] |= np.diff(frames) != np.diff(inside)
        zoom, shift = np.ones(len(frames), np.complex128), np.zeros(len(frames), np.complex128)
        rows = np.flatnonzero(_any(self._moves, pairs) & ~starts[1:])
        if len(rows):
            first, second = pairs[rows].T
            owners = np.arange(len(rows)).repeat(second - first)
            intervals = first[owners] + places_in_runs(owners)[0]
            total = np.append(0, np.cumsum(self._log_zoom))
            zoom[rows + 1] = np.exp(total[second] - total[first])
            shifts = self._shift[intervals] * np.exp(total[second[owners]] - total[intervals + 1])
            shift[rows + 1] = np.add.reduceat(shifts, np.flatnonzero(changes(owners)))
        return {"sequence": np.cumsum(starts) - 1, "zoom": zoom, "shift": shift}

    def _within(self, steps: Steps) -> Mask:
        """By interval: whether one of the steps spans it."""
        opened, closed = (np.bincount(steps[end], minlength=self._count + 1) for end in ("first", "second"))
        return np.asarray(np.cumsum(opened - closed)[:-1] > 0)

    def _lost_ends(self) -> Ints:
        """The last interval of each step between different pictures."""
        return np.flatnonzero(self._is_lost & (self._own["second"] == np.arange(self._count) + 1))

    def _upsets(self) -> Ints:
        """The [n, 2] ends of brief stretches in which the scene is lost several times. A cut loses it once."""
        lost, times = self._own[self._lost_ends()], self.clock.times_s
        between = np.column_stack([lost["second"][:-1], lost["first"][1:]])
        is_new = np.ones(len(lost), np.bool_)
        is_new[1:] = _any(self._own["verdict"] <= Verdict.MOVED, between) | (
            np.diff(times[between])[:, 0] > MAX_UPSET_S / 2
        )
        is_last = np.roll(is_new, -1)
        spans = np.column_stack([lost["first"][is_new], lost["second"][is_last]])
        return np.asarray(spans[~is_last[is_new] & (np.diff(times[spans])[:, 0] <= MAX_UPSET_S)])

    def _are_outrun(self) -> Mask:
        """For each lost step: whether the camera has only gone further than can be followed.

        It then sees the same colours, and either was sweeping along, or was moving and is lost for several steps.
        """
        lost = self._own[self._lost_ends()]
        runs = np.cumsum(lost["first"] != np.append(-1, lost["second"][:-1]))
        verdicts = np.pad(self._own["verdict"], 1, constant_values=Verdict.UNKNOWN)
        beside = np.stack([verdicts[lost["first"]], verdicts[lost["second"] + 1]])
        swept, moved = (np.bincount(runs, (beside == one).any(axis=0)) > 0 for one in (Verdict.SWEPT, Verdict.MOVED))
        are_alike = np.bincount(runs, lost["verdict"] != Verdict.ALIKE) == 0
        return np.asarray((are_alike & (swept | (moved & (np.bincount(runs) > 1))))[runs])

    def _sequence_ends(self) -> Mask:
        ends = np.zeros(self._count, np.bool_)
        ends[self._lost_ends()] = ~self._are_outrun()
        if self.clock.is_video:
            for first, second in self._upsets().tolist():
                ends[first:second] = False
            return ends
        lacks_evidence = ~self._is_linked & ~(self.clock.is_real | (self._is_continuous & self._is_measured))
        return np.asarray(ends | self.clock.is_apart | lacks_evidence)

    def _even_motion(self) -> tuple[Complexes, Complexes]:
        """By interval: the logarithm of the zoom, and the shift, that repeated over its step give the step's motion."""
        log_zoom, shift = np.zeros((2, self._count), np.complex128)
        own = self._own[self._moves]
        lengths, whole = own["second"] - own["first"], np.log(own["zoom"])
        share = np.divide(np.expm1(whole / lengths), np.expm1(whole), out=1 / lengths + 0j, where=whole != 0)
        log_zoom[self._moves], shift[self._moves] = whole / lengths, own["shift"] * share
        return log_zoom, shift


def _pairs(frames: Ints) -> Ints:
    return np.column_stack([frames[:-1], frames[1:]])


def _any(by_interval: Mask, pairs: Ints) -> Mask:
    """For each pair of frames: whether it is true of any interval between them."""
    counts = np.append(0, np.cumsum(by_interval))
    return np.asarray(counts[pairs[:, 1]] > counts[pairs[:, 0]])
