"""Tools whose documents need more than nesting to become records: drawn shapes, XML, and keys into other lists."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring

from cropdeck.boxes.table import XYXY
from cropdeck.labels.pairing import VIDEO_SUFFIX
from cropdeck.labels.parsing.entries import BadValueError, Record, listed, number, record, text_of, turned
from cropdeck.labels.parsing.files import parse_json, read_side_file, xml_errors
from cropdeck.labels.table.tools import LABELME, MEGADETECTOR, Tool

SHAPES_WITHOUT_AREA = ("point", "points", "line", "linestrip")
BOX_TAGS = ("xmin", "ymin", "xmax", "ymax")


@dataclass
class Facts:
    """What documents say beside their boxes. `left_out` counts the shapes that have no area, by their kind."""

    tool: Tool | None = None
    class_names: dict[int, str] = field(default_factory=dict)
    min_confidence: float | None = None
    left_out: Counter[str] = field(default_factory=Counter)


def plain_document(document: Any, source: str, facts: Facts) -> Any:
    """A JSON document as plain nested records. What else it says goes into `facts`."""
    if not isinstance(document, dict):
        return document
    facts.class_names |= _class_names(document)
    shapes = document.get("shapes")
    if isinstance(shapes, list) and ("imagePath" in document or any("points" in shape for shape in listed(shapes))):
        facts.tool = LABELME
        return list(_labelme_records(document, facts.left_out))
    if "detection_categories" in document:
        facts.tool, facts.min_confidence = MEGADETECTOR, _typical_threshold(record(document.get("info")))
        for entry in listed(document.get("images")):  # Videos and images are in one list.
            file = text_of(entry.pop("file", None))
            entry["video" if VIDEO_SUFFIX.search(file) or "frame_rate" in entry else "image"] = file
    elif isinstance(offsets := document.get("frame_offset", document.get("frame_offsets")), list):
        # Roboflow's video inference has a list of frame numbers, and a list of results for each model.
        models = {
            key: results for key, results in document.items() if isinstance(results, list) and any(listed(results))
        }
        rows = zip(offsets, *models.values(), strict=False)
        return [dict(zip(["frame_offset", *models], row, strict=True)) for row in rows]
    elif "classes" in document and isinstance(document.get("labels"), dict):  # FiftyOne's, by the images' stems
        return [{"image": stem, "detections": boxes} for stem, boxes in document["labels"].items()]
    elif any("_sample_id" in frame for frame in listed(document.get("frames"))[:1]):  # FiftyOne's frames.json
        samples = Path(source).with_name("samples.json")
        content = record(parse_json(samples, read_side_file(samples))) if samples.is_file() else {}
        videos = {_object_id(sample.get("_id")): sample.get("filepath") for sample in listed(content.get("samples"))}
        for frame in listed(document["frames"]):
            frame["video"] = videos.get(key := _object_id(frame.get("_sample_id")), key)
    return document


def _class_names(document: Record) -> dict[int, str]:
    """Names by number, or a list of names. Beside a list of boxes, such a list has each box's class instead."""
    for key in ("detection_categories", "classes", "class_names", "names"):
        names = document.get(key)
        if isinstance(names, list) and not {"labels", "frames", "images"}.isdisjoint(document):
            names = {str(class_id): name for class_id, name in enumerate(names)}
        if isinstance(names, dict):
            texts = {class_id: text_of(name).strip() for class_id, name in names.items()}
            return {
                int(class_id): name for class_id, name in texts.items() if name and re.fullmatch("[0-9]{1,6}", class_id)
            }
    return {}


def _typical_threshold(about: Record) -> float:
    """MegaDetector keeps nearly every box, and names the confidence below which they are noise. Older files do not."""
    with suppress(BadValueError):
        return number(record(about.get("detector_metadata")).get("typical_detection_threshold"), "threshold", 1)
    return 0.8 if re.search("v[234](?![0-9])", text_of(about.get("detector"))) else 0.2


def is_voc(text: str) -> bool:
    return text.lstrip().startswith("<") and bool(re.search(r"<annotation[\s>/]", text[:2000]))


def _labelme_records(document: Record, left_out: Counter[str]) -> Iterator[Record]:
    """LabelMe's and X-AnyLabeling's shapes. Polygons of one class and group are the parts of one object."""
    objects: dict[object, tuple[Record, list[Any]]] = {}
    for position, shape in enumerate(listed(document["shapes"])):
        kind, group = text_of(shape.get("shape_type")) or "polygon", text_of(shape.get("group_id"))
        if kind in SHAPES_WITHOUT_AREA:
            left_out[kind] += 1
            continue
        key = (text_of(shape.get("label")), group) if kind == "polygon" and group else position
        points = shape.get("points")
        objects.setdefault(key, (shape, []))[1].extend(points if isinstance(points, list) else [points])
    for shape, points in objects.values():
        yield {
            "image": document.get("imagePath"),
            "image_width": document.get("imageWidth"),
            "image_height": document.get("imageHeight"),
            "class_name": shape.get("label"),
            "track": shape.get("group_id"),
            "score": shape.get("score"),
            **_extent(points, is_circle=shape.get("shape_type") == "circle"),
        }


def voc_records(source: str, text: str) -> Iterator[Record]:
    """Pascal VOC's objects without their parts, also as ImageNet VID, CVAT, roLabelImg and LabelMe's XML have them."""
    with xml_errors(source):
        root = fromstring(text.strip())
    picture = {
        "image": _text(root, "filename"),
        "image_width": _text(root, "size/width", "imagesize/ncols"),
        "image_height": _text(root, "size/height", "imagesize/nrows"),
    }
    for one in root.iterfind("object"):
        if _text(one, "deleted") != "1":
            yield picture | {
                "class_name": _text(one, "name"),
                "track": _text(one, "trackid", "track_id", "attributes/attribute[name='track_id']/value"),
                "score": _text(one, "confidence", "score"),
                **_voc_box(one),
            }


def _object_id(value: object) -> str:
    return text_of(record(value).get("$oid", value))


def _text(element: Element, *paths: str) -> str | None:
    return next((text for path in paths if (text := (element.findtext(path) or "").strip())), None)


def _voc_box(one: Element) -> Record:
    if one.find("bndbox") is not None:
        return {corner: _text(one, f"bndbox/{tag}") for corner, tag in zip(XYXY, BOX_TAGS, strict=True)}
    with suppress(BadValueError):
        x, y, width, height, angle = (
            number(_text(one, f"robndbox/{tag}"), tag) for tag in ("cx", "cy", "w", "h", "angle")
        )
        corners = turned((x - width / 2, y - height / 2, x + width / 2, y + height / 2), math.degrees(angle))
        return dict(zip(XYXY, corners, strict=True))
    return _extent([[_text(point, "x"), _text(point, "y")] for point in one.iterfind("polygon/pt")])


def _extent(points: list[Any], *, is_circle: bool = False) -> Record:
    """The box around some points. Bad points stay as text, so that their row is reported."""
    try:
        xs, ys = zip(*((number(x, "x"), number(y, "y")) for x, y in points), strict=True)
    except (BadValueError, TypeError, ValueError):
        return dict.fromkeys(XYXY, str(points))
    if is_circle:  # its centre, and a point on it
        radius = math.hypot(xs[-1] - xs[0], ys[-1] - ys[0])
        xs, ys = (xs[0] - radius, xs[0] + radius), (ys[0] - radius, ys[0] + radius)
    return dict(zip(XYXY, (min(xs), min(ys), max(xs), max(ys)), strict=True))
