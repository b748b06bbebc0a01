"""The tracker on what the benchmark's scene lacks, and the rules for joining runs and meeting tracks."""

import numpy as np
import pytest

from cropdeck.analysis.follow.correlation import CorrelationTracker
from cropdeck.analysis.follow.run import Meetings, joined
from cropdeck.analysis.follow.sam import mask_corners
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.table import box_table
from support.scenes import gliding, picture


@pytest.mark.parametrize(
    ("sides", "growth", "shake", "grey"),
    [((30, 50), 1, 12, False), ((70, 25), 1.015, 0, False), ((90, 90), 0.98, 3, True), ((14, 14), 1, 6, False)],
    ids=["a shaking camera", "coming nearer", "going away, in grey", "small"],
)
def test_it_holds_on(sides, growth, shake, grey):
    random, tracker = np.random.default_rng(0), None
    for frame in range(35):
        camera = random.uniform(-shake, shake, 2)
        centre, half = camera + np.array([90 + 3 * frame, 120 + 30 * np.sin(frame / 8)]), np.array(sides) / 2
        true = np.concatenate([centre - half * growth**frame, centre + half * growth**frame])
        seen = picture(true, camera=camera, grey=grey)
        if tracker:
            assert iou(tracker.update(seen), true) > 0.6, frame
        else:
            tracker = CorrelationTracker(seen, true)


def test_any_box_on_any_picture_gives_a_box_or_none():
    random = np.random.default_rng(1)
    for _ in range(40):
        size = 2 ** random.integers(0, 10, 2)
        frames = [
            random.integers(0, random.choice([1, 256]), (*shape, 3), np.uint8) for shape in (size, size, size + 3)
        ]
        corner = random.uniform(0, size[::-1])
        tracker = CorrelationTracker(frames[0], np.concatenate([corner, corner + 10 ** random.uniform(-3, 3, 2)]))
        for found in map(tracker.update, frames[1:]):
            assert found is None or (np.isfinite(found).all() and (found[2:] > found[:2]).all())


def test_joining_trusts_each_end_and_drops_a_run_that_went_astray():
    true = np.array([gliding(frame) for frame in range(21)])
    astray = true + np.where(np.arange(21) > 3, 500, 0)[:, None]
    assert joined(astray, true) == pytest.approx(true)
    assert joined(true[::-1], astray[::-1]) == pytest.approx(true[::-1])
    drift = np.linspace(0, 8, 21)[:, None]
    assert np.abs(joined(true + drift, true - drift[::-1]) - true).max() < 0.5


@pytest.mark.parametrize("direction", [1, -1])
def test_a_track_is_met_if_it_begins_on_the_box_or_stays_on_it_and_not_if_it_crosses(direction):
    def met(frames, overlapping):
        corners = [gliding(0) + (0 if frame in overlapping else 99) for frame in frames]
        meetings = Meetings(box_table(frame=50 + direction * np.array(frames), xyxy=corners, track=7), direction, 10)
        found = (meetings.check(50 + direction * frame, gliding(0)) for frame in range(1, 40))
        return next(((one.track, (one.frame - 50) * direction) for one in found if one), None)

    assert met(range(40), [*range(5, 12), *range(20, 27)]) is None
    assert met(range(40), range(5, 20)) == (7, 5)
    assert met(range(9, 12), range(40)) == (7, 9)
    assert met(range(9, 40, 3), range(40)) == (7, 9)
    assert met([9], [9]) is None


def test_a_masks_box_spans_its_parts_and_leaves_out_specks():
    logits = np.full((100, 100), -9, np.float32)
    assert mask_corners(logits, 200, 100) is None
    logits[10:30, 10:20] = logits[35:50, 10:20] = logits[90, 90] = 9
    assert mask_corners(logits, 200, 100).tolist() == [20, 10, 40, 50]
