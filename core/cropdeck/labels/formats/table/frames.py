"""Each row's frame: from a number that counts from 0 or from 1, from an image's name, or from a time."""

import re
from collections.abc import Sequence

import numpy as np

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck._util.wording import counted
from cropdeck.boxes.groups import grouped
from cropdeck.errors import CropdeckError
from cropdeck.labels.formats.table.cells import numbers, sample
from cropdeck.labels.formats.table.columns import Roles, plain
from cropdeck.labels.formats.table.layouts.unknown import ColumnsError, first_row
from cropdeck.labels.formats.table.owners import UNKNOWN, Owners
from cropdeck.labels.formats.table.sheet import Sheet
from cropdeck.labels.limits import MAX_FRAME
from cropdeck.labels.numbering import first_number
from cropdeck.labels.parsing.rows import is_whole
from cropdeck.labels.types import LabelTarget

SECONDS_PER_UNIT = {"time": 1.0, "time_ms": 0.001}


def read_frames(
    sheet: Sheet, roles: Roles, owners: Owners, targets: Sequence[LabelTarget], decimal_mark: str, *, is_own: bool
) -> tuple[Ints, bool]:
    """The frames, and whether they are certain to be the video's own, so that a stride would be a mistake."""
    open_rows = sheet.kept & (owners.image == UNKNOWN)
    if not open_rows.any():
        sheet.report.note("frames", "Frames: by the images' names.")
        return owners.image, True
    time_role = next((role for role in SECONDS_PER_UNIT if roles.find(role) is not None), None)
    if time_role in roles.named and "frame" not in roles.named:
        roles.candidates.pop("frame", None)

    in_names = False
    if (column := roles.take("frame")) is not None:
        written, name = numbers(sheet.columns[column], decimal_mark).values, sheet.names[column]
        from_zero = is_own or bool(re.search("index|idx|position", plain(name)))
    elif (owners.number != UNKNOWN).any() and (column := roles.take("image")) is not None:
        written, name = (
            np.where(owners.number == UNKNOWN, np.nan, owners.number),
            f"the number in {sheet.names[column]}",
        )
        from_zero = bool(re.search(r"frame_[0-9]{6}\.", sample(sheet.columns[column])[0].as_py()))  # CVAT's names
        in_names = True
    else:
        return _without_numbers(sheet, roles, time_role, open_rows, owners, targets, decimal_mark)

    whole = is_whole(written, 0, MAX_FRAME)
    at = column
    sheet.skip(open_rows & ~whole, lambda row: f"{sheet.cell(at, row)}, not a frame number. Correct the row")
    sheet.require_rows()
    frames = np.where(whole, written, 0).astype(np.int64)
    # Without a sign the numbers stand as written, so that the first box does not move all the others.
    counts = np.array([target.frame_count or MAX_FRAME + 1 for target in targets])
    ends_at_count = (frames - counts[owners.target])[sheet.kept].max() == 0
    lowest = int(frames[whole].min()) if whole.any() else 0
    is_mot = lowest > 0 and "bbleft" in map(plain, sheet.names)
    usual = int(ends_at_count or (not from_zero and (in_names or is_mot)))
    is_sure = not ends_at_count and (from_zero or is_mot)
    if (layout := sheet.layout) and layout.first_frame is not None and (not in_names or layout.is_exact):
        usual, is_sure, is_own = layout.first_frame, True, layout.is_exact
    if layout and layout.may_skip_frames and (times := roles.find("time")) is not None:
        position = _positions(numbers(sheet.columns[times]).values, open_rows, owners, targets)
        if sheet.share(np.abs(position - frames) > 1.01):
            roles.take("time")
            return np.where(
                open_rows, _nearest_frames(sheet, times, position, open_rows & sheet.kept), owners.image
            ), True
    first = first_number(name, lowest, sheet.report, usual=usual, is_sure=is_sure)
    return np.where(open_rows, frames - first, owners.image), is_own


def _without_numbers(
    sheet: Sheet,
    roles: Roles,
    time_role: str | None,
    open_rows: Mask,
    owners: Owners,
    targets: Sequence[LabelTarget],
    decimal_mark: str,
) -> tuple[Ints, bool]:
    """By a column of times, or else by the order in which the frames are listed."""
    doubt = ""
    if time_role and (column := roles.find(time_role)) is not None:
        times_s = numbers(sheet.columns[column], decimal_mark).values * SECONDS_PER_UNIT[time_role]
        position = _positions(times_s, open_rows, owners, targets)
        is_time = _is_time(sheet, times_s[open_rows], position[open_rows], owners.target[open_rows])
        if is_time or time_role in roles.named:
            roles.take(time_role)
            if any(not targets[at].fps and targets[at].times_s is None for at in grouped(owners.target, open_rows)):
                raise CropdeckError(f"{sheet.source} has times and no frame numbers. Give the video too, with --video.")
            return np.where(open_rows, _nearest_frames(sheet, column, position, open_rows), owners.image), True
        name = sheet.names[column]
        doubt = f" {name} does not advance as a frame's time does. If it is one, give --columns {time_role}={name}."
    if all(target.frame_count == 1 for target in targets):
        return np.zeros_like(owners.image), True
    if (column := roles.take("order")) is None:
        raise ColumnsError(
            f"{sheet.source} has boxes but no frame numbers.{doubt} Add a frame column (with supervision, "
            'sink.append(detections, {"frame": index})), or write a file a frame, named like clip_1.json. '
            f"Its first row is: {first_row(sheet)}. If one of these is the frame, name it with --columns frame=NAME."
        )
    order = numbers(sheet.columns[column]).values
    sheet.skip(open_rows & np.isnan(order), "it lies outside the list of frames")
    sheet.require_rows()
    count = targets[owners.target[sheet.first(open_rows)]].frame_count
    text = f"Frames: in the order of the file, which lists {counted(sheet.listed_frames, 'frame')}."
    if count not in (None, sheet.listed_frames):
        sheet.report.warn("frames", f"{text} The video has {count:,}: check --vid-stride and --frame-offset.{doubt}")
    else:
        (sheet.report.note if sheet.layout or (count and not doubt) else sheet.report.warn)("frames", text + doubt)
    return np.where(open_rows, np.nan_to_num(order).astype(np.int64), owners.image), False


def _is_time(sheet: Sheet, times_s: Floats, position: Floats, target: Ints) -> bool:
    """A frame's time runs one way through the file or, in any order, falls on frames. A duration does neither."""
    steps = np.diff(times_s)[np.diff(target) == 0]
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    if not rises + falls:
        return sheet.listed_frames < 2
    position = position[np.isfinite(position)]
    has_own_frames = len(np.unique(np.rint(position))) >= 0.9 * len(np.unique(position))
    if min(rises, falls) <= 0.2 * (rises + falls):
        return has_own_frames or sheet.listed_frames < 2
    return has_own_frames and len(position) > 0 and bool((np.abs(position - np.rint(position)) <= 0.3).mean() > 0.9)


def _positions(times_s: Floats, open_rows: Mask, owners: Owners, targets: Sequence[LabelTarget]) -> Floats:
    """Each time in frames, with its fraction. NaN outside the video, and for a video without a rate."""
    position = np.full(len(times_s), np.nan)
    for at, rows in grouped(owners.target, open_rows).items():
        target = targets[at]
        if target.times_s is not None and len(target.times_s) > 1:
            known = target.times_s - target.times_s[0]
            known = np.append(known, 2 * known[-1] - known[-2])
            position[rows] = np.interp(times_s[rows], known, np.arange(len(known)), left=np.nan, right=np.nan)
        elif target.fps:
            position[rows] = np.clip(times_s[rows], -1, MAX_FRAME) * target.fps
        position[rows[np.rint(position[rows]) >= (target.frame_count or MAX_FRAME)]] = np.nan
    return position


def _nearest_frames(sheet: Sheet, column: int, position: Floats, open_rows: Mask) -> Ints:
    frames = np.rint(position)
    outside = open_rows & ~is_whole(frames, 0, MAX_FRAME)
    hint = "Give seconds from the video's start, or --columns time_ms=NAME for milliseconds"
    if sheet.share(outside) > 0.5:
        row = sheet.first(outside)
        raise CropdeckError(f"{sheet.place(row)}: {sheet.cell(column, row)}, which is no time in the video. {hint}.")
    sheet.skip(outside, lambda row: f"{sheet.cell(column, row)}, which is no time in the video. {hint}")
    sheet.report.note("frames", f"Frames: the nearest to {sheet.names[column]}, measured from the first frame.")
    if sheet.share(between := np.abs(position - frames) > 0.3):
        sheet.report.warn(
            "frames",
            f"{sheet.names[column]} falls between two frames in {sheet.some(between)}. Frame numbers are safer.",
        )
    return np.asarray(np.nan_to_num(frames), np.int64)
