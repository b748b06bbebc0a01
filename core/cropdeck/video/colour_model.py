"""How `Frame.rgb` turns 4:2:0 pictures into RGB, found by converting charts, so that other code can do the same."""

from functools import cache
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from cropdeck._util.arrays import Ints
from cropdeck._util.pixels import TERMS_TO_RGB
from cropdeck.video.frame import Frame
from cropdeck.video.indexing.index import FrameLayout

_PATCHES, _PATCH_SIDE = 32, 8
_GREY, _BLACK = 128, 16
# swscale's gains are whole multiples of this. They are searched for this many steps around the fitted ones.
_STEP, _STEPS_SEARCHED = 1 / 8192, 300
# The channel of RGB that each term of chroma adds to, and whether it is U's or V's.
_CHROMA_TERMS = ((0, 2), (1, 1), (1, 2), (2, 1))


@cache
def colour_matrix(pixel_format: str, colorspace: int, color_range: int) -> NDArray[np.float32]:
    """The 3x4 matrix from (Y, U, V, 1) of an NV12 or P010 picture to `Frame.rgb`'s pixels, but for rounding."""
    colours = np.random.default_rng(0).integers((70, 108, 108), (180, 148, 148), (_PATCHES**2, 3))
    stored = np.column_stack([colours * (256 if pixel_format.endswith("10le") else 1), np.ones(len(colours))])
    rgb = _converted(colours, pixel_format, colorspace, color_range)
    return np.ascontiguousarray(np.linalg.lstsq(stored, rgb.astype(np.float64))[0].T, np.float32)


@cache
def colour_terms(pixel_format: str, colorspace: int, color_range: int) -> NDArray[np.float32] | None:
    """The 5x4 matrix from 8-bit (Y, U, V, 1) to terms which, each rounded, add up to exactly `Frame.rgb`'s pixels.

    That is how swscale converts on x86. It is None where it converts in another way.
    """
    tags, terms = (pixel_format, colorspace, color_range), np.zeros((5, 4))
    matrix, colours = colour_matrix(*tags), np.random.default_rng(0).integers(0, 256, (4 * _PATCHES**2, 3))
    is_limited = matrix[0, 0] > 1.1
    terms[0] = _term(0, round(255 / 219 / _STEP) * _STEP, _BLACK) if is_limited else _term(0, 1, 0)
    for row, (channel, source) in enumerate(_CHROMA_TERMS, 1):
        # Every level of this chroma, each with a luma that keeps the channel from clipping.
        alone = np.tile([0, _GREY, _GREY, 1], (4 * 256, 1))
        alone[:, 0], alone[:, source] = np.repeat([0, 85, 170, 255], 256), np.tile(np.arange(256), 4)
        gains = (round(matrix[channel, source] / _STEP) + np.arange(-_STEPS_SEARCHED, _STEPS_SEARCHED)) * _STEP
        tried = np.array([_term(source, gain, _GREY) for gain in gains])
        made = (np.rint(alone @ terms[0]) + np.rint(tried @ alone.T)).clip(0, 255)
        terms[row] = tried[(made != _converted(alone[:, :3], *tags)[:, channel]).sum(axis=1).argmin()]
    rgb = (np.rint(colours @ terms[:, :3].T + terms[:, 3]) @ TERMS_TO_RGB.T).clip(0, 255)
    return terms.astype(np.float32) if np.array_equal(rgb, _converted(colours, *tags)) else None


def _term(source: int, gain: float, zero: int) -> list[float]:
    """swscale rounds down, and DALI to the nearest, so nearly a half is taken away. float32 holds it all exactly."""
    return [*(gain * (source == place) for place in range(3)), _STEP / 2 - 0.5 - gain * zero]


def chroma_shift(picture: av.VideoFrame) -> tuple[float, float]:
    """How far down and right of the middle `Frame.rgb` samples this 10-bit picture's chroma.

    PyAV hides the tag that decides it, so this watches where one red sample lands in a copy that keeps the tag.
    """
    chart = picture.reformat(2 * _PATCH_SIDE, 2 * _PATCH_SIDE, "yuv420p10le")
    planes, spot = _values(chart), _PATCH_SIDE // 2
    for values in planes:
        values[:] = 512
    planes[2][spot, spot] = 768
    red = _rgb(chart)[..., 0].astype(np.float64)
    red -= red[0, 0]
    centre = (np.indices(red.shape) * red).sum(axis=(1, 2)) / red.sum()
    down, right = (np.round((2 * spot + 0.5 - centre) * 2) / 4).tolist()
    return down, right


def _converted(colours: Ints, pixel_format: str, colorspace: int, color_range: int) -> NDArray[np.uint8]:
    """The RGB of [n, 3] colours of 8 bits, each from the middle of a patch of a chart."""
    patches = colours.reshape(-1, _PATCHES, 3) * (4 if pixel_format.endswith("10le") else 1)
    chart = av.VideoFrame(_PATCHES * _PATCH_SIDE, len(patches) * _PATCH_SIDE, pixel_format)
    chart.colorspace, chart.color_range = colorspace, color_range
    for channel, values in enumerate(_values(chart)):
        repeat = len(values) // len(patches)
        values[:] = patches[..., channel].repeat(repeat, 0).repeat(repeat, 1)
    middles = slice(_PATCH_SIDE // 2, None, _PATCH_SIDE)
    return _rgb(chart)[middles, middles].reshape(-1, 3)


def _values(chart: av.VideoFrame) -> list[NDArray[Any]]:
    dtype = np.uint16 if chart.format.name.endswith("10le") else np.uint8
    return [np.frombuffer(memoryview(p), dtype).reshape(p.height, -1)[:, : p.width] for p in chart.planes]


def _rgb(chart: av.VideoFrame) -> NDArray[np.uint8]:
    return Frame(0, chart, FrameLayout(chart.width, chart.height, transpose=False, flip_x=False, flip_y=False)).rgb()
