"""Follow a box as a job that the page can watch."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from cropdeck.analysis.follow.viewer import Viewer
from cropdeck.project.queries import following
from cropdeck_ui.api.cleanup import resolve_model
from cropdeck_ui.api.commands import reply_of
from cropdeck_ui.api.jobs import WAIT_S
from cropdeck_ui.state.workspace import OpenProject


def follow(
    opened: OpenProject,
    *,
    box: int,
    lasts: Annotated[list[int], Field(min_length=1, max_length=2)],
    model: str | None = None,
    per_second: Annotated[float, Field(ge=1)] | None = None,
    corrected: int | None = None,
) -> dict[str, Any]:
    """With `per_second` it is watched, at up to so many frames. `corrected` is the revision of a correction to join."""
    model, viewer = resolve_model(opened, model or None), Viewer(per_second) if per_second else None

    def work() -> dict[str, Any]:
        return reply_of(opened, "follow", following.follow(opened.project, box, lasts, model, viewer, corrected))

    job = opened.jobs.start("Following", work)
    opened.followed = {job.id: viewer}
    return job.plain()


def followed(opened: OpenProject, *, job: str, seen: int, wait: bool = True) -> dict[str, Any]:
    """The newest frame and its box. `seen` is the `count` of the one that the page has on screen."""
    viewer: Viewer | None = opened.followed.get(job)
    return viewer.look(seen, WAIT_S * wait) if viewer else {}


CALLS: dict[str, Callable[..., dict[str, Any]]] = {"follow": follow, "followed": followed}
