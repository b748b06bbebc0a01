"""A dataset that comes with train, val and test keeps its sides."""

import json

import pandas as pd
import pytest
from PIL import Image

import cropdeck
from cropdeck.plan.frames import plan_export
from cropdeck.project.output.snapshot import take_snapshot
from support.tracks import add_boxes, walk

SIDES = ["train"] * 4 + ["val"] * 5 + ["test"] * 3
ULTRALYTICS = {side: f"images/{side}" for side in ("train", "val", "test")}


def write_set(root, folders, files=()):
    """Photo N is N.jpg, in the folder for side N."""
    for number, side in enumerate(SIDES):
        image = root / folders[side] / f"{number}.jpg"
        label = root / folders[side].replace("images", "labels") / f"{number}.txt"
        for path in (image, label):
            path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (64 + number, 48)).save(image)
        label.write_text("0 0.5 0.5 0.4 0.4\n")
    for name, text in dict(files).items():
        (root / name).write_text(text)
    return root


def planned(project, **settings):
    inputs, saved = take_snapshot(project.store, project.catalog)
    return plan_export(inputs, saved.updated({"layout": "yolo"} | settings))


def sides_of(plan):
    rows = plan.samples[["video", "frame", "split"]].to_numpy()
    named = {plan.videos[key].image_names[frame]: side for key, frame, side in rows if plan.videos[key].image_names}
    return [named[f"{number}.jpg"] for number in range(len(SIDES))]


def lines(side, folder):
    return "".join(f"{folder}{number}.jpg\n" for number, own in enumerate(SIDES) if own == side)


@pytest.mark.parametrize(
    ("folders", "files"),
    [
        (ULTRALYTICS, {}),
        (ULTRALYTICS, {"data.yaml": "train: images/train\nval: images/train\n"}),
        (
            {"train": "train/images", "val": "valid/images", "test": "test/images"},
            {"data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"},
        ),
        ({side: f"images/{side}2017" for side in ULTRALYTICS}, {}),
        ({side: f"test/{side}/train/images" for side in ULTRALYTICS}, {}),
        (
            {"train": "images/a/deeper", "val": "images/test", "test": "images/c"},
            {"data.yaml": "path: /gone/set\ntrain: [images/none, images/a]\nval:\n  - images/test\ntest: images/c\n"},
        ),
        (
            dict.fromkeys(ULTRALYTICS, "images"),
            {
                "data.yaml": "train: a.txt\nval: [b.txt]\ntest: c.txt\n",
                "a.txt": lines("train", "./images/"),
                "b.txt": lines("val", "/content/set/images/") + "./images/0.jpg\n",
                "c.txt": lines("test", "C:\\set\\images\\"),
            },
        ),
    ],
    ids=["ultralytics", "val is train", "roboflow", "coco", "a class called train", "lists of folders", "text lists"],
)
def test_every_photo_keeps_its_side(tmp_path, folders, files):
    with cropdeck.open(write_set(tmp_path / "set", folders, files)) as project:
        for settings in ({}, {"layout": "coco", "split": "50/50", "seed": 3}, {"layout": "classes", "split": "80/20"}):
            plan = planned(project, **settings)
            assert (sides_of(plan), plan.warnings) == (SIDES, [])
        assert sides_of(planned(project, mix_sides=True)).count("train") in (9, 10)


def test_new_footage_is_split_as_usual(tmp_path, blank):
    add_boxes(blank, walk(range(40), track=1, class_id=0))
    alone = planned(blank, split_seconds=0.1).samples["split"].tolist()
    blank.add(write_set(tmp_path / "set", ULTRALYTICS))
    plan = planned(blank, split_seconds=0.1)
    assert sides_of(plan) == SIDES
    assert plan.samples.query("video == 0")["split"].tolist() == alone


def test_own_sides_win_over_an_earlier_export_with_a_warning(tmp_path):
    with cropdeck.open(write_set(tmp_path / "set", ULTRALYTICS)) as project:
        project.export(tmp_path / "mixed", layout="yolo", mix_sides=True)
        report = project.export(out := tmp_path / "out", layout="yolo", split_like=tmp_path / "mixed")
    assert "that the earlier export had on another side" in report.warnings[0]
    assert pd.read_csv(out / "manifest.csv").sort_values("x1")["split"].tolist() == SIDES


def test_a_missing_val_is_taken_from_train_and_one_side_alone_is_split(tmp_path):
    root = write_set(tmp_path / "set", ULTRALYTICS | {"val": "images/train"})
    with cropdeck.open(root) as project:
        sides = sides_of(planned(project, split="60/20/20"))
        assert (set(sides[:9]), sides[9:]) == ({"train", "val"}, ["test"] * 3)
    with cropdeck.open(root / "images/train") as project:
        assert set(planned(project).samples["split"]) == {"train", "val"}


def test_a_list_that_cannot_be_read_is_named(tmp_path):
    with cropdeck.open(write_set(tmp_path / "set", ULTRALYTICS, {"data.yaml": "train: gone.txt\n"})) as project:
        [warning] = planned(project).warnings
    assert "gone.txt were not read" in warning


@pytest.mark.parametrize("is_roboflow", [True, False])
def test_a_coco_dataset_keeps_its_sides_ids_and_negatives(tmp_path, is_roboflow):
    root = tmp_path / "set"
    heading = [{"id": 0, "name": "things", "supercategory": "none"}] * is_roboflow
    for side in ULTRALYTICS:
        folder = root / (side.replace("val", "valid") if is_roboflow else f"{side}2017")
        file = folder / "_annotations.coco.json" if is_roboflow else root / f"annotations/instances_{side}2017.json"
        numbers = [number for number, own in enumerate(SIDES) if own == side]
        for place in (folder, file.parent):
            place.mkdir(parents=True, exist_ok=True)
        for number in numbers:
            Image.new("RGB", (64, 48)).save(folder / f"{number}.jpg")
        content = {
            "categories": [*heading, {"id": 1, "name": "crate", "supercategory": "things"}],
            "images": [{"id": one, "file_name": f"{one}.jpg", "width": 64, "height": 48} for one in numbers],
            "annotations": [{"image_id": one, "category_id": 1, "bbox": [5, 5, 20, 20]} for one in numbers[1:]],
        }
        file.write_text(json.dumps(content))
    with cropdeck.open(root, None if is_roboflow else root / "annotations") as project:
        plan = planned(project, layout="coco")
    assert (sides_of(plan), plan.classes.listed(), len(plan.empty_samples)) == (SIDES, {1: "crate"}, 3)
