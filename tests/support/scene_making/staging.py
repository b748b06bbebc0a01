"""Small scenes in which a test places every box itself."""

import colorsys

import cv2
import numpy as np
import pandas as pd

from support.scene_making import looks
from support.scene_making.worlds import SIZE
from support.scene_scores import XYXY


def passing(track, frames, start, velocity=(0, 0), size=(22, 56), class_name="person", **columns):
    """The boxes of something in steady motion, which is at `start` on its first frame."""
    frames = np.asarray(frames)
    corner = np.add(start, np.outer(frames - frames[0], velocity)).astype(float)
    boxes = pd.DataFrame(np.c_[corner, corner + size], columns=XYXY)
    return boxes.assign(frame=frames, track=track, class_name=class_name, **{"confidence": 0.9, **columns})


def together(*tables):
    return pd.concat(tables).sort_values("frame", kind="stable", ignore_index=True)


def unlike_people(rng, count):
    """People whose clothes nobody would confuse."""
    hues, people = (rng.random() + np.arange(count) / count) % 1, [looks.person(rng) for _ in range(count)]
    for number, (person, hue) in enumerate(zip(people, hues, strict=True)):
        person.colours[0] = person.colours[4] = colorsys.hsv_to_rgb(hue, 0.85, 230 - 80 * (number % 2))
        person.colours[1] = colorsys.hsv_to_rgb((3 * hue + 0.4) % 1, 0.7, 110 + 55 * (number % 3))
    return people


def ground(rng):
    return looks.backdrop(rng, SIZE, ground=[rng.uniform(90, 140)] * 3, clutter=15)


def pictures(boxes, cast, behind, frames=None):
    """Yield each frame, with `cast[track]` in each box and later rows in front. `behind` may depend on the frame."""
    rows, corners = boxes.groupby("frame").indices, boxes[XYXY].to_numpy()
    tracks = boxes["track"].to_numpy()
    for frame in range(frames or boxes["frame"].max() + 1):
        picture = (behind(frame) if callable(behind) else behind).copy()
        for row in rows.get(frame, ()):
            x1, y1, x2, y2 = corners[row].round().clip(0, np.tile(picture.shape[1::-1], 2)).astype(int)
            sprite = cv2.resize(cast[tracks[row]].sprite(1, frame % looks.STEPS), (x2 - x1, y2 - y1))
            np.copyto(picture[y1:y2, x1:x2], sprite[..., :3], where=sprite[..., 3:] > 200)
        yield picture


def jittered(rng, boxes, spread=0.02):
    """The boxes as a good detector would give them."""
    corners = boxes[XYXY].to_numpy()
    corners = corners + rng.normal(0, spread, corners.shape) * np.tile(corners[:, 2:] - corners[:, :2], 2)
    return boxes.assign(**dict(zip(XYXY, corners.T, strict=True)))
