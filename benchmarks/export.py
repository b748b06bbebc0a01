"""Time each kind of job as a whole process, beside its peer, in one run.

python benchmarks/export.py [--rows NAME ...] [--seconds N] [--frame-size 1280x720] [--codec hevc] [-- export flags]

The peer is an OpenCV loop on every core, except in three rows: `rules` has Cropdeck's plain export, `training` has a
DataLoader and needs PyTorch, and `decoding` has the decoder alone. The table goes to standard output.
"""

import argparse
import csv
import importlib.util
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

import footage
from cropdeck._util import cuda
from cropdeck.crop.settings import parse_size
from cropdeck.engine.capacity import usable_cores
from cropdeck.errors import CropdeckError
from cropdeck.export.sink import decode_sample
from export_peers import CLIP_LENGTH, CLIP_SIDE
from job_footage import Footage
from process_timing import FailedRunError, Timing, hold_gpu_memory, timed

PEERS, LOOPS = Path(__file__).with_name("export_peers.py"), Path(__file__).with_name("training_loops.py")
EXPORT = "from cropdeck_ui.cli import main; main()"
OPEN = (
    "import cropdeck, os, sys; project = cropdeck.open(sys.argv[1], project=sys.argv[2]); "
    "assert len(project.videos) == len(os.listdir(sys.argv[1]))"
)
WITH_BUDGET = "from cropdeck.engine import capacity; capacity.free_memory = lambda: {}; "
CLIPS = f"--clip-length {CLIP_LENGTH} --size {CLIP_SIDE} --clip-format"
HEADINGS = [
    "seconds",
    "peer's",
    "ratio",
    "CPU s",
    "peer's",
    "ratio",
    "largest MB",
    "workers MB",
    "GPU MB",
    "differs by",
]
CHECKED_SAMPLES = 40
# The loop reads every clip as BT.601 and scales without antialiasing. A wrong window differs by far more.
MAX_MEAN_DIFFERENCE = 8
Commands = list[list[object]]


def compare_files(ours: Path, theirs: Path) -> float:
    """How far some samples are from the loop's of the same boxes, at worst. Of a clip, its middle frame counts."""
    with (ours / "manifest.csv").open(newline="") as file:
        rows = list({row.get("key", row["path"]): row for row in csv.DictReader(file)}.values())
    files = {path.stem: path for path in theirs.glob("*/*") if path.suffix != ".txt"}
    if len(rows) != len(files):
        raise FailedRunError(f"wrote {len(rows):,} samples, and the loop {len(files):,}")
    worst = 0.0
    for row in rows[:: max(len(rows) // CHECKED_SAMPLES, 1)]:
        frame = f"{Path(row['video']).stem}_{row['frame']}"
        other = files.get(frame) or files[f"{frame}_{row['track']}"]
        data = read_member(ours / row["path"], row["key"]) if "key" in row else (ours / row["path"]).read_bytes()
        pair = (decode_sample(one, other.suffix[1:]) for one in (data, other.read_bytes()))
        worst = max(worst, float(np.mean(cv2.absdiff(*(pictures[len(pictures) // 2] for pictures in pair)))))
    return worst


def read_member(shard: Path, key: str) -> bytes:
    words = shard.with_suffix(".idx").read_text().split()
    place = words.index(f"{key}.jpg")
    return np.fromfile(shard, np.uint8, int(words[place - 1]), offset=int(words[place - 2])).tobytes()


def compare_batches(ours: Path, theirs: Path) -> float:
    seen, other = np.load(ours / "seen.npz"), np.load(theirs / "seen.npz")
    if seen["count"] != other["count"]:
        raise FailedRunError(f"gave {seen['count']:,} crops, and the DataLoader {other['count']:,}")
    return float(np.abs(seen["kept"] - other["kept"]).mean(axis=(1, 2, 3)).max())


@dataclass(frozen=True)
class Row:
    """`source` is a kind of `Footage`, `peer` a name in export_peers.py or "plain", and `flags` are the export's."""

    source: str
    peer: str
    flags: str = ""
    compare: Callable[[Path, Path], float] | None = compare_files


ROWS = {
    "jpeg": Row("video", "crops"),
    "every-10th": Row("video", "every-10th", "--every-nth 10"),
    "png": Row("video", "png", "--format png"),
    "whole-frames": Row("video", "whole-frames", "--layout yolo --every-nth 5"),
    "webdataset": Row("video", "crops", "--layout webdataset"),
    "photos": Row("photos", "crops"),
    "npy": Row("video", "npy", f"{CLIPS} npy"),
    "mp4": Row("video", "mp4", f"{CLIPS} mp4"),
    "rules": Row("video", "plain", "--drop-blurred --drop-duplicates", None),
    "videos": Row("videos", "crops"),
    "training": Row("videos", "dataloader", compare=compare_batches),
    "opening": Row("clips", "first-frames", compare=None),
    "decoding": Row("video", "decode", compare=None),
}


def contenders(row: Row, source: Path, labels: Path, out: Path, options: argparse.Namespace) -> list[Commands]:
    """Cropdeck's command, which writes to out/ours, and the peer's, which write to out/peer."""
    python, cores, peer = [sys.executable, "-P", "-c"], usable_cores(), row.peer
    program = (WITH_BUDGET.format(options.memory_gb * 1e9) if options.memory_gb else "") + EXPORT
    export = [*python, program, "export", source, "--labels", labels, *options.flags, "--out"]
    ours = [*export, out / "ours", *row.flags.split()]
    if peer == "plain":
        return [[ours], [[*export, out / "peer"]]]
    if peer == "dataloader":
        ours = [sys.executable, LOOPS, "cropdeck", source.parent, out / "ours", cores, options.training_decoder]
        return [[ours], [[sys.executable, LOOPS, peer, source.parent, out / "peer", cores]]]
    if peer == "first-frames":
        ours = [*python, OPEN, source, out / "ours" / "clips.cropdeck"]
    if peer == "decode" and gpu_name():
        peer, cores = "nvdec", min(cores, 8)  # No GPU has more decode engines.
    return [[ours], [[sys.executable, PEERS, peer, source, labels, out / "peer", n, cores] for n in range(cores)]]


def measure(row: Row, source: Path, labels: Path, out: Path, options: argparse.Namespace) -> str:
    """The row's figures. A ratio above 1 means that Cropdeck is ahead."""
    timings: list[Timing] = []
    for name, commands in zip(("ours", "peer"), contenders(row, source, labels, out, options), strict=True):
        (out / name).mkdir(parents=True)
        try:
            timings.append(timed(commands, options.timeout))
        except FailedRunError as error:
            raise FailedRunError(f"took {timings[0].seconds:.1f} s; its peer {error}" if timings else error) from None
    worst = row.compare(out / "ours", out / "peer") if row.compare else None
    if worst and worst > MAX_MEAN_DIFFERENCE:
        raise FailedRunError(f"made a sample that differs from the peer's by {worst:.1f} levels on average")
    ours, peer = timings
    pairs = [(ours.seconds, peer.seconds), (ours.cpu_seconds, peer.cpu_seconds)]
    times = "".join(f"{one:11.1f}{other:11.1f}{other / one:11.2f}" for one, other in pairs)
    memory = "".join(f"{amount:11,.0f}" for amount in (ours.largest_mb, ours.workers_mb, ours.gpu_mb))
    return times + memory + ("" if worst is None else f"{worst:11.1f}")


def gpu_name() -> str:
    try:
        return cuda.gpu_names()[0]
    except CropdeckError:
        return ""


def parse_options(has_gpu: bool) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    add("--seconds", type=int, default=180 if has_gpu else 60, help="of the long video")
    add("--photos", type=int, default=6000 if has_gpu else 1800)
    add("--videos", type=int, default=200 if has_gpu else 15, help="of 4 seconds, to export and to train on")
    add("--clips", type=int, default=100, help="of 4 seconds, to open")
    add("--frame-size", type=parse_size, default=(footage.WIDTH, footage.HEIGHT), metavar="WxH")
    add("--codec", choices=footage.ENCODERS, default="h264")
    add("--mbps", type=float, help="a bit rate, which adds grain to the picture")
    add("--labelled", type=float, default=1.0, help="the share of the long video that has boxes")
    add("--training-decoder", choices=("auto", "gpu", "cpu"), default="auto")
    add("--timeout", type=float, default=120, help="the seconds after which a run is stopped")
    add("--keep", type=Path, metavar="DIR", help="keep the footage here for later runs")
    add("--cores", type=int, help="run everything on this many (Linux)")
    add("--memory-gb", type=float, help="an export's budget on the host, and all that the GPU has free")
    add("flags", nargs="*", help="for cropdeck export")
    return parser.parse_args()


def main() -> int:
    options, failures = parse_options(bool(gpu := gpu_name())), 0
    if options.cores:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    if options.memory_gb and gpu:
        hold_gpu_memory(options.memory_gb * 1e9)
    counts = {**vars(options), "video": footage.whole_groups(options.seconds * footage.RATE)}
    print("{video:,} frames, {photos:,} photos, {videos:,} videos, {clips:,} clips; ".format(**counts), end="")
    print(f"{options.codec} at {options.frame_size}; {usable_cores()} cores ({platform.machine()}); {gpu or 'no GPU'}")
    print(f"{'':13}{''.join(f'{heading:>11}' for heading in HEADINGS)}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CROPDECK_DATA_DIR"] = f"{scratch}/data"
        folder, out = (options.keep or Path(scratch)).absolute(), Path(scratch, "out")
        sources = Footage(folder, options.frame_size, options.codec, options.mbps, options.labelled)
        for name in options.rows:
            try:
                if name == "training" and not importlib.util.find_spec("torch"):
                    raise FailedRunError("needs PyTorch for this row")
                row = ROWS[name]
                figures = measure(row, *sources.made(row.source, counts[row.source]), out, options)
            except FailedRunError as error:
                figures, failures = f"Cropdeck {error}.", failures + 1
            print(f"{name:13}{figures}", flush=True)
            shutil.rmtree(out, ignore_errors=True)
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
