"""Choose the worker count, from the size of the job and the machine's cores and memory."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import psutil

from cropdeck._util import cuda

if TYPE_CHECKING:  # Standby workers are counted before NumPy loads.
    from cropdeck.engine.task import Workload

# Roughly what one core does in a second. They serve only to estimate a job's length.
_PIXELS_PER_SECOND = 250e6
_CROPS_PER_SECOND = 700
_MIN_SECONDS_PER_WORKER = 6
# A worker that loads neither CUDA nor a model starts in a fraction of a second.
_MIN_SECONDS_PER_LIGHT_WORKER = 1.5

_HOST_BYTES, _HOST_BYTES_PER_PIXEL = 700e6, 60
_GPU_BYTES, _GPU_BYTES_PER_PIXEL = 1300e6, 100
_USABLE_SHARE = 0.8
# Processes take turns on a GPU, so more of them than this only wait.
_MAX_WORKERS_PER_GPU = 12
# The largest GPUs have seven decode engines. A stream keeps one busy, except while it waits for the model.
_MAX_LANES, _LANE_BYTES, _LANE_BYTES_PER_PIXEL = 12, 400e6, 100


@dataclass(frozen=True, kw_only=True)
class Machine:
    cores: int
    free_bytes: float
    gpu_free_bytes: tuple[float, ...]

    @classmethod
    def here(cls, gpu_count: int) -> Self:
        gpu_free_bytes = tuple(map(cuda.free_bytes, range(gpu_count)))
        return cls(cores=usable_cores(), free_bytes=free_memory(), gpu_free_bytes=gpu_free_bytes)


def useful_workers(workload: "Workload", *, light: bool = False) -> int:
    """Zero for a short job, which is over before a worker would have started. A `light` worker starts sooner."""
    seconds = workload.pixels / _PIXELS_PER_SECOND + workload.crops / _CROPS_PER_SECOND
    return int(seconds / (_MIN_SECONDS_PER_LIGHT_WORKER if light else _MIN_SECONDS_PER_WORKER))


def repays_nvdec(workload: "Workload") -> bool:
    """It depends on the job alone, so that the pixels don't change with the machine's size or on resuming.

    In an export the CPU decodes too, to look for damage. So NVDEC saves only the slow conversion of 10-bit frames.
    """
    pixels = workload.deep_pixels if workload.exported_crops else workload.pixels
    return pixels / _PIXELS_PER_SECOND >= _MIN_SECONDS_PER_WORKER


def is_long_enough_for_simd(workload: "Workload") -> bool:
    """As for NVDEC, it depends on the whole job alone."""
    return useful_workers(replace(workload, crops=workload.exported_crops)) > 0


def worker_places(machine: Machine, workload: "Workload", *, light: bool = False) -> list[int | None]:
    """An entry for each worker that fits the machine: its GPU, or None. The GPUs alternate along the list."""
    if machine.gpu_free_bytes:
        return gpu_places(machine, workload.largest_frame_pixels)
    by_cores = machine.cores if light else machine.cores // 2
    return _places(machine, by_cores, workload.largest_frame_pixels)


def gpu_places(machine: Machine, frame_pixels: int) -> list[int | None]:
    return _places(machine, max(machine.cores * 3 // 4, 2), frame_pixels)


def model_places(machine: Machine, workload: "Workload") -> list[int | None]:
    """The GPUs that have room for a model's worker, or else the one that has the most."""
    free = machine.gpu_free_bytes
    fitting: list[int | None] = [gpu for gpu, room in enumerate(free) if room > _GPU_BYTES + workload.model_bytes]
    return fitting or [free.index(max(free)) if free else None]


def lane_count(machine: Machine, workload: "Workload", places: list[int | None], gpu: int | None) -> int:
    """How many tasks a model's worker on this GPU does at once. Each has a decoder, and all share the model."""
    room = machine.free_bytes / len(places)
    if gpu is not None:
        room = min(room, machine.gpu_free_bytes[gpu] / places.count(gpu) - _GPU_BYTES - workload.model_bytes)
    fits = room * _USABLE_SHARE / (_LANE_BYTES + _LANE_BYTES_PER_PIXEL * workload.largest_frame_pixels)
    return int(max(min(fits, machine.cores // len(places), _MAX_LANES), 1))


def cores_each(machine: Machine, workers: int, *, light: bool = False) -> int:
    """The cores for each worker. Any but a light one gets two at least, so that decoding and cropping overlap."""
    return max(machine.cores // workers, 1 if light else 2)


def _places(machine: Machine, by_cores: int, pixels: int) -> list[int | None]:
    host_bytes = _HOST_BYTES + _HOST_BYTES_PER_PIXEL * pixels
    gpu_bytes = _GPU_BYTES + _GPU_BYTES_PER_PIXEL * pixels
    count = int(max(min(by_cores, machine.free_bytes * _USABLE_SHARE / host_bytes), 1))
    if not machine.gpu_free_bytes:
        return [None] * count
    room = [int(free * _USABLE_SHARE / gpu_bytes) for free in machine.gpu_free_bytes]
    places: list[int | None] = [
        gpu for turn in range(_MAX_WORKERS_PER_GPU) for gpu, fits in enumerate(room) if turn < fits
    ]
    return places[:count] or [machine.gpu_free_bytes.index(max(machine.gpu_free_bytes))]


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that this process may run on, less what a container's quota takes away."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_limits(root, "", "cpu.max"), *_limits(root, "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


def free_memory(root: Path = Path("/")) -> float:
    """Bytes that workers may take: what the system has free, and no more than a container's limit."""
    limits = [*_limits(root, "", "memory.max"), *_limits(root, "memory", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().available, *(limit for (limit,) in limits)])


def _limits(root: Path, controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for this process's control group and each above it that sets them."""
    groups = {Path()}
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                groups |= {Path(group.lstrip("/")), *Path(group.lstrip("/")).parents}
    for folder in (root / "sys/fs/cgroup" / controller / group for group in groups):
        with suppress(OSError, ValueError):  # No limit is written as "max".
            yield [int(word) for name in files for word in (folder / name).read_text().split()]
