"""Tell a file a frame from a file a video, where both have numbers in their names: cam_1.txt may be either."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path

from cropdeck.labels.formats import mot, yolo
from cropdeck.labels.matching.names import PICTURE_SUFFIX, folded, frame_name, names_no_video, parts_of
from cropdeck.labels.parsing.files import read_head, size_of_file
from cropdeck.labels.table.survey import FrameKind, is_table
from cropdeck.labels.types import LabelTarget

FILES_SNIFFED = 3


class FileKinds:
    """`frame_kind` looks into a file, and gives None unless it is a table of boxes."""

    def __init__(self, targets: Sequence[LabelTarget], frame_kind: Callable[[Path], FrameKind | None]) -> None:
        self._frame_kind = frame_kind
        self._videos = {folded(target.stem) for target in targets if target.stem}
        self._images = {_image_stem(parts_of(image.name)[-1]) for target in targets for image in target.images}

    def yolo_and_others(self, folder: Path, names: list[str]) -> tuple[list[str], list[str]]:
        """The text files for the YOLO reader, and the files to look into. Those without a number are in both."""
        by_stem: dict[str, list[str]] = defaultdict(list)
        unnumbered, others = [], []
        for name in names:
            if name[-4:].lower() != ".txt":
                others.append(name)
            elif parts := frame_name(name[:-4]):
                by_stem[parts.stem].append(name)
            else:
                unnumbered.append(name)
        frames = list(unnumbered)
        for stem, group in by_stem.items():
            paths = sample(folder / name for name in group)
            is_whole_video = len(group) == 1 or (folded(stem) not in self._videos and self._names_video(group))
            is_other = any(map(_is_mot, paths)) or is_table_text(paths, is_whole_video=is_whole_video)
            (others if is_other else frames).extend(group)
        return frames, others + unnumbered

    def of_images(self, folder: Path, names: list[str]) -> list[str]:
        """Those of these files, all of one ending, that are tables named like the images."""
        named = [name for name in names if _image_stem(_stem(name)) in self._images] if self._images else []
        return named if self._kind(folder, named) else []

    def of_frames(self, folder: Path, names: list[str]) -> list[str]:
        """Those of these files, all of one ending, that are numbered tables of one frame each."""
        by_stem: dict[str, list[str]] = defaultdict(list)
        for name in names:
            if parts := frame_name(_stem(name), loosely=True):
                by_stem[parts.stem].append(name)
        frames = []
        for stem, group in by_stem.items():
            if self._names_video(group) or not (kind := self._kind(folder, group)):
                continue
            # A lone detections_2.csv is more likely a second run that lacks its frame numbers than frame 2.
            is_named_frame = (bool(stem) and names_no_video(stem)) or folded(stem) in self._videos
            if len(group) > 1 or kind.is_drawn or (not kind.states_frame and (is_named_frame or kind.is_known)):
                frames += group
        return frames

    def maybe_frames(self, paths: list[Path], largest: Path) -> list[Path]:
        """Those of these files of unknown layout whose names make them frames or images, unless the content objects."""
        named = [one for one in paths if _image_stem(one.stem) in self._images or frame_name(one.stem, loosely=True)]
        if len(named) < 2 or self._names_video([path.name for path in named]) or _is_mot(largest):
            return []
        return named if (kind := self._frame_kind(largest)) is None or kind.has_one_frame else []

    def _names_video(self, names: list[str]) -> bool:
        return any(folded(_stem(name)) in self._videos for name in names)

    def _kind(self, folder: Path, names: list[str]) -> FrameKind | None:
        """None unless each file has one frame. The largest one that shows boxes speaks for all."""
        largest = sorted((folder / name for name in names), key=size_of_file, reverse=True)[:FILES_SNIFFED]
        kind = next(filter(None, map(self._frame_kind, largest)), None)
        return kind if kind and kind.has_one_frame else None


def is_table_text(paths: Sequence[Path], *, is_whole_video: bool = False) -> bool:
    """Whether these text files have a header or a known layout, and no rows of YOLO's."""
    try:
        return not any(yolo.has_rows(read_head(path)) for path in paths) and any(
            is_table(path, is_whole_video=is_whole_video) for path in paths
        )
    except OSError:
        return False  # the YOLO reader reports it


def sample(paths: Iterable[Path]) -> list[Path]:
    """The first few that are not empty."""
    return list(islice(filter(size_of_file, paths), FILES_SNIFFED))


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _image_stem(name: str) -> str:
    return folded(PICTURE_SUFFIX.sub("", name))


def _is_mot(path: Path) -> bool:
    try:
        return mot.recognises(read_head(path), named_like_a_frame=True)
    except OSError:
        return False
