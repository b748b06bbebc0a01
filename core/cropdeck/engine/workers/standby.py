"""Workers that start before their job is known, since CUDA, DALI and models take seconds to load.

The command line imports this before anything slow, so it must not import NumPy or PyAV.
"""

import pickle
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from cropdeck._util import cuda
from cropdeck.engine.capacity import Machine, cores_each, gpu_places
from cropdeck.engine.workers.process import Process, discard, launch
from cropdeck.errors import CropdeckError

# They hold memory on the GPU, which a training run may want.
MAX_IDLE_S = 120.0


class Standby:
    """Waiting processes, and the `machine` as it was before they took their memory. That is None without a GPU."""

    def __init__(self, frame_pixels: int) -> None:
        self.machine: Machine | None = None
        self.deadline = time.monotonic() + MAX_IDLE_S
        self._waiting: list[tuple[int | None, Process]] = []
        self._launched, self._closed = threading.Event(), threading.Event()
        threading.Thread(target=self._keep, args=(frame_pixels,), name="cropdeck-standby", daemon=True).start()

    def __len__(self) -> int:
        self._launched.wait()
        return len(self._waiting)

    def claim(self, gpu: int | None) -> Process | None:
        """A living process on this GPU, which the caller must end."""
        for place, process in self._waiting:
            if place == gpu and process.poll() is None:
                self._waiting.remove((place, process))
                return process
        return None

    def close(self) -> None:
        """End those that nobody claimed."""
        self._launched.wait()
        waiting, self._waiting = self._waiting, []
        discard(*(process for _, process in waiting))
        self._closed.set()

    def _keep(self, frame_pixels: int) -> None:
        global _current
        try:
            with suppress(CropdeckError, OSError):  # The job meets the same failure, and reports it.
                self.machine = Machine.here(len(cuda.gpu_names()))
                places = gpu_places(self.machine, frame_pixels)
                for gpu in places:
                    self._waiting.append((gpu, launch("auto", cores_each(self.machine, len(places)), gpu)))
            processes = [process for _, process in self._waiting]
        finally:
            self._launched.set()
        while not self._closed.wait(max(self.deadline - time.monotonic(), 0.1)):
            with _lock:
                if _current is self and time.monotonic() >= self.deadline:
                    _current = None
                    self.close()
        for process in processes:
            process.wait()  # They would die with this thread.


_lock = threading.Lock()
_current: Standby | None = None


def prepare(frame_pixels: int = 1920 * 1080) -> None:
    """Have workers ready for the next job. It returns at once, and needs no GPU."""
    global _current
    with _lock:
        if _current is None:
            _current = Standby(frame_pixels)
        _current.deadline = time.monotonic() + MAX_IDLE_S


def take() -> Standby | None:
    """The waiting workers, if there are any. The caller must close them."""
    global _current
    with _lock:
        taken, _current = _current, None
    if taken is not None and not len(taken):
        taken.close()
    return taken or None


def dismiss() -> None:
    if taken := take():
        taken.close()


_for_model: ContextVar[Process | None] = ContextVar("for_model", default=None)


@contextmanager
def loading_model(load: Callable[[], object]) -> Iterator[None]:
    """Have a worker on the first GPU call `load` now, for a model's job that this thread starts later in the block."""
    with suppress(OSError):  # The job meets the same failure, and reports it.
        _for_model.set(process := launch("auto", 2, 0, has_lanes=True))
        assert process.stdin
        process.stdin.write(pickle.dumps((0, load)))
        process.stdin.flush()
    try:
        yield
    finally:
        dismiss_model()


def take_model() -> Process | None:
    """The worker that is loading a model, if there is one. The caller must end it."""
    process = _for_model.get()
    _for_model.set(None)
    return process


def dismiss_model() -> None:
    if process := take_model():
        discard(process)
