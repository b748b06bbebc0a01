"""What detectors have found, kept in the cache so that a run that was cancelled or killed goes on where it was.

As with vectors, each part is one file that is written whole and never changed.
"""

import json
import secrets
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from cropdeck._util.atomic import written_whole
from cropdeck.analysis.detect.run import Detections
from cropdeck.project.storage.cache import cache_folder, cached_files, read_cached

FOLDER = "detections"


def load_detections(keys: Mapping[int, str]) -> dict[int, list[Detections]]:
    """The parts under each video's key. A damaged file is deleted."""
    names = defaultdict(list)
    for name in cached_files(FOLDER):
        names[name.partition("-")[0]].append(name)
    return {
        video: [part for name in names[key] if (part := read_cached(cache_folder(FOLDER) / name, _detections))]
        for video, key in keys.items()
    }


def save_detections(key: str, part: Detections) -> None:
    (folder := cache_folder(FOLDER)).mkdir(mode=0o700, parents=True, exist_ok=True)
    with written_whole(folder / f"{key}-{secrets.token_hex(8)}.npz") as file:
        np.savez_compressed(
            file,
            frames=part.frames,
            boxes=part.boxes,
            names=json.dumps(list(part.names.items())),
            full_frames=part.full_frames,
            own_confidence=part.own_confidence,
        )


def _detections(saved: Mapping[str, Any]) -> Detections:
    return Detections(
        saved["frames"],
        saved["boxes"],
        dict(json.loads(str(saved["names"]))),
        full_frames=tuple(saved["full_frames"].tolist()),
        own_confidence=float(saved["own_confidence"]),
    )
