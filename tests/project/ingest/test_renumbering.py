"""Another stride or offset moves whole tracks, and what is said of it stays true."""

import numpy as np
import pandas as pd
import pytest

import cropdeck
from cropdeck.project.ingest.notices import video_notices
from cropdeck.project.ingest.stride import renumber
from support.sources import small_video


@pytest.fixture
def walker(tmp_path):
    """One track whose x1 is its label frame, with a filled gap after 2 and an open one after 7."""
    frames = np.array([1, 2, 6, 7, 20])
    table = pd.DataFrame({"frame": frames, "track": 1, "x1": frames, "y1": 5, "x2": frames + 20, "y2": 30})
    with cropdeck.open(small_video(tmp_path / "a.avi", 60), table) as project:
        project.edit.fill_gaps(5)
        yield project


def path(project):
    return dict(zip(project.boxes["frame"], project.boxes["x1"].round(6), strict=True))


def test_filled_boxes_follow_an_offset_with_their_edits(walker):
    walker.edit.move(walker.boxes.query("frame == 4").index[0], (9, 9, 30, 30))
    before = walker.boxes
    cropdeck.open(walker.path, frame_offset=2).close()
    assert walker.boxes.equals(before.assign(frame=before["frame"] + 2))


def test_gaps_are_filled_again_for_another_stride(walker):
    before = path(walker)
    renumber(walker.store, 0, {"vid_stride": 2})
    first = min(path(walker))
    assert {frame - first: x for frame, x in path(walker).items()} == {
        0: 1,
        **{step: 1 + step / 2 for step in range(2, 11)},
        12: 7,
        38: 20,
    }
    renumber(walker.store, 0, {"vid_stride": 1})
    assert path(walker) == before


def test_a_drawn_box_stays_and_wins_its_frame(walker):
    drawn = walker.edit.draw(9, (9, 5, 29, 30), track=1)
    walker.edit.fill_gaps(1)
    assert "reject 1 box" in renumber(walker.store, 0, {"frame_offset": 2})
    assert walker.boxes.query("frame == 9").index.tolist() == [drawn]
    assert walker.boxes["frame"].tolist() == [3, 4, 5, 6, 7, 8, 9, 22]


def test_no_series_of_changes_gives_a_track_two_boxes_on_a_frame(project):
    random = np.random.default_rng(0)
    for _ in range(6):
        boxes = project.boxes.query("0 <= frame < 100")
        project.edit.paste(random.choice(boxes.index), (frame := int(random.integers(90))), last=frame + 3)
        project.edit.fill_gaps(20)
        before = project.boxes
        changes = {"vid_stride": int(random.integers(1, 3)), "frame_offset": int(random.integers(-3, 4))}
        if renumber(project.store, 0, changes):
            assert not project.boxes.dropna(subset="track").duplicated(["track", "frame"]).any()
            project.undo()
            assert project.boxes.equals(before)
            project.redo()


def test_what_is_said_of_the_stride_follows_undo_and_redo(project):
    def said():
        lists = project.notices, video_notices(project.store, project.catalog, 0)
        return [sorted(notice.level for notice in notices if notice.code == "stride") for notices in lists]

    renumber(project.store, 0, {"vid_stride": 3})
    assert said() == [["info", "warning"]] * 2
    project.undo()
    assert said() == [[], []]
    project.redo()
    assert said() == [["info", "warning"]] * 2
