"""Labelling the rest in Review, by keyboard: groups, suggestions, a correction, and an odd label."""

import re

import pytest
from playwright.sync_api import expect

import cropdeck
from cropdeck.boxes.table import XYXY
from cropdeck.export.previews import Previews
from support.browser import Editor
from support.shapes import across, write_shapes

KINDS, VISITS = ["ant", "bee", "cat"], 12


@pytest.fixture
def project(tmp_path):
    passes = [across(thing, 8 * visit, (thing + visit) % 6, length=4) for visit in range(VISITS) for thing in range(3)]
    boxes = write_shapes(path := tmp_path / "shapes.mp4", passes)
    with cropdeck.open(path, boxes.drop(columns="thing")) as opened:
        opened.edit.add_attribute("kind", KINDS)
        yield opened


@pytest.mark.slow
@pytest.mark.browser
def test_groups_are_named_and_suggestions_confirmed_a_screen_at_a_time(editor, project):
    page, status = editor.page, editor.page.locator("#cd-grid-status")
    confirm = page.get_by_role("button", name="Confirm the screen")

    def labels():
        return project.boxes.dropna(subset="attr_kind").groupby("track")["attr_kind"].first().to_dict()

    def tracks_on_screen():
        captions = page.locator("#cd-grid [role=option]:not(.cd-beyond)").all_inner_texts()
        return {int(re.search(r"#(\d+)", caption)[1]) for caption in captions}

    page.set_viewport_size({"width": 1024, "height": 700})
    editor.tab("Review")
    page.keyboard.press("u")
    editor.says("Analysing the crops first")
    expect(status).to_have_text("12 of 36 tracks selected")
    editor.press("9")
    editor.says("kind has no value 9")
    toast, bar = (page.locator(name).bounding_box() for name in (".cd-toast", ".cd-selection-bar"))
    assert toast["y"] + toast["height"] <= bar["y"]
    for control in page.locator(".cd-review button").filter(visible=True).all():
        expect(control).to_be_in_viewport(ratio=0.99)
    editor.press("1")
    expect(status).to_have_text("12 of 24 tracks selected")
    (ants,) = {track % 3 for track in labels()}

    editor.press("Home", "2")
    expect(confirm).to_have_text("Confirm 11 tracks (Y)")
    editor.press("t")
    expect(page.locator('.cd-track-row[data-index="0"]')).to_contain_text("bee?")
    editor.press("Home", "1")
    expect(page.locator('.cd-track-row[data-index="0"]')).to_contain_text("ant ✓")
    expect(confirm).to_be_enabled()
    before, shown = labels(), tracks_on_screen()
    (corrected,) = shown & set(before)
    assert 2 < len(shown) < 11
    editor.press("y")
    editor.says("Confirm the kind of")
    assert labels() == dict.fromkeys(shown, "bee") | before
    assert corrected % 3 != ants

    editor.press("Control+z")
    assert labels() == before
    expect(status).to_contain_text("22 tracks")
    editor.press("Control+Shift+z")
    editor.press("b")
    expect(confirm).to_have_text(f"Confirm {11 - len(shown)} tracks (Y)")
    expect(confirm).to_be_enabled()
    editor.press("y")
    expect(status).to_have_text("12 of 12 tracks selected")
    editor.press("3")
    expect(page.get_by_text("No track lacks a value of kind")).to_be_visible()

    assert project.suspects.query("reason == 'odd_label'")["track"].tolist() == [corrected]
    editor.press("a")
    editor.choose("Reason", "Odd labels (1)")
    assert f"#{corrected} has the kind ant" in editor.question()
    assert "look-alikes have bee" in editor.question()
    page.get_by_role("dialog").get_by_role("button", name="Relabel", exact=True).click()
    editor.says("Set the kind of 4 boxes to bee")
    assert len({(track % 3, kind) for track, kind in labels().items()}) == 3


@pytest.mark.browser
def test_only_suggestions_that_are_seen_and_not_declined_are_confirmed(project, app, new_page, monkeypatch):
    for track, kind in enumerate(KINDS, 1):
        project.edit.set_track_attribute(track, "kind", kind)
    project.analyze()
    blank, tiles = project.boxes.query("track == 4")[["frame", *XYXY]].to_numpy().tolist(), Previews.tiles

    def failing_for_track_4(self, spots, *rest):
        made = tiles(self, spots, *rest)
        return {row: "Unreadable" if [spots[row][1], *spots[row][2]] in blank else made[row] for row in made}

    monkeypatch.setattr(Previews, "tiles", failing_for_track_4)
    editor = Editor(new_page(), app.url)
    page, cells = editor.page, editor.page.locator("#cd-grid [role=option]")
    confirm = page.get_by_role("button", name="Confirm the screen")
    with editor.delayed("tiles"):
        editor.tab("Review")
        page.keyboard.press("u")
        expect(cells.locator("[data-state=loading]")).to_have_count(33)
        page.wait_for_timeout(400)
        editor.press("y")
        editor.says("came too soon")
    expect(confirm).to_have_text("Confirm 32 tracks (Y)")

    for track, key in ((10, "n"), (11, "0")):
        cells.filter(has_text=f"#{track}").click()
        editor.press(key)
        expect(cells.filter(has_text=f"#{track}")).to_contain_text("declined")
    expect(confirm).to_be_enabled()
    editor.press("y")
    editor.says("Confirm the kind of 120 boxes")
    editor.press("Escape")
    expect(page.get_by_role("button", name="Decline")).to_be_disabled()
    assert set(project.boxes["track"][project.boxes["attr_kind"].isna()]) == {4, 10, 11}
