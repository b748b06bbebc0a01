"""Crops from a decoder's 4:2:0 planes: half the values of RGB to scale, and no frame to convert."""

import math
from functools import lru_cache
from typing import NamedTuple, cast

import cv2
import numpy as np
import numpy.typing as npt

from cropdeck.crop.encoding import RGB_TO_JPEG, Plane, Planes
from cropdeck.crop.simd import scale_plane

_GREY = 128


class YuvPicture(NamedTuple):
    """An upright frame with even sides. `to_jpeg` is what `jpeg_matrix` gives for its colours."""

    y: Plane
    u: Plane
    v: Plane
    to_jpeg: list[list[float]]


def jpeg_matrix(to_rgb: npt.NDArray[np.float32]) -> list[list[float]]:
    """From the 3x4 matrix that takes (Y, U, V, 1) to RGB, the one that takes it to a JPEG's Y, U and V."""
    matrix = RGB_TO_JPEG[:, :3] @ to_rgb
    # Luma has no share in chroma, but a fitted matrix gives it a trace.
    matrix[1:, 3] += _GREY + _GREY * matrix[1:, 0]
    return cast(list[list[float]], matrix.tolist())


def crop_planes(picture: YuvPicture, x: int, y: int, w: int, h: int, width: int, height: int) -> Planes:
    """The window `x, y, w, h` at an even `width` and `height`."""
    (gain, from_u, from_v, offset), *to_chroma = picture.to_jpeg
    luma = scale_plane(picture.y[y : y + h, x : x + w], width, height)
    u, v = (_crop_chroma(plane, x, y, w, h, width, height) for plane in (picture.u, picture.v))
    offset += _GREY * (from_u + from_v)
    if abs(from_u) + abs(from_v) < 0.01:  # BT.601, like JPEG itself.
        luma = _mix(luma, gain, luma, 0, offset)
    else:
        share = _mix(u, from_u, v, from_v, _GREY * (1 - from_u - from_v))
        luma = _mix(luma, gain, cast(Plane, cv2.resize(share, (width, height))), 1, offset - _GREY)
    return Planes(luma, *(_mix(u, of_u, v, of_v, shift) for _, of_u, of_v, shift in to_chroma))


def _mix(first: Plane, first_weight: float, second: Plane, second_weight: float, offset: float) -> Plane:
    return cast(Plane, cv2.addWeighted(first, first_weight, second, second_weight, offset))


def _crop_chroma(plane: Plane, x: int, y: int, w: int, h: int, width: int, height: int) -> Plane:
    """A window at an odd place starts in the middle of a chroma sample, which swscale cannot express."""
    cut, size = plane[y // 2 : (y + h + 1) // 2, x // 2 : (x + w + 1) // 2], (width // 2, height // 2)
    shrink_x, shrink_y = w / width, h / height
    if min(shrink_x, shrink_y) < 1:
        # Enlarged, the preview shows each sample as a square of four pixels. Times 257, a byte becomes two.
        doubled = (cut * np.uint16(257)).view(np.uint8).repeat(2, axis=0)
        return scale_plane(doubled[y % 2 : y % 2 + h, x % 2 : x % 2 + w], *size)
    place = np.array([[shrink_x, 0, (x % 2 + shrink_x - 1) / 2], [0, shrink_y, (y % 2 + shrink_y - 1) / 2]])
    edge, flags = cv2.BORDER_REPLICATE, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    blurred = cv2.sepFilter2D(cut, -1, _blur(shrink_x), _blur(shrink_y), borderType=edge)
    return cast(Plane, cv2.warpAffine(blurred, place, size, flags=flags, borderMode=edge))


@lru_cache(1024)
def _blur(shrink: float) -> npt.NDArray[np.float32]:
    """A triangle that, with interpolation after it, spreads chroma as far as scaling RGB and subsampling it would.

    It is a mix of the two nearest triangles of whole samples. One of radius r has the variance (r * r - 1) / 6.
    """
    radius_squared = (5 * shrink**2 + 3) / 8
    radius = math.floor(math.sqrt(radius_squared))
    distance = np.abs(np.arange(-radius, radius + 1))
    narrow, wide = (radius - distance) / radius**2, (radius + 1 - distance) / (radius + 1) ** 2
    return np.array(narrow + (wide - narrow) * (radius_squared - radius**2) / (2 * radius + 1), np.float32)
