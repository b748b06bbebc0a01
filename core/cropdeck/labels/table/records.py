"""JSON and XML as a table, with one row for each box.

Boxes may be nested in lists, in objects, and in maps from a frame number or a file name. Each box inherits the plain
fields of the objects around it, such as a frame number. The keys that lead to a box are its record path.
"""

import re
from collections import Counter
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from cropdeck._util.wording import some_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import check_box_count
from cropdeck.labels.pairing import PICTURE_SUFFIX
from cropdeck.labels.parsing.entries import Record, text_of
from cropdeck.labels.parsing.files import is_json, parse_json, parse_json_values
from cropdeck.labels.table import documents
from cropdeck.labels.table.columns import BOX_NAMES, KEY, ORDER, POSITION, meaning, prefixed
from cropdeck.labels.table.sheet import Sheet, to_cells, unnested, valid_text
from cropdeck.labels.table.tools import VOC

MAX_KEYS = 1000
# An object with one of these keys is a frame, so its place in a list may be its number.
FRAME_KEYS = frozenset({"detections", "objects", "predictions", "model_predictions", "results"})
MAP_KEY = re.compile(r"^\d+$|[._]\d+$|\.\w{3,4}$")
# `json.dump([result.to_json(), ...])` leaves each frame's list in a string.
JSON_IN_STRING = re.compile(r'\s*(?:\[\s*[{\]]|\{\s*")')


def is_document(text: str, name: str) -> bool:
    return is_json(text) or documents.is_voc(text) or name.lower().endswith((".json", ".jsonl", ".ndjson"))


class Records:
    """The records of one file or many. `unreadable` has a message for each part that was skipped."""

    def __init__(self) -> None:
        self.unreadable: list[str] = []
        self._records: list[Record] = []
        self._origins: list[tuple[str, int, int]] = []  # each record's path, file, and line or 0
        self._box_paths: dict[str, None] = {}
        self._sources: dict[int, str] = {}
        self._file = self._line = self._listed_frames = 0
        self._facts = documents.Facts()

    def add(self, source: str, text: str, file: int = 0) -> bool:
        """Add a file's records. Returns False for a COCO dataset, whose boxes mean nothing without its other lists."""
        self._sources[file], self._file, self._line = source, file, 0
        check_box_count(source, len(self._records))
        if documents.is_voc(text):
            self._facts.tool, items = VOC, [(0, one) for one in documents.voc_records(source, text)]
        elif len(items := list(parse_json_values(source, text))) == 1:
            document = self._unwrapped(items[0][1])
            if isinstance(document, dict) and {"images", "annotations"} <= document.keys():
                return False
            document = documents.plain_document(document, source, self._facts)
            items = [(0, item) for item in (document if isinstance(document, list) else [document])]
        try:
            for position, (line, item) in enumerate(items):
                self._line, item = line, self._unwrapped(item)
                if isinstance(item, list):  # a list for each frame, as from Ultralytics' summary(), or a row of numbers
                    self._walk(item, "", {POSITION: position} if _holds_objects(item) else {})
                elif isinstance(item, dict):
                    self._walk(item, "", self._placed(item, position, len(items), {}))
                elif item is not None:
                    self.unreadable.append(f"{source}: item {position + 1} was skipped, because it is not an object.")
        except RecursionError:
            raise CropdeckError(f"{source} is nested too deeply to be a table. Write one object a box.") from None
        return True

    def sheet(self, source: str) -> Sheet | None:
        """The records on the paths that have boxes, or else on the commonest path. None if they have too many keys."""
        paths = [*self._box_paths] or [path for path, _ in Counter(one[0] for one in self._origins).most_common(1)]
        kept = [at for at, origin in enumerate(self._origins) if origin[0] in paths]
        records, origins = [self._records[at] for at in kept], [self._origins[at] for at in kept]
        keys = list(dict.fromkeys(chain.from_iterable(records)))
        if len(keys) > MAX_KEYS:
            return None
        files, sources, facts = np.array([file for _, file, _ in origins], np.int64), self._sources, self._facts

        def place(row: int) -> str:
            _, file, line = origins[row]
            return (
                f"{sources[file]}:{line}" if line else f"{sources[file]}, record {row - files.searchsorted(file) + 1}"
            )

        columns = [to_cells([record.get(key) for record in records]) for key in keys]
        sheet = Sheet(
            source, "XML" if facts.tool is VOC else "JSON", *unnested([*map(valid_text, keys)], columns), place
        )
        sheet.tool, sheet.class_names, sheet.min_confidence = facts.tool, facts.class_names, facts.min_confidence
        sheet.record_paths, sheet.files, sheet.listed_frames = paths, files, self._listed_frames
        for message in self.unreadable:
            sheet.skip_unreadable(message)
        if facts.left_out:
            shapes = ", ".join(f"{count:,} {kind}" for kind, count in sorted(facts.left_out.items()))
            sheet.report.warn("skipped", f"Left out shapes that have no area: {shapes}.")
        if len(paths) > 1:
            fields = some_of([valid_text(path[1:]) or "the top level" for path in paths])
            sheet.report.warn("repeats", f"Several fields hold boxes: {fields}. The boxes of all were read.")
        return sheet

    def _walk(self, value: Any, path: str, outer: Record) -> None:
        """Add the innermost objects under `value`, each with the fields in `outer`."""
        value = self._unwrapped(value)
        if (
            isinstance(value, list)
            and value
            and not any(isinstance(item, dict | list) or _holds_objects(item) for item in value)
        ):
            cells = {"box": value} if outer else {f"column {n}": cell for n, cell in enumerate(value, 1)}
            self._keep(outer | cells, path, is_box=False)
        elif isinstance(value, list):
            for position, item in enumerate(value):
                self._walk(item, path, self._placed(item, position, len(value), outer))
        elif not (isinstance(value, dict) and value):
            return
        elif _is_box(value):
            self._keep(outer | value, path, is_box=True)
        elif rows := _rows_of_columns(value):
            self._walk(rows, path, outer)
        elif _is_map(value):
            for key, group in value.items():
                self._walk(group, path, outer | ({"video": outer[KEY]} if KEY in outer else {}) | {KEY: key})
        elif groups := [key for key, cell in value.items() if _holds_objects(cell)]:
            inherited = outer | _inherited(value, groups)
            for key in groups:
                self._walk(value[key], f"{path}.{key}", inherited)
        else:
            self._keep(outer | value, path, is_box=False)

    def _keep(self, record: Record, path: str, *, is_box: bool) -> None:
        self._records.append(record)
        self._origins.append((path, self._file, self._line))
        if is_box:
            self._box_paths[path] = None

    def _placed(self, item: Any, position: int, count: int, outer: Record) -> Record:
        """`outer`, with the item's place in its list if the item is a frame."""
        if count == 1 or (FRAME_KEYS.isdisjoint(item) if isinstance(item, dict) else not _holds_objects(item)):
            return outer
        self._listed_frames = max(self._listed_frames, count)
        return outer | {ORDER: position}

    def _unwrapped(self, value: Any) -> Any:
        if isinstance(value, str) and JSON_IN_STRING.match(value):
            return parse_json(f"A string in {self._sources[self._file]}", value)
        return value


@lru_cache(maxsize=1024)
def _box_keys(keys: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The keys that name one of a box's numbers, and those that name a whole box."""
    roles = {key: found[0] for key in keys if (found := meaning(key) or prefixed(key))}
    return [key for key in roles if roles[key] in BOX_NAMES], [key for key in roles if roles[key] == "box"]


def _is_box(value: Record) -> bool:
    """Whether an object has a box of its own, and is not a frame with boxes in it."""
    sides, boxes = _box_keys(tuple(value))
    if len(sides) >= 4:
        has_box = not isinstance(value[sides[0]], list | dict)
    else:
        has_box = any(
            value[key] and not _holds_objects(value[key]) and not _is_list_of_lists(value[key]) for key in boxes
        )
    return has_box and (FRAME_KEYS.isdisjoint(value) or not any(_holds_objects(value.get(key)) for key in FRAME_KEYS))


def _is_list_of_lists(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], list)


def _is_map(value: Record) -> bool:
    """Whether an object's keys are frame numbers or file names."""
    return all(
        MAP_KEY.search(key) and (isinstance(cell, dict | list | None) or _holds_objects(cell))
        for key, cell in value.items()
    )


def _holds_objects(value: Any) -> bool:
    """Whether a field has a list or a map of objects in it, at any depth."""
    if isinstance(value, list):
        return any(isinstance(item, dict) or _holds_objects(item) for item in value)
    if isinstance(value, dict):
        return bool(value) and (_is_map(value) or any(map(_holds_objects, value.values())))
    return isinstance(value, str) and bool(JSON_IN_STRING.match(value))


def _inherited(value: Record, groups: list[str]) -> Record:
    """The fields that an object passes to its boxes. Its `id` and `name` are not a track's or a class's."""
    left_out = ("id", "name", *groups)
    fields = {key: cell for key, cell in value.items() if not isinstance(cell, dict | list) and key not in left_out}
    if PICTURE_SUFFIX.search(text_of(value.get("name"))):
        fields.setdefault("image", value["name"])
    if isinstance(picture := value.get("image"), dict):
        fields |= {f"image.{side}": picture[side] for side in ("width", "height") if side in picture}
    return fields


def _rows_of_columns(value: Record) -> list[Record]:
    """The rows of an object that holds columns, as pandas writes them, or as in a list of boxes beside their scores."""
    names, data = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(data, list):
        return [dict(zip(map(str, names), row, strict=False)) for row in data if isinstance(row, list)]
    sides, boxes = _box_keys(tuple(value))
    column = value[sides[0]] if len(sides) >= 4 else value[boxes[0]] if boxes else None
    if (
        isinstance(column, dict)
        and all(map(str.isdigit, column))
        and all(isinstance(one, dict) for one in value.values())
    ):
        return [{name: cells.get(row) for name, cells in value.items()} for row in column]
    if _is_list_of_lists(column) or (isinstance(column, list) and len(sides) >= 4):
        lists = {key: cell for key, cell in value.items() if isinstance(cell, list) and len(cell) == len(column or ())}
        shared = {key: cell for key, cell in value.items() if not isinstance(cell, dict | list)}
        return [shared | dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return []
