"""Random access: the choice between decoding on and seeking."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self

from cropdeck.errors import CropdeckError
from cropdeck.video.frame import Frame
from cropdeck.video.index import FrameIndex
from cropdeck.video.run import Run
from cropdeck.video.source import Source, fingerprint

# A seek throws away about this many frames that are already on their way through the decoder.
_SEEK_COST_FRAMES = 8


class FrameUnreadableError(CropdeckError):
    """One frame cannot be decoded exactly. The reader can still read others."""

    def __init__(self, path: Path, number: int) -> None:
        super().__init__(path, number)  # As arguments, they survive pickling between processes.
        self.path = path
        self.number = number

    def __str__(self) -> str:
        return f"Frame {self.number} of {self.path} does not decode: the file is damaged there. Use a sound copy of it."


class FrameReader:
    """Reads frames by number, for one thread at a time. Get one from `Video.reader`."""

    def __init__(self, path: Path, index: FrameIndex, *, threads: int) -> None:
        if fingerprint(path) != index.fingerprint:
            raise CropdeckError(f"{path} has changed since it was opened. Open it again.")
        self._index = index
        self._source = Source(path, threads=threads)
        self._run: Run | None = None
        self._last: Frame | None = None
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._is_closed = True
        self._last = None
        self._end_run()
        self._source.close()

    def read(self, number: int) -> Frame:
        return self._read(number, lambda other: other >= number)

    def read_many(self, sorted_numbers: Iterable[int]) -> Iterator[Frame]:
        """The frames in turn, decoding as little else as it can. After an error, call it again with the rest."""
        numbers = [int(number) for number in sorted_numbers]
        wanted = set(numbers)
        for number in numbers:
            yield self._read(number, lambda other: other in wanted or other > numbers[-1])

    def read_with_earlier(self, number: int, *, earlier: int, keep: Callable[[Frame], None]) -> Frame:
        """Read a frame, and give `keep` the frames passed on the way: among them, all of the last `earlier`."""
        return self._read(number, lambda other: other >= number - earlier, keep)

    def _read(
        self, number: int, is_needed: Callable[[int], bool], keep: Callable[[Frame], None] | None = None
    ) -> Frame:
        path, count = self._source.path, len(self._index.frame_packets)
        if self._is_closed:
            raise CropdeckError(f"{path} has been closed. Open it again.")
        if not 0 <= number < count:
            raise CropdeckError(f"{path} has no frame {number}. Its frames are 0 to {count - 1}.")
        if self._last is not None and self._last.number == number:
            return self._last

        run, start = self._run, self._index.seek_point_for(number)
        if run is None or not start - _SEEK_COST_FRAMES <= run.next_number <= number or number in run.skipped:
            run = self._start_run(start)
        frame = self._decode_to(run, number, is_needed, keep)
        if frame is None and run.has_bad_start and run.start == start:
            # The keyframe may be a false one, which decodes well from the one before.
            run = self._start_run(self._index.seek_point_for(start - 1))
            frame = self._decode_to(run, number, lambda other: True, keep)
        elif run.may_hide_loss:
            frame = self._decode_to(self._start_run(start), number, lambda other: True, keep)
        if frame is None:
            raise FrameUnreadableError(path, int(number))
        self._last = frame
        return frame

    def _decode_to(
        self, run: Run, target: int, is_needed: Callable[[int], bool], keep: Callable[[Frame], None] | None
    ) -> Frame | None:
        run.is_needed = is_needed
        try:
            while not run.may_hide_loss:
                number, picture = run.advance()
                if number == target:
                    return None if picture is None else Frame(number, picture, self._index.layout)
                if keep and picture is not None and not run.may_hide_loss:
                    keep(Frame(number, picture, self._index.layout))
        except BaseException:
            self._end_run()  # An interrupted run cannot go on.
            raise
        return None

    def _start_run(self, start: int) -> Run:
        self._end_run()
        self._run = Run(self._source, self._index, start)
        return self._run

    def _end_run(self) -> None:
        if self._run is not None:
            self._run.close()
            self._run = None
