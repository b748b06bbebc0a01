"""Decide what the columns of YOLO rows are: a box, a polygon or a pose, and then a confidence or a track id.

One row rarely shows what it is, so all the rows of a folder decide together, and a damaged one is skipped. Where the
rows leave a doubt, the report says what was assumed.
"""

import re
from dataclasses import dataclass

import numpy as np

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_TRACK
from cropdeck.labels.limits import MAX_TRACK_ID
from cropdeck.labels.parsing.rows import NumberRows, is_whole

BOX_COLUMNS = 5
OBB_COLUMNS = 9
COCO_KEYPOINTS = 17
FEW = 5
CENTRED = "class, centre x y, width, height"
NEARLY_ALL = 0.9
ROUNDING = 2e-3
POSE_SAMPLE = 200


@dataclass(frozen=True)
class Hints:
    """What is known besides the rows. `folder_names` are the labels' folder and the two above it.

    `is_dataset` says that the files are a training set or an annotation tool's export, and not a detector's output.
    """

    folder_names: frozenset[str]
    is_dataset: bool
    keypoint_shape: tuple[int, int] | None

    @property
    def tracked(self) -> bool:
        return self.is_dataset or any(re.fullmatch(r"track[-_0-9]*", name) for name in self.folder_names)


@dataclass(frozen=True)
class Shapes:
    """Each row's corners as fractions of the frame, and the position at which its confidence and id start."""

    xyxy: Floats
    extras_at: Ints
    columns: str


def read_shapes(rows: NumberRows, hints: Hints) -> Shapes:
    """Decide what the rows describe, and skip those that describe something else."""
    if hints.keypoint_shape:
        points, values = hints.keypoint_shape
        extras = rows.length - (BOX_COLUMNS + points * values)
        if rows.share((extras >= 0) & (extras <= 2)) > 0.5:
            return _poses(rows, points, values)
    # Seven columns are a triangle unless one of the last two is a track id.
    ids_first = rows.share(is_whole(rows.column(5))) >= NEARLY_ALL
    triangle = (rows.length == 7) & ~is_whole(rows.column(6)) & (not ids_first)
    if rows.share((rows.length > 7) | triangle) <= 0.5:
        return _boxes(rows, hints)

    rows.skip(rows.length < 7, "it is shorter than the other rows, which hold points. Complete it")
    if _are_oriented_boxes(rows):
        rows.skip(rows.length < OBB_COLUMNS, "an oriented box needs four corners. Complete the row")
        return _extents(rows, np.full_like(rows.length, OBB_COLUMNS), "class, the four corners of an oriented box")
    length = _one_length(rows)
    if length is None or hints.folder_names & {"segment", "obb"}:
        return _polygons(rows, hints)
    fit, points, values = _best_pose(rows, length)
    looks_like_pose = points > 0 and ("pose" in hints.folder_names or fit > 0.5)
    # Half-hidden people fit badly, but polygons hardly ever all have just the length of a COCO pose.
    is_pose = looks_like_pose or (points == COCO_KEYPOINTS and rows.kept.sum() >= FEW)
    if not (looks_like_pose and points == COCO_KEYPOINTS):
        rows.report.warn(
            "columns",
            f"Rows of one length ({length} columns) can be poses or polygons; these were read as "
            f"{f'poses of {points} points' if is_pose else 'polygons'}. To settle it, put kpt_shape in a data.yaml "
            "beside the labels (poses), or put the labels in a folder named segment (polygons).",
        )
    return _poses(rows, points, values) if is_pose else _polygons(rows, hints)


def _boxes(rows: NumberRows, hints: Hints) -> Shapes:
    rows.skip(rows.length > 7, "it has too many columns for a box. Put each box on a line of its own")
    extras_at = np.full_like(rows.length, BOX_COLUMNS)
    as_corners, as_sizes = _four_columns(rows), _centred(rows)
    # YOLOv5 is the one writer of corners. It clips its boxes to the frame, whichever way it writes them.
    could_be_corners = (as_corners[:, 2:] >= as_corners[:, :2]).all(axis=1) & ~leaves_frame(as_corners, ROUNDING)
    if rows.share(could_be_corners & (rows.length < 7)) >= NEARLY_ALL and not hints.is_dataset:
        are_corners = rows.share(could_be_corners & leaves_frame(as_sizes, ROUNDING)) >= 0.05
        few = rows.kept.sum() < FEW
        if are_corners == few:  # a few rows can look like corners by chance, and many rarely do
            rows.report.warn(
                "columns",
                "The rows fit both centre and size, and two corners (YOLOv5's --save-format 1). They were read as "
                f"{'corners' if are_corners else 'centre and size'}: check the boxes on the picture.",
            )
        if are_corners:
            return Shapes(as_corners, extras_at, "class, corners x1 y1 x2 y2")
    return Shapes(as_sizes, extras_at, CENTRED)


def leaves_frame(xyxy: Floats, margin: float) -> Mask:
    return np.asarray(((xyxy < -margin) | (xyxy > 1 + margin)).any(axis=1))


def _four_columns(rows: NumberRows) -> Floats:
    return np.column_stack([rows.column(position) for position in range(1, BOX_COLUMNS)])


def _centred(rows: NumberRows) -> Floats:
    centre, size = np.hsplit(_four_columns(rows), 2)
    return np.hstack([centre - size / 2, centre + size / 2])


def _poses(rows: NumberRows, points: int, values: int) -> Shapes:
    extras_at = BOX_COLUMNS + points * values
    rows.skip(rows.length < extras_at, f"a pose of {points} points needs {extras_at} columns. Complete it")
    columns = f"class, centre x y, width, height, {points} keypoints (not used)"
    return Shapes(_centred(rows), np.full_like(rows.length, extras_at), columns)


def _are_oriented_boxes(rows: NumberRows) -> bool:
    """The diagonals of a rectangle share their midpoint, however the axes are scaled."""
    x_gap, y_gap = (rows.column(at) + rows.column(at + 4) - rows.column(at + 2) - rows.column(at + 6) for at in (1, 2))
    return rows.share((rows.length <= OBB_COLUMNS + 2) & (np.hypot(x_gap, y_gap) < ROUNDING)) >= NEARLY_ALL


def _one_length(rows: NumberRows) -> int | None:
    """The length of nearly all rows, if there is one. Rows without a track id may be one shorter."""
    tally = np.bincount(rows.length[rows.kept])
    length = int(tally.argmax())
    if rows.share((rows.length == length + 1) & is_whole(rows.column(length))) > 0.01:
        length += 1
    return length if rows.share((rows.length == length) | (rows.length == length - 1)) >= NEARLY_ALL else None


def _best_pose(rows: NumberRows, length: int) -> tuple[float, int, int]:
    """(fit, points, values a point) for the keypoint shape that suits rows of this length best."""
    starts = rows.start[rows.kept & (rows.length == length)]
    sample = rows.values[starts[:: len(starts) // POSE_SAMPLE + 1, None] + np.arange(length)]
    ends_in_id = bool((is_whole(sample[:, -1]) & (sample[:, -1] > 0)).all())
    spare = length - BOX_COLUMNS
    shapes = [(spare // 3, 3), (spare // 2 - (spare % 2 == 0 and ends_in_id), 2)]
    fits = [(_pose_fit(sample, points, values), points, values) for points, values in shapes if points > 0]
    return max(fits, key=lambda fit: (fit[0] > 0.5, fit[1] == COCO_KEYPOINTS, fit[0]), default=(0.0, 0, 0))


def _pose_fit(sample: Floats, points: int, values: int) -> float:
    """The share of rows whose points lie inside the box and on all sides of its centre, as a pose's do."""
    keypoints = sample[:, BOX_COLUMNS : BOX_COLUMNS + points * values].reshape(len(sample), points, values)[..., :2]
    seen = (keypoints != 0).any(axis=2)  # hidden points are written as 0 0
    offset = keypoints - sample[:, None, 1:3]
    inside = (np.abs(offset) <= 0.6 * sample[:, None, 3:5]).all(axis=2)
    around = ((offset < 0) & seen[..., None]).any(axis=1) & ((offset > 0) & seen[..., None]).any(axis=1)
    return float((((inside & seen).sum(axis=1) >= 0.8 * seen.sum(axis=1)) & around.all(axis=1)).mean())


def _polygons(rows: NumberRows, hints: Hints) -> Shapes:
    """An even row has one extra column. An odd row has none, or two if the odd rows end in a track id."""
    odd, last = rows.length % 2 == 1, rows.column(rows.length - 1)
    odd_share, with_confidence = rows.share(odd), ~odd & ~is_whole(last)
    two_extras = odd_share > 0 and rows.share(odd & is_whole(last) & (last != 0)) >= NEARLY_ALL * odd_share
    if two_extras and not (rows.share(odd & (last > 1)) or rows.share(with_confidence) or hints.tracked):
        rows.report.warn(
            "columns",
            "Every polygon ends in 1, which was read as a track id after a confidence. If it is a point on the "
            "frame's lower edge, the boxes lack that point: check them on the picture.",
        )
    if not two_extras:
        stray = odd if rows.share(with_confidence) > odd_share else with_confidence
        rows.skip(stray, "it has a number more or less than the other polygons allow. Complete it")
    extras_at = rows.length - np.where(odd, 2 * two_extras, 1)
    rows.skip(extras_at < 7, "a polygon needs three points. Complete the row")
    return _extents(rows, extras_at, "class, the points of a polygon")


def _extents(rows: NumberRows, extras_at: Ints, columns: str) -> Shapes:
    """The box around the x y pairs that each kept row has between its class and `extras_at`."""
    xyxy = np.full((len(rows.start), 4), np.nan)
    points = (extras_at[rows.kept] - 1) // 2
    first_point = np.cumsum(points) - points
    x_at = np.repeat(rows.start[rows.kept] + 1 - 2 * first_point, points) + 2 * np.arange(points.sum())
    for axis in (0, 1):
        coordinates = rows.values[x_at + axis]
        xyxy[rows.kept, axis] = np.minimum.reduceat(coordinates, first_point)
        xyxy[rows.kept, axis + 2] = np.maximum.reduceat(coordinates, first_point)
    return Shapes(xyxy, extras_at, f"{columns} (read as the box around them)")


@dataclass(frozen=True)
class Extras:
    """One value a row: NaN for no confidence, NO_TRACK for no id. `columns` names those present, in file order."""

    confidence: Floats
    track: Floats
    columns: list[str]


def read_extras(rows: NumberRows, extras_at: Ints, hints: Hints) -> Extras:
    """Decide what the extra columns are, and skip the rows in which they are something else."""
    count = rows.length - extras_at
    rows.skip(count > 2, "it has more columns than the other rows. Correct it")
    first, second = rows.column(extras_at), rows.column(extras_at + 1)
    names = ["confidence", "track id"]
    confidence, track = first, second
    if _first_is_id(rows, first, second, hints):
        names.reverse()
        confidence, track = second, first
    rows.skip(
        (confidence < 0) | (confidence > 1),
        "its confidence is not from 0 to 1. Correct the row, or keep runs with other columns in other folders",
    )
    rows.skip(
        ~np.isnan(track) & ~is_whole(track, NO_TRACK, MAX_TRACK_ID),
        "its track id is not a whole number. Correct the row, or keep runs with other columns in other folders",
    )
    if rows.share(~np.isnan(confidence)):
        _warn_of_uneven_files(rows, count)
    return Extras(confidence, np.nan_to_num(track, nan=NO_TRACK), names[: count[rows.kept].max(initial=0)])


def _first_is_id(rows: NumberRows, first: Floats, second: Floats, hints: Hints) -> bool:
    present = ~np.isnan(first)
    if not rows.share(present):
        return False
    fractions = rows.share(present & ~is_whole(first))
    ids = rows.share(is_whole(first) & ((first > 1) | (first == NO_TRACK)))
    if fractions or ids:
        # Beside other ids, 0 and 1 count as ids, because a detector hardly ever scores exactly 0 or 1.
        return ids > 0 and rows.share(is_whole(first)) > fractions
    if with_second := rows.share(~np.isnan(second)):
        return rows.share(~np.isnan(second) & ~is_whole(second)) >= NEARLY_ALL * with_second
    if not hints.tracked:
        rows.report.warn(
            "columns",
            "The last column holds only 0 and 1, so it could be a confidence or a track id. It was read as a "
            "confidence. To read it as a track id, put the labels in a folder named track.",
        )
    return hints.tracked


def _warn_of_uneven_files(rows: NumberRows, count: Ints) -> None:
    """Warn of rows that are shorter than others in their file, since any of their columns may be missing."""
    most = np.zeros(rows.file[-1] + 1, np.int64)
    np.maximum.at(most, rows.file[rows.kept], count[rows.kept])
    short: Mask = rows.kept & (count < most[rows.file])
    if short.any():
        row = int(short.argmax())
        rows.report.warn(
            "columns",
            f"{rows.place(row)}: {rows.quote(row)} has fewer columns than other rows of its file "
            f"({counted(int(short.sum()), 'such row')} in all). The last columns were taken to be the missing ones: "
            "check the box.",
        )
