"""How many of the detector's mistakes the hard frames have, against the average frame. See docs/performance.md.

    python benchmarks/hard_frames.py SCENE... [--count 12] [--check]
    python benchmarks/hard_frames.py --million

A scene is a folder as for benchmarks/cleanup. Its detections get Clean up and no answers. A mistake is a true box that
no detection matches, or a detection on nothing. `best` is what a choice by the truth gets, with the same least pause.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import cropdeck
from cropdeck.project import queries
from cropdeck.project.review.hard_frames import LEAST_PAUSE_S
from harness import verdict
from scale import shapes_project
from support.scene_scores import NOTHING, Scene

TARGET = 1.5


def mistakes_by_frame(scene: Scene) -> pd.Series:
    objects, frames = scene.truth().objects_in(scene.bare), scene.bare["frame"]
    false_less_found = ((objects == NOTHING).astype(int) - (objects >= 0)).groupby(frames).sum()
    return false_less_found.add(scene.true["frame"].value_counts(), fill_value=0)


def best_frames(mistakes: pd.Series, count: int, pause: float) -> list[int]:
    chosen: list[int] = []
    for frame in mistakes.sort_values(ascending=False, kind="stable").index:
        if len(chosen) < count and all(abs(frame - other) >= pause for other in chosen):
            chosen.append(frame)
    return chosen


def score(scene: Scene, count: int) -> tuple[str, str, str, bool]:
    with scene.opened("bare") as project:
        project.edit.clean_up()
        frames, length = project.hard_frames(count)["frame"], project.catalog.entry(0).frame_count
    mistakes = mistakes_by_frame(scene).reindex(np.arange(length), fill_value=0)
    mean = mistakes.mean()
    ratio, best = (
        mistakes[one].mean() / mean for one in (frames, best_frames(mistakes, count, scene.fps * LEAST_PAUSE_S))
    )
    measured = f"{len(frames)} frames: {ratio:.2f} times the mean of {mean:.2f}; best {best:.2f}"
    return scene.name, measured, f"{TARGET} times", ratio >= TARGET


def time_calls(path: Path, count: int) -> None:
    with cropdeck.open(path) as project:
        project.edit.clean_up()
        print(f"{len(project.boxes):,} boxes")
        for what, call in {
            "hard_frames, with the first search for questions": lambda: project.hard_frames(count),
            "hard_frames again": lambda: project.hard_frames(count),
            "1,000 hard frames": lambda: project.hard_frames(1000),
            "mark_checked": lambda: project.edit.mark_checked(100),
            "the marks of a frame": lambda: queries.frame_marks(project, 0, 200),
            "hard_frames after that": lambda: project.hard_frames(count),
        }.items():
            started = time.perf_counter()
            call()
            print(f"{time.perf_counter() - started:6.2f} s  {what}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", nargs="*", type=Path, metavar="SCENE")
    parser.add_argument("--count", type=int, default=12)
    parser.add_argument("--million", action="store_true", help="time it on a million boxes")
    parser.add_argument("--check", action="store_true", help="exit with an error if a target is missed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("CROPDECK_DATA_DIR", folder)
        if options.million:
            time_calls(shapes_project(folder, 20_000), options.count)
        verdict([score(Scene.load(scene), options.count) for scene in options.scenes])


if __name__ == "__main__":
    main()
