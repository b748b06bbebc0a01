"""How a task is tried, wherever it runs: first as planned, then with the CPU decoder, then on the CPU alone."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Generic

import numpy as np

from cropdeck._util.progress import Stage
from cropdeck.engine.cutter import Backend, KeepGoing, Method
from cropdeck.engine.task import CuttingError, InterruptedTaskError, R, Task, TaskResult, WorkerLostError
from cropdeck.errors import CropdeckError
from cropdeck.video import Video

RunTask = Callable[[Task[R], Method, KeepGoing], TaskResult[R]]

_MAX_TRIES = 3


@dataclass(eq=False)
class PendingTask(Generic[R]):
    """A task that has no result yet, and what its tries have come to. A pool puts the result in `future`."""

    task: Task[R]
    future: Future[TaskResult[R]] = field(default_factory=Future)
    failures: list[str] = field(default_factory=list)
    rows_done: int = 0  # The furthest that any try has come.
    _units_reported: int = 0

    def report(self, stage: Stage) -> None:
        """Add the progress made since the last call to `stage`. A row counts once, however often it is tried."""
        units = self.rows_done // self.task.rows_per_unit
        if units > self._units_reported:
            stage.report(units - self._units_reported)
            self._units_reported = units


class Retrier:
    """Chooses each try's method. Once NVDEC has failed on a video, it is not used for the rest of that video."""

    def __init__(self, first: Method) -> None:
        self._first = first
        self._failed_videos: set[Video] = set()

    def try_once(self, pending: PendingTask[R], run: RunTask[R], is_wanted: Callable[[], bool]) -> TaskResult[R] | None:
        """The task's result, or None if it must be tried again. `is_wanted` is asked after each batch of rows."""

        def keep_going(rows: int) -> bool:
            pending.rows_done = max(rows, pending.rows_done)
            return is_wanted()

        task = pending.task
        try:
            result = run(task, self.method_for(pending), keep_going)
        except InterruptedTaskError:
            return None
        except CuttingError as error:
            self._failed_videos.add(task.video)
            pending.failures.append(str(error).rstrip("."))
            if len(pending.failures) < _MAX_TRIES:
                return None
            pending.rows_done = len(task.frames)
            return _given_up(task, error)
        if result.done:
            pending.rows_done = len(task.frames)
        if pending.failures:
            frames, causes = f"{task.frames[0]} to {task.frames[-1]}", "; then ".join(dict.fromkeys(pending.failures))
            result.notes.append(f"{task.video.name}: frames {frames} were done again with CPU decoding: {causes}.")
        return result

    def method_for(self, pending: PendingTask[R]) -> Method:
        first, video, sink = self._first, pending.task.video, pending.task.sink
        device: Backend = "cpu" if len(pending.failures) > 1 and first.device == "auto" else first.device
        on_cpu = replace(first, device=device, nvdec=False, nvjpeg=False)
        if first.nvjpeg and video.image_names and not sink.frames_per_batch and video not in self._failed_videos:
            return replace(on_cpu, nvjpeg=True)
        if first.nvdec and (kind := video.why_not_nvdec):
            return replace(on_cpu, why_cpu=f"NVDEC is not used for {kind}")
        if first.nvdec and video in self._failed_videos:
            return replace(on_cpu, why_cpu="after a failure with NVDEC")
        return replace(on_cpu, nvdec=first.nvdec)


def _given_up(task: Task[R], error: CuttingError) -> TaskResult[R]:
    """A task that kills every worker is left out, so that the others go on. Any other failure ends the job."""
    problem = f"Frames {task.frames[0]} to {task.frames[-1]} failed {_MAX_TRIES} times: {str(error).rstrip('.')}."
    if not isinstance(error, WorkerLostError):
        raise CropdeckError(f"{task.video.name}: {problem} Try fewer workers, or the device cpu.") from error
    with closing(task.sink):
        task.sink.begin()
        value = task.sink.finish()
    problem += " Check that the video plays there, and that memory is not short."
    return TaskResult(key=task.key, value=value, done=True, unreadable=np.arange(len(task.frames)), problem=problem)
