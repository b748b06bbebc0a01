"""The sink that encodes a task's crops as samples, stores them, and logs each for the ledger.

Every worker imports this module, so it must not import pandas.
"""

import io
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import av
import deflate
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from cropdeck._util.arrays import Ints
from cropdeck._util.atomic import explained_export_errors, new_file, write_files
from cropdeck.crop import Image, ImageFormat, Planes, encode_image
from cropdeck.crop.grey import greyed
from cropdeck.engine.task import Sink
from cropdeck.errors import CropdeckError

if TYPE_CHECKING:
    from cropdeck.plan.settings import ExportSettings

# One thread, no macroblock tree and no processor-specific shortcuts, so that the same frames give the same bytes.
_X264 = "threads=1:mbtree=0:cpu-independent=1:bframes=0:scenecut=0:keyint=infinite"
_SMPTE_170M = 6
# The gain and offset from full to limited range, for luma and for each chroma.
_TO_LIMITED = ((219 / 255, 16), *[(224 / 255, 128 * 31 / 255)] * 2)

LOG_ENTRY = np.dtype([("sample", "<i8"), ("offset", "<i8"), ("size", "<i8"), ("checksum", "<i8")])


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """What encoding needs of an export's settings. Workers get this, since the settings would have them load pandas."""

    format: ImageFormat
    quality: int
    clip_length: int | None
    clip_step: int
    writes_mp4: bool
    takes_planes: bool

    @classmethod
    def of(cls, settings: "ExportSettings") -> Self:
        is_even = settings.size != "native" and not (settings.size[0] % 2 or settings.size[1] % 2)
        return cls(
            format=settings.format,
            quality=settings.quality,
            clip_length=settings.clip_length,
            clip_step=settings.clip_step,
            writes_mp4=settings.writes_mp4,
            takes_planes=settings.suffix in ("jpg", "mp4") and settings.unit != "frame" and is_even,
        )

    def encode(self, pictures: Sequence[Any], fps: float) -> bytes:
        """`pictures` is one crop, or a clip's frames. `fps` is the rate of their video."""
        if self.clip_length is None:
            return encode_image(pictures[0], self.format, self.quality)
        if self.writes_mp4:
            return _encode_mp4(pictures, Fraction(fps / self.clip_step).limit_denominator(1001), self.quality)
        return _encode_npy(pictures)


def decode_sample(data: bytes, suffix: str, min_side: int | None = None) -> Sequence[Image]:
    """With `min_side`, a large JPEG may come smaller, which is several times faster."""
    if suffix == "npy":
        return list(np.load(io.BytesIO(data)))
    if suffix == "mp4":
        with av.open(io.BytesIO(data), "r", format="mp4") as container:
            return [cast(Image, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
    import PIL.Image

    image = PIL.Image.open(io.BytesIO(data))
    image.draft(None, (min_side, min_side) if min_side else None)
    return [np.asarray(image)]


def check_encodable(settings: "ExportSettings") -> None:
    if not settings.writes_mp4:
        return
    if settings.size != "native" and (settings.size[0] % 2 or settings.size[1] % 2):
        raise CropdeckError("MP4 clips need an even width and height. Change the size, or set the clip format to npy.")
    if "libx264" not in av.codecs_available:
        raise CropdeckError("This PyAV has no H.264 encoder. Install PyAV from PyPI, or set the clip format to npy.")


def _encode_npy(pictures: Sequence[Image]) -> bytes:
    """What `np.save` makes of the stacked pictures, with one copy in place of three."""
    header, shape = io.BytesIO(), (len(pictures), *pictures[0].shape)
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": shape})
    return b"".join([header.getvalue(), *(np.ascontiguousarray(picture).data for picture in pictures)])


def _encode_mp4(pictures: Sequence[Image | Planes], rate: Fraction, quality: int) -> bytes:
    """H.264 in limited-range BT.601, which DALI's GPU decoder assumes whatever the file says."""
    file, converter = io.BytesIO(), VideoReformatter()
    frames = [_video_frame(picture, converter) for picture in pictures]
    options = {"preset": "veryfast", "crf": str(round(12 + (100 - quality) * 0.39)), "x264-params": _X264}
    with av.open(file, "w", format="mp4", container_options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream("libx264", rate or Fraction(1, 1000), options)
        codec = stream.codec_context
        codec.height, codec.width = frames[0].height, frames[0].width
        codec.pix_fmt, codec.thread_count = "yuv420p", 1
        codec.colorspace, codec.color_range = _SMPTE_170M, ColorRange.MPEG
        for number, frame in enumerate(frames):
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return file.getvalue()


def _video_frame(picture: Image | Planes, converter: VideoReformatter) -> av.VideoFrame:
    if isinstance(picture, Planes):
        import cv2

        planes = [cv2.convertScaleAbs(plane, None, *levels) for plane, levels in zip(picture, _TO_LIMITED, strict=True)]
        values = np.concatenate(planes, None, dtype=np.uint8)
        return av.VideoFrame.from_numpy_buffer(values.reshape(-1, picture.y.shape[1]), "yuv420p")
    return converter.reformat(
        av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(picture), format="rgb24"),
        format="yuv420p",
        dst_colorspace=Colorspace.ITU601,
        dst_color_range=ColorRange.MPEG,
        interpolation=Interpolation.BILINEAR,
        threads=1,
    )


@dataclass(kw_only=True, eq=False)
class SampleSink(Sink[None]):
    """Stores samples. `samples` are the plan's, and `paths` their files; with no paths they go to `spool`.

    `slots` says where each of the task's rows belongs: its sample's position in `samples`, times the length of a
    sample, plus its position within that sample. `grey` has the corners to paint over in whole frames. That is done
    here, which every decoder and cropper leads to.
    """

    out: Path
    log: Path
    spool: Path
    samples: Ints
    paths: list[str] | None
    slots: Ints
    fps: float
    encoder: Encoder
    grey: Ints

    @property
    def takes_planes(self) -> bool:
        return self.encoder.takes_planes

    def begin(self) -> None:
        self._files, self._lock = ExitStack(), threading.Lock()
        self._partial: dict[int, dict[int, Image | Planes]] = {}
        with explained_export_errors(self.out):
            self._log = self._files.enter_context(new_file(self.log))
            if self.paths is None:
                self._spool = self._files.enter_context(new_file(self.spool))

    def prepare(self, rows: list[int], crops: list[Image]) -> None:
        if len(self.grey):
            crops = [greyed(crop, self.grey) for crop in crops]
        completed = filter(None, map(self._complete, self.slots[rows].tolist(), crops))
        entries, spooled = [], []

        def encoded() -> Iterator[tuple[int, bytes]]:
            """One at a time, so that a large clip takes the memory that the last one has left."""
            for position, pictures in completed:
                data = self.encoder.encode(pictures, self.fps)
                entries.append((self.samples[position], 0, len(data), deflate.crc32(data)))
                yield position, data

        if self.paths is None:
            spooled = [data for _, data in encoded()]
        else:
            with explained_export_errors(self.out):
                write_files(self.out, ((self.paths[position], data) for position, data in encoded()))
        records = np.array(entries, LOG_ENTRY)
        with self._lock, explained_export_errors(self.out):
            if self.paths is None:
                records["offset"] = self._spool.tell() + np.cumsum(records["size"]) - records["size"]
            self._log.write(records.tobytes())
            self._log.flush()
            if self.paths is None:  # After the log, so that a batch that is cut short counts as far as it got.
                self._spool.writelines(spooled)
                self._spool.flush()

    def finish(self) -> None:
        """There is nothing to return. A clip that lacks a frame was never stored, and so is not in the log."""

    def close(self) -> None:
        self._partial.clear()
        with suppress(OSError):  # Each batch was flushed, so this can only repeat a failure that has been raised.
            self._files.close()

    def _complete(self, slot: int, crop: Image | Planes) -> tuple[int, list[Image | Planes]] | None:
        """The sample's position and pictures, if this was the last that it lacked."""
        length = self.encoder.clip_length or 1
        if length == 1:
            return slot, [crop]
        position, within = divmod(slot, length)
        crop = Planes(*map(_own, crop)) if isinstance(crop, Planes) else _own(crop)
        with self._lock:
            pictures = self._partial.setdefault(position, {})
            pictures[within] = crop
            if len(pictures) < length:
                return None
            del self._partial[position]
        return position, [pictures[within] for within in range(length)]


def _own(pixels: Image) -> Image:
    """A view would keep its whole batch alive for as long as its clip waits."""
    return pixels if pixels.base is None else pixels.copy()
