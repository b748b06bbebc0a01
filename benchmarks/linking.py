"""IDF1 of linking beside ByteTrack, on the TUD ground truth with its ids removed, clean and spoiled.

Needs `trackers`, which installs the non-headless OpenCV: use an environment of its own. See docs/performance.md.
"""

import sys
import time
from pathlib import Path

import numpy as np
import supervision
from trackers import ByteTrackTracker

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from cropdeck.boxes.geometry import sizes
from cropdeck.boxes.table import NO_TRACK, XYXY, corners_of
from cropdeck.tracks.linking import link_boxes
from support.tracks import TUD_SEQUENCES, idf1, tud_truth

SEEDS = 10
FRAME_RATE = 25
# Each edge's noise as a share of the box's size, and the share of boxes that are missing.
CONDITIONS = [(0, 0), (0.05, 0.1), (0.1, 0.3)]


def spoiled(truth, noise, missing, seed):
    random = np.random.default_rng(seed)
    corners = corners_of(truth)
    boxes = truth.assign(track=NO_TRACK, confidence=0.9)
    boxes[XYXY] = corners + random.normal(0, noise, corners.shape) * np.tile(sizes(corners), 2)
    return boxes[random.random(len(boxes)) >= missing]


def with_cropdeck(boxes):
    return boxes.assign(track=link_boxes(boxes, max_gap=10, first_id=1))


def with_bytetrack(boxes):
    """Default settings. A box that ByteTrack leaves without an id is not part of its answer."""
    tracker = ByteTrackTracker(frame_rate=FRAME_RATE)
    corners, frames, tracks = corners_of(boxes), boxes["frame"].to_numpy(), np.full(len(boxes), NO_TRACK)
    for frame in range(frames.max() + 1):
        rows = np.flatnonzero(frames == frame)
        found = supervision.Detections(corners[rows], confidence=np.full(len(rows), 0.9), data={"row": rows})
        if len(tracked := tracker.update(found)):
            tracks[tracked.data["row"]] = tracked.tracker_id
    return boxes.assign(track=tracks)[tracks != NO_TRACK]


def main():
    seconds = {with_cropdeck: 0.0, with_bytetrack: 0.0}
    print("| Sequence | Noise | Missing | Cropdeck | ByteTrack | True ids |\n|---|---|---|---|---|---|")
    for name in TUD_SEQUENCES:
        truth = tud_truth(name)
        for noise, missing in CONDITIONS:
            scores = []
            for seed in range(SEEDS if noise or missing else 1):
                boxes, answers = spoiled(truth, noise, missing, seed), []
                for link in seconds:
                    start = time.process_time()
                    answers.append(link(boxes))
                    seconds[link] += time.process_time() - start
                scores.append([idf1(truth, answer) for answer in (*answers, boxes.assign(track=truth["track"]))])
            means = " | ".join(f"{mean:.3f}" for mean in np.mean(scores, axis=0))
            print(f"| {name} | {noise:.0%} | {missing:.0%} | {means} |")
    print(f"\nCropdeck links {seconds[with_bytetrack] / seconds[with_cropdeck]:.1f} times as fast as ByteTrack.")


if __name__ == "__main__":
    main()
