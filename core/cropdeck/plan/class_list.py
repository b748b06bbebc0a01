"""Number a detector's classes, so that a number means the same in every round."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cropdeck._util.wording import some_of
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.table import NO_CLASS, ClassNames, class_label, corners_of
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.labels import IDENTITY, label_column
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.splits.earlier import EarlierSplit
from cropdeck.plan.splits.record import CLASS_LIST
from cropdeck.tracks.overlap import MIN_IOU

# A detector has an output for every number up to the highest, so ids such as a taxonomy's cannot be kept.
MAX_UNUSED_IDS = 1000


@dataclass(frozen=True)
class ClassList:
    """`names` are by id, which may have gaps, and `ids` are by label. A layout writes each id with `shift` added."""

    names: dict[int, str]
    ids: dict[int, int]
    shift: int
    first: int
    notes: list[str]

    def numbers_of(self, labels: "pd.Series[int]") -> "pd.Series[int]":
        return labels.map(self.ids) + self.shift

    def listed(self) -> dict[int, str]:
        """A name for every number from the layout's first, since trainers count the classes by their list."""
        numbers = range(self.first, max(self.names) + self.shift + 1)
        return {number: class_label(number - self.shift, self.names) for number in numbers}


def list_classes(
    inputs: ExportInput, labels: pd.DataFrame, names: ClassNames, settings: ExportSettings, earlier: EarlierSplit | None
) -> ClassList:
    """Number every class, with or without a box among the `labels`, so that none moves when another is empty."""
    known, merged, notes = {*names, *labels["label"].unique().tolist()}, set[int](), []
    if settings.label_by is None and NO_CLASS not in names:
        known |= set(inputs.boxes["class_id"].unique().tolist()) - {NO_CLASS}
        merged = set(inputs.class_ids) - known
    today = {label: class_label(label, names) for label in sorted(known)}
    wanted = {label: max(label, 0) for label in today}
    if settings.label_by == IDENTITY or max(known | merged) - len(known | merged) >= MAX_UNUSED_IDS:
        wanted, merged = {label: place for place, label in enumerate(today)}, set()
        if settings.label_by is None:
            notes.append("The class ids are too far apart for a detector, so the classes are numbered in their order.")

    before, ids = {}, {}
    if earlier and earlier.table.attrs.get("label_by") == settings.label_by:
        before = {int(one): name for one, name in earlier.table.attrs.get(CLASS_LIST, {}).items()}
        numbers = range(int(earlier.table.attrs.get("layout") == "coco"), max(before, default=-1) + 1)
        with_gaps = {one: class_label(one, before) for one in numbers} | before
        ids = _earlier_ids(today, wanted, with_gaps, _earlier_names(labels, earlier, settings.label_by))
    # The earlier list only grows, so that the names in a model that was trained on it stay right.
    taken = set(range(max(before, default=-1) + 1))
    ids |= {label: wanted[label] for label in today if label not in ids and wanted[label] not in taken}
    rest = [label for label in today if label not in ids]
    ids |= {label: one for one, label in enumerate(rest, max([*taken, *ids.values()]) + 1)}

    listed = {one: class_label(one, {}) for one in merged - taken} | before | {ids[one]: today[one] for one in today}
    first = int(settings.layout == "coco")
    shift = int(first and 0 in listed)
    if moved := [f"{today[one]} is {ids[one] + shift}" for one in today if ids[one] != wanted[one]]:
        notes.append(f"Classes are numbered as in the earlier dataset, with new ones at the end: {some_of(moved)}.")
    if empty := max(listed) + shift + 1 - first - labels["label"].nunique():
        notes.append(f"Classes that have no box, and are listed so that the others keep their ids: {empty:,}.")
    return ClassList(dict(sorted(listed.items())), ids, shift, first, notes)


def _earlier_ids(today: ClassNames, wanted: dict[int, int], before: ClassNames, was: ClassNames) -> dict[int, int]:
    """Find each label among the earlier classes: by its name or, if it was renamed, by the name that it `was` given."""
    ids = {label: wanted[label] for label, name in today.items() if before.get(wanted[label]) == name}
    free = defaultdict[str, list[int]](list)
    for one in sorted(before.keys() - set(ids.values())):
        free[before[one]].append(one)
    for label, name in [*today.items(), *was.items()]:
        if label not in ids and free[name]:
            ids[label] = free[name].pop(0)
    return ids


def _earlier_names(labels: pd.DataFrame, earlier: EarlierSplit, label_by: str | None) -> dict[int, str]:
    """What the earlier dataset called most of each label's boxes, of those that it had."""
    column = label_column(labels, label_by) if label_by else "class_name"
    if column not in earlier.table:
        return {}
    # A match by box id alone may be chance, in a new project.
    in_place = iou(corners_of(earlier.boxes), corners_of(earlier.table)[earlier.boxes["row"]]) >= MIN_IOU
    rows = earlier.boxes["row"][in_place & earlier.boxes.index.isin(labels.index)]
    pairs = pd.DataFrame({"label": labels["label"].loc[rows.index], "name": np.asarray(earlier.table[column])[rows]})
    commonest = pairs.value_counts().reset_index().drop_duplicates("label")
    return dict(zip(commonest["label"].tolist(), commonest["name"].tolist(), strict=True))
