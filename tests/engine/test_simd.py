"""Long exports without a GPU take the SIMD resizer, and stay within the stated tolerance of the preview."""

import itertools
import threading
from functools import cache
from pathlib import Path

import av
import numpy as np
import pytest
import simplejpeg

from cropdeck.crop import CropSettings, Planes, encode_image, make_cropper, plan_windows
from cropdeck.crop.select import simd_cropper
from cropdeck.engine import capacity, task
from cropdeck.engine.simd import LazyPicture, crop_as_planes
from cropdeck.errors import CropdeckError
from cropdeck.video import Frame, open_video
from cropdeck.video.indexing.index import FrameLayout
from support import numbered
from support.datasets import contents, export_tags
from support.export_fixtures import export, out, tags, video  # noqa: F401

pytestmark = pytest.mark.dali

SIMD, DALI = "FFmpeg's SIMD resizer on the CPU", "DALI on the CPU"
# In levels of 255, between the two JPEG files: a crop's mean difference, and the shift of a channel over all crops.
MAX_MEAN, MAX_SHIFT = 4, 0.75
BT601, BT709, BT2020, LIMITED, FULL = 5, 1, 9, 1, 2
dali = cache(lambda: make_cropper("cpu"))


@cache
def footage():
    with av.open(Path(__file__).parents[2] / "sample_data/walkers.mp4") as container:
        return next(container.decode(video=0)).to_ndarray(format="rgb24")


def frame_of(rgb, colorspace=BT709, levels=LIMITED, turn=(False, False, False), pixel_format="yuv420p"):
    picture = av.VideoFrame.from_ndarray(rgb, format="rgb24").reformat(
        format=pixel_format, dst_colorspace=colorspace, dst_color_range=levels
    )
    picture.colorspace, picture.color_range = colorspace, levels
    size = (picture.height, picture.width) if turn[0] else (picture.width, picture.height)
    return Frame(0, picture, FrameLayout(*size, *turn))


def scatter(frame, count=16, **settings):
    """Windows from a few pixels to the whole frame, at odd and even places, and some past its edges."""
    random, frame_wh = np.random.default_rng(count), np.array([frame.layout.width, frame.layout.height])
    centre = random.uniform(0, 1, (count, 2)) * frame_wh
    reach = np.geomspace(4, 200, count)[:, None] * random.uniform(0.6, 1, (count, 2))
    return plan_windows(np.hstack([centre - reach, centre + reach]), frame_wh, CropSettings(**settings))


def beside_the_preview(frame, windows):
    """The crops, and the differences of their JPEG files from the preview's."""
    crops = crop_as_planes(simd_cropper(), [LazyPicture(frame)] * len(windows), windows)
    ours, previews = (
        np.array([simplejpeg.decode_jpeg(encode_image(crop, "jpg")) for crop in some], np.int16)
        for some in (crops, dali().crop([frame.rgb()] * len(windows), windows))
    )
    return crops, ours - previews


def assert_within_tolerance(differences):
    assert np.abs(differences).mean(axis=(1, 2, 3)).max() <= MAX_MEAN
    assert np.abs(differences.mean(axis=(0, 1, 2))).max() <= MAX_SHIFT


@pytest.mark.parametrize("levels", [LIMITED, FULL])
@pytest.mark.parametrize("colorspace", [BT601, BT709, BT2020])
def test_planes_have_the_colours_of_the_preview(colorspace, levels):
    frame = frame_of(footage(), colorspace, levels)
    crops, differences = beside_the_preview(frame, scatter(frame))
    assert all(isinstance(crop, Planes) for crop in crops)
    assert_within_tolerance(differences)
    for colour in itertools.product((0, 140, 255), repeat=3):
        frame = frame_of(np.full((16, 16, 3), colour, np.uint8), colorspace, levels)
        assert np.abs(beside_the_preview(frame, scatter(frame, 1, size=8))[1]).max() <= 4, colour


@pytest.mark.parametrize("turn", list(itertools.product((False, True), repeat=3)))
def test_turned_and_mirrored_frames_stand_upright(turn):
    frame = frame_of(footage(), turn=turn)
    assert_within_tolerance(beside_the_preview(frame, scatter(frame, size="64x128", fit="stretch"))[1])


@pytest.mark.parametrize("side", [12, 31, 64, 65, 97, 200])
def test_colour_stays_on_its_object_at_odd_and_even_places(side):
    squares = np.random.default_rng(0).integers(70, 190, (40, 40, 3), np.uint8).repeat(6, 0).repeat(6, 1)
    corners = np.array([(x, y, x + side, y + side) for x in (2, 3) for y in (4, 5)])
    frame, settings = frame_of(squares), CropSettings(size=64, pad=0)
    differences = beside_the_preview(frame, plan_windows(corners, (240, 240), settings))[1]
    means = np.abs(differences).mean(axis=(1, 2, 3))
    assert means.max() <= MAX_MEAN
    assert means.max() - means.min() < 1


@pytest.mark.parametrize(
    ("rows", "columns", "pixel_format"),
    [(201, 300, "yuv420p"), (200, 301, "yuv420p"), (200, 300, "yuv444p"), (200, 300, "yuv420p10le")],
)
def test_other_frames_are_cut_from_rgb(rows, columns, pixel_format):
    frame = frame_of(np.ascontiguousarray(footage()[:rows, :columns]), pixel_format=pixel_format)
    windows = scatter(frame, size=64)
    crops = crop_as_planes(simd_cropper(), [LazyPicture(frame)] * len(windows), windows)
    assert np.abs(np.array(crops, np.int16) - dali().crop([frame.rgb()] * len(windows), windows)).max() <= 6


def test_bars_are_black_and_a_crop_is_the_same_alone_and_in_a_batch():
    frame = frame_of(footage())
    boxes = [(10, 10, 110, 110), (10, 10, 111, 47), (-30, 50, 70, 120), (5, 5, 6, 6), (0, 0, 3, 1)]
    windows = plan_windows(boxes, footage().shape[1::-1], CropSettings(size=64, pad=0, fit="letterbox"))
    crops, differences = beside_the_preview(frame, windows)
    assert [isinstance(crop, Planes) for crop in crops] == [True, False, True, True, False]
    assert not crops[1][:20].any()
    assert np.abs(differences).mean(axis=(1, 2, 3)).max() <= MAX_MEAN
    for row, crop in enumerate(crops):
        (alone,) = crop_as_planes(simd_cropper(), [LazyPicture(frame)], windows[[row]])
        assert encode_image(alone, "jpg") == encode_image(crop, "jpg")


@pytest.mark.parametrize("path", [*numbered.VIDEOS, *numbered.EXTRA_VIDEOS], ids=lambda path: path.name)
def test_every_numbered_video_matches_the_preview(path):
    clip = open_video(path)
    with clip.reader() as reader:
        for frame in reader.read_many([0, clip.frame_count - 1]):
            boxes = [numbered.tag_box(frame.number), (3, 3, 27, 27), (0, 0, 201, 201)]
            windows = plan_windows(boxes, (clip.width, clip.height), CropSettings(size=64, pad=0, fit="stretch"))
            assert np.abs(beside_the_preview(frame, windows)[1]).mean(axis=(1, 2, 3)).max() <= MAX_MEAN


@pytest.fixture
def long(monkeypatch):
    """40 crops are now a long job, and 20 a short one."""
    monkeypatch.setattr(capacity, "_CROPS_PER_SECOND", 5)
    monkeypatch.setattr(task, "CROPS_PER_TASK", 10)


@pytest.mark.parametrize(
    ("count", "changes", "cropper"),
    [
        (40, {}, SIMD),
        (40, {"size": "193x65"}, SIMD),
        (40, {"clip_length": 2, "clip_stride": 2}, SIMD),
        (20, {}, DALI),
        (40, {"format": "png"}, DALI),
        (40, {"clip_length": 2, "clip_format": "npy"}, DALI),
        (40, {"resizer": "dali"}, DALI),
        (40, {"decoder": "cpu"}, DALI),
        (20, {"resizer": "simd", "format": "png"}, SIMD),
    ],
)
@pytest.mark.usefixtures("long")
def test_only_long_lossy_exports_leave_dali_and_the_report_says_so(export, tags, out, count, changes, cropper):  # noqa: F811
    report = export(tags(range(count), track=1), **{"size": "192x64", "fit": "stretch", "format": "jpg", **changes})
    assert report.cropper == cropper
    assert ("Set the resizer to dali" in "".join(report.lines())) == (cropper == SIMD)
    for number, file in enumerate(sorted(out.glob("tag/*.jpg"))):
        assert numbered.read_tag(simplejpeg.decode_jpeg(file.read_bytes())) == number


@pytest.mark.usefixtures("long")
def test_a_resume_with_little_left_gives_the_bytes_of_an_unbroken_export_by_workers(tmp_path):
    unbroken, broken, cancel = tmp_path / "unbroken", tmp_path / "broken", threading.Event()
    assert export_tags(unbroken, {"size": 64, "workers": 2}).cropper == SIMD
    assert export_tags(
        broken, {"size": 64, "workers": 1}, cancel=cancel, progress=lambda now: now.done >= 30 and cancel.set()
    ).cancelled
    next(broken.glob("*/*.jpg")).unlink()
    with pytest.raises(CropdeckError, match='"Resizer" was auto and is now dali'):
        export_tags(broken, {"size": 64, "resume": True, "resizer": "dali"})
    report = export_tags(broken, {"size": 64, "resume": True})
    assert (report.cropper, report.reused >= 29) == (SIMD, True)
    assert contents(broken) == contents(unbroken)


def test_a_resizer_that_cannot_be_had_is_refused(tmp_path, monkeypatch):
    with pytest.raises(CropdeckError, match="simd resizer runs on the CPU"):
        export_tags(tmp_path / "gpu", {"resizer": "simd", "device": "gpu"})
    monkeypatch.setattr("cropdeck.crop.select._dali_is_installed", lambda: False)
    with pytest.raises(CropdeckError, match=r"Cannot resize with DALI\. DALI is not installed"):
        export_tags(tmp_path / "dali", {"resizer": "dali"})
