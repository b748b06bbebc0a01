"""What every edit works with: the project, its undo steps, its notices, and checks of its arguments."""

import operator
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints, Mask
from cropdeck._util.notices import Notice, info
from cropdeck._util.wording import some_of
from cropdeck.boxes.table import NO_CLASS, NO_TRACK
from cropdeck.errors import CropdeckError
from cropdeck.project.catalog import Catalog
from cropdeck.project.saved.classes import class_names_of, resolve_class
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store
from cropdeck.tracks.motion import GEOMETRY
from cropdeck.tracks.ops import in_track_order

BoxIds = int | Iterable[int]
COLUMNS = ["video", "frame", "track", "class_id", "confidence", "origin", *GEOMETRY]
# The code of a notice that asks the page's user to agree first. The edit has changed nothing.
QUESTION = "question"


@dataclass
class EditContext:
    """The first argument of every edit. It lasts for one call, and an edit passes it on to the edits that it uses.

    Attributes:
        seen: The revision that the page shows, or None for a Python call. A box that has changed since is refused, and
            so is a class that the page does not list.
        changed: Whether a step has changed anything so far.
    """

    store: Store
    catalog: Catalog
    seen: int | None = None
    notices: list[Notice] = field(default_factory=list)
    changed: bool = False
    _why_unchanged: str | None = None

    @contextmanager
    def step(self, label: str, unchanged: str = "Nothing changed: it is already so.") -> Iterator[Step]:
        """One undo step of a person's. `unchanged` is the notice for an edit that changes nothing and says nothing."""
        with self.store.step(label, seen=self.seen) as step:
            step.by_hand = True
            yield step
        self.changed |= step.changed
        self._why_unchanged = self._why_unchanged or unchanged
        if step.separated:
            tracks = some_of([f"track {track}" for track in step.separated])
            self.say("separated", f"Separated {tracks} from the same object's other tracks, as they share a frame.")

    def final_notices(self) -> list[Notice]:
        """What the finished edit has to say."""
        if self._why_unchanged and not self.changed and not self.notices:
            return [info("unchanged", self._why_unchanged)]
        return self.notices

    def say(self, code: str, text: str) -> None:
        self.notices.append(info(code, text))

    def box_ids(self, boxes: BoxIds) -> Ids:
        try:
            ids = np.asarray(boxes if isinstance(boxes, np.ndarray) or not isinstance(boxes, Iterable) else list(boxes))
        except ValueError:  # Lists within the list.
            ids = np.array(None)
        if ids.size and ids.dtype.kind not in "iu":
            raise CropdeckError(f"Name boxes by their ids, the index of project.boxes, not by {ids.dtype} values.")
        ids = np.unique(ids).astype(np.int64)
        present = self.store.columns["present"]
        exists = (ids >= 0) & (ids < len(present))
        exists[exists] = present[ids[exists]]
        if not exists.all():
            raise CropdeckError(
                f"There is no box {ids[~exists][0]} in this project. Its creation may have been undone."
            )
        return ids

    def box(self, box: int, *names: str) -> tuple[int, ...]:
        """One box's id, and then the named fields of it."""
        if len(ids := self.box_ids(box)) != 1:
            raise CropdeckError(f"This edit takes one box, not {len(ids)}.")
        return int(ids[0]), *(int(self.store.columns[name][ids[0]]) for name in names)

    def class_id(self, label: int | str) -> int:
        names = class_names_of(self.store)
        class_id = resolve_class(label, names)
        if class_id not in (*names, NO_CLASS) and not len(self.store.columns.find(class_id=class_id)):
            if self.seen is not None:
                raise CropdeckError(f"There is no class {class_id}. Choose one from the list, or add it first.")
            self.say("nameless_class", f"Class {class_id} is new, and has no name. rename_class gives it one.")
        return class_id

    def video(self, video: int) -> int:
        self.catalog.entry(whole_number(video, "A video"))
        return video

    def frame(self, frame: int, video: int) -> int:
        entry = self.catalog.entry(whole_number(video, "A video"))
        if whole_number(frame, "A frame") >= entry.frame_count:
            raise CropdeckError(f"{entry.name} has no frame {frame}: its frames are 0 to {entry.frame_count - 1}.")
        return frame

    def kept(self, video: int | None) -> Ids:
        columns = self.store.columns
        return columns.find(rejected=False) if video is None else columns.find(video=self.video(video), rejected=False)

    def unrejected(self, ids: Ids) -> Ids:
        return np.compress(~self.store.columns["rejected"][ids], ids)

    def track(self, track: int | None, video: int) -> Ids:
        """The track's boxes, rejected ones too."""
        if track is None:
            raise CropdeckError("This box has no track. Start a track from it, or link the boxes first.")
        ids = self.store.columns.find(track=whole_number(track, "A track"), video=self.video(video))
        if not len(ids):
            name = self.catalog.entry(video).name
            raise CropdeckError(f"There is no track {track} in {name}. It may have been merged into another.")
        return ids

    def within(self, ids: Ids, first: int | None, last: int | None) -> Ids:
        """Those of the boxes that lie in a range of frames."""
        return np.compress(in_range(self.store.columns["frame"][ids], first, last), ids)

    def track_range(self, track: int, first: int | None, last: int | None, video: int) -> Ids:
        """The track's boxes in a range of frames, rejected ones too. An empty range is refused."""
        frames = self.store.columns.table(self.track(track, video), ["frame"])
        return boxes_in_range(frames, track, first, last).index.to_numpy(np.int64)

    def new_track(self, video: int) -> int:
        return int(self.catalog.next_track_ids()[video])

    def tracked_boxes(self, track: int | None, video: int | None) -> pd.DataFrame:
        """The kept boxes of one track or of all, in track order."""
        columns = self.store.columns
        if track is None:
            ids = self.kept(video)
            ids = ids[columns["track"][ids] != NO_TRACK]
            problem = "There are no tracks yet. Link the boxes into tracks first."
        else:
            videos = list(self.catalog.present()) if video is None else [video]
            if len(videos) != 1:
                raise CropdeckError(f"Track ids are per video: say which video's track {track} is meant (video=).")
            ids = self.unrejected(self.track(track, videos[0]))
            problem = f"Track {track} has no kept box in the video. Restore it first."
        if not len(ids := self.catalog.on_real_frames(ids)):
            raise CropdeckError(problem)
        return in_track_order(columns.table(ids, COLUMNS))


def count_boxes(ids: Ids) -> str:
    return "a box" if len(ids) == 1 else f"{len(ids):,} boxes"


def in_range(frames: Ints, first: int | None, last: int | None) -> Mask:
    after = frames >= (-np.inf if first is None else whole_number(first, "A frame"))
    return after if last is None else after & (frames <= whole_number(last, "A frame"))


def boxes_in_range(boxes: pd.DataFrame, track: int | None, first: int | None, last: int | None) -> pd.DataFrame:
    """The rows in a range of frames. An empty range is refused."""
    if (chosen := boxes[in_range(boxes["frame"].to_numpy(), first, last)]).empty:
        raise CropdeckError(f"There is no box of {describe_range(track, first, last)}. Choose other frames.")
    return chosen


def describe_range(track: int | None, first: int | None, last: int | None) -> str:
    start = "" if first is None else f" from frame {first}"
    end = "" if last is None else f" up to frame {last}"
    return f"{'every track' if track is None else f'track {track}'}{start}{end}"


def whole_number(value: int, what: str) -> int:
    """`value`, if it is an integer from 0 that the project file can hold."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 0 <= operator.index(value) < 2**53:
        raise CropdeckError(f"{what} is a whole number from 0, not {value!r}.")
    return operator.index(value)
