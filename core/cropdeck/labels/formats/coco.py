"""COCO JSON: a dataset with its list of images, or a detector's bare results."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from cropdeck._util.names import on_one_line
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_CLASS, NO_TRACK, ClassNames
from cropdeck.errors import CropdeckError
from cropdeck.labels.attributes import name_read, named_for_writing
from cropdeck.labels.formats.cvat import UNDEFINED
from cropdeck.labels.formats.writing import SIGNATURE, Files, by_folder, named_classes, pixel_sizes
from cropdeck.labels.limits import MAX_CLASS_ID, MAX_TRACK_ID
from cropdeck.labels.numbering import Numbering, first_number
from cropdeck.labels.pairing import Videos, side_named
from cropdeck.labels.parsing.entries import (
    BadValueError,
    Entries,
    Record,
    listed,
    number,
    record,
    score,
    size_of,
    text_of,
    turned,
    whole,
)
from cropdeck.labels.parsing.files import LabelFile, parse_json
from cropdeck.labels.pictures import Picture, PictureLabels
from cropdeck.labels.report import ImportReport
from cropdeck.labels.types import LabelSet, LabelTarget

# What CVAT keeps among an annotation's attributes that is no label.
OWN_ATTRIBUTES = ("occluded", "rotation", "track_id", "keyframe", "score")
# Roboflow and the coco layout have this file in each side's folder.
SIDE_FILE = "_annotations.coco.json"
# With no test frames, the coco layout lists the val frames again, by this path.
FROM_VALID = "../valid/"


def find(file: LabelFile, videos: Videos) -> list[LabelSet] | None:
    if not (file.is_json_with("image_id", "bbox") or file.is_json_with("categories", "images")):
        return None
    path, content = file.path, parse_json(file.path, file.text)
    report, frames_report = ImportReport(), ImportReport()
    dataset = record(content)
    annotations = listed(dataset.get("annotations") if dataset else content)
    if "images" in dataset:
        pictures = _listed_pictures(path, dataset, frames_report)
    else:
        pictures = _named_pictures(path, annotations, videos.targets, report)
    if pictures and path.name == SIDE_FILE and all(one.name.startswith(FROM_VALID) for one in pictures.values()):
        return []
    positions = {key: position for position, key in enumerate(pictures)}

    entries = Entries(path)
    for count, annotation in enumerate(annotations, 1):
        with entries.at(f"annotation {count}"):
            position = positions.get(text_of(annotation.get("image_id")))
            if position is None:
                raise BadValueError("its image_id is not among the images")
            _add(entries, position, annotation)
    boxes = entries.table("COCO", "bbox as left, top, width, height in pixels", report, _declared(dataset))
    if ignored := int(boxes["rejected"].sum()):
        report.note("rejected", f"Came in rejected: {counted(ignored, 'box')} marked iscrowd or ignore.")
    names = {}
    categories = listed(dataset.get("categories"))
    # Roboflow lists the dataset itself as category 0, above the real ones.
    if _has_heading(categories) and boxes["class_id"].all():
        categories = categories[1:]
    for category in categories:
        with suppress(BadValueError):  # its boxes keep their number, and the report says that it has no name
            names[whole(category.get("id"), "id", MAX_CLASS_ID)] = text_of(category.get("name")).strip()
    names = {class_id: name for class_id, name in names.items() if name}
    # In a side of a training set, an image with no annotation is background. Elsewhere it may await its labels.
    is_side = path.name == SIDE_FILE or (path.stem.startswith("instances_") and side_named(path.stem.partition("_")[2]))
    labelled = {text_of(annotation.get("image_id")) for annotation in annotations} if is_side else positions.keys()
    empty, exact = {positions[key] for key in positions.keys() - labelled}, Numbering(scheme="exact")
    found = PictureLabels(path, list(pictures.values()), boxes, names, report, frames_report, exact, empty=empty)
    return found.sets(videos)


def _has_heading(categories: list[Record]) -> bool:
    match categories:
        case [{"id": 0, "name": name, "supercategory": "none"}, {"supercategory": parent}, *_]:
            return bool(name == parent)
    return False


def _add(entries: Entries, position: int, annotation: Record) -> None:
    bbox, attributes = annotation.get("bbox"), record(annotation.get("attributes"))
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise BadValueError("its bbox is not four numbers")
    left, top, width, height = (number(value, "bbox") for value in bbox)
    tracks = (annotation.get("track_id"), annotation.get("instance_id"), attributes.get("track_id"), NO_TRACK)
    entries.add(
        position,
        turned((left, top, left + width, top + height), number(attributes.get("rotation", 0), "rotation")),
        track=whole(next(track for track in tracks if track is not None), "track id", MAX_TRACK_ID, lowest=NO_TRACK),
        class_id=whole(annotation.get("category_id", NO_CLASS), "category_id", MAX_CLASS_ID, lowest=NO_CLASS),
        confidence=score(annotation.get("score", attributes.get("score"))),
        rejected=annotation.get("iscrowd") in (1, "1") or annotation.get("ignore") in (1, "1"),
        attributes={
            name_read(text_of(name), OWN_ATTRIBUTES): _value_text(value)
            for name, value in attributes.items()
            if name not in OWN_ATTRIBUTES and value not in (None, UNDEFINED)
        },
    )


def _value_text(value: object) -> str:
    """A tick is "true" or "false", as in CVAT's XML."""
    return "" if value == "" else (not isinstance(value, bool) and text_of(value)) or json.dumps(value)


def _declared(dataset: Record) -> dict[str, list[str]]:
    """COCO has no place for an attribute's values, so Cropdeck lists them under `info`."""
    return {
        name_read(text_of(name), OWN_ATTRIBUTES): list(map(_value_text, values))
        for name, values in record(record(dataset.get("info")).get("attributes")).items()
        if isinstance(values, list)
    }


def _listed_pictures(path: Path, dataset: Record, report: ImportReport) -> dict[str, Picture]:
    """The images by id. Video datasets add `videos`, and `frame_index` or `frame_id` to each image."""
    images = listed(dataset["images"])
    videos = {
        text_of(video.get("id")): text_of(video.get("name") or video.get("file_name"))
        for video in listed(dataset.get("videos"))
    }
    key = next((key for key in ("frame_index", "frame_id") if any(key in image for image in images)), None)
    pictures = {}
    for image in images:
        image_id, video_id = text_of(image.get("id")), text_of(image.get("video_id"))
        if not image_id or image_id in pictures:
            raise CropdeckError(f"{path}: the image id {image_id!r} is missing or used twice. Give each image its own.")
        try:
            frame = whole(image[key], key) if key and key in image else None
        except BadValueError as problem:
            raise CropdeckError(f"{path}: image {image_id}: {problem}. Correct it.") from None
        size = size_of(image.get("width"), image.get("height"))
        name, folder = text_of(image.get("file_name")), text_of(image.get("source_folder"))
        pictures[image_id] = Picture(name, size, videos.get(video_id) or video_id, frame, folder)
    stated = [picture.frame for picture in pictures.values() if picture.frame is not None]
    is_index = key != "frame_id"
    first = first_number(
        key or "frame_index", min(stated, default=0), report, usual=int(not is_index), is_sure=is_index
    )
    return {
        image_id: picture if picture.frame is None else picture._replace(frame=picture.frame - first)
        for image_id, picture in pictures.items()
    }


def _named_pictures(
    path: Path, results: list[Record], targets: Sequence[LabelTarget], report: ImportReport
) -> dict[str, Picture]:
    """Results have no list of images. Ultralytics adds `file_name`, and puts the file's stem in `image_id`."""
    stems = (Path(image.name).stem for target in targets for image in target.images)
    by_number = {stem.lstrip("0") or "0": stem for stem in stems if stem.isdecimal()}
    pictures, guessed = {}, False
    for result in results:
        image_id = text_of(result.get("image_id"))
        if not image_id or image_id in pictures:
            continue
        name = text_of(result.get("file_name"))
        if not name and image_id.isdecimal():
            if not by_number:
                raise CropdeckError(
                    f"{path} has no frame numbers: image_id {image_id} is a key into a list of images that the file "
                    "lacks. Add the dataset's `images`, or, if the ids are frame numbers, use --columns frame=image_id."
                )
            name, guessed = by_number.get(image_id, ""), True
        pictures[image_id] = Picture(name or image_id)
    if guessed:
        report.warn("pairing", "Each image_id was taken as the number in an image's name. Check the boxes.")
    return pictures


def write(boxes: pd.DataFrame, class_names: ClassNames, targets: Mapping[int, LabelTarget]) -> Files:
    """Videos are listed under `videos`. Their frames are images with a `frame_index`, named as if in their folders."""
    boxes, class_names = named_classes(boxes, class_names)
    info: dict[str, object] = {"description": SIGNATURE}
    if choices := named_for_writing(boxes, OWN_ATTRIBUTES):
        info["attributes"] = {name: column.categories.tolist() for name, column in choices.items()}
    videos: list[dict[str, object]] = []
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for folder, video in by_folder(boxes, targets).items():
        target, boxes = video.target, video.boxes
        if not target.images:
            videos.append({"id": len(videos) + 1, "name": target.name or target.stem or ""})
        image_ids = {}
        in_folder: dict[str, object] = {"source_folder": on_one_line(video.name)} if video.name else {}
        for frame in range(len(target.images)) or boxes["frame"].unique().tolist():
            image_ids[frame] = len(images) + 1
            if target.images:
                (name, width, height), place = target.images[frame], in_folder
            else:
                name, width, height = f"frame_{frame:06}.jpg", target.width, target.height
                place = {"video_id": len(videos), "frame_index": frame}
            images.append(
                {"id": len(images) + 1, "file_name": folder + name, "width": width, "height": height, **place}
            )
        columns = (boxes[name].tolist() for name in ("frame", "track", "class_id", "confidence"))
        chosen = (column.tolist() for column in named_for_writing(boxes, OWN_ATTRIBUTES).values())
        rows = zip(*columns, pixel_sizes(boxes).tolist(), *chosen, strict=True)
        for frame, track, class_id, confidence, bbox, *values in rows:
            annotation = {
                "id": len(annotations) + 1,
                "image_id": image_ids[frame],
                "category_id": class_id,
                "bbox": bbox,
                "area": round(bbox[2] * bbox[3], 2),
                "iscrowd": 0,
                "segmentation": [],
            }
            if not math.isnan(confidence):
                annotation["score"] = confidence
            if track != NO_TRACK:
                annotation["track_id"] = track
            if choices:
                pairs = zip(choices, values, strict=True)
                annotation["attributes"] = {name: value for name, value in pairs if isinstance(value, str)}
            annotations.append(annotation)
    content = {
        "info": info,
        "licenses": [],
        "categories": [{"id": class_id, "name": name, "supercategory": ""} for class_id, name in class_names.items()],
        "videos": videos,
        "images": images,
        "annotations": annotations,
    }
    return {"annotations.json": json.dumps(content) + "\n"}
