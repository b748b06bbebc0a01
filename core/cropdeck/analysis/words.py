"""A CLIP or SigLIP model, which embeds phrases in the same space as crops."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from cropdeck._util.vectors import Vectors, unit
from cropdeck.analysis.hub import LOCAL_ONLY, model_key
from cropdeck.analysis.model import ImageModel
from cropdeck.crop.settings import Fit
from cropdeck.errors import CropdeckError

OFFERED_MODEL, OFFERED_SIZE = "google/siglip2-base-patch16-224", "1.5 GB"
# A CPU takes several seconds over this many crops, which is how often results come and a cancel is noticed.
_AT_ONCE_ON_CPU = 16


class WordsModel(ImageModel):
    """It sees objects in their true shape, which words speak of, and without their neighbours."""

    _KIND, _EXAMPLE = "a CLIP or SigLIP model", OFFERED_MODEL
    fit: Fit = "letterbox"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.key, self.most_crops = f"{self.key}-{self.fit}", None if self.on_gpu else _AT_ONCE_ON_CPU

    def _keep(self, folder: Path, network: Any) -> None:
        from transformers import AutoTokenizer

        advice = f"Choose {self._KIND}, such as {self._EXAMPLE}."
        if not (hasattr(network, "text_model") and hasattr(network, "get_text_features")):
            raise CropdeckError(f"{folder} has no text side, so it cannot compare crops with words. {advice}")
        if not (folder / "tokenizer_config.json").is_file():  # Transformers would make up an empty one.
            raise CropdeckError(f"{folder} has no tokenizer, so it cannot read words. Save the model's there too.")
        self._whole, self._tokenizer = network, AutoTokenizer.from_pretrained(folder, **LOCAL_ONLY)
        self._length = int(network.config.text_config.max_position_embeddings)
        super()._keep(folder, network.to(self._device).eval())
        if not np.isfinite(self.embed(["a"])).all():
            raise CropdeckError(f"{folder} lacks weights of its text side, which would be random. {advice}")

    def embed(self, phrases: Sequence[str]) -> Vectors:
        """A unit vector for each."""
        import torch

        # SigLIP has seen only lower case, padded to the full length, and gives nonsense for anything else.
        lowered = [phrase.lower() for phrase in phrases]
        tokens = self._tokenizer(lowered, padding="max_length", max_length=self._length)
        for phrase, ids in zip(phrases, tokens["input_ids"], strict=True):
            if len(ids) > self._length:
                raise CropdeckError(f"“{phrase[:40]}…” is over the model's {self._length} tokens. Shorten it.")
        with self._explained(), torch.inference_mode():
            output = self._whole.get_text_features(**tokens.convert_to_tensors("pt").to(self._device))
        return unit(output.pooler_output.float().cpu().numpy())


def words_model(folder: Path) -> WordsModel:
    """The last one stays loaded, since loading takes far longer than a search."""
    return _loaded(folder, model_key(folder))


@lru_cache(maxsize=1)
def _loaded(folder: Path, _key: str) -> WordsModel:
    return WordsModel(folder)
