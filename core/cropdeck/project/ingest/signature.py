"""Tell, without reading them, that label files are the ones from last time."""

import hashlib
import os
from pathlib import Path

from cropdeck._util.access import check_allowed
from cropdeck._util.paths import VIDEO_SUFFIXES
from cropdeck.project.catalog import stamp_of
from cropdeck.project.storage.database import SUFFIX

_NOT_LABELS = (".jpg", ".jpeg", ".png", SUFFIX, f"{SUFFIX}-journal", *VIDEO_SUFFIXES)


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
    """Plain strings throughout: a Path for each of 100,000 files takes longer than the disk does."""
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
