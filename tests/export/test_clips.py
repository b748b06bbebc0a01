"""Clips hold the right frames in order, through a steady window."""

import io
import json
import tarfile

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cropdeck.boxes.table import box_table
from cropdeck.engine import task
from cropdeck.errors import CropdeckError
from cropdeck.export import tasks
from cropdeck.plan.clips import clip_window, find_clips
from cropdeck.plan.frames import plan_export
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.settings import ExportSettings
from cropdeck.video import open_images, open_video
from support import numbered
from support.datasets import NAMES, read_with_dali, tracked_tags

# Until frame 54 the tag moves in a straight line, which smoothing must not shift.
STRAIGHT = range(54)


def frames_of(path):
    if path.suffix == ".npy":
        return np.load(path)
    capture, pictures = cv2.VideoCapture(str(path)), []
    while capture.grab():
        pictures.append(capture.retrieve()[1][..., ::-1])
    return pictures


def shown_clips(out):
    paths = pd.read_csv(out / "manifest.csv")["path"]
    return [[numbered.read_tag(picture) for picture in frames_of(out / path)] for path in paths]


@pytest.mark.parametrize("clip_format", ["mp4", "npy"])
def test_clips_show_consecutive_right_indexes(export, tags, out, clip_format):
    export(tags(track=1), clip_length=25, clip_smoothing=0, clip_format=clip_format)
    assert shown_clips(out) == [list(range(start, start + 25)) for start in (0, 25, 50, 75)]


def test_gaps_are_bridged_or_end_a_clip_and_short_tails_are_dropped(export, tags, out):
    boxes = tags([*range(0, 22, 3), *range(25, 30), *range(40, 50)], track=1)
    report = export(boxes, clip_length=8, clip_gap=2)
    assert shown_clips(out) == [list(range(start, start + 8)) for start in (0, 8, 40)]
    assert report.dropped == {"track too short for a clip": 5, "between clips, or after the last": 4}
    assert report.lines()[0].startswith("Wrote 3 clips")
    rows, frames = pd.read_csv(out / "manifest.csv"), pd.read_csv(out / "clip_frames.csv")
    assert rows[["frame", "last_frame"]].to_numpy().tolist() == [[0, 7], [8, 15], [40, 47]]
    assert frames["path"].tolist() == rows["path"].repeat(8).tolist()
    assert frames["origin"][:4].tolist() == ["detected", "interpolated", "interpolated", "detected"]
    assert frames["crop_x"].tolist() == [numbered.tag_box(frame)[0] for frame in frames["frame"]]


def test_a_previewed_window_is_the_exported_clips(export, tags, video, out):
    boxes, changes = tags(range(45, 65), track=1), {"size": 32, "pad": 0.3, "clip_length": 8}
    boxes.loc[3, "x2"] += 40
    export(boxes, **changes)
    for row in pd.read_csv(out / "clip_frames.csv").itertuples():
        window = clip_window(boxes, row.frame, video, ExportSettings(**changes))
        assert [*window.x, *window.y, *window.w, *window.h] == [row.crop_x, row.crop_y, row.crop_w, row.crop_h]
    assert row.frame == 60
    assert clip_window(boxes, 61, video, ExportSettings(**changes)) is None


def test_clips_that_overlap_too_much_for_memory_are_shared_by_several_tasks(export, tags, video, out, monkeypatch):
    monkeypatch.setattr(tasks, "_WAITING_BYTES", 2 * 5 * 96 * 32 * 3)
    boxes, changes = tags(STRAIGHT, track=1), {"clip_length": 5, "clip_stride": 3, "clip_step": 4, "clip_format": "npy"}
    export(boxes, **changes)
    assert shown_clips(out) == [list(range(start, start + 17, 4)) for start in range(0, 38, 3)]
    plan = plan_export(ExportInput(boxes, {0: video}, {}), ExportSettings(size="native", pad=0, **changes))
    assert len(list(tasks.sample_tasks(plan, np.arange(13), out, 0))) == 3


def test_clips_are_the_same_files_however_many_tasks_cut_them(export, tags, video, out, monkeypatch):
    boxes, changes = tags(range(120), track=1), {"clip_length": 7, "clip_stride": 5, "clip_format": "npy"}
    plan = plan_export(ExportInput(boxes, {0: video}, {}), ExportSettings(size="native", pad=0, **changes))
    counts, files = [], []
    for clips_per_task in (1000, 1):
        monkeypatch.setattr(tasks, "_MIN_CLIPS", clips_per_task)
        monkeypatch.setattr(tasks, "CROPS_PER_TASK", 1)
        monkeypatch.setattr(task, "_MIN_FRAMES_PER_TASK", 1000)
        export(boxes, **changes)
        counts.append(len(list(tasks.sample_tasks(plan, np.arange(len(plan.samples)), out, 0))))
        files.append({path: path.read_bytes() for path in out.glob("*/*.npy")})
    assert counts[0] == 1 < counts[1]
    assert len(files[0]) == 23
    assert files[0] == files[1]
    for path, content in files[0].items():
        np.save(saved := io.BytesIO(), np.load(path))
        assert content == saved.getvalue()


@pytest.mark.parametrize("fit", ["expand", "letterbox", "stretch", "window"])
@pytest.mark.parametrize("size", ["native", "64x48"])
def test_the_window_keeps_its_size_and_shakes_less_than_the_box(video, fit, size):
    frames = np.arange(100)
    path = np.column_stack([frames * 6 - 20, frames + 100, frames * 6 + 61, frames + 170])
    shaky = path + np.random.default_rng(0).normal(0, 4, path.shape)
    boxes = box_table(frame=frames, xyxy=shaky, track=1).assign(video=0)
    windows = plan_export(
        ExportInput(boxes, {0: video}, {}), ExportSettings(size=size, fit=fit, clip_length=25)
    ).windows
    for sides in (windows.w, windows.h, windows.out_w, windows.out_h):
        assert not np.ptp(sides.reshape(4, 25), axis=1).any()
    assert not (windows.out_w % 2).any()
    centres = (windows.y + windows.h / 2)[25:75], shaky[25:75, 1::2].mean(axis=1)
    assert np.diff(centres[0], 2).std() < np.diff(centres[1], 2).std() / 4
    assert abs(centres[0] - path[25:75, 1::2].mean(axis=1)).max() < 4


@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(0, 1), st.integers(0, 25)), min_size=1, max_size=50),
    *(st.integers(low, 4) for low in (2, 1, 1, 0)),
)
def test_clips_follow_the_stated_rule(rows, length, stride, step, gap):
    expected = []
    for owner in {row[:2] for row in rows}:
        frames = np.unique([row[2] for row in rows if row[:2] == owner])
        for piece in np.split(frames, np.flatnonzero(np.diff(frames) - 1 > gap) + 1):
            for start in range(piece[0], piece[-1] - (length - 1) * step + 1, stride):
                expected.append([[*owner, start + at * step] for at in range(length)])
    videos, tracks, frames = zip(*rows, strict=True)
    boxes = box_table(frame=frames, track=tracks, xyxy=[(0, 0, 9, 9)] * len(rows)).assign(video=videos)
    crops = find_clips(boxes, length, ExportSettings(clip_stride=stride, clip_step=step, clip_gap=gap)).crops
    assert sorted(crops[["video", "track", "frame"]].to_numpy().reshape(-1, length, 3).tolist()) == sorted(expected)


def test_a_clip_takes_its_commonest_class_and_the_rules_count_clips(export, tags, out):
    boxes = tags(range(20), track=1, class_id=[1, 0, 0, 0, 1] + [0, 1, 1, 1, 1] * 3)
    report = export(boxes, names=NAMES, clip_length=5, max_per_class=1)
    assert report.dropped == {"over 1 a class (clips)": 2}
    assert (out / "clips.txt").read_text() == "tag_one/h264_000000_0.mp4 1\nother/h264_000010_10.mp4 0\n"
    assert (out / "labels.txt").read_text() == "other\ntag_one\n"


def test_an_mp4_keeps_its_colours_and_its_pace(export, video, out):
    boxes = box_table(frame=range(9), xyxy=[(0, 0, 27, 27)] * 9, track=0, class_id=0).assign(video=0)
    export(boxes, clip_length=3, clip_step=2)
    (path,) = out.glob("tag/*")
    assert abs(np.median(frames_of(path), axis=(0, 1, 2)) - numbered.PATCH_RGB).max() <= 5
    assert (open_video(path).fps, open_video(path).width) == (pytest.approx(video.fps / 2), 28)


def test_a_shard_holds_clips_with_the_facts_of_each_frame(export, tags, out):
    export(tags(range(6), track=1), clip_length=5, clip_format="npy", layout="webdataset")
    with tarfile.open(out / "shard-000000.tar") as tar:
        clip = np.load(io.BytesIO(tar.extractfile("h264_000000_0.npy").read()))
        facts = json.load(tar.extractfile("h264_000000_0.json"))
    assert (clip.shape, clip.dtype) == ((5, 32, 96, 3), np.uint8)
    assert [numbered.read_tag(one) for one in clip] == [row["frame"] for row in facts["frames"]] == [0, 1, 2, 3, 4]


def test_a_clip_with_an_unreadable_frame_is_left_out_whole(export, tags, out, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for frame in range(6):
        Image.fromarray(numbered.draw(frame)).save(folder / f"{frame}.jpg", quality=95)
    (folder / "4.jpg").write_bytes((folder / "4.jpg").read_bytes()[:700])
    report = export(tags(range(6), track=1), videos={0: open_images(folder)}, clip_length=3)
    assert shown_clips(out) == [[0, 1, 2]]
    assert "left out 1 clip with a frame that cannot be decoded (the first starts on frame 3)" in report.warnings[0]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"size": "65x64"}, "even width and height"),
        ({"clip_length": 200}, "No track lasts for a whole clip"),
        ({"every_nth": 2}, "clip stride"),
        ({"size": 4096, "clip_length": 100}, "One clip would take 5.0 GB"),
    ],
)
def test_clips_that_cannot_be_made_are_refused_at_once(export, tags, out, changes, said):
    with pytest.raises(CropdeckError, match=said):
        export(tags(track=1), **{"clip_length": 5, **changes})
    assert not out.exists()


@pytest.mark.dali
@pytest.mark.gpu
def test_dalis_video_reader_takes_the_list(export, out, monkeypatch):
    from nvidia.dali import fn

    export(tracked_tags(range(50), 25), names=NAMES, clip_length=12, size="192x64")
    monkeypatch.chdir(out)
    read = read_with_dali(
        lambda: fn.readers.video(device="gpu", file_list="clips.txt", sequence_length=12, name="reader"), device_id=0
    )
    found = sorted(([numbered.read_tag(picture) for picture in clip], label.item()) for clip, label in read)
    assert found == [(list(range(start, start + 12)), int(start < 25)) for start in (0, 12, 25, 37)]
