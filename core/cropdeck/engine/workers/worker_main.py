"""The inside of a `Worker`. It reads pickles from standard input and answers with pickles on standard output."""

import ctypes
import gc
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, cast

from cropdeck.engine.cutter import Backend, Cutter
from cropdeck.engine.task import Task

_PR_SET_PDEATHSIG = 1


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":  # Elsewhere the end of the input ends it, unless it hangs with the GIL held.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    incoming, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # On Windows, loading a library such as SciPy's hangs for as long as another thread waits on standard input.
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)  # What libraries print must not fall among the replies.
    _serve(incoming, replies)


def _serve(incoming: BinaryIO, replies: BinaryIO) -> None:
    """Hand each request to its lane. The first lane starts unasked, so that a worker that stands by is ready."""
    lock, cancel = threading.Lock(), threading.Event()

    @cache
    def requests_of(lane: int) -> "queue.SimpleQueue[Any]":
        def reply(kind: str, value: object) -> None:
            message = pickle.dumps((lane, kind, value))
            with lock:
                replies.write(message)
                replies.flush()

        requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=_guarded, args=(_work, requests, reply, cancel), daemon=True).start()
        return requests

    def listen() -> None:
        requests_of(0)
        with suppress(EOFError):
            while True:
                match pickle.load(incoming):
                    case lane, "start":
                        requests_of(lane)
                    case _, "cancel":
                        cancel.set()
                    case _, load if callable(load):
                        threading.Thread(target=_load_early, args=(load,), daemon=True).start()
                    case lane, request:
                        requests_of(lane).put(request)
        os._exit(0)

    _guarded(listen)


def _work(requests: "queue.SimpleQueue[Any]", reply: Callable[[str, object], None], cancel: threading.Event) -> None:
    """One lane's tasks. It stops at the first error, since the GPU's state is then in doubt."""

    def keep_going(rows: int) -> bool:
        reply("rows", rows)
        return not cancel.is_set()

    try:
        cutter, video = Cutter(cast(Backend, sys.argv[2]), int(sys.argv[3])), None
        gc.freeze()
        gc.enable()
        reply("ready", None)
        while True:
            new_video, parts, method = requests.get()
            video = new_video or video
            assert video
            reply("result", cutter.run(Task(key=None, video=video, **parts), method, keep_going))
    except Exception as error:
        error.add_note(f"In a worker:\n{traceback.format_exc()}")
        reply("error", error)


def _load_early(load: Callable[[], object]) -> None:
    usual = gc.get_threshold()
    gc.set_threshold(0)  # As at the start, imports make many lasting objects and no garbage.
    with suppress(Exception):  # The first task meets the same failure, and reports it.
        load()
    gc.freeze()
    gc.set_threshold(*usual)


def _guarded(work: Callable[..., None], *arguments: object) -> None:
    """A failure that cannot be reported ends the process, so that nobody waits for an answer."""
    try:
        work(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
