"""The cropper's DALI graph with its output left in place, and a second graph that stacks any choice of its crops."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn, types

from cropdeck.crop.cropper import Cropper, Image
from cropdeck.crop.dali import _BATCH_SAMPLES, _batches, _define, _inputs
from cropdeck.crop.dali_tensors import in_form, on_black
from cropdeck.crop.tensor_form import TensorForm
from cropdeck.crop.windows import Windows
from cropdeck.cuda import use_context
from cropdeck.errors import CropdeckError


class DaliBatcher:
    """On the GPU a batch is a DALI tensor; on the CPU it is a NumPy array."""

    def __init__(self, cropper: Cropper, form: TensorForm, size_wh: tuple[int, int], most_pictures: int) -> None:
        self._description = cropper.description
        self._on_gpu = on_gpu = not cropper.description.endswith("the CPU")
        self._lock = threading.Lock()

        def stacking() -> Any:
            device = "gpu" if on_gpu else "cpu"
            pictures = fn.external_source(name="pictures", device=device, dtype=types.UINT8, layout="HWC")
            return in_form(on_black(pictures, *size_wh), form)

        self._cutting = self._build(lambda: _define(on_gpu), _BATCH_SAMPLES)
        self._stacking = self._build(stacking, most_pictures)

    def cut(self, frames: Sequence[Image], windows: Windows) -> list[Any]:
        outputs = [self._run(self._cutting, _inputs(frames[rows], windows[rows])) for rows in _batches(windows)]
        return [output[sample] for output in outputs for sample in range(len(output))]

    def stack(self, pictures: list[Any], shape: list[int]) -> Any:
        output = self._run(self._stacking, {"pictures": pictures})
        # DALI's CPU operators may give each sample memory of its own.
        return output.as_reshaped_tensor(shape) if self._on_gpu else np.stack(list(output)).reshape(shape)

    def _build(self, define: Callable[[], Any], batch_size: int) -> Any:
        # The dynamic executor gives each run new memory, which lives for as long as anything refers to it.
        device_id = 0 if self._on_gpu else None
        pipeline = Pipeline(batch_size, num_threads=4, device_id=device_id, prefetch_queue_depth=1, exec_dynamic=True)
        with pipeline:
            pipeline.set_outputs(define())
        return pipeline

    def _run(self, pipeline: Any, inputs: Mapping[str, Any]) -> Any:
        with self._lock:
            if self._on_gpu:
                use_context()
            try:
                (output,) = pipeline.run(**inputs)
            except (RuntimeError, MemoryError) as error:
                raise CropdeckError(f"{self._description} failed: {' '.join(str(error).split())}") from error
            return output
