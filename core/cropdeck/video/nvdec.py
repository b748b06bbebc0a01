"""Decoding on an NVIDIA GPU: the streams that it is trusted with, and what its pictures' numbers mean in RGB."""

from functools import cache
from typing import Any

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from numpy.typing import NDArray

from cropdeck._util.cuda import use_context
from cropdeck.video.correction import HLG, PQ
from cropdeck.video.frame import Frame
from cropdeck.video.indexing.index import FrameIndex, FrameLayout

# Each is tested on a GPU. Their standards fix every decoded value; NVDEC gets frames of MPEG-4 part 2 wrong.
_TRUSTED = {
    ("h264", "yuv420p"),
    ("h264", "yuvj420p"),
    ("hevc", "yuv420p"),
    ("hevc", "yuv420p10le"),
    ("vp9", "yuv420p"),
}
_MIN_SIDE = 144
_MAX_SIDE = {"h264": 4096, "hevc": 8192, "vp9": 8192}
_PATCHES, _PATCH_SIDE = 32, 8


def why_not_nvdec(index: FrameIndex) -> str | None:
    """What rules NVDEC out for a stream, in words that follow "NVDEC is not used for"."""
    width, height = index.layout.width, index.layout.height
    if (index.codec, index.pixel_format) not in _TRUSTED:
        return f"{index.codec} in {index.pixel_format}"
    if width % 2 or height % 2 or min(width, height) < _MIN_SIDE or max(width, height) > _MAX_SIDE[index.codec]:
        return f"frames of {width}x{height}"
    if index.is_interlaced or (index.correction and index.correction.is_interlaced):
        return "interlaced video"
    if index.correction and index.correction.transfer in (PQ, HLG):
        return "HDR video"
    if len(index.spoiled_packets):
        return "a damaged video"
    return None


def accelerator() -> HWAccel:
    """Leaves pictures on the GPU. FFmpeg refuses a primary context that DALI began, unless it is current."""
    use_context()
    options: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"}
    return HWAccel("cuda", allow_software_fallback=False, options=options, is_hw_owned=True)


@cache
def colour_matrix(pixel_format: str, colorspace: int, color_range: int) -> NDArray[np.float32]:
    """The 3x4 matrix from (Y, U, V, 1) of an NV12 or P010 picture to the RGB that `Frame.rgb` gives.

    It is fitted to a chart converted by `Frame.rgb`, so the two agree on every matrix and range, and on rounding.
    """
    side, is_deep = _PATCHES * _PATCH_SIDE, pixel_format.endswith("10le")
    colours = np.random.default_rng(0).integers((70, 108, 108), (180, 148, 148), (_PATCHES, _PATCHES, 3))
    chart = av.VideoFrame(side, side, pixel_format)
    chart.colorspace, chart.color_range = colorspace, color_range
    for channel, values in enumerate(_values(chart)):
        repeat = len(values) // _PATCHES
        values[:] = colours[..., channel].repeat(repeat, 0).repeat(repeat, 1) * (4 if is_deep else 1)
    middles = slice(_PATCH_SIDE // 2, None, _PATCH_SIDE)
    rgb = _rgb(chart)[middles, middles].reshape(-1, 3)
    stored = np.column_stack([colours.reshape(-1, 3) * (256 if is_deep else 1), np.ones(len(rgb))])
    return np.ascontiguousarray(np.linalg.lstsq(stored, rgb.astype(np.float64))[0].T, np.float32)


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


def _values(chart: av.VideoFrame) -> list[NDArray[Any]]:
    dtype = np.uint16 if chart.format.name.endswith("10le") else np.uint8
    return [np.frombuffer(memoryview(p), dtype).reshape(p.height, -1)[:, : p.width] for p in chart.planes]


def _rgb(chart: av.VideoFrame) -> NDArray[np.uint8]:
    return Frame(0, chart, FrameLayout(chart.width, chart.height, transpose=False, flip_x=False, flip_y=False)).rgb()
