"""Which cropper runs here, and why."""

import importlib.util
import os
import sys
from typing import Literal, get_args

import numpy as np

from cropdeck._util.cuda import gpu_names
from cropdeck.crop.cropper import Cropper
from cropdeck.crop.settings import CropSettings
from cropdeck.crop.windows import plan_windows
from cropdeck.errors import CropdeckError

Device = Literal["auto", "gpu", "cpu"]

_REINSTALL = "Reinstall it with `pip install --force-reinstall nvidia-dali-cuda120`, or uninstall it to do without."


def make_cropper(device: Device = "auto", *, threads: int | None = None) -> Cropper:
    """The best cropper for `device`, ready to use. `gpu` fails rather than fall back."""
    if device not in get_args(Device):
        raise CropdeckError(f"device cannot be {device!r}: use one of {', '.join(get_args(Device))}.")
    threads = threads or min(os.cpu_count() or 1, 4)
    if device == "cpu":
        return _cpu_cropper("The device is set to cpu.", threads)
    try:
        return _dali_cropper(usable_gpus()[0], "DALI is installed and the GPU passed a trial crop.", threads)
    except CropdeckError as error:
        if device == "gpu":
            raise CropdeckError(f"Cannot crop on a GPU. {error} Set the device to auto or cpu to go on.") from error
        return _cpu_cropper(str(error), threads)


def usable_gpus() -> list[str]:
    """The names of the GPUs that DALI could crop on, or an error that says why there are none. It loads no DALI."""
    check_dali()
    return gpu_names()


def simd_cropper() -> Cropper:
    """The cropper of long exports without a GPU. It loads no DALI."""
    from cropdeck.crop.simd import SimdCropper

    exact = "resizer to dali" if _dali_is_installed() else "decoder to cpu"
    reason = f"It is faster, and a few levels from the preview. Set the {exact} for exactly the preview's pixels."
    return _tested(SimdCropper(reason=reason))


def check_dali() -> None:
    if not _dali_is_installed():
        raise CropdeckError(_why_no_dali())


def _cpu_cropper(reason: str, threads: int) -> Cropper:
    if not _dali_is_installed():
        from cropdeck.crop.simd import SimdCropper

        return _tested(SimdCropper(reason=_why_no_dali()))
    try:
        return _dali_cropper(None, reason, threads)
    except CropdeckError as error:
        raise CropdeckError(f"{error} {_REINSTALL}") from error


def _dali_cropper(gpu_name: str | None, reason: str, threads: int) -> Cropper:
    try:
        from cropdeck.crop.dali import DaliCropper
    except Exception as error:  # A broken native package can raise anything.
        raise CropdeckError(f"DALI is installed but does not load ({error}).") from error
    return _tested(DaliCropper(gpu_name=gpu_name, reason=reason, threads=threads))


def _tested(cropper: Cropper) -> Cropper:
    """The cropper after a trial crop, which also builds its pipeline before anyone waits for it."""
    frame = np.arange(8 * 8 * 3, dtype=np.uint8).reshape(8, 8, 3)
    (crop,) = cropper.crop([frame], plan_windows([1, 2, 5, 7], (8, 8), CropSettings(size="native", pad=0)))
    if not np.array_equal(crop, frame[2:7, 1:5]):
        raise CropdeckError(f"{cropper.description} gave wrong pixels in a trial crop.")
    return cropper


def _dali_is_installed() -> bool:
    return bool(importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali"))


def _why_no_dali() -> str:
    if sys.platform == "linux":
        return "DALI is not installed (`pip install nvidia-dali-cuda120` adds it)."
    return "DALI is not installed: NVIDIA builds it only for Linux."
