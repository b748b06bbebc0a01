"""One picture of an export, made from the files that were written: rows of a label's crops, of frames, or of a clip."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from cropdeck._util.arrays import Ints, evenly
from cropdeck._util.atomic import written_whole
from cropdeck._util.display import COLUMNS, TILE, Tile, sheet, thumbnail
from cropdeck.engine.capacity import usable_cores
from cropdeck.export.resume import Ledger
from cropdeck.export.sink import decode_sample
from cropdeck.plan.frames import YOLO_BOX, FramePlan
from cropdeck.plan.plan import Plan
from cropdeck.plan.sample_names import CONTACT_SHEET

_MIN_ROWS, _MAX_ROWS = 4, 12
_BOX = (118, 255, 3)


def write_contact_sheet(out: Path, plan: Plan, ledger: Ledger) -> None:
    import PIL.WebPImagePlugin  # noqa: F401 (or saving would load every format's)

    with ThreadPoolExecutor(min(usable_cores(), _MIN_ROWS)) as threads:
        rows = list(threads.map(lambda row: _tiles(plan, ledger, *row), _rows(plan, ledger.made())))
    with written_whole(out / CONTACT_SHEET) as file:
        sheet(rows).save(file, "WEBP", quality=85, method=0)


def _tiles(plan: Plan, ledger: Ledger, caption: str, samples: Ints) -> list[Tile]:
    from PIL import ImageDraw

    pictures = []
    boxes = plan.boxes_of(samples)[["sample", *YOLO_BOX]].to_numpy() if isinstance(plan, FramePlan) else None
    for sample, data in zip(samples.tolist(), ledger.read(samples), strict=True):
        frames = decode_sample(data, plan.settings.suffix, TILE)
        pictures += [thumbnail(frames[at]) for at in evenly(np.arange(len(frames)), COLUMNS)]
        if boxes is not None:
            pen = ImageDraw.Draw(pictures[-1])
            for centre, sides in boxes[boxes[:, 0] == sample, 1:].reshape(-1, 2, 2) * pictures[-1].size:
                pen.rectangle([*(centre - sides / 2), *(centre + sides / 2)], outline=_BOX)
    return [("" if column else caption, picture) for column, picture in enumerate(pictures)]


def _rows(plan: Plan, made: Ints) -> list[tuple[str, Ints]]:
    """Each row's caption and samples. The largest classes or tracks come first, and a few get several rows each."""
    folders = plan.samples["folder"]
    labels = folders.cat.codes.to_numpy()[made]
    counts = np.bincount(labels)
    shown = np.argsort(-counts, kind="stable")[: min(_MAX_ROWS, np.count_nonzero(counts))]
    in_a_row, rows = COLUMNS if plan.length == 1 else 1, []
    for label in shown.tolist():
        samples = evenly(made[labels == label], in_a_row * -(-_MIN_ROWS // len(shown)))
        caption = f"{folders.cat.categories[label]} ({counts[label]:,})"
        rows += [(caption, samples[start : start + in_a_row]) for start in range(0, len(samples), in_a_row)]
    return rows
