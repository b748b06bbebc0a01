"""A second run of the detector joins the edited boxes."""

import os
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import cropdeck
from cropdeck import CropdeckError
from cropdeck.boxes.table import XYXY
from cropdeck.project.ingest.merge import BoxMerger
from cropdeck.project.open import open_without_project
from cropdeck.project.storage.records import FIELDS
from cropdeck.tracks.ops import is_placed
from support.edits import ARGUMENTS, assert_identities_are_sound, state
from support.sources import small_video
from support.tracks import track_of, walk

A, B, C, D = ({"start": (x, 100)} for x in (20, 150, 300, 450))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return small_video(tmp_path_factory.mktemp("merging") / "clip.avi", 30, (640, 480))


def labels(*walks, shift=0, names=("person", "car", "bus"), tracked=True):
    boxes = pd.concat(walks, ignore_index=True)
    boxes[["x1", "x2"]] += shift
    table = boxes[["frame", "class_id", "confidence", *XYXY, *["track"] * tracked]]
    return table.assign(class_name=np.array(names)[boxes["class_id"]])


def records(project):
    with project.store.reading() as columns:
        return columns.table(columns.find(), FIELDS)


def said(notices, code):
    return " ".join(notice.text for notice in notices if notice.code == code)


@pytest.mark.parametrize("tracked", [True, False])
def test_edits_stay_and_new_boxes_join_their_objects(video, tracked):
    gappy = [0, 1, 2, 5, 6]
    first = labels(walk(gappy, track=1, **A), walk(gappy, track=2, **B), walk(range(3), track=3, **C))
    project = open_without_project(video, first)
    edit = project.edit
    edit.relabel_track(1, edit.add_class("runner"))
    edit.add_attribute("jacket", ["dark", "light"])
    edit.set_track_attribute(1, "jacket", "light")
    edit.fill_gaps(5, 1)
    edit.move(track_of(project, 1)["id"][0], (200, 300, 240, 380))
    edit.reject_track(2)
    before, old = state(project), track_of(project, 1)
    walks = [walk(range(10), track=n, confidence=0.7, class_id=1, **at) for n, at in [(3, A), (1, B), (2, D)]]
    second = labels(*walks, shift=3, names=("car", "person"), tracked=tracked)
    with pytest.raises(CropdeckError, match="--merge-labels"):
        project.add(video, second)

    report = said(project.add(video, second, merge_labels=True), "labels_merged")

    now = track_of(project, 1)
    assert now["id"][:7].equals(old["id"])
    assert now["x1"].tolist() == [200, *range(25, 43, 2)]
    assert now["confidence"].tolist() == [0.9] + [0.7] * 9
    assert set(now["origin"][1:]) == {"detected"}
    assert (set(now["class_name"]), set(now["attr_jacket"])) == ({"runner"}, {"light"})
    assert not project.boxes["x1"].between(150, 190).any()
    assert len(track_of(project, 3)) == 3
    others = project.new_boxes.query("x1 > 400")
    assert (len(project.new_boxes), len(others), set(others["class_id"])) == (13, 10, {0})
    assert set(others["track"].dropna()) == ({4} if tracked else set())
    for words in (
        "12 boxes matched, and 18 came",
        "4 boxes took",
        "2 boxes that filled",
        "5 boxes lay",
        "3 boxes that the",
    ):
        assert words in report
    assert project.undo() == "Merge the table"
    assert state(project) == before
    assert project.new_boxes.empty


def test_a_new_box_never_parts_tracks_that_were_joined(video):
    project = open_without_project(video, labels(walk(range(4), track=1, **A), walk(range(6, 10), track=2, **C)))
    project.edit.same_object([(0, 1), (0, 2)])
    project.add(video, labels(walk(range(10), track=1, **A)), merge_labels=True)
    boxes = project.boxes
    assert boxes.groupby("track")["frame"].agg(list).to_dict() == {1: [*range(6)], 2: [6, 7, 8, 9], 3: [6, 7, 8, 9]}
    assert boxes.query("track < 3")["identity"].nunique() == 1


def test_merged_labels_resume_and_move_with_a_new_offset(video, tmp_path):
    labels(walk(range(12), track=1, **A), walk(range(12), track=2, **B)).to_csv(first := tmp_path / "first.csv")
    strided = walk(range(0, 16, 2), track=7, **A)
    labels(strided.assign(frame=range(8)), shift=1).to_csv(second := tmp_path / "second.csv")
    file = tmp_path / "it.cropdeck"
    with cropdeck.open(video, first, project=file) as project:
        project.edit.reject(0)
    with pytest.raises(CropdeckError, match="either merged or replace"):
        cropdeck.open(video, second, project=file, merge_labels=True, replace_labels=True)
    with cropdeck.open(video, second, project=file, merge_labels=True, frame_offset=14) as project:
        assert said(project.notices, "few_matched")
        project.undo()
    with cropdeck.open(video, second, project=file, merge_labels=True, vid_stride=2) as project:
        assert not said(project.notices, "few_matched")
        assert project.new_boxes["frame"].tolist() == [12, 14]
        merged, frames = state(project), project.boxes["frame"]
    for merge in (False, True):
        with cropdeck.open(video, second, project=file, merge_labels=merge) as project:
            assert state(project) == merged
    with cropdeck.open(video, project=file, frame_offset=3) as project:
        assert project.boxes["frame"].equals(frames + 3)


def test_attributes_of_the_labels_give_way_to_a_persons(video):
    project = open_without_project(video, labels(walk(range(3), track=1, **A)))
    project.edit.add_attribute("hat", ["no"])
    project.edit.set_attribute([0], "hat", "no")
    project.add(video, labels(walk(range(4), track=1, **A)).assign(attr_hat="yes"), merge_labels=True)
    assert project.boxes["attr_hat"].tolist() == ["no", "yes", "yes", "yes"]


def test_the_labels_identities_never_take_a_number_in_use(video, tmp_path):
    walks = [walk(frames, track=track, **A) for track, frames in [(1, [0, 1]), (2, [4, 5]), (3, [5, 6])]]
    table = labels(*walks).assign(identity=7)
    project = open_without_project(video, table)
    assert "track 3" in said(project.notices, "separated")
    project.add(small_video(tmp_path / "other.avi", 9, (640, 480)), table[:4])
    assert project.boxes.groupby(["video", "track"])["identity"].first().tolist() == [7, 7, 8, 9, 9]


def random_run(seed):
    """Objects that cross, with misses, doubles, changes of id and class, and boxes without a track."""
    random = np.random.default_rng(seed)
    paths = [((100, 100), (6, 1)), ((170, 100), (-5, 1)), ((400, 200), (2, 1)), ((104, 98), (6, 1))]
    ids = random.permutation(4) + 1
    boxes = pd.concat([walk(range(15), start=at, speed=v, track=n) for n, (at, v) in zip(ids, paths, strict=True)])
    boxes[XYXY] += random.normal(0, 3, (len(boxes), 4))
    boxes["track"] += 4 * (boxes["frame"] > random.integers(20))
    boxes["track"] = boxes["track"].mask(random.random(len(boxes)) < random.choice([0, 0.2, 1]), -1)
    boxes["class_id"] = random.choice(3, len(boxes), p=[0.8, 0.1, 0.1])
    return boxes[random.random(len(boxes)) < random.uniform(0.5, 1)]


QUICK = [name for name in ARGUMENTS if name != "clean_up"]
edits = st.one_of(st.tuples(st.just(method), st.fixed_dictionaries(ARGUMENTS[method])) for method in QUICK)


@pytest.mark.slow
@settings(
    max_examples=int(os.environ.get("CROPDECK_SERIES", "25")),
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(seed=st.integers(0, 10**6), series=st.lists(edits, min_size=6, max_size=14))
def test_a_merge_loses_no_decision_and_a_second_changes_nothing(video, seed, series):
    project = open_without_project(video, labels(random_run(seed)))
    project.edit.add_attribute("hat", ["no", "yes"])
    project.edit.set_attribute(range(0, 12, 3), "hat", "yes")
    for method, arguments in series:
        with suppress(CropdeckError):
            getattr(project.edit, method)(**arguments)
    old, before, new = records(project), state(project), random_run(seed + 1)

    project.add(video, labels(new), merge_labels=True)

    merged, boxes = state(project), records(project)
    now, same = boxes.loc[old.index], ["frame", "class_id", "rejected", "dismissed", "decided", "attribute_0"]
    labelled, tracked = (old["class_id"] >= 0) | (old["decided"] & 2 > 0), old["track"] >= 0
    assert now[same][labelled].equals(old[same][labelled])
    assert now[["track", "identity"]][tracked].equals(old[["track", "identity"]][tracked])
    fixed = is_placed(old) | old["rejected"]
    assert now[[*XYXY, "origin", "rejected"]][fixed].equals(old[[*XYXY, "origin", "rejected"]][fixed])
    assert merged[3] == before[3]
    assert not boxes.query("track >= 0 and not rejected").duplicated(["track", "frame"]).any()
    assert_identities_are_sound(project)

    project.add(video, labels(new), merge_labels=True)
    assert state(project) == merged
    with project.store.step("Merge, without knowing that the labels are the same") as step:
        BoxMerger(project.store, step).merge(0, new)
    assert records(project)[XYXY].equals(boxes[XYXY])
    while project.undo() != "Merge the table":
        pass
    assert state(project) == before


def test_a_run_without_class_names_keeps_the_classes_that_its_boxes_lie_on(video, tmp_path):
    person, car = walk(range(12), track=1, **A), walk(range(12), track=2, class_id=1, **B)
    with cropdeck.open(video, labels(person, car), project=tmp_path / "it.cropdeck") as project:
        # This detector's class 0 is a person too, but its class 1 is something else.
        second = labels(person, walk(range(12), track=3, **C), walk(range(12), track=4, class_id=1, **D))
        project.add(video, second.drop(columns="class_name"), merge_labels=True)
        assert project.new_boxes.groupby("x1")["class_id"].first().iloc[[0, -1]].tolist() == [0, 2]


def test_class_names_that_come_after_the_edits_are_taken(video, tmp_path):
    table = labels(*(walk(range(12), track=n, class_id=n, **place) for n, place in enumerate((A, B, C))))
    file = tmp_path / "it.cropdeck"
    with cropdeck.open(video, table.drop(columns="class_name"), project=file) as project:
        project.edit.reject(0)
        project.edit.rename_class(1, "mine")
    with cropdeck.open(video, table, project=file) as project:
        assert project.class_names == {0: "person", 1: "mine", 2: "bus"}
        assert len(project.boxes) == 35
