"""Keep a run in step with the person who watches it, so that it saves nothing beyond the frame on their screen."""

import math
import threading
import time
from typing import Any

from cropdeck._util.arrays import Floats
from cropdeck._util.progress import Stage

MAX_LEAD_S = 0.1
MAX_ABSENT_S = 10
WAKE_EVERY_S = 0.05


class Viewer:
    """The run calls `show` and `catch_up`, and the page calls `look`. Both count the frames shown so far.

    `gone` is set when the page has stopped looking, as after a reload.
    """

    def __init__(self, per_second: float) -> None:
        self.gone = threading.Event()
        self._interval, self._lead = 1 / per_second, math.ceil(per_second * MAX_LEAD_S)
        self._changed = threading.Condition()
        self._due = 0.0
        self._shown = self._seen = self._run_start = 0
        self._newest: dict[str, Any] = {}

    def show(self, frame: int, corners: Floats | None, stage: Stage) -> None:
        time.sleep(max(self._due - time.monotonic(), 0))
        with self._changed:
            self._wait(self._lead - 1, stage)
            self._due = time.monotonic() + self._interval
            self._shown += 1
            if not stage.cancelled:
                xyxy = None if corners is None else corners.tolist()
                self._newest = {"count": self._shown, "frame": frame, "xyxy": xyxy}
                self._changed.notify_all()

    def catch_up(self, stage: Stage) -> int | None:
        """Wait until a run's last frame is on screen. If it is stopped sooner, return how many of its frames were."""
        with self._changed:
            self._wait(0, stage)
            start, self._run_start = self._run_start, self._shown
            return max(self._seen - start, 0) if self._seen < self._shown else None

    def look(self, seen: int, wait_s: float) -> dict[str, Any]:
        """Note the `count` of the frame on screen, and return the newest one, or nothing if none comes in time."""
        with self._changed:
            self._seen = max(self._seen, seen)
            self._changed.notify_all()
            return self._newest if self._changed.wait_for(lambda: self._newest.get("count", 0) > seen, wait_s) else {}

    def _wait(self, lead: int, stage: Stage) -> None:
        deadline = time.monotonic() + MAX_ABSENT_S
        while self._shown - self._seen > lead and not stage.cancelled:
            self._changed.wait(WAKE_EVERY_S)
            if time.monotonic() > deadline:
                self.gone.set()
