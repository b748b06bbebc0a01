"""Boxes under the mouse and the keys."""

import numpy as np
import pytest
from playwright.sync_api import expect

from support.browser import Editor, centre, open_from_page

pytestmark = pytest.mark.browser

XYXY = ["x1", "y1", "x2", "y2"]


def corners(project, box):
    return project.boxes.loc[box, XYXY].to_numpy(float)


def test_each_handle_moves_its_own_edges_when_zoomed_and_panned(editor, project):
    editor.page.mouse.move(*editor.on_screen(*centre(project.boxes.loc[1])))
    editor.page.mouse.wheel(0, -400)
    editor.settle()
    before = editor.on_screen(200, 300)
    editor.drag((200, 300), (210, 305))
    assert editor.on_screen(200, 300)[0] > before[0] + 20
    editor.click(*centre(project.boxes.loc[1]))
    for across, down in [(0, 0), (0.5, 0), (1, 0), (0, 0.5), (1, 0.5), (0, 1), (0.5, 1), (1, 1)]:
        x1, y1, x2, y2 = start = corners(project, 1)
        x, y = x1 + (x2 - x1) * across, y1 + (y2 - y1) * down
        editor.drag((x, y), (x + 4, y - 5))
        expected = [4 * (across == 0), -5 * (down == 0), 4 * (across == 1), -5 * (down == 1)]
        assert corners(project, 1) - start == pytest.approx(expected, abs=0.5)


def test_draw_relabel_reject_undo_redo(editor, project):
    original = project.boxes
    editor.button("Draw")
    editor.drag((150, 450), (100, 400))
    drawn = editor.selected_id()
    assert corners(project, drawn) == pytest.approx([100, 400, 150, 450], abs=1)
    assert tuple(project.boxes.loc[drawn, ["origin", "class_name"]]) == ("drawn", "person")

    editor.choose("Class", "dog")
    assert project.boxes.loc[drawn].class_name == "dog"
    editor.press("Delete")
    assert drawn not in project.boxes.index
    assert drawn not in editor.shown_ids()

    editor.press("f", "f", *["Control+z"] * 3)
    editor.shows_frame(0)
    assert project.boxes.equals(original)
    editor.press("Control+Shift+z")
    editor.button("Redo")
    assert project.boxes.loc[drawn].class_name == "dog"

    editor.press("n")
    editor.click(400, 500)
    editor.click(440, 540)
    editor.settle()
    assert corners(project, editor.selected_id()) == pytest.approx([400, 500, 440, 540], abs=1)

    edited = project.boxes
    editor.drag((420, 520), (300, 500), release=False)
    editor.press("Escape")
    editor.page.mouse.up()
    editor.settle()
    assert project.boxes.equals(edited)


def test_keys_typed_faster_than_frames_load_act_on_the_frame_they_were_meant_for(editor, project):
    editor.click(*centre(project.boxes.loc[1]))
    editor.press("v", "v", "Delete", "f", "Delete", "f")
    editor.shows_frame(22)
    assert {19, 20, 21, 22} - set(project.boxes.query("track == 2").frame) == {20, 21}

    # A frame that comes after the user has gone back is not shown.
    with editor.delayed("frame"):
        editor.module("core/playhead", "void (window.late = m.playhead.seek(60), m.playhead.seek(22))")
    editor.page.evaluate("late")
    assert editor.module("core/playhead", "m.playhead.view.frame") == 22

    # A box that was grabbed on the outgoing frame is not moved unseen.
    before = project.boxes
    first, second = (before.query(f"frame == 22 and track == {track}").iloc[0] for track in (2, 1))
    with editor.delayed("frame"):
        editor.page.keyboard.press("End")
        editor.drag(centre(first), (300, 300), release=False)
    editor.shows_frame(project.videos.loc[0, "frames"] - 1)
    editor.page.mouse.up()
    editor.settle()
    assert project.boxes.equals(before)

    # A key that waits for its frame is not saved yet, and an export waits for it.
    with editor.delayed("frame"):
        for key in ("Home", "v", "v", "v", "v", "Delete"):
            editor.page.keyboard.press(key)
        assert editor.page.locator("#cd-saved").inner_text() == "Saving…"
        editor.module("core/commands", "void (window.saved = m.allSaved())")
    editor.page.evaluate("saved")
    assert project.undo() == "Reject a box"

    # Keys that are still waiting keep their box and their frame, whatever is clicked next.
    editor.go_to(22)
    editor.click(*centre(first))
    with editor.delayed("command"):
        for _ in range(3):
            editor.page.keyboard.press("ArrowRight")
        editor.click(*centre(second))
        editor.page.keyboard.press("ArrowRight")
        editor.page.get_by_label("Scrub").click()
    editor.settle()
    moved = (project.boxes["x1"] - before["x1"]).round()
    assert moved[moved != 0].to_dict() == {first.name: 3, second.name: 1}


def test_the_crops_follow_the_settings(editor):
    page = editor.page
    page.locator("#cd-setting-size input").fill("64x128")
    expect(page.locator("#cd-fact-output")).to_have_text("64×128")
    assert editor.pixels().shape == (128, 64, 3)
    page.get_by_label("window").check()
    expect(page.locator("#cd-fact-window")).to_contain_text("64×128")
    page.locator("#cd-setting-size input").fill("huge")
    page.locator("#cd-setting-size input").press("Enter")
    expect(page.get_by_text("“Size” cannot be 'huge'").first).to_be_visible()
    page.reload()
    expect(page.locator("#cd-setting-size input")).to_have_value("64x128")


@pytest.mark.slow
def test_two_tabs_and_a_notebook_see_each_other_and_overwrite_nothing(editor, app, project, new_page):
    other = Editor(new_page(), app.url)
    x, y = centre(project.boxes.loc[1])
    other.drag((x, y), (x + 40, y), release=False)
    editor.drag((x, y), (x - 40, y))
    other.page.mouse.up()
    other.says("another tab or a notebook")
    assert centre(project.boxes.loc[1]) == pytest.approx((x - 40, y), abs=1)
    other.settle()
    assert np.array_equal(other.pixels(), editor.pixels())

    project.edit.relabel(1, "dog")
    expect(editor.page.locator(".cd-crop-title")).to_contain_text("dog")

    # A refusal stays in sight, though the next edit is saved at once.
    other.module("core/commands", "(m.command('reject', {boxes: 1}, 0), await m.command('reject', {boxes: 2}))")
    expect(other.page.locator(".cd-toast > p")).to_contain_text(["another tab or a notebook", "Done: Reject a box"])

    # The same file, opened again, is shown where it was left.
    editor.go_to(30)
    opening = editor.module("core/session", "m.session.state.project")
    editor.page.click("#cd-show-open")
    open_from_page(editor.page, project.path)
    expect(editor.page.locator("#cd-open")).to_be_hidden()
    assert editor.module("core/session", "(await m.session.poll(), m.session.state.project)") != opening
    editor.settle()
    editor.shows_frame(30)
