"""What a project knows of objects that have no box: weak detections, followed paths, and proposals turned down."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats
from cropdeck.boxes.table import NO_BOX, XYXY
from cropdeck.project.catalog import Catalog, entries_of
from cropdeck.project.saved.checked import checked_frames
from cropdeck.project.saved.filtering import saved_filter
from cropdeck.project.saved.regions import regions_of
from cropdeck.project.storage.cache import PATHS, WEAK, cache_key, cached_files, read_cached, trim_cache, write_cached
from cropdeck.project.storage.decisions import Decided, decide
from cropdeck.project.storage.label_imports import detectors_of
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store
from cropdeck.repair.proposals.missed import Sightings

# A document: by the id of a track's end, the boxes that were proposed beyond it and turned down, as rows of _PLACE.
REFUSED = "refused_boxes"
_PLACE = ["video", "frame", *XYXY]
PATH = ["frame", *XYXY, "strength"]
_FOLLOWED = "followed paths"


class End(NamedTuple):
    """A box from which its object is followed, ahead if `direction` is 1 and back if it is -1."""

    video: int
    frame: int
    box: int
    direction: int
    corners: tuple[float, ...]


def followed_paths(store: Store) -> dict[End, Floats]:
    """The rows of PATH from each end that has been followed. It only grows."""

    def parse(saved: Mapping[str, Any]) -> dict[End, Floats]:
        ends = [End._make([*map(int, row[:4]), tuple(row[4:])]) for row in saved["ends"].tolist()]
        rows = zip(ends, saved["contents"].tolist(), np.split(saved["rows"], saved["stops"][:-1]), strict=True)
        return {end: path for end, content, path in rows if contents.get(end.video) == content}

    if _FOLLOWED not in store.memo:
        contents = _contents(store)
        store.memo.setdefault(_FOLLOWED, (store.file.path and read_cached(PATHS, _cache_name(store), parse)) or {})
    paths: dict[End, Floats] = store.memo[_FOLLOWED]
    return paths


def save_paths(store: Store) -> None:
    """Cache the paths.

    Which ends were followed depends on past edits, and another process must plan the same export.
    """
    if store.file.path and (paths := followed_paths(store).copy()):
        contents = _contents(store)
        arrays = {
            "ends": np.array([[*end[:4], *end.corners] for end in paths], np.float64),
            "contents": np.array([contents.get(end.video, "") for end in paths]),
            "rows": np.vstack(list(paths.values())),
            "stops": np.cumsum([len(rows) for rows in paths.values()]),
        }
        with suppress(OSError):  # The analysis has said so if the cache cannot be written.
            write_cached(PATHS, _cache_name(store), arrays)
            trim_cache(PATHS)


def _cache_name(store: Store) -> str:
    return f"{cache_key(str(store.file.path and store.file.path.resolve()))}.npz"


def _contents(store: Store) -> dict[int, str]:
    """Each video's fingerprint. The cache goes by the project's path, which another project may have had before."""
    with store.reading():
        return {video: entry.fingerprint for video, entry in enumerate(entries_of(store))}


def refuse(step: Step, new: pd.DataFrame) -> None:
    """Turn down these `new_boxes`. They are noted, so that no other end proposes them, however the tracks change."""
    decide(step, np.unique(new.index), Decided.END)
    noted = {str(new.index[0]): new[_PLACE].round(1).to_numpy().tolist()}
    step.update_document(REFUSED, noted)


def sightings_of(
    store: Store, catalog: Catalog, videos: Collection[int], ids: Ids, first: float = 0, last: float = np.inf
) -> Sightings | None:
    """The sightings from frame `first` to `last` of videos whose boxes are `ids`, or None.

    The caller holds the lock.
    """

    def table(parts: list[tuple[int, int, Floats]], name: str) -> pd.DataFrame:
        parts = [(video, box, rows[(rows[:, 0] >= first) & (rows[:, 0] <= last)]) for video, box, rows in parts]
        found = pd.DataFrame(np.vstack([np.zeros((0, len(PATH))), *(rows for *_, rows in parts)]), columns=PATH)
        labels = np.array([part[:2] for part in parts], np.int64).reshape(-1, 2)
        found[["video", name]] = labels.repeat([len(rows) for *_, rows in parts], axis=0)
        return found.astype({"frame": np.int64})

    columns, lowest = store.columns, saved_filter(store).min_confidence or 0
    ids = ids[columns["confidence"][ids] < lowest]
    frames = columns["frame"][ids]
    ids = ids[(frames >= first) & (frames <= last) & ~columns["rejected"][ids] & (columns["decided"][ids] == 0)]
    weak = [(video, NO_BOX, rows) for video, rows in cached_weak(store, catalog, videos)]
    paths = followed_paths(store).copy().items()
    paths_here = [(end.video, end.box, rows) for end, rows in paths if end.video in videos and _holds(store, end)]
    if not (len(ids) or weak or paths_here):
        return None
    hidden = columns.table(ids, _PLACE).assign(hidden=ids, strength=columns["confidence"][ids] / lowest)
    tables = pd.concat([hidden, table(weak, "hidden")]), table(paths_here, "box")
    if all(one.empty for one in tables):
        return None
    refused = pd.DataFrame([row for rows in store.document(REFUSED, {}).values() for row in rows], None, _PLACE, float)
    return Sightings(*tables, refused, checked_frames(store), regions_of(store))


def _holds(store: Store, end: End) -> bool:
    """Whether the box is still where it was followed from."""
    if end.box >= len(store.columns):
        return False
    return tuple(store.columns[name][end.box] for name in _PLACE) == (end.video, end.frame, *end.corners)


def cached_weak(store: Store, catalog: Catalog, videos: Collection[int]) -> Iterator[tuple[int, Floats]]:
    """As rows of PATH with their video, the weak boxes of the runs of Detect that its boxes came from."""
    entries, known = catalog.entries(), store.memo.setdefault("weak boxes", {})
    keys = [
        (video, cache_key(entries[video].fingerprint, run)) for video in videos for run in detectors_of(store, video)
    ]
    names = cached_files(WEAK) if keys else {}
    for video, key in keys:
        for name in names[key]:
            if name not in known:
                known[name] = read_cached(WEAK, name, lambda saved: saved["boxes"])
            if known[name] is not None:
                yield video, known[name]
