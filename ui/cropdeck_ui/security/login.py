"""The login: a secret token, carried as the first part of every path.

A cookie would go to every other port of the same host, and browsers withhold it from a notebook's iframe.
"""

import math
import os
import re
import secrets
import time

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from cropdeck import CropdeckError

TOKEN_VARIABLE = "CROPDECK_TOKEN"
TICKET_SECONDS = 60
ADVICE = "Use the address or the token that Cropdeck printed when it started. In a notebook, run the cell again."
FORM = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Log in to Cropdeck</title>
<meta name="color-scheme" content="light dark"><link rel="icon" href="data:,">
<body style="font: 16px/1.5 system-ui, sans-serif; max-width: 30em; margin: 15vh auto">
<h1>Log in to Cropdeck</h1><p role="alert">{message}</p>
<form><label>Token <input name="token" type="password" autofocus required></label> <button>Log in</button></form>"""


class Login:
    """The token is new at each start, unless the environment sets it.

    A page that is left open goes on sending its token to the port, where another account may be listening by then.
    """

    def __init__(self) -> None:
        self.token = os.environ.get(TOKEN_VARIABLE) or secrets.token_hex(16)
        if not re.fullmatch(r"[A-Za-z0-9_-]{16,}", self.token):
            raise CropdeckError(f"{TOKEN_VARIABLE} must be 16 or more letters, digits, - or _.")
        self._ticket_deadlines: dict[str, float] = {}

    def accepts(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(errors="replace"), self.token.encode())

    def new_ticket(self) -> str:
        """A stand-in for the token where it would be saved, as in a notebook. It can be exchanged once, and soon."""
        ticket = secrets.token_hex(16)
        self._ticket_deadlines[ticket] = time.monotonic() + TICKET_SECONDS
        return ticket

    def takes_ticket(self, text: str) -> bool:
        return time.monotonic() < self._ticket_deadlines.pop(text, -math.inf)

    def challenge(self, request: HTTPConnection) -> Response:
        """The answer to a request whose path lacks the token."""
        typed = request.query_params.get("token")
        if typed is not None and self.accepts(typed.strip()):
            # Relative, because a proxy may have put a prefix before the path.
            return RedirectResponse("../" * (request.scope["path"].count("/") - 1) + f"{self.token}/", 303)
        if "text/html" not in request.headers.get("accept", ""):
            return JSONResponse({"error": f"You are not logged in. {ADVICE}"}, 403)
        return HTMLResponse(FORM.format(message=ADVICE if typed is None else f"That is not the token. {ADVICE}"), 403)
