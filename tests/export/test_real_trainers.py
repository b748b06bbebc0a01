"""Ultralytics and torchreid read the exports as they are. Nothing is downloaded."""

import os
import re
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

from cropdeck.export.dataset import export_dataset
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.settings import ExportSettings

pytestmark = pytest.mark.model

TRAIN = """
import sys
from ultralytics import YOLO

model, data = sys.argv[1:]
offline = dict(amp=False, plots=False, pretrained=False)
YOLO(model).train(data=data, epochs=1, imgsz=64, batch=8, workers=0, device="cpu", **offline)
"""


@pytest.fixture
def people(tags):
    """Eight identities: six with two passes, and two with one."""
    passes = [tags(range(12), track=track).assign(identity=track % 8 + 1) for track in range(14)]
    boxes = pd.concat(passes, ignore_index=True)
    return boxes.assign(attr_jacket=pd.Categorical(np.where(boxes["identity"] % 2, "dark", "light")))


def train(model, data, tmp_path):
    """One epoch from another folder. With a font of that name in its settings, Ultralytics fetches none."""
    config = tmp_path / "config/Ultralytics"
    config.mkdir(parents=True)
    (config / "Arial.ttf").touch()
    env = os.environ | {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(config.parent)}
    env["YOLO_VERBOSE"] = "true"  # Other tests turn the log off.
    command = [sys.executable, "-c", TRAIN, model, str(data)]
    run = subprocess.run(command, cwd=config, env=env, capture_output=True, text=True, check=False)
    log = run.stdout + run.stderr
    assert run.returncode == 0, log
    assert "1 epochs completed" in log, log
    # Its timing of the disk is no warning about the data.
    assert not [line for line in log.splitlines() if "WARNING" in line and "Slow image" not in line], log
    return log


def test_ultralytics_trains_a_detector_on_a_moved_folder_with_negatives(out, tags, video, tmp_path):
    past_the_edge = tags(range(20), xyxy=[[-9, -9, 40, 30]] * 20, class_id=5)
    boxes = pd.concat([tags(range(20), class_id=2), past_the_edge, past_the_edge], ignore_index=True)
    inputs = ExportInput(boxes, {0: video}, {2: "tag", 5: "no"}, checked=np.arange(20, 32))
    export_dataset(inputs, out, ExportSettings(layout="yolo", split_seconds=0.1, device="cpu"))
    log = train("yolo11n.yaml", out.rename(tmp_path / "moved") / "data.yaml", tmp_path)
    # The last count of each side's scan is its total.
    scans = dict(re.findall(r"labels.(train|val)\S* \d+ images, (\d+) backgrounds, 0 corrupt", log))
    assert int(scans["train"]) + int(scans["val"]) == 12, log
    assert "nc=6" in log


def test_ultralytics_trains_a_classifier_on_an_attribute(export, out, people, tmp_path):
    export(people, label_by="jacket", split="50/50", size=64, format="jpg", every_nth=4)
    assert "in 2 classes" in train("yolo11n-cls.yaml", out, tmp_path)


def test_torchreid_loads_and_evaluates_market1501(export, out, people, tmp_path):
    from torchreid.reid.data.datasets import Market1501
    from torchreid.reid.metrics import evaluate_rank

    export(people, layout="market1501", size="64x128")
    (tmp_path / "market1501").mkdir()  # Without this folder, torchreid would download the real dataset.
    out.rename(tmp_path / "market1501/Market-1501-v15.09.15")
    with warnings.catch_warnings(action="error"):
        data = Market1501(root=str(tmp_path), verbose=False)
    assert data.num_train_pids == 4
    assert len(data.query) == 6
    (ids, cameras), (gallery_ids, gallery_cameras) = (
        np.array([row[1:3] for row in rows]).T for rows in (data.query, data.gallery)
    )
    distances = (ids[:, None] != gallery_ids).astype(np.float32)
    ranks, precision = evaluate_rank(distances, ids, gallery_ids, cameras, gallery_cameras, use_cython=False)
    assert ranks[0] == precision == 1
