import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from cropdeck.crop import CropSettings, plan_windows
from cropdeck.errors import CropdeckError

FITS = ["expand", "letterbox", "stretch", "window"]


def plan_one(box, frame=(200, 100), **settings):
    windows = plan_windows(np.array([box]), frame, CropSettings(**settings))
    return type("Window", (), {name: column.item() for name, column in vars(windows).items()})


@pytest.mark.parametrize(
    ("fit", "size", "pad", "box", "window", "scaled"),
    [
        ("expand", "native", 0, (10.4, 20.5, 30.6, 40.49), (10, 21, 21, 19), (21, 19)),
        ("expand", "native", 0, (-5, -5, 300, 300), (0, 0, 200, 100), (200, 100)),
        ("expand", "native", 0, (199.8, 50.1, 250, 50.2), (199, 50, 1, 1), (1, 1)),
        ("window", "native", 0.5, (0, 40, 20, 50), (0, 35, 30, 20), (30, 20)),
        ("expand", 50, 0, (90, 30, 110, 70), (80, 30, 40, 40), (50, 50)),
        ("expand", 50, 0.25, (90, 30, 110, 70), (70, 20, 60, 60), (50, 50)),
        ("expand", "60x20", 0, (90, 30, 110, 70), (40, 30, 120, 40), (60, 20)),
        ("expand", 50, 0, (0, 0, 20, 40), (0, 0, 40, 40), (50, 50)),
        ("expand", 50, 0, (190, 80, 210, 120), (160, 60, 40, 40), (50, 50)),
        ("expand", 50, 0, (20, 40, 145, 60), (20, 0, 125, 100), (50, 40)),
        ("expand", 50, 0, (-900, -900, 900, 900), (0, 0, 200, 100), (50, 25)),
        ("letterbox", 50, 0, (90, 30, 110, 70), (90, 30, 20, 40), (25, 50)),
        ("letterbox", 50, 0, (-30, 30, 10, 80), (0, 30, 10, 50), (10, 50)),
        ("letterbox", 50, 0, (-900, 10, 900, 11), (0, 10, 200, 1), (50, 1)),
        ("stretch", "50x30", 0.1, (90, 30, 110, 70), (88, 26, 24, 48), (50, 30)),
        ("stretch", 50, 0, (-900, -900, 900, 900), (0, 0, 200, 100), (50, 50)),
        ("window", "50x30", 0.5, (90, 30, 110, 70), (75, 35, 50, 30), (50, 30)),
        ("window", 50, 0, (190, 0, 200, 10), (150, 0, 50, 50), (50, 50)),
        ("window", 150, 0, (90, 30, 110, 70), (25, 0, 150, 100), (150, 100)),
    ],
)
def test_known_windows(fit, size, pad, box, window, scaled):
    got = plan_one(box, fit=fit, size=size, pad=pad)
    assert (got.x, got.y, got.w, got.h) == window
    assert (got.scaled_w, got.scaled_h) == scaled
    assert not got.empty


def test_crop_pos_is_a_fraction_of_the_room_to_move():
    got = plan_one((40, 0, 80, 100), size="native", pad=0)
    assert (got.pos_x, got.pos_y) == (0.25, 0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fit", FITS)
def test_boxes_without_pixels_are_empty_whatever_the_padding(fit):
    boxes = [(200, 0, 220, 9), (0, -9, 9, 0), (5, 5, 5, 9), (9, 9, 5, 5), (np.nan, 0, 9, 9), (0, 0, np.inf, 9)]
    windows = plan_windows(np.array([*boxes, (-1e300, -1e300, 1e300, 1e300)]), (200, 100), CropSettings(fit=fit, pad=5))
    assert windows.empty.tolist() == [True] * len(boxes) + [False]


def test_windows_are_selected_like_rows():
    windows = plan_windows(np.arange(12).reshape(3, 4), (200, 100), CropSettings(size="native", pad=0))
    assert windows[1:].x.tolist() == [4, 8]
    assert windows[np.array([2, 0])].y.tolist() == [9, 1]
    assert len(windows[windows.empty]) == len(plan_windows(np.empty((0, 4)), (200, 100), CropSettings())) == 0


@st.composite
def cases(draw, fits=FITS):
    frame = draw(st.tuples(st.integers(1, 4000), st.integers(1, 4000)))
    x, y = (draw(st.floats(-0.3, 1)) * side for side in frame)
    w, h = (draw(st.floats(0.001, 1.5)) * side for side in frame)
    settings = {
        "fit": draw(st.sampled_from(fits)),
        "size": draw(st.tuples(st.integers(1, 600), st.integers(1, 600))),
        "pad": draw(st.floats(0, 1)),
    }
    box = (x, y, x + w, y + h)
    got = plan_one(box, frame, **settings)
    assume(not got.empty)
    return box, frame, settings, got


@given(cases())
def test_a_window_lies_in_the_frame_and_crop_pos_finds_it_in_float32(case):
    _, (width, height), settings, got = case
    assert 0 <= got.x < got.x + got.w <= width
    assert 0 <= got.y < got.y + got.h <= height
    assert round(float(np.float32(got.pos_x)) * (width - got.w)) == got.x
    assert round(float(np.float32(got.pos_y)) * (height - got.h)) == got.y
    assert (got.out_w, got.out_h) == settings["size"]
    assert 1 <= got.scaled_w <= got.out_w
    assert 1 <= got.scaled_h <= got.out_h


@given(cases(["expand", "letterbox", "stretch"]))
def test_a_window_holds_all_of_the_box_that_is_in_the_frame(case):
    (x1, y1, x2, y2), (width, height), _, got = case
    assert got.x <= max(x1, 0) + 0.5
    assert got.y <= max(y1, 0) + 0.5
    assert got.x + got.w >= min(x2, width) - 0.5
    assert got.y + got.h >= min(y2, height) - 0.5


@given(cases(["expand", "letterbox"]))
def test_shapes_are_kept_to_within_a_pixel(case):
    got = case[-1]
    assert abs(got.w * got.scaled_h - got.h * got.scaled_w) <= max(got.w, got.h, got.scaled_w, got.scaled_h)
    assert got.scaled_w == got.out_w or got.scaled_h == got.out_h


@given(cases(["expand", "letterbox", "window"]), st.floats(0.25, 4))
def test_pixels_that_are_not_square_give_true_shapes_from_a_window_in_stored_pixels(case, aspect):
    box, (width, height), settings, _ = case
    windows = plan_windows(box, (width, height), CropSettings(**settings), aspect)
    x, y, w, h, scaled_w, scaled_h = (getattr(windows, n)[0] for n in ("x", "y", "w", "h", "scaled_w", "scaled_h"))
    assert 0 <= x < x + w <= width
    assert 0 <= y < y + h <= height
    assert 1 <= scaled_w <= settings["size"][0]
    assert 1 <= scaled_h <= settings["size"][1]
    # To within one pixel of the window and one of the crop, on each side.
    assert (w - 1) * aspect * (scaled_h - 1) <= (h + 1) * (scaled_w + 1)
    assert (h - 1) * (scaled_w - 1) <= (w + 1) * aspect * (scaled_h + 1)


@given(cases(["expand", "window"]))
def test_bars_appear_only_where_the_frame_has_no_more_pixels(case):
    _, (width, height), settings, got = case
    assert got.scaled_w == got.out_w or got.w == width
    assert got.scaled_h == got.out_h or got.h == height
    assert settings["fit"] == "expand" or (got.scaled_w, got.scaled_h) == (got.w, got.h)


@pytest.mark.parametrize(
    ("given_size", "size"),
    [(96, (96, 96)), ("96", (96, 96)), (" 224 X 128", (224, 128)), ((224, 128), (224, 128)), ("Native", "native")],
)
def test_sizes_are_read_and_shown_back(given_size, size):
    settings = CropSettings(size=given_size)
    assert settings.size == size
    assert CropSettings().updated(settings.plain()) == settings


@pytest.mark.parametrize("size", [0, -3, 1.5, "", "224x", "1x2x3", "4097", None, True, (224, 0)])
def test_a_bad_size_says_what_is_allowed(size):
    with pytest.raises(CropdeckError, match=r"size cannot be .*224x128.*native"):
        CropSettings(size=size)
