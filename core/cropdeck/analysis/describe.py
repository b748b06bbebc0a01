"""One pass of the engine that computes a value from each box's pixels, and the camera's step between frame pairs."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.progress import Stage
from cropdeck.analysis.descriptor import Colours, Descriptor
from cropdeck.analysis.gpu import torch_may_use_gpu
from cropdeck.analysis.model_sink import ModelSink
from cropdeck.analysis.model_source import ModelSource
from cropdeck.analysis.steps import STEP, Steps, Verdict
from cropdeck.boxes.groups import grouped
from cropdeck.boxes.table import corners_of
from cropdeck.crop import CropSettings, Image, Windows, plan_windows
from cropdeck.engine.capacity import useful_workers
from cropdeck.engine.runner import run_tasks
from cropdeck.engine.settings import EngineSettings
from cropdeck.engine.task import Sink, Task, Workload, task_spans
from cropdeck.engine.workers import standby
from cropdeck.video import Video

if TYPE_CHECKING:
    from cropdeck.analysis.camera import View

VIEW_SIDE = 320
_COLOURS_ENGINE = EngineSettings()
# A short job's model is loaded in this process, and a cancel should not cost minutes of its work.
_MODEL_ENGINE, _MODEL_CROPS_PER_TASK = EngineSettings(workers=1, decoder="cpu"), 256
_MODEL_BYTES, _WORKER_CROPS_PER_TASK = 2e9, 700
_WHOLE_FRAME = -1  # In place of a box's row.
_SinkResult = tuple[list[tuple[Ints, npt.NDArray[Any]]], Steps]


@dataclass(frozen=True, kw_only=True)
class BoxPass:
    """What a pass computes from each box, and how it runs.

    Attributes:
        describe: Takes crops, and gives an array with a row for each. It is sent to the workers.
        crop: How a box becomes a crop.
        engine: Where the pass runs.
        model: The model behind `describe`, if a worker on a GPU is to load it. It decides the crops' size.
        exact: Whether the crops must have exactly the preview's pixels.
        in_threads: Whether `describe` is called on several threads at once.
        crops_per_task: The size of a task, if it is not the engine's usual one.
        most_crops: A task with more is divided, although its parts then decode some frames again.
    """

    describe: Callable[[list[Image]], npt.NDArray[Any]]
    crop: CropSettings
    engine: EngineSettings
    model: ModelSource | None = None
    exact: bool = False
    in_threads: bool = False
    crops_per_task: int | None = None
    most_crops: int | None = None


class Comparisons(NamedTuple):
    """[n, 2] `pairs` of one video's frames, ascending, and by frame the corners of the boxes to mask out."""

    pairs: Ints = np.zeros((0, 2), np.int64)
    boxes: Mapping[int, Floats] = {}


@dataclass(frozen=True, kw_only=True)
class Described:
    """The result for some boxes of one video, which are given as positions in the box table.

    `vectors` has a row for each of `rows`, and the boxes in `failed` gave no pixels. `steps` are the frame pairs that
    were compared, and `failed_steps` those with an unreadable frame. With a `problem`, the whole video failed, so
    another try may succeed.
    """

    video: int
    rows: Ints
    vectors: npt.NDArray[Any]
    failed: Ints
    steps: Steps = field(default_factory=lambda: np.zeros(0, STEP))
    failed_steps: Steps = field(default_factory=lambda: np.zeros(0, STEP))
    problem: str | None = None
    notes: list[str] = field(default_factory=list)


class _TaskRows(NamedTuple):
    """A task's part of the work. `rows` and `frames` have an entry for each of its windows."""

    video: int
    rows: Ints
    frames: Ints
    pairs: Ints


def embed_boxes(
    boxes: pd.DataFrame,
    videos: Mapping[int, Video],
    descriptor: Descriptor | ModelSource,
    stage: Stage,
    comparisons: Mapping[int, Comparisons] | None = None,
) -> Generator[Described]:
    """`run_box_pass` with a descriptor's embeddings as the values."""
    if isinstance(descriptor, ModelSource):
        if _repays_a_worker(boxes, videos):
            crop = CropSettings(pad=0, fit="stretch")
            in_worker = BoxPass(describe=descriptor.describe, crop=crop, engine=EngineSettings(), model=descriptor)
            return run_box_pass(boxes, videos, replace(in_worker, crops_per_task=_WORKER_CROPS_PER_TASK), stage)
        standby.dismiss_model()
        descriptor = descriptor.load()
    side = descriptor.side
    how = BoxPass(
        describe=partial(_embed, descriptor),
        crop=CropSettings(size=(side, side), pad=0, fit=descriptor.fit),
        engine=_COLOURS_ENGINE,
    )
    if not isinstance(descriptor, Colours):
        how = replace(how, engine=_MODEL_ENGINE, crops_per_task=_MODEL_CROPS_PER_TASK, most_crops=descriptor.most_crops)
    return run_box_pass(boxes, videos, how, stage, comparisons)


def _repays_a_worker(boxes: pd.DataFrame, videos: Mapping[int, Video]) -> bool:
    frames, of_video = boxes["frame"].to_numpy(), grouped(boxes["video"].to_numpy())
    workload = Workload.of(((videos[key], np.sort(frames[rows])) for key, rows in of_video.items()), exact=False)
    return useful_workers(workload) > 1 and torch_may_use_gpu()


def _embed(descriptor: Descriptor, crops: list[Image]) -> npt.NDArray[Any]:
    return descriptor.describe(np.stack(crops))


def run_box_pass(
    boxes: pd.DataFrame,
    videos: Mapping[int, Video],
    how: BoxPass,
    stage: Stage,
    comparisons: Mapping[int, Comparisons] | None = None,
) -> Generator[Described]:
    """Results as they finish, in any order, until a cancel. The boxes must be on frames that their videos have.

    The frames to compare are added to the stage's total.
    """
    frames, corners, of_video = boxes["frame"].to_numpy(), corners_of(boxes), grouped(boxes["video"].to_numpy())
    wanted = comparisons or {}
    parts: list[_TaskRows] = []
    for key, video in videos.items():
        rows = of_video.get(key, np.zeros(0, np.int64))
        empty = _windows(video, frames[rows], corners[rows], how.crop).empty
        stage.report(int(empty.sum()))
        yield Described(video=key, rows=rows[:0], vectors=np.zeros((0, 0)), failed=rows[empty])
        rows, pairs = rows[~empty], wanted.get(key, Comparisons()).pairs
        parts += _task_rows(key, video, rows, frames[rows], pairs, how)
    stage.total += sum(int((part.rows == _WHOLE_FRAME).sum()) for part in parts)

    def tasks() -> Iterator[Task[_SinkResult]]:
        for part in parts:
            video, is_box = videos[part.video], part.rows != _WHOLE_FRAME
            cut = np.full((len(is_box), 4), np.nan)
            cut[is_box] = corners[part.rows[is_box]]
            masks = {frame: wanted[part.video].boxes.get(frame, cut[:0]) for frame in part.frames[~is_box].tolist()}
            sizes = video.frame_sizes(part.frames)
            sink = _EmbeddingSink(how.model, part.rows) if how.model else _DescribingSink(how, part, sizes, masks)
            windows = _windows(video, part.frames, cut, how.crop, whole=~is_box)
            yield Task(key=part, video=video, frames=part.frames, windows=windows, sink=sink)

    by_video = grouped(np.array([part.video for part in parts], np.int64))
    decoded = ((videos[key], np.sort(np.concatenate([parts[n].frames for n in own]))) for key, own in by_video.items())
    workload = replace(Workload.of(decoded, exact=how.exact), model_bytes=_MODEL_BYTES if how.model else 0)
    with closing(run_tasks(tasks(), workload, how.engine, stage)) as results:
        for result in results:
            if result.value is not None:
                part, (batches, steps) = result.key, result.value
                failed = part.rows[result.unreadable]
                unread = part.pairs[np.isin(part.pairs, part.frames[result.unreadable]).any(axis=1)]
                yield Described(
                    video=part.video,
                    rows=np.concatenate([rows for rows, _ in batches] or [failed[:0]]),
                    vectors=np.concatenate([vectors for _, vectors in batches] or [np.zeros((0, 0))]),
                    failed=failed[failed != _WHOLE_FRAME],
                    steps=steps,
                    failed_steps=np.array([(*pair, Verdict.UNKNOWN, 1, 0) for pair in unread.tolist()], STEP),
                    problem=result.problem,
                    notes=result.notes,
                )


def _task_rows(key: int, video: Video, rows: Ints, frames: Ints, pairs: Ints, how: BoxPass) -> Iterator[_TaskRows]:
    """Divide a video's work.

    A pair goes with its first frame, whose task reads on to the second, to stay independent.
    """
    starts = np.concatenate([frames, pairs[:, 0]])
    order = np.argsort(starts, kind="stable")
    workers = 0 if how.crops_per_task else how.engine.likely_workers
    spans = [order[span] for span in task_spans(video, starts[order], how.crops_per_task, workers=workers)]
    if most := how.most_crops:
        spans = [own[start : start + most] for own in spans for start in range(0, len(own), most)]
    for own in spans:
        boxes, own_pairs = own[own < len(rows)], pairs[own[own >= len(rows)] - len(rows)]
        viewed = np.unique(own_pairs)
        all_rows, all_frames = (
            np.append(rows[boxes], np.full(len(viewed), _WHOLE_FRAME)),
            np.append(frames[boxes], viewed),
        )
        by_frame = np.argsort(all_frames, kind="stable")
        yield _TaskRows(key, all_rows[by_frame], all_frames[by_frame], own_pairs)


def _windows(video: Video, frames: Ints, corners: Floats, crop: CropSettings, whole: npt.ArrayLike = False) -> Windows:
    """The boxes' windows. The rows that are `whole` get a small view of their frame instead, in its own shape."""
    sizes, is_whole = video.frame_sizes(frames), np.reshape(whole, (-1, 1))
    corners = np.where(is_whole, np.hstack([0 * sizes, sizes]), corners)
    windows = plan_windows(corners, sizes, crop, video.pixel_aspect)
    view = np.rint(sizes * VIEW_SIDE / sizes.max(axis=1, keepdims=True)).astype(np.int64).clip(min=1)
    width, height = np.where(is_whole, view, np.column_stack([windows.out_w, windows.out_h])).T
    scaled_w, scaled_h = np.where(is_whole, view, np.column_stack([windows.scaled_w, windows.scaled_h])).T
    return replace(windows, scaled_w=scaled_w, scaled_h=scaled_h, out_w=width, out_h=height)


class _EmbeddingSink(ModelSink[_SinkResult]):
    def __init__(self, model: ModelSource, rows: Ints) -> None:
        self._model, self._rows = model, rows

    @property
    def takes_device(self) -> bool:
        return True

    def resized(self, windows: Windows) -> Windows:
        self.batch_size = self._model.batch_size()
        return windows.stretched(self._model.side())

    def begin(self) -> None:
        super().begin()
        self._batches: list[tuple[Ints, npt.NDArray[Any]]] = []

    def run(self, rows: list[int], pictures: list[Any]) -> None:
        self._batches.append((self._rows[rows], self._model.describe(pictures)))

    def result(self) -> _SinkResult:
        return self._batches, np.zeros(0, STEP)


class _DescribingSink(Sink[_SinkResult]):
    def __init__(self, how: BoxPass, part: _TaskRows, sizes: Ints, boxes: Mapping[int, Floats]) -> None:
        self._how, self._part, self._sizes, self._boxes = how, part, sizes, boxes
        self.keeps_pictures = how.exact  # An export's pixel rules must find the frames that it will leave out.

    def begin(self) -> None:
        self._batches: list[tuple[Ints, npt.NDArray[Any]]] = []
        self._steps: list[tuple[Any, ...]] = []
        self._views: dict[int, View] = {}

    def prepare(self, rows: list[int], crops: list[Image]) -> tuple[list[int], list[Image]]:
        if self._how.in_threads:
            self._describe(rows, crops)
        return rows, crops

    def take(self, prepared: tuple[list[int], list[Image]]) -> None:
        places, crops = prepared
        if not self._how.in_threads:
            self._describe(places, crops)
        for n in np.flatnonzero(self._part.rows[places] == _WHOLE_FRAME):
            self._compare(places[n], crops[n])

    def finish(self) -> _SinkResult:
        return self._batches, np.array(self._steps, STEP)

    def _describe(self, places: list[int], crops: list[Image]) -> None:
        rows = self._part.rows[places]
        if len(boxes := np.flatnonzero(rows != _WHOLE_FRAME)):
            self._batches.append((rows[boxes], self._how.describe([crops[n] for n in boxes])))

    def _compare(self, place: int, pixels: Image) -> None:
        from cropdeck.analysis.camera import View, compare  # OpenCV is slow to load.

        frame, (firsts, seconds) = int(self._part.frames[place]), self._part.pairs.T
        view = self._views[frame] = View(pixels, int(self._sizes[place].max()), self._boxes[frame])
        for first in firsts[seconds == frame].tolist():
            if first in self._views:
                verdict, motion = compare(self._views[first], view)
                self._steps.append((first, frame, verdict, *motion))
        needed = firsts[(firsts <= frame) & (seconds > frame)].tolist()
        self._views = {first: self._views[first] for first in needed if first in self._views}
