"""CVAT's XML 1.1: tracks for a video, images for a folder of images."""

import math
import re
from collections.abc import Iterator
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pandas as pd

from cropdeck._util.names import on_one_line
from cropdeck.boxes.table import NO_TRACK, XYXY, ClassNames
from cropdeck.labels.attributes import named_for_writing
from cropdeck.labels.formats.cvat.reader import ONE_OF_SEVERAL, OWN_ATTRIBUTES, TRACK_ATTRIBUTE, UNDEFINED
from cropdeck.labels.formats.writing import SIGNATURE, Files, VideoBoxes, pixel_corners

NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write(video: VideoBoxes, class_names: ClassNames) -> Files:
    boxes = video.boxes.assign(**dict(zip(XYXY, pixel_corners(video.boxes).T, strict=True)))
    choices = named_for_writing(boxes, OWN_ATTRIBUTES)
    boxes["chosen"] = ""
    for name, column in choices.items():
        values = (*column.categories, UNDEFINED)
        elements = [f"<attribute name={quoteattr(name)}>{escape(value)}</attribute>" for value in values]
        boxes["chosen"] += np.array(elements, object)[column.codes]
    labels = {class_id: quoteattr(name) for class_id, name in class_names.items()}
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
    listed = escape("\n".join(values))
    return (
        f"<attribute><name>{escape(name)}</name><mutable>True</mutable><input_type>{kind}</input_type>"
        f"<default_value>{values[0]}</default_value><values>{listed}</values></attribute>"
    )


def _meta(video: VideoBoxes, class_names: ClassNames, choices: dict[str, pd.Categorical]) -> Iterator[str]:
    target = video.target
    name = escape(on_one_line(target.name or target.stem or ""))
    attributes = "".join(_declaration(own, "text", [""]) for own in ("confidence", TRACK_ATTRIBUTE))
    attributes += "".join(_declaration(key, "select", [UNDEFINED, *one.categories]) for key, one in choices.items())
    yield f"  <meta>\n    <task>\n      <name>{name}</name>\n      <size>{video.frame_count}</size>"
    yield f"      <mode>{'annotation' if target.images else 'interpolation'}</mode>"
    yield f"      <start_frame>0</start_frame>\n      <stop_frame>{video.frame_count - 1}</stop_frame>\n      <labels>"
    for label in dict.fromkeys(class_names.values()):
        yield f"        <label><name>{escape(label)}</name><attributes>{attributes}</attributes></label>"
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
        yield f'  <image id="{frame}" name={quoteattr(name)} width="{width}" height="{height}">'
        yield from by_frame.get(frame, ())
        yield "  </image>"


def _box(place: str, row: Any, written_track: int) -> str:
    inside = "" if math.isnan(row.confidence) else f'<attribute name="confidence">{row.confidence}</attribute>'
    if row.track != written_track:
        inside += f'<attribute name="{TRACK_ATTRIBUTE}">{row.track}</attribute>'
    corners = f'xtl="{row.x1}" ytl="{row.y1}" xbr="{row.x2}" ybr="{row.y2}"'
    return f'    <box {place} occluded="0" {corners} z_order="0">{inside}{row.chosen}</box>'
