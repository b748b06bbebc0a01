"""Long work, each piece on a thread of its own, so that it outlives a reload and every browser tab sees it."""

import contextvars
import logging
import secrets
import threading
import time
from collections.abc import Callable
from typing import Any

from cropdeck import CropdeckError
from cropdeck._util.progress import Progress, watching
from cropdeck.errors import CancelledError
from cropdeck_ui.wording import for_page

MAX_FINISHED = 20
MAX_QUIET_S = 3
# How long a request about a job waits for news.
WAIT_S = 0.25


class Job:
    """`kind` names the work for people, as in "Linking". It ends with a `result` or a `failure`, or `cancelled`."""

    def __init__(self, kind: str, work: Callable[[], Any], *, quiet: bool = False) -> None:
        self.id = secrets.token_hex(8)
        self.kind = kind
        self.quiet = quiet
        self._started = time.monotonic()
        self.progress = Progress(0, 0, None)
        self.cancel = threading.Event()
        self.result: Any = None
        self.failure: str | None = None
        self.cancelled = False
        # The work is confined to the same folders as the request that started it.
        self._thread = threading.Thread(
            target=contextvars.copy_context().run, args=(self._run, work), name=kind, daemon=True
        )
        self._thread.start()

    def is_running(self, wait_s: float | None = 0) -> bool:
        """Whether it is still running after waiting for it this long; None waits to the end."""
        self._thread.join(wait_s)
        return self._thread.is_alive()

    def plain(self) -> dict[str, Any]:
        """For JSON, without the result."""
        running, progress = self.is_running(), self.progress
        return {
            "id": self.id,
            "kind": self.kind,
            "running": running,
            "quiet": self.quiet and time.monotonic() - self._started < MAX_QUIET_S,
            "stage": progress.stage,
            "done": int(progress.done),
            "total": int(progress.total),
            "unit": progress.unit,
            "secondsLeft": progress.seconds_left,
            "stopping": self.cancel.is_set(),
            "cancelled": self.cancelled,
            "failure": self.failure,
        }

    def _run(self, work: Callable[[], Any]) -> None:
        try:
            with watching(lambda progress: setattr(self, "progress", progress), self.cancel):
                self.result = work()
        except CancelledError:
            self.cancelled = True
        except (CropdeckError, OSError) as error:
            self.failure = for_page(str(error))
        except Exception:
            logging.getLogger(__name__).exception("%s failed", self.kind)
            self.failure = f"{self.kind} failed unexpectedly. The terminal has the details."


class Jobs:
    """The running jobs and the last few that ended."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._alone: Job | None = None
        self._lock = threading.Lock()

    def start(self, kind: str, work: Callable[[], Any], *, alone: bool = False, quiet: bool = False) -> Job:
        """Start `work`, whose stages become the job's progress. One job of a kind runs at a time.

        A job that is `alone` runs beside no other, as it replaces the project that they work on. A `quiet` one,
        which nobody asked for, gives way to it, and is shown only if it takes long.
        """
        with self._lock:
            for other in self.running():
                if alone and other.quiet:
                    other.cancel.set()
                    other.is_running(wait_s=None)
            running = self.running()
            for other in running:
                if alone or other is self._alone or other.kind == kind:
                    raise CropdeckError(f"{other.kind} is still under way. Wait for it, or cancel it, and try again.")
            job = Job(kind, work, quiet=quiet)
            self._jobs = [*[other for other in self._jobs if other not in running][-MAX_FINISHED:], *running, job]
            self._alone = job if alone else None
        return job

    def get(self, job_id: str) -> Job:
        for job in self._jobs:
            if job.id == job_id:
                return job
        raise CropdeckError("The server was restarted while it worked. Check the result, and try again if need be.")

    def all(self) -> list[Job]:
        return self._jobs

    def running(self) -> list[Job]:
        return [job for job in self._jobs if job.is_running()]

    def close(self) -> None:
        """Cancel every job, and wait for it."""
        for job in self._jobs:
            job.cancel.set()
        for job in self._jobs:
            job.is_running(wait_s=None)
