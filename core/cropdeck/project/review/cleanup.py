"""Plan a project's Clean up, and work out what that means for the boxes that the filter hides."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.notices import Notice, info
from cropdeck._util.progress import Stage
from cropdeck._util.progress_bar import progress_bar
from cropdeck._util.threads import one_blas_thread
from cropdeck._util.wording import counted
from cropdeck.boxes.groups import group_numbers, picture_keys, track_keys_of
from cropdeck.boxes.table import NO_BOX, NO_TRACK, XYXY
from cropdeck.errors import CropdeckError
from cropdeck.project.appearance.embeddings import MODEL_DOCUMENT, analyze, cached_embeddings
from cropdeck.project.catalog import Catalog
from cropdeck.project.review.batches import COLUMNS, boxes_by_video, is_shown, pictures_of, read_batch, video_groups
from cropdeck.project.saved.checked import marked_frames
from cropdeck.project.saved.decisions import decisions_of, stand_ins
from cropdeck.project.saved.filtering import hidden_count, visible_ids
from cropdeck.project.saved.regions import regions_of
from cropdeck.project.storage.records import BoxColumns, Ids
from cropdeck.project.storage.store import Store
from cropdeck.repair.embeddings import Embeddings
from cropdeck.repair.plan import FIXES, Plan
from cropdeck.repair.scorer import shipped_scorer
from cropdeck.tracks.ops import PLACE, among

# A document: by video, the fixes of its last Clean up, and a digest of the boxes that this left.
CLEANED = "cleaned"


@dataclass(frozen=True)
class Planned:
    """A plan for the project at one `revision`.

    Attributes:
        boxes: By id, the `track`, `class_id` and `group` of each box that is in a track, and whether that group is
            `unconfirmed`.
    """

    revision: int
    boxes: pd.DataFrame
    rejected: Ids
    added: pd.DataFrame
    counts: dict[str, int]
    examples: dict[str, Ints]
    notices: list[Notice]


class _OutdatedError(Exception):
    """An edit came while the plan was being made."""


def chosen_fixes(skip: str | Iterable[str]) -> list[str]:
    skipped = [skip] if isinstance(skip, str) else list(skip)
    if unknown := [fix for fix in skipped if fix not in FIXES]:
        raise CropdeckError(f"There is no fix {unknown[0]!r} to skip. The fixes are {', '.join(FIXES)}.")
    return [fix for fix in FIXES if fix not in skipped]


@progress_bar()
def plan_project(store: Store, catalog: Catalog, fixes: Collection[str], *, keep: bool) -> Planned | None:
    """Analyse what is missing, and plan with the project unlocked. None if an edit came between.

    With `keep`, the next call may reuse the plan.
    """
    if not catalog.present():
        raise CropdeckError("There is nothing to clean up: the project has no video.")
    notices = analyze(store, catalog)
    embeddings = cached_embeddings(store, catalog)
    with store.reading():
        key = store.revision, frozenset(fixes), embeddings
    planned: Planned | None
    its_key, planned = store.memo.pop("previewed plan", (None, None))
    if planned is None or its_key != key:
        try:
            planned = _plan(store, catalog, embeddings, fixes, notices)
        except _OutdatedError:
            return None
    if keep:
        store.memo["previewed plan"] = key, planned
    Stage("Cleaning up").advance(0)  # The last moment to cancel.
    return planned


def as_cleaned(store: Store, catalog: Catalog, boxes: Mapping[int, Ids], fixes: Collection[str]) -> dict[str, object]:
    """These videos' entries in CLEANED. They depend on all that Clean up is given."""
    with store.reading() as columns:
        entries: dict[str, object] = {}
        for video, ids in boxes.items():
            facts = store.document("filter"), store.document(MODEL_DOCUMENT), catalog.problem(video) is None
            digest = hashlib.blake2b(repr(facts).encode(), digest_size=16)
            for values in (visible_ids(store, ids), *(columns[name][ids] for name in (*COLUMNS, "rejected"))):
                digest.update(values.tobytes())
            entries[str(video)] = {"fixes": sorted(fixes), "digest": digest.hexdigest()}
        return entries


@one_blas_thread()
def _plan(
    store: Store, catalog: Catalog, embeddings: Embeddings, fixes: Collection[str], notices: list[Notice]
) -> Planned:
    def check() -> None:
        if store.revision != revision:
            raise _OutdatedError

    with store.reading() as columns:
        revision, boxes, saved = store.revision, boxes_by_video(columns, catalog), store.document(CLEANED, {})
        # Clean up does not judge its own work again: the second opinion would rest on the first.
        some = {video: ids for video, ids in boxes.items() if str(video) in saved}
        now, last = as_cleaned(store, catalog, some, fixes), {int(video): one for video, one in saved.items()}
        done = {one for one in some if now[str(one)] == last[one] | {"fixes": sorted({*fixes} & {*last[one]["fixes"]})}}
        to_do = {video: ids for video, ids in boxes.items() if video not in done}
        kept, visible = columns.find(rejected=False), visible_ids(store)
        tracks, hidden = _tracks(columns), hidden_count(store, kept, visible)
    if ignored := len(kept) - len(visible) - hidden:
        notices = [*notices, info("ignored", f"Left out {counted(ignored, 'box')} in an ignored region.")]
    if hidden:
        notices = [*notices, info("hidden", f"Left out {counted(hidden, 'box')} that the filter hides.")]
    groups = [{video: to_do[video] for video in videos} for videos in video_groups(catalog, to_do)]
    pictures = [pictures_of(store, catalog, group) for group in groups]
    with store.reading() as columns:
        check()
        ids = [np.concatenate(list(group.values())) for group in groups]
        shown = [own[is_shown(store, own, table)] for own, table in zip(ids, pictures, strict=True)]
        others = visible[np.isin(columns["video"][visible], list(done) if to_do else [])]
        decisions = decisions_of(store, np.concatenate([others, *shown]))
        plan = Plan(tracks, embeddings, decisions, fixes, shipped_scorer())
        plan.keep(columns.table(others, COLUMNS))
    stage = Stage("Mending tracks", sum(map(len, shown)), "box")
    for own, visible, table in zip(ids, shown, pictures, strict=True):
        with store.reading():
            check()
            batch = read_batch(store, own, visible, table)
        plan.mend(batch, stage)
        del batch
    plan.finish()
    with store.reading() as columns:
        check()
        table, added = _with_hidden(columns, plan, np.concatenate([others, *shown]))
        added = added[~np.isin(picture_keys(added), marked_frames(store)) & ~regions_of(store).hold(added)]
    examples = plan.examples | {"gaps": plan.examples["gaps"][np.isin(plan.examples["gaps"][:, 0], added.index)]}
    counts = plan.counts | {"gaps": len(added)}
    return Planned(revision, table, plan.rejected, added, counts, examples, notices)


def _tracks(columns: BoxColumns) -> pd.DataFrame:
    """Every track's video, id and identity, for `Plan`. A wholly rejected track shares its identity with no other."""
    ids = np.flatnonzero(columns["present"] & (columns["track"] != NO_TRACK))
    numbers = group_numbers(columns["video"][ids], columns["track"][ids])
    tracks = columns.table(ids[np.unique(numbers, return_index=True)[1]], ["video", "track", "identity"])
    is_kept = np.bincount(numbers, ~columns["rejected"][ids]) > 0
    return tracks.assign(identity=np.where(is_kept, tracks["identity"], -1 - np.arange(len(tracks))))


def _with_hidden(columns: BoxColumns, plan: Plan, shown: Ids) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`Planned.boxes` and `added`. A hidden box goes where the nearest visible box of its track goes."""
    boxes, is_hidden = plan.boxes[[*PLACE, "class_id", "group"]], columns["present"] & ~columns["rejected"]
    is_hidden[shown] = False
    hidden = np.flatnonzero(is_hidden & (columns["track"] != NO_TRACK))
    leaders = stand_ins(columns, hidden, boxes.index.to_numpy(np.int64))
    hidden, leaders = hidden[leaders != NO_BOX], leaders[leaders != NO_BOX]
    if len(hidden):
        moved, led = columns.table(hidden, [*PLACE, "class_id"]), boxes.loc[leaders]
        follows = (columns["video"][hidden] == led["video"]) & (columns["track"][hidden] == columns["track"][leaders])
        moved = moved.assign(track=np.where(follows, led["track"], moved["track"]), group=led["group"].to_numpy())
        boxes = pd.concat([boxes, moved])
        # Only if the box that it went with was rejected can a hidden one meet another. It then gets a track to itself.
        old = pd.Series(columns["track"][boxes.index], boxes.index)
        meets = old.groupby([boxes[name] for name in PLACE]).transform("first") != old
        spare = max(boxes["track"].max(), columns["track"].max()) + 1 + pd.factorize(old[meets])[0]
        boxes.loc[meets, "track"], boxes.loc[meets, "group"] = spare, boxes["group"].max() + 1 + spare
    added = pd.concat(plan.added) if plan.added else columns.table(hidden[:0], [*PLACE, "class_id", *XYXY])
    if len(added):
        taken = pd.concat([boxes[len(plan.boxes) :], columns.table(columns.find(rejected=True), PLACE)])
        added = added.assign(group=boxes["group"].loc[added.index].to_numpy())
        added = added[~among(added, taken) & ~among(added, boxes[len(plan.boxes) :], ["video", "frame", "group"])]
    # A group is unconfirmed if it has several tracks that were not all of one identity before.
    track = track_keys_of(boxes)
    before = pd.DataFrame({"group": boxes["group"].to_numpy(), "old": columns["identity"][boxes.index]})
    tracks = before.groupby(track).max().groupby("group")["old"].agg(["size", "min", "max"])
    is_new = (tracks["size"] > 1) & ((tracks["min"] != tracks["max"]) | (tracks["min"] <= 0))
    boxes = boxes.assign(unconfirmed=boxes["group"].isin(tracks.index[is_new]))
    return boxes.drop(columns=["video", "frame"]), added.drop(columns="group", errors="ignore")
