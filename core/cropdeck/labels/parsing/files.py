"""Read label files within the limits, and the small side files that nobody named but that are looked for near them."""

import errno
import os
import re
from functools import cached_property
from pathlib import Path

from cropdeck._util.access import is_allowed
from cropdeck._util.text import decode, read_text
from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import MAX_SIDE_FILE_BYTES, check_file_size
from cropdeck.labels.parsing.lenient_json import is_json

HEAD_BYTES = 16_384
SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
# How each kind of packed file starts, and its usual ending.
COMPRESSIONS = {
    "gzip": (rb"\x1f\x8b", ".gz"),
    "bzip2": (rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)", ".bz2"),
    "xz": (rb"\xfd7zXZ\0", ".xz"),
    "Zstandard": (rb"\x28\xb5\x2f\xfd", ".zst"),
    "7-Zip": (rb"7z\xbc\xaf", ".7z"),
    "RAR": (rb"Rar!\x1a", ".rar"),
    "tar": (rb"(?s).{257}ustar(?:\0|  \0)", ".tar"),
}


def refuse_compressed(path: Path) -> None:
    if not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(512)
    for name, (magic, _) in COMPRESSIONS.items():
        if re.match(magic, start):
            raise CropdeckError(f"{path} is packed with {name}. Unpack it, and give the file or folder that it holds.")


def is_system_file(name: str) -> bool:
    """Whether an operating system or an editor left this file or folder, such as `._clip_1.txt`."""
    return name.startswith((".", "~$")) or name.lower() in SYSTEM_NAMES


def size_of_file(path: Path) -> int:
    """0 for one that cannot be read, which its reader will report."""
    try:
        return path.stat().st_size
    except OSError:
        return 0


def read_bytes(path: str | Path) -> bytes:
    """A Path or a file object for each of 100,000 small files would take longer than reading them."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        content = os.read(descriptor, HEAD_BYTES)
        if not (more := os.read(descriptor, 1)):
            return content
        check_file_size(path, os.fstat(descriptor).st_size)
        with os.fdopen(descriptor, "rb", buffering=0, closefd=False) as file:
            return content + more + file.readall()
    finally:
        os.close(descriptor)


class LabelFile:
    """A file whose format is not known yet. Its whole text is read only if a reader asks for it."""

    def __init__(self, path: Path) -> None:
        refuse_compressed(path)
        self.path, self.head = path, read_head(path).lstrip()

    @cached_property
    def text(self) -> str:
        return decode(read_bytes(self.path), str(self.path))

    def is_json_with(self, *keys: str) -> bool:
        """Whether it is JSON that has all these strings."""
        return is_json(self.head) and all(f'"{key}"' in self.text for key in keys)


def read_head(path: Path) -> str:
    """The start of the text, which is enough to tell its format. The last line may be cut short."""
    with path.open("rb") as file:
        return decode(file.read(HEAD_BYTES), str(path), is_head=True)


def read_side_file(file: Path) -> str:
    """A refusal is an OSError, as for any other file that cannot be read."""
    if not is_allowed(file):
        raise OSError(errno.EACCES, "it is outside the folders that this page may use (see --folder)", str(file))
    if file.stat().st_size > MAX_SIDE_FILE_BYTES:
        raise OSError(errno.EFBIG, f"it is over the limit of {MAX_SIDE_FILE_BYTES // 2**20} MiB", str(file))
    return read_text(file)


def read_sequence_info(file: Path) -> dict[str, str]:
    """The `key=value` lines of MOT's seqinfo.ini, with keys in lower case. Empty if there is no such file."""
    pairs = (line.partition("=") for line in (read_side_file(file) if file.is_file() else "").split("\n"))
    return {key.strip().lower(): value.strip() for key, _, value in pairs if value.strip()}
