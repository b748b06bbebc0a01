"""A finished export as a zip, for download."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from cropdeck._util.paths import is_export
from cropdeck.errors import CropdeckError
from cropdeck.export.folder import exported_folders, exported_paths
from cropdeck.plan.sample_names import LABEL_CACHES, MANIFEST
from cropdeck.plan.splits.record import SPLIT_RECORD

_CHUNK_BYTES = 1 << 20
_COMPRESSIBLE = (".csv", ".idx", ".json", ".md", ".txt")


def zip_chunks(out: Path) -> Iterator[bytes]:
    """The export in `out`, and nothing else there, zipped as it is read. With no export, the call itself fails.

    It takes no lock, which a paused download would hold for ever. If the export is replaced meanwhile, it fails
    before the zip has its end.
    """
    if not is_export(out) or not (version := _version(out)):
        raise CropdeckError(f"{out} holds no finished export. Export again, then make the zip.")
    return _chunks(out, version)


def _chunks(out: Path, version: tuple[int, int]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as zipped:
        for name in chain([MANIFEST, SPLIT_RECORD], exported_paths(out)):
            if name in LABEL_CACHES or (out / name).is_symlink() or not (out / name).is_file():
                continue
            entry = zipfile.ZipInfo.from_file(out / name, name, strict_timestamps=False)
            entry.compress_type = zipfile.ZIP_DEFLATED if name.endswith(_COMPRESSIBLE) else zipfile.ZIP_STORED
            with (out / name).open("rb") as file, zipped.open(entry, "w") as member:
                while data := file.read(_CHUNK_BYTES):
                    member.write(data)
                    if len(pipe.held) >= _CHUNK_BYTES:
                        yield pipe.drain()
        # An empty folder keeps its class's number.
        folders = [folder for folder in exported_folders(out) if (out / folder).is_dir()]
        parents = {name.rpartition("/")[0] for name in chain(zipped.namelist(), folders)}
        for folder in sorted(set(folders) - parents):
            zipped.mkdir(folder, 0o755)
        if _version(out) != version:
            raise CropdeckError(f"The export in {out} was replaced while it was being zipped. Download it again.")
    yield pipe.drain()


def _version(out: Path) -> tuple[int, int] | None:
    """The manifest's inode and time, which change with every export."""
    with suppress(OSError):
        stat = (out / MANIFEST).stat()
        return stat.st_ino, stat.st_mtime_ns
    return None


class _Pipe(io.RawIOBase):
    """A buffer for the zip's bytes. It cannot seek, so zipfile never goes back to bytes that have been sent."""

    def __init__(self) -> None:
        self.held = bytearray()

    def write(self, data: Any) -> int:
        self.held += data
        return len(data)

    def drain(self) -> bytes:
        data, self.held = bytes(self.held), bytearray()
        return data
