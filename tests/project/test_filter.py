"""The filter through the Python API."""

import pytest

from cropdeck import CropdeckError


def test_limits_add_up_are_undone_and_outlive_a_rename(project):
    boxes = project.boxes
    assert project.filter(classes=["person", 2]) == 571 + 125
    size = (boxes[["x2", "y2"]] - boxes[["x1", "y1"]].to_numpy()).max(axis=1)
    assert project.filter(max_size=50) == (boxes.class_id.isin([0, 2]) & (size <= 50)).sum()
    project.undo()
    project.edit.rename_class("person", "walker, slow")
    assert project.filter() == 571 + 125
    assert project.filter(classes=["walker, slow"]) == 571
    assert len(project.boxes) == 907


def test_a_box_with_no_confidence_passes(project):
    project.edit.draw(0, (1, 1, 9, 9))
    assert project.filter(min_confidence=2) == 1


def test_an_export_may_override_the_filter(project, tmp_path):
    project.filter(classes="kite")
    assert project.export(tmp_path / "a").crops == 24
    assert project.export(tmp_path / "b", classes="skis,handbag").crops == 4
    with pytest.raises(CropdeckError, match="no class 'kites'"):
        project.export(tmp_path / "c", classes="kites")


def test_the_filter_follows_a_merged_class(project):
    project.filter(classes="truck")
    project.edit.merge_classes("truck", "car")
    assert project.filter() == 182 + 125
