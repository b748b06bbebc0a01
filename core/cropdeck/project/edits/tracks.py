"""Edits of which boxes make up a track."""

import numpy as np

from cropdeck._util.notices import warning
from cropdeck._util.wording import counted
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.table import corners_of
from cropdeck.errors import CropdeckError
from cropdeck.project.edits.attributes import pass_on_attributes
from cropdeck.project.edits.context import EditContext, count_boxes, describe_range, whole_number
from cropdeck.project.edits.identities import companions
from cropdeck.project.saved.decisions import nearest_pair, record_pairs
from cropdeck.project.storage.identity_rules import NEW_IDENTITY
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step
from cropdeck.tracks.ops import best_per_frame

# Two boxes on one object overlap by more than this, even if one covers only a part of it.
MIN_SHARED_OVERLAP = 0.2


def merge(edit: EditContext, track: int, into: int, *, video: int = 0, preview: bool = False) -> int:
    """Make two tracks one. Where both have a box, the placed or else more confident one stays.

    Args:
        track: The track that goes.
        into: The track that takes its boxes.
        video: Their video.
        preview: Change nothing. `notices` has one with the code "tracks_apart" if the tracks' boxes on the
            frames that they share lie apart, as those of two objects do.

    Returns:
        How many boxes are rejected.
    """
    with edit.step(f"Merge track {track} into {into}") as step:
        moved, staying = _two_tracks(edit, track, into, video)
        boxes = step.columns.table(edit.unrejected(np.concatenate([staying, moved])))
        winners = best_per_frame(boxes)
        losers = boxes.drop(winners.index)
        overlap = iou(corners_of(losers), corners_of(winners.set_index("frame").loc[losers["frame"]]))
        rejected = f"{counted(len(losers), 'box')}, where both tracks have one"
        if (apart := int((overlap < MIN_SHARED_OVERLAP).sum())) > len(losers) / 2:
            text = f"Tracks {track} and {into} lie apart on {counted(apart, 'frame')}, so they may be two objects."
            edit.notices.append(warning("tracks_apart", f"{text} Merging rejects {rejected}."))
        elif len(losers) or preview:
            edit.say("rejected", f"{'Merging rejects' if preview else 'Rejected'} {rejected}.")
        if not preview:
            step.assign(moved, track=into)
            step.assign(losers.index.to_numpy(), rejected=True)
            pass_on_attributes(edit.store, step)
            kept_identity, identity = step.columns["identity"][[staying[0], moved[0]]]
            step.assign(step.columns.find(identity=identity), identity=kept_identity)
            record_pairs(step, nearest_pair(step.columns, moved, staying), same=True)
    return len(losers)


def split(edit: EditContext, track: int, frame: int, *, video: int = 0) -> int:
    """Cut a track in two. The longer part keeps the identity.

    Args:
        track: The track.
        frame: The first frame of the second part.
        video: Its video.

    Returns:
        The second part's track id.
    """
    with edit.step(f"Split track {track} at frame {frame}") as step:
        ids = edit.track(track, video)
        later = edit.within(ids, edit.frame(frame, video), None)
        if not 0 < len(edit.unrejected(later)) < len(edit.unrejected(ids)):
            raise CropdeckError(
                f"Track {track} cannot be split at frame {frame}: it needs a box before that frame, "
                "and one on or after it."
            )
        new_track = edit.new_track(video)
        if 2 * len(edit.unrejected(later)) <= len(edit.unrejected(ids)):
            _hand_over(edit, step, ids, later, new_track, NEW_IDENTITY)
        else:  # The larger part keeps the identity, since the object's other tracks were matched to it.
            _hand_over(edit, step, ids, np.setdiff1d(ids, later), track, NEW_IDENTITY)
            step.assign(later, track=new_track, identity=step.columns["identity"][later])
    return new_track


def swap(edit: EditContext, track: int, other: int, frame: int, *, video: int = 0) -> None:
    """Exchange the ids of two tracks.

    Args:
        track: One track.
        other: The other.
        frame: The first frame on which they are exchanged.
        video: Their video.
    """
    with edit.step(f"Swap tracks {track} and {other} from frame {frame}") as step:
        frame = edit.frame(frame, video)
        both = _two_tracks(edit, track, other, video)
        first, second = (edit.within(ids, frame, None) for ids in both)
        if not len(first) + len(second):
            raise CropdeckError(f"Tracks {track} and {other} both end before frame {frame}. Pick an earlier frame.")
        identities = [step.columns["identity"][ids[0]] for ids in both]
        if len(first) + len(second) == sum(map(len, both)):  # The tracks only change their ids.
            identities.reverse()
        _hand_over(edit, step, both[0], first, other, identities[1])
        _hand_over(edit, step, both[1], second, track, identities[0])


def set_track(edit: EditContext, box: int, track: int | None = None) -> int:
    """Put one box in a track.

    Args:
        box: The box's id.
        track: A track that has no box on that frame, or None for a new one.

    Returns:
        The track's id.
    """
    with edit.step("Put a box in a track", "Nothing changed: the box is in that track already.") as step:
        box, video = edit.box(box, "video")
        track = edit.new_track(video) if track is None else whole_number(track, "A track")
        step.label = f"Put a box in track {track}"
        step.assign(np.array([box]), track=track)
    return track


def reject_track(
    edit: EditContext, track: int, *, first: int | None = None, last: int | None = None, video: int = 0
) -> None:
    """Reject a track, or a range of it.

    Args:
        track: The track.
        first: The first frame, if not the track's.
        last: The last frame, if not the track's.
        video: Its video.
    """
    with edit.step(f"Reject {describe_range(track, first, last)}", "Those boxes are rejected already.") as step:
        if len(ids := edit.unrejected(edit.track_range(track, first, last, video))):
            step.assign(ids, rejected=True)
            edit.say("rejected", f"Rejected {count_boxes(ids)}.")


def restore_track(
    edit: EditContext, track: int, *, first: int | None = None, last: int | None = None, video: int = 0
) -> None:
    """Bring back a track's rejected boxes: one a frame, on the frames where it has no other.

    Args:
        track: The track.
        first: The first frame, if not the track's.
        last: The last frame, if not the track's.
        video: Its video.
    """
    with edit.step(f"Restore {describe_range(track, first, last)}", "None of those boxes is rejected.") as step:
        boxes = step.columns.table(edit.track_range(track, first, last, video))
        restored = best_per_frame(boxes[~boxes["frame"].isin(boxes["frame"][~boxes["rejected"]])])
        step.assign(restored.index.to_numpy(), rejected=False)
        if left := int(boxes["rejected"].sum()) - len(restored):
            edit.say("still_rejected", f"Left {counted(left, 'box')} rejected, where the track has another.")


def _hand_over(edit: EditContext, step: Step, whole: Ids, tracklet: Ids, track: int, identity: int) -> None:
    """Give a tracklet, a part of the track `whole`, a track and an identity, and note that it differs from the rest."""
    rest = np.setdiff1d(whole, tracklet)
    step.assign(companions(edit.store, tracklet, rest), identity=identity)
    step.assign(tracklet, track=track, identity=identity)
    record_pairs(step, nearest_pair(step.columns, tracklet, rest), same=False)


def _two_tracks(edit: EditContext, track: int, other: int, video: int) -> tuple[Ids, Ids]:
    both = edit.track(track, video), edit.track(other, video)
    if track == other:
        raise CropdeckError(f"Both tracks are track {track}. Choose two different tracks.")
    return both
