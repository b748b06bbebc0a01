"""What Review needs of the boxes' appearance. Nothing here decodes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck.boxes.groups import changes
from cropdeck.boxes.table import NO_TRACK
from cropdeck.project.appearance.likeness import gallery_of
from cropdeck.project.appearance.vectors import cached_embeddings
from cropdeck.project.project import Project
from cropdeck.repair.embeddings import Vectors, parts, unit


def vectors_of(project: Project, ids: Ints) -> tuple[Ints, Vectors]:
    """Which of these boxes have a vector, as rows of `ids`, and those vectors."""
    known = cached_embeddings(project.store, project.catalog)
    rows = np.flatnonzero(np.isin(ids, known.ids))
    return rows, known.vectors[np.searchsorted(known.ids, ids[rows])].astype(np.float32)


def likeness_to(project: Project, examples: Sequence[int], id_count: int) -> Vectors:
    """By box id, the similarity to the examples' mean. It is NaN where a box, or every example, has no vector."""
    gallery = gallery_of(project.store, project.catalog)
    with project.store.reading() as columns:
        kept = columns.find(rejected=False)
        boxes = columns.table(kept[kept < id_count], ["video", "track", "frame"])
    ids, samples = _nearest_samples(boxes, gallery.embeddings.ids)
    likeness = np.full(id_count, np.nan, np.float32)
    if len(chosen := samples[pd.Index(ids).isin(examples)]):
        rows = np.arange(len(gallery.embeddings.ids))
        units = np.vstack(
            [unit(gallery.whitening(gallery.embeddings.reduced(rows[part]))) for part in parts(len(rows))]
        )
        likeness[ids] = (units @ unit(units[chosen].mean(axis=0, keepdims=True))[0])[samples]
    return likeness


def _nearest_samples(boxes: pd.DataFrame, sampled: Ints) -> tuple[Ints, Ints]:
    """The boxes that are in `sampled` or share a track with one that is, and the row of the nearest there."""
    video, track, frame = (boxes[name].to_numpy(np.int64) for name in ("video", "track", "frame"))
    order = np.lexsort((frame, track, video))
    ids, track = boxes.index.to_numpy()[order], track[order]
    owner = np.cumsum(changes(video[order], track) | (track == NO_TRACK))
    samples = pd.Index(sampled).get_indexer(pd.Index(ids))
    if not len(rows := np.flatnonzero(samples >= 0)):
        return rows, rows
    # On this line, two tracks lie further apart than any two boxes of one.
    places = owner * (2 * np.ptp(frame) + 1) + frame[order]
    nearest = rows[np.searchsorted((places[rows[:-1]] + places[rows[1:]]) / 2, places)]
    found = owner[nearest] == owner
    return ids[found], samples[nearest[found]]
