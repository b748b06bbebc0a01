"""What the columns mean, and what happens to rows that are wrong."""

import numpy as np
import pytest

from cropdeck.boxes.table import corners_of
from cropdeck.errors import CropdeckError

BOX = "2 0.5 0.4 0.1 0.2"
OTHER = "0 0.7 0.6 0.1 0.2"
PIXELS = [450, 150, 550, 250]
TRIANGLE = "2 0.5 0.3 0.45 0.5 0.55 0.45"
PENTAGON = f"{TRIANGLE} 0.54 0.4 0.52 0.35"
DIAMOND = "2 0.5 0.3 0.55 0.4 0.5 0.5 0.45 0.4"
NAN = np.nan


def frames(*texts, folder="."):
    return {f"{folder}/clip_{number}.txt": text for number, text in enumerate(texts, 1)}


def pose(points, visibility=""):
    turns = np.linspace(0, 6, points)
    return " ".join([BOX, *(f"{0.5 + 0.04 * np.cos(t):g} {0.4 + 0.09 * np.sin(t):g}{visibility}" for t in turns)])


def assert_extras(labels, confidence, track):
    np.testing.assert_array_equal(labels.boxes["confidence"], confidence)
    assert labels.boxes["track"].tolist() == track


@pytest.mark.parametrize(
    "shapes",
    [[BOX], [TRIANGLE, PENTAGON], [DIAMOND], [pose(17)], [pose(17, " 0.9")], [pose(17, " 2")]],
    ids=["box", "polygon", "oriented", "pose", "pose with scores", "pose with flags"],
)
@pytest.mark.parametrize(
    ("endings", "confidence", "track"),
    [
        (["", ""], [NAN, NAN], [-1, -1]),
        ([" 0.87", " 1"], [0.87, 1], [-1, -1]),
        ([" 1", " 14"], [NAN, NAN], [1, 14]),
        ([" 0.87 1", " 5e-05 14"], [0.87, 5e-05], [1, 14]),
        ([" 0.87", " 0.5 14"], [0.87, 0.5], [-1, 14]),
        (["", " 14"], [NAN, NAN], [-1, 14]),
    ],
)
def test_every_shape_with_every_ending(read, shapes, endings, confidence, track):
    labels = read(frames(*(shape + ending for shape in shapes for ending in endings)))
    np.testing.assert_allclose(corners_of(labels.boxes), [PIXELS] * 2 * len(shapes))
    assert_extras(labels, confidence * len(shapes), track * len(shapes))
    assert set(labels.boxes["class_id"]) == {2}
    assert labels.report.warnings == []


def test_digits_from_an_input_method(read):
    np.testing.assert_allclose(corners_of(read(frames("2 \uff10\uff0e\uff15 0.4 0.1 0.2")).boxes), [PIXELS])


def test_id_before_confidence(read):
    assert_extras(read(frames(f"{BOX} 1 0.9", f"{BOX} 7 0.8")), [0.9, 0.8], [1, 7])


def test_a_column_of_ones_is_a_confidence_with_a_warning(read):
    labels = read(frames(f"{BOX} 1"))
    assert_extras(labels, [1], [-1])
    assert "folder named track" in labels.report.warnings[0]


@pytest.mark.parametrize("name", ["track2/labels/clip_1.txt", "labels/train/frame_000000.txt"])
def test_a_column_of_ones_is_an_id_where_the_folder_says_so(read, name):
    labels = read({name: f"{BOX} 1"})
    assert_extras(labels, [NAN], [1])
    assert labels.report.warnings == []


@pytest.mark.parametrize(
    ("row", "folder", "extra", "warns"),
    [
        (pose(6), ".", {"data.yaml": "kpt_shape: [6, 2]"}, False),
        (pose(1), ".", {"data.yaml": "kpt_shape: [1, 2]"}, False),
        (pose(6), ".", {}, True),
        (pose(4, " 2"), ".", {}, True),
        (pose(6), "segment_3", {}, True),
        (BOX + " 0.5 0.31" * 17, ".", {}, True),
        (PENTAGON, ".", {}, True),
        (PENTAGON, "segment/predict/labels", {}, False),
    ],
)
def test_poses_and_polygons_of_one_length(read, row, folder, extra, warns):
    labels = read(frames(*[row] * 5, folder=folder) | extra)
    np.testing.assert_allclose(corners_of(labels.boxes), [PIXELS] * 5)
    assert_extras(labels, [NAN] * 5, [-1] * 5)
    assert bool(labels.report.warnings) == warns


def test_yolov5_corners_survive_a_damaged_row(read):
    labels = read(frames(*["0 0.1 0.2 0.3 0.6 0.9"] * 20, "0 0.5 0.5 0.1 0.1 0.9"))
    np.testing.assert_allclose(corners_of(labels.boxes), [[100, 100, 300, 300]] * 20)
    assert "corners" in labels.report.facts[2]
    (warning,) = labels.report.warnings
    assert "clip_21.txt:1" in warning


def test_rows_that_fit_corners_but_stay_in_the_frame_are_sizes_with_a_warning(read):
    labels = read(frames(*["0 0.5 0.5 0.8 0.8"] * 6))
    np.testing.assert_allclose(corners_of(labels.boxes)[0], [100, 50, 900, 450])
    assert "fit both" in labels.report.warnings[0]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("0 0.5 0.4 0.1", "too few columns"),
        ("person 0.5 0.4 0.1 0.2", "not all numbers"),
        ("0 nan 0.4 0.1 0.2", "not all numbers"),
        ("0 1e999 0.4 0.1 0.2", "not all numbers"),
        ("0\t0.5\t\t0.1\t0.2\t0.9", "not all numbers"),
        ("\0\0\0", "not all numbers"),
        ("\x1b[2J", "not all numbers"),
        ("0.5 0.5 0.4 0.1 0.2", "class"),
        ("-1 0.5 0.4 0.1 0.2", "class"),
        ("0 500 200 100 100 0.9 3", "not fractions"),
        ("0 0.5 0.4 -0.1 0.2 0.9 3", "width or height"),
        ("0 0.5 0.4 0.1 0 0.9 3", "width or height"),
        ("0 0.5 0.4 0.1 0.2 87 3", "confidence"),
        ("0 0.5 0.4 0.1 0.2 0.9 3.5", "track id"),
        (f"{BOX} 0.9 3{BOX} 0.9 4", "too many columns"),
    ],
)
def test_a_bad_row_is_skipped_and_reported_once(read, row, reason):
    labels = read(frames(f"{BOX} 0.9 1\n\n{row}\n{OTHER} 0.8 2\n"))
    assert_extras(labels, [0.9, 0.8], [1, 2])
    (warning,) = labels.report.warnings
    assert "clip_1.txt:3: skipped" in warning
    assert reason in warning
    assert warning.isprintable()


def test_one_fraction_does_not_turn_ids_into_confidences(read):
    labels = read(frames(f"{BOX} 1", f"{BOX} 2", f"{BOX} 0.5"))
    assert_extras(labels, [NAN, NAN], [1, 2])
    assert "clip_3.txt:1" in labels.report.warnings[0]


def test_a_row_shorter_than_its_neighbours_is_pointed_out(read):
    labels = read(frames(f"{BOX} 0.9\n{OTHER}"))
    assert_extras(labels, [0.9, NAN], [-1, -1])
    assert "clip_1.txt:2" in labels.report.warnings[0]


def test_many_bad_rows_give_a_short_list(read):
    warnings = read(frames(BOX + "\nbad" * 500)).report.warnings
    assert len(warnings) == 21
    assert "480 more rows" in warnings[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "files are empty"),
        ("0.93 tabby\n0.02 tiger", "clip_1.txt:1.*not all numbers"),
        ("0 500 200 100 100\n0 600 200 100 100\n0 1 1 1 1", "Divide pixels"),
        ("0 1 0.5 0.4 0.1 0.2\n0 2 0.5 0.4 0.1 0.2", "column 2"),
        ("0 0 0.5 0.4 0.1 0.2\n1 1 0.5 0.4 0.1 0.2", "column 2"),
    ],
)
def test_nothing_usable_is_an_error(read, text, message):
    with pytest.raises(CropdeckError, match=message):
        read(frames(text))


def test_an_appended_run_is_read_once(read):
    labels = read(frames(f"{BOX} 0.9\n{OTHER} 0.8\n" * 2, f"{BOX} 0.9\n" * 2))
    assert labels.boxes["frame"].tolist() == [0, 0, 1]
    (warning,) = labels.report.warnings
    assert "3 rows" in warning


@pytest.mark.parametrize("second", [f"{OTHER} 0.8 4", f"{BOX} 0.9 5"])
def test_a_different_appended_run_is_kept_with_a_warning(read, second):
    labels = read(frames(f"{BOX} 0.9 4\n{second}"))
    assert len(labels.boxes) == 2
    assert "twice in one frame" in labels.report.warnings[0]
