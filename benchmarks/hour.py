"""Time a bare hour of 1080p from opening to a classifier's dataset, as one process: Detect, Clean up and Export.

python benchmarks/hour.py [--minutes 60] [--model best.pt] [--memory-gb 8]

It needs Ultralytics. Without --model it trains a YOLO11n on the sample, which needs a GPU.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from footage import RATE, write_clip
from process_timing import hold_gpu_memory, timed

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from support import yolo

STEPS = """
import sys, time
started = time.perf_counter()
import cropdeck

def done(step, result=""):
    print(f"{time.perf_counter() - started:6.1f} s  {step}", result, flush=True)

with cropdeck.open(sys.argv[1]) as project:
    project.set_goal("classifier")
    done("Opened.")
    done("Detected.", project.detect(sys.argv[2])[0])
    project.analyze()
    done("Analysed.")
    done("Cleaned up.", project.edit.clean_up())
    done("Exported.", project.export(sys.argv[3], split="80/20").crops_by_split)
"""


def main(folder: Path, minutes: float, model: Path | None, memory_gb: float | None) -> None:
    os.environ["CROPDECK_DATA_DIR"] = str(folder / "data")  # Nothing is found in the cache.
    clip = write_clip(folder / "clip.mp4", round(minutes * 60 * RATE))
    model = model or yolo.train_weights(folder / "trained.pt")
    if memory_gb:
        hold_gpu_memory(memory_gb * 1e9)
    timing = timed([[sys.executable, "-c", STEPS, clip, model, folder / "dataset"]], limit_s=60 + 10 * minutes)
    print(f"{timing.seconds:.1f} s, with {timing.largest_mb:,.0f} MB in one process", end="")
    print(f" and {timing.gpu_mb:,.0f} MB on the GPU.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--memory-gb", type=float, help="all that the GPU has free")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), **vars(parser.parse_args()))
