"""What people run instead of Cropdeck, written as they write it. Arguments: NAME VIDEO LABELS OUT PART PARTS."""

import sys
from collections.abc import Iterator
from math import floor
from pathlib import Path
from typing import Any

SIDE, PAD, QUALITY = 224, 0.1, 95
Window = tuple[int, int, int, int]


def square_window(x: float, y: float, w: float, h: float, width: int, height: int) -> Window:
    """Cropdeck's default window: the padded box, grown to a square and slid inside the frame."""
    left, right = (floor((x + side * w * (0.5 + PAD)) * width + 0.5) for side in (-1, 1))
    top, bottom = (floor((y + side * h * (0.5 + PAD)) * height + 0.5) for side in (-1, 1))
    side = max(right - left, bottom - top)
    left = min(max(left - (side - (right - left)) // 2, 0), width - side)
    top = min(max(top - (side - (bottom - top)) // 2, 0), height - side)
    return left, top, left + side, top + side


def labelled_windows(video: Path, labels: Path, out: Path, part: int, parts: int) -> Iterator[tuple[Any, Window, Path]]:
    """Read every frame of this process's part of the video, and the label file of each."""
    import cv2

    if parts > 1:
        cv2.setNumThreads(1)
    capture = cv2.VideoCapture(str(video))
    count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    first, stop = count * part // parts, count * (part + 1) // parts
    if first:
        capture.set(cv2.CAP_PROP_POS_FRAMES, first)
    for name in "012":
        (out / name).mkdir(parents=True, exist_ok=True)
    for number in range(first, stop):
        _, frame = capture.read()
        label = labels / f"{video.stem}_{number + 1}.txt"
        for line in label.read_text().splitlines() if label.exists() else ():
            name, *numbers, track = line.split()
            x, y, w, h = map(float, numbers[:4])
            yield frame, square_window(x, y, w, h, *frame.shape[1::-1]), out / name / f"{number}_{track}.jpg"


def opencv(windows: Iterator[tuple[Any, Window, Path]]) -> None:
    import cv2

    for frame, (x1, y1, x2, y2), path in windows:
        cv2.imwrite(str(path), cv2.resize(frame[y1:y2, x1:x2], (SIDE, SIDE)), [cv2.IMWRITE_JPEG_QUALITY, QUALITY])


def opencv_area(windows: Iterator[tuple[Any, Window, Path]]) -> None:
    """The loop with antialiasing, which Cropdeck always has."""
    import cv2

    for frame, (x1, y1, x2, y2), path in windows:
        crop = cv2.resize(frame[y1:y2, x1:x2], (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        cv2.imwrite(str(path), crop, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])


def supervision(windows: Iterator[tuple[Any, Window, Path]]) -> None:
    import supervision as sv

    with sv.ImageSink(sys.argv[4]) as sink:
        for frame, window, path in windows:
            sink.save_image(
                sv.resize_image(sv.crop_image(frame, window), (SIDE, SIDE)), f"{path.parent.name}/{path.name}"
            )


def ultralytics(windows: Iterator[tuple[Any, Window, Path]]) -> None:
    """save_one_box cannot scale, so its files keep the window's size."""
    import torch
    from ultralytics.utils.plotting import save_one_box

    for frame, window, path in windows:
        save_one_box(torch.tensor(window), frame, file=path, gain=1, pad=0, BGR=True)


def decode(video: Path, part: int, parts: int, *, on_gpu: bool) -> None:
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


if __name__ == "__main__":
    peer, (video, labels, out), (part, parts) = sys.argv[1], map(Path, sys.argv[2:5]), map(int, sys.argv[5:7])
    if peer in ("decode", "nvdec"):
        decode(video, part, parts, on_gpu=peer == "nvdec")
    else:
        cut = {"opencv": opencv, "opencv-area": opencv_area, "supervision": supervision, "ultralytics": ultralytics}[
            peer
        ]
        cut(labelled_windows(video, labels, out, part, parts))
