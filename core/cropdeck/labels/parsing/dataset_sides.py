"""Which images a data.yaml puts in train, val and test. It names folders, or text files with an image a line."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from pathlib import Path, PurePosixPath

from cropdeck._util.access import check_allowed, is_allowed
from cropdeck._util.text import read_text
from cropdeck.errors import CropdeckError
from cropdeck.labels.parsing.dataset_notes import YAML_NAMES, read_yaml

MAX_LEVELS_TO_YAML = 3
MAX_LIST_BYTES = 1 << 28

# By folder and image name, the place of its side in train, val, test. The name "" stands for the whole folder.
Sides = dict[Path, dict[str, int]]


def listed_sides(folders: Collection[Path]) -> tuple[Sides, list[str]]:
    """What the nearest data.yaml above each folder of images says of it, and warnings."""
    read, sides, problems = cache(_sides_in), {}, dict[str, None]()
    for folder in sorted(folders):
        files = (place / name for place in (folder, *folder.parents[:MAX_LEVELS_TO_YAML]) for name in YAML_NAMES)
        if file := next(filter(_exists, files), None):
            found, unread = read(file)
            problems |= dict.fromkeys(unread)
            real = folder.resolve()
            whole = [found[place][""] for place in (real, *real.parents) if "" in found.get(place, {})]
            sides[folder] = found.get(real, {}) | ({"": whole[0]} if whole else {})
    return sides, list(problems)


def _sides_in(file: Path) -> tuple[Sides, list[str]]:
    """One file's sides, and warnings. An image that is listed twice takes the first: a model may have trained on it."""
    try:
        notes = read_yaml(file)
    except (OSError, ValueError, CropdeckError) as problem:
        return {}, [_unread(file, problem)]
    roots, problems = [file.parent / notes.root, file.parent], []
    sides: Sides = defaultdict(dict)
    for side, entries in enumerate(notes.sides):
        for entry in entries:
            place = _located(roots, entry)
            try:
                if entry.lower().endswith(".txt"):
                    for folder, name in _images_in(place or file.parent / entry, roots):
                        sides[folder].setdefault(name, side)
                elif place:
                    sides[place].setdefault("", side)
            except (OSError, ValueError, CropdeckError) as problem:
                problems.append(_unread(place or file.parent / entry, problem))
    used = {side for of_folder in sides.values() for side in of_folder.values()}
    # Where val only repeats train, as in sample datasets, the file says nothing about sides.
    return sides if len(used) > 1 else {}, problems


def _images_in(listing: Path, roots: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    check_allowed(listing)
    if not listing.is_file() or listing.stat().st_size > MAX_LIST_BYTES:
        raise ValueError(f"it is missing, or over {MAX_LIST_BYTES >> 20} MiB")
    located = cache(partial(_located, [listing.parent, *roots]))
    for line in read_text(listing).replace("\\", "/").splitlines():
        written, _, name = line.strip().rpartition("/")
        if name and (folder := located(written or ".")):
            yield folder, name


def _located(roots: Sequence[Path], written: str) -> Path | None:
    """The longest ending of the path that is under a root. Datasets are moved, and Roboflow's paths start with `..`."""
    parts = PurePosixPath(written.replace("\\", "/")).parts
    endings = [parts[start:] for start in range(len(parts) or 1) if parts[start : start + 1] not in (("/",), ("..",))]
    places = [*(root.joinpath(*ending) for ending in endings for root in roots), roots[0].joinpath(*parts)]
    return next((place.resolve() for place in places if _exists(place)), None)


def _exists(path: Path) -> bool:
    return os.path.exists(path) and is_allowed(path)  # noqa: PTH110 (pathlib raises for a name that is too long)


def _unread(file: Path, problem: Exception) -> str:
    reason = problem.strerror if isinstance(problem, OSError) else str(problem).rstrip(".")
    return f"The sides in {file} were not read: {reason}. Correct it, or its images may change sides."
