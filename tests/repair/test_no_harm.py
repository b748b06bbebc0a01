"""Clean up leaves right labels as they are, on footage of many kinds."""

import json
import os
import subprocess
import sys
from itertools import islice

import av
import numpy as np
import pytest
from PIL import Image

from repair.staged import (
    bare,
    clean_up_adding_boxes_only_on,
    clean_up_keeping_every_box,
    two_walkers,
    visits,
)
from support.hard_scenes import write_photos, write_scene, write_video
from support.scene_making import looks
from support.scene_making.staging import ground, passing, pictures, together, unlike_people
from support.scene_scores import XYXY, Scene, Truth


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


@pytest.mark.parametrize("fps", [1, 2])
def test_one_who_enters_where_another_has_just_left_is_someone_else(rng, stage, fps):
    there = [passing(n, 3 * n + np.arange(10), (4, 4 + 70 * n), (39, 0)) for n in range(3)]
    back = [passing(3 + n, 3 * n + np.arange(10, 20), (349, 4 + 70 * n), (-38, 0)) for n in range(3)]
    true = together(*there, *back)

    boxes = clean_up_keeping_every_box(stage(true, unlike_people(rng, 6), bare(true), fps=fps))

    assert Truth(true).score(boxes)["idf1"] == 1


def test_at_one_frame_a_second_a_gap_is_a_question(rng, stage):
    true = together(passing(0, range(12), (60, 40)), passing(1, range(12), (20, 130), (25, 0)))
    project = stage(true, unlike_people(rng, 2), true.query("track == 1 or frame != 5"), fps=1)

    clean_up_keeping_every_box(project)

    assert project.suspects["reason"].tolist() == ["gap"]


def test_a_last_box_that_slipped_does_not_block_the_join_of_its_track(rng, stage):
    true = two_walkers(120)
    labels = true.assign(track=true["track"].mask((true["track"] == 0) & (true["frame"] >= 60), 7))
    slipped = passing(0, [60, 61], (205, 45), confidence=0.5)
    broken = labels.assign(track=labels["track"].mask((labels["track"] == 1) & (labels["frame"] >= 30), 8))
    project = stage(true, unlike_people(rng, 2), together(broken, slipped))

    project.edit.clean_up()

    assert Truth(true).score(project.boxes)["purity"] == 1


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
