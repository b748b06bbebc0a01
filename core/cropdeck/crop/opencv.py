"""The same windows cut by OpenCV, for systems that DALI does not support."""

import math
from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np
import numpy.typing as npt

from cropdeck.crop.cropper import Cropper, Image
from cropdeck.crop.windows import Windows


class OpenCvCropper(Cropper):
    def __init__(self, *, reason: str) -> None:
        super().__init__(description="OpenCV on the CPU", reason=reason)

    def _cut_and_scale(self, frames: Sequence[Image], windows: Windows) -> list[Image]:
        columns = (windows.x, windows.y, windows.w, windows.h, windows.scaled_w, windows.scaled_h)
        return [
            _resize(frame[y : y + h, x : x + w], scaled_w, scaled_h)
            for frame, (x, y, w, h, scaled_w, scaled_h) in zip(frames, np.column_stack(columns).tolist(), strict=True)
        ]


def _resize(cut: Image, width: int, height: int) -> Image:
    """DALI shrinks with a triangular filter. Blurring with one, then interpolating, is nearer to it than INTER_AREA."""
    shrink_x, shrink_y = cut.shape[1] / width, cut.shape[0] / height
    if max(shrink_x, shrink_y) > 1:
        blurred = cv2.sepFilter2D(cut, -1, _blur(shrink_x), _blur(shrink_y), borderType=cv2.BORDER_REPLICATE)
        cut = cast(Image, blurred)
    return cast(Image, cv2.resize(cut, (width, height), interpolation=cv2.INTER_LINEAR))


def _blur(shrink: float) -> npt.NDArray[np.float64]:
    """A mix of the two nearest whole-pixel triangles that, after interpolation, spreads as far as DALI's filter."""
    shrink = max(shrink, 1)
    radius = math.floor(shrink)
    distance = np.abs(np.arange(-radius, radius + 1, dtype=np.float64))
    narrow, wide = (radius - distance) / radius**2, (radius + 1 - distance) / (radius + 1) ** 2
    weights: npt.NDArray[np.float64] = narrow + (wide - narrow) * (shrink**2 - radius**2) / (2 * radius + 1)
    return weights
