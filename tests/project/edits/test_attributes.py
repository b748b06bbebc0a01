import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cropdeck
from cropdeck import CropdeckError
from cropdeck.boxes.attributes import MAX_ATTRIBUTES, MAX_VALUES, limits_text, parse_limits
from cropdeck.project.saved.attributes import attribute_named
from support.edits import state
from support.tracks import add_boxes, track_of, walk


@pytest.fixture
def project(blank):
    """Track 1 has boxes 0 to 3, with a gap, and track 2 has boxes 4 to 6."""
    add_boxes(blank, walk([0, 1, 4, 5], track=1), walk([10, 11, 12], track=2, start=(300, 100)))
    blank.edit.add_attribute("jacket", ["dark", "light", "red"])
    return blank


def jackets(project, track):
    return "".join(value[0] if isinstance(value, str) else "-" for value in track_of(project, track)["attr_jacket"])


def decided(project):
    ids = project.store.columns.find()
    return ids[attribute_named(project.store, "jacket").is_decided(project.store.columns, ids)].tolist()


def test_values_are_set_by_box_track_and_identity_and_are_saved_and_undone(project):
    edit, before = project.edit, state(project)
    edit.set_track_attribute(1, "jacket", "dark", last=4)
    edit.set_attribute([1, 4], "jacket", "light")
    edit.set_attribute(0, "jacket", None)
    assert (jackets(project, 1), jackets(project, 2), decided(project)) == ("-ld-", "l--", [0, 1, 2, 4])
    edit.set_attribute(1, "jacket", "light")
    assert edit.notices[0].code == "unchanged"
    edit.add_attribute("jacket", ["red", " blue "])
    edit.set_identity_attribute(edit.same_object([(0, 1), (0, 2)]), "jacket", "blue")
    with cropdeck.open(project.path) as again:
        assert again.attributes == {"jacket": ["dark", "light", "red", "blue"]}
        assert jackets(again, 1) + jackets(again, 2) == "b" * 7
    assert [project.undo() for _ in range(6)][-1] == "Set jacket of track 1 up to frame 4 to dark"
    assert state(project) == before


def test_computed_boxes_inherit(project):
    edit = project.edit
    edit.set_track_attribute(1, "jacket", "dark")
    edit.fill_gaps(5)
    edit.paste(3, 6, last=7)
    edit.draw(8, (100, 100, 150, 200), track=1)
    assert (jackets(project, 1), decided(project)) == ("d" * 9, [0, 1, 2, 3])


def test_a_rejected_double_leaves_its_value(project):
    double = add_boxes(project, walk([0, 1, 4, 5], track=3, confidence=0.5))
    project.edit.set_attribute(double[1], "jacket", "red")
    project.edit.merge(3, 1)
    assert (jackets(project, 1), decided(project)) == ("-r--", [1, double[1]])
    project.undo()
    project.edit.clean_up(skip=["strays", "split", "join", "gaps"])
    boxes = project.boxes
    assert boxes[boxes["frame"] == 1]["attr_jacket"].tolist() == ["red"]


def test_the_filter_and_the_boxes_follow_renaming_and_removing(project):
    edit = project.edit
    for box, value in enumerate(["dark", "light", "red"]):
        edit.set_attribute(box, "jacket", value)
    assert project.filter(attributes="jacket=dark, unset") == project.filter(attributes={"jacket": ["red", None]}) == 5
    assert project.filter(attributes={"jacket": "dark"}) == 1
    before = state(project)
    edit.rename_value("jacket", "dark", "red")
    assert (project.attributes["jacket"], jackets(project, 1), project.filter()) == (["light", "red"], "rlr-", 2)
    edit.remove_attribute("jacket", "light")
    assert (jackets(project, 1), decided(project)) == ("r-r-", [0, 2])
    edit.rename_attribute("jacket", "a=b; c")
    assert (project.boxes["attr_a=b; c"].count(), project.filter()) == (2, 2)
    edit.remove_attribute("a=b; c")
    edit.add_attribute("jacket", ["new"])
    assert (jackets(project, 1), decided(project), project.filter()) == ("----", [], 7)
    for _ in range(5):
        project.undo()
    assert (state(project), project.filter()) == (before, 1)


def test_a_project_comes_back_whole_from_its_table(project, sample, tmp_path):
    project.edit.set_track_attribute(2, "jacket", "red")
    project.edit.same_object([(0, 1), (0, 2)])
    project.export_labels(tmp_path / "boxes.csv", to="csv")
    with cropdeck.open(sample / "walkers.mp4", tmp_path / "boxes.csv", project=tmp_path / "other.cropdeck") as other:
        assert (jackets(other, 1), jackets(other, 2), decided(other)) == ("----", "rrr", [])
        pd.testing.assert_series_equal(other.boxes["identity"], project.boxes["identity"])
        assert other.export(tmp_path / "out", attributes="jacket=red", size=16).crops == 3


def test_refusals_change_nothing(project):
    edit = project.edit
    for number in range(MAX_ATTRIBUTES - 1):
        edit.add_attribute(str(number), [])
    before = state(project)
    for message, call in {
        "up to 12 attributes": lambda: edit.add_attribute("hat", ["yes"]),
        "up to 1,000": lambda: edit.add_attribute("jacket", map(str, range(MAX_VALUES))),
        "as a list": lambda: edit.add_attribute("jacket", "a,b"),
        "one line of text": lambda: edit.add_attribute("jacket", ["a\nb"]),
        "its own identity": lambda: edit.rename_attribute("jacket", "identity"),
        "already an attribute": lambda: edit.rename_attribute("jacket", "0"),
        "values are dark, light, red": lambda: edit.set_attribute(0, "jacket", "Dark"),
        "no attribute 'hat'": lambda: project.filter(attributes="hat=yes"),
        "no value 'blue' to filter": lambda: project.filter(attributes="jacket=blue"),
        "NAME=VALUE": lambda: project.filter(attributes="jacket"),
        "no identity 9": lambda: edit.set_identity_attribute(9, "jacket", None),
    }.items():
        with pytest.raises(CropdeckError, match=message):
            call()
    assert state(project) == before


words = st.text('a ,;={"', min_size=1, max_size=3) | st.just("unset")


@given(st.dictionaries(words, st.lists(st.none() | words, min_size=1, max_size=3), max_size=2))
def test_any_limit_has_a_text(limits):
    parsed = parse_limits(limits)
    assert parse_limits(limits_text(parsed) or "") == parsed
