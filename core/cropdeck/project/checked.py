"""Checked frames, which a person says are completely labelled, and frames on which a detection was rejected.

Sets of frames travel as ascending `picture_keys`.
"""

from collections.abc import Container

import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck.boxes.table import PLACED_BY_HAND, Origin
from cropdeck.project.catalog import entries_of
from cropdeck.project.regions import is_ignored
from cropdeck.project.storage.label_imports import label_import
from cropdeck.project.storage.records import BoxColumns, Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store
from cropdeck.repair.scene import picture_keys, pictures_at

# A document: for "0,17", whether frame 17 of video 0 is checked. False overrules an empty label file.
CHECKED = "checked_frames"


def keys_of(columns: BoxColumns, ids: Ids) -> Ints:
    """The key of each box's frame."""
    return picture_keys(columns.table(ids, ["video", "frame"]))


def save_marks(store: Store, step: Step, video: int, frames: Ints, *, checked: bool) -> None:
    marks = {f"{video},{frame}": checked for frame in frames.tolist()}
    step.documents[CHECKED] = step.documents.get(CHECKED, store.document(CHECKED, {})) | marks


def forget_marks(store: Store, step: Step, videos: Container[int]) -> int:
    """For videos whose boxes are no longer those that the person saw. Returns how many frames were checked."""
    marks = store.document(CHECKED, {})
    kept = {key: value for key, value in marks.items() if int(key.partition(",")[0]) not in videos}
    if kept != marks:
        step.documents[CHECKED] = kept
    return int(sum(marks.values()) - sum(kept.values()))


def marked_frames(store: Store, *, checked: bool = True) -> Ints:
    """The frames that a person checked in this project, or unchecked."""
    with store.reading():
        marks = [key.split(",") for key, value in store.document(CHECKED, {}).items() if value == checked]
        videos, frames = np.array(marks, np.int64).reshape(-1, 2).T
        return real_frames(store, picture_keys({"video": videos, "frame": frames}))


def checked_frames(store: Store) -> Ints:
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
        ids = ids[~is_ignored(store, ids) & np.isin(columns["origin"][ids], (Origin.DETECTED, Origin.EDITED))]
        return real_frames(store, keys_of(columns, ids))


def _with_empty_files(store: Store) -> Ints:
    keys = [np.zeros(0, np.int64)]
    for video in range(len(entries_of(store))):
        if (record := label_import(store, video)) and record.empty_frames:
            frames = record.numbering.frames(record.empty_frames)
            keys.append(picture_keys({"video": np.full(len(frames), video), "frame": frames}))
    return real_frames(store, np.concatenate(keys))


def real_frames(store: Store, keys: Ints) -> Ints:
    """Each once, less those of removed videos and those that a wrong stride or offset puts outside their video."""
    spans = [(0, 0) if one.removed else one.frame_range or (0, one.frame_count) for one in entries_of(store)]
    places = pictures_at(keys := np.unique(keys[keys >= 0]))
    first, stop = np.array(spans, np.int64).reshape(-1, 2)[places["video"]].T
    return np.compress((places["frame"] >= first) & (places["frame"] < stop), keys)
