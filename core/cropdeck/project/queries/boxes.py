"""The boxes of a frame, of a track and of a whole video, as the filter leaves them."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints
from cropdeck.boxes.groups import changes, pictures_at
from cropdeck.boxes.table import NO_CLASS, NO_TRACK, PLACED_BY_HAND, XYXY, Origin, class_label
from cropdeck.crop import Windows, plan_windows
from cropdeck.export.previews import Spot
from cropdeck.plan.clips import clip_window
from cropdeck.plan.settings import ExportSettings
from cropdeck.project.project import Project
from cropdeck.project.saved.attributes import UNSET, attributes_of
from cropdeck.project.saved.checked import checked_frames
from cropdeck.project.saved.filtering import cached_with_filter, hidden_count, visible_ids
from cropdeck.project.saved.regions import is_ignored
from cropdeck.project.saved.settings import saved_settings


class FrameBoxes(NamedTuple):
    """`hidden` counts the frame's boxes that the filter hides, and `ignored` those in an ignored region."""

    revision: int
    settings: ExportSettings
    boxes: list[dict[str, Any]]
    hidden: int
    ignored: int


def boxes_as_json(project: Project, ids: Ints) -> list[dict[str, Any]]:
    """As JSON, what it takes to draw and caption each box, cut its crop, and open it."""
    with project.store.reading() as columns:
        records = columns.records(ids)
        codes = [(one, one.codes(columns, ids)) for one in attributes_of(project.store).values()]
    return [
        {
            "id": box_id,
            "video": int(record["video"]),
            "frame": int(record["frame"]),
            "xyxy": [float(record[corner]) for corner in XYXY],
            "classId": int(record["class_id"]),
            "attributes": {one.name: one.values[its[row]] for one, its in codes if its[row] != UNSET},
            "track": None if record["track"] == NO_TRACK else int(record["track"]),
            "confidence": float(record["confidence"]) if math.isfinite(record["confidence"]) else None,
            "origin": Origin(record["origin"]).name.lower(),
        }
        for row, (box_id, record) in enumerate(zip(ids.tolist(), records, strict=True))
    ]


def frame_boxes(project: Project, video: int, frame: int) -> FrameBoxes:
    store = project.store
    with store.reading() as columns:
        kept = columns.find(frame=frame, video=video, rejected=False)
        ids = visible_ids(store, kept)
        absent = hidden_count(store, kept, ids), int(is_ignored(store, kept).sum())
        return FrameBoxes(store.revision, saved_settings(store), boxes_as_json(project, ids), *absent)


def clip_windows(
    project: Project, video: int, frame: int, tracks: list[int], settings: ExportSettings
) -> dict[int, Windows]:
    """By track, the window that a clip has on this frame. A track is left out if none of its clips has the frame."""
    with project.store.reading() as columns:
        ids = columns.find(video=video, rejected=False)
        boxes = columns.table(visible_ids(project.store, ids[np.isin(columns["track"][ids], tracks)]))
    footage = project.catalog.video(video).shown(as_stored=settings.as_stored)
    boxes = boxes[boxes["frame"].between(0, footage.frame_count - 1)]
    windows = {track: clip_window(boxes[boxes["track"] == track], frame, footage, settings) for track in tracks}
    return {track: window for track, window in windows.items() if window is not None}


def box_counts(project: Project) -> dict[str, Any]:
    """How many boxes are kept and visible, in all and by class, and how many have each value, with unset last."""
    return cached_with_filter(project.store, "counts", partial(_box_counts, project))


def _box_counts(project: Project) -> dict[str, Any]:
    with project.store.reading() as columns:
        names = project.class_names
        class_ids, kept = columns["class_id"].copy(), columns.find(rejected=False)
        visible, ignored = visible_ids(project.store, kept), int(is_ignored(project.store, kept).sum())
        by_value = {
            name: np.roll(np.bincount(columns[one.field][kept], minlength=len(one.values) + 1), -1).tolist()
            for name, one in attributes_of(project.store).items()
        }
    kept_counts = count_classes(class_ids[kept])
    visible_counts = kept_counts if len(visible) == len(kept) else count_classes(class_ids[visible])
    classes = [
        {
            "id": key,
            "name": class_label(key, names),
            "boxes": kept_counts.get(key, 0),
            "visible": visible_counts.get(key, 0),
        }
        for key in sorted({*names, *kept_counts})
    ]
    return {"classes": classes, "attributes": by_value, "boxes": len(kept), "visible": len(visible), "ignored": ignored}


def count_hidden(project: Project, ids: Ints) -> int:
    """How many of these boxes the filter hides."""
    return hidden_count(project.store, ids)


def count_classes(class_ids: Ints) -> dict[int, int]:
    counts = pd.Series(class_ids).value_counts().sort_index()
    return dict(zip(counts.index.tolist(), counts.tolist(), strict=True))


def lanes(project: Project, video: int) -> dict[str, Ints]:
    """Each track's runs of frames and its edits, by rising track id, and the `checked` frames.

    Lane i has the runs from `runStarts[i]` to `runStarts[i + 1]`, and likewise edits.
    """
    runs = cached_with_filter(project.store, ("runs", video), partial(_runs, project, video))
    track, frame, _ = _in_lane_order(project, video, only_placed=True)
    edits = {"editStarts": np.append(np.searchsorted(track, runs["tracks"]), len(track)), "editFrames": frame}
    checked = pictures_at(checked_frames(project.store))
    return runs | edits | {"checked": checked["frame"].to_numpy()[checked["video"] == video]}


def _in_lane_order(project: Project, video: int, *, only_placed: bool) -> tuple[Ints, Ints, Ints]:
    """The track, frame and class of the video's visible boxes."""
    frame_count = project.catalog.entry(video).frame_count
    with project.store.reading() as columns:
        wanted = columns["present"] & ~columns["rejected"] & (columns["video"] == video)
        if only_placed:
            wanted &= np.isin(columns["origin"], PLACED_BY_HAND, kind="sort")
        ids = visible_ids(project.store, np.flatnonzero(wanted))
        track, frame, class_id = (columns[name][ids] for name in ("track", "frame", "class_id"))
    order = np.lexsort((frame, track))
    order = order[((frame >= 0) & (frame < frame_count))[order]]
    return track[order], frame[order], class_id[order]


def _runs(project: Project, video: int) -> dict[str, Ints]:
    track, frame, class_id = _in_lane_order(project, video, only_placed=False)
    # Boxes without a track share one lane, where a class would mean nothing.
    class_id[track == NO_TRACK] = NO_CLASS

    new_lane = changes(track)
    lane_rows = np.append(np.flatnonzero(new_lane), len(track))
    run_rows = np.flatnonzero(changes(track, class_id) | (np.diff(frame, prepend=0) > 1))
    return {
        "tracks": track[new_lane],
        "runStarts": np.searchsorted(run_rows, lane_rows),
        "runFirst": frame[run_rows],
        "runLast": frame[np.append(run_rows, len(frame))[1:] - 1],
        "runClass": class_id[run_rows],
    }


def frames_to_decode(project: Project, video: int, frames: Ints) -> Ints:
    """How far each frame lies after a seek point. In a video that cannot be read, its first frame is the only one."""
    seek_points = np.zeros(1, np.int64) if project.catalog.problem(video) else project.catalog.video(video).seek_points
    return frames - seek_points[np.maximum(np.searchsorted(seek_points, frames, side="right") - 1, 0)]


def in_output(corners: Floats, windows: Windows) -> Floats:
    """Where boxes lie in the pictures that are cut, as [n, 4] corners. There is a window for each, or one for all."""
    start, size, scaled, out = (
        np.column_stack([getattr(windows, name) for name in names])[:, None]
        for names in [("x", "y"), ("w", "h"), ("scaled_w", "scaled_h"), ("out_w", "out_h")]
    )
    placed: Floats = ((corners.reshape(-1, 2, 2) - start) / size).clip(0, 1) * scaled + (out - scaled) / 2
    return placed.reshape(-1, 4)


def subject_in_crop(project: Project, spots: Sequence[Spot], settings: ExportSettings) -> list[list[float]]:
    """Where each spot's corners lie in its crop, as shares of the crop's width and height."""
    footage = [project.catalog.video(video).shown(as_stored=settings.as_stored) for video, _, _ in spots]
    frame_sizes = [video.frame_sizes([frame])[0] for video, (_, frame, _) in zip(footage, spots, strict=True)]
    corners = np.array([xyxy for _, _, xyxy in spots], np.float64).reshape(-1, 2, 2)
    cut = plan_windows(corners, frame_sizes, settings, [video.pixel_aspect for video in footage])
    shares = in_output(corners, cut) / np.column_stack([cut.out_w, cut.out_h] * 2)
    return list(shares.round(4).tolist())


def film_strip(project: Project, video: int, track: int, slots: int) -> list[dict[str, Any]]:
    """One box from each of `slots` equal parts of a track: one that the user placed, or else the quickest to decode."""
    with project.store.reading() as columns:
        ids = visible_ids(project.store, columns.find(track=track, video=video, rejected=False))
        frames, origins = columns["frame"][ids], columns["origin"][ids]
    if not len(ids):
        return []
    cost = np.where(np.isin(origins, PLACED_BY_HAND), -1, frames_to_decode(project, video, frames))
    parts = np.array_split(np.argsort(frames, kind="stable"), min(slots, len(ids)))
    return boxes_as_json(project, ids[[part[cost[part].argmin()] for part in parts]])
