"""The settings that decide a crop's pixels."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from cropdeck._util.options import Option, Settings, setting

Size = tuple[int, int] | Literal["native"]
Fit = Literal["expand", "letterbox", "stretch", "window"]

MAX_SIDE = 4096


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
