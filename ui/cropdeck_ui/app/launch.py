"""Start and stop the app. Nothing slow is imported until one is started."""

import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import cropdeck
from cropdeck import CropdeckError
from cropdeck._util.progress_bar import in_notebook
from cropdeck_ui.app.listener import LOOPBACK, is_wildcard, listen, url_of

if TYPE_CHECKING:
    from cropdeck import Project
    from cropdeck_ui.app.server import Server


class App:
    """A running page, at `url`, which holds the login token."""

    def __init__(self, server: "Server", resources: ExitStack) -> None:
        self.url = server.url
        self._server = server
        self._resources = resources

    def close(self) -> None:
        """Stop the server. A project that you passed to `launch` stays open."""
        self._resources.close()

    def __repr__(self) -> str:
        return f"<Cropdeck on port {self._server.port}>"


_kernels_app: App | None = None


def launch(
    project: "Project | None" = None,
    *,
    host: str = LOOPBACK,
    port: int | None = None,
    folders: Iterable[str | os.PathLike[str]] = (),
    height: int = 820,
) -> App:
    """Start the app on a project, or on the sample, and return.

    In a notebook it appears in the cell's output, `height` pixels high, and replaces the kernel's earlier app.
    The page may browse, open and export under the working folder, the project's folders, and `folders`.
    """
    from cropdeck.project import open_sample
    from cropdeck_ui.app.notebook import show_inline
    from cropdeck_ui.app.server import Server
    from cropdeck_ui.security.login import Login

    global _kernels_app
    if project is not None and not isinstance(project, cropdeck.Project):
        raise CropdeckError(f"launch takes a project, not {project!r}. Write launch(cropdeck.open(video, labels)).")
    allowed = existing_folders([folders] if isinstance(folders, str | os.PathLike) else folders)
    earlier = _kernels_app._server if _kernels_app else None
    if earlier and earlier.running_job:
        raise CropdeckError(f"{earlier.running_job} is under way. Wait for it, or cancel it, then run this cell again.")
    if _kernels_app:
        _kernels_app.close()
    with ExitStack() as resources:
        # With the earlier port and token, a forwarded port and the pages that are still open go on working.
        listener = resources.enter_context(listen(host, port, preferred_port=earlier.port if earlier else None))
        login = earlier.login if earlier else Login()
        server = Server(project or resources.enter_context(open_sample()), listener, login, allowed)
        resources.callback(server.stop)
        app = App(server, resources.pop_all())
    if in_notebook():
        _kernels_app = app
        show_inline(url_of(listener), login.new_ticket(), height=height, on_every_address=is_wildcard(listener))
    else:
        print(f"Cropdeck is at {app.url}", file=sys.stderr)
    return app


def existing_folders(folders: Iterable[str | os.PathLike[str]]) -> list[Path]:
    paths = [Path(folder).expanduser() for folder in folders]
    for path in paths:
        if not path.is_dir():
            raise CropdeckError(f"{path} is not a folder. Create it first, or name one that exists.")
    return paths
