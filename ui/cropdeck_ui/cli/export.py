"""`cropdeck export`: the Export button, headless."""

import dataclasses
import signal
import threading
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import rich.progress
import typer
from rich.console import Console

from cropdeck.export import BoxFilter, ExportSettings, Progress
from cropdeck.project import OpenOptions, Project, open_for_reading
from cropdeck.project.settings import NEVER_SAVED, saved_settings
from cropdeck_ui.cli.setting_flags import given_flags, with_flags
from cropdeck_ui.cli.shared import INTERRUPTED, SOURCE_HELP, LabelsOption, ProjectOption, show, tell, warn


@with_flags(OpenOptions, ExportSettings, never_saved=NEVER_SAVED)
def run(
    source: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help=SOURCE_HELP)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder, or an earlier export.")],
    labels: LabelsOption = None,
    project: ProjectOption = None,
    **flags: str | bool | None,
) -> None:
    """Write the crops and manifest.csv.

    If SOURCE has a project, its edits are used, and so are its settings where no flag is given.
    """
    given = given_flags(ExportSettings, flags)
    with open_for_reading(source, labels, project=project, **given_flags(OpenOptions, flags)) as opened:
        tell([*opened.notices, *_saved_in_force(opened, given)])
        with _cancel_on_interrupt() as cancel, _progress_bar() as progress:
            report = opened.export(out, progress=progress, cancel=cancel, **given)
    warn(report.warnings)
    summary = dataclasses.replace(report, warnings=[]).lines()
    if report.cancelled:
        tell(summary)
        raise typer.Exit(INTERRUPTED)
    show(summary)


def _saved_in_force(project: Project, given: Container[str]) -> list[str]:
    """One line, as flags, for what the project saved and the command line does not show."""
    defaults, saved = ExportSettings().plain(), saved_settings(project.store).plain()
    changed = {name: value for name, value in saved.items() if value != defaults[name] and name not in given}
    kinds = sorted({"filter" if name in BoxFilter.options() else "settings" for name in changed})
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in changed.items())
    return [f"Using the project's saved {' and '.join(kinds)}: {flags}"] if changed else []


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


@contextmanager
def _progress_bar() -> Iterator[Callable[[Progress], None]]:
    """A bar on standard error, if that is a terminal."""
    console = Console(stderr=True)
    columns = ("Cropping", rich.progress.BarColumn(), rich.progress.MofNCompleteColumn(), "{task.fields[left]}")
    with rich.progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=None, left="")

        def update(progress: Progress) -> None:
            left = "" if progress.seconds_left is None else f"{timedelta(seconds=round(progress.seconds_left))} left"
            bar.update(task, completed=progress.done, total=progress.total, left=left)

        yield update
