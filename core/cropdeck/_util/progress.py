"""Progress and cancelling. Long work reports through `Stage`, and whoever runs it listens with `watching`.

The listener belongs to the calling thread, so the layers between the two pass nothing along.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import TypeVar

from cropdeck.errors import CancelledError

T = TypeVar("T")
R = TypeVar("R")

_POLL_S = 0.1


@dataclass(frozen=True)
class Progress:
    """How far one stage of a job is.

    Attributes:
        done: How many of `total` are dealt with.
        total: The size of the stage, or 0 if it is not known.
        seconds_left: For this stage. None until there is a rate to go by.
        stage: What is being done, such as "Indexing videos".
        unit: What is counted, in the singular.
    """

    done: int
    total: int
    seconds_left: float | None
    stage: str = ""
    unit: str = ""


Listener = Callable[[Progress], None]

_watchers: ContextVar[tuple[tuple[Listener | None, threading.Event | None], ...]] = ContextVar("watchers", default=())


@contextmanager
def watching(progress: Listener | None = None, cancel: threading.Event | None = None) -> Iterator[None]:
    """In the block, every stage reports to `progress` too, and stops once `cancel` is set."""
    token = _watchers.set((*_watchers.get(), (progress, cancel)))
    try:
        yield
    finally:
        _watchers.reset(token)


def has_listener() -> bool:
    return any(listener for listener, _ in _watchers.get())


class Stage:
    """One step of long work. `done` is what an earlier run left finished, which does not count toward the rate."""

    def __init__(self, name: str, total: int = 0, unit: str = "", *, done: int = 0) -> None:
        self.name, self.total, self.unit = name, total, unit
        self.done = self._done_before = done
        self._watchers = _watchers.get()
        self._started = time.monotonic()
        self.report(0)

    @property
    def cancelled(self) -> bool:
        return any(cancel and cancel.is_set() for _, cancel in self._watchers)

    def report(self, count: int = 1) -> None:
        """Count this many more as done. For work that stops by itself when `cancelled`."""
        self.done += count
        made = self.done - self._done_before
        left = (time.monotonic() - self._started) / made * (self.total - self.done) if made and self.total else None
        for listener, _ in self._watchers:
            if listener:
                listener(Progress(self.done, self.total, left, self.name, self.unit))

    def advance(self, count: int = 1) -> None:
        """As `report`, and raise CancelledError if the user has cancelled."""
        self.report(count)
        if self.cancelled:
            raise CancelledError("Cancelled. Nothing was changed.")


def tracked(items: Sequence[T], name: str, unit: str) -> Iterator[T]:
    """Go through `items` as one stage."""
    stage = Stage(name, len(items), unit)
    for item in items:
        yield item
        stage.advance()


def in_threads(work: Callable[[T], R], items: Sequence[T], stage: Stage, threads: int) -> list[R]:
    """The result for each item, which counts as one of `stage`. Of several, their own stages report to nobody."""
    if len(items) == 1:
        results = [work(items[0])]
        stage.advance()
        return results
    stop, results = threading.Event(), []

    def quietly(item: T) -> R:
        _watchers.set(((None, stop),))
        return work(item)

    pool = ThreadPoolExecutor(threads, "cropdeck-each")
    try:
        for future in [pool.submit(copy_context().run, quietly, item) for item in items]:
            while wait([future], _POLL_S).not_done:
                stage.advance(0)
            results.append(future.result())
            stage.advance()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    return results
