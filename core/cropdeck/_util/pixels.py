"""Rotation, pixel shape and colour, which both decoding and cropping apply."""

from typing import Any

import numpy as np
import numpy.typing as npt

from cropdeck._util.arrays import Floats

TERMS_TO_RGB = np.array([[1, 1, 0, 0, 0], [1, 0, 1, 1, 0], [1, 0, 0, 0, 1]], np.float32)
"""Red, green and blue as sums of five terms: one of Y, then one each of V, U, V and U."""


def upright(pixels: npt.NDArray[Any], transpose: bool, flip_x: bool, flip_y: bool) -> npt.NDArray[Any]:
    """Transpose first, then flip. With nothing to do, it is the same array."""
    if transpose or flip_x or flip_y:
        import cv2  # Many times faster at this than NumPy, but slow to import.

        if transpose:
            pixels = cv2.transpose(pixels)
        if flip_x or flip_y:
            pixels = cv2.flip(pixels, -1 if flip_x and flip_y else int(flip_x))
    return pixels


def stretch_of(pixel_aspect: npt.ArrayLike) -> Floats:
    """The factors across and down, along a new last axis. One is always 1, so that no detail is lost."""
    aspect = np.asarray(pixel_aspect, np.float64)
    return np.asarray(np.maximum(np.stack([aspect, 1 / aspect], axis=-1), 1))
