"""What analysing costs, beside decoding alone.

python benchmarks/analysis.py            a minute of 1080p with 10 boxes a frame, on two cores
python benchmarks/analysis.py --hour     a million boxes in 10,000 tracks, on the whole machine, and then Clean up
python benchmarks/analysis.py --seconds 600 --model facebook/dinov2-small      with a model, on the whole machine
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
import pandas as pd

import cropdeck
import footage
from cropdeck.project.appearance.embeddings import analyze, cached_embeddings

MAX_RATIO, MAX_HOUR_S, MAX_MODEL_S = 2, 180, 15
HOUR_TRACK_FRAMES = 108


def timed(name: str, work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU time with that of any workers."""

    def now() -> np.ndarray:
        return np.array([time.perf_counter(), sum(os.times()[:4])])

    started = now()
    result = work()
    seconds, cpu_seconds = now() - started
    print(f"{name:<28} {seconds:8.2f} s {cpu_seconds:8.2f} CPU s  {result or ''}", flush=True)
    return seconds, cpu_seconds


def decode(video: Path) -> None:
    with av.open(video) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass


def boxes(frames: int) -> pd.DataFrame:
    tracks, corners = footage.walking_boxes(frames)
    table = pd.DataFrame(corners.reshape(-1, 4), columns=["x1", "y1", "x2", "y2"])
    return table.assign(frame=np.arange(frames).repeat(footage.BOXES_PER_FRAME), track=tracks.ravel(), confidence=0.9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hour", action="store_true", help="Use every core and the GPU, and also clean up.")
    parser.add_argument("--seconds", type=int, help="Another length of video.")
    parser.add_argument("--model", help="Time only the analysis, with this image model.")
    parser.add_argument("--check", action="store_true", help="Exit with 1 if the target is missed.")
    options = parser.parse_args()
    frames = (options.seconds or (3600 if options.hour else 60)) * footage.RATE
    if options.hour:
        footage.TRACK_FRAMES = HOUR_TRACK_FRAMES
    elif not options.model and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])

    with tempfile.TemporaryDirectory() as folder:
        os.environ["CROPDECK_DATA_DIR"] = folder
        video, table = footage.write_clip(Path(folder, "clip.mp4"), frames), boxes(frames)
        print(f"{frames:,} frames, {len(table):,} boxes, {table['track'].nunique():,} tracks", flush=True)
        with cropdeck.open(video, table) as project:
            parts = project.store, project.catalog
            analysing = timed("Analysing", lambda: analyze(*parts, options.model))
            timed("Reading the vectors", lambda: len(cached_embeddings(*parts).ids))
            project.edit.reject([1])
            timed("Again, after an edit", lambda: len(cached_embeddings(*parts).ids))
            if options.model:
                met, verdict = analysing[0] < MAX_MODEL_S, f"target for ten minutes on a GPU: under {MAX_MODEL_S} s"
            elif options.hour:
                total = analysing[0] + timed("Cleaning up", project.edit.clean_up)[0]
                met, verdict = total < MAX_HOUR_S, f"{total:.0f} s in all; target: under {MAX_HOUR_S} s"
            else:
                ratio = analysing[1] / timed("Decoding alone", lambda: decode(video))[1]
                met, verdict = ratio <= MAX_RATIO, f"{ratio:.2f} times decoding's CPU time; target: {MAX_RATIO} at most"
    print(f"Peak memory of this process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:,.0f} MB")
    print("ok  " if met else "MISS", verdict)
    sys.exit(options.check and not met)


if __name__ == "__main__":
    main()
