"""Embeddings, camera motion and detections, kept outside any project. Losing them costs only time.

Each finished part of an analysis is one file, written whole and never changed, so processes share the folder without
locks, and a kill costs only the parts in the making. A file whose checksum fails is deleted.
"""

import hashlib
import json
import os
import secrets
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import platformdirs

from cropdeck._util.arrays import Floats
from cropdeck._util.atomic import written_whole
from cropdeck._util.notices import Notice, warning
from cropdeck._util.paths import printable
from cropdeck.analysis.detect.run import Detections

T = TypeVar("T")

MAX_CACHE_BYTES = 4_000_000_000
# Raise this when the same file gives other pixels, so that nothing made from the old ones is found.
_PIXELS_VERSION = 2
# The kinds of file, each in a folder of its own.
EMBEDDINGS, FOOTAGE, DETECTIONS, WEAK = "appearance", "footage", "detections", "weak"


def cache_folder(kind: str = EMBEDDINGS) -> Path:
    if chosen := os.environ.get("CROPDECK_DATA_DIR"):
        return Path(chosen, "cache", kind)
    return Path(platformdirs.user_cache_dir("cropdeck", appauthor=False), kind)


def cache_key(*parts: str) -> str:
    """A hash of all that a result depends on. The names of the result's files start with it."""
    return hashlib.sha256(repr((_PIXELS_VERSION, *parts)).encode()).hexdigest()[:24]


def cached_files(kind: str) -> defaultdict[str, list[str]]:
    """The names of the files that the cache has now, by key."""
    names = defaultdict(list)
    with suppress(OSError):
        for name in os.listdir(cache_folder(kind)):  # noqa: PTH208 (a Path for each of many files is slow)
            names[name.partition("-")[0]].append(name)
    return names


def read_cached(kind: str, name: str, parse: Callable[[Mapping[str, Any]], T]) -> T | None:
    """Parse a file's arrays, and mark the file as just used. A damaged file is deleted, and gives None."""
    path = cache_folder(kind) / name
    try:
        with path.open("rb") as file, np.load(file) as saved:
            part = parse(saved)
    except MemoryError:
        raise
    except Exception:  # Damage can lie anywhere, and zipfile and NumPy raise many kinds.
        with suppress(OSError):
            path.unlink()
        return None
    with suppress(OSError):
        os.utime(path)
    return part


def new_name(key: str) -> str:
    return f"{key}-{secrets.token_hex(8)}.npz"


def write_cached(kind: str, name: str, arrays: Mapping[str, Any], *, compress: bool = False) -> None:
    cache_folder(kind).mkdir(mode=0o700, parents=True, exist_ok=True)
    with written_whole(cache_folder(kind) / name) as file:
        (np.savez_compressed if compress else np.savez)(file, **arrays)


def not_written(folder: Path, error: OSError, consequence: str) -> Notice:
    return warning("cache_not_written", printable(f"Cannot write to {folder} ({error.strerror}), so {consequence}."))


def trim_cache(kind: str = EMBEDDINGS) -> None:
    """Delete the files that were used longest ago, down to the limit."""
    folder, files = cache_folder(kind), []
    for name in chain.from_iterable(cached_files(kind).values()):
        with suppress(OSError):  # Another process may be trimming too.
            stat = (folder / name).stat()
            files.append((stat.st_mtime_ns, stat.st_size, name))
    total = 0
    for _, size, name in sorted(files, reverse=True):
        if (total := total + size) > MAX_CACHE_BYTES:
            with suppress(OSError):
                (folder / name).unlink()


def load_detections(keys: Mapping[int, str]) -> dict[int, list[Detections]]:
    """The parts under each video's key. A damaged file is deleted."""
    names = cached_files(DETECTIONS)
    return {
        video: [part for name in names[key] if (part := read_cached(DETECTIONS, name, _detections))]
        for video, key in keys.items()
    }


def save_detections(key: str, part: Detections) -> None:
    arrays = {name: getattr(part, name) for name in ("frames", "boxes", "full_frames", "own_confidence")}
    write_cached(DETECTIONS, new_name(key), arrays | {"names": json.dumps(list(part.names.items()))}, compress=True)


def save_weak(key: str, boxes: Floats) -> None:
    """Save a run's weak boxes. The file's name depends on them, so that the same run twice leaves one file."""
    write_cached(WEAK, f"{key}-{hashlib.sha256(boxes.tobytes()).hexdigest()[:16]}.npz", {"boxes": boxes})


def _detections(saved: Mapping[str, Any]) -> Detections:
    return Detections(
        saved["frames"],
        saved["boxes"],
        dict(json.loads(str(saved["names"]))),
        full_frames=tuple(saved["full_frames"].tolist()),
        own_confidence=float(saved["own_confidence"]),
    )
