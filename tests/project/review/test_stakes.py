"""Ranking by the goal's dataset, and when to stop answering."""

import numpy as np
import pytest

from cropdeck.project import queries
from cropdeck.project.review.stakes import Dataset, dataset_of, outlook_of, stakes_of
from cropdeck.repair.proposals.table import proposals
from support.tracks import add_boxes, walk


@pytest.fixture
def stakes(blank):
    """What a yes to each of six questions puts right. Tracks 1 and 2 have 40 boxes, and 3 has 10 of another class."""
    tracks = walk(range(40), track=1), walk(range(42, 82), start=(0, 300), track=2)
    ids = np.array(add_boxes(blank, *tracks, walk(range(85, 95), start=(400, 0), track=3, class_id=1)))

    def stakes(goal, **settings):
        blank.set_goal(goal)
        queries.save_settings(blank.store, settings)
        asked = {
            "goes on": proposals("same_object", ids[[39]], 0.5, [40], ids[[40]], smaller=ids[[40]]),
            "other class": proposals("same_object", ids[[0]], 0.5, [10], ids[[80]], smaller=ids[[80]]),
            "switch": proposals("id_switch", ids[[19]], 0.5, [20], ids[[20]]),
            "gap": proposals("gap", ids[[5]], 0.5, [12], boxes=[ids[[5]]]),
            "flicker": proposals("class_flicker", ids[[0]], 0.5, [8], boxes=[ids[:8]]),
            "stray": proposals("short_track", ids[[80]], 0.5, [10], boxes=[ids[80:]]),
        }
        dataset = dataset_of(blank.store, blank.catalog)
        return {name: stakes_of(blank.store, blank.catalog, dataset, one)[0] for name, one in asked.items()}

    return stakes


def test_each_goal_counts_what_an_answer_changes_in_its_own_dataset(stakes):
    assert stakes(None) == {"goes on": 40, "other class": 10, "switch": 20, "gap": 3, "flicker": 8, "stray": 10}
    assert stakes("detector") == {"goes on": 0, "other class": 0, "switch": 0, "gap": 12, "flicker": 8, "stray": 10}
    by_identity = stakes("re-identification")
    assert (by_identity["goes on"], by_identity["switch"], by_identity["flicker"]) == (40, 20, 0)
    clips = stakes("clips", split_by="video")
    assert (clips["goes on"], clips["gap"]) == (16, 16 + 3)  # A break costs a clip.


def test_a_classifier_takes_a_few_crops_a_track_and_needs_only_labels_and_a_clean_split(stakes):
    found = stakes("classifier", max_per_track=10, split="50/50")
    # The brief track gives one frame in three.
    expected = {"goes on": 5, "other class": 4, "switch": 2.5, "gap": 0.75, "flicker": 2, "stray": 4}
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(("size", "next_ten", "worth_answering"), [(1000, 0.03, 17), (60_000, 0.0005, 0)])
def test_the_same_questions_are_not_worth_answering_in_a_larger_dataset(size, next_ten, worth_answering):
    dataset = Dataset(0, None, None, size, np.zeros(1), np.zeros(1))
    assert outlook_of(dataset, np.full(20, 3.0)) == pytest.approx((next_ten, 2 * next_ten, worth_answering))
    assert outlook_of(dataset, np.zeros(0)) == (0, 0, 0)


def test_whoever_is_told_to_stop_is_also_told_what_all_the_rest_would_put_right():
    assert queries.outlook_in_words(0.0004, 0.052, 0, 4700) == (
        "You can stop here. The next ten answers would put right under 0.1% of the dataset, and all 4,700 about 5%."
    )
    assert queries.outlook_in_words(0.03, 0.03, 2, 3) == "The 3 answers left would put right about 3% of the dataset."
    assert queries.outlook_in_words(0, 0, 0, 0) == ""


@pytest.mark.parametrize(("count", "at_first", "with_ten"), [(20, 16, 6), (300, 80, 70)])
def test_labelling_ends_at_most_tracks_or_at_eighty(blank, count, at_first, with_ten):
    add_boxes(blank, *(walk(range(2), start=(track, 0), track=track) for track in range(count)))
    assert queries.tracks_to_label(blank) == 0
    blank.set_goal("classifier")
    blank.edit.add_attribute("team", ["home", "away"])

    def left_after(team, first, last):
        blank.edit.set_attribute(blank.boxes.query(f"{first} <= track <= {last}").index, "team", team)
        return queries.tracks_to_label(blank)

    assert left_after("home", 0, 4) == at_first  # One label is as good as none.
    assert left_after("away", 5, 9) == with_ten
    assert left_after("home", 10, 78) == (0 if count == 20 else 1)  # Every label counts, however common it is.
    assert left_after("home", 10, 79) == 0


def test_a_goal_changes_the_order_of_the_questions_and_drops_none(project):
    before = project.suspects
    project.set_goal("detector")
    after, key = project.suspects, ["box", "reason", "crops"]
    assert list(after) == list(before)
    assert sorted(after[key].to_numpy().tolist()) == sorted(before[key].to_numpy().tolist())
    assert after["score"].is_monotonic_decreasing
    assert set(after["score"][after["reason"] == "same_object"]) == {0}
    assert after.attrs["next_ten"] == pytest.approx(after["score"][:10].sum() / len(project.boxes))
    assert 0 < after.attrs["worth_answering"] < len(after)
    project.set_goal(None)
    assert project.suspects.equals(before)
