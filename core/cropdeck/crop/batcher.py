"""Cut crops and stack them as a network takes them, without moving them from where they were cut."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from cropdeck.crop.cropper import Cropper, Image
from cropdeck.crop.settings import TensorForm
from cropdeck.crop.simd import SimdCropper
from cropdeck.crop.windows import Windows


class Batcher(Protocol):
    """Makes a training batch's pixels. Any thread may call it. What it returns is never written to again."""

    def cut(self, frames: Sequence[Image], windows: Windows) -> list[Any]:
        """A picture for each window, in a form that only `stack` reads."""

    def stack(self, pictures: list[Any], shape: list[int]) -> Any:
        """The pictures as one array of this shape, which supports DLPack."""


def make_batcher(
    cropper: Cropper, form: TensorForm, size_wh: tuple[int, int], max_pictures: int, *, from_host: bool = False
) -> Batcher:
    """A batcher with the pixels and the device of `cropper`. With `from_host` it stacks crops that workers cut."""
    if isinstance(cropper, SimdCropper):
        return _NumpyBatcher(cropper, form)
    from cropdeck.crop.dali import DaliBatcher

    return DaliBatcher(cropper, form, size_wh, max_pictures, from_host=from_host)


class _NumpyBatcher:
    def __init__(self, cropper: Cropper, form: TensorForm) -> None:
        self._cropper = cropper
        self._form = form

    def cut(self, frames: Sequence[Image], windows: Windows) -> list[Any]:
        return self._cropper.crop(frames, windows)

    def stack(self, pictures: list[Any], shape: list[int]) -> Any:
        images = np.stack(pictures)
        if self._form.is_float:
            mean, std = np.array(self._form.levels(), np.float32)
            images = (images - mean) / std
        if self._form.channels_first:
            images = np.ascontiguousarray(images.transpose(0, 3, 1, 2))
        return images.reshape(shape)
