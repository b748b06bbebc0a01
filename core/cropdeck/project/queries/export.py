"""What the Export tab needs: the estimate, and the note of the last export."""

from pathlib import Path
from typing import Any

from cropdeck.export.estimate import ExportPreview, preview_export
from cropdeck.plan.goals import suited_goal
from cropdeck.plan.settings import ExportSettings
from cropdeck.project.appearance.similarity import look_alike_finder
from cropdeck.project.output.snapshot import take_snapshot
from cropdeck.project.project import Project


def estimate_export(project: Project, *, split_like: Path | None = None) -> ExportPreview:
    """What an export with the saved settings would write now."""
    inputs, saved = take_snapshot(project.store, project.catalog)
    settings = saved.updated({"split_like": split_like})
    return preview_export(
        inputs,
        settings,
        find_look_alikes=look_alike_finder(project.store, project.catalog) if settings.is_split else None,
    )


def last_export(project: Project, kind: str) -> dict[str, Any]:
    """What the page noted about its last export of this kind. It is no part of the undo history."""
    with project.store.reading():
        return dict(project.store.document(f"last_export/{kind}", {}))


def save_last_export(project: Project, kind: str, note: dict[str, Any]) -> None:
    with project.store.step("Note the export", undoable=False) as step:
        step.documents[f"last_export/{kind}"] = note


def kind_of(settings: ExportSettings) -> str:
    """The kind of dataset that the settings make. Each kind has a folder of its own."""
    goal = suited_goal(settings)
    return {"re-identification": "reid", "classifier": "shards" if settings.is_sharded else goal}.get(goal, goal)
