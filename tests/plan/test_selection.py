import threading

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cropdeck._util.progress import watching
from cropdeck.analysis.quality import THUMBNAIL_COLUMNS, differs_from_kept, measure_boxes, measure_crop
from cropdeck.boxes.table import NO_TRACK, Origin, box_table
from cropdeck.engine.settings import EngineSettings
from cropdeck.errors import CancelledError
from cropdeck.plan.selection import SelectionSettings, select
from cropdeck.video import open_images

ON_CPU = EngineSettings(device="cpu")


def table(frames, *, video=0, xyxy=(0, 0, 40, 40), **columns):
    corners = np.broadcast_to(xyxy, (len(frames), 4))
    return box_table(frame=np.array(frames), xyxy=corners, **columns).assign(video=video)


def joined(*tables):
    return pd.concat(tables, ignore_index=True)


def kept_frames(boxes, measure=None, **rules):
    return select(boxes, SelectionSettings(**rules), measure).boxes["frame"].tolist()


@pytest.fixture
def street(project):
    """A real 96x96 picture, with people and a sign."""
    with project.catalog.video(0).reader() as reader:
        return next(iter(reader.read_many([40]))).rgb()[160:256, 380:476].copy()


@pytest.fixture
def measure_of(tmp_path):
    """Makes a `measure` that reads these pictures as the frames of video 0."""

    def measure_of(pictures):
        (folder := tmp_path / "frames").mkdir()
        for number, picture in enumerate(pictures):
            cv2.imwrite(str(folder / f"{number}.png"), picture)
        return lambda boxes: measure_boxes(boxes, {0: open_images(folder)}, ON_CPU)

    return measure_of


@pytest.mark.parametrize(
    ("frames", "step", "expected"),
    [
        (range(10), 3, [0, 3, 6, 9]),
        (range(1, 30, 2), 10, [1, 11, 21]),
        (range(4, 25, 5), 5, [4, 9, 14, 19, 24]),
        (range(2, 20, 3), 6, [2, 8, 14]),
    ],
)
def test_every_nth_minds_strided_labels(frames, step, expected):
    assert kept_frames(table(frames), every_nth=step) == expected


def test_an_interpolated_track_does_not_displace_strided_detections():
    detected = table(range(1, 20, 2), track=1)
    between = table(range(0, 30, 2), track=2, origin=Origin.INTERPOLATED)
    assert kept_frames(joined(detected, between), every_nth=10) == [1, 11, 20]


def test_frames_and_tracks_count_within_each_video():
    boxes = joined(table(range(10), track=1), table(range(3, 13), track=1, video=1))
    assert kept_frames(boxes, every_nth=10) == [0, 3, 10]
    assert kept_frames(boxes, max_per_track=2) == [2, 7, 5, 10]


def test_a_class_cap_is_spread_over_objects_that_share_their_frames():
    frames, objects = np.repeat(np.arange(100), 10), np.tile(np.arange(10), 100)
    tracked = select(table(frames, track=objects), SelectionSettings(max_per_class=20)).boxes
    assert tracked["track"].value_counts().tolist() == [2] * 10
    untracked = select(table(frames), SelectionSettings(max_per_class=100)).boxes
    assert untracked["frame"].tolist() == list(range(100))
    assert len(set(objects[untracked.index])) == 10


def test_track_rules_pass_untracked_boxes_unmeasured_and_say_so():
    rules = SelectionSettings(max_per_track=1, best_per_track=1, drop_duplicates=True)
    chosen = select(joined(table(range(5)), table(range(5), track=1)), rules, pytest.fail)
    assert chosen.boxes["track"].tolist() == [NO_TRACK] * 5 + [1]
    assert "5 untracked boxes" in chosen.warnings[0]


def test_only_boxes_that_pass_the_cheap_rules_are_measured(measure_of, street):
    measure, asked = measure_of([street] * 12), []
    boxes = joined(table(range(12), track=1), table([0, 2], track=2))
    rules = SelectionSettings(every_nth=2, max_per_track=3, best_per_track=2)
    select(boxes, rules, lambda rows: asked.append(rows["frame"].tolist()) or measure(rows))
    assert asked == [[2, 6, 10]]


def test_blank_and_blurred_go_and_dim_stays(measure_of, street):
    noise = np.random.default_rng(0).integers(98, 103, street.shape, np.uint8)
    spoilt = [cv2.GaussianBlur(street, (0, 0), 3), cv2.blur(street, (15, 1)), cv2.blur(street, (1, 15))]
    spoilt.append(cv2.add(spoilt[0], np.random.default_rng(0).integers(0, 14, (96, 96, 1), np.uint8).repeat(3, 2)))
    measure = measure_of([street, street // 6, street * 0, noise, *spoilt])
    rules = SelectionSettings(drop_blank=True, drop_blurred=True)
    chosen = select(table(range(8), xyxy=(0, 0, 96, 96)), rules, measure)
    assert chosen.boxes["frame"].tolist() == [0, 1]
    assert chosen.dropped == {"blank": 2, "blurred": 4}


def test_a_look_that_returns_or_only_darkens_is_a_duplicate(measure_of, street):
    measure = measure_of([street, street, street[::-1], street, street // 2])
    boxes = joined(*(table(range(5), xyxy=(0, 0, 96, 96), track=track) for track in (1, 2)))
    assert kept_frames(boxes, measure, drop_duplicates=True) == [0, 2, 0, 2]


def test_a_slow_change_adds_up_along_a_long_track():
    start, end = np.random.default_rng(0).integers(0, 256, (2, len(THUMBNAIL_COLUMNS)))
    looks = np.linspace(start, end, 1000).round().astype(np.uint8)
    kept = np.flatnonzero(differs_from_kept(looks, np.zeros(1000, np.int64), 0.15))
    assert 6 <= len(kept) <= 9
    assert np.diff(kept).min() > 50


@pytest.mark.parametrize("quality", ["sharpness", "size", "confidence"])
def test_each_quality_decides_the_best(measure_of, street, quality):
    others = cv2.GaussianBlur(street, (0, 0), 1) if quality == "sharpness" else street
    boxes = table(range(3), xyxy=(0, 0, 96, 96), track=1, confidence=0.8)
    if quality == "size":
        boxes.loc[1, "x2"] = 120  # Past the picture's edge, so that the pixels stay the same.
    if quality == "confidence":
        boxes.loc[1, "confidence"] = 0.9
    assert kept_frames(boxes, measure_of([others, street, others]), best_per_track=1) == [1]


def test_boxes_without_pixels_are_left_for_the_export_to_report_but_are_never_the_best(measure_of, street, tmp_path):
    measure = measure_of([street] * 3)
    (tmp_path / "frames/0.png").write_bytes(b"not a picture")
    boxes = table([0, 1, 2, 9, -1], track=1)
    boxes.loc[1, ["x1", "x2"]] = 500, 600
    assert measure(boxes)["sharpness"].notna().tolist() == [False, False, True, False, False]
    assert len(kept_frames(boxes, measure, drop_blank=True, drop_blurred=True, drop_duplicates=True)) == 5
    assert kept_frames(boxes, measure, best_per_track=1) == [2]


def test_measuring_stops_when_cancelled(measure_of, street):
    (cancel := threading.Event()).set()
    with watching(cancel=cancel), pytest.raises(CancelledError):
        measure_of([street])(table([0]))


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (500, 1), (2, 3), (1080, 1920)])
def test_any_shape_can_be_described(shape):
    sharpness, contrast, look = measure_crop(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))
    assert 0 <= sharpness <= 1
    assert 0 <= contrast <= 128
    assert look.shape == (len(THUMBNAIL_COLUMNS),)


def invented_measures(boxes):
    ids = boxes.index.to_numpy()
    looks = np.random.default_rng(0).integers(0, 256, (4, len(THUMBNAIL_COLUMNS)), np.uint8)[ids % 4]
    return pd.DataFrame(looks, boxes.index, THUMBNAIL_COLUMNS).assign(sharpness=ids % 5 / 4, contrast=ids % 7 * 10.0)


COUNT = st.none() | st.integers(1, 6)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    size=st.integers(0, 150),
    rules=st.builds(
        SelectionSettings,
        **dict.fromkeys(("every_nth", "max_per_track", "best_per_track", "max_per_class"), COUNT),
        **dict.fromkeys(("drop_blank", "drop_blurred", "drop_duplicates"), st.booleans()),
    ),
)
def test_caps_hold_counts_add_up_and_row_order_does_not_matter(seed, size, rules):
    random = np.random.default_rng(seed)
    frame, video, track, class_id = random.integers((0, 0, -1, -1), (30, 2, 3, 2), (size, 4)).T
    boxes = table(frame, video=video, track=track, class_id=class_id)
    chosen = select(boxes, rules, invented_measures)
    kept = chosen.boxes

    assert len(kept) + sum(chosen.dropped.values()) == size
    per_track = kept[kept["track"] != NO_TRACK].groupby(["video", "track"]).size()
    assert (per_track <= min(rules.max_per_track or size, rules.best_per_track or size)).all()
    uncapped = select(boxes, rules.updated({"max_per_class": None}), invented_measures).boxes
    assert kept.groupby("class_id").size().equals(uncapped.groupby("class_id").size().clip(0, rules.max_per_class))
    assert len(select(boxes, rules).boxes) >= len(kept) or (rules.best_per_track and rules.max_per_class)
    shuffled = select(boxes.iloc[random.permutation(size)], rules, invented_measures)
    assert shuffled.boxes.sort_index().equals(kept)
    assert shuffled.dropped == chosen.dropped
