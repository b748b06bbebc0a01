"""Keep an earlier dataset's split: choose the dataset, find its boxes among today's, and give those their sides."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Ints
from cropdeck._util.paths import printable
from cropdeck._util.wording import counted
from cropdeck.boxes.groups import group_numbers, identities_of
from cropdeck.boxes.table import NO_IDENTITY, XYXY, corners_of
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.splits.balance import UNASSIGNED
from cropdeck.plan.splits.record import FOLLOWED, has_split, read_earlier, recorded_settings
from cropdeck.plan.splits.settings import SPLITS, SplitSettings
from cropdeck.tracks.ops import neighbours
from cropdeck.tracks.overlap import MIN_IOU, match_boxes
from cropdeck.video import Video
from cropdeck.video.video import fingerprint_or_empty

# Labels with another stride have their boxes on other frames. A box is then matched on the nearest, within this time.
MAX_SHIFT_S = 0.25
MIN_SHIFTED_IOU = 0.3

CONFLICT = "Split conflict: "
MAX_CONFLICTS_NAMED = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class EarlierSplit:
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


def split_to_keep(inputs: ExportInput, settings: ExportSettings, out: Path | None) -> EarlierSplit | None:
    """The split of the dataset that `split_like` names, or of the one in `out` that the export replaces.

    If the one in `out` kept the named one's split too, it is preferred, since it also has the newer objects.
    """
    named = None if settings.split_like is None else _matched(settings.split_like, inputs)
    if out is None or settings.new_split or not is_split_alike(out, with_earlier_shares(settings, named)):
        return named
    if named and (named.is_in(out) or recorded_settings(out).get(FOLLOWED) != named.digest_for(out)):
        return named
    own = _matched(out, inputs)
    return own if len(own.places) else named


def with_earlier_shares(settings: ExportSettings, earlier: EarlierSplit | None) -> ExportSettings:
    """Settings that have no split of their own take the earlier dataset's shares."""
    if earlier is None or settings.split is not None:
        return settings
    shares = earlier.table["split"][earlier.table["latest"]].value_counts(normalize=True)
    saved = SplitSettings.restored({str(name): value for name, value in earlier.table.attrs.items()})
    split = saved.split or [shares.get(side, 0) for side in SPLITS]
    return settings.updated({"split": split, "split_by": "video" if saved.split_by == "video" else settings.split_by})


def is_split_alike(folder: Path, settings: ExportSettings) -> bool:
    """Whether the folder's split was made with these split settings. A split of frames is unlike one of crops."""

    def request(one: ExportSettings) -> tuple[object, ...]:
        return one.split, one.split_by, one.split_seconds, one.seed, one.mix_sides, one.unit == "frame"

    if not settings.is_split or not has_split(folder):
        return False
    return request(ExportSettings.restored(recorded_settings(folder)).resolved()) == request(settings.resolved())


def _matched(folder: str | Path, inputs: ExportInput) -> EarlierSplit:
    """Match a dataset's boxes with today's: by video, frame and overlap, and by id where the ids have lasted.

    Boxes that this export leaves out are matched too, since their tracks may have others in it.
    """
    boxes, videos, details = inputs.boxes, inputs.videos, inputs.details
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
    return EarlierSplit(
        folder=path, table=table, places=places, boxes=kept[matches != NO_ROW].assign(**matched), names=names
    )


def _by_id(matches: Ints, boxes: pd.DataFrame, places: pd.DataFrame) -> Ints:
    """Match by box id, if most matches by overlap have kept their ids and so come from the same project.

    An id finds a box however far it has moved.
    """
    key = ["video", "frame", "box"]
    theirs = places[key].assign(place=np.arange(len(places))).drop_duplicates(key)
    found = boxes[key[:2]].assign(box=boxes.index).merge(theirs, "left", key)["place"].fillna(NO_ROW).to_numpy(np.int64)
    if 2 * np.count_nonzero((found == matches) & (matches != NO_ROW)) <= np.count_nonzero(matches != NO_ROW):
        return matches
    # A match by overlap alone is dropped if the box's own object is known, by id, to have been on another side.
    sides, identities = np.append(places["side"].to_numpy(), len(SPLITS)), boxes["identity"].to_numpy()
    known = pd.Series(sides[found]).groupby(identities).transform("min").to_numpy()
    is_double = (identities != NO_IDENTITY) & (known < len(SPLITS)) & (known != sides[matches])
    return np.where((found != NO_ROW) | np.isin(matches, found) | is_double, found, matches)


def _places(table: pd.DataFrame, videos: Mapping[int, Video], names: Mapping[int, str]) -> pd.DataFrame:
    """Where the earlier boxes lie in today's videos, as `EarlierSplit.places`.

    A video is known by its content, else by its name, else by a file name that only it has.
    """
    known = set(table["fingerprint"].unique()) - {""}
    by_content, by_name, by_file = (defaultdict[str, list[int]](list) for _ in range(3))
    for key, video in videos.items():
        if (content := fingerprint_or_empty(video)) in known:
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
    """For each place whose frame has no box today, a nearby frame that has one. The others get an impossible frame."""
    labelled, frames = boxes[["video", "frame"]].drop_duplicates().to_numpy(np.int64), places["frame"].to_numpy()
    nearest = neighbours(places["video"].to_numpy(), frames, labelled[:, 0], labelled[:, 1])[2]
    found = np.append(labelled[:, 1], nowhere := np.iinfo(np.int32).min)[nearest]
    reach = places["video"].map({key: 0 if one.image_names else MAX_SHIFT_S * one.fps for key, one in videos.items()})
    return np.where((found != frames) & (np.abs(found - frames) <= reach.to_numpy()), found, nowhere)


def kept_sides(boxes: pd.DataFrame, groups: Ints, earlier: EarlierSplit, *, by_video: bool, by_frame: bool) -> Ints:
    """Each row's side, or UNASSIGNED.

    A box takes the side of its identity, or else keeps its own, or else takes that of the nearest earlier box of its
    video if videos stay whole, or of its group. With `by_frame` the samples are whole frames.

    An identity, a frame or a group of whole videos that was on several sides goes to the first of train, val and test:
    a model may have been trained on it.
    """
    boxes, known = boxes.assign(identity=identities_of(boxes)), earlier.boxes
    frames = earlier.places.groupby(["video", "frame"], as_index=False)[["side"]].min()
    key = ["video", "frame"] if by_frame else ["video", "frame", "track", *XYXY]
    own = boxes[key].merge((frames if by_frame else known)[[*key, "side"]].drop_duplicates(key), "left", key)["side"]
    had_whole_videos = by_video and earlier.table.attrs.get("split_by") == "video"
    if not by_frame and not had_whole_videos:
        firsts = known[known["identity"] != NO_IDENTITY].groupby("identity")["side"].min()
        own = pd.Series(boxes["identity"].map(firsts).to_numpy(np.float64)).fillna(own)
    sides = own.fillna(UNASSIGNED).to_numpy(np.int64, copy=True)

    def take_nearest(source: pd.DataFrame, by: str) -> None:
        rows = np.flatnonzero(sides == UNASSIGNED)
        if len(rows) and len(source):
            numbers = group_numbers(np.append(boxes[by].to_numpy()[rows], source[by]))
            ours, theirs = numbers[: len(rows)], numbers[len(rows) :]
            nearest = neighbours(ours, boxes["frame"].to_numpy()[rows], theirs, source["frame"].to_numpy())[2]
            sides[rows] = np.where(nearest == NO_ROW, UNASSIGNED, source["side"].to_numpy()[nearest])

    if by_video:
        take_nearest(frames, "video")
    boxes = boxes.assign(group=groups)
    take_nearest(boxes.assign(side=sides)[sides != UNASSIGNED], "group")
    return pd.Series(sides).groupby(groups).transform("min").to_numpy() if had_whole_videos else sides


def conflicts(boxes: pd.DataFrame, sides: Ints, earlier: EarlierSplit, *, by_video: bool, by_frame: bool) -> list[str]:
    """Warnings that name what the earlier dataset had on several sides, and what became of it."""
    if earlier.places.empty or (earlier.boxes.empty and not by_frame and not by_video):
        return [
            f"Nothing of the dataset in {earlier.folder} was found in this footage, so all of it was split afresh. "
            "Check the folder."
        ]
    found, now = [], boxes[["video", "track", "frame"]].assign(identity=identities_of(boxes), side=sides)
    if by_video:
        used = now.groupby("video")["side"].unique()
        for video, on in zip(used.index.tolist(), used, strict=True):
            if len(on) > 1:
                where = " and ".join(SPLITS[side] for side in sorted(on))
                found.append(f"{earlier.names[video]} is in {where}, since the earlier dataset divided it.")
    if by_frame:
        mixed = earlier.places.groupby(["video", "frame"])["side"].nunique() > 1
        if count := int(mixed.index[mixed].isin(pd.MultiIndex.from_frame(boxes[["video", "frame"]])).sum()):
            found.append(
                f"{counted(count, 'frame')} had boxes on several sides. "
                "Each went to train if it had one there, and otherwise to val."
            )
    else:
        key = ["video", "track"]
        was = earlier.boxes[earlier.table["latest"].to_numpy()[earlier.boxes["row"].to_numpy()]]
        was = was[was["identity"] != NO_IDENTITY][[*key, "side"]].drop_duplicates()
        tracks = was.merge(now[[*key, "side"]].groupby(key, as_index=False).max(), on=key, suffixes=("", "_now"))
        for video, track, old, new in tracks[tracks["side"] > tracks["side_now"]].to_numpy().tolist():
            name = f"Track {track}{f' of {earlier.names[video]}' if len(earlier.names) > 1 else ''}"
            whole = "video shares an object with" if by_video else "object was also in"
            found.append(f"{name} moved from {SPLITS[old]} to {SPLITS[new]}, since its {whole} {SPLITS[new]}.")
    if (more := len(found) - MAX_CONFLICTS_NAMED) > 0:
        found[MAX_CONFLICTS_NAMED:] = [f"There are {more:,} more of the kind."]
    return [CONFLICT + text for text in found]
