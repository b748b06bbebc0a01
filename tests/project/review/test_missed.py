"""Objects that are still in view where their tracks stop."""

import shutil

import numpy as np
import pytest

import cropdeck
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.table import XYXY
from cropdeck.project.review import following, stakes
from support.shapes import Pass, across, write_shapes
from support.tracks import add_boxes, walk

# Track 1 is lost at frame 60, and 2 is found late. The object of 3 does vanish in mid-picture, and 4 is whole.
PASSES = [
    across(1, 0, 1, length=100),
    across(2, 0, 2, length=100),
    Pass(3, range(60), (10, 120), (160, 120)),
    across(4, 0, 4, length=100),
]


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    """The video, its true boxes, and which of those the detector misses."""
    true = write_shapes(path := tmp_path_factory.mktemp("missed") / "a.mp4", PASSES).drop(columns="thing")
    return path, true, true.eval("track == 1 and frame >= 60 or track == 2 and frame < 40")


@pytest.fixture
def lacking(footage, tmp_path):
    path, true, is_missed = footage
    with cropdeck.open(path, true[~is_missed], project=tmp_path / "a.cropdeck") as project:
        yield project


def missed(project):
    return project.suspects.query("reason == 'missed'").sort_values("track")


def overlaps(boxes, true):
    """Of each box with the true one of its track and frame."""
    return iou(boxes[XYXY].to_numpy(), boxes[["track", "frame"]].astype(int).merge(true)[XYXY].to_numpy())


@pytest.mark.parametrize("large", [False, True])
def test_a_track_is_followed_further_and_a_yes_adds_its_boxes_in_one_step(lacking, footage, monkeypatch, large):
    if large:
        monkeypatch.setattr(stakes, "LARGE_PROJECT", 10)
        monkeypatch.setattr(stakes, "MAX_DRIFT", 1)
    before, asked = lacking.boxes, missed(lacking)
    assert asked[["track", "frame"]].to_numpy().tolist() == [[1, 59], [2, 40]]
    assert (asked["probability"] > 0.5).all()
    for row in asked.itertuples():
        had = lacking.boxes.index
        lacking.edit.accept(row.box, "missed")
        new = lacking.boxes.drop(had)
        assert row.fix == f"Add {len(new)} boxes to class_0 #{row.track}"
        assert len(new) >= 35
        assert overlaps(new, footage[1]).min() > 0.6
        assert set(new["origin"]) == {"followed"}
        assert row.box not in set(missed(lacking)["box"])
    lacking.undo()
    lacking.undo()
    assert lacking.boxes.equals(before)
    assert missed(lacking)["text"].tolist() == asked["text"].tolist()


def test_a_no_holds_from_the_other_side_of_the_gap_and_after_reopening(footage, tmp_path):
    path, true, _ = footage
    boxes = true.query("track != 1 or not 40 <= frame < 62").copy()
    boxes.loc[boxes.eval("track == 1 and frame >= 62"), "track"] = 9
    with cropdeck.open(path, boxes, project=tmp_path / "a.cropdeck") as project:
        (box,) = missed(project)["box"]
    with cropdeck.open(tmp_path / "a.cropdeck") as project:
        project.edit.dismiss(box, "missed")
        project.edit.dismiss(box, "missed")
        assert missed(project).empty
    with cropdeck.open(tmp_path / "a.cropdeck") as project:
        assert missed(project).empty
        with pytest.raises(cropdeck.CropdeckError, match="no longer stands"):
            project.edit.accept(box, "missed")
        project.undo()
        assert missed(project)["box"].tolist() == [box]


def test_a_new_process_or_a_copy_knows_what_was_followed_and_resumes_the_export(lacking, tmp_path, monkeypatch):
    monkeypatch.setattr(following, "MAX_ENDS", 1)
    # Each region hides the ends of another track, so more are followed than a new process would choose.
    for top in (0, 80):
        lacking.edit.add_ignored_region((0, top, 320, top + 80))
        missed(lacking)
        lacking.undo()
    asked, settings = missed(lacking), {"layout": "yolo", "split_seconds": 0.2}
    assert len(asked) == 2
    count = lacking.export(tmp_path / "out", **settings).crops
    for path in (lacking.path, shutil.copy(lacking.path, tmp_path / "copy.cropdeck")):
        with cropdeck.open(path) as project:
            assert project.export(tmp_path / "out", **settings, resume=True).reused == count
            assert missed(project)["text"].tolist() == asked["text"].tolist()


def test_a_project_that_cannot_be_written_has_its_tracks_followed_too(lacking):
    with lacking.store.file.transaction(write=False) as connection:
        connection.execute("PRAGMA query_only = ON")
    original = lacking.path.read_bytes()
    assert missed(lacking)["track"].tolist() == [1, 2]
    assert lacking.path.read_bytes() == original


def test_no_box_is_added_where_a_person_has_been(lacking, footage):
    box = missed(lacking)["box"].iloc[0]
    drawn = footage[1].query("track == 1 and frame == 70")
    add_boxes(lacking, drawn.assign(track=20, video=0))
    lacking.edit.mark_checked(75)
    lacking.edit.add_ignored_region((255, 30, 320, 80))
    had = lacking.boxes.index
    lacking.edit.accept(box, "missed")
    frames = set(lacking.boxes.drop(had)["frame"])
    assert {69, 71, 76} <= frames
    assert not frames & {70, 75, 90}


def test_nothing_is_followed_for_true_tracks_for_crops_or_beyond_the_labels(footage, tmp_path, monkeypatch):
    path, true, is_missed = footage
    monkeypatch.setattr(following, "_path", None)
    cases = [
        (true[~is_missed].drop(columns="confidence"), None),
        (true[~is_missed], "classifier"),
        (true.query("frame < 55"), None),
    ]
    for number, (boxes, goal) in enumerate(cases):
        with cropdeck.open(path, boxes, project=tmp_path / f"{number}.cropdeck") as project:
            project.set_goal(goal)
            assert missed(project).empty


def test_boxes_that_the_filter_hides_are_recovered_if_they_line_up(blank):
    """Those of a track are one question, however many gaps it has."""
    weak = [20, 21, 30, *range(50, 54), *range(55, 60)]
    whole, elsewhere = walk(range(60), track=1), walk(range(50, 60), start=(400, 300), confidence=0.3)
    hidden = whole[whole["frame"].isin(weak)].assign(track=-1, confidence=0.3)
    add_boxes(blank, whole[~whole["frame"].isin([*weak, 54])], hidden, elsewhere)
    blank.filter(min_confidence=0.5)
    before = blank.boxes
    (row,) = missed(blank).itertuples()
    assert row.crops == len(weak) + 1
    blank.edit.accept(row.box, "missed")
    track = blank.boxes.query("track == 1").sort_values("frame")
    np.testing.assert_allclose(track[XYXY], whole[XYXY])
    assert blank.filter(min_confidence=0.5) == 60
    assert len(blank.boxes) == len(before) + 1  # No hidden box is left under a new one.
    blank.undo()
    assert blank.boxes.equals(before)


def test_the_weak_boxes_of_a_detect_run_are_kept_for_this(footage, tmp_path):
    path, true, is_missed = footage
    rows = true.assign(confidence=np.where(is_missed, 0.3, 0.9)).groupby("frame")[[*XYXY, "confidence", "class_id"]]
    frames = iter(table.to_numpy() for _, table in rows)
    with cropdeck.open(path, project=tmp_path / "a.cropdeck") as project:
        project.detect(lambda pictures: [next(frames) for _ in pictures], confidence=0.5)
        assert len(project.boxes) == (~is_missed).sum()
        project.set_goal("classifier")  # So that nothing is followed.
        project.edit.clean_up()
    with cropdeck.open(tmp_path / "a.cropdeck") as project:
        assert project.edit.accept_all("missed") == 2
        found, wanted = (one.sort_values(["frame", "y1"])[XYXY] for one in (project.boxes, true))
        np.testing.assert_allclose(found, wanted)


def test_a_detectors_dataset_has_no_frame_that_is_known_to_lack_an_object(footage, tmp_path):
    path, true, _ = footage

    def exported(name):
        project.export(tmp_path / name)
        files = list((tmp_path / name / "labels").glob("*/*.txt"))
        counts = {int(file.stem.rpartition("_")[2]): len(file.read_text().splitlines()) for file in files}
        assert counts == true.groupby("frame").size()[list(counts)].to_dict()
        return len(counts)

    # The object of track 4 touches the edge on its way, and must keep those boxes.
    boxes = true.query("track != 1 or frame < 40 or frame > 95").copy()
    boxes.loc[boxes.eval("track == 1 and frame > 95"), "track"] = 9
    boxes.loc[boxes.eval("track == 4 and 20 <= frame < 25"), "y2"] = 240
    with cropdeck.open(path, boxes, project=tmp_path / "a.cropdeck") as project:
        assert "edge" in set(project.suspects["reason"])
        project.set_goal("detector")
        assert "edge" not in set(project.suspects["reason"])
        unanswered = exported("before")
        project.edit.accept_all("missed")
        assert exported("after") > unanswered + 30
