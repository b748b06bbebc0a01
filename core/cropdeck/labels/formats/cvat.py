"""CVAT's XML 1.1, for video (tracks) and for images, of a task, a job or a project."""

import html
import io
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd
from defusedxml.ElementTree import iterparse

from cropdeck._util.names import on_one_line
from cropdeck._util.notices import info
from cropdeck.boxes.table import NO_CLASS, NO_TRACK, XYXY, ClassNames, Origin
from cropdeck.errors import CropdeckError
from cropdeck.labels.attributes import name_read, named_for_writing
from cropdeck.labels.formats.writing import SIGNATURE, Files, VideoBoxes, pixel_corners
from cropdeck.labels.limits import MAX_CLASS_ID, MAX_TRACK_ID
from cropdeck.labels.numbering import Numbering
from cropdeck.labels.pairing import Videos
from cropdeck.labels.parsing.entries import (
    BadValueError,
    Corners,
    Entries,
    Size,
    fitted,
    number,
    score,
    size_of,
    turned,
    whole,
)
from cropdeck.labels.parsing.files import LabelFile, xml_errors
from cropdeck.labels.pictures import Picture, PictureLabels
from cropdeck.labels.report import ImportReport
from cropdeck.labels.types import Labels, LabelSet, LabelTarget

# CVAT gives every box a track and every track one label. This attribute keeps a box's own track where they differ.
TRACK_ATTRIBUTE = "source_track"
TRACK_ATTRIBUTES = ("track_id", TRACK_ATTRIBUTE)
OWN_ATTRIBUTES: tuple[str, ...] = ("confidence", "score", *TRACK_ATTRIBUTES)
UNDEFINED = "__undefined__"  # CVAT's value for none.
ONE_OF_SEVERAL = "<!-- The task's name tells this video from the others that were written with it. -->"
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
COLUMNS = "corners xtl ytl xbr ybr in pixels"
FRAMES = "Frame numbers: CVAT's are the video's own, from 0."


@dataclass
class Task:
    """A project numbers the frames of all its tasks in one sequence, so each task has an `offset`."""

    video: str | None = None
    size: Size | None = None
    start: int = 0
    stop: int = 0
    offset: int = 0
    has_frames: bool = True


@dataclass
class Document:
    path: Path
    has_full_name: bool
    tasks: dict[str, Task] = field(default_factory=dict)
    class_ids: dict[str, int] = field(default_factory=dict)
    choices: dict[str, list[str]] = field(default_factory=dict)
    other_shapes: Counter[str] = field(default_factory=Counter)

    def task_key(self, element: Element) -> str:
        return element.get("task_id", "") if len(self.tasks) > 1 else next(iter(self.tasks), "")

    def class_id(self, label: str) -> int:
        if label and label not in self.class_ids:
            self.class_ids[label] = max(self.class_ids.values(), default=-1) + 1
        return self.class_ids.get(label, NO_CLASS)


def find(file: LabelFile, videos: Videos) -> list[LabelSet] | None:
    if not (file.head.startswith("<") and re.search(r"<annotations[\s>]|<!DOCTYPE annotations", file.head)):
        return None
    path = file.path
    document = Document(path, ONE_OF_SEVERAL in file.head)
    tracked: dict[str, Entries] = defaultdict(partial(Entries, path))
    pictured = Entries(path)
    pictures: list[Picture] = []
    for element in _top_elements(path, file.text):
        if element.tag == "meta":
            _read_meta(element, document)
        elif element.tag == "track":
            # In a track, a value holds until a box changes it.
            entries, values = tracked[document.task_key(element)], _attributes(element)
            for shape in element:
                with entries.at(f"frame {shape.get('frame')} of track {element.get('id')}"):
                    _add(entries, shape, element, None, document, values)
        elif element.tag == "image":
            for count, shape in enumerate(element, 1):
                with pictured.at(f"shape {count} of image {element.get('name')}"):
                    _add(pictured, shape, shape, len(pictures), document, {})
            pictures.append(_picture(element, document))

    report = ImportReport()
    if document.other_shapes:
        shapes = ", ".join(f"{count:,} {tag}" for tag, count in sorted(document.other_shapes.items()))
        report.warn("skipped", f"Left out shapes that are neither boxes nor polygons: {shapes}.")
    names = {class_id: name for name, class_id in document.class_ids.items()}
    if pictures and not tracked:
        boxes = pictured.table("CVAT XML for images", COLUMNS, report, document.choices)
        frames_report, exact = ImportReport([info("frames", FRAMES)]), Numbering(scheme="exact")
        return PictureLabels(path, pictures, boxes, names, report, frames_report, exact).sets(videos)
    if pictures:
        report.warn("skipped", f"{path} has both tracks and images. The tracks were read.")
    tasks = dict.fromkeys(tracked, Task()) | document.tasks
    return [
        LabelSet(
            path,
            partial(_read, document, tracked[key], task, names, report),
            task.video,
            len(tasks) > 1,
            has_full_name=document.has_full_name,
        )
        for key, task in tasks.items()
    ]


def _top_elements(path: Path, text: str) -> Iterator[Element]:
    """Each child of the root, which is emptied afterwards to keep memory small."""
    depth = 0
    with xml_errors(path):
        for event, element in iterparse(io.StringIO(text.lstrip()), ("start", "end")):
            depth += 1 if event == "start" else -1
            if event == "end" and depth == 1:
                yield element
                element.clear()


def _read_meta(meta: Element, document: Document) -> None:
    labels = [label for label in meta.iterfind("*/labels/label") if not label.findtext("parent")]
    names = [(label.findtext("name") or "").strip() for label in labels]
    numbers = [int(found[1]) for name in names if (found := re.fullmatch(r"class_(0|[1-9][0-9]{0,5})", name))]
    if len(numbers) == len(names) and max(numbers, default=0) <= MAX_CLASS_ID:
        document.class_ids.update(zip(names, numbers, strict=True))
    for name in names:
        document.class_id(name)
    for attribute in (one for label in labels for one in label.iterfind("attributes/attribute")):
        name, kind = ((attribute.findtext(tag) or "").strip() for tag in ("name", "input_type"))
        if kind in ("select", "radio") and name not in OWN_ATTRIBUTES:
            values = map(str.strip, (attribute.findtext("values") or "").splitlines())
            document.choices.setdefault(name_read(name, OWN_ATTRIBUTES), []).extend(
                value for value in values if value != UNDEFINED
            )

    offset, subset = 0, None
    for task in meta.findall("project/tasks/task") or meta.findall("task") or meta.findall("job"):
        if task.findtext("subset") != subset:
            offset, subset = 0, task.findtext("subset")
        start, stop, length = (_digits(task.findtext(name)) for name in ("start_frame", "stop_frame", "size"))
        size = next((size for holder in (task, meta) for size in holder.iterfind("original_size")), Element("size"))
        document.tasks[(task.findtext("id") or "").strip()] = Task(
            (task.findtext("source") or meta.findtext("source") or task.findtext("name") or "").strip() or None,
            size_of(size.findtext("width"), size.findtext("height")),
            start,
            stop,
            offset,
            has_frames=(task.findtext("mode") or "").strip() == "interpolation",
        )
        offset += start + (_digits(task.findtext("frame_filter")) or 1) * length


def _digits(text: str | None) -> int:
    found = re.search(r"[0-9]{1,9}", text or "")
    return int(found[0]) if found else 0


def _picture(image: Element, document: Document) -> Picture:
    """In a task made from a video, an image's id is its frame. In one made from images, only its name tells."""
    task = document.tasks.get(document.task_key(image), Task(has_frames=False))
    picture = Picture(image.get("name", ""), size_of(image.get("width"), image.get("height")))
    if task.has_frames:
        picture = picture._replace(video=task.video)
        with suppress(BadValueError):
            # A project shifts the ids from task to task, but the names stay true.
            return picture if task.offset else picture._replace(frame=whole(image.get("id"), "id"))
    return picture._replace(folder=task.video) if document.has_full_name else picture


def _attributes(element: Element) -> dict[str, str]:
    texts = {one.get("name", "").strip(): (one.text or "").strip() for one in element.iterfind("attribute")}
    return {name: "" if text == UNDEFINED else text for name, text in texts.items()}


def _add(
    entries: Entries, shape: Element, owner: Element, position: int | None, document: Document, values: dict[str, str]
) -> None:
    """Add a shape's box. `values` has the attributes of its track so far, and is updated with the shape's."""
    if shape.get("outside", "0").strip().lower() in ("1", "true") or shape.tag in ("attribute", "tag", "track"):
        return
    if shape.tag not in ("box", "polygon"):
        document.other_shapes[shape.tag] += 1
        return
    attributes = _attributes(shape)
    values.update(attributes)
    confidence, own = score(None), OWN_ATTRIBUTES
    try:
        confidence = score(attributes.get("confidence", attributes.get("score")))
    except BadValueError:  # people use these names for words too
        own = TRACK_ATTRIBUTES
    track = attributes.get(TRACK_ATTRIBUTE) or (owner.get("id") if position is None else attributes.get("track_id"))
    entries.add(
        whole(shape.get("frame"), "frame") if position is None else position,
        _corners(shape),
        track=whole(track or NO_TRACK, "track id", MAX_TRACK_ID, lowest=NO_TRACK),
        class_id=document.class_id(owner.get("label", "").strip()),
        confidence=confidence,
        origin=Origin.INTERPOLATED if shape.get("keyframe") == "0" else Origin.DETECTED,
        attributes={name_read(name, OWN_ATTRIBUTES): text for name, text in values.items() if name not in own},
    )


def _corners(shape: Element) -> Corners:
    if shape.tag == "polygon":
        values = [number(value, "point") for value in re.split("[,;]", shape.get("points", ""))]
        if len(values) < 6 or len(values) % 2:
            raise BadValueError("a polygon needs three points")
        return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    x1, y1, x2, y2 = (number(shape.get(name), name) for name in ("xtl", "ytl", "xbr", "ybr"))
    return turned((x1, y1, x2, y2), number(shape.get("rotation", 0), "rotation"))


def _read(
    document: Document, entries: Entries, task: Task, names: dict[int, str], report: ImportReport, target: LabelTarget
) -> Labels:
    report = report.copy()
    boxes = entries.table("CVAT XML for video", COLUMNS, report, document.choices)
    report.note("frames", FRAMES)
    if task.offset and len(boxes):
        boxes = _without_offset(document.path, boxes, task, report)
    return Labels(fitted(document.path, boxes, task.size, target, report), names, Numbering(scheme="exact"), report)


def _without_offset(path: Path, boxes: pd.DataFrame, task: Task, report: ImportReport) -> pd.DataFrame:
    for offset in (task.offset, 0):
        if (boxes["frame"] - offset).between(task.start, task.stop).all():
            report.notices[-1] = info("frames", f"Frame numbers: the project's frame {offset} is this video's frame 0.")
            return boxes.assign(frame=boxes["frame"] - offset)
    raise CropdeckError(f"{path} puts boxes of {task.video} outside that task's frames. Export the task on its own.")


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _quoted(text: str) -> str:
    from xml.sax.saxutils import quoteattr  # It imports an HTTP client, which would slow every start.

    return quoteattr(text)


def write(video: VideoBoxes, class_names: ClassNames) -> Files:
    boxes = video.boxes.assign(**dict(zip(XYXY, pixel_corners(video.boxes).T, strict=True)))
    choices = named_for_writing(boxes, OWN_ATTRIBUTES)
    boxes["chosen"] = ""
    for name, column in choices.items():
        values = (*column.categories, UNDEFINED)
        elements = [f"<attribute name={_quoted(name)}>{_escaped(value)}</attribute>" for value in values]
        boxes["chosen"] += np.array(elements, object)[column.codes]
    labels = {class_id: _quoted(name) for class_id, name in class_names.items()}
    body = _images(video, boxes, labels) if video.target.images else _tracks(boxes, labels, video.frame_count)
    lines = [
        '<?xml version="1.0" encoding="utf-8"?>',
        f"<!-- {SIGNATURE} -->",
        "<annotations>",
        "  <version>1.1</version>",
        *([ONE_OF_SEVERAL] if video.name else []),
        *_meta(video, class_names, choices),
        *body,
        "</annotations>\n",
    ]
    return {"annotations.xml": NOT_IN_XML.sub("\ufffd", "\n".join(lines))}


def _declaration(name: str, kind: str, values: list[str]) -> str:
    listed = _escaped("\n".join(values))
    return (
        f"<attribute><name>{_escaped(name)}</name><mutable>True</mutable><input_type>{kind}</input_type>"
        f"<default_value>{values[0]}</default_value><values>{listed}</values></attribute>"
    )


def _meta(video: VideoBoxes, class_names: ClassNames, choices: dict[str, pd.Categorical]) -> Iterator[str]:
    target = video.target
    name = _escaped(on_one_line(target.name or target.stem or ""))
    attributes = "".join(_declaration(own, "text", [""]) for own in ("confidence", TRACK_ATTRIBUTE))
    attributes += "".join(_declaration(key, "select", [UNDEFINED, *one.categories]) for key, one in choices.items())
    yield f"  <meta>\n    <task>\n      <name>{name}</name>\n      <size>{video.frame_count}</size>"
    yield f"      <mode>{'annotation' if target.images else 'interpolation'}</mode>"
    yield f"      <start_frame>0</start_frame>\n      <stop_frame>{video.frame_count - 1}</stop_frame>\n      <labels>"
    for label in dict.fromkeys(class_names.values()):
        yield f"        <label><name>{_escaped(label)}</name><attributes>{attributes}</attributes></label>"
    yield "      </labels>"
    if not target.images:
        yield f"      <original_size><width>{target.width}</width><height>{target.height}</height></original_size>"
    yield "    </task>\n  </meta>"


def _tracks(boxes: pd.DataFrame, labels: dict[int, str], frame_count: int) -> Iterator[str]:
    """A CVAT track has one label and one box a frame, and goes on until a box marked `outside` ends it."""
    twin = boxes.groupby(["track", "class_id", "frame"]).cumcount()
    lone = pd.Series(range(len(boxes)), boxes.index).where(boxes["track"] == NO_TRACK, -1)
    part = boxes.groupby([boxes["track"], boxes["class_id"], twin, lone], sort=False).ngroup()
    rows: list[Any] = list(boxes.assign(part=part).sort_values(["part", "frame"]).itertuples(index=False))
    used, spare = {NO_TRACK}, int(boxes["track"].to_numpy().max(initial=-1)) + 1
    track = NO_TRACK
    for before, row, after in zip([None, *rows], rows, [*rows[1:], None], strict=False):
        if before is None or before.part != row.part:
            track, spare = (spare, spare + 1) if row.track in used else (row.track, spare)
            used.add(track)
            yield f'  <track id="{track}" label={labels[row.class_id]} source="manual">'
        ends = after is None or after.part != row.part
        yield _box(f'frame="{row.frame}" keyframe="1" outside="0"', row, track)
        if (ends or (after is not None and after.frame > row.frame + 1)) and row.frame + 1 < frame_count:
            yield _box(f'frame="{row.frame + 1}" keyframe="1" outside="1"', row, track)
        if ends:
            yield "  </track>"


def _images(video: VideoBoxes, boxes: pd.DataFrame, labels: dict[int, str]) -> Iterator[str]:
    by_frame: dict[int, list[str]] = {}
    row: Any
    for row in boxes.itertuples(index=False):
        by_frame.setdefault(row.frame, []).append(_box(f"label={labels[row.class_id]}", row, NO_TRACK))
    for frame, (name, width, height) in enumerate(video.target.images):
        yield f'  <image id="{frame}" name={_quoted(name)} width="{width}" height="{height}">'
        yield from by_frame.get(frame, ())
        yield "  </image>"


def _box(place: str, row: Any, written_track: int) -> str:
    inside = "" if math.isnan(row.confidence) else f'<attribute name="confidence">{row.confidence}</attribute>'
    if row.track != written_track:
        inside += f'<attribute name="{TRACK_ATTRIBUTE}">{row.track}</attribute>'
    corners = f'xtl="{row.x1}" ytl="{row.y1}" xbr="{row.x2}" ybr="{row.y2}"'
    return f'    <box {place} occluded="0" {corners} z_order="0">{inside}{row.chosen}</box>'
