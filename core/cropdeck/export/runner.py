"""Run a job's tasks."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator

from cropdeck.crop import make_cropper
from cropdeck.export.cutting import run_task
from cropdeck.export.engine_settings import EngineSettings
from cropdeck.export.report import Progress
from cropdeck.export.task import R, Task, TaskResult, Workload


def run_tasks(
    tasks: Iterable[Task[R]],
    workload: Workload,
    settings: EngineSettings,
    *,
    progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
) -> Iterator[TaskResult[R]]:
    """Results as the tasks finish, in any order. After `cancel` is set, tasks that have not begun give none.

    Settings that cannot be met fail in this call, but no task is taken until the first result is asked for.
    `progress` is called on the thread that asks.
    """
    cropper = make_cropper(settings.device)
    started, done, total = time.monotonic(), 0, workload.crops

    def keep_going(newly_done: int) -> bool:
        nonlocal done
        done += newly_done
        if progress and (newly_done or not done):
            seconds_left = (time.monotonic() - started) / done * (total - done) if done else None
            progress(Progress(done, total, seconds_left))
        return not (cancel and cancel.is_set())

    def results() -> Iterator[TaskResult[R]]:
        for task in tasks:
            if not keep_going(0):
                return
            yield run_task(task, cropper, keep_going)

    return results()
