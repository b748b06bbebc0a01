"""What the writers have in common, and Cropdeck's own CSV."""

import io
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats
from cropdeck._util.names import on_one_line
from cropdeck._util.paths import safe_name
from cropdeck._util.spreadsheet import write_csv
from cropdeck.boxes.attributes import attribute_columns
from cropdeck.boxes.table import (
    DISPLAY_COLUMNS,
    NO_CLASS,
    NO_IDENTITY,
    XYXY,
    ClassNames,
    class_label,
    corners_of,
    for_display,
    shown_identities,
)
from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import MAX_CLASS_ID
from cropdeck.labels.pairing import LAYOUT_FOLDERS, folded, name_parts, parts_of, video_name
from cropdeck.labels.parsing.files import is_system_file
from cropdeck.labels.types import LabelTarget

PIXEL_DECIMALS = 4
MAX_FOLDERS = 6  # Labels in deeper folders would not be found again.
OWN_NAMES = ("crops", "data.yaml", "seqinfo.ini", "annotations.xml")
SIGNATURE = "Written by Cropdeck"

# Text by relative path. The first file is the one with the boxes, where one file can hold them.
Files = dict[str, str]
Writer = Callable[[pd.DataFrame, ClassNames, Mapping[int, LabelTarget]], Files]


@dataclass(frozen=True)
class VideoBoxes:
    """One video's kept boxes, in frame order. Among several videos, `name` is its exact name, to be written too."""

    target: LabelTarget
    boxes: pd.DataFrame
    name: str | None = None

    @property
    def frame_count(self) -> int:
        return self.target.frame_count or int(self.boxes["frame"].to_numpy().max(initial=0)) + 1


def pixel_corners(boxes: pd.DataFrame) -> Floats:
    return corners_of(boxes).round(PIXEL_DECIMALS) + 0.0  # adding zero turns -0 into 0


def pixel_sizes(boxes: pd.DataFrame) -> Floats:
    """Left, top, width and height."""
    corners = pixel_corners(boxes)
    return np.hstack([corners[:, :2], (corners[:, 2:] - corners[:, :2]).round(PIXEL_DECIMALS)])


def named_classes(boxes: pd.DataFrame, class_names: ClassNames) -> tuple[pd.DataFrame, dict[int, str]]:
    """A name for every class. Boxes without a class get the next free id."""
    ids = {*class_names, *boxes["class_id"].unique().tolist()}
    names = {class_id: class_label(class_id, class_names) for class_id in sorted(ids - {NO_CLASS})}
    if NO_CLASS in ids:
        spare = max(names, default=-1) + 1
        names[spare] = class_label(NO_CLASS, {})
        boxes = boxes.assign(class_id=boxes["class_id"].replace(NO_CLASS, spare))
    return boxes, names


def shares_identities(boxes: pd.DataFrame) -> bool:
    """Whether some identity has several tracks, and so says more than the tracks do."""
    if "identity" not in boxes:
        return False
    tracks = boxes[["identity", "video", "track"]].drop_duplicates()
    return bool(tracks["identity"][tracks["identity"] != NO_IDENTITY].duplicated().any())


def class_list(class_names: ClassNames, first: int) -> list[str]:
    """A name for every id from `first` to the highest, on one line each."""
    highest = max(class_names, default=first - 1)
    if highest > MAX_CLASS_ID:
        raise CropdeckError(f"Class {highest} is too high for a list of classes. Write CSV or COCO, or renumber it.")
    return [on_one_line(class_label(class_id, class_names)) for class_id in range(first, highest + 1)]


def for_each_video(write: Callable[[VideoBoxes, ClassNames], Files]) -> Writer:
    """A writer for all the videos from one that writes a single video's folder."""

    def write_all(boxes: pd.DataFrame, class_names: ClassNames, targets: Mapping[int, LabelTarget]) -> Files:
        boxes, names = named_classes(boxes, class_names)
        videos = by_folder(boxes, targets).items()
        return {folder + name: text for folder, video in videos for name, text in write(video, names).items()}

    return write_all


def by_folder(boxes: pd.DataFrame, targets: Mapping[int, LabelTarget]) -> dict[str, VideoBoxes]:
    rows = boxes.groupby("video").indices
    return {
        folder: VideoBoxes(targets[key], boxes.iloc[rows.get(key, [])], targets[key].name if folder else None)
        for key, folder in _folders(targets).items()
    }


def _folders(targets: Mapping[int, LabelTarget]) -> dict[int, str]:
    """A folder for each of many videos, named so that the labels pair with it again."""
    if len(targets) == 1:
        return dict.fromkeys(targets, "")

    def safe(parts: list[str]) -> str:
        names = [safe_name(part, max_bytes=240) for part in parts if part != ".."][-MAX_FOLDERS:]
        # Readers pass over such folders, or take them for part of a video's own.
        return (
            "/".join(f"_{name}" if is_system_file(name) or name.lower() in OWN_NAMES else name for name in names)
            or "video"
        )

    short = {video: safe(name_parts(target)) for video, target in targets.items()}
    uses = Counter(map(folded, short.values()))
    folders, taken = {}, set()
    for video, name in short.items():
        if uses[folded(name)] > 1 or name.rpartition("/")[2].lower() in LAYOUT_FOLDERS:
            name = safe(parts_of(targets[video].name or name))
        while folded(name) in taken:
            name += f"-{video}"
        taken.add(folded(name))
        folders[video] = f"{name}/"
    return folders


def write_table(boxes: pd.DataFrame, class_names: ClassNames, targets: Mapping[int, LabelTarget]) -> Files:
    """DISPLAY_COLUMNS, with unknown values empty; then `video`, `image`, `identity` and attributes, where needed."""
    table = for_display(boxes, class_names)[DISPLAY_COLUMNS]
    table = table.assign(**dict(zip(XYXY, pixel_corners(boxes).T, strict=True)))
    if len(targets) > 1:
        table["video"] = boxes["video"].map({video: video_name(target) for video, target in targets.items()})
    images = {(video, at): image.name for video, target in targets.items() for at, image in enumerate(target.images)}
    if images:
        table["image"] = [images.get(key) for key in zip(boxes["video"].tolist(), boxes["frame"].tolist(), strict=True)]
    if shares_identities(boxes):
        table["identity"] = shown_identities(boxes)
    table = pd.concat([table, boxes[list(attribute_columns(boxes).values())]], axis=1)
    text = io.StringIO(newline="")
    write_csv(table, text)
    return {"boxes.csv": text.getvalue()}
