"""Run a tracker over a video's frames until it has a reason to stop, and join two runs that come from opposite ends."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats
from cropdeck._util.progress import Stage
from cropdeck.analysis.follow.viewer import Viewer
from cropdeck.boxes.geometry import iou, sizes
from cropdeck.boxes.table import corners_of
from cropdeck.video.cache import FrameCache
from cropdeck.video.frame import Pixels
from cropdeck.video.reader import FrameUnreadableError

MIN_OVERLAP = 0.5
MAX_CROSSING_S = 1
MIN_CROSSING_FRAMES = 5

MAX_HIDDEN_S = 2
HIDDEN_FRAMES_RANGE = (5, 60)
MIN_IN_PICTURE = 0.5
# An object that vanishes this near the edge, as a share of its own size, has left.
EDGE_MARGIN = 0.1
MIN_AGREEMENT = 0.3
# Two frames in a row that correlate less than this lie on either side of a cut.
MIN_FRAME_CORRELATION = 0.5


class Meeting(NamedTuple):
    """The track that was met, and the frame on which the overlap began."""

    track: int
    frame: int


class Meetings:
    """Tells when a followed box has run into another track, and is not merely crossing it.

    A track is met if it begins on the followed box, or stays on it for longer than a crossing takes. The boxes without
    a track count as one track. `direction` is 1, or -1 when following back.
    """

    def __init__(self, others: pd.DataFrame, direction: int, fps: float) -> None:
        times = others["frame"].to_numpy() * direction
        order = np.argsort(times, kind="stable")
        self._times, self._tracks = times[order], others["track"].to_numpy()[order]
        self._corners, self._direction = corners_of(others)[order], direction
        self._crossing = max(round(MAX_CROSSING_S * fps), MIN_CROSSING_FRAMES)
        self._since: dict[int, int] = {}

    def check(self, frame: int, corners: Floats) -> Meeting | None:
        """Call it for each frame in turn."""
        now = frame * self._direction
        tracks = self._tracks[here := self._rows(now, now + 1)]
        overlapping = set(tracks[iou(self._corners[here], corners) >= MIN_OVERLAP].tolist())
        self._since = {
            track: since
            for track, since in self._since.items()
            if self._was_there(track, now) and (track in overlapping or track not in tracks)
        }
        for track in overlapping:
            since = self._since.setdefault(track, now)
            if now - since >= (self._crossing if self._was_there(track, since) else 1):
                return Meeting(track, since * self._direction)
        return None

    def _was_there(self, track: int, time: int) -> bool:
        return track in self._tracks[self._rows(time - self._crossing, time)]

    def _rows(self, start: int, end: int) -> slice:
        return slice(*np.searchsorted(self._times, [start, end]))


class ObjectLostError(Exception):
    """A tracker raises it to end the run at once, where None would have it wait for the object."""


class Tracker(Protocol):
    def update(self, frame: Pixels) -> Floats | None:
        """The object's corners in the next frame, or None if it cannot be seen."""


StartTracker = Callable[[Pixels, Floats], Tracker]


class Ending(StrEnum):
    """The values are the codes of notices."""

    REACHED = "reached"
    LOST = "lost"
    LEFT = "left_picture"
    OWN_TRACK = "met_own_track"
    OTHER_TRACK = "met_other_track"
    STOPPED = "stopped"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Run:
    """`corners` has a row for each frame that was asked for, with NaN where the object was not followed."""

    corners: Floats
    ending: Ending
    other_track: int | None = None


@dataclass(frozen=True)
class Follower:
    """Runs a tracker. A `viewer` is shown each frame, and a run that the user stops ends on the last frame seen."""

    frames: FrameCache
    fps: float
    start_tracker: StartTracker
    stage: Stage
    viewer: Viewer | None = None

    def follow(self, numbers: range, corners: Floats, meetings: Meetings | None = None) -> Run:
        """From `corners` on the first frame. Where the object is briefly hidden, its boxes lie on a straight line."""
        run = self._track(numbers, corners, meetings)
        if self.viewer is None or (seen := self.viewer.catch_up(self.stage)) is None:
            return run
        run.corners[seen + 1 :] = np.nan
        return Run(run.corners, Ending.STOPPED)

    def _track(self, numbers: range, corners: Floats, meetings: Meetings | None) -> Run:
        path = np.full((len(numbers), 4), np.nan)
        path[0], seen = corners, 0
        max_hidden = np.clip(MAX_HIDDEN_S * self.fps, *HIDDEN_FRAMES_RANGE)
        if self.stage.cancelled:
            return Run(path, Ending.STOPPED)
        picture = self.frames.get(numbers[0]).rgb()
        tracker = self.start_tracker(picture, _clipped(corners, picture))
        for row, number in enumerate(numbers[1:], 1):
            if self.stage.cancelled:
                return Run(path, Ending.STOPPED)
            try:
                before, picture = picture, self.frames.get(number).rgb()
                found = tracker.update(picture)
            except FrameUnreadableError:
                return Run(path, Ending.UNREADABLE)
            except ObjectLostError:
                break
            if (found is None or row - seen > 1) and _is_cut(before, picture):
                return Run(path, Ending.LOST)  # No box may be interpolated across a cut.
            if found is not None:
                inside = _clipped(found, picture)
                if sizes(inside).prod() < MIN_IN_PICTURE * sizes(found).prod():
                    return Run(path, Ending.LEFT)
                path[seen : row + 1], seen = np.linspace(path[seen], inside, row + 1 - seen), row
                if meetings and (met := meetings.check(number, inside)):
                    path[numbers.index(met.frame) :] = np.nan
                    return Run(path, Ending.OTHER_TRACK, met.track)
            elif row - seen > max_hidden:
                break
            if self.viewer:
                self.viewer.show(number, None if found is None else path[row], self.stage)
            self.stage.report()
        if seen == len(numbers) - 1:
            return Run(path, Ending.REACHED)
        widened = path[seen] + EDGE_MARGIN * np.tile(sizes(path[seen]), 2) * [-1, -1, 1, 1]
        return Run(path, Ending.LOST if (_clipped(widened, picture) == widened).all() else Ending.LEFT)

    def follow_between(self, numbers: range, first: Floats, last: Floats) -> Run:
        """From a known box on the first frame and from one on the last."""
        there, back = self.follow(numbers, first), self.follow(numbers[::-1], last)
        path = joined(there.corners, back.corners[::-1])
        if Ending.STOPPED in (there.ending, back.ending):
            return Run(path, Ending.STOPPED)
        return Run(path, Ending.LOST if np.isnan(path).any() else Ending.OWN_TRACK)


def joined(there: Floats, back: Floats) -> Floats:
    """Blend a forward run, which is right on the first row, with a backward run, which is right on the last.

    Each is used alone until they first agree, since a tracker that has drifted seldom returns. If they never agree,
    each is used for its own half.
    """
    agree = iou(there, back) >= MIN_AGREEMENT
    rows = np.flatnonzero(agree) if agree.any() else np.arange(len(there))
    share = np.interp(np.arange(len(there)), [rows[0] - 1, rows[-1] + 1], [0, 1])
    share = np.where(agree, share, share.round())[:, None]
    there, back = np.where(np.isnan(there), back, there), np.where(np.isnan(back), there, back)
    return np.asarray(there + share * (back - there))


def _is_cut(before: Pixels, after: Pixels) -> bool:
    import cv2  # Slow to load, and every project imports this module.

    small = [cv2.resize(picture, (16, 16), interpolation=cv2.INTER_AREA) for picture in (before, after)]
    return bool(cv2.matchTemplate(small[0], small[1], cv2.TM_CCOEFF_NORMED).item() < MIN_FRAME_CORRELATION)


def _clipped(corners: Floats, picture: Pixels) -> Floats:
    return np.asarray(corners.clip(0, np.tile(picture.shape[1::-1], 2)))
