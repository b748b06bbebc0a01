"""Small sources: videos whose frame n is grey level 8n, shards, and YOLO files."""

import io
import tarfile

import numpy as np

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
