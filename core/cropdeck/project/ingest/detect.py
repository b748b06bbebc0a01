"""Run a detector on a project's videos, and take in its boxes."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.notices import Notice, info, warning
from cropdeck._util.paths import printable
from cropdeck._util.progress import Stage
from cropdeck._util.wording import counted, some_of
from cropdeck.analysis.detect.detector import class_ids
from cropdeck.analysis.detect.models import GivenModel, Model, find_detector
from cropdeck.analysis.detect.run import Detections, run_detector
from cropdeck.analysis.detect.settings import DetectSettings
from cropdeck.analysis.gpu import has_gpu
from cropdeck.boxes.table import box_table
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.project.catalog import Catalog
from cropdeck.project.ingest.labels import ClassMerger, stand_in_videos
from cropdeck.project.ingest.merge import BoxMerger
from cropdeck.project.ingest.notices import shortened
from cropdeck.project.storage.cache import (
    DETECTIONS,
    WEAK,
    cache_folder,
    cache_key,
    load_detections,
    not_written,
    save_detections,
    save_weak,
    trim_cache,
)
from cropdeck.project.storage.label_imports import detectors_of, set_detectors
from cropdeck.project.storage.store import Store
from cropdeck.video import Video

# Raise it whenever a model would give other boxes than the cache may hold.
_CACHE_VERSION = 3


class DetectedBoxes(NamedTuple):
    """A box table for each video, in the model's own class ids, and the names of the classes that were asked for.

    `confidence` is the lowest that could be found, which the model may have raised. `weak` has the boxes under it,
    as rows of a frame, corners, and the share of it that they reach.
    """

    boxes: dict[int, pd.DataFrame]
    names: dict[int, str]
    frame_counts: dict[int, int]
    confidence: float
    notices: list[Notice]
    weak: dict[int, Floats]


def detect(
    store: Store, catalog: Catalog, given: GivenModel, videos: Iterable[int] | None, settings: DetectSettings
) -> list[Notice]:
    """Detect and merge the boxes. Hold no lock, as editing goes on meanwhile. None means all exported videos."""
    if videos is None:
        videos = [video for video, entry in catalog.present().items() if not entry.left_out]
    model = find_detector(given, settings)
    found = find(catalog, model, list(dict.fromkeys(videos)), settings)
    Stage("Saving the project").advance(0)
    record = _record(model, settings, found.confidence)
    found.notices.extend(_keep_weak(catalog, found.weak, record))
    with store.transaction():
        present = catalog.present()
        gone = [catalog.entries()[video].name for video in found.boxes if video not in present]
        text = f"Removed from the project meanwhile, so nothing was saved for: {some_of(gone)}."
        notices = [warning("video_removed", text), *found.notices] if gone else found.notices
        if not (kept := {video: boxes for video, boxes in found.boxes.items() if video in present}):
            return shortened(notices)
        count = sum(map(len, kept.values()))
        frames = counted(sum(found.frame_counts[video] for video in kept), "frame")
        if not count:
            advice = "Try a lower confidence, or other classes."
            text = f"{model.name} found no boxes in {frames}, so nothing changed. {advice}"
            return shortened([warning("nothing_detected", text), *notices])
        saved = _save(store, model, kept, found.names, record)
    return shortened([info("detected", f"{model.name} found {counted(count, 'box')} in {frames}."), *saved, *notices])


def find(catalog: Catalog, model: Model, video_ids: list[int], settings: DetectSettings) -> DetectedBoxes:
    """Detect on the frames that the cache lacks. This changes nothing in the project."""
    wanted, notices = _frames(catalog, video_ids, settings)
    run = repr((_CACHE_VERSION, model.kind, model.key, model.confidence, model.image_size))
    keys = {video: cache_key(footage.pixels_key(), run) for video, (footage, _) in wanted.items() if model.key}
    parts = load_detections(keys) or {video: [] for video in wanted}
    missing = {
        key: (video, rest)
        for key, (video, frames) in wanted.items()
        if len(rest := frames[~np.isin(frames, np.concatenate([frames[:0], *(part.frames for part in parts[key])]))])
    }
    done = sum(len(frames) for _, frames in wanted.values()) - sum(len(frames) for _, frames in missing.values())
    if done:
        notices.append(info("resumed", f"An earlier run had done {counted(done, 'frame')}."))
    if missing:
        notices += _run(model, missing, settings, done, parts, keys)
    names = next((part.names for of_video in parts.values() for part in of_video if len(part.frames)), {})
    tables, frame_counts, weak = {}, {}, {}
    for key, (_, frames) in wanted.items():
        rows, seen = _joined(parts[key], frames)
        if settings.classes and len(seen):
            rows = rows[np.isin(rows[:, 6], class_ids(settings.classes, names))]
        if (is_weak := rows[:, 5] < model.confidence).any():
            weak[key], rows = rows[is_weak, :6] / [1, 1, 1, 1, 1, model.confidence], rows[~is_weak]
        tables[key] = box_table(frame=rows[:, 0], xyxy=rows[:, 1:5], confidence=rows[:, 5], class_id=rows[:, 6])
        frame_counts[key] = len(seen)
        video_name = catalog.entries()[key].name  # It may have been removed by now.
        if len(lost := np.setdiff1d(frames, seen)):
            text = f"{counted(len(lost), 'frame')} could not be read, and got no boxes: {some_of(lost.tolist())}."
            notices.append(warning("unreadable_frames", text).about(video_name))
        if len(full := np.intersect1d(frames, [frame for part in parts[key] for frame in part.full_frames])):
            notices.append(_full_warning(model, full.astype(int).tolist()).about(video_name))
    confidence = max([model.confidence, *(part.own_confidence for of_video in parts.values() for part in of_video)])
    if confidence > model.confidence:
        text = f"{model.name} itself drops boxes under a confidence of {confidence:g}, so {model.confidence:g} has no"
        notices.append(warning("model_confidence", f"{text} effect. Export it again with a lower conf, or no NMS."))
    if settings.classes and names:
        names = {class_id: names[class_id] for class_id in class_ids(settings.classes, names)}
    return DetectedBoxes(tables, names, frame_counts, confidence, list(dict.fromkeys(notices)), weak)


def _keep_weak(catalog: Catalog, weak: Mapping[int, Floats], record: str) -> list[Notice]:
    """Cache the boxes under the confidence. Questions finds them by the run's `record`, so undoing it hides them."""
    try:
        for video, boxes in weak.items():
            save_weak(cache_key(catalog.entries()[video].fingerprint, record), boxes)
    except OSError as error:
        return [not_written(cache_folder(WEAK), error, "fewer missed objects will be found")]
    trim_cache(WEAK)
    return []


def _full_warning(model: Model, frames: list[int]) -> Notice:
    text = f"{model.name} gave as many boxes as it can on {counted(len(frames), 'frame')} ({some_of(frames)})"
    cure = "Export it again with a higher max_det." if model.kind == "onnx" else "Choose a model with more queries."
    return warning("model_full", f"{text}, so objects may be missing. {cure}")


def _frames(
    catalog: Catalog, video_ids: list[int], settings: DetectSettings
) -> tuple[dict[int, tuple[Video, Ints]], list[Notice]]:
    """Each video with the frames to detect on, and a warning for each that cannot be opened."""
    wanted, problems = {}, []
    for key in video_ids:
        entry = catalog.entry(key)
        try:
            if frames := settings.frames(range(*entry.frame_range or (entry.frame_count,))):
                footage = catalog.video(key).shown(as_stored=settings.as_stored)
                wanted[key] = footage, np.arange(frames.start, frames.stop, frames.step)
        except CancelledError:
            raise
        except CropdeckError as problem:
            problems.append(printable(f"Skipped {entry.name}: {problem}"))
    if not wanted:
        lengths = [f"{entry.name} ends at frame {entry.frame_count - 1}" for entry in map(catalog.entry, video_ids)]
        why = problems[0] if problems else f"{some_of(lengths) or 'No video was chosen'}."
        raise CropdeckError(f"There is no frame to detect on. {why}")
    return wanted, [warning("video_failed", text) for text in problems]


def _run(
    model: Model,
    missing: Mapping[int, tuple[Video, Ints]],
    settings: DetectSettings,
    done: int,
    parts: Mapping[int, list[Detections]],
    keys: Mapping[int, str],
) -> list[Notice]:
    """Run the detector, and add its boxes to `parts` and to the cache."""
    notices = []
    with closing(run_detector(model, missing, settings, done)) as results:
        for result in results:
            notices += [warning("retried", note) for note in result.notes]
            if result.problem:
                notices.append(warning("video_failed", printable(f"{missing[result.key][0].name}: {result.problem}")))
            if (part := result.value) is None or not len(part.frames):
                continue
            parts[result.key].append(part)
            if part.on_gpu is False and settings.device == "auto" and has_gpu():
                notices.append(warning("gpu_not_used", f"{model.name} did not run on the GPU. {model.gpu_advice}"))
            elif part.on_gpu is not None:
                notices.append(info("device", f"It ran on the {'GPU' if part.on_gpu else 'CPU'}."))
            try:
                if keys:
                    save_detections(keys[result.key], part)
            except OSError as error:
                notices.append(not_written(cache_folder(DETECTIONS), error, "a stopped run starts afresh"))
    trim_cache(DETECTIONS)
    if Stage("Detecting").cancelled:
        is_kept = bool(keys) and all(notice.code != "cache_not_written" for notice in notices)
        raise CancelledError("Cancelled. Nothing was changed." + " The same run goes on from here." * is_kept)
    return notices


def _joined(parts: list[Detections], wanted: Ints) -> tuple[Floats, Ints]:
    """The boxes on the wanted frames, in frame order, and the frames that were seen. Parts may overlap."""
    frames = np.concatenate([wanted[:0], *(part.frames for part in parts)])
    seen, first = np.unique(frames, return_index=True)
    owners = np.repeat(np.arange(len(parts)), [len(part.frames) for part in parts])[first]
    rows = np.concatenate([np.zeros((0, 7)), *(part.boxes for part in parts)])
    sources = np.repeat(np.arange(len(parts)), [len(part.boxes) for part in parts])
    rows = rows[(sources == owners[seen.searchsorted(rows[:, 0])]) & np.isin(rows[:, 0], wanted)]
    return rows[np.argsort(rows[:, 0], kind="stable")], np.intersect1d(seen, wanted)


def _record(model: Model, settings: DetectSettings, confidence: float) -> str:
    """How a dataset's card names the run. It holds no path, so nothing can be loaded from it."""
    chosen = settings.plain() | {"confidence": confidence or None, "as_stored": settings.as_stored or None}
    shown = ("confidence", "classes", "every_nth", "first_frame", "last_frame", "image_size", "as_stored")
    digest = [str(model.key)] if model.key and model.kind in ("onnx", "ultralytics") else []
    return ", ".join([model.name, *digest, *(f"{name} {chosen[name]}" for name in shown if chosen[name] is not None)])


def _save(
    store: Store, model: Model, found: Mapping[int, pd.DataFrame], names: dict[int, str], record: str
) -> list[Notice]:
    with store.step(f"Detect with {model.name}", kind="import") as step:
        tables = {video: boxes for video, boxes in found.items() if len(boxes)}
        stand_ins = stand_in_videos(store, tables)
        step.assign(replaced := store.columns.in_videos(stand_ins), present=False)
        with_boxes = store.columns.videos_with() - stand_ins
        in_use = {class_id for boxes in tables.values() for class_id in boxes["class_id"].unique().tolist()}
        classes, merger = ClassMerger(store, replaced, {*names, *in_use}), BoxMerger(store, step)
        notices = []
        for video, boxes in tables.items():
            ids, facts, warnings = classes.merge(boxes["class_id"].to_numpy(), names)
            notices += [info("class_ids", text) for text in facts] + [warning("class_ids", text) for text in warnings]
            if video in with_boxes:
                merger.merge(video, boxes.assign(class_id=ids))
            else:
                step.add(boxes.assign(video=video, class_id=ids))
            set_detectors(step, video, [*detectors_of(store, video), record])
            if video in stand_ins:
                step.documents[f"labels/{video}"] = None
        if with_boxes & tables.keys():
            # Its advice on strides is for label files.
            notices += [notice for notice in merger.finish(f"the boxes of {model.name}") if notice.level == "info"]
        classes.save(step)
    return list(dict.fromkeys(notices))
