"""One epoch of a training loop with no model, as export.py times it. Arguments: NAME FOLDER OUT CORES [DECODER]."""

import functools
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from export_peers import SIDE, square_window

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BATCH_SIZE, SHUFFLE_BUFFER = 256, 2048
CHECKED_EVERY = 1009  # In rows of boxes.csv.
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Batches = Iterator[tuple[torch.Tensor, torch.Tensor, Any]]


class OpenCvCrops(torch.utils.data.IterableDataset):
    """The fastest way with OpenCV: each worker reads its own stretch straight through, and shuffles in a buffer.

    It mixes less than Cropdeck does, and does not antialias. Seeking for each crop would be many times slower.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.boxes = folder, pd.read_csv(folder / "boxes.csv")

    def __iter__(self) -> Iterator[tuple[Any, int, int]]:
        buffer, worker = [], torch.utils.data.get_worker_info()
        for sample in self.in_order(np.array_split(self.boxes.index, worker.num_workers)[worker.id]):
            buffer.append(sample)
            if len(buffer) > SHUFFLE_BUFFER // worker.num_workers:
                yield buffer.pop(random.randrange(len(buffer)))
        yield from buffer

    def in_order(self, rows: Any) -> Iterator[tuple[Any, int, int]]:
        import cv2

        cv2.setNumThreads(1)
        for name, boxes in self.boxes.loc[rows].groupby("video"):
            capture = cv2.VideoCapture(str(self.folder / "videos" / name), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
            position = boxes.frame.iloc[0]
            capture.set(cv2.CAP_PROP_POS_FRAMES, position)
            for box in boxes.itertuples():
                while position <= box.frame:
                    (_, frame), position = capture.read(), position + 1
                height, width = frame.shape[:2]
                middle = (box.x1 + box.x2) / 2 / width, (box.y1 + box.y2) / 2 / height
                size = (box.x2 - box.x1) / width, (box.y2 - box.y1) / height
                x1, y1, x2, y2 = square_window(*middle, *size, width, height)
                crop = cv2.resize(frame[y1:y2, x1:x2], (SIDE, SIDE))
                yield cv2.cvtColor(crop, cv2.COLOR_BGR2RGB), box.class_id, box.Index


def from_dataloader(folder: Path, cores: int) -> Batches:
    on_gpu = DEVICE == "cuda"
    loader = torch.utils.data.DataLoader(OpenCvCrops(folder), BATCH_SIZE, num_workers=cores, pin_memory=on_gpu)
    for images, labels, rows in loader:
        mean, std = levels()
        images = images.to(DEVICE, non_blocking=True).permute(0, 3, 1, 2)
        yield (images - mean) / std, labels.to(DEVICE, non_blocking=True), rows.numpy()


def from_cropdeck(folder: Path, out: Path, decoder: str) -> Batches:
    import cropdeck

    with cropdeck.open(folder / "videos", folder / "boxes.csv", project=out / "clips.cropdeck") as project:
        first_id = project.boxes.index.min()
        crops = project.crops(
            batch_size=BATCH_SIZE, shuffle=True, decoder=decoder, mean=MEAN, std=STD, channels_first=True
        )
    print(crops)
    for batch in crops:
        labels = torch.from_numpy(batch.labels).to(DEVICE, non_blocking=True)
        yield torch.from_dlpack(batch.images), labels, batch.rows.index.to_numpy() - first_id


@functools.cache
def levels() -> torch.Tensor:
    return 255 * torch.tensor([MEAN, STD], device=DEVICE)[..., None, None]


def main(name: str, folder: Path, out: Path, cores: int, decoder: str = "auto") -> None:
    batches = from_dataloader(folder, cores) if name == "dataloader" else from_cropdeck(folder, out, decoder)
    count, kept = 0, {}
    for images, labels, rows in batches:
        count += len(labels)
        for place in np.flatnonzero(rows % CHECKED_EVERY == 0).tolist():
            kept[rows[place]] = images[place, :, ::4, ::4].clone()
    mean, std = levels()
    checked = (torch.stack([kept[row] for row in sorted(kept)]) * std + mean).cpu().numpy()
    np.savez(out / "seen.npz", count=count, kept=checked)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]), *sys.argv[5:])
