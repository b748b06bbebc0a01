"""A project's classes and their names."""

import operator

import pandas as pd

from cropdeck.boxes.table import NO_CLASS, ClassNames, class_label, classes_called
from cropdeck.errors import CropdeckError
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store

# A document: the ids of the classes that were merged into others. Datasets and models still have them.
MERGED = "merged_classes"


def class_names_of(store: Store) -> dict[int, str]:
    """The name of each class that has one, by id."""
    with store.reading():
        return dict(sorted((int(class_id), name) for class_id, name in store.document("classes", {}).items()))


def set_class_names(step: Step, class_names: ClassNames) -> None:
    step.documents["classes"] = {str(class_id): class_names[class_id] for class_id in sorted(class_names)}


def all_classes(store: Store) -> dict[int, str]:
    """A label for every class that has a name or a box, by id."""
    with store.reading() as columns:
        names = class_names_of(store)
        in_use = pd.unique(columns["class_id"][columns["present"]]).tolist()
    return {class_id: class_label(class_id, names) for class_id in sorted({*names, *in_use})}


def taken_class_ids(store: Store) -> list[int]:
    """The ids that a class has or had."""
    with store.reading():
        return sorted({*all_classes(store), *store.document(MERGED, ())} - {NO_CLASS})


def resolve_class(label: int | str, class_names: ClassNames) -> int:
    """The id of a class that is given by id or by name."""
    if hasattr(label, "__index__") and not isinstance(label, bool) and NO_CLASS <= operator.index(label) < 2**53:
        return operator.index(label)
    matches = classes_called(label, class_names) if isinstance(label, str) else []
    if len(matches) > 1:
        raise CropdeckError(f"Classes {' and '.join(map(str, matches))} are all called {label!r}. Name one by its id.")
    if not matches:
        raise CropdeckError(f"There is no class {label!r}. Use an id, or a name from project.class_names.")
    return matches[0]
