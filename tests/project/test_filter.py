"""The filter through the Python API."""

from functools import partial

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
    assert project.filter(min_confidence=1) == 1


def test_a_percentage_is_no_lowest_confidence(project, tmp_path):
    project.edit.draw(0, (1, 1, 9, 9))  # It would pass, and be the whole dataset.
    for use in (project.filter, project.crops, partial(project.export, tmp_path / "out")):
        with pytest.raises(CropdeckError, match=r"For 80%, give 0\.8"):
            use(min_confidence=80)
    assert project.filter() == 908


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


def test_a_name_wins_over_an_id_and_a_number_is_an_id(project, tmp_path):
    for label, name in [("person", "7"), ("kite", "2"), ("truck", "33")]:
        project.edit.rename_class(label, name)
    assert project.filter(classes=[2]) == project.filter(classes="#2") == 125
    assert project.filter(classes=["7"]) == project.filter(min_size=0) == 571
    assert project.filter(classes=["2"]) == 24
    assert project.export(tmp_path / "saved").crops_by_class == {"2": 24}
    assert project.export(tmp_path / "given", classes="2").crops_by_class == {"2": 24}


def test_leaving_a_class_out_hides_no_other(project):
    assert project.filter(classes=["!#2", "!kite"]) == 907 - 125 - 24
    project.edit.draw(0, (1, 1, 9, 9), label="dog")
    project.edit.draw(0, (1, 1, 9, 9), label=project.edit.add_class("van"))
    assert project.filter() == 909 - 125 - 24
    project.edit.merge_classes("van", "kite")
    assert project.filter() == 909 - 125
