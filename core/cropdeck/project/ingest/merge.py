"""Join a new run's boxes to those that a video has, without losing anything that a person decided."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Ints, Mask
from cropdeck._util.notices import Notice, info, warning
from cropdeck._util.wording import counted
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.groups import group_numbers
from cropdeck.boxes.table import COMPUTED, NO_CLASS, NO_TRACK, XYXY, Origin, corners_of
from cropdeck.labels import Numbering
from cropdeck.project.saved.checked import is_ruled_out
from cropdeck.project.storage.decisions import Decided
from cropdeck.project.storage.records import ATTRIBUTE_FIELDS, FIELDS, NO_LABEL_FRAME, Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store
from cropdeck.tracks.motion import BASE
from cropdeck.tracks.ops import is_placed, neighbours
from cropdeck.tracks.overlap import match_boxes

# The overlap that is enough between boxes of one track, or of consecutive frames.
LOOSE_IOU = 0.25
# In labelled frames: how far a track is taken to reach past its ends, and the longest gap that it is followed across.
MAX_REACH, MAX_GAP = 2, 100
# A document: the ids that the last merge added, as a range.
NEW_BOXES = "new_boxes"
# If fewer of the boxes match than this, the two runs probably number their frames differently.
MIN_MATCHED = 0.5
# Writing and reading a box moves it by less than this.
COPY_PIXELS = 0.01
_DETAILS = {
    "updated": "{} took the new corners, and the confidence if there is one.",
    "filled": "{} that filled a gap gave way to a detection.",
    "decided": "{} that had been placed, moved or rejected stayed so.",
    "other_class": "{} kept the project's class, though the new labels give another.",
    "joined": "Of the new, {} joined a track.",
    "rejected": "Of the new, {} lay on a rejected object, and came in rejected.",
    "extra": "Of the new, {} lay on a checked frame, and came in rejected.",
    "lacking": "{} that the new labels lack stayed.",
}


class MergePlan(NamedTuple):
    """How each new box relates to the old ones.

    `match` is the row of the old box that it replaces, or NO_ROW. `guide` is the row of an old box of the same object,
    on any frame, whose track, class and rejection an added box takes. `track` is for the boxes that are added, and for
    those whose match has none.
    """

    match: Ints
    guide: Ints
    track: Ints
    rejected: Mask


def plan_merge(old: pd.DataFrame, new: pd.DataFrame) -> MergePlan:
    """Relate new boxes to `old`: a video's boxes, rejected ones too, with BASE and `identity`. It is not empty."""
    return _Merge(old, new).plan()


class _Merge:
    def __init__(self, old: pd.DataFrame, new: pd.DataFrame) -> None:
        self._old, self._new = old, new
        self._frames, self._corners, self._runs = new["frame"].to_numpy(), corners_of(new), new["track"].to_numpy()
        self._old_frames, self._old_corners = old["frame"].to_numpy(), corners_of(old)
        self._old_tracks, self._is_rejected = old["track"].to_numpy(), old["rejected"].to_numpy()
        self._match, self._guide = np.full((2, len(new)), NO_ROW)
        steps = np.diff(np.unique(self._frames))
        self._stride = int(np.median(steps)) if len(steps) else 1

    def plan(self) -> MergePlan:
        self._match_by_overlap()
        # A box that was rejected as a second box on a kept object does not make the object a rejected one.
        rejected, kept = np.flatnonzero(self._is_rejected), np.flatnonzero(~self._is_rejected)
        frames, corners = self._old_frames, self._old_corners
        doubled = match_boxes((frames[rejected], frames[kept]), (corners[rejected], corners[kept])) != NO_ROW
        self._doubles = rejected[doubled]
        self._follow(self._runs)
        self._guide_by_place()
        if (self._guide == NO_ROW).any():
            self._follow(np.where(self._runs == NO_TRACK, -2 - self._chains(), self._runs))
        self._match_within_tracks()
        is_rejected = (self._guide != NO_ROW) & self._is_rejected[self._guide]
        tracks = self._tracks(is_rejected)
        return MergePlan(self._match, self._guide, tracks, is_rejected)

    def _free_old(self) -> Ints:
        return np.flatnonzero(np.bincount(self._match + 1, minlength=len(self._old) + 1)[1:] == 0)

    def _match_by_overlap(self) -> None:
        """Match by the old boxes' corners, and then by BASE, which is where the detector had one that was corrected."""
        classes = self._new["class_id"].to_numpy(), self._old["class_id"].to_numpy()
        for corners in (self._old_corners, corners_of(self._old, BASE)):
            ours, theirs = np.flatnonzero(self._match == NO_ROW), self._free_old()
            theirs = theirs[np.argsort(self._is_rejected[theirs], kind="stable")]
            found = match_boxes(
                (self._frames[ours], self._old_frames[theirs]),
                (self._corners[ours], corners[theirs]),
                kinds=(classes[0][ours], classes[1][theirs]),
            )
            self._match[ours[found != NO_ROW]] = theirs[found[found != NO_ROW]]
        self._guide[:] = self._match

    def _follow(self, runs: Ints) -> None:
        """Give each box the guide of the nearest box in its run, preferring a kept one to a rejected one."""
        in_run = runs != NO_TRACK
        known = np.flatnonzero(in_run & (self._guide != NO_ROW) & ~np.isin(self._guide, self._doubles))
        rows = np.flatnonzero(in_run & (self._guide == NO_ROW))
        if not len(rows) or not len(known):
            return
        guides = np.append(self._guide[known], NO_ROW)
        found = neighbours(runs[rows], self._frames[rows], runs[known], self._frames[known])
        before, after, nearest = (guides[side] for side in found)
        for side in (before, after):
            nearest = np.where((side != NO_ROW) & self._is_rejected[nearest] & ~self._is_rejected[side], side, nearest)
        self._guide[rows] = nearest

    def _guide_by_place(self) -> None:
        """Find the boxes that lie where an old track would be: in one of its gaps, or just past an end."""
        rows = np.flatnonzero(self._guide == NO_ROW)
        tracked = np.flatnonzero(self._old_tracks != NO_TRACK)
        if not len(rows) or not len(tracked):
            return
        tracked = tracked[np.lexsort((self._old_frames[tracked], self._old_tracks[tracked]))]
        first, last = tracked[:-1], tracked[1:]
        gaps = self._old_frames[last] - self._old_frames[first]
        goes_on = (self._old_tracks[first] == self._old_tracks[last]) & (gaps <= MAX_GAP * self._stride)
        starts, ends = tracked[np.append(True, ~goes_on)], tracked[np.append(~goes_on, True)]
        reach, frames = MAX_REACH * self._stride + 1, self._old_frames
        low = np.concatenate([frames[first[goes_on]], frames[starts] - reach, frames[ends]])
        high = np.concatenate([frames[last[goes_on]], frames[starts], frames[ends] + reach])
        first, last = (np.concatenate([side[goes_on], starts, ends]) for side in (first, last))

        wanted = np.unique(self._frames[rows])
        begin = np.searchsorted(wanted, low, "right")
        counts = np.maximum(np.searchsorted(wanted, high) - begin, 0)
        span = np.repeat(np.arange(len(counts)), counts)
        at = wanted[np.arange(len(span)) + (begin - np.cumsum(counts) + counts)[span]]
        first, last, share = first[span], last[span], (at - low[span]) / (high - low)[span]
        places = self._old_corners[first] + share[:, None] * (self._old_corners[last] - self._old_corners[first])
        takes_last = np.where(
            self._is_rejected[first] == self._is_rejected[last], share > 0.5, ~self._is_rejected[last]
        )
        found = match_boxes((self._frames[rows], at), (self._corners[rows], places))
        self._guide[rows] = np.append(np.where(takes_last, last, first), NO_ROW)[found]

    def _chains(self) -> Ints:
        """A number for each run of new boxes that overlap from one labelled frame to the next."""
        frames, corners = self._frames, self._corners
        earlier = match_boxes((frames, frames + self._stride), (corners, corners), min_iou=LOOSE_IOU)
        first = np.where(earlier == NO_ROW, np.arange(len(frames)), earlier)
        while (first != (further := first[first])).any():
            first = further
        return first

    def _match_within_tracks(self) -> None:
        """Match guided boxes to their track's box with less overlap, and guide boxes to rejected ones they lie on."""
        rows, theirs = np.flatnonzero((self._match == NO_ROW) & (self._guide != NO_ROW)), self._free_old()
        theirs = theirs[self._old_tracks[theirs] != NO_TRACK]
        frames = np.concatenate([self._frames[rows], self._old_frames[theirs]])
        places = group_numbers(frames, self._old_tracks[np.concatenate([self._guide[rows], theirs])])
        corners = self._corners[rows], self._old_corners[theirs]
        found = match_boxes((places[: len(rows)], places[len(rows) :]), corners, min_iou=LOOSE_IOU)
        rows, found = rows[found != NO_ROW], theirs[found[found != NO_ROW]]
        self._match[rows] = self._guide[rows] = found

        rows, theirs = np.flatnonzero(self._match == NO_ROW), np.flatnonzero(self._is_rejected)
        rows = rows[(self._guide[rows] == NO_ROW) | self._is_rejected[self._guide[rows]]]
        corners = self._corners[rows], self._old_corners[theirs]
        found = match_boxes((self._frames[rows], self._old_frames[theirs]), corners)
        self._guide[rows[found != NO_ROW]] = theirs[found[found != NO_ROW]]

    def _tracks(self, is_rejected: Mask) -> Ints:
        """Each new box's track. A box that would be its object's second on a frame loses its guide."""
        tracks = np.where(self._guide == NO_ROW, NO_TRACK, self._old_tracks[self._guide])
        rows = np.flatnonzero((self._match == NO_ROW) & (tracks != NO_TRACK) & ~is_rejected)
        rows = rows[np.argsort(-iou(self._corners[rows], self._old_corners[self._guide[rows]]), kind="stable")]
        kept = np.flatnonzero(~self._is_rejected)
        identities = self._old["identity"].to_numpy()[np.concatenate([kept, self._guide[rows]])]
        places = pd.MultiIndex.from_arrays([identities, np.concatenate([self._old_frames[kept], self._frames[rows]])])
        second = rows[places.duplicated()[len(kept) :]]
        tracks[second], self._guide[second] = NO_TRACK, NO_ROW

        fresh = (tracks == NO_TRACK) & (self._runs != NO_TRACK) & ~is_rejected
        fresh &= ~self._new.duplicated(["track", "frame"]).to_numpy()
        tracks[fresh] = max(self._old_tracks.max(), 0) + 1 + pd.factorize(self._runs[fresh])[0]
        return tracks


def new_box_ids(store: Store) -> Ids:
    """The kept boxes that the last merge added."""
    with store.reading() as columns:
        ids, (first, stop) = columns.find(rejected=False), store.document(NEW_BOXES, (0, 0))
    return np.compress((ids >= first) & (ids < stop), ids)


class BoxMerger:
    """Merges any number of videos in one step."""

    def __init__(self, store: Store, step: Step) -> None:
        self._store, self._step, self._counts = store, step, Counter[str]()
        self._added: list[Ids] = []

    def merge(self, video: int, new: pd.DataFrame, numbering: Numbering | None = None) -> None:
        """`new` is a box table in the project's class ids. Give its `numbering` if it replaces another."""
        step, new = self._step, new.assign(video=video).drop(columns="identity", errors="ignore")
        old = step.columns.table(step.columns.find(video=video), FIELDS)
        if numbering:
            step.assign_table(_rebased(old, numbering))
        if old.empty or new.empty:
            self._added.append(step.add(new))
            self._counts.update(added=len(new), lacking=int((~old["rejected"]).sum()))
            return
        plan = plan_merge(old, new)
        is_matched = plan.match != NO_ROW
        self._update(old.iloc[plan.match[is_matched]], new[is_matched], plan.track[is_matched])
        lacking = ~old["rejected"].to_numpy() & (old["origin"].to_numpy() == Origin.DETECTED)
        lacking[plan.match[is_matched]] = False

        is_extra = ~is_matched & ~plan.rejected & is_ruled_out(self._store, new)
        new = new.assign(track=plan.track, rejected=plan.rejected | is_extra | new["rejected"].to_numpy())
        is_guided = ~is_matched & (plan.guide != NO_ROW)
        guides, guided = old.iloc[plan.guide[is_guided]], new[is_guided]
        is_tracked = guides["track"].to_numpy() != NO_TRACK
        inherits = _has_decided_class(guides) | (is_tracked & (guides["class_id"].to_numpy() != NO_CLASS))
        guided = guided.assign(
            class_id=np.where(inherits, guides["class_id"], guided["class_id"]),
            dismissed=guides["dismissed"].to_numpy(),
        )
        for slot, name in enumerate(ATTRIBUTE_FIELDS):
            guided[name] = _attribute(guides, guided, slot)
        self._added += [step.add(guided), step.add(new[~is_matched & ~is_guided])]
        self._counts.update(
            added=int((~is_matched).sum()),
            joined=int((is_tracked & ~guided["rejected"].to_numpy()).sum()),
            rejected=int(plan.rejected[is_guided].sum()),
            extra=int(is_extra.sum()),
            lacking=int(lacking.sum()),
        )

    def finish(self, name: str) -> list[Notice]:
        """Note which boxes are new, and report."""
        counts = self._counts
        if len(ids := np.concatenate(self._added)):
            self._step.documents[NEW_BOXES] = [int(ids.min()), int(ids.max()) + 1]
        elif counts["updated"] or counts["filled"]:
            self._step.documents[NEW_BOXES] = None
        details = [text.format(counted(counts[key], "box")) for key, text in _DETAILS.items() if counts[key]]
        new = f", and {counts['added']:,} came in new" if counts["added"] else ""
        summary = f"Merged {name}: {counted(counts['matched'], 'box')} matched{new}."
        notices = [info("labels_merged", " ".join([summary, *details, "Undo takes it all back."]))]
        if counts["matched"] < MIN_MATCHED * (counts["matched"] + min(counts["added"], counts["lacking"])):
            text = (
                f"Few boxes of {name} match the project's. If they are of the same objects, undo, and merge them again "
                "with their stride (--vid-stride) and offset (--frame-offset)."
            )
            notices.append(warning("few_matched", text))
        return notices

    def _update(self, old: pd.DataFrame, new: pd.DataFrame, tracks: Ints) -> None:
        """Bring matched boxes up to date, except in what a person decided. Row by row, `new` has the match of `old`."""
        step, ids, origins = self._step, old.index.to_numpy(), old["origin"].to_numpy()
        is_kept = ~old["rejected"].to_numpy()
        # A filled box that lies off its BASE carries a correction, and a detected one with this origin was smoothed.
        is_filled = np.isin(origins, COMPUTED)
        is_filled &= old["label_frame"].to_numpy() == NO_LABEL_FRAME
        is_filled &= np.isclose(corners_of(old), corners_of(old, BASE)).all(axis=1)
        follows = is_kept & ~is_placed(old) & (is_filled | (origins == Origin.DETECTED) | ~old["touched"].to_numpy())
        confidence, given = old["confidence"].to_numpy(), new["confidence"].to_numpy()
        # A box that comes back as it was written is no new detection, and nor is one from a table that says less.
        is_copy = np.isclose(corners_of(old), corners_of(new), rtol=0, atol=COPY_PIXELS).all(axis=1)
        is_copy &= np.isnan(given) | np.isclose(given, confidence)
        says_less = is_copy | (np.isnan(given).all() and not np.isnan(confidence).all())
        taken = new[XYXY].assign(
            **dict(zip(BASE, corners_of(new).T, strict=True)),
            confidence=np.where(np.isnan(given), confidence, given),
            origin=np.where(says_less, origins, new["origin"].to_numpy()),
        )
        is_replaced = is_filled & ~says_less
        step.assign_table(taken.set_axis(old.index)[follows])
        if "label_frame" in new:
            is_imported = (follows & (is_replaced | ~is_filled)) | (old["label_frame"].to_numpy() != NO_LABEL_FRAME)
            step.assign(ids[is_imported], label_frame=new["label_frame"].to_numpy()[is_imported])
        step.assign(ids[is_kept], track=tracks[is_kept])
        for slot, name in enumerate(ATTRIBUTE_FIELDS):
            if name in new:
                step.assign(ids, **{name: _attribute(old, new, slot)})
        classes, new_classes = old["class_id"].to_numpy(), new["class_id"].to_numpy()
        unlabelled = (classes == NO_CLASS) & ~_has_decided_class(old)
        step.assign(ids[unlabelled], class_id=new_classes[unlabelled])
        self._counts.update(
            matched=len(ids),
            updated=int((follows & ~is_replaced).sum()),
            filled=int((follows & is_replaced).sum()),
            decided=int((~follows).sum()),
            other_class=int((is_kept & ~unlabelled & (new_classes != NO_CLASS) & (new_classes != classes)).sum()),
        )


def _has_decided_class(boxes: pd.DataFrame) -> Mask:
    return np.asarray((boxes["decided"].to_numpy() & Decided.CLASS.value) > 0)


def _attribute(old: pd.DataFrame, new: pd.DataFrame, slot: int) -> Ints:
    """Row by row, the new value if there is one, unless a person chose the old."""
    values, given = old[ATTRIBUTE_FIELDS[slot]].to_numpy(), np.asarray(new.get(ATTRIBUTE_FIELDS[slot], 0))
    return np.where((given == 0) | (old["decided_attributes"].to_numpy() >> slot & 1), values, given)


def _rebased(boxes: pd.DataFrame, numbering: Numbering) -> pd.DataFrame:
    """The label frames that leave the imported boxes where they are. A box between labelled frames has none."""
    imported = boxes[boxes["label_frame"] != NO_LABEL_FRAME]
    label_frames, rest = np.divmod(imported["frame"].to_numpy() - numbering.frames(0), numbering.vid_stride)
    return pd.DataFrame({"label_frame": np.where(rest == 0, label_frames, NO_LABEL_FRAME)}, imported.index)
