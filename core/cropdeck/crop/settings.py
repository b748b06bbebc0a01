"""The settings that decide a crop's pixels, and the form in which a network takes them."""

import math
import re
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from cropdeck._util.options import Option, Settings, setting

Size = tuple[int, int] | Literal["native"]
Fit = Literal["expand", "letterbox", "stretch", "window"]

MAX_SIDE = 4096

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


def as_stored_option(group: str) -> Option:
    return Option(
        label="As stored",
        help="No tone mapping, deinterlacing or correction of pixel shape.",
        group=group,
        kind="flag",
    )


@dataclass(frozen=True, kw_only=True)
class CropSettings(Settings):
    """How a box becomes a crop."""

    size: Size = setting(
        (224, 224),
        Option(
            label="Size",
            help="Output width x height, such as 224 or 224x128; native keeps the window's pixels.",
            group="Crop",
            kind="text",
            parse=parse_size,
            show=show_size,
        ),
    )
    pad: float = setting(
        0.1,
        Option(
            label="Padding",
            help="Context added on each side, as a fraction of the box.",
            group="Crop",
            kind="number",
            minimum=0,
            maximum=5,
        ),
    )
    fit: Fit = setting(
        "expand",
        Option(
            label="Fit",
            help="expand grows the window to the output's shape with real pixels; letterbox adds bars; "
            "stretch distorts; window cuts exactly the size around the centre, unscaled.",
            group="Crop",
            kind="choice",
            choices=get_args(Fit),
        ),
    )


def _channels(label: str, help: str, *, may_be_zero: bool) -> Option:
    def parse(value: Any) -> Channels:
        try:
            numbers = np.array(value.split(",") if isinstance(value, str) else value, np.float64)
            red, green, blue = np.broadcast_to(numbers.ravel(), 3).tolist()
        except (TypeError, ValueError):
            red = green = blue = math.nan
        if all(0 <= number <= 1 and (number or may_be_zero) for number in (red, green, blue)):
            return red, green, blue
        limits = "from 0 to 1" if may_be_zero else "above 0 and up to 1"
        raise ValueError(f"one number or three (red, green, blue), {limits}, where 1 stands for the level 255")

    return Option(
        label=label,
        help=help,
        group="Tensor",
        kind="text",
        optional=True,
        parse=parse,
        show=lambda numbers: numbers and ",".join(map(str, numbers)),
    )


@dataclass(frozen=True, kw_only=True)
class TensorForm(Settings):
    """uint8 as it was cut, or with `mean` or `std`, float32 as (level / 255 - mean) / std."""

    mean: Channels | None = setting(
        None, _channels("Mean", "Give float32 with this taken away, such as 0.485,0.456,0.406.", may_be_zero=True)
    )
    std: Channels | None = setting(
        None, _channels("Deviation", "Give float32 divided by this, such as 0.229,0.224,0.225.", may_be_zero=False)
    )
    channels_first: bool = setting(
        False, Option(label="Channels first", help="Give CHW in place of HWC.", group="Tensor", kind="flag")
    )

    @property
    def is_float(self) -> bool:
        return self.mean is not None or self.std is not None

    def levels(self) -> tuple[list[float], list[float]]:
        """The mean and the deviation of each channel, in levels of 0 to 255."""
        return [255 * mean for mean in self.mean or (0, 0, 0)], [255 * std for std in self.std or (1, 1, 1)]

    def shape(self, width: int, height: int) -> list[int]:
        return [3, height, width] if self.channels_first else [height, width, 3]
