"""An image model as a descriptor, through transformers. PyTorch is imported only once a model is named."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image as Picture

from cropdeck._util.progress import Stage
from cropdeck.analysis.descriptor import VECTOR_LENGTH
from cropdeck.analysis.hub import LOCAL_ONLY, first_line, is_out_of_memory, load_network, model_key
from cropdeck.crop import Image
from cropdeck.crop.settings import Fit
from cropdeck.engine.capacity import free_memory
from cropdeck.errors import CropdeckError

_USUAL_SIDE = 224
_BATCH_ON_CPU = 16
_MAX_NOISE = 1e-3
_NO_MEMORY = "There is too little memory for the model. Close other programs, or choose a smaller one."


class ImageModel:
    """Its embeddings have the norm of those of `Colours`, so that the two weigh the same when concatenated."""

    _KIND, _EXAMPLE = "an image model", "facebook/dinov2-small"
    fit: Fit = "stretch"
    most_crops: int | None = None

    def __init__(self, folder: Path) -> None:
        Stage("Loading the model").advance(0)
        # Linux would kill the process rather than refuse it the memory.
        if (size := sum(file.stat().st_size for file in folder.glob("model*.safetensors"))) > (free := free_memory()):
            raise CropdeckError(f"{_NO_MEMORY} {folder} takes {size / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free.")
        import torch
        from transformers import AutoImageProcessor, AutoModel

        self.key, self.on_gpu = model_key(folder), torch.cuda.is_available()
        self._device = "cuda" if self.on_gpu else "cpu"
        # Many models overflow in float16. bfloat16 has the range of full precision.
        self._in_bfloat16 = self.on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        advice = f"such as {self._EXAMPLE}"
        try:
            processor = AutoImageProcessor.from_pretrained(folder, **LOCAL_ONLY)
            network, missing = load_network(AutoModel, folder)
            # Missing weights become NaN, which shows in the trial if they are used. `_features` skips a pooler.
            for name, weight in network.state_dict().items():
                if name in missing and weight.is_floating_point() and "pooler." not in name:
                    weight.fill_(torch.nan)
            self._keep(folder, network)
            # The processor's own cropping would cut off the object's ends, so only its size and levels are taken.
            plain = [Picture.new("RGB", (_USUAL_SIDE, _USUAL_SIDE), colour) for colour in ("black", "white")]
            black, white = processor(images=plain, return_tensors="pt")["pixel_values"].to(self._device)
            if black.ndim != 3:
                raise CropdeckError(
                    f"{folder} takes patches or clips, as NaFlex and video models do. "
                    f"Choose one that takes pictures of one size, {advice}."
                )
            self.side, self._black, self._range = max(map(int, black.shape[1:])), black, white - black
            blocks = np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)
            trial = np.array(Picture.fromarray(blocks).resize((self.side, self.side)))[None]
            first, second = self._features(trial), self._features(trial)
        except CropdeckError:
            raise
        except Exception as error:  # Transformers has many kinds.
            if is_out_of_memory(error):
                raise CropdeckError(_NO_MEMORY) from error
            raise CropdeckError(
                f"{folder} does not load as {self._KIND} ({first_line(error)}). Choose one that has safetensors "
                f"weights and needs no code of its own, {advice}."
            ) from error
        if missing and not np.isfinite(first).all():
            raise CropdeckError(f"{folder} lacks weights, which would be random. Choose a trained model, {advice}.")
        if np.linalg.norm(first - second) > _MAX_NOISE * np.linalg.norm(first):
            raise CropdeckError(
                f"{folder} describes one picture differently each time, as a model does that masks it at random. "
                f"Choose another, {advice}."
            )

    def _keep(self, folder: Path, network: Any) -> None:
        """Take the image side. CLIP's ends in a projection into the space that it shares with text."""
        self._network = getattr(network, "vision_model", network).to(self._device).eval()
        projection = getattr(network, "visual_projection", None)
        self._projection = projection.to(self._device) if projection else None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, MemoryError) as error:
            failed = f"The model failed ({first_line(error)}). Try another."
            raise CropdeckError(_NO_MEMORY if is_out_of_memory(error) else failed) from error

    def describe(self, crops: Image) -> npt.NDArray[np.int16]:
        size = len(crops) if self.on_gpu else _BATCH_ON_CPU
        with self._explained():
            features = np.vstack([self._features(crops[start : start + size]) for start in range(0, len(crops), size)])
        if not np.isfinite(features).all():
            raise CropdeckError("The model gave values that are not numbers. Choose another.")
        lengths = np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-9)
        return np.asarray(np.rint(features * (VECTOR_LENGTH / lengths)), np.int16)

    def _features(self, crops: Image) -> npt.NDArray[np.float32]:
        import torch

        with torch.inference_mode(), torch.autocast(self._device, torch.bfloat16, enabled=self._in_bfloat16):
            pixels = torch.as_tensor(crops).to(self._device).permute(0, 3, 1, 2).float()
            if pixels.shape[1:] != self._black.shape:  # A model for people may be taller than wide.
                pixels = torch.nn.functional.interpolate(pixels, self._black.shape[1:], mode="bilinear", antialias=True)
            output = self._network(pixel_values=self._black + pixels / 255 * self._range)
            # A classifier's checkpoint has no weights for the dense pooler of ViT, which would be random each time.
            is_dense = hasattr(getattr(self._network, "pooler", None), "dense")
            pooled = None if is_dense else getattr(output, "pooler_output", None)
            if pooled is None:
                states = output.last_hidden_state
                pooled = states.mean(dim=1 if states.ndim == 3 else (2, 3))
            pooled = self._projection(pooled) if self._projection else pooled
            return np.asarray(pooled.flatten(1).float().cpu().numpy())
