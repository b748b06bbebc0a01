"""Find each video's boxes: in the labels that were given, in the source itself, or else as whole frames."""

import dataclasses
import functools
import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.access import check_allowed, confined_to
from cropdeck._util.paths import VIDEO_SUFFIXES, printable
from cropdeck._util.progress import tracked
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_CLASS, NO_TRACK, box_table, check_box_total
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.labels import ImportReport, Labels, LabelTarget, Numbering, read_labels, read_labels_for
from cropdeck.labels.pairing import valid_name
from cropdeck.labels.read import renumbered
from cropdeck.project.catalog import Catalog, stamp_of
from cropdeck.project.ingest.labels import Incoming, prepare
from cropdeck.project.ingest.options import OpenOptions
from cropdeck.project.ingest.stride import choose_strides
from cropdeck.project.storage.database import SUFFIX
from cropdeck.project.storage.label_imports import Kind, label_import
from cropdeck.project.storage.store import Store
from cropdeck.sources.source_video import SourceVideo
from cropdeck.sources.tar import unpacked_labels

LabelSource: TypeAlias = Path | pd.DataFrame | npt.NDArray[Any]
UNLABELLED_VIDEOS = "unlabelled_videos"
_NOT_LABELS = (".jpg", ".jpeg", ".png", SUFFIX, f"{SUFFIX}-journal", *VIDEO_SUFFIXES)


class LabelFinder:
    """Gathers `incoming` labels by video id. Files that have not changed since their import are not read."""

    def __init__(self, store: Store, catalog: Catalog, options: OpenOptions) -> None:
        self.incoming: dict[int, Incoming] = {}
        self.report = ImportReport()
        self.documents: dict[str, Any] = {}  # To be saved with them.
        self._store, self._catalog, self._options = store, catalog, options

    def read_given(
        self, source: LabelSource, video_ids: Sequence[int], others: Sequence[SourceVideo], *, again: bool
    ) -> None:
        """Read the labels that the user gave.

        `others` are videos of the source that are not in the project. They are paired too, so that no other video gets
        their labels.
        """
        name, place, signature = "the table", "", ""
        if isinstance(source, Path):
            name, place = source.resolve().name, self._catalog.relative(source.resolve())
        options = self._options_for(video_ids, place)
        if isinstance(source, Path):
            signature = _signature(signature_of(source), options)
        with self._store.reading():
            tried = self._store.document(UNLABELLED_VIDEOS, {})
        unlabelled = set(tried["videos"] if tried.get("signature") == signature and not again else ())
        usable = [one for one in video_ids if not self._catalog.problem(one)]
        if not usable:
            self.report.warn("labels_not_read", "The labels were not read, since none of their videos can be used.")
            return
        if signature and not again and all(one in unlabelled or self._is_current(one, signature) for one in usable):
            return

        # Lines of a file list that share a video share its labels.
        files: dict[object, list[int]] = {}
        for video_id in video_ids:
            entry = self._catalog.entry(video_id)
            if not (entry.is_images and self._catalog.problem(video_id)):
                files.setdefault(entry.place[:2], []).append(video_id)
        targets = list(self._catalog.label_targets(sharing[0] for sharing in files.values()).values())
        for video in others:
            if (file := (self._catalog.relative(video.path), video.member and video.member.name)) not in files:
                stem = PurePosixPath(video.name).name if video.is_images else PurePosixPath(video.name).stem
                targets.append(
                    LabelTarget(targets[0].width, targets[0].height, valid_name(stem), name=valid_name(video.name))
                )
                files[file] = []
        how = _how_to_read(options)
        by_target: Sequence[Labels | None]
        if len(targets) == 1:
            by_target = [read_labels(source, targets[0], **how)]
        else:
            paired = read_labels_for(source, targets, **how)
            by_target = paired.by_target
            self.report.notices += paired.report.notices
            self.report.reword(printable)
        run = {
            video_id: (labels, target)
            for sharing, labels, target in zip(files.values(), by_target, targets, strict=True)
            for video_id in sharing
            if labels and not self._catalog.problem(video_id)
        }
        self._take_run(run, video_ids, options, name=name, signature=signature, kind="given", place=place)
        without = [video_id for video_id in usable if video_id not in self.incoming]
        self.documents[UNLABELLED_VIDEOS] = {"signature": signature, "videos": without} if without else None

    def read_own(self, videos: Mapping[SourceVideo, int]) -> None:
        """Labels that lie with the images or in the shard. Bad ones are reported, and their video goes without."""
        files_of = functools.cache(signature_of)  # A shard holds the labels of many videos.
        with_labels = [(video, video_id) for video, video_id in videos.items() if video.label_members or video.labels]
        for video, video_id in tracked(with_labels, "Reading labels", "video") if with_labels else ():
            path = video.path if video.label_members else video.labels
            if path is None or not self._is_open_to(video_id, ("own", "frames")):
                continue
            try:
                options = self._options_for([video_id], place := self._catalog.relative(path))
                if not self._is_current(video_id, signature := _signature(files_of(path), options)):
                    target = self._catalog.label_target(video_id)
                    run = {video_id: (_read_own(video, path, target, _how_to_read(options)), target)}
                    self._take_run(
                        run, [video_id], options, name=path.name, signature=signature, kind="own", place=place
                    )
            except CancelledError:
                raise
            except CropdeckError as problem:
                self.report.warn("skipped", printable(f"Skipped the labels of {video.name}: {problem}"))

    def take_whole_frames(self, video_ids: Sequence[int]) -> None:
        """A box on every frame of each video that has no boxes, as one track of the video's label.

        Unrelated photos get no track, since a split would keep them all on one side.
        """
        from cropdeck.analysis.photos import are_photos  # OpenCV is slow to load.

        with self._store.reading() as columns:
            with_boxes = columns.videos_with()
        labels = sorted({entry.label for entry in self._catalog.present().values() if entry.label})
        # A list's labels are class ids already. Others are numbered in alphabetical order, as image loaders do.
        ids = {label: int(label) if label.isdecimal() and len(label) < 7 else n for n, label in enumerate(labels)}
        wanted = {}
        for video_id in video_ids:
            entry, known = self._catalog.entry(video_id), label_import(self._store, video_id)
            signature = f"{entry.label} {entry.frame_range}"
            if not self._is_open_to(video_id, ("frames",)) or (
                known.signature == signature if known else video_id in with_boxes
            ):
                continue
            wanted[video_id] = entry, signature, range(*entry.frame_range or (entry.frame_count,))
        check_box_total(sum(len(span) for _, _, span in wanted.values()))
        for video_id, (entry, signature, span) in wanted.items():
            frames = np.arange(span.start, span.stop)
            corners = np.zeros((len(frames), 4))
            corners[:, 2:] = (
                self._catalog.video(video_id).frame_sizes(frames) if entry.is_images else (entry.width, entry.height)
            )
            names = {ids[entry.label]: entry.label} if entry.label else {}
            track = NO_TRACK if entry.is_images and are_photos(self._catalog.video(video_id)) else 0
            boxes = box_table(frame=frames, xyxy=corners, track=track, class_id=next(iter(names), NO_CLASS))
            report = ImportReport()
            report.note("other", f"Took {counted(len(frames), 'whole frame')} as {entry.label or 'unlabelled'}.")
            whole = Labels(boxes, names, Numbering(), report)
            self.incoming[video_id] = prepare(whole, entry, name="whole frames", signature=signature, kind="frames")

    def _take_run(
        self,
        run: Mapping[int, tuple[Labels, LabelTarget]],
        video_ids: Sequence[int],
        options: OpenOptions,
        *,
        place: str,
        **facts: Any,
    ) -> None:
        """Choose the stride of labels that were read together, and queue them. `facts` go into their records."""
        read = {video_id: labels for video_id, (labels, _) in run.items()}
        facts |= {"place": place, "label_size": options.plain()["label_size"], "label_view": options.label_view}
        for video_id, stride in choose_strides(self._store, self._catalog, read, video_ids, options, place).items():
            is_settled = stride.has_stride or bool(stride.possible_stride)
            labels = renumbered(*run[video_id], stride.vid_stride, stride.frame_offset, is_settled=is_settled)
            self.incoming[video_id] = prepare(
                labels,
                self._catalog.entry(video_id),
                has_stride=stride.has_stride,
                possible_stride=stride.possible_stride,
                **facts,
            )

    def _options_for(self, video_ids: Sequence[int], place: str) -> OpenOptions:
        """The options, with the size and view that labels from this place were last read with as defaults."""
        records = (label_import(self._store, video_id) for video_id in video_ids)
        if not (known := next((one for one in records if one and place and one.place == place), None)):
            return self._options
        size, view = self._options.label_size or known.label_size, self._options.label_view or known.label_view
        return self._options.updated({"label_size": size, "label_view": view})

    def _is_open_to(self, video_id: int, kinds: tuple[Kind, ...]) -> bool:
        """Whether the video is usable, and has no labels but of these kinds."""
        known = label_import(self._store, video_id)
        has_others = video_id in self.incoming or (known is not None and known.kind not in kinds)
        return not has_others and not self._catalog.problem(video_id)

    def _is_current(self, video_id: int, signature: str) -> bool:
        known, frame_range = label_import(self._store, video_id), self._catalog.entry(video_id).frame_range
        if known is None or known.signature != signature:
            return False
        same_numbering = self._options.numbering.items() <= vars(known.numbering).items()
        return frame_range is None or (known.frame_range == list(frame_range) and same_numbering)


def _how_to_read(options: OpenOptions) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("columns", "box_form", "label_size", "label_view")}


def _signature(files: str, options: OpenOptions) -> str:
    plain = options.plain()
    given = (str(plain[name]) for name in ("encoding", "label_size", "label_view") if plain[name])
    return " ".join([files, str(plain["columns"]), str(options.box_form), *given])


def _read_own(video: SourceVideo, path: Path, target: LabelTarget, how: dict[str, Any]) -> Labels:
    if not video.label_members:
        return read_labels(path, target, **how)
    with unpacked_labels(video) as copy, confined_to(None):  # The copy lies in a temporary folder of its own.

        def in_shard(text: str) -> str:
            return text.replace(str(copy.parent), str(video.path))

        try:
            labels = read_labels(copy, target, **how)
        except CropdeckError as problem:
            raise type(problem)(in_shard(str(problem))) from None
    labels.report.reword(in_shard)
    return dataclasses.replace(labels, source=in_shard(labels.source))


def signature_of(path: Path) -> str:
    """A hash of the names, sizes and times of a file, or of the files under a folder. Refuses links that lead out."""
    check_allowed(path)
    digest = hashlib.sha256(os.fsencode(path.resolve()))
    if not path.is_dir():
        digest.update(stamp_of(path).encode())
    folders, seen = [path] * path.is_dir(), set()
    while folders:
        if (folder := folders.pop().resolve()) not in seen:
            seen.add(folder)
            files, children = _listing(folder)
            digest.update(os.fsencode("\0".join([str(folder), *sorted(files)] if files else [])))
            folders += sorted(children)
    return digest.hexdigest()


def _listing(folder: Path) -> tuple[list[str], list[Path]]:
    """A folder's files as text, and its subfolders. A Path for each of 100,000 files would be too slow."""
    files, children, descriptor = [], [], None
    try:
        # Through a descriptor, the system does not walk the folder's path again for each file.
        descriptor = os.open(folder, os.O_RDONLY) if os.scandir in os.supports_fd else None
        with os.scandir(folder if descriptor is None else descriptor) as entries:
            for entry in entries:
                name = entry.name
                if entry.is_symlink():
                    check_allowed(folder / name)
                if name[0] == ".":
                    continue
                if entry.is_dir():
                    children.append(folder / name)
                elif not name.endswith(_NOT_LABELS) and entry.is_file():
                    stat = entry.stat()
                    files.append(f"{name}/{stat.st_size}/{stat.st_mtime_ns}")
    except OSError as problem:  # The reader reports what it cannot read.
        files.append(f"/{problem.errno}")
    finally:
        if descriptor is not None:
            os.close(descriptor)
    return files, children
