"""Images, tar members and failing videos in one export, and what the manifest says of each."""

import csv
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from cropdeck.plan.inputs import VideoDetails
from cropdeck.video import open_images, open_video
from support import numbered
from support.footage import encode


def rows(out):
    with (out / "manifest.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def shown_numbers(out):
    return [numbered.read_tag(cv2.imread(str(out / row["path"]))) for row in rows(out)]


def test_each_image_is_cut_by_its_own_size_and_rotation(export, tags, out, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(numbered.draw(0, 200, 100)).save(folder / "0.png")
    Image.fromarray(np.rot90(numbered.draw(1, 300, 500))).save(folder / "1.jpg", exif=exif)
    (folder / "2.jpg").write_text("Not found")
    boxes = tags([0, 1, 2, 0, 1])
    boxes.loc[[3, 4], ["x1", "y1", "x2", "y2"]] = 250, 450, 400, 600
    report = export(boxes, videos={0: open_images(folder)})
    assert shown_numbers(out) == [0, 1, None]
    assert [(row["video"], row["image"], row["crop_w"], row["crop_h"]) for row in rows(out)] == [
        ("photos", "0.png", "96", "32"),
        ("photos", "1.jpg", "96", "32"),
        ("photos", "1.jpg", "50", "50"),
    ]
    assert report.warnings == [
        "photos: left out 1 box with no pixel in the picture (frame 0).",
        "photos: left out 1 box where the video cannot be decoded (frame 2).",
    ]


def test_names_labels_and_metadata_stay_text_and_take_no_fixed_column(export, tags, video, out):
    metadata = {"frame": 7, "video_label": "=1+1", "=cmd": None, "tags": ["é", 2], "tiny": -1e-05, "odd": "\ud800,\n"}
    details = {
        0: VideoDetails("@a/clip.mp4", "+cat", metadata),
        1: VideoDetails("b/clip.mp4", None, {"meta_frame": True}),
    }
    export(tags([5, 5]).assign(video=[0, 1]), videos={0: video, 1: video}, details=details)
    first, second = rows(out)
    assert (first["frame"], first["video"], second["video"]) == ("5", "'@a/clip.mp4", "b/clip.mp4")
    assert list(first.items())[-10:-1] == [
        ("video_label", "'+cat"),
        ("meta_frame", "7"),
        ("meta_video_label", "'=1+1"),
        ("meta_=cmd", ""),
        ("meta_tags", '["é", 2]'),
        ("meta_tiny", "-0.00001"),
        ("meta_odd", "\\ud800,\n"),
        ("meta_meta_frame", ""),
        ("identity", ""),
    ]
    assert list(second.values())[-10:-1] == [""] * 7 + ["true", ""]
    assert first["path"] != second["path"]


@pytest.mark.parametrize("is_under_way", [False, True])
def test_a_video_that_goes_is_skipped_and_the_rest_go_on(export, tags, video, out, tmp_path, is_under_way):
    gone = open_video(Path(shutil.copy(video.path, tmp_path / "gone.mp4")))
    if not is_under_way:
        gone.path.unlink()
    seen = []
    report = export(
        tags([1, 2, 3, 4]).assign(video=[0, 1, 1, 2]),
        videos={0: video, 1: gone, 2: video},
        details={1: VideoDetails("gone.mp4")},
        warnings=["lost.mp4 is missing."],
        progress=lambda progress: (gone.path.unlink(missing_ok=True), seen.append(progress)),
    )
    assert (shown_numbers(out), report.cancelled, seen[-1].done) == ([1, 4], False, seen[-1].total)
    assert report.warnings == [
        "lost.mp4 is missing.",
        f"gone.mp4: skipped, with 2 boxes. {gone.path} does not exist. Check the path.",
    ]


def test_a_video_whose_colours_cannot_be_converted_is_skipped(export, tags, video, out, tmp_path):
    odd = encode(tmp_path / "odd.mp4", "libx264", "yuv420p", frames=2, options={"x264-params": "colormatrix=ICtCp"})
    report = export(tags([1, 2]).assign(video=[0, 1]), videos={0: open_video(odd), 1: video})
    assert shown_numbers(out) == [2]
    assert "odd.mp4: skipped, with 1 box. Frame 1 has colours" in report.warnings[0]
