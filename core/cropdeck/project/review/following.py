"""Follow the most promising of the tracks that stop in mid-picture, to see whether their objects are still there."""

from contextlib import closing
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats
from cropdeck._util.progress import Stage
from cropdeck.analysis.follow.run import Follower, Meetings, ObjectLostError
from cropdeck.boxes.geometry import iou, sizes
from cropdeck.boxes.groups import changes, picture_keys
from cropdeck.boxes.table import NO_TRACK, XYXY, Origin, corners_of
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.project.appearance.embeddings import is_analyzed
from cropdeck.project.catalog import Catalog
from cropdeck.project.review.batches import label_stride
from cropdeck.project.review.sightings import End, followed_paths, save_path
from cropdeck.project.review.stakes import is_large_and_little_changed
from cropdeck.project.saved.filtering import visible_ids
from cropdeck.project.saved.settings import saved_goal
from cropdeck.project.storage.decisions import Decided
from cropdeck.project.storage.store import Store
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.tracks.ops import in_track_order
from cropdeck.tracks.overlap import occlusion_of
from cropdeck.video.cache import FrameCache
from cropdeck.video.frame import Pixels

MAX_ENDS = 12
PICTURES_PER_S = 5
# An end is in the open if it is this many of its sizes from the edge, and no box covers more than this share of it.
MIN_MARGIN, MAX_COVERED = 0.5, 0.4
# Following starts this far inside the track, because its last boxes are often poor.
RUN_UP_S = 0.4
# It stops once two pictures in a row match less than this.
MIN_MATCH = 0.3
# A place whose pixels correlate this much with those that it has once the object has left is background.
BACKGROUND_MATCH = 0.9
_LAST = "ends followed"


class _Last(NamedTuple):
    revision: int
    filter: object


def follow_ends(store: Store, catalog: Catalog) -> None:
    """Add to `followed_paths`. Hold no lock. It does nothing before an analysis, or for a goal of crops or clips."""
    with store.reading() as columns:
        now, last = _Last(store.revision, store.document("filter")), store.memo.get(_LAST)
        if last == now or saved_goal(store) not in (None, "detector"):
            return
        changed = len(columns.changed_since(last.revision)) if last else 0
        if last and last.filter == now.filter and is_large_and_little_changed(columns, changed):
            return
    if not is_analyzed(store, catalog):
        return
    with store.reading() as columns:
        ids = visible_ids(store, catalog.on_real_frames(columns.find(rejected=False)))
        boxes = columns.table(ids, ["video", "frame", "track", "confidence", "origin", "decided", *XYXY])
        ends = _open_ends(catalog, boxes)
    paths = followed_paths(store)
    if ends := {end: room for end, room in sorted(ends.items()) if end not in paths}:
        stage = Stage("Following tracks that stop", len(ends), "track")
        for video in sorted({end.video for end in ends}):
            own = boxes[boxes["video"] == video]
            stride = label_stride(store, own.index.to_numpy())
            try:
                with closing(FrameCache(footage := catalog.video(video))) as frames:
                    for end in (one for one in ends if one.video == video):
                        save_path(store, end, _path(frames, footage.fps, stride, end, ends[end], own))
                        stage.advance()
            except CancelledError:
                raise
            except CropdeckError:  # The analysis says why a video cannot be read.
                continue
    store.memo[_LAST] = now


def _open_ends(catalog: Catalog, boxes: pd.DataFrame) -> dict[End, int]:
    """The least covered ends of lasting tracks, each with the frames until its track goes on or the labels stop."""
    labelled = boxes.groupby("video")["frame"].agg(["min", "max"])
    tracked = in_track_order(boxes[boxes["track"] != NO_TRACK])
    video, frame = tracked["video"].to_numpy(), tracked["frame"].to_numpy()
    is_first, fps = changes(video, tracked["track"].to_numpy()), np.array([one.fps for one in catalog.entries()])[video]
    track, pauses = np.cumsum(is_first) - 1, np.diff(frame, prepend=0) - 1
    is_last = np.roll(is_first, -1)
    rooms = {
        -1: np.where(is_first, frame - labelled["min"].reindex(video).to_numpy(), pauses),
        1: np.where(is_last, labelled["max"].reindex(video).to_numpy() - frame, np.roll(pauses, -1)),
    }
    # Tracks that have no confidences are likely a person's, and stop where they are meant to.
    is_open = (tracked["origin"].to_numpy() == Origin.DETECTED) & tracked["confidence"].notna().to_numpy()
    is_open &= (frame[is_last] - frame[is_first])[track] >= 2 * PARAMETERS.context_s * fps
    # A pause is a gap only if it is longer than those between the frames that the detector saw.
    usual = pd.Series(pauses).mask(is_first).groupby(track).transform("min").to_numpy()
    ends = pd.concat(
        tracked.assign(direction=direction, room=room)[is_open & (room > usual + ~is_end * PARAMETERS.context_s * fps)]
        for (direction, room), is_end in zip(rooms.items(), (is_first, is_last), strict=True)
    )
    ends = ends[ends["decided"].to_numpy() & Decided.END.value == 0]
    corners, pictures = corners_of(ends), catalog.picture_sizes(ends["video"].to_numpy(), ends["frame"].to_numpy())
    ends = ends[(np.minimum(corners[:, :2], pictures - corners[:, 2:]) > MIN_MARGIN * sizes(corners)).all(axis=1)]
    near = boxes[np.isin(picture_keys(boxes), picture_keys(ends))]
    covered = pd.Series(occlusion_of(picture_keys(near), corners_of(near)), near.index)
    ends = ends.assign(covered=covered[ends.index].to_numpy())
    ends = ends[ends["covered"] <= MAX_COVERED].nsmallest(MAX_ENDS, "covered")
    rows = ends[["video", "frame", "direction", "room", *XYXY]].itertuples()
    return {End(video, frame, box, way, tuple(corners)): room for box, video, frame, way, room, *corners in rows}


def _path(frames: FrameCache, fps: float, stride: int, end: End, room: int, boxes: pd.DataFrame) -> Floats:
    """Follow an object beyond its track's end, and give where it was seen as rows of PATH. `boxes` are the video's."""
    from cropdeck.analysis.follow.correlation import CorrelationTracker  # SciPy's FFT would slow every start.

    matches: list[float] = []

    class GivingUp(CorrelationTracker):
        def update(self, frame: Pixels) -> Floats | None:
            found = super().update(frame)
            matches.append(self.peak)
            if max([1, *matches][-2:]) < MIN_MATCH:
                raise ObjectLostError
            return found

    reach, step = min(room, round(PARAMETERS.longest_missed_s * fps)), max(round(fps / PICTURES_PER_S / stride), 1)
    beyond = (boxes["frame"] - end.frame) * end.direction
    is_own = boxes["track"] == boxes["track"][end.box]
    start = boxes.loc[[beyond[is_own & beyond.between(-RUN_UP_S * fps, 0)].idxmin()]]
    numbers = range(start["frame"].item(), end.frame + end.direction * (reach + 1), end.direction * step * stride)
    meetings = Meetings(boxes[~is_own & (beyond.abs() <= reach + fps)], end.direction, fps)
    follower = Follower(frames, fps / abs(numbers.step), GivingUp, Stage("Following", len(numbers), "frame"))
    corners = follower.follow(numbers, corners_of(start)[0], meetings).corners
    path: Floats = np.column_stack([numbers, corners, np.r_[1, matches, np.zeros(len(numbers))][: len(numbers)]])
    is_beyond = (path[:, 0] - end.frame) * end.direction > 0
    path = np.compress(is_beyond & ~np.isnan(corners[:, 0]) & (path[:, -1] >= MIN_MATCH), path, axis=0)
    return path[:0] if len(path) and _is_background(frames, path[len(path) // 2], boxes[is_own]) else path


def _is_background(frames: FrameCache, sighting: Floats, track: pd.DataFrame) -> bool:
    """Whether the follower has stayed on something that the object went behind. `sighting` is a row of PATH."""
    frame, corners = int(sighting[0]), sighting[1:5]
    elsewhere = track["frame"][iou(corners_of(track), corners) == 0].to_numpy()
    if not len(elsewhere):
        return False
    x1, y1, x2, y2 = corners.round().clip(0).astype(np.int64)
    numbers = frame, int(elsewhere[np.abs(elsewhere - frame).argmin()])
    here, left = (frames.get(number).rgb()[y1:y2, x1:x2].ravel() for number in numbers)
    return bool(here.std() * left.std() > 0 and np.corrcoef(here, left)[0, 1] >= BACKGROUND_MATCH)
