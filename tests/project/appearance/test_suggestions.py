"""Suggested labels, and labels that disagree with their look-alikes, on a video of coloured shapes."""

import pytest

import cropdeck
from cropdeck.project import queries
from cropdeck.project.queries.labelling import decline_suggestions
from support.edits import state
from support.shapes import across, write_shapes

NAMES = ["ant", "bee", "cat", "doe"]
# Track 1 + 4 * visit + thing. Half of the passes of each thing go from right to left.
PASSES = [across(thing, 25 * visit, (thing + visit) % 6, length=20) for visit in range(5) for thing in range(4)]
LEFTWARD = [(place + place // 4) % 2 == 1 for place in range(len(PASSES))]


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    path = tmp_path_factory.mktemp("shapes") / "shapes.mp4"
    turned = [
        one._replace(start=one.end, end=one.start) if left else one for one, left in zip(PASSES, LEFTWARD, strict=True)
    ]
    return path, write_shapes(path, turned).drop(columns="thing")


@pytest.fixture
def project(footage, tmp_path):
    with cropdeck.open(*footage, project=tmp_path / "shapes.cropdeck") as opened:
        opened.edit.add_attribute("kind", NAMES)
        yield opened


def label(project, tracks, name="kind", value=lambda track: NAMES[(track - 1) % 4]):
    for track in tracks:
        project.edit.set_track_attribute(track, name, value(track))


def suggested(project, name):
    return project.suggest(name).set_index("track")["value"].to_dict()


def odd(project):
    return project.suspects.query("reason == 'odd_label'")


def test_look_alikes_are_grouped_and_one_track_a_value_labels_the_rest(project):
    groups = project.suggest("kind")
    assert groups["value"].isna().all()
    assert sorted(groups.groupby("group")["track"].agg(list)) == [list(range(first, 21, 4)) for first in (1, 2, 3, 4)]
    label(project, [1, 2, 3])
    unsure = project.suggest("kind").query("score < 0.6")
    assert sorted(unsure["track"]) == [4, 8, 12, 16, 20]
    label(project, [4])
    before, table = state(project), project.suggest("kind")
    assert list(table) == ["video", "track", "value", "score"]
    assert table["score"].is_monotonic_decreasing
    assert table["score"].between(0.6, 1).all()
    assert suggested(project, "kind") == {track: NAMES[(track - 1) % 4] for track in range(5, 21)}
    assert state(project) == before
    assert project.boxes["attr_kind"].count() == 4 * 20

    project.edit.same_object([(0, 1), (0, 6)])
    heir = project.suggest("kind").set_index("track").loc[6]
    assert (heir["value"], heir["score"] > 0.8) == ("ant", True)
    with pytest.raises(cropdeck.CropdeckError, match="no attribute 'kin'"):
        project.suggest("kin")
    project.edit.reject(project.boxes.index)
    assert project.suggest("kind").empty


def test_a_label_that_is_not_colour_is_learned_and_may_differ_within_an_identity(project):
    ways = {track: "left" if left else "right" for track, left in enumerate(LEFTWARD, 1)}
    project.edit.add_attribute("way", ["left", "right"])
    project.edit.same_object([(0, 1), (0, 13)])
    label(project, range(1, 7), "way", ways.get)
    assert suggested(project, "way") == {track: ways[track] for track in range(7, 21)}
    assert odd(project).empty


def test_classes_are_suggested_and_confirmed_in_one_step(project):
    assert project.suggest().empty
    boxes = project.boxes
    project.edit.relabel(boxes.index[boxes["track"] > 4], -1)
    for track in (2, 3, 4):
        project.edit.relabel(boxes.index[boxes["track"] == track], project.edit.add_class(NAMES[track - 1]))
    assert suggested(project, None) == {track: [0, *NAMES[1:]][(track - 1) % 4] for track in range(5, 21)}

    before = project.boxes
    listing = queries.make_listing(project, queries.GridQuery("box", "suggestion", False, False, None))
    values = {"attribute": None, "labels": queries.suggested_labels(project, listing, [(0, 6)])}
    queries.run_command(project, "confirm_labels", values, seen=listing.revision, exclusive=True)
    assert project.boxes.groupby("class_id")["track"].nunique().tolist() == [5, 3, 1, 1]
    assert project.undo() == "Confirm the class of 120 boxes"
    assert project.boxes.equals(before)


def listed(project, order=None):
    """The listing of Label the rest, and each track's tile in it."""
    query = queries.GridQuery("box", "suggestion", False, False, None, attribute="kind")
    listing = queries.make_listing(project, query, order)
    return listing, {track: tile for tile, track in enumerate(project.boxes["track"][listing.covers])}


def confirm_all(project, listing):
    values = {"attribute": "kind", "labels": queries.suggested_labels(project, listing, [(0, 99)])}
    queries.run_command(project, "confirm_labels", values, seen=listing.revision, exclusive=True)
    return project.boxes[project.boxes["attr_kind"].isna()].groupby("track").size().to_dict()


def test_a_track_that_is_labelled_in_part_stays_listed_and_keeps_its_labels(project):
    label(project, [1, 2, 3, 4])
    five, six = (project.boxes.query(f"track == {track}").index for track in (5, 6))
    for box, value in ((five[0], "doe"), (six[0], "bee"), (six[1], "cat")):
        project.edit.set_attribute(box, "kind", value)
    assert [suggested(project, "kind")[track] for track in (5, 6)] == ["doe", None]
    listing, tiles = listed(project)
    assert listing.sizes[[tiles[5], tiles[6]]].tolist() == [19, 18]
    assert confirm_all(project, listing) == {6: 18}
    assert set(project.boxes["attr_kind"][five]) == {"doe"}
    assert project.boxes["attr_kind"][six[:2]].tolist() == ["bee", "cat"]


def test_a_declined_suggestion_is_not_confirmed_or_made_again(project):
    project.analyze()
    label(project, [1, 2, 3, 4])
    listing, tiles = listed(project)
    boxes = listing.boxes_of(tiles[9])
    decline_suggestions(project, listing.order.suggestions, boxes)
    kept, same_tiles = listed(project, listing.order)
    assert same_tiles == tiles
    with pytest.raises(cropdeck.CropdeckError, match="None of these has a suggestion"):
        decline_suggestions(project, kept.order.suggestions, boxes)
    assert listed(project)[1][9] == len(tiles) - 1
    assert confirm_all(project, kept) == {9: 20}
    with cropdeck.open(project.path) as again:
        assert suggested(again, "kind") == {9: None}
    project.undo()
    assert project.undo() == "Decline 1 suggestion"
    assert suggested(project, "kind")[9] == "ant"


def test_a_decline_follows_a_rename_and_goes_with_its_attribute(project):
    project.analyze()
    label(project, [1, 2, 3, 4])
    listing, tiles = listed(project)
    decline_suggestions(project, listing.order.suggestions, listing.boxes_of(tiles[9]))
    project.edit.rename_attribute("kind", "species")
    project.edit.rename_value("species", "ant", "termite")
    assert [suggested(project, "species")[track] for track in (5, 9)] == ["termite", None]
    project.edit.rename_value("species", "termite", "bee")  # It is no ant, but it may well be a bee.
    assert suggested(project, "species")[9] == "bee"
    for _ in range(3):
        project.undo()
    assert suggested(project, "kind")[9] is None
    project.edit.remove_attribute("kind")
    project.edit.add_attribute("kind", NAMES)
    label(project, [1, 2, 3, 4])
    assert suggested(project, "kind")[9] == "ant"


def test_one_slip_does_not_make_features_that_say_nothing_the_best(project):
    label(project, [1, 5, 9, 13, 17, 2])
    label(project, [6], value=lambda _: "ant")
    assert project.suggest("kind").query("track % 4 in (0, 3)")["score"].max() < 0.7


def test_only_new_lists_the_boxes_of_a_merge_or_their_tracks(footage, tmp_path):
    path, boxes = footage
    with cropdeck.open(path, boxes[boxes["frame"] < 115], project=tmp_path / "merged.cropdeck") as project:
        project.add(path, boxes, merge_labels=True)
        for by, sizes in (("box", [1] * 20), ("track", [20] * 4)):
            query = queries.GridQuery(by, "time", False, False, None, only_new=True)
            assert queries.make_listing(project, query).sizes.tolist() == sizes


def test_an_odd_value_is_a_suspect(project):
    label(project, range(1, 21))
    assert odd(project).empty
    label(project, [9], value=lambda _: "bee")
    (suspect,) = odd(project).itertuples()
    assert (suspect.track, suspect.fix) == (9, "Set the kind of 20 boxes to ant")
    assert project.boxes.loc[suspect.other_box, "attr_kind"] == "ant"
    project.edit.accept(suspect.box, suspect.reason, suspect.other_box)
    assert set(project.boxes.query("track == 9")["attr_kind"]) == {"ant"}
    with pytest.raises(cropdeck.CropdeckError, match="no longer stands"):
        project.edit.accept(suspect.box, suspect.reason)
    project.undo()
    project.edit.dismiss(suspect.box, suspect.reason)
    assert odd(project).empty
    assert set(project.boxes.query("track == 9")["attr_kind"]) == {"bee"}


def test_only_tracks_that_pass_the_filter_get_a_suggestion(project):
    label(project, [1, 2, 3, 4])
    project.edit.add_class("shown")
    project.edit.relabel(project.boxes.query("track in (5, 6)").index, "shown")
    project.filter(classes="shown")
    assert suggested(project, "kind") == {5: "ant", 6: "bee"}
