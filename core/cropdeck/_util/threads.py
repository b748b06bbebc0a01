"""Reading ahead on a thread, array work on several, and limiting the threads of linear algebra."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

# More would gain little, and each keeps about 100 MB that it has used.
THREADS = min(os.cpu_count() or 1, 4)

_lock, _limit = threading.Lock(), ExitStack()
_users = 0


def read_ahead(items: Generator[T], depth: int, stop: threading.Event | None = None) -> Generator[T]:
    """The same items and errors, up to `depth` of them made early. No item may be None. Closing this closes `items`.

    The thread never waits for the consumer, so one that walks away cannot keep Python from exiting.
    Closing waits for the item in the making, so it first sets `stop`, at which a slow `items` can give up.
    """
    worker = ThreadPoolExecutor(1, "cropdeck-ahead")

    def make() -> T | None:
        return next(items, None)

    try:
        coming = deque(worker.submit(make) for _ in range(depth))
        while (item := coming.popleft().result()) is not None:
            coming.append(worker.submit(make))
            yield item
    finally:
        if stop:
            stop.set()
        worker.shutdown(cancel_futures=True)
        items.close()


def side_by_side(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The result for each item, in order. It is for work on large arrays, during which NumPy lets other threads run."""
    if min(len(items), THREADS) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(THREADS, "cropdeck-arrays") as pool:
        return list(pool.map(work, items))


def at_once(*jobs: Callable[[], R]) -> list[R]:
    """As `side_by_side`, for jobs that differ."""
    return side_by_side(lambda job: job(), jobs)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work of many small products. On a busy machine, each would wait for a thread that has lost its core.

    The limit holds for the whole process, so it is lifted when the last of several threads leaves.
    """
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            if not (_users := _users - 1):
                _limit.close()


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (SciPy has its own copy, which must be loaded to be found)

    return ThreadpoolController()
