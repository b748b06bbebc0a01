"""Label Studio's video regions: tracks of keyframes, in percent, counted at the project's frame rate."""

import math
import re
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from cropdeck.boxes.table import NO_CLASS, Origin
from cropdeck.labels.limits import MAX_FRAME, check_box_count
from cropdeck.labels.numbering import Numbering
from cropdeck.labels.pairing import VIDEO_SUFFIX, Videos
from cropdeck.labels.parsing.entries import (
    BadValueError,
    Corners,
    Entries,
    Record,
    listed,
    number,
    record,
    score,
    text_of,
    turned,
    whole,
)
from cropdeck.labels.parsing.files import LabelFile, parse_json
from cropdeck.labels.parsing.rows import plain_number
from cropdeck.labels.report import ImportReport
from cropdeck.labels.types import Labels, LabelSet, LabelTarget

DEFAULT_RATE = 24
UPLOAD_PREFIX = re.compile(r"(?<=/upload/)([0-9]+/)?[0-9a-f]{8}-")


class Keyframe(NamedTuple):
    """`shape` is x, y, width and height in percent, and the degrees turned about the top left corner."""

    number: int
    shape: tuple[float, ...]
    goes_on: bool
    confidence: float


def find(file: LabelFile, videos: Videos) -> list[LabelSet] | None:
    """One set for each task. The file is a list of tasks (JSON or JSON-MIN), one task, or a list of predictions."""
    if not (file.is_json_with("videorectangle") or file.is_json_with("sequence", "enabled")):
        return None
    path, content = file.path, parse_json(file.path, file.text)
    tasks = listed(content if isinstance(content, list) else [content])
    if all("result" in task and "task" not in task for task in tasks):
        tasks = [{"predictions": tasks}]
    found = []
    for task in tasks:
        report = ImportReport()
        found.append((_video_of(task), _regions_of(task, report), report))
    labels = sorted({_label(region) for _, regions, _ in found for region in regions} - {""})
    return [
        LabelSet(path, partial(_read, path, regions, labels, report), video=video, binding=len(found) > 1)
        for video, regions, report in found
    ]


def _video_of(task: Record) -> str | None:
    for value in (record(task.get("data")) or task).values():
        if isinstance(value, str) and any(map(VIDEO_SUFFIX.search, value.split("?"))):
            url = unquote(text_of(value))
            return UPLOAD_PREFIX.sub("", url.partition("?d=")[2] or url.partition("?")[0])
    return None


def _regions_of(task: Record, report: ImportReport) -> list[Record]:
    """The regions of the last annotation or, without one, of the last prediction."""
    for kind in ("annotations", "predictions", "result"):
        versions = [task] if kind == "result" and kind in task else listed(task.get(kind))
        if versions := [version for version in versions if "result" in version and not version.get("was_cancelled")]:
            if len(versions) > 1:
                report.warn("skipped", f"The task has {len(versions)} {kind}. The last was read.")
            results = listed(versions[-1]["result"])
            values = [{"score": result.get("score"), **record(result.get("value"))} for result in results]
            return [value for value in values if "sequence" in value]
    return [region for value in task.values() for region in listed(value) if "sequence" in region]


def _label(region: Record) -> str:
    labels = region.get("labels")
    return text_of(labels[0]).strip() if isinstance(labels, list) and labels else ""


def _read(path: Path, regions: list[Record], labels: list[str], report: ImportReport, target: LabelTarget) -> Labels:
    report, entries = report.copy(), Entries(path)
    rate = _other_rate(regions, target, report)
    total = 0
    for track, region in enumerate(regions):
        keyframes = _keyframes(region, track, entries)
        # Where Label Studio counts faster than the video, several keyframes fall on one frame.
        by_frame = {_frame(key.number, rate, target): key for key in sorted(keyframes)}
        frames = list(by_frame)
        end = target.frame_count or _positive(region.get("framesCount"))
        class_id = labels.index(_label(region)) if _label(region) else NO_CLASS
        for frame, after in zip(frames, [*frames[1:], None], strict=False):
            key = by_frame[frame]
            goal = key if after is None else by_frame[after]
            length = max(int(end if after is None else after) - frame, 1) if key.goes_on else 1
            filled = min(length, max((target.frame_count or frame + length) - frame, 1))
            check_box_count(path, total := total + filled)
            with entries.at(f"frame {key.number} of region {track + 1}"):
                for step in range(filled):
                    entries.add(
                        frame + step,
                        _corners(key.shape, goal.shape, step / length, target),
                        track=track,
                        class_id=class_id,
                        confidence=math.nan if step else key.confidence,
                        origin=Origin.INTERPOLATED if step else Origin.DETECTED,
                    )
    boxes = entries.table("Label Studio video", "left, top, width, height, in percent of the frame", report)
    return Labels(boxes, dict(enumerate(labels)), Numbering(scheme="exact"), report)


def _keyframes(region: Record, track: int, entries: Entries) -> list[Keyframe]:
    keyframes = []
    for count, key in enumerate(listed(region["sequence"]), 1):
        with entries.at(f"keyframe {count} of region {track + 1}"):
            shape = [number(key.get(name), name) for name in ("x", "y", "width", "height")]
            shape.append(number(key.get("rotation") or 0, "rotation"))
            confidence = score(key.get("score", region.get("score")))
            frame = whole(key.get("frame"), "frame", lowest=1)
            keyframes.append(Keyframe(frame, tuple(shape), key.get("enabled", True) is True, confidence))
    return keyframes


def _other_rate(regions: list[Record], target: LabelTarget, report: ImportReport) -> float | None:
    """The rate at which Label Studio counted, if its frames are not simply the video's."""
    keys = [key for region in regions for key in listed(region["sequence"])]
    stamps = sorted({(_positive(key.get("frame")), _positive(key.get("time"))) for key in keys})
    stamps = [stamp for stamp in stamps if all(stamp)]
    lengths = [(_positive(region.get("framesCount")), _positive(region.get("duration"))) for region in regions]
    count, seconds = next(filter(all, lengths), (0, 0))
    rate = count / seconds if count else None
    if stamps:
        # A keyframe's time is its number over the rate, which is more exact than a rounded count of frames.
        (first, began), (last, ended) = stamps[0], stamps[-1]
        stamped = (last - first) / (ended - began) if ended > began and last > first else last / ended
        rate = stamped if rate is None or abs(stamped * seconds - count) <= 1 else rate
        seconds = seconds or ended
    if rate is None or not target.fps:
        report.note("frames", "Frame numbers: Label Studio's frame 1 is frame 0.")
        if rate is None or round(rate) == DEFAULT_RATE:
            report.warn(
                "frames",
                f"Label Studio counts {DEFAULT_RATE} frames a second unless told otherwise, and its rate could not be "
                "compared with the video's. Check the boxes late in the video.",
            )
        return None
    times = target.times_s
    uneven = times is not None and bool((np.abs((times - times[:1]) * target.fps - np.arange(len(times))) > 0.5).any())
    if abs(rate - target.fps) * seconds <= (0.5 if stamps else 1) and not uneven:
        report.note("frames", "Frame numbers: Label Studio's frame 1 is frame 0, and the frame rates agree.")
        return None
    actual = "a varying number" if uneven else plain_number(round(target.fps, 3))
    report.warn(
        "frames",
        f"Label Studio counted {plain_number(round(rate, 3))} frames a second and the video has {actual}, so "
        "keyframes were placed by their time. They may be one frame off.",
    )
    return rate


def _positive(value: object) -> float:
    """The number, or 0 for anything that could not be a count or a time."""
    try:
        found = number(value, "value", MAX_FRAME)
    except BadValueError:
        return 0
    return found if found > 1e-4 else 0


def _frame(number: int, rate: float | None, target: LabelTarget) -> int:
    if rate is None or not target.fps:
        return number - 1
    seconds, times = (number - 1) / rate, target.times_s
    if times is None or not len(times) or seconds > times[-1] - times[0]:
        beyond = 0 if times is None or not len(times) else len(times) - 1 - (times[-1] - times[0]) * target.fps
        return min(math.floor(seconds * target.fps + beyond + 0.01), MAX_FRAME)
    return int(np.searchsorted(times, times[0] + seconds + 1e-3, side="right")) - 1


def _corners(start: tuple[float, ...], goal: tuple[float, ...], share: float, target: LabelTarget) -> Corners:
    x, y, width, height = (one + (other - one) * share for one, other in zip(start[:4], goal[:4], strict=True))
    degrees = start[4] + ((goal[4] - start[4] + 180) % 360 - 180) * share
    x, width, y, height = *(v * target.width / 100 for v in (x, width)), *(v * target.height / 100 for v in (y, height))
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x += (width * cos - height * sin - width) / 2
    y += (width * sin + height * cos - height) / 2
    return turned((x, y, x + width, y + height), degrees)
