"""What is recorded as a person's decision, and what is not."""

import pytest

from cropdeck.project.saved.decisions import decisions_of
from cropdeck.project.storage.decisions import Decided
from support.tracks import add_boxes, walk


@pytest.fixture
def edit(blank):
    """Boxes 0 to 5 are track 1, and 6 to 9 are track 2. Boxes 10 to 12 have none."""
    flicker = walk([0, 1, 2, 3, 4, 7], track=1, class_id=[0, 0, 1, 0, 0, 0])
    add_boxes(blank, flicker, walk(range(20, 24), track=2), walk(range(3), start=(400, 200)))
    return blank.edit


def decided(project):
    decisions = decisions_of(project.store)._asdict()
    return {name: ids.tolist() for name, ids in decisions.items() if len(ids) and name != "labels"}


def test_what_is_computed_is_no_decision(blank, edit):
    edit.link()
    assert (edit.fill_gaps(5), edit.use_majority_class()) == (2, 1)
    edit.smooth()
    edit.merge_classes(0, edit.add_class("walker"))
    assert decided(blank) == {}


def test_each_kind_is_marked_and_undone(blank, edit):
    edit.move(0, (1, 1, 9, 9))
    edit.reject([1, 2])
    edit.restore(1)
    edit.relabel([2, 3, 4], 0)
    edit.set_track(10)
    drawn = edit.draw(30, (1, 1, 9, 9), track=2)
    assert decided(blank) == {"kept": [0, 1, drawn], "classes": [3, 4], "tracks": [10, drawn]}
    assert blank.store.columns["decided"][2] == Decided.KEEPING | Decided.CLASS  # It is rejected.
    list(iter(blank.undo, None))
    assert decided(blank) == {}


def test_the_latest_answer_wins(blank, edit):
    edit.same_object([(0, 1), (0, 2)])
    assert decided(blank) == {"same": [[2, 7]]}
    edit.separate(2)
    assert decided(blank) == {"different": [[2, 7]]}
    edit.merge(2, 1)
    assert decided(blank) == {"tracks": [6, 7, 8, 9], "same": [[5, 6]]}
    edit.reject(6)
    later = edit.split(1, 15)
    assert decided(blank) == {"tracks": [7, 8, 9], "different": [[5, 7]]}
    blank.undo()
    assert list(decided(blank)) == ["tracks", "same"]
    blank.redo()
    edit.same_object([(0, later), (0, 1)])
    assert decided(blank) == {"tracks": [7, 8, 9], "same": [[2, 8]]}
    blank.remove(0)
    assert decided(blank) == {}
