"""Small sources: videos whose frame n is grey level 8n, shards, and YOLO files."""

import io
import tarfile
import zlib

import numpy as np
import pandas as pd

from support.footage import encode


def small_video(path, frames=6, size=(64, 48)):
    """30 frames a second. Videos that differ in length or size have different content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return encode(
        path,
        "mjpeg",
        "yuvj420p",
        frames=frames,
        size=size,
        picture=lambda n: np.full((48, 64, 3), 8 * n % 256, np.uint8),
    )


# By track: its frames and its box. Track 1 is the longest, 2 the largest and 3 the most central.
# Track 4 is larger and more central still, but brief.
ACTORS = {
    1: (range(24), (4, 4, 24, 34)),
    2: (range(20), (110, 20, 156, 90)),
    3: (range(2, 20), (66, 34, 90, 64)),
    4: (range(22, 24), (40, 8, 120, 88)),
}


def colours_in(name):
    """A clip's background, and then the colour of each track. No two clips show the same actors."""
    return np.random.default_rng(zlib.crc32(name.encode())).integers(0, 256, (len(ACTORS) + 1, 3), np.uint8)


def acted_clip(path, actors=ACTORS, *, tracked=True):
    """A clip of coloured blocks, with their boxes in a table beside it."""
    colours = colours_in(path.name)

    def picture(frame):
        pixels = np.full((96, 160, 3), colours[0])
        for track, (frames, (x1, y1, x2, y2)) in actors.items():
            if frame in frames:
                pixels[y1:y2, x1:x2] = colours[track]
        return pixels

    path.parent.mkdir(parents=True, exist_ok=True)
    encode(path, "mjpeg", "yuvj420p", frames=24, size=(160, 96), picture=picture)
    rows = [(frame, track, "person", *box) for track, (frames, box) in actors.items() for frame in frames]
    table = pd.DataFrame(rows, columns=["frame", "track", "class", "x1", "y1", "x2", "y2"]).sort_values("frame")
    if rows:
        table.drop(columns=[] if tracked else "track").to_csv(path.with_suffix(".csv"), index=False)


def class_folders(folder, each=3):
    """Clips of jumping and of waving, as in Kinetics."""
    for label in ("jump", "wave"):
        for number in range(each):
            acted_clip(folder / label / f"{label}{number}.mp4")
    return folder


def write_yolo(folder, stem, class_ids, names=None):
    """One box on each of the first frames, of these classes."""
    folder.mkdir(parents=True, exist_ok=True)
    for frame, class_id in enumerate(class_ids):
        (folder / f"{stem}_{frame + 1}.txt").write_text(f"{class_id} 0.5 0.5 0.5 0.5\n")
    if names:
        (folder / "classes.txt").write_text("\n".join(names))
    return folder


def write_tar(path, members, mode="w"):
    with tarfile.open(path, mode) as archive:
        for name, content in members.items():
            data = content.encode() if isinstance(content, str) else content
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def said(project, *words):
    """Whether one notice has all the words."""
    return any(all(word in line for word in words) for line in project.notices)
