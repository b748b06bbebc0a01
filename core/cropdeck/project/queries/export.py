"""What the Export tab shows before an export, and what it notes of the last one."""

from pathlib import Path
from typing import Any

from cropdeck.export import ExportPreview, preview_export
from cropdeck.project.appearance import vectors as appearance
from cropdeck.project.appearance.likeness import look_alike_finder
from cropdeck.project.project import Project
from cropdeck.project.snapshot import take_snapshot


def estimate_export(project: Project, *, split_like: Path | None = None) -> ExportPreview:
    """What an export with the saved settings would write now."""
    now = take_snapshot(project.store, project.catalog)
    settings = now.settings.updated({"split_like": split_like})
    return preview_export(
        now.boxes,
        now.videos,
        now.class_names,
        settings,
        details=now.details,
        warnings=now.skipped,
        find_look_alikes=look_alike_finder(project.store, project.catalog) if settings.is_split else None,
    )


def label_choices(project: Project) -> list[str]:
    """What `label_by` can name."""
    return [*project.attributes, "identity"]


def is_analyzed(project: Project) -> bool:
    """It can change while the project's revision does not."""
    return appearance.is_analyzed(project.store, project.catalog)


def last_export(project: Project, goal: str) -> dict[str, Any]:
    """What the page noted about its last export for this goal. It is no part of the undo history."""
    with project.store.reading():
        only = project.store.document("last_export", {})  # A project of format 2 has one note for all goals.
        is_for_goal = only.get("purpose", ["classifier"])[0] == goal
        return dict(project.store.document(f"last_export/{goal}", only if is_for_goal else {}))


def save_last_export(project: Project, goal: str, note: dict[str, Any]) -> None:
    with project.store.step("Note the export", undoable=False) as step:
        step.documents[f"last_export/{goal}"] = note
