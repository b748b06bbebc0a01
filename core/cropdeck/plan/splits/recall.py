"""Find an earlier dataset's boxes among today's, by video, frame and overlap, and by id where the ids have lasted."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.paths import printable
from cropdeck.boxes.groups import group_numbers, identities_of
from cropdeck.boxes.table import NO_IDENTITY, XYXY, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.plan.inputs import VideoDetails
from cropdeck.plan.splits.record import FOLLOWED, SPLITS, read_earlier
from cropdeck.tracks.ops import NO_ROW, neighbours
from cropdeck.tracks.overlap import MIN_IOU, match_boxes
from cropdeck.video import Video, fingerprint

# Labels with another stride have their boxes on other frames. The nearest stands in, if it is this near.
MAX_SHIFT_S = 0.25
MIN_SHIFTED_IOU = 0.3


@dataclass(frozen=True, kw_only=True, eq=False)
class Recall:
    """An earlier dataset, and where it lies in today's footage.

    `places` has a row for each box of `table` that is in one of today's videos: its `row` there, its `video`, `frame`
    and `side`. `boxes` has today's boxes that match one, by id, with its `row` and `side`.
    """

    folder: Path
    table: pd.DataFrame
    places: pd.DataFrame
    boxes: pd.DataFrame
    names: Mapping[int, str]

    def is_in(self, folder: Path) -> bool:
        return folder.exists() and self.folder.samefile(folder)

    def digest_for(self, out: Path) -> str:
        """The digest of the split that is kept from another folder than `out`, which a resume must find unchanged."""
        if self.is_in(out):
            return str(self.table.attrs.get(FOLLOWED, ""))
        return hashlib.sha256(pd.util.hash_pandas_object(self.table).to_numpy().tobytes()).hexdigest()[:16]


def recall(
    folder: str | None, boxes: pd.DataFrame, videos: Mapping[int, Video], details: Mapping[int, VideoDetails]
) -> Recall | None:
    """`boxes` has those that this export leaves out too, since their tracks may have others in it."""
    if folder is None:
        return None
    path = Path(folder).expanduser().absolute()
    table, names = read_earlier(path), {key: details[key].name for key in videos}
    places = _places(table, videos, names)
    kept = boxes[["video", "frame", "track", *XYXY]].assign(identity=identities_of(boxes))
    kept = kept[~boxes["rejected"].to_numpy()].sort_index()
    matches = np.full(len(kept), NO_ROW)
    # The last round first, and boxes on their own frames before those that have to be shifted.
    latest, ids = (table[name].to_numpy()[places["row"].to_numpy()] for name in ("latest", "box"))
    for frames, min_iou in ((places["frame"].to_numpy(), MIN_IOU), (_shifted(places, kept, videos), MIN_SHIFTED_IOU)):
        for wanted in (latest, ~latest):
            ours = np.flatnonzero(matches == NO_ROW)
            theirs = np.flatnonzero(wanted & ~np.isin(np.arange(len(places)), matches))
            pictures = group_numbers(
                np.concatenate([kept["video"].to_numpy()[ours], places["video"].to_numpy()[theirs]]),
                np.concatenate([kept["frame"].to_numpy()[ours], frames[theirs]]),
            )
            corners = corners_of(kept)[ours], corners_of(table)[places["row"].to_numpy()[theirs]]
            on = pictures[: len(ours)], pictures[len(ours) :]
            found = match_boxes(on, corners, min_iou=min_iou, kinds=(kept.index.to_numpy()[ours], ids[theirs]))
            matches[ours] = np.append(theirs, NO_ROW)[found]
    matches = _by_id(matches, kept, places.assign(box=ids))
    matched = {name: places[name].to_numpy()[matches[matches != NO_ROW]] for name in ("row", "side")}
    return Recall(folder=path, table=table, places=places, boxes=kept[matches != NO_ROW].assign(**matched), names=names)


def content_of(video: Video) -> str:
    """The fingerprint, or nothing for a video that cannot be read, which the plan reports."""
    with suppress(CropdeckError, OSError):
        return fingerprint(video.path, video.member)
    return ""


def _by_id(matches: Ints, boxes: pd.DataFrame, places: pd.DataFrame) -> Ints:
    """If most matches have kept their ids, this is the same project, and an id finds a box however far it has moved."""
    key = ["video", "frame", "box"]
    theirs = places[key].assign(place=np.arange(len(places))).drop_duplicates(key)
    found = boxes[key[:2]].assign(box=boxes.index).merge(theirs, "left", key)["place"].fillna(NO_ROW).to_numpy(np.int64)
    if 2 * np.count_nonzero((found == matches) & (matches != NO_ROW)) <= np.count_nonzero(matches != NO_ROW):
        return matches
    # A box that only overlaps a vanished one is its double, if its own object is known to have been on another side.
    sides, identities = np.append(places["side"].to_numpy(), len(SPLITS)), boxes["identity"].to_numpy()
    known = pd.Series(sides[found]).groupby(identities).transform("min").to_numpy()
    is_double = (identities != NO_IDENTITY) & (known < len(SPLITS)) & (known != sides[matches])
    return np.where((found != NO_ROW) | np.isin(matches, found) | is_double, found, matches)


def _places(table: pd.DataFrame, videos: Mapping[int, Video], names: Mapping[int, str]) -> pd.DataFrame:
    """A video is known by its content, or else by its name, or else by a file name that only it has."""
    known = set(table["fingerprint"].unique()) - {""}
    by_content, by_name, by_file = (defaultdict[str, list[int]](list) for _ in range(3))
    for key, video in videos.items():
        if (content := content_of(video)) in known:
            by_content[content].append(key)
        else:
            by_name[names[key]].append(key)
            by_file[PurePosixPath(names[key]).name].append(key)
    parts = [np.zeros((3, 0), np.int64)]
    for positions in table.groupby(["video", "fingerprint", "video_id"]).indices.values():
        rows = np.asarray(positions)
        name, content, video_id = (table[column].iloc[rows[0]] for column in ("video", "fingerprint", "video_id"))
        same_file = by_file.get(PurePosixPath(name).name, [])
        keys = by_content.get(content) or by_name.get(name) or same_file * (len(same_file) == 1)
        # Lines of a file list may share their content, and even their name.
        named = [key for key in keys if names[key] == name]
        for key in [key for key in named if key == video_id] or named or keys:
            frames = table["frame"].to_numpy()[rows]
            if images := videos[key].image_names:  # Images that were added since have moved the others' frames.
                found = pd.Index(list(map(printable, images))).get_indexer(pd.Index(table["image"].iloc[rows]))
                frames = np.where(found == NO_ROW, frames if content in by_content else NO_ROW, found)
            parts.append(np.stack([rows, np.full(len(rows), key), frames])[:, frames != NO_ROW])
    places = pd.DataFrame(np.hstack(parts).T, columns=["row", "video", "frame"])
    return places.assign(side=pd.Index(SPLITS).get_indexer(pd.Index(table["split"]))[places["row"].to_numpy()])


def _shifted(places: pd.DataFrame, boxes: pd.DataFrame, videos: Mapping[int, Video]) -> Ints:
    """For each place on a frame that has no box today, a near frame that has one. Otherwise a frame before all."""
    labelled, frames = boxes[["video", "frame"]].drop_duplicates().to_numpy(np.int64), places["frame"].to_numpy()
    nearest = neighbours(places["video"].to_numpy(), frames, labelled[:, 0], labelled[:, 1])[2]
    found = np.append(labelled[:, 1], nowhere := np.iinfo(np.int32).min)[nearest]
    reach = places["video"].map({key: 0 if one.image_names else MAX_SHIFT_S * one.fps for key, one in videos.items()})
    return np.where((found != frames) & (np.abs(found - frames) <= reach.to_numpy()), found, nowhere)
