import importlib.util
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cropdeck
from cropdeck import CropdeckError
from cropdeck._util.progress import watching
from cropdeck.analysis.follow import viewer as viewing
from cropdeck.analysis.follow.sam import SamTracker, load_sam
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.table import XYXY, corners_of
from cropdeck.project.queries import follow, revision
from support.edits import PageEdits, state
from support.footage import encode
from support.scenes import SIZE, gliding, picture
from support.tracks import add_boxes, walk

SAM = "facebook/sam2.1-hiera-tiny"


@pytest.fixture
def scene(tmp_path):
    """Opens a video, at 30 frames a second, in which an object glides to the right unless `draw` says otherwise."""
    opened = []

    def open_scene(frames=30, draw=lambda frame: picture(gliding(frame))):
        video = encode(tmp_path / "scene.mp4", "libx264", "yuv420p", frames=frames, size=SIZE, picture=draw)
        opened.append(cropdeck.open(video))
        return opened[-1]

    yield open_scene
    opened[-1].close()


def frames_of(project, track=1):
    return sorted(project.boxes.query(f"track == {track}")["frame"])


def worst_overlap(project, track=1):
    boxes = project.boxes.query(f"track == {track}")
    return iou(corners_of(boxes), np.array([gliding(frame) for frame in boxes["frame"]])).min()


def codes(edit):
    return [notice.code for notice in edit.notices]


def test_a_box_becomes_a_track_forward_and_back_with_its_labels_in_one_step(scene):
    project = scene()
    edit = project.edit
    edit.add_attribute("coat", ["dark"])
    box = edit.draw(12, gliding(12), label=edit.add_class("kite"))
    edit.set_attribute(box, "coat", "dark")
    before = state(project)
    assert edit.follow(box, 20) == 8
    assert edit.notices == ["Reached frame 20."]
    project.undo()
    assert state(project) == before
    project.redo()
    assert edit.follow(box, 0) == 12
    assert frames_of(project) == list(range(21))
    assert worst_overlap(project) > 0.8
    labels = project.boxes.drop(box)[["origin", "class_name", "attr_coat", "identity"]]
    assert labels.drop_duplicates().to_numpy().tolist() == [["followed", "kite", "dark", 1]]


def test_it_goes_on_behind_a_wall_and_ends_where_the_object_leaves(scene):
    project = scene(85, lambda frame: picture(gliding(frame), wall=(120, 155)))
    project.edit.follow(project.edit.draw(0, gliding(0)), 84)
    assert codes(project.edit) == ["left_picture"]
    last = frames_of(project)[-1]
    assert 66 <= last <= 73
    assert frames_of(project) == list(range(last + 1))
    assert worst_overlap(project) > 0.4
    assert project.boxes["x2"].max() <= SIZE[0]


@pytest.mark.parametrize(("away", "seed"), [(range(11, 50), 0), (range(11, 16), 5)], ids=["it vanishes", "a cutaway"])
def test_it_ends_where_the_object_is_lost(scene, away, seed):
    project = scene(50, lambda frame: picture(None, seed=seed) if frame in away else picture(gliding(frame)))
    assert project.edit.follow(project.edit.draw(0, gliding(0)), 49) == 10
    assert codes(project.edit) == ["lost"]


def test_it_stops_at_another_track_and_takes_back_what_it_had_followed_beyond(scene):
    project = scene()
    box = project.edit.draw(0, gliding(0))
    project.edit.follow(box, 29)
    for frame in range(15, 20):
        project.edit.draw(frame, gliding(frame), track=9)
    project.edit.follow(box, 29)
    assert codes(project.edit) == ["met_other_track", "removed"]
    assert "track 9 beyond frame 14" in project.edit.notices[0]
    assert frames_of(project) == list(range(15))


def test_from_a_detected_box_it_fills_the_next_gap_and_moves_no_detection(scene):
    project = scene()
    frames = [0, 1, 2, 3, 15, 16]
    detected = walk(frames, track=1)
    detected[XYXY] = [gliding(frame) for frame in frames]
    add_boxes(project, detected)
    before = project.boxes
    assert project.edit.follow(0, 29) == 11
    assert project.edit.notices == ["Met its own track on frame 15."]
    assert project.boxes.loc[before.index].equals(before)
    assert frames_of(project) == list(range(17))
    with pytest.raises(CropdeckError, match="nothing to follow"):
        project.edit.follow(0, 3)


def test_it_starts_after_detections_that_are_strided_and_smoothed(scene):
    project = scene()
    detected = walk(range(0, 19, 3), track=1)
    detected[XYXY] = [gliding(frame) + frame % 2 for frame in detected["frame"]]
    add_boxes(project, detected)
    project.edit.move(0, gliding(0) - 1)
    project.edit.smooth()
    before = project.boxes
    assert project.edit.follow(0, 25) == 7
    assert project.boxes.loc[before.index].equals(before)


def test_between_two_placed_boxes_it_uses_both_ends_and_moves_neither(scene):
    """The object changes its looks half way, so that neither end can reach the other."""
    project = scene(30, lambda frame: picture(gliding(frame), seed=0 if frame < 15 else 5))
    ends = [project.edit.draw(frame, gliding(frame), track=1) for frame in (2, 27)]
    project.edit.interpolate(1, 5)
    placed = project.boxes.loc[ends]
    assert project.edit.follow(project.boxes.query("frame == 9").index[0], 29) == 24
    assert codes(project.edit) == ["met_own_track"]
    assert project.boxes.loc[ends].equals(placed)
    assert frames_of(project) == list(range(2, 28))
    assert set(project.boxes.drop(ends)["origin"]) == {"followed"}
    assert worst_overlap(project) > 0.8


def test_cancelling_keeps_what_was_followed(scene):
    project, cancel = scene(), threading.Event()
    box = project.edit.draw(0, gliding(0))
    with watching(lambda progress: progress.done == 7 and cancel.set(), cancel):
        assert project.edit.follow(box, 29) == 7
    assert project.edit.notices == ["Stopped on frame 7."]


@pytest.mark.parametrize(("last", "leaves"), [(29, False), (9, False), (29, True)])
def test_a_watched_run_saves_nothing_beyond_the_frame_on_screen(scene, monkeypatch, last, leaves):
    """The run is ahead of the viewer, who stops or leaves on frame 7. Toward frame 9, it has even ended."""
    project, cancel, viewer = scene(), threading.Event(), viewing.Viewer(per_second=40)
    box = project.edit.draw(0, gliding(0))

    def run():
        with watching(cancel=cancel):
            return follow(project, box, [last], None, viewer, None)

    with ThreadPoolExecutor() as other:
        outcome = other.submit(run)
        for seen in range(8):
            assert seen < viewer.look(seen, 20)["frame"] <= seen + 4
        while viewer.look(7, 20)["frame"] < 9:
            cancel.wait(0.01)
        if not leaves:
            cancel.set()
        else:  # Its next wait is a short one.
            monkeypatch.setattr(viewing, "MAX_ABSENT_S", 0)
            viewer.look(8, 20)
        assert outcome.result(30).notices == [f"Stopped on frame {7 + leaves}."]
    assert frames_of(project) == list(range(8 + leaves))


def test_it_takes_in_the_untracked_detections_of_its_object_and_doubles_none(scene):
    project = scene(20)
    edit, own = project.edit, [3, 4, 9, 15]
    kite, bird = edit.add_class("kite"), edit.add_class("bird")
    edit.add_attribute("coat", ["dark"])
    box = edit.draw(0, gliding(0), label=kite)
    edit.set_attribute(box, "coat", "dark")
    edit.follow(box, 5)
    loose = walk([*own, 12, *range(20)], class_id=[kite] * 4 + [bird] + [kite] * 20)
    loose[XYXY] = [gliding(frame) + 1 for frame in [*own, 12]] + [(1, 1, 9, 9)] * 20
    ids, before = add_boxes(project, loose), state(project)
    assert edit.follow(box, 19) == 19
    assert edit.notices[1:] == [
        "Took in 4 boxes that lay on the object without a track.",
        "On 1 frame it lies on a hidden box or one of another class.",
    ]
    assert frames_of(project) == list(range(20))
    taken = project.boxes.query("track == 1 and origin == 'detected'")
    assert taken.index.tolist() == list(ids[:4])
    assert corners_of(taken) == pytest.approx(corners_of(loose[:4]))
    assert set(taken["attr_coat"]) == {"dark"}
    project.undo()
    assert state(project) == before


def test_a_correction_and_its_following_are_one_step_unless_an_edit_came_between(scene):
    project = scene(12)
    project.edit.follow(project.edit.draw(0, gliding(0)), 11)
    box, before = project.boxes.query("frame == 5").index[0], state(project)
    lasts = PageEdits(project).move_keyframe(box, gliding(5) + 2)
    follow(project, box, lasts, None, None, corrected := revision(project))
    after = state(project)
    assert project.undo() == "Move a box, and follow track 1 through 10 frames"
    assert state(project) == before
    project.redo()
    assert state(project) == after
    project.edit.move(box, gliding(5) - 2)
    follow(project, box, lasts, None, None, corrected)
    assert project.undo() == "Follow track 1 through 10 frames"


def test_other_tracks_may_be_edited_meanwhile_and_its_own_may_not(scene):
    project = scene(8)
    box = project.edit.draw(0, gliding(0))

    def follow_during(edit):
        with ThreadPoolExecutor() as other, watching(lambda at: at.done == 3 and other.submit(edit).result(20)):
            return project.edit.follow(box, 7)

    assert follow_during(lambda: project.edit.draw(3, (1, 1, 9, 9), track=1)) == 7
    assert frames_of(project, 2) == list(range(8))
    with pytest.raises(CropdeckError, match="edited while it was being followed"):
        follow_during(lambda: project.edit.draw(5, (1, 1, 9, 9), track=2))
    assert project.undo() == "Draw a box"


def test_refusals(scene, tmp_path):
    project = scene(4)
    box, gone = (project.edit.draw(1, gliding(1)) for _ in range(2))
    project.edit.reject(gone)
    before = state(project)
    needs = "not a model's folder" if importlib.util.find_spec("transformers") else "pip install"
    for arguments, reason in [
        ((box, 1), "on frame 1 already"),
        ((box, 4), "no frame 4"),
        ((box, -1), "whole number"),
        ((gone, 3), "Restore it"),
        ((99, 3), "no box 99"),
        ((box, 3, 7), "folder or a hub name"),
        ((box, 3, tmp_path), needs),
    ]:
        with pytest.raises(CropdeckError, match=reason):
            project.edit.follow(*arguments)
    assert state(project) == before


def test_keyframes_keep_straight_lines_between_them_and_leave_other_boxes_alone(blank):
    page = PageEdits(blank)

    def lefts():
        return blank.boxes.query("track == 1").sort_values("frame")["x1"].tolist()

    first = page.draw_keyframe(0, (0, 0, 50, 50), label=page.add_class("kite"))
    page.draw_keyframe(4, (40, 0, 90, 50), track=1)
    assert lefts() == [0, 10, 20, 30, 40]
    assert set(blank.boxes["class_name"]) == {"kite"}
    page.draw_keyframe(2, (4, 0, 54, 50), track=1)
    assert lefts() == [0, 2, 4, 22, 40]
    assert page.move_keyframe(first, (8, 0, 58, 50)) == []
    assert lefts() == [8, 6, 4, 22, 40]
    assert [blank.undo() for _ in range(3)][-1] == "Add a keyframe to track 1, and fill 3 frames"

    add_boxes(blank, walk([0, 1, 6, 7], track=5))
    page.fill_gaps(9, 5)
    before = blank.boxes
    filled = before.query("track == 5 and frame == 3").index[0]
    page.move_keyframe(filled, (1, 1, 9, 9))
    assert blank.boxes.drop(filled).equals(before.drop(filled))


def test_a_corrected_box_names_the_followed_boxes_beside_it(scene):
    project = scene(12)
    project.edit.follow(project.edit.draw(9, gliding(9)), 2)
    box = project.boxes.query("frame == 5").index[0]
    assert PageEdits(project).move_keyframe(box, gliding(5) + 1) == [2, 9]


@pytest.mark.model
def test_sam_follows_a_walker(project):
    walker = project.boxes.query("track == 1").sort_values("frame").iloc[:3]
    project.edit.reject(project.boxes.index.drop(walker.index[0]))
    assert project.edit.follow(walker.index[0], walker["frame"].iloc[-1], SAM) == 2
    assert iou(corners_of(project.boxes.sort_values("frame")), corners_of(walker)).min() > 0.6


@pytest.mark.model
def test_sam_forgets_old_frames(monkeypatch):
    sam = load_sam(SAM)
    for name in ("num_maskmem", "max_object_pointers_in_encoder"):
        monkeypatch.setattr(sam.network.config, name, 1)
    tracker = SamTracker(sam, picture(gliding(0)), gliding(0))
    for frame in (1, 2):
        tracker.update(picture(gliding(frame)))
    assert not tracker.session.processed_frames
    assert list(tracker.session.output_dict_per_obj[0]["non_cond_frame_outputs"]) == [2]
