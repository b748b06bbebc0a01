"""A project file as version 0.2 wrote it. Every later release must pass these: never make the file again."""

import cv2
import pandas as pd
import pytest

import cropdeck
from cropdeck.project.decisions import decisions_of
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
    assert [ids.tolist() for ids in (decided.kept, decided.classes)] == [[1, 11], [11]]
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
