"""What a box's pixels say about it: how sharp it is, whether it is blank, and whether its track has shown it before."""

from collections.abc import Iterator, Mapping
from typing import cast

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.progress import Stage
from cropdeck.boxes.groups import places_in_runs
from cropdeck.boxes.table import corners_of
from cropdeck.crop import CropSettings, Image, Windows, plan_windows
from cropdeck.engine.runner import run_tasks
from cropdeck.engine.settings import EngineSettings
from cropdeck.engine.task import Sink, Task, Workload, task_spans
from cropdeck.video import Video

BLANK_CONTRAST = 5.0
_LOOK_SIDE = 8
LOOK_COLUMNS = [f"look_{cell}" for cell in range(_LOOK_SIDE**2)]

# Larger boxes are shrunk to this, because a blur of a few pixels does not spoil a large object.
_JUDGED_SIDE = 128
_REBLUR = 7
# Keeps the noise in a nearly flat box from counting as change.
_MIN_SPREAD = 8.0
_LOOKS_REMEMBERED = 64
_BLOCK = 128

# The box itself, unscaled: padding would judge the background, and each cropper scales a little differently.
_BOX_PIXELS = CropSettings(size="native", pad=0)
_MEASURES = np.dtype([("sharpness", np.float32), ("contrast", np.float32), ("look", np.uint8, len(LOOK_COLUMNS))])
Measures = npt.NDArray[np.void]


def describe(pixels: Image) -> tuple[float, float, Image]:
    """The sharpness (0 to 1), the contrast (in levels of 255) and the look (a tiny grey picture) of a box's pixels."""
    import cv2  # Slow to load, and most exports never need it.

    height, width = pixels.shape[:2]
    if (shrink := max(height, width) / _JUDGED_SIDE) > 1:
        size = max(round(width / shrink), 1), max(round(height / shrink), 1)
        pixels = cast(Image, cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
    grey = cast(Image, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    look = cv2.resize(grey, (_LOOK_SIDE, _LOOK_SIDE), interpolation=cv2.INTER_AREA)
    return _sharpness(grey), float(cv2.meanStdDev(pixels)[1].max()), cast(Image, look.ravel())


def _sharpness(grey: Image) -> float:
    """The share of the edges' energy that blurring takes away, across or down, whichever is less.

    A blurred picture has little left to lose. Being a share, it is the same for a dim object as for a bright one.
    """
    import cv2

    # Noise and the edges of compression blocks would pass for detail.
    smooth = cv2.blur(grey.astype(np.float32), (3, 3))
    shares = []
    for rows in (smooth, smooth.T):
        edges = np.ascontiguousarray(np.diff(rows))
        if energy := edges.size and cv2.norm(edges, cv2.NORM_L2SQR):
            shares.append(1 - cv2.norm(cv2.blur(edges, (_REBLUR, 1)), cv2.NORM_L2SQR) / energy)
    return max(min(shares, default=0), 0)


def new_looks(looks: Image, tracks: Ints, threshold: float) -> npt.NDArray[np.bool_]:
    """Which rows differ by `threshold` from each of the last looks kept of their track. Rows are by track and frame.

    Comparing with kept looks, not with the frame before, lets a slow change add up.
    """
    place, size = places_in_runs(tracks)
    is_new: npt.NDArray[np.bool_] = size == 1
    for first in np.flatnonzero((place == 0) & ~is_new):
        stop = first + size[first]
        seen = np.empty((0, looks.shape[1]))
        for start in range(first, stop, _BLOCK):
            block = _normalised(looks[start : min(start + _BLOCK, stop)])
            unseen = _differences(block, seen).min(axis=1, initial=np.inf) >= threshold
            differs = _differences(block, block) >= threshold
            for row in np.flatnonzero(unseen):
                if unseen[row]:
                    unseen[row + 1 :] &= differs[row, row + 1 :]
            is_new[start : start + len(block)] = unseen
            seen = np.concatenate([seen, block[unseen]])[-_LOOKS_REMEMBERED:]
    return is_new


def _normalised(looks: Image) -> Floats:
    """Without brightness and contrast, so that a passing cloud is no change and one threshold suits day and night."""
    centred = looks - looks.mean(axis=1, keepdims=True)
    normalised: Floats = centred / np.maximum(centred.std(axis=1, keepdims=True), _MIN_SPREAD)
    return normalised


def _differences(these: Floats, those: Floats) -> Floats:
    """Root mean square differences, scaled so that unrelated looks are 1 apart."""
    squares = (these**2).sum(axis=1)[:, None] + (those**2).sum(axis=1) - 2 * these @ those.T
    differences: Floats = np.sqrt(np.maximum(squares, 0) / (2 * these.shape[1]))
    return differences


def measure_boxes(
    boxes: pd.DataFrame, videos: Mapping[int, Video], settings: EngineSettings, stage: Stage | None = None
) -> pd.DataFrame:
    """`sharpness`, `contrast` and LOOK_COLUMNS on the same index: 72 bytes a box, whatever the crop settings.

    The first two are NaN for a box with no pixels to read. `stage` is for a caller that measures in parts.
    """
    frames, corners = boxes["frame"].to_numpy(), corners_of(boxes)

    def windows_of(video: Video, rows: Ints) -> Windows:
        return plan_windows(corners[rows], video.frame_sizes(frames[rows]), _BOX_PIXELS, video.pixel_aspect)

    parts: list[tuple[Video, Ints]] = []
    for key, found in pd.Series(frames).groupby(boxes["video"].to_numpy()):
        video = videos[int(str(key))]
        rows = found[found.between(0, video.frame_count - 1)].sort_values(kind="stable").index.to_numpy()
        parts.append((video, rows[~windows_of(video, rows).empty]))

    def tasks() -> Iterator[Task[Measures]]:
        for video, all_rows in parts:
            for span in task_spans(video, frames[all_rows]):
                rows = all_rows[span]
                sink = _MeasuringSink(len(rows))
                yield Task(key=rows, video=video, frames=frames[rows], windows=windows_of(video, rows), sink=sink)

    measures = _unknown(len(boxes))
    workload = Workload.of(((video, frames[rows]) for video, rows in parts), exact=True)
    stage = stage or Stage("Measuring", len(boxes), "box")
    for result in run_tasks(tasks(), workload, settings, stage):
        if result.value is not None:
            measures[result.key] = result.value
    stage.advance(0 if stage.cancelled else len(boxes) - workload.crops)  # The boxes with no pixels.
    table = pd.DataFrame(measures["look"], index=boxes.index, columns=LOOK_COLUMNS)
    return table.assign(sharpness=measures["sharpness"], contrast=measures["contrast"])


def _unknown(count: int) -> Measures:
    measures = np.zeros(count, _MEASURES)
    measures["sharpness"] = measures["contrast"] = np.nan
    return measures


class _MeasuringSink(Sink[Measures]):
    def __init__(self, count: int) -> None:
        self._count = count

    def begin(self) -> None:
        self._measures = _unknown(self._count)

    def prepare(self, rows: list[int], crops: list[Image]) -> tuple[list[int], Measures]:
        return rows, np.array([describe(crop) for crop in crops], _MEASURES)

    def take(self, prepared: tuple[list[int], Measures]) -> None:
        rows, measures = prepared
        self._measures[rows] = measures

    def finish(self) -> Measures:
        return self._measures
