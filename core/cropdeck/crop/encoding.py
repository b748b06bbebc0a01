"""The one encoder, so that a previewed crop and its exported file are the same bytes."""

from typing import Literal, NamedTuple

import numpy as np
import numpy.typing as npt
import simplejpeg

from cropdeck.crop.cropper import Image

Plane = npt.NDArray[np.uint8]
"""One channel, as [height, width]."""

ImageFormat = Literal["jpg", "png"]


class Planes(NamedTuple):
    """A crop as a JPEG stores it, so that encoding converts nothing: upright, with bars, in full-range BT.601.

    `u` and `v` have half the width and height of `y`.
    """

    y: Plane
    u: Plane
    v: Plane


def encode_image(picture: Image | Planes, format: ImageFormat, quality: int = 95) -> bytes:
    """The image as a file's bytes. PNG is lossless and ignores `quality`."""
    if isinstance(picture, Planes):
        if format != "jpg":
            raise ValueError(f"Planes can only be encoded as jpg, not as {format}.")
        return bytes(simplejpeg.encode_jpeg_yuv_planes(*picture, quality, fastdct=False))
    if format == "jpg":
        return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(picture), quality, "RGB", "420", fastdct=False))
    if format == "png":
        import cv2

        # With no parameters OpenCV picks zlib's fastest filter and strategy; naming any level is slower.
        return cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()
    raise ValueError(f"format cannot be {format!r}: use jpg or png.")
