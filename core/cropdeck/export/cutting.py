"""The one function that does a task, wherever it runs."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any

import numpy as np

from cropdeck.crop import Cropper, Image, Windows
from cropdeck.errors import CropdeckError
from cropdeck.export.task import R, Task, TaskResult
from cropdeck.video import FrameReader, FrameUnreadableError

_BATCH_CROPS = 64
_BATCH_BYTES = 48_000_000
# Asking starts again after each unreadable frame, so it must not cost more in a longer task.
_ROWS_ASKED_AT_ONCE = 1000
_WRITERS = min(os.cpu_count() or 1, 4)


def run_task(task: Task[R], cropper: Cropper, keep_going: Callable[[int], bool]) -> TaskResult[R]:
    """Decode and crop here while threads encode and write."""
    reading, sink = _Reading(task), task.sink
    writes: deque[Future[Any]] = deque()
    told, done = 0, False
    with closing(sink):
        sink.begin()
        with ThreadPoolExecutor(_WRITERS, "cropdeck-writer") as writers, closing(reading.pictures()) as pictures:
            for rows, frames in _batches(pictures, task.windows):
                writes.append(writers.submit(sink.prepare, rows, cropper.crop(frames, task.windows[rows])))
                if len(writes) > _WRITERS:
                    sink.take(writes.popleft().result())
                newly, told = rows[-1] + 1 - told, rows[-1] + 1
                if not keep_going(newly) and told < len(task.frames):
                    break
            else:
                done = True
                keep_going(len(task.frames) - told)
            for write in writes:
                sink.take(write.result())
        value = sink.finish() if done else None
    return TaskResult(
        key=task.key,
        value=value,
        done=done,
        unreadable=np.flatnonzero(reading.unreadable),
        problem=reading.problem,
        decoder="FFmpeg on the CPU",
        cropper=cropper.description,
        cropper_reason=cropper.reason,
    )


class _Reading:
    """Keeps a video's failures apart from those of the cropper and the disk, which end the whole export."""

    def __init__(self, task: Task[Any]) -> None:
        self._task = task
        self.row = 0
        self.unreadable = np.zeros(len(task.frames), np.bool_)
        self.problem: str | None = None

    def pictures(self) -> Generator[tuple[int, Image]]:
        """Each row that can be read, with its frame's pixels."""
        try:
            with self._task.video.reader() as reader:
                while self.row < len(self._task.frames):
                    yield from self._until_unreadable(reader)
        except CropdeckError as error:
            self.problem = str(error)
            self.unreadable[self.row :] = True

    def _until_unreadable(self, reader: FrameReader) -> Iterator[tuple[int, Image]]:
        frames = self._task.frames
        try:
            for frame in reader.read_many(np.unique(frames[self.row : self.row + _ROWS_ASKED_AT_ONCE]).tolist()):
                rgb = frame.rgb()
                while self.row < len(frames) and frames[self.row] == frame.number:
                    yield self.row, rgb
                    self.row += 1
        except FrameUnreadableError:
            stop = int(np.searchsorted(frames, frames[self.row], side="right"))
            self.unreadable[self.row : stop] = True
            self.row = stop


def _batches(pictures: Iterable[tuple[int, Image]], windows: Windows) -> Iterator[tuple[list[int], list[Image]]]:
    """Gather rows until there are enough for the cropper, or their frames and crops take enough memory."""
    rows: list[int] = []
    frames: list[Image] = []
    held = 0
    for row, frame in pictures:
        held += int(windows.out_w[row] * windows.out_h[row]) * 3
        if not frames or frame is not frames[-1]:
            held += frame.nbytes
        rows.append(row)
        frames.append(frame)
        if len(rows) == _BATCH_CROPS or held >= _BATCH_BYTES:
            yield rows, frames
            rows, frames, held = [], [], 0
    if rows:
        yield rows, frames
