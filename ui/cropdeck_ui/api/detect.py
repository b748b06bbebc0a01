"""The Detect dialog's calls. A model is only ever one that the request names."""

from collections.abc import Callable
from typing import Any

from cropdeck._util.options import Plain
from cropdeck.analysis.detect.models import is_hub_name, needs_download
from cropdeck.analysis.detect.settings import DetectSettings
from cropdeck.project.queries import detection
from cropdeck_ui.api.views import Index
from cropdeck_ui.state.workspace import OpenProject
from cropdeck_ui.wording import check_fields, for_page

DETECTING = "Detecting"
Reply = dict[str, Any]


def detect_form(_: OpenProject) -> Reply:
    return {name: {"label": option.label, "help": option.help} for name, option in DetectSettings.options().items()}


def bare_videos(opened: OpenProject) -> Reply:
    bare, _ = detection.videos_by_boxes(opened.project)
    return {"videos": list(bare)}


def check_model(opened: OpenProject, *, model: str) -> Reply:
    """Whether using it would download it, which the page says first."""
    return {"download": needs_download(_allowed(opened, model))}


def try_detector(opened: OpenProject, *, model: str, video: Index, frame: Index, settings: dict[str, Plain]) -> Reply:
    check_fields(DetectSettings, settings)
    name, chosen = _allowed(opened, model), DetectSettings().updated(settings)
    return opened.jobs.start(
        DETECTING, lambda: detection.try_detector(opened.project, name, video, frame, chosen)
    ).plain()


def detect(opened: OpenProject, *, model: str, videos: list[Index], settings: dict[str, Any]) -> Reply:
    check_fields(DetectSettings, settings)
    name = _allowed(opened, model)

    def work() -> Reply:
        notices = opened.project.detect(name, videos, **settings)
        return {"notices": [notice.plain() | {"text": for_page(notice.text)} for notice in notices]}

    return opened.jobs.start(DETECTING, work).plain()


def _allowed(opened: OpenProject, model: str) -> str:
    if is_hub_name(name := model.strip()):
        return name
    return str(opened.places.resolve(model, "Choose a model first: a file, a folder or a name on the hub."))


CALLS: dict[str, Callable[..., Reply]] = {
    call.__name__: call for call in (bare_videos, check_model, detect, detect_form, try_detector)
}
