"""The default descriptor of a box's appearance: histograms of colour, lightness and texture in horizontal stripes."""

from functools import cache
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from cropdeck._util.arrays import Floats
from cropdeck.crop import Image
from cropdeck.crop.settings import Fit

SIDE = 32
# The norm of each of the three histograms. With it, the largest possible value is 255.
PART_LENGTH = 510
VECTOR_LENGTH = PART_LENGTH * 3**0.5

_LIGHTNESS_EDGES, _CHROMA_EDGES, _GRADIENT_EDGES = [40, 90, 160], [-14, -4, 5, 15], [3, 8, 20]
_COLOUR_BINS, _BORDER, _MIN_WEIGHT = 100, 3, 0.02
_COLUMNS = np.arange(SIDE) - (SIDE - 1) / 2
_MAX_GRADIENT = 510  # In half levels a pixel.


class Descriptor(Protocol):
    """Turns crops of `side` x `side` pixels into vectors. `key` changes whenever the vectors would.

    `most_crops` is for one so slow that it should give results after that many, at the cost of more decoding.
    """

    key: str
    side: int
    fit: Fit
    most_crops: int | None

    def describe(self, crops: Image) -> npt.NDArray[Any]:
        """A row for each of [n, side, side, 3] crops."""


class Colours:
    """688 bytes a box. The lightness and texture parts serve grey and infrared footage too."""

    key = "colours-2"
    side = SIDE
    fit: Fit = "stretch"
    most_crops: int | None = None

    def describe(self, crops: Image) -> npt.NDArray[np.uint8]:
        import cv2  # Slow to load, and most exports never need it.

        lab = cv2.cvtColor(crops.reshape(-1, SIDE, 3), cv2.COLOR_RGB2Lab)
        lightness, a, b = cv2.split(cv2.LUT(lab, _colour_table()))
        grey = lab[..., 0].reshape(-1, SIDE, SIDE).astype(np.int16)
        across, down = np.abs(_gradient(grey.swapaxes(1, 2)).swapaxes(1, 2)), _gradient(grey)
        texture = _texture_table().take((down.astype(np.int32) + _MAX_GRADIENT) * (_MAX_GRADIENT + 1) + across)
        colours = (lightness + a + b).reshape(-1, SIDE, SIDE)
        foreground = _foreground(colours)
        wide, narrow = foreground * _bell(0.22), foreground * _bell(0.14)
        parts = (
            _histograms(colours, wide, bins=_COLOUR_BINS, stripes=4),
            _histograms(grey >> 4, narrow, bins=16, stripes=8),
            _histograms(texture, wide, bins=20, stripes=8),
        )
        return np.rint(np.hstack(parts) * PART_LENGTH).astype(np.uint8)


def _foreground(colours: npt.NDArray[Any]) -> Floats:
    """A weight for each pixel. A colour that is commoner at the sides than in the middle is likely background."""
    cells = colours + np.arange(len(colours))[:, None, None] * _COLOUR_BINS
    at_sides = np.abs(_COLUMNS) > SIDE / 2 - _BORDER
    middle, sides = (
        np.bincount(cells.ravel(), np.tile(across / across.sum(), cells.size // SIDE), len(cells) * _COLOUR_BINS)
        for across in (_bell(0.14), at_sides)
    )
    return np.asarray((_MIN_WEIGHT + (middle / (middle + sides + 1e-9)) ** 2).take(cells))


def _bell(spread: float) -> Floats:
    return np.exp(-np.square(_COLUMNS / SIDE / spread) / 2)


def _histograms(codes: npt.NDArray[Any], weights: Floats, *, bins: int, stripes: int) -> Floats:
    """A unit vector for each crop: the square roots of each stripe's normalised histogram."""
    codes = codes.reshape(-1, SIDE * SIDE // stripes)
    cells = codes + np.arange(0, len(codes) * bins, bins)[:, None]
    sums = np.bincount(cells.ravel(), weights.ravel(), len(codes) * bins).reshape(-1, bins)
    return np.asarray(np.sqrt(sums / (stripes * sums.sum(axis=1, keepdims=True)))).reshape(-1, stripes * bins)


def _gradient(grey: npt.NDArray[np.int16]) -> npt.NDArray[np.int16]:
    """Twice `np.gradient` along axis 1, so that it stays an integer."""
    doubled = np.empty_like(grey)
    np.subtract(grey[:, 2:], grey[:, :-2], out=doubled[:, 1:-1])
    doubled[:, 0], doubled[:, -1] = 2 * (grey[:, 1] - grey[:, 0]), 2 * (grey[:, -1] - grey[:, -2])
    return doubled


@cache
def _colour_table() -> npt.NDArray[np.uint8]:
    """A lookup table from the levels of L, a and b to three terms whose sum is the colour's bin."""
    levels = np.arange(256)
    chroma = np.digitize(levels - 128, _CHROMA_EDGES)
    return np.dstack([np.digitize(levels, _LIGHTNESS_EDGES) * 25, chroma * 5, chroma]).astype(np.uint8)


@cache
def _texture_table() -> npt.NDArray[np.uint8]:
    """The bin of each gradient: five directions by four strengths. Left and right are alike, as objects turn round."""
    down, across = np.ogrid[-_MAX_GRADIENT : _MAX_GRADIENT + 1, : _MAX_GRADIENT + 1]
    direction = np.rint(np.arctan2(down, across) / np.pi * 4) + 2
    return np.ravel(direction * 4 + np.digitize(np.hypot(down, across) / 2, _GRADIENT_EDGES)).astype(np.uint8)
