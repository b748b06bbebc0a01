"""Opening does its work once, and its short cuts change no result."""

import os

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cropdeck
from cropdeck.boxes.table import box_table, row_hashes
from support.sources import small_video, write_yolo


def test_a_new_video_is_not_opened_again_for_its_labels_or_its_export(tmp_path, monkeypatch):
    monkeypatch.setattr("cropdeck.project.catalog.open_video", pytest.fail)
    video = small_video(tmp_path.resolve() / "a.avi")
    with cropdeck.open(video, write_yolo(tmp_path / "labels", "a", [0, 0])) as project:
        assert project.export(tmp_path / "out", size=16).crops == 2


@pytest.mark.parametrize("kind", ["video", "images"])
def test_a_change_between_opening_and_exporting_is_refused_though_the_times_are_kept(tmp_path, kind):
    source = file = small_video(tmp_path.resolve() / "a.avi")
    if kind == "images":
        (source := source.with_name("images")).mkdir()
        Image.new("RGB", (32, 32)).save(file := source / "0.bmp")
    with cropdeck.open(source, whole_frames=True, project=tmp_path / "a.cropdeck") as project:
        before, content = file.stat(), file.read_bytes()
        file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        with pytest.raises(cropdeck.CropdeckError, match=r"has changed|is not the set of images"):
            project.export(tmp_path / "out", size=16)


def test_row_hashes_are_those_that_earlier_projects_have_saved():
    random = np.random.default_rng(0)
    boxes = box_table(frame=np.arange(9), xyxy=random.uniform(0, 99, (9, 4)), track=random.integers(-1, 3, 9))
    boxes = boxes.assign(name="whole", attr_team=pd.Categorical(["red", None, "blue"] * 3))
    hashes = row_hashes([pd.util.hash_array(column.values) for _, column in boxes.items()])
    np.testing.assert_array_equal(hashes, pd.util.hash_pandas_object(boxes, index=False))
