"""Join a new run's boxes to those that a video has, without losing anything that a person decided."""

from collections import Counter

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints, Mask
from cropdeck._util.notices import Notice, info, warning
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_CLASS, NO_TRACK, XYXY, Origin, corners_of
from cropdeck.labels import Numbering
from cropdeck.project.ingest.merge_plan import plan_merge
from cropdeck.project.storage.decisions import Decided
from cropdeck.project.storage.records import ATTRIBUTE_FIELDS, FIELDS, NO_LABEL_FRAME, Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store
from cropdeck.tracks.motion import BASE
from cropdeck.tracks.ops import NO_ROW, is_placed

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
    "lacking": "{} that the new labels lack stayed.",
}


def new_box_ids(store: Store) -> Ids:
    """The kept boxes that the last merge added."""
    with store.reading() as columns:
        ids, (first, stop) = columns.find(rejected=False), store.document(NEW_BOXES, (0, 0))
    return np.compress((ids >= first) & (ids < stop), ids)


def detectors_of(store: Store, video: int) -> list[str]:
    """The runs of a detector that the video's boxes came from, in words."""
    return list(store.document(f"detectors/{video}", []))


def set_detectors(step: Step, video: int, runs: list[str]) -> None:
    step.documents[f"detectors/{video}"] = list(dict.fromkeys(runs)) or None


class BoxMerger:
    """Merges any number of videos in one step."""

    def __init__(self, step: Step) -> None:
        self._step, self._counts = step, Counter[str]()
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

        new = new.assign(track=plan.track, rejected=plan.rejected | new["rejected"].to_numpy())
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
        summary = f"Merged {name}: {counted(counts['matched'], 'box')} matched, and {counts['added']:,} came in new."
        notices = [info("labels_merged", " ".join([summary, *details, "Undo takes it all back."]))]
        if counts["matched"] < MIN_MATCHED * (counts["matched"] + min(counts["added"], counts["lacking"])):
            text = (
                f"Few boxes of {name} match the project's. If they are of the same objects, undo, and merge them again "
                "with their stride (--vid-stride) and offset (--frame-offset)."
            )
            notices.append(warning("few_matched", text))
        return notices

    def _update(self, old: pd.DataFrame, new: pd.DataFrame, tracks: Ints) -> None:
        """Row by row, `new` has the match of `old`."""
        step, ids, origins = self._step, old.index.to_numpy(), old["origin"].to_numpy()
        is_kept = ~old["rejected"].to_numpy()
        # A filled box that lies off its BASE carries a correction, and a detected one with this origin was smoothed.
        is_filled = np.isin(origins, (Origin.INTERPOLATED, Origin.FOLLOWED))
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
