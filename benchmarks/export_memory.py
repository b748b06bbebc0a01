"""Peak memory of an export in one process, for few and for many crops. Linux only.

python benchmarks/export_memory.py
"""

import multiprocessing
import resource
import tempfile
from pathlib import Path

import numpy as np

from cropdeck.boxes.table import box_table
from cropdeck.export.dataset import export_dataset
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.settings import ExportSettings
from cropdeck.video import open_video

VIDEO = Path(__file__).parent.parent / "tests/fixtures/numbered/h264.mp4"
FRAMES, TRACKS, SIDE = 120, 50, 32
COUNTS = (48_000, 192_000)
KINDS = {
    "class folders": {},
    "webdataset": {"layout": "webdataset"},
    "npy clips": {"clip_length": 24, "clip_format": "npy"},
}


def peak_bytes(count: int, changes: dict[str, object]) -> int:
    videos, frames, tracks = np.unravel_index(np.arange(count), (count // (FRAMES * TRACKS), FRAMES, TRACKS))
    corners = np.column_stack([tracks * 8, frames, tracks * 8 + 40, frames + 40])
    boxes = box_table(frame=frames, xyxy=corners, track=tracks, class_id=tracks % 5).assign(video=videos)
    settings = ExportSettings(size=(SIDE, SIDE), device="cpu", workers=1).updated({"split": "80/10/10", **changes})
    with tempfile.TemporaryDirectory() as out:
        export_dataset(
            ExportInput(boxes, dict.fromkeys(range(videos[-1] + 1), open_video(VIDEO)), {}), Path(out), settings
        )
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for kind, changes in KINDS.items():
            few, many = (pool.apply(peak_bytes, (count, changes)) for count in COUNTS)
            print(
                f"{kind}: {few / 1e6:.0f} MB for {COUNTS[0]:,} crops, {many / 1e6:.0f} MB for {COUNTS[1]:,}: "
                f"{(many - few) / (COUNTS[1] - COUNTS[0]):.0f} bytes for each more",
                flush=True,
            )
