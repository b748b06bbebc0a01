"""Put written labels in a file, a zip or a folder. Unasked, only a file that is as Cropdeck wrote it is replaced.

A folder keeps the digests of its files in a marker. A single file's digest is in the data folder, so that nothing is
left beside it.
"""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from cropdeck._util import atomic
from cropdeck._util.paths import data_folder
from cropdeck._util.wording import some_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.formats.writing import Files
from cropdeck.labels.parsing.files import is_system_file

MARKER = ".cropdeck-labels"


class OverwriteError(CropdeckError):
    """Writing would replace someone's work. The message's last line has the cures."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem}\nChoose another place, or go ahead with --overwrite (overwrite=True in Python).")


def protect(out: Path, inputs: Sequence[Path]) -> None:
    """Refuse an `out` that is one of the inputs, or a folder that holds one."""
    for given in inputs if out.exists() else ():
        if given.exists() and any(map(out.samefile, (given, *given.resolve().parents))):
            raise CropdeckError(
                f"{out} is or holds the input {given}, which would be overwritten. Choose another place."
            )


def was_written(path: Path) -> bool:
    """Whether Cropdeck wrote this file or the labels in this folder, even if they were corrected since."""
    path = path.resolve()
    for folder in (path, *path.parents[:2]):
        within = path.relative_to(folder).as_posix()
        if any(within in (".", name) or name.startswith(f"{within}/") for name in _listed(folder / MARKER)):
            return True
    return _recorded(path) is not None


def write_file(out: Path, text: str, *, overwrite: bool) -> None:
    if out.exists() and not out.is_file() and not out.is_dir():  # a pipe or a terminal
        out.write_bytes(_encoded(text))
    else:
        _replace(out, _encoded(text), overwrite=overwrite)


def write_zip(out: Path, files: Files, *, overwrite: bool) -> None:
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name, text in files.items():
            packed.writestr(_encoded(name).decode(), _encoded(text))
    _replace(out, content.getvalue(), overwrite=overwrite)


def write_folder(out: Path, files: Files, *, overwrite: bool) -> None:
    """Replace the files that the last write listed in its marker, and leave all others."""
    present = set(atomic.files_in(out)) if out.is_dir() else set()
    atomic.check_folder(out, is_ours=MARKER in present or all(map(is_system_file, present)))
    for name in files:
        if Path(name).anchor or ".." in Path(name).parts:
            raise CropdeckError(f"{name} would lie outside {out}. Rename the video, or write a .zip.")
    digests, earlier = {name: _digest(_encoded(text)) for name, text in files.items()}, _listed(out / MARKER)
    replaced = present & {*earlier, *files}
    folders = {PurePosixPath(parent) for parent in {name.rpartition("/")[0] for name in files}}
    wanted = [*files, *(str(one) for folder in folders for one in (folder, *folder.parents))]
    atomic.check_not_blocked(out, present - replaced, wanted)
    if not overwrite:
        changed = [name for name in replaced if _digest_of(out / name) not in (earlier.get(name), digests.get(name))]
        if changed:
            raise OverwriteError(
                f"{out} has files that were changed since Cropdeck wrote it: {some_of(sorted(changed))}."
            )
    atomic.remove_files(out, replaced)
    out.mkdir(parents=True, exist_ok=True)
    atomic.write_files(out, [(MARKER, json.dumps(digests).encode())])
    for folder in folders:
        (out / folder).mkdir(parents=True, exist_ok=True)
    atomic.write_files(out, ((name, _encoded(text)) for name, text in files.items()))


def _replace(out: Path, content: bytes, *, overwrite: bool) -> None:
    if out.is_dir():
        raise CropdeckError(f"{out} is a folder, and these labels are one file. Give a file name.")
    digest, recorded = _digest(content), _recorded(out)
    if not overwrite and out.exists() and out.stat().st_size and _digest_of(out) not in (recorded, digest):
        why = (
            "it was changed since Cropdeck wrote it"
            if recorded
            else "Cropdeck did not write it, as far as its records show"
        )
        raise OverwriteError(f"{out} would be overwritten, and {why}.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with atomic.written_whole(out.resolve()) as file:
        file.write(content)
    with suppress(OSError):  # Without a record, as in a read-only home, the next write asks first.
        _record_of(out).parent.mkdir(parents=True, exist_ok=True)
        _record_of(out).write_text(digest, encoding="ascii")


def _record_of(file: Path) -> Path:
    return data_folder() / "written" / _digest(os.fsencode(file.resolve()))


def _recorded(file: Path) -> str | None:
    with suppress(OSError, ValueError):
        return _record_of(file).read_text(encoding="ascii")
    return None


def _listed(marker: Path) -> dict[str, str | None]:
    """Each file's digest in a marker. An older marker has only names, so its files count as changed."""
    try:
        saved = json.loads(marker.read_bytes()) if marker.is_file() else {}
        return saved if isinstance(saved, dict) else dict.fromkeys(map(str, saved))
    except (OSError, ValueError, TypeError):
        return {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _digest_of(file: Path) -> str:
    """The digest, or "" for a broken link or a pipe, which then matches nothing."""
    if not file.is_file():
        return ""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()[:32]


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
