"""Find every set of labels in a file, a folder or a zip. The content decides the format, not the name."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from cropdeck._util.progress import Stage
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.labels.formats import yolo
from cropdeck.labels.formats.registry import READERS
from cropdeck.labels.matching.file_kinds import FileKinds, is_table_text, sample
from cropdeck.labels.matching.frame_files import LISTS, image_sets, video_sets
from cropdeck.labels.matching.names import frame_name
from cropdeck.labels.parsing.archive import LABEL_SUFFIXES, Archives, is_archive
from cropdeck.labels.parsing.files import LabelFile, is_system_file, size_of_file
from cropdeck.labels.parsing.rows import NoUsableRowsError
from cropdeck.labels.report import ImportReport
from cropdeck.labels.table.columns import Columns
from cropdeck.labels.table.reader import read_frame_tables, read_table
from cropdeck.labels.table.survey import FrameKind, frame_kind, layout_error
from cropdeck.labels.types import FrameFiles, Labels, LabelSet, LabelTarget, PairedLabels

# The names of the files in each folder.
Files = dict[Path, list[str]]

MAX_DEPTH = 8
FRAME_TABLES_RANK, TABLE_RANK = 1, 2
# A folder that has labels/ is taken to keep its labels there, so all that lies beside it ranks lower.
BESIDE_LABELS = 10


@dataclass
class Discovery:
    """`tables` are the files of no format of their own. `columns` or `box_form` says that all are tables."""

    targets: Sequence[LabelTarget]
    archives: Archives
    columns: Columns = None
    box_form: str | None = None
    sets: list[LabelSet] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    files: Files = field(default_factory=dict)

    def search(self, source: Path, rank: int = 0) -> None:
        """Add all that is in or under `source`."""
        source, files, ranks = list_files(source, self.archives, rank)
        self.files.update(files)
        texts = {folder: [name for name in names if name[-4:].lower() == ".txt"] for folder, names in files.items()}

        found = [] if self._tables_only else image_sets(source, texts, self.targets, self._read_texts)
        frames: Files = {}
        of_images: dict[str, Files] = defaultdict(dict)  # by ending
        of_frames: dict[str, Files] = defaultdict(dict)
        stage = Stage("Looking for labels", len(files), "folder")
        for folder, names in files.items() if len(found) < len(self.targets) else ():
            frames[folder], others = ([], names) if self._tables_only else self._kinds.yolo_and_others(folder, names)
            for suffix, alike in by_suffix(others).items():
                is_untried = self._tables_only or suffix != "txt"
                if is_untried and (taken := self._kinds.of_images(folder, alike)):
                    strays = [name for name in sorted({*alike} - {*taken}) if not self._has_own_format(folder / name)]
                    taken = of_images[suffix][folder] = taken + strays
                elif taken := self._kinds.of_frames(folder, alike):
                    strays = [name for name in alike if not frame_name(name.rpartition(".")[0], loosely=True)]
                    of_frames[suffix][folder] = taken + strays
                for name in sorted({*alike} - {*taken}):
                    self._add_file(folder / name, ranks[folder], alone=not source.is_dir())
                    stage.advance(0)
            stage.advance()
        found += video_sets(frames, self.targets, self._read_texts)
        tables = [
            one for some in of_images.values() for one in image_sets(source, some, self.targets, self._read_files)
        ]
        tables += [
            one for some in of_frames.values() for one in video_sets(some, self.targets, self._read_files, loosely=True)
        ]
        for sets, own_rank in ((found, 0), (tables, FRAME_TABLES_RANK)):
            self.sets += [dataclasses.replace(one, rank=ranks.get(one.place, rank) + own_rank) for one in sets]

    def main_table(self, source: Path) -> tuple[list[str], bool]:
        """The largest table under `source`, as one file or as a file a frame, and whether it is the latter."""
        _, files, ranks = list_files(source, self.archives)
        groups = [
            [folder / name for name in alike]
            for folder, names in files.items()
            for alike in by_suffix([name for name in names if name.lower() not in LISTS]).values()
        ]
        if not groups:
            return [], False
        paths = max(groups, key=lambda paths: (-ranks[paths[0].parent], sum(map(size_of_file, paths))))
        largest = max(paths, key=size_of_file)
        if largest.suffix.lower() in (".json", ".xml", ".zip") and self._has_own_format(largest):
            return [], False
        frames = self._kinds.maybe_frames(paths, largest)
        return list(map(str, frames or [largest])), bool(frames)

    def read_table(self, path: Path, targets: Sequence[LabelTarget]) -> PairedLabels | None:
        return read_table(path, targets, columns=self.columns, box_form=self.box_form)

    @property
    def _tables_only(self) -> bool:
        return bool(self.columns or self.box_form)

    @cached_property
    def _kinds(self) -> FileKinds:
        return FileKinds(self.targets, self._frame_kind)

    def _frame_kind(self, path: Path) -> FrameKind | None:
        return None if self._has_own_format(path) else frame_kind(path, self.columns, self.box_form)

    def _has_own_format(self, path: Path) -> bool:
        try:
            return is_archive(path) or (not self._tables_only and self._sets_in(LabelFile(path)) is not None)
        except CancelledError:
            raise
        except (CropdeckError, OSError):
            return True

    def _read_files(self, files: FrameFiles, target: LabelTarget, report: ImportReport) -> Labels:
        return read_frame_tables(files, target, report, columns=self.columns, box_form=self.box_form)

    def _read_texts(self, files: FrameFiles, target: LabelTarget, report: ImportReport) -> Labels:
        """Text with a file a frame is YOLO's, unless it shows another layout."""
        if target.images and is_table_text(sample(map(Path, files.paths))):
            return self._read_files(files, target, report)
        try:
            return yolo.read(files, target, report)
        except NoUsableRowsError as problem:
            raise layout_error(files.paths, str(problem), has_frames=True) or problem from None

    def _add_file(self, path: Path, rank: int, *, alone: bool) -> None:
        """A damaged file among others matters only if it turns out to be a video's labels."""
        try:
            if is_archive(path):
                self.search(path, rank)
                return
            found = None if self._tables_only else self._sets_in(LabelFile(path))
        except (CropdeckError, OSError) as problem:
            if alone or isinstance(problem, CancelledError):
                raise
            found = [LabelSet(path, partial(_fail, problem), rank=1)]
        if found is None and not alone and path.name == "labels.txt" and path.with_name("gt.txt").is_file():
            return  # MOT's class names
        if found is None:
            self.tables.append(path)
            found = [LabelSet(path, partial(self._read_as_table, path), rank=TABLE_RANK)]
        self.sets += [dataclasses.replace(labels, rank=labels.rank + rank) for labels in found]

    def _sets_in(self, file: LabelFile) -> list[LabelSet] | None:
        return next((sets for find in READERS if (sets := find(file, self.targets)) is not None), None)

    def _read_as_table(self, path: Path, target: LabelTarget) -> Labels | None:
        paired = self.read_table(path, [target])
        labels = paired.by_target[0] if paired else None
        if paired and labels:
            labels.report.notices += paired.report.notices
        return labels


def list_files(source: Path, archives: Archives, rank: int = 0) -> tuple[Path, Files, dict[Path, int]]:
    """The source, unpacked if it is a zip; its label files; and each folder's rank."""
    if source.is_file() and is_archive(source):
        source = archives.unpack(source)
    if not source.is_dir():
        return source, {source.parent: [source.name]}, {source.parent: rank}
    files: Files = {}
    ranks: dict[Path, int] = {}
    _walk(source, rank, MAX_DEPTH, files, ranks, set())
    return source, files, ranks


def by_suffix(names: list[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[name.rpartition(".")[2].lower()].append(name)
    return groups


def _walk(
    folder: Path, rank: int, depth: int, files: dict[Path, list[str]], ranks: dict[Path, int], seen: set[str]
) -> None:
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
