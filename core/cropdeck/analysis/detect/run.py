"""Run a model over frames, on the engine."""

import pickle
import threading
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.progress import Stage
from cropdeck.analysis.detect.detector import Detector, class_ids, find_boxes, names_of
from cropdeck.analysis.detect.models import LoadedModel, Model
from cropdeck.analysis.detect.settings import DetectSettings
from cropdeck.analysis.gpu import has_gpu, on_model_thread, torch_may_use_gpu
from cropdeck.analysis.model_sink import ModelSink
from cropdeck.crop import Windows
from cropdeck.crop.windows import whole_frame_windows
from cropdeck.engine.capacity import useful_workers
from cropdeck.engine.runner import run_tasks
from cropdeck.engine.settings import EngineSettings
from cropdeck.engine.task import Task, TaskResult, Workload, task_spans
from cropdeck.engine.workers import standby
from cropdeck.errors import CropdeckError
from cropdeck.video import Video

# A CPU gains nothing from large batches, and a cancel waits for one.
_BATCH_ON_CPU, _BATCH_OF_CALLABLE, _BATCH_ON_GPU = 2, 8, 16
_BATCH_PIXELS = 16 * 1920 * 1088
# Tasks are short, since a kill loses those that are running.
_BATCHES_PER_TASK = 16
_MODEL_BYTES = {"transformers": 8e9}
_USUAL_MODEL_BYTES = 2e9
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


def run_detector(
    model: Model, frames: Mapping[int, tuple[Video, Ints]], settings: DetectSettings, done: int
) -> Generator[TaskResult[Detections]]:
    """Results as they finish, until a cancel. Each has its video's key. `done` frames count as progress made."""
    workload = Workload.of(frames.values(), exact=False)
    on_gpu = model.kind != "callable" and model.device != "cpu" and (bool(settings.ray) or _may_use_gpu(model))
    # A model on the CPU keeps the cores busy by itself. One on a GPU needs a worker with several decoders.
    is_shared = on_gpu and model.key is not None and useful_workers(workload) > 1
    workers = settings.workers or (None if is_shared or settings.ray else 1)
    if is_here := workers == 1 and not settings.ray:
        Stage("Loading the model").advance(0)
        _load(model)
    else:
        _check_sendable(model)
        workload = replace(workload, model_bytes=on_gpu * _MODEL_BYTES.get(model.kind, _USUAL_MODEL_BYTES))
    usual = _BATCH_OF_CALLABLE if model.kind == "callable" else _BATCH_ON_GPU if on_gpu else _BATCH_ON_CPU
    batch = settings.batch_size or max(min(usual, _BATCH_PIXELS // workload.largest_frame_pixels), 1)

    def tasks() -> Iterator[Task[Detections]]:
        size = batch * _BATCHES_PER_TASK
        for key, (video, numbers) in frames.items():
            # In one process a single decoder reads on from task to task, so tasks need not start at keyframes.
            in_line = (slice(start, start + size) for start in range(0, len(numbers), size))
            for span in in_line if is_here else task_spans(video, numbers, size):
                windows = whole_frame_windows(video.frame_sizes(part := numbers[span]), video.pixel_aspect)
                sink = _DetectingSink(model, part, batch, settings)
                yield Task(key=key, video=video, frames=part, windows=windows, sink=sink)

    device = "cpu" if model.device == "cpu" or is_here else "auto"
    decoder = "auto" if model.kind == "ultralytics" and workload.model_bytes and not settings.ray else "cpu"
    engine = EngineSettings().updated({"device": device, "decoder": decoder, "workers": workers, "ray": settings.ray})
    stage = Stage("Detecting", done + workload.crops, "frame", done=done)
    # A worker would otherwise start its decoders first, and only then the slower model.
    early = standby.loading_model(partial(_load, model)) if workload.model_bytes and not settings.ray else nullcontext()
    with early, closing(run_tasks(tasks(), workload, engine, stage)) as results:
        yield from results


def _load(model: Model) -> Detector:
    with _one_at_a_time:
        return model.load()


def _may_use_gpu(model: Model) -> bool:
    if model.kind == "onnx" and has_gpu():
        import onnxruntime

        return "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    return torch_may_use_gpu()


def _check_sendable(model: Model) -> None:
    with suppress(pickle.PicklingError, AttributeError, TypeError):
        if not callable(model.source) or b"__main__" not in pickle.dumps(model.source):
            return
    raise CropdeckError(
        f"{model.name} cannot be sent to workers. Define it in a module that they can import, or use one worker."
    )


class _DetectingSink(ModelSink[Detections]):
    finishes_when_cancelled = True

    def __init__(self, model: Model, frames: Ints, batch: int, settings: DetectSettings) -> None:
        self._model, self._frames, self._settings = model, frames, settings
        self.frames_per_batch = self.batch_size = batch
        self._is_direct = False

    @property
    def takes_device(self) -> bool:
        return self._is_direct

    def resized(self, windows: Windows) -> Windows:
        if isinstance(detector := _load(self._model), LoadedModel) and (network := detector.direct):
            windows = windows.stretched(network.input_sizes(np.column_stack([windows.out_w, windows.out_h])))
            pixels = int((windows.out_w * windows.out_h).max())
            self.batch_size = self._settings.batch_size or network.batch_size(pixels)
            self._is_direct, self.antialias = True, False  # YOLO is trained on frames that are scaled without it.
        # The model sees true shapes, and boxes are in stored pixels.
        self._to_stored = np.column_stack([windows.w / windows.out_w, windows.h / windows.out_h] * 2)
        return windows

    def begin(self) -> None:
        super().begin()
        self._rows: list[int] = []
        self._boxes = [np.zeros((0, 7))]
        self._names: dict[int, str] = {}
        self._on_gpu: bool | None = None
        self._full_frames: list[int] = []
        self._own_confidence = 0.0

    def run(self, rows: list[int], pictures: list[Any]) -> None:
        detector = _load(self._model)
        found = self._find(detector, pictures)
        self._names, self._on_gpu = names_of(detector), getattr(detector, "on_gpu", None)
        class_ids(self._settings.classes or (), self._names)  # A misspelt class fails now, and not after an hour.
        self._rows += rows
        if isinstance(detector, LoadedModel):
            self._full_frames += self._frames[rows][detector.is_full].tolist()
            self._own_confidence = detector.own_confidence
        owners, boxes = np.repeat(rows, [len(boxes) for boxes in found]), np.vstack(found)
        boxes[:, :4] *= self._to_stored[owners]
        self._boxes.append(np.column_stack([self._frames[owners], boxes])[~(boxes[:, 4] < self._model.weakest)])

    def _find(self, detector: Detector, pictures: list[Any]) -> list[Floats]:
        if self._is_direct:  # It takes turns on the GPU by itself, so that the rest of each batch's work overlaps.
            return find_boxes(detector, pictures)
        with _one_at_a_time:
            if self._model.kind in ("ultralytics", "transformers") and getattr(detector, "on_gpu", False):
                return on_model_thread(find_boxes, detector, pictures)
            return find_boxes(detector, pictures)

    def result(self) -> Detections:
        frames, boxes = self._frames[self._rows], np.concatenate(self._boxes)
        return Detections(frames, boxes, self._names, self._on_gpu, tuple(self._full_frames), self._own_confidence)
