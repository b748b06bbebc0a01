"""Attributes in the page, by keyboard."""

import pytest
from playwright.sync_api import expect

from support.browser import centre

pytestmark = pytest.mark.browser

NAME = "<b>coat</b>"


def test_make_set_filter_and_change_an_attribute(editor, project):
    page, boxes = editor.page, project.boxes
    track = int(boxes.loc[1, "track"])
    later = boxes.groupby("track")["frame"].agg(["min", "max"])
    project.edit.split(track, int(later.loc[track, "max"]) - 2)
    project.edit.same_object([(0, track), (0, int(project.boxes["track"].max()))])
    own = boxes.index[boxes["track"] == track].tolist()

    def having(value):
        return project.boxes.index[project.boxes[f"attr_{NAME}"] == value].tolist()

    editor.press("p")
    editor.press(*NAME, "Tab", *"dark, light,red", "Enter")
    editor.says(f"Add attribute {NAME}")
    editor.press("Escape")
    target = page.locator("#cd-edit").get_by_role("button", name="What the digits set")
    expect(target).to_have_text(f"0–9: {NAME}")

    editor.click(*centre(boxes.loc[1]))
    editor.press("1")
    assert having("dark") == [1]
    expect(page.locator(".cd-crop-title")).to_contain_text(f"#{track} · dark")
    editor.press("Shift+Digit2")
    assert having("light") == own[:-3]
    editor.press("Alt+l", *"red", "Enter")
    assert having("red") == own
    editor.press("4")
    editor.says("has no value 4")
    editor.press("0", "p", "2", "p", "Shift+Digit1", "Control+z")
    assert (having("red"), project.boxes.loc[1, "class_id"]) == (own[1:], 2)

    editor.button("Filter")
    page.get_by_label(f"{NAME} unset", exact=True).press("Space")
    expect(page.locator("#cd-filter")).to_contain_text(f"Filter: {len(own) - 1} of")
    editor.press("Escape")

    editor.button("Classes…")
    page.get_by_label(f"Name of {NAME} red").fill("pink")
    editor.press("Enter")
    expect(page.get_by_label(f"Name of {NAME} pink")).to_be_focused()
    page.get_by_label(f"Remove {NAME} dark").press("Enter")
    editor.settle()
    assert (project.attributes, having("pink")) == ({NAME: ["light", "pink"]}, own[1:])
    editor.button(f"Remove {NAME}")
    editor.press("Escape")
    expect(target).to_have_text("0–9: class")
    expect(page.locator("#cd-filter")).to_contain_text("Filter: all")
    editor.press("Control+z")
    assert having("pink") == own[1:]
