"""What the open questions mean for an export: which boxes are in doubt, and which objects may be one."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck.plan.inputs import OpenQuestions
from cropdeck.project.catalog import Catalog
from cropdeck.project.review.questions import search, standing
from cropdeck.project.storage.records import BoxColumns
from cropdeck.project.storage.store import Store
from cropdeck.repair.questions import ID_SWITCH, RECURRING, SAME_OBJECT

# A box beside a gap, or at the picture's edge, still shows what its label says. One that recurs may be a parked car,
# so only the questions about its single passes cast doubt on it.
_HARMLESS = [SAME_OBJECT, ID_SWITCH, RECURRING, "gap", "edge"]


def open_questions(store: Store, catalog: Catalog) -> OpenQuestions:
    """It starts no analysis, so without one the questions go by motion alone."""
    found = search(store, catalog)
    with store.reading() as columns:
        table = standing(store, found).sort_values(["chance", "box", "other_box"], ascending=[False, True, True])
        switches, others = table[table["reason"] == ID_SWITCH], table[~table["reason"].isin(_HARMLESS)]
        doubted = [*_shorter_parts(columns, switches["box"].to_numpy()), *others["boxes"]]
        alike = columns["identity"][table.loc[table["reason"] == SAME_OBJECT, ["box", "other_box"]].to_numpy(np.int64)]
    chances = np.repeat([*switches["chance"], *others["chance"]], [len(ids) for ids in doubted])
    doubts = pd.Series(chances, np.concatenate([np.zeros(0, np.int64), *doubted]), np.float64)
    return OpenQuestions(doubts.groupby(level=0).max(), alike.astype(np.int64))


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
