"""Frames, crops and tiles to look at, from the planner, cropper and encoder that an export uses."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
from cachetools import LRUCache, cached

from cropdeck.crop import Cropper, Windows, encode_image, make_cropper, plan_windows
from cropdeck.errors import CropdeckError
from cropdeck.export.tiles import Spot, TileCutter
from cropdeck.plan.settings import ExportSettings
from cropdeck.video import Frame, FrameCache, Video

# What one call may cut. Boxes past these limits get their crop when they are asked for alone.
MAX_CROPS = 200
MAX_CROP_PIXELS = 12_000_000
# A drag asks for the same frame many times a second.
_RGB_FRAMES_KEPT = 4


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
