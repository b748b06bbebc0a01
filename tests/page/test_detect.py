"""The Detect dialog."""

import threading

import numpy as np
import pytest
from playwright.sync_api import expect

import cropdeck
import cropdeck_ui
from cropdeck.analysis.detect import models
from cropdeck_ui.api import models as routes
from support.browser import Editor

pytestmark = pytest.mark.browser


class Network:
    """In place of a model's file, which would need PyTorch."""

    names, on_gpu = ("person", "car"), False

    def __call__(self, frames, confidence):
        return [np.array([[100, 100, 200, 300, 0.9, 0], [400, 50, 600, 150, 0.6, 1]])] * len(frames)


@pytest.fixture
def bare(sample, tmp_path, monkeypatch, new_page):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    (sample / "best.onnx").write_text("weights")
    monkeypatch.setitem(models._FILE_KINDS, ".onnx", ("onnx", "numpy"))
    monkeypatch.setattr(models, "_network", lambda *_: Network())
    with cropdeck.open(sample / "walkers.mp4") as project:
        app = cropdeck_ui.launch(project)
        yield project, Editor(new_page(), app.url)
        app.close()


def test_a_bare_video_is_offered_detect_and_gets_boxes(bare, sample, tmp_path, monkeypatch):
    project, editor = bare
    page = editor.page
    dialog, offer = page.locator("#cd-detect"), page.locator(".cd-steps .cd-primary:visible")
    model, run = dialog.get_by_label("Model"), dialog.get_by_role("button", name="Detect", exact=True)
    editor.go_to(7)
    expect(offer).to_have_text("Detect…")
    editor.step("Clean up")
    editor.says("There are no boxes yet")
    offer.click()

    (tmp_path / "outside.onnx").touch()
    (sample / "link.onnx").symlink_to(tmp_path / "outside.onnx")
    refusals = {"": "Choose a model first", "../outside.onnx": "is outside", str(sample / "link.onnx"): "is outside"}
    for text, refusal in (refusals | {"none.pt": "There is no model"}).items():
        model.fill(text)
        run.click()
        expect(dialog.get_by_role("alert")).to_contain_text(refusal)

    monkeypatch.setattr(routes, "needs_download", models.is_hub_name)
    model.fill("facebook/detr-resnet-50")
    run.click()
    page.get_by_role("dialog", name="Download the model?").get_by_role("button", name="Cancel").click()
    expect(run).to_be_enabled()
    expect(dialog.get_by_role("alert")).to_have_count(0)

    plain = editor.pixels("#cd-detect canvas")
    model.fill(str(sample / "best.onnx"))
    model.press("Enter")
    expect(dialog).to_contain_text("Frame 7: 2 boxes (person 1, car 1).")
    assert (editor.pixels("#cd-detect canvas") != plain).any()
    assert project.undo() is None
    dialog.get_by_label("The frame to try on").press("ArrowRight")
    expect(dialog).to_contain_text("Frame 8. Trying changes nothing.")
    dialog.get_by_label("The frame to try on").press("ArrowLeft")

    dialog.get_by_label("Every Nth frame").fill("0")
    run.click()
    expect(dialog.get_by_role("alert")).to_contain_text("“Every Nth frame” cannot be '0'")
    for label, text in {"Every Nth frame": "2", "First frame": "5", "Last frame": "9", "Classes": "car"}.items():
        dialog.get_by_label(label).fill(text)
    run.click()
    editor.says("best.onnx found 3 boxes in 3 frames.")
    assert project.boxes[["frame", "class_name"]].to_numpy().tolist() == [[5, "car"], [7, "car"], [9, "car"]]
    expect(offer).to_have_text("What will you train?")
    editor.settle()
    assert len(editor.shown_ids()) == 1

    editor.press("Control+z")
    expect(offer).to_have_text("Detect…")
    page.reload()
    editor.shows_frame(7)
    editor.picture.click()
    page.keyboard.press("Shift+D")
    expect(model).to_have_value(str(sample / "best.onnx"))


def test_a_run_tells_what_it_found_after_a_reload(bare, sample, monkeypatch):
    page, reloaded = (editor := bare[1]).page, threading.Event()
    monkeypatch.setattr(models, "_network", lambda *_: reloaded.wait(60) and Network())
    editor.step("Detect…")
    page.locator("#cd-detect").get_by_label("Model").fill(str(sample / "best.onnx"))
    page.get_by_label("Last frame", exact=True).last.fill("1")
    page.get_by_role("button", name="Detect", exact=True).click()
    expect(page.locator(".cd-header .cd-job")).to_be_visible()
    page.reload()
    expect(page.locator(".cd-header .cd-job")).to_be_visible()
    reloaded.set()
    editor.says("best.onnx found 4 boxes in 2 frames.")
