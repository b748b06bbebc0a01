"""What a project knows of objects that have no box: weak detections, followed paths, and proposals turned down."""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats
from cropdeck.boxes.table import NO_BOX, XYXY
from cropdeck.project.catalog import Catalog
from cropdeck.project.saved.checked import checked_frames
from cropdeck.project.saved.filtering import saved_filter
from cropdeck.project.saved.regions import regions_of
from cropdeck.project.storage.cache import WEAK, cache_key, cached_files, read_cached
from cropdeck.project.storage.database import StorageError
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
_UNSAVED = "unsaved paths"


class End(NamedTuple):
    """A box from which its object is followed, ahead if `direction` is 1 and back if it is -1."""

    video: int
    frame: int
    box: int
    direction: int
    corners: tuple[float, ...]


def followed_paths(store: Store) -> dict[End, Floats]:
    """The rows of PATH from each end that has been followed. It only grows."""
    paths = {}
    with store.file.transaction(write=False) as connection, store.file.parsing():
        for end, rows in connection.execute("SELECT track_end, path FROM followed_paths ORDER BY rowid"):
            video, frame, box, direction, corners = json.loads(end)
            paths[End(video, frame, box, direction, tuple(corners))] = np.frombuffer(rows, "<f8").reshape(-1, len(PATH))
        return paths | dict(store.memo.get(_UNSAVED, {}))


def save_path(store: Store, end: End, path: Floats) -> None:
    """Keep a path in the project file, without a revision.

    Which ends were followed depends on past edits, and another process or a copy must plan the same export.
    """
    try:
        with store.file.transaction(write=True) as connection:
            row = json.dumps(end), path.astype("<f8").tobytes()
            connection.execute("INSERT OR IGNORE INTO followed_paths VALUES (?, ?)", row)
    except StorageError:  # A read-only project has questions too.
        store.memo[_UNSAVED] = store.memo.get(_UNSAVED, {}) | {end: path}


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
    paths = followed_paths(store).items()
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
