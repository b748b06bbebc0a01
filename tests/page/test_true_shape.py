"""The editor on video whose pixels are not square."""

import numpy as np
import pandas as pd
import pytest

import cropdeck
from support import pictures

pytestmark = pytest.mark.browser
VIEWPORT = "import(new URL('cropdeck/static/editor/viewport.js', document.baseURI)).then((m) => m.viewport)"


@pytest.fixture
def project(tmp_path):
    box = pd.DataFrame({"frame": [0], "x1": 148, "y1": 72, "x2": 172, "y2": 120, "class_name": "thing"})
    with cropdeck.open(pictures.anamorphic(tmp_path / "a.mp4"), box) as opened:
        yield opened


def shape_on_screen(editor):
    (left, top), (right, bottom) = editor.on_screen(148, 72), editor.on_screen(172, 120)
    return (right - left) / (bottom - top)


def test_a_square_is_shown_square_and_its_box_is_edited_in_stored_pixels(editor, project):
    def corners():
        return project.boxes[["x1", "y1", "x2", "y2"]].iloc[0].tolist()

    editor.settle()
    assert shape_on_screen(editor) == pytest.approx(1)
    assert pictures.white_shape(editor.pixels()) == pytest.approx(1, abs=0.05)
    stage = editor.pixels("#cd-picture")
    white = stage.min(axis=2) > 200
    rows, columns = white.sum(axis=1), white.sum(axis=0)
    assert np.median(rows[rows > 50]) / np.median(columns[columns > 50]) == pytest.approx(1, abs=0.05)
    editor.drag((160, 96), (180, 106))
    assert corners() == pytest.approx([168, 82, 192, 130], abs=1)
    editor.press("Control+z", "+")
    editor.drag((172, 120), (182, 130))
    assert corners() == pytest.approx([148, 72, 182, 130], abs=1)

    editor.tab("Export")
    editor.page.get_by_text("More settings").click()
    editor.page.get_by_label("As stored").check()
    editor.module("core/commands", "m.allSaved()")
    editor.tab("Edit")
    editor.page.wait_for_function("(v) => v.stretch[0] === 1", arg=editor.page.evaluate_handle(VIEWPORT))
    editor.settle()
    assert shape_on_screen(editor) == pytest.approx(0.5)
    assert pictures.white_shape(editor.pixels()) == pytest.approx(0.5, abs=0.05)
