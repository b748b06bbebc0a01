"""What the open questions mean for an export: which boxes are in doubt, and which objects may be one."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck.boxes.groups import picture_keys
from cropdeck.plan.inputs import OpenQuestions
from cropdeck.project.catalog import Catalog
from cropdeck.project.review.fills import new_boxes
from cropdeck.project.review.following import follow_ends
from cropdeck.project.review.questions import has_tracks, search, standing
from cropdeck.project.review.sightings import cached_weak, followed_paths
from cropdeck.project.storage.records import BoxColumns
from cropdeck.project.storage.store import Store
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.proposals.table import ADDING, ID_SWITCH, MISSED, ODD_LABEL, RECURRING, SAME_OBJECT

# A box beside a gap, or at the picture's edge, still shows what its label says. One that recurs may be a parked car,
# so only the questions about its single passes cast doubt on it.
_HARMLESS = [SAME_OBJECT, ID_SWITCH, RECURRING, *ADDING, "edge"]


def open_questions(store: Store, catalog: Catalog) -> OpenQuestions:
    """The doubts and look-alikes that an export heeds. It starts no analysis, and without one goes by motion alone."""
    found = search(store, catalog)
    with store.reading() as columns:
        table = standing(store, found).sort_values(["chance", "box", "other_box"], ascending=[False, True, True])
        # A long shot is worth a look, but not worth a whole object's crops.
        table = table[(table["reason"] != ODD_LABEL) | (table["chance"] >= PARAMETERS.worth_asking)]
        switches, others = table[table["reason"] == ID_SWITCH], table[~table["reason"].isin(_HARMLESS)]
        doubted = [*_shorter_parts(columns, switches["box"].to_numpy()), *others["boxes"]]
        alike = columns["identity"][table.loc[table["reason"] == SAME_OBJECT, ["box", "other_box"]].to_numpy(np.int64)]
    chances = np.repeat([*switches["chance"], *others["chance"]], [len(ids) for ids in doubted])
    doubts = pd.Series(chances, np.concatenate([np.zeros(0, np.int64), *doubted]), np.float64)
    return OpenQuestions(doubts.groupby(level=0).max(), alike.astype(np.int64))


def frames_with_missed(store: Store, catalog: Catalog) -> Ints:
    """The `picture_keys` of the frames on which an open question says that an object has no box."""
    follow_ends(store, catalog)
    with store.reading():
        # A search is slow, and is not needed for the boxes that the filter hides, whose frames are left out anyway.
        if not has_tracks(store) or not (followed_paths(store) or any(cached_weak(store, catalog, catalog.present()))):
            return np.zeros(0, np.int64)
    found = search(store, catalog)
    with store.reading() as columns:
        table = standing(store, found)
        table = table[table["reason"] == MISSED]
        return picture_keys(new_boxes(columns, table)) if len(table) else np.zeros(0, np.int64)


def _shorter_parts(columns: BoxColumns, befores: Ints) -> list[Ints]:
    """For tracks that may switch objects after these boxes, the part that the track's label may not fit."""
    ids = columns.find(rejected=False)
    ids = ids[np.isin(columns["track"][ids], columns["track"][befores])]
    tracks, parts = columns.table(ids, ["video", "track"]).groupby(["video", "track"]).indices, []
    for box in befores.tolist():
        track = ids[tracks[columns["video"][box], columns["track"][box]]]
        is_earlier = columns["frame"][track] <= columns["frame"][box]
        parts.append(min(track[is_earlier], track[~is_earlier], key=len))
    return parts
