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
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    cancel = threading.Event()
    threading.Thread(target=_listen, args=(incoming, requests, cancel), daemon=True).start()

    def reply(kind: str, value: object) -> None:
        replies.write(pickle.dumps((kind, value)))
        replies.flush()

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
    os._exit(1)  # After any error the GPU's state is in doubt.


def _listen(incoming: BinaryIO, requests: "queue.SimpleQueue[Any]", cancel: threading.Event) -> None:
    try:
        while True:
            if (request := pickle.load(incoming)) is None:
                cancel.set()
            else:
                requests.put(request)
    except EOFError:
        os._exit(0)
    except Exception:
        traceback.print_exc()
        os._exit(1)
