"""Tracks as clips: which frames each clip has, and the steady window that follows the object through them."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.options import setting
from cropdeck._util.pixels import stretch_of
from cropdeck.boxes.geometry import sizes
from cropdeck.boxes.table import XYXY, Origin, corners_of
from cropdeck.crop import CropSettings, Windows, plan_windows
from cropdeck.errors import CropdeckError
from cropdeck.tracks.motion import BASE, smoothed
from cropdeck.tracks.ops import best_per_frame, track_starts
from cropdeck.video import Video

ClipFormat = Literal["mp4", "npy"]

# Overlapping clips multiply the table, which has a row for each frame of each clip.
MAX_CLIP_FRAMES = 10_000_000


@dataclass(frozen=True, kw_only=True)
class ClipSettings(CropSettings, group="Clips"):
    clip_length: int | None = setting(
        None, "Clip length", "Export clips of this many frames, not single crops.", minimum=2, maximum=1000
    )
    clip_stride: int | None = setting(
        None,
        "Clip stride",
        "Frames from one clip's start to the next; else they do not overlap.",
        minimum=1,
        maximum=100_000,
    )
    clip_step: int = setting(1, "Clip step", "Take every Nth frame of the video into a clip.", minimum=1, maximum=1000)
    clip_gap: int = setting(
        10, "Longest gap", "Follow a track through this many frames without a box.", minimum=0, maximum=1000
    )
    clip_smoothing: int = setting(
        5, "Smoothing", "Smooth the window's path over this many frames on each side.", minimum=0, maximum=30
    )
    clip_format: ClipFormat = setting("mp4", "Clip format", "mp4 is H.264, and small; npy is a lossless array.")

    @property
    def writes_mp4(self) -> bool:
        return self.clip_length is not None and self.clip_format == "mp4"


@dataclass(frozen=True, kw_only=True, eq=False)
class Clips:
    """The frames of clips.

    `crops` is a box table with a run of rows for each clip, by video and first frame. `steady` has their corners,
    smoothed. A row in a gap has the id of the box before it. `dropped` counts the boxes that no clip passes through.
    """

    crops: pd.DataFrame
    steady: Floats
    dropped: dict[str, int]


def find_clips(tracked: pd.DataFrame, length: int, settings: ClipSettings) -> Clips:
    """Cut each track at its long gaps, and each piece into whole clips from its first frame on."""
    boxes = best_per_frame(tracked, by=("frame", "track", "video"))
    frames = boxes["frame"].to_numpy()
    is_first = track_starts(boxes) | (np.diff(frames, prepend=0) > settings.clip_gap + 1)
    piece, firsts = np.cumsum(is_first) - 1, frames[is_first]
    lengths = frames[np.roll(is_first, -1)] - firsts + 1
    span, stride = (length - 1) * settings.clip_step + 1, settings.clip_stride or length * settings.clip_step
    counts = np.maximum((lengths - span) // stride + 1, 0)
    if (total := int(counts.sum()) * length) > MAX_CLIP_FRAMES:
        raise CropdeckError(
            f"These clips hold {total:,} frames, and the limit is {MAX_CLIP_FRAMES:,}. "
            "Raise the clip stride, or export fewer videos at a time."
        )

    # The pieces are laid end to end on one time axis, with a position for each of their frames.
    offsets = np.cumsum(lengths) - lengths
    box_times = offsets[piece] + frames - firsts[piece]
    starts = np.repeat(offsets - (np.cumsum(counts) - counts) * stride, counts) + np.arange(counts.sum()) * stride
    passed = np.searchsorted(starts, box_times, "right") > np.searchsorted(starts + span, box_times, "right")
    dropped = {
        "second box of a track on a frame": len(tracked) - len(boxes),
        "track too short for a clip": int((counts[piece] == 0).sum()),
        "between clips, or after the last": int((~passed & (counts[piece] > 0)).sum()),
    }
    if not len(starts):
        return Clips(crops=boxes.iloc[:0], steady=np.empty((0, 4)), dropped=dropped)

    line = np.arange(lengths.sum())
    path = np.column_stack([np.interp(line, box_times, boxes[name].to_numpy()) for name in XYXY])
    opening = np.searchsorted(box_times, starts, "right") - 1
    first_frames = frames[opening] + starts - box_times[opening]
    starts = starts[np.lexsort((boxes.index[opening], first_frames, boxes["video"].to_numpy()[opening]))]
    times = (starts[:, None] + np.arange(0, span, settings.clip_step)).ravel()
    before = np.searchsorted(box_times, times, "right") - 1
    later, confidence = times - box_times[before], boxes["confidence"].to_numpy()
    voted = {
        name: boxes[name].to_numpy()[before].reshape(-1, length) for name in ("class_id", "label") if name in boxes
    }
    crops = boxes.take(before).assign(
        **{name: _commonest(values).repeat(length) for name, values in voted.items()},
        frame=frames[before] + later,
        confidence=np.fmin(confidence[before], confidence[before + (later > 0)]),
        origin=np.where(later, np.uint8(Origin.INTERPOLATED), boxes["origin"].to_numpy()[before]),
        **dict(zip(XYXY, path[times].T, strict=True)),
    )
    return Clips(crops=crops, steady=_smooth(path, lengths, settings.clip_smoothing)[times], dropped=dropped)


def clip_windows(
    steady: Floats, frame_wh: Ints, length: int, settings: ClipSettings, pixel_aspect: npt.ArrayLike = 1.0
) -> Windows:
    """Each frame's window. A clip's has the size of its largest box, and slides along an edge rather than shrink."""
    corners, frame = steady.reshape(-1, length, 4), frame_wh.reshape(-1, length, 2)
    room = frame.min(axis=1, keepdims=True)
    padded = sizes(corners).max(axis=1, keepdims=True) * (1 + 2 * settings.pad)
    size = np.floor(padded + 0.5).clip(1, room)
    if settings.size == "native" and settings.writes_mp4:  # 4:2:0 colour needs even sides.
        size = np.minimum(size + size % 2, np.maximum(room - room % 2, 1))
    centre = (corners[..., :2] + corners[..., 2:]) / 2
    if settings.fit == "window" and settings.size != "native":
        stretch = stretch_of(pixel_aspect).reshape(-1, 1, 2)[::length]
        size = np.floor(np.array(settings.size) / stretch + 0.5).clip(1, room)
    start = np.floor(centre - size / 2 + 0.5).clip(0, frame - size)
    cut = plan_windows(np.concatenate([start, start + size], axis=2), frame_wh, replace(settings, pad=0), pixel_aspect)
    if settings.size == "native" and settings.writes_mp4:  # Stretching may have made an even side odd.
        width, height = cut.out_w + (cut.out_w - cut.w) % 2, cut.out_h + (cut.out_h - cut.h) % 2
        return replace(cut, scaled_w=width, scaled_h=height, out_w=width, out_h=height)
    return cut


def clip_window(track: pd.DataFrame, frame: int, video: Video, settings: ClipSettings) -> Windows | None:
    """The window on `frame` of the first clip that has it, or None if none does. `track` has one track's boxes."""
    if settings.clip_length is None or track.empty:
        return None
    length = settings.clip_length
    clips = find_clips(track, length, settings)
    frames = clips.crops["frame"].to_numpy()
    if frame not in frames:
        return None
    clip, within = divmod(int(np.argmax(frames == frame)), length)
    rows = slice(clip * length, (clip + 1) * length)
    return clip_windows(clips.steady[rows], video.frame_sizes(frames[rows]), length, settings, video.pixel_aspect)[
        [within]
    ]


def _commonest(classes: Ints) -> Ints:
    """Each row's commonest value. The lowest settles a tie."""
    commonest = classes[:, 0].copy()
    for row in np.flatnonzero((classes != classes[:, :1]).any(axis=1)):
        values, counts = np.unique(classes[row], return_counts=True)
        commonest[row] = values[counts.argmax()]
    return commonest


def _smooth(path: Floats, lengths: Ints, radius: int) -> Floats:
    """Smooth each piece as a track of its own. Boxes that the user placed move too, since a jolt shows in a clip."""
    boxes = pd.DataFrame(path, columns=XYXY).assign(
        video=0,
        track=np.arange(len(lengths)).repeat(lengths),
        frame=np.arange(len(path)),
        origin=np.uint8(Origin.DETECTED),
        **dict(zip(BASE, path.T, strict=True)),
    )
    moved, steady = smoothed(boxes, radius, np.ones(1, np.int64)), path.copy()
    steady[moved.index] = corners_of(moved)
    return steady
