"""Time `project.detect` beside `yolo predict`, as whole processes, with the same weights on the same 1080p clip.

    python benchmarks/detect.py [--frames 18000] [--model best.pt] [--stop-at 3.2]

It needs Ultralytics. Without --model it trains a YOLO11n on the sample, or without a GPU makes up its weights.
The peer writes label files and no video, on a GPU with batch=32 and half=True. Cropdeck's boxes are then compared with
those of Ultralytics on the CPU.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import cropdeck
from cropdeck.analysis.gpu import has_gpu
from footage import ENCODED_FRAMES, write_clip

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from support import yolo

CROPDECK = "import sys, cropdeck; print(*cropdeck.open(sys.argv[1]).detect(sys.argv[2]), flush=True)"
PEER = "from ultralytics.cfg import entrypoint; entrypoint()"


def seconds(program: str, *arguments: object, limit: float | None = None) -> float:
    start = time.perf_counter()
    with suppress(subprocess.TimeoutExpired):
        subprocess.run([sys.executable, "-c", program, *map(str, arguments)], check=True, timeout=limit)
    return time.perf_counter() - start


def main(folder: Path, frames: int, model: Path | None, stop_at: float | None) -> None:
    os.environ["CROPDECK_DATA_DIR"] = str(folder / "data")  # Nothing is found in the cache.
    clip = write_clip(folder / "clip.mp4", frames)
    if not model and has_gpu():
        model = yolo.train_weights(folder / "trained.pt")
    model = model or yolo.make_weights("yolo11n", folder / "made.pt", size=640, video=clip)
    ours = seconds(CROPDECK, clip, model)
    print(f"cropdeck      {frames:7,} frames in {ours:6.1f} s: {frames / ours:6.1f} a second", flush=True)

    saving = ["save=False", "save_txt=True", "save_conf=True", f"project={folder}", "name=peer", "verbose=False"]
    fast, limit = ["batch=32", "half=True"] * has_gpu(), stop_at and stop_at * ours
    theirs = seconds(PEER, "predict", f"model={model}", f"source={clip}", *saving, *fast, limit=limit)
    files = folder.glob("peer/labels/*.txt")
    written = sorted((file.stat().st_mtime, int(file.stem.rpartition("_")[2])) for file in files)
    (began, first), (ended, last) = written[0], written[-1]
    done = last if limit and theirs >= limit else frames
    print(f"yolo predict  {done:7,} frames in {theirs:6.1f} s: {done / theirs:6.1f} a second", end="")
    print(f", and {(last - first) / (ended - began):.1f} once started", flush=True)

    expected = yolo.predicted(model, write_clip(folder / "start.mp4", min(frames, ENCODED_FRAMES)), device="cpu")
    with cropdeck.open(clip) as project:
        share = yolo.share_found(yolo.rows_of(project), expected)
    print(f"Of the CPU's {(expected[:, 5] >= 0.5).sum():,} confident boxes, {share:.1%} are found at an IoU of 0.9.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frames", type=int, default=18_000)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--stop-at", type=float, help="Stop the peer once it has taken this many times as long.")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), **vars(parser.parse_args()))
