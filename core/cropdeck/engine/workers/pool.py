"""Shares tasks among workers, here or on a cluster, and replaces those that fail."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from cropdeck.engine.capacity import usable_cores
from cropdeck.engine.cutter import Cutter, KeepGoing, Method
from cropdeck.engine.retry import PendingTask, Retrier, RunTask
from cropdeck.engine.task import R, Task, TaskResult, WorkerLostError
from cropdeck.errors import CropdeckError


class WorkerHandle(Protocol):
    """A process that does one task at a time. After `close` it can be started again."""

    def start(self, is_wanted: Callable[[], bool]) -> None: ...

    def run(self, task: Task[R], method: Method, keep_going: KeepGoing) -> TaskResult[R]: ...

    def close(self) -> None: ...


class Pool:
    """Starts the workers at once, each driven by a thread, and gives them tasks in the order submitted.

    If no worker can start, the last of those threads does the tasks itself. On Ray they fail instead.
    """

    def __init__(self, workers: Sequence[WorkerHandle], method: Method, *, on_ray: bool = False) -> None:
        self.size, self.method = len(workers), method
        self._on_ray = on_ray
        self._retrier = Retrier(method)
        self._changed = threading.Condition()
        self._waiting: deque[PendingTask[Any]] = deque()
        self._notes: list[str] = []  # They go out with the next result.
        self._active = len(workers)
        self._is_draining = self._is_stopped = False
        self._on_cpu = workers[::2] if method.beside_cpu else ()
        self._threads = [threading.Thread(target=self._drive, args=(worker,), daemon=True) for worker in workers]
        for thread in self._threads:
            thread.start()

    def submit(self, task: Task[R]) -> PendingTask[R]:
        self._enqueue(pending := PendingTask(task))
        return pending

    def drain(self) -> None:
        """Say that no more tasks will come. Ending a process on a GPU is slow, so all but one then end when idle."""
        with self._changed:
            self._is_draining = True
            self._changed.notify_all()

    def stop(self) -> None:
        """Cut the running tasks short and end the workers, without waiting. Tasks that wait get no result."""
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()

    def close(self) -> None:
        """As `stop`, and wait until no worker can write any more."""
        self.stop()
        for thread in self._threads:
            thread.join()

    def _drive(self, worker: WorkerHandle) -> None:
        try:
            if why := self._feed(worker):
                self._go_on_without_worker(why)
        except Exception as error:  # The caller meets it in the result of a task.
            while pending := self._next():
                if _claim(pending):
                    pending.future.set_exception(error)

    def _feed(self, worker: WorkerHandle) -> str | None:
        """Give a worker tasks, and start it again after each failure. If it cannot start, return why."""
        try:
            worker.start(self._is_wanted)
            while pending := self._next():
                is_sound = self._try(pending, self._retrier, partial(self._run, worker))
                del pending  # An idle thread must not keep its last task's memory alive.
                if not is_sound and self._is_wanted():
                    worker.close()
                    worker.start(self._is_wanted)
        except WorkerLostError as error:
            return str(error)
        finally:
            worker.close()
        return None

    def _go_on_without_worker(self, why: str) -> None:
        with self._changed:
            if self._active > 1:
                self._active -= 1
                self._notes.append(f"Fewer workers ran, because {why}.")
                return
            self._notes = [f"The work was done in one process, because {why}."]
        if self._on_ray:
            raise CropdeckError(f"Ray could not do the work: {why}. Install the same Cropdeck on every node.")
        method = self.method
        if method.nvdec:
            method = replace(method, nvdec=False, nvjpeg=False, why_cpu="no worker could start")
        retrier = Retrier(method)
        with closing(Cutter(method.device, usable_cores())) as cutter:
            while pending := self._next():
                self._try(pending, retrier, cutter.run)
                del pending

    def _try(self, pending: PendingTask[R], retrier: Retrier, run: RunTask[R]) -> bool:
        """Try a task once, and settle its future or queue it again. Returns False if the try failed."""
        if not _claim(pending):
            return True
        failures = len(pending.failures)
        try:
            result = retrier.try_once(pending, run, self._is_wanted)
        except Exception as error:
            pending.future.set_exception(error)
            return False
        if result is None:
            self._enqueue(pending)
            return False
        with self._changed:
            result.notes.extend(dict.fromkeys(self._notes))
            self._notes = []
        pending.future.set_result(result)
        return len(pending.failures) == failures

    def _run(self, worker: WorkerHandle, task: Task[R], method: Method, keep_going: KeepGoing) -> TaskResult[R]:
        try:
            if method.nvdec and worker in self._on_cpu and task.video.is_exact_on_nvdec:
                result = worker.run(task, replace(method, nvdec=False), keep_going)
                # NVDEC would have patched such frames, and a result must not depend on which worker was free.
                if not (result.done and len(result.unreadable)):
                    return result
            return worker.run(task, method, keep_going)
        except Exception:
            worker.close()  # Before the task's next try, so that two never write at once.
            raise

    def _enqueue(self, pending: PendingTask[R]) -> None:
        with self._changed:
            self._waiting.append(pending)
            self._changed.notify()

    def _next(self) -> PendingTask[Any] | None:
        """Wait for a task. None tells the calling thread to end."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._is_stopped or self._waiting or (self._is_draining and self._active > 1)
            )
            if self._waiting and not self._is_stopped:
                return self._waiting.popleft()
            self._active -= 1
            return None

    def _is_wanted(self) -> bool:
        return not self._is_stopped


def _claim(pending: PendingTask[R]) -> bool:
    """Mark a task as running, unless the caller has cancelled its future."""
    return pending.future.running() or pending.future.set_running_or_notify_cancel()
