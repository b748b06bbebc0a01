"""Checked frames, which a person says are completely labelled, and frames on which a detection was rejected.

A check lapses while the filter shows what it hid then: a class, or a detection on that frame.
Sets of frames travel as ascending `picture_keys`.
"""

from collections import defaultdict
from collections.abc import Container, Iterable

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints, Mask
from cropdeck.boxes.groups import picture_keys, pictures_at
from cropdeck.boxes.table import FROM_DETECTOR, PLACED_BY_HAND, Origin
from cropdeck.plan.inputs import still_checked
from cropdeck.project.catalog import entries_of
from cropdeck.project.saved.classes import class_names_of
from cropdeck.project.saved.filtering import saved_filter, visible_ids
from cropdeck.project.saved.regions import is_ignored
from cropdeck.project.storage.decisions import Decided, is_decided
from cropdeck.project.storage.label_imports import label_import
from cropdeck.project.storage.records import BoxColumns, Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store

# A document: for "0,17", whether frame 17 of video 0 is checked. False overrules an empty label file.
# A text such as "2 5" means checked while the filter hid those classes.
CHECKED = "checked_frames"


def keys_of(columns: BoxColumns, ids: Ids) -> Ints:
    """The key of each box's frame."""
    return picture_keys(columns.table(ids, ["video", "frame"]))


def save_marks(step: Step, video: int, frames: Ints, *, checked: bool, hidden: set[int]) -> None:
    """Check or uncheck frames while the filter hides the classes `hidden`. What an earlier check saw still counts."""
    marks = step.document(CHECKED, {})
    fates = {old: checked and _mark(hidden & _unseen(old) if old else hidden) for old in {False, *marks.values()}}
    keys = (f"{video},{frame}" for frame in frames.tolist())
    step.update_document(CHECKED, {key: fates[marks.get(key, False)] for key in keys})


def marks_after_merge(step: Step, class_id: int, into_id: int) -> None:
    """Where a class was hidden at a check, the class that it is merged into now counts as hidden."""
    marks = step.document(CHECKED, {})
    fates = {old: _mark(_unseen(old) - {class_id} | {into_id}) for old in {*marks.values()} if class_id in _unseen(old)}
    if fates:
        step.documents[CHECKED] = {key: fates.get(old, old) for key, old in marks.items()}


def _mark(unseen: set[int]) -> bool | str:
    return " ".join(map(str, sorted(unseen))) or True


def _unseen(mark: bool | str) -> set[int]:
    return set(map(int, mark.split())) if isinstance(mark, str) else set()


def forget_marks(step: Step, videos: Container[int], *, but_for: Container[str] = ()) -> int:
    """Drop the marks of these videos, whose boxes are no longer those that the person saw.

    `but_for` has the `mark_keys` of those to keep. Returns how many frames are unchecked.
    """
    marks = step.document(CHECKED, {})
    kept = {key: mark for key, mark in marks.items() if int(key.partition(",")[0]) not in videos or key in but_for}
    if kept != marks:
        step.documents[CHECKED] = kept
    return sum(map(bool, marks.values())) - sum(map(bool, kept.values()))


def mark_keys(store: Store, *, checked: bool) -> list[str]:
    """The keys in CHECKED of the frames that a person checked, or of those that they unchecked."""
    with store.reading():
        return [key for key, mark in store.document(CHECKED, {}).items() if bool(mark) == checked]


def marked_frames(store: Store, *, checked: bool = True) -> Ints:
    """The frames that a person checked in this project, or unchecked. Some checks may have lapsed."""
    with store.reading():
        return _frames(store, mark_keys(store, checked=checked))


def unseen_classes(store: Store) -> dict[frozenset[int], Ints]:
    """The frames that were checked while the filter hid classes, by those classes."""
    with store.reading():
        keys = defaultdict(list)
        for key, mark in store.document(CHECKED, {}).items():
            if isinstance(mark, str):
                keys[mark].append(key)
        return {frozenset(_unseen(mark)): _frames(store, some) for mark, some in keys.items()}


def _frames(store: Store, keys: Iterable[str]) -> Ints:
    videos, frames = np.array([key.split(",") for key in keys], np.int64).reshape(-1, 2).T
    return real_frames(store, picture_keys({"video": videos, "frame": frames}))


def is_ruled_out(store: Store, new: pd.DataFrame) -> Mask:
    """Whether each new box lies on a frame that a person checked with its class in view."""
    keys = picture_keys(new)
    found = np.isin(keys, marked_frames(store))
    for classes, frames in unseen_classes(store).items():
        found &= ~(np.isin(keys, frames) & np.isin(new["class_id"], list(classes)))
    return found


def checked_frames(store: Store) -> Ints:
    """Those of `claimed_frames` whose check holds under the project's filter."""
    with store.reading() as columns:
        if not len(claimed := claimed_frames(store)):
            return claimed
        ids = np.flatnonzero(np.isin(columns["frame"], pictures_at(claimed)["frame"]))
        is_unseen = (columns["origin"][ids] == Origin.DETECTED) & ~is_decided(columns, ids, Decided.KEEPING)
        ids = visible_ids(store, ids[is_unseen & columns["present"][ids] & ~columns["rejected"][ids]])
        choice = saved_filter(store).class_choice(class_names_of(store))
        return still_checked(claimed, unseen_classes(store), choice, keys_of(columns, ids))


def claimed_frames(store: Store) -> Ints:
    """The marked frames, and those with an empty label file on which only a person has put boxes since."""
    with store.reading() as columns:
        if len(empty := store.cached("empty label files", lambda: _with_empty_files(store))):
            kept = columns.find(rejected=False)
            unseen = keys_of(columns, kept[~np.isin(columns["origin"][kept], PLACED_BY_HAND)])
            empty = empty[~np.isin(empty, unseen) & ~np.isin(empty, marked_frames(store, checked=False))]
        return np.union1d(marked_frames(store), empty)


def false_alarm_frames(store: Store) -> Ints:
    """The frames that have a rejected box of the detector's, outside the ignored regions."""
    with store.reading() as columns:
        ids = columns.find(rejected=True)
        ids = ids[~is_ignored(store, ids) & np.isin(columns["origin"][ids], FROM_DETECTOR)]
        return real_frames(store, keys_of(columns, ids))


def _with_empty_files(store: Store) -> Ints:
    keys = [np.zeros(0, np.int64)]
    for video in range(len(entries_of(store))):
        if (record := label_import(store, video)) and record.empty_frames:
            frames = record.numbering.frames(record.empty_frames)
            keys.append(picture_keys({"video": np.full(len(frames), video), "frame": frames}))
    return real_frames(store, np.concatenate(keys))


def real_frames(store: Store, keys: Ints) -> Ints:
    """The distinct keys, less those of removed videos and those that a wrong stride or offset puts outside a video."""
    spans = [(0, 0) if one.removed else one.frame_range or (0, one.frame_count) for one in entries_of(store)]
    places = pictures_at(keys := np.unique(keys[keys >= 0]))
    first, stop = np.array(spans, np.int64).reshape(-1, 2)[places["video"]].T
    return np.compress((places["frame"] >= first) & (places["frame"] < stop), keys)
