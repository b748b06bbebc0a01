"""A project file as version 0.2 wrote it. Every later release must pass these: never make the file again."""

import sqlite3
from contextlib import closing

import cv2
import pandas as pd
import pytest

import cropdeck
from cropdeck.project.queries import is_cleaned
from cropdeck.project.saved.decisions import decisions_of
from cropdeck.project.saved.unconfirmed import unconfirmed_identities
from support.edits import assert_identities_are_sound, state
from support.formats import assert_undoes_as_released, copy_project
from support.numbered import read_tag

STEPS = [
    "Add vp9.webm",
    "Add attribute side",
    "Set side of track 1 to left",
    "Move a box",
    "Carry a correction to 1 box of track 1",
    "Fill 1 gap",
    "Make 2 tracks one object",
    "Dismiss a suspect",
    "Draw a box",
    "Follow track 7 through 1 frame",
    "Dismiss a suspect",
    "Reject a box",
    "Set side of a box to right",
    "Merge the table",
    "Change the filter",
]


@pytest.fixture
def project(tmp_path):
    with cropdeck.open(copy_project(2, tmp_path)) as opened:
        yield opened


def test_it_opens_whole(project):
    assert (project.class_names, project.attributes) == ({0: "tag", 1: "sign"}, {"side": ["left", "right"]})
    assert project.videos[["name", "frames", "boxes", "edits"]].to_numpy().tolist() == [
        ["h264.mp4", 120, 9, 7],
        ["vp9.webm", 120, 4, 4],
    ]
    assert project.new_boxes.index.tolist() == [13]
    decided = decisions_of(project.store)
    assert (decided.same.tolist(), decided.different.tolist()) == ([[1, 8]], [[2, 3]])
    assert [ids.tolist() for ids in (decided.kept, decided.wanted, decided.classes)] == [[1, 11], [5], [11]]
    project.edit.restore(4)
    assert project.boxes.loc[4, ["frame", "track", "x1"]].tolist() == [11, 2, 118]


def test_each_undo_gives_the_table_that_its_release_gave(project):
    assert_undoes_as_released(project, 2)


def test_its_history_goes_back_to_the_import_and_forward_again(project):
    saved = state(project)
    assert list(iter(project.undo, None)) == STEPS[::-1]
    assert (project.videos["name"].tolist(), project.attributes) == (["h264.mp4"], {})
    for step in STEPS:
        assert project.redo() == step
        assert_identities_are_sound(project)
    assert state(project) == saved
    assert list(iter(project.redo, None)) == ["Rename side left to near"]
    assert project.attributes == {"side": ["near", "right"]}


def test_it_exports_with_its_own_filter_and_settings(project, tmp_path):
    project.edit.set_track_attribute(3, "side", "right")  # Its confidence is too low.
    assert project.export(tmp_path / "out", workers=1).crops == 6
    manifest = pd.read_csv(tmp_path / "out/manifest.csv")
    crops = [cv2.imread(str(tmp_path / "out" / path)) for path in manifest.path]
    assert list(map(read_tag, crops)) == manifest.frame.tolist() == [0, 1, 2, 3, 4, 60]
    assert [path.split("/")[-2] for path in manifest.path] == ["left"] * 5 + ["right"]
    assert ({crop.shape for crop in crops}, {path[-4:] for path in manifest.path}) == ({(32, 96, 3)}, {".png"})


def test_its_answers_hold_against_the_questions_and_clean_up(project):
    project.filter(min_confidence=None)
    questions = project.suspects
    assert questions.query("reason == 'short_track' and box == 5").empty
    with pytest.raises(cropdeck.CropdeckError, match="no longer stands"):
        project.edit.accept(2, "same_object", 3)
    assert not len(unconfirmed_identities(project.store))
    project.edit.clean_up()
    identities = project.boxes["identity"]
    assert identities[1] == identities[8]
    assert identities[2] != identities[3]
    assert 5 in identities


@pytest.mark.parametrize("undone", [False, True])
def test_a_join_by_its_clean_up_is_unconfirmed_also_when_it_is_redone(tmp_path, undone):
    file, join = copy_project(2, tmp_path), "Make 2 tracks one object"
    if undone:
        with cropdeck.open(file) as project:
            while project.undo() != join:
                pass
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript("ALTER TABLE history DROP COLUMN kind; DROP TABLE followed_paths")
    # The file has no Clean up, so its one join is made to look like one: no answer goes with it.
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("PRAGMA user_version = 2")
        connection.execute("DELETE FROM documents WHERE name = 'pairs'")
        connection.execute(
            "UPDATE history SET label = 'Clean up', documents_before = '{}', documents_after = '{}' WHERE label = ?",
            (join,),
        )
    with cropdeck.open(file) as project:
        if undone:
            assert not len(unconfirmed_identities(project.store))
            assert project.redo() == "Clean up"
        assert unconfirmed_identities(project.store).tolist() == [1]
        assert is_cleaned(project) == undone  # Otherwise a later step has merged labels.
        with pytest.raises(cropdeck.CropdeckError, match="confirm"):
            project.export(tmp_path / "out", label_by="identity")
        if not undone:
            assert_undoes_as_released(project, 2)
