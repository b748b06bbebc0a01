"""A model folder for Triton's DALI backend, which cuts at inference time the crop that an export cuts."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cropdeck._util.atomic import check_folder, explained_write_errors, written_whole
from cropdeck._util.options import Option, setting
from cropdeck.crop import CropSettings
from cropdeck.crop.tensor_form import TensorForm
from cropdeck.errors import CropdeckError
from cropdeck.training.triton_inputs import WINDOW_INPUTS

_CONFIG = "config.pbtxt"
_MODEL = "1/model.dali"
_BATCH_SIZE = 64
_MIN_SERVER_DALI = "2.1"
_HEADING = b"# Written by Cropdeck. Checksum of the rest: "
_MODEL_SUM = b"# Checksum of the model: "


@dataclass(frozen=True, kw_only=True)
class TritonSettings(TensorForm, CropSettings):
    device: Literal["gpu", "cpu"] = setting(
        "cpu",
        Option(
            label="Device",
            help="Where the server will decode and crop. Writing the model needs no GPU.",
            group="Server",
            kind="choice",
            choices=("gpu", "cpu"),
        ),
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
