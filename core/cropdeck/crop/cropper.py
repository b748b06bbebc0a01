"""What every cropper does, whatever cuts and scales its pixels."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from cropdeck.crop.windows import Windows

Image = npt.NDArray[np.uint8]
"""RGB, as [height, width, 3]."""


class Cropper(ABC):
    """Cuts windows from frames. Any thread may call it, and a crop never depends on the others in the call."""

    def __init__(self, *, description: str, reason: str, on_gpu: bool = False) -> None:
        self.description = description
        self.on_gpu = on_gpu
        self.reason = reason

    def crop(self, frames: Sequence[Image], windows: Windows) -> list[Image]:
        """A new image for each window, cut from the frame at the same position in `frames`."""
        if len(frames) != len(windows):
            raise ValueError(f"Got {len(frames)} frames for {len(windows)} windows: give one frame for each window.")
        if windows.empty.any():
            raise ValueError("An empty window has no crop: pass windows[~windows.empty].")
        for frame, right, bottom in zip(frames, windows.x + windows.w, windows.y + windows.h, strict=True):
            if frame.dtype != np.uint8 or frame.shape[2:] != (3,) or frame.shape[1] < right or frame.shape[0] < bottom:
                raise ValueError(
                    f"Got a {frame.dtype} frame of shape {frame.shape}: "
                    f"its window needs uint8 RGB of {right}x{bottom} or more."
                )
        sizes = ((windows.h, windows.w), (windows.scaled_h, windows.scaled_w), (windows.out_h, windows.out_w))
        if not frames or all(np.array_equal(np.transpose(size), [one.shape[:2] for one in frames]) for size in sizes):
            return [frame.copy() for frame in frames]  # Whole frames, with nothing to cut or scale.
        return with_bars(self._cut_and_scale(frames, windows), windows)

    @abstractmethod
    def _cut_and_scale(self, frames: Sequence[Image], windows: Windows) -> list[Image]:
        """Each window's pixels at `scaled_w, scaled_h`, in memory of their own."""


def with_bars(pictures: list[Image], windows: Windows) -> list[Image]:
    """Each scaled window in the middle of its crop."""
    return list(map(_add_bars, pictures, windows.out_w.tolist(), windows.out_h.tolist()))


def _add_bars(picture: Image, out_w: int, out_h: int) -> Image:
    height, width = picture.shape[:2]
    if (width, height) == (out_w, out_h):
        return picture
    left, top = (out_w - width) // 2, (out_h - height) // 2
    crop = np.zeros((out_h, out_w, 3), np.uint8)
    crop[top : top + height, left : left + width] = picture
    return crop
