"""The page's requests, without a browser."""

import shutil

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

import cropdeck
from cropdeck.project import queries
from cropdeck.video import FrameCache
from cropdeck_ui.api.routes import build_routes
from cropdeck_ui.security.places import Places
from cropdeck_ui.state.workspace import Workspace
from support.sources import small_video

BOX = [1, 2, 30, 40]


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "videos"
    small_video(folder / "a.avi", 6)
    small_video(folder / "b.avi", 7)
    with cropdeck.open(folder) as project:
        workspace = Workspace(project, Places((folder,)))
        yield workspace
        workspace.close()


@pytest.fixture
def ask(workspace):
    client = TestClient(Starlette(routes=build_routes(workspace)))
    return lambda route, **body: client.post(
        f"/cropdeck/api/{route}", json={"project": workspace.current.key, **body}
    ).json()


@pytest.fixture
def command(ask):
    return lambda name, **values: ask("command", name=name, arguments=values, seen=99)


def test_undo_and_redo_of_a_new_box_say_where_it_was(command):
    box = command("draw", video=1, frame=4, xyxy=BOX)["result"]
    for name in ("undo", "redo"):
        assert command(name)["result"] == {"label": "Draw a box", "box": box, "video": 1, "frames": [4, 4]}


def test_a_frame_arrives_though_a_request_for_another_video_overtakes_it(workspace, monkeypatch):
    previews, get = workspace.current.previews, FrameCache.get

    def overtaken(frames, number):
        monkeypatch.setattr(FrameCache, "get", get)
        previews.frame(1, 0)
        return get(frames, number)

    monkeypatch.setattr(FrameCache, "get", overtaken)
    assert previews.frame(0, 5).rgb().mean() == pytest.approx(5 * 8, abs=2)


def test_a_project_made_afresh_in_the_same_place_takes_no_edit_meant_for_the_old_one(workspace, ask):
    old = workspace.current
    old.project.close()
    old.project.path.unlink()
    workspace.switch_to(cropdeck.open(old.project.path.parent))
    reply = ask("command", project=old.key, name="draw", arguments={"frame": 0, "xyxy": BOX}, seen=99)
    assert "in the meantime" in reply["error"]


def test_a_request_whose_project_is_closed_under_it_is_only_out_of_date(workspace, ask, monkeypatch):
    path, bare_videos = workspace.current.project.path, queries.videos_by_boxes

    def overtaken(project):
        workspace.switch_to(cropdeck.open(path))
        project.close()
        return bare_videos(project)

    monkeypatch.setattr(queries, "videos_by_boxes", overtaken)
    assert "in the meantime" in ask("bare_videos")["error"]


def test_a_failed_export_is_not_shown_under_another_goal(workspace, ask):
    ask("export", folder="out")
    workspace.current.export.is_running(wait_s=None)
    assert "nothing to export" in ask("export_status")["job"]["failure"]
    workspace.current.project.set_goal("detector")
    assert "job" not in ask("export_status")


def test_a_failure_that_the_plan_shows_is_not_shown_again_nor_once_it_is_cured(workspace, ask, command):
    assert "nothing to export" in ask("export_plan")["problem"]
    ask("export", folder="out")
    workspace.current.export.is_running(wait_s=None)
    assert "job" not in ask("export_status")
    command("draw", frame=0, xyxy=BOX)
    assert ask("export_plan")["samples"] == 1
    assert "job" not in ask("export_status")


def test_relinking_reads_nothing_outside_the_allowed_folders(workspace, ask, tmp_path):
    (folder,) = workspace.places.roots
    (folder / "list.txt").write_text(f"{shutil.move(folder / 'a.avi', tmp_path)} 0\n")
    assert "list.txt" in ask("relink", video=0, path="list.txt")["error"]
    workspace.current.project.relink(0, folder / "list.txt")
    assert ask("videos")["videos"][0]["problem"] is None


def test_doubts_about_a_video_name_it_and_stay_with_it(workspace, ask):
    (folder,) = workspace.places.roots
    whole = small_video(folder / "cut.avi", 40).read_bytes()
    (folder / "cut.avi").write_bytes(whole[: len(whole) * 2 // 3])
    notices = workspace.current.project.add(folder / "cut.avi")
    (warning,) = ask("labels", video=2)["warnings"]
    assert "truncated" in warning
    assert f"Warning: {warning}" in notices
    assert warning.startswith("cut.avi: ")
    assert ask("labels", video=0)["warnings"] == []
