"""The page's keyframes: what is filled between them, and what becomes of that when one goes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.edits import PageEdits, state
from support.tracks import add_boxes, track_of, walk


@pytest.fixture
def page(blank):
    return PageEdits(blank)


def place(page, frame, left, **more):
    return page.draw_keyframe(frame, (left, 0, left + 50, 50), track=1, **more)


def lefts(project):
    return track_of(project, 1)["x1"].round(6).to_dict()


def test_a_long_fill_is_asked_about_first(blank, page):
    place(page, 0, 0)
    place(page, 11, 0, max_fill=10)
    before = state(blank)
    assert place(page, 23, 0, max_fill=10) is None
    assert page.notices == ["As a keyframe of track 1, this box fills 11 frames on a straight line."]
    assert state(blank) == before


def test_a_keyframe_beyond_rejected_frames_leaves_no_hole(blank, page):
    add_boxes(blank, walk(range(8), track=1))
    page.reject_track(1, first=5)
    place(page, 10, 0)
    assert list(lefts(blank)) == list(range(11))
    assert page.notices == ["That includes 3 frames whose box was rejected."]


def test_rejecting_a_keyframe_straightens_what_it_bent_and_restoring_bends_it_again(blank, page):
    _, middle, last = place(page, 0, 0), place(page, 2, 100), place(page, 4, 40)
    bent, before = lefts(blank), state(blank)
    page.reject(middle)
    assert lefts(blank) == {0: 0, 1: 10, 3: 30, 4: 40}
    page.restore(middle)
    assert lefts(blank) == bent
    page.reject(last)
    assert lefts(blank) == {0: 0, 1: 50, 2: 100}
    assert page.notices == ["Also rejected 1 box that led to no other keyframe."]
    assert [blank.undo() for _ in range(3)] == ["Reject a box", "Restore a box", "Reject a box"]
    assert state(blank) == before


def test_cutting_out_frames_or_a_detection_moves_nothing_else(blank, page):
    for frame, left in ((0, 0), (4, 100), (8, 0)):
        place(page, frame, left)
    detected = add_boxes(blank, walk([0, 1, 5], track=5))
    page.move(detected[0], (1, 1, 9, 9))
    page.fill_gaps(9, 5)
    before = blank.boxes
    page.reject(gone := [*before.query("track == 1 and 3 <= frame <= 5").index, detected[-1]])
    assert blank.boxes.equals(before.drop(gone))


@settings(max_examples=15)
@given(keys=st.dictionaries(st.integers(0, 30), st.integers(0, 300), min_size=2, max_size=5), data=st.data())
def test_the_filled_boxes_lie_between_the_keyframes_that_are_left(blank, page, keys, data):
    while blank.undo():
        pass
    ids = {frame: place(page, frame, left) for frame, left in keys.items()}
    gone = data.draw(st.sets(st.sampled_from(sorted(keys)), min_size=1, max_size=len(keys) - 1))
    page.reject([ids[frame] for frame in gone])
    left = sorted(set(keys) - gone)
    frames = sorted(set(range(left[0], left[-1] + 1)) - gone)
    line = np.interp(frames, left, [keys[frame] for frame in left])
    assert lefts(blank) == pytest.approx(dict(zip(frames, line, strict=True)), abs=1e-4)
