"""The crop as a graph that stands alone: an encoded image and a window in, a finished crop out. It loads DALI."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nvidia.dali import Pipeline, fn, math, types
from nvidia.dali._utils import dali_trace

from cropdeck.crop.dali import in_form, on_black, scaled
from cropdeck.crop.settings import CropSettings, TensorForm
from cropdeck.crop.windows import WINDOW_INPUTS


def serialized_model(settings: CropSettings, form: TensorForm, *, on_gpu: bool, batch_size: int) -> bytes:
    """Whoever loads the model names the GPU, so writing one needs none."""
    pipeline = Pipeline(
        batch_size=batch_size,
        num_threads=4,
        device_id=None,
        prefetch_queue_depth=1,
        output_dtype=types.FLOAT if form.is_float else types.UINT8,
        output_ndim=3,
    )
    with _untraced(), pipeline:
        encoded = fn.external_source(name="image", dtype=types.UINT8, ndim=1)
        # Triton's smallest sample has the shape [1], and fn.crop takes scalars.
        window = {name: fn.external_source(name=name, dtype=types.FLOAT, ndim=1)[0] for name in WINDOW_INPUTS}
        frames = fn.decoders.image(encoded, device="mixed" if on_gpu else "cpu", output_type=types.RGB)
        crops = fn.crop(frames, **window)
        if settings.size != "native":
            size = _scaled_size(window["crop_w"], window["crop_h"], *settings.size, settings)
            crops = on_black(scaled(crops, size), *settings.size)
        pipeline.set_outputs(in_form(crops, form))
    return bytes(pipeline.serialize())


@contextmanager
def _untraced() -> Iterator[None]:
    """DALI would store the path of the source file that made each operator, and it has no public switch for that."""
    was_enabled = dali_trace.is_tracing_enabled()
    dali_trace.set_tracing(enabled=False)
    try:
        yield
    finally:
        dali_trace.set_tracing(enabled=was_enabled)


def _scaled_size(crop_w: Any, crop_h: Any, out_w: int, out_h: int, settings: CropSettings) -> Any:
    """`scaled_h, scaled_w` of `plan_windows`, from the window's size alone. float64 makes halves round the same way."""
    if settings.fit == "stretch":
        return out_h, out_w
    if settings.fit == "window":
        return fn.stack(crop_h, crop_w)
    width, height = (fn.cast(side, dtype=types.FLOAT64) for side in (crop_w, crop_h))
    scale = math.min(out_w / width, out_h / height)
    scaled_w, scaled_h = (math.max(_nearest(side * scale), 1) for side in (width, height))
    if settings.fit == "expand":
        has_shape = (width == _nearest(height * out_w / out_h)) | (height == _nearest(width * out_h / out_w))
        scaled_w, scaled_h = math.max(scaled_w, has_shape * out_w), math.max(scaled_h, has_shape * out_h)
    return fn.cast(fn.stack(scaled_h, scaled_w), dtype=types.FLOAT)


def _nearest(values: Any) -> Any:
    return math.floor(values + 0.5)
