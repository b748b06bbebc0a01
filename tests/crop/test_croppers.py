import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest

from cropdeck.crop import CropSettings, Planes, encode_image, make_cropper, plan_windows
from cropdeck.crop.simd import SimdCropper
from cropdeck.errors import CropdeckError

CPU = pytest.param("cpu", marks=pytest.mark.dali)
GPU = pytest.param("gpu", marks=[pytest.mark.dali, pytest.mark.gpu])
every_cropper = pytest.mark.parametrize("name", ["simd", CPU, GPU])
NATIVE = CropSettings(size="native", pad=0)


@cache
def cropper(name):
    return SimdCropper(reason="") if name == "simd" else make_cropper(name)


def noise(width, height):
    return np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)


@cache
def footage():
    return cv2.VideoCapture(str(Path(__file__).parents[2] / "sample_data/walkers.mp4")).read()[1][..., ::-1]


def scatter(frames, count, settings):
    """Windows of every size, some over the edges, on frames taken in turn."""
    random = np.random.default_rng(count)
    frames = [frames[row % len(frames)] for row in range(count)]
    frame_wh = np.array([frame.shape[1::-1] for frame in frames])
    centre = random.uniform(0, 1, (count, 2)) * frame_wh
    reach = random.uniform(0.02, 0.9, (count, 2)) ** 2 * frame_wh
    return frames, plan_windows(np.hstack([centre - reach, centre + reach]), frame_wh, settings)


def assert_plain_slices(crops, frames, windows):
    for crop, frame, x, y, w, h in zip(crops, frames, windows.x, windows.y, windows.w, windows.h, strict=True):
        assert np.array_equal(crop, frame[y : y + h, x : x + w])
        assert not np.shares_memory(crop, frame)


@every_cropper
def test_a_whole_frame_is_copied_unless_it_is_scaled_or_has_bars(name):
    frames = [noise(64, 48)] * 2
    whole = plan_windows([[0, 0, 64, 48]] * 2, (64, 48), NATIVE)
    assert_plain_slices(cropper(name).crop(frames, whole), frames, whole)
    narrower = replace(whole, scaled_w=np.array([64, 32]))
    assert [crop[:, :16].any() for crop in cropper(name).crop(frames, narrower)] == [True, False]


@every_cropper
@pytest.mark.parametrize("count", [1, 5, 300])
def test_unscaled_crops_are_plain_slices_for_any_number_of_boxes_and_frame_sizes(name, count):
    frames = [noise(7680, 40), noise(639, 359)[:, ::-1], noise(1, 1), noise(33, 2000)]
    frames, windows = scatter(frames, count, NATIVE)
    assert_plain_slices(cropper(name).crop(frames, windows), frames, windows)


@every_cropper
def test_a_crop_is_the_same_alone_and_in_a_batch(name):
    frames, windows = scatter([noise(640, 360), noise(301, 500)], 70, CropSettings(size="96x64"))
    for row, crop in enumerate(cropper(name).crop(frames, windows)):
        assert np.array_equal(crop, cropper(name).crop([frames[row]], windows[[row]])[0])


@every_cropper
@pytest.mark.parametrize(
    ("fit", "rows", "columns"), [("letterbox", (25, 75), (0, 100)), ("window", (40, 60), (30, 70))]
)
def test_bars_are_black_and_even(name, fit, rows, columns):
    windows = plan_windows([0, 0, 40, 20], (40, 20), CropSettings(size=100, fit=fit))
    expected = np.zeros((100, 100, 3), np.uint8)
    expected[slice(*rows), slice(*columns)] = (200, 40, 60)
    assert np.array_equal(cropper(name).crop([np.full((20, 40, 3), (200, 40, 60), np.uint8)], windows)[0], expected)


@every_cropper
@pytest.mark.parametrize("size", ["100x100", "100x900", "37x500"])
def test_shrinking_turns_fine_stripes_grey(name, size):
    stripes = np.zeros((500, 500, 3), np.uint8)
    stripes[:, ::2] = 255
    windows = plan_windows([0, 0, 500, 500], (500, 500), CropSettings(size=size, fit="stretch"))
    assert np.abs(cropper(name).crop([stripes], windows)[0][:, 1:-1] - 127.5).max() < 8


@pytest.mark.dali
@pytest.mark.parametrize(
    ("name", "most", "most_mean"), [("simd", 6, 0.3), pytest.param("gpu", 1, 0.3, marks=GPU.marks)]
)
@pytest.mark.parametrize("size", [224, "64x128"])
def test_scaled_crops_of_footage_agree_with_dali_on_the_cpu(name, most, most_mean, size):
    frames, windows = scatter([footage()], 100, CropSettings(size=size, fit="stretch"))
    pairs = zip(cropper(name).crop(frames, windows), cropper("cpu").crop(frames, windows), strict=True)
    errors = [cv2.absdiff(*pair) for pair in pairs]
    worst, worst_mean = max(error.max() for error in errors), max(error.mean() for error in errors)
    print(f"{name} at {size}: worst pixel {worst}, worst crop's mean {worst_mean:.3f}")
    assert worst <= most
    assert worst_mean <= most_mean


@every_cropper
def test_threads_share_a_cropper(name):
    jobs = [scatter([noise(100 + count, 90)], count, NATIVE) for count in range(1, 25)]
    shared = cropper(name)
    with ThreadPoolExecutor(6) as pool:
        for crops, job in zip(pool.map(lambda job: shared.crop(*job), jobs), jobs, strict=True):
            assert_plain_slices(crops, *job)


@pytest.mark.parametrize("name", [CPU, GPU])
def test_dali_works_again_after_an_error(name):
    frames, windows = scatter([noise(64, 48)], 3, NATIVE)
    with pytest.raises(CropdeckError, match=r"DALI on .* failed"):
        cropper(name).crop(frames, replace(windows, x=windows.x - 100))
    assert_plain_slices(cropper(name).crop(frames, windows), frames, windows)


@every_cropper
def test_windows_that_do_not_match_their_frames_are_refused(name):
    windows = plan_windows([[0, 0, 50, 50], [70, 0, 80, 9]], (60, 60), NATIVE)
    assert cropper(name).crop([], windows[:0]) == []
    with pytest.raises(ValueError, match="one frame for each"):
        cropper(name).crop([], windows)
    with pytest.raises(ValueError, match="empty window"):
        cropper(name).crop([noise(60, 60)], windows[1:])
    with pytest.raises(ValueError, match="50x50 or more"):
        cropper(name).crop([noise(40, 60)], windows[:1])


def test_png_is_lossless_and_jpeg_follows_its_quality():
    def error(format, quality):
        encoded = np.frombuffer(encode_image(footage(), format, quality), np.uint8)
        return cv2.absdiff(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB), footage()).mean()

    assert error("png", 1) == 0
    assert error("jpg", 95) < 2 < error("jpg", 10)


@pytest.mark.parametrize(("height", "width"), [(1, 1), (1, 7), (9, 1), (33, 50)])
def test_a_png_of_any_shape_is_read_by_other_libraries(height, width):
    picture = noise(60, 60)[:height, ::-1][:, :width]
    data = encode_image(picture, "png")
    PIL.Image.open(io.BytesIO(data)).verify()
    assert np.array_equal(PIL.Image.open(io.BytesIO(data)), picture)
    assert np.array_equal(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB), picture)


def test_planes_give_the_jpeg_that_their_rgb_gives():
    rgb = np.ascontiguousarray(footage()[:200, :300])
    y, v, u = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    # Rows with padding, as a decoder leaves them.
    planes = Planes(np.hstack([y, y])[:, :300], *(cv2.resize(chroma, (150, 100)) for chroma in (u, v)))
    files = [np.frombuffer(encode_image(picture, "jpg"), np.uint8) for picture in (planes, rgb)]
    assert cv2.absdiff(*(cv2.imdecode(file, cv2.IMREAD_COLOR_RGB) for file in files)).mean() < 1
    with pytest.raises(ValueError, match="only be encoded as jpg"):
        encode_image(planes, "png")
