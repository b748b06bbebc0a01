"""The page's edits, without a browser."""

import inspect
import threading

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

import cropdeck
from cropdeck.project import queries
from cropdeck.project.edits import linking
from cropdeck_ui.api.routes import build_routes
from cropdeck_ui.security.places import Places
from cropdeck_ui.state.workspace import Workspace
from support.sources import small_video
from support.tracks import add_boxes, walk

BOX = [1, 2, 30, 40]
FITTING = {"xyxy": BOX, "name": "van", "reason": "gap", "other": 1}
ODD = [None, "x", -5, 1.5, 10**30, True, [], [[1], [1, 2]], {"a": 1}]


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setattr("cropdeck_ui.api.commands.project_state", lambda *_: {})  # It would load DALI.
    with cropdeck.open(small_video(tmp_path / "a.avi", 6)) as project:
        project.edit.add_class("person")
        project.edit.draw(0, BOX, label=0, track=0)
        workspace = Workspace(project, Places((tmp_path,)))
        yield workspace
        workspace.close()


@pytest.fixture
def post(workspace):
    with TestClient(Starlette(routes=build_routes(workspace))) as client:
        yield lambda route, **body: client.post(
            f"/cropdeck/api/{route}", json={"project": workspace.current.key, **body}
        )


def test_no_argument_of_any_command_gives_a_server_error(post, workspace):
    project = workspace.current.project
    for name, call in [*queries.COMMANDS.items(), ("_step", lambda _: None)]:
        parameters = [*inspect.signature(call).parameters.values()][1:]
        needed = {one.name: FITTING.get(one.name, 0) for one in parameters if one.default is one.empty}
        keys = [one.name for one in parameters] if name != "filter" else ["classes", "min_size"]
        needed.pop("limits", None)
        for arguments in [{}, {"self": 1}, *[needed | {key: value} for key in keys for value in ODD]]:
            before = queries.revision(project)
            reply = post("command", name=name, arguments=arguments, seen=10**6)
            assert reply.status_code in (200, 400, 409), (name, arguments)
            assert reply.status_code == 200 or queries.revision(project) == before


def test_a_file_that_cannot_be_written_is_no_refusal(post, workspace):
    with workspace.current.project.store.file.transaction(write=False) as connection:
        connection.execute("PRAGMA query_only = ON")
    assert post("command", name="reject", arguments={"boxes": 0}, seen=99).status_code == 507


def test_editing_goes_on_while_a_job_links(post, workspace, monkeypatch):
    link_boxes, started, go_on = linking.link_boxes, threading.Event(), threading.Event()

    def slowly(*arguments, **keywords):
        started.set()
        assert go_on.wait(20)
        return link_boxes(*arguments, **keywords)

    monkeypatch.setattr(linking, "link_boxes", slowly)
    post("command", name="draw", arguments={"frame": 5, "xyxy": [40, 2, 60, 20]}, seen=99)
    job = post("start_command", kind="Linking", name="link", arguments={}, seen=99).json()
    assert started.wait(20)
    assert post("command", name="add_class", arguments={"name": "van"}, seen=99).json()["done"] == "Done: Add class van"
    go_on.set()
    ended = workspace.jobs.get(job["id"])
    assert not ended.is_running(20)
    assert ended.result["done"] == "Done: Link a box into 1 track"


def test_undo_and_redo_ask_before_they_take_a_step_of_another_tab_or_a_notebook(post, workspace):
    project = workspace.current.project

    def send(tab, name, **arguments):
        return post("command", tab=tab, name=name, arguments=arguments, seen=99).json()

    def asked(tab, name="undo"):
        before, reply = queries.revision(project), send(tab, name)
        assert (queries.revision(project) == before) == (reply["done"] is None)
        return None if reply["done"] else reply["result"]

    send("ann", "move", box=0, xyxy=[2, 2, 30, 40])
    send("bob", "move", box=0, xyxy=[3, 2, 30, 40])
    send("ann", "move", box=0, xyxy=[4, 2, 30, 40])
    assert not asked("ann")
    assert asked("bob", "redo")
    bobs = asked("ann")
    project.edit.move(0, [4, 2, 30, 40])
    assert "another tab or a notebook" in send("ann", "undo", agreed=bobs)["notices"][0]["text"]
    project.undo()
    assert send("ann", "undo", agreed=bobs)["done"] == "Undone: Move a box"
    assert not asked("ann", "redo")
    assert [asked("ann") for _ in range(3)] == [None] * 3  # The last was there before any page.
    assert project.boxes.empty

    project.redo()
    project.edit.draw(1, BOX)
    job = post("start_command", tab="bob", kind="Linking", name="link", arguments={}, seen=99).json()
    assert not workspace.jobs.get(job["id"]).is_running(20)
    assert asked("ann")
    assert not asked("bob")


def test_a_lowest_confidence_is_refused_if_no_detector_here_goes_that_high(post, workspace):
    def limit(value):
        return post("command", name="filter", arguments={"min_confidence": value}, seen=99)

    assert "For 80%, give 0.8." in limit(80).json()["error"]
    assert limit(1).is_success
    add_boxes(workspace.current.project, walk([1], confidence=95))
    assert limit(80).is_success
