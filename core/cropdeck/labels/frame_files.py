"""Labels with a file for each frame or image: sort them into one set for each video, and number their frames."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from cropdeck._util.notices import info
from cropdeck._util.wording import counted, some_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.numbering import FrameName, Numbering, frame_name, is_webcam, names_no_video, numbering_of
from cropdeck.labels.pairing import Videos, folded, frames_by_video
from cropdeck.labels.parsing.dataset_notes import is_exported, stated_video
from cropdeck.labels.report import ImportReport
from cropdeck.labels.types import FrameFiles, Labels, LabelSet, LabelTarget

# The names of the files in each folder.
FileNames = dict[Path, list[str]]
Reader = Callable[[FrameFiles, LabelTarget, ImportReport], Labels]

ARRAY_FILE = re.compile(r"image[0-9]+\.txt", re.IGNORECASE)
SPLIT_FOLDER = re.compile(r"train(ing)?|val(id|idation)?|test|default|obj_.+_data", re.IGNORECASE)
TWIN = re.compile(r"(.*)-[0-9]+")
LISTS = {"classes.txt", "labels.txt", "train.txt", "val.txt", "valid.txt", "test.txt", "readme.txt"}


class FrameFile(NamedTuple):
    number: int
    name: FrameName
    path: str
    folder: Path


def video_sets(texts: FileNames, videos: Videos, read: Reader, *, loosely: bool = False) -> list[LabelSet]:
    """A set for each stem of the numbered files, in each run or dataset."""
    groups: dict[tuple[Path, str], list[FrameFile]] = defaultdict(list)
    unnumbered: dict[Path, list[str]] = defaultdict(list)
    stated = {folder: video for folder, names in texts.items() if names and (video := stated_video(folder))}
    for folder, names in texts.items():
        dataset, prefix = folder if folder in stated else _dataset_of(folder, videos), _prefix(folder)
        by_stem = defaultdict(list)
        for name in names:
            if parts := frame_name(name.rpartition(".")[0], loosely=loosely):
                by_stem[parts.stem].append(FrameFile(int(parts.digits), parts, prefix + name, folder))
            else:
                unnumbered[dataset].append(name)
        for stem, files in by_stem.items():
            groups[dataset, stem] += files
    twins = {
        (dataset, found[1]): stem for dataset, stem in sorted(groups, reverse=True) if (found := TWIN.fullmatch(stem))
    }
    return [
        LabelSet(
            dataset,
            partial(_read_video, read, files, unnumbered[dataset], twins.get((dataset, stem))),
            video=stated.get(dataset, stem) if stem == "frame" else stem,
            has_full_name=dataset in stated and stem == "frame",
            binding=not names_no_video(stem),
        )
        for (dataset, stem), files in sorted(groups.items())
    ]


def image_sets(source: Path, names: FileNames, videos: Videos, read: Reader) -> list[LabelSet]:
    """A set for each folder of images that has files named like its images."""
    if not videos.has_images:
        return []
    files = [(folder, name) for folder, some in names.items() for name in some if name.lower() not in LISTS]
    # The source's own name counts, as in labels/train. The folders above it say nothing about the images.
    top = source if source.is_dir() else source.parent
    within = {folder: Path(top.absolute().name, folder.relative_to(top)).as_posix() for folder in names}
    stated = {folder: videos.called(stated_video(folder)) for folder in names}
    paths = [f"{within[folder]}/{name.rpartition('.')[0]}" for folder, name in files]
    matches = videos.pair_images(paths, [stated[folder] for folder, _ in files])
    unmatched = [file for at, file in enumerate(files) if at not in matches]
    _refuse_twins(unmatched, videos)
    sets = []
    for video, frames in frames_by_video(matches).items():
        order = sorted(frames, key=frames.__getitem__)
        folders = {folder: _prefix(folder) for folder in {files[at][0] for at in order}}
        paths = [folders[files[at][0]] + files[at][1] for at in order]
        found = FrameFiles(paths, [frames[at] for at in order], files[order[0]][0], Numbering(scheme="exact"))
        orphans = [name for folder, name in unmatched if folder in folders]
        sets.append(LabelSet(found.folder, partial(_read_images, read, found, orphans), owner=video))
    return sets


def _prefix(folder: Path) -> str:
    """What stands before a name in the path of a file in this folder. A Path for each of many files is slow."""
    return str(folder / "_")[:-1]


def _refuse_twins(unmatched: list[tuple[Path, str]], videos: Videos) -> None:
    """Ultralytics writes 001.txt and 001-2.txt for two images called 001, and nothing says which is whose."""
    for folder, name in unmatched:
        if name.endswith("-2.txt") and videos.has_image(stem := name.removesuffix("-2.txt")):
            if any(Path(image.name).stem.endswith("-2") for target in videos.targets for image in target.images):
                return  # The images are named like that themselves, and one has gone.
            raise CropdeckError(
                f"{folder} has {name}, which Ultralytics writes for a second image called {stem}. Nothing says which "
                "of the two is this one. Run the detector on each folder of images, and keep its labels in a folder "
                "of that name."
            )


def refuse_arrays(texts: FileNames) -> None:
    for folder, names in texts.items():
        for name in filter(ARRAY_FILE.fullmatch, names):
            raise CropdeckError(
                f"{folder / name} has no frame numbers: Ultralytics writes that file when it is given frames as "
                "arrays. Run it on the video file itself, or call result.save_txt() with a name like clip_1.txt for "
                "each frame."
            )


def _dataset_of(folder: Path, videos: Videos) -> Path:
    """The folder above train/ and val/, which share one video's frames, unless the split has a video's name."""
    split = folder.parent if folder.name.lower() == "labels" else folder
    is_video = len(videos.targets) > 1 and videos.has_video(split.name) and split.parent.name.lower() != "labels"
    return split.parent if SPLIT_FOLDER.fullmatch(split.name) and not is_video else folder


def _read_video(
    read: Reader, files: list[FrameFile], unnumbered: list[str], twin: str | None, target: LabelTarget
) -> Labels:
    report, stem = ImportReport(), files[0].name.stem
    if target.images and folded(stem) != folded(target.stem or ""):
        raise CropdeckError(
            f"{files[0].path} and the files beside it are not named like the images, such as {target.images[0].name}. "
            f"Give each file its image's name, with {Path(files[0].path).suffix}."
        )
    if target.stem and folded(stem) != folded(target.stem) and not (names_no_video(stem) or is_webcam(stem)):
        _refuse_photos(files[0], target)
    # A webcam's files count from 0, even if its first frame was empty. A video that is called 0 has the same names.
    found = _in_frame_order(files, report, from_zero=stem == "0" and target.stem not in (None, stem))
    if strays := sorted(name for name in unnumbered if Path(name).stem == stem or any(map(str.isdigit, name))):
        report.warn(
            "pairing",
            f"Skipped {counted(len(strays), 'file')} whose name does not end in a frame number: {some_of(strays)}. "
            f"Name a frame's file like {Path(found.paths[0]).name}.",
        )
    if twin:
        report.warn(
            "pairing",
            f"Ultralytics calls a second video named {stem} {twin}, and {found.folder} has files for both. "
            f"Those of {stem} were read; if this video is the other one, rename it to {twin}.",
        )
    return read(found, target, report)


def _refuse_photos(file: FrameFile, target: LabelTarget) -> None:
    """Photos are often numbered like frames. Refuse a label file that has a photo of its own name."""
    mirrored = Path(*("images" if part.lower() == "labels" else part for part in file.folder.parts))
    for folder in (file.folder, mirrored, file.folder.parent):
        for suffix in (".jpg", ".jpeg", ".png", ".JPG", ".JPEG", ".PNG"):
            if (photo := folder / (Path(file.path).stem + suffix)).is_file():
                raise CropdeckError(
                    f"{file.path} labels the image {photo}, and is not named after {target.stem!r}. "
                    f"Open the folder of images, {folder}, with these labels."
                )


def _read_images(read: Reader, files: FrameFiles, orphans: list[str], target: LabelTarget) -> Labels:
    named = f"{len(files.paths):,} of {counted(len(target.images), 'image')}"
    report = ImportReport([info("pairing", f"Images: {named} have a label file of the same name.")])
    if orphans:
        report.warn(
            "pairing",
            f"Skipped {counted(len(orphans), 'file')} with no image of the same name: {some_of(sorted(orphans))}.",
        )
    return read(files, target, report)


def _in_frame_order(files: list[FrameFile], report: ImportReport, *, from_zero: bool) -> FrameFiles:
    """Read the frames from the files' names. No frame may have two files."""
    files = sorted(files)
    for one, other in pairwise(files):
        if one.number == other.number:
            raise CropdeckError(f"{one.path} and {other.path} label the same frame. Move one of them away.")
    is_exact, example = is_exported(files[0].folder), Path(files[0].path).name
    first, numbering = numbering_of(files[0].name, example, report, from_zero=from_zero, is_exact=is_exact)
    folders = sorted({file.folder for file in files})
    if len(folders) > 1:
        report.note("pairing", f"Merged the splits {some_of(folders)}.")
    return FrameFiles([file.path for file in files], [file.number - first for file in files], folders[0], numbering)
