"""Decide what a detection dataset holds: whole frames, and only those on which every wanted object has a label.

A detector learns that whatever has no label is background, so a frame is written with all its objects or not at all.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints, Mask
from cropdeck._util.paths import printable
from cropdeck._util.wording import counted
from cropdeck.boxes.groups import frame_keys_of, group_numbers
from cropdeck.boxes.table import NO_CLASS, NO_IDENTITY, NO_TRACK, ClassNames, Origin, class_label, corners_of
from cropdeck.crop.windows import whole_frame_windows
from cropdeck.errors import CropdeckError
from cropdeck.plan.candidates import as_shown, candidates, frame_sizes, pixel_aspects, rows_by_video, with_pixels
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.labels import NO_LABEL, by_label, hidden_label_warnings, require_confirmed
from cropdeck.plan.plan import Plan, plan_crops
from cropdeck.plan.sample_names import frame_names
from cropdeck.plan.selection import select
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.splits.assign import assign_splits
from cropdeck.plan.splits.earlier import split_to_keep, with_earlier_shares
from cropdeck.plan.splits.settings import show_split
from cropdeck.video import Video

YOLO_BOX = ["centre_x", "centre_y", "width", "height"]
DECIMALS = 6
_HINT = (
    "To get them back, fill the tracks' gaps or split the tracks there, label or reject the boxes in question, "
    "or loosen the filter. A class that is left out costs no frames."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class FramePlan(Plan):
    """A sample is a whole frame, and `crops` has only its `video`, `frame`, `split`, `folder` and `path`.

    `boxes` are the frames' labels, in order: a box table with `sample`, `yolo_id`, and YOLO_BOX in shares of the
    picture. `yolo_names` are the names of the `yolo_id`s. `dropped` counts frames.
    """

    boxes: pd.DataFrame
    yolo_names: list[str]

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
    kept, label_names = candidates(inputs, settings)
    if has_no_classes := settings.label_by is None and (kept["class_id"] == NO_CLASS).all():
        label_names = {NO_CLASS: "object"}
        notes.append('No box has a class, so all are labelled "object".')
    kept["wanted"] = _is_wanted(kept, class_names, settings)
    wanted, problems = with_pixels(kept[kept["wanted"]], videos, details)
    problems = [*inputs.warnings, *problems, *hidden_label_warnings(boxes, details, settings.label_by)]

    failures = settings.failures(wanted.__getitem__, class_names)
    unlabelled = (wanted["label"].to_numpy() == NO_LABEL) & (not has_no_classes)
    faults = {f"frames with a box that has no {settings.label_by or 'class'}": unlabelled}
    faults |= {f"frames with a box that {name} hides": fails for name, fails in failures.items() if name != "classes"}
    faults["frames in a gap of a track"], faults["frames between strided labels"] = _lacking_boxes(kept, wanted)
    pictures = frame_keys_of(wanted)
    is_whole, dropped = np.ones(pictures.max(initial=-1) + 1, np.bool_), {}
    for rule, at_fault in faults.items():
        lost = np.unique(pictures[at_fault])
        dropped[rule], is_whole[lost] = int(is_whole[lost].sum()), False
    if not is_whole.any():
        why = [f"There are {count:,} {rule}." for rule, count in dropped.items() if count]
        hint = _HINT if why else "Load, detect or draw some boxes, or leave out fewer classes."
        raise CropdeckError(" ".join(["There is no frame with all its objects labelled.", *problems, *why, hint]))
    if incomplete := sum(dropped.values()):
        problems.append(f"Left out {counted(incomplete, 'frame')} on which an object would have no label. {_HINT}")

    labels = _with_shapes(select(wanted[is_whole[pictures]], settings).boxes, videos)
    require_confirmed(boxes, labels, settings.label_by)
    labels = labels.assign(sample=frame_keys_of(labels), yolo_id=group_numbers(labels["label"].to_numpy()))
    untracked = by_label(labels).assign(track=NO_TRACK, identity=NO_IDENTITY)  # So that no frame is on two sides.
    splits, split_warnings = assign_splits(untracked, videos, label_names, settings, layout="yolo", earlier=earlier)
    labels["split"] = pd.Categorical(splits)
    frames = labels.drop_duplicates("sample")[["video", "frame", "split"]]
    _require_train_and_val(frames, settings, problems, is_kept=earlier is not None)
    dropped[f"frames skipped to keep 1 in {settings.every_nth or 1:,}"] = int(is_whole.sum()) - len(frames)
    dropped["frames with no box to label"] = sum(video.frame_count for video in videos.values()) - len(is_whole)
    videos = as_shown(videos, settings)
    return FramePlan(
        crops=frames.assign(folder=frames["split"], path=frame_names(frames, videos, settings.suffix)),
        windows=whole_frame_windows(frame_sizes(frames, videos), pixel_aspects(frames, videos)),
        boxes=labels,
        yolo_names=[class_label(one, label_names) for one in np.unique(labels["label"]).tolist()],
        videos=dict(videos),
        details=details,
        class_names={class_id: printable(name) for class_id, name in class_names.items()},
        label_names=label_names,
        settings=settings,
        earlier=earlier,
        dropped={rule: count for rule, count in dropped.items() if count},
        notes=[f"The frames have {counted(len(labels), 'box')}, and the classes count boxes.", *notes],
        warnings=[*problems, *split_warnings],
    )


def _is_wanted(boxes: pd.DataFrame, class_names: ClassNames, settings: ExportSettings) -> Mask:
    """A box with no class may be of a wanted one, unless such boxes were left out by name."""
    choice, classes = settings.class_choice(class_names), boxes["class_id"].to_numpy()
    return np.isin(classes, [*choice.ids, NO_CLASS]) if choice.only else ~np.isin(classes, list(choice.ids))


def _lacking_boxes(kept: pd.DataFrame, wanted: pd.DataFrame) -> tuple[Mask, Mask]:
    """For each wanted box, whether its frame is in a gap of a wanted track, and whether the detector skipped it.

    On a skipped frame, only the objects whose tracks run through it can have boxes. So it is incomplete if the frame
    that the detector saw before or after it has a track's end, or a box with no track.
    """
    in_gap, skipped = np.zeros((2, len(wanted)), np.bool_)
    of_kept = rows_by_video(kept)
    for key, rows in rows_by_video(wanted).items():
        asked, boxes = wanted["frame"].to_numpy()[rows], kept.iloc[of_kept[key]].sort_values(["track", "frame"])
        frames, tracks, matters = (boxes[name].to_numpy() for name in ("frame", "track", "wanted"))
        goes_on = (tracks[1:] == tracks[:-1]) & (tracks[1:] != NO_TRACK)
        gaps = goes_on & (matters[1:] | matters[:-1])
        in_gap[rows] = _between(asked, frames[:-1][gaps], frames[1:][gaps])

        detected = boxes["origin"].isin((Origin.DETECTED, Origin.EDITED)).to_numpy()
        seen = np.unique(frames[detected])
        stride = int(np.median(np.diff(seen))) if len(seen) > 1 else 1
        firsts, lasts = (frames[matters & detected & ~np.insert(goes_on, at, False)] for at in (0, len(goes_on)))
        near_end = _between(asked, firsts - stride, firsts) | _between(asked, lasts, lasts + stride)
        skipped[rows] = near_end & ~np.isin(asked, seen)
    return in_gap, skipped


def _between(frames: Ints, starts: Ints, stops: Ints) -> Mask:
    """Whether each frame is after one of the starts and before its stop."""
    starts, stops = np.sort(starts[stops > starts]), np.sort(stops[stops > starts])
    return np.greater(np.searchsorted(starts, frames, "left"), np.searchsorted(stops, frames, "right"))


def _with_shapes(boxes: pd.DataFrame, videos: Mapping[int, Video]) -> pd.DataFrame:
    """Add YOLO_BOX. Ultralytics drops an image for a box past its edge and warns of duplicates, so neither stays."""
    low, high = np.hsplit((corners_of(boxes) / np.tile(frame_sizes(boxes, videos), 2)).clip(0, 1), 2)
    shapes = np.hstack([(low + high) / 2, np.maximum(high - low, 10**-DECIMALS)]).round(DECIMALS)
    boxes = boxes.assign(**dict(zip(YOLO_BOX, shapes.T, strict=True)))
    return boxes.drop_duplicates(["video", "frame", "label", *YOLO_BOX])


def _require_train_and_val(
    frames: pd.DataFrame, settings: ExportSettings, problems: list[str], *, is_kept: bool
) -> None:
    for share, side in zip(settings.split or (), ("train", "val"), strict=False):
        if not (frames["split"] == side).any():
            hint = "Add footage, or shorten the blocks of time."
            if not share:
                hint = f"Give {side} a share, as in 80/20."
            elif is_kept:
                hint = "The earlier dataset's sides were kept. Make a new split, or add footage."
            elif settings.split_by == "video":
                hint = "Add videos, or do not split by video."
            problem = (
                f"A detector needs train and val frames, and the split {show_split(settings.split)} has no {side}."
            )
            raise CropdeckError(" ".join([problem, *problems, hint]))
