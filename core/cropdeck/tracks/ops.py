"""What the track functions share. Their tables have a `video` column, because track ids are per video."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Ints, Mask
from cropdeck.boxes.groups import changes
from cropdeck.boxes.table import NO_CLASS, Origin

# A track has one kept box in each place.
PLACE = ["video", "track", "frame"]


def track_order(boxes: pd.DataFrame) -> Ints:
    """The rows by video, track and frame."""
    return np.asarray(np.lexsort([boxes[name].to_numpy() for name in ("frame", "track", "video")]), np.int64)


def in_track_order(boxes: pd.DataFrame) -> pd.DataFrame:
    return boxes.take(track_order(boxes))


def among(boxes: pd.DataFrame, others: pd.DataFrame, columns: list[str] = PLACE) -> Mask:
    """True for the boxes whose values in these columns are also those of one of `others`."""
    return pd.MultiIndex.from_frame(boxes[columns]).isin(pd.MultiIndex.from_frame(others[columns]))


def track_starts(boxes: pd.DataFrame) -> Mask:
    """True for each track's first row, in a table in track order."""
    return changes(boxes["video"], boxes["track"])


def is_placed(boxes: pd.DataFrame) -> Mask:
    """True for the boxes that the user put where they are."""
    origin = boxes["origin"].to_numpy()
    return np.asarray((origin == Origin.EDITED) | (origin == Origin.DRAWN))


def best_per_frame(boxes: pd.DataFrame, by: Sequence[str] = ("frame",)) -> pd.DataFrame:
    """One box a frame: the one that the user placed, else the most confident, else the first.

    `by` has the columns that tell a frame. The result is sorted by them, by the last one first.
    """
    confidence = np.nan_to_num(boxes["confidence"].to_numpy(), nan=-1)
    ranked = boxes.take(np.lexsort((-confidence, ~is_placed(boxes), *(boxes[name].to_numpy() for name in by))))
    return ranked[changes(*(ranked[name] for name in by))]


def majority_classes(boxes: pd.DataFrame) -> Ints:
    """For each row of a table in track order, its track's commonest class. Summed confidence settles a tie."""
    starts, classes = track_starts(boxes), boxes["class_id"].to_numpy(np.int64)
    owner, winners = np.cumsum(starts) - 1, classes[starts]
    is_mixed = (np.bincount(owner, classes != winners[owner]) > 0)[owner]
    votes = boxes[["class_id", "confidence"]][is_mixed].assign(owner=owner[is_mixed])
    tally = votes.groupby(["owner", "class_id"])["confidence"].agg(["size", "sum"]).reset_index()
    tally["known"] = tally["class_id"] != NO_CLASS
    ranked = tally.sort_values(["owner", "known", "size", "sum"], ascending=[True, False, False, False])
    ranked = ranked[changes(ranked["owner"])]
    winners[ranked["owner"]] = ranked["class_id"]
    return np.asarray(winners[owner])


def neighbours(groups: Ints, frames: Ints, known_groups: Ints, known_frames: Ints) -> tuple[Ints, Ints, Ints]:
    """For each row, the known rows of its group that come before it, after it and nearest to it, or NO_ROW.

    One on its own frame counts as before it.
    """
    count = len(known_groups)
    all_groups, all_frames = np.concatenate([known_groups, groups]), np.concatenate([known_frames, frames])
    order = np.lexsort((all_frames, all_groups))
    known = pd.Series(order, order).where(order < count).groupby(all_groups[order])
    before, after = np.empty((2, len(order)), np.int64)
    before[order], after[order] = (side.fillna(NO_ROW).to_numpy(np.int64) for side in (known.ffill(), known.bfill()))
    before, after = before[count:], after[count:]
    is_later = (before == NO_ROW) | ((after != NO_ROW) & (all_frames[after] - frames < frames - all_frames[before]))
    return before, after, np.where(is_later, after, before)
