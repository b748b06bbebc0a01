"""The Open panel."""

import shutil

import pytest
from playwright.sync_api import expect

from support import numbered
from support.browser import open_from_page

pytestmark = pytest.mark.browser


def test_browse_in_place_then_step_and_scrub_to_the_right_pictures(editor, tmp_path):
    page = editor.page
    video = shutil.copy(next(video for video in numbered.VIDEOS if video.stem == "rotated"), tmp_path / "rotated.mp4")
    numbered.write_labels(video, tmp_path / "tags")
    page.click("#cd-show-open")
    page.click("#cd-browse-source")
    page.get_by_role("dialog").get_by_text("rotated.mp4").click()
    page.click("#cd-browse-labels")
    page.get_by_role("dialog").get_by_text("tags").click()
    expect(page.locator(".cd-path")).to_contain_text("tags")
    page.get_by_text("Choose this folder").click()
    expect(page.locator("#cd-labels input")).to_have_value(str(tmp_path / "tags"))
    page.click("#cd-open-button")
    expect(page.locator(".cd-source")).to_contain_text("rotated.mp4")

    page.get_by_label("stretch").check()
    page.locator("#cd-setting-pad input[type=number]").fill("0")
    expect(page.locator("#cd-fact-window")).to_contain_text("96×32")
    editor.picture.focus()
    for key, frame in [("f", 1), ("v", 11), ("End", 119), ("d", 118), ("c", 108)]:
        editor.press(key)
        editor.shows_frame(frame)
        assert numbered.read_tag(editor.pixels(".cd-tile")) == frame
    page.get_by_label("Scrub").click()
    editor.settle()
    assert 50 < numbered.read_tag(editor.pixels(".cd-tile")) == int(editor.picture.get_attribute("data-frame")) < 70


def test_upload(editor, sample):
    page = editor.page
    page.click("#cd-show-open")
    for name, files in [("source", [sample / "walkers.mp4"]), ("labels", sorted(sample.glob("labels/*_[12].txt")))]:
        with page.expect_file_chooser() as chooser:
            page.click(f"#cd-upload-{name}")
        chooser.value.set_files(files)
        expect(page.locator(f"#cd-{name} input")).not_to_have_value("")
    page.click("#cd-open-button")
    expect(page.locator("#cd-report")).to_contain_text("Read 14 boxes")


def test_bad_input_gets_one_message_and_leaves_the_open_project_alone(editor, sample):
    page, report = editor.page, editor.page.locator("#cd-report")
    (sample / "empty.mp4").touch()
    (sample / "<b>notes.mp4").write_text("not a video")
    (sample / "cut.mp4").write_bytes((sample / "walkers.mp4").read_bytes()[:700])
    page.click("#cd-show-open")
    for name in ["missing.mp4", "empty.mp4", "<b>notes.mp4", "cut.mp4"]:
        open_from_page(page, sample / name)
        expect(report.get_by_role("alert")).to_contain_text(name)
        expect(report.locator("p")).to_have_count(1)
    assert [path.name for path in sample.glob("*.cropdeck")] == ["walkers.mp4.cropdeck"]
    expect(page.locator(".cd-source")).to_contain_text("walkers.mp4")

    other = shutil.copytree(sample, sample.parent / "other", ignore=shutil.ignore_patterns("*.cropdeck"))
    with (other / "labels/walkers_1.txt").open("a") as labels:
        labels.write("0 0.5 oops 0.1 0.1 0.9 1\n")
    open_from_page(page, other / "walkers.mp4", other / "labels")
    expect(report.locator(".cd-warning p")).to_have_count(1)
    expect(report.locator(".cd-warning")).to_contain_text("walkers_1.txt:8")
