"""Wrong classes in imported labels, on generated photos and tracks: the question, and the order of Review."""

import numpy as np
import pandas as pd
import pytest

import cropdeck
from cropdeck.analysis import label_errors
from cropdeck.project import queries
from cropdeck.project.review import stakes
from cropdeck.project.review.doubts import open_questions
from support.edits import state
from support.shapes import across, write_photos, write_shapes

WRONG = [7, 50, 121]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    return folder, write_photos(folder, np.arange(180) % 3)


@pytest.fixture(scope="module")
def tracks(tmp_path_factory):
    """Tracks 1 to 18 show three things by turns, and track 19 a fourth."""
    path = tmp_path_factory.mktemp("shapes") / "shapes.mp4"
    passes = [across(number % 3, 42 * (number // 6), number % 6, length=40) for number in range(18)]
    boxes = write_shapes(path, [*passes, across(3, 126, 0, length=40)])
    return path, boxes.assign(class_id=boxes.pop("thing"))


@pytest.fixture
def opened(tmp_path):
    projects = []

    def open_with(footage, classes):
        source, boxes = footage
        projects.append(cropdeck.open(source, boxes.assign(class_id=classes), project=tmp_path / "odd.cropdeck"))
        return projects[-1]

    yield open_with
    for project in projects:
        project.close()


def planted(photos):
    classes = photos[1]["class_id"]
    return classes.mask(classes.index.isin(WRONG), (classes + 1) % 3)


def odd(project):
    return project.suspects.query("reason == 'odd_label'")


def listed(project, order=None, **changes):
    query = {"by": "box", "sort": "odd", "descending": False, "rejected": False, "class_id": None} | changes
    return queries.make_listing(project, queries.GridQuery(**query), order)


def test_wrong_classes_in_photos_are_asked_about_and_sorted_first(photos, opened):
    project = opened(photos, planted(photos))
    before, asked, true = state(project), odd(project), photos[1]["class_id"]
    assert sorted(asked["box"]) == sorted(listed(project).covers[:3]) == WRONG
    assert asked["probability"].min() > 0.9
    assert true[asked["other_box"]].tolist() == true[asked["box"]].tolist()
    assert listed(project).values[3] > 0.9
    assert listed(project, class_id=2).covers[0] in WRONG
    assert state(project) == before

    first, second, third = asked["box"]
    project.edit.accept(first, "odd_label")
    project.edit.dismiss(second, "odd_label")
    assert odd(project)["box"].tolist() == [third]
    assert project.boxes.index[project.boxes["class_id"] != true].tolist() == sorted([second, third])
    assert sorted(listed(project).covers[:2]) == sorted([second, third])


@pytest.mark.parametrize("given", ["true", "one class", "at random", "a rare twin", "a common twin", "all different"])
def test_right_classes_and_those_that_do_not_show_raise_no_questions(photos, opened, given):
    true, draw = photos[1]["class_id"], np.random.default_rng(0).random(180)
    classes = {
        "true": true,
        "one class": 0,
        "at random": (draw < 0.05).astype(int),
        "a rare twin": true.mask((true == 0) & (draw < 0.15), 3),
        "a common twin": true.mask((true == 0) & (draw < 0.5), 3),
        "all different": true.index,
    }
    project = opened(photos, classes[given])
    assert odd(project).empty
    project.analyze()
    assert listed(project).values.min() > 0.5


def test_with_one_class_the_odd_ones_out_come_first(photos, opened):
    project = opened(photos, 0)
    project.edit.reject(photos[1].query("class_id == 2").index[1:])
    project.analyze()
    assert listed(project).covers[0] == 2


def test_hidden_rejected_and_unlabelled_boxes_are_not_judged(photos, opened):
    project = opened(photos, planted(photos))
    project.edit.reject(7)
    project.edit.relabel(50, -1)
    assert odd(project)["box"].tolist() == [121]
    assert (listed(project).covers[-1], np.isnan(listed(project).values[-1])) == (50, True)
    project.filter(classes="0,2")
    assert odd(project).empty
    project.edit.reject(project.boxes.index)
    assert not len(listed(project).covers)


def test_objects_that_are_no_examples_are_judged_alike(photos, opened, monkeypatch):
    monkeypatch.setattr(label_errors, "MAX_EXAMPLES", 90)
    monkeypatch.setattr(label_errors, "ROWS_AT_ONCE", 2)
    assert sorted(odd(opened(photos, planted(photos)))["box"]) == WRONG


def test_a_rare_class_does_not_change_what_is_thought_of_the_others(photos, opened, monkeypatch):
    monkeypatch.setattr(label_errors, "MAX_EXAMPLES", 45)
    project = opened(photos, planted(photos))
    project.analyze()
    before = listed(project).order.similarity[WRONG]
    project.edit.relabel(0, 9)
    assert listed(project).order.similarity[WRONG] == pytest.approx(before, abs=0.15)


def test_a_large_project_is_judged_again_only_after_many_changes(photos, opened, monkeypatch):
    monkeypatch.setattr(stakes, "LARGE_PROJECT", 100)
    project = opened(photos, planted(photos))
    project.analyze()
    first = listed(project)
    project.edit.relabel(first.covers[0], photos[1]["class_id"][first.covers[0]])
    assert listed(project, first.order).covers.tolist() == first.covers.tolist()
    assert listed(project).covers.tolist() == np.roll(first.covers, -1).tolist()
    project.edit.reject(project.boxes.index[-20:])
    assert not np.isnan(listed(project).values).any()


def test_a_tracks_imported_class_is_one_question_and_a_flicker_is_none(tracks, opened):
    boxes = tracks[1]
    is_flicker = (boxes["track"] == 9) & boxes["frame"].between(50, 62)
    project = opened(tracks, boxes["class_id"].mask((boxes["track"] == 5) | is_flicker, 0))
    (question,) = odd(project).itertuples()
    assert (question.track, question.crops) == (5, 40)
    assert question.probability > 0.5
    listing = listed(project, class_id=0)
    assert sorted(project.boxes["track"][listing.covers[:2]]) == [5, 9]
    assert len(listed(project).covers) == len(listed(project, by="track").covers) == 19
    project.edit.accept(question.box, question.reason)
    assert set(project.boxes.query("track == 5")["class_id"]) == {1}
    assert odd(project).empty


def test_a_track_that_is_like_no_class_is_offered_none(tracks, opened):
    project = opened(tracks, tracks[1]["class_id"] % 3)
    (question,) = odd(project).itertuples()
    assert (question.track, question.fix) == (19, "Clear the class of 40 boxes")
    assert queries.question_rows(project, question.box, question.reason, None)[1] == []
    project.edit.accept(question.box, question.reason)
    assert project.boxes["class_id"].isna().equals(project.boxes["track"].eq(19).astype(bool))


def test_a_long_shot_takes_no_crops_from_an_export(tracks, opened):
    project = opened(tracks, tracks[1]["class_id"].mask(tracks[1]["track"] == 5, 9))
    (question,) = odd(project).itertuples()
    assert (question.track, question.probability < 0.2) == (5, True)
    assert question.box not in open_questions(project.store, project.catalog).doubts


def test_a_label_waits_for_the_double_that_it_looks_like(tracks, opened):
    double = tracks[1].query("track == 19").assign(track=30, class_id=0, confidence=0.5)
    boxes = pd.concat([tracks[1], double.assign(x1=double["x1"] + 1)], ignore_index=True)
    project = opened((tracks[0], boxes), boxes["class_id"])
    (question,) = project.suspects.query("reason == 'doubled'").itertuples()
    assert odd(project).empty
    project.edit.dismiss(question.box, "doubled")
    assert odd(project)["track"].tolist() == [30]
