"""Vectors of boxes and other facts from pixels, kept outside any project. Losing them costs only time.

Each finished part of an analysis is one file, written whole and never changed, so processes share the folder without
locks, and a kill costs only the parts in the making. A file whose checksum fails is deleted.
"""

import hashlib
import json
import os
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt
import platformdirs

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck._util.atomic import written_whole
from cropdeck.analysis.detect.run import Detections
from cropdeck.boxes.geometry import iou
from cropdeck.tracks.ops import NO_ROW

if TYPE_CHECKING:
    from scipy.spatial import KDTree

T = TypeVar("T")

MAX_CACHE_BYTES = 4_000_000_000
MIN_IOU = 0.7  # A box that was smoothed or nudged this little still shows what it showed.
# Raise this when the same file gives other pixels, so that nothing made from the old ones is found.
_PIXELS_VERSION = 2
_MAX_COORDINATE = 1e6
_PICTURES_APART = 10 * _MAX_COORDINATE

DETECTIONS = "detections"


class Part(NamedTuple):
    frames: Ints
    corners: Floats
    vectors: npt.NDArray[Any]


def cache_folder(kind: str = "appearance") -> Path:
    if chosen := os.environ.get("CROPDECK_DATA_DIR"):
        return Path(chosen, "cache", kind)
    return Path(platformdirs.user_cache_dir("cropdeck", appauthor=False), kind)


def cache_key(*parts: str) -> str:
    """For one video's content and one descriptor."""
    return hashlib.sha256(repr((_PIXELS_VERSION, *parts)).encode()).hexdigest()[:24]


def cached_files(kind: str = "appearance") -> list[str]:
    try:
        return os.listdir(cache_folder(kind))  # noqa: PTH208 (a Path for each of many files is slow)
    except OSError:
        return []


def read_cached(path: Path, parse: Callable[[Mapping[str, Any]], T]) -> T | None:
    """What `parse` makes of a file's arrays, which counts as a use. None for a damaged file, which is deleted."""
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


def write_cached(path: Path, arrays: Mapping[str, Any]) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with written_whole(path) as file:
        np.savez(file, **arrays)


def trim_cache(kind: str = "appearance") -> None:
    """Delete the files that were used longest ago, down to the limit."""
    folder, files = cache_folder(kind), []
    for name in cached_files(kind):
        with suppress(OSError):  # Another process may be trimming too.
            stat = (folder / name).stat()
            files.append((stat.st_mtime_ns, stat.st_size, name))
    total = 0
    for _, size, name in sorted(files, reverse=True):
        if (total := total + size) > MAX_CACHE_BYTES:
            with suppress(OSError):
                (folder / name).unlink()


class VectorTable:
    """What the cache has under some keys, in memory. `keys` has one for each video. For one thread at a time.

    Rows are only ever added, and `version` grows when they are.
    """

    def __init__(self, keys: Sequence[str]) -> None:
        self.keys, self.version = keys, 0
        self._numbers = {key: number for number, key in enumerate(keys)}
        self._of_video = np.array([self._numbers[key] for key in keys], np.int64)  # Two videos may be one file.
        self._names: set[str] = set()
        self._points = [np.zeros((0, 6))]
        self._vectors: list[npt.NDArray[Any]] = []
        self._tree: KDTree | None = None

    def load(self, names: Iterable[str]) -> None:
        """Take in those of the cache's files that are new, and are for these videos."""
        for name in sorted(one for one in names if one not in self._names and one.partition("-")[0] in self._numbers):
            if part := read_cached(cache_folder() / name, lambda saved: Part(*(saved[one] for one in Part._fields))):
                self._take(name, part)
            else:
                self._names.add(name)

    def add(self, video: int, part: Part) -> None:
        """Keep a part in memory, then in the cache. After an OSError it is still in memory."""
        name = new_name(self.keys[video])
        self._take(name, part)
        write_cached(cache_folder() / name, part._asdict())

    def find(self, videos: Ints, frames: Ints, corners: Floats) -> tuple[Ints, Mask]:
        """For each box: the row of the nearest one on its frame, or NO_ROW, and whether that is the very same box."""
        if not self._vectors:
            return np.full(len(frames), NO_ROW), np.zeros(len(frames), np.bool_)
        if self._tree is None:
            from scipy.spatial import KDTree

            self._points = [np.concatenate(self._points)]
            self._tree = KDTree(self._points[0], balanced_tree=False)
        points = _points(self._of_video[videos], frames, corners)
        distances, rows = self._tree.query(points, distance_upper_bound=_PICTURES_APART / 2)
        rows = np.where(np.isfinite(distances), rows, NO_ROW)
        is_exact = np.asarray(distances == 0)
        return np.where(is_exact | (iou(points[:, 2:], self._points[0][rows, 2:]) >= MIN_IOU), rows, NO_ROW), is_exact

    def vectors(self, rows: Ints) -> npt.NDArray[Any]:
        if len(self._vectors) > 1:
            self._vectors = [np.concatenate(self._vectors)]
        return self._vectors[0].take(rows, axis=0) if self._vectors else np.zeros((0, 0), np.uint8)

    def _take(self, name: str, part: Part) -> None:
        number = self._numbers[name.partition("-")[0]]
        self._points.append(_points(np.full(len(part.frames), number), part.frames, part.corners))
        self._vectors.append(part.vectors)
        self._names.add(name)
        self._tree, self.version = None, self.version + 1


def _points(videos: Ints, frames: Ints, corners: Floats) -> Floats:
    """Boxes as points, such that any two on one picture are nearer than any two that are not."""
    corners = np.nan_to_num(corners).clip(-_MAX_COORDINATE, _MAX_COORDINATE)
    return np.column_stack([videos * _PICTURES_APART, frames * _PICTURES_APART, corners])


def load_detections(keys: Mapping[int, str]) -> dict[int, list[Detections]]:
    """The parts under each video's key. A damaged file is deleted."""
    names = defaultdict(list)
    for name in cached_files(DETECTIONS):
        names[name.partition("-")[0]].append(name)
    return {
        video: [part for name in names[key] if (part := read_cached(cache_folder(DETECTIONS) / name, _detections))]
        for video, key in keys.items()
    }


def save_detections(key: str, part: Detections) -> None:
    (folder := cache_folder(DETECTIONS)).mkdir(mode=0o700, parents=True, exist_ok=True)
    with written_whole(folder / f"{key}-{secrets.token_hex(8)}.npz") as file:
        np.savez_compressed(
            file,
            frames=part.frames,
            boxes=part.boxes,
            names=json.dumps(list(part.names.items())),
            full_frames=part.full_frames,
            own_confidence=part.own_confidence,
        )


def _detections(saved: Mapping[str, Any]) -> Detections:
    return Detections(
        saved["frames"],
        saved["boxes"],
        dict(json.loads(str(saved["names"]))),
        full_frames=tuple(saved["full_frames"].tolist()),
        own_confidence=float(saved["own_confidence"]),
    )
