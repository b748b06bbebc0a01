"""Searching and describing in Review with SigLIP 2, on five of the sample's boxes, and a file of predictions."""

import sys

import pandas as pd
import pytest
from playwright.sync_api import expect

import cropdeck
from cropdeck.boxes.table import XYXY

# Model-labelled: a white van, a blue car, and three people, of whom the first has a red and blue jacket.
VAN, CAR, RED, *DARK = TRACKS = 4, 5, 20, 21, 35


@pytest.fixture
def project(sample, tmp_path):
    with cropdeck.open(sample / "walkers.mp4", sample / "labels") as whole:
        boxes = whole.boxes.query("frame == 60 and track in @TRACKS")[["frame", "track", *XYXY]]
    with cropdeck.open(sample / "walkers.mp4", boxes.reset_index(drop=True), project=tmp_path / "few.cropdeck") as few:
        few.edit.add_attribute("kind", ["person", "van", "car"])
        yield few


def labels(project):
    return project.boxes.dropna(subset="attr_kind").set_index("track")["attr_kind"].to_dict()


@pytest.mark.model
@pytest.mark.browser
@pytest.mark.timeout(600)
def test_tracks_are_found_and_labelled_by_words(editor, project, tmp_path, monkeypatch):
    page, bar = editor.page, editor.page.locator(".cd-order-bar").filter(visible=True)
    field, first = page.get_by_label("Search by words"), page.locator('#cd-grid [data-index="0"]')

    def search(text):
        page.keyboard.press("/")
        page.keyboard.type(text)
        page.keyboard.press("Enter")

    editor.tab("Review")
    expect(first).to_be_visible()
    with monkeypatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
        search("a white van")
        expect(page.get_by_role("dialog")).to_contain_text("takes 1.5 GB")
        page.keyboard.press("Escape")
        expect(bar).to_contain_text("Searching needs a model")
        assert not (tmp_path / "empty").exists()
        search("a white van")
        expect(page.get_by_role("dialog")).to_be_visible()
    page.get_by_role("button", name="Download").click()
    expect(bar).to_contain_text("The best matches come first. F finds", timeout=500_000)
    expect(first).to_contain_text(f"#{VAN}")
    search("a man in a red and blue jacket")
    expect(first).to_contain_text(f"#{RED}")

    page.locator("#cd-grid [role=option]").filter(has_text=f"#{CAR}").click()
    editor.press("f")
    expect(field).to_have_attribute("placeholder", "Like the examples")
    expect(page.locator('#cd-grid [data-index="1"]')).to_contain_text(f"#{VAN}")
    editor.press("Delete")
    assert CAR not in set(project.boxes["track"])
    editor.press("Control+z", "p")

    editor.press("u")
    editor.button("Describe…")
    page.get_by_role("dialog").get_by_label("van").fill("a white van")
    page.get_by_role("dialog").get_by_label("car").fill("a light blue car")
    page.keyboard.press("Enter")
    confirm = page.get_by_role("button", name="Confirm the screen")
    expect(confirm).to_have_text("Confirm 5 tracks (Y)")
    expect(confirm).to_be_enabled()
    assert not labels(project)
    editor.press("y")
    assert labels(project) == {VAN: "van", CAR: "car", RED: "person"} | dict.fromkeys(DARK, "person")


@pytest.mark.browser
def test_predictions_point_at_a_wrong_label_and_the_field_names_the_extra(editor, project, tmp_path, monkeypatch):
    page, first = editor.page, editor.page.locator('#cd-grid [data-index="0"]')
    project.edit.set_attribute(project.boxes.query("track != @CAR").index, "kind", "person")
    values = project.boxes["track"].map({VAN: "van"}).fillna("person")
    pd.DataFrame({"box": values.index, "value": values, "score": 0.9}).to_csv(tmp_path / "mine.csv", index=False)
    monkeypatch.setitem(sys.modules, "transformers", None)
    editor.tab("Review")
    editor.press("p", "u")
    expect(first).to_contain_text("person?")
    expect(first).to_contain_text(f"#{CAR}")
    page.get_by_label("Search by words").fill("a van")
    page.keyboard.press("Enter")
    expect(page.get_by_text("pip install torch")).to_be_visible()

    editor.choose("Order", "Disagrees most")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("File").fill("mine.csv")
    dialog.get_by_label("What was predicted").select_option("class")
    dialog.get_by_label("File").focus()
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("which is no class")
    dialog.get_by_label("What was predicted").select_option("kind")
    editor.button("Add")
    editor.says("Differing from the label: 1")
    expect(first).to_contain_text("person→ van 90%")
    expect(page.get_by_text("pip install torch")).to_be_hidden()
    assert set(labels(project).values()) == {"person"}
    editor.press("Home", "2")
    assert labels(project)[VAN] == "van"


@pytest.mark.browser
def test_an_order_that_waits_gives_way_to_a_later_choice(editor, project, monkeypatch):
    page, order = editor.page, editor.page.get_by_role("button", name="Order", exact=True)
    monkeypatch.setitem(sys.modules, "transformers", None)
    project.analyze()
    editor.tab("Review")
    expect(page.locator('#cd-grid [data-index="0"]')).to_be_visible()

    def overtaken(waiting, later):
        with editor.delayed("is_analyzed"):
            editor.choose("Order", waiting)
            page.wait_for_function("held.length")
            later()
        page.wait_for_timeout(500)  # Nothing must happen, so there is nothing to wait for.

    def search():
        page.get_by_label("Search by words").fill("a van")
        page.keyboard.press("Enter")
        expect(page.get_by_text("pip install torch")).to_be_visible()

    for waiting in ("By suggestion", "Least like its class"):
        overtaken(waiting, lambda: editor.choose("Order", "Largest first"))
        expect(order).to_contain_text("Largest first")
        overtaken(waiting, search)
        expect(order).to_contain_text("Largest first")
        expect(page.get_by_text("pip install torch")).to_be_visible()
