"""The settings that decide a crop's pixels, and the form in which a network takes them."""

import math
import re
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from cropdeck._util.options import Settings, setting

Size = tuple[int, int] | Literal["native"]
Fit = Literal["expand", "letterbox", "stretch", "window"]

MAX_SIDE = 4096
AS_STORED_HELP = "No tone mapping, deinterlacing or correction of pixel shape."

Channels = tuple[float, float, float]


def parse_size(value: object) -> Size:
    """Read 224, "224", "224x128", (224, 128) or "native"."""
    text = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value).strip().lower()
    if text == "native":
        return "native"
    if match := re.fullmatch(r"(\d{1,9})(?:\s*[x×]\s*(\d{1,9}))?", text):
        width, height = int(match[1]), int(match[2] or match[1])
        if 1 <= width <= MAX_SIDE and 1 <= height <= MAX_SIDE:
            return width, height
    raise ValueError(f"one side (224), width x height (224x128) or native, with sides from 1 to {MAX_SIDE}")


def show_size(size: Size) -> str:
    return size if size == "native" else f"{size[0]}x{size[1]}"


@dataclass(frozen=True, kw_only=True)
class CropSettings(Settings, group="Crop"):
    """How a box becomes a crop."""

    size: Size = setting(
        (224, 224),
        "Size",
        "Output width x height, such as 224 or 224x128; native keeps the window's pixels.",
        parse=parse_size,
        show=show_size,
    )
    pad: float = setting(0.1, "Padding", "Context added on each side, as a fraction of the box.", minimum=0, maximum=5)
    fit: Fit = setting(
        "expand",
        "Fit",
        "expand grows the window to the output's shape with real pixels; letterbox adds bars; "
        "stretch distorts; window cuts exactly the size around the centre, unscaled.",
    )


def _parse_channels(value: Any, *, may_be_zero: bool) -> Channels:
    try:
        numbers = np.array(value.split(",") if isinstance(value, str) else value, np.float64)
        red, green, blue = np.broadcast_to(numbers.ravel(), 3).tolist()
    except (TypeError, ValueError):
        red = green = blue = math.nan
    if all(0 <= number <= 1 and (number or may_be_zero) for number in (red, green, blue)):
        return red, green, blue
    limits = "from 0 to 1" if may_be_zero else "above 0 and up to 1"
    raise ValueError(f"one number or three (red, green, blue), {limits}, where 1 stands for the level 255")


_parse_mean, _parse_std = partial(_parse_channels, may_be_zero=True), partial(_parse_channels, may_be_zero=False)


def _show_channels(numbers: Channels | None) -> str | None:
    return numbers and ",".join(map(str, numbers))


@dataclass(frozen=True, kw_only=True)
class TensorForm(Settings, group="Tensor"):
    """uint8 as it was cut, or with `mean` or `std`, float32 as (level / 255 - mean) / std."""

    mean: Channels | None = setting(
        None,
        "Mean",
        "Give float32 with this taken away, such as 0.485,0.456,0.406.",
        parse=_parse_mean,
        show=_show_channels,
    )
    std: Channels | None = setting(
        None,
        "Deviation",
        "Give float32 divided by this, such as 0.229,0.224,0.225.",
        parse=_parse_std,
        show=_show_channels,
    )
    channels_first: bool = setting(False, "Channels first", "Give CHW in place of HWC.")

    @property
    def is_float(self) -> bool:
        return self.mean is not None or self.std is not None

    def levels(self) -> tuple[list[float], list[float]]:
        """The mean and the deviation of each channel, in levels of 0 to 255."""
        return [255 * mean for mean in self.mean or (0, 0, 0)], [255 * std for std in self.std or (1, 1, 1)]

    def shape(self, width: int, height: int) -> list[int]:
        return [3, height, width] if self.channels_first else [height, width, 3]
