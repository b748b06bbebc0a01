"""Track actions, the timeline, classes, the filter and playback."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import cropdeck
import cropdeck_ui
from support import numbered
from support.browser import Editor, centre

pytestmark = pytest.mark.browser


def track(project, number):
    return project.boxes.query("track == @number").reset_index().set_index("frame")


def test_merge_split_swap_and_whole_track_edits(editor, project):
    original = project.boxes
    editor.click_lane(5, frame=30)
    editor.shows_frame(30)
    editor.press("m")
    editor.click_lane(7, frame=3)
    assert track(project, 7).empty
    assert len(track(project, 5)) == 100

    editor.press("Alt+m")
    new = original.track.max() + 1
    assert (track(project, 5).index.max(), track(project, new).index.min()) == (29, 30)

    one, two = track(project, 1).loc[30], track(project, 2).loc[30]
    editor.click(*centre(one))
    editor.button("More")
    editor.button("Swap")
    editor.click(*centre(two))
    editor.settle()
    assert (track(project, 1).loc[30].id, track(project, 2).loc[30].id) == (two.id, one.id)
    assert track(project, 1).loc[29].id == original.query("track == 1 and frame == 29").index[0]

    editor.click_lane(4, frame=10)
    assert track(project, 4).class_name.nunique() > 1
    editor.press("u")
    assert set(track(project, 4).class_name) == {"truck"}
    editor.press("Shift+Digit5")
    assert set(track(project, 4).class_name) == {"bus"}

    editor.page.mouse.move(*editor.lane_point(4, 20))
    editor.page.mouse.down()
    editor.page.mouse.move(*editor.lane_point(4, 24), steps=3)
    editor.page.mouse.up()
    editor.choose("Track class", "car")
    assert list(track(project, 4).query("class_name == 'car'").index) == [20, 21, 22, 23, 24]
    editor.press("[", "f", "f", "]", "Shift+Delete")
    assert set(range(30)) - set(track(project, 4).index) == {24, 25, 26}
    editor.button("Reject track")
    assert track(project, 4).empty
    editor.button("More")
    editor.button("Restore its rejected boxes")
    assert 25 in track(project, 4).index

    editor.press(*["Control+z"] * 9)
    assert project.boxes.equals(original)


def test_carry_interpolate_fill_smooth_nudge_and_paste(editor, project):
    before = track(project, 2)
    editor.picture.focus()
    editor.press("w", "v", "v", "ArrowUp", "c", "c", "Shift+ArrowRight", "ArrowDown")
    shift = lambda: (track(project, 2).x1 - before.x1).dropna()  # noqa: E731
    assert track(project, 2).loc[0, ["x1", "y1"]].tolist() == pytest.approx([before.x1[0] + 10, before.y1[0] + 1])

    editor.press("Shift+t")
    assert (shift().loc[:19] > 3).all()
    assert (shift().loc[20:] == 0).all()
    editor.press("t")
    assert shift()[20] == 0
    assert (shift().loc[21:] > 3).all()

    editor.press("r")
    editor.shows_frame(20)
    editor.press("e")
    editor.shows_frame(0)
    editor.press("f", "i")
    now = track(project, 2)
    assert now.x1.loc[:20].to_numpy() == pytest.approx(np.linspace(now.x1[0], now.x1[20], 21))

    assert 69 not in now.index
    editor.press("g")
    assert track(project, 2).origin[69] == "interpolated"
    editor.press("h")
    smoothed = track(project, 2)
    assert smoothed.x1.loc[21:45].diff().diff().abs().mean() < now.x1.loc[21:45].diff().diff().abs().mean()
    assert smoothed.x1[[0, 20]].equals(now.x1[[0, 20]])

    editor.press("Control+c")
    editor.go_to(55)
    editor.press("Control+v")
    assert (track(project, 2).x1[55], track(project, 2).id[55]) == (smoothed.x1[1], editor.selected_id())

    editor.press(".", ".")
    editor.click_lane(2, frame=58)
    editor.shows_frame(58)
    assert editor.module("timeline/timeline", "m.span.length") == 25
    editor.press("?")
    expect(editor.page.get_by_role("dialog")).to_contain_text("Alt+M")


@pytest.mark.slow
def test_classes_and_the_filter(editor, project, tmp_path):
    page, filter_button = editor.page, editor.page.locator("#cd-filter")
    editor.button("Classes…")
    with editor.delayed("counts"):
        page.get_by_label("New class").fill("<i>van</i>")
        editor.press("Enter")
        page.get_by_label("Name of class 0", exact=True).fill("walker")
        editor.press("Enter")
        editor.choose("Merge truck into", "<i>van</i>")
    editor.button("Close")
    assert project.boxes.class_name.value_counts().head(2).to_dict() == {"walker": 571, "<i>van</i>": 182}

    editor.picture.focus()
    editor.press("3", "3")
    assert project.boxes.class_name[0] == "kite"
    editor.press("Control+z")

    filter_button.click()
    page.get_by_label("Only walker").click()
    for label, value in [("Lowest confidence", "0.99"), ("Longer side from", "75")]:
        page.get_by_label(label).fill(value)
        editor.press("Enter")
    passing = project.boxes.query("class_id == 0 and confidence >= 0.99 and (y2 - y1 >= 75 or x2 - x1 >= 75)")
    expect(filter_button).to_have_text(f"Filter: {len(passing)} of 907 boxes")
    assert editor.shown_ids() == list(passing.query("frame == 0").index)
    assert project.export(tmp_path / "dataset").crops == len(passing)
    editor.button("Clear the filter")
    expect(filter_button).to_have_text("Filter: all 907 boxes")

    filter_button.click()
    with editor.delayed("command"):
        for name in ("walker", "car"):
            page.get_by_role("checkbox", name=name, exact=True).uncheck()
            editor.module("core/session", "m.session.emit('counts')")  # arrives before the filter's own reply
    left = project.boxes.query("class_name not in ['walker', 'car']")
    expect(filter_button).to_have_text(f"Filter: {len(left)} of 907 boxes")


def test_playback_keeps_each_crop_on_its_frame_and_boxes_can_be_linked(new_page, tmp_path):
    video = tmp_path / "h264.mp4"
    shutil.copy(next(video for video in numbered.VIDEOS if video.stem == "h264"), video)
    with cropdeck.open(video, numbered.write_labels(video, tmp_path / "tags")) as project:
        app = cropdeck_ui.launch(project)
        try:
            editor = Editor(new_page(), app.url)
            page = editor.page
            page.get_by_label("stretch").check()
            page.locator("#cd-setting-pad input[type=number]").fill("0")
            expect(page.locator("#cd-fact-window")).to_contain_text("96×32")
            editor.picture.focus()
            page.keyboard.press("Space")
            page.wait_for_function("document.getElementById('cd-picture').dataset.frame > 15")
            editor.press("Space")
            paused = int(editor.picture.get_attribute("data-frame"))
            assert numbered.read_tag(editor.pixels(".cd-tile")) == paused < 119
            x1, y1, x2, y2 = numbered.tag_box(paused)
            left, top, right, bottom = (
                round(value)
                for corner in [(x1, y1), (x2, y2)]
                for value in editor.module(
                    "editor/viewport", f"m.viewport.toStage({{x: {corner[0]}, y: {corner[1]}}})"
                ).values()
            )
            assert numbered.read_tag(editor.pixels("#cd-picture")[top + 2 : bottom - 2, left + 2 : right - 2]) == paused

            editor.choose("Speed", "4×")
            page.get_by_label("Play or pause").click()
            editor.shows_frame(119)

            editor.button("All tracks")
            editor.button("Link boxes into tracks")
            editor.says("Done: Link")
            assert project.boxes.track.notna().all()
            assert project.boxes.track.head(50).nunique() == 1
        finally:
            app.close()


@pytest.mark.slow
def test_an_edit_leaves_the_timeline_where_it_was_scrolled(editor, project):
    timeline = editor.page.locator(".cd-timeline")

    def scrolled():
        editor.settle()
        return timeline.evaluate("(list) => list.scrollTop")

    def catch_up():
        editor.module("core/session", "m.session.poll()")
        editor.module("timeline/lanes", "m.lanes.refresh()")

    editor.click_lane(4, frame=10)
    near = scrolled()
    timeline.hover()
    editor.page.mouse.wheel(0, 300)
    expect(timeline).to_have_js_property("scrollTop", near + 300)
    project.edit.same_object([(0, 13), (0, 35)])
    catch_up()
    assert scrolled() == near + 300

    # A split selects a new track, whose lane is further down and comes into sight.
    editor.click_lane(4, frame=90)
    editor.button("Split")
    editor.settle()
    catch_up()
    assert scrolled() > near + 100
