"""What the Review tab, the film strip and the suspect bar ask for."""

from collections.abc import Callable
from typing import Any

from starlette.responses import Response

CALLS: dict[str, Callable[..., Response | dict[str, Any]]] = {}
