"""The one encoder, so that a previewed crop and its exported file are the same bytes."""

from typing import Literal, NamedTuple

import deflate
import numpy as np
import numpy.typing as npt
import simplejpeg

from cropdeck.crop.cropper import Image

Plane = npt.NDArray[np.uint8]
"""One channel, as [height, width]."""

ImageFormat = Literal["jpg", "png"]

RGB_TO_JPEG = np.array([[0.299, 0.587, 0.114, 0], [-0.168736, -0.331264, 0.5, 128], [0.5, -0.418688, -0.081312, 128]])
"""From (R, G, B, 1) to a JPEG's Y, U and V."""

_PNG_START, _PNG_SUB_FILTER = b"\x89PNG\r\n\x1a\n", 1
_PNG_RGB = bytes([8, 2, 0, 0, 0])  # 8 bits a value, RGB, not interlaced.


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
        return _encode_png(picture)
    raise ValueError(f"format cannot be {format!r}: use jpg or png.")


def _encode_png(picture: Image) -> bytes:
    """With libdeflate, in half the time of OpenCV. ISA-L is faster still, but its bytes can differ between runs."""
    height, width = picture.shape[:2]
    values = picture.reshape(height, -1)
    # Each row names its filter, and then has every pixel less the one to its left.
    rows = np.empty((height, 1 + 3 * width), np.uint8)
    rows[:, 0], rows[:, 1:4] = _PNG_SUB_FILTER, values[:, :3]
    np.subtract(values[:, 3:], values[:, :-3], out=rows[:, 4:])
    header = width.to_bytes(4) + height.to_bytes(4) + _PNG_RGB
    chunks = (b"IHDR" + header, b"IDAT" + deflate.zlib_compress(rows.data, 1), b"IEND")
    return b"".join(
        [_PNG_START, *((len(one) - 4).to_bytes(4) + one + deflate.crc32(one).to_bytes(4) for one in chunks)]
    )
