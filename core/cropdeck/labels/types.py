"""What a reader is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck.labels.numbering import Numbering
from cropdeck.labels.report import ImportReport


class LabelImage(NamedTuple):
    """One picture of a folder of images: its path within the folder, and its upright size."""

    name: str
    width: int
    height: int


class Turn(NamedTuple):
    """How one picture becomes another: it is transposed first, and then flipped."""

    transpose: bool
    flip_x: bool
    flip_y: bool


@dataclass(frozen=True)
class LabelTarget:
    """The video that the labels are for. `stem` picks its labels out of a folder that serves several videos.

    `name` is the video's path relative to the source, which tells equal stems apart. `times_s` is each frame's
    time. `images` is empty for a video; for a folder of images, image i is frame i. `from_opencv` leads from
    OpenCV's picture to the upright one, where they differ. `is_label_size` says that the size is not the video's, but
    the one that the user gave for the labels' pixels.
    """

    width: int
    height: int
    stem: str | None = None
    frame_count: int | None = None
    fps: float | None = None
    name: str | None = None
    times_s: npt.NDArray[np.float64] | None = field(default=None, compare=False, repr=False)
    images: tuple[LabelImage, ...] = field(default=(), repr=False)
    from_opencv: Turn | None = None
    is_label_size: bool = False

    def frame_sizes(self, frames: npt.ArrayLike) -> npt.NDArray[np.int64]:
        """Each frame's width and height, as an [n, 2] array. A frame past either end has the nearest one's."""
        sizes = np.array([image[1:] for image in self.images] or [(self.width, self.height)], np.int64)
        return sizes[np.clip(np.asarray(frames, np.int64), 0, len(sizes) - 1)]


class FrameFiles(NamedTuple):
    """One video's files in frame order. `frames` are their frames with stride 1 and offset 0."""

    paths: list[str]
    frames: list[int]
    folder: Path
    numbering: Numbering


@dataclass(frozen=True)
class Labels:
    """A box table in frame order, and how it was read.

    The table's extra column `label_frame` is the frame that each box has with stride 1 and offset 0. If the labels
    have them, there are also `identity` and a categorical `attr_NAME` for each attribute.
    `min_confidence` is the threshold below which the detector itself calls a box noise. `is_opencv` says that the
    tool is known to decode with OpenCV. `empty_frames` are the label frames whose file is empty.
    """

    boxes: pd.DataFrame
    class_names: dict[int, str]
    numbering: Numbering
    report: ImportReport
    min_confidence: float | None = None
    is_opencv: bool = False
    source: str = ""
    empty_frames: tuple[int, ...] = ()


@dataclass(frozen=True)
class PairedLabels:
    """Each target's labels, or None, in the targets' order. `report` has the notices that concern them all."""

    by_target: list[Labels | None]
    report: ImportReport = field(default_factory=ImportReport)


@dataclass(frozen=True)
class LabelSet:
    """One video's labels, found but not yet read.

    `read` gives the boxes in any order, with `frame` as for stride 1 and offset 0, or None if the file turns out to
    hold no labels. Of several sets for one video, the one of the lowest `rank` is read.

    `video` is what the labels call their video. With `binding`, only that name pairs them, and the name of their file
    or folder, `place`, is not tried. With `has_full_name`, it may be a video's exact name, as Cropdeck writes it.
    `owner` is the position of the folder of images that the labels are already paired with.
    """

    place: Path
    read: Callable[[LabelTarget], Labels | None]
    video: str | None = None
    binding: bool = False
    owner: int | None = None
    rank: int = 0
    has_full_name: bool = False
