"""The crop and export settings that a project remembers. They are no part of the undo history."""

from collections.abc import Mapping

from cropdeck.export import ExportSettings
from cropdeck.project.filtering import saved_filter
from cropdeck.project.storage.store import Store

# All but the last are about one folder, once. And no project file may make the app connect to anything.
NEVER_SAVED = {"resume", "overwrite", "split_like", "new_split", "ray"}


def saved_settings(store: Store) -> ExportSettings:
    """The settings, with the filter's."""
    with store.reading():
        saved = {**store.document("settings", {}), **saved_filter(store).plain()}
    return ExportSettings.restored({name: value for name, value in saved.items() if name not in NEVER_SAVED})


def save_settings(store: Store, changes: Mapping[str, object]) -> None:
    """Check and keep these settings, leaving the others as they are."""
    with store.step("Change settings", undoable=False) as step:
        saved = saved_settings(store)
        differing = saved.updated(changes).plain().items() - saved.plain().items()
        if changed := {name: value for name, value in differing if name not in NEVER_SAVED}:
            step.documents["settings"] = {**store.document("settings", {}), **changed}
