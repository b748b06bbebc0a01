"""Lists, colours, captions and questions that must do what they show."""

import numpy as np
import pytest
from playwright.sync_api import expect

from support.browser import Editor, centre
from support.sources import small_video

pytestmark = pytest.mark.browser

CONTRAST = """(element) => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
  let behind = element;
  while (getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") behind = behind.parentElement;
  const ratio = light(getComputedStyle(element).color) / light(getComputedStyle(behind).backgroundColor);
  return Math.max(ratio, 1 / ratio);
}"""


def test_labels_are_made_from_the_list_and_what_is_shown_can_be_read(project, app, new_page, tmp_path):
    project.add(small_video(tmp_path / f"{'a_long_name_' * 9}.avi", 3))
    project.edit.relabel(2, 21)
    project.edit.add_attribute("coat", ["dark"])
    editor = Editor(new_page(), app.url)
    page = editor.page
    editor.click(*centre(project.boxes.loc[1]))
    editor.press("l", *"pram", "Enter")
    editor.says("Relabel")
    editor.press("p", "l", *"dar", "ArrowDown", "Enter")
    editor.says("Set coat")
    assert project.boxes.loc[1, ["class_name", "attr_coat"]].tolist() == ["pram", "dar"]
    colours = editor.module("core/colours", f"{list(project.class_names)}.map(m.classColour)")
    assert len(set(colours)) == len(colours) > 80

    page.set_viewport_size({"width": 1280, "height": 800})
    for part in (page.locator(".cd-header").get_by_role("button", name="Steps"), page.locator("#cd-saved")):
        expect(part).to_be_in_viewport(ratio=0.99)

    editor.button("Filter")
    page.get_by_label("Lowest confidence").fill("80")
    page.keyboard.press("Enter")
    editor.says("For 80%, give 0.8")
    expect(page.get_by_label("Lowest confidence")).to_have_value("")
    page.keyboard.press("Escape")

    editor.button("Videos")
    heights = page.locator(".cd-videos .cd-link")
    expect(heights).to_have_count(2)
    assert heights.first.bounding_box()["height"] < 24
    page.keyboard.press("Escape")

    # Far enough up, the picture and all its boxes are out of view.
    editor.module("editor/viewport", "(m.viewport.top = -5000, void 0)")
    editor.press("b")
    assert len(np.unique(editor.pixels("#cd-picture").reshape(-1, 3), axis=0)) == 1

    for is_dark in ("false", "true"):
        page.evaluate(f"document.body.classList.toggle('dark', {is_dark})")
        page.wait_for_function("!document.getAnimations().some((one) => one instanceof CSSTransition)")
        assert page.get_by_role("tab", name="Edit").evaluate(CONTRAST) >= 4.5


@pytest.mark.slow
def test_merge_reaches_every_double_and_undo_asks_about_another_tabs_edit(project, app, new_page):
    project.edit.reject(project.boxes.index)
    for track in (101, 102, 103):
        project.edit.draw(0, (100, 100, 200, 100 + track), track=track)
    for track in (104, 105):
        project.edit.draw(0, (3 * track, 400 * (track - 104), 3 * track + 40, 400 * (track - 104) + 50), track=track)
    editor = Editor(new_page(), app.url)
    page, dialog = editor.page, editor.page.get_by_role("dialog")

    def tracks():
        return sorted(project.boxes["track"])

    editor.click_lane(101, 0)
    editor.press("m")
    for track in (102, 103):
        editor.click(150, 150)
        editor.says(f"Press Enter for #{track}")
    editor.press("Enter")
    assert tracks() == [101, 102, 104, 105]

    other = Editor(new_page(), app.url)
    other.tab("Review")
    other.press("t")
    rows = other.page.locator(".cd-track-row")
    expect(rows).to_have_count(4)
    for track in (104, 105):
        rows.filter(has_text=f"#{track}").locator("strong").click(modifiers=["Control"])
    other.press("m")
    other.says("merge them")
    other.button("Merge")
    other.page.get_by_role("dialog").get_by_role("button", name="Merge").click()
    other.says("Done: Merge track 105 into 104")

    page.bring_to_front()
    page.reload()
    editor.shows_frame(0)
    editor.press("Control+z")
    expect(dialog).to_contain_text("“Merge track 105 into 104” was done in another tab")
    editor.press("Enter")
    expect(dialog).to_have_count(0)
    assert tracks() == [101, 102, 104]
    editor.press("Control+z")
    editor.press("Tab", "Enter")
    editor.says("Undone: Merge track 105")
    editor.press("Control+z")
    assert tracks() == [101, 102, 103, 104, 105]
