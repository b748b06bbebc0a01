"""Give each video the best set of labels that names it, read that, and account for the other sets."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cropdeck._util.progress import tracked
from cropdeck._util.wording import counted, some_of
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.labels.class_ids import with_shared_class_ids
from cropdeck.labels.finding import BESIDE_LABELS, TABLE_RANK, Finder
from cropdeck.labels.formats import yolo
from cropdeck.labels.formats.registry import READABLE
from cropdeck.labels.frame_files import refuse_arrays
from cropdeck.labels.numbering import is_webcam, names_no_video, refuse_roboflow
from cropdeck.labels.pairing import LAYOUT_FOLDERS, Videos, parts_of, video_name
from cropdeck.labels.parsing.archive import LABEL_SUFFIXES
from cropdeck.labels.parsing.files import COMPRESSIONS, read_head, refuse_compressed
from cropdeck.labels.report import ImportReport
from cropdeck.labels.table.columns import ColumnsError
from cropdeck.labels.table.survey import layout_error
from cropdeck.labels.types import Labels, LabelSet, LabelTarget, PairedLabels

MAX_FILES_TRIED = 5


class _Offer(NamedTuple):
    """A set of labels for a video. The name inside the labels is surer than that of their file or folder."""

    labels: LabelSet
    is_by_place: bool = False


class _SeveralSetsError(CropdeckError):
    def __init__(self, source: Path, places: Sequence[Path]) -> None:
        super().__init__(f"{source} holds several sets of labels for one video: {some_of(places)}. Give one of these.")


def choose(source: Path, finder: Finder) -> PairedLabels:
    """Each video's labels. Among many videos, one whose labels cannot be read gets a warning, and the rest go on."""
    targets = finder.videos.targets
    offers, unclaimed = _offers(source, finder)
    if len(targets) == 1:
        paired = PairedLabels([_for_one(source, offers.get(0, []), unclaimed, targets[0])])
    else:
        paired = _for_many(source, offers, unclaimed, targets)
    if any(paired.by_target):
        return paired

    names = [name for names in finder.files.values() for name in names]
    if not finder.videos.has_images:
        refuse_roboflow(source, names)
    if shared := _shared_table(source, finder):
        return shared
    if unclaimed:
        raise CropdeckError(
            f"{source} has labels {_described(unclaimed)}, but none for the videos "
            f"{some_of([video_name(target) for target in targets])}. Name each file or folder after its video."
        )
    refuse_arrays(finder.files)
    for _, ending in COMPRESSIONS.values():
        for packed in sorted(source.glob(f"*{ending}")):
            refuse_compressed(packed)
    refuse_roboflow(source, names)
    if len(finder.tables) == 1 or not finder.videos.has_images:
        for path in finder.tables[:MAX_FILES_TRIED]:
            if error := _unknown_layout(path, finder):
                raise error
    if finder.videos.has_images and any(name.lower().endswith(".txt") for name in names):
        raise CropdeckError(f"{source} holds no labels for these images. A YOLO file has its image's name, with .txt.")
    raise CropdeckError(f"{source} holds no labels that Cropdeck can read. Give {READABLE}.")


def _offers(source: Path, finder: Finder) -> tuple[dict[int, list[_Offer]], list[LabelSet]]:
    """The sets that name each video, and those other than tables that name none."""
    videos = finder.videos
    offers: dict[int, list[_Offer]] = defaultdict(list)
    unclaimed, doubtful = [], []
    for labels in finder.sets:
        owner = videos.called(labels.video) if labels.has_full_name else labels.owner
        if owner is not None:
            offers[owner].append(_Offer(labels))
            continue
        # The name in the labels comes first; then the file's name, and its folders from the inside out.
        place, stated = _place_names(source, finder.archives.origin(labels.place)), parts_of(labels.video or "")
        paths = [stated if len(stated) > 1 else place + stated] if stated else []
        paths += [] if labels.binding else [place[:depth] for depth in range(len(place), 0, -1)]
        for count, path in enumerate(paths):
            if match := videos.find_video(path, _described([labels])):
                offers[match.video].append(_Offer(labels, is_by_place=count > 0 or not stated))
                if match.rivals and labels.video != videos.targets[match.video].name:
                    doubtful.append((labels, match))
                break
        else:
            if not _is_table(labels):
                unclaimed.append(labels)
    # a.txt is for a.mp4 rather than dogs/a.mp4 only if the latter has labels of its own.
    for labels, match in doubtful:
        if not offers.keys() >= set(match.rivals):
            raise videos.tie(_described([labels]), [match.video, *match.rivals])
    return offers, unclaimed


def _place_names(source: Path, place: Path) -> list[str]:
    """The names from the source's own down to the labels', without extensions and the folders of a layout."""
    top = source.absolute()
    while top.parent != top and (top.name.lower() in LAYOUT_FOLDERS or top.parent.name.lower() in ("gt", "det")):
        top = top.parent
    place = place.absolute()
    parts = place.relative_to(top.parent).parts if place.is_relative_to(top) else (place.name,)
    names = [part.rpartition(".")[0] if part.lower().endswith(LABEL_SUFFIXES) else part for part in parts]
    return [name for name in names if name.lower() not in LAYOUT_FOLDERS]


def _for_many(
    source: Path, offers: dict[int, list[_Offer]], unclaimed: list[LabelSet], targets: Sequence[LabelTarget]
) -> PairedLabels:
    paired = PairedLabels([None] * len(targets))
    failures = []
    for video in tracked(sorted(offers), "Reading labels", "video"):
        try:
            paired.by_target[video] = _read_best(source, offers[video], targets[video])
        except (_SeveralSetsError, CancelledError):
            raise
        except (CropdeckError, OSError) as problem:
            failures.append(problem)
            paired.report.warn("pairing", f"The labels of {video_name(targets[video])} were skipped. {problem}")
    if failures and not any(paired.by_target):
        raise failures[0]
    if unclaimed:
        count = counted(len(unclaimed), "set")
        paired.report.warn(
            "pairing", f"Left out {count} of labels that name none of the videos: {_described(unclaimed)}."
        )
    return paired


def _for_one(source: Path, offers: list[_Offer], unclaimed: list[LabelSet], target: LabelTarget) -> Labels | None:
    """A lone video also takes labels that name no video and, failing those, the only labels that there are."""
    labels = _read_best(source, offers, target)
    if labels is None and unclaimed:
        best = min(one.rank for one in unclaimed)
        rivals = [one for one in unclaimed if one.rank == best]
        videos = sorted({repr(one.video or "") for one in rivals})
        unnamed = [one for one in rivals if not one.binding]
        if len(videos) > 1 and target.stem is None:
            raise CropdeckError(
                f"{source} has labels for several videos: {some_of(videos)}. Give the video that you mean."
            )
        if len(videos) > 1 and not unnamed:
            raise CropdeckError(
                f"{source} has labels for {some_of(videos)}, but none for the video {target.stem!r}. "
                "Give this video's labels, or, if it was renamed, give it the name that its labels have."
            )
        labels = _read_best(source, [_Offer(one) for one in unnamed or rivals], target)
        unclaimed = [one for one in unclaimed if one not in (unnamed or rivals)]
    if labels and unclaimed:
        labels.report.note("pairing", f"Left out the labels {_described(unclaimed)}.")
    return labels


def _read_best(source: Path, offers: list[_Offer], target: LabelTarget) -> Labels | None:
    def order(offer: _Offer) -> tuple[int, bool, bool]:
        return offer.labels.rank, offer.labels.owner is None, offer.is_by_place

    for _, equals in groupby(sorted(offers, key=order), order):
        sets = [offer.labels for offer in equals]
        if len(sets) > 1 and sets[0].owner is None and not _is_table(sets[0]):
            if len({labels.place for labels in sets}) == 1 and sets[0].place.is_dir():  # as DeepStream's streams are
                raise CropdeckError(
                    f"{sets[0].place} has the files of {some_of([repr(labels.video) for labels in sets])}, and nothing "
                    "says which are this video's. Move each set into a folder named after its video."
                )
            raise _SeveralSetsError(source, [labels.place for labels in sets])
        if read := [(one, labels) for one in sets if (labels := one.read(target))]:
            labels = read[0][1] if len(read) == 1 else _merged(source, read)
            _check_name(read[0][0], labels, target)
            places = {offer.labels.place for offer in offers if not _is_table(offer.labels)}
            if others := sorted(places - {one.place for one in sets}):
                labels.report.note("pairing", f"Left out other labels for this video: {some_of(others)}.")
            return labels
    return None


def _merged(source: Path, read: list[tuple[LabelSet, Labels]]) -> Labels:
    """Join the splits of a dataset, which label different images of one folder. Refuse sets that overlap."""
    parts = [labels for labels in with_shared_class_ids([labels for _, labels in read]) if labels]
    boxes = pd.concat([labels.boxes for labels in parts], ignore_index=True)
    if read[0][0].owner is None or boxes["frame"].nunique() < sum(labels.boxes["frame"].nunique() for labels in parts):
        raise _SeveralSetsError(source, [one.place for one, _ in read])
    report = ImportReport([*dict.fromkeys(notice for labels in parts for notice in labels.report.notices)])
    names = {class_id: name for labels in parts for class_id, name in labels.class_names.items()}
    empty = tuple(frame for labels in parts for frame in labels.empty_frames)
    return dataclasses.replace(parts[0], boxes=boxes, class_names=names, report=report, empty_frames=empty)


def _check_name(chosen: LabelSet, labels: Labels, target: LabelTarget) -> None:
    """Warn if labels that name one video were put on another, and refuse them if they run past its end."""
    name, videos = chosen.video or "", Videos([target])
    if (
        target.stem is None
        or names_no_video(name)
        or any(map(videos.has_video, parts_of(name)[-1:]))
        or videos.called(name) == 0
    ):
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


def _shared_table(source: Path, finder: Finder) -> PairedLabels | None:
    """The one table that is not named after a video. It may have a column that names them."""
    read, unknown = {}, {}
    for path in finder.tables:
        try:
            if paired := finder.read_table(path, finder.videos):
                read[path] = paired
        except ColumnsError as problem:
            unknown[path] = problem
    if len(read) > 1:
        raise _SeveralSetsError(source, list(read))
    if not read and unknown:
        path, first_problem = next(iter(unknown.items()))
        is_one_file = len(finder.with_other_frames(path, finder.tables)) == 1
        raise first_problem if is_one_file else _unknown_layout(path, finder) or first_problem
    paired = next(iter(read.values()), None)
    if paired and unknown:
        paired.report.note("pairing", f"Left out files without columns for a box and its frame: {some_of([*unknown])}.")
    return paired


def _unknown_layout(path: Path, finder: Finder) -> ColumnsError | None:
    """The error that asks for the columns of a file that no reader took, if it has rows of numbers."""
    if len(paths := finder.with_other_frames(path, finder.tables)) > 1:
        return layout_error(paths, f"{path} and the files beside it have an unknown layout.", has_frames=True)
    problem = f"{path} holds no labels in a layout that Cropdeck knows."
    if yolo.has_rows(read_head(path)):
        problem += " If it has one frame's YOLO rows, name it like clip_1.txt."
    return layout_error(paths, problem, has_frames=False)


def _described(sets: Iterable[LabelSet]) -> str:
    return some_of([f"of {one.video!r} in {one.place}" if one.binding else f"in {one.place}" for one in sets])


def _is_table(labels: LabelSet) -> bool:
    return labels.rank % BESIDE_LABELS == TABLE_RANK
