"""Find and match the boxes that overlap on a frame, without comparing every pair."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Floats, Ints
from cropdeck._util.threads import side_by_side
from cropdeck.boxes.geometry import iou, shared_area, sizes
from cropdeck.boxes.groups import changes

MAX_PARTNERS = 16  # In a pile of boxes, all pairs would be too many.
CROWD = 500  # Boxes on a frame, from which a sweep is too slow.
ROWS_AT_ONCE = 100_000
MIN_IOU = 0.5


def overlapping_pairs(frame_keys: Ints, corners: Floats) -> tuple[Ints, Ints]:
    """The pairs of rows that have the same number in `frame_keys` and share some area. A pair may be listed twice."""
    order = np.argsort(frame_keys, kind="stable")
    frame_key = np.cumsum(changes(frame_keys[order]), dtype=np.int64)
    crowded = np.bincount(frame_key)[frame_key] >= CROWD
    crowds = np.split(order[crowded], np.flatnonzero(changes(frame_key[crowded])))[1:]
    order, frame_key = order[~crowded], frame_key[~crowded]

    def pairs_among(rows: Ints) -> Ints:
        rows = rows[np.lexsort((corners[rows, 0], frame_keys[rows]))]
        keys, some = frame_keys[rows], corners.take(rows, axis=0)
        return rows[_nearest(some) if len(rows) >= CROWD and keys[0] == keys[-1] else _sweep(keys, some)]

    first, second = np.hstack(side_by_side(pairs_among, [order[rows] for rows in whole_frames(frame_key)] + crowds))
    return first, second


def whole_frames(frame_keys: Ints) -> list[Ints]:
    """The rows of ascending keys, in parts of about ROWS_AT_ONCE that divide no frame."""
    return np.split(np.arange(len(frame_keys)), np.searchsorted(frame_keys, frame_keys[ROWS_AT_ONCE::ROWS_AT_ONCE]))


def touching_pairs(keys: Ints, corners: Floats, other_keys: Ints, others: Floats) -> tuple[Ints, Ints]:
    """The rows of each box and each of the others that share some area on one picture."""
    near = np.flatnonzero(np.isin(other_keys, keys))
    ours, theirs = np.sort(overlapping_pairs(np.r_[keys, other_keys[near]], np.r_[corners, others[near]]), axis=0)
    between = (ours < len(keys)) & (theirs >= len(keys))
    return ours[between], near[theirs[between] - len(keys)]


def occlusion_of(frame_keys: Ints, corners: Floats, classes: Ints | None = None, usual_share: float = 0) -> Floats:
    """The largest share of each box's area that one other box on its frame covers.

    With `classes`, a class does not cover another if it lies over more than `usual_share` of most of that one's boxes,
    as cars do with number plates.
    """
    first, second = overlapping_pairs(frame_keys, corners)
    under, over = np.concatenate([first, second]), np.concatenate([second, first])
    shares = np.tile(shared_area(*corners.take([first, second], axis=0)), 2)
    shares = shares / np.maximum(sizes(corners).prod(axis=1), 1e-9)[under]
    if classes is not None:
        rows = np.flatnonzero(classes[under] != classes[over])
        lower, upper = classes[under[rows]], classes[over[rows]]
        boxes = pd.Series(under[rows]).where(shares[rows] > usual_share).groupby([lower, upper]).transform("nunique")
        shares[rows[boxes.to_numpy() > pd.Series(classes).value_counts()[lower].to_numpy() / 2]] = 0
    covered = np.zeros(len(corners))
    np.maximum.at(covered, under, shares)
    return covered


def _sweep(frame_key: Ints, corners: Floats) -> Ints:
    """Rows are in order of their left edges, so once one starts beyond a box's right edge, all later ones do."""
    rows, offset, partners = np.arange(len(frame_key)), 0, np.zeros(len(frame_key), np.int64)
    found = [np.zeros((2, 0), np.int64)]
    while len(rows):
        offset += 1
        rows = rows[rows + offset < len(frame_key)]
        rows = rows[(frame_key[rows + offset] == frame_key[rows]) & (corners[rows + offset, 0] < corners[rows, 2])]
        touching = rows[shared_area(*corners.take([rows, rows + offset], axis=0)) > 0]
        found.append(np.stack([touching, touching + offset]))
        partners[touching] += 1
        rows = rows[partners[rows] < MAX_PARTNERS]
    return np.hstack(found)


def _nearest(corners: Floats) -> Ints:
    """For one crowded frame: compare each box with those whose corners are nearest to its own."""
    from scipy.spatial import KDTree

    points = corners + np.linspace(0, 1e-3, len(corners))[:, None]  # A tree cannot divide equal points.
    others = KDTree(points).query(points, MAX_PARTNERS // 2 + 1)[1].ravel()
    rows = np.repeat(np.arange(len(corners)), MAX_PARTNERS // 2 + 1)
    return np.stack([rows, others])[:, (rows != others) & (shared_area(corners[rows], corners[others]) > 0)]


def match_boxes(
    frame_keys: tuple[Ints, Ints],
    corners: tuple[Floats, Floats],
    *,
    min_iou: float = MIN_IOU,
    kinds: tuple[Ints, Ints] | None = None,
) -> Ints:
    """For each box of the first set, the row of its match in the second, or NO_ROW.

    Matches are one to one on each frame, the largest overlap first. Equal `kinds` settle a tie.
    """
    count, matches = len(frame_keys[0]), np.full(len(frame_keys[0]), NO_ROW)
    near = np.flatnonzero(np.concatenate([np.isin(*frame_keys), np.isin(*frame_keys[::-1])]))
    if not len(near):
        return matches
    ends = near[np.sort(overlapping_pairs(np.concatenate(frame_keys)[near], np.concatenate(corners)[near]), axis=0)]
    ours, theirs = ends[:, (ends[0] < count) & (ends[1] >= count)] - [[0], [count]]
    overlap = iou(corners[0][ours], corners[1][theirs])
    differ = kinds[0][ours] != kinds[1][theirs] if kinds else np.zeros(len(ours))
    order = np.lexsort((theirs, ours, differ, -overlap))
    ours, theirs = (rows[order[overlap[order] >= min_iou]] for rows in (ours, theirs))
    taken = np.zeros(len(frame_keys[1]), np.bool_)
    while len(ours):
        best = ~pd.Index(ours).duplicated() & ~pd.Index(theirs).duplicated()
        matches[ours[best]], taken[theirs[best]] = theirs[best], True
        free = (matches[ours] == NO_ROW) & ~taken[theirs]
        ours, theirs = ours[free], theirs[free]
    return matches
