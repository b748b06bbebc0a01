"""JSON and XML as a table, with one row for each box."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from types import UnionType
from typing import Any

import numpy as np

from cropdeck._util.wording import some_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import check_box_count
from cropdeck.labels.matching.names import PICTURE_SUFFIX
from cropdeck.labels.parsing.entries import Record, text_of
from cropdeck.labels.parsing.lenient_json import WRAPPED, is_json, parse_items
from cropdeck.labels.table import documents
from cropdeck.labels.table.columns import KEY, ORDER, POSITION, meaning, prefixed
from cropdeck.labels.table.sheet import Layout, Sheet, to_cells, unnested, valid_text

MAX_KEYS = 1000
CLASS_LISTS = ("detection_categories", "classes", "class_names", "names")


def is_document(text: str) -> bool:
    return is_json(text) or documents.is_voc(text)


class Records:
    """An origin is an item's first record, file, line (0 if alone), and its file's first record."""

    def __init__(self) -> None:
        self.unreadable: list[str] = []
        self._records: list[Record] = []
        self._origins: list[tuple[int, int, int, int]] = []
        self._sources: dict[int, str] = {}
        self._flattener = Flattener()
        self._layout: Layout | None = None
        self._class_names: dict[int, str] = {}
        self._min_confidence: float | None = None
        self._left_out: Counter[str] = Counter()

    def add(self, source: str, text: str, file: int = 0) -> bool:
        """False for a COCO data set, whose boxes mean nothing without its other lists."""
        self._sources[file], first = source, len(self._records)
        check_box_count(source, first)
        if documents.is_voc(text):
            self._layout = documents.VOC
            self._extend(documents.voc_records(source, text), file, 0, first)
            return True
        try:
            items = parse_items(source, text, self.unreadable.append)
            if len(items) == 1 and isinstance(items[0][1], dict) and {"images", "annotations"} <= items[0][1].keys():
                return False
            if ('\\"' in text and re.search(WRAPPED, text)) or '"[]"' in text:
                items = [(line, unwrapped(item)) for line, item in items]
                if len(items) == 1 and text.lstrip().startswith('"') and isinstance(items[0][1], list):
                    items = [(1, item) for item in items[0][1]]  # the whole file was one string
            for position, (line, item) in enumerate(items):
                if item is not None and is_scalar(item):
                    self.unreadable.append(f"{source}:{line}: skipped, because it is not an object. Correct it.")
                self._extend(self._flattened(source, item, position, len(items)), file, line * (len(items) > 1), first)
        except RecursionError:
            raise CropdeckError(f"{source} is nested too deeply to be a table. Write one object a box.") from None
        return True

    def sheet(self, source: str) -> Sheet | None:
        """None if the records have too many different keys to be a table."""
        records, flattener = self._records, self._flattener
        keys = list(dict.fromkeys(chain.from_iterable(records)))
        if len(keys) > MAX_KEYS:
            return None
        origins = np.array(self._origins, np.int64).reshape(-1, 4)
        _, files, lines, firsts = origins.repeat(np.diff(origins[:, 0], append=len(records)), axis=0).T
        sources = self._sources

        def place(row: int) -> str:
            is_alone = ((files == files[row]) & (lines == lines[row])).sum() == 1
            line = f":{lines[row] or 1}" if lines[row] or is_alone else ""
            return f"{sources[files[row]]}{line}" + ("" if is_alone else f", record {row - firsts[row] + 1}")

        columns = [to_cells([record.get(key) for record in records]) for key in keys]
        form = "XML" if self._layout is documents.VOC else "JSON"
        sheet = Sheet(source, form, *unnested(list(map(valid_text, keys)), columns), place)
        sheet.layout, sheet.keys, sheet.class_names = self._layout, flattener.keys, self._class_names
        sheet.files, sheet.listed_frames, sheet.min_confidence = files, flattener.length, self._min_confidence
        for message in self.unreadable:
            sheet.skip_unreadable(message)
        if self._left_out:
            shapes = ", ".join(f"{count:,} {kind}" for kind, count in sorted(self._left_out.items()))
            sheet.report.warn("skipped", f"Left out shapes that have no area: {shapes}.")
        if flattener.siblings:
            fields = some_of(list(map(valid_text, flattener.siblings)))
            sheet.report.warn("repeats", f"Several fields hold boxes: {fields}. The boxes of all were read.")
        return sheet

    def _flattened(self, source: str, item: Any, position: int, count: int) -> Iterable[Record]:
        if isinstance(item, list):
            # One list a frame, as from Ultralytics' summary().
            return self._flattener.records(item, {} if item and is_scalar(item[0]) else {POSITION: position})
        if isinstance(item, dict) and "shapes" in item and documents.is_labelme(item):
            self._layout = documents.LABELME
            return documents.labelme_records(item, self._left_out)
        if isinstance(item, dict) and count == 1:
            self._class_names |= _class_names(item)
            self._min_confidence = documents.typical_threshold(item)
            item = documents.with_sources(item, source)
        return self._flattener.records(item, self._flattener.placed(item, position, count, {}))

    def _extend(self, records: Iterable[Record], file: int, line: int, first: int) -> None:
        self._origins.append((len(self._records), file, line, first))
        self._records.extend(records)


def _class_names(document: Record) -> dict[int, str]:
    """A list of names, or names by number. Beside lists of boxes, a list has each box's class instead."""
    for key in CLASS_LISTS:
        names = document.get(key)
        if isinstance(names, list) and not {"labels", "frames", "images"}.isdisjoint(document):
            names = {str(number): name for number, name in enumerate(names)}
        if isinstance(names, dict):
            numbered = {number: name for number, name in names.items() if re.fullmatch("[0-9]{1,6}", number)}
            return {int(number): name for number, text in numbered.items() if (name := text_of(text).strip())}
    return {}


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
