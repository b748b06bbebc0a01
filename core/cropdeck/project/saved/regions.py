"""A project's ignored regions: rectangles of a video, or of all its camera's videos, in which no box counts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Mask, as_slice
from cropdeck.boxes.regions import Corners, Layout, Regions
from cropdeck.boxes.table import XYXY
from cropdeck.project.catalog import entries_of
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.store import Store

# A document: by id, a region's `corners`, `video` and `whole_camera`, and the frames that were `checked` before it
# was made. A removed one is null, so that its id is not reused.
REGIONS = "ignored_regions"


class Region(NamedTuple):
    """`video` is the one that it was drawn on, and `camera` has all the videos of that one's camera."""

    corners: Corners
    video: int
    whole_camera: bool
    camera: list[int]

    @property
    def videos(self) -> list[int]:
        return self.camera if self.whole_camera else [self.video]


def saved_regions(store: Store) -> dict[int, Region]:
    """By id, those that apply to a video which is in the project."""

    def read() -> dict[int, Region]:
        entries, cameras, regions = entries_of(store), dict[object, list[int]](), {}
        saved = {int(key): one for key, one in store.document(REGIONS, {}).items() if one}
        for video, entry in enumerate(entries if saved else ()):
            if not entry.removed:
                cameras.setdefault(entry.camera, []).append(video)
        for key, one in sorted(saved.items()):
            entry = entries[one["video"]]
            if (camera := cameras.get(entry.camera)) and (one["whole_camera"] or not entry.removed):
                regions[key] = Region(tuple(one["corners"]), one["video"], one["whole_camera"], camera)
        return regions

    with store.reading():
        return store.cached("saved regions", read)


def regions_of(store: Store) -> Regions:
    def arrange() -> Regions:
        entries, corners, layouts = entries_of(store), dict[int, list[Corners]](), {}
        for region in saved_regions(store).values():
            for video in region.videos:
                corners.setdefault(video, []).append(region.corners)
        for video, its in corners.items():
            # Each image of a folder has a size of its own.
            size = (np.inf, np.inf) if entries[video].is_images else (entries[video].width, entries[video].height)
            layouts[video] = Layout(tuple(sorted(its)), size)
        return Regions(layouts)

    with store.reading():
        return store.cached("regions", arrange)


def is_ignored(store: Store, ids: Ids) -> Mask:
    """Whether each of these boxes lies in an ignored region."""
    with store.reading() as columns:
        if not (regions := regions_of(store)):
            return np.zeros(len(ids), np.bool_)
        rows = as_slice(ids)
        return regions.hold({name: columns[name][rows] for name in ("video", *XYXY)})


def moved_across(store: Store) -> tuple[int, ...]:
    """The boxes that have been moved into a region or out of one since `Store.cached` last forgot its values."""
    with store.reading() as columns:
        if not regions_of(store):
            return ()
        since, were = store.cached("ignored", lambda: (store.revision, is_ignored(store, np.arange(len(columns)))))
        moved = columns.changed_since(since)
        return tuple(moved[is_ignored(store, moved) != were[moved]].tolist())


def regions_table(store: Store) -> pd.DataFrame:
    regions = saved_regions(store)
    rows = [(*region.corners, region.video, region.whole_camera) for region in regions.values()]
    kinds = dict.fromkeys([*XYXY, "video"], "int64") | {"whole_camera": "bool"}
    return pd.DataFrame(rows, pd.Index(list(regions), dtype=np.int64, name="region"), list(kinds)).astype(kinds)
