"""The one place where a label file's bytes become text."""

import codecs
import os

from cropdeck.labels.limits import check_file_size

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
HEAD_BYTES = 16_384
SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}


def read_text(path: str | os.PathLike[str]) -> str:
    """The file's text with `\\n` line ends and no byte-order marks, whichever editor saved it."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each of 100,000 files is slow)
        data = file.read(HEAD_BYTES)
        if len(data) == HEAD_BYTES:
            check_file_size(path, os.fstat(file.fileno()).st_size)
        data += file.readall()
    return _as_text(data)


def read_head(path: str | os.PathLike[str]) -> str:
    """The start of the text, which is enough to tell its format. The last line may be cut short."""
    with open(path, "rb") as file:  # noqa: PTH123
        return _as_text(file.read(HEAD_BYTES))


def _as_text(data: bytes) -> str:
    # Files joined end to end carry marks in the middle, and DOS tools close a file with Ctrl+Z.
    text = _decode(data).replace("\ufeff", "").removesuffix("\x1a")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def is_system_file(name: str) -> bool:
    """Whether an operating system or an editor left this file or folder, such as `._clip_1.txt`."""
    return name.startswith((".", "~$")) or name.lower() in SYSTEM_NAMES


def _decode(data: bytes) -> str:
    if data.startswith((b"\xff", b"\xfe", b"\0")):
        for mark, encoding in MARKS:
            if data.startswith(mark):
                return data.decode(encoding, "replace")
    if b"\0" in data:
        # Without a mark, UTF-16 shows as a zero in every other byte. Zeros in both are damage.
        even, odd = data[::2].count(0), data[1::2].count(0)
        if abs(even - odd) > len(data) / 4:
            return data.decode("utf-16-be" if even > odd else "utf-16-le", "replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")
