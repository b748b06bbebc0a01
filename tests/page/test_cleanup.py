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
    expect(dialog.locator(".cd-lead")).to_contain_text(f"{project.suspects.attrs['worth_answering']} question")
    assert len(project.boxes) < len(before)
    assert "interpolated" not in set(project.boxes.origin)
    dialog.get_by_role("button", name="Undo").click()
    reaches("ready")
    assert project.boxes.equals(before)

    editor.press("Escape")
    project.edit.clean_up()
    project.set_goal("re-identification")
    page.reload()
    expect(page.locator(".cd-steps .cd-primary:visible")).to_contain_text("Questions")
    project.filter(classes=["car"])
    editor.step("Clean up")
    expect(dialog.locator(".cd-lead")).to_contain_text("nothing that Clean up is sure to fix")
    expect(dialog.locator(".cd-fix")).to_have_count(0)


def test_the_top_bar_leads_from_the_goal_to_the_export_by_keyboard(editor, project):
    page, raw = editor.page, project.boxes
    page.set_viewport_size({"width": 1280, "height": 800})
    next_step, outlook = page.locator(".cd-steps .cd-primary:visible"), page.locator(".cd-outlook")
    expect(next_step).to_have_text("What will you train?")
    editor.press("Shift+Enter")
    editor.press("ArrowDown", "ArrowDown", "ArrowDown", "Enter")
    expect(next_step).to_have_text("Clean up")
    assert project.goal == "detector"
    editor.press("Shift+Enter")
    page.click("#cd-run-cleanup")
    expect(page.locator("#cd-cleanup .cd-lead")).to_contain_text("left")
    editor.press("Escape")
    assert len(project.boxes) != len(raw)

    editor.press("a")
    while editor.question() and project.suspects.attrs["worth_answering"]:
        expect(outlook).to_contain_text("would put right about")
        expect(outlook.get_by_role("button")).to_be_hidden()
        page.keyboard.press("x")
    expect(outlook).to_contain_text("You can stop here")
    passed_over = editor.question()
    page.keyboard.press("x")  # One can still go on.
    assert editor.question() != passed_over
    editor.press("Shift+Enter")
    expect(page.locator(".cd-checking")).to_contain_text("Hard frames: 1 of 12")
    expect(next_step).to_have_text("Hard frames12")
    project.edit.mark_checked(range(12))
    expect(next_step).to_have_text("Spot check")
    editor.press("Shift+Enter")
    expect(page.locator("#cd-spot-check")).to_be_visible()
    editor.press("Escape")
    expect(page.locator("#cd-export-button")).to_be_visible()
    expect(next_step).to_have_text("Spot check")

    project.filter(classes=["person"])
    project.set_goal("classifier")  # It can learn nothing from one class.
    editor.press("a")
    expect(outlook.locator("button")).to_contain_text("Go on to labels")
    editor.press("Escape")
    project.set_goal("detector")
    project.filter(classes=None)
    project.spot_check(count=5).finish([])
    expect(page.locator("body.cd-export-next")).to_be_attached()
    expect(next_step).to_have_count(0)
    project.set_goal("re-identification")  # That is another dataset, which nobody has checked.
    expect(next_step).to_have_count(1)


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
