"""Edits of which boxes make up a track, and of a track's class."""

import numpy as np

from cropdeck._util.notices import warning
from cropdeck._util.wording import counted
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.table import class_label, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.project.classes import class_names_of
from cropdeck.project.decisions import nearest_pair, record_pairs
from cropdeck.project.edits.base import BaseEdits, count_boxes, describe_range, whole_number
from cropdeck.project.edits.inheriting import pass_on_attributes
from cropdeck.project.identities import companions
from cropdeck.project.storage.decisions import Decided
from cropdeck.project.storage.identity_rules import NEW_IDENTITY
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step
from cropdeck.tracks.ops import best_per_frame, majority_classes

# Two boxes on one object overlap by more than this, even if one covers only a part of it.
MIN_SHARED_OVERLAP = 0.2


class TrackEdits(BaseEdits):
    def merge(self, track: int, into: int, *, video: int = 0, preview: bool = False) -> int:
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
        with self._step(f"Merge track {track} into {into}") as step:
            moved, staying = self._two_tracks(track, into, video)
            boxes = step.columns.table(self._unrejected(np.concatenate([staying, moved])))
            winners = best_per_frame(boxes)
            losers = boxes.drop(winners.index)
            overlap = iou(corners_of(losers), corners_of(winners.set_index("frame").loc[losers["frame"]]))
            rejected = f"{counted(len(losers), 'box')}, where both tracks have one"
            if (apart := int((overlap < MIN_SHARED_OVERLAP).sum())) > len(losers) / 2:
                text = f"Tracks {track} and {into} lie apart on {counted(apart, 'frame')}, so they may be two objects."
                self.notices.append(warning("tracks_apart", f"{text} Merging rejects {rejected}."))
            elif len(losers) or preview:
                self._say("rejected", f"{'Merging rejects' if preview else 'Rejected'} {rejected}.")
            if not preview:
                step.assign(moved, track=into)
                step.assign(losers.index.to_numpy(), rejected=True)
                pass_on_attributes(self._store, step)
                kept_identity, identity = step.columns["identity"][[staying[0], moved[0]]]
                step.assign(step.columns.find(identity=identity), identity=kept_identity)
                record_pairs(self._store, step, nearest_pair(step.columns, moved, staying), same=True)
        return len(losers)

    def split(self, track: int, frame: int, *, video: int = 0) -> int:
        """Cut a track in two. The longer part keeps the identity.

        Args:
            track: The track.
            frame: The first frame of the second part.
            video: Its video.

        Returns:
            The second part's track id.
        """
        with self._step(f"Split track {track} at frame {frame}") as step:
            ids = self._track(track, video)
            later = self._within(ids, self._frame(frame, video), None)
            if not 0 < len(self._unrejected(later)) < len(self._unrejected(ids)):
                raise CropdeckError(
                    f"Track {track} cannot be split at frame {frame}: it needs a box before that frame, "
                    "and one on or after it."
                )
            new_track = self._new_track(video)
            if 2 * len(self._unrejected(later)) <= len(self._unrejected(ids)):
                self._hand_over(step, ids, later, new_track, NEW_IDENTITY)
            else:  # The track's other passes were matched to its larger part.
                self._hand_over(step, ids, np.setdiff1d(ids, later), track, NEW_IDENTITY)
                step.assign(later, track=new_track, identity=step.columns["identity"][later])
        return new_track

    def swap(self, track: int, other: int, frame: int, *, video: int = 0) -> None:
        """Exchange the ids of two tracks.

        Args:
            track: One track.
            other: The other.
            frame: The first frame on which they are exchanged.
            video: Their video.
        """
        with self._step(f"Swap tracks {track} and {other} from frame {frame}") as step:
            frame = self._frame(frame, video)
            both = self._two_tracks(track, other, video)
            first, second = (self._within(ids, frame, None) for ids in both)
            if not len(first) + len(second):
                raise CropdeckError(f"Tracks {track} and {other} both end before frame {frame}. Pick an earlier frame.")
            identities = [step.columns["identity"][ids[0]] for ids in both]
            if len(first) + len(second) == sum(map(len, both)):  # The tracks only change their ids.
                identities.reverse()
            self._hand_over(step, both[0], first, other, identities[1])
            self._hand_over(step, both[1], second, track, identities[0])

    def set_track(self, box: int, track: int | None = None) -> int:
        """Put one box in a track.

        Args:
            box: The box's id.
            track: A track that has no box on that frame, or None for a new one.

        Returns:
            The track's id.
        """
        with self._step("Put a box in a track", "Nothing changed: the box is in that track already.") as step:
            box, video = self._box(box, "video")
            track = self._new_track(video) if track is None else whole_number(track, "A track")
            step.label = f"Put a box in track {track}"
            step.assign(np.array([box]), track=track)
        return track

    def relabel_track(
        self, track: int, label: int | str, *, first: int | None = None, last: int | None = None, video: int = 0
    ) -> None:
        """Give a track, or a range of it, another class.

        Args:
            track: The track.
            label: The class.
            first: The first frame, if not the track's.
            last: The last frame, if not the track's.
            video: Its video.
        """
        with self._step("Relabel a track", "Nothing changed: that is the class already.") as step:
            class_id = self._class_id(label)
            name = class_label(class_id, class_names_of(self._store))
            step.label = f"Relabel {describe_range(track, first, last)} as {name}"
            step.assign(self._range(track, first, last, video), class_id=class_id)

    def reject_track(self, track: int, *, first: int | None = None, last: int | None = None, video: int = 0) -> None:
        """Reject a track, or a range of it.

        Args:
            track: The track.
            first: The first frame, if not the track's.
            last: The last frame, if not the track's.
            video: Its video.
        """
        with self._step(f"Reject {describe_range(track, first, last)}", "Those boxes are rejected already.") as step:
            if len(ids := self._unrejected(self._range(track, first, last, video))):
                step.assign(ids, rejected=True)
                self._say("rejected", f"Rejected {count_boxes(ids)}.")

    def restore_track(self, track: int, *, first: int | None = None, last: int | None = None, video: int = 0) -> None:
        """Bring back a track's rejected boxes: one a frame, on the frames where it has no other.

        Args:
            track: The track.
            first: The first frame, if not the track's.
            last: The last frame, if not the track's.
            video: Its video.
        """
        with self._step(f"Restore {describe_range(track, first, last)}", "None of those boxes is rejected.") as step:
            boxes = step.columns.table(self._range(track, first, last, video))
            restored = best_per_frame(boxes[~boxes["frame"].isin(boxes["frame"][~boxes["rejected"]])])
            step.assign(restored.index.to_numpy(), rejected=False)
            if left := int(boxes["rejected"].sum()) - len(restored):
                self._say("still_rejected", f"Left {counted(left, 'box')} rejected, where the track has another.")

    def use_majority_class(
        self, track: int | None = None, *, first: int | None = None, last: int | None = None, video: int | None = None
    ) -> int:
        """Give each box of a track the track's commonest class.

        Args:
            track: The track, or None for every track.
            first: The first frame whose box may change.
            last: The last frame whose box may change.
            video: Its video, or None for every video.

        Returns:
            How many boxes change.
        """
        with self._step("Use the majority class", "Nothing changed: no box differs from its track's class.") as step:
            boxes = self._tracked_boxes(track, video)
            chosen = self._in_range(boxes.assign(majority=majority_classes(boxes)), track, first, last)
            differing = chosen[chosen["majority"] != chosen["class_id"]]
            ids = differing.index.to_numpy()
            step.label = f"Give {count_boxes(ids)} the track's majority class"
            step.is_automatic = True
            marks = step.columns["decided"][ids] & (~Decided.CLASS).value
            step.assign(ids, class_id=differing["majority"].to_numpy(), decided=marks)
        return len(ids)

    def _hand_over(self, step: Step, whole: Ids, piece: Ids, track: int, identity: int) -> None:
        """A piece of a track is another object than the rest."""
        rest = np.setdiff1d(whole, piece)
        step.assign(companions(self._store, piece, rest), identity=identity)
        step.assign(piece, track=track, identity=identity)
        record_pairs(self._store, step, nearest_pair(step.columns, piece, rest), same=False)

    def _two_tracks(self, track: int, other: int, video: int) -> tuple[Ids, Ids]:
        both = self._track(track, video), self._track(other, video)
        if track == other:
            raise CropdeckError(f"Both tracks are track {track}. Choose two different tracks.")
        return both

    def _range(self, track: int, first: int | None, last: int | None, video: int) -> Ids:
        frames = self._store.columns.table(self._track(track, video), ["frame"])
        return self._in_range(frames, track, first, last).index.to_numpy(np.int64)

    def _new_track(self, video: int) -> int:
        return int(self._catalog.next_track_ids()[video])
