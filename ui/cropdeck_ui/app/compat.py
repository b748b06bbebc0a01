"""All that the server needs of Gradio and uvicorn beyond their documented calls. Check it when either is upgraded.

Import this module before anything that imports Gradio.
"""

import json
import re
import secrets
import socket
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import TYPE_CHECKING, Any

import uvicorn
from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse
from starlette.routing import Mount
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Left out: Gradio's routes that serve or take files, fetch URLs or edit source code, and any that a later release adds.
FILES = re.compile(r"/(config|theme\.css|favicon\.ico|(assets|static|svelte)/.+)")
TRANSFERS = re.compile(r"/gradio_api/(info|app_id|queue/data|heartbeat/\w+)/?")
EVENTS = re.compile(r"/gradio_api/(run/predict|queue/join|cancel|reset)/?")
BROWSERS_ROOT = b'new URL(".", location.href).href.slice(0, -1)'
_MODULE, _STUB_WRITER = "gradio.component_meta", "create_or_modify_pyi"


class _StubWriterOff:
    """An import hook: Gradio defines its components before any other code could reach the writer."""

    def __init__(self) -> None:
        self.replaced: list[tuple[ModuleType, object]] = []

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _MODULE else None
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        replaced = self.replaced

        class Loader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                if writer := getattr(module, _STUB_WRITER, None):
                    replaced.append((module, writer))
                    setattr(module, _STUB_WRITER, lambda *_, **__: None)

        spec.loader = Loader(name, spec.loader.path)
        return spec


def _import_gradio() -> ModuleType:
    """Import Gradio without rewriting its type stubs, which is nearly half of the import's time.

    The writer is put back afterwards, for a notebook that defines components of its own.
    """
    hook = _StubWriterOff()
    sys.meta_path.insert(0, hook)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "IProgress not found")  # about a progress bar that the app never shows
            return import_module("gradio")
    finally:
        sys.meta_path.remove(hook)
        for module, writer in hook.replaced:
            setattr(module, _STUB_WRITER, writer)


if TYPE_CHECKING:
    import gradio as gr
else:
    gr = _import_gradio()


class PromptServer(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """An open page holds streams that never end by themselves."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


def mount_page(app: FastAPI, page: gr.Blocks, **style: Any) -> None:
    """Serve `page` at the root of `app`, whatever Gradio's environment variables say."""
    page.vibe_mode = False
    gr.mount_gradio_app(
        app,
        page,
        "/",
        root_path="",
        ssr_mode=False,
        mcp_server=False,
        run_history=False,
        enable_monitoring=False,
        footer_links=[],
        **style,
    )
    page.allowed_paths = []
    mount = app.routes[-1]
    assert isinstance(mount, Mount)
    mount.app = _GradioGate(mount.app)


def release(held_by_handlers: object) -> None:
    """Caches in Gradio and FastAPI keep a stopped page's handlers alive. They must not keep the boxes too."""
    vars(held_by_handlers).clear()


class _GradioGate:
    """Serve only as much of Gradio as the page needs, at whatever address the browser used."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if scope["type"] == "http" and path == "/":
            await self._page(scope, receive, send)
        elif scope["type"] == "http" and EVENTS.fullmatch(path):
            await self._event(scope, receive, send)
        elif FILES.fullmatch(path) or TRANSFERS.fullmatch(path):
            await self._app(scope, receive, send)
        else:
            await JSONResponse({"error": "Cropdeck has no such page."}, 404)(scope, receive, send)

    async def _page(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Gradio writes its address into the page, but behind a proxy only the browser knows it."""
        marker = f"{secrets.token_hex(8)}.invalid".encode()
        messages: list[Message] = []

        async def keep(message: Message) -> None:
            messages.append(message)

        await self._app({**scope, "headers": [(b"host", marker)], "query_string": b"", "scheme": "http"}, receive, keep)
        page = b"".join(message.get("body", b"") for message in messages)
        page = page.replace(b'"http://%s"' % marker, BROWSERS_ROOT)
        page = page.replace(b'<link rel="manifest" href="/manifest.json" />', b'<link rel="icon" href="favicon.ico">')
        await HTMLResponse(page, messages[0]["status"], {"Cache-Control": "no-store"})(scope, receive, send)

    async def _event(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Gradio would download any URL that an event names as a file."""
        body = await Request(scope, receive).body()
        try:
            json.loads(body, object_hook=_no_files)
        except (ValueError, RecursionError) as error:
            await JSONResponse({"error": f"The request is malformed: {error}."}, 400)(scope, receive, send)
            return
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, replay, send)


def _no_files(value: dict[str, object]) -> dict[str, object]:
    if "path" in value:
        raise ValueError("it names a file")
    return value
