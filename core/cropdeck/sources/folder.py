"""A folder of videos, shards, MOT sequences or images, at any depth."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cropdeck._util.access import check_allowed
from cropdeck._util.paths import EXPORT_MARKER, IMAGE_SUFFIXES, is_folder, natural_key
from cropdeck._util.wording import counted, some_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.formats.coco import SIDE_FILE
from cropdeck.labels.parsing.files import is_system_file, read_sequence_info
from cropdeck.sources.source_video import Found, SourceVideo, is_video_name
from cropdeck.sources.tar import find_in_shard, is_shard_name
from cropdeck.sources.unread import Unread, UnreadFiles, is_hidden_footage, kind_of

# Folders with these names arrange a dataset. They say nothing of what a video shows.
NAMES_NO_LABEL = re.compile(r"train(ing)?|val(id|idation)?|test(ing)?|videos?|images?|frames?", re.IGNORECASE)
YOLO_TASKS = {"detect", "segment", "pose", "obb", "track"}

SEQUENCE_INFO = "seqinfo.ini"
MOT_IMAGES = "img1"


def find_in_folder(root: Path, prefix: str, found: Found) -> None:
    """Images count only where there are no videos: beside videos they are thumbnails or crops."""
    if (root / EXPORT_MARKER).exists():
        raise CropdeckError(f"{root} is a dataset that Cropdeck exported. Open the videos that it was made from.")
    walk, before = _Walk(root, prefix, found), len(found.videos)
    if root.name == MOT_IMAGES:
        found.videos.append(sequence_video(root.parent, prefix.rstrip("/") or root.parent.name, found))
        walk.survey_sequence(root, ())
    else:
        walk.visit(root, ())
    if len(found.videos) == before:
        for folder, parts, names in walk.image_folders:
            name, labels = walk.name(parts), labels_near(folder, names)
            found.videos.append(SourceVideo(path=folder, name=name, is_images=True, label=_label(parts), labels=labels))
    elif walk.image_folders:
        folders = some_of([folder for folder, _, _ in walk.image_folders])
        found.facts.append(f"Left out the images in {folders}, since there are videos. Open such a folder by itself.")
    if len(found.videos) == before:  # With nothing else there, videos with rare suffixes are read after all.
        for name in _in_order(walk.unread.pop(Unread.VIDEO, [])):
            parts = tuple(name.split("/"))
            found.videos.append(SourceVideo(path=root / name, name=walk.name(parts), label=_label(parts[:-1])))
    walk.unread.report(root, found)
    if labelled := sorted({video.label for video in found.videos[before:] if video.label and not video.member}):
        found.facts.append(f"The subfolders of {root} give {counted(len(labelled), 'label')}: {some_of(labelled)}.")


class _Walk:
    def __init__(self, root: Path, prefix: str, found: Found) -> None:
        self.image_folders: list[tuple[Path, tuple[str, ...], list[str]]] = []
        self.unread = UnreadFiles()
        self._root, self._prefix, self._found = root, prefix, found
        self._seen: set[Path] = set()

    def name(self, parts: tuple[str, ...]) -> str:
        return (self._prefix + "/".join(parts)).rstrip("/") or self._root.name

    def visit(self, folder: Path, parts: tuple[str, ...]) -> None:
        check_allowed(folder)
        if (real := folder.resolve()) in self._seen:
            return
        self._seen.add(real)
        if (folder / EXPORT_MARKER).exists():
            self._found.facts.append(f"Left out {folder}: it is a dataset that Cropdeck exported.")
            return
        if is_sequence(folder):
            self._found.videos.append(sequence_video(folder, self.name(parts), self._found))
            self.survey_sequence(folder, parts)
            return
        folders, files = self._listed(folder, parts)
        if parts[-1:] == ("runs",) and YOLO_TASKS.intersection(folders):
            self._found.facts.append(f"Left out {folder}: a detector's own videos have boxes drawn on them.")
            return
        if images := [name for name in files if name.lower().endswith(IMAGE_SUFFIXES)]:
            self.image_folders.append((folder, parts, images))
        for name in _in_order(name for name in files if is_video_name(name) or is_shard_name(name)):
            with self._reported(path := folder / name):
                if is_video_name(name):
                    self._found.videos.append(
                        SourceVideo(path=path, name=self.name((*parts, name)), label=_label(parts))
                    )
                else:
                    check_allowed(path)
                    find_in_shard(path, f"{self.name((*parts, name))}/", self._found)
        for name in folders:
            with self._reported(folder / name):
                self.visit(folder / name, (*parts, name))

    def survey_sequence(self, folder: Path, parts: tuple[str, ...], depth: int = 1) -> None:
        """Note what is not read in a MOT sequence and in the folders that it holds."""
        folders, files = self._listed(folder, parts)
        for name in filter(is_video_name, files):
            self.unread[Unread.IN_SEQUENCE].append("/".join((*parts, name)))
        for name in folders if depth else ():
            with self._reported(folder / name):
                check_allowed(folder / name)
                self.survey_sequence(folder / name, (*parts, name), depth - 1)

    def _listed(self, folder: Path, parts: tuple[str, ...]) -> tuple[list[str], list[str]]:
        """Its folders, and the files that are read. Others that look like footage go into `unread`."""
        folders, files = [], []
        with os.scandir(folder) as entries:
            for entry in entries:
                name, kind = entry.name, None
                if is_system_file(name):
                    kind = Unread.HIDDEN if is_hidden_footage(entry) else None
                elif is_folder(entry):
                    folders.append(name)
                elif name.lower().endswith(IMAGE_SUFFIXES) or is_video_name(name) or is_shard_name(name):
                    files.append(name)
                else:
                    kind = kind_of(entry)
                if kind:
                    self.unread[kind].append("/".join((*parts, name)))
        return _in_order(folders), files

    @contextmanager
    def _reported(self, path: Path) -> Iterator[None]:
        try:
            yield
        except CropdeckError as problem:
            self._found.warnings.append(f"Skipped: {problem}")
        except OSError as problem:
            self._found.warnings.append(f"Skipped {path}: {problem.strerror}. Check its permissions.")


def _label(folders: tuple[str, ...]) -> str | None:
    return "/".join(name for name in folders if not NAMES_NO_LABEL.fullmatch(name)) or None


def _in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (natural_key(name), name))


def is_sequence(folder: Path) -> bool:
    """Whether this is a MOT sequence: a folder with img1/ or seqinfo.ini."""
    return (folder / MOT_IMAGES).is_dir() or (folder / SEQUENCE_INFO).is_file()


def sequence_video(folder: Path, name: str, found: Found) -> SourceVideo:
    """A MOT sequence as a video. Its labels are the ground truth, or else the detections."""
    info = read_sequence_info(folder / SEQUENCE_INFO)
    try:
        fps = float(info.get("framerate", "nan"))
    except ValueError:
        fps = math.nan
    if "framerate" in info and not 0 < fps < math.inf:
        found.warnings.append(f"{folder / SEQUENCE_INFO}: frameRate is not a number above 0, so it was not used.")
    return SourceVideo(
        path=folder / Path(info.get("imdir") or MOT_IMAGES).name,
        name=name,
        is_images=True,
        fps=fps if 0 < fps < math.inf else None,
        labels=next(filter(Path.is_file, [folder / "gt/gt.txt", folder / "det/det.txt"]), None),
    )


def labels_near(folder: Path, image_names: list[str]) -> Path | None:
    """The nearest folder that has a label file named like one of the images, or else their COCO file."""
    stems = [name.rpartition(".")[0].lower() for name in image_names]
    places = [folder, folder / "labels"]
    # As Ultralytics does, put labels/ in place of the last images/ in the path.
    if images := next((one for one in (folder, *folder.parents) if one.name.lower() == "images"), None):
        places.append(images.with_name("labels") / folder.relative_to(images))
    # Text goes first, since an image's .xml or .json may hold only its metadata.
    for suffixes, above in [([".txt"], "labels"), ([".xml", ".json"], "Annotations")]:
        wanted = {stem + suffix for stem in stems for suffix in suffixes}
        for place in [*places, folder.parent / above]:
            if place.is_dir() and any(name.lower() in wanted for name in os.listdir(place)):  # noqa: PTH208 (a Path each is slow)
                return place
    return folder / SIDE_FILE if (folder / SIDE_FILE).is_file() else None
