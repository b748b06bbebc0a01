"""Edits can be undone and redone exactly, also after a restart."""

import json

import numpy as np

import cropdeck
from cropdeck.project.edits import Edits
from cropdeck.project.queries import is_cleaned
from cropdeck.project.saved.classes import set_class_names
from cropdeck.project.saved.settings import save_settings
from support.edits import ARGUMENTS, state
from support.tracks import add_boxes, walk

EVERY_EDIT = [
    ("add_attribute", {"name": "jacket", "values": ["dark", "light", "red"]}),
    ("set_attribute", {"boxes": [0, 8], "name": "jacket", "value": "red"}),
    ("set_track_attribute", {"track": 3, "name": "jacket", "value": "dark"}),
    ("set_identity_attribute", {"identity": 1, "name": "jacket", "value": "light"}),
    ("rename_attribute", {"name": "jacket", "new_name": "coat"}),
    ("rename_value", {"name": "coat", "value": "red", "new_value": "pink"}),
    ("remove_attribute", {"name": "coat", "value": "dark"}),
    ("carry", {"box": 0}),
    ("interpolate", {"track": 1, "frame": 3}),
    ("smooth", {}),
    ("link", {}),
    ("fill_gaps", {"max_gap": 3}),
    ("use_majority_class", {"track": 1}),
    ("swap", {"track": 1, "other": 3, "frame": 6}),
    ("split", {"track": 3, "frame": 8}),
    ("merge", {"track": 2, "into": 1}),
    ("set_track", {"box": 1}),
    ("same_object", {"tracks": [(0, 4), (0, 5)]}),
    ("same_object", {"tracks": [(0, 0), (0, 5)]}),
    ("confirm_identity", {"identity": 1}),
    ("choose_subject", {"track": 4}),
    ("separate", {"track": 5}),
    ("separate", {"track": 4}),
    ("relabel_track", {"track": 1, "label": 2}),
    ("reject_track", {"track": 1}),
    ("restore_track", {"track": 1, "last": 4}),
    ("paste", {"box": 0, "frame": 2, "last": 14}),
    ("move", {"box": 2, "xyxy": (1, 2, 3, 4)}),
    ("draw", {"frame": 2, "xyxy": (1, 2, 3, 4)}),
    ("relabel", {"boxes": 0, "label": 1}),
    ("reject", {"boxes": 0}),
    ("restore", {"boxes": 0}),
    ("dismiss", {"box": 0, "reason": "gap"}),
    ("accept", {"box": 28, "reason": "class_flicker"}),
    ("accept_all", {"reason": "class_flicker"}),
    ("clean_up", {}),
    ("follow", {"box": 28, "last": 88}),
    ("mark_checked", {"frames": [2, 60]}),
    ("mark_checked", {"frames": 60, "checked": False}),
    ("add_ignored_region", {"corners": (90, 90, 200, 200)}),
    ("remove_ignored_region", {"region": 0}),
    ("add_class", {"name": "cat"}),
    ("rename_class", {"label": 1, "name": "dog"}),
    ("merge_classes", {"label": "dog", "into": "cat"}),
]


def test_the_tests_cover_every_edit():
    assert set(ARGUMENTS) == set(dict(EVERY_EDIT)) == {method for method in dir(Edits) if not method.startswith("_")}


def test_every_edit_is_undone_and_redone_exactly_across_restarts(blank):
    add_boxes(
        blank,
        walk([0, 1, 2, 5, 6, 9, 10], track=1, origin=[1, 0, 0, 0, 0, 1, 0], class_id=[0, 0, 1, 0, 0, 2, 0]),
        walk([1, 2, 3, 4, 8, 9], track=2, start=(104, 98), confidence=np.nan, rejected=[0, 0, 1, 0, 0, 0]),
        walk(range(4, 12), track=3, start=(400, 300), class_id=1),
        walk([0, 1, 2, 3, 12, 13], start=(400, 300), class_id=2),
        walk([20, 21, 27, 28, 90, 91, 97, 98], track=0, start=(100, 400), class_id=[0, 1, 0, 0, 0, 1, 0, 0]),
    )
    blank.edit.move(0, (90, 90, 150, 190))
    states = [state(blank)]
    for method, arguments in EVERY_EDIT:
        json.dumps(getattr(blank.edit, method)(**arguments))
        states.append(state(blank))
        assert states[-1] != states[-2], method
    with cropdeck.open(blank.path) as project:
        assert state(project) == states[-1]
        replay(project, project.undo, states[-2::-1])
    with cropdeck.open(blank.path) as project:
        assert state(project) == states[0]
        replay(project, project.redo, states[1:])
        assert project.redo() is None


def test_the_filter_and_the_settings_keep_the_redo(project):
    project.edit.reject(0)
    project.filter(min_size=5)
    project.edit.reject(1)
    assert len(list(iter(project.undo, None))) == 3
    shown = project.filter(classes="car")
    save_settings(project.store, {"pad": 0.3})
    assert list(iter(project.redo, None)) == ["Reject a box"] * 2
    assert list(iter(project.undo, None)) == ["Reject a box", "Reject a box", "Change the filter"]
    assert (shown, project.filter(), len(project.boxes)) == (125, 907, 907)


def test_a_rename_stores_one_name_however_many_classes_there_are(blank):
    names = {number: f"class {number}" for number in range(4000)}
    with blank.store.step("Import", undoable=False) as step:
        set_class_names(step, names)
    blank.edit.rename_class(7, "van")
    blank.edit.merge_classes(3, 4)
    with blank.store.file.transaction(write=False) as connection:
        assert connection.execute("SELECT sum(length(documents_before || documents_after)) FROM history").fetchone() < (
            400,
        )
    list(iter(blank.undo, None))
    assert list(blank.class_names.items()) == list(names.items())


def replay(project, action, expected_states):
    for expected in expected_states:
        assert action() is not None
        assert state(project) == expected


def test_a_project_counts_as_cleaned_until_labels_come_in(blank, sample):
    labels = walk([0, 1, 2, 3])[["frame", "x1", "y1", "x2", "y2"]]
    blank.add(sample / "walkers.mp4", labels)
    assert not is_cleaned(blank)
    blank.edit.clean_up()
    blank.edit.add_class("walker")
    assert is_cleaned(blank)
    blank.add(sample / "walkers.mp4", labels.assign(frame=labels["frame"] + 4), merge_labels=True)
    assert not is_cleaned(blank)
    blank.undo()
    assert is_cleaned(blank)
    assert [blank.undo(), blank.undo()] == ["Add class walker", "Clean up"]
    assert not is_cleaned(blank)
