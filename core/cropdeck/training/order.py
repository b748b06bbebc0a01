"""Which samples a pass gives, and in what order. It never depends on timing, the workers or the machine."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from typing import TypeVar

import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck.engine.task import task_spans
from cropdeck.export.tasks import clip_groups
from cropdeck.plan.candidates import rows_by_video
from cropdeck.plan.plan import Plan

T = TypeVar("T")

Lane = Iterator[Ints]
"""Runs of samples, each of one video and cut in one sweep."""

# How many places in the footage a shuffle reads at once. Changing it changes every seeded order.
LANES = 8


def shard_of(count: int, shard_id: int, num_shards: int) -> slice:
    """A shard is one stretch of the order, so that few pictures are decoded for two shards."""
    return slice(count * shard_id // num_shards, count * (shard_id + 1) // num_shards)


def in_order(plan: Plan, samples: Ints) -> list[Lane]:
    """By video and frame, with nothing decoded twice for crops."""
    frames = plan.samples["frame"].to_numpy()
    runs = (
        of_video[span]
        for key, of_video in _by_video(plan, samples)
        for span in task_spans(plan.videos[key], frames[of_video])
    )
    return [_sweeps(plan, runs)]


def shuffled(plan: Plan, samples: Ints, shard: slice, random: np.random.Generator) -> list[Lane]:
    """Keyframe groups in random order. The shard's are dealt to LANES lanes."""
    bounds = group_bounds(plan, samples)
    order = random.permutation(len(bounds) - 1)
    starts, stops = bounds[order], bounds[order + 1]
    places = np.cumsum(stops - starts)
    starts, stops = np.maximum(starts, stops - places + shard.start), np.minimum(stops, stops - places + shard.stop)
    groups = np.column_stack([starts, stops])[starts < stops]
    return [
        _sweeps(plan, (samples[start:stop] for start, stop in groups[lane::LANES]))
        for lane in range(min(LANES, len(groups)))
    ]


def group_bounds(plan: Plan, samples: Ints) -> Ints:
    """Where in `samples` each keyframe group starts, and where the last one stops."""
    frames, groups = plan.samples["frame"].to_numpy(), []
    for key, of_video in _by_video(plan, samples):
        keyframes = np.searchsorted(plan.videos[key].seek_points, frames[of_video], side="right")
        groups.append(np.diff(keyframes, prepend=-1) > 0)
    return np.flatnonzero(np.concatenate([*groups, [True]]))


def in_turn(lanes: Iterable[Iterable[list[T]]]) -> Generator[T]:
    """Round-robin over the lanes, each of which gives lists of items."""
    waiting = deque((item for some in lane for item in some) for lane in lanes)
    while waiting:
        lane = waiting.popleft()
        if (item := next(lane, None)) is not None:
            waiting.append(lane)
            yield item


def _by_video(plan: Plan, samples: Ints) -> Iterator[tuple[int, Ints]]:
    return ((key, samples[rows]) for key, rows in rows_by_video(plan.samples[["video"]].iloc[samples]).items())


def _sweeps(plan: Plan, runs: Iterable[Ints]) -> Lane:
    return (sweep for run in runs for sweep in ([run] if plan.length == 1 else clip_groups(plan, run)))
