"""Decide what a detection dataset holds: whole frames, and only those on which every wanted object has a label.

A detector learns that whatever has no label is background, so a frame is written with all its objects or not at all.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck._util.paths import printable
from cropdeck._util.pixels import stretch_of
from cropdeck._util.wording import counted
from cropdeck.boxes.groups import picture_keys, pictures_at, places_in_runs
from cropdeck.boxes.regions import Regions
from cropdeck.boxes.table import FROM_DETECTOR, NO_CLASS, NO_IDENTITY, NO_TRACK, XYXY, ClassNames, Origin, corners_of
from cropdeck.crop.windows import whole_frame_windows
from cropdeck.errors import CropdeckError
from cropdeck.plan.candidates import as_shown, candidates, frame_sizes, pixel_aspects, rows_by_video, with_pixels
from cropdeck.plan.class_list import ClassList, list_classes
from cropdeck.plan.inputs import ExportInput, still_checked
from cropdeck.plan.labels import NO_LABEL, by_label, hidden_label_warnings, require_confirmed
from cropdeck.plan.plan import Plan, plan_crops
from cropdeck.plan.sample_names import frame_names
from cropdeck.plan.selection import select
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.splits.assign import BACKGROUND, assign_splits
from cropdeck.plan.splits.earlier import split_to_keep, with_earlier_shares
from cropdeck.plan.splits.own import MIX_HINT
from cropdeck.plan.splits.settings import show_split
from cropdeck.video import Video

YOLO_BOX = ["centre_x", "centre_y", "width", "height"]
DECIMALS = 6
_NO_BOX = "frames with no box to label"
_HINT = (
    "To get them back, check them, answer the questions, fill the tracks' gaps or split the tracks there, label or "
    "reject the boxes in question, or loosen the filter. A class that is left out costs no frames."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class FramePlan(Plan):
    """A sample is a whole frame, and `crops` has only its `video`, `frame`, `split`, `folder` and `path`.

    `boxes` are the frames' labels, in order: a box table with `sample`, YOLO_BOX in shares of the picture, and
    the `number` that the label has among the `classes`. A sample may have no box. `dropped` counts frames.
    `faults` has, by `picture_keys`, why each frame that was considered is not complete, or nothing if it is.
    """

    boxes: pd.DataFrame
    classes: ClassList
    faults: "pd.Series[str]"
    regions: Regions

    @property
    def empty_samples(self) -> Ints:
        return np.setdiff1d(np.arange(len(self.crops)), self.boxes["sample"].unique())

    def left_out(self) -> pd.DataFrame:
        """The `video`, `frame` and `reason` of the frames that may lack a label. The reasons are keys of `dropped`."""
        reasons = self.faults.dropna().cat.add_categories(_NO_BOX)
        if _NO_BOX in self.dropped:
            of_video = [
                {"video": np.array(key), "frame": np.arange(one.frame_count)} for key, one in self.videos.items()
            ]
            bare = np.setdiff1d(
                np.concatenate(list(map(picture_keys, of_video))), self.faults.index, assume_unique=True
            )
            reasons = pd.concat([reasons, pd.Series(_NO_BOX, bare, reasons.dtype)]).sort_index()
        return pictures_at(reasons.index.to_numpy()).assign(reason=reasons.array)

    def grey(self, video: int) -> Ints:
        corners = self.regions.of(video) * np.tile(stretch_of(self.videos[video].pixel_aspect), 2)
        return np.hstack([np.floor(corners[:, :2]), np.ceil(corners[:, 2:])]).astype(np.int64)

    def boxes_of(self, samples: Ints) -> pd.DataFrame:
        return self.boxes[self.boxes["sample"].isin(samples)]


def plan_export(inputs: ExportInput, settings: ExportSettings, out: Path | None = None) -> Plan:
    """The plan for any layout, before the pixel rules. `out` is the folder that it is for, whose split may be kept."""
    return _plan_frames(inputs, settings, out) if settings.unit == "frame" else plan_crops(inputs, settings, out=out)


def _plan_frames(inputs: ExportInput, settings: ExportSettings, out: Path | None) -> FramePlan:
    """Find the frames that are labelled in full, thin them, and split them by video or by blocks of time."""
    boxes, videos, details, class_names = inputs.boxes, inputs.videos, inputs.details, inputs.class_names
    earlier = split_to_keep(inputs, settings, out)
    notes, settings = settings.split_notes(), with_earlier_shares(settings, earlier).resolved()
    own = inputs.own_sides(settings)
    notes = own.notes(settings.split) or notes
    kept, label_names = candidates(inputs, settings)
    if has_no_classes := settings.label_by is None and (kept["class_id"] == NO_CLASS).all():
        label_names = {NO_CLASS: "object"}
        notes.append('No box has a class, so all are labelled "object".')
    is_ignored = inputs.regions.hold(kept)
    kept["wanted"] = _is_wanted(kept, class_names, settings) & ~is_ignored
    if inputs.regions.by_video.keys() & videos.keys():
        notes.append(f"Ignored regions are grey. Boxes left out in them: {is_ignored.sum():,}.")
    wanted, problems = with_pixels(kept[kept["wanted"]], videos, details)
    problems = [*inputs.warnings, *problems, *hidden_label_warnings(boxes, details, settings.label_by)]

    wanted, judged = _judged_frames(inputs, settings, kept, wanted, needs_labels=not has_no_classes)
    problems += _lapsed_checks(inputs, judged)
    frames, dropped = _chosen_frames(judged, sum(video.frame_count for video in videos.values()), settings)
    labels = _with_shapes(wanted[np.isin(picture_keys(wanted), frames.index)], videos)
    if labels.empty:
        raise _no_complete_frame(judged, settings, problems, all_ignored=bool(len(kept) and is_ignored.all()))
    problems += _incomplete_frames(inputs, judged)
    require_confirmed(boxes, labels, settings.label_by)
    samples = np.searchsorted(frames.index, picture_keys(labels))
    classes = list_classes(inputs, labels, label_names, settings, earlier)
    labels = labels.assign(sample=samples, number=classes.numbers_of(labels["label"]))
    frames = frames.reset_index(drop=True)
    rows, frame_of_row = _rows_to_split(frames, labels)
    splits, split_warnings = assign_splits(rows, videos, label_names, settings, by_frame=True, own=own, earlier=earlier)
    frames["split"] = pd.Categorical(splits.groupby(frame_of_row).first())
    labels["split"] = frames["split"].array[samples]
    _require_train_and_val(frames, settings, problems, is_kept=earlier is not None, has_own=bool(own.by_video))
    if empty := len(rows) - len(labels):
        notes.insert(0, f"Empty frames, which teach the background: {empty:,}.")
    if settings.layout == "coco" and not (frames["split"] == "test").any():
        notes.append("There are no test frames. RF-DETR needs some, so the file in test/ lists the val frames.")
    videos = as_shown(videos, settings)
    return FramePlan(
        crops=frames.assign(folder=frames["split"], path=frame_names(frames, videos, settings.suffix, settings.layout)),
        windows=whole_frame_windows(frame_sizes(frames, videos), pixel_aspects(frames, videos)),
        boxes=labels,
        faults=judged["fault"],
        regions=inputs.regions,
        classes=classes,
        videos=dict(videos),
        details=details,
        class_names={class_id: printable(name) for class_id, name in class_names.items()},
        label_names=label_names,
        settings=settings,
        earlier=earlier,
        dropped=dropped,
        notes=[f"The frames have {counted(len(labels), 'box')}, and the classes count boxes.", *notes, *classes.notes],
        warnings=[*inputs.idle_settings, *problems, *split_warnings],
    )


def _judged_frames(
    inputs: ExportInput, settings: ExportSettings, kept: pd.DataFrame, wanted: pd.DataFrame, *, needs_labels: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The boxes that count, and by `picture_keys` the frames that have one, had a false alarm or are checked.

    A frame has `video`, `frame`, `checked`, its first `fault` if it is not complete, and for thinning an `origin`.
    """
    failures = settings.failures(wanted.__getitem__, inputs.class_names)
    failures.pop("classes", None)
    keys = picture_keys(wanted)
    is_hidden, is_vouched = np.zeros(len(keys), np.bool_), wanted.index.isin(inputs.vouched)
    for fails in failures.values():
        is_hidden |= fails
    is_unseen = ~is_hidden & ~is_vouched & (wanted["origin"].to_numpy() == Origin.DETECTED)
    choice = settings.class_choice(inputs.class_names)
    is_unseen &= np.isin(wanted["class_id"].to_numpy(), list(choice.ids), invert=not choice.only)
    checked = still_checked(inputs.checked, inputs.unseen_classes, choice, keys[is_unseen])
    # Whoever checked a frame found it complete without the boxes that were hidden then, and only with the others.
    counts = np.where(np.isin(keys, checked), ~is_hidden | is_vouched, not settings.only_checked)
    wanted, keys = wanted[counts], keys[counts]
    others = checked if settings.only_checked else np.union1d(checked, inputs.false_alarms)
    known = np.union1d(pd.unique(keys), others[pictures_at(others)["video"].isin(list(inputs.videos))])
    frames, at = pictures_at(known).set_axis(known), np.searchsorted(known, keys)
    is_checked = np.isin(known, checked)

    def with_any(boxes: Mask) -> Mask:
        return np.bincount(at[boxes], minlength=len(known)) > 0

    had_alarm, (in_gap, skipped) = np.isin(known, inputs.false_alarms), _lacking_boxes(kept, frames, inputs.regions)
    doubts = {f"frames with a box that {name} hides": with_any(fails[counts]) for name, fails in failures.items()}
    doubts |= {"frames in a gap of a track": in_gap, "frames between strided labels": skipped & ~had_alarm}
    if not settings.only_checked:
        doubts["frames on which an object may be missed"] = np.isin(known, inputs.missed())
    unlabelled = with_any((wanted["label"].to_numpy() == NO_LABEL) & needs_labels)
    faults = {f"frames with a box that has no {settings.label_by or 'class'}": unlabelled}
    faults |= {rule: applies & ~is_checked for rule, applies in doubts.items()}
    first = np.select(list(faults.values()), list(range(len(faults))), -1)
    was_seen = had_alarm | with_any(wanted["origin"].isin(FROM_DETECTOR).to_numpy())
    return wanted, frames.assign(
        checked=is_checked,
        fault=pd.Categorical.from_codes(first, pd.Index(list(faults))),
        origin=np.where(was_seen, Origin.DETECTED, Origin.DRAWN),
    )


def _chosen_frames(judged: pd.DataFrame, total: int, settings: ExportSettings) -> tuple[pd.DataFrame, dict[str, int]]:
    """The complete frames that are checked or survive the thinning, and why the rest of `total` frames are dropped."""
    dropped = {str(rule): int(count) for rule, count in judged["fault"].value_counts(sort=False).items()}
    complete = judged[judged["fault"].isna()]
    is_chosen = complete["checked"]
    if settings.only_checked:
        dropped["frames that are not checked"] = total - len(judged)
    else:
        is_chosen = is_chosen | complete.index.isin(select(complete.assign(track=NO_TRACK), settings).boxes.index)
        dropped[f"frames skipped to keep 1 in {settings.every_nth or 1:,}"] = int((~is_chosen).sum())
        dropped[_NO_BOX] = total - len(judged)
    return complete.loc[is_chosen, ["video", "frame"]], {rule: count for rule, count in dropped.items() if count}


def _rows_to_split(frames: pd.DataFrame, labels: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
    """A row for each label and each empty frame, and its sample. They have no tracks, so no frame is on two sides."""
    empty = frames[~frames.index.isin(labels["sample"])]
    rows = pd.concat([by_label(labels)[["video", "frame", "class_id"]], empty.assign(class_id=BACKGROUND)])
    rows = rows.assign(track=NO_TRACK, identity=NO_IDENTITY).reset_index(drop=True)
    return rows, np.append(labels["sample"], empty.index)


def _lapsed_checks(inputs: ExportInput, judged: pd.DataFrame) -> list[str]:
    claimed = pictures_at(inputs.checked)["video"].isin(list(inputs.videos))
    if not (lapsed := int(claimed.sum() - judged["checked"].sum())):
        return []
    return [
        f"Taken as not checked: {counted(lapsed, 'frame')} on which the filter now shows classes or detections "
        "that were not in view at the check. Check them again, or narrow the filter."
    ]


def _incomplete_frames(inputs: ExportInput, judged: pd.DataFrame) -> list[str]:
    if (left_out := judged[judged["fault"].notna()]).empty:
        return []
    first = f"frame {left_out['frame'].iloc[0]} of {inputs.details[left_out['video'].iloc[0]].name}"
    count = counted(len(left_out), "frame")
    return [f"Left out {count} on which an object would have no label, starting with {first}. {_HINT}"]


def _no_complete_frame(
    judged: pd.DataFrame, settings: ExportSettings, problems: list[str], *, all_ignored: bool
) -> CropdeckError:
    why = [f"There are {count:,} {rule}." for rule, count in judged["fault"].value_counts(sort=False).items() if count]
    hint = _HINT if why else "Load, detect or draw some boxes, or leave out fewer classes."
    if all_ignored:
        hint = "Every box lies in an ignored region. Remove one."
    elif settings.only_checked and not why:
        hint = "No checked frame has a box. Check some under Hard frames, or with project.edit.mark_checked."
    return CropdeckError(" ".join(["There is no frame with all its objects labelled.", *problems, *why, hint]))


def _is_wanted(boxes: pd.DataFrame, class_names: ClassNames, settings: ExportSettings) -> Mask:
    """True for the boxes of the chosen classes. One with no class may be of those, unless it was left out by name."""
    choice, classes = settings.class_choice(class_names), boxes["class_id"].to_numpy()
    return np.isin(classes, [*choice.ids, NO_CLASS]) if choice.only else ~np.isin(classes, list(choice.ids))


def _lacking_boxes(kept: pd.DataFrame, wanted: pd.DataFrame, regions: Regions) -> tuple[Mask, Mask]:
    """For each wanted frame, whether it is in a gap of a wanted track, and whether the detector skipped it.

    On a skipped frame, only the objects whose tracks run through it can have boxes. So it is incomplete if the frame
    that the detector saw before or after it has a track's end, or a box with no track.
    """
    in_gap, skipped = np.zeros((2, len(wanted)), np.bool_)
    of_kept = rows_by_video(kept)
    for key, rows in rows_by_video(wanted).items():
        if key not in of_kept:
            continue
        asked, boxes = wanted["frame"].to_numpy()[rows], kept.iloc[of_kept[key]].sort_values(["track", "frame"])
        frames, tracks, matters = (boxes[name].to_numpy() for name in ("frame", "track", "wanted"))
        goes_on = (tracks[1:] == tracks[:-1]) & (tracks[1:] != NO_TRACK)
        gaps = goes_on & (matters[1:] | matters[:-1])
        lacking = _between(asked, frames[:-1][gaps], frames[1:][gaps])
        if key in regions.by_video:
            lacking -= _in_regions(asked, boxes, np.flatnonzero(gaps & (np.diff(frames) > 1)), regions)
        in_gap[rows] = lacking > 0

        detected = boxes["origin"].isin(FROM_DETECTOR).to_numpy()
        seen = np.unique(frames[detected])
        stride = int(np.median(np.diff(seen))) if len(seen) > 1 else 1
        firsts, lasts = (frames[matters & detected & ~np.insert(goes_on, at, False)] for at in (0, len(goes_on)))
        near_end = _between(asked, firsts - stride, firsts) + _between(asked, lasts, lasts + stride) > 0
        skipped[rows] = near_end & ~np.isin(asked, seen)
    return in_gap, skipped


def _between(frames: Ints, starts: Ints, stops: Ints) -> Ints:
    """For each frame, how many of the starts it is after while it is before their stops."""
    starts, stops = np.sort(starts[stops > starts]), np.sort(stops[stops > starts])
    return np.searchsorted(starts, frames, "left") - np.searchsorted(stops, frames, "right")


def _in_regions(frames: Ints, boxes: pd.DataFrame, gaps: Ints, regions: Regions) -> Ints:
    """For each of the ascending frames, how many gaps cross an ignored region on it. `gaps` has the rows before."""
    at, corners, video = boxes["frame"].to_numpy(), corners_of(boxes), boxes["video"].iloc[0]

    def placed(xyxy: Floats) -> dict[str, Any]:
        return {"video": np.full(len(xyxy), video), **dict(zip(XYXY, xyxy.T, strict=True))}

    ends = corners[[gaps, gaps + 1]]
    gaps = gaps[regions.cover(placed(np.hstack([ends.min(axis=0)[:, :2], ends.max(axis=0)[:, 2:]]))) > 0]
    firsts, stops = np.searchsorted(frames, at[gaps], "right"), np.searchsorted(frames, at[gaps + 1])
    before = gaps.repeat(stops - firsts)
    rows = firsts.repeat(stops - firsts) + places_in_runs(before)[0]
    share = (frames[rows] - at[before]) / (at[before + 1] - at[before])
    path = corners[before] + share[:, None] * (corners[before + 1] - corners[before])
    return np.bincount(rows[regions.hold(placed(path))], minlength=len(frames))


def _with_shapes(boxes: pd.DataFrame, videos: Mapping[int, Video]) -> pd.DataFrame:
    """Add YOLO_BOX. Ultralytics drops an image for a box past its edge and warns of duplicates, so neither stays."""
    low, high = np.hsplit((corners_of(boxes) / np.tile(frame_sizes(boxes, videos), 2)).clip(0, 1), 2)
    shapes = np.hstack([(low + high) / 2, np.maximum(high - low, 10**-DECIMALS)]).round(DECIMALS)
    boxes = boxes.assign(**dict(zip(YOLO_BOX, shapes.T, strict=True)))
    return boxes.drop_duplicates(["video", "frame", "label", *YOLO_BOX])


def _require_train_and_val(
    frames: pd.DataFrame, settings: ExportSettings, problems: list[str], *, is_kept: bool, has_own: bool
) -> None:
    for share, side in zip(settings.split or (), ("train", "val"), strict=False):
        if not (frames["split"] == side).any():
            hint = "Add footage, or shorten the blocks of time."
            if not share:
                hint = f"Give {side} a share, as in 80/20."
            elif has_own:
                hint = f"The dataset keeps its sides, and none of its {side} frames is left. {MIX_HINT}"
            elif is_kept:
                hint = "The earlier dataset's sides were kept. Make a new split, or add footage."
            elif settings.split_by == "video":
                hint = "Add videos, or do not split by video."
            problem = (
                f"A detector needs train and val frames, and the split {show_split(settings.split)} has no {side}."
            )
            raise CropdeckError(" ".join([problem, *problems, hint]))
