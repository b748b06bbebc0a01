"""What lets an interrupted export go on: its recipe, the ledger of its samples, and its boxes' measures."""

import dataclasses
import hashlib
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from cropdeck._util.arrays import Ints
from cropdeck._util.atomic import text_written_whole, written_whole
from cropdeck._util.options import Plain, as_typed
from cropdeck._util.progress import Stage
from cropdeck.analysis.quality import measure_boxes
from cropdeck.boxes.attributes import attribute_columns
from cropdeck.boxes.groups import identities_of
from cropdeck.crop.select import usable_gpus
from cropdeck.errors import CropdeckError
from cropdeck.export.folder import recorded_recipe, work_file, work_files
from cropdeck.export.metadata.manifest import in_portions
from cropdeck.export.sink import LOG_ENTRY
from cropdeck.export.spools import Spools
from cropdeck.plan.candidates import BOX_COLUMNS
from cropdeck.plan.frames import FramePlan
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.plan import Plan
from cropdeck.plan.settings import ExportSettings
from cropdeck.video import Video

_PACKAGES = (
    "cropdeck",
    "av",
    "deflate",
    "nvidia-dali-cuda120",
    "nvidia-dali-cuda130",
    "opencv-python-headless",
    "simplejpeg",
)

# Boxes are measured and cached in parts of this size. A kill loses one, and smaller ones would start workers too often.
BOXES_AT_ONCE = 100_000


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Everything that decides an export's bytes. `boxes`, `classes` and `videos` are digests."""

    boxes: str
    classes: str
    videos: str
    settings: dict[str, Plain]
    on_gpu: bool
    versions: dict[str, str]
    earlier: str = ""
    questions: str = ""
    regions: str = ""

    @classmethod
    def of(cls, inputs: ExportInput, plan: Plan, fingerprints: Mapping[int, str], out: Path) -> Self:
        boxes = inputs.boxes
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
        if plan.settings.unit == "frame":
            of_boxes.update(_digest([one.tolist() for one in (inputs.checked, inputs.false_alarms)]).encode())
        videos = [
            (key, fingerprints[key], video.stem, video.fps, vars(plan.details[key]))
            for key, video in sorted(plan.videos.items())
        ]
        regions = sorted((key, layout) for key, layout in inputs.regions.by_video.items() if key in plan.videos)
        own = {key: sides.tolist() for key, sides in inputs.own_sides(plan.settings).by_video.items()}
        numbered = [plan.classes.listed()] if isinstance(plan, FramePlan) else []
        return cls(
            boxes=of_boxes.hexdigest()[:16],
            classes=_digest([*sorted(plan.class_names.items()), *numbered]),
            videos=_digest([*videos, *sorted(own.items())]),
            settings=plan.settings.decisive() | {"classes": plan.settings.classes_text(plan.class_names)},
            on_gpu=_has_gpu(plan.settings),
            versions=_versions(),
            earlier=plan.earlier.digest_for(out) if plan.earlier else "",
            questions=_questions_digest(inputs, plan),
            regions=_digest(regions) if regions else "",
        )

    def line(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    def note_start(self, out: Path) -> None:
        """Record the recipe before the boxes are measured, since the marker is written only afterwards."""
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
        kinds = {"boxes": "boxes", "classes": "class names", "videos": "videos", "regions": "ignored regions"}
        changes = [f"the {noun} have changed" for name, noun in kinds.items() if vars(then)[name] != vars(self)[name]]
        if then.earlier != self.earlier:
            changes.append("the dataset to split like has changed")
        if then.questions != self.questions and not changes and then.settings == self.settings:
            changes.append("the open questions have changed")
        if then.on_gpu != self.on_gpu:
            changes.append(f"it was begun {'with' if then.on_gpu else 'without'} a GPU, which rounds differently")
        earlier, now = then.settings | then.versions, self.settings | self.versions
        labels = {name: f'the setting "{option.label}"' for name, option in ExportSettings.options().items()}
        for name in earlier:
            if name in now and earlier[name] != now[name]:
                changes.append(f"{labels.get(name, name)} was {_shown(earlier[name])} and is now {_shown(now[name])}")
        return changes or ["another release began it, or other packages are installed"]


def _questions_digest(inputs: ExportInput, plan: Plan) -> str:
    """An answer or an analysis can change the samples and their sides, though no box changes."""
    parts: list[object] = []
    if plan.settings.drop_doubtful or plan.settings.groups_look_alikes:
        found = inputs.questions()
        parts += [found.doubts.index.tolist(), found.doubts.round(3).tolist(), found.alike.tolist()]
    if isinstance(plan, FramePlan):
        chosen = np.concatenate([plan.samples["video"], plan.samples["frame"], plan.boxes.index], dtype=np.int64)
        parts.append(hashlib.sha256(chosen.data).hexdigest())
    return _digest(parts) if parts else ""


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


class Ledger:
    """The size, checksum and place of each sample that has been made, read from the tasks' logs.

    Each task has a numbered log, with a record for each sample. A sample's bytes go to its own file or, for shards, to
    the task's spool. A resume takes a sample only if its bytes match its record, so a kill may come at any time.
    """

    def __init__(self, out: Path, plan: Plan, *, resume: bool) -> None:
        """With `resume`, it takes in what earlier runs have left in `out`."""
        self._out, self._plan, self.spools = out, plan, Spools(out)
        self.sizes, self.checksums, self._offsets, self._logs = np.zeros((4, len(plan.samples)), np.int64)
        self.next_log = 0
        if resume:
            self.catch_up()
        for samples in in_portions(plan, self.made()):
            self.sizes[samples[np.logical_not(self._are_sound(samples))]] = 0

    def made(self) -> Ints:
        return np.flatnonzero(self.sizes)

    def missing(self) -> Ints:
        return np.flatnonzero(self.sizes == 0)

    def catch_up(self) -> None:
        """Read the logs that were begun since the last call."""
        numbers = (path.suffixes[-2][1:] for path in work_files(self._out, "log") if len(path.suffixes) > 1)
        for number in sorted(int(text) for text in numbers if text.isdecimal() and int(text) >= self.next_log):
            data = work_file(self._out, f"{number}.log").read_bytes()
            records = np.frombuffer(data, LOG_ENTRY, len(data) // LOG_ENTRY.itemsize)
            sound = (records["sample"] >= 0) & (records["sample"] < len(self.sizes)) & (records["size"] > 0)
            if self._plan.settings.is_sharded:
                sound &= records["offset"] + records["size"] <= _size_of(work_file(self._out, f"{number}.spool"))
            samples = records["sample"][sound]
            self.sizes[samples], self._offsets[samples] = records["size"][sound], records["offset"][sound]
            self.checksums[samples] = records["checksum"][sound]
            self._logs[samples], self.next_log = number, number + 1

    def read(self, samples: Ints) -> Iterator[bytes]:
        """The bytes of each of these samples, which have been made."""
        if self._plan.settings.is_sharded:
            portions = self.spools.portions(samples, self.sizes[samples])
            return (data.to_numpy().tobytes() for some in portions for data in self.spooled(some))
        return ((self._out / path).read_bytes() for path in self._plan.paths(samples))

    def spooled(self, samples: Ints) -> list[Any]:
        """The bytes of one of `spools.portions`, as Arrow arrays that are not read until they are used."""
        spools = self.spools.mapped(self._logs[samples].tolist())
        return list(map(pa.Array.slice, spools, self._offsets[samples].tolist(), self.sizes[samples].tolist()))

    def _are_sound(self, samples: Ints) -> list[bool]:
        if self._plan.settings.is_sharded:
            return list(self.checksums[samples] == list(map(zlib.crc32, self.read(samples))))
        return list(map(self._is_sound_file, samples.tolist(), self._plan.paths(samples)))

    def _is_sound_file(self, sample: int, path: str) -> bool:
        with suppress(OSError):
            if _size_of(self._out / path) == self.sizes[sample]:
                return bool(zlib.crc32((self._out / path).read_bytes()) == self.checksums[sample])
        return False


def _size_of(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0


def cached_measures(
    boxes: pd.DataFrame, *, out: Path, recipe: Recipe, videos: Mapping[int, Video], settings: ExportSettings
) -> pd.DataFrame:
    """As `measure_boxes`, a part at a time."""
    stage, parts = Stage("Measuring", len(boxes), "box"), []
    for start in range(0, len(boxes), BOXES_AT_ONCE):
        part = boxes.iloc[start : start + BOXES_AT_ONCE]
        name = hashlib.sha256(recipe.line().encode() + part.index.to_numpy().tobytes()).hexdigest()[:16]
        path = work_file(out, f"{name}.measures")
        if settings.resume and path.is_file():
            parts.append(pd.read_parquet(path))
            stage.advance(len(part))
        else:
            parts.append(measure_boxes(part, videos, settings, stage))
            with written_whole(path) as file:
                file.write(parts[-1].to_parquet())
    return pd.concat(parts)
