"""The list of questions, in its dialog and on the picture."""

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def texts(project):
    return project.suspects["text"].tolist()


def test_the_list_waits_for_the_analysis_and_answers_count_once_and_can_be_taken_back(editor, project):
    page, raw = editor.page, project.boxes
    rows = page.locator(".cd-question-rows > button")
    editor.press("j")  # This ranks the questions without an analysis.
    expect(page.locator(".cd-question-strip")).to_be_visible()
    with editor.delayed("search_questions"):
        editor.press("a")
        page.wait_for_function("() => held.length")
        editor.module("questions/list", "m.refreshQuestions()")
        expect(page.locator(".cd-question")).to_have_text("Looking…")
        expect(rows.filter(visible=True)).to_have_count(0)
    first, ranking = editor.question(), texts(project)
    assert first == ranking[0]
    expect(rows).to_have_text(ranking[:10])

    with editor.delayed("command"):
        for key in "yyxy":
            page.keyboard.press(key)
    editor.says("put right")
    second = editor.question()
    expect(page.locator("#cd-question-count")).to_contain_text("1 answer,")
    assert second in set(texts(project)) - {first}
    page.keyboard.press("x")
    assert editor.question() != second
    assert second not in texts(project)
    for question in (second, first):
        page.keyboard.press("Control+z")
        assert editor.question() == question
    assert (project.boxes.equals(raw), project.undo()) == (True, None)

    # A better question that turns up meanwhile comes next, since the user has skipped nothing.
    page.keyboard.press("x")
    assert editor.question() != first
    project.undo()
    expect(rows).to_have_text(ranking[:10])
    page.keyboard.press("x")
    assert editor.question() == first
    project.undo()
    expect(rows).to_have_text(ranking[:10])

    for key, rank in [("ArrowRight", 1), ("PageDown", 10), ("PageUp", 9)]:
        page.keyboard.press(key)
        assert editor.question() == ranking[rank]
    rows.nth(3).click()
    assert editor.question() == ranking[3]

    reasons = project.suspects["reason"]
    editor.choose("Reason", f"Same object ({(reasons == 'same_object').sum()})")
    assert editor.question() == ranking[reasons.tolist().index("same_object")]
    expect(page.locator("#cd-questions .cd-answers > button:visible > span")).to_have_text(["Different", "Same"])
    editor.choose("Reason", f"Gaps ({(reasons == 'gap').sum()})")
    editor.question()
    page.get_by_role("button", name="Fix all: gaps").click()
    editor.says("Done")
    gaps = {text for text, reason in zip(ranking, reasons, strict=True) if reason == "gap"}
    assert not gaps & {editor.question(), *texts(project)}


def test_the_picture_goes_through_the_same_list(editor, project):
    page, strip = editor.page, editor.page.locator(".cd-question-strip")

    def is_at(rank):
        question = project.suspects.iloc[rank]
        expect(strip.get_by_role("status")).to_have_text(question.text)
        editor.shows_frame(question.frame)
        editor.settle()
        assert editor.selected_id() == question.box

    project.set_goal("classifier")  # Its crops are stretched, and have no surroundings to judge by.
    with page.expect_request(lambda sent: sent.url.endswith("/tiles") and '"fit":"expand"' in sent.post_data):
        editor.press("a")
    editor.question()
    page.keyboard.press("ArrowRight")
    editor.question()
    page.keyboard.press("Enter")
    is_at(1)
    editor.press("Shift+J")
    is_at(0)

    page.wait_for_timeout(editor.module("questions/card", "m.MIN_LOOK_MS"))
    with editor.delayed("command"):
        for key in "xy":
            page.keyboard.press(key)
    editor.settle()
    assert (bool(project.undo()), project.undo()) == (True, None)

    # A better question that has turned up meanwhile comes next, since the user has skipped nothing.
    editor.module("core/session", "m.session.poll()")  # An answer is refused until the page knows of the undo.
    editor.button("Close the question")
    editor.press("j")
    is_at(0)
    best = texts(project)[0]
    page.wait_for_timeout(editor.module("questions/card", "m.MIN_LOOK_MS"))
    editor.press("x")
    is_at(0)
    assert project.undo()
    expect(strip.locator(".cd-hint")).to_contain_text("2 of ")
    page.wait_for_timeout(editor.module("questions/card", "m.MIN_LOOK_MS"))
    editor.press("x")
    expect(strip.get_by_role("status")).to_have_text(best)
    worth = project.suspects.attrs["worth_answering"]
    expect(strip.locator(".cd-hint")).to_have_text(f"1 of {worth} worth answering")

    editor.press("j")
    is_at(1)
    editor.press("Shift+Delete")  # An edit by hand settles the question too.
    expect(strip).to_be_hidden()
    editor.press("j")
    editor.button("Close the question")
    expect(strip).to_be_hidden()
