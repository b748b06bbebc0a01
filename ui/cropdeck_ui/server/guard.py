"""Turn away requests that another web site made the user's browser send."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

LOOPBACK_NAMES = {"localhost", "127.0.0.1", "::1"}


class LocalOnly:
    """Gradio checks neither Host (DNS rebinding) nor a POST's Origin."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and not _is_local(Headers(scope=scope)):
            await PlainTextResponse("Cropdeck answers only its own page, on this machine.", 403)(scope, receive, send)
            return
        await self._app(scope, receive, send)


def _is_local(headers: Headers) -> bool:
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        return urlsplit(f"//{host}").hostname in LOOPBACK_NAMES and (origin is None or urlsplit(origin).netloc == host)
    except ValueError:
        return False
