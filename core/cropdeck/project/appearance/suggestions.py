"""Suggest a label for the tracks that lack one. Nothing here decodes or edits.

A label is an attribute, or the class where the attribute's name is None.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck.analysis.opinion import Opinion
from cropdeck.analysis.suggest import UNLABELLED, Features, Guesses, guess
from cropdeck.boxes.groups import commonest
from cropdeck.boxes.table import NO_TRACK
from cropdeck.project.appearance.embeddings import cached_embeddings
from cropdeck.project.appearance.similarity import gallery_of
from cropdeck.project.appearance.words import phrase_vectors, track_space
from cropdeck.project.catalog import Catalog
from cropdeck.project.saved.filtering import visible_ids
from cropdeck.project.saved.opinions import codes_by_value, codes_of, is_declined, saved_predictions, values_of
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.store import Store
from cropdeck.repair.embeddings import Embeddings


@dataclass(frozen=True, eq=False)
class TrackFeatures:
    """`tracks` has `video` and `track` in the rows of `features`, and `rows` the row of each of the boxes `ids`."""

    tracks: pd.DataFrame
    features: Features
    ids: Ids
    rows: Ints

    def labels(self, codes: Ints) -> Ints:
        """Each track's commonest code, or UNLABELLED, given each box's."""
        has = codes != UNLABELLED
        return commonest(self.rows[has], codes[has], len(self.tracks))

    def rows_by_id(self, id_count: int = 0) -> Ints:
        """`rows` for every box id, with -1 for a box in none of the tracks."""
        rows = np.full(max(id_count, self.ids.max(initial=-1) + 1), -1)
        rows[self.ids] = self.rows
        return rows


def track_features(store: Store, catalog: Catalog) -> TrackFeatures:
    """What suggestions are learned from. It is kept until the tracks or the embeddings change, whatever labels do."""
    while True:
        embeddings = cached_embeddings(store, catalog)
        with store.reading() as columns:
            revision, ids = store.revision, columns.find(rejected=False)
            ids = ids[columns["track"][ids] != NO_TRACK]
            grouping = np.stack([ids, *(columns[name][ids] for name in ("video", "track", "identity"))])
        latest: tuple[Embeddings, Ints, TrackFeatures] | None = store.memo.get("track features")
        if latest and latest[0] is embeddings and np.array_equal(latest[1], grouping):
            return latest[2]
        gallery = gallery_of(store, catalog)
        with store.reading() as columns:
            if store.revision == revision:  # Otherwise an edit came between, and the gallery is out of date.
                identities = pd.factorize(columns["identity"][gallery.tracks["box"]])[0]
                break
    features = Features.of(gallery, identities, np.array([entry.fps for entry in catalog.entries()]))
    order = np.argsort(gallery.ids)
    result = TrackFeatures(gallery.tracks[["video", "track"]], features, gallery.ids[order], gallery.owner[order])
    store.memo["track features"] = gallery.embeddings, grouping, result
    return result


def outside_opinion(
    store: Store, catalog: Catalog, known: TrackFeatures, attribute: str | None, phrases: dict[int, str]
) -> Opinion | None:
    """Each track's chances by its predictions, or else by `phrases` as far as their model has run. None without any."""
    with store.reading():
        codes, scores = (one[known.ids] for one in saved_predictions(store, attribute))
        values = np.array(sorted({*codes_by_value(store, attribute).values(), *phrases}), np.int64)
    has, vectors = codes != UNLABELLED, phrase_vectors(store, list(phrases.values()))
    if vectors is None and not has.any():
        return None
    opinion = Opinion.predicted(values, known.rows[has], codes[has], scores[has], len(known.tracks))
    if vectors is not None:
        space, boxes = track_space(store, catalog), np.zeros(len(known.tracks), np.int64)
        boxes[known.rows] = known.ids
        described = Opinion.described(np.array(list(phrases)), space.similarity(vectors)[space.picks.rows_of(boxes)])
        rows = np.flatnonzero(~opinion.knows)
        opinion.chances[np.ix_(rows, np.searchsorted(values, described.values))] = described.chances[rows]
    return opinion


def track_guesses(
    store: Store, catalog: Catalog, known: TrackFeatures, attribute: str | None, phrases: dict[int, str]
) -> tuple[Guesses, Ints]:
    """What to suggest for the unlabelled boxes of each track, and each box's own code.

    A track that is labelled in part is offered its own value. One with several values is offered none.
    """
    codes = codes_of(store, attribute, known.ids)
    labels = known.labels(codes)
    opinion = outside_opinion(store, catalog, known, attribute, phrases)
    guesses, has = guess(known.features, labels, opinion), labels != UNLABELLED
    guesses.values[has], guesses.scores[has], guesses.is_familiar[has] = labels[has], 1, True
    mixed = known.rows[(codes != UNLABELLED) & (codes != labels[known.rows])]
    guesses.values[mixed], guesses.scores[mixed] = UNLABELLED, np.nan
    return guesses, codes


def suggest(store: Store, catalog: Catalog, attribute: str | None, phrases: dict[int, str]) -> pd.DataFrame:
    """The table that `project.suggest` returns."""
    known = track_features(store, catalog)
    guesses, codes = track_guesses(store, catalog, known, attribute, phrases)
    with store.reading():
        names, is_waiting = values_of(store, attribute), (codes == UNLABELLED) & np.isin(known.ids, visible_ids(store))
    declined = is_declined(store, attribute, known.rows_by_id(), guesses.values)
    guesses.values[declined], guesses.scores[declined] = UNLABELLED, np.nan
    values = [None if code == UNLABELLED else names.get(code, code) for code in guesses.values.tolist()]
    table = known.tracks.assign(value=pd.Series(values, dtype=object), score=guesses.scores)
    table = table.take(np.unique(known.rows[is_waiting]))
    if (codes != UNLABELLED).any() or guesses.is_familiar.any():
        return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    groups = pd.Series(known.features.groups, dtype="Int64")
    return table.assign(group=groups.mask(groups < 0)).sort_values("group", kind="stable", ignore_index=True)
