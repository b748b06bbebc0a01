"""Clean up overrules nobody, whatever the filter hides."""

import numpy as np
import pandas as pd
import pytest

from repair.staged import clean_up_keeping_every_box, returning, two_walkers
from support.scene_making.staging import passing, together, unlike_people
from support.scene_scores import Truth


@pytest.mark.parametrize("hidden", [[29], [30], [28, 29, 30, 31]], ids=["before", "after", "both"])
def test_a_split_stands_though_the_filter_hides_boxes_at_the_cut(rng, stage, hidden):
    true = two_walkers()
    true.loc[true["frame"].isin(hidden), "confidence"] = 0.2
    project = stage(true, unlike_people(rng, 2))
    project.edit.split(1, 30)
    project.filter(min_confidence=0.6)
    before = project.boxes

    project.edit.clean_up()

    pd.testing.assert_frame_equal(project.boxes, before)


def test_hidden_boxes_keep_their_tracks(rng, stage):
    faint = [
        passing(2, range(20, 23), (100, 150), confidence=0.3),
        passing(3, range(60), (200, 150), (1, 0), confidence=0.3),
    ]
    true = together(two_walkers(), *faint)
    true.loc[(true["frame"] % 7 == 0) | (true["frame"] > 54), "confidence"] = 0.3
    project = stage(
        true,
        unlike_people(rng, 4),
        true.assign(track=true["track"].mask((true["track"] == 0) & (true["frame"] > 30), 9)),
    )
    project.filter(min_confidence=0.6)

    boxes = clean_up_keeping_every_box(project)

    assert boxes["track"].notna().all()
    assert Truth(true).score(boxes, "track")["purity"] == 1


@pytest.mark.parametrize("filtered", [False, True])
@pytest.mark.parametrize("decision", ["separate", "separate, changing nothing", "dismiss"])
def test_two_visits_that_were_told_apart_stay_apart(rng, stage, decision, filtered):
    true, cast, who = returning(rng)
    true.loc[true.groupby("track").cumcount().isin([0, 11, 12, 23]), "confidence"] = 0.25
    project = stage(true, cast, fps=10)
    given = project.boxes["track"]
    if decision == "dismiss":
        project.analyze()
        question = project.suspects.query("reason == 'same_object'").iloc[0]
        project.edit.dismiss(question["box"], "same_object", question["other_box"])
        track, others = given[question["box"]], [given[question["other_box"]]]
    else:
        track, others = 8, [2, 14, 20]
        if decision == "separate":
            project.edit.clean_up()
        project.edit.separate(track)
    assert set(who[others]) == {who[track]}
    project.filter(min_confidence=0.5 if filtered else None)

    project.edit.clean_up()

    identities = project.boxes["identity"].groupby(given).first()
    assert identities[track] not in identities[others].tolist()
    assert identities.nunique() < 12  # Other returns were found, so it is the decision that kept these apart.


def test_a_class_that_was_set_to_what_it_was_is_a_decision(rng, stage):
    true = two_walkers()
    project = stage(
        true, unlike_people(rng, 2), true.assign(class_name=np.where(true["frame"] == 33, "statue", "person"))
    )
    vouched_for, other = project.boxes.query("class_name == 'statue'").index

    project.edit.relabel(vouched_for, "statue")
    project.edit.clean_up()

    assert project.boxes.loc[[vouched_for, other], "class_name"].tolist() == ["statue", "person"]


@pytest.mark.parametrize("frame", [48, 83])
def test_clean_up_after_a_split_settles_and_keeps_people_off_other_tracks(project, frame):
    project.edit.clean_up()
    people = project.boxes.query("class_name == 'person'").groupby("track")["frame"]
    for track in people.size().index[(people.min() < frame - 3) & (people.max() > frame + 3)]:
        project.edit.split(track, frame)
    given = project.boxes["class_name"]

    project.edit.clean_up()
    once = project.boxes

    assert not any(project.edit.clean_up().values())
    pd.testing.assert_frame_equal(project.boxes, once)
    assert not any({"person", "kite"} <= set(names) for _, names in given.groupby(once["track"]))
