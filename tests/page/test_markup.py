"""Markup in users' names is shown as it was typed, wherever it appears."""

import json

import pandas as pd
import pytest
from playwright.sync_api import expect

import cropdeck
import cropdeck_ui
from support.browser import Editor
from support.sources import small_video, write_tar

pytestmark = pytest.mark.browser

# Notes each element that markup would have made, however briefly it was in the page.
WATCH = """
window.planted = [];
new MutationObserver(() => planted.push(...[...document.querySelectorAll("kbd[title=planted]")].map(String)))
  .observe(document, { childList: true, subtree: true });
"""
CLASS, VIDEO, LABEL, META, TYPED = (f"<kbd title=planted>{word}" for word in ("cls", "vid", "lab", "met", "typ"))


def test_markup_stays_text(new_page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [CLASS, "flicker", CLASS]  # So that there is a question.
    boxes = pd.DataFrame({"frame": [0, 1, 2], "track": 1, "class_name": names, "x1": 9, "y1": 9, "x2": 40, "y2": 40})
    members = {
        f"{VIDEO}.avi": small_video(tmp_path / "clip.avi").read_bytes(),
        f"{VIDEO}.csv": boxes.to_csv(index=False),
        f"{VIDEO}.json": json.dumps({"label": LABEL, META: META}),
        "other.avi": small_video(tmp_path / "clip.avi", 4).read_bytes(),
    }
    with cropdeck.open(write_tar(tmp_path / "shard.tar", members)) as project:
        project.edit.add_class(TYPED)
        app = cropdeck_ui.launch(project)
        try:
            page = new_page()
            page.add_init_script(WATCH)
            visit_everything(Editor(page, app.url))
            assert page.evaluate("planted") == []
            page.evaluate("(text) => document.body.insertAdjacentHTML('beforeend', text)", CLASS)
            assert page.evaluate("planted") != []
        finally:
            app.close()


def visit_everything(editor):
    page = editor.page
    expect(page.locator(".cd-source")).to_contain_text(VIDEO)
    editor.picture.focus()
    editor.press("Control+z")
    expect(page.locator(".cd-toast")).to_contain_text(TYPED)
    editor.press("w", "l")
    expect(page.get_by_role("option", name=CLASS)).to_be_visible()
    editor.press("Escape")
    for button, text in [("Videos", LABEL), ("Labels", VIDEO), ("Classes…", "")]:
        editor.button(button)
        expect(page.locator("body")).to_contain_text(text)
        editor.press("Escape")
    page.click("#cd-filter")
    expect(page.get_by_text(CLASS).locator("visible=true").first).to_be_visible()
    editor.press("Escape")

    page.locator("#cd-setting-size input").fill(TYPED)
    page.locator("#cd-setting-size input").press("Enter")
    expect(page.locator(".toast-body").first).to_contain_text(TYPED)
    page.locator("#cd-setting-size input").fill("32")

    editor.tab("Review")
    expect(page.locator(".cd-cell").first).to_be_visible()
    editor.press("a")
    assert CLASS in editor.question()
    expect(page.locator(".cd-question-rows")).to_contain_text(CLASS)
    editor.press("Enter")
    expect(page.locator(".cd-question-strip")).to_contain_text(CLASS)

    editor.tab("Export")
    expect(page.locator(".cd-chart")).to_contain_text("kbd title=planted")
    page.locator("#cd-out input").fill(TYPED)
    page.click("#cd-export-button")
    expect(page.locator("#cd-export-status")).to_contain_text(TYPED, timeout=60_000)
    expect(page.locator(".cd-card pre")).to_contain_text("planted", timeout=60_000)
