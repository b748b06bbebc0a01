"""The output folder: who may write there, and which files in it are ours.

A marker file lists every crop before it is written. So after a cancel or a kill too, the next export knows exactly
what it may delete, and everything else in the folder is somebody else's.
"""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TextIO

from filelock import FileLock, Timeout

from cropdeck.errors import CropdeckError
from cropdeck.export.names import MANIFEST

MARKER = ".cropdeck-export"

_HEADING = "Cropdeck export, format 1. The next export into this folder deletes manifest.csv and these files:\n"
_LOCK = f"{MARKER}.lock"
_DRAFT = f"{MARKER}.part"
# What systems leave in a folder that people would call empty.
_CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found", ".ipynb_checkpoints", _LOCK, _DRAFT}


@contextmanager
def explained_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            why = "the disk is full. Free some space or choose another folder"
        elif error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            why = "permission is denied. Choose a folder that you can write to"
        else:
            why = f"{error.strerror or error}. Choose another folder"
        raise CropdeckError(f"Cannot write to {path}: {why}, then export again.") from error


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Have `out` to ourselves, provided that it is new, empty or an earlier export. The lock dies with the process."""
    with ExitStack() as held:
        with explained_write_errors(out):
            if out.exists() and not out.is_dir():
                raise CropdeckError(f"{out} is a file. Choose a new or empty folder.")
            if out.exists() and not is_export(out) and any(entry.name not in _CLUTTER for entry in out.iterdir()):
                raise CropdeckError(f"{out} holds files that Cropdeck did not export. Choose a new or empty folder.")
            out.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(FileLock(out / _LOCK, timeout=0))
            except Timeout:
                raise CropdeckError(f"Another export is using {out}. Wait for it, or choose another folder.") from None
        yield


def is_export(out: Path) -> bool:
    if not (out / MARKER).is_file():
        return False
    with (out / MARKER).open(encoding="utf-8", errors="replace") as marker:
        return marker.readline() == _HEADING


def exported_paths(out: Path) -> Iterator[str]:
    """The crops that the marker lists. Like any file it may have been altered, so none may lead out of the folder."""
    if not is_export(out):
        return
    is_inside: dict[str, bool] = {}
    with (out / MARKER).open(encoding="utf-8", errors="replace") as marker:
        marker.readline()
        for line in marker:
            path = line.removesuffix("\n")
            folder, _, name = path.rpartition("/")
            if "\0" in path or "\\" in path or ":" in path or not folder or not name.endswith((".jpg", ".png")):
                continue
            if folder not in is_inside:
                is_inside[folder] = out.resolve() in (out / folder).resolve().parents
            if is_inside[folder]:
                yield path


def make_room(out: Path, paths: Iterable[str], folders: Iterable[str]) -> list[str]:
    """Replace any earlier export with empty `folders`, and record `paths` as ours. Return the foreign files that stay.

    `paths` and `folders` are read more than once. Nothing is deleted if a foreign file is in the way.
    """
    with explained_write_errors(out):
        earlier = set(exported_paths(out))
        foreign = sorted(set(_files_in(out)) - earlier - {MANIFEST, MARKER})
        if foreign:
            by_folded_name = {path.casefold(): path for path in foreign}
            for path in chain(folders, paths):
                if blocker := by_folded_name.get(path.casefold()):
                    raise CropdeckError(
                        f"{out / blocker} is in the way, and Cropdeck did not put it there. "
                        "Move it, or choose another folder."
                    )
        # The manifest goes first, since it vouches for the crops.
        for path in chain([MANIFEST], earlier):
            with suppress(FileNotFoundError, NotADirectoryError):
                (out / path).unlink()
        for folder in {path.rpartition("/")[0] for path in earlier}:
            with suppress(OSError):  # It stays if somebody's files are in it.
                (out / folder).rmdir()
        with written_whole(out / MARKER) as marker:
            marker.write(_HEADING)
            marker.writelines(f"{path}\n" for path in paths)
        for folder in folders:
            (out / folder).mkdir(exist_ok=True)
    return foreign


@contextmanager
def written_whole(path: Path) -> Iterator[TextIO]:
    """A text file in a claimed folder, which takes its name only once it is complete."""
    draft = path.with_name(_DRAFT)
    with explained_write_errors(path):
        try:
            draft.unlink(missing_ok=True)
            with draft.open("x", encoding="utf-8", newline="") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _files_in(folder: Path, prefix: str = "") -> Iterator[str]:
    """Everything but real folders and clutter. A link counts as a file and is not followed."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name in _CLUTTER:
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _files_in(Path(entry.path), f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name
