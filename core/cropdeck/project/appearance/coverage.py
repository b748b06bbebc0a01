"""Which of a project's boxes should have a vector, and which do. It lives in memory, and follows the edits."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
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
from cropdeck.boxes.table import XYXY, Origin, corners_of
from cropdeck.project.appearance.footage import project_footage
from cropdeck.project.catalog import Catalog
from cropdeck.project.entry import VideoEntry
from cropdeck.project.storage.cache import VectorTable, cache_key, cached_files
from cropdeck.project.storage.records import BoxColumns
from cropdeck.project.storage.store import Store
from cropdeck.repair.embeddings import Embeddings
from cropdeck.tracks.ops import NO_ROW

# In place of a descriptor's key, for the boxes that gave no pixels.
UNREADABLE = "unreadable"
MIN_MODEL_SHARE = 0.9
_MAX_BOXES_STUDIED = 1000


@dataclass(frozen=True, eq=False)
class Samples:
    """The boxes to describe, by id. Rejected ones are among them, so that rejecting a box changes no other's part.

    The last two are by video: the frames that have a box, and one in how many frames is sampled.
    """

    ids: Ints
    video: Ints
    frame: Ints
    corners: Floats
    rejected: Mask
    revision: Ints
    labelled: Sequence[Ints]
    runs: Ints

    def table(self, rows: Ints) -> pd.DataFrame:
        return pd.DataFrame(self.corners[rows], columns=XYXY).assign(video=self.video[rows], frame=self.frame[rows])


class SampleRows:
    """Each sample's row in one descriptor's table. Only the boxes that have changed are looked up again."""

    def __init__(self, table: VectorTable) -> None:
        self.table, self._version = table, -1
        self._by_id = np.zeros(0, [("revision", np.int64), ("row", np.int64), ("is_exact", np.bool_)])

    def of(self, samples: Samples) -> tuple[Ints, Mask]:
        """As `VectorTable.find`."""
        if self._version != self.table.version:
            self._by_id, self._version = self._by_id[:0], self.table.version
        if (more := samples.ids.max(initial=-1) + 1 - len(self._by_id)) > 0:
            self._by_id = np.concatenate([self._by_id, np.zeros(more, self._by_id.dtype)])
        known = self._by_id
        new = np.flatnonzero(known["revision"][samples.ids] != samples.revision)
        ids = samples.ids[new]
        known["row"][ids], known["is_exact"][ids] = self.table.find(
            samples.video[new], samples.frame[new], samples.corners[new]
        )
        known["revision"][ids] = samples.revision[new]
        return known["row"][samples.ids], known["is_exact"][samples.ids]


class ProjectVectors:
    """A project's vectors. Reach it through `project_vectors`."""

    def __init__(self, entries: Sequence[VideoEntry]) -> None:
        self.entries, self.lock = entries, threading.Lock()
        self.samples: tuple[tuple[int, dict[int, Chain]], Samples] | None = None
        self._matches: dict[str, SampleRows] = {}
        self._appearance: tuple[list[SampleRows], Ints, Embeddings] | None = None

    def matches(self, descriptor_key: str) -> SampleRows:
        """With all that the cache has now, from any process."""
        if descriptor_key not in self._matches:
            # A repaired copy may have the fingerprint of the damaged one, but not its stamp.
            keys = [
                cache_key(descriptor_key, entry.fingerprint, entry.stamp if descriptor_key == UNREADABLE else "")
                for entry in self.entries
            ]
            self._matches[descriptor_key] = SampleRows(VectorTable(keys))
        self._matches[descriptor_key].table.load(cached_files())
        return self._matches[descriptor_key]

    def appearance(self, samples: Samples, model_key: str | None) -> Embeddings:
        """The colours, and beside them the model's vectors, unless many of those are gone."""
        used = [self.matches(key) for key in (Colours.key, model_key) if key]
        rows = np.stack([matches.of(samples)[0] for matches in used])
        counts = ((rows != NO_ROW) & ~samples.rejected).sum(axis=1)
        if counts[-1] < MIN_MODEL_SHARE * counts[0]:
            used, rows = used[:1], rows[:1]
        chosen = np.vstack([samples.ids, rows])[:, (rows != NO_ROW).all(axis=0)]
        if not self._appearance or self._appearance[0] != used or not np.array_equal(self._appearance[1], chosen):
            parts = [matches.table.vectors(found) for matches, found in zip(used, chosen[1:], strict=True)]
            vectors = np.hstack(parts) if len(parts) > 1 else parts[0]
            self._appearance = used, chosen, Embeddings(np.ascontiguousarray(chosen[0]), vectors)
        return self._appearance[2]


_by_store: WeakKeyDictionary[Store, ProjectVectors] = WeakKeyDictionary()


@contextmanager
def project_vectors(store: Store, catalog: Catalog) -> Iterator[tuple[ProjectVectors, Samples]]:
    """The vectors, for this thread alone, and the samples as they are now. The block must not use the store."""
    folders = [video for video, entry in catalog.present().items() if entry.is_images]
    chains = {video: footage.chain() for video, footage in project_footage(store, catalog, folders).items()}
    with store.reading() as columns:
        entries, known = catalog.entries(), _by_store.get(store)
        if known is None or (known.entries is not entries and known.entries != entries):
            known = _by_store[store] = ProjectVectors(entries)
        if known.samples is None or known.samples[0] != (store.revision, chains):
            known.samples = (store.revision, chains), _samples(columns, catalog, chains)
        samples = known.samples[1]
    with known.lock:
        yield known, samples


def missing_pairs(store: Store, catalog: Catalog, samples: Samples) -> dict[int, Ints]:
    """By video, the [n, 2] pairs of frames that are still to be compared."""
    videos, found = [video for video in catalog.present() if video < len(samples.runs)], {}
    for video, footage in project_footage(store, catalog, videos).items():
        are_photos = footage.entry.is_images and samples.runs[video] == 1
        found[video] = footage.missing(
            samples.labelled[video], 1 if are_photos else frames_per_glance(footage.entry.fps)
        )
    return {video: pairs for video, pairs in found.items() if len(pairs)}


def _samples(columns: BoxColumns, catalog: Catalog, folders: Mapping[int, Chain]) -> Samples:
    entries = catalog.entries()
    ids = catalog.on_real_frames(np.flatnonzero(columns["present"] & (columns["origin"] != Origin.INTERPOLATED)))
    video, frame = columns["video"][ids], columns["frame"][ids]
    runs = np.array([frames_per_sample(entry.fps) for entry in entries], np.int64)
    # A folder is sampled like a video only while all points to dense frames. Photos that the pixels then show to be
    # unrelated join the samples.
    is_alone = np.zeros(len(ids), np.bool_)
    for folder, chain in folders.items():
        rows = np.flatnonzero(video == folder)
        some = columns.table(ids[rows[:_MAX_BOXES_STUDIED]], ["frame", *XYXY])
        are_photos = chain.clock.is_real.any() or chain.clock.is_apart.any()
        if are_photos or not boxes_move_little(some["frame"].to_numpy(), corners_of(some)):
            runs[folder] = 1
        is_alone[rows] = chain.is_unlinked(frame[rows])
    frame_counts = np.array([entry.frame_count for entry in entries], np.int64)
    chosen = on_sampled_frames(video, frame, frame_counts, runs) | is_alone
    kept = np.flatnonzero(~columns["rejected"][ids])
    chosen[kept[top_ups(video[kept], frame[kept], columns["track"][ids[kept]], chosen[kept])]] = True
    ids = ids[chosen]
    corners = np.column_stack([columns[name][ids] for name in XYXY])
    rejected, revision = columns["rejected"][ids], columns["revision"][ids]
    labelled = labelled_frames(video, frame, frame_counts)
    return Samples(ids, video[chosen], frame[chosen], corners, rejected, revision, labelled, runs)
