"""The sample, cleaned from start to finish as a user would."""

import pandas as pd
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_the_sample_is_cleaned_in_a_few_dozen_actions(editor, project, tmp_path):
    page, reason = editor.page, editor.page.locator(".cd-suspect-reason")

    # The two parked vehicles have five doubles, which top the list.
    editor.picture.focus()
    for _ in range(5):
        editor.press("j")
        expect(reason).to_contain_text("doubles")
        editor.press("Shift+Delete")
    editor.click_lane(5, frame=18)
    editor.press("m")
    editor.click_lane(24, frame=18)
    assert not {7, 9, 17, 24, 30, 38} & set(project.boxes.track)

    editor.button("All tracks")
    editor.button("Give each its majority class")

    # Skis, handbags and a kite are not what this dataset is about.
    page.click("#cd-filter")
    for name in ("person", "car", "truck"):
        page.get_by_role("checkbox", name=name, exact=True).uncheck()
        editor.settle()
    editor.press("Escape")
    editor.tab("Review")
    expect(page.locator("#cd-filter")).to_contain_text("29 of")
    page.wait_for_timeout(500)
    editor.press("Control+a", "Delete")
    expect(page.locator("#cd-filter")).to_contain_text("Filter: 0 of")
    page.click("#cd-filter")
    editor.button("Clear the filter")
    editor.tab("Edit")

    # One walker's id breaks twice, and four tracks are single stray boxes.
    editor.click_lane(16, frame=20)
    for broken, frame in [(13, 10), (35, 40)]:
        editor.press("m")
        editor.click_lane(broken, frame)
    for stray, frame in [(48, 53), (58, 63), (59, 65), (71, 95)]:
        editor.click_lane(stray, frame)
        editor.press("Shift+Delete")
    for action in ("Fill all gaps", "Smooth all"):
        editor.button("All tracks")
        editor.button(action)

    editor.tab("Export")
    page.click("#cd-export-button")
    expect(page.locator("#cd-export-status")).to_contain_text("Wrote", timeout=60_000)
    manifest = pd.read_csv(tmp_path / "footage/walkers_crops/manifest.csv")
    assert manifest.groupby("track").class_name.nunique().eq(1).all()
    vehicles = manifest.query("class_name != 'person'")
    assert vehicles.groupby(["class_name", "track"]).size().to_dict() == {("car", 5): 100, ("truck", 4): 100}
    assert list(manifest.query("track == 16").frame) == list(range(10, 100))
    assert manifest.track.nunique() == 20
    assert len(list(iter(project.undo, None))) <= 24
