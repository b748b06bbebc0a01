"""Unpack the label files of a zip into a temporary folder, so that they are read as any others are."""

import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from cropdeck.errors import CropdeckError
from cropdeck.labels import limits
from cropdeck.labels.pairing import parts_of
from cropdeck.labels.parsing.files import is_system_file

LABEL_SUFFIXES = (".txt", ".xml", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet", ".npy", ".zip")
NOTE_SUFFIXES = (".names", ".yaml", ".yml", ".ini", ".labels")
ZIPPED_DOCUMENTS = (".xlsx", ".ods", ".npz")
MAX_NESTING = 2  # a zip of one zip for each video
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OverflowError)


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"PK\3\4", b"PK\5\6") and path.suffix.lower() not in ZIPPED_DOCUMENTS


class Archives:
    """The zips of one import. They share one limit on their size, and `close` removes what was unpacked."""

    def __init__(self) -> None:
        self._temporary: tempfile.TemporaryDirectory[str] | None = None
        self._origins: dict[Path, Path] = {}
        self._bytes = self._files = 0

    def unpack(self, path: Path) -> Path:
        """A folder with the archive's label files. Pictures and videos stay packed."""
        if self._depth(path) >= MAX_NESTING:
            raise CropdeckError(f"{path} is a zip in a zip in a zip. Unpack it, and give the folder.")
        self._temporary = self._temporary or tempfile.TemporaryDirectory(prefix="cropdeck-labels-")
        # Readers look for class names two folders up, which must not reach other people's temporary files.
        folder = Path(self._temporary.name, str(len(self._origins)), "zip", path.stem.strip(". ") or "labels")
        folder.mkdir(parents=True)
        self._origins[folder] = path
        try:
            with zipfile.ZipFile(path) as archive:
                members = [member for member in archive.infolist() if _is_wanted(member)]
                self._allow(path, members)
                for member in members:
                    _extract(archive, member, folder, path)
        except (*DAMAGE, OSError) as problem:
            raise CropdeckError(
                f"Cannot unpack {path}: {problem}. Download or export it again, or unpack it and give the folder."
            ) from None
        return folder

    def origin(self, path: Path) -> Path:
        """The path as the user knows it: labels.zip/gt/gt.txt for a file that was unpacked."""
        for folder in (path, *path.parents) if self._origins else ():
            if folder in self._origins:
                return self.origin(self._origins[folder]) / path.relative_to(folder)
        return path

    def reworded(self, message: str) -> str:
        """The message with archives' names in place of temporary folders."""
        for folder, archive in reversed(self._origins.items()):
            message = message.replace(str(folder), str(archive))
        return message

    def close(self) -> None:
        if self._temporary:
            self._temporary.cleanup()

    def _depth(self, path: Path) -> int:
        return next((1 + self._depth(self._origins[folder]) for folder in path.parents if folder in self._origins), 0)

    def _allow(self, path: Path, members: list[zipfile.ZipInfo]) -> None:
        """Refuse a zip that unpacks to too much. zipfile never reads more than the sizes that are checked here."""
        size = sum(member.file_size for member in members)
        self._bytes, self._files = self._bytes + size, self._files + len(members)
        swells = self._bytes > limits.SMALL_UNPACKED_BYTES and size > limits.MAX_EXPANSION * path.stat().st_size
        if swells or self._bytes > limits.MAX_UNPACKED_BYTES or self._files > limits.MAX_UNPACKED_FILES:
            raise CropdeckError(
                f"{path} would unpack to {size:,} bytes in {len(members):,} files. Cropdeck unpacks up to "
                f"{limits.MAX_UNPACKED_BYTES // limits.GIB} GiB, {limits.MAX_UNPACKED_FILES:,} files and "
                f"{limits.MAX_EXPANSION} times a zip's size. If you trust it, unpack it and give the folder."
            )


def _is_wanted(member: zipfile.ZipInfo) -> bool:
    is_label = member.filename.lower().endswith(LABEL_SUFFIXES + NOTE_SUFFIXES)
    return is_label and not any(is_system_file(part) and part != ".." for part in parts_of(member.filename))


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, folder: Path, path: Path) -> None:
    name = member.filename
    if not member.flag_bits & 0x800:  # macOS writes UTF-8 names without saying so
        spelled = name.encode("cp437", "replace").decode(errors="replace")
        name = name if "\ufffd" in spelled else spelled
    file = folder.joinpath(*parts_of(name))
    if ".." in parts_of(name) or not file.is_relative_to(folder):
        raise CropdeckError(f"{path} holds {name!r}, which lies outside the archive. Export it again.")
    if member.flag_bits & 1:
        raise CropdeckError(f"{path} has a password. Unpack it, and give the folder.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile puts no bound on what one block of these expands to.
        raise CropdeckError(f"{path} is packed with an unusual method. Unpack it, and give the folder.")
    file.parent.mkdir(parents=True, exist_ok=True)
    with archive.open(member) as packed, file.open("xb") as unpacked:
        shutil.copyfileobj(packed, unpacked)
