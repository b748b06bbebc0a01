"""The jobs that may run a model: detecting, analysing and following. The request names the model."""

from typing import Annotated, Any

from pydantic import Field

from cropdeck._util.options import Plain
from cropdeck.analysis.detect.models import is_hub_name, needs_download
from cropdeck.analysis.detect.settings import DetectSettings
from cropdeck.analysis.follow.viewer import Viewer
from cropdeck.project import queries
from cropdeck_ui.api.commands import reply_of
from cropdeck_ui.api.views import Index
from cropdeck_ui.state.jobs import WAIT_S
from cropdeck_ui.state.workspace import OpenProject
from cropdeck_ui.wording import check_fields, for_page

DETECTING = "Detecting"
Reply = dict[str, Any]


def detect_form(_: OpenProject) -> Reply:
    return {name: {"label": option.label, "help": option.help} for name, option in DetectSettings.options().items()}


def bare_videos(opened: OpenProject) -> Reply:
    bare, _ = queries.videos_by_boxes(opened.project)
    return {"videos": list(bare)}


def check_model(opened: OpenProject, *, model: str) -> Reply:
    """Whether using it would download it, which the page says first."""
    return {"download": needs_download(resolve_model(opened, model))}


def try_detector(opened: OpenProject, *, model: str, video: Index, frame: Index, settings: dict[str, Plain]) -> Reply:
    check_fields(DetectSettings, settings)
    name, chosen = resolve_model(opened, model), DetectSettings().updated(settings)
    return opened.jobs.start(
        DETECTING, lambda: queries.try_detector(opened.project, name, video, frame, chosen)
    ).plain()


def detect(opened: OpenProject, *, model: str, videos: list[Index], settings: dict[str, Any]) -> Reply:
    check_fields(DetectSettings, settings)
    name = resolve_model(opened, model)

    def work() -> Reply:
        notices = opened.project.detect(name, videos, **settings)
        return {"notices": [notice.plain() | {"text": for_page(notice.text)} for notice in notices]}

    return opened.jobs.start(DETECTING, work).plain()


def analyze(opened: OpenProject, *, model: str | None = None, quiet: bool = False) -> Reply:
    """`model` is a hub name, a folder within the page's folders, "" for none, or None for the last one."""
    model = model and resolve_model(opened, model)

    def work() -> Reply:
        notices, used = queries.analyze(opened.project, model)
        return {"notices": [notice.plain() for notice in notices], "model": used}

    return opened.jobs.start("Analysing", work, quiet=quiet).plain()


def is_analyzed(opened: OpenProject) -> Reply:
    return {"analyzed": queries.is_analyzed(opened.project.store, opened.project.catalog)}


def follow(
    opened: OpenProject,
    *,
    box: int,
    lasts: Annotated[list[int], Field(min_length=1, max_length=2)],
    model: str | None = None,
    per_second: Annotated[float, Field(ge=1)] | None = None,
    corrected: int | None = None,
) -> Reply:
    """Start following a box.

    With `per_second`, the page watches at up to that many frames a second. `corrected` is the revision of a correction
    that is to share one undo step with the result.
    """
    model = resolve_model(opened, model) if model else None
    viewer = Viewer(per_second) if per_second else None

    def work() -> Reply:
        return reply_of(opened, "follow", queries.follow(opened.project, box, lasts, model, viewer, corrected))

    job = opened.jobs.start("Following", work)
    opened.followed = {job.id: viewer}
    return job.plain()


def followed(opened: OpenProject, *, job: str, seen: int, wait: bool = True) -> Reply:
    """The newest frame and its box. `seen` is the `count` of the one that the page has on screen."""
    viewer: Viewer | None = opened.followed.get(job)
    return viewer.look(seen, WAIT_S * wait) if viewer else {}


def resolve_model(opened: OpenProject, model: str) -> str:
    """A name on the hub as it is, or else a path within the page's folders."""
    if is_hub_name(name := model.strip()):
        return name
    return str(opened.places.resolve(model, "Choose a model first: a file, a folder or a name on the hub."))
