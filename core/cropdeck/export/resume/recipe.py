"""Everything that decides an export's bytes, so that a resume can tell whether it is the same export."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from cropdeck._util.atomic import text_written_whole
from cropdeck._util.options import Plain, as_typed
from cropdeck.boxes.attributes import attribute_columns
from cropdeck.boxes.groups import identities_of
from cropdeck.crop.select import usable_gpus
from cropdeck.errors import CropdeckError
from cropdeck.export.folder import recorded_recipe, work_file
from cropdeck.plan.candidates import BOX_COLUMNS
from cropdeck.plan.plan import Plan
from cropdeck.plan.settings import ExportSettings
from cropdeck.video import Video, fingerprint

_PACKAGES = ("cropdeck", "av", "nvidia-dali-cuda120", "nvidia-dali-cuda130", "opencv-python-headless", "simplejpeg")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What an export is made from. `boxes`, `classes` and `videos` are digests."""

    boxes: str
    classes: str
    videos: str
    settings: dict[str, Plain]
    on_gpu: bool
    versions: dict[str, str]
    earlier: str = ""

    @classmethod
    def of(cls, boxes: pd.DataFrame, plan: Plan, fingerprints: Mapping[int, str], out: Path) -> Self:
        kept = np.flatnonzero(~boxes["rejected"].to_numpy())
        kept = kept[np.argsort(boxes.index.to_numpy()[kept])]
        of_boxes = hashlib.sha256(boxes.index.to_numpy(np.int64)[kept].data)
        for name in BOX_COLUMNS:
            # Every NaN must hash alike, whatever its bits.
            of_boxes.update(np.nan_to_num(boxes[name].to_numpy(np.float64)[kept], nan=-np.pi).data)
        of_boxes.update(identities_of(boxes)[kept].data)
        for name in attribute_columns(boxes).values():
            values = pd.Categorical(boxes[name])
            of_boxes.update(_digest([name, *values.categories]).encode() + values.codes[kept].tobytes())
        videos = [
            (key, fingerprints[key], video.stem, video.fps, vars(plan.details[key]))
            for key, video in sorted(plan.videos.items())
        ]
        return cls(
            boxes=of_boxes.hexdigest()[:16],
            classes=_digest(sorted(plan.class_names.items())),
            videos=_digest(videos),
            settings=plan.settings.decisive() | {"classes": plan.settings.classes_text(plan.class_names)},
            on_gpu=_has_gpu(plan.settings),
            versions=_versions(),
            earlier=plan.earlier.digest_for(out) if plan.earlier else "",
        )

    def line(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    def note_start(self, out: Path) -> None:
        """For the time before the marker is written, in which pixels are measured."""
        with text_written_whole(work_file(out, "started")) as file:
            file.write(self.line())

    def can_continue(self, out: Path) -> bool:
        """Whether the files in `out` are this export's. If another export was begun there, resuming is refused."""
        started, recorded = work_file(out, "started"), recorded_recipe(out)
        if recorded == self.line():
            return True
        latest = started.read_text("utf-8", "replace") if started.is_file() else recorded
        if latest is None or latest == self.line():
            return False
        raise CropdeckError(
            f"Cannot resume the export in {out}: {'; '.join(self._changes(latest))}. "
            "Put that back, or export without resume to start again."
        )

    def _changes(self, line: str) -> list[str]:
        try:
            then = Recipe(**json.loads(line))
        except (TypeError, ValueError):
            return ["it does not say what it was made from"]
        kinds = {"boxes": "boxes", "classes": "class names", "videos": "videos"}
        changes = [f"the {noun} have changed" for name, noun in kinds.items() if vars(then)[name] != vars(self)[name]]
        if then.earlier != self.earlier:
            changes.append("the dataset to split like has changed")
        if then.on_gpu != self.on_gpu:
            changes.append(f"it was begun {'with' if then.on_gpu else 'without'} a GPU, which rounds differently")
        if "as_stored" not in then.settings:
            changes.append("it was begun by a release that did not tone-map, deinterlace or correct pixel shapes")
        earlier, now = then.settings | then.versions, self.settings | self.versions
        labels = {name: f'the setting "{option.label}"' for name, option in ExportSettings.options().items()}
        for name in earlier:
            if name in now and earlier[name] != now[name]:
                changes.append(f"{labels.get(name, name)} was {_shown(earlier[name])} and is now {_shown(now[name])}")
        return changes or ["other packages are installed"]


def fingerprints_of(videos: Mapping[int, Video]) -> dict[int, str]:
    """Empty for a video that cannot be read, which the plan reports."""
    fingerprints = dict.fromkeys(videos, "")
    for key, video in videos.items():
        with suppress(CropdeckError, OSError):
            fingerprints[key] = fingerprint(video.path, video.member)
    return fingerprints


def _has_gpu(settings: ExportSettings) -> bool:
    try:
        return settings.device != "cpu" and bool(usable_gpus())
    except CropdeckError:
        return False


def _shown(value: Plain) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return as_typed(value) or "not set"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:16]


def _versions() -> dict[str, str]:
    versions = {}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
