"""The settings that decide where an export runs."""

from dataclasses import dataclass
from typing import get_args

from cropdeck.crop import Device
from cropdeck.options import Option, Settings, setting


@dataclass(frozen=True, kw_only=True)
class EngineSettings(Settings):
    device: Device = setting(
        "auto",
        Option(
            label="Device",
            help="Where to crop. auto takes a GPU if there is one; gpu fails rather than fall back.",
            group="Speed",
            kind="choice",
            choices=get_args(Device),
        ),
    )
