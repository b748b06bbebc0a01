"""Sizes and overlaps of boxes, given as arrays of corners."""

import numpy as np

from cropdeck._util.arrays import Floats, Ints, Mask


def sizes(corners: Floats) -> Floats:
    """Width and height, along the last axis."""
    return corners[..., 2:] - corners[..., :2]


def in_picture(corners: Floats, picture_sizes: Ints) -> Mask:
    """True for the boxes that have some part in their picture."""
    return np.asarray(((corners[..., 2:] > 0) & (corners[..., :2] < picture_sizes)).all(axis=-1))


def shared_area(first: Floats, second: Floats) -> Floats:
    """The area that two boxes have in common. Corners lie along the last axis, and the other axes broadcast."""
    return _area(
        np.maximum(np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2]), 0)
    )


def share_inside(first: Floats, second: Floats) -> Floats:
    """The share of the first box's area that lies in the second, broadcast as `shared_area` is."""
    return np.asarray(shared_area(first, second) / np.maximum(_area(sizes(first)), 1e-9))


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union, broadcast as `shared_area` is."""
    overlap = shared_area(first, second)
    return np.asarray(overlap / np.maximum(_area(sizes(first)) + _area(sizes(second)) - overlap, 1e-9))


def _area(size: Floats) -> Floats:
    return size[..., 0] * size[..., 1]
