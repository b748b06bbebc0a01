import subprocess
import sys
import threading
import time

import cv2
import numpy as np
import pandas as pd
import pytest

from cropdeck import CropdeckError
from cropdeck.training import order, stream
from support import numbered
from support.batches import TAGS, damage_mjpeg, pixels, shown, tagged

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
# Bars of odd widths, beside some crops and above others.
LETTERBOX = {"size": "33x64", "fit": "letterbox", "every_nth": 10}


@pytest.fixture(
    params=[pytest.param("dali", marks=pytest.mark.dali), "simd", pytest.param("gpu", marks=pytest.mark.gpu)]
)
def device(request, monkeypatch):
    if request.param == "simd":
        monkeypatch.setattr("cropdeck.crop.select._dali_is_installed", lambda: False)
    return "gpu" if request.param == "gpu" else "cpu"


@pytest.fixture
def tags(tmp_path):
    with tagged(tmp_path) as project:
        yield project


def loader_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("cropdeck-ahead")]


@pytest.mark.filterwarnings("ignore:The val split has no")
def test_batches_are_the_exports_pngs_and_manifest(project, tmp_path, device):
    settings = {**LETTERBOX, "device": device, "split": "60/40", "format": "png"}
    out = project.export(tmp_path / "dataset", **settings).out
    manifest = pd.read_csv(out / "manifest.csv")
    files = np.array([cv2.imread(str(out / path), cv2.IMREAD_COLOR_RGB) for path in manifest.path])

    crops = project.crops(batch_size=16, **settings)
    batches = list(crops)  # All are held, so memory that was used again would show.

    assert len(batches) == len(crops) == -(-len(manifest) // 16)
    assert isinstance(batches[0].images, np.ndarray) == (device == "cpu")
    np.testing.assert_array_equal(np.concatenate([*map(pixels, batches)]), files)
    rows = pd.concat(batch.rows for batch in batches)
    assert list(rows) == list(manifest)
    for column in ("path", "split", "frame", "crop_x", "crop_h"):
        assert rows[column].tolist() == manifest[column].tolist()
    assert [crops.label_names[label] for batch in batches for label in batch.labels] == rows.class_name.tolist()

    val = list(project.crops(subset="val", shuffle=True, mean=MEAN, std=STD, channels_first=True, **settings))
    places = pd.Index(manifest.path).get_indexer(pd.concat(batch.rows for batch in val).path)
    images = np.concatenate([*map(pixels, val)])
    assert sorted(places) == manifest.index[manifest.split == "val"].tolist()
    assert images.dtype == np.float32
    np.testing.assert_allclose(images, ((files[places] / 255 - MEAN) / STD).transpose(0, 3, 1, 2), atol=1e-5)


@pytest.mark.parametrize("shuffle", [False, True])
def test_clips_are_the_exports(tags, tmp_path, device, shuffle):
    settings = {"clip_length": 6, "clip_stride": 5, "clip_format": "npy", "size": 41, "fit": "letterbox"}
    out = tags.export(tmp_path / "dataset", device=device, **settings).out
    batches = list(tags.crops(batch_size=4, shuffle=shuffle, channels_first=True, device=device, **settings))

    paths = [path for batch in batches for path in batch.rows.path]
    clips = np.concatenate([*map(pixels, batches)])
    assert (sorted(paths) if shuffle else paths) == pd.read_csv(out / "manifest.csv").path.tolist()
    assert (clips.shape, clips.dtype) == ((23, 6, 3, 41, 41), np.uint8)
    np.testing.assert_array_equal(clips.transpose(0, 1, 3, 4, 2), [np.load(out / path) for path in paths])


@pytest.mark.parametrize("name", ["h264.mp4", "mjpeg.avi"])
def test_a_shuffle_gives_each_crop_once_in_an_order_set_by_seed_and_epoch(tmp_path, monkeypatch, name):
    with tagged(tmp_path, name) as project:
        crops = project.crops(batch_size=7, shuffle=True, shuffle_buffer=20, **TAGS)
        other_seed = project.crops(batch_size=7, shuffle=True, shuffle_buffer=20, shuffle_seed=1, **TAGS)
    batches = list(crops)
    first, second = shown(batches), shown(crops)

    assert first == [frame for batch in batches for frame in batch.rows.frame]
    assert sorted(first) == sorted(second) == list(range(120))
    assert np.ptp(first[:20]) > 60  # The first pool already draws on the whole video.
    assert second != first != shown(other_seed)
    monkeypatch.setattr(stream, "_ROWS_AT_ONCE", 3)
    crops.epoch = 1
    assert shown(crops) == second


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("goal", "more"), [("re-identification", {}), ("clips", {"subject": "longest", "split": None})]
)
def test_a_goals_own_layout_and_subject_give_batches(project, tmp_path, goal, more):
    for track in project.boxes["track"].value_counts().index[:4].tolist():  # A query needs a second pass.
        project.edit.same_object([(0, track), (0, project.edit.split(track, 30))])
    project.set_goal(goal)
    settings = {"size": 16, "max_per_track": 2, "group_look_alikes": False, **more}
    labels = np.concatenate([batch.labels for batch in project.crops(**settings)])
    assert len(labels) == project.export(tmp_path / "out", **settings).crops


@pytest.mark.filterwarnings("ignore:The split is")
def test_the_exports_warnings_reach_the_caller(tags):
    with pytest.warns(UserWarning, match="val split"):
        tags.crops(split="80/20")


def test_drop_last_and_later_edits(tags):
    crops = tags.crops(batch_size=50, drop_last=True, **TAGS)
    tags.edit.reject(tags.boxes.index)
    assert len(crops) == 2
    assert shown(crops) == list(range(100))


@pytest.mark.parametrize("shuffle", [False, True])
def test_it_works_ahead_but_not_far_and_stops_with_the_loop(tags, monkeypatch, shuffle):
    made, sample = [], stream.Sample
    monkeypatch.setattr(stream, "_ROWS_AT_ONCE", 1)
    monkeypatch.setattr(stream, "Sample", lambda *parts: made.append(1) or sample(*parts))
    for _ in tags.crops(batch_size=4, shuffle=shuffle, shuffle_buffer=8, **TAGS):
        deadline = time.monotonic() + 30
        while len(made) < 12 and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.2)
        break
    assert 12 <= len(made) <= 3 * 4 + 2 * 8 + 2 * order.LANES
    assert not loader_threads()


def test_python_exits_cleanly_in_the_middle_of_a_pass(tags):
    crops = "cropdeck.open(sys.argv[1]).crops(batch_size=2, shuffle=True, shuffle_buffer=4)"
    script = f"import cropdeck, sys; unfinished = iter({crops}); next(unfinished)"
    tags.close()
    ended = subprocess.run([sys.executable, "-c", script, tags.path], capture_output=True, text=True, timeout=100)
    assert (ended.returncode, "Traceback" in ended.stderr) == (0, False), ended.stderr


def test_a_damaged_frame_is_a_warning_and_a_lost_video_an_error(tmp_path):
    damaged = damage_mjpeg(tmp_path)
    with tagged(tmp_path, "mjpeg.avi") as project:
        crops = project.crops(**TAGS)

    with pytest.warns(UserWarning, match=f"left out 1 crop .* frame {damaged}"):
        assert shown(crops) == [frame for frame in range(120) if frame != damaged]
    (tmp_path / "mjpeg.avi").unlink()
    with pytest.raises(CropdeckError, match=r"mjpeg\.avi"):
        list(crops)
    assert not loader_threads()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batch_size": 0}, "batch_size cannot be 0"),
        ({"batchsize": 4}, "Did you mean batch_size"),
        ({"subset": "val"}, "without a split"),
        ({"subset": "test", "split": "80/20"}, "test split is empty"),
        ({"size": "native"}, "one size"),
        ({"mean": (123.7, 116.3, 103.5)}, "1 stands for the level 255"),
        ({"std": 0}, "above 0"),
        ({"shard_id": 2, "num_shards": 2}, "below num_shards, which is 2"),
        ({"num_shards": 10**6}, "cannot fill 1000000 shards"),
        ({"decoder": "gpu", "device": "cpu"}, "decoder cannot be gpu"),
        ({"mean": (0.5, 0.5)}, "one number or three"),
    ],
)
def test_bad_settings_are_refused_at_once(project, settings, message):
    with pytest.raises(CropdeckError, match=message):
        project.crops(**settings)


@pytest.mark.gpu
def test_a_cuda_tensor_stays_right_while_queued_work_reads_it(tags):
    import torch

    kept, copies = [], []
    with torch.cuda.stream(torch.cuda.Stream()):
        for number, batch in enumerate(tags.crops(batch_size=4, device="gpu", **TAGS)):
            images = torch.from_dlpack(batch.images)
            assert (images.device.type, images.dtype, images.shape) == ("cuda", torch.uint8, (4, 32, 96, 3))
            torch.cuda._sleep(50_000_000)  # The copy runs long after this loop has let go of the batch.
            copies.append(images.clone())
            if number < 2:
                kept.append(images)
    torch.cuda.synchronize()
    assert [numbered.read_tag(crop) for crop in torch.cat(copies).cpu().numpy()] == list(range(120))
    assert [numbered.read_tag(crop) for crop in torch.cat(kept).cpu().numpy()] == list(range(8))
