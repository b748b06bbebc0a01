"""A YOLO model in an ONNX file. Frames are scaled and padded as Ultralytics does it, so that the boxes are the same."""

import ast
import math
import sys
from itertools import combinations
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime

from cropdeck._util.arrays import Floats
from cropdeck.analysis.detect.detector import check_task
from cropdeck.analysis.detect.nms import NMS_IOU, suppress
from cropdeck.crop import Image
from cropdeck.crop.grey import GREY
from cropdeck.errors import CropdeckError

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_USUAL_SIDE = 640
_STRIDES = (4, 8, 16, 32, 64)
_NMS_IOU_V5 = 0.45  # The default of the older YOLOv5 repository.
_HEADS = "[N, 4 + classes, anchors], [N, anchors, 5 + classes] or [N, boxes, 6]"


class YoloOnnx:
    def __init__(self, path: Path, *, use_gpu: bool, image_size: int | None) -> None:
        onnxruntime.disable_telemetry_events()
        use_gpu = use_gpu and _CUDA in onnxruntime.get_available_providers()
        if use_gpu:
            onnxruntime.preload_dlls()  # Finds CUDA's libraries where pip put them.
        self._session = onnxruntime.InferenceSession(path, providers=[_CUDA, _CPU] if use_gpu else [_CPU])
        self._session.disable_fallback()
        self.on_gpu = _CUDA in self._session.get_providers()
        self._name = path.name
        facts = {key: _literal(text) for key, text in self._session.get_modelmeta().custom_metadata_map.items()}
        self._input, *others = self._session.get_inputs()
        if others or len(self._input.shape) != 4 or self._input.shape[1] != 3:
            raise CropdeckError(f"{path.name} is no YOLO detector, which takes one input of [N, 3, height, width].")
        check_task(path.name, facts.get("task", "detect"))
        if facts.get("head") == "RTDETRDecoder":
            raise CropdeckError(f"{path.name} has RT-DETR's head, which is not YOLO's. Give its .pt file.")
        self.names = facts.get("names", {})
        has_nms = bool(facts.get("args", {}).get("nms"))
        self._is_end_to_end = has_nms or bool(facts.get("end2end"))
        self.own_confidence = _own_confidence(path) if has_nms else 0.0
        self.max_boxes: int | None = None
        self._stride = max(int(facts.get("stride", 32)), 32)
        batch, _, height, width = (size if isinstance(size, int) else 0 for size in self._input.shape)
        self._batch, self._is_fixed = batch, bool(height and width)
        # NMS in a file is written out for the batch that it was exported with. Any further frames would get no boxes,
        # even where the input takes them. A file that does not say how it was exported may have NMS too.
        self._max_batch = batch or (int(facts.get("batch", 1)) if has_nms or "args" not in facts else sys.maxsize)
        if self._is_fixed and image_size not in (None, max(height, width)):
            raise CropdeckError(f"{path.name} takes only {width}x{height}. Leave image_size out, or export it again.")
        wanted = [image_size] * 2 if image_size else facts.get("imgsz", [_USUAL_SIDE] * 2)
        rounded = [math.ceil(side / self._stride) * self._stride for side in wanted[::-1]]
        self._size_wh = np.array([width, height] if self._is_fixed else rounded)

    def __call__(self, frames: list[Image], confidence: float) -> list[Floats]:
        size = np.array(frames[0].shape[1::-1])
        scaled = np.maximum(np.rint(size * (self._size_wh / size).min()), 1).astype(int)
        bars = self._size_wh - scaled if self._is_fixed else (self._size_wh - scaled) % self._stride
        (width, height), (left, top) = scaled + bars, bars // 2
        batch = self._batch or len(frames)
        pictures = np.full((math.ceil(len(frames) / batch) * batch, height, width, 3), GREY, np.uint8)
        for picture, frame in zip(pictures, frames, strict=False):
            picture[top : top + scaled[1], left : left + scaled[0]] = cv2.resize(frame, scaled.tolist())
        dtype: Any = np.float16 if self._input.type == "tensor(float16)" else np.float32
        pixels = pictures.transpose(0, 3, 1, 2).astype(dtype, order="C") / dtype(255)
        parts = (pixels[start : start + self._max_batch] for start in range(0, len(pixels), self._max_batch))
        outputs = [one for part in parts for one in self._session.run(None, {self._input.name: part})[0]]
        found = [self._decode(one, confidence, width, height) for one in outputs[: len(frames)]]
        for rows in found:
            rows[:, :4] = (rows[:, :4] - np.tile([left, top], 2)) * np.tile(size / scaled, 2)
        return found

    def _decode(self, output: Any, confidence: float, width: int, height: int) -> Floats:
        """Segment and pose heads add columns after the classes."""
        cells = [math.ceil(width / stride) * math.ceil(height / stride) for stride in _STRIDES]
        anchor_counts = {sum(cells[first : last + 1]) for first, last in combinations(range(len(cells)), 2)}
        rows, columns = output.shape if output.ndim == 2 else (0, 0)
        count = len(self.names)
        if not self._is_end_to_end:
            if columns in anchor_counts and rows >= 4 + max(count, 1):
                return _suppress(output[:4].T, output[4 : 4 + (count or rows)].T, confidence, NMS_IOU)
            if rows / 3 in anchor_counts and columns >= 5 + max(count, 1):
                scores = output[:, 4:5] * output[:, 5 : 5 + (count or columns)]
                return _suppress(output[:, :4], scores, confidence, _NMS_IOU_V5)
        if columns == 6 or (self._is_end_to_end and columns > 6):
            if self._is_end_to_end or self._session.get_outputs()[0].shape[1:2] == [rows]:
                self.max_boxes = rows
            return np.array(output[output[:, 4] > confidence, :6], np.float64)
        shape = ", ".join(map(str, ["N", *output.shape]))
        raise CropdeckError(f"{self._name} has an unknown head: it gives [{shape}]. YOLO's heads give {_HEADS}.")


def _suppress(centre_boxes: Any, scores: Any, confidence: float, max_iou: float) -> Floats:
    """Each anchor's best class, after non-maximum suppression within each class."""
    best = scores.max(axis=1)
    rows = np.flatnonzero(best > confidence)
    found = np.column_stack([centre_boxes[rows].astype(np.float64), best[rows], scores[rows].argmax(axis=1)])
    return suppress(found, np.zeros(len(rows), int), 1, max_iou)[0]


def _own_confidence(path: Path) -> float:
    """What the NMS in a file compares scores with. The metadata does not say, so it is read from the graph."""
    try:
        import onnx
    except ImportError as error:
        raise CropdeckError(
            f"{path.name} has NMS in it, so it needs onnx. Install it with `pip install onnx`."
        ) from error
    graph = onnx.load(path, load_external_data=False).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    bounds = [constants.get(node.input[1]) for node in graph.node if node.op_type == "Greater"]
    values = [onnx.numpy_helper.to_array(one).item() for one in bounds if one is not None and math.prod(one.dims) == 1]
    return max((float(f"{value:.3g}") for value in values if 0 < value < 1), default=0.0)


def _literal(text: str) -> Any:
    """Metadata is written as Python prints it."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
