"""Put the page, the routes and the guard together in one running server."""

from collections.abc import Callable
from pathlib import Path

from starlette.middleware import Middleware

from cropdeck import CropdeckError, Project
from cropdeck_ui.page.layout import build_page, page_style
from cropdeck_ui.server.guard import LocalOnly
from cropdeck_ui.server.places import Places
from cropdeck_ui.server.routes import build_routes
from cropdeck_ui.server.workspace import Workspace


def start_server(project: Project, *, port: int | None, folders: list[Path]) -> tuple[str, Callable[[], None]]:
    """Serve the page from a background thread. Returns its URL and a function that stops it."""
    workspace = Workspace(project, Places.around(project, folders))
    page = build_page(workspace)
    try:
        _, url, _ = page.launch(
            server_name="127.0.0.1",
            server_port=port,
            app_kwargs={"routes": build_routes(workspace), "middleware": [Middleware(LocalOnly)]},
            prevent_thread_lock=True,
            inline=False,
            quiet=True,
            share=False,
            ssr_mode=False,
            mcp_server=False,
            run_history=False,
            enable_monitoring=False,
            footer_links=[],
            **page_style(),
        )
    except OSError as error:
        workspace.close()
        wanted = f"Port {port} is" if port else "The usual ports are"
        raise CropdeckError(f"{wanted} taken or not allowed. Choose another with --port.") from error

    def stop() -> None:
        workspace.close()
        page.close(verbose=False)

    return url, stop
