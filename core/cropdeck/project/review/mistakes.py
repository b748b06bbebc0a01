"""Where the detector was wrong, as far as the project knows: the boxes that were mended, and those in doubt."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck.boxes.filter import highest_confidence
from cropdeck.boxes.groups import grouped
from cropdeck.boxes.table import COMPUTED, FROM_DETECTOR, NO_TRACK, XYXY, Origin
from cropdeck.project.review.batches import is_on_stride
from cropdeck.project.saved.filtering import visible_ids
from cropdeck.project.storage.decisions import Decided, is_decided
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.store import Store
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.proposals.table import ADDING, PAIR_REASONS

KINDS = FILLED, DRAWN, MOVED, REJECTED, RELABELLED, IN_DOUBT, PERHAPS_MISSED = (
    "filled",
    "drawn",
    "moved",
    "rejected",
    "relabelled",
    "in doubt",
    "perhaps missed",
)
_PLACE = ["video", "frame", *XYXY]


def mistakes_of(store: Store, questions: pd.DataFrame, ids: Ids) -> pd.DataFrame:
    """A row for each mistake among these boxes that passes the filter, and for each box that a question would add.

    It has `video`, `frame`, corners, its `kind`, and the `chance` that it is one. The index is the box's id, or for a
    box that is perhaps missed, the id of one of the same object. `questions` are a search's proposals.
    """
    with store.reading() as columns:
        ids, questions = visible_ids(store, ids), questions[~questions["reason"].isin(PAIR_REASONS)]
        origin, is_kept = columns["origin"][ids], ~columns["rejected"][ids]
        is_filled = is_kept & np.isin(origin, COMPUTED)
        is_filled[is_filled] = _was_seen(store, ids[is_filled])
        is_detected = np.isin(origin, FROM_DETECTOR)
        mended = {
            FILLED: is_filled,
            DRAWN: is_kept & (origin == Origin.DRAWN),
            REJECTED: ~is_kept & is_detected,
            RELABELLED: columns["relabelled"][ids] & is_detected,
            MOVED: origin == Origin.EDITED,
        }
        kinds = np.select(list(mended.values()), [KINDS.index(kind) for kind in mended], KINDS.index(IN_DOUBT))
        adds = questions["reason"].isin(ADDING).to_numpy(np.bool_)
        doubts = _doubts(store, questions[~adds], ids) * is_kept
        chances = np.where(kinds == KINDS.index(IN_DOUBT), doubts, 1)
        some = chances >= PARAMETERS.worth_asking
        found = columns.table(ids[some], _PLACE).assign(kind=kinds[some], chance=chances[some])
        table = pd.concat([found, _missed(store, questions[adds])])
    return table.assign(kind=pd.Categorical.from_codes(table["kind"].to_numpy(), pd.Index(KINDS)))


def _was_seen(store: Store, filled: Ids) -> Mask:
    """False for the boxes on frames that the detector skipped, where it cannot have been wrong."""
    columns, seen = store.columns, np.ones(len(filled), np.bool_)
    by_video = grouped(columns["video"][filled])
    ids = columns.in_videos(by_video)
    for video, rows in grouped(columns["video"][ids]).items():
        seen[by_video[video]] = is_on_stride(store, ids[rows], columns["frame"][filled[by_video[video]]])
    return seen


def _doubts(store: Store, questions: pd.DataFrame, ids: Ids) -> Floats:
    """The chance that each box is wrong. For one with no track, as in a photo, that comes from its confidence."""
    columns, doubts = store.columns, np.zeros(len(store.columns))
    loose = ids[(columns["track"][ids] == NO_TRACK) & ~is_decided(columns, ids, Decided.KEEPING)]
    highest = highest_confidence(columns["confidence"][columns["present"]])
    doubts[loose] = np.nan_to_num(1 - columns["confidence"][loose] / highest).clip(0, 1)
    asked: Ints = np.concatenate([ids[:0], *questions["boxes"]])
    np.maximum.at(doubts, asked, questions["chance"].to_numpy().repeat([len(one) for one in questions["boxes"]]))
    return doubts[ids]


def _missed(store: Store, questions: pd.DataFrame) -> pd.DataFrame:
    rows = np.vstack([np.zeros((0, 6)), *(new[:, :6] for new in questions["new"])])
    table = store.columns.table(rows[:, 0].astype(np.int64), ["video"]).assign(frame=rows[:, 1].astype(np.int64))
    table[XYXY] = rows[:, 2:]
    chances = questions["chance"].to_numpy().repeat([len(new) for new in questions["new"]])
    return table.assign(kind=KINDS.index(PERHAPS_MISSED), chance=chances)


def mistakes_in_words(kinds: "pd.Series[str]") -> str:
    """Such as "2 filled, 1 rejected"."""
    return ", ".join(f"{count:,} {kind}" for kind, count in kinds.value_counts(sort=False).items() if count)
