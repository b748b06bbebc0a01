"""A model for Triton's DALI backend, which cuts an export's crop at inference time, and the inputs that it takes."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.atomic import check_folder, explained_write_errors, written_whole
from cropdeck._util.options import setting
from cropdeck.boxes.table import XYXY
from cropdeck.crop.settings import CropSettings, TensorForm
from cropdeck.crop.windows import WINDOW_INPUTS, plan_windows
from cropdeck.errors import CropdeckError

_CONFIG = "config.pbtxt"
_MODEL = "1/model.dali"
_BATCH_SIZE = 64
_MIN_SERVER_DALI = "2.1"
_HEADING = b"# Written by Cropdeck. Checksum of the rest: "
_MODEL_SUM = b"# Checksum of the model: "


@dataclass(frozen=True, kw_only=True)
class TritonSettings(TensorForm, CropSettings, group="Server"):
    device: Literal["gpu", "cpu"] = setting(
        "cpu", "Device", "Where the server will decode and crop. Writing the model needs no GPU."
    )

    @classmethod
    def following(cls, saved: CropSettings, changes: Mapping[str, object]) -> "TritonSettings":
        """A project's crop settings, and no others: its device is this machine's, not the server's."""
        return cls().updated({name: getattr(saved, name) for name in CropSettings.options()} | dict(changes))

    def client_call(self) -> str:
        """The call that makes this model's inputs."""
        keywords = ", ".join(f"{name}={self.plain()[name]!r}" for name in CropSettings.options())
        return f"cropdeck.triton_inputs(boxes, (width, height), {keywords})"


def write_triton_model(out: Path, settings: TritonSettings) -> None:
    """Write config.pbtxt and 1/model.dali into a folder that is new, empty or an earlier model of ours."""
    with explained_write_errors(out):
        _check_is_ours(out)
        model = _model(settings)
        body = _model_line(model) + _config(settings).encode()
        out.mkdir(parents=True, exist_ok=True)
        # The config goes first, as it marks the folder as ours.
        for path, content in ((out / _CONFIG, _heading(body) + b"\n" + body), (out / _MODEL, model)):
            path.parent.mkdir(exist_ok=True)
            with written_whole(path) as file:
                file.write(content)


def version_note() -> str:
    """DALI 1.x lacks an operator that the model uses, and its error does not name the version."""
    from nvidia.dali import __version__

    return f"Written with DALI {__version__}. The server needs DALI {_MIN_SERVER_DALI} or later."


def _check_is_ours(out: Path) -> None:
    heading, _, body = ((out / _CONFIG).read_bytes() if (out / _CONFIG).is_file() else b"").partition(b"\n")
    check_folder(out, is_ours=heading.startswith(_HEADING))
    if heading and heading != _heading(body):
        raise CropdeckError(f"{out / _CONFIG} has been edited, and the edits would be lost. Choose a new folder.")
    is_recorded = body.startswith(_MODEL_SUM) and (out / _MODEL).is_file()
    if is_recorded and not body.startswith(_model_line((out / _MODEL).read_bytes())):
        raise CropdeckError(f"{out / _MODEL} has been replaced, and would be lost. Choose a new folder.")


def _model_line(model: bytes) -> bytes:
    return _MODEL_SUM + b"%08x\n" % zlib.crc32(model)


def _heading(body: bytes) -> bytes:
    return _HEADING + b"%08x" % zlib.crc32(body)


def _model(settings: TritonSettings) -> bytes:
    try:
        from cropdeck.training.triton_graph import serialized_model
    except ImportError as error:
        raise CropdeckError(
            f"Writing a Triton model needs DALI, which does not load here ({error}). "
            "Use Linux, with `pip install nvidia-dali-cuda120`."
        ) from error
    return serialized_model(settings, settings, on_gpu=settings.device == "gpu", batch_size=_BATCH_SIZE)


def _config(settings: TritonSettings) -> str:
    """It has no name, so that the folder can be renamed. Ragged images let requests of any length share a batch."""
    windows = "".join(f'input {{ name: "{name}" data_type: TYPE_FP32 dims: [1] }}\n' for name in WINDOW_INPUTS)
    shape = settings.shape(*((-1, -1) if settings.size == "native" else settings.size))
    # Unless told otherwise, the backend merges waiting requests, and on a machine with no driver that copy fails.
    batching = "dynamic_batching { preferred_batch_size: [1] }\n" if settings.device == "cpu" else ""
    return (
        f"# {version_note()}\n"
        f"# Inputs: {settings.client_call()}\n"
        'backend: "dali"\n'
        f"max_batch_size: {_BATCH_SIZE}\n"
        'input { name: "image" data_type: TYPE_UINT8 dims: [-1] allow_ragged_batch: true }\n'
        f"{windows}"
        f'output {{ name: "crop" data_type: TYPE_{"FP32" if settings.is_float else "UINT8"} dims: {shape} }}\n'
        f"instance_group {{ kind: KIND_{settings.device.upper()} }}\n"
        f"{batching}"
    )


def triton_inputs(
    boxes: npt.ArrayLike | pd.DataFrame, frame_wh: npt.ArrayLike, **settings: object
) -> dict[str, npt.NDArray[np.float32]]:
    """`crop_pos_x`, `crop_pos_y`, `crop_w` and `crop_h` for a Triton model, each as float32 [n, 1].

    `boxes` is [n, 4] as x1, y1, x2, y2 in pixels, or a table with those columns. `frame_wh` is the upright image's
    (width, height), or one for each box. Give the `size`, `pad` and `fit` that the model was written with.
    """
    corners = _rows(boxes.filter(XYXY) if isinstance(boxes, pd.DataFrame) else boxes, 4)
    if corners is None:
        raise CropdeckError("Cannot read the boxes. Give x1, y1, x2, y2 for each: an [n, 4] array, or such columns.")
    sides = _rows(frame_wh, 2)
    if sides is None or len(sides) not in (1, len(corners)) or not np.array_equal(sides, sides.round().clip(1, 1e6)):
        raise CropdeckError("Cannot read frame_wh. Give (width, height) in whole pixels, once or for each box.")
    windows = plan_windows(corners, sides, CropSettings().updated(settings))
    if windows.empty.any():
        row = int(windows.empty.argmax())
        raise CropdeckError(
            f"Box {row}, {corners[row].tolist()}, has no pixel in its frame. Leave it out, or check frame_wh."
        )
    columns = (windows.pos_x, windows.pos_y, windows.w, windows.h)
    return {name: column.astype(np.float32)[:, None] for name, column in zip(WINDOW_INPUTS, columns, strict=True)}


def _rows(values: Any, length: int) -> npt.NDArray[np.float64] | None:
    """One row of this length, several or none, as [n, length]. None if they are anything else."""
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        return None
    fits = numbers.shape in ((0,), (length,)) or numbers.shape[1:] == (length,)
    return numbers.reshape(-1, length) if fits else None
