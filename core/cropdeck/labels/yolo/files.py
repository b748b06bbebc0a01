"""Find one video's label files, and read frame numbers from their names."""

import os
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from cropdeck.errors import CropdeckError
from cropdeck.labels.numbering import Numbering
from cropdeck.labels.report import ImportReport, counted, some_of
from cropdeck.labels.text import is_system_file

# A video's own name may end in digits (cam_2_17.txt), so the split is at the last underscore.
FRAME_FILE = re.compile(r"(?:(?P<stem>.*)_|(?P<word>frame|img)-?)?(?P<digits>[0-9]{1,9})\.txt", re.IGNORECASE)
ARRAY_FILE = re.compile(r"image[0-9]+\.txt", re.IGNORECASE)
SPLIT_FOLDER = re.compile(r"train(ing)?|val(id|idation)?|test|default|obj_.+_data", re.IGNORECASE)
NAMES_NO_VIDEO = re.compile(r"|frame|img|[0-9]", re.IGNORECASE)  # one digit is a webcam
PICTURE_FOLDERS = {"crops", "images"}
DEEPEST = 4  # runs/ to runs/detect/track/labels, with one to spare


class FrameFile(NamedTuple):
    number: int
    digits: str
    path: str
    folder: Path


@dataclass(frozen=True)
class FrameFiles:
    """One video's files in frame order. `frames` are their frames with stride 1 and offset 0."""

    paths: list[str]
    frames: list[int]
    folder: Path
    numbering: Numbering


def find_frame_files(path: Path, video_stem: str | None, report: ImportReport) -> FrameFiles | None:
    """The files of `video_stem` in or under `path`, or None if nothing there is named like a frame's labels."""
    by_stem: dict[str, list[FrameFile]] = defaultdict(list)
    unnumbered: list[Path] = []
    for folder, entries in _text_files(path, DEEPEST) if path.is_dir() else [(path.parent, [(path.name, str(path))])]:
        for name, file in entries:
            if parts := FRAME_FILE.fullmatch(name):
                stem, digits = parts["stem"] or parts["word"] or "", parts["digits"]
                by_stem[stem].append(FrameFile(int(digits), digits, file, folder))
            else:
                unnumbered.append(Path(file))
    if not by_stem:
        _refuse_arrays(unnumbered)
        return None

    stem = _choose_stem(path, sorted(by_stem), video_stem, report)
    files = sorted(by_stem[stem])
    folders = _check_one_run(path, files)
    if strays := sorted(file.name for file in unnumbered if file.parent in folders and _is_stray(file, stem)):
        report.warnings.append(
            f"Skipped {counted(len(strays), 'file')} whose name does not end in a frame number: {some_of(strays)}. "
            f"Name a frame's file like {Path(files[0].path).name}."
        )
    first, numbering = _numbering(stem, files, report)
    if len(folders) > 1:
        report.facts.append(f"Merged the splits {some_of(folders)}.")
    return FrameFiles([file.path for file in files], [file.number - first for file in files], folders[0], numbering)


def _text_files(folder: Path, depth: int) -> list[tuple[Path, list[tuple[str, str]]]]:
    """Each folder's .txt files as (name, path). A folder that has labels/ is taken to keep its labels there."""
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if not is_system_file(entry.name)]
    children = sorted(entry.name for entry in entries if entry.is_dir() and entry.name.lower() not in PICTURE_FOLDERS)
    files = [(entry.name, entry.path) for entry in entries if entry.name[-4:].lower() == ".txt" and not entry.is_dir()]
    if named_labels := [name for name in children if name.lower() == "labels"]:
        children, files = named_labels, []
    found = [(folder, files)]
    for child in children if depth else []:
        found += _text_files(folder / child, depth - 1)
    return found


def _refuse_arrays(files: list[Path]) -> None:
    if piled := next((file for file in sorted(files) if ARRAY_FILE.fullmatch(file.name)), None):
        raise CropdeckError(
            f"{piled} has no frame numbers: Ultralytics writes that file when it is given frames as arrays. "
            "Run it on the video file itself, or call result.save_txt() with a name like clip_1.txt for each frame."
        )


def _is_stray(file: Path, stem: str) -> bool:
    """Whether the file may hold this video's boxes, unlike classes.txt or train.txt."""
    return file.stem == stem or any(map(str.isdigit, file.stem))


def _choose_stem(path: Path, stems: list[str], video_stem: str | None, report: ImportReport) -> str:
    def folded(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()  # macOS and Linux spell accents differently

    if video_stem is None:
        chosen = stems
    else:
        chosen = [stem for stem in stems if stem == video_stem]
        chosen = chosen or [stem for stem in stems if folded(stem) == folded(video_stem)]
        # Among named videos, 0_1.txt is one more video's file, so it cannot stand in for a missing name.
        chosen = chosen or [
            stem for stem in stems if NAMES_NO_VIDEO.fullmatch(stem) and (len(stems) == 1 or not stem.isdigit())
        ]
    names = some_of([repr(stem) for stem in stems])
    if not chosen:
        raise CropdeckError(
            f"{path} has labels for {names}, but none for the video {video_stem!r}. "
            "Give this video's labels, or, if it was renamed, give it the name that its label files start with."
        )
    if len(chosen) > 1:
        raise CropdeckError(
            f"{path} has labels for several videos: {names}. Give the video whose name the files start with."
        )
    stem = chosen[0]
    if others := [other for other in stems if other != stem]:
        report.facts.append(f"Left out the files of other videos: {some_of(others)}.")
    if twins := [other for other in others if re.fullmatch(rf"{re.escape(stem)}-[0-9]+", other)]:
        report.warnings.append(
            f"Ultralytics calls a second video named {stem} {twins[0]}, and {path} has files for both. "
            f"Those of {stem} were read; if this video is the other one, rename it to {twins[0]}."
        )
    if video_stem is not None and stem.isdigit() and stem != video_stem:
        report.warnings.append(
            f"The files {stem}_N.txt were taken as a webcam's labels. Check that {video_stem} is its recording."
        )
    return stem


def _check_one_run(path: Path, files: list[FrameFile]) -> list[Path]:
    """The files' folders. Only the splits of one dataset may be merged, and no frame may have two files."""
    folders = sorted({file.folder for file in files})
    splits = [folder.parent if folder.name.lower() == "labels" else folder for folder in folders]
    one_dataset = len({split.parent for split in splits}) == 1 and all(SPLIT_FOLDER.fullmatch(s.name) for s in splits)
    if len(folders) > 1 and not one_dataset:
        raise CropdeckError(f"{path} holds several sets of labels: {some_of(folders)}. Give one of these folders.")
    for one, other in pairwise(files):
        if one.number == other.number:
            raise CropdeckError(f"{one.path} and {other.path} label the same frame. Move one of them away.")
    return folders


def _numbering(stem: str, files: list[FrameFile], report: ImportReport) -> tuple[int, Numbering]:
    """The number of the video's first frame in these names, and how a stride applies to them."""
    example = Path(files[0].path).name
    if stem.lower() == "frame" and len(files[0].digits) == 6:
        first, numbering, reason = 0, Numbering(scheme="exact"), "CVAT's numbers start at 0"
    elif files[0].number == 0:
        first, numbering, reason = 0, Numbering(scheme="sequence"), "these numbers start at 0"
    elif stem.lower() in ("", "frame", "img") or files[0].digits.startswith("0"):
        first, numbering, reason = 1, Numbering(scheme="sequence"), "no file is numbered 0"
    else:
        first, numbering, reason = 1, Numbering(scheme="ultralytics"), "YOLO's numbers start at 1"
    report.facts.append(f"Frame numbers: {example} is frame {files[0].number - first} ({reason}).")
    if first == 1 and (numbering.scheme == "sequence" or NAMES_NO_VIDEO.fullmatch(stem)):
        report.warnings.append(
            f"Names like {example} may count from 0 (as a webcam's do) or from 1. No file is numbered 0, so 1 was "
            "assumed. If the boxes come one frame early, use --frame-offset 1."
        )
    return first, numbering
