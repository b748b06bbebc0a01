"""Questions are few, and are about real faults."""

import cv2
import numpy as np
import pytest

import cropdeck
from cropdeck.project.queries import question_rows
from repair.staged import clean_up_keeping_every_box, two_walkers, visits
from support.hard_scenes import write_video
from support.scene_making import looks
from support.scene_making.staging import ground, passing, pictures, together, unlike_people


@pytest.mark.parametrize("count", [150, pytest.param(2000, marks=pytest.mark.slow)])
def test_perfect_tracks_raise_few_questions(rng, stage, count):
    project = stage(visits(count), [looks.person(rng, 0.9) for _ in range(count)], fps=10)
    given = project.boxes.index

    project.edit.clean_up()

    assert given.isin(project.boxes.index).all()
    assert len(project.suspects) < count / 5


def test_a_filter_by_attribute_makes_no_track_look_short_or_broken(rng, stage):
    project = stage(two_walkers(), unlike_people(rng, 2))
    project.edit.add_attribute("pose", ["waving"])
    project.edit.set_attribute(project.boxes.query("track == 0 and frame in (20, 26)").index, "pose", "waving")
    project.edit.set_attribute(project.boxes.query("track == 1 and frame % 9 < 5").index, "pose", "waving")
    project.filter(attributes={"pose": ["waving"]})

    assert project.suspects.empty
    clean_up_keeping_every_box(project)


@pytest.mark.parametrize("stride", [7, 12])
def test_the_stride_of_detect_is_no_gap(rng, tmp_path, open_with, stride):
    true = together(passing(0, range(200), (20, 30), (0.7, 0)), passing(1, range(200), (330, 130), (-0.6, 0)))
    cast = [looks.plain(rng, "thing", "block", paint) for paint in ((250, 10, 10), (10, 10, 250))]
    project = open_with(write_video(tmp_path / "things.mp4", pictures(true, cast, ground(rng)), 30))

    def find_things(frames):
        masks = [[frame[..., channel].astype(int) - frame[..., 1] > 130 for channel in (0, 2)] for frame in frames]
        places = [[cv2.boundingRect(mask.astype(np.uint8)) for mask in pair] for pair in masks]
        return [np.array([[x, y, x + w, y + h, 0.9, 0] for x, y, w, h in pair]) for pair in places]

    project.detect(find_things, every_nth=stride)
    boxes = clean_up_keeping_every_box(project)

    assert boxes["identity"].value_counts().tolist() == [len(range(0, 200, stride))] * 2
    assert project.suspects.empty


def test_an_edge_question_shows_the_boxes_that_it_rejects(rng, stage):
    frames = np.arange(90)
    left = np.abs(frames - 50) * 3.0 - 26
    peeking = passing(2, frames, (0, 140), size=(40, 66)).assign(x1=left.clip(0), x2=left + 40)
    true = together(two_walkers(90), peeking)
    project = stage(true, unlike_people(rng, 3))
    (question,) = project.suspects.query("reason == 'edge'").itertuples()
    before = project.boxes.index

    shown, contrast = ({box["id"] for box in side} for side in question_rows(project, question.box, "edge", None))
    project.edit.accept(question.box, "edge")

    rejected = set(before.difference(project.boxes.index))
    assert shown
    assert shown <= rejected
    assert not contrast & rejected


def test_a_jump_is_still_asked_about_after_its_track_was_kept_whole(rng, stage):
    true = two_walkers()
    is_off = (true["track"] == 0) & (true["frame"] == 30)
    project = stage(true, unlike_people(rng, 2), true.assign(x1=true["x1"] + 50 * is_off, x2=true["x2"] + 50 * is_off))
    before, off = project.boxes.query("track == 0 and frame in (29, 30)").index

    project.edit.dismiss(before, "id_switch", off)

    assert project.suspects.query("reason == 'jump'")["box"].tolist() == [off]


@pytest.mark.parametrize("cleaned", [False, True])
def test_labelling_tracks_changes_no_other_question(sample, cleaned):
    def questions(project):
        asked = project.suspects.query("reason != 'odd_label'")
        return set(zip(asked["reason"], asked["box"], asked["other_box"].fillna(-1), strict=True))

    with cropdeck.open(sample / "walkers.mp4", sample / "labels") as project:
        project.edit.clean_up() if cleaned else project.analyze()
        before = questions(project)
        assert before
        project.edit.add_attribute("moves", ["yes", "no"])
        for track, names in project.boxes.groupby("track")["class_name"]:
            if (usual := names.mode()[0]) in ("person", "car", "truck"):
                project.edit.set_track_attribute(track, "moves", "yes" if usual == "person" else "no")
        assert questions(project) == before

    with cropdeck.open(sample / "walkers.mp4") as reopened:
        assert questions(reopened) == before
