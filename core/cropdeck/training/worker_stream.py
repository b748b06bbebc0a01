"""A plan's samples as pictures in memory, cut by the engine's workers."""

import math
import os
import threading
import warnings
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck.engine.task import Task, TaskResult, task_spans
from cropdeck.training.order import LANES, Lane, in_turn
from cropdeck.training.shared import ReturningSink, SharedCrops, SharedSink
from cropdeck.training.stream import Sample, report_lost
from cropdeck.training.workers import Workers, pieces_ahead, pieces_held

_CAN_SHARE = hasattr(os, "memfd_create")
# Either is enough work to repay asking a worker.
_ROWS_PER_PIECE, _RUNS_PER_PIECE = 512, 16
_POLL_S = 0.1


class _Piece(NamedTuple):
    """`slots` has one for each of the samples' crops. A task's key says which of those its rows are."""

    samples: Ints
    slots: Ints
    results: list[Future[TaskResult[Any]]]


class WorkerStream:
    """One pass. Each lane keeps a few pieces with the workers, and gives their samples in its own order."""

    def __init__(self, workers: Workers, stop: threading.Event) -> None:
        self._workers, self._plan, self._stop = workers, workers.plan, stop
        self._frames = self._plan.crops["frame"].to_numpy()
        self._videos = self._plan.samples["video"].to_numpy()
        pieces = max(pieces_held(workers.executor.size, lanes) for lanes in range(1, LANES + 1))
        samples = min(pieces * workers.piece_size, len(self._videos)) + workers.held
        self._shared = SharedCrops(samples * self._plan.length, workers.shape) if _CAN_SHARE else None

    def samples(self, lanes: list[Lane]) -> Generator[Sample]:
        pieces = [map(self._submit, self._pieces(lane)) for lane in lanes]
        coming: list[deque[_Piece]] = [deque() for _ in lanes]
        try:
            for _ in range(pieces_ahead(self._workers.executor.size, len(lanes))):
                for of_lane, waiting in zip(pieces, coming, strict=True):
                    waiting.extend(islice(of_lane, 1))
            yield from in_turn(map(self._lane, pieces, coming))
        finally:
            for result in (result for waiting in coming for piece in waiting for result in piece.results):
                result.cancel()

    def pictures(self, samples: list[Sample]) -> list[Any]:
        crops = [crop for sample in samples for crop in sample.crops]
        return [self._shared.crops[slot] for slot in crops] if self._shared else crops

    def release(self, samples: list[Sample]) -> None:
        """Their pictures may now be written over."""
        if self._shared:
            self._shared.give_back([slot for sample in samples for slot in sample.crops])

    def _lane(self, pieces: Iterator[_Piece], coming: deque[_Piece]) -> Iterator[list[Sample]]:
        while coming:
            coming.extend(islice(pieces, 1))
            while wait(coming[0].results, _POLL_S).not_done:
                if self._stop.is_set():
                    return
            yield self._finished(coming.popleft())

    def _pieces(self, lane: Lane) -> Iterator[Ints]:
        runs: list[Ints] = []
        count = 0
        for run in chain.from_iterable(map(self._parts, lane)):
            is_enough = count * self._plan.length >= _ROWS_PER_PIECE or len(runs) == _RUNS_PER_PIECE
            if is_enough or count + len(run) > self._workers.piece_size:
                yield np.concatenate(runs)
                runs, count = [], 0
            runs.append(run)
            count += len(run)
        if runs:
            yield np.concatenate(runs)

    def _parts(self, run: Ints) -> Iterator[Ints]:
        """A run in parts that fit a piece, split at keyframes where that is enough."""
        plan, video = self._plan, self._plan.videos[int(self._videos[run[0]])]
        for span in task_spans(video, self._frames[run * plan.length], _ROWS_PER_PIECE):
            yield from np.array_split(run[span], math.ceil(len(run[span]) / self._workers.piece_size))

    def _submit(self, samples: Ints) -> _Piece:
        plan, shared = self._plan, self._shared
        rows, keys = plan.crop_rows(samples), self._videos[samples].repeat(plan.length)
        slots = shared.take(len(rows)) if shared else np.arange(len(rows))
        by_frame, results = np.lexsort((self._frames[rows], keys)), []
        for places in np.split(by_frame, np.flatnonzero(np.diff(keys[by_frame])) + 1):
            task: Task[Any] = Task(
                # While a task may write to the memory, its path must not come to mean another pass's.
                key=(places, shared),
                video=plan.videos[int(keys[places[0]])],
                frames=self._frames[rows[places]],
                windows=plan.windows[rows[places]],
                sink=SharedSink(shared.path, slots[places]) if shared else ReturningSink(),
            )
            results.append(self._workers.executor.submit(task))
        return _Piece(samples, slots, results)

    def _finished(self, piece: _Piece) -> list[Sample]:
        plan, rows = self._plan, self._plan.crop_rows(piece.samples)
        returned = {}
        is_lost = np.zeros(len(piece.samples), np.bool_)
        for result in (future.result() for future in piece.results):
            places, _ = result.key
            for note in result.notes:
                warnings.warn(note, stacklevel=1)
            lost = places[result.unreadable]
            report_lost(plan, rows[lost] // plan.length, self._frames[rows[lost]], result.problem)
            is_lost[lost // plan.length] = True
            for row, crop in (result.value or {}).items():
                returned[int(places[row])] = crop
        slots = piece.slots.reshape(-1, plan.length)
        if self._shared:
            self._shared.give_back(slots[is_lost].ravel().tolist())
        # Tuples of numbers, since a list for each sample would have the garbage collector stop the loader for long.
        kept: Iterable[Sequence[Any]] = zip(*slots[~is_lost].T.tolist(), strict=True)
        if not self._shared:
            kept = ([returned[slot] for slot in of_sample] for of_sample in kept)
        return list(map(Sample, piece.samples[~is_lost].tolist(), kept))
