"""The edit that links boxes into tracks. It can take many seconds, so the project stays unlocked meanwhile."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.progress import Stage
from cropdeck._util.progress_bar import progress_bar
from cropdeck._util.wording import counted
from cropdeck.boxes.groups import grouped
from cropdeck.boxes.table import NO_TRACK, XYXY
from cropdeck.errors import CropdeckError
from cropdeck.project.edits.context import EditContext, count_boxes, whole_number
from cropdeck.project.storage.records import BoxColumns
from cropdeck.project.storage.store import EditConflictError
from cropdeck.tracks.linking import link_boxes


def link(edit: EditContext, *, max_gap: int = 10, video: int | None = None) -> int:
    """Give a track id to each kept box without one. Other edits may go on meanwhile.

    Args:
        max_gap: How many labelled frames in a row a track may miss.
        video: The video, or None for every video.

    Returns:
        How many tracks are new.
    """
    max_gap = whole_number(max_gap, "The longest gap")
    with edit.store.reading() as columns:
        boxes = columns.table(edit.kept(video), ["video", "frame", "track", "class_id", *XYXY])
        first_ids, strides = edit.catalog.next_track_ids(), edit.catalog.strides()
    boxes = boxes[boxes["video"].isin(boxes["video"][boxes["track"] == NO_TRACK].unique())]
    if boxes.empty:
        raise CropdeckError("There is nothing to link: no box is without a track.")
    tracks = np.empty(len(boxes), np.int64)
    with progress_bar():
        stage = Stage("Linking", len(boxes), "box")
        for one, rows in grouped(boxes["video"].to_numpy()).items():
            tracks[rows] = link_boxes(
                boxes.iloc[rows], max_gap=max_gap, first_id=first_ids[one], stride=strides[one], stage=stage
            )
    return _save_links(edit, boxes.assign(linked=tracks), first_ids)


def _save_links(edit: EditContext, boxes: pd.DataFrame, first_ids: Ints) -> int:
    # Not `edit.step`, which would refuse a box that was merely moved or relabelled meanwhile.
    with edit.store.step("Link") as step:
        step.by_hand = step.is_automatic = True
        _check_unchanged(boxes, step.columns)
        loose = boxes[boxes["track"] == NO_TRACK]
        linked = loose[step.columns["track"][loose.index] == NO_TRACK]
        if skipped := len(loose) - len(linked):
            edit.say("skipped", f"Left out {counted(skipped, 'box')} that got a track while linking ran.")
        ids, videos, tracks = linked.index.to_numpy(), linked["video"].to_numpy(), linked["linked"].to_numpy()
        is_new = tracks >= first_ids[videos]
        # Tracks that were started meanwhile have taken the first ids.
        taken = np.maximum(edit.catalog.next_track_ids() - first_ids, 0)
        step.assign(ids, track=tracks + is_new * taken[videos])
        is_first = ~linked.duplicated(["video", "linked"]).to_numpy()
        step.label = f"Link {count_boxes(ids)} into {counted(int(is_first.sum()), 'track')}"
    return int((is_first & is_new).sum())


def _check_unchanged(boxes: pd.DataFrame, columns: BoxColumns) -> None:
    """Refuse links to boxes that have since gone, changed their frame, or left the track that is continued."""
    if (ids := boxes.index.to_numpy()).max() < len(columns):
        loose = (boxes["track"] == NO_TRACK).to_numpy()
        changed = ~columns["present"][ids] | (columns["frame"][ids] != boxes["frame"].to_numpy())
        changed |= ~loose & (columns["track"][ids] != boxes["track"].to_numpy())
        tracks = boxes[["video", "linked"]]
        if not changed.any() or tracks[changed].drop_duplicates().merge(tracks[loose].drop_duplicates()).empty:
            return
    raise EditConflictError("Not linked: the tracks being linked were edited while linking ran. Link again.")
