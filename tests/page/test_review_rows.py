"""Review's row for each track: its crops, splits, identities and orders."""

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

import cropdeck
from cropdeck.boxes.table import box_table
from cropdeck.export.previews import Previews
from cropdeck.plan.settings import ExportSettings
from cropdeck.project import queries
from cropdeck.project.appearance.embeddings import analyze

RED, BLUE, GREEN = (30, 30, 220), (220, 60, 30), (40, 200, 40)
# Track, first and last frame, left edge, colour. Only its colour shows that track 1 changes object on frame 23.
PASSES = [
    (1, 0, 22, 10, RED),
    (1, 23, 59, 10, BLUE),
    (2, 2, 50, 60, GREEN),
    (3, 4, 15, 110, BLUE),
    (4, 40, 55, 110, RED),
]


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    pictures = np.random.default_rng(0).integers(110, 130, (60, 80, 160, 3), np.uint8)
    for _, first, last, left, colour in PASSES:
        pictures[first : last + 1, 20:60, left : left + 20] = colour
    for frame, picture in enumerate(pictures):
        cv2.imwrite(str(folder / f"{frame:03}.png"), picture)
    with cropdeck.open(folder, project=tmp_path / "rows.cropdeck") as opened:
        with opened.store.step("Import", undoable=False) as step:
            step.documents["classes"] = {"0": "block", "1": "brick"}
            for track, first, last, left, _ in PASSES:
                frames = np.arange(first, last + 1)
                corners = np.tile([left, 20, left + 20, 60], (len(frames), 1))
                step.add(box_table(frame=frames, xyxy=corners, class_id=0, track=track).assign(video=0))
        yield opened


def box_on(project, track, frame):
    return int(project.boxes.query(f"track == {track} and frame == {frame}").index[0])


def test_a_split_goes_to_the_jump_the_gap_or_the_change_of_looks(project):
    def switch(track, first, last):
        return queries.likeliest_switch(project, box_on(project, track, first), box_on(project, track, last)).frame

    assert switch(1, 20, 59) == 40
    analyze(project.store, project.catalog)
    assert abs(switch(1, 20, 59) - 23) <= 2
    project.edit.reject([box_on(project, 2, frame) for frame in (10, 11, 12)])
    assert switch(2, 5, 45) == 13
    for frame in range(41, 51):
        project.edit.move(box_on(project, 2, frame), [80, 20, 100, 60])
    assert switch(2, 5, 45) == 41
    with pytest.raises(cropdeck.CropdeckError, match="no longer in one track"):
        queries.likeliest_switch(project, box_on(project, 1, 5), box_on(project, 2, 20))


def test_a_rows_crops_span_its_track(project):
    ids = project.boxes.query("track == 1").index.to_numpy()
    for slots in range(2, 64):
        frames = np.array([crop["frame"] for crop in queries.row_crops(project, ids, slots)])
        assert (len(frames), frames[0], frames[-1]) == (min(slots, 60), 0, 59)
        assert 0 < np.diff(frames).min() <= np.diff(frames).max() <= 2 * 60 / (len(frames) - 1)


@pytest.mark.parametrize("fit", ["expand", "letterbox", "stretch", "window"])
def test_the_outline_lies_on_the_subject(project, fit):
    settings, spot = ExportSettings(size=(120, 72), fit=fit, pad=0.3, device="cpu"), (0, 0, (10, 20, 30, 60))
    previews = Previews(project.catalog.video)
    tile = cv2.imdecode(np.frombuffer(previews.tiles([spot], 128, settings)[0], np.uint8), cv2.IMREAD_COLOR)
    previews.close()
    rows, columns = np.nonzero(tile[..., 2] > 170)
    found = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    outline = np.multiply(queries.subject_in_crop(project, [spot], settings)[0], (120, 72, 120, 72))
    assert outline == pytest.approx(found, abs=2)


@pytest.mark.slow
@pytest.mark.browser
def test_split_join_separate_and_sort_by_mouse_and_by_keys(editor, project):
    page, original = editor.page, project.boxes

    def row(index):
        return page.locator(f'.cd-track-row[data-index="{index}"]')

    def lists(*tracks):
        for index, track in enumerate(tracks):
            expect(row(index)).to_have_attribute("data-track", str(track))
        expect(page.locator(".cd-track-row")).to_have_count(len(tracks))

    def identities():
        return sorted(sorted({*tracks}) for _, tracks in project.boxes.groupby("identity")["track"])

    page.set_viewport_size({"width": 1024, "height": 700})
    editor.tab("Review")
    editor.button("Tracks")
    editor.choose("Order", "Longest tracks first")
    lists(1, 2, 4, 3)
    expect(row(0)).to_contain_text("60 boxes · f0–59")
    row(2).locator("canvas").first.click()
    for control in page.locator(".cd-review button, .cd-row-crop").filter(visible=True).all():
        expect(control).to_be_in_viewport(ratio=0.99)

    editor.press("f")
    editor.says("Sorted by likeness")
    expect(row(0)).to_have_attribute("data-track", "4")
    lists(4, 1, *row(2).evaluate("(row) => row.dataset.track == 2 ? [2, 3] : [3, 2]"))
    editor.choose("Order", "Longest tracks first")
    lists(1, 2, 4, 3)

    # A double click splits once, and the short new row stays beside the old one.
    frames = row(0).locator(".cd-row-crop").evaluate_all("(all) => all.map((crop) => Number(crop.dataset.frame))")
    slot = int(np.searchsorted(frames, 23))
    row(0).locator(".cd-row-gap").nth(slot).dblclick()
    lists(1, 5, 2, 4, 3)
    start = project.boxes.query("track == 5")["frame"].min()
    assert abs(start - 23) <= 2
    editor.says(f"Split track 1 at frame {start}")
    by_mouse = project.boxes
    editor.press("Control+z")
    lists(1, 2, 4, 3)
    editor.press("Home", "s")
    editor.says("Mark a later one")
    editor.press(*["ArrowRight"] * slot, "s")
    lists(1, 5, 2, 4, 3)
    assert project.boxes["track"].tolist() == by_mouse["track"].tolist()

    editor.press("Home", "Control+End", "Control+ArrowUp", "Space", "m")
    editor.says("Make 2 tracks one object")
    lists(1, 4, 5, 2, 3)
    expect(row(1)).to_contain_text("same object: 2 of 2")
    assert identities() == [[1, 4], [2], [3], [5]]
    editor.press("1")
    assert {*project.boxes.query("class_id == 1")["track"]} == {1, 4}
    row(2).locator("strong").click()
    row(3).locator("strong").click(modifiers=["ControlOrMeta"])
    editor.button("Same object")
    editor.says("cannot be one object")
    editor.press("Home", "Shift+ArrowDown", "Shift+M")
    editor.says("Separate 2 tracks")
    lists(1, 5, 2, 4, 3)
    assert identities() == [[1], [2], [3], [4], [5]]
    editor.press("Home", "ArrowDown", "Delete")
    lists(1, 2, 4, 3)
    editor.press(*["Control+z"] * 5)
    assert project.boxes.equals(original)

    editor.press("End", *["ArrowRight"] * 12, "Enter")
    editor.shows_frame(15)
    assert editor.selected_id() == box_on(project, 3, 15)
