"""The routes under /cropdeck. They serve the page alone, and are no public interface."""

import functools
import json
import mimetypes
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pydantic
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from cropdeck import CropdeckError
from cropdeck.project import queries
from cropdeck_ui.api import (
    checking,
    columns,
    commands,
    export_form,
    export_run,
    grid,
    models,
    opening,
    opinions,
    questions,
    spot_check,
    views,
)
from cropdeck_ui.state.jobs import WAIT_S
from cropdeck_ui.state.workspace import OpenProject, OtherProjectError, Workspace
from cropdeck_ui.wording import for_page

STATIC = Path(__file__).parent.parent / "static"

Call = Callable[..., Response | dict[str, Any]]


def state(workspace: Workspace, *, project: str = "", revision: int = -1) -> dict[str, Any]:
    """The jobs, and the project's state unless the page has it already."""
    # Jobs first: the state that comes with a finished job then holds what it did.
    reply, opened = {"jobs": [job.plain() for job in workspace.jobs.all()]}, workspace.current
    _authors(opened)
    unchanged = (project, revision) == (opened.key, queries.revision(opened.project))
    return reply if unchanged else reply | views.project_state(opened)


def wait_for_job(workspace: Workspace, *, job: str) -> dict[str, Any]:
    """The job with its result, as soon as it ends, or as it stands after a moment."""
    found = workspace.jobs.get(job)
    found.is_running(WAIT_S)
    return {**found.plain(), "result": found.result}


def cancel_job(workspace: Workspace, *, job: str) -> dict[str, Any]:
    workspace.jobs.get(job).cancel.set()
    return {}


def _authors(opened: OpenProject) -> dict[str, str | None]:
    """Which browser tab did each step, from the moment that a page first shows the project."""
    return opened.cached("authors", None, lambda: queries.earlier_steps(opened.project))


# Each takes the workspace, and the request's JSON as keyword arguments.
WORKSPACE_CALLS: dict[str, Call] = {
    "browse": opening.browse,
    "cancel_job": cancel_job,
    "label_columns": columns.label_columns,
    "label_preview": columns.label_preview,
    "open": opening.open_source,
    "open_form": opening.open_form,
    "state": state,
    "uploaded": opening.uploaded,
    "wait_for_job": wait_for_job,
}
# Each takes the open project instead, and is refused unless the request's `project` is that one. Its edits belong to
# the request's `tab`.
PROJECT_CALLS: dict[str, Call] = {
    "add": opening.add_source,
    "labels": opening.label_report,
    "open_report": opening.open_report,
    "relink": opening.relink,
    "remove_video": opening.remove_video,
    "videos": opening.video_list,
    "counts": views.box_counts,
    "crop": views.crop_view,
    "film_strip": views.film_strip,
    "frame": views.frame_view,
    "frame_times": views.frame_times,
    "identities": views.identities,
    "lanes": views.lanes_view,
    "steps": views.steps,
    "tiles": views.tiles_view,
    "clean_up_preview": commands.preview_clean_up,
    "command": commands.run_command,
    "start_command": commands.start_command,
    "analyze": models.analyze,
    "bare_videos": models.bare_videos,
    "check_model": models.check_model,
    "detect": models.detect,
    "detect_form": models.detect_form,
    "follow": models.follow,
    "followed": models.followed,
    "is_analyzed": models.is_analyzed,
    "try_detector": models.try_detector,
    "grid_edit": grid.grid_edit,
    "grid_listing": grid.grid_listing,
    "grid_page": grid.grid_page,
    "likeness_examples": grid.likeness_examples,
    "split_between": grid.split_between,
    "add_predictions": opinions.add_predictions,
    "embed_tracks": opinions.embed_tracks,
    "opinions": opinions.opinions,
    "read_words": opinions.read_words,
    "words_model": opinions.words_model,
    "questions": questions.question_page,
    "search_questions": questions.search_questions,
    "hard_frames": checking.hard_frames,
    "frame_marks": checking.frame_marks,
    "change_settings": export_form.change_settings,
    "export_form": export_form.export_form,
    "export_plan": export_run.export_plan,
    "export_status": export_run.export_status,
    "identity_to_confirm": export_run.identity_to_confirm,
    "mark_spot_check": spot_check.mark_spot_check,
    "spot_check_screen": spot_check.spot_check_screen,
    "start_spot_check": spot_check.start_spot_check,
    "label_formats": export_run.label_formats,
    "write_labels": export_run.write_labels,
    "export": export_run.start_export,
}
DOWNLOADS = {"dataset.zip": export_run.download_zip, "contact-sheet": export_run.download_contact_sheet}


def build_routes(workspace: Workspace) -> list[BaseRoute]:
    def in_workspace(call: Call, /, tab: str = "", **arguments: Any) -> Response | dict[str, Any]:
        return call(workspace, **arguments)

    def in_project(call: Call, /, project: str = "", tab: str = "", **arguments: Any) -> Response | dict[str, Any]:
        with workspace.working_on(project) as opened, queries.acting(_authors(opened), tab):
            return call(opened, **arguments)

    def download(call: Callable[[Workspace, str | None], Response], request: Request) -> Response:
        try:
            return call(workspace, request.query_params.get("job"))
        except (CropdeckError, OSError) as error:
            return _error(str(error), 404)

    calls = {name: functools.partial(in_workspace, _checked(call)) for name, call in WORKSPACE_CALLS.items()}
    calls |= {name: functools.partial(in_project, _checked(call)) for name, call in PROJECT_CALLS.items()}
    # Windows' registry often calls .js plain text, which browsers will not run as a module.
    mimetypes.add_type("text/javascript", ".js")
    routes: list[BaseRoute] = [
        *[_json_route(name, call) for name, call in calls.items()],
        *[Route(f"/{name}", functools.partial(download, call)) for name, call in DOWNLOADS.items()],
        Mount("/static", _FreshFiles(directory=STATIC)),
    ]
    return [Mount("/cropdeck", routes=routes)]


class _FreshFiles(StaticFiles):
    """After an upgrade, the browser must not mix old modules with new ones."""

    def file_response(self, *arguments: Any, **keywords: Any) -> Response:
        response = super().file_response(*arguments, **keywords)
        response.headers["Cache-Control"] = "no-cache"
        return response


_checked = pydantic.validate_call(config=pydantic.ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))


def _json_route(name: str, call: Call) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            arguments = dict(**json.loads(await request.body()))
        except (ValueError, TypeError, RecursionError):
            return _error("The request is malformed: it is not a JSON object.", 400)
        try:
            reply = await run_in_threadpool(functools.partial(call, **arguments))
        except queries.StorageError as error:
            return _error(str(error), 507)
        except (CropdeckError, OSError) as error:
            return _error(str(error), 410 if isinstance(error, OtherProjectError) else 409)
        except UnicodeEncodeError as error:
            return _error(f"{error.object!a} is not valid text, so it cannot be used here.", 400)
        except pydantic.ValidationError as error:
            return _error(f"The request is malformed: {error.errors()[0]['msg']}.", 400)
        return reply if isinstance(reply, Response) else _json(reply)

    return Route(f"/api/{name}", endpoint, methods=["POST"])


def _error(message: str, status: int) -> Response:
    return _json({"error": for_page(message)}, status)


def _json(content: dict[str, Any], status: int = 200) -> Response:
    """As ASCII, in which a file name that is not UTF-8 goes to the page and comes back unchanged."""
    return Response(json.dumps(content, allow_nan=False), status, media_type="application/json")
