"""The crop and export settings that a project remembers. They are no part of the undo history."""

from collections.abc import Mapping

from cropdeck.export import ExportSettings
from cropdeck.project.store import Store


def saved_settings(store: Store) -> ExportSettings:
    with store.reading():
        return ExportSettings().updated(store.document("settings", {}))


def save_settings(store: Store, changes: Mapping[str, object]) -> None:
    """Check and keep these settings, leaving the others as they are."""
    with store.step("Change settings", undoable=False) as step:
        checked = saved_settings(store).updated(changes).plain()
        step.documents["settings"] = {**store.document("settings", {}), **{name: checked[name] for name in changes}}
