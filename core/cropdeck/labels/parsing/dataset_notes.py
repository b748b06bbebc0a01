"""Class names and keypoint shape, from the files that tools leave beside their labels."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path, PurePosixPath

import yaml

from cropdeck.labels.limits import MAX_SIDE_FILE_BYTES
from cropdeck.labels.parsing.files import read_side_file
from cropdeck.labels.report import ImportReport

YAML_NAMES = ("data.yaml", "data.yml", "dataset.yaml")
FILE_NAMES = ("classes.txt", "obj.names", *YAML_NAMES, "_darknet.labels")
MAX_LEVELS_TO_ROOT = 6


@dataclass
class DatasetNotes:
    """`keypoint_shape` is Ultralytics' `kpt_shape`: the points in a row, and the values in a point.

    `video` is the name that Cropdeck writes beside each of several videos' labels. `sides` has the folders or
    lists of train, val and test, as written, and `root` is where they start.
    """

    class_names: dict[int, str] = field(default_factory=dict)
    names_file: Path | None = None
    keypoint_shape: tuple[int, int] | None = None
    video: str | None = None
    root: str = ""
    sides: list[list[str]] = field(default_factory=list)


def read_dataset_notes(folder: Path, report: ImportReport) -> DatasetNotes:
    """Look in the labels' folder and just above it. The nearest file wins; one that disagrees gets a warning."""
    notes = DatasetNotes()
    for file in _files_near(folder):
        try:
            found = read_yaml(file) if file.suffix.lower() in (".yaml", ".yml") else read_class_list(file, report)
        except (OSError, ValueError) as problem:
            reason = problem.strerror if isinstance(problem, OSError) else problem
            report.warn("classes", f"{file} was ignored: {reason}. Correct it to get its class names.")
            continue
        notes.keypoint_shape = notes.keypoint_shape or found.keypoint_shape
        if found.class_names and not notes.class_names:
            notes.class_names, notes.names_file = found.class_names, file
        elif found.class_names and found.class_names != notes.class_names:
            report.warn(
                "classes",
                f"{notes.names_file} and {file} name the classes differently. "
                "The first was used; remove it if the second is right.",
            )
    return notes


def read_root_notes(folder: Path, class_ids: Iterable[int]) -> DatasetNotes | None:
    """The data.yaml of the labels' repository, or one that lists their dataset, if it has all their classes."""
    folder = _absolute(folder)
    for root in folder.parents[:MAX_LEVELS_TO_ROOT]:
        has_git = os.path.exists(root / ".git")  # noqa: PTH110 (pathlib raises for a folder that cannot be entered)
        for name in _present(root, YAML_NAMES):
            with suppress(OSError, ValueError):  # An unreadable file this far up is probably unrelated.
                notes, top = read_yaml(root / name), folder.relative_to(root).parts[0]
                lists_them = any(PurePosixPath(one).parts[:1] == (top,) for one in chain([notes.root], *notes.sides))
                if (has_git or top == "runs" or lists_them) and notes.class_names.keys() >= set(class_ids):
                    notes.names_file = root / name
                    return notes
        if has_git:
            break
    return None


def is_exported(folder: Path) -> bool:
    """Whether this is a side's labels in a dataset of Cropdeck's, whose files are named by the video's own frames."""
    folder = _absolute(folder)
    manifest = folder.parent.parent / "manifest.csv"
    with suppress(OSError):
        if folder.parent.name == "labels" and manifest.is_file():
            with manifest.open("rb") as file:
                return b",yolo_id" in file.readline(MAX_SIDE_FILE_BYTES)
    return False


def stated_video(folder: Path) -> str | None:
    """The video that Cropdeck wrote this `labels` folder for."""
    if folder.name == "labels" and any(_present(folder.parent, ["data.yaml"])):
        with suppress(OSError, ValueError):  # Reading the class names reports a bad file.
            return read_yaml(folder.parent / "data.yaml").video
    return None


def _absolute(folder: Path) -> Path:
    return Path(os.path.abspath(folder))  # noqa: PTH100 (resolving a link would leave the user's folder)


def _files_near(folder: Path) -> Iterator[Path]:
    folder = _absolute(folder)
    is_in_split = folder.name.lower() == "labels" and folder.parent.name.lower() in ("train", "valid", "val", "test")
    levels = 2 if is_in_split or folder.parent.name.lower() == "labels" else 1
    for place in (folder, *folder.parents[:levels]):
        for name in FILE_NAMES:
            if spelling := next(_present(place, (name, name.capitalize(), name.upper())), None):
                yield place / spelling


def _present(folder: Path, names: Iterable[str]) -> Iterator[str]:
    """The names that are files there. This is asked for each video, and a Path costs more than the answer."""
    return (name for name in names if os.path.isfile(os.path.join(folder, name)))  # noqa: PTH113, PTH118


def read_class_list(file: Path, report: ImportReport) -> DatasetNotes:
    names = [line.strip() for line in read_side_file(file).rstrip().split("\n")]
    if any(names) and not all(names):
        report.warn(
            "classes",
            f"{file}:{names.index('') + 1}: an empty line counts as a class without a name. "
            "Remove it if the names after it are out of step.",
        )
    return DatasetNotes({class_id: name for class_id, name in enumerate(names) if name})


def read_yaml(file: Path) -> DatasetNotes:
    # People type tabs and paste no-break spaces, and YAML allows neither.
    text = read_side_file(file).replace("\N{NO-BREAK SPACE}", " ").expandtabs()
    try:
        # BaseLoader builds only strings, lists and dicts, so classes called `no` or `007` keep their names.
        content = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as problem:
        mark = getattr(problem, "problem_mark", None)
        raise ValueError(f"line {mark.line + 1} is not valid YAML" if mark else "it is not valid YAML") from None
    if not isinstance(content, dict):
        raise ValueError("it has no `names:` entry")
    names = content.get("names") or {}
    if isinstance(names, list):
        names = {str(class_id): name for class_id, name in enumerate(names)}
    if not isinstance(names, dict) or not all(key.isdecimal() and isinstance(names[key], str) for key in names):
        raise ValueError("`names:` is neither a list of names nor `number: name` pairs")
    if sum(map(len, names.values())) > MAX_SIDE_FILE_BYTES:
        raise ValueError(f"its aliases make over {MAX_SIDE_FILE_BYTES // 2**20} MiB of names")
    notes = DatasetNotes({int(key): name.strip() for key, name in names.items() if name.strip()})
    texts = {key: text for key, text in content.items() if isinstance(text, str)}
    notes.video, notes.root = texts.get("video"), texts.get("path", "")
    for side in (content.get("train"), content.get("val") or content.get("valid"), content.get("test")):
        notes.sides.append(
            [one for one in (side if isinstance(side, list) else [side]) if one and isinstance(one, str)]
        )
    match content.get("kpt_shape"):
        case None:
            pass
        case [str(points), "2" | "3" as values] if points.isdecimal():
            notes.keypoint_shape = (int(points), int(values))
        case _:
            raise ValueError("`kpt_shape:` is not like [17, 3]")
    return notes
