"""A project's boxes as the proposals need them: in batches, with their footage's clock and a person's decisions."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints, Mask
from cropdeck.boxes.groups import grouped, picture_keys
from cropdeck.boxes.table import XYXY, Origin
from cropdeck.project.appearance.footage import picture_table
from cropdeck.project.catalog import Catalog
from cropdeck.project.saved.filtering import visible_ids
from cropdeck.project.storage.records import BoxColumns, Ids
from cropdeck.project.storage.store import Store
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.scene import Batch, on_one_clock

COLUMNS = ["video", "frame", "track", "identity", "class_id", "confidence", "origin", *XYXY]


def boxes_by_video(columns: BoxColumns, catalog: Catalog) -> dict[int, Ids]:
    ids = catalog.on_real_frames(columns.find())
    return {video: ids[rows] for video, rows in grouped(columns["video"][ids]).items()}


def video_groups(catalog: Catalog, boxes: Mapping[int, Ids]) -> Iterator[list[int]]:
    """The videos in batches. A short one has too few boxes to calibrate on, so it joins others of its size and rate."""
    entries, waiting = catalog.entries(), dict[object, tuple[list[int], int]]()
    for video, ids in boxes.items():
        entry = entries[video]
        if len(ids) >= PARAMETERS.sample_size // 20:
            yield [video]
            continue
        kind = entry.width, entry.height, round(entry.fps), entry.is_images and video
        videos, count = waiting.pop(kind, ([], 0))
        videos.append(video)
        if count + len(ids) >= PARAMETERS.sample_size:
            yield videos
        else:
            waiting[kind] = videos, count + len(ids)
    yield from (videos for videos, _ in waiting.values())


def pictures_of(store: Store, catalog: Catalog, boxes: Mapping[int, Ids]) -> pd.DataFrame:
    """The labelled pictures of these videos, as `on_one_clock` gives them."""
    tables = []
    for video, ids in boxes.items():
        table, stride = picture_table(store, catalog, video).reset_index(), label_stride(store, ids)
        table = table[table["frame"].between(0, catalog.entries()[video].frame_count - 1)]
        labelled = is_on_stride(store, ids, table["frame"].to_numpy())
        tables.append(table.assign(video=video, stride=stride, labelled=labelled))
    pictures = pd.concat(tables, ignore_index=True)
    width, height = catalog.picture_sizes(pictures["video"].to_numpy(), pictures["frame"].to_numpy()).T
    return on_one_clock(pictures.assign(width=width, height=height))


def label_stride(store: Store, ids: Ids) -> int:
    """The frames from one labelled picture to the next, from all of a video's boxes. Detect may have skipped some."""
    return _stride_of(_detected_frames(store, ids))


def is_on_stride(store: Store, ids: Ids, frames: Ints) -> Mask:
    """Whether the detector saw each of these frames, to judge by all of the video's boxes."""
    seen = _detected_frames(store, ids)
    earlier = np.r_[seen[:1] if len(seen) else 0, seen][np.searchsorted(seen, frames, side="right")]
    return np.asarray((frames - earlier) % _stride_of(seen) == 0)


def _stride_of(frames: Ints) -> int:
    steps = np.diff(frames)
    # The lower quartile, because frames without a box make some steps longer.
    return int(np.quantile(steps, 0.25, method="lower")) if len(steps) else 1


def _detected_frames(store: Store, ids: Ids) -> Ints:
    with store.reading() as columns:
        return np.sort(pd.unique(columns["frame"][ids[columns["origin"][ids] == Origin.DETECTED]]))


def is_shown(store: Store, ids: Ids, pictures: pd.DataFrame) -> Mask:
    """True for the boxes that proposals go by: those that are kept, pass the filter and lie on a labelled picture."""
    with store.reading() as columns:
        passes = np.zeros(len(columns), np.bool_)
        passes[visible_ids(store, ids[~columns["rejected"][ids]])] = True
        return passes[ids] & np.isin(picture_keys(columns.table(ids, ["video", "frame"])), picture_keys(pictures))


def read_batch(store: Store, ids: Ids, shown: Ints, pictures: pd.DataFrame) -> Batch:
    """The boxes `ids` as a batch. `shown` are those for which `is_shown` holds, and the rest are left out."""
    with store.reading() as columns:
        others = ids[~np.isin(ids, shown)]
        return Batch(columns.table(shown, COLUMNS), columns.table(others, ["video", "frame", *XYXY]), pictures)
