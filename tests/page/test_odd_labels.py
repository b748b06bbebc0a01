"""Wrong classes in photos, mended from Review's order and from Questions."""

import numpy as np
import pytest
from playwright.sync_api import expect

import cropdeck
from support.shapes import write_photos

WRONG = [7, 50]


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    boxes = write_photos(folder, np.arange(90) % 3)
    boxes.loc[WRONG, "class_id"] = 0
    with cropdeck.open(folder, boxes) as opened:
        yield opened


@pytest.mark.slow
@pytest.mark.browser
def test_wrong_classes_come_first_and_are_asked_about(editor, project):
    page, cells = editor.page, editor.page.locator("#cd-grid [role=option]")
    editor.tab("Review")
    editor.choose("Order", "Least like its class")
    editor.says("Sorted by the probability that the class is right")
    expect(page.locator('#cd-grid [data-index="1"]')).not_to_have_attribute("data-box", "")
    first, second = (int(page.locator(f'#cd-grid [data-index="{n}"]').get_attribute("data-box")) for n in (0, 1))
    assert sorted([first, second]) == WRONG
    expect(cells.filter(has_text="100%").first).to_be_visible()

    page.locator(f'#cd-grid [data-box="{first}"]').click()
    editor.press(str(first % 3))
    editor.says("Relabel")
    expect(page.locator('#cd-grid [data-index="0"]')).to_have_attribute("data-box", str(first))
    editor.press("a")
    assert f"A box on frame {second // 6} has the class" in editor.question()
    page.get_by_role("dialog").get_by_role("button", name="Relabel", exact=True).click()
    editor.says("Set the class of 1 box")
    assert project.boxes["class_id"].tolist() == [0, 1, 2] * 30
