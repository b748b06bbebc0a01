"""Checking the hard frames, and those that an export leaves out."""

import pytest
from playwright.sync_api import expect

from support.browser import Editor

pytestmark = [pytest.mark.browser, pytest.mark.slow]

# Every key and press of the mouse that reaches the page.
COUNT_ACTIONS = """() => {
    window.actions = 0;
    addEventListener("keydown", ({ key }) => (actions += !["Shift", "Control"].includes(key)), true);
    addEventListener("pointerdown", () => actions++, true);
}"""
# How many marks, or their words, lie under a caption.
COVERED_MARKS = """import(new URL("cropdeck/static/editor/captions.js", document.baseURI)).then(({ captions }) =>
    m.paintMarks(document.createElement("canvas").getContext("2d")).filter(([x, y, w, h]) =>
        captions.some(({ place: [x2, y2, w2, h2] }) => x < x2 + w2 && x2 < x + w && y < y2 + h2 && y2 < y + h)
    ).length)"""


def test_twelve_hard_frames_are_checked_and_exported_in_under_thirty_actions(project, app, new_page, tmp_path):
    project.set_goal("detector")
    project.edit.clean_up()
    while (questions := project.suspects).attrs["worth_answering"]:
        project.edit.dismiss(*questions.iloc[0][["box", "reason", "other_box"]])
    frames, before = project.hard_frames(12)["frame"].tolist(), project.boxes
    editor = Editor(page := new_page(), app.url)
    page.set_viewport_size({"width": 1280, "height": 800})
    bar, look_ms = page.locator(".cd-checking"), editor.module("questions/card", "m.MIN_LOOK_MS")

    def is_at(rank, frame):
        expect(bar).to_contain_text(f": {rank} of")
        editor.shows_frame(frame)
        editor.settle()
        page.wait_for_timeout(look_ms)

    page.evaluate(COUNT_ACTIONS)
    editor.button("Next step: Hard frames")
    for rank, frame in enumerate(frames, 1):
        is_at(rank, frame)
        expect(bar).to_contain_text("Marked: ")
        if rank == 1:
            editor.settle()
            assert editor.module("editor/captions", "m.captions.length")
            assert editor.module("editor/marks", COVERED_MARKS) == 0
        if rank == 2:
            editor.press("n")
            editor.drag((20, 20), (60, 90))
            expect(bar).to_contain_text("1 drawn")
            editor.press("f", "y")  # Only the listed frame can be said to be complete.
            editor.press("j")
            is_at(rank, frame)
        editor.press("y")
        if rank == 3:
            is_at(4, frames[3])
            editor.press("Control+z")
            is_at(rank, frame)
            editor.press("y")
    editor.button("Export only checked frames")
    expect(page.locator(".cd-plan h2")).to_contain_text("12 frames")
    page.click("#cd-export-button")
    expect(page.get_by_role("link", name="zip")).to_be_visible()
    assert page.evaluate("actions") < 30

    labels = {int(path.stem[-6:]): path.read_text() for path in tmp_path.glob("**/*_frames/labels/*/*.txt")}
    counts = {frame: (before["frame"] == frame).sum() + (frame == frames[1]) for frame in frames}
    assert {frame: len(text.splitlines()) for frame, text in labels.items()} == counts
    assert editor.module("timeline/lanes", "[...m.lanes.checked]") == sorted(frames)

    page.get_by_label("Only checked frames").uncheck()
    left_out = project.export(tmp_path / "all", only_checked=False).left_out
    in_gaps = left_out["frame"][left_out["reason"] == "frames in a gap of a track"].tolist()
    editor.button(f"frames in a gap of a track: {len(in_gaps)}")
    is_at(1, in_gaps[0])
    editor.press("y")
    is_at(2, in_gaps[1])
    editor.press("Shift+J")
    expect(bar).to_contain_text("It is checked")
    editor.press("Shift+Y")
    expect(bar).to_contain_text("Does every object have its box?")
    editor.button("Stop checking frames")
    expect(bar).to_be_hidden()
