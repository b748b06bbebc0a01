"""How fast the editor feels, from input to paint in Chromium: 1080p H.264, 10 boxes a frame, two cores.

python benchmarks/editor.py [--check]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from playwright.sync_api import Page

from cropdeck.video import FrameCache, open_video
from footage import walking_boxes, write_clip, write_labels
from harness import Editor, Server, browser_page, free_port, timed_to_paint, use_two_cores, verdict

FRAMES = 1800
STEPS = 40
PAUSE_MS = 100  # Between inputs: a quick hand.
PLAY_S = 8


def step_times(editor: Editor, key: str, start: int, direction: int) -> list[float]:
    """A frame's crops are painted in the same animation frame as its picture."""
    editor.go_to(start)
    times: list[float] = []
    for step in range(1, STEPS + 1):
        editor.page.wait_for_timeout(PAUSE_MS)
        shown = f"document.getElementById('cd-picture').dataset.frame == {start + step * direction}"
        with timed_to_paint(editor.page, times, "keydown", shown):
            editor.page.keyboard.press(key)
    assert editor.page.locator(".cd-tile:visible").count() == 10
    return times


def drag_times(editor: Editor, frame: int) -> list[float]:
    """crop_pos_x is painted with the crop that it belongs to."""
    editor.go_to(frame)
    corners = min(walking_boxes(FRAMES)[1][frame], key=lambda box: abs(box[0] - 700))
    x, y = (corners[:2] + corners[2:]) / 2
    editor.drag((x, y), (x + 12, y), release=False)
    left, top = editor.on_screen(x + 12, y)
    times: list[float] = []
    for step in range(1, STEPS + 1):
        editor.page.wait_for_timeout(PAUSE_MS)
        position = editor.page.inner_text("#cd-fact-crop_pos_x")
        changed = f"document.getElementById('cd-fact-crop_pos_x').textContent != '{position}'"
        with timed_to_paint(editor.page, times, "pointermove", changed):
            editor.page.mouse.move(left + 3 * step, top)
    editor.page.mouse.up()
    return times


def playback_rate(editor: Editor, start: int) -> float:
    """Distinct frames painted a second, on frames that no cache holds."""
    editor.go_to(start)
    editor.page.evaluate("""() => {
      const picture = document.getElementById("cd-picture");
      window.painted = new Set();
      const observer = new MutationObserver(() => painted.add(picture.dataset.frame));
      observer.observe(picture, { attributeFilter: ["data-frame"] });
    }""")
    editor.page.keyboard.press("Space")
    started = time.perf_counter()
    editor.page.wait_for_timeout(PLAY_S * 1000)
    return (editor.page.evaluate("painted.size") - 1) / (time.perf_counter() - started)


def peer_step_times(page: Page, video: Path) -> dict[str, list[float]]:
    port = free_port()
    command = [sys.executable, "-u", str(Path(__file__).with_name("plain_gradio.py")), str(video), str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as peer:
        try:
            next(line for line in peer.stdout if "http://" in line)
            page.goto(f"http://127.0.0.1:{port}")
            page.wait_for_selector("#crops img")
            page.focus("input[type=range]")
            times: dict[str, list[float]] = {"ArrowRight": [], "ArrowLeft": []}
            for key in times:
                for _ in range(STEPS):
                    page.wait_for_timeout(PAUSE_MS)
                    old = page.locator("#picture img, #crops img").evaluate_all("all => all.map((image) => image.src)")
                    images = "[...document.querySelectorAll('#picture img, #crops img')]"
                    loaded = f"{images}.filter((image) => image.complete && !{old}.includes(image.src)).length == 11"
                    with timed_to_paint(page, times[key], "keydown", loaded):
                        page.keyboard.press(key)
            return times
        finally:
            peer.kill()


def seek_times(video: Path) -> tuple[list[float], list[float]]:
    """Ours and OpenCV's, in turn on the same frames, each to RGB. Ours starts each seek with an empty cache."""
    opened, capture = open_video(video), cv2.VideoCapture(str(video))
    ours, opencv = [], []
    for number in np.random.default_rng(0).integers(0, FRAMES, STEPS).tolist():
        cache = FrameCache(opened)
        started = time.perf_counter()
        cache.get(number).rgb()
        ours.append((time.perf_counter() - started) * 1000)
        cache.close()
        started = time.perf_counter()
        capture.set(cv2.CAP_PROP_POS_FRAMES, number)
        assert capture.read()[0]
        opencv.append((time.perf_counter() - started) * 1000)
    return ours, opencv


def main() -> None:
    use_two_cores()
    with tempfile.TemporaryDirectory() as folder, browser_page() as page:
        video = write_clip(Path(folder, "clip.mp4"), FRAMES)
        server = Server(video, "--labels", write_labels(video, FRAMES), cwd=folder)
        try:
            editor = Editor(page, server.url)
            forward, back = median(step_times(editor, "f", 100, 1)), median(step_times(editor, "d", 500, -1))
            drag, rate = median(drag_times(editor, 700)), playback_rate(editor, 1000)
        finally:
            server.kill()
        peer_forward, peer_back = map(median, peer_step_times(page, video).values())
        seek, opencv_seek = map(median, seek_times(video))

    def step_row(what: str, ours: float, peer: float) -> tuple[str, str, str, bool]:
        return what, f"{ours:.0f} ms; plain Gradio {peer:.0f} ms; {peer / ours:.1f} times", "5 times", peer / ours >= 5

    verdict(
        [
            step_row("step forward", forward, peer_forward),
            step_row("step back", back, peer_back),
            ("drag to its crop", f"{drag:.0f} ms", "60 ms", drag <= 60),
            ("random seek", f"{seek:.0f} ms; OpenCV {opencv_seek:.0f} ms", "no slower", seek <= opencv_seek),
            ("playback", f"{rate:.1f} frames/s of 30", "25", rate >= 25),
        ]
    )


if __name__ == "__main__":
    main()
