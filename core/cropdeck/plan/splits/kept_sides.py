"""Which boxes an earlier dataset binds to a side of the split, and where it contradicts today's objects."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.wording import counted
from cropdeck.boxes.groups import group_numbers, identities_of
from cropdeck.boxes.table import NO_IDENTITY, XYXY
from cropdeck.plan.splits.balance import UNASSIGNED
from cropdeck.plan.splits.recall import Recall
from cropdeck.plan.splits.record import SPLITS
from cropdeck.tracks.ops import NO_ROW, neighbours

CONFLICT = "Split conflict: "
MAX_CONFLICTS_NAMED = 10


def kept_sides(boxes: pd.DataFrame, groups: Ints, earlier: Recall, *, by_video: bool, by_frame: bool) -> Ints:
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


def conflicts(boxes: pd.DataFrame, sides: Ints, earlier: Recall, *, by_video: bool, by_frame: bool) -> list[str]:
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
