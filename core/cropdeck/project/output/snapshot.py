"""What an export needs from a project: a snapshot of the boxes and settings, and a safe place to write."""

from functools import cache, partial
from pathlib import Path

import numpy as np

from cropdeck._util.paths import printable
from cropdeck.boxes.groups import pictures_at
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.plan.goals import Goal
from cropdeck.plan.inputs import ExportInput, VideoDetails
from cropdeck.plan.labels import CONFIRMED
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.subjects import PASSED_OVER
from cropdeck.project.catalog import Catalog
from cropdeck.project.ingest.stride import require_strides
from cropdeck.project.review.doubts import frames_with_missed, open_questions
from cropdeck.project.saved.checked import claimed_frames, false_alarm_frames, unseen_classes
from cropdeck.project.saved.classes import class_names_of, taken_class_ids
from cropdeck.project.saved.regions import regions_of
from cropdeck.project.saved.settings import saved_settings
from cropdeck.project.saved.spot_checks import saved_spot_checks
from cropdeck.project.saved.subjects import passed_over
from cropdeck.project.saved.unconfirmed import confirmed_identities
from cropdeck.project.storage.database import is_project_file
from cropdeck.project.storage.decisions import Decided
from cropdeck.project.storage.label_imports import detectors_of, label_import
from cropdeck.project.storage.store import Store
from cropdeck.project.tables import copy_kept


def take_snapshot(store: Store, catalog: Catalog, goal: Goal | None = None) -> tuple[ExportInput, ExportSettings]:
    """The boxes and the saved settings at one moment, with a warning for each video that is left out."""
    with store.reading():
        saved, boxes, class_names = saved_settings(store, goal), copy_kept(store), class_names_of(store)
        boxes[CONFIRMED], entries = confirmed_identities(store, boxes), catalog.entries()
        boxes[PASSED_OVER] = passed_over(store, boxes)
        with_boxes = set(boxes["video"].unique().tolist())
        require_strides(store, catalog, sorted(one for one in with_boxes if not entries[one].left_out))
        checked, unseen, false_alarms = claimed_frames(store), unseen_classes(store), false_alarm_frames(store)
        vouched = np.flatnonzero(store.columns["decided"] & Decided.KEEPING.value)
        spot_checks, regions = saved_spot_checks(store), regions_of(store)
        class_ids = taken_class_ids(store)
        details = {
            one: VideoDetails(entry.name, entry.label, entry.metadata, tuple(detectors_of(store, one)))
            for one, entry in enumerate(entries)
        }
    videos, skipped = {}, []
    for video_id in sorted(with_boxes.union(pictures_at(np.append(checked, false_alarms))["video"].unique().tolist())):
        try:
            if entries[video_id].left_out:
                raise CropdeckError(entries[video_id].left_out)
            videos[video_id] = catalog.video(video_id)
        except CancelledError:
            raise
        except CropdeckError as problem:
            skipped.append(printable(f"Skipped {entries[video_id].name}: {problem}"))
    if skipped and not videos:
        raise CropdeckError(f"There is nothing to export. {skipped[0]}")
    empty = [printable(one.name) for key, one in catalog.present().items() if not (key in with_boxes or one.left_out)]
    details = {one: details[one] for one in videos}
    boxes = boxes[boxes["video"].isin(videos)] if skipped else boxes
    inputs = ExportInput(
        boxes,
        videos,
        class_names,
        details,
        skipped,
        spot_checks,
        empty,
        questions=cache(partial(open_questions, store, catalog)),
        checked=checked,
        unseen_classes=unseen,
        false_alarms=false_alarms,
        missed=cache(partial(frames_with_missed, store, catalog)),
        vouched=vouched,
        regions=regions,
        class_ids=class_ids,
    )
    return inputs, saved


def protect_inputs(store: Store, catalog: Catalog, out: Path) -> None:
    """Refuse an `out` that is or holds a video, a file list or labels, or that is a file among the labels."""
    if not out.exists():
        return
    if is_project_file(out):
        raise CropdeckError(f"{out} is a project, and would be overwritten. Choose another place.")
    entries = catalog.entries()
    labels = {record.place for one in range(len(entries)) if (record := label_import(store, one)) and record.place}
    places = {*labels, *(entry.path for entry in entries), *(entry.listed_in for entry in entries if entry.listed_in)}
    for place in sorted(places):
        given = (catalog.folder / place).resolve()
        if not given.exists():
            continue
        is_among = place in labels and out.is_file() and out.resolve().is_relative_to(given)
        if is_among or any(map(out.samefile, (given, *given.parents))):
            relation = "is part of" if is_among and not out.samefile(given) else "is or holds"
            raise CropdeckError(
                f"{out} {relation} the project's input {given}, which would be overwritten. Choose another place."
            )
