"""Edits of single boxes through the Python API."""

import math

import pytest

import cropdeck
from cropdeck import CropdeckError


def test_each_edit_shows_in_the_table_and_is_one_undo_step(project):
    original = project.boxes
    project.edit.move(0, (1, 2, 30, 40))
    drawn = project.edit.draw(5, (3, 4, 50, 60), label="dog")
    project.edit.relabel([1, 2], 15)
    project.edit.reject([3, 4])
    project.edit.restore(4)
    boxes = project.boxes
    assert tuple(boxes.loc[0, ["x1", "y2", "origin"]]) == (1, 40, "edited")
    assert tuple(boxes.loc[drawn, ["frame", "class_name", "origin"]]) == (5, "dog", "drawn")
    assert list(boxes.loc[[1, 2], "class_name"]) == ["cat", "cat"]
    assert set(original.index) - set(boxes.index) == {3}
    undone = list(iter(project.undo, None))
    assert undone == ["Restore a box", "Reject 2 boxes", "Relabel 2 boxes", "Draw a box", "Move a box"]
    assert project.boxes.equals(original)
    assert list(iter(project.redo, None)) == undone[::-1]
    assert project.boxes.equals(boxes)


def test_an_edit_that_changes_nothing_is_no_step_and_a_new_edit_ends_redo(project):
    for _ in range(2):  # The first confirms the detector's class.
        project.edit.relabel(0, "person")
    assert [project.undo(), project.undo()] == ["Relabel a box", None]
    first = project.edit.draw(0, (1, 1, 5, 5))
    project.undo()
    assert project.edit.draw(0, (1, 1, 5, 5)) != first
    assert project.redo() is None


@pytest.mark.parametrize(
    ("edit", "arguments", "message"),
    [
        ("move", (907, (1, 1, 5, 5)), "no box 907"),
        ("reject", ([0, -1],), "no box -1"),
        ("reject", ([True, False],), "by their ids"),
        ("move", (0, (5, 1, 1, 5)), "x1 < x2"),
        ("move", (0, (1, 1, math.nan, 5)), "x1 < x2"),
        ("draw", (100, (1, 1, 5, 5)), "frames are 0 to 99"),
        ("relabel", (0, "unicorn"), "no class 'unicorn'"),
    ],
)
def test_a_bad_edit_is_explained_and_changes_nothing(project, edit, arguments, message):
    before = project.boxes
    with pytest.raises(CropdeckError, match=message):
        getattr(project.edit, edit)(*arguments)
    assert project.boxes.equals(before)


def test_two_connections_share_edits_and_history(project):
    with cropdeck.open(project.path) as other:
        assert other.edit.draw(0, (1, 1, 5, 5)) != project.edit.draw(0, (2, 2, 6, 6))
        assert other.boxes.equals(project.boxes)
        other.undo()
        assert len(project.boxes) == 908


def test_a_step_across_many_blocks_of_pages_is_whole(project, monkeypatch):
    monkeypatch.setattr("cropdeck.project.storage.step.BLOCK_SIZE", 256)
    original = project.boxes
    project.edit.relabel(original.index[::-3], "dog")
    project.edit.paste(0, 0, last=99)
    project.edit.paste(project.edit.draw(0, (1, 1, 5, 5)), 1, last=99)
    edited = project.boxes
    assert (edited.class_name == "dog").sum() >= 303
    with cropdeck.open(project.path) as again:
        assert again.boxes.equals(edited)
        assert len(list(iter(again.undo, None))) == 4
    assert project.boxes.equals(original)
