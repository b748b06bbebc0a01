import json
import pickle
import shutil
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from cropdeck.boxes.table import corners_of
from cropdeck.crop import encode_image, make_cropper, plan_windows
from cropdeck.engine import task
from cropdeck.engine.runner import run_tasks
from cropdeck.errors import CropdeckError
from cropdeck.export.tasks import sample_tasks, workload
from cropdeck.plan.frames import plan_export
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.settings import ExportSettings
from cropdeck.video import open_video
from support import numbered

REPOSITORY = Path(__file__).parents[2]
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=[pytest.mark.dali, pytest.mark.gpu])])


def manifest(out):
    return pd.read_csv(out / "manifest.csv")


def shown_numbers(out):
    images = (np.fromfile(out / path, np.uint8) for path in manifest(out)["path"])
    return [numbered.read_tag(cv2.imdecode(image, cv2.IMREAD_COLOR)) for image in images]


@devices
@pytest.mark.parametrize("path", numbered.VIDEOS, ids=lambda path: path.name)
def test_every_numbered_video_gives_every_right_crop(export, tags, out, path, device):
    report = export(tags(), videos={0: open_video(path)}, device=device)
    assert shown_numbers(out) == manifest(out)["frame"].tolist() == list(range(120))
    assert (report.crops, report.warnings, report.cancelled) == (120, [], False)
    assert report.cropper.endswith("on the CPU") == (device == "cpu")


@pytest.mark.dali
@pytest.mark.gpu
def test_the_command_line_exports_the_whole_sample_on_a_gpu(sample, out):
    command = ["export", sample / "walkers.mp4", "--labels", sample / "labels", "--out", out, "--device", "gpu"]
    subprocess.run([sys.executable, REPOSITORY / "app.py", *command], check=True)
    assert len(manifest(out)) == 907
    assert {out / path for path in manifest(out)["path"]} == set(out.glob("*/*"))


@devices
def test_a_file_holds_the_bytes_of_its_preview(export, tags, video, out, device):
    boxes, settings = tags(), ExportSettings(device=device, size="64x48")
    export(boxes, **settings.plain())
    with video.reader() as reader:
        frame = next(iter(reader.read_many([70]))).rgb()
    windows = plan_windows(corners_of(boxes)[[70]], (video.width, video.height), settings)
    (crop,) = make_cropper(device).crop([frame], windows)
    assert (out / manifest(out)["path"][70]).read_bytes() == encode_image(crop, "jpg", 95)


def test_the_manifest_says_where_each_crop_came_from(export, tags, video, out):
    boxes = tags(
        [30, 0, 5],
        xyxy=[(136, 0, 232.25, 360), (544, 82, 700, 114), (0, 0, 9, 9)],
        class_id=[0, -1, 0],
        track=[7, -1, 7],
        confidence=[0.5, np.nan, 1],
        origin=[1, 2, 0],
        rejected=[False, False, True],
    ).set_axis([41, 42, 43])
    report = export(boxes, names={0: "a,b"})
    name, stem, time_s = video.path.name, video.path.stem, round(float(video.times_s[30]), 6)
    assert (out / "manifest.csv").read_text().splitlines() == [
        "frame,track,class_id,class_name,confidence,x1,y1,x2,y2,path,video,time_s,origin,split,"
        "crop_x,crop_y,crop_w,crop_h,crop_pos_x,crop_pos_y,image,video_label,identity,box",
        f"0,,,,,544,82,700,114,unlabelled/{stem}_000000_42.png,{name},0,drawn,,544,82,96,32,1,0.25,,,,42",
        f'30,7,0,"a,b",0.5,136,0,232.25,360,"a,b/{stem}_000030_41.png",{name},{time_s:.7g},edited,,136,0,96,360,0.25,0,,,1,41',
    ]
    assert report.crops_by_class == {"a,b": 1, "unlabelled": 1}
    assert report.lines()[0].startswith(f"Wrote 2 crops and manifest.csv to {out}")


def test_videos_of_one_name_and_different_sizes_share_an_export(export, tags, video, out, tmp_path):
    odd = video.path.with_name("odd_size.webm")
    videos = {}
    for key, source in [(5, video.path), (2, odd)]:
        (tmp_path / f"camera{key}").mkdir()
        videos[key] = open_video(Path(shutil.copy(source, tmp_path / f"camera{key}" / "clip.mp4")))
    export(tags([9, 9, 3, 100]).assign(video=[5, 2, 5, 2]), videos=videos)
    assert shown_numbers(out) == [9, 100, 3, 9]
    assert manifest(out)["video"].tolist() == ["camera2/clip.mp4"] * 2 + ["camera5/clip.mp4"] * 2


def test_tasks_hold_whole_keyframe_groups_and_run_alone_in_any_order(tags, video, out, monkeypatch):
    monkeypatch.setattr(task, "CROPS_PER_TASK", 5)
    settings, samples = ExportSettings(size="native", pad=0, device="cpu"), np.arange(120)
    plan = plan_export(ExportInput(tags(), {0: video}, {0: "tag"}), settings)
    tasks = pickle.loads(pickle.dumps(list(sample_tasks(plan, samples, out, 0))))
    assert len(tasks) > 1
    assert {one.frames[0] for one in tasks} <= set(video.seek_points)
    (out / "tag").mkdir(parents=True)
    assert all(result.done for result in run_tasks(reversed(tasks), workload(plan, samples), settings))
    assert [numbered.read_tag(cv2.imread(str(out / path))) for path in plan.paths(samples)] == list(range(120))


def test_boxes_without_pixels_are_reported_by_frame(export, tags, out):
    boxes = tags([1, 2, 120, 121, 122, 500])
    boxes.loc[1, ["x1", "x2"]] = 640, 700
    outside_video, outside_picture = export(boxes).warnings
    assert outside_video.endswith("left out 4 boxes outside its 120 frames (frames 120 to 122, 500).")
    assert outside_picture.endswith("left out 1 box with no pixel in the picture (frame 2).")
    assert shown_numbers(out) == [1]


@pytest.fixture
def damaged(tmp_path):
    """Videos of which frame 50 cannot be decoded."""
    source = numbered.FIXTURES / "numbered/mjpeg.avi"
    data = bytearray(source.read_bytes())
    start = -1
    for _ in range(51):
        start = data.index(b"\xff\xd8\xff", start + 1)
    stop = data.index(b"\xff\xd9", start)
    data[start:stop] = bytes(stop - start)
    (tmp_path / source.name).write_bytes(data)
    return {0: open_video(tmp_path / source.name)}


@pytest.mark.parametrize(
    "changes", [{"layout": "webdataset", "shard_size": 7}, {"layout": "yolo"}, {"clip_length": 2, "clip_format": "npy"}]
)
def test_what_was_drafted_for_a_lost_sample_is_taken_back(export, tags, out, damaged, changes):
    report = export(tags(track=1), videos=damaged, **changes)
    rows = manifest(out)
    assert rows["frame"].tolist() == [frame for frame in range(0, 120, changes.get("clip_length", 1)) if frame != 50]
    if "clip_length" in changes:
        assert pd.read_csv(out / "clip_frames.csv")["frame"].tolist() == [*range(50), *range(52, 120)]
    elif changes["layout"] == "yolo":
        assert len(list(out.glob("labels/*/*"))) == report.crops == 119
    else:
        assert len(list(out.glob("*.tar"))) == 17
        for row in rows.itertuples():
            with tarfile.open(out / row.path) as tar:
                facts = json.load(tar.extractfile(f"{row.key}.json"))
            assert (facts["frame"], facts["path"]) == (row.frame, row.path)


def test_unreadable_frames_are_reported_and_the_rest_is_right(export, tags, out, damaged):
    report = export(tags(), videos=damaged)
    assert report.warnings == ["mjpeg.avi: left out 1 box where the video cannot be decoded (frame 50)."]
    assert shown_numbers(out) == manifest(out)["frame"].tolist() == [*range(50), *range(51, 120)]


@pytest.mark.parametrize("frames", [[], [500]])
def test_nothing_to_export_is_refused_and_keeps_the_last_export(export, tags, out, frames):
    export(tags([4]))
    with pytest.raises(CropdeckError, match="nothing to export"):
        export(tags(frames))
    assert shown_numbers(out) == [4]


def test_a_video_that_has_gone_is_named_and_keeps_the_last_export(export, tags, video, out, tmp_path):
    copy = open_video(Path(shutil.copy(video.path, tmp_path / "gone.mp4")))
    export(tags([4]), videos={0: copy})
    copy.path.unlink()
    with pytest.raises(CropdeckError, match=r"gone\.mp4"):
        export(tags([5]), videos={0: copy})
    assert shown_numbers(out) == [4]


def test_progress_rises_to_the_total_and_the_manifest_comes_last(export, tags, out):
    seen = []

    def watch(progress):
        assert not (out / "manifest.csv").exists()
        seen.append(progress)

    export(tags([7] * 150), progress=watch)
    assert [(step.done, step.total) for step in seen] == [(0, 150), (64, 150), (128, 150), (150, 150)]
    assert seen[0].seconds_left is None
    assert seen[1].seconds_left > seen[-1].seconds_left == 0


def test_a_cancelled_export_has_no_manifest_and_the_next_replaces_it(export, tags, out):
    export(tags([3]))
    cancel = threading.Event()
    report = export(tags(), cancel=cancel, progress=lambda progress: progress.done and cancel.set())
    assert report.cancelled
    assert 0 < report.crops == len(list(out.glob("tag/*"))) < 120
    assert report.lines()[0].startswith("Cancelled")
    assert not (out / "manifest.csv").exists()
    assert export(tags([100])).warnings == []
    assert len(list(out.glob("tag/*"))) == 1
