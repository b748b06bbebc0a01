"""A process that does tasks, so that a crash or a hang in a driver costs one task and not the export."""

import pickle
import queue
import signal
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

from cropdeck.engine.cutter import Backend, KeepGoing, Method
from cropdeck.engine.task import InterruptedTaskError, R, Task, TaskResult, WorkerLostError, Workload
from cropdeck.engine.workers.process import Process, discard, launch
from cropdeck.video import Video

# A worker has hung if it is silent for this long, plus the time that a slow decoder would need for its whole task.
PATIENCE_S = 60.0
_SLOW_PIXELS_PER_SECOND = 20e6
_STARTING_S = 180.0
_STOPPING_S = 5.0
_POLL_S = 0.05


class Worker:
    """A handle on a worker process, which does one task at a time for it. Use each handle on one thread.

    Its first start takes over `standing_by`, which was launched ahead of the job.
    """

    def __init__(
        self, *, device: Backend, cores: int, gpu: int | None = None, standing_by: Process | None = None
    ) -> None:
        self._home, self._lane = _Home(partial(launch, device, cores, gpu), standing_by, is_on_gpu=gpu is not None), 0
        self._link: _Link | None = None
        self._video: Video | None = None
        self._is_busy = False

    @classmethod
    def lanes(cls, count: int, **options: Any) -> list[Self]:
        """Handles that share one process, in which each has a thread. A failure of one interrupts the others' tasks."""
        workers = [cls(**options) for _ in range(count)]
        home = workers[0]._home
        home.launch = partial(home.launch, has_lanes=True)
        for lane, worker in enumerate(workers):
            worker._home, worker._lane = home, lane
        return workers

    def start(self, is_wanted: Callable[[], bool]) -> None:
        """Return when it is ready for a task, or is no longer wanted."""
        try:
            self._link = self._home.join(self._lane)
        except OSError as error:
            raise WorkerLostError(f"a worker could not start ({error.strerror})") from error
        self._video, self._is_busy = None, False
        self._send("start")
        deadline = time.monotonic() + _STARTING_S
        with suppress(InterruptedTaskError):  # Its first task meets that too, and it is started again.
            while is_wanted():
                if reply := self._reply(deadline):
                    if reply[0] == "error":
                        raise WorkerLostError(f"a worker could not start ({str(reply[1]).rstrip('.')})")
                    return

    def run(self, task: Task[R], method: Method, keep_going: KeepGoing) -> TaskResult[R]:
        video, self._video = None if task.video is self._video else task.video, task.video
        self._is_busy = True
        self._send((video, task.parts(), method))
        patience_s = PATIENCE_S + Workload.of([(task.video, task.frames)], exact=False).pixels / _SLOW_PIXELS_PER_SECOND
        deadline, rows, is_stopping = time.monotonic() + patience_s, 0, False
        while True:
            match self._reply(deadline):
                case "rows", rows:
                    deadline = deadline if is_stopping else time.monotonic() + patience_s
                case "result", result:
                    self._is_busy = False
                    finished: TaskResult[R] = replace(result, key=task.key)
                    return finished
                case "error", error:
                    raise error
            if not keep_going(rows) and not is_stopping:
                self._send("cancel")
                deadline, is_stopping = time.monotonic() + _STOPPING_S, True

    def close(self) -> None:
        link, self._link = self._link, None
        self._home.leave(link, self._lane, is_busy=self._is_busy)

    def _send(self, request: object) -> None:
        assert self._link
        self._link.send(pickle.dumps((self._lane, request)))

    def _reply(self, deadline: float) -> tuple[str, Any] | None:
        assert self._link
        was_lost = self._link.loss  # Read first, so that no reply that came before the loss is missed.
        try:
            return self._link.replies[self._lane].get(timeout=0 if was_lost else _POLL_S)
        except queue.Empty:
            if was_lost:
                raise copy(was_lost) from None
            if time.monotonic() > deadline:
                raise WorkerLostError("a worker stopped answering") from None
            return None


class _Home:
    """Keeps one process running for the handles that share it."""

    def __init__(self, launch: Callable[..., Process], standing_by: Process | None, *, is_on_gpu: bool) -> None:
        self.launch, self._standing_by, self._is_on_gpu = launch, standing_by, is_on_gpu
        self._lock = threading.Lock()
        self._link: _Link | None = None

    def join(self, lane: int) -> "_Link":
        with self._lock:
            if not self._link or self._link.is_ended or self._link.loss:
                standing_by, self._standing_by = self._standing_by, None
                self._link = _Link(lambda: standing_by or self.launch())
            self._link.lanes.add(lane)
            return self._link

    def leave(self, link: "_Link | None", lane: int, *, is_busy: bool) -> None:
        """The last to leave ends the process. So does one that leaves in the middle of a task."""
        with self._lock:
            if self._standing_by:
                discard(self._standing_by)
                self._standing_by = None
            if link:
                link.lanes.discard(lane)
                if is_busy or not link.lanes:
                    # The driver takes a while to let go of an idle process, which can write nothing meanwhile.
                    link.end(wait=is_busy or not self._is_on_gpu)


class _Link:
    """A running process and its pipes. `loss` is set once it is gone, and is the error for the tasks that it had."""

    def __init__(self, launch: Callable[[], Process]) -> None:
        # Writing to a hung process would block. On Linux the process dies with this thread, which outlasts any lane's.
        self._sender = ThreadPoolExecutor(1, "cropdeck-sender")
        self._process = self._sender.submit(launch).result()
        self.lanes: set[int] = set()
        self.replies: defaultdict[int, queue.SimpleQueue[tuple[str, Any]]] = defaultdict(queue.SimpleQueue)
        self.loss: WorkerLostError | None = None
        self.is_ended = False
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message: bytes) -> None:
        assert self._process.stdin
        with suppress(RuntimeError):  # Another lane has ended the process.
            self._sender.submit(self._process.stdin.write, message)
            self._sender.submit(self._process.stdin.flush)

    def end(self, *, wait: bool) -> None:
        assert self._process.stdin
        self.is_ended = True
        self._process.kill()  # Between tasks it holds nothing that needs saving.
        if wait:
            self._process.wait()
        else:
            threading.Thread(target=self._process.wait, name="cropdeck-reaper", daemon=False).start()
        self._sender.shutdown()
        with suppress(OSError):
            self._process.stdin.close()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, suppress(Exception):  # A dying process may leave any part of a message.
            while True:
                lane, kind, value = pickle.load(pipe)
                self.replies[lane].put((kind, value))
                del value  # An idle worker must not keep its last result alive.
        self.loss = InterruptedTaskError() if self.is_ended else WorkerLostError(f"a worker {self._ending()}")

    def _ending(self) -> str:
        try:
            status = self._process.wait(_STOPPING_S)
        except subprocess.TimeoutExpired:
            return "stopped answering"
        return f"died ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
