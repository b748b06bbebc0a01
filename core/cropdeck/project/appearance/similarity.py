"""Compare a project's tracks by the embeddings that the cache has. Nothing here decodes."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Ints, parts
from cropdeck._util.vectors import Vectors, unit
from cropdeck.boxes.groups import track_or_box_keys
from cropdeck.boxes.table import XYXY
from cropdeck.errors import CropdeckError
from cropdeck.export.look_alikes import FindLookAlikes, LookAlikes, find_look_alikes
from cropdeck.project.appearance.embeddings import cached_embeddings, is_analyzed
from cropdeck.project.catalog import Catalog
from cropdeck.project.saved.decisions import decisions_of
from cropdeck.project.saved.filtering import visible_ids
from cropdeck.project.storage.store import Store
from cropdeck.repair.gallery import Gallery
from cropdeck.repair.scorer import shipped_scorer
from cropdeck.tracks.ops import neighbours


def gallery_of(store: Store, catalog: Catalog, *, only_visible: bool = False) -> Gallery:
    """Each track's mean embedding. It is worked out again only after the project or its embeddings have changed."""
    embeddings = cached_embeddings(store, catalog)
    with store.reading() as columns:
        ids = visible_ids(store) if only_visible else columns.find(rejected=False)
        key = store.revision, len(ids), embeddings
        latest: tuple[object, Gallery] | None = store.memo.get("gallery")
        if latest and latest[0] == key:
            return latest[1]
        boxes = columns.table(catalog.on_real_frames(ids), ["video", "frame", "track", "class_id", *XYXY])
    store.memo["gallery"] = key, (gallery := Gallery.of(boxes, embeddings))
    return gallery


def similar_tracks(store: Store, catalog: Catalog, track: int, video: int) -> pd.DataFrame:
    """`video`, `track` and `similarity` of the others, the most alike first. It is NaN for a track never in view."""
    gallery = gallery_of(store, catalog)
    tracks = gallery.tracks[["video", "track"]]
    is_it = ((tracks["video"] == video) & (tracks["track"] == track)).to_numpy()
    if not is_it.any():
        raise CropdeckError(f"There is no track {track} in video {video}. Use an id from project.boxes.")
    units, is_seen = unit(gallery.sums), gallery.weights > 0
    similarity = np.where(is_seen & is_seen[is_it], (units @ units[is_it][0]).clip(-1, 1), np.nan).astype(np.float64)
    others = tracks.assign(similarity=similarity)[~is_it]
    return others.sort_values("similarity", ascending=False, kind="stable", ignore_index=True)


def look_alike_finder(store: Store, catalog: Catalog) -> FindLookAlikes:
    """A check for objects that lie on both sides of a split. It goes by the project as it is at this moment."""
    if not is_analyzed(store, catalog):
        return lambda _: LookAlikes(why_not="the boxes are not analysed. Use Clean up, project.analyze() or --analyze.")
    gallery = gallery_of(store, catalog)
    with store.reading() as columns:
        identities, decisions = columns["identity"][gallery.tracks["box"]], decisions_of(store)
    return partial(find_look_alikes, gallery, identities, decisions, shipped_scorer())


def embeddings_of(store: Store, catalog: Catalog, ids: Ints) -> tuple[Ints, Vectors]:
    """Which of these boxes have an embedding, as rows of `ids`, and those embeddings."""
    known = cached_embeddings(store, catalog)
    rows = np.flatnonzero(np.isin(ids, known.ids))
    return rows, known.vectors[np.searchsorted(known.ids, ids[rows])].astype(np.float32)


def similarity_to(store: Store, catalog: Catalog, examples: Sequence[int], id_count: int) -> Vectors:
    """By box id, the similarity to the examples' mean. It is NaN where a box, or every example, has no embedding."""
    gallery = gallery_of(store, catalog)
    with store.reading() as columns:
        kept = columns.find(rejected=False)
        boxes = columns.table(kept[kept < id_count], ["video", "track", "frame"])
    ids, samples = _nearest_samples(boxes, gallery.embeddings.ids)
    similarity = np.full(id_count, np.nan, np.float32)
    if len(chosen := samples[pd.Index(ids).isin(examples)]):
        rows = np.arange(len(gallery.embeddings.ids))
        units = np.vstack(
            [unit(gallery.whitening(gallery.embeddings.reduced(rows[part]))) for part in parts(len(rows))]
        )
        similarity[ids] = (units @ unit(units[chosen].mean(axis=0, keepdims=True))[0])[samples]
    return similarity


def _nearest_samples(boxes: pd.DataFrame, sampled: Ints) -> tuple[Ints, Ints]:
    """The boxes that are in `sampled` or share a track with one that is, and the row of the nearest there."""
    ids, groups, frame = boxes.index.to_numpy(), track_or_box_keys(boxes), boxes["frame"].to_numpy()
    rows = pd.Index(sampled).get_indexer(pd.Index(ids))
    known = rows != NO_ROW
    nearest = neighbours(groups, frame, groups[known], frame[known])[2]
    return ids[nearest != NO_ROW], rows[known][nearest[nearest != NO_ROW]]
