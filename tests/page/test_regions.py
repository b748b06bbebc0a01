"""Ignored regions by mouse and by keyboard, and the question that makes one."""

import pytest
from playwright.sync_api import expect

import cropdeck
from cropdeck.project import queries
from support.sources import small_video
from support.spots import spots_scene

pytestmark = [pytest.mark.browser, pytest.mark.slow]


@pytest.fixture
def project(tmp_path):
    with cropdeck.open(tmp_path / "spots.mp4", spots_scene(tmp_path / "spots.mp4")) as opened:
        opened.add(small_video(tmp_path / "later.avi", size=(320, 192)))
        yield opened


def test_regions_are_drawn_selected_removed_and_made_by_an_answer(editor, project):
    page, strip = editor.page, editor.page.locator(".cd-region-strip")
    page.set_viewport_size({"width": 1280, "height": 800})
    editor.settle()
    boxes = len(project.boxes)

    def regions():
        return project.ignored_regions.drop(columns="video").to_numpy().tolist()

    editor.button("Box")
    editor.button("Ignored regions")
    editor.drag((200.5, 10.5), (269.5, 79.5))
    assert regions() == [[200, 10, 270, 80, False]]
    editor.says("leaves out 200 boxes, of 4 tracks")
    expect(page.locator(".cd-stage-notes")).to_contain_text("1 box in an ignored region")
    editor.button("Whole camera")
    expect(strip).to_contain_text("in all 2 videos")
    assert regions() == [[200, 10, 270, 80, True]]

    # Esc drops a drag, and then the keys are the boxes' again.
    editor.drag((10, 100), (60, 150), release=False)
    editor.press("Escape")
    page.mouse.up()
    expect(strip).to_be_hidden()
    editor.press("Shift+R", "ArrowRight", "Control+Shift+ArrowDown", "Enter")
    assert regions()[1] == [145, 80, 177, 122, False]
    editor.press("W", "Delete")
    assert regions() == [[145, 80, 177, 122, False]]
    editor.press("Delete")
    editor.says("Select a region first")
    editor.press("Control+Z", "Escape")

    page.reload()
    editor.shows_frame(0)
    expect(page.locator("#cd-filter")).to_contain_text(f"of {boxes}")
    editor.click(160, 100)
    editor.button("Remove")
    editor.button("Done")
    assert (regions(), len(project.boxes)) == ([[200, 10, 270, 80, True]], boxes)

    editor.press("A")
    editor.question()
    page.locator(".cd-question-rows").get_by_text("7 times at one spot").click()
    expect(page.locator(".cd-question-text")).to_contain_text("7 times at one spot")
    editor.question()
    page.keyboard.press("Shift+I")
    expect(page.locator(".cd-last-answer")).to_contain_text("Add an ignored region")
    assert len(regions()) == 2
    editor.press("Escape")

    project.set_goal("detector")
    queries.save_settings(project.store, {"split_seconds": 2})
    editor.tab("Export")
    expect(page.locator(".cd-plan")).to_contain_text("Ignored regions are grey")
    page.locator("#cd-spot-check-bar").get_by_role("button", name="Spot check").click()
    expect(page.locator(".cd-sample rect[style]")).to_have_count(2)
