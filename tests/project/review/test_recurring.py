"""A false box that recurs is one question, which harms nothing else that stands at one spot."""

import pandas as pd
import pytest

import cropdeck
from cropdeck import CropdeckError
from cropdeck.project import queries
from cropdeck.project.review import doubts, questions
from support import pictures
from support.spots import TRACKS, spots_scene


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    path = tmp_path_factory.mktemp("spots") / "spots.mp4"
    with cropdeck.open(path, spots_scene(path)) as project:
        project.edit.same_object([(0, track) for track in TRACKS["bay"]])
        with project.store.step("As if Clean up had joined them") as step:
            step.assign(step.columns.find(), decided=0)
        yield project


@pytest.fixture
def scene(opened):
    start = queries.state(opened).undo
    yield opened
    while queries.state(opened).undo != start:
        opened.undo()


def spots(project):
    """The recurring questions, by the name of what they are about."""
    found = project.suspects.query("reason == 'recurring'")
    return {name: row for row in found.itertuples() for name, tracks in TRACKS.items() if row.track in tracks}


def test_one_answer_rejects_every_pass_and_nothing_else(scene):
    found, before = spots(scene), scene.boxes
    assert found.keys() == {"poster", "parked"}
    poster = found["poster"]
    assert "7 times at one spot, and never moves. 2 other tracks cross the spot" in poster.text
    assert scene.suspects["track"].isin(TRACKS["poster"]).sum() == 1
    shown = queries.question_rows(scene, poster.box, "recurring", None)
    assert sorted(box["track"] for row in shown for box in row) == [*TRACKS["poster"]]
    scene.edit.accept(poster.box, "recurring")
    pd.testing.assert_frame_equal(scene.boxes, before[~before["track"].isin(TRACKS["poster"])])
    assert scene.undo() == poster.fix == "Reject 56 boxes at this spot"
    assert len(scene.boxes) == len(before)


def test_the_answer_may_be_a_region(scene):
    box = spots(scene)["poster"].box
    scene.edit.accept(box, "recurring", as_region=True)
    assert scene.edit.notices[0].endswith("of 9 tracks.")
    assert scene.ignored_regions.iloc[0].tolist()[:4] == pytest.approx([20, 20, 44, 60], abs=2)
    assert list(spots(scene)) == ["parked"]
    with pytest.raises(CropdeckError, match="no longer stands"):
        scene.edit.accept(box, "recurring", as_region=True)
    with pytest.raises(CropdeckError, match="Only a recurring"):
        scene.edit.accept(box, "gap", as_region=True)
    scene.undo()
    assert scene.ignored_regions.empty
    assert "poster" in spots(scene)


def test_a_parked_car_is_only_asked_about_and_only_once(scene):
    car, boxes = spots(scene)["parked"], scene.boxes.query("11 <= track <= 14").index
    assert not doubts.open_questions(scene.store, scene.catalog).doubts.index.isin(boxes).any()
    with pytest.raises(CropdeckError, match="a look of its own"):
        scene.edit.accept_all("recurring")
    scene.edit.dismiss(car.box, "recurring")
    assert list(spots(scene)) == ["poster"]
    scene.edit.clean_up()
    assert boxes.isin(scene.boxes.index).all()


@pytest.mark.parametrize("reason", ["recurring", "rare_class", "short_track"])
def test_a_keep_says_that_it_is_an_object_whichever_question_it_answers(scene, reason):
    """So the first two can share a bit. The third has its own, and acts alike."""
    poster = spots(scene)["poster"]
    scene.edit.dismiss(poster.box, reason)
    assert list(spots(scene)) == ["parked"]
    assert scene.suspects.query("track == @poster.track and reason in ('rare_class', 'short_track')").empty


def test_an_edit_of_any_pass_ends_the_question_as_it_stood(scene):
    poster, found = spots(scene)["poster"], questions.latest_search(scene.store)
    scene.edit.move(scene.boxes.query("track <= 7 and track != @poster.track").index[0], (20, 20, 45, 60))
    assert poster.box not in questions.standing(scene.store, found).query("reason == 'recurring'")["box"].tolist()


def test_the_videos_of_a_camera_share_the_question(tmp_path):
    boxes = spots_scene(tmp_path / "whole.mp4").query("frame < 48")
    frames = [frame.rgb() for frame in cropdeck.video.open_video(tmp_path / "whole.mp4").reader().read_many(range(50))]
    (tmp_path / "gate").mkdir()
    for length in (48, 50):
        pictures.write(tmp_path / f"gate/take{length}.mp4", frames[:length], options={"preset": "ultrafast"})
    boxes = pd.concat([boxes.assign(video=f"take{length}.mp4") for length in (48, 50)], ignore_index=True)
    with cropdeck.open(tmp_path / "gate", boxes) as project:
        poster = spots(project)["poster"]
        assert "4 times at one spot of 2 videos" in poster.text
        project.edit.accept(poster.box, "recurring", as_region=True)
        assert project.ignored_regions["whole_camera"].tolist() == [True]
        assert not spots(project)
