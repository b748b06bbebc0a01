"""Edits that compute boxes along a track. None of them moves a box that the user placed."""

from typing import Literal

import numpy as np
import pandas as pd

from cropdeck._util.wording import counted
from cropdeck.boxes.geometry import in_picture
from cropdeck.boxes.table import NO_TRACK, XYXY, Origin, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.project.edits.context import EditContext, boxes_in_range, describe_range, in_range, whole_number
from cropdeck.project.storage.step import Step
from cropdeck.tracks.motion import CORRECTION, carried, corners_between, gap_boxes, gap_lengths, interpolated, smoothed
from cropdeck.tracks.ops import PLACE, among, is_placed

MAX_RADIUS = 30


def carry(edit: EditContext, box: int, *, until: Literal["end", "next_edit"] = "end") -> int:
    """Repeat the correction of a box on its track's later boxes, in proportion to their size.

    Args:
        box: The id of a detected box that you moved or resized.
        until: Go on to the track's "end", or stop at the "next_edit", the next box that you placed.

    Returns:
        How many boxes move.
    """
    if until not in ("end", "next_edit"):
        raise CropdeckError(f"Carry until 'end' or 'next_edit', not {until!r}.")
    with edit.step("Carry a correction", "Nothing moved: the later boxes have this correction already.") as step:
        box, track, video, frame, origin = edit.box(box, "track", "video", "frame", "origin")
        if track == NO_TRACK:
            raise CropdeckError("This box has no track to carry a correction along. Link the boxes first.")
        if origin == Origin.DRAWN:
            raise CropdeckError("A drawn box corrects no detection. Paste it to later frames, or interpolate.")
        if origin != Origin.EDITED:
            raise CropdeckError("This box has no correction to carry. Move or resize it first.")
        boxes = edit.tracked_boxes(track, video)
        later = boxes[boxes["frame"] > frame]
        if later.empty:
            raise CropdeckError(f"Track {track} has no box after frame {frame} to carry the correction to.")
        if until == "next_edit":  # That box stays in the table, for the notice to count.
            later = later[np.cumsum(is_placed(later)) == is_placed(later)]
        if moved := move_computed(edit, step, later, carried(step.columns.table(np.array([box]), CORRECTION), later)):
            step.assign(np.array([box]), carried=True)
        step.label = f"Carry a correction to {counted(moved, 'box')} of track {track}"
    return moved


def interpolate(edit: EditContext, track: int, frame: int, *, video: int = 0) -> int:
    """Put a track on a straight line between two boxes that you placed, and fill its holes there.

    Args:
        track: The track.
        frame: A frame between the two boxes, or that of one of them.
        video: Its video.

    Returns:
        How many boxes move or are added.
    """
    with edit.step("Interpolate", "Nothing moved: the boxes lie on that straight line already.") as step:
        edit.track(track, video)
        boxes, frame = edit.tracked_boxes(track, video), edit.frame(frame, video)
        placed = boxes[is_placed(boxes)].drop_duplicates("frame")
        keys = placed["frame"].to_numpy()
        if len(keys) < 2 or not keys[0] <= frame <= keys[-1]:
            raise CropdeckError(
                f"Track {track} has no two boxes that you placed around frame {frame}. "
                "Move or draw its box on a frame before and on a frame after, then interpolate."
            )
        end = max(int(np.searchsorted(keys, frame)), 1)
        first, last = keys[end - 1 : end + 1].tolist()
        if last == first + 1:
            edit.say(
                "placed_boxes",
                f"Nothing moved: you placed or pasted the boxes on frames {first} and {last}, and no frame lies "
                "between them. Reject the placed boxes that should follow the line, then interpolate.",
            )
        between = boxes[boxes["frame"].between(first, last, inclusive="neither")]
        span = pd.concat([placed.iloc[[end - 1]], between, placed.iloc[[end]]])
        # The holes get their BASE from their neighbours, and their corners from the two placed boxes.
        holes = gap_boxes(span, last - first)
        holes[XYXY] = corners_between(holes, span.iloc[[0, -1]])
        step.label = f"Interpolate track {track} from frame {first} to {last}"
        moved = move_computed(edit, step, between, interpolated(span))
        return moved + len(step.add_computed(inside_picture(edit, holes)))


def fill_gaps(
    edit: EditContext,
    max_gap: int,
    track: int | None = None,
    *,
    first: int | None = None,
    last: int | None = None,
    video: int | None = None,
) -> int:
    """Add boxes on a straight line across gaps, except where the track's box was rejected.

    Args:
        max_gap: The longest gap to fill, in frames.
        track: The track, or None for every track.
        first: The first frame that may get a box.
        last: The last frame that may get a box.
        video: Its video, or None for every video.

    Returns:
        How many boxes are added.
    """
    with edit.step("Fill gaps", "Nothing to fill: there is no gap there.") as step:
        boxes, max_gap = edit.tracked_boxes(track, video), whole_number(max_gap, "The longest gap")
        lengths, frames = gap_lengths(boxes), boxes["frame"].to_numpy()
        meets_range = in_range(frames[1:] - 1, first, None) & in_range(frames[:-1] + 1, None, last)
        if len(long := lengths[(lengths > max_gap) & meets_range]):
            edit.say(
                "long_gaps",
                f"Skipped {counted(len(long), 'gap')} of more than {counted(max_gap, 'frame')}. "
                f"The longest has {long.max():,}.",
            )
        new = gap_boxes(boxes, max_gap)
        new = new[in_range(new["frame"].to_numpy(), first, last)]
        rejected = step.columns.table(step.columns.find(rejected=True), PLACE)
        if (taken := among(new, rejected)).any():
            edit.say(
                "rejected_frames",
                f"Skipped {counted(int(taken.sum()), 'frame')} where the track's box was rejected. "
                "Restore the box, or interpolate.",
            )
        new = inside_picture(edit, new[~taken])
        step.label = f"Fill {counted(new.index.nunique(), 'gap')}"
        return len(step.add_computed(new))


def smooth(
    edit: EditContext,
    track: int | None = None,
    *,
    radius: int = 3,
    first: int | None = None,
    last: int | None = None,
    video: int | None = None,
) -> int:
    """Take the jitter out of a track, or of a range of it.

    Args:
        track: The track, or None for every track.
        radius: How many labelled frames to look to each side, from 1 to 30.
        first: The first frame whose box may move.
        last: The last frame whose box may move.
        video: Its video, or None for every video.

    Returns:
        How many boxes move.
    """
    if not 1 <= whole_number(radius, "The radius") <= MAX_RADIUS:
        raise CropdeckError(f"The radius is 1 to {MAX_RADIUS} frames, not {radius}.")
    part = describe_range(track, first, last)
    with edit.step(f"Smooth {part}", "Nothing moved: the boxes are smooth, or have no close neighbours.") as step:
        boxes = edit.tracked_boxes(track, video)
        chosen = boxes_in_range(boxes, track, first, last)
        geometry = smoothed(boxes, radius, edit.catalog.strides())
        return move_computed(edit, step, chosen, geometry[geometry.index.isin(chosen.index)])


def move_computed(edit: EditContext, step: Step, boxes: pd.DataFrame, geometry: pd.DataFrame) -> int:
    """Give some of `boxes` their new geometry, and count them."""
    if placed := int(is_placed(boxes).sum()):
        edit.say("placed_boxes", f"Left {counted(placed, 'box')} that you placed unmoved.")
    geometry = inside_picture(edit, geometry, step.columns.table(geometry.index.to_numpy(), ["video", "frame"]))
    step.assign_table(geometry.assign(origin=Origin.INTERPOLATED))
    return len(geometry)


def inside_picture(edit: EditContext, geometry: pd.DataFrame, places: pd.DataFrame | None = None) -> pd.DataFrame:
    """The rows of `geometry` that have some part in the picture. `places` has their video and frame, if needed."""
    places = geometry if places is None else places
    sizes = edit.catalog.picture_sizes(places["video"].to_numpy(), places["frame"].to_numpy())
    if not (inside := in_picture(corners_of(geometry), sizes)).all():
        edit.say("outside", f"Skipped {counted(int((~inside).sum()), 'box')} that would lie outside the picture.")
    return geometry[inside]
