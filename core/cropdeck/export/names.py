"""File and folder names that are safe, and distinct, on Linux, macOS and Windows alike."""

import re
import unicodedata
from collections.abc import Iterable

from cropdeck.boxes import ClassNames, class_label

MANIFEST = "manifest.csv"

_FORBIDDEN = re.compile(r'[<>:"/\\|?*]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)
_LONGEST_BYTES = 80


def safe_name(text: str) -> str:
    """One visible path component that is as near to `text` as every system allows."""
    name = "".join(letter if letter.isprintable() else "_" for letter in unicodedata.normalize("NFC", text))
    name = _FORBIDDEN.sub("_", name).encode()[:_LONGEST_BYTES].decode(errors="ignore").strip(". ")
    # A name that starts like a formula would be escaped in the manifest, and no longer match its file.
    return f"_{name}" if not name or name[0] in "=+-@" or _WINDOWS_DEVICE.match(name) else name


def class_folders(class_ids: Iterable[int], class_names: ClassNames) -> dict[int, str]:
    """A folder of its own for each class. Where two would share one, the later class gets its id appended."""
    # Every named class takes part, so that a folder's name doesn't depend on which boxes are exported.
    labels = {class_id: class_label(class_id, class_names) for class_id in {*class_ids, *class_names}}
    folders, taken = {}, {MANIFEST}
    # Classes that can keep their exact name choose first.
    for class_id in sorted(labels, key=lambda class_id: (safe_name(labels[class_id]) != labels[class_id], class_id)):
        folder = safe_name(labels[class_id])
        while folder.upper().casefold() in taken:
            folder += f"_{class_id}"
        taken.add(folder.upper().casefold())
        folders[class_id] = folder
    return folders
