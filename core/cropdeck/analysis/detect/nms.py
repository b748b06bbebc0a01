"""Non-maximum suppression, for YOLO's heads. It uses OpenCV, since importing torchvision takes seconds."""

from itertools import pairwise

import cv2
import numpy as np

from cropdeck._util.arrays import Floats, Ints

NMS_IOU = 0.7  # Ultralytics' default.
_CLASSES_APART = 1e5


def suppress(found: Floats, frames: Ints, frame_count: int, max_iou: float) -> list[Floats]:
    """For each frame, the rows that no better one of their class overlaps, best first.

    A row of `found` is a box's centre, size, confidence and class. In the result, corners replace centre and size.
    """
    order = np.lexsort((-found[:, 4], frames))
    found, bounds = found[order], frames[order].searchsorted(np.arange(frame_count + 1))
    starts, sizes = found[:, :2] - found[:, 2:4] / 2, found[:, 2:4]
    rows = np.hstack([starts, starts + sizes, found[:, 4:]])
    apart, scores = np.hstack([starts + found[:, 5:] * _CLASSES_APART, sizes]).tolist(), found[:, 4].tolist()
    return [
        rows[first:stop].take(cv2.dnn.NMSBoxes(apart[first:stop], scores[first:stop], 0, max_iou), axis=0)
        for first, stop in pairwise(bounds.tolist())
    ]
