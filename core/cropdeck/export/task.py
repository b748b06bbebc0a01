"""One independent piece of an export, and the one function that does it wherever it runs."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
from pandas.api.extensions import ExtensionArray

from cropdeck.crop import Cropper, Image, Windows, encode_image
from cropdeck.errors import CropdeckError
from cropdeck.export.folder import explained_write_errors
from cropdeck.export.settings import ExportSettings
from cropdeck.video import FrameReader, FrameUnreadableError, Video

_BATCH_CROPS = 64
_BATCH_BYTES = 48_000_000
# Asking starts again after each unreadable frame, so it must not cost more in a longer task.
_ROWS_ASKED_AT_ONCE = 1000
_WRITERS = min(os.cpu_count() or 1, 4)


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    """Consecutive rows of a plan, from one video and in frame order. It pickles, and needs nothing else."""

    video: Video
    first_row: int
    frames: npt.NDArray[np.int64]
    windows: Windows
    paths: ExtensionArray
    out: Path
    settings: ExportSettings


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskResult:
    """Rows of the plan: those whose files are written, and those whose frames could not be read.

    If the video itself failed, `problem` says why, and `skipped` has the rows that were still to do.
    """

    written: npt.NDArray[np.int64]
    unreadable: npt.NDArray[np.int64]
    skipped: npt.NDArray[np.int64]
    problem: str | None


def run_task(task: Task, cropper: Cropper, keep_going: Callable[[int], bool]) -> TaskResult:
    """Decode and crop here while threads encode and write.

    `keep_going` is told how many more crops each batch has dealt with, and stops the task by returning False.
    """
    written, reading = np.zeros(len(task.frames), np.bool_), _Reading(task)
    writes: deque[Future[None]] = deque()
    told = 0
    with ThreadPoolExecutor(_WRITERS, "cropdeck-writer") as writers, closing(reading.pictures()) as pictures:
        for rows, frames in _batches(pictures, task.windows):
            crops = cropper.crop(frames, task.windows[rows])
            writes.append(writers.submit(_write, crops, [task.out / path for path in task.paths[rows]], task.settings))
            written[rows] = True
            if len(writes) > _WRITERS:
                writes.popleft().result()
            newly, told = rows[-1] + 1 - told, rows[-1] + 1
            if not keep_going(newly):
                break
        else:
            keep_going(len(task.frames) - told)
        for write in writes:
            write.result()
    return TaskResult(
        written=task.first_row + np.flatnonzero(written),
        unreadable=task.first_row + np.flatnonzero(reading.unreadable),
        skipped=task.first_row + np.arange(reading.row if reading.problem else len(written), len(written)),
        problem=reading.problem,
    )


class _Reading:
    """Keeps a video's failures apart from those of the cropper and the disk, which end the whole export."""

    def __init__(self, task: Task) -> None:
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


def _write(crops: list[Image], paths: list[Path], settings: ExportSettings) -> None:
    for crop, path in zip(crops, paths, strict=True):
        encoded = encode_image(crop, settings.format, settings.quality)
        with explained_write_errors(path), path.open("xb") as file:
            file.write(encoded)
