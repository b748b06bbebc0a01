"""The detectors that run in PyTorch: a model of Ultralytics, and one of transformers."""

import importlib.util
import inspect
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import torch

from cropdeck.analysis.detect.detector import check_task
from cropdeck.analysis.detect.yolo_gpu import YoloOnGpu, is_plain_yolo
from cropdeck.analysis.hub import LOCAL_ONLY, load_network
from cropdeck.crop import Image
from cropdeck.errors import CropdeckError

# Ultralytics keeps 300 boxes a frame by default, and has no value that means no limit.
_ALL_BOXES = 10**7
_NMS_LIMIT_MS = 2000


def load_ultralytics(source: Path | Any, *, use_gpu: bool, image_size: int | None) -> "UltralyticsModel | YoloOnGpu":
    """Loading a .pt file runs whatever code it holds. The user's own object keeps its `predict`, with its settings."""
    # Otherwise Ultralytics looks for the network as it is imported.
    os.environ.setdefault("YOLO_OFFLINE", "true")
    from ultralytics import YOLO

    model: Any = source
    if isinstance(source, Path):
        # It rewrites some paths, such as yolov5s.pt and any with an apostrophe, and would download other weights.
        with TemporaryDirectory() as folder, _ultralytics_offline():
            copy = shutil.copyfile(source, Path(folder, "weights.pt"))
            try:
                model = YOLO(copy)
            except TypeError as error:  # It raises this for a file that is not its own.
                raise TypeError(str(error).rpartition(copy.name)[2]) from error
    check_task(source.name if isinstance(source, Path) else "The model", model.task)
    on_gpu = use_gpu and torch.cuda.is_available()
    if on_gpu and isinstance(source, Path) and is_plain_yolo(model):
        with _ultralytics_offline():
            return YoloOnGpu(model, image_size)
    return UltralyticsModel(model, on_gpu=on_gpu, image_size=image_size)


class UltralyticsModel:
    def __init__(self, model: Any, *, on_gpu: bool, image_size: int | None) -> None:
        self._model, self.names, self.on_gpu = model, model.names, on_gpu
        # Given a device's name, it would hide the other GPUs from the whole process.
        self._options = {"device": torch.device("cuda:0" if self.on_gpu else "cpu"), "verbose": False, "save": False}
        self._options["max_det"] = _ALL_BOXES
        layers = self._model.model.modules() if isinstance(self._model.model, torch.nn.Module) else ()
        self.max_boxes = next((one.num_queries for one in layers if hasattr(one, "num_queries")), None)  # RT-DETR's
        if image_size:
            self._options["imgsz"] = image_size

    def __call__(self, frames: list[Image], confidence: float) -> list[Any]:
        pictures = [cv2.cvtColor(frame, cv2.COLOR_RGB2BGR) for frame in frames]
        with _ultralytics_offline():
            results = self._model.predict(pictures, conf=confidence, **self._options)
        if len(frames) > 1 and self._may_have_skipped_frames(results):
            return [rows for frame in frames for rows in self([frame], confidence)]
        return [result.boxes.data.cpu().numpy() for result in results]

    def _may_have_skipped_frames(self, results: list[Any]) -> bool:
        """Ultralytics gives the rest of a batch no boxes once NMS is slow, or beyond an exported NMS's own batch."""
        facts = getattr(self._model.predictor.model, "metadata", None) or {}
        if facts.get("args", {}).get("nms") and len(results) > facts.get("batch", 1):
            return True
        return bool(sum(result.speed["postprocess"] for result in results) > _NMS_LIMIT_MS)


@contextmanager
def _ultralytics_offline() -> Iterator[None]:
    """Ultralytics would report each run to its makers, and install whatever a file asks for.

    Its environment variables cannot stop that: it reads them at its import, which may have been the user's own.
    """
    from ultralytics.utils import checks

    is_recent = importlib.util.find_spec("ultralytics.utils.events")
    events = importlib.import_module("ultralytics.utils.events" if is_recent else "ultralytics.hub.utils").events
    before = events.enabled, checks.AUTOINSTALL
    events.enabled = checks.AUTOINSTALL = False
    try:
        yield
    finally:
        events.enabled, checks.AUTOINSTALL = before


class TransformersModel:
    def __init__(self, folder: Path, *, use_gpu: bool) -> None:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        self.on_gpu = use_gpu and torch.cuda.is_available()
        self.max_boxes: int | None = None
        self._device = "cuda" if self.on_gpu else "cpu"
        network, missing = load_network(AutoModelForObjectDetection, folder)
        if missing:
            raise CropdeckError(f"{folder} lacks weights of its detector, which would be random. Choose a trained one.")
        self._network = network.to(self._device).eval()
        self._processor = AutoImageProcessor.from_pretrained(folder, **LOCAL_ONLY)
        # COCO's unused ids are all called this.
        self.names = {class_id: name for class_id, name in network.config.id2label.items() if name != "N/A"}

    def __call__(self, frames: list[Image], confidence: float) -> list[Any]:
        with torch.inference_mode():
            inputs = self._processor(
                images=frames, return_tensors="pt", input_data_format="channels_last", device=self._device
            )
            outputs, finish = self._network(**inputs.to(self._device)), self._processor.post_process_object_detection
            self.max_boxes = outputs.logits.shape[1]
            # Some would keep only the best 100, though the network gives more.
            every = {"top_k": self.max_boxes} if "top_k" in inspect.signature(finish).parameters else {}
            results = finish(outputs, threshold=confidence, target_sizes=[frame.shape[:2] for frame in frames], **every)
            return [torch.column_stack([one["boxes"], one["scores"], one["labels"]]).cpu().numpy() for one in results]
