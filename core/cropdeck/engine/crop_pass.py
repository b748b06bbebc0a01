"""The one loop that decodes frames and cuts windows from them, for exports, training, estimates and tiles."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Any, TypeVar

import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck._util.threads import read_ahead
from cropdeck.crop import Windows
from cropdeck.errors import CropdeckError
from cropdeck.video import Frame, FrameReader, FrameUnreadableError, Video

C = TypeVar("C")

# The list of wanted frames is made again after each unreadable one, so its length is bounded.
_ROWS_ASKED_AT_ONCE = 1000


class KeptReader:
    """One decoder, kept open while passes ask for the same video."""

    def __init__(self, open_reader: Callable[[Video], FrameReader] = Video.reader) -> None:
        self._open = open_reader
        self._kept: tuple[Video, FrameReader] | None = None

    def of(self, video: Video) -> FrameReader:
        if self._kept is None or self._kept[0] is not video:
            self.close()
            self._kept = video, self._open(video)
        return self._kept[1]

    def close(self) -> None:
        kept, self._kept = self._kept, None
        if kept:
            kept[1].close()


class CropPass:
    """One pass over a video, with a row for each crop. `frames` ascends and may repeat.

    The video's failures are recorded, not raised: `unreadable` marks the rows that gave no crop, and `errors` says why
    by frame. If the video as a whole failed, `problem` says why, and all the rows still to do are marked.
    """

    def __init__(self, video: Video, frames: Ints, windows: Windows, readers: KeptReader) -> None:
        self._video, self._frames, self._windows, self._readers = video, frames, windows, readers
        self.unreadable = np.zeros(len(frames), np.bool_)
        self.errors: dict[int, str] = {}
        self.problem: str | None = None

    def crops(
        self,
        crop: Callable[[list[Any], Windows], list[C]],
        *,
        convert: Callable[[Frame], Any] = Frame.rgb,
        max_rows: int = 64,
        max_bytes: int = 48_000_000,
        by_frame: bool = False,
        ahead: int = 0,
    ) -> Generator[tuple[list[int], list[C]]]:
        """Batches of rows, each with what `crop` makes of their converted pictures and their windows.

        A batch ends at `max_rows`, when its pictures, windows and crops take `max_bytes`, and with `by_frame` after
        each frame. `ahead` batches are decoded early, on another thread.
        """
        batches = self._batches(convert, max_rows, max_bytes, by_frame)
        with closing(read_ahead(batches, ahead) if ahead else batches) as decoded:
            for rows, pictures in decoded:
                yield rows, crop(pictures, self._windows[rows])

    def _batches(
        self, convert: Callable[[Frame], Any], max_rows: int, max_bytes: int, by_frame: bool
    ) -> Generator[tuple[list[int], list[Any]]]:
        windows = self._windows
        row_bytes = (3 * (windows.w * windows.h + windows.out_w * windows.out_h)).tolist()
        rows: list[int] = []
        pictures: list[Any] = []
        held = 0
        for of_frame, picture in self._pictures(convert):
            for row in of_frame:
                held += row_bytes[row] + (0 if pictures and picture is pictures[-1] else picture.nbytes)
                rows.append(row)
                pictures.append(picture)
                if len(rows) == max_rows or held >= max_bytes or (by_frame and row == of_frame[-1]):
                    yield rows, pictures
                    rows, pictures, held = [], [], 0
        if rows:
            yield rows, pictures

    def _pictures(self, convert: Callable[[Frame], Any]) -> Iterator[tuple[range, Any]]:
        """The rows and the picture of each frame that can be read."""
        frames, row = self._frames, 0
        while row < len(frames):
            try:
                wanted = np.unique(frames[row : row + _ROWS_ASKED_AT_ONCE]).tolist()
                for frame in self._readers.of(self._video).read_many(wanted):
                    stop = int(frames.searchsorted(frame.number, side="right"))
                    yield range(row, stop), convert(frame)
                    row = stop
            except FrameUnreadableError as error:
                stop = int(frames.searchsorted(frames[row], side="right"))
                self.unreadable[row:stop], self.errors[int(frames[row])] = True, str(error)
                row = stop
            except CropdeckError as error:
                self.unreadable[row:], self.problem = True, str(error)
                return
