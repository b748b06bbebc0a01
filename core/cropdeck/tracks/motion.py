"""Compute where a track's boxes go: carried, interpolated, filled in or smoothed.

Every table here is in track order. Beside its corners, a box has two sets of columns that make carrying work:

- BASE is where the box would be without the user's corrections. It starts as the detector's box, and is filled in and
  smoothed along with the corners, so that no correction is carried twice. A drawn or pasted box is its own BASE.
- START is the box's offset from BASE when the user began to correct it. After that correction is `carried`, their
  next move begins a new one.
"""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck.boxes.geometry import sizes
from cropdeck.boxes.table import XYXY, Origin, check_box_total, corners_of
from cropdeck.tracks.ops import is_placed, track_starts

BASE = [f"base_{corner}" for corner in XYXY]
GEOMETRY = XYXY + BASE
START = [f"start_{corner}" for corner in XYXY]
CORRECTION = ["origin", "carried", *GEOMETRY, *START]
START_PRECISION = 1e-3  # It is stored in 32 bits.
MIN_MOVE = 1e-6
MAX_OFF_LINE = 0.02  # In pixels. Label files round their corners.


def placed_at(boxes: pd.DataFrame, corners: Floats) -> pd.DataFrame:
    """The CORRECTION columns of boxes that the user puts at `corners`."""
    drawn = boxes["origin"].to_numpy() == Origin.DRAWN
    begins = ~is_placed(boxes) | boxes["carried"].to_numpy()
    base = corners_of(boxes, BASE)
    start = np.where(begins[:, None], corners_of(boxes) - base, corners_of(boxes, START))
    geometry = np.hstack([np.broadcast_to(corners, base.shape), np.where(drawn[:, None], corners, base), start])
    marks = {"origin": np.where(drawn, Origin.DRAWN, Origin.EDITED), "carried": np.zeros_like(drawn)}
    return pd.DataFrame(dict(zip(GEOMETRY + START, geometry.T, strict=True)) | marks, index=boxes.index, copy=False)


def carried(corrected: pd.DataFrame, boxes: pd.DataFrame) -> pd.DataFrame:
    """The GEOMETRY of `boxes` with the one corrected box's correction, in proportion to each one's size.

    It replaces a box's older correction, unless that would move the box further than the user has just moved theirs.
    Then their move is added to where the box is.
    """
    source, source_base, now = corners_of(corrected), corners_of(corrected, BASE), corners_of(boxes)
    replaced = _moved_alike(corners_of(boxes, BASE), source_base, source)
    added = _moved_alike(now, source_base + corners_of(corrected, START), source)
    too_far = np.abs(replaced - now).max(axis=1) > np.abs(added - now).max(axis=1) + START_PRECISION
    # The new BASE makes `added` the box's whole correction, so that carrying again changes nothing.
    with_added = np.hstack([added, _moved_alike(added, source, source_base)])
    return _moved(boxes, np.where(too_far[:, None], with_added, np.hstack([replaced, boxes[BASE]])), GEOMETRY)


def _moved_alike(corners: Floats, before: Floats, after: Floats) -> Floats:
    """Each edge moves by the share of its box's size by which that edge moves from `before` to `after`."""
    shares = (after - before) / np.tile(np.maximum(sizes(before), MIN_MOVE), 2)
    return np.asarray(corners + shares * np.tile(sizes(corners), 2))


def on_lines(frames: Ints, key_frames: Ints, key_values: Floats) -> Floats:
    """A row of values for each frame, on straight lines between the keys' rows. It is NaN outside the keys."""
    if not len(key_frames):
        return np.full((len(frames), key_values.shape[1]), np.nan)
    order = np.argsort(key_frames, kind="stable")
    columns = [np.interp(frames, key_frames[order], values, np.nan, np.nan) for values in key_values[order].T]
    return np.column_stack(columns)


def corners_between(boxes: pd.DataFrame, keys: pd.DataFrame) -> Floats:
    """Where these boxes would lie on straight lines between the `keys`, which are boxes of one track."""
    return on_lines(boxes["frame"].to_numpy(), keys["frame"].to_numpy(), corners_of(keys))


def interpolated(boxes: pd.DataFrame) -> pd.DataFrame:
    """The corners of one track's boxes on the straight line from its first box to its last."""
    return _moved(boxes, corners_between(boxes, boxes.iloc[[0, -1]]), XYXY)


def gap_lengths(boxes: pd.DataFrame) -> Ints:
    """For each box but the last, how many frames its track misses after it."""
    return np.asarray(np.maximum(np.diff(boxes["frame"].to_numpy()) - 1, 0) * ~track_starts(boxes)[1:])


def gap_boxes(boxes: pd.DataFrame, max_gap: int) -> pd.DataFrame:
    """New boxes for each gap of up to `max_gap` frames. The index is the id of the box before the gap."""
    missing = gap_lengths(boxes)
    gaps = np.flatnonzero((missing > 0) & (missing <= max_gap))
    check_box_total(len(boxes) + int(missing[gaps].sum()))
    return boxes_between(boxes.take(gaps), boxes.take(gaps + 1))


def boxes_between(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """New boxes on every frame between each row of `before` and that of `after`, indexed as `before` is."""
    frames = before["frame"].to_numpy()
    missing = after["frame"].to_numpy() - frames - 1
    rows, places = np.repeat(np.arange(len(missing)), missing), np.arange(missing.sum())
    # The gaps are laid end to end, each with its two keys, so that one interpolation fills them all.
    starts, places = np.cumsum(missing + 2) - (missing + 2), places + 2 * rows + 1
    keys = np.vstack([corners_of(before, GEOMETRY), corners_of(after, GEOMETRY)])
    geometry = on_lines(places, np.concatenate([starts, starts + missing + 1]), keys)
    before, after = before.take(rows), after.take(rows)
    return before[["video", "track", "class_id"]].assign(
        frame=frames[rows] + places - starts[rows],
        confidence=np.fmin(before["confidence"].to_numpy(), after["confidence"].to_numpy()),
        origin=Origin.INTERPOLATED,
        **dict(zip(GEOMETRY, geometry.T, strict=True)),
    )


def smoothed(boxes: pd.DataFrame, radius: int, strides: Ints) -> pd.DataFrame:
    """GEOMETRY from a weighted straight-line fit around each box. Unlike an average, it does not lag at the ends.

    `radius` is counted in labelled frames, and `strides` gives each video's distance between them.
    """
    time = boxes["frame"].to_numpy() / strides[boxes["video"].to_numpy()]
    owner = np.cumsum(track_starts(boxes))
    # Each pair is a box and the one `offset` rows on; a box is its own neighbour with weight 1.
    pairs = []
    total, moment, spread = np.ones(len(boxes)), np.zeros(len(boxes)), np.zeros(len(boxes))
    for offset in range(1, radius + 1):
        early, late = slice(None, -offset), slice(offset, None)
        distance = time[late] - time[early]
        weight = np.maximum(1 - distance / (radius + 1), 0) * (owner[late] == owner[early])
        pairs.append((early, late, distance, weight))
        for rows, sign in ((early, 1), (late, -1)):
            total[rows] += weight
            moment[rows] += sign * weight * distance
            spread[rows] += weight * distance**2
    determinant = total * spread - moment**2
    determinant[determinant < 1e-12] = np.inf  # A box without neighbours stays.
    geometry = np.stack([boxes[name].to_numpy() for name in GEOMETRY])
    shift = np.zeros_like(geometry)
    for early, late, distance, weight in pairs:
        forward = weight * (spread[early] - moment[early] * distance) / determinant[early]
        backward = weight * (spread[late] + moment[late] * distance) / determinant[late]
        for values, shifts in zip(geometry, shift, strict=True):
            difference = values[late] - values[early]
            shifts[early] += forward * difference
            shifts[late] -= backward * difference
    geometry += shift
    return _moved(boxes, geometry.T, GEOMETRY)


def _moved(boxes: pd.DataFrame, values: Floats, names: list[str]) -> pd.DataFrame:
    """The new values, without the boxes that the user placed, that stay put, or that would turn inside out."""
    wanted = ~is_placed(boxes) & (np.abs(values[:, :4] - corners_of(boxes)) > MIN_MOVE).any(axis=1)
    for first in range(0, len(names), 4):
        wanted &= (sizes(values[:, first : first + 4]) > 0).all(axis=1)
    return pd.DataFrame(values[wanted], index=boxes.index[wanted], columns=names)


def is_in_between(boxes: pd.DataFrame) -> Mask:
    """True for a track's interpolated boxes that lie on a straight line between its others, as smoothed ones do not."""
    is_computed = boxes["origin"].to_numpy() == Origin.INTERPOLATED
    off_line = np.abs(corners_between(boxes, boxes[~is_computed]) - corners_of(boxes))
    return np.asarray(is_computed & (off_line <= MAX_OFF_LINE).all(axis=1))
