"""A million boxes on an hour of 1080p video, beside the sample: reopening, the cost of an edit, and memory.

python benchmarks/scale.py [--check]        # Linux; needs 2 GB of temporary disk space
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from statistics import median

import cropdeck
from footage import RATE, SAMPLE, write_clip, write_labels
from harness import Editor, Server, browser_page, timed_to_paint, use_two_cores, verdict

FRAMES = 3600 * RATE
EDITS = 40
REOPEN = """
import sys, cropdeck
project = cropdeck.open(*sys.argv[1:])
with project.catalog.video(0).reader() as reader:
    reader.read(0).rgb()
assert len(project.boxes) >= 1_000_000
"""


def reopen_seconds(*arguments: Path) -> float:
    """Given the labels too, Cropdeck checks that none of their files has changed."""
    command = [sys.executable, "-c", REOPEN, *arguments]
    return median(timeit.repeat(lambda: subprocess.run(command, check=True), number=1, repeat=5))


def edit_times(editor: Editor) -> list[float]:
    """From an arrow key to "Saved" with the box moved. The pauses let the timeline and the suspects catch up."""
    editor.picture.focus()
    times: list[float] = []
    for edit in range(EDITS):
        editor.page.wait_for_timeout(100 + 100 * (edit % 7))
        window = editor.page.inner_text("#cd-fact-window")
        text = "document.getElementById('{}').textContent".format
        with timed_to_paint(
            editor.page, times, "keydown", f"{text('cd-fact-window')} != '{window}' && {text('cd-saved')} == 'Saved'"
        ):
            editor.page.keyboard.press("Shift+ArrowLeft" if edit % 2 else "Shift+ArrowRight")
    return times


def work(editor: Editor) -> None:
    """Fill every cache: seek all over, play, and review."""
    for frame in range(59, FRAMES, FRAMES // 12):
        editor.go_to(frame)
    editor.page.keyboard.press("Space")
    editor.page.wait_for_timeout(5000)
    editor.press("Space", "j")
    editor.tab("Review")
    editor.page.wait_for_timeout(8000)


def main() -> None:
    use_two_cores()
    with tempfile.TemporaryDirectory() as folder, browser_page() as page:
        video = write_clip(Path(folder, "hour.mp4"), FRAMES)
        labels = write_labels(video, FRAMES)
        cropdeck.open(video, labels).close()
        os.sync()  # Or the gigabyte just made would be written out while the clock runs.
        reopen_s, reopen_alone_s = reopen_seconds(video, labels), reopen_seconds(video)

        sample = shutil.copytree(SAMPLE.parent, Path(folder, "sample"))
        # The same pictures with few boxes, since a 1080p frame costs more to paint than the sample's.
        short = write_clip(Path(folder, "short.mp4"), 120)
        edit_ms, first_paint_s = {}, {}
        for name, source, source_labels in [
            ("sample", sample / SAMPLE.name, sample / "labels"),
            ("short", short, write_labels(short, 90)),
            ("hour", video, labels),
        ]:
            started = time.perf_counter()
            server = Server(source, "--labels", source_labels, cwd=folder)
            try:
                editor = Editor(page, server.url)
                first_paint_s[name] = time.perf_counter() - started
                edit_ms[name] = median(edit_times(editor))
                if name == "hour":
                    work(editor)
                    status = Path(f"/proc/{server.process.pid}/status").read_text()
                    peak_gb = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e9
            finally:
                server.kill()

    print("From launch to the first picture:", ", ".join(f"{name} {s:.1f} s" for name, s in first_paint_s.items()))
    edits = f"{edit_ms['hour']:.0f} ms; sample {edit_ms['sample']:.0f} ms; 900 boxes at 1080p {edit_ms['short']:.0f} ms"
    verdict(
        [
            ("reopen", f"{reopen_s:.1f} s; {reopen_alone_s:.1f} s without naming the label files", "3 s", reopen_s < 3),
            ("an edit", edits, "within a screen refresh of the sample", edit_ms["hour"] <= edit_ms["sample"] + 17),
            ("server memory", f"{peak_gb:.2f} GB at its peak", "1.5 GB", peak_gb < 1.5),
        ]
    )


if __name__ == "__main__":
    main()
