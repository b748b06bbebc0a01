"""An export's samples as batches for a training loop, with no files."""

import math
import threading
import warnings
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import cycle, islice, takewhile
from typing import Any

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints, evenly
from cropdeck._util.display import COLUMNS, as_html, in_rows, sheet, thumbnail
from cropdeck._util.threads import read_ahead
from cropdeck._util.wording import counted
from cropdeck.crop import make_cropper
from cropdeck.crop.batcher import Batcher, make_batcher
from cropdeck.crop.settings import TensorForm
from cropdeck.errors import CropdeckError
from cropdeck.export.metadata.manifest import manifest_rows
from cropdeck.export.tasks import check_clip_memory
from cropdeck.plan.plan import EMPTY_FOLDERS, Plan
from cropdeck.training.order import in_order, shard_of, shuffled
from cropdeck.training.settings import LoaderSettings
from cropdeck.training.stream import Sample, ThreadStream
from cropdeck.training.worker_stream import WorkerStream, start_workers

MAX_SHOWN_ROWS = 4

_BATCHES_AHEAD = 2
_ROWS_AT_ONCE = 2048
# Stacking mostly waits: for copies, and for a turn on a GPU that the workers keep busy.
_STACKERS = 3

_Stream = ThreadStream | WorkerStream


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch:
    """One batch. `images` is [n, height, width, 3], or [n, frames, height, width, 3] for clips.

    It is a NumPy array, or a DALI tensor on the GPU, and supports DLPack. `labels` index `Crops.label_names`. `rows`
    are the manifest's.
    """

    images: Any
    labels: Ints
    rows: pd.DataFrame
    _form: TensorForm = field(default=TensorForm(), repr=False)
    _label_names: list[str] = field(default_factory=list, repr=False)

    def _repr_html_(self) -> str:
        images = self.images if isinstance(self.images, np.ndarray) else np.asarray(self.images.as_cpu())
        heading, is_clip = f"{images.dtype} {list(images.shape)}", images.ndim == 5
        shown = images[: MAX_SHOWN_ROWS if is_clip else MAX_SHOWN_ROWS * COLUMNS]
        shown = np.moveaxis(shown, -3, -1) if self._form.channels_first else shown
        if self._form.is_float:
            mean, std = self._form.levels()
            shown = (shown * std + mean).round().clip(0, 255).astype(np.uint8)
        names = [self._label_names[label] if self._label_names else str(label) for label in self.labels]
        if is_clip:
            places = evenly(np.arange(shown.shape[1]), COLUMNS)
            rows = [[("" if at else names[n], thumbnail(clip[at])) for at in places] for n, clip in enumerate(shown)]
            return as_html(heading, sheet(rows), self.rows)
        return as_html(heading, sheet(in_rows(list(zip(names, map(thumbnail, shown), strict=False)))), self.rows)


class Crops:
    """Batches, made afresh by each pass. `epoch` is the number of the next pass: set it to repeat a pass's order."""

    def __init__(self, plan: Plan, settings: LoaderSettings) -> None:
        self._plan = plan
        self._settings = settings
        self._samples = _subset(plan, settings.subset)
        if len(self._samples) < settings.num_shards:
            raise CropdeckError(
                f"{counted(len(self._samples), plan.settings.unit)} cannot fill {settings.num_shards} shards. "
                "Lower num_shards."
            )
        self._count = math.ceil(len(self._samples) / settings.num_shards)
        self._size_wh = _one_size(plan, self._samples)
        self._labels = np.asarray(plan.samples["folder"].cat.codes, np.int64)
        self._pool_size = max(settings.shuffle_buffer // plan.length, 1)
        check_clip_memory(plan)
        # The manifest's rows cost nearly as much for one batch as for many, which would hold the workers back.
        self._at_once = math.ceil(_ROWS_AT_ONCE / plan.length / settings.batch_size) * settings.batch_size
        held = 2 * self._pool_size * settings.shuffle + self._at_once + _STACKERS * settings.batch_size
        self._workers = start_workers(plan, self._samples, settings, held=min(held, self._count))
        self._cropper = make_cropper(settings.device)
        self.label_names: list[str] = plan.samples["folder"].cat.categories.tolist()
        self.epoch = 0
        for warning in [*_warnings(plan), *(self._workers.warnings if self._workers else [])]:
            warnings.warn(warning, stacklevel=3)

    def __len__(self) -> int:
        batches = self._count / self._settings.batch_size
        return math.floor(batches) if self._settings.drop_last else math.ceil(batches)

    def __iter__(self) -> Iterator[Batch]:
        random = np.random.default_rng([self._settings.shuffle_seed, self.epoch])
        self.epoch += 1
        stop = threading.Event()
        return read_ahead(self._batches(random, stop), _BATCHES_AHEAD, stop)

    def __repr__(self) -> str:
        counts = f"{self._count:,} {self._plan.settings.unit}s in {len(self):,} batches"
        decoder = self._workers.description if self._workers else "FFmpeg on the CPU in this process"
        cropper = f"{self._cropper.description}. {self._cropper.reason}"
        return f"<cropdeck crops: {counts}, decoded by {decoder}, cut by {cropper}>"

    def _batches(self, random: np.random.Generator, stop: threading.Event) -> Generator[Batch]:
        workers = self._workers if self._workers and self._workers.are_ours else None
        max_pictures = min(self._settings.batch_size, self._count) * self._plan.length
        batchers = [
            make_batcher(self._cropper, self._settings, self._size_wh, max_pictures, from_host=bool(workers))
            for _ in range(_STACKERS if workers else 1)
        ]
        stream = WorkerStream(workers, stop) if workers else ThreadStream(self._plan, batchers[0])
        coming: deque[Future[Batch]] = deque()
        with (
            closing(self._shard(stream, random, stop)) as samples,
            ThreadPoolExecutor(len(batchers), "cropdeck-ahead") as stackers,
        ):
            groups = self._grouped(samples, self._at_once if workers else self._settings.batch_size, stop)
            for (some, rows), batcher in zip(groups, cycle(batchers)):
                coming.append(stackers.submit(self._batch, some, rows, batcher, stream))
                if len(coming) == len(batchers):
                    yield coming.popleft().result()
            yield from (batch.result() for batch in coming)

    def _grouped(
        self, samples: Iterator[Sample], at_once: int, stop: threading.Event
    ) -> Iterator[tuple[list[Sample], pd.DataFrame]]:
        """Each batch's samples and rows."""
        size = self._settings.batch_size
        while (some := list(islice(samples, at_once))) and not stop.is_set():
            rows = manifest_rows(self._plan, np.array([sample.number for sample in some]))
            for start in range(0, len(some) - (size - 1) * self._settings.drop_last, size):
                yield some[start : start + size], rows.iloc[start : start + size].copy()

    def _shard(self, stream: _Stream, random: np.random.Generator, stop: threading.Event) -> Generator[Sample]:
        plan, settings = self._plan, self._settings
        shard = shard_of(len(self._samples), settings.shard_id, settings.num_shards)
        if settings.shuffle:
            lanes = shuffled(plan, self._samples, shard, random)
            samples = _mixed(stream.samples(lanes), self._pool_size, random, stop)
        else:
            samples = stream.samples(in_order(plan, self._samples[shard]))
        given: list[int] = []
        while True:
            before = len(given)
            with closing(samples):
                for sample in samples:
                    given.append(sample.number)
                    yield sample
            if settings.num_shards == 1 or len(given) == self._count or stop.is_set():
                return
            if len(given) == before:
                raise CropdeckError(f"Nothing in shard {settings.shard_id} can be decoded. Replace the damaged video.")
            # The other processes would wait for one that ends early, so a short shard repeats its first samples.
            samples = stream.samples(in_order(plan, np.unique(given[: self._count - len(given)])))

    def _batch(self, samples: list[Sample], rows: pd.DataFrame, batcher: Batcher, stream: _Stream) -> Batch:
        frames = [self._plan.length] if self._plan.settings.clip_length else []
        shape = [len(samples), *frames, *self._settings.shape(*self._size_wh)]
        images = batcher.stack(stream.pictures(samples), shape)
        stream.release(samples)
        labels = self._labels[[sample.number for sample in samples]]
        return Batch(images=images, labels=labels, rows=rows, _form=self._settings, _label_names=self.label_names)


def _mixed(
    samples: Generator[Sample], pool_size: int, random: np.random.Generator, stop: threading.Event
) -> Generator[Sample]:
    """Shuffle a pool at a time, while the next fills.

    Crops that were cut together share their memory, so a rolling shuffle buffer would have no bound on its size.
    """

    def pools() -> Generator[list[Sample]]:
        with closing(samples):
            while pool := list(takewhile(lambda _: not stop.is_set(), islice(samples, pool_size))):
                pool = [pool[place] for place in random.permutation(len(pool))]
                yield pool

    with closing(read_ahead(pools(), 1)) as ahead:
        for pool in ahead:
            while pool:
                yield pool.pop()


def _warnings(plan: Plan) -> list[str]:
    """Batches are in no folders."""
    return [text for text in plan.warnings if text != EMPTY_FOLDERS]


def _subset(plan: Plan, subset: str | None) -> Ints:
    if subset is None:
        return np.arange(len(plan.samples))
    if plan.settings.split is None:
        raise CropdeckError(f"There is no {subset} subset without a split. Add one, such as split='80/10/10'.")
    samples = np.flatnonzero(plan.samples["split"] == subset)
    if not len(samples):
        raise CropdeckError(" ".join([f"The {subset} split is empty.", *_warnings(plan), "Give it a larger share."]))
    return samples


def _one_size(plan: Plan, samples: Ints) -> tuple[int, int]:
    widths, heights = plan.windows.out_w[samples * plan.length], plan.windows.out_h[samples * plan.length]
    if np.ptp(widths) or np.ptp(heights):
        raise CropdeckError("A batch needs crops of one size, and native ones differ. Give a size, such as size=224.")
    return int(widths[0]), int(heights[0])
