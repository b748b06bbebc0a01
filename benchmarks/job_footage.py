"""The sources that export.py times, each made once in a folder that is named after what it holds."""

import itertools
import shutil
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import av
import pandas as pd
import simplejpeg

import footage

SHORT_FRAMES, SHORT_BOXES = 120, 2


@dataclass(frozen=True)
class Footage:
    """`labelled` is the share of the long video, in its middle, that has boxes."""

    folder: Path
    size: tuple[int, int]
    codec: str
    mbps: float | None
    labelled: float

    def made(self, kind: str, count: int) -> tuple[Path, Path]:
        """The source and the labels of a `video` of so many frames, or of so many `photos`, `videos` or `clips`."""
        name = "-".join(map(str, (kind, count, *self.size, self.codec, self.mbps, self.labelled)))
        if not (folder := self.folder / name).exists():
            shutil.rmtree(draft := self.folder / "draft" / kind, ignore_errors=True)
            (draft / "labels").mkdir(parents=True)
            # In a process of its own, or the memory that it takes would count towards the peak of every later one.
            with ProcessPoolExecutor(1) as maker:
                maker.submit(getattr(self, f"_{kind}"), draft, count).result()
            draft.rename(folder)
        return folder / {"video": "clip.mp4", "photos": "images"}.get(kind, "videos"), folder / "labels"

    def _video(self, folder: Path, frames: int) -> None:
        footage.write_clip(folder / "clip.mp4", frames, self.size, self.codec, self.mbps)
        first = (frames - round(frames * self.labelled)) // 2
        for number, text in itertools.islice(enumerate(footage.label_texts(frames)), first, frames - first):
            (folder / "labels" / f"clip_{number + 1}.txt").write_text(text)

    def _photos(self, folder: Path, count: int) -> None:
        (folder / "images").mkdir()
        with av.open(self.made("video", SHORT_FRAMES)[0]) as clip:
            files = [
                simplejpeg.encode_jpeg(frame.to_ndarray(format="rgb24"), 90, "RGB", "420") for frame in clip.decode()
            ]
        for number, text in enumerate(footage.label_texts(count)):
            (folder / "images" / f"{number:06}.jpg").write_bytes(files[number % len(files)])
            (folder / "labels" / f"{number:06}.txt").write_text(text)

    def _clips(self, folder: Path, count: int) -> None:
        (folder / "videos").mkdir()
        clip = self.made("video", SHORT_FRAMES)[0].read_bytes()
        for number in range(count):
            # Each ends in an MP4 box of its own, since exact copies would share one index.
            (folder / "videos" / f"cam{number:05}.mp4").write_bytes(clip + b"\0\0\0\x10free" + number.to_bytes(8))

    def _videos(self, folder: Path, count: int) -> None:
        """Clips with two boxes a frame in labels/, and all ten in boxes.csv."""
        self._clips(folder, count)
        videos = sorted((folder / "videos").iterdir())
        for video, (number, text) in itertools.product(
            videos, enumerate(footage.label_texts(SHORT_FRAMES, SHORT_BOXES))
        ):
            (folder / "labels" / f"{video.stem}_{number + 1}.txt").write_text(text)
        tracks, corners = footage.walking_boxes(SHORT_FRAMES)
        corners = corners.reshape(-1, 4) * (2 * self.size) / (2 * (footage.WIDTH, footage.HEIGHT))
        boxes = pd.DataFrame(corners.round(1), columns=["x1", "y1", "x2", "y2"])
        frames = boxes.index // footage.BOXES_PER_FRAME
        boxes = boxes.assign(frame=frames, track=tracks.ravel(), class_id=tracks.ravel() % 3)
        pd.concat(boxes.assign(video=video.name) for video in videos).to_csv(folder / "boxes.csv", index=False)
