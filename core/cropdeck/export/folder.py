"""The output folder: who may write there, and which files in it are ours.

A marker file lists every file and folder beforehand. So after a cancel or a kill too, the next export knows exactly
what it may delete, and everything else in the folder is somebody else's. At the end, the marker gains each file's
checksum. The files of work in progress are named after the marker. They have no folder, which a loader would take for a
class.
"""

import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain, dropwhile, islice, takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from cropdeck._util.atomic import (
    DRAFT_NAME,
    check_folder,
    check_not_blocked,
    explained_export_errors,
    files_in,
    remove_files,
    remove_folders,
    text_written_whole,
)
from cropdeck._util.paths import EXPORT_HEADING, EXPORT_MARKER, is_export
from cropdeck.errors import CropdeckError
from cropdeck.plan.sample_names import COCO_FILES, LABEL_CACHES, LABEL_FILE, MANIFEST, SHARD_FILE, TOP_FILES

SAMPLE_SUFFIXES = (".jpg", ".png", ".mp4", ".npy")
_RECIPE = "# Made from: "
_SUMS = "# As written, with CRC-32 and size:\n"
_SUM_LINE = re.compile(r"(\w{8} \d+) (.+)")
_LINES_AT_ONCE = 10_000
_WORK_FILE = re.compile(rf"{re.escape(EXPORT_MARKER)}\.(\w+\.)?(log|spool|manifest|measures|packed|started|part)")


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Lock `out`, provided that it is new, empty or an earlier export. The lock ends with the process."""
    with explained_export_errors(out), ExitStack() as held:
        check_folder(out, is_ours=is_export(out))
        out.mkdir(parents=True, exist_ok=True)
        try:
            held.enter_context(FileLock(work_file(out, "lock"), timeout=0))
        except Timeout:
            raise CropdeckError(f"Another export is using {out}. Wait for it, or choose another folder.") from None
        remove_files(out, [entry.name for entry in out.iterdir() if DRAFT_NAME.fullmatch(entry.name)])
        yield


def exported_paths(out: Path) -> Iterator[str]:
    """The files that the marker lists."""
    return (path for path in _listed(out) if not path.endswith("/"))


def exported_folders(out: Path) -> list[str]:
    """The folders that the marker lists, parents first."""
    return [path.removesuffix("/") for path in _listed(out) if path.endswith("/")]


def _listed(out: Path) -> Iterator[str]:
    """The paths in the marker. Someone may have edited it, so those that lead out of the folder are skipped."""
    if not is_export(out):
        return
    is_inside: dict[str, bool] = {}
    with (out / EXPORT_MARKER).open(encoding="utf-8", errors="replace") as marker:
        marker.readline()
        for line in takewhile(_SUMS.__ne__, marker):
            path = line.removesuffix("\n")
            folder, _, name = path.rpartition("/")
            if path in TOP_FILES or path in COCO_FILES.values() or SHARD_FILE.fullmatch(path):
                yield path
            is_ours = not name or name.endswith(SAMPLE_SUFFIXES) or LABEL_FILE.fullmatch(path) or path in LABEL_CACHES
            if "\0" in path or "\\" in path or ":" in path or not folder or not is_ours:
                continue
            if folder not in is_inside:
                is_inside[folder] = out.resolve() in (out / folder).resolve().parents
            if is_inside[folder]:
                yield path


def recorded_recipe(out: Path) -> str | None:
    """The line that `make_room` was given. It is empty if the marker has none, and None if there is no marker."""
    if not is_export(out):
        return None
    with (out / EXPORT_MARKER).open(encoding="utf-8", errors="replace") as marker:
        marker.readline()
        line = marker.readline()
    return line.removeprefix(_RECIPE).strip() if line.startswith(_RECIPE) else ""


def record_sums(out: Path, lines: Iterable[str]) -> None:
    """End the marker with each file's checksum, size and path."""
    with text_written_whole(out / EXPORT_MARKER) as marker:
        with (out / EXPORT_MARKER).open(encoding="utf-8") as listing:
            shutil.copyfileobj(listing, marker)
        marker.writelines(chain([_SUMS], lines))


def recorded_sums(out: Path) -> dict[str, str]:
    """Each file's checksum and size, by its path. There are none until the export has come to its end."""
    with (out / EXPORT_MARKER).open(encoding="utf-8", errors="replace") as marker:
        return {found[2]: found[1] for found in map(_SUM_LINE.match, dropwhile(_SUMS.__ne__, marker)) if found}


def work_file(out: Path, name: str) -> Path:
    return out / f"{EXPORT_MARKER}.{name}"


def work_files(out: Path, *kinds: str) -> list[Path]:
    """The files of work in progress that have one of these suffixes, or all of them."""
    found = (_WORK_FILE.fullmatch(entry.name) for entry in out.iterdir())
    return [out / match[0] for match in found if match and (not kinds or match[2] in kinds)]


def remove_work_files(out: Path, *kinds: str) -> None:
    with ThreadPoolExecutor() as threads:  # Deleting spools takes a sixth of a second for each gigabyte.
        list(threads.map(lambda path: path.unlink(missing_ok=True), work_files(out, *kinds)))


def make_room(
    out: Path,
    paths: Callable[[], Iterable[str]],
    folders: Sequence[str],
    recipe: str,
    *,
    keep: bool,
    strays: Collection[str],
) -> list[str]:
    """Record `paths()` and `folders` as ours, and make those, parents first. Return the foreign files that stay.

    An earlier export is deleted, unless this is the same one and `keep` is set. Its `strays` are deleted in any case.
    Nothing is deleted if a foreign file is in the way.
    """
    earlier = set(exported_paths(out))
    foreign = sorted(set(files_in(out)) - earlier - {MANIFEST, EXPORT_MARKER, *strays})
    check_not_blocked(out, foreign, chain(folders, paths()))
    # The manifest and the logs go first, since they say that the crops exist.
    remove_files(out, [MANIFEST, *strays])
    if not keep:
        remove_work_files(out, "log", "spool")
        remove_files(out, earlier)
        remove_folders(out, exported_folders(out))
    with text_written_whole(out / EXPORT_MARKER) as marker:
        marker.write(f"{EXPORT_HEADING}{_RECIPE}{recipe}\n")
        listed = chain((f"{folder}/" for folder in folders), paths())
        while some := list(islice(listed, _LINES_AT_ONCE)):
            marker.write("\n".join(some) + "\n")
    if not keep:
        remove_work_files(out, "started")
    for folder in folders:
        (out / folder).mkdir(exist_ok=True)
    return foreign


def match_sides(out: Path, sides: Collection[str]) -> None:
    """Give each side every class folder that another has. Loaders count those that people added, too."""
    names = {path.name for side in sides for path in (out / side).iterdir() if path.is_dir()}
    for side in sides:
        for name in names:
            (out / side / name).mkdir(exist_ok=True)
