"""Give the classes of each video's labels their ids in the project. Names decide, since ids differ between models."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cropdeck._util.names import composed
from cropdeck.boxes.table import NO_CLASS, ClassNames
from cropdeck.labels.class_ids import ClassMap
from cropdeck.project.classes import class_names_of, set_class_names
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store

ORIGINS = "class_origins"


def follow_merge(store: Store, step: Step, class_id: int, into_id: int | None) -> None:
    """Send later videos' boxes of a merged class where the others went, or forget it: its id is free for another."""
    origins = {origin: into_id if old == class_id else old for origin, old in store.document(ORIGINS, {}).items()}
    if origins:
        step.documents[ORIGINS] = {origin: new for origin, new in origins.items() if new is not None}


class ClassMerger:
    """A ClassMap that starts from the project's classes, and is saved with them."""

    def __init__(self, store: Store, replaced: Ids, incoming_ids: Iterable[int]) -> None:
        staying = store.columns["present"].copy()
        staying[replaced] = False
        self._earlier_names = class_names_of(store)
        # With no box left there is nothing to clash with, so the new labels' ids and names hold.
        names, origins = (self._earlier_names, store.document(ORIGINS, {})) if staying.any() else ({}, {})
        in_use = pd.unique(store.columns["class_id"][staying]).tolist()
        self._classes = ClassMap(names, origins, in_use, [*self._earlier_names, *incoming_ids])

    def merge(self, class_ids: Ids, names: ClassNames) -> tuple[Ids, list[str], list[str]]:
        """One video's class column in the project's ids, with facts and warnings about the ids that changed."""
        in_use, rows = np.unique(class_ids, return_inverse=True)
        ids, own_names = {NO_CLASS: NO_CLASS} | self._classes.named(names), self._classes.names
        facts, warnings = [], []
        for class_id in in_use.tolist():
            if class_id not in ids:
                ids[class_id] = self._classes.unnamed(class_id)
                if ids[class_id] != class_id:
                    warnings.append(
                        f"Class {class_id} has no name in these labels, and other videos call it "
                        f"{own_names.get(class_id, 'something else')}. It was kept apart as class {ids[class_id]}. "
                        "If they are the same, merge the two classes."
                    )
            elif class_id != NO_CLASS and (ids[class_id], own_names[ids[class_id]]) != (
                class_id,
                composed(names[class_id]),
            ):
                facts.append(
                    f"Class {class_id} ({names[class_id]}) of these labels is the project's class {ids[class_id]} "
                    f"({own_names[ids[class_id]]})."
                )
        return np.array([ids[class_id] for class_id in in_use.tolist()], np.int64)[rows], facts, warnings

    def save(self, step: Step) -> None:
        in_use = set(self._classes.names.values())
        kept = {class_id: name for class_id, name in self._earlier_names.items() if name not in in_use}
        set_class_names(step, kept | self._classes.names)
        step.documents[ORIGINS] = self._classes.origins
