"""Finding a place in a long video, keeping it, and captions that leave the picture clear."""

from contextlib import contextmanager
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import cropdeck
import cropdeck_ui
from support.browser import Editor
from support.sources import small_video

pytestmark = [pytest.mark.browser, pytest.mark.slow]

HEADER = "frame,track,class_name,x1,y1,x2,y2\n"


@contextmanager
def editing(project, page):
    app = cropdeck_ui.launch(project)
    try:
        yield Editor(page, app.url)
    finally:
        app.close()


def write_paused_recording(path):
    """2,000 frames, two a second, with a pause of 50 minutes before frame 1,000. No one rate gives its times."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 2, {"preset": "ultrafast", "g": "20"}, width=64, height=48)
        for number in range(2000):
            picture = av.VideoFrame.from_ndarray(np.full((48, 64, 3), number % 256, np.uint8), format="rgb24")
            picture.pts, picture.time_base = number + 6000 * (number >= 1000), Fraction(1, 2)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def test_a_typed_time_leads_to_its_lanes_and_a_reload_keeps_the_place(tmp_path, new_page):
    (tmp_path / "photos").mkdir()
    for number in range(3):
        Image.new("RGB", (64, 48), (80 * number, 0, 0)).save(tmp_path / f"photos/{number}.jpg")
    # Two tracks begin every 20 frames.
    rows = [
        f"{n},{n // 20 * 2 + side},ant,{30 * side},10,{30 * side + 20},40\n" for n in range(2000) for side in (0, 1)
    ]
    (tmp_path / "night.csv").write_text(HEADER + "".join(rows))

    with cropdeck.open(tmp_path / "photos") as project:
        project.add(write_paused_recording(tmp_path / "night.mp4"), tmp_path / "night.csv")
        with editing(project, page := new_page()) as editor:

            def go(text):
                page.keyboard.press("/")
                page.keyboard.type(text)
                editor.press("Enter")

            def listed():
                editor.module("timeline/lanes", "m.lanes.refresh()")
                return editor.module("timeline/timeline", "m.listedLanes.map((lane) => lane.track)")

            expect(page.locator(".cd-position")).to_have_text("/ 2")
            go("0:01")
            editor.says("A folder of images has no clock")

            editor.press("PageDown")
            for text, frame in [("45:00", 999), (" 1,200 ", 1200), ("62:03", 1446), ("1:02:03.5", 1447)]:
                go(text)
                editor.shows_frame(frame)
            for text, message in [
                ("2:00:00", "past the video's end, which is at 1:06:4"),
                ("1:75", "Type a time such as 45:00"),
                ("noon", "Cannot go to “noon”"),
                ("2000", "The last is 1999"),
            ]:
                go(text)
                editor.says(message)
                expect(page.get_by_label("Frame", exact=True)).to_have_value("1447")
            expect(page.locator(".cd-position")).to_have_text("/ 1999 · 1:02:03.50")
            assert {"frame": 1200, "label": "1:00:00"} in editor.module("timeline/clock", "m.ticks(1100, 900, 900)")
            assert {144, 145} < set(listed()[:4])
            assert 0 not in listed()

            # A click on a lane moves the playhead, and leaves the lanes under the pointer.
            before = listed()
            editor.click_lane(161, frame=1610)
            editor.shows_frame(1610)
            assert listed() == before

            selected = editor.selected_id()
            editor.tab("Export")
            page.reload()
            expect(page.locator("#cd-export-button")).to_be_visible()
            editor.tab("Edit")
            editor.shows_frame(1610)
            assert editor.selected_id() == selected
            assert project.boxes.loc[selected, ["video", "frame", "track"]].tolist() == [1, 1610, 161]

            strip = page.get_by_label("Scrub")
            strip.click(position={"x": strip.bounding_box()["width"] / 4, "y": 10})
            editor.settle()
            frame = int(editor.picture.get_attribute("data-frame"))
            assert abs(frame - 500) < 5
            assert frame // 20 * 2 in listed()[:4]


def test_a_caption_that_would_hide_a_box_waits_for_the_pointer(tmp_path, new_page):
    # Track 3 has boxes right above and below it. Track 5 is at the picture's edge.
    places = {1: (20, 20), 2: (200, 100), 3: (200, 161), 4: (200, 222), 5: (770, 300)}
    rows = [f"0,{track},player,{x},{y},{x + 30},{y + 60}\n" for track, (x, y) in places.items()]
    (tmp_path / "a.csv").write_text(HEADER + "".join(rows))
    value = "the visiting side's second goalkeeper, in green"

    with cropdeck.open(small_video(tmp_path / "a.avi", size=(800, 400)), tmp_path / "a.csv") as project:
        project.edit.add_attribute("role", [value])
        project.edit.set_track_attribute(5, "role", value)
        with editing(project, page := new_page()) as editor:

            def captions():
                editor.settle()
                return dict(editor.module("editor/captions", "m.captions.map(({text, place}) => [text, place])"))

            left, _, width, _ = captions()[f"player #5 · {value}"]
            assert left + width <= editor.picture.bounding_box()["width"] + 1
            assert len(captions()) == 4
            assert "player #3" not in captions()
            page.mouse.move(*editor.on_screen(215, 190))
            assert "player #3" in captions()
            page.mouse.move(*editor.on_screen(500, 50))
            assert "player #3" not in captions()
            editor.click(215, 190)
            page.mouse.move(0, 0)
            assert "player #3" in captions()
