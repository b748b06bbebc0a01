"""Each rule and the split, as a user reaches them."""

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cropdeck
from cropdeck_ui.cli import main
from support.footage import encode

SAMPLE_BOXES = 907
SMALL = {"size": 16, "device": "cpu"}


@pytest.fixture
def exported(project, out):
    def exported(**settings):
        report = project.export(out, **SMALL, **settings)
        manifest = pd.read_csv(out / "manifest.csv")
        assert len(manifest) + sum(report.dropped.values()) == SAMPLE_BOXES
        return manifest

    return exported


def test_every_nth(exported):
    assert exported(every_nth=25)["frame"].unique().tolist() == [0, 25, 50, 75]


@pytest.mark.parametrize(
    ("rule", "column"), [("max_per_track", "track"), ("best_per_track", "track"), ("max_per_class", "class_id")]
)
def test_caps(exported, project, rule, column):
    expected = project.kept_boxes()[column].value_counts().clip(upper=3)
    assert exported(**{rule: 3})[column].value_counts().to_dict() == expected.to_dict()


def test_short_tracks_and_covered_boxes_are_judged_before_the_filter(exported, project):
    boxes = project.boxes.reset_index()
    pairs = boxes.merge(boxes, on="frame", suffixes=("", "_")).query("id != id_")
    width, height = (
        (np.minimum(pairs[f"{a}2"], pairs[f"{a}2_"]) - np.maximum(pairs[f"{a}1"], pairs[f"{a}1_"])).clip(0)
        for a in "xy"
    )
    covered = pairs.loc[width * height > 0.3 * pairs.eval("(x2 - x1) * (y2 - y1)"), "id"]
    is_long = boxes.groupby("track")["id"].transform("size") >= 20
    expected = boxes[is_long & ~boxes["id"].isin(covered) & (boxes["confidence"] >= 0.6)]
    manifest = exported(min_track_length=20, max_overlap=0.3, min_confidence=0.6)
    assert manifest[["frame", "track"]].to_numpy().tolist() == expected[["frame", "track"]].to_numpy().tolist()


def test_parked_vehicles_collapse_and_walkers_do_not(exported, project):
    kept = exported(drop_duplicates=True, drop_blank=True, drop_blurred=True)
    assert 2 <= kept["track"].isin([4, 5]).sum() <= 10
    assert (kept["class_id"] == 0).sum() > 0.85 * (project.kept_boxes()["class_id"] == 0).sum()
    assert kept["track"].nunique() == 37


def test_spoilt_frames_of_a_compressed_video_are_dropped(tmp_path, out):
    squares = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8).repeat(8, axis=0).repeat(8, axis=1)
    pictures = [squares, squares * 0, cv2.GaussianBlur(squares, (0, 0), 4), squares]
    video = encode(tmp_path / "clip.mp4", "mpeg4", "yuv420p", frames=4, size=(128, 96), picture=pictures.__getitem__)
    (labels := tmp_path / "boxes.csv").write_text(
        "frame,x1,y1,x2,y2\n" + "".join(f"{frame},8,8,120,88\n" for frame in range(4))
    )
    with cropdeck.open(video, labels) as project:
        report = project.export(out, **SMALL, drop_blank=True, drop_blurred=True, max_per_track=1)
    assert pd.read_csv(out / "manifest.csv")["frame"].tolist() == [0, 3]
    assert (report.dropped["blank"], report.dropped["blurred"]) == (1, 1)
    assert any("4 untracked boxes" in warning for warning in report.warnings)


def test_the_command_line_gives_the_same_dataset_and_tells_what_it_dropped(exported, sample, tmp_path, capsys):
    flags = "--every-nth 2 --max-per-track 20 --drop-blank --drop-blurred --blur-threshold 0.5 --drop-duplicates"
    flags += " --best-per-track 8 --max-per-class 100 --split 0.7/0.15/0.15 --seed 3 --size 16 --device cpu"
    with pytest.raises(SystemExit) as stopped:
        main(["export", str(sample / "walkers.mp4"), "--out", str(tmp_path / "typed"), *flags.split()])
    said = "".join(capsys.readouterr())
    assert not stopped.value.code
    for text in ("1 frame in 2", "over 20 a track", "blurred", "near-duplicates", "best 8", "over 100 a class"):
        assert text in said
    assert "The val split has no" in said

    rules = {"every_nth": 2, "max_per_track": 20, "best_per_track": 8, "max_per_class": 100, "blur_threshold": 0.5}
    manifest = exported(**rules, drop_blank=True, drop_blurred=True, drop_duplicates=True, split="70/15/15", seed=3)
    assert manifest.equals(pd.read_csv(tmp_path / "typed/manifest.csv"))
    assert (manifest.groupby("track")["split"].nunique() == 1).all()
    shares = manifest["split"].value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"train": 0.7, "val": 0.15, "test": 0.15}, abs=0.05)


def test_photos_are_not_told_to_get_tracks(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number in range(3):
        Image.new("RGB", (40 + number, 30)).save(folder / f"{number}.jpg")
        (folder / f"{number}.txt").write_text("0 0.5 0.5 0.5 0.5\n")
    with cropdeck.open(folder) as photos:
        report = photos.export(tmp_path / "out", max_per_track=2)
    assert (report.crops, report.warnings) == (3, [])
