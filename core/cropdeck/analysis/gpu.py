"""What the models that run on a GPU share. PyTorch is imported only where one runs."""

import importlib.metadata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from cropdeck._util.cuda import gpu_names
from cropdeck.errors import CropdeckError

T = TypeVar("T")


def has_gpu() -> bool:
    with suppress(CropdeckError):
        return bool(gpu_names())
    return False


def torch_may_use_gpu() -> bool:
    """Whether there is a GPU, and PyTorch supports CUDA. It does not load PyTorch, which would delay the workers."""
    return has_gpu() and "+cpu" not in importlib.metadata.version("torch")


def on_model_thread(work: Callable[..., T], *arguments: object) -> T:
    """Do a model's work on the one thread that does it all. cuDNN would spend seconds planning on each new thread."""
    return _model_thread.submit(work, *arguments).result()


def stacked(pictures: list[Any]) -> Any:
    """One tensor, where the pictures are."""
    import torch

    return torch.from_numpy(np.stack(pictures)) if isinstance(pictures[0], np.ndarray) else torch.stack(pictures)


def _use_own_stream() -> None:
    """On the default stream, NVDEC's frames would queue behind the model."""
    with suppress(Exception):  # The model's own work meets the same failure, and explains it.
        import torch

        if torch.cuda.is_available():
            torch.cuda.set_stream(torch.cuda.Stream())


_model_thread = ThreadPoolExecutor(1, "cropdeck-model", _use_own_stream)
