"""Requests on the sample: what a frame's reply holds, and what a malformed request gets."""

import json
import math

import pandas as pd
import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from cropdeck.engine import runner
from cropdeck.engine.workers import standby
from cropdeck.project import queries
from cropdeck_ui.api.routes import build_routes
from cropdeck_ui.security.places import Places
from cropdeck_ui.state.workspace import Workspace

BOX = [10, 20, 60, 90]
MISSING = object()
WRONG = [MISSING, None, "x", -1, 99_999, 10**30, 0.5, math.nan, math.inf, True, [], [1, 2], [math.nan] * 4, {"a": 1}]


@pytest.fixture
def post(project, sample):
    workspace = Workspace(project, Places((sample,)))
    client = TestClient(Starlette(routes=build_routes(workspace)), raise_server_exceptions=False)
    with client:
        yield lambda route, **body: client.post(
            f"/cropdeck/api/{route}", content=json.dumps({"project": workspace.current.key} | body)
        )
    workspace.close()


def frame_reply(post, frame):
    packet = post("frame", video=0, frame=frame, picture_width=0).content
    return json.loads(packet[4 : 4 + int.from_bytes(packet[:4], "little")])


def damaged(value):
    """The value with one part of it, at any depth, wrong or left out."""
    if isinstance(value, dict):
        for key, part in value.items():
            rest = {other: value[other] for other in value if other != key}
            yield from (rest if wrong is MISSING else rest | {key: wrong} for wrong in [*WRONG, *damaged(part)])
    elif isinstance(value, list) and value:
        yield from ([wrong, *value[1:]] for wrong in [*WRONG[1:], *damaged(value[0])])


def test_a_frame_says_how_many_of_its_boxes_the_filter_hides(post, project):
    classes = project.boxes.query("frame == 5")["class_id"]
    assert frame_reply(post, 5)["hidden"] == 0
    project.filter(classes=["person"])
    reply = frame_reply(post, 5)
    assert (len(reply["boxes"]), reply["hidden"]) == ((classes == 0).sum(), (classes != 0).sum())


def test_with_clips_a_frame_shows_the_windows_that_are_exported(post, project, tmp_path):
    assert "clip" not in frame_reply(post, 5)["boxes"][0]
    project.filter(classes=["person"])
    queries.save_settings(project.store, {"clip_length": 8, "size": "16"})
    project.export(tmp_path / "clips", workers=1)
    exported = pd.read_csv(tmp_path / "clips/clip_frames.csv")
    for frame in (5, 42, 99):
        shown = [
            tuple(box["window"][side] for side in "xywh") for box in frame_reply(post, frame)["boxes"] if box["clip"]
        ]
        windows = exported.loc[exported["frame"] == frame, ["crop_x", "crop_y", "crop_w", "crop_h"]]
        assert sorted(shown) == sorted(windows.itertuples(index=False, name=None))


@pytest.mark.slow
def test_no_malformed_request_is_a_server_error(post, project):
    query = {"by": "track", "sort": "size", "descending": False, "rejected": False, "class_id": 0, "video": 0}
    before, after = project.boxes.query("track == 4").index[[0, 20]].tolist()
    listing = post("grid_listing", query=query).json()["token"]
    selection, place = {"listing": listing, "ranges": [[0, 1]]}, {"video": 0, "frame": 1}
    commands = {
        "move": {"box": 1, "xyxy": BOX},
        "draw": {**place, "xyxy": BOX, "label": 0, "track": 500},
        "relabel": {"boxes": [1, 2], "label": 2},
        "dismiss": {"box": 1, "reason": "gap"},
        "filter": {"min_confidence": 0.1, "classes": [0]},
        "renumber": {"video": 0, "frame_offset": 0},
    }
    requests = [
        ("frame", {**place, "picture_width": 64, "only_tracks": [1]}),
        ("crop", {**place, "xyxy": BOX}),
        ("lanes", {"video": 0}),
        ("frame_times", {"video": 0}),
        ("labels", {"video": 0}),
        ("tiles", {"spots": [{**place, "xyxy": BOX}], "side": 16}),
        ("film_strip", {"video": 0, "track": 1, "slots": 3}),
        ("grid_page", {"listing": listing, "start": 0, "stop": 2, "slots": 3}),
        ("likeness_examples", {"selection": selection}),
        ("split_between", {"name": "split", "arguments": {"before": before, "after": after}, "seen": 9999}),
        ("grid_edit", {"name": "separate", "arguments": selection, "seen": 9999}),
        ("questions", {"reason": "gap", "place": {"id": 1, "reason": "gap", "score": 0.5}, "step": 1}),
        ("identity_to_confirm", {"among": [1, 2]}),
        ("grid_edit", {"name": "relabel", "arguments": selection | {"label": 2}, "seen": 9999}),
        (
            "grid_listing",
            {"query": query | {"sort": "likeness", "like": [1]}, "selection": selection, "keep_order": True},
        ),
        *[("command", {"name": name, "arguments": values, "seen": 9999}) for name, values in commands.items()],
    ]
    assert [route for route, body in requests if not post(route, **body).is_success] == []
    failed = [(route, bad) for route, body in requests for bad in damaged(body) if post(route, **bad).is_server_error]
    assert not failed, "\n".join(map(str, failed))


def test_each_showing_of_the_export_tab_gets_the_gpu_workers_ready(post, project, monkeypatch):
    prepared = []
    monkeypatch.setattr(runner, "usable_gpus", lambda: ["A GPU"])
    monkeypatch.setattr(standby, "prepare", prepared.append)
    for decoder in "cpu", "gpu", "gpu":
        queries.save_settings(project.store, {"decoder": decoder})
        assert post("export_plan").json()["samples"] == len(project.boxes)
    assert len(prepared) == 2
