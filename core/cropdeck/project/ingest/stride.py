"""The stride and offset of a video's labels, which label files do not record.

When they change, an imported box goes where its label says, and a drawn box stays on its picture. A box that filled a
gap goes with the boxes around it, and a gap that changes its length is filled again.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Mask
from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.table import NO_TRACK, Origin
from cropdeck.errors import CropdeckError
from cropdeck.labels import Labels, Numbering
from cropdeck.project.catalog import VIDEOS, Catalog
from cropdeck.project.ingest.options import OpenOptions
from cropdeck.project.saved.checked import forget_marks
from cropdeck.project.storage.label_imports import LabelImport, label_import
from cropdeck.project.storage.records import NO_LABEL_FRAME, Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store
from cropdeck.tracks.motion import GEOMETRY, gap_boxes
from cropdeck.tracks.ops import PLACE, among, in_track_order, is_placed

CONFIRMED = "Confirm the stride"
_COLUMNS = [*PLACE, "class_id", "confidence", "origin", "rejected", "label_frame", *GEOMETRY]


class Stride(NamedTuple):
    """`has_stride` and `possible_stride` are as in LabelImport."""

    vid_stride: int
    frame_offset: int
    has_stride: bool
    possible_stride: int | None = None


def choose_strides(
    store: Store,
    catalog: Catalog,
    run: Mapping[int, Labels],
    video_ids: Iterable[int],
    options: OpenOptions,
    place: str,
) -> dict[int, Stride]:
    """The stride and offset of each video of one run, whose labels lie at `place`, or else in memory."""
    ends = {
        one: (int(labels.boxes["label_frame"].to_numpy().max(initial=0)) + 1, catalog.entry(one).frame_count)
        for one, labels in run.items()
    }
    records = {one: record for one in video_ids if place and (record := label_import(store, one))}
    strides, numberings = {}, {}
    for video_id, labels in run.items():
        earlier = [records[video_id]] if video_id in records else records.values()
        known = {
            found
            for record in earlier
            if (found := _inherited(record, labels, place, merge=bool(options.merge_labels)))
        }
        stride = max(known) if len({one[:2] for one in known}) == 1 else Stride(1, 0, has_stride=False)
        strides[video_id] = stride._replace(
            **options.numbering, has_stride=stride.has_stride or bool(options.vid_stride)
        )
        numberings[video_id] = dataclasses.replace(labels.numbering, frame_offset=strides[video_id].frame_offset)
    # A run has one stride, so its longest labels show how large that can be.
    largest = min((numberings[one].largest_stride(*ends[one]) for one in run), default=1)
    is_doubted = place and largest > 1 and any(numberings[one].needs_stride(*ends[one]) for one in run)
    return {
        video_id: (
            stride
            if options.vid_stride or stride.vid_stride <= max(largest, 1)
            else Stride(1, stride.frame_offset, has_stride=False)
        )._replace(possible_stride=largest if is_doubted else None)
        for video_id, stride in strides.items()
    }


def _inherited(record: LabelImport, labels: Labels, place: str, *, merge: bool) -> Stride | None:
    """The stride that earlier labels pass on: to the same files, or to a merged run of the same tool."""
    numbering, scheme = record.numbering, labels.numbering.scheme
    if numbering.scheme != scheme or not (record.place == place or (merge and scheme != "exact")):
        return None
    # A table may have been made from the project's own boxes, whose frames have the offset in them.
    offset = numbering.frame_offset if record.place == place or scheme == "ultralytics" else 0
    # A stride of 1 for labels that cover their video says nothing of labels that end early.
    return Stride(
        numbering.vid_stride, offset, numbering.vid_stride > 1 or bool(record.has_stride and record.possible_stride)
    )


def waiting_with(store: Store, video_id: int, video_ids: Iterable[int]) -> list[int]:
    """The video and, if it waits for a stride, the other videos of its run that wait too."""
    if not (own := label_import(store, video_id)) or not own.lacks_stride:
        return [video_id]
    return [
        one
        for one in video_ids
        if (other := label_import(store, one)) and other.lacks_stride and other.place == own.place
    ]


def stride_question(record: LabelImport) -> str:
    stride = record.possible_stride
    return (
        f"The labels look strided: they end early enough for a stride of {stride}. If the detector ran with "
        f"vid_stride={stride}, set the stride to {stride} (--vid-stride {stride}). If it saw every frame, confirm that "
        "with a stride of 1 (--vid-stride 1)."
    )


def require_strides(store: Store, catalog: Catalog, video_ids: Iterable[int]) -> None:
    """Refuse to export these videos' boxes while they may lie on the wrong frames."""
    records = {one: record for one in video_ids if (record := label_import(store, one)) and record.lacks_stride}
    if records:
        names = some_of([catalog.entry(video_id).name for video_id in records])
        raise CropdeckError(
            f"Nothing is exported until the stride of {names} is given, since the boxes may lie on the wrong frames. "
            f"{stride_question(records[min(records)])} In the page, that is under Labels; in Python, it is vid_stride=."
        )


def check_mergeable(name: str, old: LabelImport | None, new: LabelImport) -> None:
    """Refuse to merge while either side lacks its stride, since merged boxes can only be moved together."""
    if old and old.lacks_stride:
        if old.numbering != new.numbering or not new.possible_stride:
            raise CropdeckError(
                f"Nothing was merged, since the labels that {name} has need their stride first. {stride_question(old)}"
            )
    elif new.lacks_stride:
        raise CropdeckError(f"Nothing was merged, since {new.name} needs its stride. {stride_question(new)}")


def renumber(store: Store, video_id: int | Iterable[int] | None, numbering: dict[str, Any]) -> str | None:
    """Move the boxes, edits and all, to the frames that another stride or offset gives, and say what was done.

    It is one undo step for one video, several, or all (None). Returns None if nothing changes. The first stride that
    one video is given holds for the others of its run.
    """
    with store.step("Change the stride or offset", kind="import") as step:
        videos = store.document(VIDEOS, [])
        wanted = range(len(videos)) if video_id is None else video_id if isinstance(video_id, Iterable) else [video_id]
        if isinstance(video_id, int) and "vid_stride" in numbering:
            wanted = waiting_with(store, video_id, range(len(videos)))
        changed: dict[tuple[Numbering, Numbering], list[int]] = defaultdict(list)
        for one in wanted:
            known = label_import(store, one)
            if known is None or known.kind == "frames":
                continue
            new, has_stride = dataclasses.replace(known.numbering, **numbering), "vid_stride" in numbering
            if new == known.numbering and not (has_stride and known.lacks_stride):
                continue
            if new != known.numbering and known.frame_range:
                raise CropdeckError(
                    "Only the boxes between the file list's start and end were taken, so they cannot be moved. "
                    "Open the list again with its labels and the new stride and offset."
                )
            if new != known.numbering:
                changed[known.numbering, new].append(one)
            record = dataclasses.replace(known, numbering=new, has_stride=has_stride or known.has_stride)
            step.update_document(f"labels/{one}", record.to_json())
        rejected = sum(_move_boxes(step, store.columns.in_videos(ids), *pair) for pair, ids in changed.items())
        if rejected:
            step.label += f", and reject {counted(rejected, 'box')} that landed where their track has one of yours"
        if unchecked := forget_marks(step, {one for ids in changed.values() for one in ids}):
            step.label += f", and uncheck {counted(unchecked, 'frame')}"
        if not changed:
            step.label = CONFIRMED
    return step.label if step.changed else None


def _move_boxes(step: Step, ids: Ids, old: Numbering, new: Numbering) -> int:
    """Move boxes to a new numbering. Returns how many were rejected because their track has another where they land."""
    label_frames = step.columns["label_frame"][ids]
    if (label_frames != NO_LABEL_FRAME).all():
        step.assign(ids, frame=new.frames(label_frames))
        return 0
    boxes = in_track_order(step.columns.table(ids, _COLUMNS))
    frames, origins = boxes["frame"].to_numpy(), boxes["origin"].to_numpy()
    imported = boxes["label_frame"].to_numpy() != NO_LABEL_FRAME
    drawn = ~imported & np.isin(origins, (Origin.DRAWN, Origin.FOLLOWED))
    filled = ~imported & ~drawn

    # For each box, whether the nearest imported or drawn box of its track on either side moves: 1, 0 or NaN for none.
    is_end = ~filled & ~boxes["rejected"] & (boxes["track"] != NO_TRACK)
    ends = pd.Series(imported, boxes.index, float).where(is_end).groupby([boxes["video"], boxes["track"]])
    before, after = ends.ffill().to_numpy(), ends.bfill().to_numpy()
    stays = drawn | (filled & (np.fmax(before, after) == 0))
    stretched = (before + after == 1) | ((before + after == 2) & (old.vid_stride != new.vid_stride))
    stale = filled & stretched & (origins == Origin.INTERPOLATED) & ~boxes["rejected"].to_numpy()

    scaled = np.rint((frames - old.frames(0)) / old.vid_stride * new.vid_stride).astype(np.int64) + new.frames(0)
    scaled[imported] = new.frames(boxes["label_frame"][imported])
    boxes = boxes.assign(frame=np.where(stays, frames, scaled), old_frame=frames)
    step.assign(boxes.index.to_numpy(), frame=boxes["frame"].to_numpy())

    doubles = _doubles(boxes[~stale & ~boxes["rejected"]]).reindex(boxes.index, fill_value=False).to_numpy()
    dropped = stale | (doubles & filled & (origins == Origin.INTERPOLATED))
    step.assign(boxes.index[dropped].to_numpy(), present=False)
    step.assign(boxes.index[doubles & ~dropped].to_numpy(), rejected=True)
    _fill_again(step, boxes, stale, kept=~dropped & ~doubles & ~boxes["rejected"].to_numpy())
    return int((doubles & ~dropped).sum())


def _doubles(boxes: pd.DataFrame) -> "pd.Series[bool]":
    """Mark the boxes that share a frame with a better box of their track: drawn, then placed, then imported."""
    boxes = boxes[boxes["track"] != NO_TRACK]
    keys = boxes["label_frame"] == NO_LABEL_FRAME, ~is_placed(boxes), boxes["origin"] != Origin.DRAWN
    ranked = boxes.take(np.lexsort(keys))
    return ranked["old_frame"] != ranked.groupby(PLACE)["old_frame"].transform("first")


def _fill_again(step: Step, boxes: pd.DataFrame, stale: Mask, *, kept: Mask) -> None:
    """Interpolate again the gaps whose boxes went stale, except on frames where the track's box was rejected."""
    rows = np.flatnonzero(kept)
    following = np.searchsorted(rows, np.flatnonzero(stale))
    following = np.unique(following[(following > 0) & (following < len(rows))])
    if not len(following):
        return
    track = in_track_order(boxes[kept])
    # A gap is filled if it lies between the same two boxes as before, or on the path from one to the other.
    ends = np.sort([track.index.get_indexer(boxes.index[rows[side]]) for side in (following - 1, following)], axis=0)
    depth = np.bincount(ends[0], minlength=len(track)) - np.bincount(ends[1], minlength=len(track))
    starts_gap = np.cumsum(depth) > 0
    new = gap_boxes(track[starts_gap | np.roll(starts_gap, 1)], np.iinfo(np.int64).max)
    new = new[new.index.isin(track.index[starts_gap])]
    step.add_computed(new[~among(new, boxes[boxes["rejected"]])])
