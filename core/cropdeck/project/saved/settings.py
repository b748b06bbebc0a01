"""The goal, which is what the dataset will train, and the export settings that are saved for each goal."""

from collections.abc import Mapping

import pandas as pd

from cropdeck.boxes.filter import BoxFilter
from cropdeck.plan.goals import DEFAULTS, SHARED, Goal, carried_over, checked_goal
from cropdeck.plan.labels import VIDEO_LABEL
from cropdeck.plan.settings import ExportSettings
from cropdeck.project.catalog import entries_of
from cropdeck.project.saved.attributes import attributes_of
from cropdeck.project.saved.classes import class_names_of
from cropdeck.project.saved.filtering import saved_filter
from cropdeck.project.saved.subjects import class_folder_defaults
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store

GOAL = "goal"
# The first four apply to one export only. `ray` is left out so that no project file can make the app connect anywhere.
NEVER_SAVED = {"resume", "overwrite", "split_like", "new_split", "ray"}


def saved_goal(store: Store) -> Goal | None:
    with store.reading():
        return checked_goal(store.document(GOAL, {}).get("name"))


def save_goal(store: Store, name: str | None) -> None:
    """Save the goal. Like a change of settings, this is no undo step."""
    goal = checked_goal(name)
    with store.step("Choose what to train", undoable=False) as step:
        if goal != saved_goal(store):
            step.documents[GOAL] = {"name": goal}


def saved_settings(store: Store, goal: Goal | None = None) -> ExportSettings:
    """What was set, over the goal's defaults, with the filter's limits. `goal` takes the place of the saved one."""
    with store.reading():
        saved, limits = store.document("settings", {}), saved_filter(store)
        if goal := checked_goal(goal) or saved_goal(store):
            label = {"label_by": _evident_label(store, limits)} if goal == "classifier" else {}
            defaults = DEFAULTS[goal] | (class_folder_defaults(store) if goal == "clips" else {})
            saved = label | defaults | carried_over(saved, goal) | store.document(f"settings/{goal}", {})
    saved = saved | limits.plain()
    return ExportSettings.restored({name: value for name, value in saved.items() if name not in NEVER_SAVED})


def label_by_after_edit(store: Store, step: Step, name: str, new_name: str | None) -> bool:
    """Follow an attribute that is renamed or, with None, removed. Returns whether any goal was labelled by it."""
    if name == VIDEO_LABEL and any(one.label for one in entries_of(store)):
        return False  # The attribute hid the videos' own labels, which now count.
    documents = ["settings", *(f"settings/{goal}" for goal in DEFAULTS)]
    documents = [one for one in documents if step.document(one, {}).get("label_by") == name]
    for document in documents:
        step.update_document(document, {"label_by": new_name})
    return bool(documents)


def _evident_label(store: Store, limits: BoxFilter) -> str | None:
    """The project's only attribute, if there is only one class, from which a classifier could learn nothing."""
    if len(attributes := attributes_of(store)) != 1:
        return None
    with store.reading() as columns:
        in_use = store.cached("classes in use", lambda: pd.unique(columns["class_id"][columns.find(rejected=False)]))
    choice = limits.class_choice(class_names_of(store))
    return next(iter(attributes)) if sum(map(choice.passes, in_use.tolist())) == 1 else None


def save_settings(store: Store, changes: Mapping[str, object]) -> None:
    """Check and keep these settings, leaving the others as they are. It is no undo step."""
    with store.step("Change settings", undoable=False) as step:
        saved, goal = saved_settings(store), saved_goal(store)
        for name, value in saved.updated(changes).plain().items() - saved.plain().items():
            if name not in NEVER_SAVED:
                document = "settings" if goal is None or name in SHARED else f"settings/{goal}"
                step.update_document(document, {name: value})
