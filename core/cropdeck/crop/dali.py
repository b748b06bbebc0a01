"""Cropping and stacking with DALI, on a GPU or on the CPU. Importing this module loads DALI, which is slow."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn, types
from nvidia.dali.tensors import TensorCPU, TensorListCPU

from cropdeck._util.cuda import use_context
from cropdeck.crop.cropper import Cropper, Image
from cropdeck.crop.settings import TensorForm
from cropdeck.crop.windows import WINDOW_INPUTS, Windows, crop_position
from cropdeck.errors import CropdeckError

BATCH_SAMPLES = 64
_BATCH_PIXELS = 16_000_000
# DALI copies a frame once for each of its boxes. That is cheap for a few, as in a drag. Past this many bytes it is
# fed only the tiles that each window touches, with the position restated for them, which gives the same pixels.
_WHOLE_FRAME_BYTES = 8_000_000
_TILE = 32


class DaliCropper(Cropper):
    """external_source -> fn.crop(crop_pos_x, crop_pos_y, crop_w, crop_h) -> fn.resize, one sample a box."""

    def __init__(self, *, gpu_name: str | None, reason: str, threads: int) -> None:
        on_gpu = gpu_name is not None
        super().__init__(description=f"DALI on {gpu_name or 'the CPU'}", reason=reason, on_gpu=on_gpu)
        self._graph = Graph(lambda: define_crop(on_gpu), on_gpu=on_gpu, batch_size=BATCH_SAMPLES, threads=threads)

    def _cut_and_scale(self, frames: Sequence[Image], windows: Windows) -> list[Image]:
        with explained_failures(self):
            crops = (crop for inputs in crop_inputs(frames, windows) for crop in self._graph.images(inputs))
            # A view would keep its whole batch of pinned memory alive.
            return [crop.copy() if self.on_gpu else crop for crop in crops]


class Graph:
    """A DALI pipeline, built on first use from what `define` returns. Any thread may run it.

    With `stays`, the output stays on the device that made it, and later runs never overwrite it.
    """

    def __init__(
        self, define: Callable[[], Any], *, on_gpu: bool, batch_size: int, threads: int = 1, stays: bool = False
    ) -> None:
        self._define = define
        self._on_gpu, self._stays = on_gpu, stays
        self._options = {"batch_size": batch_size, "num_threads": threads, "device_id": 0 if on_gpu else None}
        self._lock = threading.RLock()
        self._pipeline: Any = None

    def run(self, inputs: Mapping[str, Any], feed_options: Mapping[str, Mapping[str, Any]] | None = None) -> Any:
        """DALI's own list of tensors, or one for each output if there are several."""
        with self._lock:
            # Any error leaves a pipeline unusable, so it is kept only after a run that succeeds.
            pipeline, self._pipeline = self._pipeline or self._build(), None
            for name, batch in inputs.items():
                pipeline.feed_input(name, batch, **(feed_options or {}).get(name, {}))
            outputs = pipeline.run()
            self._pipeline = pipeline
            return outputs if len(outputs) > 1 else outputs[0]

    def images(
        self, inputs: Mapping[str, Any], feed_options: Mapping[str, Mapping[str, Any]] | None = None
    ) -> list[Image]:
        """The output on the host. From a GPU it is new memory; on the CPU it is copied before a run reuses it."""
        with self._lock:
            output = self.run(inputs, feed_options)
            return [np.array(output[sample], copy=None if self._on_gpu else True) for sample in range(len(output))]

    def stacks(self, inputs: Mapping[str, Any], feed_options: Mapping[str, Mapping[str, Any]]) -> list[Image]:
        """As `images`, for several outputs whose samples have one shape. Each comes as one array."""
        with self._lock:
            return [
                np.asarray(output.as_tensor()) if self._on_gpu else np.stack(list(output))
                for output in self.run(inputs, feed_options)
            ]

    def _build(self) -> Any:
        # The dynamic executor gives each run new memory, which lives for as long as anything refers to it. A GPU
        # graph needs it to end on the host. On the CPU it costs a tenth more.
        pipeline = Pipeline(prefetch_queue_depth=1, exec_dynamic=self._on_gpu or self._stays, **self._options)
        with pipeline:
            defined = self._define()
            outputs = defined if isinstance(defined, tuple) else (defined,)
            pipeline.set_outputs(*(each.cpu() if self._on_gpu and not self._stays else each for each in outputs))
        pipeline.build()
        return pipeline


@contextmanager
def explained_failures(cropper: Cropper) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        raise CropdeckError(f"{cropper.description} failed: {' '.join(str(error).split())}") from error


def scaled(pictures: Any, size: Any, *, antialias: bool = True, **options: Any) -> Any:
    """Resize windows. Every DALI pipeline uses this, so that they all give the same pixels."""
    return fn.resize(pictures, size=size, interp_type=types.INTERP_LINEAR, antialias=antialias, **options)


def define_crop(on_gpu: bool) -> Any:
    frames = fn.external_source(name="frames", dtype=types.UINT8, layout="HWC", no_copy=not on_gpu)
    window = {name: fn.external_source(name=name, dtype=types.FLOAT) for name in WINDOW_INPUTS}
    size = fn.external_source(name="size", dtype=types.FLOAT)
    return scaled(fn.crop(frames.gpu() if on_gpu else frames, **window), size)


def crop_inputs(frames: Sequence[Image], windows: Windows) -> Iterator[dict[str, Any]]:
    """What `define_crop` is fed, one iteration at a time."""
    return (_inputs(frames[rows], windows[rows]) for rows in _batches(windows))


def _batches(windows: Windows) -> Iterator[slice]:
    """Runs of windows that fit one iteration, so that huge windows don't take huge buffers."""
    start = total = 0
    for row, pixels in enumerate((windows.w * windows.h + windows.scaled_w * windows.scaled_h).tolist()):
        if row > start and (row - start == BATCH_SAMPLES or total + pixels > _BATCH_PIXELS):
            yield slice(start, row)
            start, total = row, 0
        total += pixels
    yield slice(start, len(windows))


def _inputs(frames: Sequence[Image], windows: Windows) -> dict[str, Any]:
    start, size = np.array([windows.x, windows.y]), np.array([windows.w, windows.h])
    first, last = np.zeros_like(start), np.array([frame.shape[1::-1] for frame in frames]).T
    if sum(frame.nbytes for frame in frames) > _WHOLE_FRAME_BYTES:
        first, last = start // _TILE * _TILE, np.minimum(((start + size) // _TILE + 1) * _TILE, last)
    pos_x, pos_y = crop_position(start - first, size, last - first).astype(np.float32)
    return {
        "frames": [
            np.ascontiguousarray(frame[top:bottom, left:right])
            for frame, left, top, right, bottom in zip(frames, *first, *last, strict=True)
        ],
        "crop_pos_x": pos_x,
        "crop_pos_y": pos_y,
        "crop_w": windows.w.astype(np.float32),
        "crop_h": windows.h.astype(np.float32),
        "size": np.column_stack([windows.scaled_h, windows.scaled_w]).astype(np.float32),
    }


def on_black(pictures: Any, width: int, height: int) -> Any:
    """Centre each picture on black. Truncating puts an odd bar's extra pixel right or below, as every cropper does."""
    return fn.crop(pictures, crop=(height, width), out_of_bounds_policy="pad", fill_values=0, rounding="truncate")


def in_form(crops: Any, form: TensorForm) -> Any:
    """Normalise and order the axes. Add the bars first: crop_mirror_normalize would pad with the mean colour."""
    layout = "CHW" if form.channels_first else "HWC"
    if form.is_float:
        mean, std = form.levels()
        return fn.crop_mirror_normalize(crops, mean=mean, std=std, dtype=types.FLOAT, output_layout=layout)
    return fn.crop_mirror_normalize(crops, dtype=types.UINT8, output_layout=layout) if form.channels_first else crops


class DaliBatcher:
    """Cuts crops and leaves them on their device, then stacks any choice of them with a second pipeline.

    On the GPU a batch is a DALI tensor. On the CPU it is a NumPy array.
    """

    def __init__(
        self, cropper: Cropper, form: TensorForm, size_wh: tuple[int, int], max_pictures: int, *, from_host: bool
    ) -> None:
        self._cropper, self._from_host, on_gpu = cropper, from_host, cropper.on_gpu

        def stacking() -> Any:
            source = {"no_copy": True} if from_host else {"device": "gpu" if on_gpu else "cpu"}
            pictures = fn.external_source(name="pictures", dtype=types.UINT8, layout="HWC", **source)
            return in_form(on_black(pictures.gpu() if on_gpu else pictures, *size_wh), form)

        graph = partial(Graph, on_gpu=on_gpu, threads=4, stays=True)
        self._cutting = graph(lambda: define_crop(on_gpu), batch_size=BATCH_SAMPLES)
        self._stacking = graph(stacking, batch_size=max_pictures)

    def cut(self, frames: Sequence[Image], windows: Windows) -> list[Any]:
        outputs = [self._run(self._cutting, inputs) for inputs in crop_inputs(frames, windows)]
        return [output[sample] for output in outputs for sample in range(len(output))]

    def stack(self, pictures: list[Any], shape: list[int]) -> Any:
        batch: Any = pictures
        if self._from_host:  # DALI's own conversion of a list takes twice as long.
            batch = TensorListCPU([TensorCPU(picture, "HWC") for picture in pictures], contiguous=False)
        output = self._run(self._stacking, {"pictures": batch})
        # DALI's CPU operators may give each sample memory of its own.
        return output.as_reshaped_tensor(shape) if self._cropper.on_gpu else np.stack(list(output)).reshape(shape)

    def _run(self, graph: Graph, inputs: Mapping[str, Any]) -> Any:
        if self._cropper.on_gpu:
            use_context()
        with explained_failures(self._cropper):
            return graph.run(inputs)
