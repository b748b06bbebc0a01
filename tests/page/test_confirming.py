"""Confirming Clean up's identities before a re-identification export."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from cropdeck.export.previews import Previews
from cropdeck.project import queries
from cropdeck.project.saved.unconfirmed import unconfirmed_identities
from support.passing import join_unasked, passing

pytestmark = pytest.mark.browser

# Track 9 shows another object than 1 and 5 do.
OBJECTS = [0, 1, 2, 3, 0, 1, 2, 4, 0, 5, 6, 7, 0, 8, 9, 10, 0, 11, 12, 13, 0, 14, 15, 16, 0]
LONG, MIXED, SHORT = list(range(0, 25, 4)), [1, 5, 9], [2, 6]


@pytest.fixture
def project(tmp_path):
    with passing(tmp_path, OBJECTS) as opened:
        join_unasked(opened, LONG, MIXED, SHORT)
        yield opened


def shows(page, tracks):
    expect(page.locator("#cd-confirm .cd-side-title b")).to_contain_text([f"#{track}" for track in tracks])
    expect(page.locator("#cd-confirm .cd-side")).to_have_count(len(tracks))
    expect(page.locator("#cd-confirm .cd-question")).to_have_attribute("aria-busy", "false")
    for row in page.locator("#cd-confirm .cd-side").all():
        expect(row).to_be_in_viewport(ratio=0.99)


@pytest.mark.slow
def test_an_export_asks_for_each_identity_and_confirms_only_what_was_seen(editor, project, tmp_path):
    page, (long, mixed, short) = editor.page, unconfirmed_identities(project.store).tolist()

    def left():
        return unconfirmed_identities(project.store).tolist()

    editor.tab("Review")
    expect(page.locator(".cd-cell").first).to_be_visible()
    editor.press("t")
    expect(page.locator('.cd-track-row[data-track="0"]')).to_contain_text("unconfirmed: 1 of 7")
    editor.tab("Export")
    editor.button("Re-identification")
    expect(page.locator(".cd-plan h2")).to_have_text("3 identities to confirm first")

    with editor.delayed("tiles"):
        editor.button("Export dataset")
        expect(page.locator("#cd-confirm h3")).to_have_text("Are these 7 tracks one object?")
        for key in "yy2":
            page.keyboard.press(key)
    shows(page, LONG[:5])
    assert not (tmp_path / "passing_reid").exists()
    for key in "yy":
        page.keyboard.press(key)
    shows(page, [0, *LONG[5:]])
    assert left() == [long, mixed, short]
    page.keyboard.press("y")
    shows(page, MIXED)
    assert left() == [mixed, short]

    page.keyboard.press("3")
    shows(page, MIXED[:2])
    for tracks in (MIXED, LONG[:5]):
        page.keyboard.press("Control+z")
        shows(page, tracks)
    assert left() == [long, mixed, short]
    page.keyboard.press("ArrowRight")
    shows(page, MIXED)
    page.locator("#cd-confirm .cd-side").last.get_by_role("button", name="Separate").click()
    shows(page, MIXED[:2])
    page.keyboard.press("y")
    shows(page, SHORT)
    project.edit.confirm_identity(short)  # From elsewhere.
    for tracks in (LONG[:5], [0, *LONG[5:]]):
        shows(page, tracks)
        page.keyboard.press("y")
    shows(page, [])
    page.keyboard.press("Enter")
    expect(page.locator("#cd-export-status")).to_contain_text("Wrote", timeout=60_000)
    manifest = pd.read_csv(tmp_path / "passing_reid/manifest.csv")
    assert manifest["identity"].nunique() == len(set(OBJECTS))
    assert manifest.groupby(manifest["track"].map(OBJECTS.__getitem__))["identity"].nunique().max() == 1


@pytest.mark.slow
def test_an_identity_whose_crops_cannot_be_shown_is_not_confirmed(editor, project, monkeypatch):
    monkeypatch.setattr(Previews, "tiles", lambda self, spots, *_: dict.fromkeys(range(len(spots)), "Unreadable"))
    queries.save_settings(project.store, {"label_by": "identity"})
    editor.tab("Export")
    editor.button("Confirm identities")
    shows(editor.page, LONG[:5])
    editor.page.keyboard.press("y")
    editor.says("A track has no picture")
    shows(editor.page, LONG[:5])
