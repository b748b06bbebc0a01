"""The edit that follows a box through the video. It takes long, so the project stays unlocked meanwhile."""

import functools
import os
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Mask
from cropdeck._util.progress import Stage
from cropdeck._util.progress_bar import progress_bar
from cropdeck._util.wording import counted
from cropdeck.analysis.follow.run import MIN_OVERLAP, Ending, Follower, Meetings, Run, StartTracker
from cropdeck.analysis.follow.viewer import Viewer
from cropdeck.boxes.geometry import in_picture, iou
from cropdeck.boxes.table import NO_CLASS, NO_TRACK, XYXY, Origin, box_table, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.project.edits.context import EditContext
from cropdeck.project.saved.attributes import UNSET, attributes_of
from cropdeck.project.saved.filtering import visible_ids
from cropdeck.project.storage import history
from cropdeck.project.storage.decisions import Decided, is_decided
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import EditConflictError
from cropdeck.tracks.motion import BASE, is_in_between
from cropdeck.tracks.ops import best_per_frame, is_placed
from cropdeck.video.cache import FrameCache

_WATCHED = ["frame", "track", "origin", "confidence", *XYXY]
_ENDINGS = {
    Ending.REACHED: "Reached frame {frame}.",
    Ending.LOST: "Lost the object beyond frame {frame}. Draw its box where it shows again, and follow from there.",
    Ending.LEFT: "The object leaves the picture beyond frame {frame}.",
    Ending.OWN_TRACK: "Met its own track on frame {frame}.",
    Ending.OTHER_TRACK: "Met {other} beyond frame {frame}. {hint}, or else draw its box further on.",
    Ending.STOPPED: "Stopped on frame {frame}.",
    Ending.UNREADABLE: "Stopped on frame {frame}, as the next one does not decode.",
}


class Stretch(NamedTuple):
    """The frames to follow through, from the box `start`. `end` is the box on the last frame, if one stays there."""

    frames: range
    start: int
    end: int | None


def follow(edit: EditContext, box: int, last: int, model: str | os.PathLike[str] | None = None) -> int:
    """Extend a box's track, or start one, by following its object through the video.

    It stops early where the object is lost, leaves the picture, or meets its own or another track, and `notices`
    says which. Up to a box that you placed, it follows from both ends. It replaces boxes that were followed, or
    interpolated beside a placed one, and no others. A box of its class that lies on the object and has no track
    joins this one, in place of a followed box. Edits of other tracks may go on meanwhile.

    Args:
        box: The id of the box to start from. If its track goes on from there, following starts where that ends.
        last: The last frame to follow to, after or before the box's own.
        model: SAM 2.1 as a folder or a hub name, such as "facebook/sam2.1-hiera-tiny", which is downloaded.
            With None, a correlation filter is used.

    Returns:
        How many boxes are added, moved or taken into the track.
    """
    return len(follow_to(edit, box, [last], model))


def follow_to(
    edit: EditContext,
    box: int,
    lasts: list[int],
    model: str | os.PathLike[str] | None,
    viewer: Viewer | None = None,
    corrected: int | None = None,
) -> list[int]:
    """Follow to one frame, or to one on each side. Returns the frames that got a box, in the order of following.

    `corrected` is the revision that a correction of the box made. If no edit has come since, the two are one step.
    """
    with edit.store.reading() as columns:
        box, video, frame, track, rejected = edit.box(box, "video", "frame", "track", "rejected")
        if rejected:
            raise CropdeckError("This box is rejected. Restore it, then follow it.")
        if not len(edit.catalog.on_real_frames(np.array([box]))):
            raise CropdeckError(f"This box lies on frame {frame}, outside the video. Check the labels' numbering.")
        own = _own_boxes(edit, box)
        stretches = [_stretch(own, box, int(edit.frame(last, video))) for last in lasts]
        starts = own.loc[[stretch.start for stretch in stretches]]
        pictures = edit.catalog.picture_sizes(np.full(len(starts), video), starts["frame"].to_numpy())
        if not in_picture(corners_of(starts), pictures).all():
            raise CropdeckError("The box to follow from lies outside the picture. Move it onto the object first.")
        ids = np.setdiff1d(visible_ids(edit.store, edit.kept(video)), own.index)
        others = columns.table(ids[~_may_join(edit, ids, box)], ["frame", "track", *XYXY])
    with progress_bar():
        runs = _run(edit, video, own, others, stretches, _tracker(model), viewer)
    with edit.store.transaction() as transaction, edit.step("Follow") as step:
        if box >= len(step.columns) or not _own_boxes(edit, box).equals(own):
            raise EditConflictError("Not saved: the track was edited while it was being followed. Follow it again.")
        track = edit.new_track(video) if track == NO_TRACK else track
        frames = []
        for stretch, run in zip(stretches, runs, strict=True):
            frames += _save(edit, step, own, track, stretch, run)
        if frames and step.columns["track"][box] == NO_TRACK:
            step.assign(np.array([box]), track=track)
        through = f"track {track} through {counted(len(frames), 'frame')}"
        step.label = f"Follow {through}"
        if corrected == edit.store.revision and step.would_change():
            with edit.store.file.transaction(write=False) as connection:
                if last := history.entry_to_continue(connection):
                    transaction.entry, transaction.label = last[0], f"{last[1]}, and follow {through}"
    return frames


def _may_join(edit: EditContext, ids: Ids, box: int) -> Mask:
    """Which of these boxes have no track, and no class that tells them from the followed object."""
    columns = edit.store.columns
    classes, own = columns["class_id"][ids], columns["class_id"][box]
    return np.asarray((columns["track"][ids] == NO_TRACK) & (np.isin(classes, [own, NO_CLASS]) | (own == NO_CLASS)))


def _own_boxes(edit: EditContext, box: int) -> pd.DataFrame:
    """The kept boxes of the box's track, or the box alone."""
    columns = edit.store.columns
    ids = columns.find(video=columns["video"][box], track=columns["track"][box], rejected=False)
    return columns.table(ids[ids == box] if columns["track"][box] == NO_TRACK else ids, _WATCHED)


def _run(
    edit: EditContext,
    video: int,
    own: pd.DataFrame,
    others: pd.DataFrame,
    stretches: list[Stretch],
    start_tracker: StartTracker,
    viewer: Viewer | None,
) -> list[Run]:
    footage, placed, runs = edit.catalog.video(video), own.index[is_placed(own)], []
    total = sum((len(frames) - 1) * (2 if end in placed else 1) for frames, _, end in stretches)
    with closing(FrameCache(footage)) as cache:
        follower = Follower(cache, footage.fps, start_tracker, Stage("Following", total, "frame"), viewer)
        for frames, start, end in stretches:
            if end in placed:
                runs.append(follower.follow_between(frames, *corners_of(own.loc[[start, end]])))
            else:
                meetings = Meetings(others, frames.step, footage.fps)
                runs.append(follower.follow(frames, corners_of(own.loc[[start]])[0], meetings))
    return runs


def _save(edit: EditContext, step: Step, own: pd.DataFrame, track: int, stretch: Stretch, run: Run) -> list[int]:
    inner = slice(1, None if stretch.end is None else -1)
    boxes = box_table(frame=stretch.frames, xyxy=run.corners, track=track, origin=Origin.FOLLOWED)[inner]
    old, boxes = own[own["frame"].isin(boxes["frame"])], boxes.dropna(subset=XYXY)
    frames: list[int] = boxes["frame"].tolist()
    ending = Ending.OWN_TRACK if run.ending == Ending.REACHED and stretch.end is not None else run.ending
    reached = stretch.frames[int(np.append(np.isnan(run.corners[:, 0]), True).argmax()) - 1]
    is_loose = run.other_track == NO_TRACK
    other = "boxes without a track" if is_loose else f"track {run.other_track}"
    hint = f"{'Give them its class' if is_loose else 'Merge the two'} if that is the same object"
    edit.say(ending.value, _ENDINGS[ending].format(frame=reached, other=other, hint=hint))

    taken = _take_in(edit, step, boxes, track, stretch.start)
    step.assign(old.index[old["frame"].isin(taken)].to_numpy(), present=False)
    old, boxes = old[~old["frame"].isin(taken)], boxes[~boxes["frame"].isin(taken)].copy()
    boxes[BASE] = corners_of(boxes)
    is_replaced = old["frame"].isin(boxes["frame"])
    moved = boxes.set_index("frame").loc[old["frame"][is_replaced], [*XYXY, *BASE, "origin", "confidence"]]
    step.assign_table(moved.set_axis(old.index[is_replaced]))
    new = boxes[~boxes["frame"].isin(old["frame"])]
    new = new.assign(**{name: step.columns[name][stretch.start] for name in ("video", "class_id")})
    step.add_computed(new.set_axis(np.full(len(new), stretch.start)))

    stale = old.index[~is_replaced & (old["origin"] == Origin.FOLLOWED)].to_numpy()
    stale = stale[~is_decided(step.columns, stale, Decided.KEEPING)]
    if len(stale) and ending in (Ending.LOST, Ending.LEFT, Ending.OTHER_TRACK):
        step.assign(stale, present=False)
        edit.say("removed", f"Removed {counted(len(stale), 'box')} that had been followed further.")
    return frames


def _take_in(edit: EditContext, step: Step, followed: pd.DataFrame, track: int, start: int) -> list[int]:
    """Give the track the untracked boxes that the followed ones would double, and return their frames."""
    columns, path = step.columns, followed.set_index("frame")
    ids = columns.find(video=columns["video"][start], track=NO_TRACK, rejected=False)
    loose = columns.table(ids[np.isin(columns["frame"][ids], path.index)], ["frame", *XYXY])
    loose["overlap"] = iou(corners_of(loose), corners_of(path.loc[loose["frame"]]))
    loose = loose[loose["overlap"] >= MIN_OVERLAP].sort_values("overlap", ascending=False, kind="stable")
    ids = visible_ids(edit.store, loose.index.to_numpy())
    taken = loose.loc[ids[_may_join(edit, ids, start)]].drop_duplicates("frame")
    if len(ids := taken.index.to_numpy()):
        step.assign(ids, track=track)
        step.assign(ids[columns["class_id"][ids] == NO_CLASS], class_id=columns["class_id"][start])
        for attribute in attributes_of(edit.store).values():
            bare = ids[attribute.codes(columns, ids) == UNSET]
            attribute.assign(step, bare, attribute.codes(columns, np.array([start]))[0], decided=False)
        edit.say("joined", f"Took in {counted(len(ids), 'box')} that lay on the object without a track.")
    if crossed := len(set(loose["frame"]) - set(taken["frame"])):
        edit.say("crossed", f"On {counted(crossed, 'frame')} it lies on a hidden box or one of another class.")
    return taken["frame"].tolist()


def _tracker(model: str | os.PathLike[str] | None) -> StartTracker:
    # Imported here, as SciPy's FFT would slow every start.
    from cropdeck.analysis.follow.correlation import CorrelationTracker
    from cropdeck.analysis.follow.sam import SamTracker, load_sam

    if model is None:
        return CorrelationTracker
    if not isinstance(model, str | os.PathLike) or not os.fspath(model):
        raise CropdeckError(f"A model is a folder or a hub name, such as 'facebook/sam2.1-hiera-tiny', not {model!r}.")
    return functools.partial(SamTracker, load_sam(os.fspath(model)))


def _stretch(own: pd.DataFrame, box: int, last: int) -> Stretch:
    """Where following from a box toward `last` starts and ends, given its track's boxes."""
    frame = int(own["frame"][box])
    if last == frame:
        raise CropdeckError(f"This box is on frame {last} already. Follow it to a later or an earlier frame.")
    direction = 1 if last > frame else -1
    boxes = best_per_frame(own)[::direction]
    origins, ids, frames = boxes["origin"].to_numpy(), boxes.index.tolist(), boxes["frame"].tolist()
    is_filled = is_in_between(boxes)
    placed = pd.Series(is_placed(boxes), dtype=float).mask(is_filled)
    is_beside_placed = np.asarray(np.fmax(placed.ffill(), placed.bfill()) == 1)
    is_free = (origins == Origin.FOLLOWED) | (is_filled & is_beside_placed)
    # A detector may have seen only every Nth frame, and the frames that it skipped are no gap.
    steps = np.abs(np.diff(boxes["frame"][~is_free & ~is_placed(boxes)]))
    row, stride = frames.index(frame), np.median(steps) if len(steps) > 2 else 1
    while row and is_free[row] and is_filled[row]:  # An interpolated box need not lie on the object.
        row -= 1
    while row + 1 < len(ids) and not is_free[row + 1] and abs(frames[row + 1] - frames[row]) <= stride:
        row += 1
    if (last - frames[row]) * direction <= 0:
        raise CropdeckError(f"There is nothing to follow: the track has its boxes up to frame {last} already.")
    end = next((later for later in range(row + 1, len(ids)) if not is_free[later]), None)
    if end is None or (frames[end] - last) * direction > 0:
        return Stretch(range(frames[row], last + direction, direction), ids[row], None)
    return Stretch(range(frames[row], frames[end] + direction, direction), ids[row], ids[end])
