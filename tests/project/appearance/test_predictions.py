"""A model's predictions, brought back by the manifest, and what becomes of them and of descriptions in edits."""

import numpy as np
import pandas as pd
import pytest

import cropdeck
from cropdeck.project import queries
from cropdeck.project.saved.opinions import save_descriptions, saved_phrases
from support.shapes import across, write_shapes

KINDS = ["ant", "bee/wasp", "cat"]
# Track 1 + 3 * visit + thing.
PASSES = [across(thing, 5 * visit, (thing + visit) % 6, length=4) for visit in range(4) for thing in range(3)]


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    path = tmp_path_factory.mktemp("shapes") / "shapes.mp4"
    return path, write_shapes(path, PASSES).drop(columns="thing")


@pytest.fixture
def project(footage, tmp_path):
    with cropdeck.open(*footage, project=tmp_path / "shapes.cropdeck") as opened:
        opened.edit.add_attribute("kind", KINDS)
        yield opened


def kind_of(track):
    return KINDS[(track - 1) % 3]


def right_predictions(project):
    return pd.DataFrame({"box": project.boxes.index, "value": project.boxes["track"].map(kind_of), "score": 0.9})


def suggested(project, name="kind"):
    return project.suggest(name).set_index("track")["value"].to_dict()


def by_disagreement(project, by, attribute="kind"):
    query = queries.GridQuery(by, "disagreement", descending=True, rejected=False, class_id=None, attribute=attribute)
    return queries.make_listing(project, query)


def test_predictions_suggest_labels_and_point_at_wrong_ones_but_change_none(project, tmp_path):
    manifest = pd.read_csv(project.export(tmp_path / "all", size=16, workers=1).out / "manifest.csv")
    assert project.boxes.loc[manifest["box"], ["frame", "track"]].to_numpy().tolist() == (
        manifest[["frame", "track"]].to_numpy().tolist()
    )
    # As a trainer gives them: full paths, and the folders' names.
    values = manifest["track"].map(kind_of).replace("bee/wasp", "bee_wasp")
    table = pd.DataFrame({"path": f"{tmp_path}/all/" + manifest["path"], "value": values, "score": 0.9})
    table.to_csv(tmp_path / "predictions.csv", index=False)
    for track, kind in ((1, "ant"), (5, "cat")):
        project.edit.set_track_attribute(track, "kind", kind)
    before = project.boxes
    (notice,) = project.add_predictions(tmp_path / "predictions.csv", "kind")
    assert "48 boxes. Differing from the label: 4. Without a label: 40." in notice
    assert project.boxes.equals(before)

    with cropdeck.open(project.path) as again:
        for by, count in (("box", 4), ("track", 1)):
            listing = by_disagreement(again, by)
            assert again.boxes["track"][listing.covers[: 2 * count]].tolist() == [5] * count + [1] * count
            assert np.isnan(listing.values[2 * count :]).all()
        assert queries.prediction_for(again, "kind", listing.boxes_of(0))["value"] == "bee/wasp"
    project.edit.set_track_attribute(5, "kind", "bee/wasp")
    assert suggested(project) == {track: kind_of(track) for track in range(2, 13) if track != 5}
    project.add_predictions(None, "kind")
    assert "cat" not in suggested(project).values()
    assert project.undo() == "Remove the predictions of the kind"
    assert suggested(project)[3] == "cat"


def test_labels_take_over_from_a_model_that_is_wrong_about_one_value(project):
    project.add_predictions(right_predictions(project).replace("cat", "ant"), "kind")
    assert suggested(project)[12] == "ant"
    for track in range(1, 7):
        project.edit.set_track_attribute(track, "kind", kind_of(track))
    assert suggested(project) == {track: kind_of(track) for track in range(7, 13)}


def test_a_crop_s_highest_score_counts(project):
    right = right_predictions(project)
    project.add_predictions(pd.concat([right.assign(value="ant", score=0.05), right]), "kind")
    assert suggested(project) == {track: kind_of(track) for track in range(1, 13)}


def test_opinions_follow_their_values_through_edits(project):
    project.add_predictions(right_predictions(project), "kind")
    save_descriptions(project.store, "kind", {"ant": "an ant", "bee/wasp": "a bee", "cat": "a cat"})
    project.edit.rename_attribute("kind", "sort")
    project.edit.rename_value("sort", "cat", "lynx")
    project.edit.rename_value("sort", "bee/wasp", "ant")
    assert saved_phrases(project.store, "sort") == {0: "an ant", 1: "a cat"}
    save_descriptions(project.store, "sort", None)
    assert [suggested(project, "sort")[track] for track in (1, 2, 3)] == ["ant", "ant", "lynx"]
    project.edit.remove_attribute("sort")
    project.edit.add_attribute("other", KINDS)
    assert set(suggested(project, "other").values()) == {None}

    for name in KINDS:
        project.edit.add_class(name)
    project.add_predictions(right_predictions(project))
    project.edit.merge_classes("cat", 0)
    listing = by_disagreement(project, "track", None)
    assert project.boxes["track"][listing.covers[listing.values < 0]].tolist() == [3, 6, 9, 12]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("box,value,score\n0,ant,1\n\n1,cow,1", r"p\.csv:4 has the value 'cow', which is no value of kind. Use one of"),
        ("box,value,score\n0,1,1", "the value '1'"),
        ("box,value,score\n48,ant,1\n-1,ant,1\n0.5,ant,1", "csv:2 has the box '48'.* 2 other rows"),
        ("path,value,score\nant/shapes_000001_0.jpg,ant,1", "names no crop of this project"),
        ("path,value,score\ntrain-000000.tar,ant,1", "Give the manifest's column box"),
        ("box,value,score\n0,ant,90", "not from 0 to 1"),
        ("box,value,score\n0,ant", "not from 0 to 1"),
        ("box,value,score\n0,ant,1,1", "does not read as a CSV file"),
        ("box,label,score\n0,ant,1", "It has box, label, score"),
        ("box,value,score\n", "has no predictions"),
        ("", "does not read as a CSV file"),
    ],
)
def test_a_bad_file_is_refused_whole(project, tmp_path, text, message):
    (tmp_path / "p.csv").write_text(text)
    revision = queries.revision(project)
    with pytest.raises(cropdeck.CropdeckError, match=message):
        project.add_predictions(tmp_path / "p.csv", "kind")
    assert queries.revision(project) == revision
