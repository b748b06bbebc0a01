"""Compare tracks with phrases, and with each other, through a CLIP or SigLIP model. A few crops stand for a track.

`read_phrases` and `embed_tracks` run the model. The rest goes by what they have made so far, so results fill in.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Ints, parts
from cropdeck._util.notices import Notice
from cropdeck._util.progress import tracked
from cropdeck._util.vectors import Vectors, sum_by, unit
from cropdeck.analysis.hub import NotDownloadedError, find_model
from cropdeck.analysis.words import OFFERED_MODEL, OFFERED_SIZE, WordsModel, words_model
from cropdeck.boxes.groups import changes, places_in_runs, track_or_box_keys
from cropdeck.boxes.table import NO_TRACK, XYXY
from cropdeck.errors import CropdeckError
from cropdeck.project.appearance.clearness import clearest
from cropdeck.project.appearance.coverage import EmbeddingTable, Samples, tables_of
from cropdeck.project.appearance.embeddings import Analysis, unreadable_notices
from cropdeck.project.catalog import Catalog
from cropdeck.project.saved.filtering import visible_ids
from cropdeck.project.storage.store import Store

MODEL_DOCUMENT = "words_model"
CROPS_PER_TRACK = 3
_PHRASES_AT_ONCE = 8


class Picks(NamedTuple):
    """The crops that stand for the tracks. A box without a track counts as a track of its own.

    Attributes:
        rows: By box id, its track's row, or NO_ROW. One more entry stands for all later ids.
        owners: The row of each sample's track.
        covers: By row, the track's clearest box.
    """

    rows: Ints
    samples: Samples
    owners: Ints
    covers: Ints

    def rows_of(self, ids: Ints) -> Ints:
        return self.rows.take(ids, mode="clip")


class Space(NamedTuple):
    """A unit vector for each track of `picks`.

    Attributes:
        places: By track, its row of `vectors`. Tracks can then go without a copy of all the others.
        crops: By track, the table's rows that its vector is the mean of, or NO_ROW.
    """

    picks: Picks
    table: EmbeddingTable
    vectors: Vectors
    places: Ints
    crops: Ints

    def similarity(self, targets: Vectors) -> Vectors:
        """[tracks + 1, targets], with NaN for a track that is not embedded. The last row is that of NO_ROW."""
        found = np.full((len(self.places) + 1, len(targets)), np.nan, np.float32)
        if self.vectors.shape[1]:
            rows = np.flatnonzero((self.crops != NO_ROW).any(axis=1))
            found[rows] = (self.vectors @ targets.T)[self.places[rows]]
        return found


@dataclass
class Words:
    """What one model has made for the open project."""

    model: WordsModel
    phrases: dict[str, Vectors] = field(default_factory=dict)
    space: Space | None = None


def model_name(store: Store) -> str:
    with store.reading():
        return str(store.document(MODEL_DOCUMENT, OFFERED_MODEL))


def read_phrases(store: Store, phrases: Sequence[str], model: str | os.PathLike[str] | None = None) -> None:
    """Load the model, and embed the phrases. The project keeps to a model that is named, and downloads no other."""
    for phrase in phrases:
        if not isinstance(phrase, str) or not phrase.strip():
            raise CropdeckError(f'Give some words, such as "a white van", not {phrase!r}.')
    name = model_name(store) if model is None else os.fspath(model)
    try:
        folder = find_model(name, download=model is not None, with_text=True)
    except NotDownloadedError as error:
        size = f" It has {OFFERED_SIZE}." * (name == OFFERED_MODEL)
        raise CropdeckError(f"{error} To download it, give model={name!r}.{size}") from None
    loaded, words = words_model(folder), words_in_use(store)
    words = words if words and words.model.key == loaded.key else Words(loaded)
    if new := [phrase for phrase in dict.fromkeys(phrases) if phrase not in words.phrases]:
        for some in tracked([new[part] for part in parts(len(new), _PHRASES_AT_ONCE)], "Reading the words", "batch"):
            words.phrases.update(zip(some, loaded.embed(some), strict=True))
    if (name := str(folder) if Path(name).expanduser().exists() else name) != model_name(store):
        with store.step("Choose the model", undoable=False) as step:
            step.documents[MODEL_DOCUMENT] = name
    store.memo["words"] = words


def words_in_use(store: Store) -> Words | None:
    return store.memo.get("words")


def embed_tracks(store: Store, catalog: Catalog) -> list[Notice]:
    """Embed what the visible tracks lack. Every track gets its clearest crop before any gets a second."""
    model, picks = _words(store).model, _picks(store, catalog)
    wanted = np.isin(picks.owners, picks.rows_of(visible_ids(store)))
    analysis = Analysis(store, catalog, model.key, lambda: model)
    is_cover = picks.covers[picks.owners] == picks.samples.ids
    analysis.run("Embedding", samples=picks.samples.take(wanted & is_cover))
    analysis.run("Embedding more", samples=(samples := picks.samples.take(wanted)))
    return list(dict.fromkeys([*analysis.notices, *unreadable_notices(store, catalog, model.key, samples)]))


def words_version(store: Store, catalog: Catalog) -> tuple[str, int, int] | None:
    """A value that changes whenever the model has embedded more, which no revision shows."""
    if not (words := words_in_use(store)):
        return None
    return words.model.key, len(words.phrases), tables_of(store, catalog).count(words.model.key)


def phrase_vectors(store: Store, phrases: Sequence[str]) -> Vectors | None:
    """A vector for each phrase, or None unless `read_phrases` has embedded them all."""
    known = words.phrases if (words := words_in_use(store)) else {}
    return np.stack([known[phrase] for phrase in phrases]) if phrases and known.keys() >= set(phrases) else None


def track_space(store: Store, catalog: Catalog) -> Space:
    """Each track's vector, from the crops embedded so far.

    Only tracks whose crops have changed are worked out again.
    """
    words, picks, known = _words(store), _picks(store, catalog), tables_of(store, catalog)
    with known.lock:
        table = known.table(words.model.key)
        last = words.space if words.space and words.space.table is table else None
        crops = np.full((len(picks.covers), CROPS_PER_TRACK), NO_ROW)
        order = np.argsort(picks.owners, kind="stable")
        crops[picks.owners[order], places_in_runs(picks.owners[order])[0]] = table.rows(picks.samples)[order]
        if last and last.picks is picks and np.array_equal(last.crops, crops):
            return last
        vectors, is_new = np.zeros((len(crops), table.vectors(order[:0]).shape[1]), np.float32), crops.max(axis=1) >= 0
        if last and last.vectors.size and len(last.places):
            earlier = last.picks.rows_of(picks.covers)
            if not (is_new := (last.crops[earlier] != crops).any(axis=1)).any():
                words.space = Space(picks, table, last.vectors, last.places[earlier], crops)
                return words.space
            vectors = last.vectors.take(last.places[earlier], axis=0)
        for rows in np.array_split(np.flatnonzero(is_new), len(parts(len(crops), 2000))):
            track, slot = np.nonzero(crops[rows] != NO_ROW)
            vectors[rows] = unit(sum_by(track, table.vectors(crops[rows][track, slot]), count=len(rows)))
        words.space = Space(picks, table, vectors, np.arange(len(crops)), crops)
        return words.space


def search_scores(store: Store, catalog: Catalog, text: str, like: Sequence[int]) -> tuple[Picks, Vectors]:
    """By row of the picks, the similarity to a phrase, or else to the mean of the tracks of the boxes `like`."""
    space = track_space(store, catalog)
    if not text:
        rows = np.unique(space.picks.rows_of(np.array(like, np.int64)))
        target = unit(space.vectors[space.places[rows[rows != NO_ROW]]].sum(axis=0, keepdims=True))
    elif (phrase := phrase_vectors(store, [text])) is None:
        raise CropdeckError("The model has changed since that search. Search again.")
    else:
        target = phrase
    return space.picks, space.similarity(target if target.any() else target * np.nan)[:, 0].clip(-1, 1)


def search(store: Store, catalog: Catalog, text: str, like: Sequence[int]) -> pd.DataFrame:
    """The table that `project.search` returns."""
    picks, scores = search_scores(store, catalog, text, like)
    with store.reading() as columns:
        rows = np.flatnonzero(np.bincount(picks.rows_of(visible_ids(store)) + 1)[1:])
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        table = columns.table(picks.covers[rows], ["video", "track"]).reset_index(drop=True)
    tracks = table["track"].astype("Int64").mask(table["track"] == NO_TRACK)
    return table.assign(track=tracks, box=picks.covers[rows], score=scores[rows].astype(np.float64))


def _words(store: Store) -> Words:
    if not (words := words_in_use(store)):
        raise CropdeckError("The project was opened again since that search. Search again.")
    return words


def _picks(store: Store, catalog: Catalog) -> Picks:
    """The clearest box of each third of a track. They are kept until boxes or tracks change, whatever labels do."""
    with store.reading() as columns:
        revision, latest = store.revision, store.memo.get("picks")
        if latest and latest[0] == revision:
            return cast("Picks", latest[2])
        ids = catalog.on_real_frames(columns.find(rejected=False))
        boxes, revisions = columns.table(ids, ["video", "track", "frame", *XYXY]), columns["revision"].copy()
    if latest and boxes.equals(latest[1]):
        picks: Picks = latest[2]
    else:
        picks = _pick(store, catalog, boxes, revisions, latest[1:] if latest else None)
    store.memo["picks"] = revision, boxes, picks
    return picks


def _pick(
    store: Store, catalog: Catalog, boxes: pd.DataFrame, revisions: Ints, earlier: tuple[pd.DataFrame, Picks] | None
) -> Picks:
    """Choose the crops. A track whose boxes are unchanged keeps its `earlier` picks, which saves embedding it again."""
    ids, frame = boxes.index.to_numpy(), boxes["frame"].to_numpy()
    rows = np.full(len(revisions) + 1, NO_ROW)
    rows[ids] = owners = track_or_box_keys(boxes)
    covers, kept, is_new = np.zeros(owners.max(initial=-1) + 1, np.int64), ids[:0], np.ones(len(ids), np.bool_)
    if earlier:
        old_boxes, old = earlier
        differs = (old_boxes.reindex(boxes.index) != boxes).any(axis=1).to_numpy()
        differs = differs | (np.bincount(old.rows + 1)[old.rows_of(ids) + 1] != np.bincount(owners)[owners])
        is_new = np.bincount(owners, differs)[owners] > 0
        kept = ids[~is_new & np.isin(ids, old.samples.ids)]
        covers[rows[kept]] = old.covers[old.rows[kept]]
    order = np.flatnonzero(is_new)[np.lexsort((frame[is_new], owners[is_new]))]
    place, length = places_in_runs(owners[order])
    thirds = np.cumsum(changes(owners[order], place * CROPS_PER_TRACK // length)) - 1
    chosen, clearness = clearest(store, catalog, ids[order], thirds)
    best = chosen[pd.Series(clearness).groupby(rows[chosen]).idxmax().to_numpy(np.int64)]
    covers[rows[best]], chosen = best, np.sort(np.append(kept, chosen))
    return Picks(rows, Samples.of(boxes.loc[chosen], revisions[chosen]), rows[chosen], covers)
