"""Clean up leaves right labels as they are, overrules nobody, and asks little, on footage of many kinds."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from itertools import islice

import av
import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cropdeck
from cropdeck.project.queries import question_rows
from support.hard_scenes import write_photos, write_scene, write_video
from support.scene_making import looks
from support.scene_making.staging import ground, jittered, passing, pictures, together, unlike_people
from support.scene_scores import XYXY, Scene, Truth, overlaps


@pytest.fixture(params=[31, 32])
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def open_with(tmp_path):
    """Opens a project that is closed after the test."""
    with ExitStack() as stack:
        yield lambda *given: stack.enter_context(cropdeck.open(*given, project=tmp_path / "staged.cropdeck"))


@pytest.fixture
def stage(rng, tmp_path, open_with):
    """Films the true boxes, and opens the video with `labels`, which are those boxes unless given."""

    def staged(true, cast, labels=None, *, fps=20, behind=None):
        frames = pictures(true, cast, behind or ground(rng))
        video = write_video(tmp_path / "staged.mp4", frames, fps)
        return open_with(video, jittered(rng, true if labels is None else labels))

    return staged


def bare(boxes):
    return boxes.drop(columns="track")


def two_walkers(frames=60):
    return together(passing(0, range(frames), (12, 6), (3, 0)), passing(1, range(frames), (350, 68), (-2.5, 0)))


def visits(count, stay=24, every=9, speed=15):
    """Tracks that set out one after another from the left and the right edge, in three lanes."""
    tracks = []
    for track in range(count):
        x, velocity = (4, (speed, 0)) if track % 2 else (358, (-speed, 0))
        tracks.append(passing(track, track * every + np.arange(stay), (x, 3 + 68 * (track % 3)), velocity))
    return together(*tracks)


def returning(rng, people=6):
    """The true boxes of four visits by each person, the look of each visit, and who that is."""
    who, cast = np.tile(np.arange(people), 4), unlike_people(rng, people)
    return visits(len(who)), [cast[one] for one in who], who


def clean_up_keeping_every_box(project):
    """Returns the boxes, having checked that none was added, rejected or relabelled."""
    before = project.boxes
    project.edit.clean_up()
    pd.testing.assert_frame_equal(project.boxes[["frame", "class_name", *XYXY]], before[["frame", "class_name", *XYXY]])
    return project.boxes


def clean_up_adding_boxes_only_on(project, true):
    given = project.boxes.index
    project.edit.clean_up()
    for box in project.boxes.drop(given, errors="ignore").itertuples():
        there = true.loc[true["frame"] == box.frame, XYXY].to_numpy()
        assert overlaps(np.array([[box.x1, box.y1, box.x2, box.y2]]), there).max(initial=0) > 0.2, box


def test_bursts_of_a_trail_camera_keep_their_species_and_empty_photos(rng, tmp_path, open_with):
    seen = ["boar", "boar", "fox", "boar", None, "boar", "deer", "boar", None, None, "boar", "boar"]
    animals = {n: looks.beast(rng, species) for n, species in enumerate(seen) if species}
    spot = rng.integers(90, 150, 2)
    true = together(
        *(passing(n, range(2 * n, 2 * n + 2), spot + rng.normal(0, 6, 2), (5, 0), (84, 56), seen[n]) for n in animals)
    )
    seconds = [5400 * (photo // 2) + photo % 2 for photo in range(2 * len(seen))]
    project = open_with(write_photos(tmp_path / "photos", pictures(true, animals, ground(rng)), seconds), bare(true))

    boxes = clean_up_keeping_every_box(project)

    assert ((boxes["frame"] // 2).groupby(boxes["track"]).nunique() <= 1).all()
    assert (boxes.groupby("identity")["class_name"].nunique() <= 1).all()
    assert "class_flicker" not in set(project.suspects["reason"])


@pytest.mark.parametrize("labelme", [False, True], ids=["table", "LabelMe groups"])
def test_unrelated_stills_of_one_size_are_no_sequence(rng, tmp_path, open_with, labelme):
    names = {photo: "goat" if photo % 5 == 2 else "sheep" for photo in range(18) if photo not in (4, 9, 10)}
    true = together(*(passing(n, [n], rng.normal((120, 40), 5), size=(150, 130), class_name=names[n]) for n in names))
    cast = {n: looks.plain(rng, names[n], "beast", looks.colour(rng, 1)) for n in names}
    (folder := tmp_path / "stills").mkdir()
    for photo, picture in enumerate(pictures(true, cast, lambda _: ground(rng))):
        Image.fromarray(picture).save(path := folder / f"{photo:03}.jpg")
        shapes = [
            {
                "label": box.class_name,
                "points": [[box.x1, box.y1], [box.x2, box.y2]],
                "group_id": 1,
                "shape_type": "rectangle",
            }
            for box in true[true["frame"] == photo].itertuples()
        ]
        if labelme:
            document = {
                "version": "5.4.1",
                "shapes": shapes,
                "imagePath": path.name,
                "imageWidth": 384,
                "imageHeight": 216,
            }
            path.with_suffix(".json").write_text(json.dumps(document))

    boxes = clean_up_keeping_every_box(open_with(folder, folder if labelme else bare(true)))

    assert len(boxes) == len(names)
    assert boxes["identity"].dropna().is_unique


def test_at_one_frame_a_second_a_parked_car_is_one_object(rng, stage):
    walkers = [
        passing(n, range(4 * n, 4 * n + 7), (8 + 340 * (n % 2), 5 + 70 * (n % 2)), (52 - 104 * (n % 2), 0))
        for n in range(5)
    ]
    true = together(*walkers, passing(5, range(24), (60, 165), size=(80, 38), class_name="car"))
    found = true.drop(true.index[true["track"] < 5][[3, 12, 25]])
    project = stage(true, [*unlike_people(rng, 5), looks.vehicle(rng)], bare(found), fps=1)

    clean_up_adding_boxes_only_on(project, true)

    boxes = project.boxes
    assert (boxes["origin"] == "detected").sum() == len(found)
    assert boxes.loc[boxes["class_name"] == "car", "identity"].value_counts().tolist() == [24]
    assert Truth(true).score(boxes)["mixed"] == 0


@pytest.mark.parametrize("first", [3, 6])
def test_the_sample_at_one_frame_a_second_gains_no_box_on_bare_ground(project, sample, tmp_path, open_with, first):
    with av.open(sample / "walkers.mp4") as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in islice(container.decode(video=0), first, None, 10)]
    boxes = project.boxes[["frame", "class_name", "confidence", *XYXY]]
    nearest = boxes.assign(frame=((boxes["frame"] - first) / 10).round().astype(int))
    apart = (boxes["frame"] - first - 10 * nearest["frame"]).abs()
    thinned = open_with(write_video(tmp_path / "thin.mp4", frames, 1), nearest[apart == 0])

    clean_up_adding_boxes_only_on(thinned, nearest[apart <= 1])


@pytest.mark.parametrize("speed", [11, 23])
def test_a_ball_that_outruns_its_own_width_is_kept(rng, stage, speed):
    time = np.arange(60)
    x, y = 8 + np.abs(time * speed % 700 - 350), 195 - 55 * np.abs(np.sin(time / 9))
    ball = passing(2, time, (0, 0), class_name="ball", confidence=0.82).assign(x1=x, y1=y, x2=x + 8, y2=y + 8)
    true, cast = (
        together(two_walkers(), ball),
        [*unlike_people(rng, 2), looks.plain(rng, "ball", "round", (250, 120, 20))],
    )

    boxes = clean_up_keeping_every_box(stage(true, cast, bare(true), fps=25))

    assert (boxes["class_name"] == "ball").sum() == len(time)


@pytest.mark.parametrize("with_ids", [True, False])
def test_walkers_are_no_strays_beside_cars_that_stay(rng, stage, with_ids):
    walkers = visits(24, stay=14, every=14, speed=6)
    walkers["confidence"] = rng.uniform(0.78, 0.92, 24)[walkers["track"]]
    cars = [
        passing(24 + n, range(336), (125 + 34 * n, 197), size=(30, 16), class_name="car", confidence=0.96)
        for n in range(4)
    ]
    true, cast = (
        together(walkers, *cars),
        [looks.person(rng, 1) for _ in range(24)] + [looks.vehicle(rng) for _ in cars],
    )

    clean_up_keeping_every_box(stage(true, cast, true if with_ids else bare(true), fps=12))


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize(("name", "top", "size"), [("helmet", 0, (30, 27)), ("apron", 9, (30, 55))])
def test_a_class_that_is_worn_on_another_is_no_double(rng, stage, name, top, size, with_ids):
    wearer = ("head", (30, 36)) if name == "helmet" else ("person", (30, 66))
    ways = [((20 + 70 * n, 3 + 71 * n), (3.5 - n, 0)) for n in range(3)]
    wearers = [passing(n, range(50), *way, wearer[1], wearer[0]) for n, way in enumerate(ways)]
    worn = [
        passing(3 + n, range(50), np.add(at, (0, top)), pace, size, name, confidence=0.8)
        for n, (at, pace) in enumerate(ways[1:])
    ]
    true = together(*wearers, *worn)
    cast = [*unlike_people(rng, 3), *(looks.plain(rng, name, "round", looks.colour(rng, 1)) for _ in worn)]
    project = stage(true, cast, true if with_ids else bare(true))

    boxes = clean_up_keeping_every_box(project)

    assert boxes.groupby("identity")["class_name"].nunique().tolist() == [1] * 5
    assert "doubled" not in set(project.suspects["reason"])


@pytest.mark.parametrize(("kind", "seed"), [("crowd", 120), ("crowd", 121), ("arena", 122), ("arena", 123)])
def test_true_ids_are_left_alone(tmp_path, kind, seed):
    scene = Scene.load(write_scene(kind, seed, tmp_path))
    with scene.opened("true") as project:
        given = project.boxes["track"]
        project.edit.clean_up(skip=["gaps"])
        boxes = project.boxes

    assert boxes.index.equals(given.index)
    assert (boxes["track"].groupby(given).nunique() == 1).all()
    assert scene.truth().score(boxes)["mixed"] < 0.01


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


@pytest.mark.parametrize("hidden", [[29], [30], [28, 29, 30, 31]], ids=["before", "after", "both"])
def test_a_split_stands_though_the_filter_hides_boxes_at_the_cut(rng, stage, hidden):
    true = two_walkers()
    true.loc[true["frame"].isin(hidden), "confidence"] = 0.2
    project = stage(true, unlike_people(rng, 2))
    project.edit.split(1, 30)
    project.filter(min_confidence=0.6)
    before = project.boxes

    project.edit.clean_up()

    pd.testing.assert_frame_equal(project.boxes, before)


def test_hidden_boxes_keep_their_tracks(rng, stage):
    faint = [
        passing(2, range(20, 23), (100, 150), confidence=0.3),
        passing(3, range(60), (200, 150), (1, 0), confidence=0.3),
    ]
    true = together(two_walkers(), *faint)
    true.loc[(true["frame"] % 7 == 0) | (true["frame"] > 54), "confidence"] = 0.3
    project = stage(
        true,
        unlike_people(rng, 4),
        true.assign(track=true["track"].mask((true["track"] == 0) & (true["frame"] > 30), 9)),
    )
    project.filter(min_confidence=0.6)

    boxes = clean_up_keeping_every_box(project)

    assert boxes["track"].notna().all()
    assert Truth(true).score(boxes, "track")["purity"] == 1


@pytest.mark.parametrize("filtered", [False, True])
@pytest.mark.parametrize("decision", ["separate", "separate, changing nothing", "dismiss"])
def test_two_visits_that_were_told_apart_stay_apart(rng, stage, decision, filtered):
    true, cast, who = returning(rng)
    true.loc[true.groupby("track").cumcount().isin([0, 11, 12, 23]), "confidence"] = 0.25
    project = stage(true, cast, fps=10)
    given = project.boxes["track"]
    if decision == "dismiss":
        project.analyze()
        question = project.suspects.query("reason == 'same_object'").iloc[0]
        project.edit.dismiss(question["box"], "same_object", question["other_box"])
        track, others = given[question["box"]], [given[question["other_box"]]]
    else:
        track, others = 8, [2, 14, 20]
        if decision == "separate":
            project.edit.clean_up()
        project.edit.separate(track)
    assert set(who[others]) == {who[track]}
    project.filter(min_confidence=0.5 if filtered else None)

    project.edit.clean_up()

    identities = project.boxes["identity"].groupby(given).first()
    assert identities[track] not in identities[others].tolist()
    assert identities.nunique() < 12  # Other returns were found, so it is the decision that kept these apart.


def test_a_class_that_was_set_to_what_it_was_is_a_decision(rng, stage):
    true = two_walkers()
    project = stage(
        true, unlike_people(rng, 2), true.assign(class_name=np.where(true["frame"] == 33, "statue", "person"))
    )
    vouched_for, other = project.boxes.query("class_name == 'statue'").index

    project.edit.relabel(vouched_for, "statue")
    project.edit.clean_up()

    assert project.boxes.loc[[vouched_for, other], "class_name"].tolist() == ["statue", "person"]


@pytest.mark.parametrize("frame", [48, 83])
def test_clean_up_after_a_split_settles_and_keeps_people_off_other_tracks(project, frame):
    project.edit.clean_up()
    people = project.boxes.query("class_name == 'person'").groupby("track")["frame"]
    for track in people.size().index[(people.min() < frame - 3) & (people.max() > frame + 3)]:
        project.edit.split(track, frame)
    given = project.boxes["class_name"]

    project.edit.clean_up()
    once = project.boxes

    assert not any(project.edit.clean_up().values())
    pd.testing.assert_frame_equal(project.boxes, once)
    assert not any({"person", "kite"} <= set(names) for _, names in given.groupby(once["track"]))


@pytest.mark.parametrize("with_ids", [True, False])
def test_a_cut_between_two_faces_at_one_spot_is_noticed(rng, stage, with_ids):
    shots = [passing(n % 2, range(25 * n, 25 * n + 25), (150, 45), (0.2, 0), (84, 112), "face") for n in range(5)]
    true, rooms = together(*shots), [ground(rng), 255 - ground(rng) // 2]
    faces = [looks.plain(rng, "face", "round", skin) for skin in looks.SKINS[::2]]
    project = stage(
        true, faces, true.assign(track=7) if with_ids else bare(true), behind=lambda frame: rooms[frame // 25 % 2]
    )

    boxes = clean_up_keeping_every_box(project)

    is_asked = with_ids and "id_switch" in set(project.suspects["reason"])
    assert Truth(true).score(boxes)["mixed"] == 0 or is_asked


@pytest.mark.parametrize("seam", [0.4, 0.55])
def test_halves_from_tiles_are_rejected_or_asked_about(rng, stage, seam):
    van = passing(2, range(60), (140, 150), size=(104, 52), class_name="van")
    halves = [van.assign(confidence=0.55, **{edge: 140 + 104 * seam}) for edge in ("x1", "x2")]
    true = together(two_walkers(), van)
    project = stage(true, [*unlike_people(rng, 2), looks.vehicle(rng)], bare(together(true, *halves)))

    project.edit.clean_up()
    if "doubled" in set(project.suspects["reason"]):
        project.edit.accept_all("doubled")

    assert project.boxes["confidence"].round(2).tolist() == [0.9] * len(true)


def test_ids_that_are_counted_for_each_class_name_different_objects(rng, stage):
    buses = [
        passing(2 + n, range(10 * n, 60), (10 + 290 * n, 132 + 42 * n), (3 - 7 * n, 0), (72, 38), "bus")
        for n in range(2)
    ]
    true = together(two_walkers(), *buses)
    project = stage(
        true, [*unlike_people(rng, 2), looks.vehicle(rng), looks.vehicle(rng)], true.assign(track=true["track"] % 2 + 1)
    )
    assert "class_flicker" not in set(project.suspects["reason"])

    boxes = clean_up_keeping_every_box(project)

    assert Truth(true).score(boxes)["idf1"] == 1
    assert project.suspects.empty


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


BLAS_SHARE = """
import sys, threading, numpy, psutil, scipy.linalg
process = psutil.Process()
pool = {thread.id for thread in process.threads()} - {threading.get_native_id()}
def spent():
    in_pool = sum(thread.user_time + thread.system_time for thread in process.threads() if thread.id in pool)
    return numpy.array([in_pool, sum(process.cpu_times()[:2])])
import cropdeck
with cropdeck.open(sys.argv[1], sys.argv[2]) as project:
    before = spent()
    project.edit.clean_up()
    project.suspects
    print(numpy.divide(*(spent() - before)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the CPU time of each thread")
def test_clean_up_leaves_the_blas_threads_asleep(tmp_path):
    """Once woken they spin, and on a busy machine each product then waits for one that has lost its core."""
    scene = write_scene("crowd", 124, tmp_path)
    command = [sys.executable, "-c", BLAS_SHARE, scene / "video.mp4", scene / "det.csv"]

    share = subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "2"}, text=True)

    assert float(share) < 0.02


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
