"""From what the user names to a detector. A `Model` is small, so that each worker can be sent it and load its own."""

import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from cropdeck._util.access import check_allowed
from cropdeck._util.paths import printable
from cropdeck.analysis.detect.detector import Detector
from cropdeck.analysis.detect.settings import DetectSettings
from cropdeck.analysis.hub import find_model, first_line, is_out_of_memory, model_key
from cropdeck.crop import Image
from cropdeck.errors import CropdeckError

GivenModel: TypeAlias = str | os.PathLike[str] | Detector
Kind = Literal["onnx", "ultralytics", "transformers", "callable"]

_FILE_KINDS: dict[str, tuple[Kind, str]] = {".onnx": ("onnx", "onnxruntime"), ".pt": ("ultralytics", "ultralytics")}
_CONFIDENCE = {"onnx": 0.25, "ultralytics": 0.25, "transformers": 0.5, "callable": 0.0}
_WEAK_SHARE = 0.4
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_HUB_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
_KINDS = "Give a YOLO model's .onnx or .pt file, or a transformers detector's folder or hub name"


@dataclass(frozen=True, kw_only=True)
class Model:
    """A detector that is not loaded yet. `source` is a path or the user's own object.

    `key` changes with the weights. Without a key, detections are not cached.
    """

    kind: Kind
    source: Any
    name: str
    key: str | None
    confidence: float
    image_size: int | None
    device: str

    @property
    def weakest(self) -> float:
        """Boxes from here up to `confidence` are kept aside, as signs of missed objects."""
        return _WEAK_SHARE * self.confidence

    def load(self) -> Detector:
        if self.kind == "callable":
            detector: Detector = self.source
            return detector
        with self.explained(f"does not load as a detector ({{}}). {_KINDS}."):
            network = _network(self.kind, self.source, self.key, self.device != "cpu", self.image_size)
        if self.device == "gpu" and not network.on_gpu:
            raise CropdeckError(f"{self.name} cannot run on a GPU. {self.gpu_advice} Or set the device to auto.")
        return LoadedModel(self, network)

    @property
    def gpu_advice(self) -> str:
        if self.kind == "onnx":
            install = 'pip install "onnxruntime-gpu[cuda,cudnn]"'
            return f"That needs an NVIDIA GPU, and `{install}` after `pip uninstall onnxruntime`."
        return "That needs an NVIDIA GPU, and PyTorch for CUDA."

    @contextmanager
    def explained(self, failure: str) -> Iterator[None]:
        try:
            yield
        except CropdeckError:
            raise
        except Exception as error:  # Each runtime has many kinds.
            if is_out_of_memory(error):
                hint = "Lower batch_size, image_size or the number of workers, or choose a smaller model."
                raise CropdeckError(f"There is too little memory for {self.name}. {hint}") from error
            if isinstance(error, ImportError) and (package := re.search(r"pip install ([\w-]+)", str(error))):
                raise CropdeckError(f"{self.name} needs {package[1]}. Install it with `{package[0]}`.") from error
            raise CropdeckError(f"{self.name} {failure.format(printable(first_line(error)))}") from error


class LoadedModel:
    """A network as a `Detector`, with the limits that are built into it.

    `own_confidence` is its built-in threshold. `is_full` says for each frame so far whether it reached its limit of
    boxes. `direct` is the network if it is a `YoloOnGpu`, which takes scaled frames.
    """

    def __init__(self, model: Model, network: Any) -> None:
        self._model, self._network = model, network
        self.names, self.on_gpu = network.names, network.on_gpu
        self.own_confidence: float = getattr(network, "own_confidence", 0.0)
        self.direct = network if hasattr(network, "input_sizes") else None
        self.is_full: list[bool] = []

    def __call__(self, frames: list[Image]) -> list[Any]:
        with self._model.explained("failed ({})."):
            found = self._network(frames, self._model.weakest)
        limit = getattr(self._network, "max_boxes", None)
        self.is_full += [np.count_nonzero(rows[:, 4] >= self._model.confidence) == limit for rows in found]
        # Some heads can give a box that ends before it starts.
        return [rows[~(rows[:, 2:4] < rows[:, :2]).any(axis=1)] for rows in found]


def is_hub_name(text: str) -> bool:
    return bool(_HUB_NAME.fullmatch(text)) and Path(text).suffix.lower() not in _FILE_KINDS and not Path(text).exists()


def needs_download(text: str) -> bool:
    """Whether this is a hub name that is not cached. It is False for a name that `find_detector` would refuse."""
    if not is_hub_name(text) or not importlib.util.find_spec("transformers"):
        return False
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):
        return not all(isinstance(try_to_load_from_cache(text, name), str) for name in _HUB_FILES)
    return False


def find_detector(given: GivenModel, settings: DetectSettings) -> Model:
    """Recognise a model without loading it. One that is given by its hub name is downloaded."""
    kind, source, name, key = _of_object(given) if callable(given) else _of_name(given)
    if settings.image_size and kind not in ("onnx", "ultralytics"):
        raise CropdeckError(f"{name} chooses its own size. Leave image_size out, which is for YOLO models.")
    return Model(
        kind=kind,
        source=source,
        name=printable(name),
        key=key,
        confidence=_CONFIDENCE[kind] if settings.confidence is None else settings.confidence,
        image_size=settings.image_size,
        device=settings.device,
    )


def _of_object(given: Any) -> tuple[Kind, Any, str, str | None]:
    # Such a model is callable too, but would take the frames for BGR.
    if (module := sys.modules.get("ultralytics.engine.model")) and isinstance(given, module.Model):
        if isinstance(given.model, str | Path) and Path(given.model).suffix.lower() == ".onnx":
            return _of_name(given.model)
        return "ultralytics", given, Path(str(given.model_name)).name, None
    name, key = getattr(given, "__name__", type(given).__name__), getattr(given, "cache_key", None)
    # Two detectors may well both call themselves "v1".
    return "callable", given, name, None if key is None else f"{getattr(given, '__module__', '')}.{name} {key}"


def _of_name(given: object) -> tuple[Kind, Path, str, str]:
    if not isinstance(given, str | os.PathLike) or not (text := os.fspath(given)).strip():
        raise CropdeckError(f"The model cannot be {given!r}. {_KINDS}, or a callable.")
    if is_hub_name(text):
        return "transformers", (folder := find_model(text, download=True)), text, model_key(folder)
    check_allowed(path := Path(text).expanduser().absolute())
    if path.is_dir():
        return "transformers", (folder := find_model(str(path), download=False)), folder.name, model_key(folder)
    if not path.is_file():
        raise CropdeckError(f"There is no model {path}. {_KINDS}, such as facebook/detr-resnet-50.")
    if path.suffix.lower() not in _FILE_KINDS:
        raise CropdeckError(f"{path} is no detector that Cropdeck can run. {_KINDS}.")
    kind, package = _FILE_KINDS[path.suffix.lower()]
    if not importlib.util.find_spec(package):
        raise CropdeckError(f"{path.name} needs {package}. Install it with `pip install {package}`.")
    # PyTorch may export the weights beside the graph, which then stays the same when the model is trained again.
    files = [file for file in (path, path.with_name(f"{path.name}.data")) if file.is_file()]
    return kind, path, path.name, f"sha256 {' '.join(map(_digest, files))}"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@lru_cache(maxsize=1)
def _network(kind: Kind, source: Any, key: str | None, use_gpu: bool, image_size: int | None) -> Any:
    """Load a network. The last one stays loaded, for a worker's next task and for the run that follows a trial."""
    if kind == "onnx":
        from cropdeck.analysis.detect.yolo_onnx import YoloOnnx

        return YoloOnnx(source, use_gpu=use_gpu, image_size=image_size)
    from cropdeck.analysis.detect.networks import TransformersModel, load_ultralytics

    if kind == "ultralytics":
        return load_ultralytics(source, use_gpu=use_gpu, image_size=image_size)
    return TransformersModel(source, use_gpu=use_gpu)
