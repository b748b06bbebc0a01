"""An image model that is not loaded yet, so that a worker on a GPU can be sent it and the app need not load it."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy.typing as npt

from cropdeck.analysis.gpu import on_model_thread, stacked
from cropdeck.analysis.model import ImageModel

# cuDNN plans anew for each size of batch, so batches are filled up to a multiple of this.
_BATCH_STEP = 32
_SMALL_BYTES, _SMALL_SIDE, _SMALL_BATCH, _LARGE_BATCH = 150e6, 256, 384, 64


@dataclass(frozen=True)
class ModelSource:
    """`load` gives the model to this process. The other methods are for a worker, which keeps it loaded."""

    folder: Path
    key: str

    def load(self) -> ImageModel:
        return ImageModel(self.folder)

    def side(self) -> int:
        return on_model_thread(_kept, self).side

    def describe(self, crops: list[Any]) -> npt.NDArray[Any]:
        """`crops` are arrays, or tensors on the GPU."""
        return on_model_thread(self._describe, crops)

    def batch_size(self) -> int:
        """A small model waits for Python unless its batches are large. A large one needs its memory."""
        is_small = sum(file.stat().st_size for file in self.folder.glob("model*.safetensors")) < _SMALL_BYTES
        return _SMALL_BATCH if is_small and self.side() <= _SMALL_SIDE else _LARGE_BATCH

    def _describe(self, crops: list[Any]) -> npt.NDArray[Any]:
        return _kept(self).describe(stacked(crops + crops[:1] * (-len(crops) % _BATCH_STEP)))[: len(crops)]


@lru_cache(maxsize=1)
def _kept(source: ModelSource) -> ImageModel:
    import torch

    torch.backends.cuda.enable_cudnn_sdp(False)  # It compiles a kernel for each size of batch.
    return source.load()
