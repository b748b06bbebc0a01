"""Read the pixels of boxes, for the selection rules that need them."""

from collections.abc import Iterator, Mapping

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.progress import Stage
from cropdeck.analysis.quality import LOOK_COLUMNS, describe
from cropdeck.boxes.table import corners_of
from cropdeck.crop import CropSettings, Image, Windows, plan_windows
from cropdeck.engine.runner import run_tasks
from cropdeck.engine.settings import EngineSettings
from cropdeck.engine.task import Sink, Task, Workload, task_spans
from cropdeck.video import Video

# The box itself, unscaled: padding would judge the background, and each cropper scales a little differently.
_BOX_PIXELS = CropSettings(size="native", pad=0)
_MEASURES = np.dtype([("sharpness", np.float32), ("contrast", np.float32), ("look", np.uint8, len(LOOK_COLUMNS))])
Measures = npt.NDArray[np.void]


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
