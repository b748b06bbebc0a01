"""Boxes as arrays, with what is true of their footage: real time, cuts and the camera's motion."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Floats, Ints, Mask
from cropdeck._util.threads import side_by_side
from cropdeck.boxes.geometry import sizes
from cropdeck.boxes.groups import changes, group_numbers, picture_keys
from cropdeck.boxes.table import NO_TRACK, Origin, corners_of
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.tracks.overlap import occlusion_of, whole_frames

Points = npt.NDArray[np.complex128]

# On an axis of a search tree, this keeps one picture's boxes away from every other's.
FAR = 1e9
# A camera that drives forward zooms without end, so the steadied picture slowly takes on the scale of the real one.
_ZOOM_MEMORY_S = 120


@dataclass(frozen=True, eq=False)
class Scene:
    """The boxes of one video, or of several short ones, in order of time. Each array has a row for each box.

    Attributes:
        step: The picture's place on a clock that ticks once for each labelled frame, whether it has boxes or not.
        sequence: A number shared by the pictures between two cuts.
        centre: The box's centre as x + iy, with the camera's motion taken out.
        size: Its width and height in the same units.
        margin: Its distance from the picture's edge, in its own sizes.
        confidence: NaN where the labels have none.
        given: A number for the track that it came in, or NO_TRACK.
        is_filled: Whether it was interpolated.
        occlusion: The largest share of it that one other box covers.
        period: The seconds of one step.
    """

    ids: Ints
    video: Ints
    frame: Ints
    step: Ints
    sequence: Ints
    corners: Floats
    centre: Points
    size: Floats
    margin: Floats
    class_id: Ints
    confidence: Floats
    given: Ints
    is_filled: Mask
    occlusion: Floats
    period: float

    @classmethod
    def of(cls, boxes: pd.DataFrame, pictures: pd.DataFrame) -> Self:
        """From a box table with `video`, indexed by id, and the table that `on_one_clock` makes of its pictures."""
        at = np.searchsorted(picture_keys(pictures), picture_keys(boxes))
        order = np.argsort(at, kind="stable")
        at, corners = at[order], corners_of(boxes)[order]
        video, frame, track, class_id = (
            boxes[name].to_numpy(np.int64)[order] for name in ("video", "frame", "track", "class_id")
        )
        extent, size = pictures[["width", "height"]].to_numpy(np.float64)[at], np.maximum(sizes(corners), 1)
        scale, step = pictures["scale"].to_numpy()[at], pictures["step"].to_numpy()[at]
        off_centre = (corners[:, :2] + corners[:, 2:] - extent) @ np.array([0.5, 0.5j])
        return cls(
            ids=boxes.index.to_numpy(np.int64)[order],
            video=video,
            frame=frame,
            step=step,
            sequence=pictures["sequence"].to_numpy()[at],
            corners=corners,
            centre=pictures["aim"].to_numpy()[at] + scale * off_centre,
            size=size * np.abs(scale)[:, None],
            margin=(np.minimum(corners[:, :2], extent - corners[:, 2:]) / size).min(axis=1).clip(0),
            class_id=class_id,
            confidence=boxes["confidence"].to_numpy(np.float64)[order],
            given=np.where(track == NO_TRACK, NO_TRACK, group_numbers(video, track)),
            is_filled=boxes["origin"].to_numpy()[order] == Origin.INTERPOLATED,
            occlusion=occlusion_of(step, corners),
            period=float(pictures["period"].iloc[0]),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Ints) -> Self:
        """Only these rows, which ascend. The others no longer cover anything."""
        names = [field.name for field in dataclasses.fields(self) if field.name != "period"]
        columns = {name: getattr(self, name).take(rows, axis=0) for name in names}
        columns["occlusion"] = occlusion_of(columns["step"], columns["corners"])
        return dataclasses.replace(self, **columns)

    def rows_of(self, ids: Ints) -> Ints:
        """The row of each box, or NO_ROW, in the shape of `ids`."""
        return self._index.get_indexer(pd.Index(ids.ravel())).astype(np.int64).reshape(ids.shape)

    def steps(self, seconds: float, at_least: int = 1) -> int:
        return max(round(seconds / self.period), at_least)

    def is_break(self, before: Ints, after: Ints) -> Mask:
        """Whether a cut or a long pause lies between each two rows. No track goes on across one."""
        is_pause = self.step[after] - self.step[before] > self.steps(PARAMETERS.longest_gap_s, 2)
        return np.asarray(is_pause | (self.sequence[before] != self.sequence[after]))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.ids)

    @cached_property
    def picture(self) -> Ints:
        """As `picture_keys`."""
        return np.asarray(self.video << 32 | self.frame)

    @cached_property
    def scale(self) -> Floats:
        """One length for each box, in which distances are measured."""
        return np.asarray(np.sqrt(self.size[:, 0] * self.size[:, 1]))

    @cached_property
    def confidence_rank(self) -> Floats:
        """From 0 to 1 within the box's class, since every detector has its own scale."""
        ranks = pd.Series(self.confidence).groupby(self.class_id).rank(pct=True)
        return np.asarray(ranks.fillna(0.5), np.float64)

    @cached_property
    def neighbour(self) -> Ints:
        """The row of the nearest other box on the same picture, or NO_ROW."""
        from scipy.spatial import KDTree

        # A tree cannot divide equal points.
        points = np.column_stack([self.step * FAR, self.centre.real + np.arange(len(self)) * 1e-9, self.centre.imag])

        def within(rows: Ints) -> Ints:
            found = KDTree(some := points[rows], balanced_tree=False).query(some, [2], distance_upper_bound=FAR / 2)[1]
            return np.append(rows, NO_ROW)[np.ravel(found)]

        return np.concatenate(side_by_side(within, whole_frames(self.step)))

    @cached_property
    def spacing(self) -> Floats:
        """The distance to the neighbour in the box's own sizes, or infinity."""
        distance = np.abs(self.centre[self.neighbour] - self.centre) / self.scale
        return np.where(self.neighbour == NO_ROW, np.inf, distance)

    @cached_property
    def crowd(self) -> Ints:
        """The number of boxes on each box's picture."""
        picture = np.cumsum(changes(self.step)) - 1
        return np.asarray(np.bincount(picture)[picture])

    @cached_property
    def room(self) -> tuple[Ints, Ints]:
        """The steps of its sequence that lie before each box, and after it."""
        starts = np.flatnonzero(changes(self.sequence))
        lengths = np.diff(starts, append=len(self))
        first, last = self.step[starts].repeat(lengths), self.step[starts + lengths - 1].repeat(lengths)
        return self.step - first, last - self.step


def on_one_clock(pictures: pd.DataFrame) -> pd.DataFrame:
    """The `labelled` pictures, with `step` and the camera's `aim` and `scale`, and with sequences numbered throughout.

    `pictures` is in order of `video` and `frame`. It has `time_s`, `sequence`, `width`, `height`, the `stride` between
    labelled frames, and the `zoom` and `shift` that take a point from the picture before to this one.
    """
    zoom, shift = pictures["zoom"].to_numpy(), pictures["shift"].to_numpy()
    fading = 1 - np.exp(-_usual_pause(pictures) / _ZOOM_MEMORY_S)
    log_scale = pd.Series(np.log(np.abs(zoom))).ewm(alpha=fading, adjust=False).mean().to_numpy() / fading
    scale = np.exp(-log_scale - 1j * np.cumsum(np.angle(zoom)))
    middle = (pictures["width"].to_numpy() + 1j * pictures["height"].to_numpy()) / 2
    aim = np.cumsum(np.r_[1, scale[:-1]] * ((middle - shift) / zoom - middle))
    table = pictures.assign(aim=aim, scale=scale)[pictures["labelled"]]
    starts, period = changes(table["video"], table["sequence"]), _usual_pause(table)
    steps = np.rint(np.diff(table["time_s"].to_numpy(), prepend=0) / period).clip(1)
    step = np.cumsum(np.where(starts, 1, steps), dtype=np.int64)
    return table.assign(step=step, sequence=np.cumsum(starts) - 1, period=period)


def _usual_pause(pictures: pd.DataFrame) -> float:
    """The lower quartile of the seconds between pictures, because frames without a box make some pauses longer."""
    pauses = np.diff(pictures["time_s"].to_numpy())[~changes(pictures["video"], pictures["sequence"])[1:]]
    return float(np.quantile(pauses, 0.25, method="lower")) if len(pauses) else 1.0


class Batch(NamedTuple):
    """One video, or several short ones. The box tables are indexed by id, and have `video` and `identity`.

    Attributes:
        boxes: Those that pass the filter.
        left_out: Those that are rejected or hidden.
        pictures: From `on_one_clock`.
    """

    boxes: pd.DataFrame
    left_out: pd.DataFrame
    pictures: pd.DataFrame
