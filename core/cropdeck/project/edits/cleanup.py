"""Clean up: every fix that is sure, as one undo step. It can take a minute, so the project stays unlocked meanwhile."""

from collections.abc import Iterable, Iterator

import numpy as np

from cropdeck.project.edits.base import BaseEdits
from cropdeck.project.edits.inheriting import pass_on_attributes
from cropdeck.project.identities import set_identities
from cropdeck.project.review.batches import boxes_by_video
from cropdeck.project.review.cleanup import CLEANED, Planned, as_cleaned, chosen_fixes, plan_project
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import EditConflictError, Store

MAX_ATTEMPTS = 3


class CleanUpEdits(BaseEdits):
    def clean_up(self, preview: bool = False, *, skip: str | Iterable[str] = ()) -> dict[str, int]:
        """Make every fix that is sure, among the boxes that pass the filter. It never overrules an edit or an answer.

        Args:
            preview: Change nothing, and only count.
            skip: The fixes to leave out, of "link", "doubles", "strays", "split", "join", "identities", "classes"
                and "gaps".

        Returns:
            A count for each fix: of cuts for "split", of joins for "join" and "identities", and otherwise of boxes.
        """
        self.notices, fixes = [], chosen_fixes(skip)
        for _ in attempts("Not cleaned up"):
            planned = plan_project(self._store, self._catalog, fixes, keep=preview)
            if planned and (preview or self._save_plan(planned, fixes)):
                break
        assert planned
        self.notices[:0] = planned.notices
        return dict(planned.counts)

    def _save_plan(self, planned: Planned, fixes: list[str]) -> bool:
        """False if an edit came first."""
        store = self._store
        with store.transaction("Clean up"):
            if store.revision != planned.revision:
                return False
            with store.step("Clean up") as step:
                step.by_hand = step.is_automatic = True
                _apply(store, step, planned)
            if not step.changed:
                self._say("unchanged", "Nothing changed: Clean up found nothing that it is sure of.")
                return True
            with store.step("Clean up") as step:
                boxes = boxes_by_video(step.columns, self._catalog)
                step.documents[CLEANED] = as_cleaned(store, self._catalog, boxes, fixes)
        return True


def attempts(refusal: str) -> Iterator[int]:
    """For work that is planned unlocked, and planned again if an edit came between. Break out once it is saved."""
    yield from range(MAX_ATTEMPTS)
    raise EditConflictError(f"{refusal}: the project kept changing meanwhile. Try again, and wait before you edit.")


def _apply(store: Store, step: Step, planned: Planned) -> None:
    boxes, ids = planned.boxes, planned.boxes.index.to_numpy(np.int64)
    for name in ("track", "class_id"):
        differs = boxes[name].to_numpy() != step.columns[name][ids]
        step.assign(ids[differs], **{name: boxes[name].to_numpy()[differs]})
    step.assign(planned.rejected, rejected=True)
    step.assign(ids[boxes["unconfirmed"].to_numpy(np.bool_)], unconfirmed=True)
    set_identities(step, ids, boxes["group"].to_numpy(np.int64))
    pass_on_attributes(store, step)
    if len(planned.added):
        step.add_computed(planned.added)
