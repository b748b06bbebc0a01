"""The list of likely mistakes."""

import cv2
import numpy as np
import pytest

import cropdeck
from cropdeck.project.suspects import find_suspects_in
from support.tracks import add_boxes, walk

FAULTS = {
    "doubled": ([walk(range(90), track=5), walk(range(80), start=(101, 100), track=7)], "#7 doubles class_0 #5 on 80"),
    "class_flicker": ([walk(range(6), track=1, class_id=[0, 2, 0, 2, 0, 0])], "#1 is labelled class_2 on 2 frames"),
    "jump": ([walk(range(5), track=1), walk(range(5, 9), start=(180, 100), track=1)], "#1 jumps by 200% of its size"),
    "gap": ([walk([0, 1, 4, 5, 7], track=1)], "#1 is missing on 3 frames, in 2 gaps"),
    "short_track": ([walk([3, 4], track=1)], "#1 has only 2 boxes"),
    "edge": ([walk(range(9), start=(-4, 50), track=1)], "#1 is cut by the frame's edge on 3 frames"),
}


def suspects(project, ids=None):
    return find_suspects_in(project.store, project.catalog, ids)


@pytest.mark.parametrize("reason", FAULTS)
def test_each_fault_is_one_row_until_it_is_dismissed(blank, reason):
    tables, text = FAULTS[reason]
    add_boxes(blank, *tables)
    (row,) = suspects(blank).itertuples()
    assert row.reason == reason
    assert text in row.text
    assert tuple(blank.boxes.loc[row.box, ["frame", "track"]]) == (row.frame, row.track)
    if reason == "doubled":
        assert tuple(blank.boxes.loc[row.other, ["frame", "track"]]) == (row.frame, 5)
    else:
        assert row.other == -1
    blank.edit.dismiss(row.box, "edge" if reason == "gap" else "gap")
    assert len(suspects(blank)) == 1
    blank.edit.dismiss(row.box, reason)
    assert suspects(blank).empty


def test_clean_tracks_fast_walkers_and_loose_boxes_are_not_suspects(blank):
    assert suspects(blank).empty
    add_boxes(blank, walk(range(9), speed=(60, 0), track=1), walk([0, 5], start=(50, 400), class_id=[1, 2]))
    assert suspects(blank).empty


def test_of_two_loose_boxes_the_less_confident_is_the_double(blank):
    ids = add_boxes(blank, walk([0, 0], confidence=[0.4, 0.8]))
    assert suspects(blank)[["box", "other"]].to_numpy().tolist() == [ids]


def test_rejected_and_filtered_boxes_are_neither_suspects_nor_gaps(blank):
    ids = add_boxes(blank, walk(range(9), track=1, class_id=[0, 0, 2, 0, 2, 0, 0, 0, 0]))
    blank.edit.reject(ids[2])
    assert suspects(blank)["box"].tolist() == [ids[4]]
    assert suspects(blank, ids[:4] + ids[5:]).empty


def test_frames_that_the_stride_skips_are_not_gaps(sample):
    with cropdeck.open(sample / "walkers.mp4", sample / "labels", vid_stride=2) as project:
        found = suspects(project)
    assert 5 not in set(found.query("reason == 'gap'")["track"])
    assert found["frame"].max() < 100


def test_the_samples_doubled_vehicles_come_first_and_fixes_shorten_the_list(project):
    found = suspects(project)
    assert len(found) < 60
    assert found["score"].is_monotonic_decreasing
    assert set(found["track"][:3]) == {7, 30, 38}
    project.edit.merge(30, 5)
    project.edit.use_majority_class()
    project.edit.fill_gaps(100)
    found = suspects(project)
    assert 30 not in set(found["track"])
    assert not {"gap", "class_flicker"} & set(found["reason"])


def test_each_image_has_its_own_edge(tmp_path):
    for name, side in {"a": 50, "b": 400}.items():
        cv2.imwrite(tmp_path / f"{name}.png", np.zeros((side, side, 3), np.uint8))
    with cropdeck.open(tmp_path) as photos:
        at_the_edge = photos.edit.draw(0, (20, 20, 50, 40))
        photos.edit.draw(1, (20, 20, 300, 300))
        assert list(find_suspects_in(photos.store, photos.catalog).query("reason == 'edge'").box) == [at_the_edge]
