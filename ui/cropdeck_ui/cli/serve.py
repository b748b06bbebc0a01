"""Run the app from a terminal."""

import signal
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import cropdeck
from cropdeck.project import Project, open_sample, queries
from cropdeck_ui.app.browser import browser_at
from cropdeck_ui.app.launch import existing_folders
from cropdeck_ui.app.listener import listen
from cropdeck_ui.cli.detect import GET_BOXES, detect_in_bare_videos
from cropdeck_ui.cli.shared import report
from cropdeck_ui.security.login import Login


def serve(
    sources: list[Path],
    labels: Path | None,
    *,
    project: Path | None,
    options: dict[str, Any],
    detector: dict[str, Any],
    host: str,
    port: int | None,
    folders: list[Path],
    open_browser: bool,
) -> None:
    """Run the app until Ctrl+C or SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folders = existing_folders(folders)
    # The page can then open the folder again, also where its videos all lie in subfolders.
    folders += [source for source in sources if source.is_dir()]
    if labels:
        folders.append(labels if labels.is_dir() else labels.parent)
    with ExitStack() as resources:
        listener = resources.enter_context(listen(host, port))
        login = Login()
        opened = resources.enter_context(_open(sources, labels, project, options))
        report(opened.notices)
        if detector:
            detect_in_bare_videos(opened, detector)
        elif not queries.videos_by_boxes(opened)[1]:
            report([f"There are no boxes yet. {GET_BOXES} Or choose Detect… in the app."])
        from cropdeck_ui.app.server import Server

        server = Server(opened, listener, login, folders)
        resources.callback(server.stop)
        with suppress(KeyboardInterrupt):
            print(f"Cropdeck is at {server.url} (Ctrl+C stops it)", flush=True)
            print("That address holds the login token. Whoever has it can use the app.", file=sys.stderr)
            if open_browser:
                resources.enter_context(browser_at(server.url))
            while True:
                time.sleep(1)  # a signal that lands on another thread is handled only between sleeps


def _open(sources: list[Path], labels: Path | None, project: Path | None, options: dict[str, Any]) -> Project:
    """Without a source: the project if it exists, or else the sample."""
    if sources or labels:
        return cropdeck.open(sources or queries.sample_folder() / "walkers.mp4", labels, project=project, **options)
    if project and project.exists():
        return cropdeck.open(project, **options)
    return open_sample(project=project, **options)
