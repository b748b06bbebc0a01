"""The footage that the benchmarks share: 1080p H.264 made from the sample, with ten moving boxes a frame."""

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


def write_clip(path: Path, frames: int) -> Path:
    """Encode three keyframe groups once, then repeat their packets, so that an hour takes seconds to make."""
    piece = path.with_name(f"piece-{path.name}")
    with av.open(SAMPLE) as source, av.open(piece, "w") as target:
        pictures = [frame.reformat(WIDTH, HEIGHT, "yuv420p") for frame in source.decode(video=0)]
        options = {"preset": "veryfast", "g": str(KEYFRAME_INTERVAL), "sc_threshold": "0"}
        stream = target.add_stream("libx264", RATE, options, width=WIDTH, height=HEIGHT)
        for number, picture in enumerate((pictures + pictures[::-1])[:ENCODED_FRAMES]):
            picture.pts, picture.time_base, picture.pict_type = number, Fraction(1, RATE), 0
            target.mux(stream.encode(picture))
        target.mux(stream.encode())
    return repeat_clip(piece, ENCODED_FRAMES, path, frames)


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


def write_labels(video: Path, frames: int) -> Path:
    """The boxes as an Ultralytics tracking run beside the video."""
    folder = video.with_name(f"{video.stem}-labels")
    folder.mkdir()
    for number, (tracks, corners) in enumerate(zip(*walking_boxes(frames), strict=True)):
        low, high = np.hsplit(corners / (WIDTH, HEIGHT, WIDTH, HEIGHT), 2)
        rows = zip(tracks.tolist(), np.hstack([(low + high) / 2, high - low]).tolist(), strict=True)
        text = "".join(f"{track % 3} {x:g} {y:g} {w:g} {h:g} 0.9 {track}\n" for track, (x, y, w, h) in rows)
        (folder / f"{video.stem}_{number + 1}.txt").write_text(text)
    return folder
