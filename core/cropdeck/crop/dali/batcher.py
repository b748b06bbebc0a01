"""The cropper's DALI graph with its output left in place, and a second graph that stacks any choice of its crops."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from nvidia.dali import fn, types
from nvidia.dali.tensors import TensorCPU, TensorListCPU

from cropdeck._util.cuda import use_context
from cropdeck.crop.cropper import Cropper, Image
from cropdeck.crop.dali.pipeline import BATCH_SAMPLES, Graph, crop_inputs, define_crop, explained_failures
from cropdeck.crop.dali.tensors import in_form, on_black
from cropdeck.crop.tensor_form import TensorForm
from cropdeck.crop.windows import Windows


class DaliBatcher:
    """On the GPU a batch is a DALI tensor; on the CPU it is a NumPy array."""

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
