"""`cropdeck export`: the Export button, headless."""

import dataclasses
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import rich.progress
import typer
from rich.console import Console

from cropdeck.export import ExportSettings, Progress
from cropdeck_ui.cli.setting_flags import with_flags
from cropdeck_ui.cli.shared import (
    INTERRUPTED,
    FrameOffsetOption,
    LabelsOption,
    ProjectOption,
    VidStrideOption,
    show,
    tell,
    warn,
)


@with_flags(ExportSettings)
def run(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A video or a project file.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder, or an earlier export.")],
    labels: LabelsOption = None,
    project: ProjectOption = None,
    vid_stride: VidStrideOption = None,
    frame_offset: FrameOffsetOption = None,
    **settings: str | bool | None,
) -> None:
    """Write the crops and manifest.csv.

    If SOURCE has a project, its edits are used, and so are its settings where no flag is given.
    """
    from cropdeck.project import open_for_reading

    given = {name: value for name, value in settings.items() if value is not None}
    ExportSettings().updated(given)  # refuse a bad value before a long video is indexed
    with open_for_reading(source, labels, project=project, vid_stride=vid_stride, frame_offset=frame_offset) as opened:
        tell(opened.notices)
        with _cancel_on_interrupt() as cancel, _progress_bar() as progress:
            report = opened.export(out, progress=progress, cancel=cancel, **given)
    warn(report.warnings)
    summary = dataclasses.replace(report, warnings=[]).lines()
    if report.cancelled:
        tell(summary)
        raise typer.Exit(INTERRUPTED)
    show(summary)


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
