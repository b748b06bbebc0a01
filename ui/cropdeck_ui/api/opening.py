"""Opening and adding sources, and the list of a project's videos."""

import dataclasses
import datetime
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import pydantic

import cropdeck
from cropdeck import CropdeckError
from cropdeck._util.access import confined_to
from cropdeck._util.notices import Notice
from cropdeck._util.options import Plain
from cropdeck.labels import ColumnsError
from cropdeck.project import DifferentLabelsError, OpenOptions, queries, recent_projects
from cropdeck_ui.api.views import Index
from cropdeck_ui.security.places import Places, is_kept_project
from cropdeck_ui.security.uploads import keep_uploads
from cropdeck_ui.state.workspace import OpenProject, Workspace
from cropdeck_ui.wording import check_fields, for_page

MAX_RECENT = 8
GROUP_TITLES = {"Labels": "How to read the labels", "Videos": "Which videos to take"}
PROJECT_FIELD = {
    "name": "project",
    "label": "Project file",
    "help": "Name a new file, ending in .cropdeck, to start afresh. The usual one lies beside the source.",
    "kind": "text",
}


def open_form(workspace: Workspace, *, source: str = "") -> dict[str, Any]:
    """The options by group, and the recent projects, with the number of those that are out of this page's reach.

    `source_exists` lets the panel tell a change of source from the correction of a typo.
    """
    groups: dict[str, list[dict[str, Any]]] = {}
    for name, option in OpenOptions.options().items():
        if name == "merge_labels":  # The panel offers it when labels meet edits.
            continue
        field = {key: getattr(option, key) for key in ("label", "kind", "choices")}
        field |= {"name": name, "help": option.help}
        groups.setdefault(GROUP_TITLES.get(option.group, option.group), []).append(field)
    others = [recent for recent in recent_projects() if recent.path != workspace.current.project.path]
    reachable = [recent for recent in others if workspace.places.allows_reading(recent.path)]
    rows = [
        _project_row(recent.path, recent.name, f"Opened {datetime.date.fromtimestamp(recent.opened_at):%d %b %Y}")
        for recent in reachable[:MAX_RECENT]
    ]
    groups["Where the edits go"] = [PROJECT_FIELD]
    return {
        "groups": groups,
        "recent": rows,
        "outside": len(others) - len(reachable),
        "source_exists": _exists(workspace.places, source),
    }


def open_source(
    workspace: Workspace,
    *,
    source: str,
    labels: str = "",
    options: dict[str, Plain] | None = None,
    replace: bool = False,
    project: str = "",
) -> dict[str, Any]:
    """Start the job that opens another project. Which `project` the page showed until now does not matter."""
    places = workspace.places
    request = OpenRequest.checked(places, source, labels, options)

    def work() -> Sequence[Notice]:
        opened = cropdeck.open(
            request.source, request.labels, project=request.project, replace_labels=replace, **request.options
        )
        try:
            # One video out of reach leaves the rest usable, but a project with none in reach is not this page's.
            if (paths := [*queries.video_paths(opened).values()]) and not any(map(places.allows, paths)):
                places.resolve(str(paths[0]))
            notices = opened.notices
        except BaseException:
            opened.close()
            raise
        workspace.switch_to(opened)
        return notices

    return workspace.jobs.start("Opening", lambda: _reported(places, work), alone=True).plain()


def add_source(
    opened: OpenProject,
    *,
    source: str,
    labels: str = "",
    options: dict[str, Plain] | None = None,
    replace: bool = False,
) -> dict[str, Any]:
    """Start the job that adds videos or labels to the open project."""
    request = OpenRequest.checked(opened.places, source, labels, options)
    if request.project:
        raise CropdeckError("Adding goes to the open project. Leave “Project file” empty, or choose Open.")

    def work() -> Sequence[Notice]:
        return opened.project.add(request.source, request.labels, replace_labels=replace, **request.options)

    return opened.jobs.start("Adding", lambda: _reported(opened.places, work)).plain()


def open_report(opened: OpenProject) -> dict[str, Any]:
    """The project's notices as they stand, and the other projects that they say hold edits of its videos."""
    notices = [*dict.fromkeys(opened.project.notices)]
    others = {Path(getattr(notice, "project", "")): notice for notice in notices if notice.code == "edits_elsewhere"}
    elsewhere = [
        _project_row(path, path.name) | {"detail": for_page(notice.text), "isWarning": notice.level == "warning"}
        for path, notice in sorted(others.items())
        if opened.places.allows_reading(path)
    ]
    return {**by_level(notices), "elsewhere": elsewhere}


def by_level(notices: Sequence[Notice]) -> dict[str, list[str]]:
    levels = {"warnings": "warning", "report": "info"}
    return {key: [for_page(one.text) for one in notices if one.level == level] for key, level in levels.items()}


def browse(
    workspace: Workspace, *, path: str | None, video: int = 0, start: pydantic.NonNegativeInt = 0, find: str = ""
) -> dict[str, Any]:
    """With no path at all, the folder of the open project's `video`."""
    if path is None:
        path = str(queries.video_paths(workspace.current.project).get(video, workspace.places.roots[0] / "any").parent)
    return workspace.places.listing(path, start=start, find=find)


def uploaded(_: Workspace, *, files: Annotated[list[str], pydantic.Field(min_length=1)]) -> dict[str, Any]:
    """The lasting path of a file that Gradio has received, or of the folder of several."""
    folder = keep_uploads([Path(file) for file in files])
    return {"path": str(folder / Path(files[0]).name if len(files) == 1 else folder)}


@dataclasses.dataclass(frozen=True)
class OpenRequest:
    source: Path
    labels: Path | None
    project: Path | None
    options: dict[str, Any]

    @classmethod
    def checked(cls, places: Places, source: str, labels: str, options: dict[str, Plain] | None) -> "OpenRequest":
        options = dict(options or {})
        project = places.resolve_optional(str(options.pop("project", "")))
        check_fields(OpenOptions, options)
        if not is_kept_project(path := Path(source)):
            other_way = " Or choose “Add to this project”, if the labels are for its videos." if labels else ""
            path = places.resolve(source, f"Choose a video, a folder or a project first.{other_way}")
        return cls(path, places.resolve_optional(labels), project, options)


def _reported(places: Places, work: Callable[[], Sequence[Notice]]) -> dict[str, Any]:
    """What the work has to say, or the `refusal` that a choice of merging or replacing would lift, or the
    `unknown_columns` that must be assigned first.
    """
    try:
        with confined_to(places.allows_reading):
            notices = work()
    except DifferentLabelsError as refusal:
        problem = for_page(str(refusal).rpartition("\n")[0])
        return {"refusal": f"{problem} Choose above whether to merge or replace, and press the button again."}
    except ColumnsError as unknown:
        return {"unknown_columns": for_page(str(unknown))}
    merged = [for_page(one.text) for one in notices if one.code == "labels_merged"]
    # The panel and the top bar report edits in another project themselves.
    return by_level([one for one in notices if one.code != "edits_elsewhere"]) | {"merged": merged}


def _exists(places: Places, source: str) -> bool:
    with suppress(CropdeckError, OSError):
        return places.resolve(source).exists()
    return False


def _project_row(path: Path, name: str, *details: str) -> dict[str, str]:
    return {"path": str(path), "name": for_page(name), "detail": " · ".join([*details, for_page(str(path))])}


def video_list(opened: OpenProject) -> dict[str, Any]:
    """The rows of `project.videos`, each with its `id` and `path`."""
    table, paths = opened.project.videos, queries.video_paths(opened.project)
    rows = table.astype(object).where(table.notna(), None).to_dict("index")
    return {
        "videos": [
            {**row, "id": key, "path": str(path), "problem": row["problem"] and for_page(row["problem"])}
            for (key, row), path in zip(rows.items(), paths.values(), strict=False)
        ]
    }


def relink(opened: OpenProject, *, video: Index, path: str) -> dict[str, Any]:
    with confined_to(opened.places.allows):
        opened.project.relink(video, opened.places.resolve(path))
    return {}


def remove_video(opened: OpenProject, *, video: Index) -> dict[str, Any]:
    return by_level(opened.project.remove(video))


def label_report(opened: OpenProject, *, video: Index) -> dict[str, Any]:
    numbering, notices = queries.label_report(opened.project, video)
    return {"numbering": numbering, **by_level(notices)}
