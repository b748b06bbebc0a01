"""Uncompressed footage has equal sizes and, often, equal edges. It is still told apart."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cropdeck
from cropdeck.video import fingerprint, image_folder, open_images, open_video
from support import pictures


def dark_frames(spot_in, count=20):
    """Only one frame has anything in it, and that is one pixel."""
    frames = np.zeros((count, 240, 320, 3), np.uint8)
    frames[spot_in, 120, 160] = 255
    return frames


def write_folder(folder, spot_in, suffix="bmp"):
    folder.mkdir()
    for number, frame in enumerate(dark_frames(spot_in)):
        Image.fromarray(frame).save(folder / f"{number:04}.{suffix}", compress_level=0)
    return folder


@pytest.mark.parametrize("suffix", ["bmp", "tif", "png"])
def test_folders_with_equal_names_and_sizes_differ_by_one_pixel(tmp_path, suffix):
    first, second = (write_folder(tmp_path / f"run{spot}", spot, suffix) for spot in (1, 2))
    assert fingerprint(second) != fingerprint(first) == fingerprint(shutil.copytree(first, tmp_path / "copy"))


def test_folders_too_large_to_read_whole_share_no_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(image_folder, "_WHOLE_IMAGE_BYTES", 1_000_000)
    first, second = (write_folder(tmp_path / f"run{spot}", spot) for spot in (1, 2))
    assert open_images(second).pixels_key() != open_images(first).pixels_key() == open_images(first).pixels_key()


def test_uncompressed_videos_with_one_fingerprint_share_no_cache(tmp_path):
    paths = [pictures.write(tmp_path / f"{spot}.avi", dark_frames(spot), codec="rawvideo") for spot in (1, 4)]
    assert fingerprint(paths[0]) == fingerprint(paths[1])
    assert open_video(paths[0]).pixels_key() != open_video(paths[1]).pixels_key()


def test_each_folder_gets_its_own_detections(tmp_path):
    def detector(frames):
        return [[[150, 110, 170, 130]] * bool(frame.any()) for frame in frames]

    detector.cache_key = "1"
    for spot in (1, 2):
        with cropdeck.open(write_folder(tmp_path / f"run{spot}", spot)) as project:
            project.detect(detector)
            assert project.boxes["frame"].tolist() == [spot]


def test_a_project_with_the_short_fingerprint_finds_its_folder_and_follows_it(tmp_path, monkeypatch):
    folder, path = write_folder(tmp_path / "frames", 1), tmp_path / "old.cropdeck"
    box = pd.DataFrame({"frame": [1], "x1": 150, "y1": 110, "x2": 170, "y2": 130})
    with monkeypatch.context() as as_before:
        as_before.setattr(image_folder, "_uncompressed", lambda listing: [])
        with cropdeck.open(folder, box, project=path) as project:
            recorded = project.catalog.entry(0).fingerprint
    assert recorded != fingerprint(folder)
    with cropdeck.open(path) as project:
        assert project.export(tmp_path / "out", resizer="simd").crops == 1
        project.relink(0, folder := folder.rename(tmp_path / "moved"))
        assert project.catalog.problem(0) is None
    with cropdeck.open(folder.rename(tmp_path / "moved again"), project=path) as project:
        assert (len(project.videos), project.catalog.problem(0), len(project.boxes)) == (1, None, 1)
