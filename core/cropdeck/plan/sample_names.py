"""The names of a dataset's files and folders: safe, and distinct, on Linux, macOS and Windows alike."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cropdeck._util.paths import safe_name
from cropdeck.boxes.table import ClassNames, class_label
from cropdeck.labels.formats.coco import SIDE_FILE
from cropdeck.video import Video

MANIFEST = "manifest.csv"
CLIP_FRAMES = "clip_frames.csv"
LABELS = "labels.txt"
CARD = "dataset_card.md"
# Not a JPEG or PNG, so that a search for *.jpg or *.png finds crops alone.
CONTACT_SHEET = "contact_sheet.webp"
CLIP_LISTS = {"": "clips.txt", "train": "train.txt", "val": "val.txt", "test": "test.txt"}
DATA_YAML = "data.yaml"
# Ultralytics writes these, and trusts them for as long as the label files keep their sizes.
LABEL_CACHES = ("labels/train.cache", "labels/val.cache", "labels/test.cache")
# RF-DETR and Roboflow have these names.
COCO_FOLDERS = {"train": "train", "val": "valid", "test": "test"}
COCO_FILES = {split: f"{folder}/{SIDE_FILE}" for split, folder in COCO_FOLDERS.items()}
TOP_FILES = {MANIFEST, CLIP_FRAMES, LABELS, DATA_YAML, CARD, CONTACT_SHEET, *CLIP_LISTS.values()}
LABEL_FILE = re.compile(r"labels/(train|val|test)/[^/]+\.txt")
SHARD_FILE = re.compile(r"(shard|train|val|test)-\d+\.(tar|idx)")

_MAX_BYTES = 80
# A dot would end a WebDataset key, a space breaks DALI's index, and a tar header holds 100 bytes.
_NOT_IN_KEY = re.compile(r"[^A-Za-z0-9_-]")
_MAX_KEY_STEM = 50


def class_folders(class_ids: Iterable[int], class_names: ClassNames, *, spaces: bool = True) -> dict[int, str]:
    """A folder of its own for each class."""
    # Every named class takes part, so that a folder's name doesn't depend on which boxes are exported.
    return _distinct({one: class_label(one, class_names) for one in {*class_ids, *class_names}}, spaces=spaces)


def track_folders(crops: pd.DataFrame, videos: Mapping[int, Video]) -> "pd.Series[str]":
    """Each row's folder. Track ids are per video, so the video is part of the name."""
    tracks = crops["track"].astype("string").str.pad(4, fillchar="0")
    return crops["video"].map(_video_names(videos)).astype("string") + "_track" + tracks


def sample_names(
    samples: pd.DataFrame, videos: Mapping[int, Video], suffix: str, *, spaces: bool, in_shard: bool
) -> list[str]:
    """Each sample's path, or its name in a shard. The box id keeps them distinct, whatever the videos are called."""
    of_sample, keys = pd.factorize(samples["video"])
    stems = [_component(videos[key].stem, spaces=spaces) for key in keys.tolist()]
    if in_shard:
        stems = [_NOT_IN_KEY.sub("_", stem)[:_MAX_KEY_STEM] for stem in stems]
    # With Arrow, since Python would take a second for every half a million.
    frames, ids = pc.ascii_lpad(_texts(samples["frame"]), 6, "0"), _texts(samples.index)
    parts = [_texts(stems).take(of_sample), "_", frames, "_", ids, f".{suffix}"]
    if not in_shard:
        splits = _texts(samples["split"])
        parts = [splits, pc.if_else(pc.equal(splits, ""), "", "/"), _texts(samples["folder"]), "/", *parts]
    return list(pc.binary_join_element_wise(*parts, "").to_numpy(zero_copy_only=False))


def frame_names(frames: pd.DataFrame, videos: Mapping[int, Video], suffix: str, layout: str) -> list[str]:
    """Each whole frame's path."""
    stems, rows = _video_names(videos), frames[["split", "video", "frame"]].itertuples(index=False)
    folders = COCO_FOLDERS if layout == "coco" else {split: f"images/{split}" for split in COCO_FOLDERS}
    return [f"{folders[split]}/{stems[key]}_{frame:06}.{suffix}" for split, key, frame in rows]


def label_file(image: str) -> str:
    """Where YOLO looks for the labels of one of `frame_names`."""
    return f"labels/{image.removeprefix('images/').rpartition('.')[0]}.txt"


def shard_name(split: str, number: int) -> str:
    """Without the suffix: a shard is a .tar with an .idx."""
    return f"{split or 'shard'}-{number:06}"


def _texts(values: object) -> Any:
    return pa.array(values).cast(pa.string())


def _video_names(videos: Mapping[int, Video]) -> dict[int, str]:
    return _distinct({key: video.stem for key, video in videos.items()}, spaces=False)


def _component(text: str, *, spaces: bool) -> str:
    name = safe_name(text, max_bytes=_MAX_BYTES)
    name = name if spaces else name.replace(" ", "_")
    # A name that starts like a formula would be escaped in the manifest, and no longer match its file.
    return f"_{name}" if name[0] in "=+-@" else name


def _distinct(texts: Mapping[int, str], *, spaces: bool) -> dict[int, str]:
    """Where two would share a name, the later gets its id appended. Those that can keep their exact text go first."""
    safe = {key: _component(text, spaces=spaces) for key, text in texts.items()}
    names, taken = {}, set(TOP_FILES)
    for key in sorted(texts, key=lambda key: (safe[key] != texts[key], key)):
        name = safe[key]
        while name.upper().casefold() in taken:
            name += f"_{key}"
        taken.add(name.upper().casefold())
        names[key] = name
    return names
