"""What is true of a project's footage: the time of each picture, its sequence, and the camera's motion."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from threading import Lock

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck.analysis.photo_times import exif_times, photo_clock
from cropdeck.analysis.steps import STEP, Chain, Clock, Steps, nominal_clock
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.project.catalog import Catalog
from cropdeck.project.entry import VideoEntry
from cropdeck.project.storage.cache import FOOTAGE, cache_key, cached_files, new_name, read_cached, write_cached
from cropdeck.project.storage.store import Store
from cropdeck.video import Video

_STEPS, _TIMES = "steps-4", "times-1"  # Parts of cache keys. Raise a number when that measurement changes.


def picture_table(store: Store, catalog: Catalog, video: int) -> pd.DataFrame:
    """A row for each frame of a video that has a box, by ascending frame. It never decodes.

    `time_s` ascends strictly. `sequence` counts from 0 the runs of pictures that are close in time, with no cut.
    A background point z = x + iy of the row before lies at `zoom` * z + `shift` in this one. Those are exactly
    1 and 0 on a sequence's first row, where the motion is unknown, and where the camera is fixed.
    """
    with store.reading() as columns:
        frames = np.sort(pd.unique(columns["frame"][columns.find(video=video)]))
    entry, chain = catalog.entry(video), project_footage(store, catalog, [video])[video].chain()
    opened = None if entry.is_images else _opened(catalog, video)
    times_s, inside = opened.times_s if opened else chain.clock.times_s, frames.clip(0, entry.frame_count - 1)
    facts = {"time_s": times_s[inside] + (frames - inside) / entry.fps, **chain.follow(frames)}
    return pd.DataFrame(facts, index=pd.Index(frames, name="frame"))


class Footage:
    """What the cache has of one video, in memory. Any thread may use it. Reach it through `project_footage`."""

    def __init__(self, entry: VideoEntry, clock: Clock | None) -> None:
        """`clock` has the times of photos. Without one, frames are taken to follow each other at the nominal rate."""
        self.entry, self.has_clock = entry, clock is not None
        # A repaired copy may have the fingerprint of the damaged one, but not its stamp.
        self.keys = cache_key(_STEPS, entry.fingerprint), cache_key(_STEPS, entry.fingerprint, entry.stamp)
        self._clock, self._lock = clock or nominal_clock(entry.frame_count, entry.fps, not entry.is_images), Lock()
        self._parts: dict[str, Steps] = {}
        self._chain: Chain | None = None
        self._missing: tuple[Chain, Ints, int, Ints] | None = None

    def chain(self) -> Chain:
        """The camera's motion as far as it is known. It is the same object until more is loaded or added."""
        with self._lock:
            if self._chain is None:
                self._chain = Chain(np.concatenate([np.zeros(0, STEP), *self._parts.values()]), self._clock)
            return self._chain

    def missing(self, labelled: Ints, run: int) -> Ints:
        """As `Chain.missing`. Few edits change which frames are labelled, so the last answer is kept."""
        last, chain = self._missing, self.chain()
        if not last or last[0] is not chain or last[2] != run or not np.array_equal(last[1], labelled):
            last = self._missing = chain, labelled, run, chain.missing(labelled, run)
        return last[3]

    def load(self, names: Iterable[str]) -> None:
        with self._lock:
            for name in (one for one in names if one not in self._parts):
                steps = read_cached(FOOTAGE, name, lambda saved: saved["steps"].astype(STEP))
                self._parts[name], self._chain = np.zeros(0, STEP) if steps is None else steps, None

    def add(self, steps: Steps, *, failed: bool) -> None:
        """Keep steps in memory, then in the cache. After an OSError they are still in memory."""
        name = new_name(self.keys[failed])
        with self._lock:
            self._parts[name], self._chain = steps, None
        write_cached(FOOTAGE, name, {"steps": steps})


def project_footage(store: Store, catalog: Catalog, videos: Collection[int]) -> dict[int, Footage]:
    """These videos' footage, with all that the cache has now, from any process."""
    if not videos:
        return {}
    known: dict[int, Footage] = store.memo.setdefault("footage", {})
    entries, names = catalog.entries(), cached_files(FOOTAGE)
    for video in videos:
        entry, footage = entries[video], known.get(video)
        if footage is None or footage.entry != entry:
            footage = known[video] = Footage(entry, None)
        if entry.is_images and not footage.has_clock and (folder := _opened(catalog, video)):
            footage = known[video] = Footage(entry, _photo_clock(folder, cache_key(_TIMES, entry.fingerprint), names))
        footage.load(name for key in footage.keys for name in names[key])
    return {video: known[video] for video in videos}


def _opened(catalog: Catalog, video: int) -> Video | None:
    try:
        return catalog.video(video)
    except CancelledError:
        raise
    except CropdeckError:  # The analysis says why.
        return None


def _photo_clock(folder: Video, key: str, names: Mapping[str, list[str]]) -> Clock:
    taken = read_cached(FOOTAGE, names[key][0], lambda saved: saved["taken"]) if names[key] else None
    if taken is None:
        taken = exif_times(folder)
        with suppress(OSError):  # The analysis says that the cache cannot be written.
            write_cached(FOOTAGE, new_name(key), {"taken": taken})
    return photo_clock(taken, folder.frame_sizes(np.arange(folder.frame_count)), folder.fps)
