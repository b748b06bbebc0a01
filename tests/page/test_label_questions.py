"""What the page asks before it trusts labels or replaces a file, and what the Open panel keeps."""

import pytest
from playwright.sync_api import expect

import cropdeck
from support.browser import open_from_page
from support.sources import small_video, write_yolo

pytestmark = pytest.mark.browser


@pytest.mark.slow
def test_a_typo_a_stride_a_corrected_file_and_a_merge(editor, tmp_path):
    page, out = editor.page, tmp_path / "boxes.csv"
    videos = [small_video(tmp_path / f"clips/{stem}.avi", 30 + n) for n, stem in enumerate("ab")]
    for stem in "ab":
        for folder, count in [("run", 9), ("second", 10)]:
            write_yolo(tmp_path / folder, stem, [0] * count)
    with cropdeck.open(videos[0], tmp_path / "run") as elsewhere:
        elsewhere.edit.reject(0)

    page.click("#cd-show-open")
    open_from_page(page, tmp_path / "clisp", tmp_path / "run")
    expect(page.locator("#cd-report")).to_contain_text("clisp")
    page.locator("#cd-source input").press("End")
    editor.press("Backspace", "Backspace", "p", "s")
    expect(page.locator("#cd-labels input")).to_have_value(str(tmp_path / "run"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("has edits in another project. Open that one?")).to_be_visible()
    expect(page.locator("#cd-open").get_by_text("Another project,")).to_have_count(1)
    page.keyboard.press("Escape")

    editor.tab("Export")
    expect(page.locator(".cd-plan")).to_contain_text("Nothing is exported until the stride")
    editor.button("Labels")
    expect(page.get_by_text("It saw every frame", exact=True)).to_be_visible()
    page.get_by_text("It saw every frame", exact=True).click()
    expect(page.locator(".cd-plan")).to_contain_text("18 crops")
    editor.module("core/commands", "m.command('undo')")
    expect(page.locator(".cd-plan")).to_contain_text("Nothing is exported until the stride")
    page.get_by_text("The detector's stride was 3").press("Enter")
    expect(page.locator(".cd-plan")).to_contain_text("18 crops")
    page.keyboard.press("Escape")

    out.write_text("mine")
    page.get_by_text("Corrected boxes, as label files").click()
    page.get_by_label("csv").check()
    page.locator("#cd-labels-out input.cd-text").fill(str(out))
    for answer, said in [("Cancel", "Nothing was written"), ("Overwrite", "Wrote")]:
        assert out.read_text() == "mine"
        page.get_by_text("Write the labels").click()
        expect(page.get_by_role("dialog", name="Overwrite?")).to_contain_text("boxes.csv")
        page.get_by_role("dialog").get_by_role("button", name=answer).click()
        expect(page.locator("#cd-labels-out")).to_contain_text(said)
    assert [line.partition(",")[0] for line in out.read_text().splitlines()[1:4]] == ["2", "5", "8"]

    old = editor.module("core/session", "m.session.state.project")
    page.click("#cd-show-open")
    page.locator("#cd-labels input").fill(str(tmp_path / "second"))
    page.click("#cd-add-button")
    expect(page.locator(".cd-toast")).to_contain_text("18 boxes matched, and 2 came in new")
    expect(page.locator(".cd-plan")).to_contain_text("20 crops")
    expect(page.locator("#cd-open")).to_have_count(0)
    expect(page.locator("#cd-warnings")).to_be_hidden()
    # A view's request that crosses the switch is no news, but a dropped edit is.
    late = f"m.ask('counts', {{project: '{old}'}}).catch((error) => error.constructor.name)"
    assert editor.module("core/api", late) == "Outdated"
    expect(page.locator(".cd-toast")).not_to_contain_text("meantime")
    editor.module("core/commands", f"m.meantFor('{old}', () => m.command('reject', {{boxes: [1]}}))")
    expect(page.locator(".cd-toast")).to_contain_text("meantime")
