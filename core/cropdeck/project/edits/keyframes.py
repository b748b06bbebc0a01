"""Drawing, moving and rejecting as the page does them: the boxes between a track's keyframes go along."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.wording import counted
from cropdeck.boxes.table import COMPUTED, NO_BOX, NO_TRACK, PLACED_BY_HAND, XYXY, Origin
from cropdeck.project.edits.boxes import draw, move, reject, restore
from cropdeck.project.edits.context import COLUMNS, QUESTION, BoxIds, EditContext
from cropdeck.project.edits.motion import inside_picture, move_computed
from cropdeck.project.storage.records import BoxColumns, Ids
from cropdeck.tracks.motion import boxes_between, corners_between, interpolated, is_in_between
from cropdeck.tracks.ops import best_per_frame, is_placed


def draw_keyframe(
    edit: EditContext,
    frame: int,
    xyxy: Sequence[float],
    *,
    label: int | None = None,
    track: int | None = None,
    video: int = 0,
    max_fill: int | None = None,
) -> int | None:
    """Start a track with a box, or add one to `track` and fill the frames up to its boxes on either side.

    Returns the box's id. `label` is for a new track: a keyframe has the class of its track's nearest box.
    If over `max_fill` frames would be filled, it only asks, and returns None.
    """
    with edit.store.transaction() as transaction:
        columns, frame = edit.store.columns, edit.frame(frame, video)
        if track is None or not len(ids := columns.find(video=video, track=track, rejected=False)):
            track = edit.new_track(video)
            transaction.label = f"Draw a box, which starts track {track}"
            return draw(edit, frame, xyxy, label=label, track=track, video=video)
        distances = columns["frame"][ids] - frame
        nearest = int(ids[np.abs(distances).argmin()])
        if columns["frame"][nearest] == frame:
            move_keyframe(edit, nearest, xyxy)
            return nearest
        gap = sum(int(side.min()) - 1 for side in (distances[distances > 0], -distances[distances < 0]) if len(side))
        if max_fill is not None and gap > max_fill:
            text = f"As a keyframe of track {track}, this box fills {counted(gap, 'frame')} on a straight line."
            edit.say(QUESTION, text)
            return None
        box = draw(edit, frame, xyxy, label=int(columns["class_id"][nearest]), track=track, video=video)
        with edit.step("Fill") as step:
            boxes = best_per_frame(edit.tracked_boxes(track, video))
            row = int(np.searchsorted(boxes["frame"], frame))
            near = boxes.iloc[max(row - 1, 0) : row + 2]
            new = inside_picture(edit, boxes_between(near.iloc[:-1], near.iloc[1:]))
            step.add_computed(new)
            rejected = columns["frame"][columns.find(video=video, track=track, rejected=True)]
            if again := int(new["frame"].isin(rejected).sum()):
                edit.say("rejected_frames", f"That includes {counted(again, 'frame')} whose box was rejected.")
        fill = f", and fill {counted(len(new), 'frame')}" if len(new) else ""
        transaction.label = f"Add a keyframe to track {track}{fill}"
        return box


def reject_keyframes(edit: EditContext, boxes: BoxIds) -> None:
    """Reject boxes. What was interpolated up to a keyframe among them follows the keyframes that are left."""
    with _keeping_lines(edit, boxes) as ids:
        reject(edit, ids)


def restore_keyframes(edit: EditContext, boxes: BoxIds) -> None:
    """Bring boxes back. What is interpolated across a keyframe among them passes through it again."""
    with _keeping_lines(edit, boxes) as ids:
        restore(edit, ids)


def move_keyframe(edit: EditContext, box: int, xyxy: Sequence[float]) -> list[int]:
    """Move a box, and with it the boxes that were interpolated between it and the keyframes on either side.

    Returns the frames to follow to again: the far end of the followed boxes on each side. An end that meets no other
    box comes first.
    """
    with edit.store.transaction() as transaction:
        box, video, track, frame = edit.box(box, "video", "track", "frame")
        columns = edit.store.columns
        in_track = track != NO_TRACK and not columns["rejected"][box]
        ids = columns.find(video=video, track=track, rejected=False) if in_track else None
        if ids is None or not _has_computed_neighbour(columns, ids, frame):
            move(edit, box, xyxy)
            return []
        boxes = best_per_frame(columns.table(ids, COLUMNS))
        sides = [boxes[boxes["frame"] > frame], boxes[boxes["frame"] < frame][::-1]]
        lines = _lines(boxes, box, sides)
        move(edit, box, xyxy)
        if lines and edit.changed:
            with edit.step("Move") as step:
                for line in lines:
                    span = pd.concat([columns.table(np.array([box]), COLUMNS), line])
                    move_computed(edit, step, line.iloc[:-1], interpolated(span))
            transaction.label = f"Move a keyframe of track {track}"
        ends = [end for side in sides if (end := _end_of_followed(side, frame))]
        return [last for _, last in sorted(ends)]


@contextmanager
def _keeping_lines(edit: EditContext, boxes: BoxIds) -> Iterator[Ids]:
    """After a block that rejects or restores these boxes, interpolate again the boxes that depended on them."""
    with edit.store.transaction() as transaction:
        columns, ids = edit.store.columns, edit.box_ids(boxes)
        tracks = _keyframed_tracks(columns, ids)
        before = [_kept_boxes(columns, *track) for track in tracks]
        yield ids
        if not tracks:
            return
        lines = pd.concat(
            [_redrawn(old, _kept_boxes(columns, *track)) for old, track in zip(before, tracks, strict=True)]
        )
        with edit.step(transaction.step_label) as step:
            step.is_automatic = True
            if moved := move_computed(edit, step, lines.iloc[:0], lines[XYXY].dropna()):
                edit.say("moved", f"Moved {counted(moved, 'box')} onto the line between the keyframes.")
            if len(loose := lines.index[lines["x1"].isna()].to_numpy()):
                step.assign(loose, rejected=True)
                edit.say("rejected", f"Also rejected {counted(len(loose), 'box')} that led to no other keyframe.")


def _kept_boxes(columns: BoxColumns, video: int, track: int) -> pd.DataFrame:
    return best_per_frame(columns.table(columns.find(video=video, track=track, rejected=False), COLUMNS))


def _keyframed_tracks(columns: BoxColumns, ids: Ids) -> list[tuple[int, int]]:
    """The (video, track) of those of these boxes whose track has both placed and interpolated boxes."""

    def tracks_of(some: Ids) -> set[tuple[int, int]]:
        return set(columns.table(some, ["video", "track"]).drop_duplicates().itertuples(index=False, name=None))

    placed = np.flatnonzero(np.isin(columns["origin"], PLACED_BY_HAND, kind="sort"))
    ids = ids[np.isin(columns["track"][ids], columns["track"][placed]) & (columns["track"][ids] != NO_TRACK)]
    if not (tracks := tracks_of(ids) & tracks_of(placed)):
        return []
    return sorted(tracks & tracks_of(columns.find(origin=Origin.INTERPOLATED, rejected=False)))


def _redrawn(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """A track's interpolated boxes whose keyframes have changed, with new corners, or NaN if one side has none now.

    Boxes between two detections are left out. So is a stretch of which some boxes were rejected too, since the user is
    then cutting out a range.
    """
    is_between = is_in_between(before)
    between, old_keys = before[is_between], before[~is_between]
    keys = after[(after["origin"] != Origin.INTERPOLATED) | after.index.isin(old_keys.index)]
    old_ends, ends = (_ends(one, between["frame"].to_numpy()) for one in (old_keys, keys))
    placed = before.index[is_placed(before)].union(after.index[is_placed(after)])
    is_changed = (ends != old_ends).any(axis=1) & np.isin(np.hstack([old_ends, ends]), placed).any(axis=1)
    is_cut = np.isin(old_ends[:, 0], old_ends[~between.index.isin(after.index), 0])
    lines: pd.DataFrame = between[is_changed & ~is_cut]
    return lines.assign(**dict(zip(XYXY, corners_between(lines, keys).T, strict=True)))


def _ends(keys: pd.DataFrame, frames: Ints) -> Ints:
    """For each frame, the ids of the keyframes before and after it, or NO_BOX."""
    ids = np.concatenate([[NO_BOX], keys.index, [NO_BOX]]).astype(np.int64)
    return np.asarray(ids[np.searchsorted(keys["frame"], frames)[:, None] + np.arange(2)])


def _has_computed_neighbour(columns: BoxColumns, ids: Ids, frame: int) -> bool:
    """Whether a track is interpolated or followed on its nearest frame before or after `frame`."""
    frames = columns["frame"][ids]
    nearest = [frames[frames < frame].max(initial=-1), frames[frames > frame].min(initial=np.iinfo(frames.dtype).max)]
    return bool(np.isin(columns["origin"][ids[np.isin(frames, nearest)]], COMPUTED).any())


def _lines(boxes: pd.DataFrame, box: int, sides: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """On each side of a box, the interpolated boxes next to it and then the keyframe that they lead to."""
    between = boxes.index[is_in_between(boxes)]
    lines = [side.iloc[: int(side.index.isin(between).argmin()) + 1] for side in sides if len(side)]
    # Moving a box in a gap between detections says nothing about its neighbours.
    if not is_placed(boxes[boxes.index == box]).any() and not any(is_placed(line)[-1] for line in lines):
        return []
    return [line for line in lines if len(line) > 1]


def _end_of_followed(side: pd.DataFrame, frame: int) -> tuple[bool, int] | None:
    """For the followed boxes next to `frame`, if any: whether they meet another box, and the frame where they end."""
    adjoining = side[np.abs(side["frame"].to_numpy() - frame) == np.arange(1, len(side) + 1)]
    count = int(np.append(adjoining["origin"] == Origin.FOLLOWED, False).argmin())
    return (count < len(adjoining), int(adjoining["frame"].iloc[: count + 1].iloc[-1])) if count else None
