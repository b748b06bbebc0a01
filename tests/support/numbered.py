"""Awkward but ordinary videos in which every frame shows its own number.

Each frame has a moving 12-bit tag. A right crop of frame i at `tag_box(i)` is one for which `read_tag` returns i, so a
wrong frame, a wrong position and a missed rotation all fail that one check. The top left corner is a patch of
PATCH_RGB, for checking colour. fixtures/make_numbered.py writes the files.
"""

from pathlib import Path

import numpy as np

WIDTH, HEIGHT, FRAMES = 640, 360, 120
CELL, COLUMNS, ROWS = 16, 6, 2
TAG_WIDTH, TAG_HEIGHT = CELL * COLUMNS, CELL * ROWS
PATCH_RGB, PATCH_SIZE = (200, 40, 60), 32

FIXTURES = Path(__file__).parent.parent / "fixtures"
VIDEOS = sorted((FIXTURES / "numbered").glob("*.*"))
EXTRA_VIDEOS = sorted((FIXTURES / "numbered_extra").glob("*.*"))


def tag_box(index):
    x, y = 41 + index * 7 % 480, 41 + index * 5 % 270
    return x, y, x + TAG_WIDTH, y + TAG_HEIGHT


def draw(index, width=WIDTH, height=HEIGHT):
    frame = np.full((height, width, 3), 110, np.uint8)
    frame[:PATCH_SIZE, :PATCH_SIZE] = PATCH_RGB
    bits = (index >> np.arange(COLUMNS * ROWS) & 1).reshape(ROWS, COLUMNS)
    x1, y1, x2, y2 = tag_box(index)
    frame[y1:y2, x1:x2] = np.kron(bits * 255, np.ones((CELL, CELL)))[..., None]
    return frame


def _cell_edges(side, parts):
    steps = np.arange(parts + 1)
    return steps * (side // parts) + np.minimum(steps, side % parts)


def read_tag(crop):
    """The index shown by a crop of the tag (any size), or None if it is not a clean tag."""
    ys, xs = (_cell_edges(side, parts) for side, parts in ((crop.shape[0], ROWS), (crop.shape[1], COLUMNS)))
    sums = np.add.reduceat(np.add.reduceat(crop, ys[:-1], dtype=np.int64), xs[:-1], axis=1).sum(axis=2)
    cells = (sums / np.outer(np.diff(ys), np.diff(xs)) / crop.shape[2]).ravel()
    if (np.minimum(cells, 255 - cells) > 24).any():
        return None
    return int((cells > 127) @ (1 << np.arange(cells.size)))


def frame_size(video):
    return (WIDTH - 1, HEIGHT - 1) if Path(video).stem == "odd_size" else (WIDTH, HEIGHT)


def write_labels(video, folder):
    """Write the tag's box on every frame into `folder`, as Ultralytics does, and return the folder."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    width, height = frame_size(video)
    for index in range(FRAMES):
        x1, y1, x2, y2 = tag_box(index)
        box = (x1 + x2) / 2 / width, (y1 + y2) / 2 / height, TAG_WIDTH / width, TAG_HEIGHT / height
        (folder / f"{Path(video).stem}_{index + 1}.txt").write_text("0 {:g} {:g} {:g} {:g}\n".format(*box))
    return folder
