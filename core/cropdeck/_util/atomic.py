"""Writing files safely: a file is whole or absent, other people's files stay, and a failure names its cure."""

import errno
import io
import os
import re
import secrets
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

from cropdeck.errors import CropdeckError

DRAFT_NAME = re.compile(r"\.cropdeck-\w+\.part")
_SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found", ".ipynb_checkpoints"}
_ACCESS_DENIED, _IN_USE = 5, (32, 33)  # Windows' error numbers.
_CHUNK_BYTES = 1 << 20
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


@contextmanager
def explained_write_errors(path: Path, *, if_disk_full: str = "") -> Iterator[None]:
    """Turn an OSError in the block into a CropdeckError about `path`. `if_disk_full` is a sentence to add then."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            why = f"the disk is full. Free some space or choose another folder, then export again. {if_disk_full}"
        elif locked := _open_elsewhere(error):
            why = f"{locked} is open in another program, such as Excel. Close it there, then export again."
        elif error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            why = "permission is denied. Choose a folder that you can write to, then export again."
        else:
            why = f"{error.strerror or error}. Choose another folder, then export again."
        raise CropdeckError(f"Cannot write to {path}: {why}".strip()) from error


def _open_elsewhere(error: OSError) -> str | None:
    """The file that another program holds on Windows. Replacing one is reported as "access denied"."""
    code = getattr(error, "winerror", None)
    is_locked = code in _IN_USE or (code == _ACCESS_DENIED and error.filename2)
    return str(error.filename2 or error.filename or "a file") if is_locked else None


def explained_export_errors(out: Path) -> AbstractContextManager[None]:
    return explained_write_errors(out, if_disk_full="With resume, a dataset keeps what is done.")


@contextmanager
def written_whole(path: Path, draft: Path | None = None) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only once it is complete and on the disk. Its folder must exist."""
    draft = draft or path.with_name(f".cropdeck-{secrets.token_hex(4)}.part")
    try:
        with new_file(draft) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def text_written_whole(path: Path, draft: Path | None = None) -> Iterator[TextIO]:
    """As `written_whole`, for UTF-8 text."""
    with written_whole(path, draft) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", errors="backslashreplace", newline="")
        yield text
        text.detach()


def new_file(path: Path) -> BinaryIO:
    """Create an empty file. Whatever is there is replaced, so a link is never written through."""
    return os.fdopen(_create(str(path)), "wb")


def write_files(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """As `new_file`, for many small files: with three system calls each, and no Path or file object."""
    prefix = f"{folder}{os.sep}"
    for name, data in files:
        descriptor = _create(prefix + name)
        try:
            while data:
                data = data[os.write(descriptor, data) :]
        finally:
            os.close(descriptor)


def sum_of(chunks: Iterable[bytes]) -> str:
    """The CRC-32 and size of a file that holds these."""
    checksum = size = 0
    for chunk in chunks:
        checksum, size = zlib.crc32(chunk, checksum), size + len(chunk)
    return f"{checksum:08x} {size}"


def file_sum(path: Path) -> str:
    """As `sum_of`, or an empty string for anything but a plain file."""
    if not path.exists() or not stat.S_ISREG((status := path.lstat()).st_mode):
        return ""
    with path.open("rb", buffering=0) as file:
        return sum_of(iter(lambda: file.read(min(_CHUNK_BYTES, status.st_size)), b""))


def check_folder(folder: Path, *, is_ours: bool) -> None:
    """Refuse a folder unless it is new, empty, or one that the caller knows Cropdeck to have written."""
    if folder.exists() and not folder.is_dir():
        raise CropdeckError(f"{folder} is a file. Choose a new or empty folder.")
    if folder.exists() and not is_ours and not all(is_clutter(entry.name) for entry in folder.iterdir()):
        raise CropdeckError(f"{folder} holds files that Cropdeck did not write. Choose a new or empty folder.")


def check_not_blocked(folder: Path, foreign: Iterable[str], wanted: Iterable[str]) -> None:
    """Refuse if one of the `foreign` files has a path that is `wanted`, in any case."""
    by_folded_name = {path.casefold(): path for path in foreign}
    for path in wanted if by_folded_name else ():
        if blocker := by_folded_name.get(path.casefold()):
            raise CropdeckError(
                f"{folder / blocker} is in the way, and Cropdeck did not put it there. "
                "Move it, or choose another folder."
            )


def files_in(folder: Path, prefix: str = "") -> Iterator[str]:
    """The relative path of everything but real folders and clutter. A link counts as a file and is not followed."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_clutter(entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from files_in(Path(entry.path), f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name


def remove_files(folder: Path, paths: Iterable[str]) -> None:
    """Delete files of ours, and the folders that this leaves empty: loaders refuse a class with no images."""
    parents = set()
    for path in paths:
        with suppress(FileNotFoundError, NotADirectoryError):
            (folder / path).unlink()
        while path := path.rpartition("/")[0]:
            parents.add(path)
    remove_folders(folder, parents)


def remove_folders(folder: Path, paths: Iterable[str]) -> None:
    """Delete those that are empty, children first."""
    for path in sorted(paths, reverse=True):
        with suppress(OSError):
            (folder / path).rmdir()


def is_clutter(name: str) -> bool:
    """Whether this is a system file or Cropdeck's unfinished work, with which a folder still counts as empty."""
    return name in _SYSTEM_FILES or name.startswith(".cropdeck-export.") or bool(DRAFT_NAME.fullmatch(name))


def _create(path: str) -> int:
    try:
        return os.open(path, _NEW_FILE, 0o666)
    except FileExistsError:
        Path(path).unlink()
        return os.open(path, _NEW_FILE, 0o666)
