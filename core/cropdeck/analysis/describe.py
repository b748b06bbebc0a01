"""One pass of the engine over some videos: boxes become vectors, and pairs of frames become the camera's steps."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.progress import Stage
from cropdeck.analysis.descriptor import Colours, Descriptor
from cropdeck.analysis.steps import STEP, Steps, Verdict
from cropdeck.boxes.groups import grouped
from cropdeck.boxes.table import corners_of
from cropdeck.crop import CropSettings, Image, Windows, plan_windows
from cropdeck.engine.runner import run_tasks
from cropdeck.engine.settings import EngineSettings
from cropdeck.engine.task import Sink, Task, Workload, task_spans
from cropdeck.video import Video

if TYPE_CHECKING:
    from cropdeck.analysis.camera import View

VIEW_SIDE = 320
_COLOURS_ENGINE = EngineSettings()
# A model is loaded once, in this process, and a cancel should not cost minutes of its work.
_MODEL_ENGINE, _MODEL_CROPS_PER_TASK = EngineSettings(workers=1, decoder="cpu"), 256
_WHOLE_FRAME = -1  # In place of a box's row.
Found = tuple[list[tuple[Ints, npt.NDArray[Any]]], Steps]


class Comparisons(NamedTuple):
    """[n, 2] `pairs` of one video's frames, ascending, and by frame the corners of the boxes to look past."""

    pairs: Ints = np.zeros((0, 2), np.int64)
    boxes: Mapping[int, Floats] = {}


@dataclass(frozen=True, kw_only=True)
class Described:
    """What came of some boxes of one video, as rows of the table. `vectors` are for `rows`; `failed` gave no pixels.

    `steps` are the pairs that were compared, and `failed_steps` those with a frame that gave no pixels.
    With a `problem`, the video as a whole failed, so another try may succeed.
    """

    video: int
    rows: Ints
    vectors: npt.NDArray[Any]
    failed: Ints
    steps: Steps = field(default_factory=lambda: np.zeros(0, STEP))
    failed_steps: Steps = field(default_factory=lambda: np.zeros(0, STEP))
    problem: str | None = None
    notes: list[str] = field(default_factory=list)


class _Share(NamedTuple):
    """A task's part of the work. `rows` and `frames` have an entry for each of its windows."""

    video: int
    rows: Ints
    frames: Ints
    pairs: Ints


def embed_boxes(
    boxes: pd.DataFrame,
    videos: Mapping[int, Video],
    descriptor: Descriptor,
    stage: Stage,
    comparisons: Mapping[int, Comparisons] | None = None,
) -> Generator[Described]:
    """Parts as they finish, in any order, until a cancel. The boxes must be on frames that their videos have.

    The views of the frames to compare are added to the stage's total.
    """
    frames, corners, of_video = boxes["frame"].to_numpy(), corners_of(boxes), grouped(boxes["video"].to_numpy())
    is_model, wanted = not isinstance(descriptor, Colours), comparisons or {}
    shares: list[_Share] = []
    for key, video in videos.items():
        rows = of_video.get(key, np.zeros(0, np.int64))
        empty = _windows(video, frames[rows], corners[rows], descriptor.side).empty
        stage.report(int(empty.sum()))
        yield Described(video=key, rows=rows[:0], vectors=np.zeros((0, 0)), failed=rows[empty])
        rows, pairs = rows[~empty], wanted.get(key, Comparisons()).pairs
        shares += _shares(key, video, rows, frames[rows], pairs, _MODEL_CROPS_PER_TASK if is_model else None)
    stage.total += sum(int((share.rows == _WHOLE_FRAME).sum()) for share in shares)

    def tasks() -> Iterator[Task[Found]]:
        for share in shares:
            video, is_box = videos[share.video], share.rows != _WHOLE_FRAME
            cut = np.full((len(is_box), 4), np.nan)
            cut[is_box] = corners[share.rows[is_box]]
            masks = {frame: wanted[share.video].boxes.get(frame, cut[:0]) for frame in share.frames[~is_box].tolist()}
            sink = _DescribingSink(descriptor, share, video.frame_sizes(share.frames), masks)
            windows = _windows(video, share.frames, cut, descriptor.side, whole=~is_box)
            yield Task(key=share, video=video, frames=share.frames, windows=windows, sink=sink)

    by_video = grouped(np.array([share.video for share in shares], np.int64))
    decoded = ((videos[key], np.sort(np.concatenate([shares[n].frames for n in own]))) for key, own in by_video.items())
    workload = Workload.of(decoded, exact=False)
    with closing(run_tasks(tasks(), workload, _MODEL_ENGINE if is_model else _COLOURS_ENGINE, stage)) as results:
        for result in results:
            if result.value is not None:
                share, (batches, steps) = result.key, result.value
                failed = share.rows[result.unreadable]
                unread = share.pairs[np.isin(share.pairs, share.frames[result.unreadable]).any(axis=1)]
                yield Described(
                    video=share.video,
                    rows=np.concatenate([rows for rows, _ in batches] or [failed[:0]]),
                    vectors=np.concatenate([vectors for _, vectors in batches] or [np.zeros((0, 0))]),
                    failed=failed[failed != _WHOLE_FRAME],
                    steps=steps,
                    failed_steps=np.array([(*pair, Verdict.UNKNOWN, 1, 0) for pair in unread.tolist()], STEP),
                    problem=result.problem,
                    notes=result.notes,
                )


def _shares(key: int, video: Video, rows: Ints, frames: Ints, pairs: Ints, size: int | None) -> Iterator[_Share]:
    """A pair goes with its first frame. So a task may read a little past its end, and needs nothing from another."""
    starts = np.concatenate([frames, pairs[:, 0]])
    order = np.argsort(starts, kind="stable")
    for span in task_spans(video, starts[order], size):
        own = order[span]
        boxes, own_pairs = own[own < len(rows)], pairs[own[own >= len(rows)] - len(rows)]
        viewed = np.unique(own_pairs)
        all_rows, all_frames = (
            np.append(rows[boxes], np.full(len(viewed), _WHOLE_FRAME)),
            np.append(frames[boxes], viewed),
        )
        by_frame = np.argsort(all_frames, kind="stable")
        yield _Share(key, all_rows[by_frame], all_frames[by_frame], own_pairs)


def _windows(video: Video, frames: Ints, corners: Floats, side: int, whole: npt.ArrayLike = False) -> Windows:
    """Squares of `side` for boxes. The rows that are `whole` get a small view of their frame, in its own shape."""
    sizes, is_whole = video.frame_sizes(frames), np.reshape(whole, (-1, 1))
    corners = np.where(is_whole, np.hstack([0 * sizes, sizes]), corners)
    windows = plan_windows(corners, sizes, CropSettings(size=(side, side), pad=0, fit="stretch"))
    view = np.rint(sizes * VIEW_SIDE / sizes.max(axis=1, keepdims=True)).astype(np.int64).clip(min=1)
    width, height = np.where(is_whole, view, side).T
    return replace(windows, scaled_w=width, scaled_h=height, out_w=width, out_h=height)


class _DescribingSink(Sink[Found]):
    def __init__(self, descriptor: Descriptor, share: _Share, sizes: Ints, boxes: Mapping[int, Floats]) -> None:
        self._descriptor, self._share, self._sizes, self._boxes = descriptor, share, sizes, boxes

    def begin(self) -> None:
        self._batches: list[tuple[Ints, npt.NDArray[Any]]] = []
        self._steps: list[tuple[Any, ...]] = []
        self._views: dict[int, View] = {}

    def prepare(self, rows: list[int], crops: list[Image]) -> tuple[list[int], list[Image]]:
        return rows, crops

    def take(self, prepared: tuple[list[int], list[Image]]) -> None:
        places, crops = prepared
        rows = self._share.rows[places]
        if len(boxes := np.flatnonzero(rows != _WHOLE_FRAME)):
            self._batches.append((rows[boxes], self._descriptor.describe(np.stack([crops[n] for n in boxes]))))
        for n in np.flatnonzero(rows == _WHOLE_FRAME):
            self._compare(places[n], crops[n])

    def finish(self) -> Found:
        return self._batches, np.array(self._steps, STEP)

    def _compare(self, place: int, pixels: Image) -> None:
        from cropdeck.analysis.camera import View, compare  # OpenCV is slow to load.

        frame, (firsts, seconds) = int(self._share.frames[place]), self._share.pairs.T
        view = self._views[frame] = View(pixels, int(self._sizes[place].max()), self._boxes[frame])
        for first in firsts[seconds == frame].tolist():
            if first in self._views:
                verdict, motion = compare(self._views[first], view)
                self._steps.append((first, frame, verdict, *motion))
        needed = firsts[(firsts <= frame) & (seconds > frame)].tolist()
        self._views = {first: self._views[first] for first in needed if first in self._views}
