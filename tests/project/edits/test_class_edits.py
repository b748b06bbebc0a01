"""Adding, renaming and merging classes."""

import pytest

import cropdeck
from cropdeck import CropdeckError
from support.sources import small_video, write_yolo
from support.tracks import add_boxes, walk


def test_classes_are_added_renamed_and_merged_one_undo_step_each(project):
    names, counts = project.class_names, project.boxes["class_name"].value_counts()
    assert project.edit.add_class(" <b>van</b> ") == 80
    project.edit.rename_class("car", "vehicle")
    project.edit.reject_track(7)
    project.edit.merge_classes("truck", "vehicle")
    project.edit.restore_track(7)
    assert project.boxes["class_name"].value_counts()["vehicle"] == counts["car"] + counts["truck"]
    assert [project.class_names.get(class_id) for class_id in (2, 7, 8, 80)] == ["vehicle", None, "boat", "<b>van</b>"]
    assert list(iter(project.undo, None))[1::2] == ["Merge class truck into vehicle", "Rename class car to vehicle"]
    assert project.class_names == names


def test_classes_without_names_keep_their_ids_and_can_be_named(blank):
    add_boxes(blank, walk([0, 1], class_id=[4, -1]))
    assert blank.edit.add_class("dog") == 5
    blank.edit.rename_class(4, "cat")
    blank.edit.merge_classes(-1, "dog")
    assert blank.boxes["class_name"].tolist() == ["cat", "dog"]


def test_unlabelled_boxes_are_named_in_one_undo_step(blank):
    add_boxes(blank, walk([0, 1], class_id=[4, -1]))
    blank.edit.rename_class(-1, "dog")
    assert blank.boxes["class_id"].tolist() == [4, 5]
    assert blank.class_names == {5: "dog"}
    assert blank.undo() == "Name the unlabelled boxes dog"
    assert blank.boxes["class_id"].isna().tolist() == [False, True]
    assert not blank.class_names


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda edit: edit.add_class("car"), "already a class 'car'"),
        (lambda edit: edit.add_class("  "), "one line of text"),
        (lambda edit: edit.add_class("a\nb"), "one line of text"),
        (lambda edit: edit.rename_class("car", "truck"), "merge the classes"),
        (lambda edit: edit.rename_class(500, "van"), "no class 500"),
        (lambda edit: edit.merge_classes("car", 2), "two different"),
        (lambda edit: edit.merge_classes("car", "van"), "no class 'van'"),
    ],
)
def test_a_bad_class_edit_says_why_and_changes_nothing(project, edit, message):
    with pytest.raises(CropdeckError, match=message):
        edit(project.edit)
    assert project.undo() is None


def test_later_labels_follow_a_merge_and_a_new_class_goes_at_the_end(tmp_path):
    first, second = (small_video(tmp_path / f"{name}.avi", frames) for name, frames in [("a", 3), ("b", 4)])
    with cropdeck.open(first, write_yolo(tmp_path / "a", "a", [0, 1], ["car", "van"])) as project:
        project.edit.merge_classes("van", "car")
        assert project.edit.add_class("cat") == 2
        project.add(second, write_yolo(tmp_path / "b", "b", [1], ["car", "van"]))
        assert project.boxes["class_name"].tolist() == ["car"] * 3


@pytest.mark.parametrize("is_undone", [False, True])
def test_the_first_labels_keep_their_names_when_there_is_a_history_before_them(tmp_path, is_undone):
    video = small_video(tmp_path / "a.avi")
    with cropdeck.open(video) as project:
        project.edit.add_class("cat")
        if is_undone:
            project.undo()
        project.add(video, write_yolo(tmp_path / "a", "a", [0], ["car"]))
        assert project.redo() is None
        assert project.undo() == "Import a"
        project.redo()
        assert project.boxes["class_name"].tolist() == ["car"]


def test_a_class_that_comes_in_with_labels_never_takes_the_id_of_a_merged_one(project, tmp_path):
    gone = project.edit.add_class("van")
    project.edit.merge_classes("van", "car")
    project.add(small_video(tmp_path / "b.avi"), write_yolo(tmp_path / "runs", "b", [0], ["tram"]))
    assert project.boxes.query("class_name == 'tram'")["class_id"].tolist() == [gone + 1]
