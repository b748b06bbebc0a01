"""From class folders of clips to a card with a spot check."""

import pandas as pd
import pytest
from playwright.sync_api import expect

import cropdeck
from support.sources import acted_clip, class_folders

pytestmark = [pytest.mark.browser, pytest.mark.slow]


@pytest.fixture
def project(tmp_path):
    folder = class_folders(tmp_path / "actions")
    acted_clip(folder / "wave/wave3.mp4", {})
    with cropdeck.open(folder, folder) as opened:
        yield opened


def test_class_folders_give_clips_of_the_chosen_subjects_and_a_spot_check(editor, project, tmp_path):
    page = editor.page
    page.set_viewport_size({"width": 1280, "height": 800})

    def row(name):
        return page.locator(".cd-track-row", has_text=f"{name}.mp4")

    def has_subject(name, why, track):
        expect(row(name)).to_contain_text(f"{why}: person #{track}")
        expect(row(name).locator("[data-candidate=subject]")).to_have_attribute("data-track", str(track))

    editor.tab("Export")
    page.get_by_role("button", name="On clips").click()
    expect(page.locator("#cd-export-label_by")).to_contain_text("video's label")
    expect(page.locator(".cd-plan h2")).to_contain_text("6 clips in 2 classes")
    expect(page.locator(".cd-export")).to_contain_text("1 video with no boxes (wave/wave3.mp4)")

    editor.tab("Review")
    editor.button("Subjects")
    expect(page.locator(".cd-track-row strong")).to_have_text(["jump"] * 3 + ["wave"] * 4)
    expect(row("wave3")).to_contain_text("No boxes")
    has_subject("jump0", "longest", 1)
    row("jump0").locator("[data-candidate=other][data-track='3'] canvas").click()
    has_subject("jump0", "chosen", 3)
    editor.press("ArrowDown", "ArrowLeft", "c")
    has_subject("jump1", "chosen", 2)
    editor.press("Control+z")
    has_subject("jump1", "longest", 1)
    editor.press("c")
    has_subject("jump1", "chosen", 2)
    editor.press("Shift+C")
    has_subject("jump1", "longest", 1)
    editor.press("End", "c")
    editor.says("there is none here")
    editor.press("ArrowUp", "Delete")
    expect(row("wave2")).to_contain_text("No boxes")

    page.reload()
    editor.tab("Review")
    editor.button("Subjects")
    has_subject("jump0", "chosen", 3)
    project.filter(min_size=40)
    expect(row("jump0")).to_contain_text("The subject is filtered out")
    has_subject("jump1", "longest", 2)
    project.filter(min_size=None)
    has_subject("jump0", "chosen", 3)

    editor.tab("Export")
    page.locator("#cd-export-subject").get_by_role("button", name="largest").click()
    expect(page.locator(".cd-plan h2")).to_contain_text("5 clips in 2 classes")
    page.locator("#cd-spot-check-bar").get_by_role("button", name="Spot check").click()
    result = page.locator("#cd-spot-check h3", has_text="% wrong")
    expect(page.locator("#cd-spot-check .cd-question[aria-busy=false]")).to_be_visible()
    expect(page.locator(".cd-sample > span")).to_have_text(["jump"] * 3 + ["wave"] * 2)
    page.locator(".cd-sample").first.click()
    page.keyboard.press("Enter")
    expect(result).to_contain_text("1 of 5 clips")
    editor.question()
    page.get_by_role("button", name="Done").click()
    page.click("#cd-export-button")
    expect(page.locator("#cd-export-status")).to_contain_text("Wrote 5 clips", timeout=60_000)
    page.get_by_text("Dataset card", exact=True).click()
    expect(page.locator(".cd-card pre")).to_contain_text("wrong (1 of 5 clips")

    (manifest,) = map(pd.read_csv, tmp_path.rglob("manifest.csv"))
    assert manifest["track"].tolist() == [3, 2, 2, 2, 2]
    assert manifest["path"].str.split("/").str[1].tolist() == ["jump"] * 3 + ["wave"] * 2
