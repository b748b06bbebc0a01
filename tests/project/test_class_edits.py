"""Adding, renaming and merging classes."""

import pytest

from cropdeck import CropdeckError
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
