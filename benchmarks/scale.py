"""A million boxes on an hour of 1080p video, beside the sample: reopening, the cost of an edit, and memory.

python benchmarks/scale.py [--check]            # Linux; needs 2 GB of temporary disk space
python benchmarks/scale.py --clean [--check]    # Clean up and the questions instead, on a small picture of shapes
python benchmarks/scale.py --clean --videos     # Clean up of ten such videos; needs 12 GB of memory
"""

import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

import cropdeck
from cropdeck.boxes.table import XYXY
from cropdeck_ui.api import commands, questions
from cropdeck_ui.security.places import Places
from cropdeck_ui.state.workspace import Workspace
from footage import RATE, SAMPLE, repeat_clip, write_clip, write_labels
from harness import Editor, Server, browser_page, timed_to_paint, use_two_cores, verdict
from support.shapes import Pass, write_shapes

FRAMES = 3600 * RATE
EDITS = 40
PASS_FRAMES, LANES, LOOP_FRAMES = 50, 5, 1200
ANSWERS = 30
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
    """From an arrow key to "Saved" with the box moved. The pauses let the timeline and the counts catch up."""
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


def peak_memory_gb(process: int) -> float:
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[1]) * 1024 / 1e9


def shapes_project(folder: str, tracks: int, videos: int = 1) -> Path:
    """An analysed project of bare detections, ten to a frame. They jitter, and one in thirty is missing.

    A loop of 240 objects is repeated, so each returns many times.
    """
    passes = []
    for first in range(0, LOOP_FRAMES, PASS_FRAMES):
        for lane in range(LANES):
            ends = [((5, 5 + 46 * lane), (130, 5 + 46 * lane)), ((295, 9 + 46 * lane), (170, 9 + 46 * lane))]
            passes += [Pass(len(passes) + side, range(first, first + PASS_FRAMES), *ends[side]) for side in (0, 1)]
    loop = write_shapes(piece := Path(folder, "loop.mp4"), passes)
    frames, random = tracks * PASS_FRAMES // (2 * LANES), np.random.default_rng(0)
    video = repeat_clip(piece, LOOP_FRAMES, Path(folder, f"{tracks}.mp4"), frames)
    boxes = pd.concat([loop.assign(frame=loop["frame"] + first) for first in range(0, frames, LOOP_FRAMES)])
    boxes = boxes[(boxes["frame"] < frames) & (random.random(len(boxes)) > 1 / 30)].drop(columns=["track", "thing"])
    boxes[XYXY] += random.normal(0, 0.7, (len(boxes), 4))
    (copies := Path(folder, f"{videos} of {tracks}")).mkdir()
    names = [Path(shutil.copy(video, copies / f"{number}.mp4")).name for number in range(videos)]
    with cropdeck.open(copies, pd.concat(boxes.assign(video=name) for name in names)) as project:
        project.analyze()
        return project.path


def clean(path: Path) -> dict[str, float]:
    """In a process of its own, so that the peak of memory is Clean up's."""
    with cropdeck.open(path) as project:
        started, cpu = time.perf_counter(), time.process_time()
        print(project.edit.clean_up())
        figures = {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu}
        return figures | {"gb": peak_memory_gb(os.getpid()), "tracks": project.boxes["track"].nunique()}


def clean_and_answer(path: Path) -> dict[str, float]:
    """Identities are left to questions for the second part, so that there are thousands."""
    figures = clean(path)
    with cropdeck.open(path) as project:
        project.undo()
        project.edit.clean_up(skip=["identities", "gaps"])
        opened, times = Workspace(project, Places(())).current, []
        page = questions.question_page(opened)
        print(page["reasons"])
        figures["search"] = page["searchSeconds"]
        searching = threading.Thread()
        for answer in range(ANSWERS):
            row, started = page["rows"][0], time.perf_counter()
            arguments = {"box": row["id"], "reason": row["reason"], "other_box": row["other"]}
            commands.run_command(opened, name="accept" if answer % 3 else "dismiss", arguments=arguments, seen=2**31)
            page = questions.question_page(opened)
            times.append(1000 * (time.perf_counter() - started))
            if not searching.is_alive():  # As the page does.
                (searching := threading.Thread(target=questions.search_questions, args=(opened,))).start()
            time.sleep(0.4)
        searching.join()
        table, in_python = project.suspects, []
        for answer in range(ANSWERS):
            row, started = table.iloc[0], time.perf_counter()
            (project.edit.accept if answer % 3 else project.edit.dismiss)(row["box"], row["reason"], row["other_box"])
            table = project.suspects
            in_python.append(1000 * (time.perf_counter() - started))
        figures["python"] = median(in_python)
    return figures | {"answer": median(times), "slowest": max(times), "all_gb": peak_memory_gb(os.getpid())}


def cleaning() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CROPDECK_DATA_DIR"] = folder
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            tenth, full = (pool.submit(clean_and_answer, shapes_project(folder, n)).result() for n in (2000, 20_000))
    cleaned = f"{full['seconds']:.0f} s, {full['cpu']:.0f} s of CPU, for {full['tracks']:,} tracks"
    memory, ratio = f"{full['gb']:.2f} GB; {full['all_gb']:.2f} GB with the questions", full["cpu"] / tenth["cpu"]
    answers = f"{full['answer']:.0f} ms, at most {full['slowest']:.0f}; a new ranking takes {full['search']:.0f} s"
    verdict(
        [
            ("Clean up", cleaned, "60 s", full["seconds"] < 60),
            ("memory", memory, "2 GB", full["all_gb"] < 2),
            ("ten times the tracks", f"{ratio:.1f} times the CPU time", "13 times", ratio < 13),
            ("the next question", answers, "200 ms", full["answer"] < 200),
            ("the same in Python", f"{full['python']:.0f} ms", "200 ms", full["python"] < 200),
        ]
    )


def cleaning_videos() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CROPDECK_DATA_DIR"] = folder
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            one, ten = (pool.submit(clean, shapes_project(folder, 20_000, count)).result() for count in (1, 10))
    ratio = ten["seconds"] / one["seconds"]
    verdict(
        [
            ("ten videos", f"{ten['seconds']:.0f} s, {ratio:.1f} times as long as one", "12 times", ratio < 12),
            ("memory", f"{ten['gb']:.1f} GB", "6 GB", ten["gb"] < 6),
        ]
    )


def editing() -> None:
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
                    peak_gb = peak_memory_gb(server.process.pid)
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
    use_two_cores()
    (cleaning_videos if "--videos" in sys.argv else cleaning if "--clean" in sys.argv else editing)()
