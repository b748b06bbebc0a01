"""Start and stop the app. Nothing slow is imported until one is started."""

import os
import sys
import time
import webbrowser
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import cropdeck

if TYPE_CHECKING:
    from cropdeck import Project


class App:
    """A running page, at `url`."""

    def __init__(self, url: str, stop: Callable[[], None]) -> None:
        self.url = url
        self._stop = stop

    def close(self) -> None:
        """Stop the server. The project stays open."""
        self._stop()

    def __repr__(self) -> str:
        return f"<Cropdeck at {self.url}>"


def launch(
    project: "Project | None" = None,
    *,
    port: int | None = None,
    folders: Iterable[str | os.PathLike[str]] = (),
    height: int = 820,
) -> App:
    """Start the app on a project, or on the sample, and return. In a notebook it appears in the cell's output.

    The page may browse, open and export under the working folder, the project's folders, and `folders`.
    """
    from cropdeck_ui.notebook import show_inline
    from cropdeck_ui.startup import start_server

    app = App(*start_server(project or _open_sample(), port=port, folders=[Path(folder) for folder in folders]))
    show_inline(app.url, height)
    return app


def serve(
    source: Path | None,
    labels: Path | None,
    *,
    project: Path | None,
    vid_stride: int | None,
    frame_offset: int | None,
    port: int | None,
    open_browser: bool,
) -> None:
    """Run the app until Ctrl+C."""
    if source is None and labels is None and project is not None and project.exists():
        source = project
    if source is None:
        source, sample_labels = _sample()
        labels = labels or sample_labels
    with cropdeck.open(source, labels, project=project, vid_stride=vid_stride, frame_offset=frame_offset) as opened:
        print(*opened.notices, sep="\n", file=sys.stderr)
        from cropdeck_ui.startup import start_server

        label_folders = [labels if labels.is_dir() else labels.parent] if labels else []
        url, stop = start_server(opened, port=port, folders=label_folders)
        try:
            print(f"Cropdeck is at {url} (Ctrl+C stops it)", flush=True)
            if open_browser:
                webbrowser.open(url)
            while True:
                time.sleep(3600)
        except KeyboardInterrupt:
            pass
        finally:
            stop()


def _sample() -> tuple[Path, Path]:
    from cropdeck.project.locations import sample_folder

    return sample_folder() / "walkers.mp4", sample_folder() / "labels"


def _open_sample() -> "Project":
    return cropdeck.open(*_sample())
