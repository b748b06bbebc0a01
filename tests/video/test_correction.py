"""True shape, tone mapping and deinterlacing: right in themselves, and the same wherever pixels go."""

import json
import pickle
import sqlite3
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest
import simplejpeg

import cropdeck
from cropdeck import CropdeckError
from cropdeck.export.folder import recorded_recipe
from cropdeck.export.previews import Previews
from cropdeck.export.sink import decode_sample
from cropdeck.plan.settings import ExportSettings
from cropdeck.video import open_video
from cropdeck.video.indexing.index import pack, unpack
from support import pictures
from support.footage import notice_texts
from support.pictures import FRAMES, HEIGHT, WIDTH, chart_error, combing, white_box, white_shape

WHOLE = (0, 0, WIDTH, HEIGHT)
# How each kind is written, and whether a whole picture of it looks right.
KINDS = {
    "anamorphic": (pictures.anamorphic, lambda pixels: abs(white_shape(pixels) - 1) < 0.05),
    "hdr": (lambda path: pictures.hdr(path, "hlg", pixel_format="yuv420p"), lambda pixels: chart_error(pixels) <= 10),
    "interlaced": (pictures.interlaced, lambda pixels: combing(pixels) == 0),
}


def pixels_of(video, number=0):
    with video.reader() as reader:
        return reader.read(number).rgb()


def boxes(corners=WHOLE):
    table = pd.DataFrame([corners] * FRAMES, columns=["x1", "y1", "x2", "y2"])
    return table.assign(frame=range(FRAMES), track=1, class_name="thing")


def first_sample(out):
    path = out / pd.read_csv(out / "manifest.csv")["path"][0]
    return decode_sample(path.read_bytes(), path.suffix[1:])[0]


@pytest.mark.parametrize("kind", ["pq", "hlg"])
def test_hdr_has_the_colours_of_ordinary_video_and_keeps_its_highlights_apart(tmp_path, kind):
    pixels = pixels_of(open_video(pictures.hdr(tmp_path / "a.mp4", kind)))
    assert chart_error(pixels) <= 4
    highlights = pixels[-8, 40::80, 1].astype(int)
    assert highlights[0] > 225
    assert (np.diff(highlights) >= 3).all()


@pytest.mark.parametrize("first", ["top", "bottom"])
@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [("a.mp4", "libx264", "yuv420p"), ("only_its_header_says_so.mkv", "mjpeg", "yuvj422p")],
)
def test_an_interlaced_frame_is_its_first_field(tmp_path, first, name, codec, pixel_format):
    video = open_video(pictures.interlaced(tmp_path / name, first, codec, pixel_format))
    assert video.frame_count == FRAMES
    for number in (4, 0, 5):
        pixels = pixels_of(video, number)
        assert combing(pixels) == 0
        assert white_box(pixels).tolist() == [40 + 20 * number, 40, 80 + 20 * number, 160]


@pytest.mark.parametrize(("aspect", "turn"), [(Fraction(2), 90), (Fraction(2, 3), 0), (Fraction(4, 3), 180)])
def test_a_square_is_square_at_every_fit_and_its_window_stays_in_stored_pixels(tmp_path, aspect, turn):
    path = pictures.anamorphic(tmp_path / "a.mp4", aspect, turn=turn)
    corners = white_box(pixels_of(open_video(path))).tolist()
    with cropdeck.open(path, boxes(corners)) as project:
        for size, fit in [("native", "expand"), (160, "expand"), (160, "letterbox"), (160, "window")]:
            for clips in ({}, {"clip_length": 2}):
                out = tmp_path / f"{size}-{fit}-{len(clips)}"
                project.export(out, size=size, fit=fit, pad=0.23, resizer="simd", **clips)
                assert white_shape(first_sample(out)) == pytest.approx(1, abs=0.05), out.name
                row = pd.read_csv(out / "manifest.csv").iloc[0]
                assert row[["x1", "y1", "x2", "y2"]].tolist() == corners
                assert row["crop_x"] + row["crop_w"] / 2 == pytest.approx((corners[0] + corners[2]) / 2, abs=1)


@pytest.mark.parametrize(("aspect", "warnings"), [(Fraction(1280, 1281), 0), (Fraction(12), 1)])
def test_a_trifling_or_absurd_pixel_shape_is_taken_as_square(tmp_path, aspect, warnings):
    video = open_video(pictures.anamorphic(tmp_path / "a.mp4", aspect))
    assert (video.pixel_aspect, len(notice_texts(video))) == (1, warnings)


@pytest.mark.dali
@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("kind", KINDS)
def test_every_consumer_gets_the_right_picture_or_on_request_the_stored_one(tmp_path, kind, device):
    write, is_right = KINDS[kind]
    path = write(tmp_path / "a.mp4")
    with av.open(path) as container:
        stored = next(container.decode(video=0)).to_ndarray(format="rgb24")
    fastest = {"decoder": "gpu"} if device == "gpu" else {"resizer": "simd"}
    exports = {
        "lossless": {"format": "png"},
        "fastest": fastest,
        "clip": {"clip_length": 2, "clip_format": "npy"},
        "frames": {"layout": "yolo", "split": "50/50", "split_seconds": 0.1},
    }
    with cropdeck.open(path, boxes()) as project, closing(Previews(project.catalog.video)) as previews:
        for as_stored in (False, True):
            common = {"size": "native", "pad": 0, "device": device, "as_stored": as_stored}
            settings, seen = ExportSettings(**common), {}
            for name, changes in exports.items():
                project.export(tmp_path / f"{name}-{as_stored}", **common, **changes)
                seen[name] = first_sample(tmp_path / f"{name}-{as_stored}")
            batch = next(iter(project.crops(**common))).images
            seen["batch"] = np.asarray(batch.as_cpu() if device == "gpu" else batch)[0]
            files = {
                "editor": previews.frame(0, 0, as_stored=as_stored).jpeg(max_width=WIDTH, true_shape=True),
                "preview": previews.crops(0, 0, WHOLE, settings).files[0],
                "tile": previews.tiles([(0, 0, WHOLE)], 1000, settings)[0],
            }
            seen |= {name: simplejpeg.decode_jpeg(file) for name, file in files.items()}

            def detector(frames, seen=seen):
                seen.setdefault("detector", frames[0])
                return [[] for _ in frames]

            detector.cache_key = kind
            project.detect(detector, as_stored=as_stored)
            assert {name: is_right(one) for name, one in seen.items()} == dict.fromkeys(seen, not as_stored)
            for name in ("clip", "batch", "detector"):
                assert np.array_equal(seen[name], seen["lossless"]), name
            assert np.array_equal(seen["lossless"], stored) == as_stored


def test_a_detector_sees_true_shapes_and_its_boxes_are_kept_in_stored_pixels(tmp_path):
    with cropdeck.open(pictures.anamorphic(tmp_path / "a.mp4")) as project:
        project.detect(lambda frames: [[white_box(frame)] for frame in frames])
        assert project.boxes[["x1", "y1", "x2", "y2"]].iloc[0].tolist() == [148, 72, 172, 120]


@pytest.mark.parametrize("kind", KINDS)
def test_a_project_that_was_indexed_before_corrections_gets_them_with_no_second_scan(tmp_path, monkeypatch, kind):
    write, is_right = KINDS[kind]
    with cropdeck.open(write(tmp_path / "a.mp4"), boxes()) as project:
        path = project.path
    with closing(sqlite3.connect(path)) as file, file:
        index = unpack(file.execute("SELECT saved FROM frame_indexes").fetchone()[0])
        index["correction"] = None
        index["notices"] = [{"level": "info", "code": "pixel_shape", "text": "Its pixels are not square."}]
        file.execute("UPDATE frame_indexes SET saved = ?", [pack(index)])
    monkeypatch.setattr("cropdeck.video.video.scan", pytest.fail)
    with cropdeck.open(path) as project:
        project.export(tmp_path / "out", size="native", format="png", resizer="simd")
        assert is_right(first_sample(tmp_path / "out"))
        assert project.catalog.video(0).notices == ()


def test_the_stored_video_reaches_a_worker_as_it_is(tmp_path):
    video = open_video(pictures.interlaced(tmp_path / "a.mp4"))
    sent = [pickle.loads(pickle.dumps(video.shown(as_stored=flag))) for flag in (True, False)]
    assert [combing(pixels_of(one)) > 0 for one in sent] == [True, False]
    assert sent[0].pixels_key() != sent[1].pixels_key() == video.pixels_key()


def test_an_export_of_other_pixels_is_not_resumed(tmp_path, monkeypatch):
    out = tmp_path / "out"
    with cropdeck.open(pictures.anamorphic(tmp_path / "a.mp4"), boxes()) as project:
        project.export(out, as_stored=True, resizer="simd")
        with pytest.raises(CropdeckError, match='"As stored" was on and is now off'):
            project.export(out, resume=True, resizer="simd")
        older = json.loads(recorded_recipe(out))
        del older["settings"]["as_stored"]
        monkeypatch.setattr("cropdeck.export.resume.recorded_recipe", lambda _: json.dumps(older))
        with pytest.raises(CropdeckError, match="another release began it"):
            project.export(out, resume=True, resizer="simd")
