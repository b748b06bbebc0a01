"""A video that is overwritten while it is read gives no crop of the new one. One that only grows goes on working."""

import os

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from cropdeck.boxes.table import box_table
from cropdeck.engine import task
from cropdeck.errors import CropdeckError
from cropdeck.export.previews import Previews
from cropdeck.plan.frames import plan_export
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.settings import ExportSettings
from cropdeck.training.loader import Crops
from cropdeck.training.settings import LoaderSettings
from cropdeck.video import fingerprint, open_video
from cropdeck.video.video import has_content
from support.footage import encode, numbered, remux, shown_number

FRAMES, OLD, NEW = 300, 60, 200
BOXES = box_table(frame=np.arange(FRAMES), xyxy=[(0, 0, 8, 8)] * FRAMES, class_id=0).assign(video=0)
KINDS = {"raw.avi": ("rawvideo", "bgr24"), "h264.mp4": ("libx264", "yuv420p"), "mpeg4.mkv": ("mpeg4", "yuv420p")}


def footage(path, level):
    """Noise, so that it outgrows FFmpeg's buffer, with a corner of `level(frame)`."""

    def picture(number):
        pixels = np.random.default_rng(number).integers(0, 256, (64, 64, 3), np.uint8)
        pixels[:16, :16] = level(number)
        return pixels

    return encode(path, *KINDS[path.name.removeprefix("other-")], frames=FRAMES, size=(64, 64), picture=picture)


def overwrite(path, other):
    with path.open("r+b") as file:
        file.write(other.read_bytes())


@pytest.fixture(params=KINDS)
def pair(request, tmp_path):
    path, other = tmp_path / request.param, tmp_path / f"other-{request.param}"
    return open_video(footage(path, lambda _: OLD)), footage(other, lambda _: NEW)


def test_an_export_reports_the_change_and_keeps_only_earlier_crops(export, out, pair, monkeypatch):
    video, other = pair
    monkeypatch.setattr(task, "CROPS_PER_TASK", 50)
    report = export(BOXES, videos={0: video}, progress=lambda step: step.done and overwrite(video.path, other))
    assert [notice.code for notice in report.notices if notice.level == "warning"] == ["video_failed"]
    assert "has changed since it was opened" in report.warnings[0]
    levels = [np.asarray(Image.open(path)).mean() for path in out.glob("tag/*")]
    assert 0 < len(levels) == len(pd.read_csv(out / "manifest.csv")) < FRAMES
    assert levels == pytest.approx([OLD] * len(levels), abs=20)


@pytest.mark.parametrize("pair", ["h264.mp4"], indirect=True)
def test_the_loader_and_the_previews_report_it_too(pair):
    video, other = pair
    settings = LoaderSettings(size="native", pad=0, device="cpu", batch_size=2)
    batches, previews = (
        iter(Crops(plan_export(ExportInput(BOXES, {0: video}, {}), settings), settings)),
        Previews(lambda _: video),
    )
    levels = [next(batches).images.mean()]
    previews.frame(0, 0)
    assert isinstance(previews.tiles([(0, 0, (0, 0, 8, 8))], 16, settings)[0], bytes)
    overwrite(video.path, other)
    with pytest.raises(CropdeckError, match="has changed"):
        levels.extend(batch.images.mean() for batch in batches)
    assert levels == pytest.approx([OLD] * len(levels), abs=20)
    with pytest.raises(CropdeckError, match="has changed"):
        previews.frame(0, 0)
    assert "has changed" in previews.tiles([(0, 1, (0, 0, 8, 8))], 16, ExportSettings(device="cpu"))[0]
    previews.close()


def test_a_change_that_the_fingerprint_misses_is_found_in_its_frame(tmp_path):
    video = open_video(footage(tmp_path / "raw.avi", lambda _: OLD))
    other = footage(tmp_path / "other-raw.avi", lambda number: NEW if number == 20 else OLD)
    assert fingerprint(other) == fingerprint(video.path)
    overwrite(video.path, other)
    with video.reader() as reader, pytest.raises(CropdeckError, match="has changed"):
        reader.read(20)


def test_a_recording_that_grows_or_is_touched_goes_on_working(tmp_path):
    whole, path = remux(numbered("h264.mp4"), tmp_path / "whole.ts").read_bytes(), tmp_path / "live.ts"
    path.write_bytes(whole[: len(whole) // 376 * 188])
    video, before = open_video(path), fingerprint(path)
    with video.reader() as early:
        early.read(0)
        with path.open("ab") as file:
            file.write(whole[path.stat().st_size :])
        os.utime(path, (0, 0))
        with video.reader() as late:
            assert [shown_number(reader.read(40).rgb(), 40) for reader in (early, late)] == [40, 40]
    assert has_content(path, None, before)
    assert not has_content(numbered("h264.mp4"), None, before)
