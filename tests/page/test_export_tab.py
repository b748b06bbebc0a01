"""The Export tab's chart, its choices and settings, and resuming."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from cropdeck._util.wording import counted
from cropdeck.plan.goals import DEFAULTS
from cropdeck.project import queries
from support.browser import Editor, open_from_page
from support.sources import small_video

pytestmark = pytest.mark.browser


@pytest.mark.slow
def test_the_chart_foretells_the_dataset_and_a_contact_sheet_follows(app, editor, sample, new_page):
    page = editor.page
    editor.tab("Export")
    expect(page.locator(".cd-plan h2")).to_contain_text("907 crops in 7 classes, about")
    editor.set_export("split", "80/10/10")
    page.get_by_text("More settings").click()
    editor.set_export("every_nth", "5")
    expect(page.locator("#cd-export-blur_threshold")).to_be_hidden()
    page.locator("#cd-export-drop_blurred").check()
    expect(page.locator("#cd-export-blur_threshold")).to_be_visible()
    expect(page.locator("#cd-export-duplicate_threshold")).to_be_hidden()
    expect(page.locator(".cd-plan h2")).to_contain_text("At most")
    page.locator("#cd-export-drop_blurred").uncheck()
    expect(page.locator(".cd-plan h2")).not_to_contain_text("At most")
    expect(page.locator(".cd-plan")).to_contain_text("Dropped")
    expect(page.locator(".cd-plan")).to_contain_text("train")
    expect(page.locator(".cd-plan-crops canvas[data-state=ready]")).to_have_count(12)
    expect(page.locator(".cd-plan-crops span").first).to_be_in_viewport(ratio=0.9)
    assert len(set(page.locator(".cd-plan-crops span").all_inner_texts())) == page.locator(".cd-chart tr").count() - 1
    people = page.locator(".cd-chart tr", has_text="person").locator("td").all_inner_texts()[1:]

    page.click("#cd-export-button")
    expect(page.get_by_alt_text("Contact sheet")).to_be_visible(timeout=60_000)
    assert page.get_by_alt_text("Contact sheet").evaluate("(image) => image.naturalWidth") > 200
    sides = pd.read_csv(sample / "walkers_crops/manifest.csv").query("class_name == 'person'").groupby("split")
    counts = sides["identity"].agg(["size", "nunique"]).loc[["train", "val", "test"]]
    assert people == [f"{crops} of {counted(objects, 'object')}" for crops, objects in counts.to_numpy()]
    expect(page.locator("#cd-export-status")).to_contain_text(f"train {people[0]}, val {people[1]}")
    warnings = page.locator(".cd-export .cd-warning p").all_inner_texts()
    assert len(set(warnings)) == len(warnings) > 0
    page.get_by_text("Dataset card", exact=True).click()
    expect(page.locator(".cd-card pre")).to_contain_text("--split=80/10/10")

    # The split is kept, unless the user is after another.
    keep = page.get_by_label(f"Keep the split of {sample / 'walkers_crops'}")
    expect(keep).to_be_checked()
    editor.set_export("seed", "1")
    expect(keep).not_to_be_checked()
    in_chart = page.locator(".cd-chart tr", has_text="person").locator("td:nth-child(n+3)")
    expect(in_chart).not_to_have_text(people)
    keep.check()
    expect(in_chart).to_have_text(people)
    keep.uncheck()

    # The report and its download belong to one export, whichever tab made it.
    status, link = page.locator("#cd-export-status"), page.locator(".cd-download")
    first_zip = app.url + link.get_attribute("href")
    assert page.request.get(first_zip).ok
    other = Editor(new_page(), app.url)
    other.tab("Export")
    other.page.locator("#cd-out input").fill("'second'")
    other.page.click("#cd-export-button")
    expect(status).to_contain_text(f"to {sample.parent / 'second'}", timeout=60_000)
    other.page.close()
    page.bring_to_front()
    assert page.request.get(first_zip).status == 404
    assert page.request.get(app.url + "cropdeck/dataset.zip").ok
    (sample.parent / "second").rename(sample.parent / "moved")
    expect(status).to_contain_text("moved, deleted or replaced")
    expect(link).to_have_count(0)
    assert page.request.get(app.url + "cropdeck/dataset.zip").status == 404

    manifest = (sample / "walkers_crops/manifest.csv").stat()
    page.locator("#cd-out input").fill(str(sample / "walkers_crops"))
    editor.set_export("every_nth", "")
    editor.set_export("clip_length", "8")
    expect(page.locator(".cd-plan")).to_contain_text("Clips of 8 frames")
    expect(page.locator(".cd-plan")).not_to_contain_text("as in the Edit tab")
    editor.set_export("clip_length", "")
    editor.set_export("every_nth", "5")
    page.click("#cd-export-button")
    expect(status).to_contain_text("already holds a dataset")
    assert (sample / "walkers_crops/manifest.csv").stat() == manifest
    page.get_by_text("Replace it", exact=True).click()
    expect(status).to_contain_text("Wrote", timeout=60_000)

    editor.button("A detector")
    expect(page.locator("#cd-out input")).to_have_value(str(sample / "walkers_frames"))
    page.locator("#cd-out input").fill(str(sample / "walkers_crops"))
    page.click("#cd-export-button")
    expect(status).to_contain_text("already holds a dataset")

    page.click("#cd-show-open")
    open_from_page(page, small_video(sample / "next.avi", 5))
    expect(page.locator("#cd-out input")).to_have_value(str(sample / "next_crops"))
    expect(status).to_have_text("")


@pytest.mark.slow
def test_a_choice_sets_the_form_and_going_back_restores_it(app, editor, project, sample, new_page):
    page, other = editor.page, Editor(new_page(), app.url)
    page.set_viewport_size({"width": 1024, "height": 700})
    size, plan = page.locator("#cd-export-size"), page.locator(".cd-plan[aria-busy=false] h2")

    def saved():
        return queries.saved_settings(project.store).plain()

    def shows(tab, title):
        expect(tab.page.locator(".cd-goals [aria-pressed=true] strong")).to_have_text(title)

    def choose(title):
        editor.button(title)
        shows(editor, title)

    project.filter(classes=["truck"])  # Its track has no gaps, so a detector gets every frame.
    untouched = saved()
    for tab in (other, editor):
        tab.tab("Export")
        expect(tab.page.locator(".cd-goals [aria-pressed=false]")).to_have_count(4)
    assert saved() == untouched

    # By keyboard. Moving about and typing change nothing, and nor does a refused value.
    page.get_by_role("button", name="On clips").focus()
    editor.press("ArrowLeft", "Tab", "Enter", "ArrowDown", "Escape")
    size.fill("huge")
    editor.press("Enter")
    expect(page.locator(".cd-setting [role=alert]:visible")).to_contain_text("“Size” cannot be 'huge'")
    page.click("#cd-export-button")
    expect(page.locator("#cd-export-status")).to_contain_text("“Size” cannot be 'huge'")
    size.press("Escape")
    expect(size).to_have_value("224x224")
    assert saved() == untouched

    # A click on a choice also confirms the field that it leaves.
    page.get_by_text("More settings").click()
    editor.set_export("every_nth", "3")
    page.get_by_text("More settings").click()
    size.fill("96")
    choose("Re-identification")
    expect(page.locator("#cd-export-settings")).to_contain_text("This choice set: Layout market1501")
    expect(page.locator("#cd-export-settings summary")).to_contain_text("Every Nth frame 3")
    expect(size).to_have_value("96x96")
    shows(other, "Re-identification")
    editor.set_export("size", "64x128")
    for title, unit in [("A detector", "frames"), ("On clips", "clips")]:
        choose(title)
        expect(plan).to_contain_text(re.compile(rf"^\d+ {unit}"))
        for part in (plan, page.locator("#cd-export-button"), page.get_by_text("More settings")):
            expect(part).to_be_in_viewport(ratio=1)
        if unit == "frames":
            expect(page.locator("#cd-export-split_by [aria-pressed=true]")).to_have_text("time")
    page.reload()
    editor.tab("Export")
    shows(editor, "On clips")
    assert project.goal == "clips"
    choose("A classifier")
    assert saved() == untouched | DEFAULTS["classifier"] | {"size": "96x96", "every_nth": 3}
    choose("Re-identification")
    expect(size).to_have_value("64x128")
    editor.tab("Edit")
    expect(page.locator("#cd-setting-size input")).to_have_value("64x128")

    editor.tab("Export")
    page.click("#cd-show-open")
    open_from_page(page, small_video(sample / "next.avi", 5))
    expect(page.locator(".cd-goals [aria-pressed=false]")).to_have_count(4)
    expect(size).to_have_value("224x224")


@pytest.mark.slow
def test_each_goal_keeps_its_dataset_and_a_correction_is_asked_about(editor, project, sample):
    page, status, folder = editor.page, editor.page.locator("#cd-export-status"), editor.page.locator("#cd-out input")
    out = sample / "mine"

    def sides():
        return pd.read_csv(out / "manifest.csv").groupby("track").split.first()

    project.filter(classes=["truck", "car"])
    editor.tab("Export")
    editor.button("A classifier")
    editor.set_export("max_per_track", "2")
    folder.fill(str(out))
    page.dblclick("#cd-export-button")
    expect(status).to_contain_text("Wrote", timeout=60_000)
    expect(status.get_by_role("alert")).to_have_count(0)
    before = sides()

    project.filter(classes=["truck"])
    editor.button("A detector")
    expect(folder).to_have_value(str(sample / "walkers_frames"))
    expect(page.locator("#cd-keep-split")).to_be_hidden()
    editor.set_export("every_nth", "10")
    expect(page.locator("#cd-export-layout button")).to_have_text(["yolo", "coco"])
    page.locator("#cd-export-layout").get_by_text("coco").press("Enter")
    expect(page.locator(".cd-plan")).to_contain_text("with COCO labels")
    page.click("#cd-export-button")
    expect(status).to_contain_text("Wrote 10 frames", timeout=60_000)
    assert (sample / "walkers_frames/valid/_annotations.coco.json").is_file()

    project.filter(classes=["truck", "car"])
    project.edit.reject_track(int(before.index[before == "val"][0]))
    crop = next(out.glob("train/truck/*"))
    moved = crop.rename(out / "train/car" / crop.name)
    editor.button("A classifier")
    expect(folder).to_have_value(str(out))
    page.reload()
    editor.tab("Export")
    expect(page.get_by_label(f"Keep the split of {out}")).to_be_checked()
    assert queries.saved_settings(project.store).every_nth is None
    for _ in range(2):
        page.click("#cd-export-button")
        expect(status).to_contain_text(f"1 file moved or copied (train/car/{crop.name})", timeout=60_000)
    assert moved.exists()
    expect(page.locator(".cd-plan[aria-busy=false]")).not_to_contain_text("Split conflict")
    page.get_by_role("button", name="Overwrite them").press("Enter")
    expect(status).to_contain_text("Wrote", timeout=60_000)
    assert not moved.exists()
    assert sides().equals(before[sides().index])


@pytest.mark.slow
def test_export_spares_a_foreign_folder_and_can_be_cancelled_and_resumed(editor, tmp_path):
    page, status = editor.page, editor.page.locator("#cd-export-status")
    page.locator("#cd-setting-size input").fill("640")
    expect(page.locator("#cd-fact-output")).to_have_text("640×640")
    editor.tab("Export")
    page.locator("#cd-out input").fill("footage")
    page.click("#cd-export-button")
    expect(status.get_by_role("alert")).to_contain_text("footage")
    assert not (tmp_path / "footage/person").exists()

    page.locator("#cd-out input").fill("dataset")
    expect(page.locator("#cd-resume-button")).to_be_hidden()
    page.click("#cd-export-button")
    expect(status).to_contain_text("left")
    page.click("#cd-cancel-button")
    expect(status).to_contain_text("Cancelled")
    assert not (tmp_path / "dataset/manifest.csv").exists()
    page.reload()
    editor.tab("Export")
    expect(page.locator("#cd-out input")).to_have_value(str(tmp_path / "dataset"))
    page.get_by_text("More settings").click()
    editor.set_export("quality", "90")
    page.click("#cd-resume-button")
    expect(status.get_by_role("alert")).to_contain_text('"Quality" was 95')
    editor.set_export("quality", "95")
    page.click("#cd-resume-button")
    expect(status).to_contain_text("Wrote 907 crops", timeout=90_000)
    expect(status).to_contain_text("Resumed")
    expect(page.locator("#cd-resume-button")).to_be_hidden()
