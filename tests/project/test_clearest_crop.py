"""The crop that stands for a track in Review."""

import numpy as np
import pytest

from cropdeck.boxes.table import Origin
from cropdeck.project.queries.rows import clearest_boxes
from support.tracks import add_boxes, walk

STILL = {"speed": (0, 0), "track": 1}


@pytest.mark.parametrize(
    "fault",
    [
        {"origin": Origin.INTERPOLATED},
        {"size": (20, 40)},
        {"start": (0, 100)},
        {"confidence": 0.4},
        {"start": (300, 100)},
    ],
    ids=["computed", "small", "cut", "unsure", "covered"],
)
def test_a_track_is_shown_by_its_one_box_without_a_fault(blank, fault):
    ids = add_boxes(blank, walk([0, 1], **STILL | fault), walk([2], **STILL), walk([3], **STILL | fault))
    others = add_boxes(blank, walk(np.arange(5), start=(310, 105), speed=(0, 0), track=2))
    first, second = clearest_boxes(blank, [np.array(ids), np.array(others)])
    assert first == ids[2]
    assert second in others
