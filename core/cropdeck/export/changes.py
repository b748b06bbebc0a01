"""What people have changed in a dataset since it was written: a new export must not undo that unasked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from cropdeck._util.atomic import file_sum, files_in
from cropdeck._util.paths import printable
from cropdeck._util.progress import Stage
from cropdeck._util.wording import counted, some_of
from cropdeck.errors import CropdeckError
from cropdeck.export.folder import SAMPLE_SUFFIXES, exported_paths, record_sums, recorded_sums
from cropdeck.export.metadata.manifest import in_portions
from cropdeck.export.resume import Ledger
from cropdeck.plan.plan import Plan
from cropdeck.plan.sample_names import CARD, COCO_FILES, CONTACT_SHEET, LABEL_CACHES, MANIFEST, SHARD_FILE
from cropdeck.plan.splits.settings import SPLITS

_BYTES_PER_REPORT = 1 << 23
_READ_FOLDERS = (*SPLITS, "valid", "images", "labels")
_AFTER_SHEET_S = 60


class ChangedFilesError(CropdeckError):
    """An export was refused for what it would undo. `changes` says what, without the cure."""

    def __init__(self, changes: str) -> None:
        super().__init__(f"{changes} Choose another folder, or add --overwrite (overwrite=True) to discard that work.")
        self.changes = changes


@dataclass(frozen=True)
class Changes:
    """Paths in the dataset. `strays` are its files in other places: moved, renamed or copied."""

    edited: list[str]
    strays: list[str]
    deleted: list[str]

    def refuse(self, out: Path, *, resume: bool) -> None:
        """Raise if there are changes. A resume makes deleted files again, so for it they are no change."""
        kinds = {"edited": self.edited, "moved or copied": self.strays, "deleted": [] if resume else self.deleted}
        found = [f"{counted(len(paths), 'file')} {how} ({some_of(paths)})" for how, paths in kinds.items() if paths]
        if found:
            raise ChangedFilesError(printable(f"Exporting again would undo changes in {out}: {'; '.join(found)}."))


def write_sums(
    out: Path, plan: Plan, ledger: Ledger, others: Iterable[str], known: Mapping[str, str], manifest: Path
) -> None:
    """Record each file's checksum and size.

    `others` are the files that are no samples, and are read unless their sums are `known`. `manifest` is a draft.
    """

    def lines() -> Iterator[str]:
        for some in () if plan.settings.is_sharded else in_portions(plan, ledger.made()):
            sums = ledger.checksums[some].tolist(), ledger.sizes[some].tolist()
            yield "".join(map("%08x %d %s\n".__mod__, zip(*sums, plan.paths(some), strict=True)))
        yield from (f"{found} {path}\n" for path in others if (found := known.get(path) or file_sum(out / path)))
        yield f"{file_sum(manifest)} {MANIFEST}\n"

    record_sums(out, lines())


def find_changes(out: Path) -> Changes:
    """Compare the folder with what its export recorded. Files that were only added are no changes."""
    if not (ours := {path for path in exported_paths(out) if path not in LABEL_CACHES}):
        return Changes([], [], [])
    ours.add(MANIFEST)
    present = set(files_in(out))
    if sums := recorded_sums(out):
        edited = _differing(out, sorted(ours & present), sums)
    else:
        edited = _written_late(out, sorted(ours & present)) if MANIFEST in present else []
    data = {path for path in ours if "/" in path or SHARD_FILE.fullmatch(path)}
    strays = _strays(out, sorted(present - ours), data, sums)
    # Deletions do not count if the manifest is gone, since an export made them, or if no sample is left at all.
    is_weeded = MANIFEST in present and data & present
    deleted = (data & sums.keys()) - present - set(strays.values()) if is_weeded else ()
    return Changes(edited, list(strays), sorted(deleted))


def _differing(out: Path, paths: list[str], sums: dict[str, str]) -> list[str]:
    stage, found, unreported = Stage("Checking the earlier dataset", len(paths), "file"), [], 0
    for number, path in enumerate(paths, 1):
        if (now := file_sum(out / path)) != sums.get(path):
            found.append(path)
        if (unreported := unreported + _size_in(now)) >= _BYTES_PER_REPORT:
            stage.advance(number - stage.done)
            unreported = 0
    return found


def _strays(out: Path, added: list[str], ours: set[str], sums: dict[str, str]) -> dict[str, str]:
    """Added files that a loader would read and that match one of ours by name or checksum, each with its match.

    A trainer's runs/ folder may have files of the same names, and is left alone.
    """
    if not added:
        return {}
    by_name, by_size = {path.rpartition("/")[2]: path for path in ours}, defaultdict[int, dict[str, str]](dict)
    for path in ours & sums.keys():
        if path.endswith(SAMPLE_SUFFIXES):
            by_size[_size_in(sums[path])][sums[path]] = path
    found, may_be_classes = {}, COCO_FILES["train"] not in ours
    for path in added:
        original = by_name.get(path.rpartition("/")[2])
        if not original and (as_large := by_size.get((out / path).lstat().st_size)):
            original = as_large.get(file_sum(out / path))
        is_any_folder_read = original and original.count("/") == 1 and may_be_classes
        if original and "/" in path and (is_any_folder_read or path.partition("/")[0] in _READ_FOLDERS):
            found[path] = original
    return found


def _written_late(out: Path, paths: list[str]) -> list[str]:
    """Find edits by their times, in a dataset without checksums.

    The export wrote only its card and its manifest after its contact sheet.
    """
    end = (out / (CONTACT_SHEET if CONTACT_SHEET in paths else MANIFEST)).lstat().st_mtime
    return [path for path in paths if (out / path).lstat().st_mtime > end + _AFTER_SHEET_S * (path in (CARD, MANIFEST))]


def _size_in(a_sum: str) -> int:
    return int(a_sum.partition(" ")[2] or 0)
