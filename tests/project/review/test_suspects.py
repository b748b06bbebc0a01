"""The list of questions."""

import numpy as np
import pandas as pd
import pytest

import cropdeck
from cropdeck.project import queries
from cropdeck.project.review import questions, stakes
from support.edits import state
from support.shapes import across, write_shapes
from support.tracks import add_boxes, walk

STEADY = walk(range(90), start=(300, 300), track=9)
FAULTS = {
    "doubled": (
        [walk(range(90), track=5), walk(range(80), start=(101, 100), track=7, confidence=0.6)],
        "#7 doubles class_0 #5 on 80",
    ),
    "class_flicker": ([walk(range(6), track=1, class_id=[0, 2, 0, 2, 0, 0])], "#1 is labelled class_2 on 2 frames"),
    "jump": (
        [walk([*range(20), *range(21, 40)], track=1), walk([20], start=(200, 100), track=1)],
        "#1 leaves its path on 1 frame",
    ),
    "gap": ([walk([*range(20), 22, 23, *range(25, 40)], track=1)], "#1 is missing on 3 frames"),
    "short_track": ([walk([43, 44], track=1, confidence=0.4)], "#1 is seen on only 2 frames"),
    "edge": (
        [
            walk(range(31), track=1, speed=(0, 0)).assign(
                x1=(left := 3.0 * (abs(np.arange(31) - 15) - 1).clip(0)), x2=left + 40
            )
        ],
        "#1 is cut by the frame's edge on 3",
    ),
    "rare_class": (
        [walk(range(9, 49), start=(600, 90), speed=(0, 0), size=(15, 15), track=2, class_id=3, confidence=0.3)],
        "class_3 #2 may be no real object",
    ),
}
# The fix's words, and how many more boxes there are after it.
FIXED = {
    "doubled": ("Reject 80 boxes of class_0 #7", -80),
    "class_flicker": ("Relabel 2 boxes as class_0", 0),
    "jump": ("Reject 1 box off the path", -1),
    "gap": ("Fill in 3 boxes", 3),
    "short_track": ("Reject 2 boxes of class_0 #1", -2),
    "edge": ("Reject 3 boxes of class_0 #1", -3),
    "rare_class": ("Reject 40 boxes of class_3 #2", -40),
}


def asked(project, reason=None):
    """Without an analysis, since these boxes are on nothing in the picture."""
    table = queries.in_words(project.store, project.catalog, queries.list_questions(project).table)
    return table[table["reason"] == reason] if reason else table


@pytest.mark.parametrize("reason", FAULTS)
def test_each_fault_is_one_row_until_it_is_dismissed(blank, reason):
    tables, text = FAULTS[reason]
    add_boxes(blank, STEADY, *tables)
    (row,) = asked(blank, reason).itertuples()
    assert text in row.text
    assert tuple(blank.boxes.loc[row.box, ["frame", "track"]]) == (row.frame, row.track)
    if reason == "doubled":
        assert tuple(blank.boxes.loc[row.other_box, ["frame", "track"]]) == (row.frame, 5)
    else:
        assert row.other_box == -1
    blank.edit.dismiss(row.box, "edge" if reason == "gap" else "gap")
    assert len(asked(blank, reason)) == 1
    blank.edit.dismiss(row.box, reason)
    assert asked(blank, reason).empty


@pytest.mark.parametrize("reason", FAULTS)
def test_each_fix_is_one_undo_step_alone_or_with_all_of_its_kind(blank, reason):
    count = len(add_boxes(blank, STEADY, *FAULTS[reason][0]))
    before, (row,) = state(blank), asked(blank, reason).itertuples()
    blank.edit.accept(row.box, reason)
    fixed = blank.boxes.reset_index(drop=True)
    assert (row.fix, len(fixed) - count) == FIXED[reason]
    assert reason not in set(queries.list_questions(blank, within_s=0).table["reason"])
    assert asked(blank, reason).empty
    with pytest.raises(cropdeck.CropdeckError, match="no longer stands"):
        blank.edit.accept(row.box, reason)
    assert (blank.undo(), state(blank)) == (row.fix, before)
    assert blank.edit.accept_all(reason) == 1
    assert blank.boxes.reset_index(drop=True).equals(fixed)
    assert (blank.undo(), state(blank)) == (f"Fix 1 {reason.replace('_', ' ')} question", before)


def test_a_dismissed_double_stays_so_when_a_merge_makes_it_the_longer_track(blank):
    double = walk(range(15), start=(101, 100), track=2, confidence=0.6)
    add_boxes(blank, walk(range(20), track=1), double, walk(range(20, 60), track=3))
    (row,) = asked(blank, "doubled").itertuples()
    blank.edit.dismiss(row.box, row.reason)
    blank.edit.merge(3, 2)
    assert asked(blank, "doubled").empty


def test_leaving_crossing_and_what_was_decided_are_not_asked_about(blank):
    assert asked(blank).empty
    leaving = walk(range(30), start=(-4, 50), track=1)
    crossing = [walk(range(40), start=(x, 450), speed=(speed, 0), track=x) for x, speed in ((100, 4), (265, -4))]
    ids = add_boxes(blank, leaving, *crossing, walk([0, 5], start=(50, 250), class_id=[1, 2]))
    blank.edit.relabel(ids[4], 2)
    assert asked(blank).empty


def test_of_two_loose_boxes_the_less_confident_is_the_double(blank):
    ids = add_boxes(blank, walk([0, 0], confidence=[0.4, 0.8]))
    assert asked(blank)[["box", "other_box"]].to_numpy().tolist() == [ids]


def test_rejected_and_filtered_boxes_are_neither_asked_about_nor_gaps(blank):
    ids = add_boxes(blank, walk(range(30), track=1, class_id=np.isin(np.arange(30), [12, 14]) * 2))
    blank.edit.reject(ids[12])
    assert asked(blank)["box"].tolist() == [ids[14]]
    blank.filter(classes="#0")
    assert asked(blank).empty


def test_frames_that_the_stride_skips_are_not_gaps(sample):
    with cropdeck.open(sample / "walkers.mp4", sample / "labels", vid_stride=2) as project:
        project.edit.accept_all("gap")
        assert not (project.boxes["frame"] % 2 != project.boxes["frame"].iloc[0] % 2).any()
        assert asked(project)["frame"].max() < 100


def test_questions_are_ranked_and_name_each_object_once(project):
    found = project.suspects
    assert found["score"].is_monotonic_decreasing
    assert found["probability"].between(0, 1).all()
    joins, identity = found[found["reason"] == "same_object"], project.boxes["identity"]
    sizes, ends = (
        identity.value_counts(),
        identity[joins[["box", "other_box"]].to_numpy(int).ravel()].to_numpy().reshape(-1, 2),
    )
    smaller = [min(pair, key=lambda one: (sizes[one], -one)) for pair in ends]
    assert 0 < len(smaller) == len(set(smaller))


def test_in_a_large_project_an_edit_is_followed_by_a_look_at_its_own_tracks(tmp_path, monkeypatch):
    boxes = write_shapes(tmp_path / "a.mp4", [across(n, 60 * (n // 6), n % 6, look=0) for n in range(60)])
    boxes.loc[(boxes["track"] == 3) & (boxes["frame"] == 20), "class_id"] = 1
    with cropdeck.open(tmp_path / "a.mp4", boxes.drop(columns="thing")) as project:
        monkeypatch.setattr(stakes, "LARGE_PROJECT", 1000)
        (first,) = project.suspects.query("reason == 'class_flicker'")["box"]
        looked_at, ask = [], questions.ask_within
        monkeypatch.setattr(
            questions, "ask_within", lambda batch, *more: looked_at.append(batch.boxes) or ask(batch, *more)
        )
        flicker = project.boxes.query("track == 50").index[[30]].to_numpy()
        with project.store.step("Import") as step:
            step.assign(flicker, class_id=1)
        assert set(project.suspects.query("reason == 'class_flicker'")["box"]) == {first, *flicker}
        assert 50 in set(pd.concat(looked_at)["track"])
        assert len(pd.concat(looked_at)) < len(boxes) / 2
        project.edit.accept(first, "class_flicker")
        assert set(project.suspects.query("reason == 'class_flicker'")["box"]) == set(flicker)


def test_an_edit_leaves_the_questions_about_another_videos_track_of_its_number(tmp_path):
    boxes = write_shapes(tmp_path / "a.mp4", [across(n, 0, n, length=30) for n in range(2)]).drop(columns="thing")
    write_shapes(tmp_path / "b.mp4", [across(n + 2, 0, n, length=30) for n in range(2)])
    flickering = boxes.assign(class_id=((boxes["track"] == 2) & (boxes["frame"] == 20)).astype(int))
    with cropdeck.open(tmp_path, pd.concat([flickering.assign(video="a.mp4"), boxes.assign(video="b.mp4")])) as project:
        (box,) = project.suspects.query("reason == 'class_flicker'")["box"]
        project.edit.reject(project.boxes.query("frame == 0 and track == video + 1").index)
        listed = queries.list_questions(project, within_s=0)
        assert not listed.complete
        assert box in listed.table["box"].tolist()


def test_a_gap_that_cannot_be_filled_is_not_asked_about(blank):
    """A yes would change nothing, so the question would stay at the top for ever."""
    before, after = walk(range(20), track=1), walk(range(41), track=1)[21:]
    add_boxes(blank, before, after)
    assert "gap" in set(blank.suspects["reason"])
    blank.edit.reject(add_boxes(blank, walk([20], start=(500, 300), track=1)))
    assert "gap" not in set(blank.suspects["reason"])


def test_the_questions_are_those_of_a_new_process_whichever_came_first(project):
    """A few new boxes call for no analysis before a search, but one that follows changes the probabilities."""

    def assert_as_when_reopened(listed):
        with cropdeck.open(project.path) as reopened:
            pd.testing.assert_frame_equal(listed(project), listed(reopened))

    project.set_goal("classifier")  # So that nothing is followed.
    project.analyze()
    project.edit.draw(10, (50, 50, 120, 200), label=0)
    asked(project)
    assert_as_when_reopened(lambda one: one.suspects)
    project.edit.draw(40, (50, 50, 120, 200), label=0)
    asked(project)
    project.analyze()
    assert_as_when_reopened(asked)
