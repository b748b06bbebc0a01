"""From raw detections to a dataset, and again with a better detector and more footage, by mouse and keys."""

import pandas as pd
import pytest
from playwright.sync_api import expect

import cropdeck
from support.browser import Editor, centre, open_from_page
from support.shapes import across, write_shapes

pytestmark = pytest.mark.browser

TEAMS = ["home", "away"]
MAX_ANSWERS = 5
# The first detector misses the last thing, and loses one for a moment. Both make the other mistakes.
MISSED, BROKEN, JUMPY, WIDE, AT = 5, 1, 2, 3, 20
GHOST = {"frame": 45, "x1": 150, "x2": 170, "track": 52, "confidence": 0.4}


def film(path, things):
    """Each thing has a lane of its own, and the look of its team."""
    return write_shapes(path, [across(thing, 2 * thing, thing, length=40, look=thing % 2) for thing in range(things)])


def save(boxes, path):
    boxes.drop(columns="thing").to_csv(path, index=False)
    return path


def with_things(boxes):
    return boxes.assign(thing=(boxes["y1"] // 39).astype(int))


@pytest.mark.slow
def test_two_rounds_lose_no_decision_and_move_no_sample(app, new_page, tmp_path):
    truth, more = film(tmp_path / "monday.mp4", 6), film(tmp_path / "friday.mp4", 4)
    found = pd.concat([truth, truth[:1].assign(**GHOST)], ignore_index=True)
    found.loc[(found.thing == JUMPY) & (found.frame == AT), ["x1", "x2"]] += 60
    found.loc[(found.thing == WIDE) & (found.frame == AT), "x2"] += 40
    first = found[found.thing != MISSED].copy()
    first.loc[(first.thing == BROKEN) & (first.frame > AT), "track"] = 50
    better = found.assign(y2=found.y2 + 1, track=100 - found.track)

    editor = Editor(new_page(), app.url)
    page, out = editor.page, tmp_path / "monday_crops"
    status = page.locator("#cd-export-status")

    def confirm_suggestions(tracks):
        editor.press("u")
        confirm = page.get_by_role("button", name="Confirm the screen")
        expect(confirm).to_have_text(f"Confirm {tracks} tracks (Y)")
        expect(confirm).to_be_enabled()
        editor.press("y")
        expect(page.get_by_text("No track lacks a value of team")).to_be_visible()

    def export(crops):
        expect(page.locator(".cd-plan h2")).to_contain_text(f"{crops} crops in 2 classes")
        editor.button("Export dataset")
        expect(status).to_contain_text(f"Wrote {crops} crops", timeout=60_000)
        manifest = with_things(pd.read_csv(out / "manifest.csv"))
        assert manifest.attr_team.tolist() == [TEAMS[thing % 2] for thing in manifest.thing]
        assert manifest.path.str.rpartition("/")[0].equals(manifest.split + "/" + manifest.attr_team)
        assert {file.relative_to(out).as_posix() for file in out.glob("*/*/*")} == set(manifest.path)
        assert manifest.groupby(["video", "thing"])[["track", "split"]].nunique().eq(1).all(axis=None)
        return manifest.set_index(["video", "thing", "frame"])

    page.click("#cd-show-open")
    open_from_page(page, tmp_path / "monday.mp4", save(first, tmp_path / "first.csv"))
    editor.says("Opened.")
    editor.step("Clean up")
    page.click("#cd-run-cleanup")
    expect(page.locator("#cd-cleanup")).to_have_attribute("data-stage", "done")
    editor.press("Escape", "a")
    # Clean up either makes these fixes or asks about them. They go first: keeping a track whole vouches for its boxes.
    for words in (f"#{JUMPY + 1} leaves its path", f"#{GHOST['track']} is seen on only"):
        editor.question()
        if (row := page.locator(".cd-question-rows > button", has_text=words)).count():
            row.click()
            assert words in editor.question()
            page.keyboard.press("y")
    for _ in range(MAX_ANSWERS):
        if editor.question():
            page.keyboard.press("x")
    assert editor.question() is None
    with cropdeck.open(tmp_path / "monday.mp4.cropdeck") as project:
        kept = set(with_things(project.boxes)[["thing", "frame"]].itertuples(index=False, name=None))
    assert set(first[["thing", "frame"]].itertuples(index=False, name=None)) - kept == {
        (JUMPY, AT),
        (0, GHOST["frame"]),
    }
    editor.press("Escape")
    editor.go_to(10)
    start = centre(truth.query("thing == 0 and frame == 10").iloc[0])
    editor.click(*start)
    editor.drag(start, (start[0] + 3, start[1]))

    editor.button("Classes…")
    page.get_by_label("New attribute").fill("team")
    page.get_by_label("Its values").fill(", ".join(TEAMS))
    editor.press("Enter")
    expect(page.get_by_label("Name of team away")).to_be_visible()
    editor.press("Escape")
    editor.tab("Review")
    expect(page.locator(".cd-cell").first).to_be_visible()
    editor.press("t")
    for thing in (0, 3):
        page.locator(".cd-track-row", has_text=f"#{thing + 1}").locator("strong").click()
        editor.press(str(thing % 2 + 1))
    confirm_suggestions(3)

    editor.tab("Export")
    editor.button("A classifier")
    expect(page.locator("#cd-export-label_by")).to_have_text("team")
    editor.set_export("split", "60/40")
    editor.set_export("max_per_track", "")
    page.get_by_text("More settings").click()
    for name in ("origins", "max_overlap"):
        editor.set_export(name, "")
    page.locator("#cd-export-drop_doubtful").uncheck()
    one = export(5 * 40 - 1)
    assert set(one.split) == {"train", "val"}
    placed = one[one.origin == "edited"]
    assert len(placed) == 1

    page.click("#cd-show-open")
    open_from_page(page, tmp_path / "monday.mp4", save(better, tmp_path / "better.csv"))
    expect(page.get_by_label("Merge these labels")).to_be_checked()
    page.click("#cd-open-button")
    editor.says("Opened. Merged")
    editor.press("Control+z")
    editor.says("Merge better.csv")
    page.click("#cd-show-open")
    open_from_page(page, "", "better.csv")
    expect(page.locator("#cd-report")).to_contain_text("Or choose “Add to this project”")
    editor.button("Add to this project")
    editor.says("Added. Merged")
    page.click("#cd-show-open")
    page.fill("#cd-source input", "friday.mp4")
    page.fill("#cd-labels input", save(more, tmp_path / "more.csv").name)
    editor.button("Add to this project")
    editor.says("Added.")
    expect(page.locator(".cd-steps .cd-primary:visible")).to_have_text("Clean up")
    editor.tab("Review")
    confirm_suggestions(5)

    editor.tab("Export")
    expect(page.get_by_label(f"Keep the split of {out}")).to_be_checked()
    two = export(10 * 40 - 1)
    expect(status).to_contain_text("199 boxes kept (198 with new corners), 200 added", use_inner_text=True)
    expect(status).not_to_contain_text("removed")
    old = two.loc[one.index]
    assert old[["split", "track", "origin"]].equals(one[["split", "track", "origin"]])
    assert old.loc[placed.index, ["x1", "y2"]].equals(placed[["x1", "y2"]])
    assert (old.y2 - one.y2).drop(placed.index).eq(1).all()
    assert not {("monday.mp4", JUMPY, AT), ("monday.mp4", 0, GHOST["frame"])} & set(two.index)

    # Two tracks on different sides turn out to be one object. It goes to train, and the page says so.
    tracks = two.reset_index().drop_duplicates(["video", "track"])
    pairs = tracks.query("video == 'monday.mp4'").merge(tracks.query("video == 'friday.mp4'"), on="attr_team")
    pair = pairs.query("split_x != split_y").iloc[0]
    with cropdeck.open(tmp_path / "monday.mp4.cropdeck") as project:
        project.edit.same_object([(0, int(pair.track_x)), (1, int(pair.track_y))])
    conflict = page.locator(".cd-export .cd-warning", has_text="Split conflict")
    expect(conflict).to_be_visible()
    editor.button("Export dataset")
    expect(status).to_contain_text("399 boxes kept", timeout=60_000)
    expect(conflict).to_be_hidden()
    joined = [(pair.video_x, pair.track_x), (pair.video_y, pair.track_y)]
    is_joined = two.reset_index().set_index(["video", "track"]).index.isin(joined)
    assert pd.read_csv(out / "manifest.csv").split.tolist() == two.split.mask(is_joined, "train").tolist()
