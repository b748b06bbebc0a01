"""Column-wise tools for groups of boxes."""

from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Ints, Mask
from cropdeck.boxes.table import NO_IDENTITY, NO_TRACK


def group_numbers(*keys: npt.NDArray[np.integer]) -> Ints:
    """Number the distinct combinations of some columns from 0, in sorted order."""
    numbers = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        codes = _ranks(key)
        numbers = _ranks(numbers * (codes.max() + 1) + codes) if numbers.any() else codes
    return numbers


def _ranks(values: npt.NDArray[np.integer]) -> Ints:
    """Each value's place among the distinct ones. Where they lie close together, a table is faster than hashing."""
    if values.dtype.kind != "i" or not len(values) or int(values.max()) - int(values.min()) > 4 * len(values):
        return np.asarray(pd.factorize(values, sort=True)[0], np.int64)
    offsets = values.astype(np.int64) - values.min()
    occurs = np.zeros(offsets.max() + 1, np.bool_)
    occurs[offsets] = True
    return np.asarray((np.cumsum(occurs) - 1).take(offsets), np.int64)


def frame_keys_of(boxes: pd.DataFrame) -> Ints:
    """A number for each row, from 0, which the boxes on one frame of one video share."""
    return group_numbers(boxes["video"].to_numpy(), boxes["frame"].to_numpy())


def track_keys_of(boxes: pd.DataFrame) -> Ints:
    """A number for each row, from 0, which the boxes of one track of one video share."""
    return group_numbers(boxes["video"].to_numpy(), boxes["track"].to_numpy())


def track_or_box_keys(boxes: pd.DataFrame) -> Ints:
    """As `track_keys_of`, but a box without a track counts as a track of its own. The index has the boxes' ids."""
    tracks, ids = boxes["track"].to_numpy(), boxes.index.to_numpy()
    return group_numbers(boxes["video"].to_numpy(), np.where(tracks == NO_TRACK, NO_TRACK - ids, tracks))


def identities_of(boxes: pd.DataFrame) -> Ints:
    """The `identity` column. In a table without one, each track is an object of its own."""
    if "identity" in boxes:
        return boxes["identity"].to_numpy(np.int64)
    tracked, numbers = boxes["track"].to_numpy() != NO_TRACK, np.full(len(boxes), NO_IDENTITY)
    numbers[tracked] = group_numbers(*(boxes[name].to_numpy()[tracked] for name in ("video", "track"))) + 1
    return numbers


def places_in_runs(groups: Ints) -> tuple[Ints, Ints]:
    """For a column that has each group's rows together: each row's place in its group from 0, and the group's size."""
    starts = np.flatnonzero(np.diff(groups, prepend=groups[:1] - 1))
    sizes = np.diff(starts, append=len(groups))
    return np.arange(len(groups)) - starts.repeat(sizes), sizes.repeat(sizes)


def scrambled(*keys: npt.NDArray[np.integer], seed: int = 0) -> npt.NDArray[np.uint64]:
    """A random-looking number for each row, which depends only on the seed and that row's keys."""
    mixed = np.full(len(keys[0]), seed, np.uint64)
    for key in keys:
        mixed = pd.util.hash_array(mixed + np.uint64(1)) + key.astype(np.uint64)
    return pd.util.hash_array(mixed)


def changes(*columns: npt.NDArray[Any] | pd.Series) -> Mask:
    """True for the first row, and for each that differs from the one before in any column."""
    changed: Mask = np.arange(len(columns[0])) == 0
    for column in map(np.asarray, columns):
        changed[1:] |= column[1:] != column[:-1]
    return changed


def commonest(groups: Ints, values: Ints, count: int | None = None) -> Ints:
    """Each group's most frequent value, for groups numbered from 0. One with no rows gets -1."""
    counts = (
        pd.DataFrame({"group": groups, "value": values}).groupby(["group", "value"]).size().sort_values(kind="stable")
    )
    group, value = (counts.index.get_level_values(level).to_numpy() for level in (0, 1))
    result = np.full(groups.max(initial=-1) + 1 if count is None else count, -1)
    result[group] = value  # The last assignment wins.
    return result


def components(count: int, first: Ints, second: Ints) -> Ints:
    """A number for each of `count` things, shared by those that the pairs connect."""
    if not len(first):  # Every export asks, and SciPy is slow to load.
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(first)), (first, second)), (count, count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1], np.int64)


def grouped(keys: Ints, among: Mask | None = None) -> dict[int, Ints]:
    """The rows that have each key."""
    rows = np.arange(len(keys)) if among is None else np.flatnonzero(among)
    rows = rows[np.argsort(keys[rows], kind="stable")]
    groups = np.split(rows, np.flatnonzero(np.diff(keys[rows])) + 1)
    return {int(keys[group[0]]): group for group in groups if len(group)}


def picture_keys(table: pd.DataFrame | dict[str, Ints]) -> Ints:
    """One number for each row's video and frame. It ascends as they do."""
    return np.asarray(np.asarray(table["video"], np.int64) << 32 | np.asarray(table["frame"], np.int64))


def pictures_at(keys: Ints) -> pd.DataFrame:
    """The `video` and `frame` of each of `picture_keys`."""
    return pd.DataFrame({"video": keys >> 32, "frame": keys & 0xFFFFFFFF})


def pair_keys(first: Ints, second: Ints) -> Ints:
    """One number for each pair, in whichever order it is."""
    return np.asarray(np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second))


def distinct_pairs(keys: Ints) -> tuple[Ints, Ints]:
    """The pairs that these `pair_keys` stand for, once each. For millions, sorting is far faster than `np.unique`."""
    keys = np.sort(keys)
    return np.divmod(keys[changes(keys)], 1 << 32)
