"""The sides that a dataset came with: by its folders, such as train and valid, or by the lists of its data.yaml."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.paths import printable
from cropdeck.labels.pairing import side_named
from cropdeck.labels.parsing.dataset_sides import listed_sides
from cropdeck.plan.splits.balance import UNASSIGNED
from cropdeck.plan.splits.settings import SPLITS
from cropdeck.video import Video

TRAIN, VAL, TEST = range(len(SPLITS))
MIX_HINT = "To split it like other footage, use --mix-sides."


@dataclass(frozen=True, eq=False)
class OwnSides:
    """By video, its side, or each image's side or UNASSIGNED. It is empty unless there are train and another side."""

    by_video: Mapping[int, Ints] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def of(self, boxes: pd.DataFrame) -> Ints:
        """Each row's side, or UNASSIGNED."""
        sides, frames = np.full(len(boxes), UNASSIGNED), boxes["frame"].to_numpy()
        of_video = boxes.groupby("video").indices if self.by_video else {}
        for key, own in self.by_video.items():
            if key in of_video:
                sides[of_video[key]] = own.take(frames[of_video[key]], mode="clip")
        return sides

    def lacks_val(self, split: tuple[float, ...]) -> bool:
        """Whether val is wanted, and has to be taken from the dataset's train."""
        return bool(self.by_video and split[VAL]) and not any(VAL in sides for sides in self.by_video.values())

    def notes(self, split: tuple[float, ...] | None) -> list[str]:
        if not (self.by_video and split):
            return []
        rest = "It has no val, so that is taken from train." if self.lacks_val(split) else "Other footage is split."
        return [f"The dataset keeps the sides that it came with, whatever the shares. {rest} {MIX_HINT}"]


def find_own_sides(videos: Mapping[int, Video]) -> OwnSides:
    by_video = {key: np.array([side]) for key, side in _by_folders(videos).items()}
    listed, problems = listed_sides({video.path for video in videos.values() if video.image_names})
    for key, video in videos.items():
        if of_folder := listed.get(video.path):
            others = of_folder.get("", int(by_video.get(key, [UNASSIGNED])[0]))
            by_video[key] = np.array([of_folder.get(name, others) for name in video.image_names])
    found = {side for sides in by_video.values() for side in np.unique(sides).tolist()}
    return OwnSides(by_video if _is_split(found) else {}, list(map(printable, problems)))


def _by_folders(videos: Mapping[int, Video]) -> dict[int, int]:
    """Each video's side, by the innermost folder that is one. A lone folder called train is a class, and no side."""
    above: dict[int, list[tuple[Path, int]]] = {}
    within = defaultdict[Path, set[int]](set)
    for key, video in videos.items():
        path = video.path / video.member.name.lstrip("/") if video.member else video.path
        folders = [path, *path.parents] if video.image_names else path.parents
        above[key] = [(folder.parent, SPLITS.index(name)) for folder in folders if (name := side_named(folder.name))]
        for parent, side in above[key]:
            within[parent].add(side)
    return {key: side for key in videos for parent, side in reversed(above[key]) if _is_split(within[parent])}


def _is_split(sides: set[int]) -> bool:
    return TRAIN in sides and not sides.isdisjoint((VAL, TEST))
