"""How things move and look in one scene, measured on pairs of boxes whose answer is known.

Two boxes of one tracklet show one object, and two boxes on one picture show two. Every figure is a median or a
quantile, so that some wrong links or a pair of twins do not move it.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from cropdeck._util.arrays import Floats, Ints, evenly
from cropdeck._util.vectors import Vectors, similarity, sum_by, unit
from cropdeck.boxes.groups import distinct_pairs, pair_keys
from cropdeck.boxes.table import NO_TRACK
from cropdeck.repair.embeddings import Embeddings, Whitening, weight_of
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.scene import FAR, Scene
from cropdeck.repair.tracklets import Tracklets

_LAGS = 2 ** np.arange(9)


class Contrast(NamedTuple):
    """The usual similarity of one object with itself and of two objects, and how much each varies."""

    same: float
    different: float
    same_spread: float
    different_spread: float

    @classmethod
    def of(cls, same: Floats, different: Floats) -> Self:
        # A few made-up pairs stand in where the footage has none.
        low, middle = np.quantile(np.r_[same, 0.6, 0.8, 0.9], [0.16, 0.5])
        usual, high = np.quantile(np.r_[different, 0.1, 0.3, 0.5], [0.5, 0.84])
        return cls(middle, usual, middle - low + 0.02, high - usual + 0.02)

    @property
    def separation(self) -> float:
        return float((self.same - self.different) / np.hypot(self.same_spread, self.different_spread))

    def level(self, similarities: Floats) -> Floats:
        """0 for the usual pair of objects, and 1 for the usual track against itself."""
        return (similarities - self.different) / max(self.same - self.different, self.different_spread)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Attributes:
    misses: For each of _LAGS, the log of how far a box usually is from where it was, and from where it was heading,
        and how much its width and height change.
    facts: Cues that hold for the whole scene.
    """

    misses: Floats
    whitening: Whitening
    contrast: Contrast
    facts: dict[str, float]

    @classmethod
    def measure(cls, tracklets: Tracklets, looks: "Looks") -> Self:
        # Nothing is known to be one object across a cut or a long pause.
        scene, (before, after) = tracklets.scene, tracklets.links
        tracklets = tracklets.cut_before(after[scene.is_break(before, after)])
        whitening = Whitening.learn(looks.reduced, looks.weights, tracklets.owner[looks.rows])
        contrast, misses = _contrast(tracklets, looks, whitening(looks.reduced)), _misses(tracklets)
        # In a closed scene, the count stays near its peak, and tracks end at the picture's edge only by chance.
        peak, at_edge = max(tracklets.usual_count, 1), np.mean(scene.margin < 0.1)
        turnover = np.abs(tracklets.counts - peak).mean() / np.sqrt(peak)
        ends = tracklets.order[np.r_[tracklets.first[tracklets.is_lasting], tracklets.last[tracklets.is_lasting]]]
        ends = ends[np.minimum(*scene.room)[ends] > 1]
        exits = max(np.sum(scene.margin[ends] < 0.3) / (len(ends) + 1) - np.mean(scene.margin < 0.3), 0)
        facts = {
            "period": np.log(scene.period),
            "separation": contrast.separation,
            "jitter": misses[1, 0],
            "peak": np.log(peak),
            "turnover": np.log(turnover + 0.1),
            "at_edge": np.log(at_edge + 0.002),
            "closed": np.exp(-2 * turnover - 6 * exits),
            "has_confidence": np.ptp(np.nan_to_num(scene.confidence)) > 0,
            "given_breaks": _given_breaks(scene),
        }
        return cls(misses, whitening, contrast, {name: float(value) for name, value in facts.items()})

    def usual(self, gaps: Ints) -> Floats:
        """The rows of `misses` for gaps of so many steps."""
        table = np.array([np.interp(np.log(np.arange(1, _LAGS[-1] + 1)), np.log(_LAGS), row) for row in self.misses])
        return table.take(gaps - 1, axis=1, mode="clip")


class Looks(NamedTuple):
    """The rows of a scene that have an embedding, with its principal components and its weight."""

    rows: Ints
    reduced: Vectors
    weights: Floats

    @classmethod
    def of(cls, scene: Scene, embeddings: Embeddings) -> Self:
        found = embeddings.rows_of(scene.ids)
        rows = np.flatnonzero(found >= 0)
        return cls(rows, embeddings.reduced(found[rows]), weight_of(scene.occlusion[rows]))

    def take(self, kept: Ints, scene: Scene) -> Self:
        """The same looks for a `scene` that has only the rows `kept` of the old one."""
        stays = np.isin(self.rows, kept)
        rows = np.searchsorted(kept, self.rows[stays])
        return type(self)(rows, self.reduced.compress(stays, axis=0), weight_of(scene.occlusion[rows]))


def _misses(tracklets: Tracklets) -> Floats:
    scene, rows = tracklets.scene, evenly(tracklets.order, PARAMETERS.sample_size // 10)
    motion = tracklets.motion(rows, -1, scene.steps(PARAMETERS.context_s, 2))
    misses = np.log([0.2, 0.2, 0.1, 0.1])[:, None] + np.log(_LAGS) * np.array([0.7, 0.7, 0.2, 0.2])[:, None]
    for column, lag in enumerate(_LAGS):
        known = np.flatnonzero(tracklets.beyond(rows, 1) >= lag)
        early, late = rows[known], tracklets.order[tracklets.place[rows[known]] + lag]
        if len(known) < 5:
            break
        heading = motion.centre[known] + motion.velocity[known] * (scene.step[late] - scene.step[early])
        moves = np.abs(scene.centre[late] - [scene.centre[early], heading]) / scene.scale[early]
        changes = np.abs(np.log(scene.size[late] / scene.size[early])).T
        measured = np.log(np.quantile(np.vstack([moves, changes]), 0.7, axis=1) + 0.01)
        # The cues cannot measure less than this, so drawn boxes with no noise must not set a stricter standard.
        measured = np.maximum(measured, np.log([0.035, 0.035, 0.025, 0.025]))
        # Longer lags, which no tracklet may be long enough to show, grow from this one.
        misses[:, column:] += (measured - misses[:, column])[:, None]
    return np.asarray(np.maximum.accumulate(misses, axis=1))


def _contrast(tracklets: Tracklets, looks: Looks, vectors: Vectors) -> Contrast:
    """Compare halves of one tracklet, and of two on one picture, so that both kinds rest on equally many boxes."""
    scene, owner = tracklets.scene, tracklets.owner[looks.rows]
    is_late = tracklets.beyond(looks.rows, -1) > tracklets.beyond(looks.rows, 1)
    halves, half = np.unique(2 * owner + is_late, return_inverse=True)
    units, is_clear = unit(sum_by(half, vectors, looks.weights)), np.bincount(half, looks.weights) >= 1
    early = np.flatnonzero((halves[:-1] // 2 == halves[1:] // 2) & is_clear[:-1] & is_clear[1:])
    one = np.arange(len(half)).repeat(3)
    other = np.minimum(one + np.tile([1, 2, 5], len(half)), len(half) - 1)
    known = (scene.step[looks.rows[one]] == scene.step[looks.rows[other]]) & (one != other)
    known &= (tracklets.classes[owner[one]] == tracklets.classes[owner[other]]) & is_clear[half[one]]
    known &= is_clear[half[other]]
    pairs = distinct_pairs(pair_keys(half[one[known]], half[other[known]]))
    first, second = (evenly(side, PARAMETERS.sample_size) for side in pairs)
    return Contrast.of(similarity(units, early, early + 1), similarity(units, first, second))


def _given_breaks(scene: Scene) -> float:
    """The share of given tracks that end just before another starts nearby. A person's have few, a tracker's many."""
    from scipy.spatial import KDTree

    given = Tracklets(scene, scene.given)
    starts, ends = (rows[scene.given[rows] != NO_TRACK] for rows in (given.order[given.first], given.order[given.last]))
    if len(ends) < 2:
        return 0
    pause, scale = scene.steps(PARAMETERS.longest_gap_s / 2), 1.5 * np.median(scene.scale)
    later, earlier = (
        np.column_stack([scene.sequence[rows] * FAR, scene.step[rows] / pause, *(place.real, place.imag)])
        for rows, place in ((rows, scene.centre[rows] / scale) for rows in (starts, ends))
    )
    distances, found = KDTree(later).query(earlier + np.array([0, 1, 0, 0]), 2, p=np.inf, distance_upper_bound=1)
    is_break = (np.isfinite(distances) & (found != np.arange(len(ends))[:, None])).any(axis=1)
    return float(is_break.sum() / (len(ends) + 2))
