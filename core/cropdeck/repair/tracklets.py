"""A grouping of a scene's boxes, and what each group was doing at any one of them."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Floats, Ints, Mask, evenly, parts
from cropdeck._util.threads import side_by_side
from cropdeck.boxes.groups import changes, commonest, group_numbers
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.scene import Points, Scene

Direction = Literal[-1, 1]
"""Whether to look at the boxes before one, or after it."""


class Motion(NamedTuple):
    """A straight line through some boxes: its place at one of them, its velocity a step, and their mean log size."""

    centre: Points
    velocity: Points
    log_size: Floats


class Tracklets:
    """Boxes that are taken for one object. A tracklet may have gaps, and another may lie within one.

    `owner` has each row's tracklet, from 0. `order` has the rows by tracklet and time, and `place` each row's position
    in that order. `first` and `last` are positions, by tracklet.
    """

    def __init__(self, scene: Scene, groups: Ints) -> None:
        self.scene, self.owner = scene, group_numbers(groups)
        # Numbers of 16 bits are sorted several times faster.
        self.order = np.argsort(self.owner.astype(np.min_scalar_type(self.owner.max(initial=0))), kind="stable")
        self.place = np.empty_like(self.order)
        self.place[self.order] = np.arange(len(scene))
        self.length = np.bincount(self.owner)
        self.last = np.cumsum(self.length) - 1
        self.first = self.last - self.length + 1

    def __len__(self) -> int:
        return len(self.length)

    def beyond(self, rows: Ints, direction: Direction) -> Ints:
        """How many more boxes each row's tracklet has in that direction."""
        ends = self.last if direction > 0 else self.first
        return direction * (ends[self.owner[rows]] - self.place[rows])

    def adjacent(self, rows: Ints, direction: Direction) -> Ints:
        """The row of the tracklet's next box in that direction, or NO_ROW."""
        return np.where(
            self.beyond(rows, direction), self.order.take(self.place[rows] + direction, mode="clip"), NO_ROW
        )

    def pause(self, rows: Ints, direction: Direction) -> Floats:
        """The steps to the tracklet's next box in that direction, or infinity."""
        others = self.adjacent(rows, direction)
        return np.where(others == NO_ROW, np.inf, np.abs(self.scene.step[others] - self.scene.step[rows]))

    @cached_property
    def links(self) -> tuple[Ints, Ints]:
        """Each two rows that follow each other in a tracklet."""
        places = np.flatnonzero(~changes(self.owner[self.order]))
        return self.order[places - 1], self.order[places]

    @cached_property
    def runs(self) -> tuple[Ints, Ints]:
        """The first and the last row of each stretch without a gap."""
        starts = changes(self.owner[self.order]) | (np.diff(self.scene.step[self.order], prepend=0) > 1)
        return self.order[starts], self.order[np.roll(starts, -1)]

    @cached_property
    def classes(self) -> Ints:
        """Each tracklet's commonest class."""
        classes = self.scene.class_id[self.order[self.first]]
        mixed = (np.bincount(self.owner, self.scene.class_id != classes[self.owner]) > 0)[self.owner]
        if mixed.any():
            classes[self.owner[mixed]] = commonest(self.owner[mixed], self.scene.class_id[mixed])[self.owner[mixed]]
        return classes

    def mean(self, values: Floats | Mask) -> Floats:
        return np.asarray(np.bincount(self.owner, values) / self.length)

    @cached_property
    def confidence(self) -> Floats:
        return self.mean(self.scene.confidence_rank)

    @cached_property
    def is_lasting(self) -> Mask:
        """False for the scraps."""
        return self.length >= self.scene.steps(PARAMETERS.context_s, 2)

    def count_at(self, steps: Floats | Ints) -> Ints:
        """How many tracklets, scraps aside, have begun and not yet ended."""
        lasting = self.is_lasting
        starts, ends = (np.sort(self.scene.step[self.order[places[lasting]]]) for places in (self.first, self.last))
        return np.searchsorted(starts, steps, side="right") - np.searchsorted(ends, steps)

    @cached_property
    def counts(self) -> Ints:
        """`count_at` for a sample of the steps, with or without boxes."""
        return self.count_at(evenly(np.arange(self.scene.step[0], self.scene.step[-1] + 1), PARAMETERS.sample_size))

    @property
    def usual_count(self) -> float:
        return float(np.quantile(self.counts, 0.8))

    def motion(self, rows: Ints, direction: Direction, span: int) -> Motion:
        """Fitted to the boxes from each row on in that direction, with weights that fade over `span` steps."""
        at, rows = pd.factorize(rows)
        fits = side_by_side(lambda part: self._fit(rows[part], direction, span), parts(len(rows)))
        return Motion._make(np.concatenate(values).take(at, axis=0) for values in zip(*fits, strict=True))

    def _fit(self, rows: Ints, direction: Direction, span: int) -> Motion:
        scene, beyond = self.scene, self.beyond(rows, direction)
        offsets = np.unique(np.rint(np.linspace(0, 1, 9) ** 1.5 * 2 * span).astype(np.int64))
        offsets = offsets[offsets <= beyond.max(initial=0), None]
        others = self.order[self.place[rows] + direction * np.minimum(offsets, beyond)]
        time = scene.step[others] - scene.step[rows]
        weights = np.exp(-np.abs(time) / span) * (
            (offsets <= beyond) & (scene.sequence[others] == scene.sequence[rows])
        )
        weights /= weights.sum(axis=0)
        centres, mean_time = scene.centre[others], (weights * time).sum(axis=0)
        leverage = weights * (time - mean_time)
        velocity = (leverage * centres).sum(axis=0) / ((leverage * time).sum(axis=0) + 0.01)
        centre, sizes = (weights * centres).sum(axis=0) - velocity * mean_time, scene.size.take(others, axis=0)
        return Motion(centre, velocity, np.log([(weights * sizes[..., side]).sum(axis=0) for side in (0, 1)]).T)

    def least_miss(self, before: Ints, after: Ints) -> Floats:
        """By how many box sizes a junction misses, whether it stood still or kept either side's velocity."""
        scene, span = self.scene, self.scene.steps(PARAMETERS.context_s, 2)
        gap, move = scene.step[after] - scene.step[before], scene.centre[after] - scene.centre[before]
        velocities = 0, self.motion(before, -1, span).velocity, self.motion(after, 1, span).velocity
        return np.asarray(np.min([np.abs(move - one * gap) for one in velocities], axis=0) / scene.scale[before])

    def cut_before(self, rows: Ints) -> "Tracklets":
        starts = changes(self.owner[self.order])
        starts[self.place[rows]] = True
        return Tracklets(self.scene, np.cumsum(starts, dtype=np.int64)[self.place])
