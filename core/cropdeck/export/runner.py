"""Run an export's tasks in this process."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator

from cropdeck.crop import Cropper
from cropdeck.export.report import Progress
from cropdeck.export.task import Task, TaskResult, run_task


def run_in_line(
    tasks: Iterable[Task],
    cropper: Cropper,
    *,
    total: int,
    progress: Callable[[Progress], None] | None,
    cancel: threading.Event,
) -> Iterator[TaskResult]:
    """Do the tasks one after another, until all `total` crops are dealt with or `cancel` is set."""
    started, done = time.monotonic(), 0

    def keep_going(newly_done: int) -> bool:
        nonlocal done
        done += newly_done
        if progress and (newly_done or not done):
            seconds_left = (time.monotonic() - started) / done * (total - done) if done else None
            progress(Progress(done, total, seconds_left))
        return not cancel.is_set()

    for task in tasks:
        if not keep_going(0):
            return
        yield run_task(task, cropper, keep_going)
