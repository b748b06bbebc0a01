"""From opening to a card with a spot check, by mouse and by keyboard."""

import re

import pytest
from playwright.sync_api import expect

from cropdeck.project import queries

pytestmark = [pytest.mark.browser, pytest.mark.slow]

LONG_LABEL = "a_person_who_walks_across_the_road"


def wait_for_screen(page, text=""):
    expect(page.locator("#cd-spot-check .cd-footer")).to_contain_text(text)
    expect(page.locator("#cd-spot-check .cd-question[aria-busy=false]")).to_be_visible()


def is_whole(caption):
    """Whether all of a caption's text lies inside its tile."""
    return caption.evaluate("""(caption) => {
        const range = document.createRange();
        range.selectNodeContents(caption);
        const [text, tile] = [range, caption.closest("[role=option]")].map((one) => one.getBoundingClientRect());
        return text.width > 0 && text.right <= tile.right && text.bottom <= tile.bottom;
    }""")


def finish(page):
    """Go on from the screen that is shown to the result."""
    at, screens = map(int, re.findall(r"\d+", page.locator("#cd-spot-check .cd-footer .cd-hint").inner_text())[:2])
    for number in range(at, screens + 1):
        wait_for_screen(page, f"Screen {number} of")
        page.keyboard.press("Enter")
    expect(page.locator("#cd-spot-check h3")).to_contain_text("% wrong")
    wait_for_screen(page)


def test_a_classifier_gets_a_card_with_a_spot_check(editor, project):
    page = editor.page
    bar, samples = page.locator("#cd-spot-check-bar"), page.locator(".cd-sample")
    marked = page.locator(".cd-sample[aria-selected=true]")
    page.set_viewport_size({"width": 1280, "height": 800})
    project.edit.rename_class("person", LONG_LABEL)
    editor.tab("Review")
    assert is_whole(page.locator(".cd-caption > span", has_text=LONG_LABEL).first)
    editor.tab("Export")
    page.get_by_role("button", name="A classifier").click()
    expect(page.get_by_role("button", name="A classifier")).to_have_attribute("aria-pressed", "true")
    assert project.goal == "classifier"

    # Nothing can be marked or passed before it has loaded.
    with editor.delayed("tiles"):
        bar.get_by_role("button", name="Spot check").click()
        samples.first.click()
        page.keyboard.press("Enter")
    wait_for_screen(page, "Screen 1 of")
    expect(marked).to_have_count(0)
    expect(samples.last).to_be_in_viewport(ratio=1)
    assert is_whole(samples.first.get_by_text(LONG_LABEL))
    samples.first.click()
    page.keyboard.press("Enter")
    wait_for_screen(page, "Screen 2 of")
    with page.expect_response("**/mark_spot_check"):
        editor.press("ArrowRight", "Space")

    page.reload()
    editor.tab("Export")
    bar.get_by_role("button", name="Continue at screen 2").click()
    wait_for_screen(page, "2 marked")
    expect(samples.nth(1)).to_have_attribute("aria-selected", "true")

    # A marked crop leads to its box. Once that is mended, the mark stays.
    track, frame = map(int, re.search(r"#(\d+) · frame (\d+)", marked.get_attribute("title")).groups())
    page.keyboard.press("ArrowRight")
    page.locator("#cd-spot-check").get_by_role("button", name="Open in Edit").click()
    editor.shows_frame(frame)
    editor.settle()
    assert project.boxes.loc[box := editor.selected_id(), "track"] == track
    editor.press("Delete")
    assert box not in project.boxes.index
    page.keyboard.press("Shift+K")
    wait_for_screen(page, "2 marked")
    marked.click()
    editor.says("stays marked")
    wait_for_screen(page, "2 marked")
    finish(page)
    expect(marked).to_have_count(2)
    result = page.locator("#cd-spot-check h3").inner_text()
    assert "wrong (2 of " in result
    page.keyboard.press("Enter")
    expect(page.locator("#cd-spot-check")).to_have_count(0)
    expect(bar.locator("button:focus")).to_have_count(0)  # One more Enter would drop the marks.

    expect(bar).to_contain_text(f"Spot check: {result}")
    page.click("#cd-export-button")
    expect(page.locator("#cd-export-status .cd-note").first).to_contain_text(result, timeout=60_000)
    page.get_by_text("Dataset card", exact=True).click()
    expect(page.locator(".cd-card pre")).to_contain_text(f"Spot check: {result}")

    project.edit.rename_class(LONG_LABEL, "walker")
    expect(bar).to_contain_text("The spot check is stale")
    queries.save_settings(project.store, {"pad": 0.7})
    expect(bar).to_contain_text("has no spot check")
    expect(bar.get_by_role("button")).to_have_text(["Spot check"])


def test_frames_show_their_boxes_and_one_without_a_picture_is_not_counted(editor, project):
    page, settings = editor.page, {"layout": "yolo", "split_seconds": 0.5, "every_nth": 10}
    queries.save_settings(project.store, settings)
    check = project.spot_check()
    first, second = check.boxes["frame"].unique()[:2]
    editor.tab("Export")

    def lose_the_second(route):
        """The server is asked for a frame that the video lacks, and so says that it has no picture."""
        request = route.request.post_data_json
        spots = [spot | {"frame": 5000} if spot["frame"] == second else spot for spot in request["spots"]]
        route.continue_(post_data=request | {"spots": spots})

    page.route("**/api/tiles", lose_the_second)
    page.locator("#cd-spot-check-bar").get_by_role("button", name="Spot check").click()
    wait_for_screen(page, "Screen 1 of")
    expect(page.locator(".cd-sample rect")).to_have_count((check.boxes["frame"] == first).sum().item())
    box, outline = check.boxes.iloc[0], page.locator(".cd-sample rect").first
    assert [float(outline.get_attribute(name)) for name in "xy"] == pytest.approx([box.x1, box.y1], abs=0.1)
    colours = editor.module(
        "core/colours", f"{check.boxes['class_id'][check.boxes['frame'] == first].tolist()}.map(m.classColour)"
    )
    assert [one.get_attribute("stroke") for one in page.locator(".cd-sample rect").all()] == colours
    page.keyboard.press("Space")
    finish(page)
    expect(page.locator("#cd-spot-check h3")).to_contain_text(f"(1 of {check.total - 1} frame")
