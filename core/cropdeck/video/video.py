"""A video that has been opened: its facts and its index, with no open handle."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cropdeck.video.index import FrameIndex
from cropdeck.video.reader import FrameReader
from cropdeck.video.scan import scan
from cropdeck.video.source import fingerprint


@dataclass(frozen=True, eq=False)
class Video:
    """Sizes are those of the upright picture. Decoding can start exactly at each frame in `seek_points`."""

    path: Path
    width: int
    height: int
    frame_count: int
    fps: float
    duration_s: float
    codec: str
    pixel_format: str
    times_s: NDArray[np.float64] = field(repr=False)
    seek_points: NDArray[np.int64] = field(repr=False)
    warnings: tuple[str, ...]
    _index: FrameIndex = field(repr=False)

    def saved_index(self) -> bytes:
        """Give this to `open_video` to open the same file again without a scan."""
        return self._index.to_bytes()

    def reader(self, *, threads: int = 0) -> FrameReader:
        """A new decoder. With `threads=0` it uses every core."""
        return FrameReader(self.path, self._index, threads=threads)


def open_video(path: Path, *, saved_index: bytes | None = None) -> Video:
    """Index a video. A `saved_index` of other content, or from another version, is rebuilt."""
    path = Path(path)
    index = FrameIndex.from_bytes(saved_index) if saved_index else None
    if index is None or index.fingerprint != fingerprint(path):
        index = scan(path)
    return Video(
        path=path.absolute(),
        width=index.layout.width,
        height=index.layout.height,
        frame_count=len(index.frame_packets),
        fps=index.fps,
        duration_s=float(index.times_s[-1]) + 1 / index.fps,
        codec=index.codec,
        pixel_format=index.pixel_format,
        times_s=index.times_s,
        seek_points=index.seek_points,
        warnings=index.warnings,
        _index=index,
    )
