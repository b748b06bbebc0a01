"""Clean up, and who is who in Edit."""

import pytest
from playwright.sync_api import expect

from cropdeck.project import queries

pytestmark = pytest.mark.browser


@pytest.mark.slow
def test_the_preview_follows_ticks_and_edits_and_is_one_undo_step(editor, project):
    page, raw = editor.page, project.boxes
    dialog = page.locator("#cd-cleanup")

    def row(name):
        return dialog.locator(".cd-fix", has=page.locator(f"[name={name}]"))

    def reaches(stage):
        expect(dialog).to_have_attribute("data-stage", stage)

    # The work goes on behind a closed dialog, which does not spring open again.
    editor.picture.focus()
    with editor.delayed("clean_up_preview"):
        editor.press("k")
        editor.button("Keep editing")
        editor.press("f")
        editor.shows_frame(1)
    editor.says("Clean up has looked")
    expect(dialog).to_have_count(0)
    editor.press("k")
    reaches("ready")
    expect(row("doubles").locator(".cd-example").first.locator("canvas[data-state=ready]")).to_have_count(2)

    found = [fix["name"] for fix in queries.preview_clean_up(project, [])["fixes"] if fix["count"]]
    assert dialog.get_by_role("checkbox").evaluate_all("(ticks) => ticks.map((tick) => tick.name)") == found
    assert "link" not in found  # Every box of the sample has a track.

    dialog.get_by_text("Compare with an image model").click()
    dialog.get_by_label("Image model").fill("../no such model")
    editor.press("Enter")
    expect(dialog.locator(".cd-note")).to_contain_text("outside the folders")
    editor.button("Try again")
    reaches("ready")

    row("gaps").get_by_role("checkbox").uncheck()
    expect(row("gaps")).to_contain_text("Left as it is")
    reaches("ready")
    assert project.boxes.equals(raw)

    # An edit from elsewhere, which the page has not heard of when the button is clicked.
    doubles = row("doubles").inner_text()
    planned = {fix["name"]: fix for fix in queries.preview_clean_up(project, ["gaps"])["fixes"]}
    with editor.delayed("state"):
        project.edit.reject_track(planned["doubles"]["examples"][0][0]["track"])
        page.click("#cd-run-cleanup")
    expect(dialog.locator(".cd-note")).to_contain_text("edited meanwhile")
    reaches("ready")
    assert row("doubles").inner_text() != doubles

    before = project.boxes
    editor.press("Enter")
    reaches("done")
    expect(dialog.locator(".cd-lead")).to_contain_text(f"{len(project.suspects)} question")
    assert len(project.boxes) < len(before)
    assert "interpolated" not in set(project.boxes.origin)
    dialog.get_by_role("button", name="Undo").click()
    reaches("ready")
    assert project.boxes.equals(before)

    editor.press("Escape")
    project.edit.clean_up()
    page.reload()
    expect(page.locator(".cd-steps .cd-primary:visible")).to_contain_text("Questions")
    project.filter(classes=["car"])
    editor.button("Clean up")
    expect(dialog.locator(".cd-lead")).to_contain_text("nothing that Clean up is sure to fix")
    expect(dialog.locator(".cd-fix")).to_have_count(0)


def test_cleaning_and_answering_lead_to_the_export(editor, project):
    page, raw = editor.page, project.boxes
    next_step = page.locator(".cd-steps .cd-primary:visible")
    expect(next_step).to_have_text("Clean up")
    next_step.click()
    page.click("#cd-run-cleanup")
    expect(page.locator("#cd-cleanup .cd-lead")).to_contain_text("left")
    editor.press("Escape")
    assert len(project.boxes) != len(raw)

    project.filter(classes=["car", "truck"])  # This leaves only a few questions.
    editor.button("Questions")
    while editor.question() is not None:
        page.keyboard.press("x")
    assert project.suspects.empty
    page.keyboard.press("Enter")
    expect(page.locator("#cd-export-button")).to_be_visible()
    expect(next_step).to_have_count(0)


def test_the_tracks_of_an_identity_share_a_colour_until_they_are_separated(editor, project):
    def colours():
        return editor.module("core/colours", "[13, 35, 16].map((track) => m.boxColour({classId: 0, track}, 0))")

    project.edit.same_object([(0, 13), (0, 35)])
    editor.click_lane(35, frame=40)
    expect(editor.page.locator(".cd-identity")).to_contain_text("2 passes")
    assert len(set(colours())) == 1
    editor.press("b")
    assert colours()[0] == colours()[1] != colours()[2]
    editor.button("Passes of this identity")
    editor.button("#13")
    expect(editor.page.locator(".cd-track-name")).to_have_text("#13")
    editor.button("Passes of this identity")
    editor.button("Separate")
    expect(editor.page.locator(".cd-identity")).to_be_hidden()
    assert len(set(colours())) == 3
