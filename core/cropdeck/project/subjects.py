"""The subjects that a person chose. A choice is a mark on boxes, so it follows them through every edit of tracks."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Mask
from cropdeck.boxes.table import NO_IDENTITY
from cropdeck.project.storage.decisions import Decided
from cropdeck.project.storage.store import Store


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
