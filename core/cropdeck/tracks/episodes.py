"""Group a track's faults of one kind into episodes, each of which is one suspect with one fix."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck.boxes.groups import changes
from cropdeck.boxes.table import NO_BOX, NO_TRACK, XYXY, ClassNames, class_label, corners_of
from cropdeck.tracks.ops import majority_classes, track_order, track_starts

# A reason's position is its bit in `dismissed`, which project files store: append only.
REASONS = ("doubled", "class_flicker", "jump", "gap", "short_track", "edge", "rare_class")
ODD_LABEL = "odd_label"  # It needs the pixels, and is found elsewhere. It has the last of the eight bits.
EPISODE_BREAK = 50  # Labelled frames without the fault that end an episode.


def reason_bit(reason: str) -> int:
    return 1 << (*REASONS, ODD_LABEL).index(reason)


class Action(IntEnum):
    """What a fix does to a box. It fills the gap after the box, and splits the track before it."""

    NONE = 0
    REJECT = 1
    RELABEL = 2
    FILL = 3
    SPLIT = 4


class Suspects(NamedTuple):
    """`table` has a row for each episode: `box, video, frame, track, reason, other_box, text, fix, crops, chance`.

    `faults` has a row for each of their boxes: `box`, the episode's `suspect` and `reason`, the fix's `action`, the
    track's `majority` class, and the `next_box` in track order.
    """

    table: pd.DataFrame
    faults: pd.DataFrame


class Episodes(NamedTuple):
    """`worst` has each episode's worst `row` and its `other`, a `count`, and the `total` and `peak` of the severity.

    `faults` has each faulty `row`, and its `episode`, which is the index of `worst`.
    """

    reason: str
    worst: pd.DataFrame
    faults: pd.DataFrame


class Tracks:
    """Rows are positions among the visible boxes in track order. A box without an id is a track of its own."""

    def __init__(self, boxes: pd.DataFrame, class_names: ClassNames) -> None:
        order = track_order(boxes)
        visible = ~boxes["hidden"].to_numpy()[order]
        self.frames_covered = np.cumsum(changes(boxes["frame"].to_numpy()[order]))[visible]
        # A copy of a million boxes takes over 100 MB, so each column is copied once.
        order = order[visible]
        self.corners = corners_of(boxes)[order]
        self.boxes = boxes = boxes.drop(columns=XYXY).take(order)
        self.ids = boxes.index.to_numpy(np.int64)
        self.frames, self.strides = boxes["frame"].to_numpy(), boxes["stride"].to_numpy()
        self.tracks, self.classes = boxes["track"].to_numpy(), boxes["class_id"].to_numpy()
        self.pictures = boxes["video"].to_numpy(np.int64) * (self.frames.max(initial=0) + 1) + self.frames
        self.vouched_for = boxes["vouched_for"].to_numpy()
        self.starts = track_starts(boxes) | (self.tracks == NO_TRACK)
        self.owner = np.cumsum(self.starts) - 1
        self.length = np.bincount(self.owner)[self.owner]
        self.steps = np.diff(self.frames, prepend=self.frames[:1])
        self.majority = np.where(self.tracks == NO_TRACK, self.classes, majority_classes(boxes))
        self.labels: Mapping[int, str] = {
            class_id: class_label(class_id, class_names) for class_id in pd.unique(self.classes).tolist()
        }

    def rows_of(self, ids: Ints) -> Ints:
        """The row of each box, or -1, in the shape of `ids`."""
        return pd.Index(self.ids).get_indexer(pd.Index(ids.ravel())).astype(np.int64).reshape(ids.shape)

    def total(self, values: Floats | Mask) -> Floats:
        """For each row, the sum over its track."""
        return np.asarray(np.bincount(self.owner, values)[self.owner])

    def names(self, rows: Ints | pd.Series) -> list[str]:
        return [
            self.labels[class_id] + ("" if track == NO_TRACK else f" #{track}")
            for class_id, track in zip(self.majority[rows].tolist(), self.tracks[rows].tolist(), strict=True)
        ]

    def episodes(
        self,
        reason: str,
        rows: Ints,
        severity: Floats | None = None,
        others: Ints | None = None,
        pause: float = EPISODE_BREAK,
    ) -> Episodes:
        """Group faulty rows by track, partner and time, and leave out the episodes that have a dismissed row."""
        severity = np.ones(len(rows)) if severity is None else severity
        partners = np.full(len(rows), NO_BOX) if others is None else others
        begins = changes(self.owner[rows], self.owner[partners])
        begins[1:] |= np.diff(self.frames[rows]) > pause * self.strides[rows[1:]]
        episode, firsts = np.cumsum(begins) - 1, np.flatnonzero(begins)
        peak = np.maximum.reduceat(severity, firsts)
        worst = np.flatnonzero(severity == peak[episode])
        worst = worst[changes(episode[worst])]
        count, total = np.bincount(episode), np.bincount(episode, severity)
        found = pd.DataFrame(
            {"row": rows[worst], "other": partners[worst], "count": count, "total": total, "peak": peak}
        )
        # Either box of a pair will do, as a merge can make the other one the suspect.
        marks = self.boxes["dismissed"].to_numpy()[np.stack([rows, rows if others is None else others])] & reason_bit(
            reason
        )
        is_open = np.bincount(episode, marks.any(axis=0)) == 0
        return Episodes(reason, found[is_open], pd.DataFrame({"row": rows, "episode": episode}))

    def suspects(
        self,
        found: Episodes,
        action: Action | Ints,
        *,
        texts: list[str],
        fixes: list[str],
        chance: float | pd.Series,
        crops: pd.Series | None = None,
    ) -> Suspects:
        """`action` is for all of `found.faults`, or for each. `crops` is the count of faults, unless it is given."""
        rows, others = found.worst["row"].to_numpy(), found.worst["other"].to_numpy()
        table = pd.DataFrame(
            {
                "box": self.ids[rows],
                "video": self.boxes["video"].to_numpy()[rows].astype(np.int64),
                "frame": self.frames[rows],
                "track": self.tracks[rows],
                "reason": found.reason,
                "other_box": np.where(others == NO_BOX, NO_BOX, self.ids[others]),
                "text": pd.array(texts, dtype="string"),
                "fix": pd.array(fixes, dtype="string"),
                "crops": (found.worst["count"] if crops is None else crops).astype(np.int64),
                "chance": chance,
            },
            index=found.worst.index,
        )
        faults = found.faults.assign(action=action)[found.faults["episode"].isin(table.index)]
        rows = faults["row"].to_numpy()
        faults = pd.DataFrame(
            {
                "box": self.ids[rows],
                "suspect": table["box"].loc[faults["episode"]].to_numpy(),
                "reason": pd.Categorical.from_codes(np.full(len(rows), REASONS.index(found.reason)), pd.Index(REASONS)),
                "action": faults["action"].to_numpy(np.int8),
                "majority": self.majority[rows],
                "next_box": self.ids.take(rows + 1, mode="clip"),
            }
        )
        return Suspects(table, faults)
