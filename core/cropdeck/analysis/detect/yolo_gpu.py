"""A YOLO network of Ultralytics, run directly on a GPU in half precision. Its `predict` waits for the host."""

import math
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from cropdeck._util.arrays import Floats, Ints
from cropdeck.analysis.detect.nms import NMS_IOU, suppress
from cropdeck.analysis.gpu import on_model_thread, stacked
from cropdeck.crop.grey import GREY
from cropdeck.errors import CropdeckError

_PLAIN_NETWORKS = ("DetectionModel", "SegmentationModel", "PoseModel")
# A small network waits for Python unless its batches are large. A large one keeps the GPU busy, and needs its memory.
_SMALL_WEIGHTS, _SMALL_BATCH, _LARGE_BATCH = 12e6, 64, 16
_USUAL_PIXELS = 640 * 360


def is_plain_yolo(model: Any) -> bool:
    network = model.model
    if type(network).__name__ not in _PLAIN_NETWORKS or network.yaml.get("channels", 3) != 3:
        return False
    return hasattr(network.model[-1], "dfl")  # RT-DETR's head has none.


class YoloOnGpu:
    """Takes frames that are scaled to `input_sizes` already, as arrays or tensors. Several threads may call it."""

    on_gpu = True

    def __init__(self, model: Any, image_size: int | None, device: str = "cuda:0") -> None:
        from ultralytics.models.yolo.detect import DetectionPredictor

        self.names, self._device = model.names, torch.device(device)
        # The predictor fuses the layers and chooses the head, as it would for `predict`.
        predictor = DetectionPredictor(overrides={"device": torch.device("cpu"), "save": False, "verbose": False})
        predictor.setup_model(model.model, verbose=False)
        self._exact, self._stride = predictor.model.model, int(predictor.model.stride)
        self._is_end_to_end = bool(getattr(self._exact, "end2end", False))
        self._is_small = sum(weights.numel() for weights in self._exact.parameters()) < _SMALL_WEIGHTS
        on_model_thread(self._use, torch.float16)
        sides = np.broadcast_to(image_size or model.overrides.get("imgsz", 640), 2)[::-1]
        self._size_wh = np.array([math.ceil(side / self._stride) * self._stride for side in sides])

    def input_sizes(self, frame_wh: Ints) -> Ints:
        ratios = (self._size_wh / frame_wh).min(axis=1, keepdims=True)
        return np.asarray(np.maximum(np.rint(frame_wh * ratios), 1), np.int64)

    def batch_size(self, pixels: int) -> int:
        return max((_SMALL_BATCH if self._is_small else _LARGE_BATCH) * _USUAL_PIXELS // max(pixels, _USUAL_PIXELS), 1)

    def __call__(self, frames: list[Any], confidence: float) -> list[Floats]:
        bars = -np.array([frames[0].shape[1], frames[0].shape[0]]) % self._stride
        found = on_model_thread(self._candidates, frames, bars, confidence)
        numbers, rows = found[:, 0].astype(np.int64), found[:, 1:]
        rows[:, : 4 if self._is_end_to_end else 2] -= np.tile(bars // 2, 2 if self._is_end_to_end else 1)
        if self._is_end_to_end:
            return np.split(rows, numbers.searchsorted(np.arange(1, len(frames))))
        return suppress(rows, numbers, len(frames), NMS_IOU)

    def _use(self, dtype: Any) -> None:
        self._dtype, self._can_replay = dtype, True
        self._batches: dict[tuple[int, int], int] = {}
        self._graphs: dict[Any, tuple[Any, ...]] = {}
        self._network = deepcopy(self._exact).to(self._device, dtype, memory_format=torch.channels_last)
        head = self._network.model[-1]
        head.max_det = 10**7  # It has no value that means no limit.
        head.shape = None  # Its anchors are made again, on this device.
        # Half precision would round a box's corners to half a pixel of the scaled frame.
        head.dfl.register_forward_hook(lambda _layer, _inputs, distances: distances.float())

    def _candidates(self, frames: list[Any], bars: Ints, confidence: float) -> Floats:
        """Rows of the frame's place in the batch, a box, its confidence and its class."""
        with torch.inference_mode():
            while not np.isfinite(found := self._run(frames, bars, confidence)).all():
                if self._dtype != torch.float16:
                    raise CropdeckError("The model gave values that are not numbers. Choose another.")
                self._use(torch.float32)  # Some weights overflow in half precision, and some GPUs give NaN.
        return found

    def _run(self, frames: list[Any], bars: Ints, confidence: float) -> Floats:
        pictures, (left, top), (extra_w, extra_h) = stacked(frames), (bars // 2).tolist(), bars.tolist()
        count, height, width, _ = pictures.shape
        size = height + extra_h, width + extra_w
        # cuDNN plans anew for each size of batch, which takes as long as thousands of frames.
        batch = max(count, self._batches.get(size, 0))
        pixels = torch.full((batch, *size, 3), GREY, dtype=torch.uint8, device=self._device)
        pixels[:count, top : top + height, left : left + width] = pictures.to(self._device)
        rows = (self._replayed if pictures.is_cuda and self._can_replay else self._forward)(pixels)[:count]
        self._batches[size] = batch  # Not before, so that a smaller batch can follow a lack of memory.
        places = (~(rows[..., 4] <= confidence)).nonzero()  # NaN passes, to be noticed.
        found = torch.cat([places[:, :1], rows[places[:, 0], places[:, 1]]], dim=1)
        return np.asarray(found.cpu().numpy(), np.float64)

    def _forward(self, pixels: Any) -> Any:
        """[n, anchors, 6] rows of a box, its best confidence and that class."""
        output = self._network(pixels.to(self._dtype).div_(255).permute(0, 3, 1, 2))
        while isinstance(output, tuple | list):
            output = output[0]
        if self._is_end_to_end:
            return output[..., :6].float()
        scores, classes = output[:, 4 : 4 + len(self.names)].max(dim=1, keepdim=True)
        return torch.cat([output[:, :4].float(), scores.float(), classes.float()], dim=1).transpose(1, 2)

    def _replayed(self, pixels: Any) -> Any:
        """`_forward` as a CUDA graph. Beside the decoders' threads, each of its many calls would wait for the GIL."""
        if (size := pixels.shape[1:]) in self._graphs and self._graphs[size][1].shape == pixels.shape:
            graph, given, rows, _ = self._graphs[size]
            given.copy_(pixels)
            graph.replay()
            return rows
        found = self._forward(pixels)  # cuDNN cannot plan while it is recorded.
        graph, head = torch.cuda.CUDAGraph(), self._network.model[-1]
        pool = next((other.pool() for other, *_ in self._graphs.values()), None)
        try:
            with torch.cuda.graph(graph, pool, torch.cuda.current_stream(), capture_error_mode="thread_local"):
                rows = self._forward(pixels)
        except RuntimeError:  # A layer that asks the host cannot be recorded. The boxes are the same without.
            self._can_replay = False
        else:
            # The graph reads the head's anchors, which the head drops when it meets another size.
            self._graphs[size] = graph, pixels, rows, (head.anchors, head.strides)
        return found
