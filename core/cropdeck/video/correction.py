"""From a picture as it is stored to the one that a player shows: one field, ordinary contrast, and square pixels."""

from dataclasses import dataclass
from functools import cache, lru_cache

import av
import numpy as np
from av.filter import Graph
from av.filter.context import FilterContext
from av.video.reformatter import ColorRange
from numpy.typing import NDArray

# The numbers of ITU-T H.273.
UNSPECIFIED, PQ, HLG = 2, 16, 18
_BT709, _DISPLAY_P3 = 1, 12
# From linear light in other primaries to BT.709's.
_FROM_BT2020 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
_FROM_OTHERS = {
    _BT709: np.eye(3),
    _DISPLAY_P3: np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]),
}
_WHITE_NITS = 203  # A sheet of paper, by ITU-R BT.2408.
_PEAK_NITS = {PQ: 10_000, HLG: 1000}
# Up to this share of white, light is kept as it is. All that is brighter shares the rest.
_KNEE = 0.6
_HALD_LEVEL = 8  # A table of 64 steps for each of red, green and blue, as a picture of 512x512.


@dataclass(frozen=True, kw_only=True)
class Correction:
    """The corrections for a stream's pictures, where a picture's own tags do not give them."""

    pixel_aspect: float = 1.0  # A pixel's width over its height, in the upright picture.
    first_field: str = "top"
    is_interlaced: bool = False  # By the container, where the pictures are not marked.
    transfer: int = UNSPECIFIED
    primaries: int = UNSPECIFIED
    levels: tuple[int, int] | None = None  # The 16-bit greys that become black and white.

    def hdr_colours(self, picture: av.VideoFrame) -> tuple[int, int] | None:
        """The transfer function and the primaries of an HDR picture."""
        is_tagged = picture.color_trc != UNSPECIFIED
        colours = (picture.color_trc, picture.color_primaries) if is_tagged else (self.transfer, self.primaries)
        return colours if colours[0] in (PQ, HLG) else None

    def changes_values(self, picture: av.VideoFrame) -> bool:
        return bool(self.is_interlaced or picture.interlaced_frame or self.levels or self.hdr_colours(picture))

    def before_scaling(self, picture: av.VideoFrame) -> av.VideoFrame:
        """An interlaced picture becomes its first field, at half the height. 16-bit greys get their contrast."""
        if (self.is_interlaced or picture.interlaced_frame) and picture.height > 1:
            picture = _filtered(picture, "field", self.first_field)
        if self.levels:
            grey = np.interp(deep_greys(picture), self.levels, (0.5, 255.5)).astype(np.uint8)
            picture = av.VideoFrame.from_ndarray(grey, format="gray")
            picture.color_range = ColorRange.JPEG
        return picture


def deep_greys(picture: av.VideoFrame) -> NDArray[np.uint16]:
    levels = picture.color_range
    deep = picture.reformat(format="gray16le", src_color_range=levels, dst_color_range=levels, threads=1)
    return np.asarray(deep.to_ndarray(), np.uint16)


def tone_mapped(picture: av.VideoFrame, colours: tuple[int, int]) -> NDArray[np.uint8]:
    """An HDR picture in gbrp16le as BT.709 RGB. A pixel's result depends on no other pixel and no other frame."""
    planes = _looked_up(picture, colours)
    return np.stack([planes[place] for place in _plane_order(colours)], axis=2)


def _looked_up(picture: av.VideoFrame, colours: tuple[int, int]) -> list[NDArray[np.uint8]]:
    picture.pts = 0
    return [
        np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, 1 : 2 * plane.width : 2]
        for plane in _filtered(picture, "haldclut", "clut=first", colours).planes
    ]


@cache
def _plane_order(colours: tuple[int, int]) -> list[int]:
    """Where red, green and blue come out. FFmpeg 8 and 9 read a planar table in the wrong order; others may not."""
    primaries = av.VideoFrame.from_ndarray((np.eye(3)[None] * 2**15).astype(np.uint16), format="gbrp16le")
    return list(np.concatenate(_looked_up(primaries, colours)).argmax(axis=0).tolist())


@cache
def _tone_table(transfer: int, primaries: int) -> av.VideoFrame:
    """Every colour's result, worked out once, since `tonemap` is too slow for whole frames.

    PyAV's FFmpeg has no `zscale`, so the curves on either side of `tonemap` are the standards' formulas.
    """
    steps, side = _HALD_LEVEL**2, _HALD_LEVEL**3
    light = _nits(np.linspace(0, 1, steps), transfer) / _WHITE_NITS
    colours = np.stack(np.meshgrid(light, light, light, indexing="ij")[::-1], axis=-1).reshape(side, side, 3)
    colours = np.einsum("ij,yxj->yxi", _FROM_OTHERS.get(primaries, _FROM_BT2020), colours).clip(0)
    linear = av.VideoFrame.from_ndarray(colours.astype(np.float32), format="gbrpf32le")
    curve = f"mobius:param={_KNEE}:desat=0:peak={_PEAK_NITS[transfer] / _WHITE_NITS}"
    shown = _filtered(linear, "tonemap", curve).to_ndarray().clip(0, 1) ** (1 / 2.4)
    # The upper byte of each value is its level, rounded.
    table = av.VideoFrame.from_ndarray((shown * 255 * 256 + 128).astype(np.uint16), format="gbrp16le")
    table.pts = 0
    return table


def _nits(signal: NDArray[np.float64], transfer: int) -> NDArray[np.float64]:
    """By ITU-R BT.2100. HLG's system gamma is applied to each channel, as an ordinary camera's and screen's is."""
    if transfer == PQ:
        power = signal ** (32 / 2523)
        share = (np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)) ** (8192 / 1305)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        share = np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    return np.asarray(share * _PEAK_NITS[transfer])


def _filtered(picture: av.VideoFrame, name: str, options: str, colours: tuple[int, int] | None = None) -> av.VideoFrame:
    """The picture through one of FFmpeg's filters. With `colours`, the filter's second input is their table."""
    form = _form_of(picture)
    idle = _idle_filters(form, name, options, colours)
    try:
        source, sink = idle.pop()
    except IndexError:
        graph = Graph()
        graph.threads = 1
        source, node, sink = graph.add("buffer", form), graph.add(name, options), graph.add("buffersink")
        graph.link_nodes(source, node, sink)
        if colours:
            table = _tone_table(*colours)
            second = graph.add("buffer", _form_of(table))
            second.link_to(node, 0, 1)
            second.push(table)
            second.push(None)
    source.push(picture)
    result = sink.pull()
    idle.append((source, sink))
    assert isinstance(result, av.VideoFrame)
    return result


@lru_cache(8)
def _idle_filters(*kind: object) -> list[tuple[FilterContext, FilterContext]]:
    """Filter graphs for threads to reuse. A dropped graph would hold its pictures until a garbage collection."""
    return []


def _form_of(picture: av.VideoFrame) -> str:
    size, colours = f"{picture.width}x{picture.height}", f"colorspace={picture.colorspace}:range={picture.color_range}"
    return f"video_size={size}:pix_fmt={picture.format.name}:time_base=1:{colours}"
