"""What the page shows before its scripts have arrived."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

# The words are in the style sheet, as no script of ours is there to write them.
STYLED_TEXT = """() => [...document.querySelectorAll('#cd-edit > *')]
    .some((one) => one.checkVisibility() && getComputedStyle(one, '::before').content.includes('Loading'))"""


@pytest.mark.slow
def test_the_page_says_loading_until_the_editor_is_there(app, new_page):
    page, held = new_page(), []
    page.route("**/cropdeck/static/editor/editor.js", lambda route: held.append(route))
    with page.expect_request("**/editor/editor.js"):
        page.goto(app.url)
    page.wait_for_function(STYLED_TEXT)
    held[0].continue_()
    expect(page.locator("#cd-picture")).to_have_attribute("data-frame", "0")
    assert not page.evaluate(STYLED_TEXT)


@pytest.mark.slow
def test_keys_wait_for_a_tab_however_long_it_takes(editor, project):
    page, held = editor.page, []
    with editor.delayed("grid_listing"):
        editor.tab("Review")
        page.keyboard.press("ArrowRight")
        # A minute goes by, and the tab is clicked again.
        page.evaluate("() => { const now = performance.now.bind(performance); performance.now = () => now() + 60e3; }")
        editor.tab("Review")
        page.keyboard.press("Delete")
    editor.says("Done: Reject a box")

    page.route("**/export/export-tab.js", lambda route: held.append(route))
    with page.expect_request("**/export/export-tab.js"):
        editor.tab("Export")
    page.keyboard.press("Control+z")
    held[0].continue_()
    editor.says("Undone: Reject a box")
    assert len(project.boxes) == 907
