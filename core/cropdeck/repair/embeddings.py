"""Embeddings of boxes, and the whitening that makes them tell objects apart without any labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, evenly, parts
from cropdeck._util.threads import one_blas_thread, side_by_side
from cropdeck._util.vectors import Vectors, sum_by
from cropdeck.boxes.groups import distinct_pairs, group_numbers, pair_keys, places_in_runs
from cropdeck.repair.parameters import PARAMETERS

_LEAF_SIZE, _TREES = 2000, 3
# So many fit in a core's cache. With AVX2, BLAS takes rows by the dozen, so these round as one product would.
VECTORS_AT_ONCE = 2520


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A vector for some of the boxes: `vectors[i]` describes the box `ids[i]`. The ids ascend."""

    ids: Ints
    vectors: npt.NDArray[Any]

    def rows_of(self, ids: Ints) -> Ints:
        """The row of each box, or -1."""
        rows = np.searchsorted(self.ids, ids)
        return np.where(np.append(self.ids, -1)[rows] == ids, rows, -1)

    @one_blas_thread()
    def reduced(self, rows: Ints) -> Vectors:
        """These rows' principal components, in units of the mean vector's length."""
        mean, axes = self._principal_axes
        result = np.empty((len(rows), axes.shape[1]), np.float32)

        def project(some: Ints) -> Vectors:
            return np.asarray(np.subtract(self.vectors[some], mean, dtype=np.float32) @ axes)

        for part in parts(len(rows)):
            pieces = [rows[part][piece] for piece in parts(len(rows[part]), VECTORS_AT_ONCE)]
            np.concatenate(side_by_side(project, pieces), out=result[part])
        return result

    @cached_property
    def _principal_axes(self) -> tuple[Vectors, Vectors]:
        if not len(self.ids):
            return np.zeros(width := self.vectors.shape[1], np.float32), np.zeros((width, 1), np.float32)
        data = self.vectors[evenly(np.arange(len(self.ids)), PARAMETERS.sample_size)].astype(np.float32)
        data -= (mean := data.mean(axis=0))
        varying = np.flatnonzero(np.ptp(data, axis=0) > 0)
        found = np.linalg.eigh(data[:, varying].T @ data[:, varying])[1][:, -PARAMETERS.components :]
        axes = np.zeros((len(mean), max(found.shape[1], 1)), np.float32)
        axes[varying, : found.shape[1]] = found / max(float(np.linalg.norm(mean)), 1e-9)
        return mean, axes


@dataclass(frozen=True, eq=False)
class Whitening:
    """Shrinks the directions in which one track's own crops differ, which are pose and background.

    `offset` becomes one more coordinate. Without it, things that all look the same would be told apart by their
    noise, once their mean is taken off.
    """

    centre: Vectors
    axes: Vectors
    offset: float

    @classmethod
    def learn(cls, vectors: Vectors, weights: Floats, tracks: Ints) -> Self:
        """Fit it to reduced embeddings, in which the rows of one track are in order of time."""
        from scipy.linalg import eigh

        rows = np.argsort(tracks, kind="stable")
        rows, width = sample_in_runs(rows[weights[rows] > weight_of(np.array(0.3))]), vectors.shape[1]
        if len(rows) < 2:
            return cls(np.zeros(width, np.float32), np.eye(width, dtype=np.float32), PARAMETERS.least_difference)
        data, weights = vectors[rows], weights[rows]
        track = _split_at_changes(data, group_numbers(tracks[rows]))
        totals = np.bincount(track, weights).astype(np.float32)
        means = sum_by(track, data, weights) / totals[:, None]
        centre = np.sqrt(totals) @ means / np.sqrt(totals).sum()
        within, root = data - means[track], np.sqrt(weights / weights.sum(), dtype=np.float32)[:, None]
        # A track that varies far more than the others holds two objects, and would teach that they look the same.
        spreads = (np.bincount(track, np.square(within).sum(axis=1) * weights) / totals)[track]
        within[spreads > 2.5 * np.median(spreads)] = 0
        within, overall = within * root, (data - centre) * root
        # The second term keeps objects that never change, as in rendered footage, from being scaled without bound.
        variance = np.square(within).sum() + 0.01 * np.square(overall).sum() + 1e-9
        # From few embeddings, every direction in which they happen to differ would be removed outright.
        floor = variance * (PARAMETERS.shrinkage / 500 + 1 / len(rows))
        spread = within.T @ within + floor * np.eye(width, dtype=np.float32)
        axes = eigh(overall.T @ overall, spread)[1][:, -PARAMETERS.dimensions :].astype(np.float32)
        axes /= max(float(np.linalg.norm(within @ axes)), 1)
        gain = np.linalg.norm((means - centre) @ axes) / max(float(np.linalg.norm(means - centre)), 1e-9)
        return cls(centre, axes, max(0.4, float(gain) * PARAMETERS.least_difference))

    @property
    def width(self) -> int:
        return int(self.axes.shape[1]) + 1

    def __call__(self, vectors: Vectors) -> Vectors:
        result = np.full((len(vectors), self.width), self.offset, np.float32)
        result[:, :-1] = vectors @ self.axes - self.centre @ self.axes
        return result


def sample_in_runs(rows: Ints) -> Ints:
    """About `sample_size` of the rows, in runs of 50, so that each still has others of its track beside it."""
    return np.compress(np.arange(len(rows)) // 50 % max(-(-len(rows) // PARAMETERS.sample_size), 1) == 0, rows)


def _split_at_changes(vectors: Vectors, tracks: Ints) -> Ints:
    """Number the two parts into which its greatest change divides each track. That change may be a swap."""
    place, length = places_in_runs(tracks)
    means = sum_by(tracks, vectors) / np.bincount(tracks).astype(np.float32)[:, None]
    # Each track's deviations sum to nothing, so one running sum serves them all.
    drift = np.square(np.cumsum(vectors - means[tracks], axis=0)).sum(axis=1)
    change = pd.Series(drift / ((place + 1) * np.maximum(length - place - 1, 1)))
    greatest = change.groupby(tracks).idxmax().to_numpy(np.int64)
    return group_numbers(tracks, (np.arange(len(tracks)) > greatest[tracks]).astype(np.int64))


def weight_of(occlusion: Floats) -> Floats:
    """What a box's embedding counts for. One that another box covers may show either object."""
    return np.asarray((1 - np.minimum(occlusion, 0.9)) ** 3)


def nearest(units: Vectors, count: int) -> Ints:
    """[n, 2] pairs of rows, the lower first: each row with the `count` that are most like it.

    Many rows are divided by random projections, several times over, so the time is linear and a few pairs are missed.
    """
    random, found = np.random.default_rng(0), [np.zeros(0, np.int64)]
    leaves = [np.arange(len(units))] * (_TREES if len(units) > _LEAF_SIZE else 1)
    while leaves:
        if len(rows := leaves.pop()) > _LEAF_SIZE:
            first, second = units[random.choice(rows, 2, replace=False)]
            leaves += np.array_split(rows[np.argsort(units[rows] @ (first - second))], 2)
            continue
        similarities, others = units[rows] @ units[rows].T, np.arange(len(rows))
        for _ in range(min(count, len(rows) - 1)):  # For so few, repeated searches are faster than a partition.
            similarities[np.arange(len(rows)), others] = -np.inf
            others = similarities.argmax(axis=1)
            found.append(pair_keys(rows, rows[others]))
    return np.column_stack(distinct_pairs(np.concatenate(found)))
