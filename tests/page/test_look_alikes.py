"""Look-alikes across a split, in the Export tab."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from cropdeck.export.look_alikes import LookAlikes
from cropdeck.project.appearance import similarity
from support.passing import passing

pytestmark = pytest.mark.browser

OBJECTS = [0, 1, 2, 3, 4, 5, 6, 7, 1, 2, 0, 5]


@pytest.fixture
def project(tmp_path):
    with passing(tmp_path, OBJECTS) as opened:
        yield opened


@pytest.mark.slow
def test_look_alikes_are_shown_and_joined_until_no_object_is_on_two_sides(editor, project, tmp_path):
    page, out = editor.page, tmp_path / "passing_crops"
    panel, pairs = page.locator(".cd-look-alikes"), page.locator(".cd-look-alike-pair")
    editor.tab("Export")
    editor.set_export("split", "40/30/30")
    expect(panel).to_contain_text("has not been checked")
    report = project.export(out, max_per_track=1, workers=1)
    assert "not checked" in report.card.read_text()
    assert any("not checked" in line for line in report.lines())

    panel.get_by_role("button", name="Check now").click()
    expect(pairs.first.locator("canvas[data-state=ready]")).to_have_count(2, timeout=60_000)
    report = project.export(out, max_per_track=1, workers=1)
    assert len(report.look_alikes) == pairs.count()
    assert all(f"- {pair}" in report.card.read_text() for pair in report.look_alikes)
    assert any("look-alikes" in warning for warning in report.warnings)

    page.get_by_label(f"Keep the split of {out}").and_(page.locator(":checked")).wait_for()
    answers = []
    while pairs.count():
        shown = pairs.first.element_handle()
        answers.append(len({OBJECTS[int(track)] for track in re.findall(r"#(\d+)", shown.inner_text())}) == 1)
        pairs.first.get_by_role("button", name="Same" if answers[-1] else "Different").click()
        shown.wait_for_element_state("hidden")
    assert answers == sorted(answers, reverse=True)  # The true pairs come first.
    expect(panel).to_contain_text("No look-alikes")
    project.export(out, max_per_track=1, workers=1)
    manifest = pd.read_csv(out / "manifest.csv")
    assert manifest.groupby(manifest["track"].map(OBJECTS.__getitem__))["split"].nunique().max() == 1


@pytest.mark.slow
def test_the_tab_says_why_an_analysed_split_was_not_checked(editor, monkeypatch):
    why_not = "Cropdeck cannot tell some of these objects apart."
    monkeypatch.setattr(similarity, "find_look_alikes", lambda *_: LookAlikes(why_not=why_not))
    editor.tab("Export")
    editor.set_export("split", "40/30/30")
    editor.button("Check now")
    panel = editor.page.locator(".cd-look-alikes")
    expect(panel.locator(".cd-warning")).to_contain_text(why_not, timeout=60_000)
    expect(panel.get_by_role("button")).to_have_count(0)
