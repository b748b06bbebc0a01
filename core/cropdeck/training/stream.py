"""A plan's samples as pictures in memory, cut by threads of this process."""

import os
import warnings
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck._util.threads import read_ahead
from cropdeck._util.wording import counted
from cropdeck.crop.batcher import Batcher
from cropdeck.engine.crop_pass import CropPass, KeptReader
from cropdeck.errors import CropdeckError
from cropdeck.plan.plan import Plan
from cropdeck.training.order import Lane, in_turn

_ROWS_AT_ONCE = 64
_BYTES_AT_ONCE = 16_000_000


class Sample(NamedTuple):
    """`crops` are its pictures, or their slots in shared memory. Its stream knows which."""

    number: int
    crops: Sequence[Any]


class ThreadStream:
    """A thread and a decoder for each lane. Crops stay where they were cut."""

    def __init__(self, plan: Plan, batcher: Batcher) -> None:
        self._plan, self._batcher = plan, batcher

    def samples(self, lanes: list[Lane]) -> Generator[Sample]:
        threads = 0 if len(lanes) == 1 else max((os.cpu_count() or 1) // len(lanes), 1)
        with ExitStack() as running:
            yield from in_turn(
                running.enter_context(closing(read_ahead(self._lane(lane, threads), 2))) for lane in lanes
            )

    def pictures(self, samples: list[Sample]) -> list[Any]:
        return [picture for sample in samples for picture in sample.crops]

    def release(self, samples: list[Sample]) -> None:
        """Their pictures go when nothing refers to them."""

    def _lane(self, lane: Lane, threads: int) -> Generator[list[Sample]]:
        with closing(KeptReader(lambda video: video.reader(threads=threads))) as readers:
            for samples in lane:
                yield from _cut(self._plan, samples, readers, self._batcher)


def _cut(plan: Plan, samples: Ints, readers: KeptReader, batcher: Batcher) -> Generator[list[Sample]]:
    """Samples of one video, a few at a time. A clip is given once its last frame is cut."""
    rows, frames = plan.crop_rows(samples), plan.crops["frame"].to_numpy()
    rows = rows[np.argsort(frames[rows], kind="stable")]
    key = int(plan.samples["video"].iloc[samples[0]])
    cutting, owners = CropPass(plan.videos[key], frames[rows], plan.windows[rows], readers), rows // plan.length
    begun: dict[int, list[Any]] = {}
    for some, pictures in cutting.crops(batcher.cut, max_rows=_ROWS_AT_ONCE, max_bytes=_BYTES_AT_ONCE):
        finished = []
        for number, picture in zip(owners[some].tolist(), pictures, strict=True):
            begun.setdefault(number, []).append(picture)
            if len(begun[number]) == plan.length:
                finished.append(Sample(number, begun.pop(number)))
        yield finished
    report_lost(plan, owners[cutting.unreadable], frames[rows[cutting.unreadable]], cutting.problem)


def report_lost(plan: Plan, samples: Ints, frames: Ints, problem: str | None) -> None:
    """Raise a video's `problem`, or warn of its unreadable crops, each given by its sample and its frame."""
    if problem:
        raise CropdeckError(problem)
    if len(samples):
        name = plan.details[int(plan.samples["video"].iloc[samples[0]])].name
        lost = counted(len(np.unique(samples)), plan.settings.unit)
        where = f"where the video cannot be decoded, first on frame {frames.min()}"
        warnings.warn(f"{name}: left out {lost} {where}.", stacklevel=1)
