"""A finished export as one file, for download."""

import tempfile
import zipfile
from pathlib import Path

from cropdeck.errors import CropdeckError
from cropdeck.export.folder import claimed, explained_write_errors, exported_paths, is_export
from cropdeck.export.names import MANIFEST

_COMMENT = b"Cropdeck export"


def zip_dataset(out: Path, archive: Path) -> Path:
    """Zip the manifest and crops in `out`, and nothing else there. Only a zip made here is ever replaced."""
    incomplete = CropdeckError(f"{out} holds no finished export. Export again, then make the zip.")
    with explained_write_errors(archive):
        if not is_export(out):
            raise incomplete
        if archive.exists() and not _is_our_zip(archive):
            raise CropdeckError(f"{archive} exists, and Cropdeck did not make it. Move it, or choose another name.")
        archive.parent.mkdir(parents=True, exist_ok=True)
        with claimed(out), tempfile.TemporaryDirectory(dir=archive.parent, prefix=".cropdeck-zip-") as scratch:
            if not (out / MANIFEST).is_file():
                raise incomplete
            draft = Path(scratch, archive.name)
            with zipfile.ZipFile(draft, "w", strict_timestamps=False) as zipped:
                zipped.comment = _COMMENT
                zipped.write(out / MANIFEST, MANIFEST, zipfile.ZIP_DEFLATED)
                for path in exported_paths(out):
                    if (out / path).is_file() and not (out / path).is_symlink():
                        zipped.write(out / path, path)  # Images are compressed already.
            draft.replace(archive)
    return archive


def _is_our_zip(archive: Path) -> bool:
    try:
        with zipfile.ZipFile(archive) as zipped:
            return zipped.comment == _COMMENT
    except zipfile.BadZipFile:
        return False
