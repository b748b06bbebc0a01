"""The spot check, a screenful at a time. Its progress is kept here, so that it outlives a reload."""

from typing import Any, Literal

from cropdeck import CropdeckError
from cropdeck.project import queries
from cropdeck_ui.state.spot_check import COUNTS, OpenCheck
from cropdeck_ui.state.workspace import OpenProject


def start_spot_check(opened: OpenProject) -> dict[str, Any]:
    """Start the job that draws a sample with the saved settings."""

    def draw() -> dict[str, Any]:
        unit = queries.saved_settings(opened.project.store).unit
        opened.spot_check = OpenCheck(opened.project.spot_check(COUNTS[unit]))
        return {}

    return opened.jobs.start("Drawing a sample", draw).plain()


def spot_check_screen(opened: OpenProject) -> dict[str, Any]:
    """The `screen` that the user has come to, or None unless a check was begun with the settings as they are."""
    begun = opened.spot_check
    return {"screen": begun.plain() if begun and queries.has_saved_settings(opened.project, begun.check) else None}


def mark_spot_check(
    opened: OpenProject, *, key: str, at: int, wrong: list[int], unreadable: list[int], step: Literal[-1, 0, 1]
) -> dict[str, Any]:
    """Note which samples of a screen are wrong, and turn `step` screens. Only turning forward counts it as checked."""
    begun = opened.spot_check
    if not begun or (begun.key, begun.at) != (key, at) or not queries.has_saved_settings(opened.project, begun.check):
        raise CropdeckError("The spot check or its settings have changed in another tab, so this was not noted.")
    begun.mark(set(wrong))
    if step > 0:
        begun.go_on(set(unreadable))
    elif step < 0:
        begun.go_back()
    return {"screen": begun.plain()}
