"""The label files of whole frames, for YOLO or as COCO's JSON."""

import json
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from cropdeck._util.arrays import Ints
from cropdeck._util.atomic import text_written_whole, write_files
from cropdeck.labels.formats.coco import FROM_VALID
from cropdeck.labels.formats.writing import SIGNATURE
from cropdeck.plan.frames import DECIMALS, YOLO_BOX, FramePlan
from cropdeck.plan.sample_names import COCO_FILES, COCO_FOLDERS, DATA_YAML, label_file
from cropdeck.plan.splits.settings import SPLITS

_LINE = "{}" + f" {{:.{DECIMALS}f}}" * len(YOLO_BOX) + "\n"
_PIXEL_DECIMALS = 2


def frame_folders(plan: FramePlan) -> list[str]:
    """Parents first."""
    if plan.settings.layout == "coco":
        return list(COCO_FOLDERS.values())
    sides = ["", *(f"/{split}" for split in plan.samples["split"].unique())]
    return [kind + side for kind in ("images", "labels") for side in sides]


def frame_label_files(plan: FramePlan) -> Iterator[str]:
    if plan.settings.layout == "coco":
        yield from COCO_FILES.values()
    else:
        yield DATA_YAML
        yield from map(label_file, plan.paths(np.arange(len(plan.samples))))


def write_frame_labels(out: Path, plan: FramePlan, made: Ints) -> None:
    """All but YOLO's files for each frame."""
    sides = {split: made[(plan.samples["split"].iloc[made] == split).to_numpy()] for split in SPLITS}
    if plan.settings.layout == "yolo":
        # With no `path`, Ultralytics looks beside this file, wherever the folder has been moved.
        folders = {split: f"images/{split}" for split in SPLITS if len(sides[split])}
        with text_written_whole(out / DATA_YAML) as file:
            yaml.safe_dump({**folders, "names": plan.classes.listed()}, file, sort_keys=False)
        return
    for split, samples in sides.items():
        # RF-DETR does not start without test frames.
        samples, folder = (sides["val"], FROM_VALID) if split == "test" and not len(samples) else (samples, "")
        with text_written_whole(out / COCO_FILES[split]) as file:
            file.writelines(_coco_text(plan, samples, folder))


def write_yolo_labels(out: Path, plan: FramePlan, samples: Ints) -> None:
    write_files(out, ((label_file(image), b"") for image in plan.paths(np.intersect1d(samples, plan.empty_samples))))
    boxes = plan.boxes_of(samples)
    lines = map(_LINE.format, *(boxes[name].tolist() for name in ("number", *YOLO_BOX)))
    by_image = groupby(zip(plan.paths(boxes["sample"].to_numpy()), lines, strict=True), itemgetter(0))
    write_files(out, ((label_file(image), "".join(row[1] for row in rows).encode()) for image, rows in by_image))


def _coco_text(plan: FramePlan, samples: Ints, folder: str) -> Iterator[str]:
    """Ids count from 1, since pycocotools takes an annotation's id of 0 for no match."""
    sizes, frames = np.column_stack([plan.windows.out_w, plan.windows.out_h]), plan.samples.iloc[samples]
    videos = {key: plan.details[key].name for key in frames["video"].unique().tolist()}
    videos = {key: name for key, name in videos.items() if not plan.videos[key].image_names}
    columns = (frames[name].tolist() for name in ("path", "video", "frame"))
    images = [
        {"id": sample + 1, "file_name": folder + path.partition("/")[2], "width": width, "height": height}
        | ({"video_id": key + 1, "frame_index": frame} if key in videos else {})
        for sample, (width, height), path, key, frame in zip(
            samples.tolist(), sizes[samples].tolist(), *columns, strict=True
        )
    ]
    head = {
        "info": {"description": SIGNATURE},
        "licenses": [],
        # RF-DETR needs a supercategory, and passes over a class whose supercategory is "none".
        "categories": [{"id": one, "name": name, "supercategory": ""} for one, name in plan.classes.listed().items()],
        "videos": [{"id": key + 1, "name": name} for key, name in videos.items()],
        "images": images,
    }
    boxes = plan.boxes_of(samples)
    centres, sides = (part * sizes[boxes["sample"]] for part in np.hsplit(boxes[YOLO_BOX].to_numpy(), 2))
    bboxes = np.hstack([(centres - sides / 2).clip(0), sides.clip(10**-_PIXEL_DECIMALS)]).round(_PIXEL_DECIMALS)
    annotations = pd.DataFrame(
        {
            "id": np.arange(len(boxes)) + 1,
            "image_id": boxes["sample"] + 1,
            "category_id": boxes["number"],
            "bbox": bboxes.tolist(),
            "area": bboxes[:, 2] * bboxes[:, 3],
            "iscrowd": 0,
        }
    )
    # pandas writes a million boxes several times faster than json.
    yield json.dumps(head).removesuffix("}") + ', "annotations": '
    yield annotations.to_json(orient="records", double_precision=2 * _PIXEL_DECIMALS) + "}\n"
