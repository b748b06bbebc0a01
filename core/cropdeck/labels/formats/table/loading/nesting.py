"""Nested JSON as flat records, one a box, however the boxes are grouped."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from types import UnionType
from typing import Any

from cropdeck.labels.formats.table.columns import KEY, ORDER, meaning, prefixed
from cropdeck.labels.matching.names import PICTURE_SUFFIX
from cropdeck.labels.parsing.entries import Record, text_of

# The keys under which a frame keeps its boxes, and a file its frames.
FRAME_GROUPS = frozenset({"detections", "objects", "predictions", "model_predictions", "results"})
GROUPS = FRAME_GROUPS | {"frames", "tracks", "data", "rows"}
RECORD_ROLES = {"box", "w", "x2", "x1", "frame", "image"}
ITEMS_STUDIED = 50


class Flattener:
    """`keys` are those round the boxes. `siblings` held boxes side by side. `length` is the longest list of frames."""

    def __init__(self) -> None:
        self.keys: set[str] = set()
        self.siblings: dict[str, None] = {}
        self.length = 0

    def records(self, value: Any, outer: Record) -> Iterator[Record]:
        """The innermost records. Each inherits the fields of the objects round it, such as a frame number."""
        if isinstance(value, list):
            if value and _are_scalars(value):
                yield outer | ({"box": value} if outer else {f"column {n}": cell for n, cell in enumerate(value, 1)})
            else:
                for position, item in enumerate(value):
                    yield from self.records(item, self.placed(item, position, len(value), outer))
        elif isinstance(value, dict) and value:
            if _are_scalars(value.values()) or _is_one_box(value):
                yield outer | value
            else:
                yield from self._nested(value, outer)

    def placed(self, item: Any, position: int, count: int, outer: Record) -> Record:
        """`outer`, with the item's place in its list if the item looks like a frame."""
        is_frame = not FRAME_GROUPS.isdisjoint(item) if isinstance(item, dict) else _is_list_of(item, dict)
        if count == 1 or not is_frame:
            return outer
        self.length = max(self.length, count)
        return outer | {ORDER: position}

    def _nested(self, value: Record, outer: Record) -> Iterator[Record]:
        if rows := _turned(value):
            yield from (outer | row for row in rows)
        elif rows := _frames_in_step(value):
            for row in rows:
                yield from self.records(row, outer)
        elif all(
            (group is None or not is_scalar(group)) and re.search(r"^\d+$|[._]\d+$|\.\w{3,4}$", key)
            for key, group in value.items()
        ):
            for key, group in value.items():
                yield from self.records(group, outer | ({"video": outer[KEY]} if KEY in outer else {}) | {KEY: key})
        elif groups := _groups(value):
            self.keys.update(value)
            shared, filled = outer | _shared(value, groups), []
            for key in groups:
                if records := list(self.records(value[key], shared)):
                    filled.append(key)
                    yield from records
            if len(filled) > 1:
                self.siblings |= dict.fromkeys(filled)
        else:
            yield outer | value


def is_scalar(value: Any) -> bool:
    return not isinstance(value, (dict, list))  # a union would be built at each call


def _are_scalars(values: Iterable[Any]) -> bool:
    return {dict, list}.isdisjoint(map(type, values))


def unwrapped(value: Any) -> Any:
    """With JSON in place of the strings that hold it, as `json.dump([result.to_json(), ...])` leaves them."""
    if isinstance(value, str) and re.match(r'\s*(?:\[\s*[{\]]|\{\s*")', value):
        with suppress(ValueError):
            return json.loads(value)
    if isinstance(value, list):
        return list(map(unwrapped, value))
    return {key: unwrapped(one) for key, one in value.items()} if isinstance(value, dict) else value


@lru_cache(maxsize=1024)
def _role(name: str) -> str | None:
    return found[0] if (found := meaning(name) or prefixed(name)) else None


def _is_list_of(value: Any, kind: type | UnionType) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], kind)


def _is_one_box(value: Record) -> bool:
    """The commonest case, told quickly: a field holds a box's numbers, and none is named as a group of boxes."""
    for key, cell in value.items():
        if cell and not is_scalar(cell) and _role(key) == "box":
            first = next(iter(cell))
            is_numbers = (
                not first.isdigit() and is_scalar(cell[first])
                if isinstance(cell, dict)
                else isinstance(first, (int, float))
            )
            return is_numbers and GROUPS.isdisjoint(value)
    return False


def _shared(value: Record, groups: list[str]) -> Record:
    """What the boxes inherit. An outer `id` or `name` is the frame's or the file's, not a track's or a class's."""
    shared = {key: cell for key, cell in value.items() if is_scalar(cell) and key not in ("id", "name", *groups)}
    if PICTURE_SUFFIX.search(text_of(value.get("name"))):
        shared.setdefault("image", value["name"])
    if isinstance(picture := value.get("image"), dict):
        shared |= {f"image.{side}": picture[side] for side in ("width", "height") if side in picture}
    return shared


def _groups(value: Record) -> list[str]:
    """The fields that hold boxes or frames. A box of its own makes the others its parts, unless their names say not."""
    if any(_role(key) == "box" and not _holds_boxes(key, cell) for key, cell in value.items()):
        return [key for key, group in value.items() if key.lower() in GROUPS and group and _holds_boxes(key, group)]
    is_flat_box = any(_role(key) in ("x", "x1", "cx") for key in value)
    return [key for key, group in value.items() if (group or not is_flat_box) and _holds_boxes(key, group)]


def _holds_boxes(key: str, group: Any) -> bool:
    """Whether this field is a list or a map of records with boxes, rather than a part of one record."""
    if isinstance(group, dict):
        if group and all(name.isdigit() for name in group):
            return not _are_scalars(group.values())
        return any(_holds_boxes(name, inner) for name, inner in group.items() if not is_scalar(inner))
    if not isinstance(group, list):
        return False
    if key.lower() in GROUPS and (not group or isinstance(group[0], dict)):
        return True
    return any(map(_is_record, group[:ITEMS_STUDIED] + group[ITEMS_STUDIED::ITEMS_STUDIED]))


def _is_record(item: Any) -> bool:
    if isinstance(item, dict):
        return any(
            _role(key) in RECORD_ROLES or (_is_record(cell) if isinstance(cell, dict) else _holds_boxes(key, cell))
            for key, cell in item.items()
        )
    return _is_list_of(item, dict) and _is_record(item[0])


def _frames_in_step(value: Record) -> list[Record]:
    """One object a frame, from a list of frame numbers beside lists of each frame's results."""
    for name, frames in value.items():
        if _role(name) == "frame" and _is_list_of(frames, int | float | str):
            lists = {key: cell for key, cell in value.items() if isinstance(cell, list) and len(cell) == len(frames)}
            if any(_is_frame(item) for column in lists.values() for item in column):
                return _zipped(value, lists)
    return []


def _is_frame(item: Any) -> bool:
    return bool(_groups(item)) if isinstance(item, dict) else _is_list_of(item, dict)


def _zipped(value: Record, lists: Record) -> list[Record]:
    shared = {key: cell for key, cell in value.items() if is_scalar(cell)}
    return [shared | dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _turned(value: Record) -> list[Record]:
    """The rows of an object that holds columns: pandas' layouts, and lists of boxes beside lists of scores."""
    names, data = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(data, list):
        return [dict(zip(map(str, names), row, strict=False)) for row in data if isinstance(row, list)]
    if all(isinstance(column, dict) and column and next(iter(column)).isdigit() for column in value.values()):
        labels = dict.fromkeys(label for column in value.values() for label in column)
        is_table = len(value) >= 2 and any(map(meaning, value))
        return [{name: column.get(label) for name, column in value.items()} for label in labels] if is_table else []
    for name, column in value.items():
        if not isinstance(column, list) or not column or not (found := meaning(name)):
            continue
        if (found[0] == "box" and isinstance(column[0], list)) or (found[0] in ("x2", "w") and is_scalar(column[0])):
            return _zipped(
                value, {key: cell for key, cell in value.items() if isinstance(cell, list) and len(cell) == len(column)}
            )
    return []
