"""Which frames are hard, and why."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cropdeck
from cropdeck import CropdeckError
from cropdeck.boxes.table import Origin
from cropdeck.project import queries
from support.sources import small_video
from support.tracks import add_boxes, walk

BOX = {"x1": 8, "y1": 8, "x2": 40, "y2": 56}


def reasons(project, count=20):
    return project.hard_frames(count).set_index("frame")["reason"].to_dict()


def test_each_kind_of_mending_counts_and_a_checked_frame_makes_way(blank):
    ids = add_boxes(blank, walk(range(100), track=1, confidence=1))
    assert list(blank.hard_frames(5)) == ["video", "frame", "score", "reason"]
    assert reasons(blank) == {}
    blank.edit.add_class("dog")
    blank.edit.relabel(ids[10], "dog")
    blank.edit.move(ids[30], (162, 130, 202, 210))
    for x in (300, 400):
        blank.edit.draw(50, (x, 10, x + 20, 50))
    blank.edit.reject(add_boxes(blank, walk([70], start=(300, 50))))
    add_boxes(blank, walk([90], start=(300, 50), origin=Origin.INTERPOLATED))
    assert reasons(blank) == {50: "2 drawn", 10: "1 relabelled", 30: "1 moved", 70: "1 rejected", 90: "1 filled"}
    assert blank.hard_frames(1).to_numpy().tolist() == [[0, 50, 2, "2 drawn"]]
    assert [mark["kind"] for mark in queries.frame_marks(blank, 0, 70)["marks"]] == ["rejected"]

    blank.edit.mark_checked([50, 71])
    assert reasons(blank).keys() == {10, 30, 90}
    blank.filter(classes=["dog"])
    assert reasons(blank).keys() == {10}


def test_merging_classes_and_filling_skipped_frames_mend_nothing(blank):
    add_boxes(blank, walk([frame for frame in range(0, 90, 3) if frame != 45], track=1, confidence=1))
    blank.edit.merge_classes(0, blank.edit.add_class("dog"))
    assert reasons(blank) == {45: "1 perhaps missed"}
    blank.edit.fill_gaps(10)
    assert reasons(blank) == {45: "1 filled"}


def test_several_videos_share_the_places_and_an_empty_frame_gets_one(tmp_path):
    (tmp_path / "set").mkdir()
    for name in "ab":
        small_video(tmp_path / f"set/{name}.avi", 120 + (name == "b"))
    rows = [("a.avi", frame, 0.3) for frame in range(120) for _ in range(3)]
    rows += [("b.avi", frame, 0.3) for frame in range(60) for _ in range(3)] + [("b.avi", 100, 0.9)]
    table = pd.DataFrame(rows, columns=["video", "frame", "confidence"]).assign(x1=np.arange(len(rows)) % 3 * 15, y1=2)
    with cropdeck.open(tmp_path / "set", table.assign(x2=table["x1"] + 10, y2=20), vid_stride=1) as project:
        project.edit.reject(project.boxes.query("confidence > 0.5").index)
        hard = project.hard_frames(6)
        assert hard.iloc[-1].tolist() == [1, 100, 1, "empty, 1 rejected"]
        assert hard["reason"][:-1].tolist() == ["3 in doubt"] * 5
        hard = project.hard_frames(1000)
        assert set(hard["video"]) == {0, 1}
        assert hard.sort_values("frame").groupby("video")["frame"].diff().min() >= project.catalog.entry(0).fps / 3
        project.remove(1)
        assert set(project.hard_frames(6)["video"]) == {0}


def test_photos_go_by_confidence_and_by_looks_and_need_not_be_apart(tmp_path):
    (tmp_path / "photos").mkdir()
    colours, confidences = ["red", "red", "red", "blue", "green"], [0.3, 0.31, 0.32, 0.4, 1]
    for number, colour in enumerate(colours):
        Image.new("RGB", (64 + number, 64), colour).save(tmp_path / f"photos/{number}.png")
    with cropdeck.open(
        tmp_path / "photos", pd.DataFrame({"frame": range(5), "confidence": confidences} | BOX)
    ) as project:
        assert list(reasons(project)) == [0, 1, 2, 3]
        assert list(reasons(project, 2)) == [0, 3]


@pytest.mark.parametrize("count", [0, -1, 1.5, "3"])
def test_a_count_is_a_whole_number(blank, count):
    with pytest.raises(CropdeckError, match="A count"):
        blank.hard_frames(count)
