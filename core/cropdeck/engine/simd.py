"""Crops for JPEG and MP4 by the SIMD resizer: from the decoder's planes where that is possible, and else from RGB."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from cropdeck.crop import Cropper, Image, Planes, Windows
from cropdeck.crop.simd_yuv import YuvPicture, crop_planes, jpeg_matrix
from cropdeck.video import Frame
from cropdeck.video.colour_model import colour_matrix


class LazyPicture:
    """A frame in the forms that its windows turn out to need."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self.nbytes = 3 * frame.nbytes  # With its RGB.

    @cached_property
    def rgb(self) -> Image:
        return self._frame.shared_rgb()

    @cached_property
    def yuv(self) -> YuvPicture | None:
        if (planes := self._frame.planes()) is None:
            return None
        (y, u, v), picture = planes, self._frame.picture
        return YuvPicture(y, u, v, _to_jpeg(picture.format.name, picture.colorspace, picture.color_range))


def crop_as_planes(cropper: Cropper, pictures: Sequence[LazyPicture], windows: Windows) -> list[Image | Planes]:
    """The crops must have even sides. Those with bars come from RGB, since a bar can end inside a chroma sample."""
    has_bars = ((windows.scaled_w != windows.out_w) | (windows.scaled_h != windows.out_h)).tolist()
    places = np.column_stack((windows.x, windows.y, windows.w, windows.h, windows.out_w, windows.out_h)).tolist()
    sources = [None if bars else picture.yuv for picture, bars in zip(pictures, has_bars, strict=True)]
    others = [row for row, source in enumerate(sources) if source is None]
    from_rgb = iter(cropper.crop([pictures[row].rgb for row in others], windows[others]))
    return [crop_planes(yuv, *place) if yuv else next(from_rgb) for yuv, place in zip(sources, places, strict=True)]


@cache
def _to_jpeg(pixel_format: str, colorspace: int, color_range: int) -> list[list[float]]:
    return jpeg_matrix(colour_matrix(pixel_format, colorspace, color_range))
