"""Find the label files in a file, a folder or a zip, and recognise each one's format by its content."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

from cropdeck._util.progress import Stage
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.labels.formats import mot, yolo
from cropdeck.labels.formats.registry import READERS
from cropdeck.labels.frame_files import LISTS, FileNames, image_sets, video_sets
from cropdeck.labels.numbering import FrameName, frame_name, names_no_video
from cropdeck.labels.pairing import Videos
from cropdeck.labels.parsing.archive import LABEL_SUFFIXES, Archives, is_archive
from cropdeck.labels.parsing.files import LabelFile, is_system_file, read_head, size_of_file
from cropdeck.labels.parsing.rows import NoUsableRowsError
from cropdeck.labels.report import ImportReport
from cropdeck.labels.table.columns import Columns
from cropdeck.labels.table.reader import read_frame_tables, read_table
from cropdeck.labels.table.survey import FrameKind, frame_kind, is_table, layout_error
from cropdeck.labels.types import FrameFiles, Labels, LabelSet, LabelTarget, PairedLabels

MAX_DEPTH, FILES_SNIFFED = 8, 3
# Of several sets of labels for one video, the lowest rank is read. A format of its own has rank 0.
FRAME_TABLES_RANK, TABLE_RANK = 1, 2
BESIDE_LABELS = 10  # added for whatever lies beside a folder called labels


@dataclass
class Finder:
    """Gathers `sets` of labels. `tables` are the files that no format took, and `files` are all that were seen.

    With `columns` or `box_form`, every file is taken as a table.
    """

    videos: Videos
    archives: Archives
    columns: Columns = None
    box_form: str | None = None
    sets: list[LabelSet] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    files: FileNames = field(default_factory=dict)

    def search(self, source: Path, rank: int = 0) -> None:
        """Add all that is in or under `source`."""
        source, files, ranks = _list_files(source, self.archives, rank)
        self.files.update(files)

        def add(sets: list[LabelSet], own_rank: int) -> None:
            self.sets += [dataclasses.replace(one, rank=ranks.get(one.place, rank) + own_rank) for one in sets]

        texts = {folder: _by_suffix(names)["txt"] for folder, names in files.items() if not self._tables_only}
        add(of_images := image_sets(source, texts, self.videos, self._read_texts), 0)
        if len(of_images) == len(self.videos.targets):
            return
        yolo_files: FileNames = {}
        image_tables: dict[str, FileNames] = defaultdict(dict)  # by suffix
        frame_tables: dict[str, FileNames] = defaultdict(dict)
        stage = Stage("Looking for labels", len(files), "folder")
        for folder, names in files.items():
            for suffix, alike in _by_suffix(names).items():
                if may_be_yolo := suffix == "txt" and not self._tables_only:
                    yolo_files[folder], alike = self._split_texts(folder, alike)
                if not may_be_yolo and (taken := self._tables_of_images(folder, alike)):
                    image_tables[suffix][folder] = taken
                elif taken := self._tables_of_frames(folder, alike):
                    frame_tables[suffix][folder] = taken + [name for name in alike if not _numbered(name)]
                for name in sorted({*alike} - {*taken}):
                    self._add_file(folder / name, ranks[folder], alone=not source.is_dir())
                    stage.advance(0)
            stage.advance()
        add(video_sets(yolo_files, self.videos, self._read_texts), 0)
        for some in image_tables.values():
            add(image_sets(source, some, self.videos, self._read_tables), FRAME_TABLES_RANK)
        for some in frame_tables.values():
            add(video_sets(some, self.videos, self._read_tables, loosely=True), FRAME_TABLES_RANK)

    def main_table(self, source: Path) -> list[Path]:
        """The largest table under `source`: one file, or a file for each frame. Empty if there is none."""
        _, files, ranks = _list_files(source, self.archives)
        groups = [
            [folder / name for name in alike]
            for folder, names in files.items()
            for alike in _by_suffix([name for name in names if name.lower() not in LISTS]).values()
        ]
        if not groups:
            return []
        paths = max(groups, key=lambda paths: (-ranks[paths[0].parent], sum(map(size_of_file, paths))))
        largest = max(paths, key=size_of_file)
        if largest.suffix.lower() in (".json", ".xml", ".zip") and self._has_own_format(largest):
            return []
        return self.with_other_frames(largest, paths)

    def with_other_frames(self, path: Path, others: Iterable[Path]) -> list[Path]:
        """A file of unknown layout, with the others if their names and its content allow that each is one frame."""
        alike = [one for one in others if one.suffix == path.suffix]
        named = [one for one in alike if self.videos.has_image(one.stem) or _numbered(one.name)]
        if len(named) < 2 or any(self.videos.has_video(one.stem) for one in named) or _is_mot(path):
            return [path]
        return named if (kind := self._kind(path)) is None or kind.has_one_frame else [path]

    def read_table(self, path: Path, videos: Videos) -> PairedLabels | None:
        return read_table(path, videos, columns=self.columns, box_form=self.box_form)

    @property
    def _tables_only(self) -> bool:
        return bool(self.columns or self.box_form)

    def _split_texts(self, folder: Path, names: list[str]) -> tuple[list[str], list[str]]:
        """The text files for the YOLO reader, and the others. A name like cam_1.txt may be a frame or a whole video.

        Files without a number are in both lists, so that the YOLO reader can warn of them.
        """
        by_stem = _by_stem(names, loosely=False)
        unnumbered = by_stem.pop(None, [])
        frames, others = list(unnumbered), list(unnumbered)
        for stem, group in by_stem.items():
            paths = _first_filled(folder / name for name in group)
            is_video = len(group) == 1 or (not self.videos.has_video(stem or "") and self._names_video(group))
            is_other = any(map(_is_mot, paths)) or _is_table_text(paths, is_whole_video=is_video)
            (others if is_other else frames).extend(group)
        return frames, others

    def _tables_of_images(self, folder: Path, names: list[str]) -> list[str]:
        """All these files but those of other formats, if some are tables that are named like the images."""
        named = {name for name in names if self.videos.has_image(name.rpartition(".")[0])}
        if not self._kind_of_frames(folder, named):
            return []
        return [name for name in names if name in named or not self._has_own_format(folder / name)]

    def _tables_of_frames(self, folder: Path, names: list[str]) -> list[str]:
        """The files that are numbered tables of one frame each."""
        frames = []
        for stem, group in _by_stem(names, loosely=True).items():
            if stem is None or self._names_video(group) or not (kind := self._kind_of_frames(folder, group)):
                continue
            # A lone detections_2.csv is more likely a second run that lacks its frame numbers than frame 2.
            is_named_frame = (bool(stem) and names_no_video(stem)) or self.videos.has_video(stem)
            if len(group) > 1 or kind.is_drawn or (not kind.states_frame and (is_named_frame or kind.is_known)):
                frames += group
        return frames

    def _names_video(self, names: list[str]) -> bool:
        return any(self.videos.has_video(name.rpartition(".")[0]) for name in names)

    def _kind_of_frames(self, folder: Path, names: Iterable[str]) -> FrameKind | None:
        """The kind of the largest file that shows boxes, if it holds one frame."""
        largest = sorted((folder / name for name in names), key=size_of_file, reverse=True)[:FILES_SNIFFED]
        kind = next(filter(None, map(self._kind, largest)), None)
        return kind if kind and kind.has_one_frame else None

    def _kind(self, path: Path) -> FrameKind | None:
        return None if self._has_own_format(path) else frame_kind(path, self.columns, self.box_form)

    def _has_own_format(self, path: Path) -> bool:
        try:
            return is_archive(path) or self._sets_in(path) is not None
        except CancelledError:
            raise
        except (CropdeckError, OSError):
            return True

    def _sets_in(self, path: Path) -> list[LabelSet] | None:
        if self._tables_only:
            return None
        file = LabelFile(path)
        return next((sets for find in READERS if (sets := find(file, self.videos)) is not None), None)

    def _add_file(self, path: Path, rank: int, *, alone: bool) -> None:
        """A damaged file among others is an error only if it turns out to be a video's labels."""
        try:
            if is_archive(path):
                self.search(path, rank)
                return
            found = self._sets_in(path)
        except (CropdeckError, OSError) as problem:
            if alone or isinstance(problem, CancelledError):
                raise
            found = [LabelSet(path, partial(_fail, problem), rank=1)]
        if found is None and not alone and path.name == "labels.txt" and path.with_name("gt.txt").is_file():
            return  # MOT's class names
        if found is None:
            self.tables.append(path)
            found = [LabelSet(path, partial(self._read_own_table, path), rank=TABLE_RANK)]
        self.sets += [dataclasses.replace(labels, rank=labels.rank + rank) for labels in found]

    def _read_own_table(self, path: Path, target: LabelTarget) -> Labels | None:
        paired = self.read_table(path, Videos([target]))
        return paired.by_target[0] if paired else None

    def _read_tables(self, files: FrameFiles, target: LabelTarget, report: ImportReport) -> Labels:
        return read_frame_tables(files, target, report, columns=self.columns, box_form=self.box_form)

    def _read_texts(self, files: FrameFiles, target: LabelTarget, report: ImportReport) -> Labels:
        """Text with a file for each frame is YOLO's, unless it shows another layout."""
        if target.images and _is_table_text(_first_filled(map(Path, files.paths))):
            return self._read_tables(files, target, report)
        try:
            return yolo.read(files, target, report)
        except NoUsableRowsError as problem:
            raise layout_error(list(map(Path, files.paths)), str(problem), has_frames=True) or problem from None


def _numbered(file_name: str, *, loosely: bool = True) -> FrameName | None:
    return frame_name(file_name.rpartition(".")[0], loosely=loosely)


def _by_stem(names: list[str], *, loosely: bool) -> dict[str | None, list[str]]:
    """File names by what stands before their number, or under None if they have no number."""
    groups: dict[str | None, list[str]] = defaultdict(list)
    for name in names:
        groups[parts.stem if (parts := _numbered(name, loosely=loosely)) else None].append(name)
    return groups


def _first_filled(paths: Iterable[Path]) -> list[Path]:
    return list(islice(filter(size_of_file, paths), FILES_SNIFFED))


def _is_mot(path: Path) -> bool:
    return mot.recognises(read_head(path), named_like_a_frame=True)


def _is_table_text(paths: Sequence[Path], *, is_whole_video: bool = False) -> bool:
    """Whether these text files have a header or a known layout, and no YOLO rows."""
    has_yolo_rows = any(yolo.has_rows(read_head(path)) for path in paths)
    return not has_yolo_rows and any(is_table(path, is_whole_video=is_whole_video) for path in paths)


def _list_files(source: Path, archives: Archives, rank: int = 0) -> tuple[Path, FileNames, dict[Path, int]]:
    """The source, unpacked if it is a zip; its label files; and each folder's rank."""
    if source.is_file() and is_archive(source):
        source = archives.unpack(source)
    if not source.is_dir():
        return source, {source.parent: [source.name]}, {source.parent: rank}
    files: FileNames = {}
    ranks: dict[Path, int] = {}
    _walk(source, rank, MAX_DEPTH, files, ranks, set())
    return source, files, ranks


def _by_suffix(names: list[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[name.rpartition(".")[2].lower()].append(name)
    return groups


def _walk(folder: Path, rank: int, depth: int, files: FileNames, ranks: dict[Path, int], seen: set[str]) -> None:
    if (real := os.path.realpath(folder)) in seen:  # a link back to a folder above
        return
    seen.add(real)
    names, children = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_system_file(entry.name):
                continue
            if entry.is_dir():
                children.append(entry.name)
            # A pipe would never end. A broken link stays, so that it is reported.
            elif entry.name.lower().endswith(LABEL_SUFFIXES) and (entry.is_file() or not Path(entry).exists()):
                names.append(entry.name)
    beside = rank + BESIDE_LABELS * any(name.lower() == "labels" for name in children)
    files[folder], ranks[folder] = sorted(names), beside
    for child in sorted(children) if depth else []:
        if child.lower() != "crops":
            _walk(folder / child, rank if child.lower() == "labels" else beside, depth - 1, files, ranks, seen)


def _fail(problem: Exception, _: LabelTarget) -> Labels:
    raise problem
