"""The reasons that a proposal can have, and the table in which proposals travel."""

from typing import Any

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints
from cropdeck.boxes.table import NO_BOX

MISSED = "missed"
ODD_LABEL = "odd_label"
SAME_OBJECT, ID_SWITCH = PAIR_REASONS = ("same_object", "id_switch")
RECURRING = "recurring"
REJECTING = ("doubled", "jump", "short_track", "edge", "rare_class", RECURRING)
ADDING = ("gap", MISSED)


def proposals(
    reason: str | Any, box: Ints, chance: Floats | float, crops: Ints, other_box: Ints | int = NO_BOX, **edit: Any
) -> pd.DataFrame:
    """A row for each proposal, which `box`, `reason` and `other_box` name.

    `crops` is how many it would put right. Unless it is about a pair, it has the ids of the `boxes` that it is about.
    One that joins has a box of the `smaller` side. One that relabels has their new `value`. One that fills has `new`:
    rows of the box that it goes on from, a frame, corners, and the hidden box that it replaces or NO_BOX.
    """
    columns = {"box": box, "reason": reason, "other_box": other_box, "chance": chance, "crops": crops}
    arrays = {name: pd.Series(edit.get(name, [None] * len(box)), dtype=object) for name in ("boxes", "new")}
    table = pd.DataFrame(columns | arrays | {name: edit.get(name, -1) for name in ("value", "smaller")})
    return table.astype({"reason": "string", "chance": float, **dict.fromkeys(["box", "other_box", "crops"], np.int64)})
