"""Which of a project's boxes are sampled for an embedding, and which of them the cache has one for."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Floats, Ints, Mask
from cropdeck.analysis.descriptor import Colours
from cropdeck.analysis.sampling import (
    boxes_move_little,
    frames_per_glance,
    frames_per_sample,
    labelled_frames,
    on_sampled_frames,
    top_ups,
)
from cropdeck.analysis.steps import Chain
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.table import XYXY, Origin, corners_of
from cropdeck.project.appearance.footage import project_footage
from cropdeck.project.catalog import Catalog
from cropdeck.project.entry import VideoEntry
from cropdeck.project.storage.cache import EMBEDDINGS, cache_key, cached_files, new_name, read_cached, write_cached
from cropdeck.project.storage.records import BoxColumns
from cropdeck.project.storage.store import Store
from cropdeck.repair.embeddings import Embeddings

if TYPE_CHECKING:
    from scipy.spatial import KDTree

# In place of a descriptor's key, for the boxes that gave no pixels.
UNREADABLE = "unreadable"
MIN_IOU = 0.7  # A box that was smoothed or nudged keeps its embedding if it overlaps its old place this much.
MIN_MODEL_SHARE = 0.9  # A model's embeddings are used only if the cache has them for this share of the samples.
_MAX_BOXES_STUDIED = 1000  # To tell whether a folder's images are the frames of a video.
_MAX_COORDINATE = 1e6
_FRAMES_APART = 10 * _MAX_COORDINATE


class Part(NamedTuple):
    """One file of the cache: some boxes of a video, and their embeddings."""

    frames: Ints
    corners: Floats
    vectors: npt.NDArray[Any]


@dataclass(frozen=True, eq=False)
class Samples:
    """The boxes that should have an embedding, by rising id.

    Rejected boxes are among them, so that rejecting one does not change which of the others are sampled.

    Attributes:
        labelled: By video, the frames that have a box.
        intervals: By video, the number of frames from one sample to the next.
    """

    ids: Ints
    video: Ints
    frame: Ints
    corners: Floats
    rejected: Mask
    revision: Ints
    labelled: Sequence[Ints] = ()
    intervals: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(cls, boxes: pd.DataFrame, revisions: Ints) -> Self:
        """Samples from a table of kept boxes that the caller has chosen."""
        video, frame = (boxes[name].to_numpy(np.int64) for name in ("video", "frame"))
        return cls(boxes.index.to_numpy(), video, frame, corners_of(boxes), np.zeros(len(boxes), np.bool_), revisions)

    def take(self, rows: Mask) -> Self:
        names = "ids", "video", "frame", "corners", "rejected", "revision"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def table(self, rows: Ints) -> pd.DataFrame:
        return pd.DataFrame(self.corners[rows], columns=XYXY).assign(video=self.video[rows], frame=self.frame[rows])


class EmbeddingTable:
    """One descriptor's cached embeddings, in memory. `keys` has each video's cache key. For one thread at a time.

    Embeddings are found by video, frame and corners, never by box id, so that projects can share them.
    """

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys = keys
        self._numbers = {key: number for number, key in enumerate(keys)}
        self._of_video = np.array([self._numbers[key] for key in keys], np.int64)  # Two videos may be one file.
        self._names: set[str] = set()
        self._points = [np.zeros((0, 6))]
        self._vectors: list[npt.NDArray[Any]] = []
        self._tree: KDTree | None = None
        # By box id, its last look-up, and the revision of the box at that time.
        self._found = np.zeros(0, [("revision", np.int64), ("row", np.int64), ("is_exact", np.bool_)])

    @property
    def is_empty(self) -> bool:
        return not self._vectors

    @property
    def files(self) -> int:
        return len(self._names)

    def load(self) -> None:
        """Read the files that the cache has gained, from any process."""
        names = cached_files(EMBEDDINGS)
        for key in self._numbers.keys() & names.keys():
            for name in sorted(set(names[key]) - self._names):
                self._names.add(name)
                if part := read_cached(EMBEDDINGS, name, lambda saved: Part(*(saved[one] for one in Part._fields))):
                    self._append(key, part)

    def add(self, video: int, part: Part) -> None:
        """Keep a part in memory, then in the cache. After an OSError it is still in memory."""
        self._names.add(name := new_name(self._keys[video]))
        self._append(self._keys[video], part)
        write_cached(EMBEDDINGS, name, part._asdict())

    def rows(self, samples: Samples) -> Ints:
        """For each sample, the row of the embedding of that box or of one very near it, or NO_ROW."""
        self._look_up(samples)
        return np.asarray(self._found["row"][samples.ids])

    def has(self, samples: Samples) -> Mask:
        """Which samples were embedded with exactly the corners that they have now."""
        self._look_up(samples)
        return np.asarray(self._found["is_exact"][samples.ids])

    def vectors(self, rows: Ints) -> npt.NDArray[Any]:
        if len(self._vectors) > 1:
            self._vectors = [np.concatenate(self._vectors)]
        return self._vectors[0].take(rows, axis=0) if self._vectors else np.zeros((0, 0), np.uint8)

    def _append(self, key: str, part: Part) -> None:
        self._points.append(_points(np.full(len(part.frames), self._numbers[key]), part.frames, part.corners))
        self._vectors.append(part.vectors)
        self._tree, self._found = None, self._found[:0]

    def _look_up(self, samples: Samples) -> None:
        """Bring `_found` up to date, for the boxes that have changed."""
        if (more := samples.ids.max(initial=-1) + 1 - len(self._found)) > 0:
            self._found = np.concatenate([self._found, np.zeros(more, self._found.dtype)])
        new = np.flatnonzero(self._found["revision"][samples.ids] != samples.revision)
        ids, points = (
            samples.ids[new],
            _points(self._of_video[samples.video[new]], samples.frame[new], samples.corners[new]),
        )
        self._found["row"][ids], self._found["is_exact"][ids] = self._nearest(points)
        self._found["revision"][ids] = samples.revision[new]

    def _nearest(self, points: Floats) -> tuple[Ints, Mask]:
        if self.is_empty:
            return np.full(len(points), NO_ROW), np.zeros(len(points), np.bool_)
        if self._tree is None:
            from scipy.spatial import KDTree

            self._points = [np.concatenate(self._points)]
            self._tree = KDTree(self._points[0], balanced_tree=False)
        distances, rows = self._tree.query(points, distance_upper_bound=_FRAMES_APART / 2)
        rows = np.where(np.isfinite(distances), rows, NO_ROW)
        is_exact = np.asarray(distances == 0)
        return np.where(is_exact | (iou(points[:, 2:], self._points[0][rows, 2:]) >= MIN_IOU), rows, NO_ROW), is_exact


def _points(videos: Ints, frames: Ints, corners: Floats) -> Floats:
    """Boxes as points, such that any two on one frame are nearer than any two that are not."""
    corners = np.nan_to_num(corners).clip(-_MAX_COORDINATE, _MAX_COORDINATE)
    return np.column_stack([videos * _FRAMES_APART, frames * _FRAMES_APART, corners])


class EmbeddingTables:
    """A project's tables of embeddings, one for each descriptor."""

    def __init__(self, entries: Sequence[VideoEntry]) -> None:
        self.entries, self.lock = entries, threading.Lock()
        self.samples: tuple[tuple[int, dict[int, Chain]], Samples] | None = None
        self._tables: dict[str, EmbeddingTable] = {}
        self._combined: tuple[list[EmbeddingTable], Ints, Embeddings] | None = None

    def table(self, descriptor_key: str) -> EmbeddingTable:
        """A descriptor's table, with all that any process has put in the cache so far."""
        if descriptor_key not in self._tables:
            # A repaired copy may have the fingerprint of the damaged one, but not its stamp.
            keys = [
                cache_key(descriptor_key, entry.fingerprint, entry.stamp if descriptor_key == UNREADABLE else "")
                for entry in self.entries
            ]
            self._tables[descriptor_key] = EmbeddingTable(keys)
        self._tables[descriptor_key].load()
        return self._tables[descriptor_key]

    def count(self, descriptor_key: str) -> int:
        """How many of the cache's files are in memory. It needs no lock."""
        return self._tables[descriptor_key].files if descriptor_key in self._tables else 0

    def combined(self, samples: Samples, model_key: str | None) -> Embeddings:
        """The embeddings of the colours and of the model side by side, or the colours' alone if it has too few."""
        used = [self.table(key) for key in (Colours.key, model_key) if key]
        rows = np.stack([table.rows(samples) for table in used])
        counts = ((rows != NO_ROW) & ~samples.rejected).sum(axis=1)
        if counts[-1] < MIN_MODEL_SHARE * counts[0]:
            used, rows = used[:1], rows[:1]
        chosen = np.vstack([samples.ids, rows])[:, (rows != NO_ROW).all(axis=0)]
        if not self._combined or self._combined[0] != used or not np.array_equal(self._combined[1], chosen):
            parts = [table.vectors(found) for table, found in zip(used, chosen[1:], strict=True)]
            vectors = np.hstack(parts) if len(parts) > 1 else parts[0]
            self._combined = used, chosen, Embeddings(np.ascontiguousarray(chosen[0]), vectors)
        return self._combined[2]


def tables_of(store: Store, catalog: Catalog) -> EmbeddingTables:
    """The project's tables. Hold their `lock` while using them, and do not use the store meanwhile."""
    with store.reading():
        entries, known = catalog.entries(), store.memo.get("embeddings")
        if known is None or (known.entries is not entries and known.entries != entries):
            store.memo["embeddings"] = EmbeddingTables(entries)
        return cast("EmbeddingTables", store.memo["embeddings"])


@contextmanager
def embedding_tables(store: Store, catalog: Catalog) -> Iterator[tuple[EmbeddingTables, Samples]]:
    """The tables, for this thread alone, and the samples as they are now. The block must not use the store."""
    folders = [video for video, entry in catalog.present().items() if entry.is_images]
    chains = {video: footage.chain() for video, footage in project_footage(store, catalog, folders).items()}
    with store.reading() as columns:
        known = tables_of(store, catalog)
        if known.samples is None or known.samples[0] != (store.revision, chains):
            known.samples = (store.revision, chains), _samples(columns, catalog, chains)
        samples = known.samples[1]
    with known.lock:
        yield known, samples


def missing_pairs(store: Store, catalog: Catalog, samples: Samples) -> dict[int, Ints]:
    """By video, the [n, 2] pairs of frames that are still to be compared."""
    videos, found = [video for video in catalog.present() if video < len(samples.intervals)], {}
    for video, footage in project_footage(store, catalog, videos).items():
        are_photos = footage.entry.is_images and samples.intervals[video] == 1
        found[video] = footage.missing(
            samples.labelled[video], 1 if are_photos else frames_per_glance(footage.entry.fps)
        )
    return {video: pairs for video, pairs in found.items() if len(pairs)}


def _samples(columns: BoxColumns, catalog: Catalog, folders: Mapping[int, Chain]) -> Samples:
    entries = catalog.entries()
    ids = catalog.on_real_frames(np.flatnonzero(columns["present"] & (columns["origin"] != Origin.INTERPOLATED)))
    video, frame = columns["video"][ids], columns["frame"][ids]
    intervals = np.array([frames_per_sample(entry.fps) for entry in entries], np.int64)
    # Every image of a folder is sampled, unless the folder looks like the frames of a video. Even then, an image that
    # turns out to be unrelated to its neighbours is sampled.
    is_alone = np.zeros(len(ids), np.bool_)
    for folder, chain in folders.items():
        rows = np.flatnonzero(video == folder)
        some = columns.table(ids[rows[:_MAX_BOXES_STUDIED]], ["frame", *XYXY])
        are_photos = chain.clock.is_real.any() or chain.clock.is_apart.any()
        if are_photos or not boxes_move_little(some["frame"].to_numpy(), corners_of(some)):
            intervals[folder] = 1
        is_alone[rows] = chain.is_unlinked(frame[rows])
    frame_counts = np.array([entry.frame_count for entry in entries], np.int64)
    chosen = on_sampled_frames(video, frame, frame_counts, intervals) | is_alone
    kept = np.flatnonzero(~columns["rejected"][ids])
    chosen[kept[top_ups(video[kept], frame[kept], columns["track"][ids[kept]], chosen[kept])]] = True
    ids = ids[chosen]
    corners = np.column_stack([columns[name][ids] for name in XYXY])
    rejected, revision = columns["rejected"][ids], columns["revision"][ids]
    labelled = labelled_frames(video, frame, frame_counts)
    return Samples(ids, video[chosen], frame[chosen], corners, rejected, revision, labelled, intervals)
