"""A project file with all that format 3 can hold. Every later release must pass these: never make the file again.

format-3-states.json was recorded while the edits were made. It has the first state, and then what each step changed.
"""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import cropdeck
from cropdeck.boxes.groups import pictures_at
from cropdeck.project import queries
from cropdeck.project.appearance.embeddings import last_model
from cropdeck.project.appearance.words import model_name
from cropdeck.project.review.sightings import followed_paths
from cropdeck.project.saved.checked import claimed_frames, unseen_classes
from cropdeck.project.saved.classes import taken_class_ids
from cropdeck.project.saved.decisions import decisions_of
from cropdeck.project.saved.filtering import saved_filter
from cropdeck.project.saved.opinions import saved_descriptions, saved_predictions
from cropdeck.project.saved.settings import saved_settings
from cropdeck.project.saved.subjects import chosen_subjects
from cropdeck.project.saved.unconfirmed import unconfirmed_identities
from cropdeck.project.storage.label_imports import detectors_of, label_import
from support.formats import copy_project
from support.numbered import FIXTURES

FIELDS = """
    video frame track class_id confidence x1 y1 x2 y2 base_x1 base_y1 base_x2 base_y2 origin rejected touched
    dismissed present label_frame start_x1 start_y1 start_x2 start_y2 carried identity decided attribute_0
    attribute_1 attribute_2 attribute_3 attribute_4 attribute_5 attribute_6 attribute_7 attribute_8 attribute_9
    attribute_10 attribute_11 decided_attributes unconfirmed automatic relabelled
""".split()  # noqa: SIM905
DECISIONS = ["kept", "wanted", "classes", "tracks", "alone", "gaps", "ends", "edges", "different", "same", "labels"]
FILTER = ["classes", "min_confidence", "min_size", "max_size", "attributes"]
DOCUMENTS = """
    added_videos appearance_model attributes checked_frames class_origins classes cleaned declined detectors filter goal
    ignored_regions labels last_export merged_classes new_boxes open_options opinions pairs refused_boxes removed_videos
    settings spot_checks unlabelled_videos videos words_model
""".split()  # noqa: SIM905
UNDONE = 2


def state(project):
    """All that undo can change, as JSON under flat keys. It is read as the product reads it, where there is a call."""
    store = project.store
    with store.reading() as columns:
        ids = columns.find()
        rows = columns.table(ids, FIELDS).astype(float).to_csv(header=False, float_format="%g").split()
        found = {f"box {box}": row.partition(",")[2] for box, row in zip(ids, rows, strict=True)}
        found |= {name: store.document(name) for name in ("class_origins", "cleaned", "declined", "refused_boxes")}
    found |= {f"decided {name}": getattr(decisions_of(store), name).tolist() for name in DECISIONS}
    for video, entry in project.catalog.present().items():
        found[f"video {video}"] = [entry.name, *detectors_of(store, video)]
        if labels := label_import(store, video):
            numbering = labels.numbering.vid_stride, labels.numbering.frame_offset
            found[f"labels {video}"] = [labels.name, labels.kind, labels.place, *numbering, *labels.empty_frames]
    for label in (None, *project.attributes):
        codes, scores = saved_predictions(store, label)
        found[f"predicted {label}"] = {
            box: f"{codes[box]} {scores[box]:g}" for box in np.flatnonzero(codes >= 0).tolist()
        }
        found[f"described {label}"] = saved_descriptions(store, label)
    found |= {
        "classes": project.class_names,
        "class ids": taken_class_ids(store),
        "attributes": project.attributes,
        "filter": [getattr(saved_filter(store), name) for name in FILTER],
        "label by": saved_settings(store, "classifier").label_by,
        "regions": project.ignored_regions.reset_index().to_numpy().tolist(),
        "checked": pictures_at(claimed_frames(store)).to_numpy().tolist(),
        "unseen classes": {str(sorted(some)): len(frames) for some, frames in unseen_classes(store).items()},
        "subjects": chosen_subjects(store).to_dict(),
        "unconfirmed": unconfirmed_identities(store).tolist(),
        "new boxes": project.new_boxes.index.tolist(),
        "removed videos": sorted(project.catalog.removed_by_user()),
        "is cleaned": queries.is_cleaned(project),
    }
    return json.loads(json.dumps({key: value for key, value in found.items() if value}))


def recorded():
    """The steps' labels, and the state before the first and after each."""
    steps, states = json.loads((FIXTURES / "projects/format-3-states.json").read_text()), [{}]
    for _, changes in steps:
        states.append({key: value for key, value in (states[-1] | changes).items() if value is not None})
    return [label for label, _ in steps[1:]], states[1:]


def schema(path):
    with closing(sqlite3.connect(path)) as connection:
        parts = ["PRAGMA user_version", "SELECT record FROM project", "SELECT name, sql FROM sqlite_master"]
        return [sorted(connection.execute(query)) for query in parts]


@pytest.fixture
def file(tmp_path):
    return copy_project(3, tmp_path)


@pytest.fixture
def project(file):
    with cropdeck.open(file) as opened:
        yield opened


def test_a_new_project_has_its_schema(file, blank):
    """If this fails, the format has changed. CONTRIBUTING.md says what that needs."""
    assert schema(blank.path) == schema(file)


def test_it_has_every_table_field_and_kind_of_document_and_step(file):
    with closing(sqlite3.connect(file)) as connection:
        tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        assert all(connection.execute(f"SELECT 1 FROM {name}").fetchone() for name in tables)
        documents = connection.execute("SELECT name FROM documents WHERE json != 'null'")
        assert {name.partition("/")[0] for (name,) in documents} == {*DOCUMENTS}
        kinds = set(connection.execute("SELECT kind, undone FROM history"))
        assert kinds == {("edit", 0), ("edit", 1), ("import", 0), ("clean_up", 0)}
    with cropdeck.open(file) as project, project.store.reading() as columns:
        assert [name for name in FIELDS if not columns[name].any()] == []
        assert [np.bitwise_or.reduce(columns[name]) for name in ("decided", "dismissed")] == [63, 255]
        assert set(columns["origin"].tolist()) == set(range(5))


def test_it_opens_whole(project, monkeypatch):
    assert state(project) == recorded()[1][-1 - UNDONE]
    monkeypatch.setattr("cropdeck.video.video.scan", pytest.fail)
    assert [project.catalog.video(video).frame_count for video in range(7)] == [120, 120, 120, 2, 3, 120, 120]
    photos, in_tar, listed, unlisted = project.catalog.entries()[3:7]
    assert (photos.is_images, in_tar.label, in_tar.metadata) == (True, "wave", {"place.city": "Köln", "score": 0.5})
    assert (in_tar.failed_limit, in_tar.notices[-1].code) == ("name!=gate.h264", "raw_stream")
    assert (listed.listed_in, listed.frame_range, unlisted.dropped_from_list) == ("list.txt", (30, 33), True)
    assert label_import(project.store, 1).label_view == "opencv"


def test_it_has_what_is_outside_the_history(project):
    store = project.store
    assert project.goal == "classifier"
    for goal, own in {
        "classifier": {"size": "48x48", "label_by": "jacket", "max_per_track": 2, "split": "50/50"},
        "re-identification": {"size": "32x64"},
        "detector": {"only_checked": True},
        "clips": {"clip_length": 4},
    }.items():
        assert saved_settings(store, goal).plain().items() >= (own | {"format": "png", "workers": 1}).items()
    assert queries.last_export(project, "classifier")["folder"] == "/data/shapes_crops"
    assert (last_model(store)["name"], model_name(store)) == ("facebook/dinov2-small", "openai/clip-vit-base-patch32")
    assert {end.box: len(path) for end, path in followed_paths(store).items()} == {35: 0, 37: 9, 50: 9}
    assert any("max_duration=60.0, where=name!=gate.h264" in notice for notice in project.notices)


def test_every_step_undoes_and_redoes_to_the_recorded_state(project):
    labels, states = recorded()
    for number in reversed(range(len(labels) - UNDONE)):
        assert (project.undo(), state(project)) == (labels[number], states[number])
    assert project.undo() is None
    for label, after in zip(labels, states[1:], strict=True):
        assert (project.redo(), state(project)) == (label, after)
    assert project.redo() is None


def test_it_exports_with_its_own_settings_and_its_spot_check(project, tmp_path):
    report = project.export(tmp_path / "out")
    assert report.crops_by_class == {"dark": 2, "light": 2}
    assert "Spot check: 25% wrong (1 of 4 crops, all checked)." in report.lines()
    manifest = pd.read_csv(tmp_path / "out/manifest.csv")
    assert manifest.groupby("attr_jacket")["track"].agg(set).to_dict() == {"dark": {3}, "light": {5}}
    assert set(manifest["path"].str[-4:]) == {".png"}
