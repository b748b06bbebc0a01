"""Checked frames, empty label files and rejected false alarms in a detector's dataset."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cropdeck
from cropdeck import CropdeckError
from cropdeck.plan.frames import plan_export
from cropdeck.project import queries
from cropdeck.project.output.snapshot import take_snapshot
from cropdeck.project.saved.checked import checked_frames
from support.tracks import add_boxes, walk

FRAMES = {"layout": "yolo", "split_seconds": 0.1}


def planned(project, **settings):
    """The number of boxes on each frame of the dataset."""
    inputs, saved = take_snapshot(project.store, project.catalog)
    plan = plan_export(inputs, saved.updated(FRAMES | settings))
    counts = np.bincount(plan.boxes["sample"], minlength=len(plan.samples))
    return dict(zip(plan.samples["frame"], counts.tolist(), strict=True))


def written(out):
    """The side and the number of boxes of each frame in a dataset, by the end of its name."""
    labels = {path.stem: path for path in out.glob("labels/*/*.txt")}
    assert labels.keys() == {path.stem for path in out.glob("images/*/*")}
    return {name: (path.parent.name, len(path.read_text().splitlines())) for name, path in labels.items()}


@pytest.fixture
def gappy(blank):
    """A track with a gap on frames 5 to 7, through which another runs."""
    add_boxes(blank, walk([*range(5), *range(8, 16)], track=1), walk([6, 7], track=2, start=(400, 300)))
    return blank


def test_a_checked_frame_is_exported_even_if_empty_in_a_gap_or_thinned(gappy):
    assert planned(gappy).keys() == {*range(5), *range(8, 16)}
    gappy.edit.mark_checked([5, 6, 13, 40])
    with cropdeck.open(gappy.path) as project:
        assert planned(project, every_nth=8) == {0: 1, 5: 0, 6: 1, 8: 1, 13: 1, 40: 0}
        assert planned(project, only_checked=True) == {5: 0, 6: 1, 13: 1, 40: 0}
        project.edit.mark_checked(40, checked=False)
        assert 40 not in planned(project)
        assert [project.undo(), project.undo()] == ["Uncheck frame 40", "Check 4 frames"]
        with pytest.raises(CropdeckError, match="No checked frame has a box"):
            planned(project, only_checked=True)


@pytest.mark.parametrize("arguments", [(10**6,), ([1, -1],), (1.5,), ("12",), (1, 7)], ids=str)
def test_a_frame_that_is_not_there_is_refused(blank, arguments):
    with pytest.raises(CropdeckError, match=r"frame|video"):
        blank.edit.mark_checked(*arguments)


def test_a_checked_frame_has_the_boxes_that_were_seen(gappy):
    add_boxes(gappy, walk([1, 2], start=(300, 50), confidence=0.1))
    gappy.edit.mark_checked(1)
    gappy.filter(min_confidence=0.3)
    gappy.edit.mark_checked(2)
    assert [planned(gappy)[frame] for frame in (1, 2)] == [2, 1]


def test_a_check_does_not_cover_the_detections_that_were_hidden(gappy):
    add_boxes(gappy, walk([2], start=(300, 50), confidence=0.1))
    gappy.filter(min_confidence=0.3)
    gappy.edit.mark_checked([1, 2, 13])
    assert planned(gappy, only_checked=True, min_confidence=0.05) == {1: 1, 13: 1}
    gappy.filter(min_confidence=0.05)
    assert checked_frames(gappy.store).tolist() == [1, 13]
    assert planned(gappy, only_checked=True, min_confidence=0.3) == {1: 1, 2: 1, 13: 1}
    gappy.edit.mark_checked(2)
    assert planned(gappy, only_checked=True) == {1: 1, 2: 2, 13: 1}


def test_a_check_does_not_cover_the_classes_that_were_hidden(gappy, tmp_path):
    add_boxes(gappy, walk([20], start=(300, 50), class_id=1), walk([21], start=(300, 50), class_id=2))
    gappy.edit.mark_checked([1, 13])
    gappy.filter(classes=[0])
    gappy.edit.mark_checked([1, 6, 40])
    assert planned(gappy, only_checked=True) == {1: 1, 6: 1, 13: 1, 40: 0}
    report = gappy.export(tmp_path / "out", **FRAMES, classes=[0, 1])
    assert any("Taken as not checked: 2 frames" in notice for notice in report.notices)
    assert not {6, 40} & {int(name[-6:]) for name in written(tmp_path / "out")}

    gappy.filter(classes=[1])
    assert checked_frames(gappy.store).tolist() == [1, 13]
    gappy.edit.mark_checked(40)
    gappy.filter(classes=[0, 1])
    assert checked_frames(gappy.store).tolist() == [1, 13, 40]
    gappy.edit.merge_classes(2, 1)
    assert checked_frames(gappy.store).tolist() == [1, 13]
    gappy.undo()
    assert checked_frames(gappy.store).tolist() == [1, 13, 40]


def test_a_later_run_may_add_a_class_that_was_hidden_to_a_checked_frame(project, sample):
    seen, hidden = int(project.boxes["class_id"].iloc[0]), project.edit.add_class("cart")
    project.filter(classes=[seen])
    project.edit.mark_checked(3)
    names = [project.class_names[one] for one in (seen, hidden)]
    extra = pd.DataFrame({"frame": 3, "x1": [0, 20], "y1": 0, "x2": [9, 29], "y2": 9, "class_name": names})
    project.add(sample / "walkers.mp4", extra, merge_labels=True)
    assert project.boxes.query("y2 == 9")["class_id"].tolist() == [hidden]
    assert checked_frames(project.store).tolist() == [3]


def test_a_video_that_is_removed_and_added_again_has_no_checked_frame(project, sample):
    project.edit.mark_checked([3, 4])
    project.remove(0)
    project.undo()
    assert checked_frames(project.store).tolist() == [3, 4]
    project.remove(0)
    shutil.rmtree(sample / "labels")
    project.add(sample / "walkers.mp4")
    assert project.videos.index.tolist() == [0]
    assert not len(checked_frames(project.store))


def test_an_export_opens_as_its_videos_labels_on_the_same_frames(project, sample, tmp_path):
    project.edit.mark_checked([12, 13, 70])
    project.export(out := tmp_path / "out", **FRAMES, only_checked=True)
    with cropdeck.open(sample / "walkers.mp4", out, project=tmp_path / "again.cropdeck") as again:
        assert sorted(set(again.boxes["frame"])) == [12, 13, 70]
        assert not [notice for notice in again.notices if notice.code == "frames" and notice.level != "info"]


def test_a_rejected_false_alarm_leaves_a_negative_that_keeps_its_side(gappy, tmp_path):
    add_boxes(gappy, walk([5, *range(30, 42)], track=3, start=(300, 50)))
    gappy.edit.reject_track(3)
    report, first = gappy.export(out := tmp_path / "out", **FRAMES), written(out)
    assert [int(name[-6:]) for name in sorted(first) if not first[name][1]] == list(range(30, 42))
    assert report.crops == len(first) == 25
    assert {side for side, boxes in first.values() if boxes} == {"train", "val"}
    assert report.left_out["reason"].value_counts().loc[list(report.dropped)].to_dict() == report.dropped
    assert report.left_out.query("reason == 'frames in a gap of a track'")["frame"].tolist() == [5, 6, 7]
    assert gappy.export(out, **FRAMES, resume=True).reused == 25

    gappy.edit.mark_checked(range(60, 70))
    with pytest.raises(CropdeckError, match="Cannot resume"):
        gappy.export(out, **FRAMES, resume=True)
    report = gappy.export(tmp_path / "two", **FRAMES, seed=5, split_like=out)
    assert first.items() < written(tmp_path / "two").items()
    assert "Since the earlier dataset: 13 boxes kept." in report.notices


def test_a_spot_check_shows_and_marks_empty_frames(gappy):
    gappy.edit.mark_checked([40, 41])
    check = gappy.spot_check(**FRAMES)
    assert check.samples["frame"].tolist()[-2:] == [40, 41]
    assert queries.spot_check_samples(check)[-1]["tiles"][0]["outlines"] == []
    assert check.finish([], samples=[14])[0] == 1 / 15
    with pytest.raises(CropdeckError, match="no sample 15"):
        check.finish([], samples=[15])
    gappy.edit.mark_checked(41, checked=False)
    gappy.edit.mark_checked(42)
    assert gappy.spot_check(**FRAMES).population.digest != check.population.digest


def test_empty_label_files_are_checked_frames(tmp_path):
    texts = {"train": ["0 0.5 0.5 0.2 0.2\n"] * 4 + ["", " \n", "0 nonsense\n", None], "val": ["", ""]}
    for side, some in texts.items():
        for kind in ("images", "labels"):
            (tmp_path / "set" / kind / side).mkdir(parents=True)
        for number, text in enumerate(some):
            Image.new("RGB", (64 + number, 48)).save(tmp_path / f"set/images/{side}/{side}{number}.jpg")
            if text is not None:
                (tmp_path / f"set/labels/{side}/{side}{number}.txt").write_text(text)
    with cropdeck.open(tmp_path / "set") as project:
        project.export(tmp_path / "out", layout="yolo")
        empty = sorted(name for name, (_, boxes) in written(tmp_path / "out").items() if not boxes)
        assert empty == ["train_000004", "train_000005", "val_000000", "val_000001"]
        project.edit.mark_checked(4, checked=False)
        assert 4 not in planned(project)


def test_empty_label_files_follow_the_offset_and_outlast_a_merge(sample):
    (sample / "mine").mkdir()
    for frame in range(12):
        (sample / f"mine/frame_{frame:06}.txt").write_text("0 0.5 0.5 0.2 0.2\n" * (frame < 10))
    with cropdeck.open(sample / "walkers.mp4", sample / "mine", frame_offset=2) as project:
        assert [frame for frame, boxes in planned(project).items() if not boxes] == [12, 13]
        project.add(
            sample / "walkers.mp4", walk([13])[["frame", "x1", "y1", "x2", "y2"]].assign(class_id=0), merge_labels=True
        )
        assert [planned(project)[frame] for frame in (12, 13)] == [0, 1]


def test_neither_clean_up_nor_a_later_run_adds_to_a_checked_frame(project, sample):
    before = project.boxes
    project.edit.clean_up()
    after = project.boxes
    frames = [
        after.drop(before.index, errors="ignore")["frame"].iloc[0],
        before.drop(after.index, errors="ignore")["frame"].iloc[0],
    ]
    project.undo()
    project.edit.mark_checked(frames)
    project.edit.clean_up()
    extra = pd.DataFrame({"frame": frames, "x1": 0, "y1": 0, "x2": 9, "y2": 9})
    project.add(sample / "walkers.mp4", extra, merge_labels=True)
    on_frames = [boxes.index[boxes["frame"].isin(frames)].tolist() for boxes in (before, project.boxes)]
    assert on_frames[0] == on_frames[1]


def test_no_answer_fills_a_checked_frame(project):
    def filled():
        project.edit.accept_all("gap")
        frames = set(project.boxes.query("origin == 'interpolated'")["frame"])
        project.undo()
        return frames

    first, *others = filled()
    project.edit.mark_checked(first)
    assert first not in (now := filled())
    assert now & set(others)


@pytest.mark.parametrize("change", [{"replace_labels": True}, {"frame_offset": 1}], ids=str)
def test_frames_are_unchecked_when_their_boxes_are_no_longer_those_that_were_seen(project, sample, change):
    project.edit.mark_checked([3, 4])
    project.add(sample / "walkers.mp4", sample / "labels", **change)
    assert not len(checked_frames(project.store))
    project.undo()
    assert checked_frames(project.store).tolist() == [3, 4]
