"""DALI's scaling filter on FFmpeg's SIMD code: for long exports without a GPU, and wherever DALI is absent."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import cast

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from cropdeck.crop.cropper import Cropper, Image
from cropdeck.crop.encoding import Plane
from cropdeck.crop.windows import Windows

# BILINEAR antialiases as it shrinks, as DALI's filter does. The other flags give the same bytes on every processor.
_FILTER = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.BITEXACT
_MAX_SCALERS = 128


class _Scalers(threading.local):
    """Setting up swscale costs as much as scaling, so each thread keeps a scaler for each of its latest sizes."""

    def __init__(self) -> None:
        self.of: Callable[..., VideoReformatter] = lru_cache(_MAX_SCALERS)(lambda *sizes: VideoReformatter())


_scalers = _Scalers()


def scale_plane(plane: Plane, width: int, height: int) -> Plane:
    """The plane at a new size, or itself if it has that size. Its rows may have padding."""
    if plane.shape == (height, width):
        return plane
    if {2, 3} & set(plane.shape):  # swscale does not interpolate so few values, so this scales them with a margin.
        rows, columns = (int(side in (2, 3)) for side in plane.shape)
        wider = np.pad(plane, [(rows * plane.shape[0],), (columns * plane.shape[1],)], "edge")
        scaled = scale_plane(wider, (1 + 2 * columns) * width, (1 + 2 * rows) * height)
        return scaled[rows * height :, columns * width :][:height, :width]
    # swscale's gathers stall on a frame that is not in the cache. Copying the window first more than halves their time.
    source = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(plane), "gray")
    scaler = _scalers.of(plane.shape, width, height)
    return cast(Plane, scaler.reformat(source, width, height, interpolation=_FILTER, threads=1).to_ndarray())


class SimdCropper(Cropper):
    def __init__(self, *, reason: str) -> None:
        super().__init__(description="FFmpeg's SIMD resizer on the CPU", reason=reason)

    def _cut_and_scale(self, frames: Sequence[Image], windows: Windows) -> list[Image]:
        columns = (windows.x, windows.y, windows.w, windows.h, windows.scaled_w, windows.scaled_h)
        return [
            scale_image(frame[y : y + h, x : x + w], scaled_w, scaled_h)
            for frame, (x, y, w, h, scaled_w, scaled_h) in zip(frames, np.column_stack(columns).tolist(), strict=True)
        ]


def scale_image(cut: Image, width: int, height: int) -> Image:
    if cut.shape[:2] == (height, width):
        return cut.copy()
    import cv2  # Slow to load, and the command line imports this module whatever it does.

    if cut.shape[0] <= height and cut.shape[1] <= width:  # With nothing to antialias, this is the same filter.
        return cast(Image, cv2.resize(cut, (width, height)))
    # swscale would take RGB through YUV, which is slower and rounds twice.
    # Splitting a window in place takes several times as long as copying it and splitting that.
    channels = cv2.split(np.ascontiguousarray(cut))
    return cast(Image, cv2.merge([scale_plane(cast(Plane, channel), width, height) for channel in channels]))
