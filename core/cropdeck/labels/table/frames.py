"""Find each row's video and frame: from a number, from an image's name, or from a time."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.groups import grouped
from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import MAX_FRAME
from cropdeck.labels.numbering import first_number, refuse_roboflow
from cropdeck.labels.pairing import Videos, name_parts, video_name
from cropdeck.labels.parsing.rows import is_whole
from cropdeck.labels.pictures import numbered, video_of_frame
from cropdeck.labels.table.columns import ColumnsError, Roles, plain
from cropdeck.labels.table.sheet import Sheet, numbers, sample_cells, words
from cropdeck.labels.table.survey import first_row
from cropdeck.labels.types import LabelTarget

UNKNOWN = -1
SECONDS_PER_UNIT = {"time": 1.0, "time_ms": 0.001}


class Owners(NamedTuple):
    """For each row: its target, its image in a folder of images, and the number in its image's name; or UNKNOWN."""

    target: Ints
    image: Ints
    number: Ints


def find_owners(sheet: Sheet, roles: Roles, videos: Videos) -> Owners:
    """Pair the rows with videos and images. Rows for any others are left out, with a warning."""
    owners = Owners(*np.full((3, len(sheet.kept)), UNKNOWN, np.int64))
    if (video_column := roles.take("video")) is not None:
        _by_video(sheet, roles, video_column, videos, owners)
    if (image_column := roles.find("image")) is not None:
        _by_image(sheet, roles, image_column, videos, owners)
    if video_column is None and image_column not in roles.used:
        if len(videos.targets) > 1:
            raise CropdeckError(
                f"{sheet.source} does not say which of the {counted(len(videos.targets), 'video')} it is for. "
                "Add a video column, name it with --columns video=NAME, or call the file after its video."
            )
        owners.target[:] = 0
    return owners


def _by_video(sheet: Sheet, roles: Roles, column: int, videos: Videos, owners: Owners) -> None:
    codes, distinct = words(sheet.columns[column])
    keys = np.full(len(distinct), UNKNOWN)
    for at, match in videos.pair_videos(distinct, sheet.source).items():
        keys[at] = match.video
    known = some_of([video_name(target) for target in videos.targets if name_parts(target)])
    if len(videos.targets) == 1 and len(distinct) == 1 and (not known or distinct[0].isdigit()):
        keys[:] = 0  # one side has no name to compare
    elif sheet.tool and len(videos.targets) == len(distinct) == 1 and keys[0] == UNKNOWN and (codes >= 0).all():
        keys[:] = 0
        sheet.report.warn(
            "pairing",
            f"The labels are for {distinct[0]!r}, and the video is {known!r}. They were used as it has no others: "
            "check that the boxes fit the picture.",
        )
    owners.target[:] = np.append(keys, UNKNOWN)[codes]
    unnamed = codes < 0
    if unnamed.any() and (image_column := roles.find("image")) is not None:
        unnamed &= words(sheet.columns[image_column]).codes < 0
    sheet.skip(unnamed, f"its {sheet.names[column]} is empty. Name the video")
    hint = f"not {known}. If all rows are for this video, give --columns video=-" if known else "so give --video"
    _leave_out_unpaired(sheet, owners, codes, distinct, hint)


def _by_image(sheet: Sheet, roles: Roles, column: int, videos: Videos, owners: Owners) -> None:
    codes, distinct = words(sheet.columns[column])
    targets = videos.targets
    has_video_column = "video" in roles.used.values()
    # Equal names in different videos are different images.
    in_use = sheet.kept & (codes >= 0)
    slot, pairs = pd.factorize((owners.target[in_use] + 1) * len(distinct) + codes[in_use])
    known, code = np.divmod(pairs, max(1, len(distinct)))
    found = _place_pictures([distinct[at] for at in code.tolist()], known - 1, videos, sheet.source)
    has_frames = roles.find("frame") is not None or (len(distinct) == 1 and roles.find("order") is not None)
    if not has_video_column and (found.target == UNKNOWN).all() and has_frames and not videos.has_images:
        return
    roles.take("image")
    if (found.target == UNKNOWN).all():
        refuse_roboflow(sheet.source, distinct)
    for of_rows, of_pairs in zip(owners, found, strict=True):
        of_rows[in_use] = of_pairs[slot]
    if not has_video_column:
        sheet.skip(codes < 0, f"its {sheet.names[column]} is empty. Name the image")
    of_folder = np.array([*(bool(target.images) for target in targets), False])[owners.target]
    owners.target[of_folder & (owners.image == UNKNOWN) & (codes >= 0)] = UNKNOWN
    hint = (
        "which is no image of this source, and no numbered frame of it like VIDEO_12.jpg. Open the folder of these "
        f"images; or, if the column holds frame numbers, give --columns frame={sheet.names[column]}"
    )
    _leave_out_unpaired(sheet, owners, codes, distinct, hint)


def _place_pictures(names: list[str], known: Ints, videos: Videos, source: str) -> Owners:
    """Take each name as an image, or else as a frame saved from a video. `known` has its video, or UNKNOWN."""
    found = Owners(known, *np.full((2, len(names)), UNKNOWN, np.int64))
    for at, match in videos.pair_images(names, [None if one == UNKNOWN else one for one in known.tolist()]).items():
        found.target[at], found.image[at] = match.video, match.frame
    by_video, targets = defaultdict(list), videos.targets
    is_named = False
    for at in np.flatnonzero(found.image == UNKNOWN).tolist():
        # A bare number may be a key, as COCO's image_id is.
        if not names[at].isdigit() and (name := numbered(names[at], loosely=True)):
            found.number[at] = int(name.digits)
            if found.target[at] == UNKNOWN:
                by_video[video := video_of_frame(names[at], name)].append(at)
                is_named = bool(video) and video == name.stem
    groups = list(by_video.values())
    for at, match in videos.pair_videos(list(by_video), source).items():
        found.target[groups[at]] = UNKNOWN if targets[match.video].images else match.video
    if len(targets) == len(groups) == 1 and not videos.has_images and not (is_named and name_parts(targets[0])):
        found.target[groups[0]] = 0
    return found


def _leave_out_unpaired(sheet: Sheet, owners: Owners, codes: Ints, distinct: list[str], hint: str) -> None:
    unpaired = sheet.kept & (owners.target == UNKNOWN) & (codes >= 0)
    if not unpaired.any():
        return
    names = some_of([distinct[code] for code in np.unique(codes[unpaired]).tolist()])
    if sheet.share(unpaired) == 1:
        raise CropdeckError(f"{sheet.source} has boxes for {names}, {hint}.")
    sheet.report.warn(
        "pairing", f"Left out the boxes for {names}, which the source does not hold ({sheet.some(unpaired)})."
    )
    sheet.kept &= ~unpaired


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
        from_zero = bool(re.search(r"frame_[0-9]{6}\.", sample_cells(sheet.columns[column])[0].as_py()))  # CVAT's names
        in_names = True
    else:
        return _without_numbers(sheet, roles, time_role, open_rows, owners, targets, decimal_mark)

    whole = is_whole(written, 0, MAX_FRAME)
    at = column
    sheet.skip(open_rows & ~whole, lambda row: f"{sheet.cell(at, row)}, not a frame number. Correct the row")
    sheet.require_rows()
    frames = np.where(whole, written, 0).astype(np.int64)
    # The numbers count from 0 unless something shows otherwise. That the lowest is 1 does not show it.
    counts = np.array([target.frame_count or MAX_FRAME + 1 for target in targets])
    ends_at_count = (frames - counts[owners.target])[sheet.kept].max() == 0
    lowest = int(frames[whole].min()) if whole.any() else 0
    is_mot = lowest > 0 and "bbleft" in map(plain, sheet.names)
    usual = int(ends_at_count or (not from_zero and (in_names or is_mot)))
    is_sure = not ends_at_count and (from_zero or is_mot)
    if (tool := sheet.tool) and tool.first_frame is not None and (not in_names or tool.is_exact):
        usual, is_sure, is_own = tool.first_frame, True, tool.is_exact
    if tool and tool.may_skip_frames and (times := roles.find("time")) is not None:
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
    """Find the frames from a column of times, or else from the order in which they are listed."""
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
        (sheet.report.note if sheet.tool or (count and not doubt) else sheet.report.warn)("frames", text + doubt)
    return np.where(open_rows, np.nan_to_num(order).astype(np.int64), owners.image), False


def _is_time(sheet: Sheet, times_s: Floats, position: Floats, target: Ints) -> bool:
    """Tell a frame's time from a duration: a time mostly runs one way through the file, or else falls on frames."""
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
