"""What a person has decided, which no proposal may overrule."""

from typing import NamedTuple

import numpy as np

from cropdeck._util.arrays import Ints

_NONE, _NO_PAIRS, _NO_LABELS = np.zeros(0, np.int64), np.zeros((0, 2), np.int64), np.zeros((0, 3), np.int64)


class Decisions(NamedTuple):
    """In box ids. Where the filter hides a box that was decided on, another of its track stands in for it.

    Attributes:
        kept: Boxes that were placed or restored, or said to be no doubles.
        wanted: Boxes that were said to be on an object.
        classes: Boxes whose class was set.
        tracks: Boxes that were put in their track, which is not to be cut.
        alone: Boxes whose track is an object of its own.
        gaps: Boxes after which the gap is to stay.
        ends: Boxes at which it was answered whether their object was missed beyond them.
        edges: Boxes that are wanted though the picture's edge cuts them.
        different: Pairs of boxes that show two objects.
        same: Pairs of boxes that show one.
        labels: Rows of a box, a number for a kind of label, and the value that it was given.
        hidden: Rows of a box, and a picture on which its track has a box that the filter hides.
    """

    kept: Ints = _NONE
    wanted: Ints = _NONE
    classes: Ints = _NONE
    tracks: Ints = _NONE
    alone: Ints = _NONE
    gaps: Ints = _NONE
    ends: Ints = _NONE
    edges: Ints = _NONE
    different: Ints = _NO_PAIRS
    same: Ints = _NO_PAIRS
    labels: Ints = _NO_LABELS
    hidden: Ints = _NO_PAIRS
