"""Label files do not record their stride. Find the one in force, and hold back labels that may have another."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cropdeck._util.wording import some_of
from cropdeck.errors import CropdeckError
from cropdeck.labels import Labels
from cropdeck.project.catalog import Catalog
from cropdeck.project.ingest.options import OpenOptions
from cropdeck.project.storage.label_imports import LabelImport, label_import
from cropdeck.project.storage.store import Store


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
        one: (int(labels.boxes["label_frame"].max()) + 1, catalog.entry(one).frame_count) for one, labels in run.items()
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
    """What holds for the same files read again, or for another run of the same tool that is merged with them."""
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
    """The video and, if it lacks its stride, the others that lack the same one."""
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
    """Merged boxes can only be moved together, so a wrong stride of either side could not be put right afterwards."""
    if old and old.lacks_stride:
        if old.numbering != new.numbering or not new.possible_stride:
            raise CropdeckError(
                f"Nothing was merged, since the labels that {name} has need their stride first. {stride_question(old)}"
            )
    elif new.lacks_stride:
        raise CropdeckError(f"Nothing was merged, since {new.name} needs its stride. {stride_question(new)}")
