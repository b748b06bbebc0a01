"""The Export tab's chart, its options, and resuming."""

import pandas as pd
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_the_chart_foretells_the_dataset_and_a_contact_sheet_follows(editor, sample):
    page = editor.page
    editor.tab("Export")
    expect(page.locator(".cd-plan h2")).to_contain_text("907 crops in 7 classes, about")
    page.locator("#cd-setting-split input").fill("80/10/10")
    page.get_by_role("button", name="Selection").click()
    page.locator("#cd-setting-every_nth input").fill("5")
    expect(page.locator("#cd-setting-blur_threshold")).to_be_hidden()
    page.locator("#cd-setting-drop_blurred input").check()
    expect(page.locator("#cd-setting-blur_threshold")).to_be_visible()
    expect(page.locator("#cd-setting-duplicate_threshold")).to_be_hidden()
    expect(page.locator(".cd-plan h2")).to_contain_text("At most")
    page.locator("#cd-setting-drop_blurred input").uncheck()
    expect(page.locator(".cd-plan h2")).not_to_contain_text("At most")
    expect(page.locator(".cd-plan")).to_contain_text("Dropped")
    expect(page.locator(".cd-plan")).to_contain_text("train")
    people = page.locator(".cd-chart tr", has_text="person").locator("td").all_inner_texts()[1:]

    page.click("#cd-export-button")
    expect(page.get_by_alt_text("Contact sheet")).to_be_visible(timeout=60_000)
    assert page.get_by_alt_text("Contact sheet").evaluate("(image) => image.naturalWidth") > 200
    counts = pd.read_csv(sample / "walkers_crops/manifest.csv").query("class_name == 'person'").split.value_counts()
    assert list(map(int, people)) == counts[["train", "val", "test"]].tolist()
    warnings = page.locator("#cd-export .cd-warning p").all_inner_texts()
    assert len(set(warnings)) == len(warnings) > 0
    page.get_by_text("Dataset card", exact=True).click()
    expect(page.locator(".cd-card pre")).to_contain_text("--split=80/10/10")


def test_export_spares_a_foreign_folder_and_can_be_cancelled_and_resumed(editor, tmp_path):
    page, status = editor.page, editor.page.locator("#cd-export-status")
    page.locator("#cd-setting-size input").fill("640")
    expect(page.locator("#cd-fact-output")).to_have_text("640×640")
    editor.tab("Export")
    page.locator("#cd-out input").fill("footage")
    page.click("#cd-export-button")
    expect(status.get_by_role("alert")).to_contain_text("footage")
    assert not (tmp_path / "footage/person").exists()

    page.locator("#cd-out input").fill("dataset")
    expect(page.locator("#cd-resume-button")).to_be_disabled()
    page.click("#cd-export-button")
    expect(status).to_contain_text("left")
    page.click("#cd-cancel-button")
    expect(status).to_contain_text("Cancelled")
    assert not (tmp_path / "dataset/manifest.csv").exists()
    page.click("#cd-resume-button")
    expect(status).to_contain_text("Wrote 907 crops", timeout=90_000)
    expect(status).to_contain_text("Resumed")
    expect(page.locator("#cd-resume-button")).to_be_disabled()
