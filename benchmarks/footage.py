"""The footage that the benchmarks share: 1080p H.264 made from the sample, with ten moving boxes a frame."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import numpy.typing as npt

SAMPLE = Path(__file__).parent.parent / "sample_data" / "walkers.mp4"
WIDTH, HEIGHT, RATE = 1920, 1080, 30
KEYFRAME_INTERVAL = 60
BOXES_PER_FRAME = 10
TRACK_FRAMES = 240
ENCODED_FRAMES = 180
ENCODERS = {
    "h264": ("libx264", {"preset": "veryfast", "sc_threshold": "0"}),
    "hevc": ("libx265", {"preset": "ultrafast", "x265-params": "scenecut=0:open-gop=0:log-level=error"}),
    "vp9": ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "keyint_min": str(KEYFRAME_INTERVAL)}),
}


def write_clip(
    path: Path, frames: int, size: tuple[int, int] = (WIDTH, HEIGHT), codec: str = "h264", mbps: float | None = None
) -> Path:
    """Encode three keyframe groups once, then repeat their packets, so that an hour takes seconds to make."""
    piece, random = path.with_name(f"piece-{path.name}"), np.random.default_rng(0)
    with av.open(SAMPLE) as source, av.open(piece, "w") as target:
        pictures = list(source.decode(video=0))
        encoder, options = ENCODERS[codec]
        stream = target.add_stream(encoder, RATE, {**options, "g": str(KEYFRAME_INTERVAL)})
        stream.width, stream.height = size
        if mbps:
            stream.bit_rate = round(mbps * 1e6)
        for number, small in enumerate((pictures + pictures[::-1])[: min(ENCODED_FRAMES, whole_groups(frames))]):
            planes = small.reformat(*size, "yuv420p").to_ndarray()
            if mbps:  # The sample is too smooth to use a high rate without grain.
                planes = planes.clip(0, 248) + random.integers(0, 8, planes.shape, np.uint8)
            picture = av.VideoFrame.from_ndarray(planes, format="yuv420p")
            picture.colorspace, picture.color_range = small.colorspace, small.color_range
            picture.pts, picture.time_base = number, Fraction(1, RATE)
            target.mux(stream.encode(picture))
        target.mux(stream.encode())
    return repeat_clip(piece, ENCODED_FRAMES, path, frames)


def whole_groups(frames: int) -> int:
    """How many frames a clip has if it is asked to have `frames`."""
    return -(-frames // KEYFRAME_INTERVAL) * KEYFRAME_INTERVAL


def repeat_clip(piece: Path, piece_frames: int, path: Path, frames: int, rate: int = RATE) -> Path:
    """Repeat the packets of `piece`, which is then deleted."""
    with av.open(path, "w") as target:
        for start in range(0, frames, piece_frames):
            with av.open(piece) as source:
                if not start:
                    stream = target.add_stream_from_template(source.streams.video[0])
                for count, packet in enumerate(source.demux(video=0)):
                    if packet.size and (start + count) // KEYFRAME_INTERVAL * KEYFRAME_INTERVAL < frames:
                        shift = int(Fraction(start, rate) / packet.time_base)
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        target.mux(packet)
    piece.unlink()
    return path


def walking_boxes(frames: int) -> tuple[npt.NDArray[np.int64], npt.NDArray[np.float64]]:
    """Track ids [frames, 10] and corners [frames, 10, 4]. Boxes are 60-200 x 150-400 px and cross the picture."""
    random = np.random.default_rng(0)
    elapsed = np.arange(frames)[:, None] + np.arange(BOXES_PER_FRAME) * (TRACK_FRAMES // BOXES_PER_FRAME)
    tracks = elapsed // TRACK_FRAMES * BOXES_PER_FRAME + np.arange(BOXES_PER_FRAME)
    sizes = random.uniform((60, 150), (200, 400), (tracks.max() + 1, 2))
    start, end = random.uniform(0, 1, (2, *sizes.shape)) * ((WIDTH, HEIGHT) - sizes)
    corner = start[tracks] + (end - start)[tracks] * (elapsed % TRACK_FRAMES / TRACK_FRAMES)[..., None]
    return tracks + 1, np.concatenate([corner, corner + sizes[tracks]], axis=2)


def label_texts(frames: int, boxes: int = BOXES_PER_FRAME) -> Iterator[str]:
    """Each frame's file of an Ultralytics tracking run, with the first few of its boxes."""
    for tracks, corners in zip(*walking_boxes(frames), strict=True):
        low, high = np.hsplit(corners[:boxes] / (WIDTH, HEIGHT, WIDTH, HEIGHT), 2)
        rows = zip(tracks[:boxes].tolist(), np.hstack([(low + high) / 2, high - low]).tolist(), strict=True)
        yield "".join(f"{track % 3} {x:g} {y:g} {w:g} {h:g} 0.9 {track}\n" for track, (x, y, w, h) in rows)


def write_labels(video: Path, frames: int) -> Path:
    """The boxes as an Ultralytics tracking run beside the video."""
    folder = video.with_name(f"{video.stem}-labels")
    folder.mkdir()
    for number, text in enumerate(label_texts(frames)):
        (folder / f"{video.stem}_{number + 1}.txt").write_text(text)
    return folder
