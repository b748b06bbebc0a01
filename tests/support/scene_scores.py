"""Scores of boxes and their ids against a scene's true boxes."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

XYXY = ["x1", "y1", "x2", "y2"]
NOTHING, EXCUSED = -1, -2
MATCHING_IOU = 0.5


def areas(corners):
    return (corners[..., 2] - corners[..., 0]).clip(0) * (corners[..., 3] - corners[..., 1]).clip(0)


def intersections(these, those):
    sides = np.minimum(these[:, None, 2:], those[:, 2:]) - np.maximum(these[:, None, :2], those[:, :2])
    return sides.clip(0).prod(-1)


def overlaps(these, those):
    """The IoU of each of `these` with each of `those`."""
    shared = intersections(these, those)
    return shared / (areas(these)[:, None] + areas(those) - shared).clip(1e-9)


def sparse_stride(fps):
    """The step between frames that leaves about three a second."""
    return max(2, round(fps / 3))


class Truth:
    """True boxes, whose `track` is the object, and regions in which a box on nothing does not count."""

    def __init__(self, boxes, ignored=None):
        self.boxes = boxes
        self._corners, self._objects = boxes[XYXY].to_numpy(float), boxes["track"].to_numpy(int)
        self._rows = boxes.groupby("frame").indices
        regions = () if ignored is None else ignored.groupby("frame")
        self._ignored = {frame: table[XYXY].to_numpy(float) for frame, table in regions}

    def objects_in(self, boxes):
        """The object in each box, or NOTHING or EXCUSED. On each frame, an object is in one box at most."""
        objects, corners = np.full(len(boxes), NOTHING), boxes[XYXY].to_numpy(float)
        for frame, rows in boxes.groupby("frame").indices.items():
            if (regions := self._ignored.get(frame)) is not None:
                inside = intersections(corners[rows], regions).max(1) > areas(corners[rows]) / 2
                objects[rows[inside]] = EXCUSED
            if (true_rows := self._rows.get(frame)) is not None:
                overlap = overlaps(corners[rows], self._corners[true_rows])
                overlap[overlap < MATCHING_IOU] = 0
                ours, true = linear_sum_assignment(overlap, maximize=True)
                matched = overlap[ours, true] > 0
                objects[rows[ours[matched]]] = self._objects[true_rows[true[matched]]]
        return pd.Series(objects, boxes.index)

    def score(self, boxes, by="identity"):
        """The scores of the ids in the column `by`. A box without an id counts as an object of its own.

        `idf1` and `purity` pair each object with one id, and `purity` is the share of matched boxes that then have the
        right one. `mixed` is the share of matched boxes whose id mostly shows another object. `false` is the share of
        boxes on nothing, and `found` the share of true boxes that were matched.
        """
        objects, ids = self.objects_in(boxes).to_numpy(), pd.factorize(boxes[by])[0]
        ids = np.where(ids < 0, len(ids) + np.arange(len(ids)), ids)
        matched, counted = objects >= 0, int((objects != EXCUSED).sum())
        (rows, seen), (columns, used) = pd.factorize(objects[matched]), pd.factorize(ids[matched])
        together = np.zeros((len(seen), len(used)), int)
        np.add.at(together, (rows, columns), 1)
        right, total = int(together[linear_sum_assignment(together, maximize=True)].sum()), int(matched.sum())
        return {
            "idf1": 2 * right / (counted + len(self.boxes)),
            "mixed": 1 - int(together.max(0, initial=0).sum()) / max(total, 1),
            "false": (counted - total) / max(counted, 1),
            "purity": right / max(total, 1),
            "found": total / len(self.boxes),
        }

    def ceiling(self, boxes):
        """The IDF1 of these boxes with true ids, less the false ones, and with no gap filled."""
        matched = int((self.objects_in(boxes) >= 0).sum())
        return 2 * matched / (matched + len(self.boxes))
