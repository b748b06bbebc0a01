"""Analysing a project's boxes, and the cache that keeps the vectors."""

import shutil
import signal
import subprocess
import sys
import threading

import cv2
import numpy as np
import pandas as pd
import pytest

import cropdeck
from cropdeck._util.progress import watching
from cropdeck.analysis import describe
from cropdeck.analysis.descriptor import Colours
from cropdeck.engine import task
from cropdeck.engine.settings import EngineSettings
from cropdeck.errors import CancelledError
from cropdeck.project.appearance import embeddings as appearance
from cropdeck.project.appearance.embeddings import analyze, cached_embeddings, is_analyzed, unembedded_share
from cropdeck.project.storage import cache
from support.footage import encode
from support.numbered import FRAMES, HEIGHT, WIDTH, tag_box

ANALYSE = """
import os, signal, sys
import cropdeck
from cropdeck._util.progress import watching
from cropdeck.engine import task
from cropdeck.project.appearance.embeddings import analyze

task.CROPS_PER_TASK = 1
def progress(now):
    if now.stage == "Analysing" and now.done >= int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
with cropdeck.open(sys.argv[1]) as project, watching(progress):
    assert analyze(project.store, project.catalog) == []
"""


def draw(number):
    """A frame with stripes of its own colours where its tag would be."""
    picture, (x1, y1, x2, y2) = np.full((HEIGHT, WIDTH, 3), 110, np.uint8), tag_box(number)
    picture[y1:y2, x1:x2] = np.random.default_rng(number).integers(0, 256, (4, 1, 3)).repeat((y2 - y1) // 4, axis=0)
    return picture


def tags(frames=range(FRAMES), track=1):
    corners = pd.DataFrame(map(tag_box, frames), columns=["x1", "y1", "x2", "y2"])
    return corners.assign(frame=list(frames), track=track)


def parts_of(project):
    return project.store, project.catalog


def frames_of(project):
    return project.boxes["frame"].reindex(cached_embeddings(*parts_of(project)).ids).dropna().astype(int).tolist()


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """120 frames at 30 a second, with a keyframe every 20."""
    path, options = tmp_path_factory.mktemp("video") / "tags.mp4", {"g": "20", "preset": "ultrafast"}
    return encode(path, "libx264", "yuv420p", frames=FRAMES, options=options, picture=draw)


@pytest.fixture
def video(recording, tmp_path):
    return shutil.copyfile(recording, tmp_path / "tags.mp4")


@pytest.fixture
def cut(monkeypatch):
    """How many boxes each analysis has set out to describe."""
    counts, describe = [], appearance.embed_boxes
    monkeypatch.setattr(
        appearance, "embed_boxes", lambda boxes, *rest: counts.append(len(boxes)) or describe(boxes, *rest)
    )
    return counts


def test_sampled_boxes_get_the_vectors_of_their_own_pixels(video, cut):
    with cropdeck.open(video, pd.concat([tags(range(2, 100)), tags([31, 32, 33], track=2)])) as project:
        assert (unembedded_share(*parts_of(project)), frames_of(project)) == (1, [])
        assert analyze(*parts_of(project)) == []
        frames, vectors = frames_of(project), cached_embeddings(*parts_of(project)).vectors.astype(float)
        assert sorted(frames) == sorted([2, *range(5, 100, 5), 32])
    crops = [draw(n)[y1:y2, x1:x2] for n in frames for x1, y1, x2, y2 in [tag_box(n)]]
    expected = Colours().describe(
        np.stack([cv2.resize(crop, (32, 32), interpolation=cv2.INTER_AREA) for crop in crops])
    )
    assert np.linalg.norm(vectors[:, None] - expected, axis=2).argmin(axis=1).tolist() == list(range(len(frames)))
    with cropdeck.open(video) as project:
        assert (analyze(*parts_of(project)), unembedded_share(*parts_of(project)), cut) == ([], 0, [21])
        assert np.array_equal(cached_embeddings(*parts_of(project)).vectors, vectors)


def test_vectors_follow_edits(video, cut):
    with cropdeck.open(video, tags([*range(20), *range(30, 50)])) as project:
        analyze(*parts_of(project))
        before = cached_embeddings(*parts_of(project))
        first, second, third = before.ids[:3].tolist()
        assert project.edit.fill_gaps(max_gap=10)
        project.edit.reject([first])
        project.edit.move(second, np.add(tag_box(5), 2).tolist())
        assert cached_embeddings(*parts_of(project)) is before
        assert unembedded_share(*parts_of(project)) == 0
        project.edit.move(third, [300, 200, 340, 260])
        assert (frames_of(project), unembedded_share(*parts_of(project))) == ([5, 15, 30, 35, 40, 45], 1 / 7)
        analyze(*parts_of(project))
        changed = (cached_embeddings(*parts_of(project)).vectors != before.vectors).any(axis=1)
        assert (cut, np.flatnonzero(changed).tolist()) == ([8, 2], [1, 2])
        project.undo()
        project.undo()
        assert np.array_equal(cached_embeddings(*parts_of(project)).vectors, before.vectors)


def test_a_cancelled_analysis_resumes(video, cut, monkeypatch):
    monkeypatch.setattr(task, "CROPS_PER_TASK", 1)
    cancel = threading.Event()
    with cropdeck.open(video, tags()) as project:
        with pytest.raises(CancelledError), watching(lambda now: now.done >= 8 and cancel.set(), cancel):
            analyze(*parts_of(project))
        analyze(*parts_of(project))
        assert (cut, len(frames_of(project))) == ([24, 16], 24)


def test_a_killed_analysis_resumes_and_processes_share_the_cache(video, cut):
    with cropdeck.open(video, tags()) as project:
        command = [sys.executable, "-c", ANALYSE, project.path]
        assert subprocess.run([*command, "15"]).returncode == -signal.SIGKILL
        assert frames_of(project) == list(range(0, 40, 5))
        assert [process.wait() for process in [subprocess.Popen([*command, "99"]) for _ in range(2)]] == [0, 0]
        assert (analyze(*parts_of(project)), cut, frames_of(project)) == ([], [], list(range(0, FRAMES, 5)))


def test_damaged_parts_are_made_again(video, cut, monkeypatch):
    monkeypatch.setattr(task, "CROPS_PER_TASK", 1)
    with cropdeck.open(video, tags()) as project:
        analyze(*parts_of(project))
        sound = cached_embeddings(*parts_of(project))
    damages = (lambda _: b"", lambda data: data[:-50], lambda data: data[:2000] + bytes([data[2000] ^ 1]) + data[2001:])
    for file, damage in zip(cache.cache_folder().iterdir(), damages, strict=False):
        file.write_bytes(damage(file.read_bytes()))
    with cropdeck.open(video) as project:
        assert (analyze(*parts_of(project)), cut) == ([], [24, 12])
        assert np.array_equal(cached_embeddings(*parts_of(project)).vectors, sound.vectors)


def test_the_cache_is_bounded_and_need_not_be_writable(video, monkeypatch):
    monkeypatch.setattr(task, "CROPS_PER_TASK", 1)
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 10_000)
    with cropdeck.open(video, tags()) as project:
        analyze(*parts_of(project))
        assert 5000 < sum(file.stat().st_size for file in cache.cache_folder().iterdir()) <= 10_000
        assert len(frames_of(project)) == 24
    shutil.rmtree(cache.cache_folder())
    cache.cache_folder().touch()
    with cropdeck.open(video) as project:
        assert [notice.code for notice in analyze(*parts_of(project))] == ["cache_not_written"]
        assert len(frames_of(project)) == 24


def test_an_unreadable_frame_costs_only_its_boxes_and_is_tried_once(tmp_path, cut):
    (folder := tmp_path / "images").mkdir()
    for number in range(12):
        cv2.imwrite(folder / f"{number}.png", draw(number))
    (folder / "5.png").write_bytes((folder / "5.png").read_bytes()[:300])
    outside = tags([10], track=2).assign(x1=700, x2=800)
    for labels in (pd.concat([tags(range(12)), outside]), None):
        with cropdeck.open(folder, labels) as project:
            (notice,) = analyze(*parts_of(project))
            assert (notice.code, "2 boxes" in notice, "frames 5, 10" in notice) == ("unreadable_frames", True, True)
            assert (frames_of(project), is_analyzed(*parts_of(project))) == ([*range(5), *range(6, 12)], True)
            assert sum(cut) == 13


def test_every_image_is_described_unless_they_are_footage(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number in range(6):
        cv2.imwrite(folder / f"IMG_{number:04}.png", draw(20 * number))
    with cropdeck.open(folder, tags(range(0, 120, 20)).assign(frame=range(6)).drop(columns="track")) as project:
        analyze(*parts_of(project))
        assert frames_of(project) == list(range(6))


def test_a_missing_video_costs_only_its_boxes(video, tmp_path):
    other = encode(tmp_path / "other.mp4", "libx264", "yuv420p")
    with cropdeck.open(video, tags()) as project:
        project.add(other, tags(range(10)))
        gone = video.rename(tmp_path / "gone")
        (notice,) = analyze(*parts_of(project))
        assert "tags.mp4: skipped, with 24 boxes" in notice
        assert (frames_of(project), unembedded_share(*parts_of(project))) == ([0, 5], 0)
        gone.rename(video)
        assert (analyze(*parts_of(project)), len(frames_of(project))) == ([], 26)


@pytest.mark.parametrize("decoder", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_workers_give_the_vectors_of_one_process(video, monkeypatch, decoder):

    found = []
    for settings in (EngineSettings(device="cpu"), EngineSettings(decoder=decoder, workers=2)):
        monkeypatch.setattr(describe, "_COLOURS_ENGINE", settings)
        shutil.rmtree(cache.cache_folder(), ignore_errors=True)
        with cropdeck.open(video, tags()) as project:
            assert analyze(*parts_of(project)) == []
            found.append(cached_embeddings(*parts_of(project)).vectors.astype(float))
    assert np.linalg.norm(found[0][:, None] - found[1], axis=2).argmin(axis=1).tolist() == list(range(24))
