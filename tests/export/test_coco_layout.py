"""Whole frames with COCO's JSON: what pycocotools reads, resuming, and reading the dataset back."""

import io
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import cropdeck
from cropdeck import CropdeckError
from cropdeck.export.zip import zip_chunks
from support.tracks import add_boxes, walk

COCO_LAYOUT = {"layout": "coco", "split_seconds": 0.1}
XYXY = ["x1", "y1", "x2", "y2"]
NAME = "_annotations.coco.json"


@pytest.fixture
def labelled(blank):
    """Two classes on 12 frames, one past the picture's edge, and 6 negatives."""
    add_boxes(blank, walk(range(12), track=1, class_id=blank.edit.add_class("person")))
    add_boxes(blank, walk(range(12), track=2, start=(300, -10), class_id=blank.edit.add_class("café")))
    blank.edit.mark_checked(range(30, 36))
    return blank


def files(out):
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def in_order(boxes):
    return boxes.sort_values(["frame", "x1"])[XYXY].to_numpy().clip(0)


@pytest.mark.parametrize("split", ["80/20", "50/25/25"])
def test_pycocotools_reads_and_scores_every_side(labelled, out, split):
    labelled.export(out, **COCO_LAYOUT, split=split)
    rows, seen = [], {}
    for side in ("train", "valid", "test"):
        coco = COCO(out / side / NAME)
        assert {one: category["name"] for one, category in coco.cats.items()} == {1: "person", 2: "café"}
        assert all(category["supercategory"] != "none" for category in coco.cats.values())
        seen[side] = {(out / side / image["file_name"]).resolve() for image in coco.imgs.values()}
        for image in coco.imgs.values():
            with Image.open(out / side / image["file_name"]) as picture:
                assert picture.size == (image["width"], image["height"])
        for one in coco.anns.values():
            x, y, w, h = one["bbox"]
            rows.append((coco.imgs[one["image_id"]]["frame_index"], x, y, x + w, y + h, one["category_id"]))
        scoring = COCOeval(coco, coco.loadRes([one | {"score": 1} for one in coco.anns.values()]), "bbox")
        scoring.evaluate(), scoring.accumulate(), scoring.summarize()
        assert scoring.stats[0] == pytest.approx(1)
    assert (seen["test"] == seen["valid"]) == (split == "80/20")
    assert seen["train"].isdisjoint(seen["valid"] | seen["test"])
    assert len(set.union(*seen.values())) == len(list(out.glob("*/*.jpg"))) == 18
    found = pd.DataFrame(rows, columns=["frame", *XYXY, "id"]).drop_duplicates()
    np.testing.assert_allclose(in_order(found), in_order(labelled.boxes), atol=0.02)
    assert found.sort_values(["frame", "x1"])["id"].tolist() == pd.read_csv(out / "manifest.csv")["coco_id"].tolist()


def test_it_is_resumed_guarded_and_replaced(labelled, out):
    labelled.export(out, **COCO_LAYOUT)
    assert labelled.export(out, **COCO_LAYOUT, resume=True).reused == 18
    whole, cancel = files(out), threading.Event()
    (out / "manifest.csv").unlink()
    labelled.export(out, **COCO_LAYOUT, cancel=cancel, progress=lambda progress: progress.done and cancel.set())
    (out / "manifest.csv").unlink(missing_ok=True)
    assert labelled.export(out, **COCO_LAYOUT, resume=True).reused
    assert {name: data for name, data in files(out).items() if "/" in name}.items() < whole.items()

    (out / "valid" / NAME).write_text("{}")
    with pytest.raises(CropdeckError, match="1 file edited"):
        labelled.export(out, **COCO_LAYOUT)
    (out / "runs").mkdir()
    (prediction := out / "runs" / next(out.glob("valid/*.jpg")).name).write_text("a trainer's picture")
    labelled.export(out, **COCO_LAYOUT | {"layout": "yolo"}, overwrite=True)
    assert prediction.exists()
    assert not any((out / name).exists() for name in ("train", "valid", "test"))
    assert {path.name for path in out.glob("images/val/*")} == {
        name[6:] for name in whole if name.startswith("valid/") and name.endswith(".jpg")
    }


def test_it_is_read_back_as_images_and_as_a_videos_labels(labelled, out, sample, tmp_path):
    labelled.export(out, **COCO_LAYOUT)
    zipfile.ZipFile(io.BytesIO(b"".join(zip_chunks(out)))).extractall(copy := tmp_path / "copy")
    for number, labels in enumerate([None, copy]):
        with cropdeck.open(copy, labels, project=tmp_path / f"{number}.cropdeck") as project:
            assert project.class_names == {1: "person", 2: "café"}
            project.export(again := tmp_path / f"again{number}", layout="coco")
        for side in ("train", "valid"):
            first, second = (COCO(folder / side / NAME) for folder in (out, again))
            assert (len(second.imgs), second.cats) == (len(first.imgs), first.cats)
            assert [one["bbox"] for one in second.anns.values()] == [one["bbox"] for one in first.anns.values()]

    with cropdeck.open(sample / "walkers.mp4", out / "valid" / NAME, project=tmp_path / "video.cropdeck") as project:
        expected = pd.read_csv(out / "manifest.csv").query("split == 'val'")
        assert sorted(project.boxes["frame"]) == sorted(expected["frame"])
        np.testing.assert_allclose(in_order(project.boxes), in_order(expected), atol=0.02)
