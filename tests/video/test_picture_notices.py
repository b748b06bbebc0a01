"""Pictures that would come out wrong in silence: each is put right, or gets a notice whose cure works."""

import shlex
import shutil
import subprocess

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import cropdeck
from cropdeck import CropdeckError
from cropdeck.video import open_images, open_video
from support.footage import encode, remux
from support.sources import said, write_yolo

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="the cure is an ffmpeg command")
THERMAL = np.linspace(7400, 7880, 48 * 64).round().astype(np.uint16).reshape(48, 64)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("plain") / "plain.mp4", "h264", "yuv420p", frames=3)


def ffmpeg(source, options, target):
    subprocess.run(["ffmpeg", "-v", "error", "-i", source, *shlex.split(options), target], check=True)
    return target


def frames(video):
    with video.reader() as reader:
        return np.array([frame.rgb() for frame in reader.read_many(range(video.frame_count))], int)


def in_opencv(path):
    capture = cv2.VideoCapture(str(path))
    return np.array([capture.read()[1][..., ::-1] for _ in range(3)], int)


def is_alike(ours, theirs):
    return ours.shape == theirs.shape and np.abs(ours - theirs).mean() < 0.5


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_matrix_is_noted_exactly_where_opencv_sees_another_picture(plain, tmp_path, turns, mirror):
    path = remux(plain, tmp_path / "a.mp4", prepare=lambda s: s.set_display_rotation(90 * turns, hflip=mirror))
    with cropdeck.open(path, write_yolo(tmp_path / "labels", "a", [0, 0, 0])) as project:
        assert said(project, "moved from OpenCV") == mirror
    assert is_alike(frames(open_video(path)), in_opencv(path)) != mirror


@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_thermal_images_keep_their_contrast_on_one_scale(tmp_path, suffix):
    big = np.kron(THERMAL, np.ones((4, 4), np.uint16))
    for number in range(20):
        values = big.copy()
        values[100, 100], values[101, 101] = 0, 65535  # Stuck pixels.
        values[:8, 8:16] = 8420 if number == 7 else 7400  # Something hot, in an image that is not sampled.
        Image.fromarray(values).save(tmp_path / f"{number}.{suffix}")
    first = open_images(tmp_path)
    for video in first, open_images(tmp_path, saved_index=first.saved_index()):
        assert [notice.level for notice in video.notices] == ["info"]
        assert "7400 to 8420" in video.notices[0]
        pixels = frames(video)[..., 0]
        assert np.abs(pixels[:, 8:96] - (big[8:96] - 7400) / 4).max() <= 0.5
        assert pixels[6:9, 0, 8].tolist() == [0, 255, 0]


@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_dim_colour_images_of_16_bits_get_a_warning(tmp_path, suffix):
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), np.dstack([THERMAL] * 3))
    assert [(notice.level, notice.code) for notice in open_images(tmp_path).notices] == [("warning", "low_contrast")]


def test_a_thermal_video_keeps_its_contrast_on_one_scale(tmp_path):
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", rate=9, width=64, height=48, pix_fmt="gray16le")
        for warmer in (0, 0, 540):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(THERMAL + np.uint16(warmer), format="gray16le")))
        container.mux(stream.encode())
    first = open_video(tmp_path / "a.mkv")
    for video in first, open_video(first.path, saved_index=first.saved_index()):
        assert "7400 to 8420" in video.notices[0]
        pixels = frames(video)[..., 0]
        assert np.abs(pixels[[0, 2]] - (np.stack([THERMAL, THERMAL + 540]) - 7400) / 4).max() <= 0.5
    assert np.ptp(frames(first.shown(as_stored=True))[0]) <= 3


@pytest.mark.parametrize("suffix", ["tif", "webp", "avif", "png"])
def test_an_images_further_pages_are_named_as_not_read(tmp_path, suffix):
    first, *rest = (Image.new("RGB", (32, 32), (80 * page, 0, 0)) for page in range(3))
    first.save(tmp_path / f"stack.{suffix}", save_all=True, append_images=rest)
    first.save(tmp_path / f"one.{suffix}")
    (notice,) = open_images(tmp_path).notices
    assert notice.startswith(f"Warning: Only the first page of stack.{suffix} is read")
    if suffix == "png":
        assert open_video(tmp_path / "stack.png").frame_count == 3
    else:
        with pytest.raises(CropdeckError, match=r"several pages or frames.*Save each as an image"):
            cropdeck.open(tmp_path / f"stack.{suffix}")
