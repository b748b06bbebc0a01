"""Keep the linear algebra library to one thread."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock, _limit = threading.Lock(), ExitStack()
_users = 0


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
