"""Objects that return are found, and a join by appearance is not taken on trust."""

import cv2
import numpy as np
import pandas as pd
import pytest

import cropdeck
from repair.staged import bare, returning
from support.hard_scenes import write_video
from support.scene_making import looks
from support.scene_making.staging import ground, passing, pictures, together, unlike_people
from support.scene_scores import Truth


def test_vehicles_that_differ_only_in_their_plates_are_not_exported_as_one(rng, tmp_path, open_with):
    paints = [looks.plain(rng, "car", "vehicle", person.colours[0]) for person in unlike_people(rng, 5)]
    true = together(
        *(passing(n, range(8 * n, 8 * n + 21), (3, 8 + 68 * (n % 3)), (14, 0), (96, 56), "car") for n in range(20))
    )
    frames = list(pictures(true, paints * 4, ground(rng)))
    for box in true.itertuples():
        cv2.putText(frames[box.frame], f"K{37 * box.track:03}", (int(box.x1) + 30, int(box.y1) + 42), 0, 0.4, (0, 0, 0))
    project = open_with(write_video(tmp_path / "road.mp4", frames, 12), true)

    project.edit.clean_up()

    if project.boxes["identity"].nunique() < 20:
        with pytest.raises(cropdeck.CropdeckError, match="confirm"):
            project.export(tmp_path / "out", label_by="identity", size=16)
    else:
        assert len(project.export(tmp_path / "out", label_by="identity", size=16).crops_by_class) == 20


def test_a_join_by_appearance_is_exported_as_an_identity_only_once_confirmed(rng, stage, tmp_path):
    true, cast, _ = returning(rng)
    project, settings = stage(true, cast, fps=10), {"size": 16, "max_per_track": 1}
    project.edit.clean_up()
    tracks = project.boxes.groupby("identity")["track"].nunique()
    assert tracks.tolist() == [4] * 6
    assert project.export(tmp_path / "by class", **settings).crops == 24

    for identity in tracks.index:
        with pytest.raises(cropdeck.CropdeckError, match="confirm"):
            project.export(tmp_path / "refused", label_by="identity", **settings)
        project.edit.confirm_identity(identity)
    project.edit.clean_up()

    assert len(project.export(tmp_path / "out", label_by="identity", **settings).crops_by_class) == 6


@pytest.mark.parametrize("spoiled", ["twins", "dropped boxes", "odd frames"])
def test_returns_are_still_found(rng, stage, spoiled):
    true, cast, who = returning(rng, people=8)
    labels = {
        "twins": true,
        "dropped boxes": true.sample(frac=0.98, random_state=rng),
        "odd frames": true[true["frame"] % 2 == 1],
    }
    if spoiled == "twins":
        cast = [cast[0] if one == 1 else look for one, look in zip(who, cast, strict=True)]
    project = stage(true, cast, bare(labels[spoiled].sort_index()), fps=10)

    project.edit.clean_up()

    others = true.assign(track=who[true["track"]]).query("track > 1" if spoiled == "twins" else "track >= 0")
    scores = Truth(others).score(project.boxes)
    assert scores["purity"] >= 0.9
    assert scores["mixed"] == 0


@pytest.mark.parametrize("alike", [2, 8])
def test_an_export_does_not_deny_look_alikes_that_lie_across_its_split(rng, stage, tmp_path, alike):
    true, cast, who = returning(rng, people=8)
    project = stage(true, [cast[0] if one < alike else cast[one] for one in who], fps=10)
    project.edit.clean_up()

    report = project.export(tmp_path / "out", split="50/50", size=16, max_per_track=1)

    crops = pd.read_csv(tmp_path / "out" / "manifest.csv")
    assert crops["split"].nunique() == 2
    look = np.where(who < alike, 0, who)[crops["track"]]
    leaks = (crops.groupby(look)["split"].nunique() > 1).any()
    assert not (leaks and "no_look_alikes" in [notice.code for notice in report.notices])
