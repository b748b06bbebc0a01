"""Opening a video: `probe` reads its header, and `open_video` or `open_images` indexes its frames."""

from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Protocol

import av
import numpy as np
from numpy.typing import ArrayLike, NDArray

from cropdeck._util.arrays import Ints
from cropdeck._util.notices import Notice
from cropdeck.errors import CropdeckError
from cropdeck.video.colour_model import colour_terms
from cropdeck.video.correction import UNSPECIFIED
from cropdeck.video.demuxer import Demuxer
from cropdeck.video.file import Member, VideoFile
from cropdeck.video.frame import layout_of
from cropdeck.video.image_folder import ImageFolder, images_fingerprint, list_images, short_fingerprint
from cropdeck.video.indexing.index import FrameIndex, FrameLayout
from cropdeck.video.indexing.scan import scan, with_correction
from cropdeck.video.kept_decoder import KeptDecoder
from cropdeck.video.nvdec import why_not_nvdec
from cropdeck.video.reader import FrameReader
from cropdeck.video.stream import IndexedStream

_IMAGES_FPS = 30.0


class _Frames(Protocol):
    """What differs between a video file and a folder of images."""

    def to_bytes(self) -> bytes: ...

    def digest(self) -> str: ...

    def check_unchanged(self) -> None: ...

    def reader(self, *, threads: int, for_screen: bool) -> FrameReader: ...

    def rough_reader(self, *, threads: int) -> FrameReader: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class Video:
    """A video file, a member of a tar or a folder of images. Decoding can start exactly at each of `seek_points`.

    Sizes are those of the upright picture, in stored pixels, each `pixel_aspect` times as wide as it is high. `width`
    and `height` are the first frame's: cut with `frame_sizes`.
    """

    path: Path
    member: Member | None
    name: str
    stem: str
    fps: float
    codec: str
    pixel_format: str
    pixel_aspect: float = 1.0
    times_s: NDArray[np.float64] = field(repr=False)
    seek_points: Ints = field(repr=False)
    image_names: tuple[str, ...] = field(repr=False)
    notices: tuple[Notice, ...]
    _sizes: Ints = field(repr=False)  # A row for each frame, or one for all.
    _frames: _Frames = field(repr=False)

    @property
    def width(self) -> int:
        return int(self._sizes[0, 0])

    @property
    def height(self) -> int:
        return int(self._sizes[0, 1])

    @property
    def frame_count(self) -> int:
        return len(self.times_s)

    @property
    def duration_s(self) -> float:
        return float(self.times_s[-1]) + 1 / self.fps

    def frame_sizes(self, frames: ArrayLike) -> Ints:
        """The [n, 2] widths and heights of these frames. A number past either end gets that end's size."""
        return self._sizes.take(np.asarray(frames, np.int64).reshape(-1), axis=0, mode="clip")

    def shown(self, *, as_stored: bool) -> "Video":
        """This video, or with `as_stored` a cached copy without tone mapping, deinterlacing or pixel shape."""
        return self._as_stored if as_stored else self

    @cached_property
    def _as_stored(self) -> "Video":
        if not isinstance(stream := self._frames, IndexedStream) or stream.index.correction is None:
            return self
        return replace(self, pixel_aspect=1.0, _frames=replace(stream, index=replace(stream.index, correction=None)))

    def pixels_key(self) -> str:
        """For caching what is worked out from the frames. It is the same only for videos that give the same pixels."""
        return self._frames.digest()

    def saved_index(self) -> bytes:
        """Give this to `open_video` or `open_images` to open the same content again without a scan."""
        return self._frames.to_bytes()

    def check_unchanged(self) -> None:
        """Raise CropdeckError where `reader` would, for a video that has gone or changed, but decode nothing."""
        self._frames.check_unchanged()

    def reader(self, *, threads: int = 0, for_screen: bool = False) -> FrameReader:
        """A new decoder. With `threads=0` it uses every core.

        One `for_screen` seeks faster, but may now and then give a damaged picture that an export leaves out.
        """
        return self._frames.reader(threads=threads, for_screen=for_screen)

    @property
    def why_not_nvdec(self) -> str | None:
        """What rules NVDEC out, in words that follow "NVDEC is not used for"."""
        return why_not_nvdec(self._frames.index) if isinstance(self._frames, IndexedStream) else "images"

    @property
    def is_exact_on_nvdec(self) -> bool:
        """Whether NVDEC's crops can have the CPU's very pixels. Turned ones are scaled before they are turned."""
        if self.why_not_nvdec or self.pixel_format.endswith("10le") or not isinstance(self._frames, IndexedStream):
            return False
        is_upright = self._frames.index.layout == FrameLayout(self.width, self.height, False, False, False)
        return is_upright and colour_terms(self.pixel_format, UNSPECIFIED, 0) is not None

    def nvdec_reader(self, kept: KeptDecoder) -> FrameReader:
        """A reader that decodes with `kept`, whose pictures stay on the GPU. A failure raises FFmpeg's own error."""
        assert isinstance(self._frames, IndexedStream)
        return self._frames.nvdec_reader(kept)

    def rough_reader(self, *, threads: int) -> FrameReader:
        """A new, quicker decoder that refuses the frames that `reader` refuses, for the GPU to decode beside it.

        A video's pixels are of no use. A photo comes as its `jpeg_file` if it is an ordinary one, and else as usual.
        """
        return self._frames.rough_reader(threads=threads)


def fingerprint(path: Path, member: Member | None = None) -> str:
    """Quickly tells one content from another, for a video or a folder of images. It survives copying and moving."""
    path = Path(path)
    if member is None and path.is_dir():
        return images_fingerprint(path, list_images(path))
    return VideoFile(path, member).fingerprint()


def fingerprint_or_empty(video: Video) -> str:
    """Empty for a video that can no longer be read, which an export's plan reports."""
    with suppress(CropdeckError, OSError):
        return fingerprint(video.path, video.member)
    return ""


def recorded_forms(content: str | None) -> tuple[str, ...]:
    """A fingerprint, and any shorter form that an earlier release recorded for the same content."""
    return tuple(dict.fromkeys([content, short_fingerprint(content)])) if content else ()


def has_content(path: Path, member: Member | None, known: str) -> bool:
    """Whether a video still has the fingerprint `known`, or is a file that has only grown since."""
    if member is None and path.is_dir():
        return known in recorded_forms(fingerprint(path))
    return VideoFile(path, member).starts_with(known)


def open_video(path: Path, *, member: Member | None = None, saved_index: bytes | None = None) -> Video:
    """Index a video, or a `member` of the tar at `path`. A `saved_index` of other content or version is rebuilt."""
    file = VideoFile(Path(path).absolute(), member)
    index = FrameIndex.from_bytes(saved_index) if saved_index else None
    if index is None or index.fingerprint != file.fingerprint():
        index = scan(file)
    elif index.correction is None:
        index = with_correction(file, index)
    assert index.correction
    return Video(
        path=file.path,
        member=member,
        name=file.name,
        stem=PurePosixPath(file.name).stem,
        fps=index.fps,
        codec=index.codec,
        pixel_format=index.pixel_format,
        pixel_aspect=index.correction.pixel_aspect,
        times_s=index.times_s,
        seek_points=index.seek_points,
        image_names=(),
        notices=index.notices,
        _sizes=np.array([[index.layout.width, index.layout.height]], np.int64),
        _frames=IndexedStream(file, index),
    )


def open_images(folder: Path, *, saved_index: bytes | None = None, fps: float | None = None) -> Video:
    """A folder's images as frames, each with its own size. Only headers are read. `fps` is 30 unless given."""
    images = ImageFolder.read(Path(folder), saved_index)
    numbers, fps = np.arange(len(images.names)), fps if fps and 0 < fps < np.inf else _IMAGES_FPS
    name = images.path.resolve().name if images.path.name == ".." else images.path.name
    return Video(
        path=images.path,
        member=None,
        name=name,
        stem=name,
        fps=fps,
        codec="images",
        pixel_format="rgb24",
        times_s=numbers / fps,
        seek_points=numbers,
        image_names=images.names,
        notices=images.notices(),
        _sizes=images.upright_sizes(),
        _frames=images,
    )


@dataclass(frozen=True)
class VideoHeader:
    """The size is that of the upright picture. `duration_s` is None where no header gives it, as in a raw stream."""

    width: int
    height: int
    fps: float
    duration_s: float | None
    codec: str


def probe(path: Path, member: Member | None = None) -> VideoHeader:
    """The header's claims, at a cost that does not grow with the video. `open_video` measures them."""
    with closing(Demuxer(VideoFile(Path(path), member), threads=1)) as source:
        stream, decoder = source.stream, source.decoder
        width, height = decoder.width, decoder.height
        # PyAV shows the header's rotation only on a picture.
        if picture := next(filter(None, source.decode(enumerate(islice(source.packets(), 1)))), None):
            layout = layout_of(picture)
            width, height = layout.width, layout.height
        if stream.duration and stream.time_base:
            duration_s = float(stream.duration * stream.time_base)
        else:
            duration_s = (source.container.duration or 0) / av.time_base
        rate = stream.guessed_rate if source.is_byte_stream else stream.average_rate or stream.guessed_rate
        return VideoHeader(
            width, height, float(rate or 25), duration_s if duration_s > 0 else None, decoder.codec.canonical_name
        )
