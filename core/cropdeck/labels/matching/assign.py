"""From the sets that were found to each video's labels: choose, read, and account for the rest."""

import dataclasses
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import pandas as pd

from cropdeck._util.progress import tracked
from cropdeck._util.wording import counted, some_of
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.labels.class_ids import with_shared_class_ids
from cropdeck.labels.formats import yolo
from cropdeck.labels.formats.registry import READABLE
from cropdeck.labels.matching.discovery import BESIDE_LABELS, TABLE_RANK, Discovery
from cropdeck.labels.matching.frame_files import refuse_arrays
from cropdeck.labels.matching.names import frame_name, is_webcam, names_no_video, refuse_roboflow
from cropdeck.labels.matching.pairing import Claim, calls, claim, describe
from cropdeck.labels.matching.videos import video_name
from cropdeck.labels.parsing.files import COMPRESSIONS, read_head, refuse_compressed
from cropdeck.labels.report import ImportReport
from cropdeck.labels.table.survey import layout_error
from cropdeck.labels.table.unknown import ColumnsError
from cropdeck.labels.types import Labels, LabelSet, LabelTarget, PairedLabels

MAX_FILES_TRIED, MIN_FRAME_FILES = 5, 3
UNNAMED = 9  # less sure than any claim by name


def choose(source: Path, found: Discovery) -> PairedLabels:
    """Each target's labels. Among many videos, one whose labels cannot be read gets a warning and the rest go on."""
    targets = found.targets
    claims, unclaimed = claim(source, found.sets, targets, found.archives.origin)
    unclaimed = [labels for labels in unclaimed if not _is_table(labels)]
    if len(targets) == 1:
        if labels := _for_one(source, claims.get(0, []), unclaimed, found):
            return PairedLabels([labels])
    else:
        paired = _for_many(source, claims, unclaimed, targets)
        if any(paired.by_target):
            return paired

    names, has_images = [name for names in found.files.values() for name in names], any(one.images for one in targets)
    if not has_images:
        refuse_roboflow(source, names)
    if shared := _shared_table(source, found):
        return shared
    if unclaimed:
        raise CropdeckError(
            f"{source} has labels {some_of([describe(labels) for labels in unclaimed])}, but none for the videos "
            f"{some_of([video_name(target) for target in targets])}. Name each file or folder after its video."
        )
    refuse_arrays(found.files)
    for _, ending in COMPRESSIONS.values():
        for packed in sorted(source.glob(f"*{ending}")):
            refuse_compressed(packed)
    refuse_roboflow(source, names)
    if len(found.tables) == 1 or not has_images:
        _refuse_unknown_rows(found)
    if has_images and any(name.lower().endswith(".txt") for name in names):
        raise CropdeckError(f"{source} holds no labels for these images. A YOLO file has its image's name, with .txt.")
    raise CropdeckError(f"{source} holds no labels that Cropdeck can read. Give {READABLE}.")


def _for_many(
    source: Path, claims: dict[int, list[Claim]], unclaimed: list[LabelSet], targets: Sequence[LabelTarget]
) -> PairedLabels:
    paired = PairedLabels([None] * len(targets))
    failures = []
    for position, offers in tracked(sorted(claims.items()), "Reading labels", "video"):
        try:
            paired.by_target[position] = _read_best(source, offers, targets[position])
        except (_SeveralSetsError, CancelledError):
            raise
        except (CropdeckError, OSError) as problem:
            failures.append(problem)
            paired.report.warn("pairing", f"The labels of {video_name(targets[position])} were skipped. {problem}")
    if failures and not any(paired.by_target):
        raise failures[0]
    if unclaimed:
        paired.report.warn(
            "pairing",
            f"Left out {counted(len(unclaimed), 'set')} of labels that name none of the videos: "
            f"{some_of([describe(labels) for labels in unclaimed])}.",
        )
    return paired


def _for_one(source: Path, offers: list[Claim], unclaimed: list[LabelSet], found: Discovery) -> Labels | None:
    """A lone video also takes labels that name no video and, failing those, the only labels that there are."""
    (target,) = found.targets
    labels = _read_best(source, offers, target)
    if labels is None and unclaimed:
        best = min(labels.rank for labels in unclaimed)
        rivals = [labels for labels in unclaimed if labels.rank == best]
        videos = sorted({labels.video or "" for labels in rivals})
        unnamed = [labels for labels in rivals if not labels.binding]
        if len(videos) > 1 and not (unnamed and target.stem):
            names = some_of([repr(video) for video in videos])
            if target.stem is None:
                raise CropdeckError(f"{source} has labels for several videos: {names}. Give the video that you mean.")
            raise CropdeckError(
                f"{source} has labels for {names}, but none for the video {target.stem!r}. "
                "Give this video's labels, or, if it was renamed, give it the name that its labels have."
            )
        offers = [Claim(labels, UNNAMED) for labels in unnamed or rivals]
        labels = _read_best(source, offers, target)
    offered = {id(offer.labels) for offer in offers}
    if labels and (others := [describe(other) for other in unclaimed if id(other) not in offered]):
        labels.report.note("pairing", f"Left out the labels {some_of(others)}.")
    return labels


class _SeveralSetsError(CropdeckError):
    def __init__(self, source: Path, places: Sequence[Path]) -> None:
        super().__init__(f"{source} holds several sets of labels for one video: {some_of(places)}. Give one of these.")


def _read_best(source: Path, offers: list[Claim], target: LabelTarget) -> Labels | None:
    def order(offer: Claim) -> tuple[int, int]:
        return offer.labels.rank, offer.priority

    for _, equals in groupby(sorted(offers, key=order), order):
        sets = [offer.labels for offer in equals]
        if len(sets) > 1 and sets[0].owner is None and not _is_table(sets[0]):
            if len({labels.place for labels in sets}) == 1 and sets[0].place.is_dir():  # as DeepStream's streams do
                raise CropdeckError(
                    f"{sets[0].place} has the files of {some_of([repr(labels.video) for labels in sets])}, and nothing "
                    "says which are this video's. Move each set into a folder named after its video."
                )
            raise _SeveralSetsError(source, [labels.place for labels in sets])
        read = [(one, labels) for one in sets if (labels := one.read(target))]
        if not read:
            continue
        chosen, labels = read[0]
        if len(read) > 1:
            labels = _merged(source, read)
        _check_name(chosen, labels, target)
        places = {offer.labels.place for offer in offers if not _is_table(offer.labels)} - {one.place for one in sets}
        if places:
            labels.report.note("pairing", f"Left out other labels for this video: {some_of(sorted(places))}.")
        return labels
    return None


def _merged(source: Path, read: list[tuple[LabelSet, Labels]]) -> Labels:
    """The splits of a dataset label different images of one folder."""
    parts = [labels for labels in with_shared_class_ids([labels for _, labels in read]) if labels]
    boxes = pd.concat([labels.boxes for labels in parts], ignore_index=True)
    if read[0][0].owner is None or boxes["frame"].nunique() < sum(labels.boxes["frame"].nunique() for labels in parts):
        raise _SeveralSetsError(source, [one.place for one, _ in read])
    report = ImportReport(dict.fromkeys(notice for labels in parts for notice in labels.report.notices))
    names = {class_id: name for labels in parts for class_id, name in labels.class_names.items()}
    return dataclasses.replace(parts[0], boxes=boxes, class_names=names, report=report)


def _check_name(chosen: LabelSet, labels: Labels, target: LabelTarget) -> None:
    """Say so where labels that name one video were put on another."""
    name = chosen.video or ""
    if target.stem is None or names_no_video(name) or calls(chosen, target):
        return
    if is_webcam(name) and chosen.binding:
        labels.report.warn(
            "pairing",
            f"The files {name}_N.txt were taken as a webcam's labels. Check that {target.stem} is its recording.",
        )
        return
    if chosen.binding and target.frame_count is not None and (labels.boxes["frame"] >= target.frame_count).any():
        raise CropdeckError(
            f"{chosen.place} has labels for {name!r}, but none for the video {target.stem!r}, and they run past its "
            "end. Give this video's labels, or, if it was renamed, give it the name that its labels have."
        )
    labels.report.warn(
        "pairing",
        f"The labels are for {name!r}, and the video is {target.stem!r}. They were used as it has no others: "
        "check that the boxes fit the picture.",
    )


def _shared_table(source: Path, found: Discovery) -> PairedLabels | None:
    """The one table that is named after no video, and may have a column that names them."""
    read, unknown = [], []
    for path in found.tables:
        try:
            if paired := found.read_table(path, found.targets):
                read.append((path, paired))
        except ColumnsError as problem:
            if many := _in_many_files(path, found):
                raise many from None
            unknown.append((path, problem))
    if len(read) > 1:
        raise _SeveralSetsError(source, [path for path, _ in read])
    if unknown and not read:
        raise unknown[0][1]
    if unknown:
        files = some_of([path for path, _ in unknown])
        read[0][1].report.note("pairing", f"Left out files without columns for a box and its frame: {files}.")
    return read[0][1] if read else None


def _refuse_unknown_rows(found: Discovery) -> None:
    """Rows of numbers that no reader took may still be boxes."""
    for path in found.tables[:MAX_FILES_TRIED]:
        problem = f"{path} holds no labels in a layout that Cropdeck knows."
        if yolo.has_rows(read_head(path)):
            problem += " If it has one frame's YOLO rows, name it like clip_1.txt."
        if error := _in_many_files(path, found) or layout_error([str(path)], problem, has_frames=False):
            raise error


def _in_many_files(path: Path, found: Discovery) -> ColumnsError | None:
    """The error for an unknown layout with a file a frame, if this file is one of many numbered ones."""
    alike = [str(one) for one in found.tables if one.suffix == path.suffix and frame_name(one.stem, loosely=True)]
    if len(alike) < MIN_FRAME_FILES or str(path) not in alike:
        return None
    return layout_error(alike, f"{path} and the files beside it have an unknown layout.", has_frames=True)


def _is_table(labels: LabelSet) -> bool:
    return labels.rank % BESIDE_LABELS == TABLE_RANK
