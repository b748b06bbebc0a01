"""Ignored regions in exports, in Clean up and in the page's views."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cropdeck
from cropdeck import CropdeckError
from cropdeck.crop.grey import GREY
from cropdeck.export.estimate import preview_export
from cropdeck.project import queries
from cropdeck.project.output.snapshot import take_snapshot
from support import pictures
from support.edits import assert_views_are_fresh
from support.sources import small_video
from support.tracks import add_boxes, walk

FRAMES = {"layout": "yolo", "split_seconds": 0.1}
REGION = (300, 40, 380, 160)


@pytest.fixture
def poster(blank):
    """Track 1 walks. Track 2 stands in the region, with a gap and no class."""
    still = walk([*range(5), *range(9, 20)], track=2, start=(320, 60), speed=(0, 0), class_id=-1)
    add_boxes(blank, walk(range(16), track=1), still)
    return blank


def images(out):
    return {path.name: np.asarray(Image.open(path)) for path in out.glob("*/**/*.[jp][pn]g")}


def test_boxes_inside_are_left_out_and_counted_until_the_region_goes(poster, tmp_path):
    region = poster.edit.add_ignored_region((300.7, 40, 379.2, 160))
    assert poster.edit.notices == ["The region leaves out 16 boxes, of 1 track."]
    assert poster.ignored_regions.loc[region].tolist() == [*REGION, 0, False]
    report, inside = poster.export(tmp_path / "out", size=16), {"in an ignored region": 16}
    assert report.dropped == queries.estimate_export(poster).dropped == inside
    assert set(pd.read_csv(tmp_path / "out/manifest.csv")["track"]) == set(poster.spot_check().boxes["track"]) == {1}
    assert {track for batch in poster.crops(size=16, workers=1) for track in batch.rows["track"]} == {1}
    assert "16 boxes in an ignored region" in poster.export_labels(tmp_path / "boxes.csv", to="csv")[0]
    assert (len(pd.read_csv(tmp_path / "boxes.csv")), len(poster.boxes)) == (16, 32)

    poster.edit.remove_ignored_region(region)
    with pytest.raises(CropdeckError, match="ignored regions have changed"):
        poster.export(tmp_path / "out", size=16, resume=True)
    assert poster.export(tmp_path / "out", size=16).crops == 32
    with pytest.raises(CropdeckError, match="no ignored region 0"):
        poster.edit.remove_ignored_region(region)
    assert poster.edit.add_ignored_region((-5, -5, 9000, 9000)) != region
    for settings in ({}, FRAMES):
        with pytest.raises(CropdeckError, match="Every box lies in an ignored region"):
            poster.spot_check(**settings)


@pytest.mark.parametrize(
    "arguments",
    [((5, 5, 5, 9),), ((1, 2, 3),), ("1234",), ((0, 0, np.nan, 9),), ((-9, 0, 0, 9),), (REGION, 3)],
    ids=str,
)
def test_a_region_that_is_not_in_a_picture_is_refused(blank, arguments):
    with pytest.raises(CropdeckError, match=r"region|no video 3"):
        blank.edit.add_ignored_region(*arguments)
    assert blank.ignored_regions.empty


@pytest.mark.parametrize(
    "engine",
    [
        pytest.param({"device": "cpu"}, id="cpu"),
        pytest.param({"device": "gpu", "decoder": "cpu"}, id="gpu", marks=[pytest.mark.gpu, pytest.mark.dali]),
        pytest.param({"device": "gpu", "decoder": "gpu"}, id="nvdec", marks=[pytest.mark.gpu, pytest.mark.dali]),
    ],
)
def test_a_whole_frame_is_grey_in_the_region_and_nowhere_else(blank, tmp_path, engine):
    add_boxes(blank, walk(range(4), track=1))
    settings, (x1, y1, x2, y2) = FRAMES | engine | {"format": "png", "split_seconds": 0.05}, REGION
    blank.export(out := tmp_path / "out", **settings)
    before = images(out)
    blank.edit.add_ignored_region(REGION)
    with pytest.raises(CropdeckError, match="ignored regions have changed"):
        blank.export(out, **settings, resume=True)
    report = blank.export(out, **settings)
    assert ("NVDEC on the GPU" in report.decoders.values()) == (engine.get("decoder") == "gpu")
    assert len(after := images(out)) == 4
    for name, picture in before.items():
        expected = picture.copy()
        expected[y1:y2, x1:x2] = GREY
        assert np.array_equal(after[name], expected)
    blank.export(out, **settings | {"format": "jpg", "layout": "coco"})
    assert len(images(out)) == 4
    assert all(np.abs(one[y1 + 16 : y2 - 16, x1 + 16 : x2 - 16] - 114.0).max() <= 2 for one in images(out).values())


def test_the_grey_is_stretched_with_the_picture(tmp_path):
    with cropdeck.open(pictures.anamorphic(tmp_path / "wide.mp4")) as project:
        add_boxes(project, walk([0, 1], start=(30, 30), size=(9, 9)))
        project.edit.add_ignored_region((2, 4, 10, 12))
        project.export(tmp_path / "out", layout="yolo", split_seconds=0.01, format="png")
        check = project.spot_check(layout="yolo", split_seconds=0.01)
        assert queries.spot_check_samples(check)[0]["tiles"][0]["grey"] == [[4, 4, 20, 12]]
    rows, columns = np.nonzero((next(iter(images(tmp_path / "out").values()))[:20, :40] == GREY).all(axis=2))
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (4, 4, 19, 11)


def test_what_happens_in_a_region_leaves_no_frame_incomplete(poster):
    def frames():
        return poster.spot_check(**FRAMES).samples["frame"].tolist()

    with pytest.raises(CropdeckError, match="no frame with all its objects"):
        frames()
    # Track 3 is not seen on frames 3 to 9, and is in the region on 5 to 7. The rejected box would make a negative.
    crossing = walk([0, 1, 2, 10, 11], track=3, start=(170, 60), speed=(25, 0))
    add_boxes(poster, crossing, walk([40], start=(320, 60), speed=(0, 0), rejected=True))
    poster.edit.add_ignored_region(REGION)
    assert frames() == [0, 1, 2, 5, 6, 7, *range(10, 16)]
    poster.spot_check(**FRAMES).finish([])
    poster.edit.add_ignored_region((0, 0, 20, 20))
    inputs, saved = take_snapshot(poster.store, poster.catalog)
    preview = preview_export(inputs, saved.updated(FRAMES))
    assert preview.spot_check.code == "spot_check_stale"
    assert "Ignored regions are grey. Boxes left out in them: 16." in preview.notes


def test_a_frame_that_was_checked_with_a_part_ignored_is_unchecked_when_the_region_goes(poster):
    def checked():
        return poster.spot_check(**FRAMES, only_checked=True, classes="!-1").samples["frame"].tolist()

    poster.edit.mark_checked([0, 15])
    region = poster.edit.add_ignored_region(REGION)
    poster.edit.mark_checked(6)
    poster.edit.remove_ignored_region(region)
    assert (checked(), poster.edit.notices[0].code) == ([0, 15], "unchecked")
    poster.undo()
    assert checked() == [0, 6, 15]


def test_clean_up_neither_changes_nor_adds_nor_asks_about_a_box_inside(project):
    def inside(boxes):
        return boxes[(boxes["x1"] + boxes["x2"]) / 2 < middle - 1].drop(columns=["track", "identity"])

    width, height = project.videos.loc[0, ["width", "height"]]
    middle = width // 2
    before = inside(project.boxes)
    project.edit.clean_up()
    assert not inside(project.boxes).equals(before)
    project.undo()
    assert project.suspects["box"].isin(before.index).any()
    project.edit.add_ignored_region((0, 0, middle, height))
    assert not project.suspects[["box", "other_box"]].isin(before.index.tolist()).any(axis=None)
    assert any(project.edit.clean_up().values())
    assert "ignored" in [notice.code for notice in project.edit.notices]
    project.edit.accept_all("gap")
    pd.testing.assert_frame_equal(inside(project.boxes), before)


def test_the_pages_counts_follow_a_box_that_is_moved_into_a_region(poster):
    poster.edit.add_ignored_region(REGION)
    assert_views_are_fresh(poster)
    poster.edit.move(3, (310, 50, 350, 130))
    assert_views_are_fresh(poster)
    assert (queries.box_counts(poster)["ignored"], queries.frame_boxes(poster, 0, 3)[2:]) == (17, ([], 0, 2))


def test_a_cameras_region_is_for_the_videos_of_its_folder_and_size(tmp_path):
    for frames, name in enumerate(["gate/a.avi", "gate/b.avi", "yard/a.avi"], 3):
        small_video(tmp_path / "all" / name, frames)
    small_video(tmp_path / "all/gate/large.avi", size=(96, 48))
    with cropdeck.open(tmp_path / "all", whole_frames=True) as project:

        def exported():
            return sorted(project.videos["name"][project.spot_check().boxes["video"].unique()])

        region = project.edit.add_ignored_region((0, 0, 64, 40))
        assert exported() == ["gate/b.avi", "gate/large.avi", "yard/a.avi"]
        assert project.edit.add_ignored_region((0, 0, 64, 40), whole_camera=True) == region
        project.add(small_video(tmp_path / "all/gate/later.avi", 9), whole_frames=True)
        project.remove(0)
        assert exported() == ["gate/large.avi", "yard/a.avi"]
