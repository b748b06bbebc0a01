"""The crop and export settings that a project remembers. They are no part of the undo history."""

from collections.abc import Mapping

from cropdeck.export import ExportSettings
from cropdeck.project.store import Store


def saved_settings(store: Store) -> ExportSettings:
    """The settings, with the filter's."""
    with store.reading():
        return ExportSettings().updated({**store.document("settings", {}), **store.document("filter", {})})


def save_settings(store: Store, changes: Mapping[str, object]) -> None:
    """Check and keep these settings, leaving the others as they are."""
    with store.step("Change settings", undoable=False) as step:
        saved = saved_settings(store)
        changed = saved.updated(changes).plain().items() - saved.plain().items()
        changed = {(name, value) for name, value in changed if name != "resume"}  # It is about one folder, once.
        if changed:
            step.documents["settings"] = {**store.document("settings", {}), **dict(changed)}
