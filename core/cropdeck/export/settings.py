"""The settings of an export: those of a crop, and how crops become files."""

from dataclasses import dataclass
from typing import get_args

from cropdeck.crop import CropSettings, Device, ImageFormat
from cropdeck.export.box_filter import BoxFilter
from cropdeck.options import Option, setting


@dataclass(frozen=True, kw_only=True)
class ExportSettings(BoxFilter, CropSettings):
    format: ImageFormat = setting(
        "jpg",
        Option(
            label="Format",
            help="jpg is small and fast; png is lossless.",
            group="Files",
            kind="choice",
            choices=get_args(ImageFormat),
        ),
    )
    quality: int = setting(
        95,
        Option(label="Quality", help="JPEG quality.", group="Files", kind="integer", minimum=1, maximum=100),
    )
    device: Device = setting(
        "auto",
        Option(
            label="Device",
            help="Where to crop. auto takes a GPU if there is one; gpu fails rather than fall back.",
            group="Files",
            kind="choice",
            choices=get_args(Device),
        ),
    )
