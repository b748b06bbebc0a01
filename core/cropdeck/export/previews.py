"""Frames, crops and tiles to look at, from the planner, cropper and encoder that an export uses."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt
from cachetools import LRUCache, cached

from cropdeck._util.arrays import Ints
from cropdeck.crop import Cropper, Windows, encode_image, make_cropper, plan_windows
from cropdeck.engine.crop_pass import CropPass, KeptReader
from cropdeck.errors import CropdeckError
from cropdeck.plan.settings import ExportSettings
from cropdeck.video import Frame, FrameCache, Video

# What one call may cut. Boxes past these limits get their crop when they are asked for alone.
MAX_CROPS = 200
MAX_CROP_PIXELS = 12_000_000
# A drag asks for the same frame many times a second.
_RGB_FRAMES_KEPT = 4

Spot = tuple[int, int, Sequence[float]]
"""A video's id, a frame and corners. It is a place and not a box id, so its picture can never be out of date."""

# A call for tiles returns what it has after this long, so that they appear as they are cut and follow a scroll.
REPLY_AFTER_S = 0.12
_READER_IDLE_S = 3
_TILE_CACHE_BYTES = 16_000_000
_TILE_QUALITY = 88
_OUTPUT_SIZES = ("scaled_w", "scaled_h", "out_w", "out_h")


@dataclass(frozen=True)
class FrameCrops:
    """For each box its window, and its file's bytes unless it has no crop or is past the limits."""

    windows: Windows
    files: list[bytes | None]


class Previews:
    """The pictures of the videos that `video_of` gives by id. Any thread may call it."""

    def __init__(self, video_of: Callable[[int], Video]) -> None:
        self._video_of = video_of
        self._lock = threading.Lock()
        self._frames: tuple[Video, FrameCache] | None = None
        self._rgb_of = cached(LRUCache(_RGB_FRAMES_KEPT), lock=threading.Lock())(Frame.rgb)
        self._croppers: dict[str, Cropper] = {}
        self._tiles = TileCutter(video_of)

    def cropper(self, settings: ExportSettings) -> Cropper:
        with self._lock:
            if settings.device not in self._croppers:
                self._croppers[settings.device] = make_cropper(settings.device)
            return self._croppers[settings.device]

    def video(self, video_id: int, *, as_stored: bool) -> Video:
        return self._video_of(video_id).shown(as_stored=as_stored)

    def frame(self, video_id: int, number: int, *, as_stored: bool = False) -> Frame:
        """Frames are cached for one video at a time."""
        video = self.video(video_id, as_stored=as_stored)
        if not 0 <= number < video.frame_count:
            raise CropdeckError(f"There is no frame {number}: the frames are 0 to {video.frame_count - 1}.")
        while True:
            with self._lock:
                if self._frames is None or self._frames[0] is not video:
                    self._drop_frames()
                    self._frames = video, FrameCache(video)
                frames = self._frames
            try:
                return frames[1].get(number)
            except CropdeckError:
                with self._lock:
                    if frames is self._frames:  # Otherwise a request for another video has just closed it.
                        raise

    def crops(self, video_id: int, number: int, xyxy: npt.ArrayLike, settings: ExportSettings) -> FrameCrops:
        """The crops of boxes on one frame."""
        video = self.video(video_id, as_stored=settings.as_stored)
        windows = plan_windows(xyxy, video.frame_sizes([number]), settings, video.pixel_aspect)
        return self.cut(video_id, number, windows, settings)

    def cut(self, video_id: int, number: int, windows: Windows, settings: ExportSettings) -> FrameCrops:
        """As `crops`, through windows that are planned already, such as a clip's."""
        rows = np.flatnonzero(~windows.empty)[:MAX_CROPS]
        pixels = (windows.out_w * windows.out_h)[rows]
        rows = rows[np.cumsum(pixels) - pixels < MAX_CROP_PIXELS]
        files: list[bytes | None] = [None] * len(windows)
        if len(rows):
            rgb = self._rgb_of(self.frame(video_id, number, as_stored=settings.as_stored))
            for row, crop in zip(rows, self.cropper(settings).crop([rgb] * len(rows), windows[rows]), strict=True):
                files[row] = encode_image(crop, settings.format, settings.quality)
        return FrameCrops(windows, files)

    def tiles(self, spots: Sequence[Spot], side: int, settings: ExportSettings) -> dict[int, bytes | str]:
        """By row, a JPEG no larger than `side`, or why there is none. Ask again for rows that there was no time for."""
        return self._tiles.cut(spots, side, settings, self.cropper(settings))

    def close(self) -> None:
        with self._lock:
            self._drop_frames()
        self._tiles.close()

    def _drop_frames(self) -> None:
        if self._frames is not None:
            self._frames[1].close()
        self._frames = None
        self._rgb_of.cache_clear()


class TileCutter:
    """Cuts and caches tiles. Its own decoder, closed when idle, leaves the editor's frames in their cache."""

    def __init__(self, video_of: Callable[[int], Video]) -> None:
        self._video_of = video_of
        self._lock = threading.Lock()
        self._readers = KeptReader(lambda video: video.reader(for_screen=True))
        self._idle: threading.Timer | None = None
        self._cache: LRUCache[tuple[object, ...], bytes] = LRUCache(_TILE_CACHE_BYTES, getsizeof=len)

    def cut(
        self, spots: Sequence[Spot], side: int, settings: ExportSettings, cropper: Cropper
    ) -> dict[int, bytes | str]:
        """By row, a JPEG or why there is none: the cached tiles if there are any, else some of the first video's."""
        videos = {key: self._video_or_problem(key, settings) for key in {key for key, _, _ in spots}}
        sizes = [v.frame_sizes([n])[0] if isinstance(v := videos[key], Video) else (1, 1) for key, n, _ in spots]
        aspects = [v.pixel_aspect if isinstance(v := videos[key], Video) else 1 for key, _, _ in spots]
        windows = _shrunk(plan_windows([xyxy for _, _, xyxy in spots], sizes, settings, aspects), side)
        shapes = np.column_stack([getattr(windows, name) for name in ("x", "y", "w", "h", *_OUTPUT_SIZES)]).tolist()
        keys = [(videos[key], number, *shape) for (key, number, _), shape in zip(spots, shapes, strict=True)]
        tiles: dict[int, bytes | str] = {}
        missing: dict[Video, list[int]] = {}
        with self._lock:
            for row, (key, number, _) in enumerate(spots):
                if isinstance(video := videos[key], str):
                    tiles[row] = video
                elif not 0 <= number < video.frame_count:
                    tiles[row] = f"{video.name} has no frame {number}. Its frames are 0 to {video.frame_count - 1}."
                elif windows.empty[row]:
                    tiles[row] = "This box lies outside the picture, so it has no crop."
                elif tile := self._cache.get(keys[row]):
                    tiles[row] = tile
                else:
                    missing.setdefault(video, []).append(row)
            if missing and not tiles:
                video, rows = next(iter(missing.items()))
                rows.sort(key=lambda row: spots[row][1])
                frames = np.array([spots[row][1] for row in rows])
                tiles = {rows[at]: made for at, made in self._cut_frames(video, frames, windows[rows], cropper)}
                self._cache.update((keys[row], made) for row, made in tiles.items() if isinstance(made, bytes))
        return tiles

    def close(self) -> None:
        with self._lock:
            self._readers.close()

    def _video_or_problem(self, video_id: int, settings: ExportSettings) -> Video | str:
        try:
            return self._video_of(video_id).shown(as_stored=settings.as_stored)
        except CropdeckError as error:
            return str(error)

    def _cut_frames(
        self, video: Video, frames: Ints, windows: Windows, cropper: Cropper
    ) -> Iterator[tuple[int, bytes | str]]:
        if self._idle:
            self._idle.cancel()
        self._idle = threading.Timer(_READER_IDLE_S, self.close)
        self._idle.daemon = True
        self._idle.start()
        deadline, cutting = time.monotonic() + REPLY_AFTER_S, CropPass(video, frames, windows, self._readers)
        with closing(cutting.crops(cropper.crop, by_frame=True)) as batches:
            for rows, crops in batches:
                yield from zip(rows, (encode_image(crop, "jpg", _TILE_QUALITY) for crop in crops), strict=True)
                if time.monotonic() > deadline:
                    break
        for row in np.flatnonzero(cutting.unreadable).tolist():
            yield row, cutting.errors.get(frames[row]) or str(cutting.problem)


def _shrunk(windows: Windows, side: int) -> Windows:
    """The same cuts, with outputs no larger than `side`."""
    scale = np.minimum(side / np.maximum(windows.out_w, windows.out_h), 1)
    sizes = {name: np.maximum(np.rint(getattr(windows, name) * scale), 1).astype(np.int64) for name in _OUTPUT_SIZES}
    return replace(windows, **sizes)
