"""The record of each box's side that an export leaves for the next one, and what has changed since the last."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from cropdeck._util.notices import Notice, info
from cropdeck._util.paths import printable
from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.attributes import PREFIX, attribute_columns
from cropdeck.boxes.table import NO_BOX, XYXY, corners_of
from cropdeck.plan.frames import FramePlan
from cropdeck.plan.plan import Plan
from cropdeck.plan.splits.record import CLASS_LIST, FOLLOWED, RECORD_COLUMNS, RECORD_SETTINGS, write_record
from cropdeck.video.video import fingerprint_or_empty

UNCHANGED = "same_boxes"
# A manifest rounds its corners.
_STILL_PIXELS = 0.01


def keep_earlier(out: Path, plan: Plan) -> None:
    """Save the split of the dataset in `out` before it is deleted, so that a cancel or a kill cannot lose it."""
    if plan.earlier and plan.earlier.is_in(out):
        write_record(out, plan.earlier.table)


def write_sides(out: Path, plan: Plan) -> None:
    """Record each box's side, with those of earlier rounds' boxes that this dataset leaves out.

    A dataset without a split leaves the record as it is, for the next one that has a split.
    """
    if plan.settings.split is None:
        return
    boxes = _boxes(plan)
    if isinstance(plan, FramePlan) and len(empty := plan.samples.iloc[plan.empty_samples]):
        # A point stands for an empty frame, so that the frame keeps its side and no box matches it.
        points = empty.assign(class_name="", **dict.fromkeys(XYXY, 0.0)).set_axis(np.full(len(empty), NO_BOX))
        boxes = pd.concat([boxes, points[["video", "frame", "split", "class_name", *XYXY]]])
    keys, frames, images = boxes["video"], boxes["frame"].to_numpy(), np.full(len(boxes), "", object)
    for key, video in plan.videos.items():
        if video.image_names:
            rows = keys.to_numpy() == key
            images[rows] = [printable(video.image_names[frame]) for frame in frames[rows].tolist()]
    table = boxes[["frame", *XYXY, "class_name", *attribute_columns(boxes).values()]].assign(
        video=keys.map({key: details.name for key, details in plan.details.items()}),
        fingerprint=keys.map({key: fingerprint_or_empty(video) for key, video in plan.videos.items()}),
        image=images,
        split=boxes["split"].astype(str),
        latest=boxes.index != NO_BOX,
        video_id=keys,
        box=boxes.index,
    )
    if earlier := plan.earlier:
        again = earlier.boxes["row"][earlier.boxes.index.isin(boxes.index)]
        if len(older := earlier.table[RECORD_COLUMNS].drop(index=again.unique())):
            table = pd.concat([table, older.assign(latest=False)])
            is_repeat = (table["box"].to_numpy() == NO_BOX) & ~table["latest"].to_numpy()
            is_repeat[is_repeat] = table[is_repeat].duplicated(RECORD_COLUMNS)
            table = table[~is_repeat]
    table.attrs = {name: plan.settings.plain()[name] for name in RECORD_SETTINGS}
    table.attrs[FOLLOWED] = earlier.digest_for(out) if earlier else ""
    if isinstance(plan, FramePlan):
        table.attrs[CLASS_LIST] = {str(one): name for one, name in plan.classes.names.items()}
    write_record(out, table)


def change_notices(plan: Plan) -> list[Notice]:
    """What was moved, added, removed and relabelled since the earlier dataset, if there is one."""
    if (earlier := plan.earlier) is None:
        return []
    boxes, latest = _boxes(plan), earlier.table["latest"]
    rows = earlier.boxes["row"][latest.to_numpy()[earlier.boxes["row"].to_numpy()]]
    is_old = boxes.index.isin(rows.index)
    rows, added = rows.loc[boxes.index[is_old]], boxes[~is_old]
    removed = earlier.table[latest & ~earlier.table.index.isin(rows)]
    then, now = earlier.table.iloc[rows.to_numpy()], boxes[is_old]
    relabelled = _relabelled(then, now)
    moved = np.count_nonzero((np.abs(corners_of(then) - corners_of(now)) > _STILL_PIXELS).any(axis=1))
    kept = f"{counted(len(rows), 'box')} kept{f' ({moved:,} with new corners)' if moved else ''}"
    changed = {"added": added["split"], "removed": removed["split"], "relabelled": relabelled}
    tallies = [_tally(kinds, verb) for verb, kinds in changed.items() if len(kinds)]
    text = f"Since the earlier dataset: {', '.join([kept, *tallies])}."
    return [info("split_like" if moved or tallies else UNCHANGED, text)]


def _boxes(plan: Plan) -> pd.DataFrame:
    """Each box once, though clips may share it."""
    boxes = plan.crops if plan.length > 1 else plan.boxes_of(np.arange(len(plan.samples)))
    boxes = boxes[~boxes.index.duplicated()]
    values = {name: boxes[name].astype("string").fillna("") for name in attribute_columns(boxes).values()}
    return boxes.assign(class_name=boxes["class_id"].map(defaultdict(str, plan.class_names)), **values)


def _relabelled(then: pd.DataFrame, now: pd.DataFrame) -> "pd.Series[str]":
    """In words, the first change of each box whose class differs, or an attribute that both datasets have."""
    moves = []
    for name in ("class_name", *(one for one in attribute_columns(now).values() if one in then)):
        old, new = then[name].fillna("").set_axis(now.index), now[name]
        subject = "" if name == "class_name" else f"{name.removeprefix(PREFIX)} "
        old, new = (side[old != new].astype("string").replace("", "none") for side in (old, new))
        moves.append(subject + old + " to " + new)
    return pd.concat(moves).groupby(level=0).first()


def _tally(kinds: "pd.Series[str]", verb: str) -> str:
    counts = [f"{kind}: {count:,}" for kind, count in kinds.astype(str).value_counts().items()]
    return f"{len(kinds):,} {verb} ({some_of(counts)})"
