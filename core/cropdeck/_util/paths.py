"""What file names mean, how they sort, and which are safe on Linux, macOS and Windows alike."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from cropdeck._util.names import is_name

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".3gp", ".ogv", ".mxf", ".dav"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"),
    *(".ivf", ".y4m"),
)
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".avif")

EXPORT_MARKER = ".cropdeck-export"
EXPORT_HEADING = "Cropdeck export, format 1. The next export into this folder deletes manifest.csv and these files:\n"

_FORBIDDEN = re.compile(r'[<>:"/\\|?*]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)
# Persian and emoji need their joiners, and Japanese its space.
_UNSEEN_LETTERS = "\u200c\u200d\u3000"
_DIGITS = re.compile(r"[0-9]+")


def data_folder() -> Path:
    """The folder for uploads, for records, and for projects that cannot lie beside their source."""
    import platformdirs  # Workers import this module, and must start quickly.

    return Path(os.environ.get("CROPDECK_DATA_DIR") or platformdirs.user_data_dir("cropdeck", appauthor=False))


def is_export(folder: Path) -> bool:
    """Whether Cropdeck exported a dataset into this folder, finished or not."""
    if not (folder / EXPORT_MARKER).is_file():
        return False
    with (folder / EXPORT_MARKER).open(encoding="utf-8", errors="replace") as marker:
        return marker.readline() == EXPORT_HEADING


def is_folder(entry: os.DirEntry[str]) -> bool:
    """`entry.is_dir()` raises for a loop of links."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112


def common_folder(files: Iterable[Path]) -> Path | None:
    """The deepest folder that holds them all, or None if they are on several of Windows' drives."""
    try:
        return Path(os.path.commonpath([file.parent for file in files]))
    except ValueError:
        return None


def safe_name(text: str, *, max_bytes: int = 200) -> str:
    """One visible path component that is as near to `text` as every system allows."""
    letters = unicodedata.normalize("NFC", text)  # macOS refuses a character that it does not know yet.
    name = "".join(letter if letter.isprintable() or letter in _UNSEEN_LETTERS else "_" for letter in letters)
    name = _FORBIDDEN.sub("_", name).encode()[:max_bytes].decode(errors="ignore").strip(". ")
    return f"_{name}" if not is_name(name) or _WINDOWS_DEVICE.match(name) else name


def printable(name: str) -> str:
    """A name as valid Unicode. A byte that is not UTF-8 becomes its escape, as in `caf\\xe9.mp4`."""
    return name.encode(errors="backslashreplace").decode().replace("\\udc", "\\x")


def natural_key(name: str) -> str:
    """A sort key that ignores case and puts clip2 before clip10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(32), name.casefold())
