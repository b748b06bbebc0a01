"""A question about a missed object shows its new boxes before they are added."""

import pytest
from playwright.sync_api import expect

import cropdeck
from support.shapes import across, write_shapes

pytestmark = [pytest.mark.browser, pytest.mark.slow]

DASHES = """() => {
  const canvas = document.getElementById("cd-picture");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return new Uint32Array(data.buffer).filter((pixel) => pixel === 0xff0b9ef5).length > 50;
}"""


@pytest.fixture
def project(tmp_path):
    true = write_shapes(tmp_path / "a.mp4", [across(1, 0, 1, length=100), across(2, 0, 3, length=100)])
    with cropdeck.open(tmp_path / "a.mp4", true.query("track == 2 or frame < 60").drop(columns="thing")) as project:
        yield project


def test_the_new_boxes_are_shown_as_crops_and_on_the_picture(editor, project):
    page, before = editor.page, project.boxes
    editor.press("a")
    assert "in view without a box" in editor.question()
    new = page.locator(".cd-side", has_text="new boxes")
    expect(new.locator("canvas[data-state=ready]")).to_have_count(5)
    expect(new.locator("figcaption").first).to_contain_text("frame 60")
    page.keyboard.press("x")
    expect(page.locator(".cd-question")).to_contain_text("No questions are left")
    page.keyboard.press("Control+z")
    editor.question()

    page.keyboard.press("Enter")
    expect(page.locator(".cd-question-strip")).to_contain_text("Add boxes")
    page.wait_for_function(DASHES)
    assert project.boxes.equals(before)
    page.wait_for_timeout(editor.module("questions/card", "m.MIN_LOOK_MS"))
    editor.press("y")
    editor.says("No questions are left")
    page.wait_for_function(f"() => !({DASHES})()")
    assert len(project.boxes) >= len(before) + 35
    editor.press("Control+z")
    assert project.boxes.equals(before)
