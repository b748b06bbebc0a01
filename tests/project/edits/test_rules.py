"""What holds for every edit: corrections stay small, a track has one box a frame, and nothing is skipped silently."""

import threading

import numpy as np
import pytest

from cropdeck import CropdeckError
from cropdeck._util.progress import watching
from cropdeck.boxes.table import XYXY
from cropdeck.errors import CancelledError
from support.edits import PageEdits
from support.tracks import add_boxes, track_of, walk

RIGHT = np.array([1, 0, 1, 0])


def drag(project, track, frame, pixels):
    box = track_of(project, track).loc[frame]
    project.edit.move(box["id"], box[XYXY].to_numpy(float) + pixels * RIGHT)
    return int(box["id"])


def carried_by(project, track, frame, pixels):
    """How far to the right each frame's box goes when one is dragged and that is carried."""
    box = drag(project, track, frame, pixels)
    before = track_of(project, track)
    project.edit.carry(box)
    assert project.edit.carry(box) == 0
    return track_of(project, track)["x1"] - before["x1"]


def said(project):
    return {notice.code: notice.text for notice in project.edit.notices}


@pytest.mark.parametrize("drawn", [True, False])
@pytest.mark.parametrize("fill", [lambda edit: edit.interpolate(1, 20), lambda edit: edit.fill_gaps(50)])
def test_a_nudge_between_pasted_boxes_moves_the_rest_by_a_nudge(blank, drawn, fill):
    box = blank.edit.draw(0, (1, 1, 41, 81), track=1) if drawn else add_boxes(blank, walk([0], track=1))[0]
    drag(blank, 1, 0, 5)
    blank.edit.paste(box, 39)
    drag(blank, 1, 39, 300)
    fill(blank.edit)
    np.testing.assert_allclose(carried_by(blank, 1, 10, 1).loc[11:38], 1, atol=0.15)


def test_a_nudge_keeps_a_later_correction_and_the_same_correction_counts_once(blank):
    add_boxes(blank, walk(range(30), track=1))
    carried_by(blank, 1, 20, 30)
    np.testing.assert_allclose(carried_by(blank, 1, 10, 30).loc[21:], 0, atol=1e-6)
    np.testing.assert_allclose(carried_by(blank, 1, 2, -1).drop([10, 20]).loc[3:], -1, atol=1e-6)
    np.testing.assert_allclose(carried_by(blank, 1, 2, 3).drop([10, 20]).loc[3:], 3, atol=1e-6)


def test_no_edit_gives_a_track_a_second_box_on_a_frame(blank):
    ids = add_boxes(blank, walk(range(3), track=1))
    assert blank.edit.draw(1, (1, 1, 9, 9), track=1) == ids[1]
    assert "replaced" in said(blank)
    blank.edit.reject(ids[2])
    again = blank.edit.draw(2, (1, 1, 9, 9), track=1)
    blank.edit.restore(ids)
    assert "Restored a box without a track" in said(blank)["untracked"]
    assert track_of(blank, 1)["id"].tolist() == [*ids[:2], again]
    assert len(blank.boxes) == 4


def test_a_track_that_was_imported_with_two_boxes_on_a_frame_can_be_edited(blank):
    add_boxes(blank, walk([0, 1, 1], track=1))
    assert len(track_of(blank, blank.edit.split(1, 1))) == 2


@pytest.mark.parametrize("track", [None, 1])
def test_pasting_twice_equals_once_and_pastes_what_was_copied(blank, track):
    box = blank.edit.draw(0, (1, 1, 9, 9), track=track)
    blank.edit.paste(box, 1, last=5)
    once = blank.boxes
    blank.edit.paste(box, 1, last=5)
    assert blank.boxes.equals(once)
    assert "already" in said(blank)["unchanged"]
    blank.edit.move(box, (50, 50, 60, 60))
    copy = blank.edit.paste(box, 9, xyxy=(1, 1, 9, 9))
    assert blank.boxes.loc[copy, XYXY].tolist() == [1, 1, 9, 9]


@pytest.mark.parametrize("xyxy", [(-30, 5, 0, 50), (5, 5000, 50, 5050), (0, 0, 1e308, 1e308), (0, 0, 1e-300, 5)])
def test_a_box_outside_the_picture_or_of_an_absurd_size_is_refused(project, xyxy):
    for edit in (project.edit.move, project.edit.draw, lambda box, xyxy: project.edit.paste(box, 5, xyxy=xyxy)):
        with pytest.raises(CropdeckError, match=r"outside the \d+x\d+ picture|far too large|x1 < x2"):
            edit(0, xyxy)
    assert project.undo() is None


def test_a_correction_is_not_carried_out_of_the_picture(blank):
    add_boxes(blank, walk(range(3), track=1, speed=(-45, 0)))
    assert carried_by(blank, 1, 0, -60).tolist() == [0, -60, 0]
    assert "1 box" in said(blank)["outside"]


def test_the_page_cannot_make_a_nameless_class(project):
    project.edit.merge_classes(project.edit.add_class("van"), "car")
    page = PageEdits(project, project.store.revision)
    for edit in (lambda: page.draw(0, (1, 1, 9, 9), label=80), lambda: page.relabel_track(1, 85)):
        with pytest.raises(CropdeckError, match="There is no class 8"):
            edit()
    project.edit.relabel(0, 85)
    assert "nameless_class" in said(project)


def test_a_range_limits_smoothing_filling_and_the_majority(blank):
    frames = [*range(20), 22, 25]
    boxes = walk(frames, track=1, class_id=[frame in (1, 7) for frame in frames])
    boxes[XYXY] += np.random.default_rng(0).normal(0, 2, (22, 4))
    add_boxes(blank, boxes)
    assert blank.edit.smooth(1, first=5, last=8) == 4
    assert blank.edit.fill_gaps(5, 1, first=23) == 2
    assert blank.edit.use_majority_class(1, first=5) == 1
    assert track_of(blank, 1).query("origin == 'interpolated'").index.tolist() == [5, 6, 7, 8, 23, 24]


def test_merge_counts_what_it_rejects_and_tells_first_if_the_tracks_lie_apart(blank):
    add_boxes(blank, walk(range(5), track=1), walk(range(2, 9), track=2, start=(400, 300)), walk([0, 1], track=3))
    assert blank.edit.merge(2, 1, preview=True) == 3
    assert "lie apart on 3 frames" in said(blank)["tracks_apart"]
    assert (blank.edit.merge(3, 1, preview=True), list(said(blank))) == (2, ["rejected"])
    assert blank.undo() is None
    assert blank.edit.merge(3, 1) == 2
    assert "Rejected 2 boxes" in said(blank)["rejected"]


def test_an_edit_says_what_it_skipped_or_why_nothing_changed(blank):
    ids = add_boxes(blank, walk([0, 1, 2, 20, 50], track=1), walk([0, 1], track=2))
    blank.edit.reject(ids[1])
    assert blank.edit.fill_gaps(10, 1) == 0
    assert "2 gaps of more than 10 frames. The longest has 29" in said(blank)["long_gaps"]
    assert "1 frame where" in said(blank)["rejected_frames"]
    assert (blank.edit.fill_gaps(10, 2), list(said(blank))) == (0, ["unchanged"])
    blank.edit.paste(ids[-1], 2, last=6)
    assert blank.edit.interpolate(2, 4) == 0
    assert "frames 3 and 4" in said(blank)["placed_boxes"]
    with pytest.raises(CropdeckError, match="has no track"):
        blank.edit.interpolate(None, 4)
    assert said(blank) == {}


def link_while(project, meanwhile, cancel=None):
    with watching(lambda progress: progress.done == progress.total and meanwhile(), cancel):
        return project.edit.link()


def test_link_goes_on_beside_other_edits_unless_they_change_what_it_links(blank):
    ids = add_boxes(blank, walk(range(5), track=4), walk(range(5, 9)), walk(range(9), start=(400, 300)))
    before, cancel = blank.boxes, threading.Event()
    with pytest.raises(CancelledError):
        link_while(blank, cancel.set, cancel)
    assert blank.boxes.equals(before)
    with pytest.raises(CropdeckError, match="edited while linking"):
        link_while(blank, lambda: blank.edit.split(4, 3))
    blank.undo()

    def unrelated():
        blank.edit.move(ids[-1], (1, 1, 9, 9))
        blank.edit.draw(0, (1, 1, 9, 9), track=5)

    assert link_while(blank, unrelated) == 1
    assert blank.boxes["track"].value_counts().to_dict() == {4: 9, 5: 1, 6: 9}
