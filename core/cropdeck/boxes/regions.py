"""Ignored regions, and which boxes lie in them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Floats, Mask
from cropdeck.boxes.geometry import share_inside
from cropdeck.boxes.groups import grouped
from cropdeck.boxes.table import XYXY

Corners = tuple[float, float, float, float]
Columns = pd.DataFrame | Mapping[str, npt.NDArray[Any]]


class Layout(NamedTuple):
    """One video's regions, and the width and height of its picture."""

    regions: tuple[Corners, ...]
    size: tuple[float, float]


class Regions:
    """The ignored regions of some videos. The boxes that it is asked about have `video` and corners."""

    def __init__(self, by_video: Mapping[int, Layout] | None = None) -> None:
        self.by_video = dict(by_video or {})
        # A camera's videos share a layout, so a thousand of them cost no more than one.
        numbers = {layout: number for number, layout in enumerate(dict.fromkeys(self.by_video.values()))}
        self._layouts = [(_disjoint(layout.regions), layout.size) for layout in numbers]
        self._numbers = np.full(max(self.by_video, default=-1) + 2, -1)
        self._numbers[list(self.by_video)] = [numbers[layout] for layout in self.by_video.values()]

    def __bool__(self) -> bool:
        return bool(self.by_video)

    def of(self, video: int) -> Floats:
        """The [n, 4] corners of a video's regions."""
        return np.array(self.by_video[video].regions if video in self.by_video else (), np.float64).reshape(-1, 4)

    def hold(self, boxes: Columns) -> Mask:
        """True for the boxes that are more than half covered."""
        return self.cover(boxes) > 0.5 + 1e-9

    def cover(self, boxes: Columns) -> Floats:
        """The share of each box that the regions cover together. What lies outside the picture does not count."""
        shares = np.zeros(len(boxes["video"]))
        if not self or not len(shares):
            return shares
        numbers, edges = self._numbers.take(boxes["video"], mode="clip"), [np.asarray(boxes[name]) for name in XYXY]
        groups: Mapping[int, Any] = grouped(numbers, numbers >= 0) if np.ptp(numbers) else {numbers[0]: slice(None)}
        for number, rows in groups.items():
            if number >= 0:
                shares[rows] = covered_shares([edge[rows] for edge in edges], *self._layouts[number])
        return shares


def covered_shares(edges: list[Floats], pieces: list[Corners], size: tuple[float, float]) -> Floats:
    """As `Regions.cover`, from a column for each corner, for rectangles that do not overlap."""
    shares, (x1, y1, x2, y2) = np.zeros(len(edges[0])), edges
    for left, top, right, bottom in pieces:
        rows = np.flatnonzero((x1 < right) & (x2 > left) & (y1 < bottom) & (y2 > top))
        seen = np.column_stack([edge[rows] for edge in edges]).clip(0, size * 2)
        shares[rows] += share_inside(seen, np.array([left, top, right, bottom]))
    return shares


def _disjoint(regions: tuple[Corners, ...]) -> list[Corners]:
    """Rectangles that cover what the regions do, and do not overlap."""
    pieces: list[Corners] = []
    for region in regions:
        pieces = [part for piece in pieces for part in _outside(piece, region)] + [region]
    return pieces


def _outside(piece: Corners, hole: Corners) -> list[Corners]:
    x1, y1, x2, y2 = piece
    left, top, right, bottom = max(x1, hole[0]), max(y1, hole[1]), min(x2, hole[2]), min(y2, hole[3])
    if left >= right or top >= bottom:
        return [piece]
    around = (x1, y1, x2, top), (x1, bottom, x2, y2), (x1, top, left, bottom), (right, top, x2, bottom)
    return [part for part in around if part[0] < part[2] and part[1] < part[3]]
