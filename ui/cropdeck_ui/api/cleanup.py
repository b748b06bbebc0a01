"""The analysis as a job, and the facts that the page shows around Clean up."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cropdeck.project.queries import looking
from cropdeck_ui.state.workspace import OpenProject

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def resolve_model(opened: OpenProject, model: str | None) -> str | None:
    """A hub name stays as it is, and a folder must be within the page's folders."""
    if model and (not _HUB_NAME.fullmatch(model) or Path(model).exists()):
        return str(opened.places.resolve(model))
    return model


def analyze(opened: OpenProject, *, model: str | None = None, quiet: bool = False) -> dict[str, Any]:
    """`model` is a hub name, a folder within the page's folders, "" for none, or None for the last one."""
    model = resolve_model(opened, model)

    def work() -> dict[str, Any]:
        notices, used = looking.analyze(opened.project, model)
        return {"notices": [notice.plain() for notice in notices], "model": used}

    return opened.jobs.start("Analysing", work, quiet=quiet).plain()


def cleaned(opened: OpenProject) -> dict[str, Any]:
    return {"cleaned": looking.is_cleaned(opened.project)}


def identities(opened: OpenProject) -> dict[str, Any]:
    return {"passes": looking.shared_identities(opened.project)}


CALLS: dict[str, Callable[..., dict[str, Any]]] = {"analyze": analyze, "cleaned": cleaned, "identities": identities}
