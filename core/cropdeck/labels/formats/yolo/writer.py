"""YOLO training labels: `class cx cy w h`, one file a frame. More columns would be read as a polygon."""

import numpy as np
import yaml

from cropdeck._util.names import on_one_line
from cropdeck.boxes.table import ClassNames, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.formats.writing import Files, VideoBoxes, class_list
from cropdeck.labels.matching.names import PICTURE_SUFFIX, folded, parts_of


def write(video: VideoBoxes, class_names: ClassNames) -> Files:
    """Frames are named as CVAT names them, which leaves no doubt about where the count starts."""
    boxes, images = video.boxes, video.target.images
    corners = corners_of(boxes) / np.tile(video.target.frame_sizes(boxes["frame"]), 2)
    shapes = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
    rows: dict[int, list[str]] = {frame: [] for frame in range(len(images) or int(boxes.empty))}
    for frame, class_id, (x, y, w, h) in zip(
        boxes["frame"].tolist(), boxes["class_id"].tolist(), shapes.tolist(), strict=True
    ):
        rows.setdefault(frame, []).append(f"{class_id} {x:.8f} {y:.8f} {w:.8f} {h:.8f}\n")
    if not images and min(rows) >= 10**6:
        rows[0] = []  # seven digits alone would not show the scheme

    files: Files = {}
    seen: dict[str, str] = {}
    for frame, lines in rows.items():
        name = f"frame_{frame:06}"
        if images:
            name = PICTURE_SUFFIX.sub("", "/".join(parts_of(images[frame].name)))
            if (other := seen.setdefault(folded(name), images[frame].name)) != images[frame].name:
                raise CropdeckError(f"{other} and {images[frame].name} would share a YOLO file. Rename one of them.")
        files[f"labels/{name}.txt"] = "".join(lines)
    notes: dict[str, object] = {"names": dict(enumerate(class_list(class_names, 0)))}
    if video.name:
        notes["video"] = on_one_line(video.name)
    # The reader takes a bare no-break space for a pasted plain one, so a name that has one is escaped.
    is_plain = "\N{NO-BREAK SPACE}" not in "".join([*class_names.values(), video.name or ""])
    files["data.yaml"] = yaml.safe_dump(notes, allow_unicode=is_plain)
    return files
