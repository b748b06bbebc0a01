"""Decide who gets in. Every request passes here first: Gradio checks neither Host nor Origin."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cropdeck_ui.security.login import Login

# The browser itself then refuses any outside request. Gradio needs inline scripts and eval.
CONTENT_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'self'"


class Guard:
    """Passes a request on, without the token in its path, or answers it with a refusal."""

    def __init__(self, app: ASGIApp, login: Login) -> None:
        self._app = app
        self._login = login

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = CONTENT_POLICY
                headers["Referrer-Policy"] = "same-origin"
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        first, slash, rest = scope["path"][1:].partition("/")
        answer = self._own_answer(HTTPConnection(scope), first, slash + rest)
        scope = {**scope, "path": slash + rest, "raw_path": scope["raw_path"].removeprefix(f"/{first}".encode())}
        await (answer or self._app)(scope, receive, send_with_policy)

    def _own_answer(self, request: HTTPConnection, secret: str, path: str) -> Response | None:
        login, is_get = self._login, request.scope.get("method") == "GET"
        if path == "/ping" and is_get and (login.accepts(secret) or login.takes_ticket(secret)):
            # This is how a notebook finds the way that leads here, and gets the token for its ticket.
            return JSONResponse({"cropdeckToken": login.token}, headers={"Access-Control-Allow-Origin": "*"})
        if not login.accepts(secret):
            return login.challenge(request)
        if not path:
            return RedirectResponse(f"{login.token}/", 303)
        follows_a_link = path == "/" and is_get and "origin" not in request.headers
        if not follows_a_link and not _is_from_own_page(request.headers):
            return JSONResponse({"error": "Cropdeck answers only its own page. A proxy must pass Host on."}, 403)
        return None


def _is_from_own_page(headers: Headers) -> bool:
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    if site in ("cross-site", "same-site"):
        return False
    if origin is None or site == "same-origin":  # the browser's word holds if a proxy changed Host
        return True
    return origin.partition("://")[2] in (headers.get("host"), headers.get("x-forwarded-host"))
