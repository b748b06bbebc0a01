"""Crops from pictures that are on the GPU. DALI cuts their planes first, and converts only the windows to RGB."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import numpy.typing as npt
from nvidia.dali import fn, types
from nvidia.dali.tensors import TensorGPU, TensorListGPU

from cropdeck._util.arrays import Ints
from cropdeck._util.cuda import use_context
from cropdeck._util.pixels import TERMS_TO_RGB, upright
from cropdeck.crop.cropper import Image, with_bars
from cropdeck.crop.dali import Graph, on_black, scaled
from cropdeck.crop.encoding import RGB_TO_JPEG, Planes
from cropdeck.crop.windows import Windows, crop_position

BATCH_SAMPLES, BATCH_BYTES = 128, 128_000_000


class SurfaceKind(NamedTuple):
    """What a pipeline is built for. An exact surface has `colour_terms` for `to_rgb`, and others a `colour_matrix`."""

    on_gpu: bool
    form: Literal["nv12", "planar", "p010", "rgb"]
    is_exact: bool = False

    @property
    def is_deep(self) -> bool:
        return self.form == "p010"

    @property
    def chroma_planes(self) -> tuple[str, ...]:
        return {"rgb": (), "planar": ("u", "v")}.get(self.form, ("uv",))


class Turn(NamedTuple):
    """To stand a picture upright, transpose first, then flip."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False


_UPRIGHT = Turn()


@dataclass(frozen=True, kw_only=True, eq=False)
class Surface:
    """RGB, or luma and then chroma at half the size, each plane at its address. `owner` keeps their memory alive."""

    kind: SurfaceKind
    turn: Turn = _UPRIGHT
    width: int
    height: int
    addresses: Sequence[int]
    row_bytes: int
    to_rgb: npt.NDArray[np.float32] | None = None
    chroma_shift: tuple[float, float] = (0, 0)  # Down and right, in chroma samples, for interpolating P010.
    owner: object

    @classmethod
    def of_rgb(cls, address: int, width: int, height: int, *, on_gpu: bool, owner: object) -> Self:
        kind = SurfaceKind(on_gpu, "rgb")
        return cls(kind=kind, width=width, height=height, addresses=[address], row_bytes=3 * width, owner=owner)

    @property
    def nbytes(self) -> int:
        return self.row_bytes * self.height * (2 if self.kind.form == "rgb" else 3) // 2


class SurfaceCropper:
    """Cuts windows from surfaces. The crops are those of `Cropper` from the same frames in RGB, but for rounding."""

    def __init__(self) -> None:
        self._graphs: dict[tuple[object, ...], Graph] = {}

    def decoded(self, jpeg_files: list[npt.NDArray[np.uint8]], *, on_gpu: bool) -> list[Surface]:
        """Up to BATCH_SAMPLES photos, as they are stored. Some GPUs have engines for this."""
        if not jpeg_files:
            return []
        output = self._graph(_define_decoding, SurfaceKind(on_gpu, "rgb"), stays=True).run({"files": jpeg_files})
        return [
            Surface.of_rgb(output[sample].data_ptr(), width, height, on_gpu=on_gpu, owner=output)
            for sample, (height, width, _) in enumerate(output.shape())
        ]

    def crop(self, surfaces: Sequence[Surface], windows: Windows, *, antialias: bool = True) -> list[Image]:
        """Up to BATCH_SAMPLES windows, each from the surface at the same position. All are of one kind."""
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
    """Surfaces are written on CUDA's stream 0."""
    return {name: {"cuda_stream": 0, "use_copy_kernel": True} for name in ("rows", *kind.chroma_planes) if kind.on_gpu}


def _unfiltered() -> dict[str, Any]:
    """A whole batch in one launch: processes take turns on a GPU, and each launch can cost a turn."""
    return {"antialias": False, "minibatch_size": BATCH_SAMPLES}


def _define_decoding(kind: SurfaceKind) -> Any:
    files, device = fn.external_source(name="files", dtype=types.UINT8), "mixed" if kind.on_gpu else "cpu"
    # Fancy upsampling is libjpeg's, and so the preview's.
    options = {"hw_decoder_load": 1.0, "jpeg_fancy_upsampling": True, "adjust_orientation": False}
    return fn.decoders.image(files, device=device, **options)


def _define_planes(kind: SurfaceKind, width: int, height: int, has_bars: bool) -> tuple[Any, ...]:
    rgb = on_black(_define(kind), width, height) if has_bars else _define(kind)
    half = fn.resize(rgb, size=(height // 2, width // 2), interp_type=types.INTERP_LINEAR, **_unfiltered())
    return tuple(
        fn.coord_transform(pixels, MT=row.tolist(), dtype=types.UINT8)
        for pixels, row in zip((rgb, half, half), RGB_TO_JPEG, strict=True)
    )


def _given(name: str) -> Any:
    return fn.external_source(name=name, dtype=types.FLOAT)


def _pixels(kind: SurfaceKind, name: str) -> Any:
    dtype = types.UINT16 if kind.is_deep else types.UINT8
    return fn.external_source(name=name, device="gpu" if kind.on_gpu else "cpu", dtype=dtype, layout="HWC")


def _define(kind: SurfaceKind, antialias: bool = True) -> Any:
    size = _given("window_size")
    window = fn.crop(_pixels(kind, "rows"), crop=size, crop_pos_x=_given("crop_pos_x"), crop_pos_y=0.0)
    rgb = window if kind.form == "rgb" else _to_rgb(kind, fn.cat(window, *_chroma(kind, size), axis=2))
    return scaled(rgb, _given("size"), antialias=antialias, minibatch_size=BATCH_SAMPLES)


def _chroma(kind: SurfaceKind, window_size: Any) -> list[Any]:
    planes = [_pixels(kind, name) for name in kind.chroma_planes]
    region = {"roi_start": _given("chroma_start"), "roi_end": _given("chroma_end"), **_unfiltered()}
    if kind.is_deep:
        # Above 8 bits swscale first interpolates chroma to every row and every second column.
        chroma = fn.crop(*planes, crop_pos_x=0.0, crop_pos_y=0.0, crop=_given("chroma_size"))  # Rows end in padding.
        planes = [fn.resize(chroma, size=_given("paired_size"), interp_type=types.INTERP_LINEAR, **region)]
        region |= {"roi_start": _given("pair_start"), "roi_end": _given("pair_end")}
    return [fn.resize(plane, size=window_size, interp_type=types.INTERP_NN, **region) for plane in planes]


def _to_rgb(kind: SurfaceKind, yuv: Any) -> Any:
    convert = partial(fn.coord_transform, MT=_given("to_rgb"))
    if kind.is_exact:
        terms = convert(fn.cast(yuv, dtype=types.INT16), dtype=types.INT16)
        return fn.cast(fn.coord_transform(terms, M=TERMS_TO_RGB.ravel().tolist(), dtype=types.INT16), dtype=types.UINT8)
    if kind.is_deep:
        return fn.cast(convert(yuv, dtype=types.FLOAT), dtype=types.UINT8)
    return convert(yuv, dtype=types.UINT8)


def _inputs(surfaces: Sequence[Surface], windows: Windows) -> dict[str, Any]:
    """DALI copies what it is fed, so each sample is only the rows that its window touches."""
    kind, turn = surfaces[0].kind, surfaces[0].turn
    x, y, w, h = _as_stored(windows, surfaces[0])
    row_bytes, addresses, *of_chroma = np.array([(one.row_bytes, *one.addresses) for one in surfaces], np.int64).T
    channels = 3 if kind.form == "rgb" else 1
    widths = row_bytes // (2 if kind.is_deep else channels)
    numbers = {
        "crop_pos_x": crop_position(x, w, widths),
        "window_size": np.column_stack([h, w]),
        "size": np.column_stack([windows.scaled_h, windows.scaled_w][:: -1 if turn.transpose else 1]),
    }
    inputs = {"rows": _strips(kind, addresses + y * row_bytes, h, widths, channels)}
    if count := len(of_chroma):
        top, bottom = np.maximum(y // 2 - 1, 0), np.minimum((y + h + 1) // 2 + 1, surfaces[0].height // 2)
        for name, starts in zip(kind.chroma_planes, of_chroma, strict=True):
            inputs[name] = _strips(kind, starts + top * row_bytes // count, bottom - top, widths // 2, 2 // count)
        numbers["to_rgb"] = np.array([surface.to_rgb for surface in surfaces])
        numbers |= _chroma_places(surfaces[0], x, y - 2 * top, w, h, bottom - top)
    return inputs | {name: values.astype(np.float32) for name, values in numbers.items()}


def _chroma_places(surface: Surface, x: Ints, y: Ints, w: Ints, h: Ints, heights: Ints) -> dict[str, Any]:
    """What `_chroma` is fed for windows of luma. `y` counts from the top of strips that have these `heights`."""
    if not surface.kind.is_deep:
        return {"chroma_start": np.column_stack([y, x]) / 2, "chroma_end": np.column_stack([y + h, x + w]) / 2}
    pairs = (x + w + 1) // 2 - x // 2
    start, pair_start = np.column_stack([y / 2, x // 2]) + surface.chroma_shift, np.column_stack([0 * y, x % 2 / 2])
    return {
        "chroma_size": np.column_stack([heights, np.full_like(x, surface.width // 2)]),
        "chroma_start": start,
        "chroma_end": start + np.column_stack([h / 2, pairs]),
        "paired_size": np.column_stack([h, pairs]),
        "pair_start": pair_start,
        "pair_end": pair_start + np.column_stack([h, w / 2]),
    }


def _as_stored(windows: Windows, surface: Surface) -> tuple[npt.NDArray[np.int64], ...]:
    """Where the upright windows lie in the stored picture."""
    turn, w, h = surface.turn, windows.w, windows.h
    width, height = (surface.height, surface.width) if turn.transpose else (surface.width, surface.height)
    x = width - windows.x - w if turn.flip_x else windows.x
    y = height - windows.y - h if turn.flip_y else windows.y
    return (y, x, h, w) if turn.transpose else (x, y, w, h)


def _strips(kind: SurfaceKind, addresses: Ints, heights: Ints, widths: Ints, channels: int) -> Any:
    """A batch of runs of whole rows, as views. DALI's own conversion of a list takes half as long again."""
    common = {"typestr": "<u2" if kind.is_deep else "|u1", "strides": None, "version": 3}
    interfaces = (
        {"data": (address, False), "shape": (height, width, channels), **common}
        for address, height, width in zip(addresses.tolist(), heights.tolist(), widths.tolist(), strict=True)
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
