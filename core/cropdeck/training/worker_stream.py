"""A plan's samples as pictures in memory, cut by the engine's workers: how many start, and what they are asked for."""

import math
import os
import threading
import warnings
import weakref
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck._util.wording import counted
from cropdeck.engine.capacity import Machine, useful_workers, worker_places
from cropdeck.engine.runner import local_method
from cropdeck.engine.task import Task, TaskResult, Workload, task_spans
from cropdeck.engine.workers.pool import Pool
from cropdeck.engine.workers.worker import Worker
from cropdeck.errors import CropdeckError
from cropdeck.plan.candidates import rows_by_video
from cropdeck.plan.plan import Plan
from cropdeck.training.order import LANES, Lane, group_bounds, in_turn
from cropdeck.training.settings import LoaderSettings
from cropdeck.training.shared import ReturningSink, SharedCrops, SharedSink
from cropdeck.training.stream import Sample, report_lost

# The model needs the rest of the memory, and takes it only after the workers have started.
_MEMORY_SHARE = 1 / 3
_MAX_SHARDS_PER_MACHINE = 8
# A piece is the run of samples that a lane asks the workers for at once.
_MAX_PIECE_BYTES = 400_000_000
_MAX_PIECES_PER_GROUP = 4

_CAN_SHARE = hasattr(os, "memfd_create")
# A piece ends at either size. Each is enough work to be worth a message to a worker.
_ROWS_PER_PIECE, _RUNS_PER_PIECE = 512, 16
_POLL_S = 0.1


class LoaderWorkers:
    """Workers that last for as long as this object. `held` samples wait in the loader, beside those of the lanes."""

    def __init__(self, plan: Plan, samples: Ints, pool: Pool, *, piece_size: int, held: int) -> None:
        self.plan, self.pool, self.piece_size, self.held = plan, pool, piece_size, held
        self.shape = _crop_shape(plan, samples)
        self.description = f"{pool.method.decoder} in {counted(pool.size, 'worker')}"
        keys = np.unique(plan.samples["video"].to_numpy()[samples]).tolist() if pool.method.nvdec else []
        kinds = {kind: plan.details[key].name for key in reversed(keys) if (kind := plan.videos[key].why_not_nvdec)}
        self.warnings = [
            f"NVDEC is not used for {kind}, as in {name}, so the CPU decodes that." for kind, name in kinds.items()
        ]
        self._process = os.getpid()
        weakref.finalize(self, pool.stop)

    @property
    def are_ours(self) -> bool:
        """Whether this is the process that started them. A fork has none of the threads that drive them."""
        return os.getpid() == self._process


def start_workers(plan: Plan, samples: Ints, settings: LoaderSettings, *, held: int) -> LoaderWorkers | None:
    """None if threads of this process are to do the work. Only `decoder="gpu"` changes the pixels."""
    crops = plan.crops[["video", "frame"]].iloc[plan.crop_rows(samples)]
    frames = crops["frame"].to_numpy()
    parts = ((plan.videos[key], np.sort(frames[rows])) for key, rows in rows_by_video(crops).items())
    workload = Workload.of(parts, exact=True)
    method, gpu_count = local_method(replace(settings, resizer="auto"), workload)
    useful = max(useful_workers(workload) // settings.num_shards, 1)
    if (settings.workers or useful) == 1 and not method.nvdec:
        return None

    whole, sharers = Machine.here(min(gpu_count, 1)), min(settings.num_shards, _MAX_SHARDS_PER_MACHINE)
    on_gpu = tuple(free * _MEMORY_SHARE for free in whole.gpu_free_bytes)
    machine = replace(whole, cores=whole.cores // sharers, free_bytes=whole.free_bytes / sharers, gpu_free_bytes=on_gpu)
    most = useful if method.nvdec else min(useful, max(machine.cores // 2, 1))  # The training loop needs cores too.
    count = settings.workers or min(most, len(worker_places(machine, workload)))
    sample_bytes = math.prod(_crop_shape(plan, samples)) * plan.length
    pieces = pieces_held(count, LANES if settings.shuffle else 1)
    piece_size = max(int(min(machine.free_bytes * _MEMORY_SHARE / pieces, _MAX_PIECE_BYTES) / sample_bytes), 1)
    fits = held * sample_bytes < whole.free_bytes
    if not settings.workers and not method.nvdec:
        # Each piece of a keyframe group is decoded from the keyframe, where a thread decodes the group once.
        groups = np.diff(group_bounds(plan, samples))
        if count == 1 or not fits or np.average(groups, weights=groups) > _MAX_PIECES_PER_GROUP * piece_size:
            return None
    if not fits:
        raise CropdeckError(
            f"The crops that wait for their batch would take {held * sample_bytes / 1e9:.1f} GB of memory, "
            f"and {whole.free_bytes / 1e9:.1f} GB is free. Lower shuffle_buffer, batch_size or the size."
        )
    workers = [Worker(device=method.device, cores=max(machine.cores // count, 2)) for _ in range(count)]
    pool = Pool(workers, replace(method, nvjpeg=False, why_cpu=None))
    return LoaderWorkers(plan, samples, pool, piece_size=piece_size, held=held)


def _crop_shape(plan: Plan, samples: Ints) -> tuple[int, int, int]:
    row = samples[0] * plan.length
    return int(plan.windows.out_h[row]), int(plan.windows.out_w[row]), 3


def pieces_ahead(workers: int, lanes: int) -> int:
    """How many pieces each lane asks for ahead: enough that no worker idles while the loader waits for the slowest."""
    return math.ceil(1.5 * workers / lanes)


def pieces_held(workers: int, lanes: int) -> int:
    return (pieces_ahead(workers, lanes) + 1) * lanes


class _Piece(NamedTuple):
    """`slots` has one for each of the samples' crops. A task's key says which of those its rows are."""

    samples: Ints
    slots: Ints
    results: list[Future[TaskResult[Any]]]


class WorkerStream:
    """One pass. Each lane keeps a few pieces with the workers, and gives their samples in its own order."""

    def __init__(self, workers: LoaderWorkers, stop: threading.Event) -> None:
        self._workers, self._plan, self._stop = workers, workers.plan, stop
        self._frames = self._plan.crops["frame"].to_numpy()
        self._videos = self._plan.samples["video"].to_numpy()
        pieces = max(pieces_held(workers.pool.size, lanes) for lanes in range(1, LANES + 1))
        samples = min(pieces * workers.piece_size, len(self._videos)) + workers.held
        self._shared = SharedCrops(samples * self._plan.length, workers.shape) if _CAN_SHARE else None

    def samples(self, lanes: list[Lane]) -> Generator[Sample]:
        pieces = [map(self._submit, self._pieces(lane)) for lane in lanes]
        coming: list[deque[_Piece]] = [deque() for _ in lanes]
        try:
            for _ in range(pieces_ahead(self._workers.pool.size, len(lanes))):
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
                # The key keeps the memory open, so that its path is not reused while the task may write.
                key=(places, shared),
                video=plan.videos[int(keys[places[0]])],
                frames=self._frames[rows[places]],
                windows=plan.windows[rows[places]],
                sink=SharedSink(shared.path, slots[places]) if shared else ReturningSink(),
            )
            results.append(self._workers.pool.submit(task).future)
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
