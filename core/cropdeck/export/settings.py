"""The settings of an export: those of a crop, and how crops become files."""

from dataclasses import dataclass
from typing import get_args

from cropdeck.crop import CropSettings, ImageFormat
from cropdeck.export.box_filter import BoxFilter
from cropdeck.export.engine_settings import EngineSettings
from cropdeck.options import Option, setting


@dataclass(frozen=True, kw_only=True)
class ExportSettings(EngineSettings, BoxFilter, CropSettings):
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
