"""Small videos of coloured shapes, with the boxes of a detector that knows which is which."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from cropdeck.boxes.table import XYXY
from support.footage import encode

SIZE, SHAPE = (320, 240), (20, 36)
COLOURS = [(230, 30, 30), (30, 200, 40), (40, 60, 240), (240, 220, 30), (220, 40, 220), (30, 220, 220), (250, 250, 250)]


class Pass(NamedTuple):
    """Object number `thing` goes from `start` to `end` on these frames. It looks as `look` does, or as no other."""

    thing: int
    frames: range
    start: tuple[float, float]
    end: tuple[float, float]
    look: int | None = None


def across(thing, first, lane, *, length=60, look=None):
    """From left to right, in one of six lanes."""
    return Pass(thing, range(first, first + length), (10, 3 + 39 * lane), (290, 3 + 39 * lane), look)


def write_shapes(path, passes, *, grey=False):
    """Returns the boxes, with each one's `thing`, and its pass's place in `passes` as `track`, from 1."""
    tables = []
    for track, one in enumerate(passes, 1):
        corner = np.linspace(one.start, one.end, len(one.frames)).round()
        table = pd.DataFrame(np.hstack([corner, corner + SHAPE]), columns=XYXY)
        look = one.thing if one.look is None else one.look
        tables.append(table.assign(frame=one.frames, track=track, thing=one.thing, look=look))
    boxes = pd.concat(tables, ignore_index=True).assign(class_id=0, confidence=0.9)
    by_frame, random = boxes.groupby("frame").indices, np.random.default_rng(0)
    shapes = boxes[[*XYXY, "look"]].to_numpy(np.int64)

    def picture(frame):
        pixels = np.full((*SIZE[::-1], 3), 90, np.uint8)
        for x1, y1, x2, y2, look in shapes[by_frame.get(frame, [])]:
            pixels[y1:y2, x1:x2] = np.clip(_pattern(look) * random.uniform(0.9, 1.1) + random.normal(0, 4, 3), 0, 255)
        return pixels.mean(axis=2, keepdims=True).astype(np.uint8).repeat(3, axis=2) if grey else pixels

    options = {"preset": "ultrafast", "g": "30"}
    encode(path, "libx264", "yuv420p", frames=boxes["frame"].max() + 1, size=SIZE, options=options, picture=picture)
    return boxes.drop(columns="look")


def write_photos(folder, looks):
    """Unrelated photos of up to six shapes each. Returns the boxes, whose `class_id` is their look."""
    random, rows = np.random.default_rng(0), []
    for first in range(0, len(looks), 6):
        pixels = random.integers(0, 256, 3) * np.ones((60 + first % 5, 200, 1))
        for place, look in enumerate(looks[first : first + 6]):
            x, y = 5 + 32 * place, random.integers(4, 20)
            pixels[y : y + SHAPE[1], x : x + SHAPE[0]] = _pattern(look) * random.uniform(0.7, 1.1)
            rows.append(
                (f"{first:06}.png", look, *np.array([x, y, x + SHAPE[0], y + SHAPE[1]]) + random.normal(0, 1, 4))
            )
        pixels += random.normal(0, 8, pixels.shape)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{first:06}.png")
    return pd.DataFrame(rows, columns=["image", "class_id", *XYXY])


def _pattern(look):
    """Blocks of colour, which also differ in grey."""
    blocks = np.array(COLOURS, float)[np.random.default_rng(look).integers(len(COLOURS), size=(4, 2))]
    return blocks.repeat(SHAPE[1] // 4, axis=0).repeat(SHAPE[0] // 2, axis=1)
