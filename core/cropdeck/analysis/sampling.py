"""Which boxes are described. Neighbouring frames look alike, so a few a second say nearly as much as all."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.groups import changes, places_in_runs
from cropdeck.boxes.table import NO_TRACK

SAMPLES_PER_SECOND = 6
FRAMES_PER_GLANCE = 15  # A check for camera motion costs as much as decoding a few frames.
MIN_DENSE_IOU, MIN_DENSE_SHARE = 0.6, 0.75


def frames_per_sample(fps: float) -> int:
    return max(int(fps // SAMPLES_PER_SECOND), 1)


def frames_per_glance(fps: float) -> int:
    """The gap between coarse checks for camera motion: about a second at most, in whole sampling steps."""
    run = frames_per_sample(fps)
    return run * max(round(min(fps, FRAMES_PER_GLANCE) / run), 1)


def on_sampled_frames(video: Ints, frame: Ints, frame_counts: Ints, runs: Ints) -> Mask:
    """Which boxes are sampled: those on the first labelled frame of each run of frames.

    `frame_counts` and `runs`, the length of a run, are by video.
    """
    starts = np.cumsum(frame_counts) - frame_counts
    picture, is_sampled = starts[video] + frame, np.zeros(frame_counts.sum(), np.bool_)
    is_sampled[picture] = True
    pictures = np.flatnonzero(is_sampled)
    owner = np.searchsorted(starts, pictures, side="right") - 1
    is_sampled[pictures] = changes(owner, (pictures - starts[owner]) // runs[owner])
    return np.asarray(is_sampled[picture])


def labelled_frames(video: Ints, frame: Ints, frame_counts: Ints) -> list[Ints]:
    """For each video, the frames that have one of these boxes."""
    starts = np.cumsum(frame_counts) - frame_counts
    is_labelled = np.zeros(frame_counts.sum(), np.bool_)
    is_labelled[starts[video] + frame] = True
    return [
        np.flatnonzero(is_labelled[start : start + count]) for start, count in zip(starts, frame_counts, strict=True)
    ]


def top_ups(video: Ints, frame: Ints, track: Ints, is_sampled: Mask) -> Ints:
    """The row of the middle box of each track that has no sampled one."""
    groups, tracks = pd.factorize(track * (video.max(initial=0) + 1) + video)
    has_sample = np.zeros(len(tracks), np.bool_)
    has_sample[groups[is_sampled]] = True
    rows = np.flatnonzero(~has_sample[groups] & (track != NO_TRACK))
    rows = rows[np.lexsort((frame[rows], groups[rows]))]
    place, size = places_in_runs(groups[rows])
    return np.compress(place == size // 2, rows)


def boxes_move_little(frame: Ints, corners: Floats) -> bool:
    """Whether most of a folder's boxes are near one on the next labelled image, as in frames at a video's full rate."""
    rank = np.unique(frame, return_inverse=True)[1]
    first, second = np.nonzero(rank[:, None] + 1 == rank)
    continued = first[iou(corners[first], corners[second]) >= MIN_DENSE_IOU]
    return len(np.unique(continued)) > MIN_DENSE_SHARE * len(np.unique(first))
