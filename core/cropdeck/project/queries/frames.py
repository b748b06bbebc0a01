"""Whole frames as the page checks them."""

from typing import Any

import numpy as np

from cropdeck.boxes.geometry import iou
from cropdeck.boxes.table import XYXY, corners_of
from cropdeck.project.project import Project
from cropdeck.project.review.mistakes import IN_DOUBT, PERHAPS_MISSED, mistakes_in_words, mistakes_of
from cropdeck.project.review.questions import latest_search, search
from cropdeck.project.saved.checked import checked_frames, marked_frames

ROUND = 12  # The page offers this many hard frames at a time.
_SAME_PLACE_IOU = 0.5


def frames_to_check(project: Project) -> int:
    """How many more frames a person should check before the goal's dataset is worth an export."""
    if project.goal != "detector":
        return 0
    return max(ROUND - len(np.intersect1d(marked_frames(project.store), checked_frames(project.store))), 0)


def frame_marks(project: Project, video: int, frame: int) -> dict[str, Any]:
    """As JSON, a frame's mistakes as `marks` and as `text`.

    The doubts are those of the last search, so that the marks need not wait for a new one after each edit.
    """
    store = project.store
    found = latest_search(store) or search(store, project.catalog)
    with store.reading() as columns:
        ids = columns.find(video=video, frame=frame)
        table = mistakes_of(store, found.table, ids).query("video == @video and frame == @frame")
        kept = corners_of(columns.table(ids[~columns["rejected"][ids]], XYXY))
    has_box = (iou(corners_of(table)[:, None], kept) > _SAME_PLACE_IOU).any(axis=1)
    table = table[(table["kind"] != PERHAPS_MISSED) | ~np.asarray(has_box)]
    if video << 32 | frame in checked_frames(store).tolist():
        table = table[~table["kind"].isin([IN_DOUBT, PERHAPS_MISSED])]
    marks = [
        {"id": None if kind == PERHAPS_MISSED else box, "kind": kind, "xyxy": xyxy}
        for box, kind, xyxy in zip(table.index.tolist(), table["kind"], corners_of(table).tolist(), strict=True)
    ]
    return {"marks": marks, "text": mistakes_in_words(table["kind"])}
