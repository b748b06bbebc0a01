"""Lets a long export's GPU workers load while this process imports its libraries and reads the labels."""

import gc
import importlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise, takewhile
from pathlib import Path

from cropdeck.engine.workers import standby

# A smaller video is seldom long enough for workers.
_MIN_VIDEO_BYTES = 4_000_000
_NOT_FOR_STANDBY = {"-h", "--help", "--ray", "--workers", "--model", "--analyze", "--device=cpu", "--resizer=simd"}


@contextmanager
def head_start(arguments: Sequence[str]) -> Iterator[None]:
    """Start standby workers if the arguments suggest a long GPU export, then import the command.

    The flags cannot be parsed until those imports are done, so this guesses. A wrong guess costs only time.
    """
    if may_repay_workers(arguments):
        standby.prepare()
        # As NumPy loads, a BLAS thread for each core would spin on the cores that the workers need.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        gc.disable()  # Imports make many lasting objects and no garbage.
        try:
            importlib.import_module("cropdeck_ui.cli.export")
        finally:
            gc.freeze()
            gc.enable()
        yield
    finally:
        gc.unfreeze()
        standby.dismiss()


def may_repay_workers(arguments: Sequence[str]) -> bool:
    words = {*arguments, *(word.partition("=")[0] for word in arguments), *map("=".join, pairwise(arguments))}
    if words & _NOT_FOR_STANDBY:
        return False
    with suppress(OSError, ValueError):
        if any(source.is_dir() or source.suffix in (".cropdeck", ".txt") for source in _sources(arguments)):
            return True
        return sum(source.stat().st_size for source in _sources(arguments)) >= _MIN_VIDEO_BYTES
    return False


def _sources(arguments: Sequence[str]) -> list[Path]:
    return [Path(word) for word in takewhile(lambda word: not word.startswith("-"), arguments)]
