"""A decoded picture, kept as the decoder gave it and converted on demand."""

import threading
from typing import cast

import av
import numpy as np
import simplejpeg
from av.video.reformatter import Colorspace, VideoReformatter
from numpy.typing import NDArray

from cropdeck._util.pixels import stretch_of, upright
from cropdeck.errors import CropdeckError
from cropdeck.video.correction import UNSPECIFIED, Correction, tone_mapped
from cropdeck.video.indexing.index import FrameLayout

# The largest frame that is decoded.
MAX_SIDE = 16_384
MAX_PIXELS = 8192 * 8192
SIZE_LIMIT = f"The limit is {MAX_SIDE:,} pixels a side and {MAX_PIXELS:,} in all"

Pixels = NDArray[np.uint8]

# Until glibc has seen a block this large freed, it returns every freed frame to the system, and the next one must be
# paged in again. That was a quarter of the time to index a short video.
bytes(30_000_000)


def is_too_large(width: int, height: int) -> bool:
    return max(width, height) > MAX_SIDE or width * height > MAX_PIXELS


class _Converters(threading.local):
    """Setting up swscale costs more than a conversion, so each thread keeps a converter for each job."""

    def __init__(self) -> None:
        self.to_rgb = VideoReformatter()
        self.field = VideoReformatter()
        self.shrink = VideoReformatter()
        self.shrunk_to_rgb = VideoReformatter()


_converters = _Converters()


def layout_of(picture: av.VideoFrame) -> FrameLayout:
    """Read the display matrix, to the nearest quarter turn. Its angle alone would miss a mirror."""
    matrix = picture.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        return FrameLayout(picture.height, picture.width, transpose=True, flip_x=c < 0, flip_y=b < 0)
    return FrameLayout(picture.width, picture.height, transpose=False, flip_x=a < 0, flip_y=d < 0)


class Frame:
    """One frame of a video. It outlives its reader, and is safe to use from several threads.

    Whatever shows or cuts a frame gets its pixels here, so this is where `correction` is applied. One that has a
    `jpeg_file` has not been decoded, and its picture is of no use.
    """

    jpeg_file: bytes | None = None

    def __init__(
        self, number: int, picture: av.VideoFrame, layout: FrameLayout, correction: Correction | None = None
    ) -> None:
        self.number = number
        self.picture = picture
        self.layout = layout
        self.correction = correction
        self._hdr_colours = correction.hdr_colours(picture) if correction else None
        self._lock = threading.Lock()  # PyAV changes a picture's colour tags while it converts it.
        # If so, `rgb` is more than a matrix away from the picture's planes, and no shortcut may read them.
        self.is_corrected = correction is not None and correction.changes_values(picture)

    @property
    def nbytes(self) -> int:
        return sum(plane.buffer_size for plane in self.picture.planes)

    def rgb(self) -> Pixels:
        """A new contiguous [height, width, 3] array, upright, in the stored pixels that boxes are measured in."""
        pixels = self.shared_rgb()
        return pixels.copy() if self.picture.format.name == "rgb24" else pixels

    def shared_rgb(self) -> Pixels:
        """As `rgb`, for reading only: a picture that is RGB already is not copied."""
        with self._lock:
            picture, width, height = self._source(), self.layout.width, self.layout.height
            if picture.height < self.picture.height and picture.format.name.startswith("yuv"):
                # A field. Scaling and converting it in one step would round its colours unlike a whole frame's.
                picture = self._convert(_converters.field, picture, width, height, picture.format.name)
            pixels = self._to_rgb(_converters.to_rgb, picture, width, height)
        return np.ascontiguousarray(pixels)

    def planes(self) -> list[Pixels] | None:
        """Upright Y, U and V, for reading only. None unless each chroma sample covers two by two of `rgb`'s pixels."""
        picture, layout = self.picture, self.layout
        size = (layout.height, layout.width) if layout.transpose else (layout.width, layout.height)
        if picture.format.name not in ("yuv420p", "yuvj420p") or picture.interlaced_frame or self.is_corrected:
            return None
        if (picture.width, picture.height) != size or picture.width % 2 or picture.height % 2:
            return None
        stored = (np.frombuffer(memoryview(p), np.uint8).reshape(p.height, -1)[:, : p.width] for p in picture.planes)
        return [upright(plane, layout.transpose, layout.flip_x, layout.flip_y) for plane in stored]

    def jpeg(self, *, max_width: int, quality: int = 85, true_shape: bool = False) -> bytes:
        """An upright picture for the screen, no wider than `max_width` until `true_shape` stretches it."""
        across, down = stretch_of(self.correction.pixel_aspect if self.correction and true_shape else 1).tolist()
        width, height = self.layout.width, self.layout.height
        if width > max_width or across != down:
            # Even sizes take swscale's fast path to RGB.
            shrink = min(max(max_width & ~1, 1) / width, 1)
            width, height = (max(round(side * shrink / 2) * 2, 1) for side in (width * across, height * down))
        with self._lock:
            picture = self._source()
            if not self._hdr_colours:
                # JPEG needs BT.601. swscale changes the matrix by a slow path, so going through RGB is faster.
                shrunk_format = "yuv420p" if picture.format.name.startswith("yuv4") else None
                picture = self._convert(_converters.shrink, picture, width, height, shrunk_format)
            pixels = np.ascontiguousarray(self._to_rgb(_converters.shrunk_to_rgb, picture, width, height))
        return cast(bytes, simplejpeg.encode_jpeg(pixels, quality, colorsubsampling="420", fastdct=True))

    def _source(self) -> av.VideoFrame:
        return self.correction.before_scaling(self.picture) if self.correction else self.picture

    def _to_rgb(self, converter: VideoReformatter, picture: av.VideoFrame, width: int, height: int) -> Pixels:
        if self._hdr_colours:
            pixels = tone_mapped(self._convert(converter, picture, width, height, "gbrp16le"), self._hdr_colours)
        else:
            pixels = cast(Pixels, self._convert(converter, picture, width, height, "rgb24").to_ndarray())
        return upright(pixels, self.layout.transpose, self.layout.flip_x, self.layout.flip_y)

    def _convert(
        self, converter: VideoReformatter, picture: av.VideoFrame, width: int, height: int, pixel_format: str | None
    ) -> av.VideoFrame:
        """With the stream's own matrix and range. HDR that names no matrix has BT.2020's."""
        if self.layout.transpose:
            width, height = height, width
        if pixel_format is None and (width, height) != (picture.width, picture.height):
            pixel_format = "rgb24"  # swscale cannot write every format that it reads.
        levels = picture.color_range
        matrix = Colorspace.BT2020 if self._hdr_colours and picture.colorspace == UNSPECIFIED else None
        try:
            return converter.reformat(
                picture, width, height, pixel_format, matrix, src_color_range=levels, dst_color_range=levels, threads=1
            )
        except av.FFmpegError as error:
            raise CropdeckError(
                f"Frame {self.number} has colours that FFmpeg cannot turn into RGB. Convert the video to BT.709."
            ) from error
