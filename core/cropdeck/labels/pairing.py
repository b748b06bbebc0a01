"""Find the video or image that a name in the labels stands for.

There is one rule. The name must match, without its extension and in any letter case. Among several videos or images of
that name, the one whose path has the longest ending in common with the labels' path wins. A tie is refused.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from cropdeck._util.names import on_one_line
from cropdeck._util.paths import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from cropdeck._util.wording import some_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.types import LabelTarget

PICTURE_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}|[.](?:gif|heic|p[gp]m))+$", re.IGNORECASE)
VIDEO_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, VIDEO_SUFFIXES))})+$", re.IGNORECASE)
# These folders are part of a format's layout, and say nothing about the video.
LAYOUT_FOLDERS = {"labels", "images", "img1", "gt", "det", "annotations"}
SPLIT = re.compile(r"(?:obj_)?(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?:_data|[0-9]{4})?")
SPLITS = {"train", "val", "test"}


class Match(NamedTuple):
    """A video's position among the targets and, for an image, its frame.

    `score` is the length of the common ending, and whether the name is spelled exactly. `rivals` are the other videos
    with that ending, whose longer paths the labels do not give.
    """

    video: int
    frame: int
    score: tuple[int, bool]
    rivals: Sequence[int] = ()


class _Entry(NamedTuple):
    """A video or an image. Its `path` is normalised, and the last `own_parts` of it are not just its source's name."""

    video: int
    frame: int
    file_name: str
    path: tuple[str, ...]
    own_parts: int


class _Index:
    """Videos or images by every ending of their paths, so that a search does not go through them all."""

    def __init__(self, suffix: re.Pattern[str]) -> None:
        self._suffix = suffix
        self._by_ending: dict[tuple[str, ...], list[_Entry]] = defaultdict(list)

    def add(self, video: int, frame: int, parts: Sequence[str], source: Sequence[str] = ()) -> None:
        own = self.normalised(parts)
        entry = _Entry(video, frame, parts[-1], (*_folders(tuple(source)), *own), len(own))
        for start in range(len(entry.path)):
            self._by_ending[entry.path[start:]].append(entry)

    def normalised(self, parts: Sequence[str]) -> tuple[str, ...]:
        return (*_folders(tuple(parts[:-1])), self._suffix.sub("", folded(parts[-1])).strip())

    def has(self, name: str) -> bool:
        return self.normalised([name]) in self._by_ending

    def closest(self, parts: Sequence[str], *, is_exact: bool = False) -> tuple[int, list[_Entry]]:
        """The length of the longest common ending, and the entries that have it.

        A folder that none of them has is passed over, as `runs/track` must be. But if `parts` are exactly a video's
        path, then another folder means another video.
        """
        *folders, name = self.normalised(parts)
        ending: tuple[str, ...] = (name,)
        found = self._by_ending.get(ending, [])
        for folder in reversed(folders):
            if (folder, *ending) in self._by_ending:
                ending = (folder, *ending)
                found = self._by_ending[ending]
            elif is_exact:
                return len(ending), [entry for entry in found if entry.path == ending]
        return len(ending), found

    def match(self, name: str, length: int, found: list[_Entry], refuse: Callable[[list[_Entry]], Exception]) -> Match:
        """Choose among entries with one ending: by the name's exact spelling, and then by a path that is whole."""
        spelled = [entry for entry in found if entry.file_name == name]
        spelled = spelled or [entry for entry in found if self._suffix.sub("", entry.file_name) == name]
        found = spelled or found
        best = found if len(found) == 1 else [entry for entry in found if entry.own_parts <= length]
        if len(best) != 1:
            raise refuse(found)
        rivals = [entry.video for entry in found if entry != best[0]]
        return Match(best[0].video, best[0].frame, (length, bool(spelled)), rivals)


class Videos:
    """The videos and folders of images that the labels are for."""

    def __init__(self, targets: Sequence[LabelTarget]) -> None:
        self.targets = targets
        self.has_images = any(target.images for target in targets)
        self._by_full_name: dict[str, list[int]] = defaultdict(list)
        self._images: dict[int | None, _Index] = {}
        self._videos = _Index(VIDEO_SUFFIX)
        for at, target in enumerate(targets):
            self._by_full_name[on_one_line(target.name or "")].append(at)
            if parts := name_parts(target):
                has_extension = not target.images and VIDEO_SUFFIX.search(target.name or "")
                self._videos.add(at, 0, parts_of(target.name or "") if has_extension else parts)

    def called(self, name: str | None) -> int | None:
        """The one video that has exactly this name, as in the labels that Cropdeck writes."""
        found = self._by_full_name.get(on_one_line(name), []) if name else []
        return found[0] if len(found) == 1 else None

    def has_video(self, name: str) -> bool:
        return self._videos.has(name)

    def has_image(self, name: str) -> bool:
        return self.has_images and self._images_of(None).has(name)

    def find_video(self, parts: Sequence[str], subject: str, *, is_exact: bool = False) -> Match | None:
        """The video for a name and the folders above it. `subject` describes the labels in an error."""
        length, found = self._videos.closest(parts, is_exact=is_exact)
        if not found:
            return None
        return self._videos.match(parts[-1], length, found, lambda tied: self.tie(subject, [one.video for one in tied]))

    def tie(self, subject: str, videos: Iterable[int]) -> CropdeckError:
        names = some_of([video_name(self.targets[video]) for video in sorted(videos)])
        return CropdeckError(
            f"The labels {subject} fit several videos: {names}. Put the videos' folders in the labels' paths, "
            "or give the videos different names."
        )

    def pair_videos(self, paths: Sequence[str], source: str) -> dict[int, Match]:
        """The video of each of these video paths that has one, by its position in `paths`."""
        matches = {}
        for at, path in enumerate(paths):
            parts = parts_of(path.removesuffix("/img1")) or [""]
            if (video := self.called(path)) is not None:
                matches[at] = Match(video, 0, (len(parts) + 1, True))
            elif match := self.find_video(parts, f"of {path} in {source}", is_exact=True):
                matches[at] = match
        return self._one_name_each(paths, matches, folded)

    def pair_images(self, paths: Sequence[str], videos: Sequence[int | None]) -> dict[int, Match]:
        """The image of each of these paths that has one. `videos` has each one's folder of images, if that is known."""
        matches = {}
        for at, (path, video) in enumerate(zip(paths, videos, strict=True) if self.has_images else ()):
            index, parts = self._images_of(video), parts_of(path) or [""]
            length, found = index.closest(parts)
            # A label in val/ is not for the image of that name in train/.
            if video is None and (splits := SPLITS.intersection(_folders(tuple(parts[:-1])))):
                found = [one for one in found if SPLITS.isdisjoint(one.path[:-1]) or splits.intersection(one.path[:-1])]
            if found:
                matches[at] = index.match(parts[-1], length, found, partial(self._image_tie, path))
        return self._one_name_each(paths, matches, str)

    def _one_name_each(
        self, paths: Sequence[str], matches: dict[int, Match], spelling: Callable[[str], str]
    ) -> dict[int, Match]:
        """Where different paths match one video or image, keep the closest, and refuse a tie.

        Paths that have the same `spelling` count as one.
        """
        winners: dict[tuple[int, int], int] = {}
        kept = {}
        for at in sorted(matches, key=lambda at: matches[at].score, reverse=True):
            match = matches[at]
            winner = winners.setdefault((match.video, match.frame), at)
            if winner == at or parts_of(spelling(paths[winner])) == parts_of(spelling(paths[at])):
                kept[at] = match
            elif match.score == matches[winner].score:
                raise CropdeckError(
                    f"{paths[winner]} and {paths[at]} both label {self._shown(match.video, match.frame)}. "
                    "Give the labels of one of them, or open a folder that holds both."
                )
        return dict(sorted(kept.items()))

    def _images_of(self, video: int | None) -> _Index:
        """The images of one folder, or of all."""
        if video not in self._images:
            index = self._images[video] = _Index(PICTURE_SUFFIX)
            for at in range(len(self.targets)) if video is None else [video]:
                source = parts_of(self.targets[at].name or self.targets[at].stem or "")
                for frame, image in enumerate(self.targets[at].images):
                    index.add(at, frame, parts_of(image.name), source)
        return self._images[video]

    def _image_tie(self, path: str, tied: list[_Entry]) -> CropdeckError:
        return CropdeckError(
            f"The labels of {path} fit several images: {some_of([self._shown(one.video, one.frame) for one in tied])}. "
            "Keep the labels in folders named like the images' folders, or rename one image."
        )

    def _shown(self, video: int, frame: int) -> str:
        target = self.targets[video]
        return f"{video_name(target)}/{target.images[frame].name}" if target.images else video_name(target)


@lru_cache(maxsize=1024)
def _folders(names: tuple[str, ...]) -> tuple[str, ...]:
    """Folders as they are compared: in lower case, without those of a layout, and with one spelling for each split."""
    kept = (name for name in map(folded, names) if name not in LAYOUT_FOLDERS)
    return tuple(side_named(name) or name for name in kept)


def side_named(name: str) -> str | None:
    """The side that a folder's name stands for: `val` for `valid` or `val2017`."""
    return split[split.lastindex or 0] if (split := SPLIT.fullmatch(name.lower())) else None


def valid_name(name: str) -> str:
    """A file name as valid Unicode, with `%E9` for a byte that is not UTF-8. A backslash would read as a folder."""
    return name if name.isascii() else re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", name)


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", valid_name(name)).casefold()  # macOS and Linux spell accents differently


def parts_of(path: str) -> list[str]:
    """The folders and the name in a path from any system."""
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]


def video_name(target: LabelTarget) -> str:
    return target.name or target.stem or "the video"


def name_parts(target: LabelTarget) -> list[str]:
    """The video's folders and its stem. MOT's SEQ/img1 goes by SEQ."""
    parts = parts_of(target.name or "")
    if not target.images:
        return [*parts[:-1], target.stem] if target.stem else parts
    return [part for part in parts if part.lower() not in LAYOUT_FOLDERS] or [target.stem or "images"]


def frames_by_video(matches: Mapping[int, Match]) -> dict[int, dict[int, int]]:
    """For each folder of images, the frame of each position that was paired with it."""
    frames: dict[int, dict[int, int]] = defaultdict(dict)
    for at, match in matches.items():
        frames[match.video][at] = match.frame
    return frames
