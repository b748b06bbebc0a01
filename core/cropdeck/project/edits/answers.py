"""Answers to the questions: accept the fix that is proposed, or dismiss it."""

from typing import Any

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.progress import Stage
from cropdeck._util.progress_bar import progress_bar
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_BOX, XYXY, Origin
from cropdeck.errors import CropdeckError
from cropdeck.project.decisions import nearest_pair, record_pairs
from cropdeck.project.edits.attributes import AttributeEdits
from cropdeck.project.edits.base import COLUMNS
from cropdeck.project.edits.boxes import BoxEdits
from cropdeck.project.edits.cleanup import attempts
from cropdeck.project.edits.identities import IdentityEdits
from cropdeck.project.edits.inheriting import pass_on_attributes
from cropdeck.project.review.batches import label_stride
from cropdeck.project.review.pairs import goes_on, seen_together, unanswered
from cropdeck.project.review.questions import proposal_about, search, standing
from cropdeck.project.review.wording import in_words
from cropdeck.project.storage.decisions import DISMISSIBLE, ODD_LABEL, reason_bit
from cropdeck.project.storage.step import Step
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.questions import ID_SWITCH, PAIR_REASONS, REJECTING
from cropdeck.tracks.motion import boxes_between
from cropdeck.tracks.ops import PLACE, among

STALE = "That question no longer stands: it was answered, or its boxes have changed. Nothing was changed."


class AnswerEdits(BoxEdits, AttributeEdits, IdentityEdits):
    def accept(self, box: int, reason: str, other_box: int | None = None) -> None:
        """Make the fix that a row of `project.suspects` proposes. A question that no longer stands is refused.

        Args:
            box: The row's box.
            reason: Its reason, such as "doubled".
            other_box: Its other box, which "same_object" and "id_switch" need.
        """
        self.notices = []
        with self._store.transaction() as transaction:
            if _checked(reason) in PAIR_REASONS:
                transaction.label = self._accept_pair(self._open_pair(box, reason, other_box), reason)
                return
            if (found := proposal_about(self._store, self._catalog, self._box(box)[0], reason)).empty:
                raise CropdeckError(STALE)
            transaction.label = in_words(self._store, self._catalog, found.assign(score=0))["fix"].iloc[0]
            if reason != ODD_LABEL:
                self._fix(found, reason)
            elif (odd := found["new"].iloc[0]).attribute is None:
                self.relabel(odd.boxes, odd.value)
            else:
                self.set_attribute(odd.boxes, odd.attribute, str(odd.value))

    def accept_all(self, reason: str) -> int:
        """Make the fix of every question that has this reason. Other edits may go on while they are looked for.

        Args:
            reason: Any but "same_object", "id_switch" and "odd_label", which need a look each.

        Returns:
            How many questions are answered.
        """
        if _checked(reason) in (*PAIR_REASONS, ODD_LABEL):
            raise CropdeckError(f"Each {reason} question needs a look of its own. Clean up has made the sure fixes.")
        store, self.notices = self._store, []
        for _ in attempts("Not fixed"):
            with progress_bar():
                stage, found = Stage("Looking for questions"), search(store, self._catalog)
                stage.advance(0)
            with store.transaction() as transaction:
                if store.revision == found.revision:
                    table = standing(store, found).query("reason == @reason")
                    transaction.label = "Fix " + counted(len(table), f"{reason.replace('_', ' ')} question")
                    self._fix(table, reason)
                    break
        return len(table)

    def dismiss(self, box: int, reason: str, other_box: int | None = None) -> None:
        """Take a question off the list for good. Clean up will not make its fix either.

        Args:
            box: The row's box.
            reason: Its reason, such as "jump".
            other_box: Its other box, which "same_object" and "id_switch" need.
        """
        with self._step("Dismiss a question", "Nothing changed: it was dismissed already.") as step:
            if _checked(reason) in PAIR_REASONS:
                record_pairs(self._store, step, self._open_pair(box, reason, other_box), same=reason == ID_SWITCH)
                return
            if len(ids := self._ids(box)) == 1:
                ids = np.union1d(ids, _boxes_of(proposal_about(self._store, self._catalog, int(ids[0]), reason)))
            step.assign(ids, dismissed=step.columns["dismissed"][ids] | reason_bit(reason))

    def _fix(self, table: pd.DataFrame, reason: str) -> None:
        with self._step("Fix", "Nothing changed: no question has that reason.") as step:
            if reason in REJECTING:
                step.assign(np.unique(_boxes_of(table)), rejected=True)
                pass_on_attributes(self._store, step)
            elif reason == "class_flicker":
                step.assign(_boxes_of(table), class_id=table["value"].to_numpy().repeat(table["crops"]))
            elif len(table):
                rows: Any = np.vstack(table["new"].tolist())
                new = step.columns.table(rows[:, 0].astype(np.int64), ["video", "track", "class_id", "confidence"])
                new[XYXY] = rows[:, 2:]
                self._add_where_free(step, new.assign(frame=rows[:, 1].astype(np.int64), origin=Origin.INTERPOLATED))

    def _open_pair(self, box: int, reason: str, other_box: int | None) -> Ints:
        """The two boxes of a question that still stands."""
        if other_box is None or pd.isna(other_box) or other_box == NO_BOX:
            raise CropdeckError(f"A {reason} question is about two boxes. Give its other_box too.")
        pairs, is_switch = np.array([[self._box(box)[0], self._box(other_box)[0]]]), reason == ID_SWITCH
        if not unanswered(self._store, pairs, np.array([is_switch]))[0]:
            raise CropdeckError(STALE)
        return np.asarray(pairs[0])

    def _accept_pair(self, pair: Ints, reason: str) -> str:
        """Returns the name of the undo step."""
        columns = self._store.columns
        pair = pair[np.argsort(columns["frame"][pair], kind="stable")]
        videos, (earlier, later) = columns["video"][pair].tolist(), columns["track"][pair].tolist()
        if reason == ID_SWITCH:
            self.split(later, frame := int(columns["frame"][pair[1]]), video=videos[1])
            return f"Split track {later} at frame {frame}"
        if seen_together(columns, pair[None])[0]:
            raise CropdeckError(STALE)
        ends = np.array(nearest_pair(columns, self._track(earlier, videos[0]), self._track(later, videos[1])))
        if not goes_on(columns, self._catalog, ends)[0]:
            with self._step("Make one object") as step:
                self._unite(step, pair)
                record_pairs(self._store, step, pair, same=True)
            return f"Make tracks {earlier} and {later} one object"
        self.merge(later, earlier, video=videos[0])
        # A longer gap may not be a straight line, so it becomes a question of its own.
        if np.ptp(columns["frame"][ends]) <= PARAMETERS.context_s * self._catalog.entry(videos[0]).fps + 1:
            with self._step("Fill") as step:
                new = boxes_between(columns.table(ends[:, 0], COLUMNS), columns.table(ends[:, 1], COLUMNS))
                stride = label_stride(self._store, columns.find(video=videos[0]))
                self._add_where_free(step, new[(new["frame"] - columns["frame"][ends[0, 0]]) % stride == 0])
        self.notices = []
        return f"Join track {later} to {earlier}"

    def _add_where_free(self, step: Step, new: pd.DataFrame) -> None:
        """Add computed boxes, except where their track has one, kept or not, or their identity a kept one."""
        columns = step.columns
        near = np.flatnonzero(np.isin(columns["frame"], new["frame"]) & columns["present"])
        there, placed = columns.table(near, [*PLACE, "identity", "rejected"]), ["video", "frame", "identity"]
        is_taken = among(new.assign(identity=columns["identity"][new.index]), there[~there["rejected"]], placed)
        if len(new := new[~among(new, there) & ~is_taken]):
            step.add_computed(new)


def _boxes_of(table: pd.DataFrame) -> Ints:
    return np.concatenate([np.zeros(0, np.int64), *table["boxes"]])


def _checked(reason: str) -> str:
    if reason not in (known := (*DISMISSIBLE, *PAIR_REASONS)):
        raise CropdeckError(f"A reason is one of {', '.join(known)}, not {reason!r}.")
    return reason
