"""`cropdeck export`: the Export button, headless."""

import dataclasses
import signal
import threading
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from cropdeck._util.flags import as_flags, command_line
from cropdeck._util.progress_bar import progress_bar
from cropdeck.boxes.filter import BoxFilter
from cropdeck.plan.goals import Goal, checked_goal
from cropdeck.plan.settings import ExportSettings
from cropdeck.project import OpenOptions, Project, open_for_reading, queries
from cropdeck_ui.cli import INTERRUPTED
from cropdeck_ui.cli.flags import PATH, given_flags, goal_flag, labels_flag, project_flag, setting_flags
from cropdeck_ui.cli.shared import report, show, warn


@click.argument("source", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, metavar="DIR", help="A new or empty folder, or an earlier export.")
@click.option("--analyze", is_flag=True, help="Describe the boxes first, so that a split is checked for look-alikes.")
@goal_flag
@project_flag
@labels_flag
@setting_flags(OpenOptions)
@setting_flags(ExportSettings, never_saved=queries.NEVER_SAVED)
def run(
    source: tuple[Path, ...],
    out: Path,
    labels: Path | None,
    project: Path | None,
    analyze: bool,
    goal: str | None,
    **flags: str | bool | None,
) -> None:
    """Write the crops and manifest.csv.

    SOURCE is a project file, or any number of videos, folders of videos or images, DALI file lists and tar shards.
    If it has a project, its edits are used, and so are its settings where no flag is given.
    """
    given, goal = given_flags(ExportSettings, flags), checked_goal(goal)
    with open_for_reading(list(source), labels, project=project, **given_flags(OpenOptions, flags)) as opened:
        report([*opened.notices, *_saved_in_force(opened, goal, given)])
        if analyze:
            report(opened.analyze())
        with _cancel_on_interrupt() as cancel, progress_bar():
            result = opened.export(out, goal=goal, cancel=cancel, **given)
    warn(result.warnings)
    summary = dataclasses.replace(result, warnings=[]).lines()
    if result.cancelled:
        report(summary)
        raise click.exceptions.Exit(INTERRUPTED)
    show(summary)


def _saved_in_force(project: Project, goal: Goal | None, given: Container[str]) -> list[str]:
    """One line, as flags, for what the goal sets or the project saved, and the command line does not show."""
    defaults, saved = ExportSettings().plain(), queries.saved_settings(project.store, goal).plain()
    changed = {name: value for name, value in saved.items() if value != defaults[name] and name not in given}
    kinds = sorted({"filter" if name in BoxFilter.options() else "settings" for name in changed})
    flags = command_line(as_flags(changed))
    goal = goal or project.goal
    origin = f"the settings for the goal {goal}" if goal else f"the project's saved {' and '.join(kinds)}"
    return [f"Using {origin}: {flags}"] if changed else []


@contextmanager
def _cancel_on_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl+C lets the export stop between files and say what it left. The second stops it at once."""
    cancel = threading.Event()

    def interrupt(*_: object) -> None:
        if cancel.is_set():
            raise KeyboardInterrupt
        cancel.set()

    earlier = signal.signal(signal.SIGINT, interrupt)
    try:
        yield cancel
    finally:
        signal.signal(signal.SIGINT, earlier)
