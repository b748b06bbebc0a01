"""A project file as the first release wrote it. Every later release must pass these: never make the file again."""

import json
import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import cv2
import pandas as pd
import pytest

import cropdeck
from cropdeck.project import open_for_reading
from cropdeck.project.saved.decisions import decisions_of
from cropdeck.project.saved.settings import saved_settings
from cropdeck.project.storage import migrations
from cropdeck.project.storage.database import ProjectFile
from cropdeck.project.storage.label_imports import label_import
from cropdeck.project.storage.store import Store
from support.edits import assert_identities_are_sound
from support.formats import assert_undoes_as_released, copy_project
from support.numbered import read_tag

PAGE = 4096
BOXES = """\
id,frame,track,class_id,class_name,confidence,x1,y1,x2,y2,origin,video
0,0,1,0,tag,0.9,41,41,137,73,detected,0
1,1,1,0,tag,0.8,48,46,144,78,edited,0
7,2,1,0,tag,0.7,55,51,151,83,interpolated,0
2,3,1,0,tag,0.7,62,56,158,88,detected,0
4,20,3,1,sign,0.2,181,141,277,173,detected,0
5,5,1,0,tag,0.95,76,66,172,98,detected,1
6,6,1,0,tag,0.85,83,71,179,103,detected,1
8,30,,1,sign,,251,191,347,223,drawn,1
"""
STEPS = ["Reject a box", "Change the filter", "Dismiss a suspect", "Draw a box", "Fill 1 gap", "Move a box"]


@pytest.fixture
def file(tmp_path):
    return copy_project(1, tmp_path)


def as_text(project):
    return project.boxes.to_csv(columns=BOXES.split()[0].split(",")[1:], float_format="%g", lineterminator="\n")


def contents(path):
    with closing(sqlite3.connect(path)) as connection:
        return migrations.version_of(connection), list(connection.iterdump())


def is_dismissed(project):
    """Whether the short track of the second video is known to be fine."""
    return 5 in decisions_of(project.store).wanted


def test_it_opens_whole(file):
    with cropdeck.open(file) as project:
        assert as_text(project) == BOXES
        assert project.class_names == {0: "tag", 1: "sign"}
        assert project.videos[["name", "width", "height", "frames", "boxes"]].to_numpy().tolist() == [
            ["h264.mp4", 640, 360, 120, 5],
            ["vp9.webm", 640, 360, 120, 3],
        ]
        assert project.videos.problem.isna().all()
        settings = saved_settings(project.store).plain()
        assert [settings[name] for name in ("size", "pad", "format", "min_confidence")] == ["96x32", 0, "png", 0.5]
        assert is_dismissed(project)
        assert project.suspects.query("reason == 'short_track' and video == 1").empty
        project.edit.restore(3)
        assert project.boxes.loc[3, ["frame", "track", "x1"]].tolist() == [10, 2, 111]


def test_its_sentences_become_notices_and_no_video_is_scanned_again(file, monkeypatch):
    with closing(sqlite3.connect(file)) as connection, connection:
        saved = {name: json.loads(text) for name, text in connection.execute("SELECT name, json FROM documents")}
        saved["videos"][0] |= {
            "warnings": ["It is a raw stream."],
            "left_out": "Its line is no longer in the file list.",
        }
        connection.execute("UPDATE documents SET json = ? WHERE name = 'videos'", [json.dumps(saved["videos"])])
        earlier = json.dumps({"labels/0": saved["labels/0"] | {"warnings": ["Skipped a row."]}})
        connection.execute("UPDATE history SET documents_before = ? WHERE label = ?", (earlier, STEPS[0]))
    monkeypatch.setattr("cropdeck.video.video.scan", pytest.fail)
    with cropdeck.open(file) as project:
        entry = project.catalog.entry(0)
        assert ([one.code for one in entry.notices], entry.dropped_from_list) == (["raw_stream"], True)
        assert project.catalog.video(0).frame_count == 120
        assert label_import(project.store, 0).notices == saved["labels/0"]["report"]
        project.undo()
        assert label_import(project.store, 0).notices[-1] == "Warning: Skipped a row."


def test_its_history_goes_back_to_the_import_and_forward_again(file):
    with cropdeck.open(file) as project:
        assert list(iter(project.undo, None)) == STEPS
        assert project.boxes.index.tolist() == [0, 1, 2, 3, 4, 5, 6]
        assert project.boxes.loc[1, ["x1", "origin"]].tolist() == [41.5, "detected"]
        assert (project.filter(), is_dismissed(project)) == (7, False)
        assert list(iter(project.redo, None)) == [*STEPS[::-1], "Rename class sign to plate"]
        assert as_text(project) == BOXES.replace("sign", "plate")


def test_its_tracks_have_identities_and_its_history_tells_what_was_decided(file):
    with cropdeck.open(file) as project:
        assert project.boxes["identity"].fillna(0).tolist() == [1, 1, 1, 1, 3, 4, 4, 0]
        decided = decisions_of(project.store)
        assert [ids.tolist() for ids in (decided.kept, decided.classes, decided.tracks)] == [[1, 8], [8], [8]]
        while project.undo():
            assert_identities_are_sound(project)
        assert not project.store.columns["decided"].any()


def test_edits_that_its_history_does_not_explain_count_as_decided(file):
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript("DELETE FROM history; DELETE FROM history_boxes")
    with cropdeck.open(file) as project:
        decided = decisions_of(project.store)
        assert decided.kept.tolist() == decided.tracks.tolist() == [1, 5, 7, 8]


def test_each_undo_gives_the_table_that_the_first_release_gave(file):
    with cropdeck.open(file) as project:
        assert_undoes_as_released(project, 1)


def test_it_is_upgraded_once_after_a_backup_and_reading_changes_nothing(file):
    original, old = file.read_bytes(), contents(file)
    with open_for_reading(file) as project:
        assert as_text(project) == BOXES
        assert project.undo() == STEPS[0]
    assert (file.read_bytes(), list(file.parent.iterdir())) == (original, [file])
    for _ in range(2):
        cropdeck.open(file).close()
    assert sorted(path.name for path in file.parent.iterdir()) == [file.name, f"{file.name}.format-1.bak"]
    assert contents(file.with_name(f"{file.name}.format-1.bak")) == old
    assert (old[0], contents(file)[0]) == (1, migrations.FORMAT_VERSION)


def test_a_read_only_copy_gives_its_boxes_and_refuses_edits(file, monkeypatch):
    original = file.read_bytes()
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # Root may write anywhere.
    with closing(ProjectFile.open(file)) as opened:
        store = Store(opened)
        with store.reading() as columns:
            assert len(columns.find(rejected=False)) == 8
        with pytest.raises(cropdeck.CropdeckError, match="read-only"):
            store.undo()
    assert file.read_bytes() == original


def test_a_backup_of_it_may_be_copied_over_the_open_project(file):
    original = file.read_bytes()
    with cropdeck.open(file) as project:
        project.edit.reject(0)
        file.write_bytes(original)
        assert as_text(project) == BOXES
        assert list(iter(project.undo, None)) == STEPS


KILLER = """
import itertools, os, shutil, signal, sqlite3, sys
from pathlib import Path
from cropdeck.project.storage.database import ProjectFile

def kill_at(moment, moments=itertools.count()):
    def tick(*_):
        if next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)
    def connect(*arguments, real=sqlite3.connect, **keywords):
        connection = real(*arguments, **keywords)
        connection.execute("PRAGMA cache_size = 1")  # So that unfinished work reaches the file.
        connection.set_trace_callback(lambda statement: statement.startswith(("PRAGMA", "SELECT")) or tick())
        return connection
    sqlite3.connect = connect
    sys.addaudithook(lambda event, _: event in ("os.link", "os.remove") and tick())

folder = Path(sys.argv[1])
for moment in itertools.count():
    copy = shutil.copytree(folder, folder.with_name(f"killed-{moment}"))
    if not os.fork():
        kill_at(moment)
        with ProjectFile.open(copy / "project.cropdeck").transaction(write=False):
            os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        break
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="The kills need fork.")
def test_a_kill_at_any_moment_of_the_upgrade_leaves_it_whole(file):
    subprocess.run([sys.executable, "-c", KILLER, file.parent], check=True)
    old, left = contents(file), set()
    for copy in file.parent.parent.glob("killed-*/project.cropdeck"):
        left |= {path.suffix for path in copy.parent.iterdir()}
        for draft in copy.parent.glob(".*.draft"):
            os.utime(draft, (0, 0))
        with cropdeck.open(copy) as project:
            assert as_text(project) == BOXES
            assert list(iter(project.undo, None)) == STEPS
        assert {path.suffix for path in copy.parent.iterdir()} == {".cropdeck", ".bak"}
        assert all(contents(backup) == old for backup in copy.parent.glob("*.bak"))
    assert left == {".cropdeck", ".cropdeck-journal", ".draft", ".bak"}


def test_it_exports_with_its_own_filter_and_settings(file, tmp_path):
    with cropdeck.open(file) as project:
        report = project.export(tmp_path / "out", workers=1)
    assert (report.crops_by_class, report.warnings) == ({"tag": 6, "sign": 1}, [])
    manifest = pd.read_csv(tmp_path / "out/manifest.csv")
    crops = [cv2.imread(str(tmp_path / "out" / path)) for path in manifest.path]
    assert list(map(read_tag, crops)) == manifest.frame.tolist() == [0, 1, 2, 3, 5, 6, 30]
    assert manifest.video.tolist() == ["h264.mp4"] * 4 + ["vp9.webm"] * 3
    assert ({crop.shape for crop in crops}, {path[-4:] for path in manifest.path}) == ({(32, 96, 3)}, {".png"})


def damaged_copies(whole):
    noise = random.Random(0).randbytes
    for start in range(0, len(whole), PAGE):
        yield whole[: start + 50]
        for length in (PAGE, PAGE // 4):
            end = start + PAGE
            yield whole[: end - length] + noise(length) + whole[end:]
            yield whole[: end - length] + bytes(length) + whole[end:]


def test_a_damaged_copy_gives_the_right_boxes_or_one_clear_message(file):
    refusals = []
    for content in damaged_copies(file.read_bytes()):
        file.write_bytes(content)
        try:
            with cropdeck.open(file) as project:
                assert as_text(project) == BOXES
                assert [project.catalog.video(video).frame_count for video in (0, 1)] == [120, 120]
                assert list(iter(project.undo, None)) == STEPS
        except cropdeck.CropdeckError as error:
            refusals.append(str(error))
    assert len(refusals) > 30
    assert [text for text in refusals if "project.cropdeck" not in text or "damaged" not in text or "\n" in text] == []
