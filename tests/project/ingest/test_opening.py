"""Making, resuming and finding projects."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import cropdeck
from cropdeck import CropdeckError
from cropdeck._util.paths import data_folder
from cropdeck.project import open_for_reading
from cropdeck.project.locations import sample_folder
from support import numbered


def test_opening_again_resumes_with_or_without_the_labels(project, sample):
    project.edit.move(3, (1, 2, 30, 40))
    for arguments in [(sample / "walkers.mp4", sample / "labels"), (sample / "walkers.mp4",), (project.path,)]:
        with cropdeck.open(*arguments) as again:
            assert again.boxes.equals(project.boxes)
    assert project.path == sample / "walkers.mp4.cropdeck"


def test_a_project_moves_with_its_folder(project, sample):
    project.edit.reject(0)
    project.close()
    moved = sample.rename(sample.with_name("it's #1?"))
    with cropdeck.open(moved / "walkers.mp4", moved / "labels") as again:
        assert len(again.boxes) == 906
        assert again.catalog.video(0).frame_count == 100


def test_the_samples_project_goes_to_the_data_folder():
    with cropdeck.open(sample_folder() / "walkers.mp4") as opened:
        assert opened.path.is_relative_to(data_folder())


def test_other_labels_never_replace_edits_unasked(project, sample):
    (sample / "labels/walkers_1.txt").unlink()
    with cropdeck.open(sample / "walkers.mp4", sample / "labels") as unedited:
        assert len(unedited.boxes) == 900
    project.edit.relabel(project.boxes.index[0], "dog")
    edited = project.boxes
    (sample / "labels/walkers_2.txt").unlink()
    with pytest.raises(CropdeckError, match="other boxes"):
        cropdeck.open(sample / "walkers.mp4", sample / "labels")
    cropdeck.open(sample / "walkers.mp4", sample / "labels", replace_labels=True).close()
    assert len(project.boxes) == 893
    project.undo()
    assert project.boxes.equals(edited)


def test_another_offset_moves_the_boxes_with_their_edits(project, sample):
    project.edit.relabel(0, "dog")
    drawn = project.edit.draw(0, (1, 1, 9, 9))
    cropdeck.open(sample / "walkers.mp4", frame_offset=3).close()
    assert tuple(project.boxes.loc[0, ["frame", "class_name"]]) == (3, "dog")
    assert project.boxes.loc[drawn].frame == 0


def test_reading_makes_and_changes_no_file(sample):
    open_for_reading(sample / "walkers.mp4", sample / "labels").close()
    assert not list(sample.glob("*.cropdeck"))
    with cropdeck.open(sample / "walkers.mp4", sample / "labels") as project:
        before = project.path.read_bytes()
    with open_for_reading(sample / "walkers.mp4", frame_offset=2) as shifted:
        assert shifted.boxes.frame.min() == 2
    assert project.path.read_bytes() == before


def test_a_changed_video_is_noticed(project, sample):
    shutil.copy(numbered.VIDEOS[0], sample / "walkers.mp4")
    for source in (sample / "walkers.mp4", project.path):
        with cropdeck.open(source, sample / "labels") as again:
            assert len(again.boxes) == 907
            assert {"video_unavailable", "labels_not_read"} <= {notice.code for notice in again.notices}
            with pytest.raises(CropdeckError, match="not the video"):
                again.catalog.video(0)


def test_a_newer_format_is_refused_untouched(project):
    project.close()
    with closing(sqlite3.connect(project.path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = project.path.read_bytes()
    with pytest.raises(CropdeckError, match=r"format 99.*Upgrade"):
        cropdeck.open(project.path)
    assert project.path.read_bytes() == before


def test_another_file_is_never_taken_for_a_project(sample):
    before = (sample / "classes.txt").read_bytes()
    with pytest.raises(CropdeckError, match="not a Cropdeck project"):
        cropdeck.open(sample / "walkers.mp4", project=sample / "classes.txt")
    assert (sample / "classes.txt").read_bytes() == before
