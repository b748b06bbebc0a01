"""The boxes that a yes to a gap or a missed object would add, and whether there is room for them."""

from typing import Any

import numpy as np
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Mask
from cropdeck.boxes.groups import picture_keys
from cropdeck.boxes.table import NO_BOX, XYXY, Origin, corners_of
from cropdeck.project.saved.checked import marked_frames
from cropdeck.project.saved.filtering import visible_ids
from cropdeck.project.saved.regions import regions_of
from cropdeck.project.storage.records import BoxColumns
from cropdeck.project.storage.store import Store
from cropdeck.repair.proposals.table import ADDING, MISSED
from cropdeck.tracks.ops import PLACE, among
from cropdeck.tracks.overlap import match_boxes


def new_boxes(columns: BoxColumns, gaps: pd.DataFrame) -> pd.DataFrame:
    """The boxes that these proposals add, indexed by the id of the box that each goes on from.

    `replaces` has the id of the hidden box whose place one takes, or NO_BOX.
    """
    rows: Any = np.vstack(gaps["new"].tolist())
    new = columns.table(rows[:, 0].astype(np.int64), ["video", "track", "class_id", "confidence"])
    is_missed = (gaps["reason"] == MISSED).to_numpy(np.bool_).repeat(gaps["crops"])
    new[XYXY], new[["frame", "replaces"]] = rows[:, 2:6], rows[:, [1, 6]].astype(np.int64)
    origin = np.where(is_missed, Origin.FOLLOWED, Origin.INTERPOLATED)
    return new.assign(origin=origin, confidence=np.where(is_missed, np.nan, new["confidence"]))


def has_room(store: Store, new: pd.DataFrame) -> Mask:
    """False for a box in a region, on a checked frame, or where its track has any box or its identity a kept one.

    An object is no longer missed where another box has come to lie on it.
    """
    columns = store.columns
    near = np.flatnonzero(np.isin(columns["frame"], new["frame"]) & columns["present"])
    near = near[~np.isin(near, new.get("replaces", NO_BOX))]
    there, placed = columns.table(near, [*PLACE, "identity", "rejected"]), ["video", "frame", "identity"]
    is_taken = among(new.assign(identity=columns["identity"][new.index]), there[~there["rejected"]], placed)
    is_taken = is_taken | regions_of(store).hold(new)
    if (is_missed := new["origin"].to_numpy() == Origin.FOLLOWED).any():
        others = columns.table(visible_ids(store, near[~columns["rejected"][near]]), ["video", "frame", *XYXY])
        twins = match_boxes((picture_keys(new), picture_keys(others)), (corners_of(new), corners_of(others)))
        is_taken |= is_missed & (twins != NO_ROW)
    return np.asarray(~among(new, there) & ~is_taken & ~np.isin(picture_keys(new), marked_frames(store)))


def without_blocked_gaps(store: Store, table: pd.DataFrame) -> pd.DataFrame:
    """The proposals, less those to which a yes would add nothing, such as a gap that a rejected box has left."""
    is_kept = ~table["reason"].isin(ADDING).to_numpy(np.bool_)
    if len(rows := np.flatnonzero(~is_kept)):
        gaps = table.take(rows)
        is_kept[rows.repeat(gaps["crops"].to_numpy())[has_room(store, new_boxes(store.columns, gaps))]] = True
    return table.take(np.flatnonzero(is_kept))
