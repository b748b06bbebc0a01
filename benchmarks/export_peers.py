"""What people run instead of Cropdeck, written as they write it. Arguments: NAME SOURCE LABELS OUT PART PARTS.

A process for each core takes one part of the source: a stretch of one video, or some of a folder's files.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from math import floor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

SIDE, PAD, QUALITY = 224, 0.1, 95
CLIP_SIDE, CLIP_LENGTH = 320, 25
# Cropdeck's own, at its default quality.
X264 = {
    "preset": "veryfast",
    "crf": "14",
    "x264-params": "threads=1:mbtree=0:cpu-independent=1:bframes=0:scenecut=0:keyint=infinite",
}
Window = tuple[int, int, int, int]


def square_window(x: float, y: float, w: float, h: float, width: int, height: int) -> Window:
    """Cropdeck's default window: the padded box, grown to a square and slid inside the frame."""
    left, right = (floor((x + side * w * (0.5 + PAD)) * width + 0.5) for side in (-1, 1))
    top, bottom = (floor((y + side * h * (0.5 + PAD)) * height + 0.5) for side in (-1, 1))
    side = max(right - left, bottom - top)
    left = min(max(left - (side - (right - left)) // 2, 0), width - side)
    top = min(max(top - (side - (bottom - top)) // 2, 0), height - side)
    return left, top, left + side, top + side


def cut(frame: Any, line: str, side: int) -> Any:
    x1, y1, x2, y2 = square_window(*map(float, line.split()[1:5]), *frame.shape[1::-1])
    return cv2.resize(frame[y1:y2, x1:x2], (side, side))


def label_lines(label: Path) -> list[str]:
    return label.read_text().splitlines() if label.exists() else []


def stretch(video: Path, part: int, parts: int) -> tuple[Any, range]:
    """The video, at the first of this part's frames, and their numbers."""
    capture = cv2.VideoCapture(str(video))
    count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    numbers = range(count * part // parts, count * (part + 1) // parts)
    if numbers.start:
        capture.set(cv2.CAP_PROP_POS_FRAMES, numbers.start)
    return capture, numbers


def frames(source: Path, labels: Path, part: int, parts: int, step: int) -> Iterator[tuple[str, Any, list[str]]]:
    """Every `step`th frame of this part, with its name and the lines of its label file."""
    for path in sorted(source.iterdir())[part::parts] if source.is_dir() else [source]:
        if path.suffix == ".jpg":
            yield f"{source.name}_{int(path.stem)}", cv2.imread(str(path)), label_lines(labels / f"{path.stem}.txt")
            continue
        capture, numbers = stretch(path, 0, 1) if source.is_dir() else stretch(path, part, parts)
        for number in numbers:
            capture.grab()
            if number % step == 0 and (lines := label_lines(labels / f"{path.stem}_{number + 1}.txt")):
                yield f"{path.stem}_{number}", capture.retrieve()[1], lines


def crops(source: Path, labels: Path, out: Path, part: int, parts: int, *, step: int = 1, suffix: str = "jpg") -> None:
    options = [cv2.IMWRITE_JPEG_QUALITY, QUALITY] if suffix == "jpg" else []
    for name, frame, lines in frames(source, labels, part, parts, step):
        for line in lines:
            cv2.imwrite(f"{out}/{line[0]}/{name}_{line.split()[-1]}.{suffix}", cut(frame, line, SIDE), options)


def whole_frames(source: Path, labels: Path, out: Path, part: int, parts: int) -> None:
    for name, frame, lines in frames(source, labels, part, parts, 5):
        cv2.imwrite(f"{out}/0/{name}.jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])
        (out / "1" / f"{name}.txt").write_text("".join(" ".join(line.split()[:5]) + "\n" for line in lines))


def clips(video: Path, labels: Path, out: Path, part: int, parts: int, *, suffix: str) -> None:
    """Each track's whole clips that start in this part. Their windows are not smoothed, as Cropdeck's are."""
    (capture, numbers), tracks, wanted = stretch(video, part, parts), defaultdict(list), defaultdict(list)
    for number in range(numbers.stop + CLIP_LENGTH):
        for line in label_lines(labels / f"{video.stem}_{number + 1}.txt"):
            tracks[line.split()[-1]].append((number, line))
    for track, boxes in tracks.items():
        for start in range(0, len(boxes) - CLIP_LENGTH + 1, CLIP_LENGTH):
            first, pictures = boxes[start][0], []
            for number, line in boxes[start : start + CLIP_LENGTH] if first in numbers else ():
                wanted[number].append((line, pictures, f"{out}/{line[0]}/{video.stem}_{first}_{track}.{suffix}"))
    for number in range(numbers.start, max(wanted, default=-1) + 1):
        _, frame = capture.read()
        for line, pictures, path in wanted[number]:
            pictures.append(cv2.cvtColor(cut(frame, line, CLIP_SIDE), cv2.COLOR_BGR2RGB))
            if len(pictures) == CLIP_LENGTH:
                (write_mp4 if suffix == "mp4" else np.save)(path, pictures)
                pictures.clear()


def write_mp4(path: str, pictures: list[Any]) -> None:
    """With PyAV, since OpenCV's writer takes no encoder settings."""
    import av

    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, X264, width=CLIP_SIDE, height=CLIP_SIDE)
        for picture in pictures:
            planes = cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        container.mux(stream.encode())


def first_frames(source: Path, _labels: Path, _out: Path, part: int, parts: int) -> None:
    for path in sorted(source.iterdir())[part::parts]:
        if not cv2.VideoCapture(str(path)).read()[0]:
            sys.exit(f"OpenCV cannot read {path}.")


def decode(video: Path, _labels: Path, _out: Path, part: int, parts: int, *, on_gpu: bool) -> None:
    """Decode this process's share of the keyframe groups, and drop the pictures."""
    import av
    from av.codec.hwaccel import HWAccel

    hwaccel = HWAccel("cuda", allow_software_fallback=False, is_hw_owned=True) if on_gpu else None
    with av.open(video, hwaccel=hwaccel) as container:
        decoder = container.streams.video[0].codec_context
        decoder.thread_count = 1
        group = -1
        for packet in container.demux(video=0):
            group += packet.is_keyframe
            if group % parts == part or not packet.size:
                decoder.decode(packet)


PEERS = {
    "crops": crops,
    "every-10th": partial(crops, step=10),
    "png": partial(crops, suffix="png"),
    "whole-frames": whole_frames,
    "npy": partial(clips, suffix="npy"),
    "mp4": partial(clips, suffix="mp4"),
    "first-frames": first_frames,
    "decode": partial(decode, on_gpu=False),
    "nvdec": partial(decode, on_gpu=True),
}

if __name__ == "__main__":
    cv2.setNumThreads(1)
    for class_id in "012":
        Path(sys.argv[4], class_id).mkdir(exist_ok=True)
    PEERS[sys.argv[1]](*map(Path, sys.argv[2:5]), *map(int, sys.argv[5:7]))
