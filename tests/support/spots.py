"""Footage in which things stand at one spot: a poster, a parked car, a queue, and a car that comes and goes."""

import numpy as np
import pandas as pd

from cropdeck.boxes.table import XYXY
from support import pictures
from support.tracks import walk

FRAMES, SIZE = 300, (24, 40)
POSTER, PARKED, QUEUE, BAY = (20, 20), (120, 20), (220, 20), (120, 130)
# By name, its tracks. The poster's spot also has a person standing at it, and a walker who crosses it.
TRACKS = {
    "poster": range(1, 8),
    "parked": range(11, 15),
    "queue": range(21, 25),
    "bay": range(31, 35),
    "stander": [41],
    "walker": [42],
}


def spots_scene(path):
    """Write the video, and return its detections."""
    random = np.random.default_rng(0)

    def standing(name, place, starts, length, confidence):
        return [
            walk(range(start, start + length), start=place, speed=(0, 0), size=SIZE, confidence=confidence, track=track)
            for track, start in zip(TRACKS[name], starts, strict=False)
        ]

    def moving(track, frames, start, speed):
        start = np.subtract(start, np.multiply(speed, frames[0]))
        return walk(frames, start=start, speed=speed, size=SIZE, confidence=0.8, track=track)

    tracks = [
        *standing("poster", POSTER, range(0, 210, 30), 8, 0.45),
        *standing("parked", PARKED, range(0, 280, 70), 50, 0.8),
        *standing("queue", QUEUE, range(0, 280, 70), 50, 0.6),
        *standing("bay", BAY, range(0, 210, 70), 50, 0.8),
        *standing("stander", POSTER, [220], 20, 0.6),
        moving(34, range(210, 250), BAY, (4, 0)),
        moving(42, range(250, 290), (0, 20), (2, 0)),
    ]
    boxes = pd.concat(tracks, ignore_index=True)
    looks = {name: random.integers(0, 256, (4, 1, 3)) for name in [*TRACKS, *TRACKS["queue"]]}
    video = np.full((FRAMES, 192, 320, 3), 60, np.uint8)

    def paint(frames, x, y, look):
        video[frames, y : y + SIZE[1], x : x + SIZE[0]] = looks[look].repeat(SIZE[1] // 4, axis=0)

    paint(slice(None), *POSTER, "poster")
    paint(slice(None), *PARKED, "parked")
    names = {track: name for name, its in TRACKS.items() for track in its if name != "queue"}
    for box in boxes.itertuples():
        paint(box.frame, int(box.x1), int(box.y1), names.get(box.track, box.track))
    pictures.write(path, video, options={"preset": "ultrafast"})
    boxes[XYXY] += random.normal(0, 0.5, (len(boxes), 4))
    return boxes[["frame", "track", "class_id", "confidence", *XYXY]]
