"""Sinks and videos for testing the runners, some of them faulty. Workers import this module to unpickle them."""

import os
import signal
import time
from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np

from cropdeck.crop import CropSettings, plan_windows
from cropdeck.engine.task import Sink, Task, Workload
from cropdeck.errors import CropdeckError
from cropdeck.video import Frame, open_video
from cropdeck.video.kept_decoder import KeptDecoder
from cropdeck.video.stream import IndexedStream, _StreamReader
from support import numbered

NATIVE = CropSettings(size="native", pad=0)


class Collect(Sink):
    """Finishes with the crops, and the id of the process that cut them."""

    def begin(self):
        self.crops = []

    def prepare(self, rows, crops):
        return crops

    def take(self, prepared):
        self.crops += prepared

    def finish(self):
        return self.crops, os.getpid()

    def close(self):
        self.crops = None


class Stacked(Collect):
    """As a model's sink: it takes whole frames at its own size, in one array."""

    frames_per_batch, antialias, keeps_pictures, takes_device = 4, False, False, True

    def resized(self, windows):
        return windows.stretched((200, 120))

    def prepare(self, rows, crops):
        from cropdeck.crop.dali_surfaces import on_host

        return [(crop, not isinstance(crops, list)) for crop in (crops if isinstance(crops, list) else on_host(crops))]


@dataclass
class Faulty(Collect):
    """Fails on its first `times` tries, which it counts in the file `marks`."""

    fault: str
    marks: Path
    times: int = 1

    def take(self, prepared):
        super().take(prepared)
        with self.marks.open("a") as marks:
            if marks.tell() >= self.times:
                return
            marks.write("x")
        commit(self.fault)


class KillsItsActor:
    """Wraps a sink. The first to write anything kills the Ray actor that started its process. Each notes its node."""

    def __init__(self, sink, mark):
        self.mark, self.takes_planes, self.frames_per_batch = mark, sink.takes_planes, sink.frames_per_batch
        self.resized, self.keeps_pictures, self.antialias = sink.resized, sink.keeps_pictures, sink.antialias
        self.begin, self.prepare, self.finish, self.close = sink.begin, sink.prepare, sink.finish, sink.close

    def take(self, prepared):
        nodes = self.mark.with_suffix(".nodes")
        with nodes.open("a") as file:
            print(os.environ["RAY_RAYLET_PID"], file=file)
        while len(set(nodes.read_text().split())) < 2:  # Or one node might do it all before the other has started.
            time.sleep(0.05)
        try:
            self.mark.touch(exist_ok=False)
        except FileExistsError:
            return
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(60)


def commit(fault):
    match fault:
        case "crash":
            os.kill(os.getpid(), signal.SIGTERM)
        case "hang":
            time.sleep(60)
        case "memory":
            raise MemoryError
        case "error":
            raise av.error.ExternalError(542398533, "Generic error in an external library")
        case "disk":
            raise CropdeckError("The disk is full.")


@dataclass(frozen=True, eq=False)
class _Rehearsed(IndexedStream):
    fault: str | None
    patched_from: Path | None  # A sound copy, for a decoder that hides damage as NVDEC does.

    def nvdec_reader(self, kept):
        sound = open_video(self.patched_from)._frames if self.patched_from else self
        reader = _HostPlanes(sound.file, sound.index, threads=1, kept=KeptDecoder(lambda: None))
        reader.fault = self.fault
        return reader


class _HostPlanes(_StreamReader):
    def _decode(self, number, is_needed, keep):
        commit(self.fault)
        frame = super()._decode(number + (self.fault == "late"), lambda other: True, keep)
        picture = frame.picture
        planes = [_values(picture, plane) for plane in picture.planes]
        is_deep = planes[0].itemsize == 2
        packed = picture.reformat(format="p010le" if is_deep else "nv12", threads=1)  # For its tags.
        for target, values in zip(packed.planes, (planes[0], np.stack(planes[1:], axis=2)), strict=True):
            rows = np.frombuffer(target, values.dtype).reshape(target.height, -1)
            rows[:] = 0
            if self.fault != "blank":
                rows[:, : picture.width] = values.reshape(target.height, -1) << 6 * is_deep
        return Frame(number, packed, frame.layout, frame.correction)


def _values(picture, plane):
    dtype = np.uint16 if picture.format.name.endswith("10le") else np.uint8
    return np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width]


def rehearsed(video, fault=None, patched_from=None, **layout):
    """The video with a stand-in for NVDEC that gives NV12 or P010 in host memory, for DALI's CPU operators."""
    stream = video._frames
    index = replace(stream.index, layout=replace(stream.index.layout, **layout))
    sizes = np.array([[index.layout.width, index.layout.height]])
    return replace(video, _frames=_Rehearsed(stream.file, index, fault, patched_from), _sizes=sizes)


def make_task(video, frames, boxes=None, settings=NATIVE, sink=None, key=None):
    """A task that cuts these boxes, or else the tags of a numbered video."""
    frames = np.asarray(frames, np.int64)
    boxes = [numbered.tag_box(frame) for frame in frames] if boxes is None else boxes
    windows = plan_windows(boxes, video.frame_sizes(frames), settings, video.pixel_aspect)
    return Task(key=key, video=video, frames=frames, windows=windows, sink=sink or Collect())


def workload_of(tasks, exact=False):
    return Workload.of([(task.video, task.frames) for task in tasks], exact=exact)


def tags(result):
    return [numbered.read_tag(crop) for crop in result.value[0]]


def hard_boxes(video, count):
    """Odd and even edges, single pixels, the four corners and the whole frame."""
    random, (width, height) = np.random.default_rng(0), (video.width, video.height)
    low = random.integers(0, (width - 1, height - 1), (count, 2))
    boxes = np.hstack([low, low + random.integers(1, 200, (count, 2))])
    boxes[:4] = (0, 0, width, height), (width - 1, height - 1, width, height), (0, 0, 1, 1), (3, 5, 47, 41)
    return boxes
