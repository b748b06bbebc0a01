"""Time whole processes, and watch the memory that they and their workers take."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cropdeck._util import cuda
from cropdeck.errors import CropdeckError

WATCH_S = 1.0


@dataclass
class Timing:
    """Memory is at its peak: of the largest single process, of the commands' workers together, and on the first GPU."""

    seconds: float = 0
    cpu_seconds: float = 0
    largest_mb: float = 0
    workers_mb: float = 0
    gpu_mb: float = 0


class FailedRunError(Exception):
    """A run that has no time to report."""


def timed(commands: list[list[object]], limit_s: float) -> Timing:
    """Run the commands side by side, from the first one's start to the last one's exit."""
    timing, ended, gpu_free_mb = Timing(), threading.Event(), _gpu_free_mb()
    started = time.perf_counter()
    processes = [subprocess.Popen(list(map(str, command)), stdout=sys.stderr, process_group=0) for command in commands]

    def stop() -> None:
        for process in processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def watch() -> None:
        while not ended.wait(WATCH_S):
            timing.workers_mb = max(timing.workers_mb, sum(_workers_mb(process.pid) for process in processes))
            timing.gpu_mb = max(timing.gpu_mb, gpu_free_mb - _gpu_free_mb())
            if time.perf_counter() - started > limit_s:
                stop()

    threading.Thread(target=watch, daemon=True).start()
    try:
        _, statuses, used = zip(*(os.wait4(process.pid, 0) for process in processes), strict=True)
    except KeyboardInterrupt:
        stop()
        raise
    timing.seconds = time.perf_counter() - started
    ended.set()
    if any(statuses):
        raise FailedRunError(f"was stopped after {limit_s:g} s" if timing.seconds > limit_s else "failed")
    timing.cpu_seconds = sum(use.ru_utime + use.ru_stime for use in used)
    timing.largest_mb = max(use.ru_maxrss for use in used) / 1e3
    return timing


def hold_gpu_memory(but_bytes: float) -> None:
    """Take the rest until this process ends, so that a larger GPU has only a small one's room."""
    cuda.use_context()
    if (spare := int(cuda.free_bytes(0) - but_bytes)) > 0:
        cuda._call("cuMemAlloc_v2", ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(spare))


def _workers_mb(parent: int) -> float:
    """Resident memory, in which shared libraries count for each."""
    total_kb = 0
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError, IndexError):
            if f"\nPPid:\t{parent}\n" in (text := status.read_text()):
                total_kb += int(text.split("VmRSS:")[1].split()[0])
    return total_kb / 1e3


def _gpu_free_mb() -> float:
    try:
        return cuda.free_bytes(0) / 1e6
    except CropdeckError:
        return 0
