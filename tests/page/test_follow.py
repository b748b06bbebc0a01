"""Keyframes and following, with a real mouse and keys."""

import numpy as np
import pytest
from playwright.sync_api import expect

from cropdeck.boxes.geometry import iou
from cropdeck.boxes.table import XYXY, corners_of
from support.browser import Editor, centre

pytestmark = pytest.mark.browser


def track_of(project, track):
    return project.boxes.query(f"track == {track}").set_index("frame").sort_index()


def until_frame(editor, frame):
    editor.page.wait_for_function(f"document.getElementById('cd-picture').dataset.frame >= {frame}")


def test_a_missed_walker_becomes_a_track_in_three_actions(project, app, new_page):
    """The actions are a drag, O and Esc. The detector's boxes of the walker are the truth."""
    walker = track_of(project, 20)
    project.edit.reject_track(20)
    editor, before = Editor(new_page(), app.url), project.boxes
    editor.go_to(40)

    editor.page.keyboard.down("Shift")
    editor.drag(walker.loc[40, ["x1", "y1"]], walker.loc[40, ["x2", "y2"]])
    editor.page.keyboard.up("Shift")
    editor.page.keyboard.press("o")
    expect(editor.page.locator(".cd-stage-notes")).to_contain_text("Following")
    until_frame(editor, 45)
    expect(editor.page.locator(".cd-crop-title")).to_contain_text("followed")
    assert editor.pixels().std() > 10
    until_frame(editor, 79)
    editor.press("Escape")

    editor.says("Done: Follow track")
    new = project.boxes.drop(before.index).set_index("frame")
    assert new["track"].nunique() == 1
    assert list(new.index[:40]) == list(range(40, 80))
    editor.shows_frame(new.index[-1])
    both = new.index.intersection(walker.index)
    assert (iou(corners_of(new.loc[both]), corners_of(walker.loc[both])) > 0.5).mean() > 0.9
    editor.press("Control+z")
    assert len(project.boxes) == len(before) + 1


@pytest.mark.slow
def test_drawing_and_dragging_add_keyframes(editor, project):
    def draw(start, end, key="n"):
        editor.press(key)
        editor.drag(start, end)
        return project.boxes["track"][editor.selected_id()]

    # The box that the page selects by itself is not continued.
    editor.go_to(70)
    track = draw((100, 400), (150, 450))
    assert list(track_of(project, track).index) == [70]

    editor.press("v")
    assert draw((200, 400), (250, 450)) == track
    editor.says("fill 9 frames")
    editor.press("v")
    expect(editor.page.locator(".cd-stage-notes")).to_contain_text(f"#{track} has no box here")
    editor.drag((225, 425), (325, 425))
    assert track_of(project, track)["x1"].tolist() == pytest.approx(range(100, 301, 10), abs=1.5)

    editor.press("c")
    editor.drag((225, 425), (225, 475))
    assert track_of(project, track)["y1"][[70, 75, 80, 85, 90]].tolist() == pytest.approx(
        [400, 425, 450, 425, 400], abs=1.5
    )
    editor.press("Control+z")
    assert track_of(project, track)["y1"].tolist() == pytest.approx([400] * 21, abs=1.5)

    editor.go_to(90)
    editor.press("f", "f")
    editor.press("n", "Shift+ArrowDown", "Enter")
    assert track_of(project, track)["y1"][[91, 92]].tolist() == pytest.approx([405, 410], abs=1.5)

    editor.go_to(95)
    assert draw((400, 400), (450, 450), "Shift+N") != track


@pytest.mark.slow
def test_a_correction_is_followed_from(project, app, new_page):
    truck = project.boxes.query("frame == 0 and track == 4").iloc[0]
    project.edit.reject(project.boxes.index)
    project.edit.draw(0, truck[XYXY])
    editor = Editor(new_page(), app.url)
    editor.module("editor/player", "m.player.speed = 0.5")
    editor.click(*centre(truck))
    editor.page.keyboard.press("o")
    until_frame(editor, 5)

    # On the way: following goes on from the dragged box.
    x, y = centre(truck)
    with editor.delayed("cancel_job"):  # The drag ends before the run does.
        editor.drag((x, y), (x - 30, y), release=False)
        editor.page.mouse.up()
    editor.says("Done: Move a box")
    boxes = project.boxes
    (corrected,) = boxes.query("origin == 'edited'")["frame"]
    until_frame(editor, corrected + 8)
    editor.press("o")
    editor.says("Stopped on frame")
    track = boxes["track"].iloc[0]
    later = track_of(project, track).loc[corrected:]
    assert len(later) > 8
    assert np.abs(later["x1"] - (truck.x1 - 30)).max() < 4

    # Afterwards: the picture stays, and the followed boxes beyond are redone.
    editor.go_to(corrected + 4)
    editor.press("Shift+ArrowDown")
    editor.says("Reached frame")
    editor.shows_frame(corrected + 4)
    assert track_of(project, track)["y1"].iloc[-1] == pytest.approx(truck.y1 + 10, abs=3)
    editor.press("Control+z")
    assert track_of(project, track).loc[corrected:].equals(later)


def following_the_truck(project, app, new_page):
    """An editor that is a few frames into following the only box, and the truck on which that is drawn."""
    truck = project.boxes.query("frame == 0 and track == 4").iloc[0]
    project.edit.reject(project.boxes.index)
    project.edit.draw(0, truck[XYXY])
    editor = Editor(new_page(), app.url)
    editor.click(*centre(truck))
    editor.page.keyboard.press("o")
    until_frame(editor, 3)
    return editor, truck


@pytest.mark.slow
def test_following_ends_on_the_frame_on_screen_or_with_the_marked_range(project, app, new_page):
    editor, _ = following_the_truck(project, app, new_page)
    with editor.delayed("crop"):  # The picture stalls, and the tracker could go on.
        editor.page.wait_for_timeout(700)
        editor.press("Escape")
    editor.says("Stopped on frame")
    shown = editor.module("core/playhead", "m.playhead.frame")
    assert project.boxes["frame"].tolist() == list(range(shown + 1))
    assert shown < 12

    editor.press("f", "[", "v", "]", "c", "d", "o")
    editor.says("outside the marked range")
    editor.press("Escape", "[", "v", "]", "c")
    editor.page.keyboard.press("o")
    editor.says(f"Reached frame {shown + 10}")
    assert project.boxes["frame"].max() == shown + 10
    editor.shows_frame(shown + 10)
    assert editor.module("editor/tool", "m.tool.range") is None


def test_a_new_box_joins_and_changes_only_what_the_page_shows(editor, project):
    page, original = editor.page, project.boxes

    def draw(x):
        page.keyboard.down("Shift")
        editor.drag((x, 400), (x + 40, 450), release=False)
        page.mouse.up()
        page.keyboard.up("Shift")

    def drawn():
        editor.settle()
        return project.boxes.query("origin == 'drawn'").groupby("track")["frame"].agg(list).tolist()

    # While a box is placed by keyboard, no key acts on the box that was selected before.
    editor.click(*centre(original.loc[1]))
    editor.press("n", "ArrowLeft", "Shift+Delete")
    editor.says("Finish the new box first")
    editor.press("Delete")
    assert editor.module("editor/draft", "m.activeBox().id") == 1
    assert project.boxes.equals(original)

    editor.press("Delete")
    draw(100)
    assert drawn() == [[0]]
    assert project.boxes["track"][editor.selected_id()] > original["track"].max()

    # The reply comes when the page is on another frame, and after the next box is drawn.
    editor.press("Escape")
    with editor.delayed("command"):
        for frame in (10, 20):
            draw(200)
            page.keyboard.press("v")
            editor.shows_frame(frame)
    assert drawn() == [[0], [0, 10]]
    expect(page.locator(".cd-stage-notes")).to_contain_text("Drag or draw one to add a keyframe")

    editor.go_to(78)
    draw(300)
    expect(page.get_by_role("dialog")).to_contain_text("fills 67 frames")
    assert drawn() == [[0], [0, 10]]
    page.keyboard.press("Enter")
    editor.says("which starts track")
    editor.go_to(98)
    draw(400)
    page.get_by_role("button", name="Add it to #").click()
    editor.says("fill 19 frames")
    assert drawn() == [[0], [0, 10], [78, 98]]
    editor.press("Delete")
    editor.says("Also rejected 19 boxes")


@pytest.mark.slow
def test_following_goes_on_after_several_quick_nudges(project, app, new_page):
    editor, truck = following_the_truck(project, app, new_page)
    with editor.delayed("command"):
        for _ in range(3):
            editor.page.keyboard.press("Shift+ArrowLeft")
        frame = int(editor.picture.get_attribute("data-frame"))
    until_frame(editor, frame + 3)
    editor.press("Escape")
    assert project.boxes.query("origin == 'edited'")["x1"].tolist() == [pytest.approx(truck.x1 - 30, abs=3)]


def test_the_model_is_chosen_knowingly_and_a_bad_one_changes_nothing(editor, project):
    before = project.boxes
    editor.button("More")
    editor.page.get_by_role("button", name="Follow with a model…").click()
    expect(editor.page.get_by_role("dialog")).to_contain_text("is downloaded")
    editor.page.get_by_label("Tracking model").fill("/no/such/model")
    editor.page.keyboard.press("Enter")
    editor.press("o")
    editor.says("outside the folders")
    assert project.boxes.equals(before)
    editor.press("?")
    expect(editor.page.get_by_role("dialog")).to_contain_text("Follow the box back with /no/such/model")
