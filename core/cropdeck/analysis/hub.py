"""Find a transformers model, in a folder or on the Hugging Face hub, for embedding, detecting and following."""

import hashlib
import importlib.util
import os
import re
from pathlib import Path
from typing import Any

from cropdeck._util.access import check_allowed
from cropdeck._util.progress import Stage
from cropdeck.errors import CropdeckError

# Settings and safetensors only: a repository's code, and weights that are pickles, could run anything.
_FILES = ["config.json", "*processor_config.json", "model*.safetensors", "model.safetensors.index.json"]
_TOKENIZER_FILES = ["tokenizer*", "special_tokens_map.json", "vocab.*", "merges.txt", "spiece.model"]
_NO_MEMORY = re.compile(r"out of memory|can(no|')t allocate|failed to allocate|bad_alloc|ALLOC_FAILED", re.IGNORECASE)
LOCAL_ONLY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


class NotDownloadedError(CropdeckError):
    """A model on the hub was wanted without a download."""


def find_model(name: str, *, download: bool, with_text: bool = False) -> Path:
    """The folder of a model that is given by its folder or by its name on the Hugging Face hub."""
    if not all(map(importlib.util.find_spec, ("torch", "torchvision", "transformers"))):
        raise CropdeckError(
            "A model needs PyTorch and transformers. Add them with `pip install torch torchvision transformers timm`."
        )
    if (path := Path(name).expanduser()).exists() or path.is_absolute():
        check_allowed(path)
        if not (path / "config.json").is_file():
            raise CropdeckError(f"{path} is not a model's folder. Choose one with config.json and model.safetensors.")
        return path.resolve()
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
        folder = Path(config).parent if isinstance(config, str) else None
        if folder and (not with_text or _has_text(folder)) and (not download or _is_whole(folder)):
            return folder
        if download:
            Stage(f"Downloading {name}").advance(0)
            return Path(snapshot_download(name, allow_patterns=_FILES + _TOKENIZER_FILES * with_text))
    except CropdeckError:
        raise
    except Exception as error:  # The hub's client has many kinds.
        raise CropdeckError(f"The model {name} {_why_not_downloaded(name, error)}") from error
    raise NotDownloadedError(f"The model {name} is not on this machine.")


def _why_not_downloaded(name: str, error: Exception) -> str:
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    log_in = "log in with `hf auth login`, or set HF_TOKEN"
    refusals = [one for one in (error, error.__cause__) if isinstance(one, RepositoryNotFoundError)]
    if any(isinstance(one, GatedRepoError) for one in refusals):
        return f"is gated. Ask for access at https://huggingface.co/{name}, then {log_in}."
    if refusals:
        return f"is no folder, and the hub does not list it. Check the name. If the model is private, {log_in}."
    return f"is no folder, and cannot be downloaded ({first_line(error)}). Check the name and the network."


def load_network(loader: Any, folder: Path) -> tuple[Any, set[str]]:
    """The network in full precision, and the names of the weights that the folder lacks, which are random."""
    import torch
    from transformers.utils import logging

    logging.disable_progress_bar()
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # It would print the report, which the caller checks.
    try:
        network, report = loader.from_pretrained(
            folder, use_safetensors=True, output_loading_info=True, dtype=torch.float32, **LOCAL_ONLY
        )
    finally:
        logging.set_verbosity(verbosity)
    return network, set(report["missing_keys"])


def model_key(folder: Path) -> str:
    """Changes when the model is trained again or replaced."""
    files = sorted(file for pattern in _FILES for file in folder.glob(pattern))
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return f"model-{hashlib.sha256(os.fsencode(repr(stamps))).hexdigest()[:32]}"


def _is_whole(folder: Path) -> bool:
    """Whether a model in one file is fully downloaded. The hub's client checks other layouts."""
    return (folder / "model.safetensors").is_file() and (folder / "preprocessor_config.json").is_file()


def _has_text(folder: Path) -> bool:
    """A model that was downloaded for its image side has no tokenizer. A download that was stopped has no weights."""
    return (folder / "tokenizer_config.json").is_file() and any(folder.glob("model*.safetensors"))


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
