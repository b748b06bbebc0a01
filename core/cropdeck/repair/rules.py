"""What no join may do: put one object twice on a picture, or overrule a person."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck.boxes.groups import changes, commonest, components, pair_keys, places_in_runs
from cropdeck.repair.decisions import Decisions


@dataclass(frozen=True)
class Rules:
    """About things numbered from 0, which are tracklets or identities.

    Attributes:
        spans: Rows of a thing, and the first and last picture of a stretch in which it is in view.
        apart: Rows of two things that a person told apart.
        alone: Things that a person said are no other.
        labels: Rows of a thing, a number for a kind of label, and the value that a person gave it.
    """

    spans: Ints
    apart: Ints
    alone: Ints
    labels: Ints

    @classmethod
    def of(cls, spans: Ints, decisions: Decisions, things_of: Callable[[Ints], Ints]) -> Self:
        """The rules for `spans` that are in `picture_keys`. `things_of` gives the thing of each box id, or -1."""

        def about_things(table: Ints, columns: int) -> Ints:
            things = things_of(table[:, :columns])
            return np.hstack([things, table[:, columns:]])[(things >= 0).all(axis=1)]

        spans = np.vstack([spans, about_things(decisions.hidden[:, [0, 1, 1]], 1)])
        # The pictures are numbered again, so that a thing fits beside one in 64 bits.
        video, frame = np.divmod(spans[:, 1:], 1 << 32)
        lengths = np.zeros(video.max(initial=0) + 1, np.int64)
        np.maximum.at(lengths, video[:, 1], frame[:, 1] + 1)
        spans[:, 1:] = (np.cumsum(lengths) - lengths)[video] + frame
        alone = about_things(decisions.alone[:, None], 1)[:, 0]
        return cls(spans, about_things(decisions.different, 2), alone, about_things(decisions.labels, 1))

    def merged(self, groups: Ints) -> "Rules":
        """The same rules about groups of the things."""
        spans, labels = self.spans.copy(), self.labels.copy()
        spans[:, 0], labels[:, 0] = groups[spans[:, 0]], groups[labels[:, 0]]
        return Rules(spans, groups[self.apart], groups[self.alone], labels)

    def together(self, first: Ints, second: Ints) -> Mask:
        """Whether each two things are ever in view at once."""
        if not len(first):
            return np.zeros(0, np.bool_)
        at, keys = pd.factorize(pair_keys(first, second))
        starts, ends = self._sorted_spans
        bounds = np.searchsorted(starts >> 36, np.arange(max(first.max(), second.max()) + 2))
        counts, (one, other) = np.diff(bounds), np.divmod(keys, 1 << 32)
        # Each span of the thing that has fewer is looked up among those of the other.
        one, other = np.where(counts[one] <= counts[other], [one, other], [other, one])
        pair = np.arange(len(keys)).repeat(counts[one])
        span = np.arange(len(pair)) + (bounds[one] - np.cumsum(counts[one]) + counts[one])[pair]
        shift = (other - one)[pair] << 36
        latest = np.searchsorted(starts, ends[span] + shift, side="right") - 1
        meets = (latest >= 0) & (np.maximum.accumulate(ends)[latest] >= starts[span] + shift)
        return np.asarray(np.bincount(pair[meets], minlength=len(keys))[at] > 0)

    def allow(self, first: Ints, second: Ints) -> Mask:
        """Whether each two things may be joined."""
        allowed = (first != second) & ~np.isin(pair_keys(first, second), pair_keys(*self.apart.T))
        allowed &= ~np.isin(first, self.alone) & ~np.isin(second, self.alone)
        for values in self._values(max(first.max(initial=0), second.max(initial=0)) + 1):
            allowed &= (values[first] == values[second]) | (values[first] < 0) | (values[second] < 0)
        allowed[allowed] = ~self.together(first[allowed], second[allowed])
        return np.asarray(allowed)

    def join(self, count: int, first: Ints, second: Ints, scores: Floats) -> Ints:
        """A group for each of `count` things, after the joins, each of which is allowed by itself.

        Where a chain of them breaks a rule, only those are made that are the best for both their things.
        """
        groups = components(count, first, second)
        merged = self.merged(groups)
        starts, ends = merged._sorted_spans
        broken = [starts[1:][starts[1:] <= np.maximum.accumulate(ends)[:-1]] >> 36]
        broken.append(merged.apart[merged.apart[:, 0] == merged.apart[:, 1], 0])
        for values in self._values(count):
            seen = np.unique(groups[values >= 0] << 32 | values[values >= 0]) >> 32
            broken.append(seen[~changes(seen)])
        if not (is_broken := np.isin(groups[first], np.concatenate(broken))).any():
            return groups
        made = ~is_broken | best_of_both(first, second, scores)
        return components(count, first[made], second[made])

    @cached_property
    def _sorted_spans(self) -> tuple[Ints, Ints]:
        """Each span's first and last picture, with its thing in the high bits."""
        starts, ends = (self.spans[:, 0] << 36 | self.spans[:, side] for side in (1, 2))
        order = np.argsort(starts, kind="stable")
        return starts[order], ends[order]

    def _values(self, count: int) -> list[Ints]:
        """For each kind of label, each thing's commonest value, or -1."""
        count = max(count, self.labels[:, 0].max(initial=0) + 1)
        kinds = (self.labels[self.labels[:, 1] == kind] for kind in np.unique(self.labels[:, 1]))
        return [commonest(rows[:, 0], rows[:, 2], count) for rows in kinds]


def best_of_both(first: Ints, second: Ints, scores: Floats) -> Mask:
    """True for the pairs that score highest among all those of their first thing, and of their second."""
    ranks = np.argsort(np.argsort(scores, kind="stable"))
    best = np.full(max(first.max(initial=0), second.max(initial=0)) + 1, -1)
    np.maximum.at(best, first, ranks)
    np.maximum.at(best, second, ranks)
    return np.asarray((best[first] == ranks) & (best[second] == ranks))


def ranks_within(groups: Ints, scores: Floats) -> Ints:
    """Each row's place in its group, from 0 for the highest score."""
    # One key sorts several times faster than two.
    order, ranks = np.argsort(groups - scores / (np.ptp(scores) + 1)), np.empty(len(groups), np.int64)
    ranks[order] = places_in_runs(groups[order])[0]
    return ranks
