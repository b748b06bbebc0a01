"""Transactions, and what may happen to the file while it is open."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

import cropdeck
from cropdeck import CropdeckError
from cropdeck.project.saved.settings import save_settings, saved_settings
from cropdeck.project.storage.database import StorageError, file_uri
from cropdeck.project.storage.store import EditConflictError
from support.edits import PageEdits, state


def several_edits(project):
    box = project.edit.draw(0, (1, 1, 9, 9), label=project.edit.add_class("van"))
    project.edit.move(box, (2, 2, 9, 9))
    project.edit.move(box, (3, 3, 9, 9))
    project.edit.rename_class("van", "lorry")
    assert project.boxes.loc[box, ["x1", "class_name"]].tolist() == [3, "lorry"]


def test_a_transaction_is_one_undo_step(project):
    before = state(project)
    with project.store.transaction("Several"):
        several_edits(project)
    after = state(project)
    assert (list(iter(project.undo, None)), state(project)) == (["Several"], before)
    assert (list(iter(project.redo, None)), state(project)) == (["Several"], after)


def test_a_failed_transaction_leaves_no_trace_also_inside_another(project):
    def fail():
        with project.store.transaction("Several"):
            several_edits(project)
            raise KeyboardInterrupt

    project.edit.reject(0)
    project.undo()
    before = state(project), project.path.read_bytes(), project.store.revision, len(project.store.columns)
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert (state(project), project.path.read_bytes(), project.store.revision, len(project.store.columns)) == before
    assert project.redo() == "Reject a box"
    with project.store.transaction("Outer"):
        project.edit.reject(1)
        expected = state(project)
        with pytest.raises(KeyboardInterrupt):
            fail()
    assert state(project) == expected
    assert (list(iter(project.undo, None)), state(project)) == (["Outer", "Reject a box"], before[0])


@pytest.mark.parametrize("replace", [shutil.copyfile, shutil.move])
@pytest.mark.parametrize("edits_in_backup", [0, 2, 5])
def test_a_backup_put_over_the_open_project_is_loaded(project, edits_in_backup, replace):
    backup = shutil.copy(project.path, project.path.with_name("backup.cropdeck"))
    with cropdeck.open(backup) as other:
        for box in range(edits_in_backup):
            other.edit.reject(500 + box)
        expected = other.boxes
    project.edit.draw(0, (1, 1, 9, 9))
    project.edit.rename_class("car", "van")
    seen = project.store.revision
    replace(backup, project.path)
    with pytest.raises(EditConflictError):
        PageEdits(project, seen).reject(3)
    assert project.boxes.equals(expected)
    assert project.store.revision > seen
    PageEdits(project, project.store.revision).reject(3)
    with cropdeck.open(project.path) as again:
        assert again.boxes.equals(expected.drop(3))
        assert len(list(iter(again.undo, None))) == edits_in_backup + 1
    assert project.boxes.index.size == 907


def test_a_deleted_or_half_copied_project_refuses_edits_until_it_is_back(project):
    whole = project.path.read_bytes()
    project.path.unlink()
    with pytest.raises(StorageError, match="moved or deleted"):
        project.edit.reject(0)
    assert len(project.boxes) == 907
    for length in (0, len(whole) // 2):
        project.path.write_bytes(whole[:length])
        with pytest.raises(CropdeckError, match=project.path.name):
            project.edit.reject(0)
        assert project.path.read_bytes() == whole[:length]
    project.path.write_bytes(whole)
    project.edit.reject(0)
    assert len(project.boxes) == 906


def test_settings_of_another_version_are_kept_and_ignored(project):
    with project.store.step("Another version", undoable=False) as step:
        step.documents.update(settings={"sharpen": [1], "format": "avif", "pad": 0.5}, filter={"min_age": 3})
    save_settings(project.store, {"quality": 50})
    assert project.filter(classes="kite") == 24
    assert (saved_settings(project.store).pad, saved_settings(project.store).quality) == (0.5, 50)
    assert project.store.document("settings") == {"sharpen": [1], "format": "avif", "pad": 0.5, "quality": 50}
    assert project.store.document("filter")["min_age"] == 3


def test_a_field_that_this_version_would_lose_is_refused(project):
    project.close()
    with closing(sqlite3.connect(project.path, isolation_level=None)) as connection:
        fields = json.loads(connection.execute("SELECT record FROM project").fetchone()[0])
        connection.execute("UPDATE project SET record = ?", (json.dumps([*fields, ["mood", "|u1"]]),))
    with pytest.raises(CropdeckError, match="Upgrade Cropdeck"):
        cropdeck.open(project.path)


def test_a_windows_share_is_no_uri_authority(tmp_path):
    assert file_uri(PureWindowsPath(r"\\nas\my share\a.cropdeck")) == "file:////nas/my%20share/a.cropdeck"
    assert file_uri(PureWindowsPath(r"C:\a.cropdeck")) == "file:///C:/a.cropdeck"


def test_dead_drafts_are_removed_and_live_ones_stay(sample):
    dead, live = (sample / f".{digit * 32}.draft" for digit in "ab")
    dead.write_bytes(b"half a project")
    with closing(sqlite3.connect(live)) as writer:
        writer.executescript("PRAGMA locking_mode = EXCLUSIVE; CREATE TABLE growing (x)")
        cropdeck.open(sample / "walkers.mp4").close()
        assert list(sample.glob(".*.draft")) == [live]
