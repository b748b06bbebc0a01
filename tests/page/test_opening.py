"""The Open panel."""

import os
import shutil
import time

import pytest
from playwright.sync_api import expect

import cropdeck
from cropdeck._util.progress import Stage
from support import numbered
from support.browser import Editor, open_from_page
from support.sources import small_video

pytestmark = pytest.mark.browser


def test_browse_in_place_then_step_and_scrub_to_the_right_pictures(editor, tmp_path):
    page = editor.page
    video = shutil.copy(next(video for video in numbered.VIDEOS if video.stem == "rotated"), tmp_path / "rotated.mp4")
    numbered.write_labels(video, tmp_path / "tags")
    page.click("#cd-show-open")
    listed = page.locator(".cd-listing > button")
    many = tmp_path / "many"
    many.mkdir()
    for number in range(1, 521):
        (many / f"{number}.mp4").touch()
    page.click("#cd-browse-source")
    expect(listed.filter(has_text="walkers.mp4").first).to_be_visible()
    expect(page.get_by_text("To reach another")).to_be_visible()
    listed.get_by_text("..").click()
    listed.get_by_text("many").click()
    listed.get_by_text("Show more (20 left)").click()
    expect(listed).to_have_text(["..", *(f"{number}.mp4" for number in range(1, 521))])
    page.get_by_label("Find by name").fill("519")
    expect(listed).to_have_text(["..", "519.mp4"])
    listed.get_by_text("..").click()
    listed.get_by_text("rotated.mp4").click()
    page.click("#cd-browse-labels")
    listed.get_by_text("..").click()
    listed.get_by_text("tags").click()
    expect(page.locator(".cd-path")).to_contain_text("tags")
    page.get_by_text("Choose this folder").click()
    expect(page.locator("#cd-labels input")).to_have_value(str(tmp_path / "tags"))
    page.click("#cd-open-button")
    expect(page.locator(".cd-source")).to_contain_text("rotated.mp4")
    expect(page.locator("#cd-open")).to_have_count(0)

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


def test_an_upload_shows_its_work_and_a_recent_project_opens_again(editor, sample):
    page = editor.page
    page.click("#cd-show-open")
    for name, files in [("source", [sample / "walkers.mp4"]), ("labels", sorted(sample.glob("labels/*_[12].txt")))]:
        with page.expect_file_chooser() as chooser:
            page.click(f"#cd-upload-{name}")
        with editor.delayed("uploaded"):
            chooser.value.set_files(files)
            expect(page.locator("#cd-report")).to_contain_text("Uploading")
            expect(page.locator("#cd-open-button")).to_be_disabled()
        expect(page.locator(f"#cd-{name} input")).not_to_have_value("")
    with editor.delayed("open"):
        page.click("#cd-open-button")
        expect(page.locator("#cd-report")).to_contain_text("Opening")
        expect(page.locator("#cd-source input")).to_be_disabled()
    expect(page.locator("#cd-open")).to_have_count(0)
    page.click("#cd-show-open")
    expect(page.locator("#cd-report")).to_contain_text("Read 14 boxes")
    expect(page.locator("#cd-source input")).to_have_value("")

    page.locator(".cd-project", has_text=str(sample / "walkers.mp4.cropdeck")).last.click()
    page.wait_for_function("!document.querySelector('#cd-open')")
    assert editor.module("core/session", "m.session.state.path") == str(sample / "walkers.mp4.cropdeck")


@pytest.mark.slow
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
    expect(page.locator("#cd-warnings")).to_contain_text("walkers_1.txt:8")
    page.click("#cd-warnings")
    expect(report.locator(".cd-warning p")).to_have_count(1)
    expect(report.locator(".cd-warning")).to_contain_text("walkers_1.txt:8")
    expect(page.locator("#cd-warnings")).to_be_hidden()

    page.get_by_text("How to read the labels").click()
    page.locator("#cd-source input").fill(str(other / "walkers.mp4"))
    page.locator("#cd-open-vid_stride input").fill("0")
    page.click("#cd-open-button")
    expect(report.get_by_role("alert")).to_contain_text("“Stride” cannot be '0'")

    latin = small_video(sample / "plain.avi", 5).rename(sample / os.fsdecode(b"caf\xe9.avi"))
    page.click("#cd-browse-source")
    page.get_by_text("All folders").click()
    page.locator(".cd-listing").get_by_text(str(sample.parent), exact=True).click()
    page.locator(".cd-listing").get_by_text(sample.name, exact=True).click()
    page.locator(".cd-listing").get_by_text("caf\\xe9.avi").click()
    expect(page.locator("#cd-open-vid_stride input")).to_have_value("")
    page.click("#cd-open-button")
    expect(page.locator(".cd-source")).to_contain_text("caf")
    assert latin.with_suffix(".avi.cropdeck").exists()


@pytest.mark.slow
def test_no_choice_outlives_its_source_and_edits_elsewhere_are_offered(editor, tmp_path):
    page, replace = editor.page, editor.page.get_by_label("Replace the edited boxes")
    videos = [small_video(tmp_path / f"clips/{name}.avi", frames) for name, frames in [("a", 8), ("b", 9)]]
    for name, x in [("first", 1), ("second", 5)]:
        (tmp_path / f"{name}.csv").write_text(f"frame,x1,y1,x2,y2\n1,{x},2,30,40\n2,{x},2,30,40\n")
    for video in videos:
        with cropdeck.open(video, tmp_path / "first.csv") as project:
            project.edit.reject(0)

    page.click("#cd-show-open")
    open_from_page(page, videos[0], tmp_path / "second.csv")
    replace.check()
    page.locator("#cd-labels input").fill("mistyped.csv")
    expect(replace).to_be_hidden()
    page.get_by_text("How to read the labels").click()
    page.locator("#cd-open-vid_stride input").fill("3")
    expect(page.locator(".cd-in-use").first).to_have_text("Stride 3")
    page.locator("#cd-source input").fill(str(videos[1]))
    expect(page.locator("#cd-labels input")).to_have_value("")
    expect(page.locator("#cd-open-vid_stride input")).to_have_value("")
    open_from_page(page, f'"{videos[1]}"', f"'{tmp_path / 'second.csv'}'")
    expect(replace).to_be_visible()
    expect(replace).not_to_be_checked()
    expect(page.get_by_label("Merge these labels")).to_be_checked()
    replace.check()
    page.click("#cd-open-button")
    expect(page.locator(".cd-source")).to_contain_text("b.avi")
    for video, corners in zip(videos, [[1], [5, 5]], strict=True):
        with cropdeck.open(video) as project:
            assert project.boxes.x1.tolist() == corners

    page.click("#cd-show-open")
    open_from_page(page, tmp_path / "clips")
    expect(page.get_by_text("has edits in another project. Open that one?")).to_be_visible()
    page.locator(".cd-project", has_text="a.avi.cropdeck").first.click()
    expect(page.locator(".cd-source")).to_have_text("a.avi")


@pytest.mark.slow
def test_a_job_is_seen_and_cancelled_from_any_tab_and_the_page_stays_whole(app, editor, project, sample):
    def work():
        stage = Stage("Looking for something with a long name", 10**6, "pass")
        while not time.sleep(0.02):
            stage.advance()

    page, job = editor.page, app._server._workspace.jobs.start("Looking", work)
    project.filter(min_confidence=0.5)
    project.add(sample / "walkers.mp4", box_form="xyxy")  # for a warning
    page.reload()
    expect(page.locator(".cd-job")).to_contain_text("of 1,000,000 passes")
    expect(page.locator("#cd-warnings")).to_be_visible()
    for width in range(1024, 1700, 32):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator("#cd-saved").evaluate("(saved) => saved.getBoundingClientRect().right") <= width
    parts = ["#cd-saved", "#cd-show-open", ".cd-job button", "#cd-picture", "#cd-large-crop", "#cd-timeline"]
    for width, height, scheme in [(1280, 800, "light"), (1024, 700, "dark")]:
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(color_scheme=scheme)
        for part in parts:
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        editor.tab("Export")
        editor.tab("Edit")
        page.click("#cd-show-open")
        for part in ["#cd-open", *parts[:2], *parts[3:]]:
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollWidth") == width
        open_from_page(page, "footage")
        expect(page.locator("#cd-report")).to_contain_text("Looking is still under way")
        page.keyboard.press("Escape")
        expect(page.locator("#cd-open")).to_have_count(0)
    editor.tab("Review")
    page.locator(".cd-job button").click()
    expect(page.locator(".cd-job")).to_have_count(0)
    assert job.cancelled


@pytest.mark.slow
def test_no_dialog_stays_or_opens_late_when_another_tab_opens_another_project(app, editor, new_page, tmp_path):
    page, late = editor.page, []
    editor.tab("Review")
    editor.button("Label the rest")
    expect(page.get_by_role("button", name="Describe…")).to_be_visible()
    page.route("**/api/opinions", lambda route: late.append((route, route.fetch())), times=1)
    editor.button("Describe…")
    while not late:
        editor.settle()
    editor.choose("Order", "Disagrees most")
    expect(page.get_by_role("dialog", name="Add predictions")).to_be_visible()
    other = Editor(new_page(), app.url).page
    other.click("#cd-show-open")
    open_from_page(other, small_video(tmp_path / "other.avi", 3))
    expect(other.locator(".cd-source")).to_contain_text("other.avi")
    page.bring_to_front()
    expect(page.locator(".cd-source")).to_contain_text("other.avi")
    expect(page.locator("dialog")).to_have_count(0)
    with page.expect_request_finished(lambda request: request.url.endswith("/opinions")):
        late[0][0].fulfill(response=late[0][1])
    editor.module("core/session", "m.session.poll()")
    assert page.locator("dialog").count() == 0
