"""Clean up, the questions, and who is who in Edit."""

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


@pytest.mark.slow
def test_questions_are_answered_only_once_shown_and_can_be_taken_back(editor, project):
    page, raw = editor.page, project.boxes
    # This analyses and ranks. Otherwise the page would start from its ranking of before the analysis.
    first = project.suspects.text.iloc[0]
    editor.picture.focus()
    editor.press("a")
    assert editor.question() == first

    start = queries.revision(project)
    with editor.delayed("command"):
        for key in "yyxy":
            page.keyboard.press(key)
    editor.says("put right")
    second = editor.question()
    assert queries.revision(project) == start + 1
    # It comes from the ranking before the answer, without waiting for the next one.
    assert second in set(project.suspects.text) - {first}
    page.keyboard.press("x")
    assert editor.question() != second
    assert second not in set(project.suspects.text)
    for question in (second, first):
        page.keyboard.press("Control+z")
        assert editor.question() == question
    assert project.boxes.equals(raw)
    page.keyboard.press("ArrowRight")
    assert editor.question() == project.suspects.text.iloc[1]

    # Edit asks the same question, with the same keys.
    def is_at(rank):
        suspect = project.suspects.iloc[rank]
        expect(page.locator(".cd-suspect-reason")).to_have_text(suspect.text)
        editor.shows_frame(project.boxes.frame[suspect.box])
        editor.settle()
        assert editor.selected_id() == suspect.box

    page.keyboard.press("Enter")
    is_at(1)
    editor.press("Shift+J")
    is_at(0)
    page.wait_for_timeout(editor.module("cleanup/answers", "m.MIN_LOOK_MS"))
    start = queries.revision(project)
    with editor.delayed("command"):
        for key in "yx":
            page.keyboard.press(key)
    editor.settle()
    is_at(0)
    assert queries.revision(project) == start + 1

    editor.tab("Review")
    gaps = project.suspects.query("reason == 'gap'").text.tolist()
    expect(page.get_by_label("Reason")).to_contain_text(f"All reasons ({len(project.suspects)})")
    editor.choose("Reason", f"Gaps ({len(gaps)})")
    row = page.locator('.cd-suspect[data-index="0"]')
    expect(row).to_contain_text(gaps[0])
    row.get_by_label("Dismiss").click()
    expect(row).to_contain_text(gaps[1])
    row.locator("canvas").click()
    assert editor.question() == gaps[1]
    page.locator("#cd-questions").get_by_role("button", name=f"Fix all: gaps ({len(gaps) - 1})").click()
    editor.question()
    assert "gap" not in set(project.suspects.reason)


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
