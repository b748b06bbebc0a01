"""What one action changes, and the pages of records that follow from it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Mask, as_slice
from cropdeck.boxes.groups import changes
from cropdeck.boxes.table import MAX_BOXES_PER_FRAME, NO_CLASS, NO_TRACK, check_box_total
from cropdeck.errors import CropdeckError
from cropdeck.project.storage.records import ATTRIBUTE_FIELDS, PAGE_SIZE, RECORD, BoxColumns, Ids, Records, new_fields

_PLACE = ("video", "track", "frame", "present", "rejected")
# A change to a million boxes is worked through in blocks, so that it needs no copy of the whole table.
BLOCK_SIZE = 512 * PAGE_SIZE


@dataclass(frozen=True)
class Block:
    """Whole pages of records, with their ids, before and after a step."""

    ids: Ids
    before: Records
    after: Records


@dataclass
class Step:
    """The changes that one action asks for. Until it is written, `columns` and the store show the project as it was.

    `by_hand` marks the boxes that it changes as touched: the user's work, which an import must not replace unasked.
    What such a step sets is marked as a person's decision, unless it `is_automatic`, as linking is.
    Once the step is written, `changed` tells whether it made any difference, and `separated` has the tracks that had to
    leave their identity.
    """

    label: str
    columns: BoxColumns
    saved_document: Callable[[str], Any]
    documents: dict[str, Any] = field(default_factory=dict)
    by_hand: bool = False
    is_automatic: bool = False
    changed: bool = False
    separated: list[int] = field(default_factory=list)
    _added: int = 0
    _changes: list[tuple[Ids, dict[str, npt.NDArray[Any]]]] = field(default_factory=list)

    @property
    def is_decision(self) -> bool:
        return self.by_hand and not self.is_automatic

    def document(self, name: str, default: Any = None) -> Any:
        """A document as the step would leave it. Do not change it in place."""
        value = self.documents.get(name, self.saved_document(name))
        return default if value is None else value

    def update_document(self, name: str, entries: dict[str, Any]) -> None:
        """Set some keys of a document that is a mapping."""
        self.documents[name] = self.document(name, {}) | entries

    def assign(self, ids: Ids, **fields: Any) -> None:
        """Set some fields of these boxes, each to one value or to one a box. A later call wins."""
        values = {name: np.broadcast_to(value, len(ids)) for name, value in fields.items()}
        self._changes.append((np.asarray(ids, np.int64), values))

    def assign_table(self, boxes: pd.DataFrame) -> None:
        """Set the fields that are the table's columns, for the boxes in its index."""
        self.assign(boxes.index.to_numpy(), **{name: boxes[name].to_numpy() for name in boxes.columns})

    def add(self, boxes: pd.DataFrame) -> Ids:
        """Append the rows of a box table that has a `video` column, and return their ids."""
        ids = len(self.columns) + self._added + np.arange(len(boxes))
        self._added += len(boxes)
        self.assign(ids, **new_fields(boxes))
        return ids

    def add_computed(self, boxes: pd.DataFrame) -> Ids:
        """Add boxes that are indexed by the id of the box whose attributes each inherits."""
        sources = boxes.index.to_numpy(np.int64)
        inherited = {name: values for name in ATTRIBUTE_FIELDS if (values := self.after(name)[sources]).any()}
        return self.add(boxes.assign(**inherited))

    def assignments(self) -> list[tuple[Ids, dict[str, npt.NDArray[Any]]]]:
        """The ids and fields of each `assign` so far."""
        return list(self._changes)

    def named(self, *names: str) -> Mask:
        """By id, whether the step sets any of these fields."""
        named = np.zeros(len(self.columns) + self._added, np.bool_)
        for ids, values in self._changes:
            if values.keys() & names:
                named[ids] = True
        return named

    def after(self, name: str) -> npt.NDArray[Any]:
        """One field of every box, as the step would leave it. Do not change it in place."""
        assigned = [(ids, values[name]) for ids, values in self._changes if name in values and len(ids)]
        if not assigned and not self._added:
            return self.columns[name]
        column = np.concatenate([self.columns[name], np.zeros(self._added, RECORD[name])])
        for ids, value in assigned:
            column[ids] = value
        return column

    def mark_relabelled(self) -> None:
        """Note the boxes that had a class and get another, unless the step sets that mark itself."""
        for ids, values in self.assignments():
            if "class_id" in values and "relabelled" not in values:
                known = ids < len(self.columns)
                old = self.columns["class_id"][ids[known]]
                self.assign(ids[known][(old != values["class_id"][known]) & (old != NO_CLASS)], relabelled=True)

    def would_change(self) -> bool:
        """Whether any box would be different."""
        return any(differs(block.before, block.after).any() for block in self.blocks())

    def check_limits(self) -> None:
        """Refuse to add boxes to a project, or to a frame, that would then have too many."""
        if not self._added:
            return
        stays, added = self.columns["present"].copy(), []
        for ids, values in self._changes:
            if len(ids) and "present" in values:
                if ids[0] >= len(stays):
                    added.append(values)
                else:
                    stays[ids] = values["present"]
        check_box_total(int(np.count_nonzero(stays)) + self._added)
        new = {name: np.concatenate([values[name] for values in added]) for name in ("video", "frame")}
        frames = self.columns["frame"]
        near = np.flatnonzero(stays & (frames >= new["frame"].min()) & (frames <= new["frame"].max()))
        if len(near) + self._added <= MAX_BOXES_PER_FRAME:
            return
        places = pd.DataFrame({name: np.concatenate([self.columns[name][near], new[name]]) for name in new})
        counts = places.groupby(list(new), sort=False).size()
        if counts.max() > MAX_BOXES_PER_FRAME:
            video, frame = counts.index[int(counts.argmax())]
            raise CropdeckError(
                f"Frame {frame} of video {video} would have {counts.max():,} boxes, and a frame holds up to "
                f"{MAX_BOXES_PER_FRAME:,}. Check the labels' frame numbers, or drop the least confident boxes."
            )

    def check_tracks(self) -> None:
        """Refuse to give a track two boxes on a frame. Two that it was imported with may stay together."""
        moves = [(ids, values) for ids, values in self._changes if values.keys() & _PLACE]
        if not moves:
            return
        ids = np.flatnonzero(self.named(*_PLACE))
        before = self.columns.records(ids, _PLACE)
        after = before.copy()
        for changed, values in moves:
            for name in values.keys() & _PLACE:
                after[name][np.searchsorted(ids, changed)] = values[name]
        if not (tracked := _is_tracked(after)).any():
            return
        # `sources` has each box's earlier track, or a number of its own. Two boxes from one source may share a frame.
        sources, after = np.where(_is_tracked(before), before["track"], NO_TRACK - ids)[tracked], after[tracked]
        frames = self.columns["frame"]
        near = np.flatnonzero((frames >= after["frame"].min()) & (frames <= after["frame"].max()))
        near = near[np.isin(self.columns["track"][near], after["track"])]
        others = self.columns.records(np.setdiff1d(near, ids, assume_unique=True), _PLACE)
        others = others[_is_tracked(others)]
        boxes, sources = np.concatenate([after, others]), np.concatenate([sources, others["track"]])
        order = np.lexsort([boxes[name] for name in ("frame", "track", "video")])
        boxes = boxes[order]
        if len(doubled := boxes[~changes(boxes["video"], boxes["track"], boxes["frame"]) & changes(sources[order])]):
            raise CropdeckError(
                f"Track {doubled['track'][0]} already has a box on frame {doubled['frame'][0]}. "
                "Reject that box first, or swap the tracks."
            )

    def blocks(self) -> Iterator[Block]:
        """The pages that hold the boxes named so far, in order."""
        parts: dict[int, list[tuple[Ids, Ids, dict[str, npt.NDArray[Any]]]]] = {}
        for ids, values in self._changes:
            order = np.argsort(ids // BLOCK_SIZE, kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(ids[order] // BLOCK_SIZE)) + 1):
                if len(rows):
                    parts.setdefault(int(ids[rows[0]]) // BLOCK_SIZE, []).append((ids[rows], rows, values))
        for number in sorted(parts):
            pages = np.unique(np.concatenate([ids for ids, _, _ in parts[number]]) // PAGE_SIZE)
            page_ids = (pages[:, None] * PAGE_SIZE + np.arange(PAGE_SIZE)).ravel()
            page_ids = page_ids[page_ids < len(self.columns) + self._added]
            before = self.columns.records(page_ids)
            after = before.view(np.uint8).copy().view(RECORD)  # NumPy would copy records field by field.
            for ids, rows, values in parts[number]:
                places, taken = as_slice(np.searchsorted(page_ids, ids)), as_slice(rows)
                for name, column in values.items():
                    after[name][places] = column[taken]
            yield Block(page_ids, before, after)


def _is_tracked(records: Records) -> npt.NDArray[np.bool_]:
    return np.asarray(records["present"] & ~records["rejected"] & (records["track"] != NO_TRACK))


def differs(before: npt.NDArray[Any], after: npt.NDArray[Any]) -> npt.NDArray[np.bool_]:
    """Compare records or one of their fields by bytes, so that NaN equals NaN."""
    as_bytes = f"V{RECORD.itemsize}" if before.dtype == RECORD else f"u{before.itemsize}"
    return np.asarray(before.view(as_bytes) != after.view(as_bytes))
