"""However an export is stopped, resuming gives the bytes of an unbroken one."""

import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cropdeck.engine import task
from cropdeck.errors import CropdeckError
from cropdeck.export import resume, shards, spools
from cropdeck.export.metadata import listings
from cropdeck.project.saved.settings import save_settings, saved_settings
from cropdeck.video import open_video
from support.datasets import contents, export_in_child, export_tags

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

KINDS = {
    "classes": {"split": "60/40"},
    "tracks": {"layout": "tracks", "format": "png", "best_per_track": 6},
    "webdataset": {"layout": "webdataset", "shard_size": 9, "split": "60/40"},
    "mp4": {"clip_length": 4, "clip_stride": 2},
    "npy-shards": {"clip_length": 4, "clip_format": "npy", "layout": "webdataset", "shard_size": 3},
}
KILLS = int(os.environ.get("CROPDECK_KILLS", "3"))


def cancelling(after=1):
    cancel = threading.Event()
    return {"cancel": cancel, "progress": lambda progress: progress.done >= after and cancel.set()}


def stamps(paths):
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_killed_or_out_of_space_at_random_points_and_resumed_equals_unbroken(tmp_path, kind):
    changes, random = KINDS[kind], np.random.default_rng(list(KINDS).index(kind))
    steps = export_in_child(tmp_path / "unbroken", changes)
    unbroken = contents(tmp_path / "unbroken")
    # One kill in each part of the run, so that writing, packing and clearing up all get theirs.
    disasters = [{"kill_at": random.choice(part)} for part in np.array_split(np.arange(steps), min(KILLS, steps))]
    for number, disaster in enumerate([*disasters, {"full_at": random.integers(steps // 3, steps // 2)}]):
        out = tmp_path / f"broken{number}"
        said = export_in_child(out, changes, **disaster)
        assert ("killed" if "kill_at" in disaster else "the disk is full") in said
        if (out / "manifest.csv").exists():
            assert contents(out).items() >= unbroken.items()
        packed = stamps(path.with_suffix(".tar") for path in out.glob("*.idx"))
        export_tags(out, {**changes, "resume": True})
        assert contents(out) == unbroken, disaster
        assert stamps(packed) == packed


@pytest.mark.parametrize(("kind", "limit"), [("classes", 4000), ("webdataset", 5000), ("webdataset", 30_000)])
def test_a_write_that_stops_part_of_the_way_is_made_good(tmp_path, out, kind, limit):
    import resource

    export_tags(tmp_path / "unbroken", KINDS[kind])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
    try:
        with pytest.raises(CropdeckError, match="Cannot write to"):
            export_tags(out, KINDS[kind])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not (out / "manifest.csv").exists()
    assert export_tags(out, {**KINDS[kind], "resume": True}).reused > 0
    assert contents(out) == contents(tmp_path / "unbroken")


def test_finished_crops_are_left_alone_and_damaged_ones_made_again(export, tags, out):
    boxes = tags(list(range(120)) * 3)
    made = export(boxes, **cancelling()).crops
    lost, cut_short, zeroed, *sound = sorted(out.glob("tag/*"))
    lost.unlink()
    cut_short.write_bytes(cut_short.read_bytes()[:-1])
    zeroed.write_bytes(bytes(zeroed.stat().st_size))  # As a power cut can leave it.
    before, seen = stamps(sound), []
    report = export(boxes, resume=True, workers=2, max_gb=9, progress=seen.append)
    assert (report.reused, report.crops, report.cancelled) == (made - 3, 360, False)
    assert (seen[0].done, seen[-1].done, seen[-1].total) == (made - 3, 360, 360)
    assert stamps(sound) == before

    resumed, before = contents(out), stamps(out.glob("tag/*"))
    assert export(boxes, resume=True).crops_by_class == {"tag": 360}
    assert stamps(before) == before
    lost.unlink()
    assert export(boxes, resume=True).reused == 0
    assert contents(out) == resumed


def test_finished_shards_are_left_alone_and_damaged_ones_packed_again(tmp_path, out):
    export_tags(tmp_path / "unbroken", changes := KINDS["webdataset"])
    cancel = threading.Event()

    def stop(progress):
        if progress.stage == "Packing" and progress.done == progress.total:
            cancel.set()

    assert export_tags(out, changes, cancel=cancel, progress=stop).cancelled
    index, zeroed, *sound = sorted([*out.glob("*.idx"), *out.glob("*.tar")])
    index.write_bytes(b"")
    zeroed.write_bytes(bytes(zeroed.stat().st_size))  # As a power cut can leave it.
    before = stamps(sound)
    assert export_tags(out, {**changes, "resume": True}).reused == 40
    assert contents(out) == contents(tmp_path / "unbroken")
    assert stamps(sound) == before


@pytest.mark.parametrize("kind", ["webdataset", "npy-shards"])
def test_shards_do_not_depend_on_how_much_is_done_at_once(tmp_path, out, monkeypatch, kind):
    export_tags(tmp_path / "whole", KINDS[kind])
    monkeypatch.setattr(task, "CROPS_PER_TASK", 10)
    monkeypatch.setattr(listings, "_DRAFT_ROWS", 9)
    monkeypatch.setattr(spools, "_PORTION_BYTES", 100_000)
    monkeypatch.setattr(spools, "_MAPPED_BYTES", 100_000)
    monkeypatch.setattr(shards, "_BYTES_AT_ONCE", 1000)
    export_tags(out, KINDS[kind])
    assert contents(out) == contents(tmp_path / "whole")


def test_a_resume_does_not_measure_again(export, tags, monkeypatch):
    measured, measure = [], resume.measure_boxes
    monkeypatch.setattr(resume, "BOXES_AT_ONCE", 50)
    monkeypatch.setattr(
        resume, "measure_boxes", lambda boxes, *a, **k: measured.append(len(boxes)) or measure(boxes, *a, **k)
    )
    boxes = tags(track=1)
    assert export(boxes, best_per_track=5, **cancelling(after=51)).cancelled
    with pytest.raises(CropdeckError, match='"Best per track" was 5 and is now 6'):
        export(boxes, best_per_track=6, resume=True)
    assert export(boxes, best_per_track=5, resume=True).crops == 5
    assert measured == [50, 50, 50, 20]


def test_a_resume_refuses_whatever_would_change_the_output(export, tags, video, out, tmp_path):
    boxes = tags(list(range(120)) * 3)
    export(boxes, **cancelling())
    before = contents(out)
    other = Path(shutil.copy(video.path.with_name("hevc.mp4"), tmp_path / video.path.name))
    for said, table, changes in [
        ("the boxes have changed", boxes.assign(x1=boxes["x1"] + 0.01), {}),
        ("the boxes have changed", boxes.assign(rejected=boxes.index == 300), {}),
        ("the class names have changed", boxes, {"names": {0: "renamed"}}),
        ("the videos have changed", boxes, {"videos": {0: open_video(other)}}),
        ('the setting "Padding" was 0 and is now 0.2', boxes, {"pad": 0.2}),
        ('the setting "Split" was not set and is now 80/20', boxes, {"split": "80/20"}),
    ]:
        with pytest.raises(CropdeckError, match=f"Cannot resume .*: {said}. Put that back"):
            export(table, resume=True, **changes)
    assert contents(out) == before
    assert export(boxes.iloc[::-1], resume=True, quality=50, clip_step=3).reused


def test_a_resume_does_not_write_through_a_link(export, tags, out, tmp_path):
    boxes = tags(list(range(120)) * 3)
    export(boxes, **cancelling())
    (out / "tag").symlink_to((out / "tag").rename(tmp_path / "moved"))
    with pytest.raises(CropdeckError, match="tag is in the way"):
        export(boxes, resume=True)


def test_edits_during_an_export_do_not_reach_it(project, tmp_path):
    settings = {"size": 32, "device": "cpu", "max_per_track": 4, "best_per_track": 2, "split": "80/20"}
    project.export(tmp_path / "quiet", **settings)
    ids = project.boxes.index.tolist()

    def edit(_):
        if ids:
            project.edit.reject([ids.pop() for _ in range(min(300, len(ids)))])
            save_settings(project.store, {"pad": len(ids) / 1000})

    project.export(tmp_path / "busy", progress=edit, **settings)
    assert len(project.boxes) <= 907 - 600
    assert contents(tmp_path / "busy") == contents(tmp_path / "quiet")
    assert len(pd.read_csv(tmp_path / "busy/manifest.csv")) > 37


def test_a_project_never_saves_resume(project):
    save_settings(project.store, {"resume": True, "quality": 50})
    assert (saved_settings(project.store).resume, saved_settings(project.store).quality) == (False, 50)
