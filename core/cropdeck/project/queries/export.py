"""What the Export tab needs: the goal, the estimate, and the note of the last export.

The goal is what a dataset will train. It is read off the settings, so the two cannot disagree.
"""

from pathlib import Path
from typing import Any

from cropdeck._util.options import Plain
from cropdeck.export.estimate import ExportPreview, preview_export
from cropdeck.plan.selection import SelectionSettings
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.splits.settings import SplitSettings
from cropdeck.project.appearance.similarity import look_alike_finder
from cropdeck.project.exporting import NEVER_SAVED, save_settings, saved_settings, take_snapshot
from cropdeck.project.project import Project
from cropdeck.project.queries.boxes import box_counts

# Which samples are taken, and how they are labelled and split, never carries over from one goal to another.
_CHOICE = SelectionSettings().plain() | SplitSettings(split=(80, 10, 10)).plain() | {"label_by": None}
_CHOICE = {name: value for name, value in _CHOICE.items() if name not in NEVER_SAVED}
_FILES: dict[str, dict[str, Plain]] = {
    "classifier": {"layout": "classes", "clip_length": None},
    "reid": {"layout": "market1501", "clip_length": None, "size": "128x256", "split": "50/50"},
    "detector": {"layout": "yolo", "clip_length": None, "split": "80/20"},
    "clips": {"layout": "classes", "clip_length": 16, "every_nth": None},
    "shards": {"layout": "webdataset", "clip_length": None},
}
# The settings that each goal has its own values of, and the values that it starts with. The others are shared.
PRESETS = {goal: _CHOICE | own for goal, own in _FILES.items()}

_BY_LAYOUT = {"classes": "classifier", "tracks": "reid", "market1501": "reid", "yolo": "detector"}


def estimate_export(project: Project, *, split_like: Path | None = None) -> ExportPreview:
    """What an export with the saved settings would write now."""
    inputs, saved = take_snapshot(project.store, project.catalog)
    settings = saved.updated({"split_like": split_like})
    return preview_export(
        inputs,
        settings,
        find_look_alikes=look_alike_finder(project.store, project.catalog) if settings.is_split else None,
    )


def last_export(project: Project, goal: str) -> dict[str, Any]:
    """What the page noted about its last export for this goal. It is no part of the undo history."""
    with project.store.reading():
        return dict(project.store.document(f"last_export/{goal}", {}))


def save_last_export(project: Project, goal: str, note: dict[str, Any]) -> None:
    with project.store.step("Note the export", undoable=False) as step:
        step.documents[f"last_export/{goal}"] = note


def goal_of(settings: ExportSettings) -> str:
    if settings.unit == "clip":
        return "clips"
    return "shards" if settings.is_sharded else _BY_LAYOUT[settings.layout]


def is_chosen(project: Project) -> bool:
    """Whether a goal was chosen. The default settings read as a classifier's, but have no split."""
    with project.store.reading():
        settings, has_chosen = saved_settings(project.store), project.store.document("set_aside") is not None
    return has_chosen or settings.is_split or goal_of(settings) != "classifier"


def choose_goal(project: Project, goal: str) -> dict[str, Plain]:
    """Set the settings for one of `PRESETS`, and return those that changed. The old goal's values are kept for it."""
    store = project.store
    with store.transaction():
        before, saved = saved_settings(store), store.document("set_aside")
        values, set_aside, old = before.plain(), dict(saved or {}), goal_of(before)
        # What was set before any goal was chosen was meant for this one.
        first = PRESETS[goal] if is_chosen(project) else values | {"split": _CHOICE["split"]} | _FILES[goal]
        if saved is None:
            values["split"] = values["split"] or _CHOICE["split"]
        for name in PRESETS[old] | PRESETS[goal]:
            old_key, new_key = (f"{one}.{name}" if name in PRESETS[one] else name for one in (old, goal))
            set_aside[old_key] = values[name]
            values[name] = set_aside.pop(new_key, first.get(name, values[name]))
        if goal == "classifier" and not values["label_by"]:
            values["label_by"] = _evident_label(project)
        changes = {name: value for name, value in values.items() if value != before.plain()[name]}
        save_settings(store, changes)
        with store.step("Choose what to train", undoable=False) as step:
            step.documents["set_aside"] = set_aside
    return changes


def _evident_label(project: Project) -> str | None:
    """The project's only attribute, if there is only one class, from which a classifier could learn nothing."""
    counts = box_counts(project)
    is_one_class = sum(bool(one["visible"]) for one in counts["classes"]) == 1
    in_use = [name for name, by_value in counts["attributes"].items() if any(by_value[:-1])]
    return in_use[0] if is_one_class and len(in_use) == 1 else None
