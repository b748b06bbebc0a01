"""The settings of an export: which boxes, how they are cut, and how crops become files."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from cropdeck._util.names import composed
from cropdeck._util.notices import Notice, warning
from cropdeck._util.options import Plain, Settings, setting
from cropdeck.boxes.filter import BoxFilter
from cropdeck.crop import ImageFormat
from cropdeck.crop.settings import AS_STORED_HELP
from cropdeck.engine.settings import EngineSettings
from cropdeck.plan.clips import ClipSettings
from cropdeck.plan.labels import IDENTITY
from cropdeck.plan.selection import SelectionSettings
from cropdeck.plan.splits.settings import SplitSettings, show_split

DatasetLayout = Literal["classes", "tracks", "webdataset", "yolo", "coco", "market1501"]
Unit = Literal["crop", "clip", "frame"]
FRAME_LAYOUTS = ("yolo", "coco")

# These layouts are of no use without two sides.
_DEFAULT_SPLITS = {**dict.fromkeys(FRAME_LAYOUTS, (80.0, 20.0, 0.0)), "market1501": (50.0, 0.0, 50.0)}
_NOT_FOR_FRAMES = [
    *ClipSettings.options(),
    *(name for name in SelectionSettings.options() if name != "every_nth"),
    "group_look_alikes",
]
_NOT_FOR_LAYOUT = {
    **dict.fromkeys(FRAME_LAYOUTS, _NOT_FOR_FRAMES),
    "market1501": ["clip_length", "format", "label_by", "split_by", "split_seconds", "mix_sides"],
}


@dataclass(frozen=True, kw_only=True)
class FileSettings(Settings, group="Files"):
    layout: DatasetLayout = setting(
        "classes",
        "Layout",
        "A folder for each class or track, WebDataset shards, whole frames for YOLO or as COCO, or Market-1501.",
    )
    label_by: str | None = setting(
        None,
        "Label by",
        "Make folders and labels from this attribute, from identity or from video_label, in place of the class.",
        parse=lambda name: None if name == "class" else composed(str(name)),
    )
    only_checked: bool = setting(False, "Only checked frames", "Of whole frames, export only the checked ones.")
    format: ImageFormat = setting("jpg", "Format", "jpg is small and fast; png is lossless.")
    quality: int = setting(95, "Quality", "JPEG or MP4 quality.", minimum=1, maximum=100)
    as_stored: bool = setting(False, "As stored", AS_STORED_HELP)
    shard_size: int = setting(1000, "Shard size", "The most samples in a WebDataset shard.", minimum=1, maximum=100_000)
    max_gb: float = setting(500.0, "Size limit (GB)", "Refuse an export that is estimated to be larger.", minimum=0)
    resume: bool = setting(False, "Resume", "Finish the export that was cancelled or failed in this folder.")
    overwrite: bool = setting(
        False, "Overwrite", "Replace an earlier export even if its files were edited, moved or deleted since."
    )


@dataclass(frozen=True, kw_only=True)
class ExportSettings(EngineSettings, FileSettings, ClipSettings, SplitSettings, SelectionSettings, BoxFilter):
    @property
    def unit(self) -> Unit:
        """What one sample is."""
        if self.layout in FRAME_LAYOUTS:
            return "frame"
        # Not from `resolved`, which makes new settings, and a loader's ask for their unit while they are made.
        return "crop" if self.clip_length is None or "clip_length" in _NOT_FOR_LAYOUT.get(self.layout, ()) else "clip"

    @property
    def suffix(self) -> str:
        """How a sample's file name ends."""
        return self.format if self.clip_length is None else self.clip_format

    @property
    def is_sharded(self) -> bool:
        return self.layout == "webdataset"

    @property
    def has_class_folders(self) -> bool:
        return self.layout == "classes"

    @property
    def is_split(self) -> bool:
        return self.resolved().split is not None or self.split_like is not None

    @property
    def groups_look_alikes(self) -> bool:
        return self.group_look_alikes and "group_look_alikes" not in self.unused()

    def resolved(self) -> Self:
        """The settings as the layout takes them: with the split that it needs, and without what it has no use for."""
        if self.layout not in _NOT_FOR_LAYOUT:
            return replace(self, split_by="video") if self.subject else self
        defaults = ExportSettings(label_by=IDENTITY, split=_DEFAULT_SPLITS[self.layout])
        unset = {name: getattr(defaults, name) for name in _NOT_FOR_LAYOUT[self.layout]}
        return replace(self, **unset, split=self.split or defaults.split)

    def split_notes(self) -> list[str]:
        """A note on the consequences, if no split was given."""
        if self.split is not None or self.split_like is not None:
            return []
        if split := _DEFAULT_SPLITS.get(self.layout):
            return [f"No split was given, and the {self.layout} layout needs one, so it is {show_split(split)}."]
        if self.layout == "classes" and self.unit == "crop":
            return ["There is no split. Ultralytics would split these folders at random, so that tracks leak into val."]
        return []

    def unused(self) -> dict[str, str]:
        """The settings that the others leave without effect, each with words that follow "has no effect"."""
        for_layout = dict.fromkeys(_NOT_FOR_LAYOUT.get(self.layout, ()), f"in the {self.layout} layout")
        if self.resolved().subject and self.split_by != "video":
            for_layout.setdefault("split_by", "with a subject, which is always split by video")
        return self.resolved()._unused() | for_layout

    def _unused(self) -> dict[str, str]:
        clip_settings = [name for name in self.options() if name.startswith("clip_") and name != "clip_length"]
        rules = [
            (self.size == "native", ["fit"], "at native size"),
            (self.size != "native" and self.fit == "window", ["pad"], "when the fit is window"),
            (not self.drop_blurred, ["blur_threshold"], "unless blurred boxes are dropped"),
            (not self.drop_duplicates, ["duplicate_threshold"], "unless near-duplicates are dropped"),
            (not self.is_split, ["split_by", "split_seconds", "new_split", "mix_sides"], "without a split"),
            (not self.is_split or self.split_by == "video", ["group_look_alikes"], "without a split by track"),
            (not self.drops_imperfect, ["min_per_object"], "unless covered or doubtful boxes are dropped"),
            (not self.is_split and not self.is_sharded, ["seed"], "without a split or shards"),
            (self.clip_length is None, clip_settings, "without a clip length"),
            (self.clip_length is not None, ["format"], "on clips, which have a clip format"),
            (self.unit != "frame", ["only_checked"], "unless the layout has whole frames"),
            (self.unit == "frame" and self.only_checked, ["every_nth"], "on checked frames, which are all exported"),
            (not self.is_sharded, ["shard_size"], "unless the layout is webdataset"),
            (self.suffix in ("png", "npy"), ["quality"], f"on {self.suffix}, which is lossless"),
        ]
        return {name: why for applies, names, why in rules if applies for name in names}

    def ignored(self, given: Iterable[str]) -> list[Notice]:
        """A warning for each of the settings that a caller has `given`, by name, and that has no effect."""
        unused = self.unused()
        return [warning("ignored_setting", f"{name} has no effect {unused[name]}.") for name in given if name in unused]

    def decisive(self) -> dict[str, Plain]:
        """The settings that affect the files. Device and decoder are among them, since a GPU rounds differently.

        They are written into the dataset, so a folder is given by its name alone.
        """
        idle = {"resume", "overwrite", "max_gb", "workers", "ray", *self.unused()}
        plain = self.plain() | {"split_like": self.split_like and Path(self.split_like).name}
        return {name: value for name, value in plain.items() if name not in idle}
