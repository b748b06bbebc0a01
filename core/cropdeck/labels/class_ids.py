"""Give each class one id across label files that number their classes differently, by matching their names."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from cropdeck._util.names import composed
from cropdeck._util.wording import some_of
from cropdeck.boxes.table import NO_CLASS, ClassNames
from cropdeck.labels.types import Labels

_UNNAMED = "id "  # How the origin of a class without a name starts.


class ClassMap:
    """Assigns class ids. A class keeps its id if that is free, and otherwise gets a new one above all the others.

    `origins` remembers where each incoming class went, so that later labels follow a rename or a merge.
    """

    def __init__(
        self, names: ClassNames, origins: Mapping[str, int], taken: Iterable[int], expected: Iterable[int]
    ) -> None:
        self.names, self.origins = dict(names), dict(origins)
        self._taken = {*names, *origins.values(), *taken}
        self._last_id = max([NO_CLASS, *self._taken, *expected])
        self._by_name = {composed(name): class_id for class_id, name in reversed(self.names.items())}

    def named(self, names: ClassNames) -> dict[int, int]:
        """The new id of each named class. Two classes of one name in one file stay apart."""
        seen: Counter[str] = Counter()
        ids = {}
        for class_id, name in sorted((class_id, composed(name)) for class_id, name in names.items()):
            known = None if seen[name] else self._by_name.get(name)
            ids[class_id] = self._assign(f"name {seen[name]} {name}", known, class_id, class_id in self._taken)
            self.names.setdefault(ids[class_id], name)
            seen[name] += 1
        return ids

    def unnamed(self, class_id: int) -> int:
        """The new id of a class without a name, which is never that of a named class."""
        is_other_class = class_id in self.names or class_id in self.origins.values()
        return self._assign(f"{_UNNAMED}{class_id}", None, class_id, is_other_class)

    def keep_unnamed(self, class_id: int) -> None:
        """Let a class without a name keep its id though that is taken, unless it went elsewhere before."""
        self.origins.setdefault(f"{_UNNAMED}{class_id}", class_id)

    def _assign(self, origin: str, known: int | None, wanted: int, is_taken: bool) -> int:
        class_id = self.origins.get(origin, known)
        if class_id is None:
            class_id = self._last_id + 1 if is_taken else wanted
        self.origins[origin], self._last_id = class_id, max(self._last_id, class_id)
        self._taken.add(class_id)
        return class_id


def unnamed_classes(origins: Mapping[str, int]) -> dict[int, int]:
    """From a ClassMap's `origins`, where each class went that came in without a name."""
    return {int(origin.removeprefix(_UNNAMED)): one for origin, one in origins.items() if origin.startswith(_UNNAMED)}


def with_shared_class_ids(all_labels: Sequence[Labels | None]) -> list[Labels | None]:
    """The first labels that name a class fix its id. Later ones are renumbered where they disagree."""
    highest = [max([*one.class_names, *one.boxes["class_id"].unique().tolist(), 0]) for one in all_labels if one]
    classes = ClassMap({}, {}, (), highest)
    return [labels and _renumbered(labels, classes.named(labels.class_names)) for labels in all_labels]


def _renumbered(labels: Labels, ids: dict[int, int]) -> Labels:
    moved = [f"{labels.class_names[old]} from {old} to {new}" for old, new in ids.items() if old != new]
    if not moved:
        return labels
    labels.report.note("classes", f"Classes renumbered to agree with the other labels: {some_of(moved)}.")
    column = labels.boxes["class_id"]
    boxes = labels.boxes.assign(class_id=column.map(ids).fillna(column).astype("int64"))
    return dataclasses.replace(labels, boxes=boxes, class_names={ids[old]: labels.class_names[old] for old in ids})
