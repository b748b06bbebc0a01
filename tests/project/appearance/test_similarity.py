"""Similar tracks, and look-alikes across a split."""

import numpy as np
import pandas as pd
import pytest

import cropdeck
from cropdeck.project.appearance.embeddings import analyze
from cropdeck.project.appearance.similarity import look_alike_finder, similar_tracks
from cropdeck.project.saved.decisions import record_pairs
from support.passing import passing


def split_at(project, track):
    boxes = project.boxes
    return boxes.assign(split=pd.Categorical(np.where(boxes["track"] < track, "train", "test")))


def test_objects_that_return_are_found(tmp_path):
    with passing(tmp_path, [0, 1, 2, 3, 4, 5, 6, 7, 8, 2, 9, 5]) as project:
        parts = project.store, project.catalog
        for _ in range(2):  # Asking does not start an analysis.
            assert look_alike_finder(*parts)(split_at(project, 8)).notice.code == "look_alikes_unchecked"
        analyze(*parts)
        similar = similar_tracks(*parts, 2, 0)
        assert (similar["track"][0], len(similar), similar["similarity"].is_monotonic_decreasing) == (9, 11, True)
        with pytest.raises(cropdeck.CropdeckError, match="no track 12"):
            similar_tracks(*parts, 12, 0)

        found = look_alike_finder(*parts)(split_at(project, 8))
        pairs = found.pairs[:2].sort_values("track")  # A doubtful pair may follow the two that are most alike.
        assert pairs[["track", "split", "other_track", "other_split"]].to_numpy().tolist() == [
            [2, "train", 9, "test"],
            [5, "train", 11, "test"],
        ]
        assert project.boxes["track"][pairs["other_box"]].tolist() == [9, 11]
        assert found.notice.startswith(f"Warning: Found {len(found.pairs)} pairs of look-alikes")
        assert look_alike_finder(*parts)(split_at(project, 1)).notice.code == "no_look_alikes"
        with project.store.step("Tell apart") as step:
            record_pairs(step, [[project.boxes.query(f"track == {n}").index[1] for n in (2, 9)]], same=False)
        rest = look_alike_finder(*parts)(split_at(project, 8)).pairs["track"].tolist()
        assert rest == [track for track in found.pairs["track"] if track != 2]


def test_things_that_all_look_alike_are_not_flagged(tmp_path):
    with passing(tmp_path, [0] * 12) as project:
        analyze(project.store, project.catalog)
        found = look_alike_finder(project.store, project.catalog)(split_at(project, 8))
        assert found.pairs.empty
        assert found.notice.endswith("Analyse with a model.")


def test_loose_boxes_are_not_called_checked(project):
    boxes = project.boxes[["frame", "x1", "y1", "x2", "y2"]]
    with cropdeck.open(project.path.with_name("walkers.mp4"), boxes, project=project.path.with_stem("loose")) as loose:
        analyze(loose.store, loose.catalog)
        samples = loose.kept_boxes().assign(split=np.where(boxes["frame"] < 50, "train", "test"))
        assert "were not checked" in look_alike_finder(loose.store, loose.catalog)(samples).notice
