"""The settings that decide where an export runs."""

from dataclasses import dataclass
from typing import Literal

from cropdeck._util.options import Settings, setting
from cropdeck.crop import Device
from cropdeck.engine.capacity import usable_cores

Decoder = Literal["auto", "gpu", "cpu"]
Resizer = Literal["auto", "dali", "simd"]

_WORKERS_ON_RAY = 32


@dataclass(frozen=True, kw_only=True)
class EngineSettings(Settings, group="Speed"):
    device: Device = setting(
        "auto", "Device", "Where to crop. auto takes a GPU if there is one; gpu fails rather than fall back."
    )
    decoder: Decoder = setting(
        "auto",
        "Decoder",
        "auto takes the GPU's decoder where it is faster; gpu takes it for any export, of photos too; "
        "cpu gives exactly the preview's pixels.",
    )
    resizer: Resizer = setting(
        "auto",
        "Resizer",
        "auto takes FFmpeg's faster SIMD resizer for long JPEG and MP4 exports without a GPU; "
        "simd takes it for any export; dali keeps the preview's.",
    )
    workers: int | None = setting(
        None,
        "Workers",
        "How many processes share the work. If empty, it follows from the job, the cores and the GPUs.",
        minimum=1,
        maximum=4096,
    )
    ray: str | None = setting(
        None,
        "Ray address",
        "Run on this Ray cluster, such as auto or host:6379. Its nodes must see the videos and the folder.",
    )

    @property
    def likely_workers(self) -> int:
        """How many workers to divide a long job for."""
        return self.workers or (_WORKERS_ON_RAY if self.ray else usable_cores())
