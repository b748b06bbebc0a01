"""The spot check's sample, its interval, and when its result stops describing the dataset."""

import json

import numpy as np
import pandas as pd
import pytest

from cropdeck import CropdeckError
from cropdeck.boxes.table import XYXY
from cropdeck.crop import plan_windows
from cropdeck.export.spot_check import interval, standing
from cropdeck.plan.frames import plan_export
from cropdeck.project import queries
from cropdeck.project.output.snapshot import take_snapshot
from support.tracks import add_boxes, walk

FRAMES = {"layout": "yolo", "split_seconds": 0.5}


def notice_of(project, **settings):
    inputs, saved = take_snapshot(project.store, project.catalog)
    return standing(inputs.spot_checks, plan_export(inputs, saved.updated(settings)))


@pytest.mark.parametrize(
    "settings", [{"max_per_track": 3, "min_confidence": 0.9}, {"best_per_track": 2}, {"clip_length": 16}, FRAMES]
)
def test_a_whole_sample_is_the_export_and_its_figure_is_exact(project, tmp_path, settings):
    check = project.spot_check(**settings)
    assert check.finish(wrong=check.boxes[check.boxes["sample"] < 2]) == (2 / check.total,) * 3
    report = project.export(tmp_path / "out", workers=1, **settings)
    manifest, columns = pd.read_csv(report.out / "manifest.csv"), ["frame", "track", *XYXY]
    assert check.count == report.crops
    np.testing.assert_allclose(check.boxes[columns].to_numpy(float), manifest[columns], atol=0.01)
    line = f"wrong (2 of {report.crops} {report.unit}s, all checked)."
    assert line in "".join(report.lines())
    assert line in report.card.read_text("utf-8")


def test_the_interval_holds_the_true_share_about_95_times_in_100(project):
    # Mistakes come by the track, so a sample that was not uniform would miss or overcount them.
    boxes = project.boxes
    wrong = boxes.index[boxes["class_name"] == "car"]
    counts = [project.spot_check(50, seed).boxes.index.isin(wrong).sum() for seed in range(40)]
    assert np.mean(counts) / 50 == pytest.approx(len(wrong) / len(boxes), abs=0.025)
    assert np.std(counts) == pytest.approx(2.37, rel=0.35)  # The hypergeometric law's, which the rest draws from.

    random, bounds = np.random.default_rng(0), np.array([interval(count, 200, 100_000) for count in range(85)])
    assert bounds[0] == pytest.approx([0, 0.0188], abs=1e-4)
    for share in (0.007, 0.03, 0.1, 0.25):
        low, high = bounds[random.hypergeometric(int(share * 100_000), int((1 - share) * 100_000), 200, 5000)].T
        assert 0.93 < np.mean((low <= share) & (share <= high)) < 0.98


def test_mending_the_marked_crops_does_not_improve_the_figure(project):
    check = project.spot_check()
    assert check.boxes.equals(project.spot_check().boxes)
    wrong = check.boxes.index[:10]
    assert check.finish(wrong=check.boxes.index[:11])[0] == 0.055
    assert check.finish(wrong=wrong)[0] == 0.05
    project.edit.relabel(wrong, "bicycle")
    with pytest.raises(CropdeckError, match="stays marked"):
        check.finish(wrong=[])
    notice = notice_of(project)
    assert notice.code == "spot_check"
    assert "5% wrong (10 of 200 crops" in notice.text
    assert "About 1% of the dataset has changed" in notice.text
    assert project.spot_check().boxes.index.isin(check.boxes.index).mean() < 0.35  # Chance gives 0.22.


def test_a_frame_that_was_given_its_missing_box_stays_marked(project):
    check = project.spot_check(5, **FRAMES)
    check.finish(wrong=check.boxes.index[0])
    project.edit.draw(check.boxes["frame"].iloc[0], (5, 5, 50, 50), label="person")
    with pytest.raises(CropdeckError, match="A frame that was marked"):
        check.finish(wrong=[])


def test_a_result_goes_stale_with_much_change_and_is_small(blank):
    tracks = [walk(np.arange(100), start=(10 * one, 100), track=one) for one in range(50)]
    ids = add_boxes(blank, *tracks)
    check = blank.spot_check()
    for change in (blank.edit.reject, lambda some: blank.edit.relabel(some, blank.edit.add_class(f"of {len(some)}"))):
        for count, code in ((300, "spot_check"), (700, "spot_check_stale")):
            change(ids[:count])
            check.finish(wrong=[])  # Finishing after the edit does not vouch for it.
            assert notice_of(blank).code == code
            blank.undo()
    assert "changed" not in notice_of(blank)
    add_boxes(blank, *(walk(np.arange(100), start=(10 * one, 300), track=50 + one) for one in range(10)))
    assert "stale. About 17% of the dataset has changed" in notice_of(blank)
    assert len(json.dumps(blank.store.document("spot_checks"))) < 6000


def test_a_result_is_only_for_its_own_settings(project, tmp_path):
    project.spot_check(max_per_track=2).finish(wrong=[])
    project.spot_check(**FRAMES).finish(wrong=[])
    assert notice_of(project, max_per_track=2, split="80/20", format="png").code == "spot_check"
    for other in ({"pad": 0.5}, {"label_by": "identity"}, {"min_confidence": 0.71}, {"clip_length": 2}):
        assert notice_of(project, max_per_track=2, **other).code == "spot_check_other_settings"
    card = project.export(tmp_path / "out", max_per_track=1, workers=1).card.read_text("utf-8")
    assert "has no spot check" in card
    assert "Layout" in card
    assert "% wrong" not in card


def test_a_result_follows_a_renamed_attribute_through_undo_and_redo(project):
    def stands():
        is_fresh = notice_of(project).code == "spot_check"
        assert queries.has_spot_check(project) == queries.has_saved_settings(project, check) == is_fresh
        return is_fresh

    for name in ("coat", "hat"):
        project.edit.add_attribute(name, ["dark", "light"])
        project.edit.set_attribute(project.boxes.index[:100], name, "dark")
    project.filter(attributes="coat=dark")
    queries.save_settings(project.store, {"label_by": "coat"})
    check = project.spot_check(10)
    check.finish(wrong=[])
    project.edit.rename_attribute("coat", "jacket")
    assert stands()
    project.spot_check(20).finish(wrong=[])
    assert len(project.store.document("spot_checks")) == 1
    for replay in (project.undo, project.redo):
        replay()
        assert stands()
        assert "0 of 20 crops" in notice_of(project)
    project.edit.rename_attribute("hat", "coat")
    queries.save_settings(project.store, {"label_by": "coat"})
    assert not stands()


@pytest.mark.parametrize("fit", ["expand", "letterbox", "stretch", "window"])
def test_the_page_cuts_a_clip_through_the_exports_windows(project, fit):
    check = project.spot_check(8, clip_length=5, size="96x200", fit=fit)
    tiles = [tile for sample in queries.spot_check_samples(check) for tile in sample["tiles"]]
    settings = check.settings.updated(queries.spot_check_crop(check))
    shown = plan_windows([tile["xyxy"] for tile in tiles], (768, 576), settings)
    for name in "xywh":
        assert getattr(shown, name).tolist() == getattr(check.windows, name).tolist()


def test_bad_input_is_refused_and_saves_nothing(project):
    for count in (0, -1, 2.5, "many", None):
        with pytest.raises(CropdeckError, match="count cannot be"):
            project.spot_check(count)
    check = project.spot_check(5)
    with pytest.raises(CropdeckError, match="has no box 5000"):
        check.finish(wrong=[check.boxes.index[0], 5000])
    for wrong in (None, "3", check.boxes["frame"] > 3):
        with pytest.raises(CropdeckError, match="or their ids"):
            check.finish(wrong=wrong)
    assert notice_of(project) is None
    with pytest.raises(CropdeckError, match="nothing to export"):
        project.spot_check(min_size=5000)
