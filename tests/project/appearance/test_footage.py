"""Times, sequences and camera motion, on drawn scenes whose truth is known."""

import shutil
import threading
from functools import cache

import av
import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

import cropdeck
from cropdeck._util.progress import watching
from cropdeck.analysis import describe
from cropdeck.engine import task
from cropdeck.engine.settings import EngineSettings
from cropdeck.errors import CancelledError
from cropdeck.project.appearance import embeddings
from cropdeck.project.appearance.embeddings import analyze, cached_embeddings, is_analyzed
from cropdeck.project.appearance.footage import picture_table
from cropdeck.project.storage.cache import FOOTAGE, cache_folder
from support.footage import encode

WIDTH, HEIGHT, FRAMES = 480, 270, 46
MIDDLE, CORNERS = complex(WIDTH, HEIGHT) / 2, np.array([[0], [WIDTH], [WIDTH + 1j * HEIGHT], [1j * HEIGHT]])
BOX = {"x1": 200, "y1": 100, "x2": 240, "y2": 160}
SHAKE = np.random.default_rng(0).normal(0, 3, (FRAMES, 3))


@cache
def ground(seed):
    """All grounds have the same colours, so only their patterns tell them apart."""
    rng = np.random.default_rng(seed)
    layers = [cv2.resize(rng.integers(0, 128, (side, 2 * side, 3), np.uint8), (2000, 1000)) for side in (25, 125)]
    return layers[0] + layers[1]


def shot(seed=0, zoom=1, shift=0):
    """A ground, zoomed about the middle and shifted, behind an object that stays in BOX."""
    zoom, shift = complex(zoom), shift + MIDDLE - zoom * (1000 + 500j)
    matrix = np.array([[zoom.real, -zoom.imag, shift.real], [zoom.imag, zoom.real, shift.imag]])
    picture = cv2.warpAffine(ground(seed), matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
    picture[100:160, 200:240] = (200, 30, 30)
    return picture


def captioned(picture):
    picture[:24] = picture[-24:] = 0
    return cv2.putText(picture, "CAM 3  2024-05-01 12:00:31  23C", (5, HEIGHT - 6), 0, 0.75, (255, 255, 255), 2)


def film(folder, picture):
    options = {"g": "20", "preset": "ultrafast"}
    return encode(
        folder / "film.mp4", "libx264", "yuv420p", frames=FRAMES, size=(WIDTH, HEIGHT), options=options, picture=picture
    )


def album(folder, pictures, times=()):
    (folder := folder / "photos").mkdir()
    for number, picture in enumerate(pictures):
        exif = Image.Exif()
        if times and times[number]:
            tags, (moment, _, fraction) = exif.get_ifd(ExifTags.IFD.Exif), times[number].partition(".")
            tags[ExifTags.Base.DateTimeOriginal], tags[ExifTags.Base.SubsecTimeOriginal] = (
                f"2024:05:01 {moment}",
                fraction,
            )
        Image.fromarray(picture).save(folder / f"{number}.jpg", exif=exif, quality=90)
    return folder


def boxes(frames=range(FRAMES)):
    return pd.DataFrame({"frame": list(frames), "track": 1, **BOX})


def table_of(project):
    return picture_table(project.store, project.catalog, 0)


def analysed(source, labels):
    """The picture table, and how many boxes have a vector."""
    with cropdeck.open(source, labels) as project:
        assert analyze(project.store, project.catalog) == []
        assert is_analyzed(project.store, project.catalog)
        return table_of(project), len(cached_embeddings(project.store, project.catalog).ids)


def cuts(table):
    return table.index[table["sequence"].diff() > 0].tolist()


def is_fixed(table):
    return (table["zoom"] == 1).all() and (table["shift"] == 0).all()


def worst_miss(table, path):
    """In pixels, at the picture's corners."""
    zoom, shift = np.array([path(frame) for frame in table.index], complex).T
    expected = zoom[1:] / zoom[:-1] * (CORNERS - MIDDLE - shift[:-1]) + MIDDLE + shift[1:]
    return np.abs(table["zoom"].to_numpy()[1:] * CORNERS + table["shift"].to_numpy()[1:] - expected).max()


@pytest.fixture
def passes(monkeypatch):
    """How many pairs of frames each pass has set out to compare."""
    counts, embed = [], embeddings.embed_boxes
    count = lambda *given: counts.append(sum(len(one.pairs) for one in given[-1].values())) or embed(*given)  # noqa: E731
    monkeypatch.setattr(embeddings, "embed_boxes", count)
    return counts


PATHS = {
    "pan": (lambda n: (1, (3 + 1j) * n), 1),
    "creep": (lambda n: (1, 0.15 * n), 5),
    "shake": (lambda n: (np.exp(0.002j * SHAKE[n, 2]), complex(*SHAKE[n, :2])), 1),
    "sparse zoom": (lambda n: (1.01**n, 0), 10),
    "sparse fast pan": (lambda n: (1, 30 * n - 600), 15),
}


@pytest.mark.parametrize(("path", "every"), PATHS.values(), ids=PATHS)
def test_the_camera_is_followed_behind_a_caption(tmp_path, path, every):
    table, _ = analysed(film(tmp_path, lambda n: captioned(shot(0, *path(n)))), boxes(range(0, FRAMES, every)))
    assert (cuts(table), is_fixed(table[:1])) == ([], True)
    assert worst_miss(table, path) < 1 + 0.05 * every


def test_boxed_things_that_move_together_do_not_move_a_fixed_camera(tmp_path, passes):
    places = [(x, y) for x in range(5, 380, 75) for y in range(10, 220, 65)]

    def shoal(number):
        picture = np.full((HEIGHT, WIDTH, 3), 120, np.uint8)
        for x, y in places:
            picture[y : y + 40, x + number : x + number + 50] = ground(1)[y : y + 40, x : x + 50]
        return picture

    rows = [(n, x + n, y, x + n + 50, y + 40) for n in range(FRAMES) for x, y in places]
    table, _ = analysed(film(tmp_path, shoal), pd.DataFrame(rows, columns=["frame", *BOX]))
    assert (cuts(table), is_fixed(table), passes) == ([], True, [3])


@pytest.mark.parametrize(("every", "pan", "expected"), [(1, 0, [22, 37]), (4, 0, [24, 40]), (1, 3, [22, 37])])
def test_a_cut_ends_a_sequence_at_its_frame(tmp_path, every, pan, expected):
    video = film(tmp_path, lambda n: captioned(shot(int(22 <= n < 37), 1, pan * n)))
    table, _ = analysed(video, boxes(range(0, FRAMES, every)))
    assert (cuts(table), table["sequence"].unique().tolist()) == (expected, [0, 1, 2])
    assert is_fixed(table.loc[expected] if pan else table)


def lorry(number):
    picture, (left, right) = shot(), np.clip([25 * number - 600, 25 * number], 0, WIDTH)
    picture[80:, left:right] = ground(1)[80:HEIGHT, 1200 + left - 25 * number : 1200 + right - 25 * number]
    return picture


UPSETS = {
    "flashes": lambda n: cv2.add(shot(), np.full_like(shot(), {15: 255, 29: 120, 30: 120, 31: 120}.get(n, 0))),
    "lights out": lambda n: shot() // (3 if n > 21 else 1),
    "lorry": lorry,
    "noise": lambda n: np.random.default_rng(n).integers(112, 128, (HEIGHT, WIDTH, 3), np.uint8),
}


@pytest.mark.parametrize("picture", UPSETS.values(), ids=UPSETS)
def test_what_happens_before_a_fixed_camera_is_no_cut_and_no_motion(tmp_path, picture):
    table, _ = analysed(film(tmp_path, picture), boxes())
    assert (cuts(table), is_fixed(table)) == ([], True)


def test_a_whip_pan_is_no_cut(tmp_path):
    video = film(
        tmp_path, lambda n: cv2.blur(shot(0, 1, 200 * np.clip(n - 20, 0, 6) - 600), (90 if 20 < n < 26 else 1, 1))
    )
    assert cuts(analysed(video, boxes())[0]) == []


def test_new_boxes_share_the_measured_motion_and_need_no_pass(tmp_path, passes):
    path = lambda n: (1.004**n, 0)  # noqa: E731
    with cropdeck.open(film(tmp_path, lambda n: shot(0, *path(n))), boxes(range(0, FRAMES, 15))) as project:
        analyze(project.store, project.catalog)
        assert project.edit.fill_gaps(max_gap=15)
        assert (analyze(project.store, project.catalog), passes) == ([], [3])
        project.edit.reject(project.boxes.index[:2])
        table = table_of(project)
    assert table.index.tolist() == list(range(FRAMES))
    assert table.dtypes.astype(str).tolist() == ["float64", "int64", "complex128", "complex128"]
    assert worst_miss(table, path) < 0.1


def test_a_cancel_workers_and_a_lost_cache_all_end_in_one_table(tmp_path, passes, monkeypatch):
    monkeypatch.setattr(task, "CROPS_PER_TASK", 1)
    video, cancel = film(tmp_path, lambda n: shot(int(n > 30), 1, 2 * n)), threading.Event()
    with cropdeck.open(video, boxes()) as project:
        stop = lambda now: now.stage == "Following the camera" and now.done > 25 and cancel.set()  # noqa: E731
        with pytest.raises(CancelledError), watching(stop, cancel):
            analyze(project.store, project.catalog)
        assert not is_analyzed(project.store, project.catalog)
    resumed, _ = analysed(video, None)
    assert (passes[:2], passes[2] <= 25, cuts(resumed)) == ([3, 45], True, [31])
    shutil.rmtree(cache_folder(FOOTAGE))
    monkeypatch.setattr(describe, "_COLOURS_ENGINE", EngineSettings(workers=2))
    with cropdeck.open(video) as project:
        assert not is_analyzed(project.store, project.catalog)
    pd.testing.assert_frame_equal(analysed(video, None)[0], resumed)


def test_times_are_the_timestamps_and_a_missing_video_still_has_some(tmp_path):
    with av.open(video := tmp_path / "uneven.mp4", "w") as container:
        stream = container.add_stream("libx264", 10, {"preset": "ultrafast"}, width=WIDTH, height=HEIGHT)
        for tenths in (0, 1, 2, 7, 8, 20):
            frame = av.VideoFrame.from_ndarray(shot(), "rgb24")
            frame.pts = tenths
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    with cropdeck.open(video, boxes([0, 2, 3, 5])) as project:
        assert table_of(project)["time_s"].tolist() == pytest.approx([0, 0.2, 0.7, 2])
        video.unlink()
        assert [notice.code for notice in analyze(project.store, project.catalog)] == ["video_failed"]
        table = table_of(project)
    assert (cuts(table), is_fixed(table), (np.diff(table["time_s"]) > 0).all()) == ([], True, True)


def test_bursts_are_sequences_by_their_exif_times(tmp_path):
    times = ["08:00:00", "08:00:00", "08:00:03.25", "09:00:00", "09:00:01", "09:00:02", "07:00:00", None, "07:00:01"]
    table, described = analysed(album(tmp_path, [shot(int(n == 5)) for n in range(9)], times), boxes(range(9)))
    assert table["time_s"][:6].tolist() == pytest.approx([0, 0.5, 3.25, 3600, 3601, 3602])
    assert (np.diff(table["time_s"]) > 0).all()
    assert (cuts(table), described) == ([3, 5, 6, 7, 8], 9)


def product(number):
    picture = np.full((HEIGHT, WIDTH, 3), 255, np.uint8)
    picture[100:160, 200:240] = np.random.default_rng(number).integers(0, 200, 3)
    return picture


FOLDERS = {
    "unrelated": (lambda n: shot(n % 4, 1, 500 * (n // 4 - 1)), list(range(1, 12)), 12),
    "unrelated with one caption": (lambda n: captioned(shot(n % 4, 1, 500 * (n // 4 - 1))), list(range(1, 12)), 12),
    "products on white": (product, list(range(1, 12)), 12),
    "two sizes": (lambda n: shot()[: HEIGHT - 10 * (n > 6)], [7], 12),
    "dense frames": (lambda n: shot(0, 1, 2 * n), [], 3),
    "dense frames with a cut": (lambda n: shot(int(n > 6)), [7], 4),
    "dense frames with a flash": (lambda n: np.full_like(shot(), 255) if n == 5 else shot(0, 1, 2 * n), [], 3),
}


@pytest.mark.parametrize(("picture", "expected", "count"), FOLDERS.values(), ids=FOLDERS)
def test_images_without_times_are_a_sequence_only_if_their_pixels_say_so(tmp_path, picture, expected, count):
    table, described = analysed(album(tmp_path, map(picture, range(12))), boxes(range(12)))
    assert cuts(table) == expected
    assert described == count
    assert table["time_s"].tolist() == pytest.approx(np.arange(12) / 30)


def test_frames_taken_once_a_second_are_one_sequence_and_are_all_described(tmp_path):
    shifts = [-700, -640, -560, -470, 200, 290, 350, 400]  # One step leaves nothing in common.
    labels = boxes(range(8)).assign(x1=np.arange(8) * 50, x2=np.arange(8) * 50 + 40)
    table, described = analysed(album(tmp_path, [shot(0, 1, shift) for shift in shifts]), labels)
    assert (cuts(table), described) == ([], 8)
    assert table["shift"].tolist() == pytest.approx([0, 60, 80, 90, 0, 90, 60, 50], abs=1)


@pytest.mark.parametrize("size", [(1, 1), (8, 8), (900, 4), (20, 700)])
def test_pictures_of_any_shape_are_compared(tmp_path, size):
    pictures = [ground(seed)[: size[1], : size[0]] for seed in range(3)]
    labels = boxes(range(3)).assign(x1=0, y1=0, x2=size[0], y2=size[1])
    table, _ = analysed(album(tmp_path, pictures), labels)
    assert (is_fixed(table), len(table)) == (True, 3)
