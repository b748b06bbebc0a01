"""What a notebook displays."""

import base64
import io
import re

import numpy as np
import PIL.Image
import pytest

from cropdeck import CropdeckError
from cropdeck._util.display import TILE, thumbnail


def tile(picture, column):
    return np.asarray(picture.convert("RGB"), float)[20 : 20 + TILE, 4 + column * (TILE + 4) :][:, :TILE]


def picture_in(html):
    return PIL.Image.open(io.BytesIO(base64.b64decode(re.search("base64,([^']+)", html)[1])))


def test_boxes_are_shown_in_the_order_given_with_the_pixels_of_a_batch(project):
    batch = next(iter(project.crops(batch_size=40, device="cpu")))
    picture = project.show(boxes=project.boxes.iloc[[39, 0]])
    assert np.array_equal(tile(picture, 0), thumbnail(batch.images[39]))
    assert np.array_equal(tile(picture, 1), thumbnail(batch.images[0]))
    assert project.show(boxes=project.boxes).height == 10 * picture.height


def test_a_track_is_shown_from_its_first_box_to_its_last(project):
    track = project.boxes.query("track == 1")
    picture = project.show(track=1, video="walkers.mp4")
    assert np.array_equal(tile(picture, 0), tile(project.show(boxes=track.index[0]), 0))
    second_row = picture.crop((0, picture.height // 2, *picture.size))
    assert np.array_equal(tile(second_row, 9), tile(project.show(boxes=track.tail(1)), 0))


def test_a_frame_is_shown_with_its_kept_boxes(project):
    box = project.boxes.query("frame == 30").iloc[0]
    before = np.asarray(project.show(frame=30))
    project.edit.reject(box.name)
    rows, columns = (before != np.asarray(project.show(frame=30))).any(axis=2).nonzero()
    assert before.shape == (576, 768, 3)
    assert (columns.min(), rows.max()) == pytest.approx((box["x1"], box["y2"]), abs=3)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, "Give one of"),
        ({"track": 1, "frame": 0}, "Give one of"),
        ({"track": 999}, "no track 999"),
        ({"frame": 100}, "0 to 99"),
        ({"boxes": [10**9]}, "project.boxes"),
        ({"boxes": []}, "project.boxes"),
    ],
)
def test_what_cannot_be_shown_is_named(project, given, words):
    with pytest.raises(CropdeckError, match=words):
        project.show(**given)


def test_a_normalised_batch_is_displayed_in_true_colour(project):
    plain = next(iter(project.crops(batch_size=2, device="cpu")))
    normalised = next(iter(project.crops(batch_size=2, device="cpu", mean=0.4, std=0.2, channels_first=True)))
    assert "float32 [2, 3, 224, 224]" in normalised._repr_html_()
    assert np.abs(tile(picture_in(normalised._repr_html_()), 1) - thumbnail(plain.images[1])).mean() < 4
    clips = next(iter(project.crops(batch_size=2, device="cpu", clip_length=3)))
    assert picture_in(clips._repr_html_()).height == 2 * picture_in(plain._repr_html_()).height


def test_a_project_and_a_report_display_a_picture_and_keep_names_as_text(project, tmp_path):
    project.edit.rename_class("person", "<b>walker")
    report = project.export(tmp_path / "<i>out", every_nth=50)
    for html in (project._repr_html_(), report._repr_html_()):
        assert "<table" in html
        assert "<b>" not in html
        assert "<i>" not in html
        assert "walker</th>" in html
        assert picture_in(html).width >= 768
    project.close()
    assert project._repr_html_() is None


def test_a_spot_checks_crops_have_their_ids_and_labels(project, monkeypatch):
    check, rows = project.spot_check(count=3), []
    monkeypatch.setattr("cropdeck.project.output.show.sheet", rows.extend)
    project.show(boxes=check.boxes)
    assert [caption for caption, _ in rows[0]] == [f"{box}: {label}" for box, label in check.boxes["label"].items()]
