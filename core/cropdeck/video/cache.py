"""Decoded frames near the ones that the editor asks for."""

import threading

from cachetools import LRUCache

from cropdeck.video.frame import Frame
from cropdeck.video.video import Video

# After a jump, this many frames before the target are decoded too, ready for the first steps back.
_EARLIER_AFTER_JUMP = 3
_MAX_STEP = 10


class FrameCache:
    """A video's frames by number, for any thread. It drops the least recently used to stay within `budget_bytes`."""

    def __init__(self, video: Video, *, budget_bytes: int = 250_000_000) -> None:
        self._reader = video.reader(for_screen=True)
        self._frames: LRUCache[int, Frame] = LRUCache(budget_bytes, getsizeof=lambda frame: frame.nbytes)
        self._last_asked = 0
        # Two locks, so that a cached frame never waits behind a seek.
        self._frames_lock = threading.Lock()
        self._reader_lock = threading.Lock()

    def get(self, number: int) -> Frame:
        self._reader.check_unchanged()
        is_stepping_back = 0 < self._last_asked - number <= _MAX_STEP
        self._last_asked = number
        if frame := self._find(number):
            return frame
        with self._reader_lock:
            if frame := self._find(number):
                return frame
            earlier = self._half_capacity() if is_stepping_back else _EARLIER_AFTER_JUMP
            frame = self._reader.read_with_earlier(number, earlier=earlier, keep=self._keep)
            self._keep(frame)
            return frame

    def close(self) -> None:
        with self._reader_lock, self._frames_lock:
            self._reader.close()
            self._frames.clear()

    def _find(self, number: int) -> Frame | None:
        with self._frames_lock:
            return self._frames.get(number)

    def _half_capacity(self) -> int:
        with self._frames_lock:
            return int(self._frames.maxsize * len(self._frames) // max(2 * self._frames.currsize, 1))

    def _keep(self, frame: Frame) -> None:
        with self._frames_lock:
            if frame.nbytes <= self._frames.maxsize:
                self._frames.setdefault(frame.number, frame)
