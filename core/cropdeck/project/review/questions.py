"""A project's questions. A search is kept, and after an edit only the tracks that it touched are looked at again."""

import dataclasses
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Mask
from cropdeck._util.notices import Notice
from cropdeck._util.progress_bar import progress_bar
from cropdeck._util.threads import one_blas_thread
from cropdeck.boxes.groups import changes, picture_keys, track_keys_of
from cropdeck.boxes.table import NO_TRACK, XYXY
from cropdeck.project.appearance.embeddings import analyze, cached_embeddings, is_analyzed
from cropdeck.project.appearance.footage import project_footage
from cropdeck.project.appearance.similarity import gallery_of
from cropdeck.project.catalog import Catalog
from cropdeck.project.review.batches import boxes_by_video, is_shown, pictures_of, read_batch, video_groups
from cropdeck.project.review.fills import without_blocked_gaps
from cropdeck.project.review.following import follow_ends
from cropdeck.project.review.odd_labels import comparable_labels, grounds_of, odd_labels
from cropdeck.project.review.pairs import pairs_of, seen_together, unanswered
from cropdeck.project.review.sightings import followed_paths, sightings_of
from cropdeck.project.review.stakes import Dataset, is_large_and_little_changed, stakes_of
from cropdeck.project.saved.decisions import decisions_of
from cropdeck.project.saved.filtering import visible_ids
from cropdeck.project.storage.records import BoxColumns, Ids
from cropdeck.project.storage.store import Store
from cropdeck.repair.calibration import Calibration
from cropdeck.repair.embeddings import Embeddings
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.proposals.recurring import ask_recurring, without_single_passes
from cropdeck.repair.proposals.table import ID_SWITCH, ODD_LABEL, PAIR_REASONS, RECURRING, SAME_OBJECT, proposals
from cropdeck.repair.questions import ask_returns, ask_within
from cropdeck.repair.scorer import shipped_scorer

# The fields on which proposals depend. `identity` is not among them, so a join of identities needs no new search.
_EVIDENCE = ["frame", "track", "class_id", *XYXY, "rejected", "present", "decided", "dismissed"]
_LATEST = "latest search"


class _Measured(NamedTuple):
    pictures: pd.DataFrame
    calibration: Calibration


@dataclass(frozen=True, eq=False)
class Search:
    """The proposals at one `revision`, as `repair.questions.proposals` has them.

    Attributes:
        seconds: How long the last look took.
        partial: Whether boxes were still to be analysed.
        analysed: Whether an analysis came first.
        settings: All else that it depends on.
        evidence: By box id, a hash of what the box was like.
        drift: How many boxes have changed since everything was searched.
    """

    revision: int
    table: pd.DataFrame
    seconds: float
    partial: bool
    analysed: bool
    notices: list[Notice]
    settings: object
    evidence: npt.NDArray[np.uint64]
    drift: int
    embeddings: Embeddings
    measured: dict[int, _Measured]


def latest_search(store: Store) -> Search | None:
    return store.memo.get(_LATEST)


def is_current(store: Store, catalog: Catalog, found: Search) -> bool:
    with store.reading():
        return found.revision == store.revision and _has_same_grounds(store, catalog, found)


def search(store: Store, catalog: Catalog, *, analyse: bool = False) -> Search:
    """A search of the project as it is now. With `analyse`, boxes are first analysed and ends followed."""
    if analyse:
        with progress_bar():
            follow_ends(store, catalog)
    started, last = time.perf_counter(), latest_search(store)
    with store.reading() as columns:
        if last and _has_same_grounds(store, catalog, last) and not (last.partial and analyse):
            if last.revision == store.revision and (last.analysed or not analyse):
                return last
            changed = _changed(store, last)
            is_known = np.isin(columns["video"][changed], list(last.measured)).all()
            if is_known and is_large_and_little_changed(columns, last.drift + len(changed)):
                found = _search_again(store, catalog, last, changed)
                store.memo[_LATEST] = found = dataclasses.replace(found, seconds=time.perf_counter() - started)
                return found
    with progress_bar():
        notices = analyze(store, catalog) if analyse and _needs_analysis(store) else []
        if analyse:
            follow_ends(store, catalog)
    store.memo[_LATEST] = found = _search_all(store, catalog, notices, analysed=analyse)
    return found


def standing(store: Store, found: Search) -> pd.DataFrame:
    """Those proposals of a search that have not been edited, answered or hidden since. It finds no new ones."""
    with store.reading():
        return found.table if found.revision == store.revision else _still_open(store, found)


def _still_open(store: Store, found: Search) -> pd.DataFrame:
    with store.reading() as columns:
        table, changed = found.table, _changed(store, found)
        pairs, is_pair = pairs_of(table), table["reason"].isin(PAIR_REASONS).to_numpy(np.bool_)
        stands = np.isin(pairs, visible_ids(store, pairs.ravel())).all(axis=1)
        stands &= is_pair | ~_in_tracks_of(columns, pairs, changed).any(axis=1)
        if len(rows := np.flatnonzero(table["reason"] == RECURRING)):  # Any of its tracks may have been edited.
            edited = _in_tracks_of(columns, np.concatenate(table["boxes"].to_numpy()[rows]), changed)
            stands[rows.repeat(table["crops"].to_numpy()[rows])[edited]] = False
        is_odd = (table["reason"] == ODD_LABEL).to_numpy(np.bool_)
        stands[is_odd] &= columns["revision"][pairs[is_odd, 0]] <= found.revision
        rows, is_switch = np.flatnonzero(stands & is_pair), (table["reason"] == ID_SWITCH).to_numpy(np.bool_)
        stands[rows] = unanswered(store, pairs[rows], is_switch[rows])
        grown = np.unique(columns["identity"][columns.changed_since(found.revision)])
        rows = rows[stands[rows] & ~is_switch[rows] & np.isin(columns["identity"][pairs[rows]], grown).any(axis=1)]
        stands[rows] = ~seen_together(columns, pairs[rows])
    return table[stands]


def ranked(store: Store, catalog: Catalog, dataset: Dataset, table: pd.DataFrame) -> pd.DataFrame:
    """The proposals, best first. `stake` is how many crops a yes puts right, and `score` is that times its chance.

    An identity is asked about once, with its best partner, and so is a spot at which a box recurs.
    A detector must find what the edge cuts, so for that goal `edge` is not asked.
    """
    table = without_single_passes(table)
    table = table[table["reason"] != "edge"] if dataset.goal == "detector" else table
    stakes = stakes_of(store, catalog, dataset, table)
    table = table.assign(stake=stakes, score=stakes * table["chance"])
    rows = np.flatnonzero(table["reason"] == SAME_OBJECT)
    rows = rows[np.argsort(-table["chance"].to_numpy()[rows], kind="stable")]
    with store.reading() as columns:
        smaller = columns["identity"][table["smaller"].to_numpy()[rows]]
    order = np.lexsort((table["other_box"], table["box"], -table["score"]))
    return table.take(order[~np.isin(order, rows[pd.Index(smaller).duplicated()])]).reset_index(drop=True)


def proposal_about(store: Store, catalog: Catalog, box: int, reason: str) -> pd.DataFrame:
    """The standing proposal that has this box among its own, as a table of one row or none.

    An answer seldom waits for a new search.
    """
    for last in (latest_search(store), None):
        found = last or search(store, catalog)
        table = found.table[found.table["reason"] == reason]
        if not (has_it := table["box"].to_numpy() == box).any():
            has_it = np.array([box in boxes for boxes in table["boxes"]], np.bool_)
        if len(table := standing(store, dataclasses.replace(found, table=table[has_it]))):
            break
    return table[:1]


@one_blas_thread()
def _search_all(store: Store, catalog: Catalog, notices: list[Notice], *, analysed: bool) -> Search:
    started, scorer, settings = time.perf_counter(), shipped_scorer(), _settings(store, catalog)
    partial, embeddings = _needs_analysis(store) and not is_analyzed(store, catalog), cached_embeddings(store, catalog)
    with store.reading() as columns:
        revision, boxes = store.revision, boxes_by_video(columns, catalog)
        evidence, decisions = _evidence(columns, np.arange(len(columns))), decisions_of(store, visible_ids(store))
    # Two tracks that a person labelled differently may still be worth the question.
    decisions = decisions._replace(labels=decisions.labels[:0])
    tables, measured = [proposals(SAME_OBJECT, np.zeros(0, np.int64), 0, np.zeros(0, np.int64))], dict[int, _Measured]()
    for videos in video_groups(catalog, boxes):
        pictures = pictures_of(store, catalog, {video: boxes[video] for video in videos})
        ids = np.concatenate([boxes[video] for video in videos])
        with store.reading() as columns:
            ids = ids[columns["present"][ids]]
            batch = read_batch(store, ids, ids[is_shown(store, ids, pictures)], pictures)
            sightings = sightings_of(store, catalog, videos, ids)
        if len(batch.boxes):
            table, calibration = ask_within(batch, embeddings, decisions, scorer, None, sightings)
            tables.append(table)
            measured |= dict.fromkeys(videos, _Measured(pictures, calibration))
    if len(embeddings.ids) and has_tracks(store):
        gallery = gallery_of(store, catalog, only_visible=True)
        with store.reading() as columns:
            identities = columns["identity"][gallery.tracks["box"]]
            tracked = columns.table(gallery.ids, ["identity", "class_id", "confidence", *XYXY])
        cameras = pd.Series([entry.camera for entry in catalog.entries()]).factorize()[0]
        tables.append(ask_recurring(gallery, tracked, cameras, decisions))
        tables.append(ask_returns(gallery, identities, decisions, scorer))
    if len(embeddings.ids):
        tables.append(_odd_labels(store, catalog, pd.concat(tables)))
    with store.reading():
        table = without_blocked_gaps(store, pd.concat(tables, ignore_index=True))
    seconds = time.perf_counter() - started
    found = Search(revision, table, seconds, partial, analysed, notices, settings, evidence, 0, embeddings, measured)
    return dataclasses.replace(found, table=_still_open(store, found))


@one_blas_thread()
def _search_again(store: Store, catalog: Catalog, last: Search, changed: Ids) -> Search:
    """Look at the touched tracks, among the boxes of the seconds around them. The caller holds the project."""
    columns, tables = store.columns, [standing(store, last)]
    for video in np.unique(columns["video"][changed]).tolist():
        (pictures, calibration), ids = last.measured[video], columns.find(video=video)
        touched = ids[_in_tracks_of(columns, ids, changed)]
        keys, steps = picture_keys(pictures), pictures["step"].to_numpy()
        at = np.searchsorted(keys, np.unique(picture_keys(columns.table(touched, ["video", "frame"]))))
        frames, reach = columns["frame"][touched], PARAMETERS.longest_missed_s * catalog.entries()[video].fps
        first, final = frames.min(initial=2**62) - reach, frames.max(initial=0) + reach
        sightings = sightings_of(store, catalog, [video], ids, first, final)
        seconds = PARAMETERS.longest_missed_s if sightings else PARAMETERS.longest_gap_s
        at, margin = steps.take(at, mode="clip"), seconds / pictures["period"].iloc[0]
        is_near = np.searchsorted(at, steps + margin, side="right") > np.searchsorted(at, steps - margin)
        window = pictures[is_near].assign(sequence=(pictures["sequence"] + np.cumsum(changes(is_near)))[is_near])
        ids = ids[np.isin(columns["frame"][ids], window["frame"][window["video"] == video])]
        if len(shown := ids[is_shown(store, ids, window)] if len(ids) else ids):
            decisions = decisions_of(store, shown, among=ids)
            decisions = decisions._replace(labels=decisions.labels[:0])
            batch = read_batch(store, ids, shown, window)
            table = ask_within(batch, last.embeddings, decisions, shipped_scorer(), calibration, sightings)[0]
            table = table.take(np.flatnonzero(np.isin(pairs_of(table), touched).any(axis=1)))
            table = _still_open(store, dataclasses.replace(last, revision=store.revision, table=table))
            is_join = (table["reason"] == SAME_OBJECT).to_numpy(np.bool_).copy()
            is_join[is_join] = seen_together(columns, pairs_of(table)[is_join])
            tables.append(without_blocked_gaps(store, table[~is_join]))
    table = pd.concat(tables).drop_duplicates(["box", "reason", "other_box"], keep="last", ignore_index=True)
    evidence = np.concatenate([last.evidence, np.zeros(len(columns) - len(last.evidence), np.uint64)])
    evidence[changed] = _evidence(columns, changed)
    drift = last.drift + len(changed)
    return dataclasses.replace(last, revision=store.revision, table=table, evidence=evidence, drift=drift)


def _odd_labels(store: Store, catalog: Catalog, others: pd.DataFrame) -> pd.DataFrame:
    """The proposals about labels. One whose look-alike is its own double waits until that question is answered."""
    doubles = pairs_of(others[others["reason"] == "doubled"]).ravel()
    found = odd_labels(store, catalog)
    with store.reading() as columns:
        pairs = np.array([(odd.box, odd.box if odd.other_box < 0 else odd.other_box) for odd in found], np.int64)
        waits = _in_tracks_of(columns, pairs.reshape(-1, 2), doubles).all(axis=1)
    found = [found[row] for row in np.flatnonzero(~waits)]
    box, other, crops = np.array([(odd.box, odd.other_box, len(odd.boxes)) for odd in found], np.int64).reshape(-1, 3).T
    chance, boxes = np.array([odd.chance for odd in found]), [odd.boxes for odd in found]
    return proposals(ODD_LABEL, box, chance, crops, other, boxes=boxes, new=found)


def _needs_analysis(store: Store) -> bool:
    """Whether any question would use embeddings."""
    return has_tracks(store) or bool(comparable_labels(store))


def has_tracks(store: Store) -> bool:
    with store.reading() as columns:
        return bool(((columns["track"] != NO_TRACK) & columns["present"] & ~columns["rejected"]).any())


def _has_same_grounds(store: Store, catalog: Catalog, found: Search) -> bool:
    return found.settings == _settings(store, catalog) and not (found.partial and is_analyzed(store, catalog))


def _settings(store: Store, catalog: Catalog) -> object:
    with store.reading() as columns:
        settings = grounds_of(store), catalog.entries(), sum(map(len, followed_paths(store).values()))
        if is_large_and_little_changed(columns, 0):
            return settings  # The page analyses after every edit, and a new search would take too long.
    chains = [one.chain() for one in project_footage(store, catalog, catalog.present()).values()]
    return settings, cached_embeddings(store, catalog), chains


def _evidence(columns: BoxColumns, ids: Ids) -> npt.NDArray[np.uint64]:
    return np.asarray(pd.util.hash_pandas_object(columns.table(ids, _EVIDENCE), index=False), np.uint64)


def _changed(store: Store, found: Search) -> Ids:
    columns = store.columns
    ids = columns.changed_since(found.revision)
    if not len(ids):
        return ids
    before = np.append(found.evidence, np.uint64(0)).take(ids, mode="clip")
    return np.compress(_evidence(columns, ids) != before, ids)


def _in_tracks_of(columns: BoxColumns, ids: Ids, boxes: Ids) -> Mask:
    """True for those of `ids` that are among `boxes`, or in a track with one of them."""
    tracked = boxes[columns["track"][boxes] != NO_TRACK]
    found = np.isin(columns["track"][ids], columns["track"][tracked])
    # Track ids are per video. Numbering both together is slower, so it is done only where the id matches.
    tracks = track_keys_of(columns.table(np.append(tracked, ids[found]), ["video", "track"]))
    found[found] = np.isin(tracks[len(tracked) :], tracks[: len(tracked)])
    return np.asarray(found | np.isin(ids, boxes))
