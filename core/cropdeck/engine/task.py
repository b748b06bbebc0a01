"""One independent piece of a job: which windows to cut from which frames, and what receives the crops."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck.crop import Image, Windows
from cropdeck.errors import CropdeckError
from cropdeck.video import Video

R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

# A task ends at either size. Each is enough work to be worth a seek.
CROPS_PER_TASK = 2000
FRAMES_PER_TASK = 1000
# Tapering tasks have up to this many times more or fewer crops than usual.
_TAPER, _MIN_FRAMES_PER_TASK = 4, 50


class CuttingError(CropdeckError):
    """Decoding or cropping failed in a way that another try may not. The message is a clause that says how."""


class WorkerLostError(CuttingError):
    """A worker crashed, hung, was killed or never started."""


class InterruptedTaskError(WorkerLostError):
    """A worker was ended because of another task that it was doing. That does not count against this one."""


class Sink(ABC, Generic[R_co]):
    """Receives a task's crops. It is pickled to a worker, and holds no open file until `begin`.

    One that sets `frames_per_batch` has whole frames for its windows, and the CPU decoder gives it that many at a time.
    Only such a sink may turn `antialias` off. One that neither writes nor hands on its pictures turns `keeps_pictures`
    off, which spares NVDEC's frames the CPU's search for damage.
    """

    frames_per_batch = 0
    antialias = True
    keeps_pictures = True
    finishes_when_cancelled = False

    @property
    def takes_planes(self) -> bool:
        """Whether `prepare` may be given `Planes` in place of RGB. All its crops must have one even size."""
        return False

    @property
    def takes_device(self) -> bool:
        """Whether `prepare` may be given one DLPack array on the GPU in place of a list. Its crops have no bars."""
        return False

    def resized(self, windows: Windows) -> Windows:
        """The windows at the size that a model takes. It is asked first, where the task runs, and may load one."""
        return windows

    def begin(self) -> None:
        """Reset for a new try. After a failure or a kill, the task is done again and overwrites the last try."""

    @abstractmethod
    def prepare(self, rows: list[int], crops: list[Image]) -> Any:
        """Called on several threads at once. It may encode, and write files that hold one crop each."""

    def take(self, prepared: Any) -> None:
        """Called with each result of `prepare`, one at a time, in row order."""

    @abstractmethod
    def finish(self) -> R_co:
        """The task's result. Rows that never reached `prepare` were unreadable, or were cut off by a cancel.

        After a cancel, it is called only with `finishes_when_cancelled`.
        """

    def close(self) -> None:
        """Called last, whatever happened."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Task(Generic[R]):
    """Windows to cut from one video, with a row for each. `frames` ascends and may repeat. `key` is the caller's own.

    `rows_per_unit` of them count as one step of progress, as a clip's frames do.
    """

    key: Any
    video: Video
    frames: Ints
    windows: Windows
    sink: Sink[R]
    rows_per_unit: int = 1

    def parts(self) -> dict[str, Any]:
        """What a worker is sent with each task. A video's index grows with its length, so that is sent only once."""
        return {"frames": self.frames, "windows": self.windows, "sink": self.sink}


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskResult(Generic[R]):
    """What came of a task. `value` is the sink's result; after a cancel `done` is False, and it may be None.

    `unreadable` has the rows that gave no crop. If the video itself failed, `problem` says why, and they include
    all the rows that were still to do. `notes` say what went wrong on the way and was put right.
    """

    key: Any
    value: R | None
    done: bool
    unreadable: Ints
    problem: str | None
    decoder: str = ""
    cropper: str = ""
    cropper_reason: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Workload:
    """The size of a whole job, which decides how many workers are worth starting.

    `pixels` counts all that must be decoded, and `deep_pixels` those of 10-bit video that NVDEC can take.
    `exact` asks for exactly the preview's pixels, as a lossless format does.
    `model_bytes` is what a sink's model takes on a GPU, where one worker then does several tasks at once.
    `exported_crops` counts all of an export's crops, even those that a resume finds done. It is 0 for other jobs, which
    take the SIMD resizer only if they ask for it.
    """

    crops: int
    pixels: int
    largest_frame_pixels: int
    exact: bool
    deep_pixels: int = 0
    model_bytes: float = 0
    exported_crops: int = 0

    @classmethod
    def of(cls, parts: Iterable[tuple[Video, Ints]], *, exact: bool) -> Self:
        """From each video with the frame of each of its crops, ascending."""
        crops = pixels = deep = largest = 0
        for video, frames in parts:
            if len(frames):
                crops += len(frames)
                pixels += (own := int(_frames_to_decode(video, frames)[1].sum()) * video.width * video.height)
                deep += own * (video.pixel_format.endswith("10le") and not video.why_not_nvdec)
                largest = max(largest, video.width * video.height)
        return cls(crops=crops, pixels=pixels, largest_frame_pixels=largest, exact=exact, deep_pixels=deep)


def task_spans(
    video: Video, frames: Ints, crops_per_task: int | None = None, *, workers: int = 0, later: int = 0
) -> Iterator[slice]:
    """Split ascending frames into runs of whole keyframe groups, so that no two tasks decode the same picture.

    Given the number of `workers`, the runs taper, so that they finish together. The job has `later` crops after these.
    """
    if not len(frames):
        return
    stops, costs = _frames_to_decode(video, frames)
    spent, size = np.cumsum(costs), crops_per_task or CROPS_PER_TASK
    start = spent_before = 0

    def group_at(crops: float, decoded: float) -> int:
        by_crops, by_frames = stops.searchsorted(start + crops), spent.searchsorted(spent_before + decoded)
        return min(int(by_crops), int(by_frames), len(stops) - 1)

    while start < len(frames):
        if workers:
            share = (len(frames) - start + later) / (2 * workers)
            shortest = group_at(size / _TAPER, _MIN_FRAMES_PER_TASK)
            group = max(group_at(min(share, size * _TAPER), FRAMES_PER_TASK), shortest)
        else:
            group = group_at(size, FRAMES_PER_TASK)
        yield slice(start, int(stops[group]))
        start, spent_before = int(stops[group]), int(spent[group])


def _frames_to_decode(video: Video, frames: Ints) -> tuple[Ints, Ints]:
    """For each keyframe group that is wanted: where its rows stop, and how many of its frames must be decoded."""
    groups = np.maximum(np.searchsorted(video.seek_points, frames, side="right") - 1, 0)
    stops = np.append(np.flatnonzero(np.diff(groups)) + 1, len(frames))
    return stops, frames[stops - 1] - video.seek_points[groups[stops - 1]] + 1
