"""Labels that list pictures, as COCO, Darknet and CVAT's image form do: put each picture on an image or a frame."""

from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.table import XYXY, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.numbering import NAMES_NO_VIDEO, FrameName, Numbering, frame_name, numbering_of, refuse_roboflow
from cropdeck.labels.pairing import LAYOUT_FOLDERS, PICTURE_SUFFIX, Videos, frames_by_video, parts_of
from cropdeck.labels.parsing.entries import Size, fitted
from cropdeck.labels.report import ImportReport
from cropdeck.labels.types import Labels, LabelSet, LabelTarget


class Picture(NamedTuple):
    """A picture that a label file lists.

    `video` and `frame` (from 0) are set if the file states them apart from the name. `folder` names the picture's
    folder of images, which Cropdeck writes when there are several.
    """

    name: str
    size: Size | None = None
    video: str | None = None
    frame: int | None = None
    folder: str | None = None


@dataclass
class PictureLabels:
    """A file's boxes, whose `frame` is a position in `pictures`. `frames_report` says how stated frames were read.

    `empty` has the pictures that are known to show nothing.
    """

    path: Path
    pictures: list[Picture]
    boxes: pd.DataFrame
    class_names: dict[int, str]
    report: ImportReport
    frames_report: ImportReport
    numbering: Numbering
    in_fractions: bool = False
    empty: Set[int] = frozenset()

    def sets(self, videos: Videos) -> list[LabelSet]:
        """One set for each folder of images that the pictures name, and one for each video."""
        folder, pictures = self.path.absolute().parent.name, self.pictures
        owners = [videos.called(picture.folder) if picture.folder else None for picture in pictures]
        matches = videos.pair_images([f"{folder}/{picture.name}" for picture in pictures], owners)
        if not matches and all(picture.frame is None for picture in pictures):
            refuse_roboflow(self.path, (picture.name for picture in pictures))
        # A picture that is none of the images is either a video's frame, or an image that has gone.
        only_images = all(target.images for target in videos.targets) and any(picture.name for picture in pictures)
        lost: list[int] = []
        by_video: dict[str, list[int]] = defaultdict(list)
        for at, picture in enumerate(pictures):
            if at in matches:
                continue
            if only_images or (matches and picture.frame is None):
                lost.append(at)
            else:
                by_video[self._video_of(picture)].append(at)
        if lost and not matches:
            raise CropdeckError(
                f"{self.path} names none of the images: it has {self._names(lost)}. Give these images' labels."
            )
        sets = [
            LabelSet(self.path, partial(self._on_images, frames, lost), owner=video)
            for video, frames in frames_by_video(matches).items()
        ]
        for name, positions in by_video.items():
            is_one_of_many = len(by_video) > 1
            binding = bool(name) and (is_one_of_many or pictures[positions[0]].frame is None)
            read = partial(self._on_video, positions)
            sets.append(LabelSet(self.path, read, name or None, binding, has_full_name=is_one_of_many))
        return sets

    def _video_of(self, picture: Picture) -> str:
        if picture.frame is not None:
            return picture.video or ""
        if (name := numbered(picture.name)) is None:
            raise CropdeckError(
                f"{self.path} has no frame numbers: its image {picture.name!r} is not named like "
                "frame_000017.jpg or clip_17.jpg. Open the folder of images with these labels instead."
            )
        return picture.video or video_of_frame(picture.name, name)

    def _on_images(self, frames: dict[int, int], lost: list[int], target: LabelTarget) -> Labels:
        report = self.report.copy()
        report.note("pairing", f"Images: {len(frames):,} of {len(target.images):,} are named in the labels.")
        if lost := [position for position in lost if position in self._rows]:
            report.warn(
                "pairing", f"Skipped the boxes of {counted(len(lost), 'image')} not found here: {self._names(lost)}."
            )
        return self._placed(frames, Numbering(scheme="exact"), target, report)

    def _on_video(self, positions: list[int], target: LabelTarget) -> Labels:
        report = self.report.copy()
        if len({self.pictures[position].size for position in positions} - {None}) > 1:
            raise CropdeckError(
                f"{self.path} labels images of several sizes, which cannot be one video's frames. "
                "Open the folder of images with these labels instead."
            )
        frames = {at: frame for at in positions if (frame := self.pictures[at].frame) is not None}
        if len(frames) == len(positions):
            numbering = self.numbering
            report.notices += self.frames_report.notices
        else:
            names = {at: name for at in positions if (name := numbered(self.pictures[at].name))}
            if len(names) < len(positions):
                raise CropdeckError(f"{self.path} has no frame numbers for some of its images. Export it again.")
            lowest = min(names, key=lambda at: int(names[at].digits))
            first, numbering = numbering_of(names[lowest], self.pictures[lowest].name, report)
            frames = {at: int(name.digits) - first for at, name in names.items()}
        return self._placed(frames, numbering, target, report)

    def _placed(
        self, frames: dict[int, int], numbering: Numbering, target: LabelTarget, report: ImportReport
    ) -> Labels:
        if len(set(frames.values())) < len(frames):
            raise CropdeckError(f"{self.path} has several images for one frame. Export each video on its own.")
        used = [position for position in frames if position in self._rows]
        counts = [len(self._rows[position]) for position in used]
        boxes = self.boxes.iloc[[row for position in used for row in self._rows[position]]]
        boxes = boxes.assign(frame=np.repeat(np.array([frames[position] for position in used], np.int64), counts))
        if self.in_fractions:
            corners = corners_of(boxes) * np.tile(target.frame_sizes(boxes["frame"]), 2)
            boxes = boxes.assign(**dict(zip(XYXY, corners.T, strict=True)))
        else:
            sizes = np.array([self.pictures[position].size or (0, 0) for position in used], np.int64).reshape(-1, 2)
            boxes = fitted(self.path, boxes, np.repeat(sizes, counts, axis=0), target, report)
        empty = tuple(frame for position, frame in frames.items() if position in self.empty)
        return Labels(boxes, self.class_names, numbering, report, empty_frames=empty)

    @cached_property
    def _rows(self) -> dict[int, list[int]]:
        """The rows of each picture that has boxes."""
        rows = defaultdict(list)
        for row, position in enumerate(self.boxes["frame"].tolist()):
            rows[position].append(row)
        return dict(rows)

    def _names(self, positions: list[int]) -> str:
        return some_of([self.pictures[position].name for position in positions])


def numbered(picture_name: str, *, loosely: bool = False) -> FrameName | None:
    """The stem and the number in a picture's name, if it has them."""
    return frame_name(PICTURE_SUFFIX.sub("", "".join(parts_of(picture_name)[-1:])), loosely=loosely)


def video_of_frame(picture_name: str, name: FrameName) -> str:
    """The video that a frame was saved from: `clip` for `clip_12.jpg` or `clip/000012.jpg`, and "" if it is unnamed."""
    if name.stem.lower() not in (*NAMES_NO_VIDEO, "image"):
        return name.stem
    return "/".join(part for part in parts_of(picture_name)[:-1] if part.lower() not in LAYOUT_FOLDERS)
