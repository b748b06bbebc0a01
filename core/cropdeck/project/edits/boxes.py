"""Edits of single boxes: placing, rejecting and restoring them."""

from collections.abc import Sequence

import numpy as np

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.wording import counted
from cropdeck.boxes.geometry import in_picture
from cropdeck.boxes.table import NO_BOX, NO_CLASS, NO_TRACK, XYXY, Origin, box_table, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import MAX_COORDINATE
from cropdeck.project.edits.context import COLUMNS, BoxIds, EditContext, count_boxes, whole_number
from cropdeck.project.saved.attributes import UNSET, attributes_of
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step
from cropdeck.tracks.motion import CORRECTION, placed_at
from cropdeck.tracks.ops import PLACE, among, best_per_frame


def move(edit: EditContext, box: int, xyxy: Sequence[float]) -> None:
    """Move or resize a box.

    Args:
        box: The box's id.
        xyxy: Its new corners, x1, y1, x2, y2, in pixels. Some of it must lie in the picture.
    """
    with edit.step("Move a box") as step:
        box, video, frame = edit.box(box, "video", "frame")
        _place(step, np.array([box]), checked_corners(edit, xyxy, video, np.array([frame])))


def draw(
    edit: EditContext,
    frame: int,
    xyxy: Sequence[float],
    *,
    label: int | str | None = None,
    track: int | None = None,
    video: int = 0,
) -> int:
    """Add a box.

    Args:
        frame: The frame to draw on.
        xyxy: The corners, x1, y1, x2, y2, in pixels. Some of the box must lie in the picture.
        label: Its class, if it has one.
        track: Its track, if it has one. If the track has a box on this frame, that box is moved instead.
        video: The video's id.

    Returns:
        The box's id.
    """
    with edit.step("Draw a box") as step:
        frames = np.array([edit.frame(frame, video)])
        corners = checked_corners(edit, xyxy, video, frames)
        class_id = NO_CLASS if label is None else edit.class_id(label)
        track = NO_TRACK if track is None else whole_number(track, "A track")
        if track != NO_TRACK and len(there := step.columns.find(frame=frame, track=track, video=video, rejected=0)):
            _place(step, there[:1], corners)
            if label is not None:
                step.assign(there[:1], class_id=class_id)
            edit.say("replaced", f"Track {track} had a box on frame {frame}. The new one takes its place.")
            return int(there[0])
        box = box_table(frame=frames, xyxy=corners, class_id=class_id, track=track, origin=Origin.DRAWN)
        box = box.assign(video=video)
        if track == NO_TRACK or not len(others := step.columns.find(track=track, video=video, rejected=False)):
            return int(step.add(box)[0])
        nearest = others[np.abs(step.columns["frame"][others] - frame).argmin()]
        return int(step.add_computed(box.set_axis([nearest]))[0])


def paste(
    edit: EditContext,
    box: int,
    frame: int,
    *,
    last: int | None = None,
    xyxy: Sequence[float] | None = None,
    label: int | str | None = None,
) -> int:
    """Copy a box to other frames. A copy is in the same track, and takes the place of that track's box.

    Args:
        box: The id of the box to copy.
        frame: The frame to copy it to.
        last: If given, every frame from `frame` to this one gets a copy.
        xyxy: The copies' corners, if not the box's present ones.
        label: The copies' class, if not the box's present one.

    Returns:
        The id of the box on `frame`.
    """
    with edit.step("Paste a box", "Nothing changed: the box has been pasted there already.") as step:
        box, track, video, own_frame, class_id = edit.box(box, "track", "video", "frame", "class_id")
        source = step.columns.table(np.array([box]), COLUMNS)
        first, end = sorted(edit.frame(each, video) for each in (frame, frame if last is None else last))
        frames, own_corners = np.arange(first, end + 1), corners_of(source)[0]
        corners = checked_corners(edit, own_corners.tolist() if xyxy is None else xyxy, video, frames)
        is_exact = (corners == own_corners).all() and (label is None or edit.class_id(label) == class_id)
        class_id = class_id if label is None else edit.class_id(label)
        # Without a track, only an earlier copy is known to be the same object.
        same = dict(zip(XYXY, corners, strict=True)) if track == NO_TRACK else {}
        there = edit.within(step.columns.find(track=track, video=video, rejected=False, **same), first, end)
        ids = np.full(len(frames), NO_BOX)
        ids[step.columns["frame"][there] - first] = there
        if first <= own_frame <= end and not step.columns["rejected"][box]:
            if first == end and is_exact:
                raise CropdeckError(f"This box is already on frame {frame}. Go to another frame, then paste.")
            ids[own_frame - first] = box
        replaced, vacant = ids[(ids != NO_BOX) & ((ids != box) | (not is_exact))], ids == NO_BOX
        if moved := int((corners_of(step.columns.table(replaced, XYXY)) != corners).any(axis=1).sum()):
            edit.say("replaced", f"Replaced {counted(moved, 'box')} of the same object.")
        _place(step, replaced, corners)
        step.assign(replaced, class_id=class_id)
        for attribute in attributes_of(edit.store).values():
            if (code := attribute.codes(step.columns, np.array([box]))[0]) != UNSET:
                differing = replaced[attribute.codes(step.columns, replaced) != code]
                attribute.assign(step, differing, code, decided=False)
        copies = box_table(frame=frames, xyxy=np.tile(corners, (len(frames), 1)), origin=Origin.DRAWN)[vacant]
        confidence = step.columns["confidence"][box]
        copies = copies.assign(video=video, track=track, class_id=class_id, confidence=confidence)
        ids[vacant] = step.add_computed(copies.set_axis(np.full(len(copies), box)))
        step.label = f"Paste a box to frame {first}" if first == end else f"Paste a box to frames {first} to {end}"
        return int(ids[frame - first])


def reject(edit: EditContext, boxes: BoxIds) -> None:
    """Leave boxes out of the picture and of every export. They can be restored.

    Args:
        boxes: One box's id, or several.
    """
    with edit.step("Reject", "Nothing changed: there was no kept box to reject.") as step:
        ids = edit.box_ids(boxes)
        step.label = f"Reject {count_boxes(ids)}"
        step.assign(ids, rejected=True)


def restore(edit: EditContext, boxes: BoxIds) -> None:
    """Bring rejected boxes back. One whose track now has another box on its frame comes back without a track.

    Args:
        boxes: One box's id, or several.
    """
    with edit.step("Restore", "Nothing changed: there was no rejected box to restore.") as step:
        ids = edit.box_ids(boxes)
        step.label = f"Restore {count_boxes(ids)}"
        step.assign(ids, rejected=False)
        back = step.columns.table(ids).query(f"rejected and track != {NO_TRACK}")
        others = step.columns.find(rejected=False)
        kept = step.columns.table(others[np.isin(step.columns["frame"][others], back["frame"])], PLACE)
        free = back[~among(back, kept)]
        if len(crowded := np.setdiff1d(back.index, best_per_frame(free, by=PLACE).index)):
            step.assign(crowded, track=NO_TRACK)
            edit.say(
                "untracked",
                f"Restored {count_boxes(crowded)} without a track, as the track has another box on that frame.",
            )


def checked_corners(edit: EditContext, xyxy: Sequence[float], video: int, frames: Ints, noun: str = "box") -> Floats:
    """Four corners that enclose some of the picture on each of these frames."""
    try:
        corners = np.asarray(xyxy, np.float64)
    except (TypeError, ValueError, OverflowError):
        corners = np.zeros(0)
    if corners.shape != (4,) or not np.isfinite(corners).all() or (corners[2:] < corners[:2] + 1e-6).any():
        raise CropdeckError(f"A {noun} is x1, y1, x2, y2 in pixels, with x1 < x2 and y1 < y2, not {xyxy!r}.")
    if np.abs(corners).max() > MAX_COORDINATE:
        raise CropdeckError(f"That {noun} is far too large: its corners may be up to {MAX_COORDINATE:,} pixels.")
    sizes = edit.catalog.picture_sizes(np.full(len(frames), video), frames)
    if not (inside := in_picture(corners, sizes)).all():
        width, height = sizes[inside.argmin()]
        raise CropdeckError(f"That {noun} lies outside the {width}x{height} picture. Put some of it inside.")
    return corners


def _place(step: Step, ids: Ids, corners: Floats) -> None:
    step.assign_table(placed_at(step.columns.table(ids, CORRECTION), corners))
