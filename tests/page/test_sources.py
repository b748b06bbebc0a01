"""Many videos, folders of images, stride and offset, and labels out."""

import json
import shutil

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

import cropdeck
from support import numbered
from support.browser import centre, open_from_page
from support.sources import small_video

pytestmark = pytest.mark.browser


@pytest.mark.slow
def test_stride_and_offset_move_the_boxes_with_their_edits_and_labels_go_back_out(editor, project, sample):
    page = editor.page
    x, y = centre(project.boxes.loc[1])
    editor.drag((x, y), (x + 20, y))
    edited = project.boxes
    editor.button("Labels")
    expect(page.locator(".cd-label-notes")).to_contain_text("Read 907 boxes")
    page.get_by_label("Offset, in frames").fill("2")
    editor.press("Enter")
    assert editor.shown_ids() == []
    expect(page.locator(".cd-label-notes .cd-warning")).to_contain_text("past the end")
    page.get_by_label("Stride (the").fill("3")
    editor.press("Enter", "Escape")
    editor.go_to(4)
    assert editor.shown_ids() == list(edited.query("frame == 0").index)
    assert project.boxes.loc[1].x1 == edited.loc[1].x1
    editor.press("Control+z", "Control+z")
    assert project.boxes.equals(edited)
    badge = page.get_by_role("button", name="Labels", exact=True)
    expect(badge).to_have_text("Labels")
    editor.press("Control+Shift+z")
    expect(badge).to_contain_text("⚠")
    page.reload()
    expect(page.locator("#cd-warnings")).to_contain_text("“Offset”")
    expect(badge).to_contain_text("⚠")
    editor.shows_frame(4)
    editor.picture.focus()
    editor.press("Control+z")
    expect(badge).to_have_text("Labels")
    expect(page.locator("#cd-warnings")).to_be_hidden()

    editor.tab("Export")
    page.get_by_text("Corrected boxes, as label files").click()
    page.get_by_label("coco").check()
    page.get_by_text("Write the labels").click()
    expect(page.locator("#cd-labels-out")).to_contain_text("Wrote")
    written = json.loads((sample / "walkers_coco.json").read_text())["annotations"]
    assert (len(written), written[1]["bbox"][0]) == (907, pytest.approx(edited.loc[1].x1, abs=0.01))
    for folder, place, path in [
        ("", "", sample / "walkers_coco.json"),
        ('"q_crops"', "", sample.parent / "q_coco.json"),
        ("", "'new/folder/out.json'", sample.parent / "new/folder/out.json"),
    ]:
        page.locator("#cd-out input").fill(folder)
        page.get_by_label("Write to").fill(place)
        page.get_by_text("Write the labels").click()
        expect(page.locator("#cd-labels-out")).to_contain_text(f"Wrote {path}")
        assert path.exists()


@pytest.mark.slow
def test_a_folder_of_videos_is_listed_renumbered_relinked_and_one_removed(editor, tmp_path):
    page, clips = editor.page, tmp_path / "clips"
    for label, stem in [("a", "h264"), ("<b>", "odd_size")]:
        video = next(video for video in numbered.VIDEOS if video.stem == stem)
        (clips / label).mkdir(parents=True)
        numbered.write_labels(shutil.copy(video, clips / label / video.name), tmp_path / "tags")
    (clips / "a/broken.mp4").write_text("no video")
    page.click("#cd-show-open")
    open_from_page(page, clips, tmp_path / "tags")
    expect(page.locator("#cd-warnings")).to_contain_text("broken.mp4")
    expect(page.locator(".cd-source")).to_contain_text("1/2")

    editor.picture.focus()
    editor.press("f", "w", "ArrowRight")
    (clips / "a/h264.mp4").rename(tmp_path / "moved.mp4")
    editor.button("Videos")
    rows = page.locator(".cd-videos tbody tr")
    expect(rows.first.locator("td")).to_have_text(
        ["<b>/odd_size.webm", "<b>", "639×359", "0:04", "120", "120", "1", "0", "Remove"]
    )
    page.get_by_text("Relink…").click()
    page.get_by_text("All folders").click()
    page.get_by_role("dialog").get_by_text(str(tmp_path), exact=True).click()
    page.get_by_role("dialog").get_by_text("moved.mp4").click()
    editor.button("Videos")
    expect(page.locator(".cd-videos .cd-problem")).to_have_count(0)
    rows.last.click()
    expect(page.locator(".cd-source")).to_contain_text("2/2")
    expect(page.locator(".cd-tile:visible")).to_have_count(1)
    editor.picture.focus()
    editor.press("PageUp")
    editor.shows_frame(1)

    editor.button("Labels")
    page.get_by_label("Offset, in frames").fill("2")
    page.get_by_label("For every video").check()
    editor.press("Escape")
    with cropdeck.open(clips / "project.cropdeck") as project:
        assert project.boxes.groupby("video").frame.min().tolist() == [2, 2]

    editor.button("Videos")
    rows.first.get_by_text("Remove").click()
    expect(page.locator(".cd-source")).not_to_contain_text("/2")
    expect(page.locator(".cd-source")).not_to_contain_text("odd_size")
    editor.picture.focus()
    editor.press("Control+z")
    expect(page.locator(".cd-source")).to_contain_text("/2")

    small_video(tmp_path / "other.avi", 5).replace(tmp_path / "moved.mp4")
    editor.button("Videos")
    page.get_by_text("Start a new project…").click()
    page.click("#cd-open-button")
    expect(page.locator(".cd-source")).to_have_text("moved.mp4")


def test_each_image_has_its_own_size(editor, tmp_path):
    page, photos = editor.page, tmp_path / "photos"
    photos.mkdir()
    for name, (width, height) in {"one": (400, 100), "two": (90, 300)}.items():
        cv2.imwrite(photos / f"{name}.png", np.full((height, width, 3), 200, np.uint8))
        (photos / f"{name}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    page.click("#cd-show-open")
    open_from_page(page, photos)
    expect(page.locator(".cd-source")).to_contain_text("one.png")
    editor.picture.focus()
    editor.press("f")
    expect(page.locator(".cd-source")).to_contain_text("two.png")
    editor.drag((45, 150), (45, 250))
    with cropdeck.open(photos) as project:
        assert centre(project.boxes.iloc[1]) == pytest.approx((45, 250), abs=1)


def test_a_project_file_cannot_reach_outside_the_folders(editor, tmp_path, tmp_path_factory):
    outside = shutil.copy(numbered.VIDEOS[0], tmp_path_factory.mktemp("outside"))
    cropdeck.open(outside, project=tmp_path / "reach.cropdeck").close()
    editor.page.click("#cd-show-open")
    open_from_page(editor.page, tmp_path / "reach.cropdeck")
    expect(editor.page.locator("#cd-report").get_by_role("alert")).to_contain_text("outside the folders")


def test_keys_reach_a_new_project_as_soon_as_it_shows(editor, tmp_path):
    page = editor.page
    page.click("#cd-show-open")
    expect(page.locator("#cd-open")).to_be_visible()
    with editor.delayed("open_report"):
        open_from_page(page, small_video(tmp_path / "other.avi", 5))
        expect(page.locator(".cd-source")).to_have_text("other.avi")
        editor.press("f")
        editor.shows_frame(1)


def test_the_list_of_videos_counts_edits_that_were_on_their_way(editor):
    page = editor.page
    with editor.delayed("command"):
        for key in ("ArrowRight", "f", "w", "ArrowRight"):  # The first is sent, and the others wait for it.
            page.keyboard.press(key)
        page.get_by_role("button", name="Videos", exact=True).click()
        expect(page.locator(".cd-videos")).to_be_visible()
    expect(page.locator(".cd-videos tbody td").nth(6)).to_have_text("2")
