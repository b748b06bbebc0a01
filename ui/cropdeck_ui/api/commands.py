"""Carry out the page's edits. Each is a call of the Python API."""

import functools
import inspect
from typing import Any, get_type_hints

import numpy as np
import pydantic

from cropdeck import CropdeckError
from cropdeck._util.notices import info
from cropdeck.project import queries
from cropdeck_ui.api.views import project_state
from cropdeck_ui.state.workspace import OpenProject

Reply = dict[str, Any]


def run_command(opened: OpenProject, *, name: str, arguments: dict[str, Any], seen: int) -> Reply:
    """The reply leaves only when the edit is in the file. `seen` is the revision that the user was looking at."""
    if name in ("undo", "redo"):
        return _replay(opened, name, arguments.get("agreed"), seen)
    _check(name, arguments)
    reply = _run(opened, name, arguments, seen, exclusive=True)
    if name == "draw_keyframe" and reply["result"] is not None:
        # The page may have left the frame by now, and must still learn the box's track.
        (reply["box"],) = queries.boxes_as_json(opened.project, np.array([reply["result"]]))
    return reply


def start_command(opened: OpenProject, *, kind: str, name: str, arguments: dict[str, Any], seen: int) -> Reply:
    """Run a long edit as a job called `kind`. Frames and other edits are served meanwhile."""
    _check(name, arguments)
    return opened.jobs.start(kind, lambda: _run(opened, name, arguments, seen, exclusive=False)).plain()


def preview_clean_up(opened: OpenProject, *, skip: list[str]) -> Reply:
    """Start a job whose result is what Clean up would do, by count and example."""
    return opened.jobs.start("Previewing Clean up", lambda: queries.preview_clean_up(opened.project, skip)).plain()


def _run(opened: OpenProject, name: str, arguments: dict[str, Any], seen: int, *, exclusive: bool) -> Reply:
    return reply_of(opened, name, queries.run_command(opened.project, name, arguments, seen=seen, exclusive=exclusive))


def _replay(opened: OpenProject, name: str, agreed: object, seen: int) -> Reply:
    """Undo or redo. For someone else's step, the reply asks first, with a mark that the page sends back as `agreed`."""
    with queries.anothers_step(opened.project, undo=name == "undo") as step:
        if step is None or step[0] == agreed:
            return _run(opened, name, {}, seen, exclusive=True)
        mark, label = step
        text = f"“{label}” was {'done' if name == 'undo' else 'undone'} in another tab or a notebook."
        return question_reply(opened, text, mark)


def question_reply(opened: OpenProject, text: str, result: object = None) -> Reply:
    """The reply of an edit that changes nothing until the user has agreed."""
    state = queries.state(opened.project)
    return reply_of(opened, "", queries.Outcome(result, [info(queries.QUESTION, text)], state.revision, state))


def reply_of(opened: OpenProject, name: str, outcome: queries.Outcome) -> Reply:
    result, notices, before, state = outcome
    not_steps = {"undo": f"Undone: {state.redo}", "redo": f"Redone: {state.undo}", "set_goal": "The goal is saved"}
    done = not_steps.get(name, f"Done: {state.undo}")
    return {
        "result": result,
        "done": None if state.revision == before else done,
        "notices": [notice.plain() for notice in notices],
        "before": before,
        "state": project_state(opened, state),
    }


def _check(name: str, arguments: dict[str, Any]) -> None:
    """Hold the arguments to the command's signature. Whether their values make sense is for the command to say."""
    if name not in queries.COMMANDS:
        raise CropdeckError(f"There is no command {name!r}. Reload the page.")
    try:
        inspect.signature(queries.COMMANDS[name]).bind(None, **arguments)
    except TypeError as error:
        raise CropdeckError(f"The command {name!r} is malformed: {error}. Reload the page.") from None
    for key, value in arguments.items():
        _parameter_type(name, key).validate_python(value, strict=True)


@functools.lru_cache(maxsize=256)
def _parameter_type(name: str, key: str) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(get_type_hints(queries.COMMANDS[name]).get(key, Any))
