"""Class folders of clips: labels from the videos, and one subject from each."""

import cv2
import numpy as np
import pandas as pd
import pytest

import cropdeck
from cropdeck.plan.frames import plan_export
from cropdeck.project.output.snapshot import take_snapshot
from cropdeck.project.saved.settings import saved_settings
from support.sources import acted_clip, class_folders, colours_in

pytestmark = pytest.mark.filterwarnings("ignore:Left out", "ignore:The split")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = class_folders(tmp_path_factory.mktemp("actions"), each=2)
    acted_clip(folder / "loose.mp4")
    acted_clip(folder / "wave/empty.mp4", {})
    acted_clip(folder / "wave/untracked.mp4", tracked=False)
    return folder


@pytest.fixture
def project(folder, tmp_path):
    with cropdeck.open(folder, folder, project=tmp_path / "actions.cropdeck") as opened:
        yield opened


def plan_of(project, **settings):
    inputs, saved = take_snapshot(project.store, project.catalog)
    return plan_export(inputs, saved.updated(settings))


def subject_of(project, video=0, **settings):
    return set(plan_of(project, **{"subject": "longest"} | settings).crops.query(f"video == {video}")["track"])


def test_each_video_gives_clips_of_one_subject_under_its_label_or_is_counted(project, tmp_path):
    settings = {"label_by": "video_label", "subject": "largest", "clip_length": 8, "split": "50/50", "size": 32}
    report = project.export(out := tmp_path / "dataset", **settings)
    rows = pd.read_csv(out / "manifest.csv")
    assert report.crops_by_class == {"jump": 4, "wave": 4}
    assert set(rows["track"]) == {2}
    assert (rows["path"].str.split("/").str[1] == rows["video"].str.split("/").str[0]).all()
    assert rows.groupby("video")["split"].nunique().max() == 1
    assert rows.groupby("split")["video_label"].nunique().tolist() == [2, 2]
    middle = cv2.VideoCapture(out / rows["path"][0]).read()[1][16, 16, ::-1]
    assert np.abs(middle.astype(int) - colours_in("jump0.mp4")[2]).max() < 15
    assert [warning.partition(")")[0] for warning in report.warnings] == [
        "Left out 1 video with no boxes (wave/empty.mp4",
        "Left out 1 video with no label (loose.mp4",
        "Left out 1 video with no track (wave/untracked.mp4",
    ]
    dropped = [report.dropped[rule] for rule in ("no track", "not the video's subject", "no video_label")]
    assert dropped == [64, 5 * 44, 20]
    assert project.export(out, resume=True, **settings).crops_by_class == report.crops_by_class
    assert any("more than one side" in one for one in plan_of(project, label_by="video_label", split="50/50").warnings)


def test_too_few_subjects_are_not_told_to_split_by_track(project):
    settings = {"label_by": "video_label", "split": "80/10/10", "split_by": "video"}
    for subject, advice in (("longest", "Add videos."), (None, "Add videos, or split by track.")):
        assert any(one.endswith(advice) for one in plan_of(project, subject=subject, **settings).warnings)


def test_the_rules_take_whole_objects_among_the_boxes_that_pass_the_filter(project):
    assert [subject_of(project, subject=rule) for rule in ("longest", "largest", "central")] == [{1}, {2}, {3}]
    assert subject_of(project, min_size=40) == {2}
    later = project.edit.split(1, 12)
    assert subject_of(project) == {2}
    project.edit.same_object([(0, 1), (0, later)])
    assert subject_of(project) == {1, later}


def test_a_chosen_subject_wins_and_follows_its_boxes(project):
    project.edit.choose_subject(4)
    project.edit.clean_up()
    assert [4 in subject_of(project), 1 in subject_of(project), 1 in subject_of(project, video=1)] == [
        True,
        False,
        True,
    ]
    project.undo()
    project.edit.choose_subject(3)
    assert subject_of(project, min_size=40) == set()
    later = project.edit.split(3, 5)
    assert subject_of(project) == {later}
    project.edit.merge(later, into=1)  # Track 1 has boxes on all these frames, so the marked ones may be rejected.
    project.edit.reject_track(3)
    assert subject_of(project, subject="largest") == {1}
    project.edit.reject_track(1)
    assert subject_of(project) == {2}
    with pytest.raises(cropdeck.CropdeckError, match="Restore it first"):
        project.edit.choose_subject(1)
    project.undo()
    project.edit.choose_subject(None)
    assert subject_of(project, subject="largest") == {2}
    project.undo()
    assert subject_of(project, subject="largest") == {1}


def test_the_clips_goal_takes_subjects_only_from_short_videos_of_several_labels(project, monkeypatch):
    def defaults():
        settings = saved_settings(project.store, "clips")
        return settings.label_by, settings.subject, settings.split_by

    assert defaults() == ("video_label", "longest", "video")
    for name in ("jump/jump0.mp4", "jump/jump1.mp4"):
        project.remove(name)
    assert defaults() == (None, None, "track")
    monkeypatch.setattr("cropdeck.project.saved.subjects.MAX_EXAMPLE_SECONDS", 0.5)
    project.undo()
    assert defaults() == (None, None, "track")


def test_an_attribute_called_video_label_is_used_with_a_warning(project):
    project.edit.add_attribute("video_label", ["mine"])
    project.edit.set_track_attribute(1, "video_label", "mine")
    plan = plan_of(project, label_by="video_label")
    assert set(plan.crops["folder"]) == {"mine"}
    assert "not from the labels of 5 videos" in plan.warnings[0]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [("loose", {"label_by": "video_label"}, "class folders"), ("wave/untracked", {"subject": "central"}, "Clean up")],
)
def test_with_no_label_or_track_at_all_the_error_has_the_cure(folder, tmp_path, name, settings, message):
    project = cropdeck.open(folder / f"{name}.mp4", folder / f"{name}.csv", project=tmp_path / "one.cropdeck")
    with project, pytest.raises(cropdeck.CropdeckError, match=message):
        plan_of(project, **settings)
