"""Whether a project's videos are examples with one subject each, and the subjects that a person chose.

A choice is a mark on boxes, so it follows them through every edit of tracks.
"""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Mask
from cropdeck._util.options import Plain
from cropdeck.boxes.table import NO_IDENTITY
from cropdeck.project.catalog import entries_of
from cropdeck.project.entry import VideoEntry
from cropdeck.project.storage.decisions import Decided
from cropdeck.project.storage.store import Store

# Longer videos in subfolders are more likely recordings, sorted by camera or by day.
MAX_EXAMPLE_SECONDS = 60


def class_folder_defaults(store: Store) -> dict[str, Plain]:
    """What the clips goal adds if most videos are short and labelled, with several labels among them."""

    def find() -> dict[str, Plain]:
        entries = [one for one in entries_of(store) if not (one.removed or one.left_out)]
        labels = [one.label for one in entries if one.label and _seconds(one) <= MAX_EXAMPLE_SECONDS]
        if 2 * len(labels) <= len(entries) or len(set(labels)) < 2:
            return {}
        return {"label_by": "video_label", "subject": "longest", "split_by": "video"}

    return store.cached("class folder defaults", find)


def _seconds(entry: VideoEntry) -> float:
    return len(range(*entry.frame_range)) / entry.fps if entry.frame_range else entry.duration_s


def chosen_subjects(store: Store) -> "pd.Series[int]":
    """By video, the identity of the chosen subject.

    Where the marked boxes have since gone to several objects, it is the one that keeps the most. A rejected box
    counts only after those, as when a track was merged into its double. An object with no kept box is no subject.
    """
    with store.reading() as columns:
        ids = np.flatnonzero(columns["present"] & (columns["decided"] & Decided.SUBJECT.value > 0))
        marked = columns.table(ids[columns["identity"][ids] != NO_IDENTITY], ["video", "identity", "rejected"])
        objects = marked.assign(kept=~marked["rejected"]).groupby(["video", "identity"])["kept"].agg(["sum", "size"])
        objects = objects.reset_index().sort_values(["sum", "size"], ascending=False, kind="stable")
        if (objects["sum"] == 0).any():
            kept = columns.find(rejected=False)
            kept = kept[np.isin(columns["identity"][kept], objects["identity"])]
            objects = objects.merge(columns.table(kept, ["video", "identity"]).drop_duplicates())
    return objects.drop_duplicates("video").set_index("video")["identity"]


def passed_over(store: Store, boxes: pd.DataFrame) -> Mask:
    """For each box, whether a person chose another object as its video's subject."""
    chosen = chosen_subjects(store).reindex(boxes["video"], fill_value=NO_IDENTITY).to_numpy()
    is_other: Mask = (chosen != NO_IDENTITY) & (chosen != boxes["identity"].to_numpy())
    return is_other
