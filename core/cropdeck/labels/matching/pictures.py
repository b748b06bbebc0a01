"""Labels that list pictures, as COCO, Darknet and CVAT's image form do: put each picture on an image or a frame."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.table import XYXY, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.matching.names import (
    LAYOUT_FOLDERS,
    NAMES_NO_VIDEO,
    PICTURE_SUFFIX,
    FrameName,
    frame_name,
    match_images,
    numbering_of,
    parts_of,
    refuse_roboflow,
)
from cropdeck.labels.numbering import Numbering
from cropdeck.labels.parsing.entries import Size, fitted
from cropdeck.labels.report import ImportReport
from cropdeck.labels.types import Labels, LabelSet, LabelTarget


class Picture(NamedTuple):
    """`frame` is the zero-based frame of `video`, where the file states it apart from the name.

    `folder` is the name of an image's folder, which Cropdeck writes where there are several.
    """

    name: str
    size: Size | None = None
    video: str | None = None
    frame: int | None = None
    folder: str | None = None


@dataclass
class PictureLabels:
    """A file's boxes, whose `frame` is a position in `pictures`. `frames_report` says how stated frames were read."""

    path: Path
    pictures: list[Picture]
    boxes: pd.DataFrame
    class_names: dict[int, str]
    report: ImportReport
    frames_report: ImportReport
    numbering: Numbering
    in_fractions: bool = False

    def sets(self, targets: Sequence[LabelTarget]) -> list[LabelSet]:
        """One set for each folder of images that the pictures name, and one for each video."""
        folder = self.path.absolute().parent.name
        names = [f"{folder}/{picture.name}" for picture in self.pictures]
        matches = match_images(names, targets, [picture.folder for picture in self.pictures])
        if not matches and all(picture.frame is None for picture in self.pictures):
            refuse_roboflow(self.path, (picture.name for picture in self.pictures))
        matched = {position for frames in matches.values() for position in frames}
        others = [position for position in range(len(self.pictures)) if position not in matched]
        if all(target.images for target in targets) and any(picture.name for picture in self.pictures):
            lost, others = others, []
            if not matches and lost:
                raise CropdeckError(
                    f"{self.path} names none of the images: it has {self._names(lost)}. Give these images' labels."
                )
        elif matches:
            lost = [position for position in others if self.pictures[position].frame is None]
            others = [position for position in others if self.pictures[position].frame is not None]
        else:
            lost = []
        sets = [LabelSet(self.path, partial(self._on_images, found, lost), owner=at) for at, found in matches.items()]
        videos = self._by_video(others)
        for video, positions in videos.items():
            from_names = self.pictures[positions[0]].frame is None
            binding = bool(video) and (len(videos) > 1 or from_names)
            sets.append(
                LabelSet(self.path, partial(self._on_video, positions), video, binding, has_full_name=len(videos) > 1)
            )
        return sets

    def _by_video(self, positions: list[int]) -> dict[str | None, list[int]]:
        videos: dict[str | None, list[int]] = defaultdict(list)
        for position in positions:
            picture = self.pictures[position]
            video = picture.video
            if picture.frame is None:
                name = numbered(picture.name)
                if name is None:
                    raise CropdeckError(
                        f"{self.path} has no frame numbers: its image {picture.name!r} is not named like "
                        "frame_000017.jpg or clip_17.jpg. Open the folder of images with these labels instead."
                    )
                folders = [part for part in parts_of(picture.name)[:-1] if part.lower() not in LAYOUT_FOLDERS]
                video = video or ("/".join(folders) if name.stem.lower() in NAMES_NO_VIDEO else name.stem)
            videos[video or None].append(position)
        return videos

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
        if len(set(frames.values())) < len(frames):
            raise CropdeckError(f"{self.path} has several images for one frame. Export each video on its own.")
        return self._placed(frames, numbering, target, report)

    def _placed(
        self, frames: dict[int, int], numbering: Numbering, target: LabelTarget, report: ImportReport
    ) -> Labels:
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
        return Labels(boxes, self.class_names, numbering, report)

    @cached_property
    def _rows(self) -> dict[int, list[int]]:
        """The rows of each picture that has boxes."""
        rows = defaultdict(list)
        for row, position in enumerate(self.boxes["frame"].tolist()):
            rows[position].append(row)
        return dict(rows)

    def _names(self, positions: list[int]) -> str:
        return some_of([self.pictures[position].name for position in positions])


def numbered(picture_name: str) -> FrameName | None:
    """The stem and the number in a picture's name, if it has them."""
    return frame_name(PICTURE_SUFFIX.sub("", "".join(parts_of(picture_name)[-1:])))
