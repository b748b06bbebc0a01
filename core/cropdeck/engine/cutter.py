"""Does a task, wherever it runs. Decoding, cropping and encoding overlap, each a few batches ahead of the next."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from cropdeck.crop import Cropper, Device, Image, Windows, make_cropper
from cropdeck.crop.select import simd_cropper
from cropdeck.crop.simd import scale_image
from cropdeck.engine.crop_pass import CropPass, KeptReader
from cropdeck.engine.task import CuttingError, R, Task, TaskResult

if TYPE_CHECKING:
    from cropdeck.engine.nvdec import NvdecCutter
    from cropdeck.engine.uploads import UploadCutter

KeepGoing = Callable[[int], bool]
"""Told how many of a task's rows are dealt with. It stops the task by returning False."""

Backend = Device | Literal["simd"]
"""DALI on a device, or the SIMD resizer on the CPU."""

_BATCHES_AHEAD = 2
_MAX_THREADS = 4


@dataclass(frozen=True, kw_only=True)
class Method:
    """How one try at a task is made. `why_cpu` says why NVDEC does not decode, where it might have.

    With `nvjpeg`, the GPU decodes JPEG photos. `beside_cpu` has half of the workers decode on the CPU, where NVDEC can
    give the same pixels. Unless it `is_exact`, the GPU may give a sink `Planes`.
    """

    device: Backend
    nvdec: bool
    nvjpeg: bool = False
    beside_cpu: bool = False
    is_exact: bool = True
    why_cpu: str | None = None

    @property
    def decoder(self) -> str:
        if self.nvdec or self.nvjpeg:
            return "NVDEC on the GPU" if self.nvdec else "nvJPEG on the GPU, or the CPU for other kinds of photo"
        return f"FFmpeg on the CPU ({self.why_cpu})" if self.why_cpu else "FFmpeg on the CPU"


class Cutter:
    """Does one task at a time on its share of the cores, and keeps its decoders and pipelines for the next."""

    def __init__(self, device: Backend, cores: int) -> None:
        self._threads = min(cores, _MAX_THREADS)
        self._croppers: dict[Backend, Cropper] = {}
        self._readers = KeptReader(lambda video: video.reader(threads=min(cores, 16)))
        self._rough_readers = KeptReader(lambda video: video.rough_reader(threads=self._threads))
        self._nvdec: NvdecCutter | None = None
        self._uploads: UploadCutter | None = None
        self._cropper(device)
        if device == "simd" and cores == 1:
            import cv2

            cv2.setNumThreads(1)  # Its idle threads would spin on the other workers' cores.

    def close(self) -> None:
        self._readers.close()
        self._rough_readers.close()
        if self._nvdec:
            self._nvdec.close()

    def run(self, task: Task[R], method: Method, keep_going: KeepGoing) -> TaskResult[R]:
        """A CuttingError means that another method may succeed. The sink's errors pass through as they are."""
        sink = task.sink
        try:
            with closing(sink):
                if method.nvdec and not self._nvdec and not sink.keeps_pictures:
                    with self._cutting():  # Decoders start while another lane loads the model.
                        self._nvdec_cutter().start(task)
                task = replace(task, windows=sink.resized(task.windows))
                readers = self._rough_readers if method.nvjpeg else self._readers
                cutting = CropPass(task.video, task.frames, task.windows, readers)
                sink.begin()
                done = self._deliver(task, self._crops(task, method, cutting), keep_going)
                value = sink.finish() if done or sink.finishes_when_cancelled else None
        except MemoryError as error:
            raise CuttingError("memory ran out") from error
        cropper = self._cropper(method.device)
        return TaskResult(
            key=task.key,
            value=value,
            done=done,
            unreadable=np.flatnonzero(cutting.unreadable),
            problem=cutting.problem,
            decoder=method.decoder,
            cropper=cropper.description,
            cropper_reason=cropper.reason,
        )

    def _deliver(self, task: Task[Any], cut: Generator[tuple[list[int], list[Any]]], keep_going: KeepGoing) -> bool:
        writes: deque[Future[Any]] = deque()
        with ThreadPoolExecutor(self._threads, "cropdeck-writer") as writers, closing(cut):
            for rows, crops in cut:
                writes.append(writers.submit(task.sink.prepare, rows, crops))
                while writes and (len(writes) > 2 * self._threads or writes[0].done()):
                    task.sink.take(writes.popleft().result())
                if not keep_going(rows[-1] + 1) and rows[-1] + 1 < len(task.frames):
                    return False
            for write in writes:
                task.sink.take(write.result())
        return True

    def _crops(self, task: Task[Any], method: Method, cutting: CropPass) -> Generator[tuple[list[int], list[Any]]]:
        with self._cutting():
            cropper, count = self._cropper(method.device), task.sink.frames_per_batch
            crop = partial(_whole_frames, antialias=task.sink.antialias) if count else cropper.crop
            if method.nvdec:
                yield from self._nvdec_cutter().crops(task, crop, exact=method.beside_cpu)
            elif count:
                yield from cutting.crops(crop, max_rows=count, max_bytes=sys.maxsize, ahead=1)
            elif cropper.on_gpu or method.nvjpeg:
                as_planes = task.sink.takes_planes and not method.is_exact
                yield from self._upload_cutter(cropper).crops(cutting, as_planes=as_planes, ahead=_BATCHES_AHEAD)
            elif method.device == "simd" and task.sink.takes_planes:
                from cropdeck.engine.simd import LazyPicture, crop_as_planes  # OpenCV is slow to import.

                yield from cutting.crops(partial(crop_as_planes, cropper), convert=LazyPicture, ahead=_BATCHES_AHEAD)
            else:
                yield from cutting.crops(crop, ahead=_BATCHES_AHEAD)

    @contextmanager
    def _cutting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Drivers, FFmpeg and DALI each raise their own kinds.
            self.close()
            raise CuttingError(" ".join(str(error).split()) or type(error).__name__) from error

    def _cropper(self, device: Backend) -> Cropper:
        if device not in self._croppers:
            self._croppers[device] = simd_cropper() if device == "simd" else make_cropper(device, threads=self._threads)
        return self._croppers[device]

    def _nvdec_cutter(self) -> "NvdecCutter":
        from cropdeck.engine.nvdec import NvdecCutter  # It loads DALI, which may be absent.

        self._nvdec = self._nvdec or NvdecCutter(self._readers, self._rough_readers)
        return self._nvdec

    def _upload_cutter(self, cropper: Cropper) -> "UploadCutter":
        from cropdeck.engine.uploads import UploadCutter

        self._uploads = self._uploads or UploadCutter(on_gpu=cropper.on_gpu)
        return self._uploads


def _whole_frames(frames: list[Image], windows: Windows, *, antialias: bool) -> list[Image]:
    scale = scale_image if antialias else _scale_plainly
    sizes = zip(windows.out_w.tolist(), windows.out_h.tolist(), strict=True)
    return [
        frame if frame.shape[1::-1] == size else scale(frame, *size) for frame, size in zip(frames, sizes, strict=True)
    ]


def _scale_plainly(frame: Image, width: int, height: int) -> Image:
    import cv2

    return cast(Image, cv2.resize(frame, (width, height)))
