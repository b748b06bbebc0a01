"""The boxes that a yes to a gap would add, and whether there is room for them."""

from typing import Any

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Mask
from cropdeck.boxes.table import XYXY, Origin
from cropdeck.project.checked import marked_frames
from cropdeck.project.regions import regions_of
from cropdeck.project.storage.records import BoxColumns
from cropdeck.project.storage.store import Store
from cropdeck.repair.scene import picture_keys
from cropdeck.tracks.ops import PLACE, among


def new_boxes(columns: BoxColumns, gaps: pd.DataFrame) -> pd.DataFrame:
    """The boxes that these proposals add, indexed by the id of the box before."""
    rows: Any = np.vstack(gaps["new"].tolist())
    new = columns.table(rows[:, 0].astype(np.int64), ["video", "track", "class_id", "confidence"])
    new[XYXY] = rows[:, 2:]
    return new.assign(frame=rows[:, 1].astype(np.int64), origin=Origin.INTERPOLATED)


def has_room(store: Store, new: pd.DataFrame) -> Mask:
    """False for a box in a region, on a checked frame, or where its track has any box or its identity a kept one."""
    columns = store.columns
    near = np.flatnonzero(np.isin(columns["frame"], new["frame"]) & columns["present"])
    there, placed = columns.table(near, [*PLACE, "identity", "rejected"]), ["video", "frame", "identity"]
    is_taken = among(new.assign(identity=columns["identity"][new.index]), there[~there["rejected"]], placed)
    is_taken = is_taken | regions_of(store).hold(new)
    return np.asarray(~among(new, there) & ~is_taken & ~np.isin(picture_keys(new), marked_frames(store)))


def without_blocked_gaps(store: Store, table: pd.DataFrame) -> pd.DataFrame:
    """The proposals, less the gaps to which a yes would add nothing, such as one that a rejected box has left."""
    is_kept = table["reason"].to_numpy() != "gap"
    if len(rows := np.flatnonzero(~is_kept)):
        gaps = table.take(rows)
        is_kept[rows.repeat(gaps["crops"].to_numpy())[has_room(store, new_boxes(store.columns, gaps))]] = True
    return table.take(np.flatnonzero(is_kept))
