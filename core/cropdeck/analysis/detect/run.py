"""Run a model over frames, on the engine."""

import importlib.metadata
import pickle
import threading
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.cuda import gpu_names
from cropdeck._util.progress import Stage
from cropdeck.analysis.detect.detector import class_ids, find_boxes, names_of
from cropdeck.analysis.detect.models import LoadedModel, Model
from cropdeck.analysis.detect.settings import DetectSettings
from cropdeck.crop import Image
from cropdeck.crop.windows import whole_frame_windows
from cropdeck.engine.capacity import useful_workers
from cropdeck.engine.runner import run_tasks
from cropdeck.engine.settings import EngineSettings
from cropdeck.engine.task import Sink, Task, TaskResult, Workload, task_spans
from cropdeck.errors import CropdeckError
from cropdeck.video import Video

# A CPU gains nothing from large batches, and a cancel waits for one.
_BATCH_ON_CPU, _BATCH_OF_CALLABLE, _BATCH_ON_GPU = 2, 8, 16
_BATCH_PIXELS = 16 * 1920 * 1088
# Tasks are short, since a kill loses those that are running.
_BATCHES_PER_TASK = 16
_MODEL_BYTES = {"transformers": 8e9}
_USUAL_MODEL_BYTES = 3e9
_one_at_a_time = threading.RLock()  # Threads share the loaded model.


class Detections(NamedTuple):
    """What a model found on `frames` of one video. A row of `boxes` is frame, x1, y1, x2, y2, confidence and class.

    It has the weak boxes too. On `full_frames` the model reached its limit of boxes. `own_confidence` is a
    threshold that is built into it.
    """

    frames: Ints
    boxes: Floats
    names: dict[int, str]
    on_gpu: bool | None = None
    full_frames: tuple[int, ...] = ()
    own_confidence: float = 0.0


def has_gpu() -> bool:
    with suppress(CropdeckError):
        return bool(gpu_names())
    return False


def run_detector(
    model: Model, frames: Mapping[int, tuple[Video, Ints]], settings: DetectSettings, done: int
) -> Generator[TaskResult[Detections]]:
    """Results as they finish, until a cancel. Each has its video's key. `done` frames count as progress made."""
    workload = Workload.of(frames.values(), exact=True)
    workload = replace(workload, model_bytes=_MODEL_BYTES.get(model.kind, _USUAL_MODEL_BYTES))
    on_gpu = model.kind != "callable" and model.device != "cpu" and (bool(settings.ray) or _may_use_gpu(model))
    # One process keeps the cores busy with a model, but cannot decode fast enough for a GPU.
    is_shared = on_gpu and model.key is not None and useful_workers(workload) > 1
    workers = settings.workers or (None if is_shared or settings.ray else 1)
    if is_here := workers == 1 and not settings.ray:
        Stage("Loading the model").advance(0)
        with _one_at_a_time:
            model.load()
    else:
        _check_sendable(model)
    usual = _BATCH_OF_CALLABLE if model.kind == "callable" else _BATCH_ON_GPU if on_gpu else _BATCH_ON_CPU
    batch = settings.batch_size or max(min(usual, _BATCH_PIXELS // workload.largest_frame_pixels), 1)

    def tasks() -> Iterator[Task[Detections]]:
        size = batch * _BATCHES_PER_TASK
        for key, (video, numbers) in frames.items():
            # In one process a single decoder reads on from task to task, so tasks need not start at keyframes.
            in_line = (slice(start, start + size) for start in range(0, len(numbers), size))
            for span in in_line if is_here else task_spans(video, numbers, size):
                windows = whole_frame_windows(video.frame_sizes(part := numbers[span]), video.pixel_aspect)
                to_stored = np.column_stack([windows.w / windows.out_w, windows.h / windows.out_h] * 2)
                sink = _DetectingSink(model, part, to_stored, batch, settings.classes or ())
                yield Task(key=key, video=video, frames=part, windows=windows, sink=sink)

    device = "cpu" if model.device == "cpu" or is_here else "auto"
    engine = EngineSettings().updated({"device": device, "decoder": "cpu", "workers": workers, "ray": settings.ray})
    stage = Stage("Detecting", done + workload.crops, "frame", done=done)
    with closing(run_tasks(tasks(), workload, engine, stage)) as results:
        yield from results


def _may_use_gpu(model: Model) -> bool:
    """Whether the model's runtime supports CUDA. It does not load PyTorch, which would delay the workers."""
    if not has_gpu():
        return False
    if model.kind == "onnx":
        import onnxruntime

        return "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    return "+cpu" not in importlib.metadata.version("torch")


def _check_sendable(model: Model) -> None:
    with suppress(pickle.PicklingError, AttributeError, TypeError):
        if not callable(model.source) or b"__main__" not in pickle.dumps(model.source):
            return
    raise CropdeckError(
        f"{model.name} cannot be sent to workers. Define it in a module that they can import, or use one worker."
    )


class _DetectingSink(Sink[Detections]):
    finishes_when_cancelled = True

    def __init__(self, model: Model, frames: Ints, to_stored: Floats, batch: int, classes: tuple[str, ...]) -> None:
        self._model, self._frames, self._classes = model, frames, classes
        self._to_stored = to_stored  # The model sees true shapes, and boxes are in stored pixels.
        self.frames_per_batch = batch

    def begin(self) -> None:
        self._rows: list[int] = []
        self._boxes = [np.zeros((0, 7))]
        self._names: dict[int, str] = {}
        self._on_gpu: bool | None = None
        self._full_frames: list[int] = []
        self._own_confidence = 0.0

    def prepare(self, rows: list[int], crops: list[Image]) -> tuple[list[int], list[Image]]:
        return rows, crops

    def take(self, prepared: tuple[list[int], list[Image]]) -> None:
        rows, pictures = prepared
        with _one_at_a_time:  # Not in `begin`, which the main process calls when it gives a task up.
            detector = self._model.load()
            found = find_boxes(detector, pictures)
        self._names, self._on_gpu = names_of(detector), getattr(detector, "on_gpu", None)
        class_ids(self._classes, self._names)  # A misspelt class fails now, and not after an hour.
        self._rows += rows
        if isinstance(detector, LoadedModel):
            self._full_frames += self._frames[rows][detector.is_full].tolist()
            self._own_confidence = detector.own_confidence
        for frame, boxes, scale in zip(self._frames[rows], found, self._to_stored[rows], strict=True):
            boxes[:, :4] *= scale
            self._boxes.append(np.insert(boxes[~(boxes[:, 4] < self._model.weakest)], 0, frame, axis=1))

    def finish(self) -> Detections:
        frames, boxes = self._frames[self._rows], np.concatenate(self._boxes)
        return Detections(frames, boxes, self._names, self._on_gpu, tuple(self._full_frames), self._own_confidence)
