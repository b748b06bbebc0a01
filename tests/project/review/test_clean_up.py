"""Clean up and the questions about pairs, on videos of coloured shapes and on the sample."""

import threading

import numpy as np
import pandas as pd
import pytest

import cropdeck
from cropdeck._util.progress import watching
from cropdeck.errors import CancelledError
from cropdeck.project.review import cleanup
from cropdeck.repair.plan import FIXES
from support.edits import state
from support.shapes import Pass, across, write_shapes

# Six things, each seen three times, in another lane each time.
RETURNING = [across(thing, 150 * visit + 3 * thing, (thing + visit) % 6) for visit in range(3) for thing in range(6)]
CROSSING = [Pass(0, range(90), (10, 10), (290, 60)), Pass(1, range(90), (10, 60), (290, 10))]
BYSTANDERS = [across(thing, 0, thing, length=90) for thing in (3, 4, 5)]


def open_shapes(path, boxes):
    return cropdeck.open(path, boxes.drop(columns="thing").reset_index(drop=True))


def things_by(project, truth, column):
    """For each track or identity, the things that its detected boxes show."""
    boxes = project.boxes.merge(truth[["frame", "x1", "y1", "thing"]])
    return sorted(sorted(set(things)) for _, things in boxes.groupby(column)["thing"])


def answer_truly(project, truth, most=4):
    """Clean up may leave a switch in given ids as a question. Answer the first few by the things on either side."""
    for _ in range(most):
        if (asked := project.suspects.query("reason in ('id_switch', 'same_object')")).empty:
            return
        box, reason, other = asked.iloc[0][["box", "reason", "other_box"]]
        boxes = project.boxes
        known, things = boxes.merge(truth[["frame", "x1", "y1", "thing"]]), set()
        for one, step in ((box, -1), (other, 1)):
            own = known[known["track"] == boxes["track"][one]].set_index("frame")["thing"]
            side = own[(own.index - boxes["frame"][one]) * step >= 0]
            things.add((side if len(side) else own).mode()[0])
        is_yes = (len(things) == 1) == (reason == "same_object")
        (project.edit.accept if is_yes else project.edit.dismiss)(box, reason, other)


@pytest.fixture(scope="module")
def faulty_footage(tmp_path_factory):
    """One fault for each fix."""
    path = tmp_path_factory.mktemp("shapes") / "faulty.mp4"
    boxes = write_shapes(path, RETURNING)
    track, frame = boxes["track"].copy(), boxes["frame"]
    boxes.loc[track == 1, "track"] = -1
    boxes.loc[(track == 2) & (frame >= 30), "track"] = 50
    boxes.loc[(track == 3) & (frame == 20), "class_id"] = 1
    boxes.loc[track == 8, "track"] = 5  # Another thing, long after.
    double = boxes[(track == 6) & frame.between(30, 39)].assign(track=51, confidence=0.5, x1=lambda b: b["x1"] + 1)
    stray = boxes[:1].assign(frame=100, track=52, confidence=0.4, x1=150, x2=170)
    return path, pd.concat([boxes[~((track == 4) & frame.between(30, 32))], double, stray])


@pytest.fixture
def faulty(faulty_footage, tmp_path):
    path, boxes = faulty_footage
    with cropdeck.open(path, boxes.drop(columns="thing"), project=tmp_path / "faulty.cropdeck") as project:
        yield project


def box_at(project, track, frame):
    return int(project.boxes.query("track == @track and frame == @frame").index[0])


def test_each_thing_ends_as_one_identity_of_whole_tracks(faulty, faulty_footage):
    faulty.edit.clean_up()
    answer_truly(faulty, faulty_footage[1])
    assert things_by(faulty, faulty_footage[1], "identity") == [[thing] for thing in range(6)]
    assert faulty.boxes.groupby("track").size().tolist() == [60] * 18


def test_it_makes_its_fixes_as_one_undo_step_and_plans_once(faulty, monkeypatch):
    before, plans, plan = state(faulty), [], cleanup.Plan
    monkeypatch.setattr(cleanup, "Plan", lambda *arguments: plans.append(1) or plan(*arguments))
    counts = faulty.edit.clean_up(preview=True)
    assert state(faulty) == before
    assert (faulty.edit.clean_up(), len(plans)) == (counts, 1)
    assert [counts[fix] for fix in ("link", "doubles", "strays", "join", "classes", "gaps")] == [60, 10, 1, 1, 1, 3]
    boxes = faulty.boxes
    assert (len(boxes), boxes["track"].nunique() - boxes["identity"].nunique()) == (18 * 60, counts["identities"])

    assert not any(faulty.edit.clean_up().values())
    assert [notice.code for notice in faulty.edit.notices] == ["unchanged"]
    assert (faulty.undo(), state(faulty)) == ("Clean up", before)


def test_each_fix_can_be_left_out(faulty):
    is_left = {
        "link": lambda boxes: boxes["track"].isna().sum() == 60,
        "doubles": lambda boxes: len(boxes.query("confidence == 0.5")) == 10,
        "strays": lambda boxes: len(boxes.query("confidence == 0.4")) == 1,
        "split": lambda boxes: len(boxes.query("track == 5")) == 120,
        "join": lambda boxes: len(boxes.query("track == 50")) == 33,
        "identities": lambda boxes: boxes["identity"].nunique() == boxes["track"].nunique(),
        "classes": lambda boxes: boxes["class_id"].sum() == 1,
        "gaps": lambda boxes: len(boxes.query("track == 4")) == 57,
    }
    for fix in FIXES:
        # What is left of a double is short enough to be a stray.
        assert faulty.edit.clean_up(skip=[fix, "strays"] if fix == "doubles" else fix)[fix] == 0
        assert is_left[fix](faulty.boxes), fix
        faulty.undo()
    with pytest.raises(cropdeck.CropdeckError, match="no fix 'gap' to skip"):
        faulty.edit.clean_up(skip="gap")


def test_it_never_overrules_an_edit(faulty):
    edit = faulty.edit
    edit.move(stray := box_at(faulty, 52, 100), (151, 3, 171, 39))
    edit.relabel(relabelled := box_at(faulty, 9, 180), 1)
    edit.merge(13, 10)
    second_part = edit.split(11, 190)
    edit.reject(double := box_at(faulty, 51, 35))
    edit.restore(double)
    edit.reject(box_at(faulty, 12, 190))
    for _ in range(2):
        edit.clean_up()
        boxes = faulty.boxes
        assert {stray, double} <= set(boxes.index)
        assert boxes.loc[relabelled, "class_id"] == 1
        assert boxes.groupby("track").size()[[10, 12]].tolist() == [120, 59]
        assert boxes["identity"][boxes["track"].isin([11, second_part])].nunique() == 2


def test_restoring_a_double_does_not_cost_the_box_under_it(faulty):
    double, original = box_at(faulty, 51, 35), box_at(faulty, 6, 35)
    faulty.edit.clean_up()
    faulty.edit.restore(double)
    faulty.edit.clean_up()
    assert {double, original} <= set(faulty.boxes.index)


def test_it_never_makes_a_fix_that_was_dismissed(faulty):
    asked = faulty.suspects
    assert {"doubled", "short_track", "class_flicker", "gap", "same_object"} <= set(asked["reason"])
    for row in asked.itertuples():
        faulty.edit.dismiss(row.box, row.reason, row.other_box)
    counts = faulty.edit.clean_up()
    assert [counts[fix] for fix in ("doubles", "strays", "classes", "gaps", "join")] == [0] * 5
    identity, pairs = faulty.boxes["identity"], asked.query("reason == 'same_object'")
    assert (identity[pairs["box"]].to_numpy() != identity[pairs["other_box"]].to_numpy()).all()
    assert asked.merge(faulty.suspects, on=["box", "reason", "other_box"]).empty


def test_hidden_boxes_have_no_say_and_stay_with_their_track(faulty):
    with faulty.store.step("Import") as step:
        step.assign(faint := np.array([box_at(faulty, 50, 40), box_at(faulty, 2, 10)]), confidence=0.1)
    faulty.filter(min_confidence=0.6)
    counts = faulty.edit.clean_up()
    assert [counts[fix] for fix in ("doubles", "strays", "join", "gaps")] == [0, 0, 1, 3]
    assert "13 boxes that the filter hides" in faulty.edit.notices[0]
    boxes = faulty.boxes
    assert len(boxes.query("confidence < 0.6")) == 13
    assert boxes["track"].value_counts()[boxes.loc[faint, "track"]].tolist() == [60, 60]


def test_an_edit_meanwhile_wins_and_cancelling_changes_nothing(faulty, monkeypatch):
    before, cancel, plan = state(faulty), threading.Event(), cleanup.Plan
    with (
        watching(lambda progress: progress.stage == "Mending tracks" and cancel.set(), cancel),
        pytest.raises(CancelledError),
    ):
        faulty.edit.clean_up()
    assert state(faulty) == before

    stray, edits = box_at(faulty, 52, 100), [151, 152, 153, 154]

    def plan_and_edit(*arguments):
        if edits:
            faulty.edit.move(stray, (edits.pop(), 3, 171, 39))
        return plan(*arguments)

    monkeypatch.setattr(cleanup, "Plan", plan_and_edit)
    with pytest.raises(cropdeck.CropdeckError, match="kept changing"):
        faulty.edit.clean_up()
    assert faulty.edit.clean_up()["strays"] == 0
    assert faulty.boxes.loc[stray, "x1"] == 151


@pytest.mark.parametrize("grey", [False, True])
def test_tracks_that_swapped_at_a_crossing_are_put_right(tmp_path, grey):
    boxes = write_shapes(tmp_path / "a.mp4", CROSSING + BYSTANDERS, grey=grey)
    boxes.loc[(boxes["track"] <= 2) & (boxes["frame"] >= 45), "track"] = 3 - boxes["track"]
    with open_shapes(tmp_path / "a.mp4", boxes) as project:
        project.edit.clean_up()
        clear = boxes[(boxes["frame"] - 45).abs() > 10]
        answer_truly(project, clear)
        assert things_by(project, clear, "identity") == [[0], [1], [3], [4], [5]]


def test_things_that_all_look_alike_are_never_fused(tmp_path):
    boxes = write_shapes(tmp_path / "a.mp4", [one._replace(look=0) for one in RETURNING])
    with open_shapes(tmp_path / "a.mp4", boxes.drop(columns="track")) as project:
        project.edit.clean_up()
        assert project.boxes.groupby("identity").size().tolist() == [60] * 18


def test_grey_things_that_return_are_recognised_and_not_mixed(tmp_path):
    boxes = write_shapes(tmp_path / "a.mp4", RETURNING, grey=True)
    with open_shapes(tmp_path / "a.mp4", boxes.drop(columns="track")) as project:
        assert project.edit.clean_up()["identities"] >= 6
        assert {len(things) for things in things_by(project, boxes, "identity")} == {1}


def test_identities_span_videos_and_a_lost_video_is_reported(tmp_path):
    tables = [write_shapes(tmp_path / f"{n}.mp4", RETURNING[: 12 - n]).assign(video=f"{n}.mp4") for n in range(3)]
    with open_shapes(tmp_path, pd.concat(tables).drop(columns="track")) as project:
        path = project.path
    (tmp_path / "2.mp4").unlink()
    with cropdeck.open(path) as project:
        assert project.edit.clean_up()["link"] == sum(map(len, tables))
        assert any(notice.level == "warning" and "2.mp4" in notice for notice in project.edit.notices)
        assert project.boxes.query("video < 2").groupby("identity")["video"].nunique().tolist() == [2] * 6


def test_answers_join_split_and_settle_other_questions(faulty):
    edit, stale = faulty.edit, pytest.raises(cropdeck.CropdeckError, match="no longer stands")
    edit.reject([box_at(faulty, 2, 29)])
    edit.accept(box_at(faulty, 50, 40), "same_object", box_at(faulty, 2, 10))
    assert len(faulty.boxes.query("track == 2")) == 59  # The rejected box's frame is not filled.
    assert faulty.undo() == "Join track 50 to 2"

    later = edit.split(9, 190)
    with faulty.store.step("Import") as step:  # As if the detector had lost it for two frames.
        step.assign(np.array([box_at(faulty, 9, 189), box_at(faulty, later, 190)]), present=False)
    edit.accept(box_at(faulty, 9, 160), "same_object", box_at(faulty, later, 200))
    assert len(faulty.boxes.query("track == 9")) == 60

    last, first = box_at(faulty, 5, 71), box_at(faulty, 5, 153)
    edit.accept(last, "id_switch", first)
    assert faulty.boxes.loc[[last, first], "identity"].nunique() == 2
    for reason in ("id_switch", "same_object"):
        with stale:
            edit.accept(last, reason, first)
    with stale:
        edit.accept(box_at(faulty, 3, 30), "same_object", box_at(faulty, 6, 30))
    with pytest.raises(cropdeck.CropdeckError, match="Give its other_box"):
        edit.dismiss(last, "same_object")

    identity = faulty.boxes["identity"]
    for _ in range(30):
        if (left := faulty.suspects.query("reason == 'same_object'")).empty:
            break
        edit.accept(*left.iloc[0][["box", "reason", "other_box"]])
    assert left.empty
    assert faulty.boxes["identity"].nunique() < identity.nunique() - 5


def test_on_the_sample_no_question_doubts_a_parked_vehicle_or_follows_the_background(project):
    project.edit.clean_up()
    assert project.suspects.query("reason == 'missed'")["crops"].max() < 30  # A walker comes from behind a wall.
    project.edit.accept(project.suspects.query("reason == 'doubled'")["box"].iloc[0], "doubled")
    assert project.suspects.query("reason in ('recurring', 'odd_label') and probability > 0.2").empty


def test_on_the_sample_false_boxes_are_rejected_or_asked_about(project):
    project.edit.clean_up()
    assert len(project.suspects) < 30
    assert "odd_label" not in set(project.suspects["reason"])  # The car is also boxed as a truck.
    for reason in ("doubled", "short_track"):
        project.edit.accept_all(reason)
    assert set(project.boxes["class_name"]) <= {"person", "car", "truck"}
    vehicles = project.boxes.query("class_name != 'person'")
    assert vehicles.groupby(["class_name", "track"]).size().tolist() == [100, 100]


def test_a_person_s_edits_are_counted_apart_from_clean_up_s(project):
    def counts():
        return project.videos.loc[0, ["edits", "automatic_edits"]].tolist()

    project.edit.move(project.boxes.index[0], (10, 10, 60, 90))
    assert counts() == [1, 0]
    project.edit.clean_up()
    edits, automatic = counts()
    assert (edits, automatic > 0) == (1, True)
    project.edit.move(project.boxes.query("origin == 'interpolated'").index[0], (10, 10, 60, 90))
    assert counts() == [2, automatic - 1]
    project.undo()
    assert counts() == [1, automatic]
    project.undo()
    assert counts() == [1, 0]
