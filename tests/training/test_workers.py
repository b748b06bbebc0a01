"""Batches from the engine's workers, and in shards."""

import functools
import gc
import os
import shutil
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import cropdeck
from cropdeck import CropdeckError
from cropdeck.engine.capacity import Machine
from cropdeck.project.saved.settings import save_settings
from cropdeck.training import loader, worker_stream
from support import footage, numbered
from support.batches import TAGS, damage_mjpeg, pixels, shown, tagged

SHUFFLE = {"shuffle": True, "shuffle_buffer": 20, "batch_size": 7}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and signals")


@pytest.fixture
def tags(tmp_path):
    with tagged(tmp_path) as project:
        yield project


def all_tagged(folder, paths, patches=()):
    """Class 0 is the tag on every frame, and class 1 the patch of colour on the frames in `patches`."""
    rows = [(frame, 1, 0, *numbered.tag_box(frame)) for frame in range(numbered.FRAMES)]
    rows += [(frame, 2, 1, 4, 4, 28, 28) for frame in patches]
    boxes = pd.DataFrame(rows, columns=["frame", "track", "class_id", "x1", "y1", "x2", "y2"])
    for path in paths:
        shutil.copy(path, folder)
    return cropdeck.open(folder, pd.concat([boxes.assign(video=path.name) for path in paths], ignore_index=True))


def assert_same(batches, expected):
    for batch, other in zip(batches, expected, strict=True):
        np.testing.assert_array_equal(pixels(batch), pixels(other))
        np.testing.assert_array_equal(batch.labels, other.labels)
        pd.testing.assert_frame_equal(batch.rows, other.rows)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        gc.collect()
        time.sleep(0.05)
    return condition()


def is_over(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def children():
    return set(psutil.Process().children(recursive=True))


def shared_bytes():
    total = 0
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            total = max(total, link.stat().st_blocks * 512 * ("cropdeck-crops" in str(link.readlink())))
    return total


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("settings", "can_share"),
    [
        (SHUFFLE | {"clip_length": 2, "drop_last": True, "mean": 0.4, "channels_first": True}, True),
        ({"clip_length": 6, "clip_stride": 4, "batch_size": 5}, False),
    ],
)
def test_workers_give_the_same_batches_as_threads(tmp_path, monkeypatch, device, settings, can_share):
    monkeypatch.setattr(worker_stream, "_CAN_SHARE", can_share and worker_stream._CAN_SHARE)
    # Small pieces split the keyframe groups, and every slot is used again.
    monkeypatch.setattr(worker_stream, "_MAX_PIECE_BYTES", 33 * 40 * 3 * 24)
    monkeypatch.setattr(loader, "_ROWS_AT_ONCE", 30)
    settings = settings | {"size": "33x40", "fit": "letterbox", "device": device}
    with all_tagged(tmp_path, [footage.numbered("h264.mp4"), footage.numbered("mjpeg.avi")]) as project:
        in_workers, in_threads = project.crops(workers=2, **settings), project.crops(**settings)
    assert "in 2 workers" in repr(in_workers)
    assert "in this process" in repr(in_threads)
    assert_same(list(in_workers), in_threads)


@on_linux
def test_workers_outlast_passes_and_a_crash_but_not_the_crops(tags, monkeypatch):
    monkeypatch.setattr(worker_stream, "_MAX_PIECE_BYTES", 96 * 32 * 3 * 4)
    monkeypatch.setattr(loader, "_ROWS_AT_ONCE", 1)
    others, crops = children(), tags.crops(workers=2, batch_size=4, **TAGS)
    peak = max(shared_bytes() for _ in crops)
    started = children() - others
    assert 0 < peak < 96 * 32 * 3 * 40
    for _ in crops:
        break
    assert eventually(lambda: not shared_bytes())
    assert [shown(pair) for pair in zip(crops, crops, strict=True)][-1] == [116, 117, 118, 119] * 2
    assert started == children() - others != set()

    for process in started:
        process.kill()
    with pytest.warns(UserWarning, match="were done again .* a worker died"):
        assert shown(crops) == list(range(120))
    del crops
    assert eventually(lambda: all(map(is_over, children() - others)))


@on_linux
def test_ctrl_c_ends_the_wait_for_workers(tags, monkeypatch):
    monkeypatch.setattr("cropdeck.engine.workers.pool.Pool._drive", lambda *runner: None)
    monkeypatch.setattr(worker_stream, "wait", lambda *waiting: (wait(*waiting), interrupt())[0])
    interrupt = functools.cache(lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    with pytest.raises(KeyboardInterrupt):
        list(tags.crops(workers=2))
    signal.signal(signal.SIGINT, usual)


def test_work_goes_on_with_a_warning_if_no_worker_can_start(tags, monkeypatch):
    monkeypatch.setattr(sys, "executable", os.devnull)
    with pytest.warns(UserWarning, match="done in one process, because a worker could not start"):
        assert shown(tags.crops(workers=2, **TAGS)) == list(range(120))


@pytest.mark.parametrize("shuffle", [False, True])
def test_shards_have_equal_lengths_and_cover_each_epoch(tags, shuffle):
    settings = {"batch_size": 6, "num_shards": 3, "every_nth": 6, **TAGS} | (SHUFFLE if shuffle else {})
    shards = [tags.crops(shard_id=shard, **settings) for shard in range(3)]
    epochs = [[list(shard) for shard in shards] for _ in range(1 + shuffle)]
    for batches in epochs:
        frames = list(map(shown, batches))
        assert {*map(len, batches)} == {len(shards[0])}
        assert {*map(len, frames)} == {7}
        assert sorted(frame for of_shard in frames for frame in set(of_shard)) == list(range(0, 120, 6))
    assert (set(shown(epochs[0][0])) != set(shown(epochs[-1][0]))) == shuffle


def test_a_damaged_frame_shortens_no_shard_and_a_lost_video_is_an_error(tmp_path):
    damaged = damage_mjpeg(tmp_path)
    with tagged(tmp_path, "mjpeg.avi") as project:
        shard = {"shard_id": damaged // 60, "num_shards": 2, **TAGS}
        in_workers, in_threads = project.crops(workers=2, **shard), project.crops(**shard)
    sound = [frame for frame in range(120) if frame // 60 == damaged // 60 and frame != damaged]
    for crops in in_workers, in_threads:
        with pytest.warns(UserWarning, match=f"left out 1 crop .* frame {damaged}"):
            assert shown(crops) == [*sound, sound[0]]
    (tmp_path / "mjpeg.avi").unlink()
    with pytest.raises(CropdeckError, match=r"mjpeg\.avi"):
        list(in_workers)


@pytest.mark.parametrize(
    ("machine", "settings", "count"),
    [
        ((16, 100e9, ()), {}, 8),
        ((16, 100e9, ()), {"num_shards": 4}, 2),
        ((16, 100e9, ()), {"workers": 1}, 0),
        ((2, 100e9, ()), {}, 0),
        ((16, 100e9, (80e9,)), {}, 8),
        ((16, 100e9, (8e9,)), {}, 0),
        ((16, 8e9, ()), {"size": 4096}, 0),
    ],
)
def test_a_long_job_takes_the_workers_that_leave_room_for_the_model(tags, monkeypatch, machine, settings, count):
    cores, free_bytes, gpu_free_bytes = machine
    here = Machine(cores=cores, free_bytes=free_bytes, gpu_free_bytes=gpu_free_bytes)
    started = []
    monkeypatch.setattr(Machine, "here", lambda gpu_count: here)
    monkeypatch.setattr(worker_stream, "useful_workers", lambda workload: 100)
    monkeypatch.setattr("cropdeck.engine.workers.pool.Pool._drive", lambda *runner: started.append(runner))
    tags.crops(**settings)
    assert eventually(lambda: len(started) == count)


def test_a_buffer_that_cannot_fit_is_refused(tags, monkeypatch):
    monkeypatch.setattr("cropdeck.engine.capacity.free_memory", lambda: 1e8)
    with pytest.raises(CropdeckError, match=r"0\.4 GB of memory, and 0\.1 GB is free\. Lower shuffle_buffer"):
        tags.crops(workers=2, size=1000, shuffle=True)


def test_the_pages_decoder_and_workers_are_not_taken(tags):
    save_settings(tags.store, {"decoder": "gpu", "workers": 4})
    assert "decoded by FFmpeg on the CPU in this process" in repr(tags.crops())


@pytest.mark.gpu
def test_numbered_videos_give_every_crop_right_from_nvdec(tmp_path):
    settings = {"size": "96x32", "fit": "stretch", "pad": 0, "device": "gpu", "shuffle": True, "shuffle_buffer": 256}
    with all_tagged(tmp_path, numbered.VIDEOS, patches=(0, 60, 119)) as project:
        with pytest.warns(UserWarning, match="NVDEC is not used for") as said:
            crops = project.crops(decoder="gpu", workers=4, **settings)
        on_cpu = project.crops(**settings)
    assert len(said) == 5
    assert "decoded by NVDEC on the GPU in 4 workers" in repr(crops)
    count = 0
    with warnings.catch_warnings(action="error"):  # A retry on the CPU would warn.
        for batch, expected in zip(crops, on_cpu, strict=True):
            pd.testing.assert_frame_equal(batch.rows, expected.rows)
            difference = np.abs(pixels(batch).astype(int) - pixels(expected))
            assert difference.max() <= 4
            count += len(batch.rows)
            for crop, row in zip(pixels(batch), batch.rows.itertuples(), strict=True):
                if row.class_id == 0:
                    assert numbered.read_tag(crop) == row.frame, row.video
                else:
                    assert np.abs(crop.mean(axis=(0, 1)) - numbered.PATCH_RGB).max() <= 5, row.video
    assert count == 123 * len(numbered.VIDEOS)
