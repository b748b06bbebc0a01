"""Time the whole `cropdeck export` process beside its peers, on one clip, in one run.

python benchmarks/export.py [--frames N] [--labelled 0.05] [--only NAME ...] [-- flags for cropdeck export]
"""

import argparse
import csv
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

import footage
from cropdeck.cuda import gpu_names
from cropdeck.errors import CropdeckError
from cropdeck.export.capacity import usable_cores

PEERS = Path(__file__).with_name("export_peers.py")
CROPDECK = [sys.executable, "-P", "-c", "from cropdeck_ui.cli import main; main()", "export"]
CHECKED_CROPS = 200
# The loop reads every clip as BT.601 and scales without antialiasing. A wrong window differs by far more.
LARGEST_MEAN_DIFFERENCE = 6


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mb: float  # Of the largest single process.


def timed(commands: list[list[object]]) -> Timing:
    """Run the commands side by side, from the first one's start to the last one's exit."""
    started = time.perf_counter()
    processes = [subprocess.Popen(list(map(str, command)), stdout=sys.stderr) for command in commands]
    _, statuses, used = zip(*(os.wait4(process.pid, 0) for process in processes), strict=True)
    if any(statuses):
        sys.exit(f"{commands[0]} failed.")
    cpu_seconds, peak_kb = sum(use.ru_utime + use.ru_stime for use in used), max(use.ru_maxrss for use in used)
    return Timing(time.perf_counter() - started, cpu_seconds, peak_kb / 1e3)


def make_footage(folder: Path, frames: int, labelled: float) -> tuple[Path, Path, int]:
    """The clip, its labels, and the number of boxes. Only a stretch in the middle keeps its labels."""
    # In a process of its own, or the memory that it takes would count towards the peak of every later one.
    with ProcessPoolExecutor(1) as maker:
        video = maker.submit(footage.write_clip, folder / "clip.mp4", frames).result()
    labels, kept = footage.write_labels(video, frames), round(frames * labelled)
    for number in set(range(frames)) - set(range((frames - kept) // 2, (frames - kept) // 2 + kept)):
        (labels / f"clip_{number + 1}.txt").unlink()
    return video, labels, kept * footage.BOXES_A_FRAME


def check_output(ours: Path, loop: Path) -> str:
    """A sample of Cropdeck's crops, each against the loop's crop of the same box."""
    with (ours / "manifest.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    worst = 0.0
    for row in rows[:: max(len(rows) // CHECKED_CROPS, 1)]:
        theirs = cv2.imread(str(loop / row["class_id"] / f"{row['frame']}_{row['track']}.jpg"))
        worst = max(worst, float(np.mean(cv2.absdiff(cv2.imread(str(ours / row["path"])), theirs))))
    if worst > LARGEST_MEAN_DIFFERENCE:
        sys.exit(f"A crop differs from the loop's by {worst:.1f} levels on average.")
    return f"Of the crops checked against the loop's, the worst differs by {worst:.1f} levels on average."


def main() -> None:
    try:
        gpu = gpu_names()[0]
    except CropdeckError:
        gpu = ""
    cores = usable_cores()
    peers = {"loop": ("opencv", 1), "loop-a-core": ("opencv", cores), "decoding": ("decode", cores)}
    if gpu:
        peers["decoding"] = ("nvdec", min(cores, 8))  # No GPU has more decode engines.
    else:
        peers["loop-area"] = ("opencv-area", 1)
    peers |= {name: (name, 1) for name in ("supervision", "ultralytics") if importlib.util.find_spec(name)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=36_000 if gpu else 3_600)
    parser.add_argument("--labelled", type=float, default=1, help="the share of the video that has boxes")
    parser.add_argument("--only", nargs="*", choices=peers, default=list(peers), help="the peers to run")
    parser.add_argument("flags", nargs="*", help="for cropdeck export")
    options = parser.parse_args()
    frames = -(-options.frames // footage.KEYFRAME_INTERVAL) * footage.KEYFRAME_INTERVAL

    print(f"{frames:,} frames; {cores} cores ({platform.machine()}); {gpu or 'no GPU'}")
    print(f"{'':14}{'seconds':>9}{'CPU s':>9}{'peak MB':>9}{'frames/s':>10}{'files':>10}{'MB':>8}{'Cropdeck is':>13}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        video, labels, boxes = make_footage(folder, frames, options.labelled)
        contenders = {
            "cropdeck": [[*CROPDECK, video, "--labels", labels, "--out", folder / "cropdeck", *options.flags]]
        }
        for name in options.only:
            peer, parts = peers[name]
            command = [sys.executable, PEERS, peer, video, labels, folder / name]
            contenders[name] = [[*command, part, parts] for part in range(parts)]
        timings, checked = {}, "No loop ran, so no crop was checked."
        for name, commands in contenders.items():
            timing = timings[name] = timed(commands)
            sizes = [path.stat().st_size for path in (folder / name).glob("*/*.jpg")]
            if name != "decoding" and len(sizes) != boxes:
                sys.exit(f"{name} wrote {len(sizes):,} crops for {boxes:,} boxes.")
            print(
                f"{name:14}{timing.seconds:9.1f}{timing.cpu_seconds:9.1f}{timing.peak_mb:9,.0f}"
                f"{frames / timing.seconds:10,.0f}{len(sizes):10,}{sum(sizes) / 1e6:8,.0f}"
                f"{timing.seconds / timings['cropdeck'].seconds:12.2f}x",
                flush=True,
            )
            if name.startswith("loop"):
                checked = check_output(folder / "cropdeck", folder / name)
            if name != "cropdeck":
                shutil.rmtree(folder / name, ignore_errors=True)
    print(checked)


if __name__ == "__main__":
    main()
