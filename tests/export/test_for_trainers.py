"""Labels by attribute or identity, whole frames for a detector, and Market-1501's folders."""

import io
import re
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

from cropdeck.boxes.table import Origin
from cropdeck.errors import CropdeckError
from cropdeck.export.estimate import preview_export
from cropdeck.export.zip import zip_chunks
from cropdeck.plan.frames import plan_export
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.settings import ExportSettings
from cropdeck.training.loader import Crops
from cropdeck.training.settings import LoaderSettings


def files(out):
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def test_an_attribute_labels_folders_shards_and_batches(export, out, tags, video):
    jackets = pd.Categorical(["dark"] * 5 + ["=light"] * 3 + [None] * 2, ["dark", "=light"])
    boxes = tags(range(10), track=1).assign(attr_jacket=jackets)
    report = export(boxes, label_by="jacket", max_per_class=4)
    assert report.crops_by_class == {"dark": 4, "_=light": 3}
    assert report.dropped["no jacket"] == 2
    assert any("Ultralytics" in line for line in report.lines())
    manifest = pd.read_csv(out / "manifest.csv")
    assert list(manifest)[-3:] == ["identity", "attr_jacket", "box"]
    assert set(manifest["class_name"]) == {"tag"}
    again = export(boxes, label_by="jacket", max_per_class=4, resume=True)
    assert (again.reused, again.crops_by_class) == (7, report.crops_by_class)
    with pytest.raises(CropdeckError, match="boxes have changed"):
        export(boxes.assign(attr_jacket=jackets[::-1]), label_by="jacket", max_per_class=4, resume=True)
    with pytest.raises(CropdeckError, match="identity or jacket"):
        export(boxes, label_by="coat")
    assert export(boxes, label_by="identity").crops_by_class == {"identity_0001": 10}

    export(boxes, label_by="jacket", layout="webdataset")
    assert (out / "labels.txt").read_text().split() == ["_=light", "dark"]
    assert (out / "shard-000000.tar").read_bytes().count(b'"attr_jacket":"dark"') == 5
    settings = LoaderSettings(label_by="jacket", size=16, device="cpu")
    [batch] = Crops(plan_export(ExportInput(boxes, {0: video}, {}), settings), settings)
    assert batch.labels.tolist() == [1] * 5 + [0] * 3
    assert batch.rows["attr_jacket"].tolist() == list(jackets[:8])


def test_yolo_is_clipped_resumed_zipped_and_replaced(export, out, tags, video):
    edge = tags(range(12), xyxy=[[-10, -10, video.width / 2, video.height / 4]] * 12, class_id=7)
    boxes = pd.concat([edge, edge, edge.assign(video=1, class_id=3)], ignore_index=True)
    given = {"videos": {0: video, 1: video}, "names": {3: "no", 7: "a: b"}, "layout": "yolo", "split_seconds": 0.1}
    report, whole = export(boxes, **given), files(out)
    assert (report.unit, report.crops, list(report.crops_by_split)) == ("frame", 24, ["train", "val"])
    names = {one: f"class_{one}" for one in range(8)} | given["names"]
    assert yaml.safe_load(whole["data.yaml"]) == {"train": "images/train", "val": "images/val", "names": names}
    labels = sorted(data for name, data in whole.items() if name.startswith("labels/"))
    assert labels == [b"%d 0.250000 0.125000 0.500000 0.250000\n" % one for one in (3, 7) for _ in range(12)]
    assert Image.open(next(out.glob("images/val/*"))).size == (video.width, video.height)
    settings = ExportSettings(layout="yolo", split_seconds=0.1, clip_length=4, drop_blank=True)
    assert preview_export(ExportInput(boxes, given["videos"], {}), settings).samples == 24

    assert export(boxes, **given, resume=True).reused == 24
    cancel = threading.Event()
    stop = lambda progress: progress.done and cancel.set()  # noqa: E731
    export(boxes, **given, workers=1, cancel=cancel, progress=stop)
    (out / "manifest.csv").unlink(missing_ok=True)
    assert export(boxes, **given, resume=True).reused
    assert files(out) == whole
    (out / "labels/train.cache").write_text("stale")
    zipped = zipfile.ZipFile(io.BytesIO(b"".join(zip_chunks(out)))).namelist()
    assert set(zipped) == set(whole) - {".cropdeck-export", ".cropdeck-export.lock"}
    export(edge)
    assert not any((out / name).exists() for name in ("images", "labels", "data.yaml"))
    with pytest.raises(CropdeckError, match="Give val a share"):
        export(boxes, **given, split="80/0/20")


@pytest.mark.parametrize(
    ("other", "changes", "lost", "rule"),
    [
        ({"frames": [3], "confidence": 0.1}, {"min_confidence": 0.5}, {3}, "min_confidence hides"),
        ({"frames": [3], "xyxy": [0, 0, 2, 2]}, {"min_size": 3}, {3}, "min_size hides"),
        ({"frames": [3], "class_id": -1}, {"classes": "0"}, {3}, "has no class"),
        ({"frames": [2, 5], "track": 2}, {}, {3, 4}, "gap of a track"),
        ({"frames": [2, 5], "track": 2, "class_id": 1}, {"classes": "0"}, set(), None),
        ({"frames": [3], "confidence": 0.1, "rejected": True}, {"min_confidence": 0.5}, set(), None),
        ({"frames": [4]}, {}, {3, 5}, "strided"),
    ],
)
def test_no_frame_has_an_object_without_its_label(tags, video, other, changes, lost, rule):
    origin = [Origin.INTERPOLATED if frame % 2 and rule == "strided" else Origin.DETECTED for frame in range(11)]
    boxes = pd.concat([tags(range(11), track=1, origin=origin), tags(**other)], ignore_index=True)
    plan = plan_export(ExportInput(boxes, {0: video}, {}), ExportSettings(layout="yolo", split_seconds=0.1, **changes))
    assert set(plan.samples["frame"]) == set(range(11)) - lost
    assert [count for name, count in plan.dropped.items() if rule and rule in name] == [len(lost)] * bool(lost)


@pytest.mark.parametrize("seed", range(8))
def test_every_query_has_a_match_from_another_camera(tags, video, seed):
    random, videos = np.random.default_rng(seed), dict.fromkeys(range(seed + 1), video)
    tracks = [
        tags(range(random.integers(1, 4)), track=track).assign(video=random.choice(list(videos)), identity=identity)
        for track, identity in enumerate([*random.integers(1, 6, 30), 11, 12, 13, 14])
    ]
    plan = plan_export(
        ExportInput(pd.concat(tracks, ignore_index=True), videos, {}), ExportSettings(layout="market1501")
    )
    paths = plan.paths(np.arange(len(plan.samples)))
    seen = {"bounding_box_train": set(), "query": set(), "bounding_box_test": set()}
    for path in paths:
        folder, person, camera = re.fullmatch(r"(\w+)/(\d{4})_c([1-6])s\d+_\d{6}_\d\d\.jpg", path).groups()
        seen[folder].add((int(person), camera))
    train, queries, gallery = seen.values()
    assert len(set(paths)) == len(paths)
    assert queries
    assert plan.notes[0].startswith("Identities: ")
    assert all(any(one == person != 0 and other != camera for one, other in gallery) for person, camera in queries)
    assert {person for person, _ in train}.isdisjoint(person for person, _ in gallery)


def test_a_set_with_nobody_seen_twice_is_refused(export, tags):
    with pytest.raises(CropdeckError, match=r"cannot be evaluated.*0 of its 4 identities"):
        export(tags(range(4), track=range(4)), layout="market1501")


def test_the_counts_name_people_by_the_numbers_of_their_files(export, tags, out):
    boxes = pd.concat([tags([1, 2], track=track).assign(identity=track % 4 * 10 + 7) for track in range(8)])
    boxes = pd.concat([boxes, *(tags([3], track=one).assign(identity=one) for one in (8, 9))], ignore_index=True)
    report = export(boxes, layout="market1501")
    assert report.crops_by_class == pd.Series([path.name[:4] for path in out.glob("*/*")]).value_counts().to_dict()
    assert export(boxes, layout="market1501", resume=True).crops_by_class == report.crops_by_class
