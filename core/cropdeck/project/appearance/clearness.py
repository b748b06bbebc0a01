"""Which boxes show their object best."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck.boxes.geometry import sizes
from cropdeck.boxes.groups import changes, frame_keys_of, places_in_runs
from cropdeck.boxes.table import COMPUTED, XYXY, corners_of
from cropdeck.project.catalog import Catalog
from cropdeck.project.storage.store import Store
from cropdeck.tracks.overlap import occlusion_of

# About how many of a group's boxes are compared.
MAX_COMPARED = 24


def clearest(store: Store, catalog: Catalog, ids: Ints, groups: Ints) -> tuple[Ints, Floats]:
    """Each group's clearest box, and its score. A clear box is not computed, uncovered, whole, large and confident.

    `groups` rises from 0 without gaps, and each group's boxes are in time order.
    """
    with store.reading() as columns:
        is_seen = ~np.isin(columns["origin"][ids], COMPUTED)
        rows = np.flatnonzero(is_seen | (np.bincount(groups, is_seen) == 0)[groups])
        rows = rows[_spread(groups[rows])]
        boxes, groups = columns.table(ids[rows], ["video", "frame", "confidence", *XYXY]), groups[rows]
        is_near = np.isin(columns["video"], boxes["video"].unique()) & columns["present"] & ~columns["rejected"]
        is_near[is_near] = np.isin(columns["frame"][is_near], boxes["frame"])
        is_near[boxes.index] = True
        around, entries = columns.table(np.flatnonzero(is_near), ["video", "frame", *XYXY]), catalog.entries()
    covered = occlusion_of(frame_keys_of(around), corners_of(around))[around.index.searchsorted(boxes.index)]
    corners = corners_of(boxes)
    frame_wh = np.array([(entry.width, entry.height) for entry in entries]).reshape(-1, 2)[boxes["video"]]
    is_cut = (corners[:, :2] < 1).any(axis=1) | (corners[:, 2:] > frame_wh - 1).any(axis=1)
    # Size counts only up to the group's upper quartile, since the very largest box often holds two objects.
    area = pd.Series(sizes(corners).prod(axis=1))
    usual = area.groupby(groups).quantile(0.75).to_numpy()[groups]
    size = (area / usual).clip(upper=1).fillna(0) ** 0.5
    confidence = boxes["confidence"].clip(0, 1).fillna(1).to_numpy()
    score = (size * (1 - covered) ** 3 * np.where(is_cut, 0.5, 1) * (1 + confidence)).fillna(0)
    best = score.groupby(groups).idxmax().to_numpy(np.int64)
    return np.asarray(boxes.index[best], np.int64), np.asarray(score.to_numpy()[best] * np.sqrt(usual[best]))


def _spread(groups: Ints) -> Mask:
    place, length = places_in_runs(groups)
    return changes(groups, place * MAX_COMPARED // length)
