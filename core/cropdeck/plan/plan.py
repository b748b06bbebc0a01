"""Decide what an export holds: which boxes become samples, in which split and folder, and through which windows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.paths import printable
from cropdeck._util.wording import counted
from cropdeck.analysis.quality import measure_boxes
from cropdeck.boxes.table import NO_TRACK, ClassNames, corners_of
from cropdeck.crop import Windows, plan_windows
from cropdeck.errors import CropdeckError
from cropdeck.plan.candidates import as_shown, candidates, frame_sizes, pixel_aspects, with_pixels
from cropdeck.plan.clips import clip_windows, find_clips
from cropdeck.plan.inputs import ExportInput, VideoDetails
from cropdeck.plan.labels import (
    IDENTITY,
    NO_LABEL,
    VIDEO_LABEL,
    by_label,
    hidden_label_warnings,
    label_column,
    require_confirmed,
)
from cropdeck.plan.market import arrange_market
from cropdeck.plan.sample_names import class_folders, sample_names, track_folders
from cropdeck.plan.selection import Measure, select
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.splits.assign import assign_splits
from cropdeck.plan.splits.earlier import EarlierSplit, split_to_keep, with_earlier_shares
from cropdeck.plan.subjects import in_subject, missing_video_warnings
from cropdeck.video import Video

IGNORED = "in an ignored region"
EMPTY_FOLDERS = (
    "Some class folders are empty: every side has them all, so that loaders number the classes alike. "
    "Give torchvision's ImageFolder allow_empty=True."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """What an export holds. A sample is a crop or a clip; samples go by video, first frame and box id.

    `crops` is a box table with `video`, `identity`, `label`, `split` and `folder`, in which each sample has `length`
    rows in a run, and `windows` has the same rows. `label` is a key of `label_names`. `folder` is a category whose code
    is the number that a trainer gets. A layout with names of its own adds `path`. `dropped` counts by rule, and `notes`
    say what was decided for the user.
    """

    crops: pd.DataFrame
    windows: Windows
    videos: Mapping[int, Video]
    details: Mapping[int, VideoDetails]
    class_names: ClassNames
    label_names: ClassNames
    settings: ExportSettings
    earlier: EarlierSplit | None
    dropped: dict[str, int]
    notes: list[str]
    warnings: list[str]

    @property
    def length(self) -> int:
        return self.settings.clip_length or 1

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Each sample's first row of `crops`."""
        return self.crops.iloc[:: self.length]

    @cached_property
    def metadata_keys(self) -> list[str]:
        return list(dict.fromkeys(key for details in self.details.values() for key in details.metadata))

    @cached_property
    def longest_details(self) -> int:
        """About how many letters a sample's row spends on its video, at most."""
        return max(len(repr(details)) for details in self.details.values()) + 8 * len(self.metadata_keys)

    def boxes_of(self, samples: Ints) -> pd.DataFrame:
        """The boxes that the manifest lists for these samples."""
        return self.samples.iloc[samples]

    def left_out(self) -> pd.DataFrame | None:
        """The whole frames that are left out, if the samples are whole frames."""
        return None

    def grey(self, video: int) -> Ints:
        """The [n, 4] corners that are painted grey in a video's samples, in their pixels."""
        return np.zeros((0, 4), np.int64)

    def crop_rows(self, samples: Ints) -> Ints:
        """The rows of `crops` that these samples have."""
        return _rows_of(samples, self.length)

    def paths(self, samples: Ints) -> list[str]:
        """Where these samples lie: in the export's folder, or within their shards."""
        rows, suffix = self.samples.iloc[samples], self.settings.suffix
        if "path" in rows:
            return rows["path"].tolist()
        return sample_names(rows, self.videos, suffix, spaces=self.length == 1, in_shard=self.settings.is_sharded)


def measured_plan(inputs: ExportInput, settings: ExportSettings) -> Plan:
    """The plan with every rule applied. The videos are decoded to measure the boxes, if a rule needs their pixels."""
    measure = partial(measure_boxes, videos=as_shown(inputs.videos, settings), settings=settings)
    return plan_crops(inputs, settings, measure=measure)


def plan_crops(
    inputs: ExportInput, settings: ExportSettings, *, out: Path | None = None, measure: Measure | None = None
) -> Plan:
    """Filter, make clips, select, split. Without `measure` nothing is decoded, and the pixel rules are not applied.

    The plan is a copy, so later edits don't reach it. `out` is the folder that it is for, whose split may be kept.
    """
    boxes, videos, details, class_names = inputs.boxes, inputs.videos, inputs.details, inputs.class_names
    earlier = split_to_keep(inputs, settings, out)
    notes, settings = settings.split_notes(), with_earlier_shares(settings, earlier).resolved()
    if settings.clip_length and settings.every_nth:
        raise CropdeckError("Every Nth frame is for single crops. Thin clips with the clip stride or the clip step.")
    length = settings.clip_length or 1
    crops, label_names = candidates(inputs, settings)
    crops, dropped = _filtered(crops, inputs, settings)
    class_names = {class_id: printable(name) for class_id, name in class_names.items()}
    crops, problems = with_pixels(crops, videos, details)
    problems = [*inputs.warnings, *problems]
    hint = "" if problems else _nothing_left_hint(dropped, boxes, settings.label_by)
    problems += hidden_label_warnings(boxes, details, settings.label_by)

    def require_some(table: pd.DataFrame, hint: str) -> None:
        if table.empty:
            raise CropdeckError(" ".join(["There is nothing to export.", *problems, hint]).strip())

    require_some(crops, hint)
    if settings.clip_length or settings.layout == "tracks":
        is_tracked = crops["track"] != NO_TRACK
        crops, dropped["no track"] = crops[is_tracked], dropped.get("no track", 0) + int((~is_tracked).sum())
        require_some(crops, "Clips and track folders need tracks, and no box has one. Link the boxes into tracks.")
    judged = crops
    if settings.clip_length:
        clips = find_clips(crops, length, settings)
        crops, dropped = clips.crops, dropped | clips.dropped
        require_some(crops, "No track lasts for a whole clip. Lower the clip length or step, or allow a longer gap.")
        judged = crops.iloc[length // 2 :: length].reset_index(drop=True)

    judged = by_label(judged)
    selection = select(judged, settings, measure)
    dropped |= {f"{rule} (clips)" if settings.clip_length else rule: n for rule, n in selection.dropped.items()}
    require_some(selection.boxes, "The selection rules drop everything. Loosen them.")
    # Which samples the pixel rules keep is known only once the export has begun.
    require_confirmed(boxes, judged if settings.needs_pixels else selection.boxes, settings.label_by)
    chosen = np.flatnonzero(judged.index.isin(selection.boxes.index))
    rows = _rows_of(chosen, length)
    crops = crops.iloc[rows]
    alike = inputs.questions().alike if settings.groups_look_alikes else None
    if settings.layout == "market1501":
        splits, paths, persons, market_notes, split_warnings = arrange_market(crops, videos, settings, earlier, alike)
        crops, notes = crops.assign(path=paths, label=persons), [*market_notes, *notes]
        label_names = {person: f"{person:04}" for person in np.unique(persons).tolist()}
    else:
        # An identity stays on one side, so balancing identities as classes would send them all to train.
        to_split = judged.iloc[chosen].assign(class_id=0) if settings.label_by == IDENTITY else judged.iloc[chosen]
        own = inputs.own_sides(settings)
        splits, split_warnings = assign_splits(
            to_split, videos, label_names, settings, own=own, earlier=earlier, alike=alike
        )
        notes = [*notes, *own.notes(settings.split)]
    videos = as_shown(videos, settings)
    frame_wh, aspects = frame_sizes(crops, videos), pixel_aspects(crops, videos)
    if settings.clip_length:
        windows = clip_windows(clips.steady[rows], frame_wh, length, settings, aspects)
    else:
        windows = plan_windows(corners_of(crops), frame_wh, settings, aspects)

    # DALI's list of clips cannot hold a path with a space.
    names = class_folders(crops["label"].unique().tolist(), label_names, spaces=not settings.clip_length)
    folders = track_folders(crops, videos) if settings.layout == "tracks" else crops["label"].map(names)
    crops = crops.assign(split=pd.Categorical(splits).repeat(length), folder=pd.Categorical(folders))
    problems += _video_warnings(inputs, crops.iloc[::length], settings)
    if not all(video.image_names for video in videos.values()):  # Photos are not meant to have tracks.
        problems += selection.warnings
    return Plan(
        crops=crops,
        windows=windows,
        videos=dict(videos),
        details=details,
        class_names=class_names,
        label_names=label_names,
        settings=settings,
        earlier=earlier,
        dropped={rule: count for rule, count in dropped.items() if count},
        notes=notes,
        warnings=[*inputs.idle_settings, *problems, *split_warnings, *empty_folder_warnings(crops, settings)],
    )


def empty_folder_warnings(samples: pd.DataFrame, settings: ExportSettings) -> list[str]:
    """The advice that a dataset needs if a class has a folder and no sample on some side."""
    if not (settings.has_class_folders and settings.split):
        return []
    if samples.groupby(["split", "folder"], observed=False).size().all():
        return []
    return [EMPTY_FOLDERS]


def _video_warnings(inputs: ExportInput, samples: pd.DataFrame, settings: ExportSettings) -> list[str]:
    """Where each video is an example, say which are missing, and which lie on two sides."""
    by_video = label_column(inputs.boxes, settings.label_by) == VIDEO_LABEL
    if not (by_video or settings.subject):
        return []
    needs_track = bool(settings.subject or settings.clip_length or settings.layout == "tracks")
    warnings = missing_video_warnings(inputs, samples, needs_label=by_video, needs_track=needs_track)
    if by_video and (divided := int((samples.groupby("video")["split"].nunique() > 1).sum())):
        warnings.append(
            f"The split has {counted(divided, 'video')} on more than one side, so a model can learn the labels from "
            "the backgrounds. Split by video, or take one subject from each."
        )
    return warnings


def _rows_of(samples: Ints, length: int) -> Ints:
    return (np.asarray(samples, np.int64)[:, None] * length + np.arange(length)).ravel()


def _filtered(
    boxes: pd.DataFrame, inputs: ExportInput, settings: ExportSettings
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The boxes that pass, belong to a subject and have a label. A box counts for the first rule that it fails."""
    failures = settings.failures(boxes.__getitem__, inputs.class_names)
    rules = {IGNORED: inputs.regions.hold(boxes)} if inputs.regions else {}
    rules |= {f"filter: {name}": fails for name, fails in failures.items()}
    if settings.subject:
        shown, is_other = np.ones(len(boxes), np.bool_), np.ones(len(boxes), np.bool_)
        for fails in rules.values():
            shown &= ~fails
        sizes = {key: (video.width, video.height) for key, video in inputs.videos.items()}
        is_other[shown] = ~in_subject(boxes[shown], sizes, settings.subject)
        rules |= {"no track": boxes["track"].to_numpy() == NO_TRACK, "not the video's subject": is_other}
    if settings.label_by:
        rules[f"no {settings.label_by}"] = boxes["label"].to_numpy() == NO_LABEL
    passes, dropped = np.ones(len(boxes), np.bool_), {}
    for rule, fails in rules.items():
        dropped[rule] = int((passes & fails).sum())
        passes &= ~fails
    return boxes[passes], dropped


def _nothing_left_hint(dropped: dict[str, int], boxes: pd.DataFrame, label_by: str | None) -> str:
    if dropped.get(f"no {label_by}"):
        if label_column(boxes, label_by) == VIDEO_LABEL:
            return "No video with boxes to export has a label. Open a folder of class folders, or a file list."
        hint = "Link the boxes into tracks." if label_by == IDENTITY else "Set it for some."
        which = " that passes the filter" if len(dropped.keys() - {IGNORED}) > 1 else ""
        return f"No box{which} has a value for {label_by}. {hint}"
    if dropped.get("no track"):
        return "A subject is a track, and no box has one. Clean up links boxes into tracks."
    if dropped.get(IGNORED) == len(boxes) > 0:
        return "Every box lies in an ignored region. Remove one."
    return "Loosen the filter." if any(dropped.values()) else "Load, detect or draw some boxes."
