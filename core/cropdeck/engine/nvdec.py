"""Crops from NVDEC's pictures, which never leave the GPU. The CPU decoder looks for damage and checks a sample."""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import numpy as np

from cropdeck._util.threads import read_ahead
from cropdeck.crop import Image, Planes, Windows
from cropdeck.crop.dali_surfaces import (
    BATCH_BYTES,
    BATCH_SAMPLES,
    Surface,
    SurfaceCropper,
    SurfaceKind,
    Turn,
    on_host,
    planes_of,
)
from cropdeck.engine.crop_pass import CropPass, KeptReader
from cropdeck.engine.task import CuttingError, Task
from cropdeck.video import Frame, Video
from cropdeck.video.colour_model import chroma_shift, colour_matrix, colour_terms
from cropdeck.video.kept_decoder import KeptDecoder
from cropdeck.video.nvdec import accelerator

# In levels of 255, from the crop that the preview shows.
MAX_DIFFERENCE = 4
_BATCHES_AHEAD = 2
_CHECKED_ROWS_PER_FRAME = 4
_FRAMES_VETTED_AHEAD = 256
# Each task's first frame is checked if it is this near its keyframe, and so costs the CPU little.
_CHEAP_TO_REACH = 8

Crop = Callable[[list[Image], Windows], list[Image]]


class NvdecCutter:
    """Cuts a task's crops on the GPU. Any doubt is a CuttingError: only the CPU decoder may call a frame unreadable."""

    def __init__(self, cpu_readers: KeptReader, rough_readers: KeptReader) -> None:
        self._cpu_readers, self._rough_readers = cpu_readers, rough_readers
        self._decoder = KeptDecoder(accelerator)
        self._readers = KeptReader(lambda video: video.nvdec_reader(self._decoder))
        self._surfaces = SurfaceCropper()
        self._checked: set[object] = set()

    def close(self) -> None:
        self._readers.close()
        self._decoder = KeptDecoder(accelerator)

    def start(self, task: Task[Any]) -> None:
        """Decode the task's first frame, which the reader keeps. A decoder takes a while to start."""
        self._readers.of(task.video).read(task.frames[0])

    def crops(self, task: Task[Any], crop_on_cpu: Crop, *, exact: bool) -> Generator[tuple[list[int], Any]]:
        """`crop_on_cpu` makes the same crops from the CPU's frames, for the check. `exact` takes more of the GPU."""
        shift: tuple[float, float] | None = None
        is_deep, sink = task.video.pixel_format.endswith("10le"), task.sink

        def surface(frame: Frame) -> Surface:
            nonlocal shift
            shift = shift or (chroma_shift(frame.picture) if is_deep else (0, 0))
            return _surface(frame, task.video.pixel_format, shift, exact=exact and not is_deep)

        def crop(surfaces: list[Surface], windows: Windows) -> Any:
            is_upright = not any(surfaces[0].turn)
            if is_upright and sink.takes_planes:
                return self._surfaces.planes(surfaces, windows)
            cut = self._surfaces.stack if is_upright and sink.takes_device else self._surfaces.crop
            return cut(surfaces, windows, antialias=sink.antialias)

        cutting = CropPass(task.video, task.frames, task.windows, self._readers)
        batches = cutting.crops(
            crop, convert=surface, max_rows=BATCH_SAMPLES, max_bytes=BATCH_BYTES, ahead=_BATCHES_AHEAD
        )
        # The CPU's work begins while NVDEC starts, which takes longer.
        sound = read_ahead(self._sound_frames(task), _FRAMES_VETTED_AHEAD)
        with closing(sound), ThreadPoolExecutor(1, "cropdeck-check") as checker, closing(batches):
            expected, vetted = checker.submit(self._expected, task, crop_on_cpu), next(sound)
            for rows, crops in batches:
                if cutting.unreadable.any():
                    break
                while vetted < task.frames[rows[-1]]:
                    vetted = next(sound)
                if rows[0] == 0:
                    _check(task, crops if isinstance(crops, list) else list(on_host(crops)), expected.result())
                    self._checked |= {_file(task.video), _kind(task.video)}
                yield rows, crops
        if cutting.unreadable.any():
            raise CuttingError(cutting.problem or f"NVDEC gave no frame {task.frames[cutting.unreadable][0]}")

    def _sound_frames(self, task: Task[Any]) -> Generator[int]:
        """Decode the task's frames on the CPU, and raise at the first that is damaged.

        NVDEC conceals damage and FFmpeg does not report that it did, so only the CPU decoder can tell. A sink that
        keeps no picture goes without: no patched pixel can reach a dataset through it.
        """
        yield -1  # The caller takes this item to start the thread, without waiting for a frame.
        if not task.sink.keeps_pictures:
            yield int(task.frames[-1])
            return
        for frame in self._rough_readers.of(task.video).read_many(np.unique(task.frames).tolist()):
            yield frame.number

    def _expected(self, task: Task[Any], crop_on_cpu: Crop) -> dict[int, Image]:
        """The CPU decoder's crops of a few frames for a new kind of stream, and of one for a new file."""
        video = task.video
        frames = task.frames[: _rows_in_first_batch(task)]
        if _kind(video) not in self._checked:
            numbers = np.unique(frames[[0, len(frames) // 2, -1]])
        else:
            since_keyframe = frames[0] - video.seek_points[video.seek_points.searchsorted(frames[0], side="right") - 1]
            numbers = frames[: int(since_keyframe <= _CHEAP_TO_REACH or _file(video) not in self._checked)]
        expected: dict[int, Image] = {}
        for frame in self._cpu_readers.of(video).read_many(numbers.tolist()):
            rows = np.flatnonzero(frames == frame.number)[:_CHECKED_ROWS_PER_FRAME]
            crops = crop_on_cpu([frame.rgb()] * len(rows), task.windows[rows])
            expected.update(zip(rows.tolist(), crops, strict=True))
        return expected


def _file(video: Video) -> object:
    return video.path, video.member


def _kind(video: Video) -> object:
    return video.codec, video.pixel_format, video.width, video.height


def _rows_in_first_batch(task: Task[Any]) -> int:
    """A lower bound on the rows in the first batch. A surface with its padding takes under four bytes a pixel."""
    frames, windows = task.frames[:BATCH_SAMPLES], task.windows[:BATCH_SAMPLES]
    surfaces = (np.diff(frames, prepend=-1) > 0) * 4 * task.video.width * task.video.height
    held = np.cumsum(surfaces + 3 * (windows.w * windows.h + windows.out_w * windows.out_h))
    return min(int(held.searchsorted(BATCH_BYTES)) + 1, len(frames))


def _check(task: Task[Any], crops: list[Image | Planes], expected: dict[int, Image]) -> None:
    """Compare finished crops, so that the decoder, the colours and the geometry are all checked at once."""
    for row, crop in enumerate(crops):
        if row in expected and (difference := _difference(crop, expected[row])) > MAX_DIFFERENCE:
            raise CuttingError(f"NVDEC's frame {task.frames[row]} differs from the CPU's by {difference} levels")


def _difference(crop: Image | Planes, expected: Image) -> int:
    pairs = zip(crop, planes_of(expected), strict=True) if isinstance(crop, Planes) else [(crop, expected)]
    return max(int(np.abs(ours.astype(np.int16) - theirs).max()) for ours, theirs in pairs)


def _surface(frame: Frame, pixel_format: str, shift: tuple[float, float], *, exact: bool) -> Surface:
    picture, layout, is_deep = frame.picture, frame.layout, pixel_format.endswith("10le")
    width, height = (layout.height, layout.width) if layout.transpose else (layout.width, layout.height)
    if (picture.width, picture.height) != (width, height):
        raise CuttingError(f"the picture changes size at frame {frame.number}")
    if picture.interlaced_frame or frame.is_corrected:
        raise CuttingError(f"frame {frame.number} is interlaced or HDR")
    luma, chroma = picture.planes
    if luma.line_size != chroma.line_size or luma.line_size < width * (2 if is_deep else 1):
        raise CuttingError(f"frame {frame.number} is laid out in an unknown way")
    tags = pixel_format, picture.colorspace, picture.color_range
    terms = colour_terms(*tags) if exact else None
    return Surface(
        kind=SurfaceKind(picture.format.name == "cuda", "p010" if is_deep else "nv12", is_exact=terms is not None),
        turn=Turn(layout.transpose, layout.flip_x, layout.flip_y),
        width=width,
        height=height,
        addresses=(luma.buffer_ptr, chroma.buffer_ptr),
        row_bytes=luma.line_size,
        to_rgb=colour_matrix(*tags) if terms is None else terms,
        chroma_shift=shift,
        owner=picture,
    )
