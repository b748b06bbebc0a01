"""A goal's defaults: how they yield to what is set, and what a classifier's dataset then holds."""

import warnings

import numpy as np
import pandas as pd
import pytest

import cropdeck
from cropdeck.plan.goals import DEFAULTS, GOALS
from cropdeck.plan.plan import plan_crops
from cropdeck.plan.settings import ExportSettings
from cropdeck.project.output.snapshot import take_snapshot
from cropdeck.project.review.doubts import open_questions
from cropdeck.project.saved.settings import save_settings, saved_settings


def test_what_is_set_wins_over_the_defaults_and_each_goal_keeps_its_own(project):
    def settings(goal=None):
        return saved_settings(project.store, goal)

    assert (project.goal, settings()) == (None, ExportSettings())
    for goal in GOALS:
        assert settings(goal) == ExportSettings(**DEFAULTS[goal])
    with pytest.raises(cropdeck.CropdeckError, match="'reid' is not a goal"):
        project.set_goal("reid")

    save_settings(project.store, {"size": 96, "every_nth": 3})
    project.set_goal("classifier")
    save_settings(project.store, {"fit": "expand", "max_per_track": None, "quality": 80})
    with cropdeck.open(project.path) as again:
        assert (again.goal, saved_settings(again.store)) == ("classifier", settings())
    assert (settings().size, settings().fit, settings().max_per_track, settings().pad) == ((96, 96), "expand", None, 0)
    assert (settings("clips").size, settings("clips").quality, settings("clips").every_nth) == ((96, 96), 80, None)
    project.set_goal(None)
    assert settings() == ExportSettings(size=96, every_nth=3, quality=80)

    project.edit.add_attribute("jacket", ["dark", "red"])
    assert settings("classifier").label_by is None
    project.filter(classes="person")
    assert settings("classifier").label_by == "jacket"
    assert settings("classifier").updated({"label_by": "class"}).label_by is None


def test_every_goal_is_still_labelled_by_an_attribute_after_it_is_renamed(project):
    def labels():
        return [saved_settings(project.store, goal).label_by for goal in (None, "detector", "clips")]

    project.edit.add_attribute("jaket", ["dark"])
    for goal, label_by in (("detector", "jaket"), ("clips", "identity"), (None, "jaket")):
        project.set_goal(goal)
        save_settings(project.store, {"label_by": label_by})
    project.edit.rename_attribute("jaket", "jacket")
    save_settings(project.store, {"size": 96})
    project.edit.remove_attribute("jacket", "dark")
    assert labels() == ["jacket", "jacket", "identity"]
    project.edit.remove_attribute("jacket")
    assert labels() == [None, None, "identity"]
    assert project.edit.notices == ["Exports that were labelled by jacket are now labelled by the class."]
    for _ in range(3):
        project.undo()
    assert (labels(), saved_settings(project.store).size) == (["jaket", "jaket", "identity"], (96, 96))


def test_a_refusal_gives_its_cure_and_not_the_settings_that_have_no_effect(project, tmp_path):
    for layout, cure in (("classes", "Loosen the filter"), ("yolo", "min_size hides")):
        with pytest.raises(cropdeck.CropdeckError, match=cure) as refusal:
            project.export(tmp_path / "out", layout=layout, min_size=9000, clip_step=2)
        assert "no effect" not in str(refusal.value)
    project.remove(0)
    with pytest.raises(cropdeck.CropdeckError, match="the project has no video"):
        project.export_labels(tmp_path / "out", to="yolo")


def test_a_classifier_gets_a_few_clear_crops_of_each_object_and_none_in_question(sample, tmp_path):
    def track(number, x, frames, confidence=0.95):
        corners = {"x1": x, "y1": 100, "x2": x + 40, "y2": 200}
        return pd.DataFrame({"frame": frames, "track": number, "class_name": "a", "confidence": confidence, **corners})

    clear = track(1, 50, np.r_[:40, 45:100], np.where(np.r_[:40, 45:100] == 71, 0.3, 0.95))
    covered = [track(2, 200, np.arange(100)), track(3, 222, np.arange(100))]
    labels = pd.concat([clear, *covered, track(4, 400, np.arange(50, 54), 0.3)])
    with cropdeck.open(sample / "walkers.mp4", labels) as project:
        project.edit.fill_gaps(5)
        project.set_goal("classifier")

        def taken(**settings):
            return project.spot_check(1000, **settings).boxes

        most, least = DEFAULTS["classifier"]["max_per_track"], DEFAULTS["classifier"]["min_per_object"]
        assert taken()["track"].value_counts().to_dict() == {1: most, 2: least, 3: least}
        assert set(range(100)) - set(taken(max_per_track=None).query("track == 1")["frame"]) == {*range(40, 45), 71}
        assert taken(origins=" Interpolated,", max_per_track=None)["frame"].tolist() == [*range(40, 45)]
        assert set(taken(min_per_object=None)["track"]) == {1}
        with pytest.raises(cropdeck.CropdeckError, match="use one or more of detected, edited"):
            taken(origins="computed")

        report = project.export(tmp_path / "out", size=16, split="70/30")
        assert sum(count.objects for count in report.counts) == 3
        assert (report.dropped["interpolated"], report.crops) == (5, most + 2 * least)
        assert project.export(tmp_path / "out", size=16, split="70/30", resume=True).counts == report.counts


def test_a_class_that_lies_inside_another_by_nature_is_not_covered_by_it(sample):
    def boxes(name, x1, x2, frames):
        return pd.DataFrame({"frame": frames, "class_name": name, "x1": x1, "y1": 100, "x2": x2, "y2": 200})

    cars, plates = boxes("car", 100, 400, range(20)), boxes("plate", 120, 160, range(20))
    people = [boxes("person", 500, 540, range(15)), boxes("person", 300, 340, range(15, 20))]
    with cropdeck.open(sample / "walkers.mp4", pd.concat([cars, plates, *people]), vid_stride=1) as project:

        def taken(**settings):
            return project.spot_check(1000, **settings).boxes["class_name"].value_counts().loc[lambda n: n > 0]

        assert taken(max_overlap=0.3).to_dict() == {"car": 20, "person": 15}
        assert taken(goal="classifier").to_dict() == {"car": 20, "plate": 20, "person": 15}


def test_a_brief_track_gives_a_classifier_one_frame_in_three(sample):
    frames, tracks = np.r_[:30, :100, :4], np.arange(3).repeat([30, 100, 4])
    corners = {"x1": 60 * tracks, "y1": 100, "x2": 60 * tracks + 40, "y2": 200}
    labels = pd.DataFrame({"frame": frames, "track": tracks, "class_name": "a", **corners})
    with cropdeck.open(sample / "walkers.mp4", labels) as project:
        assert project.spot_check(1000, goal="classifier").boxes.groupby("track").size().tolist() == [10, 30, 3]


def test_a_classifier_keeps_its_other_crops_when_a_track_is_rejected(sample):
    frames, tracks = np.tile(np.arange(100), 8), np.arange(8).repeat(100)
    scores = np.random.default_rng(0).uniform(0.5, 0.9, 800) - 0.05 * (tracks == 0)
    corners = {"x1": 60 * tracks, "y1": 100, "x2": 60 * tracks + 40, "y2": 200}
    labels = pd.DataFrame({"frame": frames, "track": tracks, "class_name": "a", "confidence": scores, **corners})
    with cropdeck.open(sample / "walkers.mp4", labels) as project:
        project.set_goal("classifier")
        before = project.spot_check(1000).boxes.query("track > 0")
        assert before.sort_values("frame").groupby("track")["frame"].diff().max() < 15
        project.edit.reject_track(0)
        assert 0.95 < before.index.isin(project.spot_check(1000).boxes.index).mean() < 1


def test_open_questions_keep_boxes_out_and_look_alikes_together(project):
    project.analyze()
    asked, found = project.suspects, open_questions(project.store, project.catalog)
    inputs, settings = take_snapshot(project.store, project.catalog, "classifier")
    samples = plan_crops(inputs, settings.updated({"min_per_object": None, "max_per_track": None})).samples
    rejects = asked.loc[asked["reason"].isin(["short_track", "doubled", "jump"]), "box"]
    assert len(rejects)
    assert rejects.isin(found.doubts.index).all()
    assert not samples.index.isin(found.doubts.index).any()

    def divided(**changes):
        sides = plan_crops(inputs, settings.updated(changes)).samples.groupby("identity")["split"].first()
        return sum(sides[one] != sides[other] for one, other in found.alike if one in sides and other in sides)

    apart, grouped = (sum(divided(group_look_alikes=on, seed=seed) for seed in range(4)) for on in (False, True))
    assert grouped < apart


def test_batches_say_nothing_of_folders(project):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        project.crops(goal="classifier", size=16)
    assert any("split has no" in str(one.message) for one in said)
    assert not any("folders" in str(one.message) for one in said)
