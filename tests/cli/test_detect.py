"""`--model`."""

import pandas as pd
import pytest

import cropdeck
from cropdeck._util.arrays import NO_ROW
from cropdeck.boxes.table import XYXY
from cropdeck.tracks.overlap import match_boxes


def test_a_bare_video_is_told_how_to_get_boxes(cli):
    refused = cli("clean walkers.mp4")
    assert (refused.code, refused.out) == (1, "")
    assert "no boxes to clean. Give labels with --labels, or a detector with --model" in refused.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--confidence 0.5", "--confidence is for a detector"), ("--model a.pt --every-nth 0", "every_nth cannot be")],
)
def test_bad_flags_are_refused_before_anything_is_opened(cli, sample, flags, message):
    for command in ("clean", "--no-browser"):
        refused = cli(f"{command} walkers.mp4 {flags}")
        assert (refused.code, list(sample.glob("*.cropdeck"))) == (1, [])
        assert message in refused.err


def test_the_app_does_not_start_without_its_model(cli):
    refused = cli("walkers.mp4 --no-browser --model best.pt")
    assert refused.code == 1
    assert "There is no model" in refused.err


@pytest.mark.model
def test_a_bare_video_becomes_a_dataset_of_the_walkers(cli, sample):
    line = "clean walkers.mp4 --model facebook/detr-resnet-50 --classes person --last-frame 5"
    cleaned = cli(line)
    assert cleaned.code == 0
    assert "boxes in 6 frames" in cleaned.err
    assert "The model was not run on what has boxes already: walkers.mp4" in cli(line).err
    assert cli("export walkers.mp4 --out dataset").code == 0
    ours = pd.read_csv(sample / "dataset/manifest.csv")
    assert len(list(sample.glob("dataset/person/*.jpg"))) == len(ours)
    assert ours["track"].notna().mean() > 0.9
    assert "facebook/detr-resnet-50, confidence 0.5, classes person" in (sample / "dataset/dataset_card.md").read_text()
    with cropdeck.open(sample / "walkers.mp4", sample / "labels", project=sample / "labelled.cropdeck") as labelled:
        people = labelled.boxes.query("frame <= 5 and class_name == 'person' and confidence > 0.5")
    frames, corners = ([boxes[key].to_numpy() for boxes in (people, ours)] for key in ("frame", XYXY))
    assert (match_boxes(tuple(frames), tuple(corners)) != NO_ROW).mean() > 0.9
    assert len(ours) < 2 * len(people)
