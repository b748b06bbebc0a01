"""The sample, cleaned from start to finish as a user would."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

MAX_ANSWERS = 20
PRIMARY = re.compile("cd-primary")


def test_clean_up_and_a_few_answers_clean_the_sample(editor, project, tmp_path):
    page, raw = editor.page, project.boxes
    _, clean_up, questions = page.locator(".cd-steps button:visible").all()
    expect(clean_up).to_have_class(PRIMARY)
    clean_up.click()
    page.click("#cd-run-cleanup")
    expect(page.locator("#cd-cleanup .cd-lead")).to_contain_text("left")
    expect(clean_up).not_to_have_class(PRIMARY)
    editor.press("Escape")

    questions.click()
    for _ in range(MAX_ANSWERS):
        if (question := editor.question()) is None:
            break
        page.keyboard.press("y" if "doubles" in question or "seen on only" in question else "x")
    editor.question()
    editor.press("Escape")

    editor.tab("Export")
    page.click("#cd-export-button")
    expect(page.locator("#cd-export-status")).to_contain_text("Wrote", timeout=60_000)
    manifest = pd.read_csv(tmp_path / "footage/walkers_crops/manifest.csv")
    assert not raw.query("track in (7, 24, 30, 38, 63)").index.isin(project.boxes.index).any()
    assert manifest.groupby("track").class_name.nunique().eq(1).all()
    vehicles = manifest.query("class_name != 'person'")
    assert vehicles.groupby(["class_name", "track"]).size().droplevel("track").tolist() == [100, 100]
    assert set(vehicles.class_name) == {"car", "truck"}
    assert len(list(iter(project.undo, None))) <= 1 + MAX_ANSWERS
