"""Put the page, the routes and the guard together in one running server."""

import contextlib
import socket
import threading
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from cropdeck import CropdeckError, Project
from cropdeck.project import queries
from cropdeck_ui.api.routes import build_routes
from cropdeck_ui.app.compat import PromptServer, mount_page, release
from cropdeck_ui.app.listener import url_of
from cropdeck_ui.page.layout import build_page, page_style
from cropdeck_ui.security.body_limit import BodyLimit
from cropdeck_ui.security.guard import Guard
from cropdeck_ui.security.login import Login
from cropdeck_ui.security.places import Places
from cropdeck_ui.security.uploads import UPLOAD_ROUTE
from cropdeck_ui.state.workspace import Workspace


class Server:
    """Serves the page from a background thread, until `stop`.

    Gradio's own `launch` is not used: it obeys many environment variables, and calls itself through any HTTP proxy.
    """

    def __init__(self, project: Project, listener: socket.socket, login: Login, folders: list[Path]) -> None:
        self.login = login
        self.port: int = listener.getsockname()[1]
        self.url = f"{url_of(listener)}{login.token}/"
        self._workspace = Workspace(project, Places.around(project, folders))
        app = FastAPI(routes=[*build_routes(self._workspace), UPLOAD_ROUTE], openapi_url=None)
        mount_page(app, build_page(self._workspace), **page_style())
        config = uvicorn.Config(
            Guard(BodyLimit(app), login),
            ws="none",
            lifespan="on",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=3,
        )
        self._uvicorn = PromptServer(config)
        self._serving = threading.Thread(target=self._uvicorn.run, args=([listener],), name="cropdeck", daemon=True)
        self._serving.start()
        while not self._uvicorn.started:
            self._serving.join(0.005)
            if not self._serving.is_alive():
                raise CropdeckError("The server did not start. The messages above say why.")
        self._warming = threading.Thread(target=self._warm_up, name="cropdeck-warm-up")
        self._warming.start()

    @property
    def running_job(self) -> str | None:
        """What the app is busy with, such as "Exporting"."""
        return next((job.kind for job in self._workspace.jobs.running()), None) if self._serving.is_alive() else None

    def stop(self) -> None:
        if self._uvicorn.should_exit:
            return
        self._uvicorn.should_exit = True
        self._serving.join()
        self._warming.join()
        self._workspace.close()
        release(self._workspace)

    def _warm_up(self) -> None:
        """Load DALI while the browser loads the page. The page reports a failure when it asks for a crop."""
        opened = self._workspace.current
        with contextlib.suppress(CropdeckError):
            opened.previews.cropper(queries.saved_settings(opened.project.store))
