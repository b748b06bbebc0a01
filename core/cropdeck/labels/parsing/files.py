"""Read label files as bytes, text or JSON, within the limits, and the small side files that lie near them."""

import errno
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException

from cropdeck._util.access import is_allowed
from cropdeck._util.progress import Stage
from cropdeck._util.text import decode, read_text
from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import MAX_SIDE_FILE_BYTES, check_file_size

HEAD_BYTES = 16_384
FILES_PER_STEP = 500
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)
# An object, a list of lists, objects or strings, or a string that holds JSON. `[1, 2, 3, 4]` is a row of text.
JSON_START = re.compile(r'\s*(?:\{|\[\s*(?:[\[\]{"]|null)|"\[(?:\\n|\s)*[{\]])')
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
    """Uses a bare descriptor, because making a file object takes longer than reading a small file."""
    descriptor = os.open(path, _READ_FLAGS)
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
    """The start of the text, which is enough to tell its format. It is empty if the file cannot be read."""
    try:
        with path.open("rb") as file:
            return decode(file.read(HEAD_BYTES), str(path), is_head=True)
    except OSError:
        return ""  # The file's reader reports it.


def read_side_file(file: Path) -> str:
    """Read a file that the user did not name, such as data.yaml. Raises OSError if it is too large or out of bounds."""
    if not is_allowed(file):
        raise OSError(errno.EACCES, "it is outside the folders that this page may use (see --folder)", str(file))
    if file.stat().st_size > MAX_SIDE_FILE_BYTES:
        raise OSError(errno.EFBIG, f"it is over the limit of {MAX_SIDE_FILE_BYTES // 2**20} MiB", str(file))
    return read_text(file)


def read_sequence_info(file: Path) -> dict[str, str]:
    """The `key=value` lines of MOT's seqinfo.ini, with keys in lower case. Empty if there is no such file."""
    pairs = (line.partition("=") for line in (read_side_file(file) if file.is_file() else "").split("\n"))
    return {key.strip().lower(): value.strip() for key, _, value in pairs if value.strip()}


def is_json(text: str) -> bool:
    return bool(JSON_START.match(text))


def parse_json(source: object, text: str) -> Any:
    """The file's one value."""
    with _json_errors(source):
        return json.loads(text)


def parse_json_values(source: object, text: str) -> Iterator[tuple[int, Any]]:
    """Each value with the line on which it starts, for files that may hold several, as JSON Lines does."""
    decoder, value_start = json.JSONDecoder(), re.compile(r"\S")
    line, start, end = 1, 0, 0
    with _json_errors(source):
        while found := value_start.search(text, end):
            line, start = line + text.count("\n", start, found.start()), found.start()
            value, end = decoder.raw_decode(text, start)
            yield line, value


@contextmanager
def _json_errors(source: object) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as problem:
        raise CropdeckError(
            f"{source}:{problem.lineno} is not valid JSON, or is cut short ({problem.msg.lower()}). "
            "Correct that line, or write the file again."
        ) from None
    except (ValueError, RecursionError):
        raise CropdeckError(f"{source} has a number that is too long, or is nested too deeply to be labels.") from None


def read_texts(paths: Sequence[str], failures: list[str]) -> Iterator[str]:
    """Each file's text. One that cannot be read counts as empty, and gets a message in `failures`."""
    stage = Stage("Reading label files", len(paths), "file") if len(paths) > FILES_PER_STEP else None
    for count, path in enumerate(paths, 1):
        try:
            yield decode(read_bytes(path), path)
        except OSError as problem:
            failures.append(f"{path}: skipped, as it cannot be read: {problem.strerror}.")
            yield ""
        if stage and count % FILES_PER_STEP == 0:
            stage.advance(FILES_PER_STEP)


@contextmanager
def xml_errors(source: object) -> Iterator[None]:
    try:
        yield
    except DefusedXmlException:
        raise CropdeckError(f"{source} declares XML entities, which labels never need. Export it again.") from None
    except (ParseError, UnicodeError) as problem:
        raise CropdeckError(f"{source} is not valid XML, or it is cut short ({problem}). Export it again.") from None
