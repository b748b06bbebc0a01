"""A project's filter: which boxes are shown and exported."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import numpy as np

from cropdeck.boxes.attributes import PREFIX, checked_values, limits_text, parse_limits
from cropdeck.boxes.filter import BoxFilter, ClassChoice
from cropdeck.project.saved.attributes import attribute_named
from cropdeck.project.saved.classes import class_names_of
from cropdeck.project.saved.regions import is_ignored, moved_across, regions_of
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store

T = TypeVar("T")


def saved_filter(store: Store) -> BoxFilter:
    """The filter. The file has its classes by id, so that the filter outlives a rename."""
    with store.reading():
        saved = BoxFilter.restored(store.document("filter", {}))
        if saved.classes is None:
            return saved
        return saved.updated({"classes": saved.class_choice({}).text(class_names_of(store))})


def save_filter(store: Store, changes: Mapping[str, object]) -> None:
    """Change the filter, as one undo step.

    The redo history stays, unless the filter names attributes, which a redo might remove.
    """
    with store.transaction():
        saved = saved_filter(store)
        chosen = saved.updated(changes)
        if chosen.min_confidence != saved.min_confidence:
            chosen.check_confidence(store.columns["confidence"][store.columns["present"]])
        old, new = _as_stored(store, saved), _as_stored(store, chosen)
        with store.step("Change the filter", keep_redo=not new["attributes"]) as step:
            if new != old:
                step.update_document("filter", new)


def _as_stored(store: Store, chosen: BoxFilter) -> dict[str, Any]:
    limits = {
        name: checked_values(name, wanted, list(attribute_named(store, name).values))
        for name, wanted in chosen.attributes or ()
    }
    classes = chosen.class_choice(class_names_of(store)).text({})
    return chosen.plain() | {"classes": classes, "attributes": limits_text(parse_limits(limits))}


def filter_after_attribute_edit(
    store: Store, step: Step, name: str, new_name: str | None, fates: Mapping[str, str | None]
) -> None:
    """Update the filter so that the same boxes pass. `fates` has each value's new name, or None if it is removed."""
    if name in (limits := dict(saved_filter(store).attributes or ())):
        limits[name] = tuple(value and fates[value] for value in limits[name])
        renamed = {new_name if one == name else one: values for one, values in limits.items()}
        renamed.pop(None, None)
        step.update_document("filter", {"attributes": limits_text(parse_limits(renamed))})


def filter_after_merge(store: Store, step: Step, class_id: int, into_id: int) -> None:
    """Update the filter so that visible boxes stay visible, and drop the merged id, which a new class may take."""
    ids, only = choice = saved_filter(store).class_choice(class_names_of(store))
    if (class_id in ids) == only:
        ids = ids | {into_id} if only else ids - {into_id}
    if (merged := ClassChoice(ids - {class_id}, only)) != choice:
        step.update_document("filter", {"classes": merged.text({})})


def cached_with_filter(store: Store, key: Hashable, compute: Callable[[], T]) -> T:
    """As `Store.cached`, for a value that depends on the filter. A limit on size makes it depend on the corners."""
    limits, key = saved_filter(store), (key, moved_across(store))
    return store.cached(key, compute) if limits.min_size is None and limits.max_size is None else compute()


def visible_ids(store: Store, ids: Ids | None = None) -> Ids:
    """Those of `ids` that pass the filter and lie in no ignored region. Without `ids`, of all kept boxes."""
    with store.reading() as columns:
        candidates = columns.find(rejected=False) if ids is None else ids

        def column(name: str) -> Any:
            if name.startswith(PREFIX):
                return attribute_named(store, name.removeprefix(PREFIX)).column(columns, candidates)
            return columns[name][candidates]

        failures = saved_filter(store).failures(column, class_names_of(store))
        if regions_of(store):
            failures["regions"] = is_ignored(store, candidates)
    return candidates[~np.logical_or.reduce(list(failures.values()))] if failures else candidates


def hidden_count(store: Store, ids: Ids, visible: Ids | None = None) -> int:
    """How many of these boxes the filter hides, outside the ignored regions. `visible` is `visible_ids` of them."""
    with store.reading():
        absent = len(ids) - len(visible_ids(store, ids) if visible is None else visible)
        return absent and absent - int(is_ignored(store, ids).sum())
