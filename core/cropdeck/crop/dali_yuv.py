"""Crops from pictures as NVDEC leaves them: DALI cuts the planes first, and converts only the windows to RGB."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from nvidia.dali import fn, types
from nvidia.dali.tensors import TensorGPU, TensorListGPU

from cropdeck._util.arrays import Ints
from cropdeck._util.cuda import use_context
from cropdeck._util.pixels import upright
from cropdeck.crop.cropper import Image, with_bars
from cropdeck.crop.dali import Graph, on_black, scaled
from cropdeck.crop.encoding import RGB_TO_JPEG, Planes
from cropdeck.crop.windows import Windows, crop_position

BATCH_SAMPLES = 128
_ARGUMENTS = ("crop_pos_x", "chroma_start", "chroma_end", "window_size", "to_rgb", "size")
_DEEP_ARGUMENTS = ("chroma_size", "paired_size", "pair_start", "pair_end")


class SurfaceKind(NamedTuple):
    """What a pipeline is built for."""

    on_gpu: bool
    is_deep: bool  # P010, with two bytes a value, rather than NV12.


class Turn(NamedTuple):
    """To stand a picture upright, transpose first, then flip."""

    transpose: bool
    flip_x: bool
    flip_y: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class Surface:
    """A plane of luma, and one of interleaved chroma at half the size. `owner` keeps their memory alive."""

    kind: SurfaceKind
    turn: Turn
    width: int
    height: int
    luma_address: int
    chroma_address: int
    row_bytes: int
    to_rgb: npt.NDArray[np.float32]
    chroma_shift: tuple[float, float]  # Down and right, in chroma samples, for interpolating P010.
    owner: object

    @property
    def nbytes(self) -> int:
        return self.row_bytes * self.height * 3 // 2


class SurfaceCropper:
    """Cuts windows from surfaces. The crops are those of `Cropper` from the same frames in RGB, but for rounding."""

    def __init__(self) -> None:
        self._graphs: dict[tuple[object, ...], Graph] = {}

    def crop(self, surfaces: Sequence[Surface], windows: Windows, *, antialias: bool = True) -> list[Image]:
        """Up to BATCH_SAMPLES windows, each from the surface at the same position. All are from one video."""
        kind = surfaces[0].kind
        crops = self._graph(_define, kind, antialias).images(_inputs(surfaces, windows), _feed_options(kind))
        # DALI's GPU operators for turning fail on some shapes of window, so this is done on the host.
        return with_bars([upright(crop, *surfaces[0].turn) for crop in crops], windows)

    def planes(self, surfaces: Sequence[Surface], windows: Windows) -> list[Planes]:
        """As `crop`, for surfaces that need no turn and crops of one even size. Half as much leaves the GPU."""
        kind, width, height = surfaces[0].kind, int(windows.out_w[0]), int(windows.out_h[0])
        has_bars = bool((windows.scaled_w != width).any() or (windows.scaled_h != height).any())
        graph = self._graph(_define_planes, kind, width, height, has_bars)
        stacks = graph.stacks(_inputs(surfaces, windows), _feed_options(kind))
        return list(map(Planes, *(stack[..., 0] for stack in stacks)))

    def stack(self, surfaces: Sequence[Surface], windows: Windows, *, antialias: bool = True) -> Any:
        """As `crop`, for surfaces that need no turn and crops of one size without bars. They stay where they are."""
        kind = surfaces[0].kind
        crops = self._graph(_define, kind, antialias, stays=True).run(_inputs(surfaces, windows), _feed_options(kind))
        # DALI's CPU operators may give each sample memory of its own.
        return crops.as_tensor() if kind.on_gpu else np.stack(list(crops))

    def _graph(self, define: Callable[..., Any], kind: SurfaceKind, *details: object, stays: bool = False) -> Graph:
        if kind.on_gpu:
            use_context()
        if (key := (define, kind, stays, *details)) not in self._graphs:
            defined = partial(define, kind, *details)
            self._graphs[key] = Graph(defined, on_gpu=kind.on_gpu, batch_size=BATCH_SAMPLES, stays=stays)
        return self._graphs[key]


def on_host(stack: Any) -> Image:
    """A copy of what `SurfaceCropper.stack` gave."""
    return np.array(stack if isinstance(stack, np.ndarray) else stack.as_cpu())


def planes_of(rgb: Image) -> Planes:
    """What `SurfaceCropper.planes` makes of a crop, by other means."""
    y, u, v = np.moveaxis(rgb @ RGB_TO_JPEG[:, :3].T + RGB_TO_JPEG[:, 3], 2, 0)
    halves = ((plane[::2, ::2] + plane[::2, 1::2] + plane[1::2, ::2] + plane[1::2, 1::2]) / 4 for plane in (u, v))
    return Planes(*(plane.round().clip(0, 255).astype(np.uint8) for plane in (y, *halves)))


def _feed_options(kind: SurfaceKind) -> dict[str, dict[str, Any]]:
    """FFmpeg writes the planes on CUDA's stream 0."""
    return {name: {"cuda_stream": 0, "use_copy_kernel": True} for name in ("luma", "chroma") if kind.on_gpu}


def _unfiltered() -> dict[str, Any]:
    """A whole batch in one launch: processes take turns on a GPU, and each launch can cost a turn."""
    return {"antialias": False, "minibatch_size": BATCH_SAMPLES}


def _define_planes(kind: SurfaceKind, width: int, height: int, has_bars: bool) -> tuple[Any, ...]:
    rgb = on_black(_define(kind), width, height) if has_bars else _define(kind)
    half = fn.resize(rgb, size=(height // 2, width // 2), interp_type=types.INTERP_LINEAR, **_unfiltered())
    return tuple(
        fn.coord_transform(pixels, MT=row.tolist(), dtype=types.UINT8)
        for pixels, row in zip((rgb, half, half), RGB_TO_JPEG, strict=True)
    )


def _define(kind: SurfaceKind, antialias: bool = True) -> Any:
    device, dtype = "gpu" if kind.on_gpu else "cpu", types.UINT16 if kind.is_deep else types.UINT8
    luma = fn.external_source(name="luma", device=device, dtype=dtype, layout="HWC")
    chroma = fn.external_source(name="chroma", device=device, dtype=dtype, layout="HWC")
    names = _ARGUMENTS + _DEEP_ARGUMENTS if kind.is_deep else _ARGUMENTS
    given = {name: fn.external_source(name=name, dtype=types.FLOAT) for name in names}
    luma = fn.crop(luma, crop=given["window_size"], crop_pos_x=given["crop_pos_x"], crop_pos_y=0.0)
    region = {"roi_start": given["chroma_start"], "roi_end": given["chroma_end"], **_unfiltered()}
    if kind.is_deep:
        # Above 8 bits swscale first interpolates chroma to every row and every second column.
        chroma = fn.crop(chroma, crop_pos_x=0.0, crop_pos_y=0.0, crop=given["chroma_size"])  # Rows end in padding.
        chroma = fn.resize(chroma, size=given["paired_size"], interp_type=types.INTERP_LINEAR, **region)
        region |= {"roi_start": given["pair_start"], "roi_end": given["pair_end"]}
    chroma = fn.resize(chroma, size=given["window_size"], interp_type=types.INTERP_NN, **region)
    yuv = fn.cat(luma, chroma, axis=2)
    rgb = fn.coord_transform(yuv, MT=given["to_rgb"], dtype=types.FLOAT if kind.is_deep else types.UINT8)
    if kind.is_deep:
        rgb = fn.cast(rgb, dtype=types.UINT8)
    return scaled(rgb, given["size"], antialias=antialias, minibatch_size=BATCH_SAMPLES)


def _inputs(surfaces: Sequence[Surface], windows: Windows) -> dict[str, Any]:
    """DALI copies what it is fed, so each sample is only the rows that its window touches."""
    first = surfaces[0]
    x, y, w, h = _as_stored(windows, first)
    row_values = first.row_bytes // (2 if first.kind.is_deep else 1)
    top, bottom = np.maximum(y // 2 - 1, 0), np.minimum((y + h + 1) // 2 + 1, first.height // 2)
    start = np.column_stack([y / 2 - top, x / 2])
    numbers = {
        "crop_pos_x": crop_position(x, w, np.full_like(x, row_values)),
        "chroma_start": start,
        "chroma_end": start + np.column_stack([h, w]) / 2,
        "window_size": np.column_stack([h, w]),
        "to_rgb": np.array([surface.to_rgb for surface in surfaces]),
        "size": np.column_stack([windows.scaled_h, windows.scaled_w][:: -1 if first.turn.transpose else 1]),
    }
    if first.kind.is_deep:
        pairs = (x + w + 1) // 2 - x // 2
        start, pair_start = np.column_stack([y / 2 - top, x // 2]), np.column_stack([0 * y, x % 2 / 2])
        numbers |= {
            "chroma_size": np.column_stack([bottom - top, np.full_like(x, first.width // 2)]),
            "chroma_start": start + first.chroma_shift,
            "chroma_end": start + first.chroma_shift + np.column_stack([h / 2, pairs]),
            "paired_size": np.column_stack([h, pairs]),
            "pair_start": pair_start,
            "pair_end": pair_start + np.column_stack([h, w / 2]),
        }
    addresses = np.array([(surface.luma_address, surface.chroma_address) for surface in surfaces], np.int64)
    return {
        "luma": _strips(first.kind, addresses[:, 0] + y * first.row_bytes, h, (row_values, 1)),
        "chroma": _strips(first.kind, addresses[:, 1] + top * first.row_bytes, bottom - top, (row_values // 2, 2)),
        **{name: values.astype(np.float32) for name, values in numbers.items()},
    }


def _as_stored(windows: Windows, surface: Surface) -> tuple[npt.NDArray[np.int64], ...]:
    """Where the upright windows lie in the stored picture."""
    turn, w, h = surface.turn, windows.w, windows.h
    width, height = (surface.height, surface.width) if turn.transpose else (surface.width, surface.height)
    x = width - windows.x - w if turn.flip_x else windows.x
    y = height - windows.y - h if turn.flip_y else windows.y
    return (y, x, h, w) if turn.transpose else (x, y, w, h)


def _strips(kind: SurfaceKind, addresses: Ints, heights: Ints, row_shape: tuple[int, int]) -> Any:
    """A batch of runs of whole rows, as views. DALI's own conversion of a list takes half as long again."""
    common = {"typestr": "<u2" if kind.is_deep else "|u1", "strides": None, "version": 3}
    interfaces = (
        {"data": (address, False), "shape": (height, *row_shape), **common}
        for address, height in zip(addresses.tolist(), heights.tolist(), strict=True)
    )
    if kind.on_gpu:
        return TensorListGPU([TensorGPU(_GpuArray(each), "HWC", 0) for each in interfaces], contiguous=False)
    return [np.asarray(_HostArray(each)) for each in interfaces]


class _GpuArray:
    def __init__(self, interface: dict[str, Any]) -> None:
        self.__cuda_array_interface__ = interface


class _HostArray:
    def __init__(self, interface: dict[str, Any]) -> None:
        self.__array_interface__ = interface
