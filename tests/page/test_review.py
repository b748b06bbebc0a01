"""The Review tab's grid, and the film strip."""

import numpy as np
import pytest
from playwright.sync_api import expect

import cropdeck
import cropdeck_ui
from cropdeck.boxes.table import box_table
from cropdeck.project import queries
from cropdeck.project.saved.filtering import save_filter
from support.browser import Editor
from support.footage import numbered
from support.numbered import FRAMES, read_tag, tag_box

browser = pytest.mark.browser


def cell(editor, index):
    return editor.page.locator(f'.cd-cell[data-index="{index}"]')


def shows(editor, index, box):
    expect(cell(editor, index)).to_have_attribute("data-box", str(box))


def says(editor, text):
    expect(editor.page.locator("#cd-grid-status")).to_have_text(text)


def is_whole(texts):
    """Whether each is neither shortened nor pushed out of its parent."""
    return texts.evaluate_all("""(all) => all.length > 0 && all.every((one) => one.scrollWidth <= one.clientWidth
        && one.getBoundingClientRect().right <= one.parentNode.getBoundingClientRect().right)""")


def least_confident(project):
    return project.boxes.sort_values("confidence", kind="stable").index.tolist()


def listing(project, **query):
    chosen = {"by": "box", "sort": "time", "descending": False, "rejected": False, "class_id": None} | query
    return queries.make_listing(project, queries.GridQuery(**chosen))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(("sort", "column"), [("confidence",) * 2, ("size", "area"), ("class", "class_id")])
def test_boxes_are_sorted_with_ties_in_time_order(project, sort, column, descending):
    project.edit.draw(5, [1, 1, 30, 30], label=0)
    save_filter(project.store, {"classes": [0, 2]})
    boxes = project.boxes.query("class_id in (0, 2)").eval("area = (x2 - x1) * (y2 - y1)")
    expected = boxes.sort_values(column, ascending=not descending, kind="stable").index
    assert listing(project, sort=sort, descending=descending).covers.tolist() == expected.tolist()


def test_a_tracks_tile_stands_for_its_boxes_and_shows_its_commonest_class(project):
    loose = {project.edit.draw(frame, [1, 1, 30, 30]) for frame in (5, 6)}
    boxes, tiles = project.boxes, listing(project, by="track", sort="confidence")
    tracks = boxes.drop(index=list(loose))["track"].nunique()
    assert len(tiles.covers) == tracks + 2
    assert {*tiles.boxes_in([(tracks, tracks + 2)])} == loose
    means = []
    for tile, cover in enumerate(tiles.covers[:tracks]):
        track = boxes[boxes["track"] == boxes.loc[cover, "track"]]
        classes = track["class_id"].value_counts()
        assert tiles.boxes_in([(tile, tile + 1)]).tolist() == track.index.tolist()
        assert (classes[boxes.loc[cover, "class_id"]], tiles.mixed[tile]) == (classes.max(), len(classes) > 1)
        means.append(track["confidence"].mean())
    assert means == pytest.approx(sorted(means))
    assert tiles.ranges_of(tiles.boxes_in([(0, 2), (5, 9)])[1:]).tolist() == [[1, 2], [5, 9]]
    assert not len(listing(project, by="track", rejected=True).covers)


@pytest.mark.slow
@browser
def test_review_says_what_is_hidden_or_refused(editor, project):
    page, original = editor.page, project.boxes
    editor.tab("Review")
    says(editor, "907 boxes")
    for width, height in [(1280, 800), (1024, 700)]:
        page.set_viewport_size({"width": width, "height": height})
        for button in page.locator(".cd-review button").filter(visible=True).all():
            expect(button).to_be_in_viewport(ratio=0.99)
        assert is_whole(page.locator(".cd-classes span, .cd-caption > span, #cd-grid-status"))

    editor.press("Delete")
    editor.says("Select some crops first.")
    cell(editor, 0).click()
    editor.press("r")
    editor.says("These are kept.")
    # An open list takes the keys, and only Enter chooses.
    for name in ("Relabel as…", "Order"):
        editor.button(name)
        editor.press("ArrowDown", "Delete", "ArrowDown", "2", "Escape")
        says(editor, "1 of 907 boxes selected")
        expect(page.locator("#cd-grid")).to_be_focused()
    assert project.boxes.equals(original)

    cars = project.filter(classes=["car"])
    editor.press("Escape")
    says(editor, f"{cars} boxes; the filter hides {907 - cars}")
    editor.press("Control+a", "7")
    expect(page.get_by_text(f"The filter now hides {cars} boxes of these.")).to_be_visible()
    expect(page.locator(".cd-review .cd-empty")).to_have_text("The filter hides 907 boxes here.")
    editor.press("j")
    editor.says("No questions are left. The filter hides 907 boxes.")


@pytest.mark.slow
@browser
def test_select_relabel_reject_restore_undo_and_open(editor, project):
    original, order = project.boxes, least_confident(project)
    editor.tab("Review")
    shows(editor, 0, order[0])
    cell(editor, 1).click()
    cell(editor, 4).click(modifiers=["Shift"])
    cell(editor, 2).click(modifiers=["ControlOrMeta"])
    cell(editor, 7).click(modifiers=["ControlOrMeta"])
    says(editor, "4 of 907 boxes selected")
    # The order changes under the selection.
    project.edit.reject(order[0])
    says(editor, "4 of 906 boxes selected")
    editor.press("3", "3")
    kites = {*original.query("class_id == 33").index, *(order[row] for row in (1, 3, 4, 7))}
    assert {*project.boxes.query("class_id == 33").index} == kites
    editor.press("Control+z", "Control+z")
    editor.button("Undo it")
    expect(editor.page.locator("#cd-filter")).to_contain_text("all 907")
    assert project.boxes.equals(original)

    # Keys that outrun the server go on to the next tile, not to the one that has just been rejected.
    shows(editor, 0, order[0])
    cell(editor, 0).click()
    editor.page.locator("#cd-grid").evaluate(
        "(grid, keys) => keys.map((key) => grid.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true})))",
        ["Delete", "ArrowRight", "Delete"],
    )
    editor.settle()
    assert {*original.index} - {*project.boxes.index} == {*order[:2]}
    editor.press("Control+z", "Control+z")

    shows(editor, 0, order[0])
    editor.press("Home", "PageDown", "PageDown", "Shift+ArrowRight")
    chosen = editor.page.locator(".cd-cell[aria-selected=true]")
    expect(chosen).to_have_count(2)
    index = min(chosen.evaluate_all("(cells) => cells.map((cell) => Number(cell.dataset.index))"))
    place = cell(editor, index).bounding_box()
    editor.press("Delete")
    shows(editor, index, order[index + 2])
    assert cell(editor, index).bounding_box() == place
    assert {*original.index} - {*project.boxes.index} == {*order[index : index + 2]}

    editor.button("Rejected")
    says(editor, "2 boxes")
    editor.press("Control+a", "r")
    assert project.boxes.equals(original)
    editor.button("Rejected")
    editor.button("Tracks")
    editor.page.get_by_role("button", name="truck").filter(has=editor.page.locator("kbd")).click()
    says(editor, f"{original.query('class_id == 7')['track'].nunique()} tracks, 182 boxes")
    editor.button("Select all")
    editor.choose("Relabel as…", "car")
    assert project.boxes["class_id"].equals(original["class_id"].replace(7, 2))

    editor.page.get_by_title("Show every class").click()
    editor.button("Boxes")
    editor.choose("Order", "Latest first")
    shows(editor, 3, last := original.index[-4])
    cell(editor, 3).dblclick()
    editor.shows_frame(99)
    expect(editor.picture).to_be_focused()
    assert editor.selected_id() == last


@pytest.mark.slow
@browser
def test_a_grid_too_tall_for_the_browser_shows_the_right_frames_of_two_videos(new_page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copies = 400
    with cropdeck.open(numbered("h264.mp4"), project=tmp_path / "two.cropdeck") as project:
        project.add(numbered("rotated.mp4"))
        frames = np.repeat(np.arange(FRAMES), copies)
        # Rejected, or the search for doubled boxes would have every pair on a frame to compare.
        boxes = box_table(frame=frames, xyxy=np.column_stack(tag_box(frames)), class_id=0, rejected=True)
        with project.store.step("Import") as step:
            step.documents["settings"] = {"pad": 0, "size": "native"}
            step.documents["classes"] = {"1": "tag"}
            step.add(boxes.assign(video=0))
            step.add(boxes.assign(video=1, track=1_000_000 + np.arange(len(boxes)))[:-copies])
        total = (2 * FRAMES - 1) * copies
        app = cropdeck_ui.launch(project)
        try:
            editor = Editor(new_page(), app.url)
            editor.tab("Review")
            editor.button("Rejected")
            editor.page.get_by_title("Show only class_0").click()
            expect(editor.page.locator(".cd-review")).to_have_attribute("aria-busy", "false")
            editor.page.get_by_label("Tile size").fill("280")

            def tag_at(index):
                expect(cell(editor, index).locator("canvas")).to_have_attribute("data-state", "ready")
                return read_tag(editor.pixels(f'.cd-cell[data-index="{index}"] canvas'))

            assert tag_at(0) == 0
            cell(editor, 2).click()
            editor.page.mouse.wheel(0, 400)
            expect(cell(editor, 0)).to_have_count(0)
            shows(editor, 7, 7)
            editor.page.locator("#cd-grid").evaluate("(grid) => (grid.scrollTop = grid.scrollHeight)")
            shows(editor, total - 1, total - 1)
            assert tag_at(total - 1) == FRAMES - 2
            cell(editor, total - 2).click(modifiers=["Shift"])
            editor.press("1")
            says(editor, "3 boxes")
            editor.press("Control+a", "r")
            editor.button("Rejected")
            says(editor, "3 boxes")
            assert project.boxes.index.tolist() == [0, 1, total - 1]
            assert [tag_at(index) for index in range(3)] == [0, 0, FRAMES - 2]
            editor.page.get_by_label("Tile size").fill("84")
            expect(cell(editor, 0)).to_contain_text("h264.mp4")
            expect(cell(editor, 2)).to_contain_text("rotated.mp4")
            assert is_whole(cell(editor, 2).get_by_text(f"#{1_000_000 + len(boxes) - copies - 1}"))
            editor.choose("Show one video", "rotated.mp4")
            says(editor, "1 box")
            editor.says("narrows this view only")
            editor.choose("Show one video", "All videos")
            says(editor, "3 boxes")
            cell(editor, 0).click()
            editor.press("End", "Enter")
            editor.shows_frame(FRAMES - 2)
            assert editor.module("core/playhead", "m.playhead.videoId") == 1
        finally:
            app.close()


@browser
def test_the_film_strip(editor, project):
    page, track = editor.page, project.boxes.query("track == 13")
    editor.click_lane(13, frame=10)
    film = page.locator(".cd-film button")
    expect(film.locator("canvas[data-state=ready]")).to_have_count(len(track))
    expect(page.locator(".cd-film [aria-current]")).to_have_attribute("data-frame", "10")
    film.last.click()
    editor.shows_frame(track["frame"].max())
    editor.press("ArrowLeft")
    expect(film.last).to_have_attribute("data-origin", "edited")
