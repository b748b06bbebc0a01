"""The results of spot checks, latest first.

They are outside the undo history, so a rename cannot rewrite them. Each notes the attributes' slots instead.
"""

from collections.abc import Mapping
from typing import Any

from cropdeck._util.options import Plain
from cropdeck.boxes.attributes import limits_text, parse_limits
from cropdeck.project.saved.attributes import attributes_of
from cropdeck.project.storage.store import Store

SPOT_CHECKS = "spot_checks"
# The project keeps the latest result for each of this many sets of settings.
_RESULTS_KEPT = 8


def slots_of(store: Store) -> dict[str, int]:
    return {name: one.slot for name, one in attributes_of(store).items()}


def with_present_names(store: Store, settings: Mapping[str, Plain], slots: Mapping[str, int]) -> dict[str, Plain]:
    """Settings from when the attributes had these `slots`, with the names that those have now."""
    now = {slot: name for name, slot in slots_of(store).items()}
    names, renamed = {name: now.get(slot, name) for name, slot in slots.items()}, dict(settings)
    if (label := settings.get("label_by")) in names:
        renamed["label_by"] = names[str(label)]
    if limits := parse_limits(settings.get("attributes") or {}):
        renamed["attributes"] = limits_text(tuple((names.get(name, name), values) for name, values in limits))
    return renamed


def saved_spot_checks(store: Store) -> list[dict[str, Any]]:
    """Each as `Result.restored` takes it."""
    with store.reading():
        results = list(map(dict, store.document(SPOT_CHECKS, [])))
        for one in results:
            settings = with_present_names(store, one["population"]["settings"], one.pop("slots"))
            one["population"] = one["population"] | {"settings": settings}
    return results


def save_spot_check(store: Store, result: dict[str, Any], slots: Mapping[str, int]) -> None:
    """Keep a result in place of any earlier one for its settings."""
    with store.step("Save the spot check", undoable=False) as step:
        latest: dict[frozenset[object], object] = {}
        results: list[dict[str, Any]] = [result | {"slots": slots}, *store.document(SPOT_CHECKS, [])]
        for one in results:
            settings = with_present_names(store, one["population"]["settings"], one["slots"])
            latest.setdefault(frozenset(settings.items()), one)
        step.documents[SPOT_CHECKS] = list(latest.values())[:_RESULTS_KEPT]
