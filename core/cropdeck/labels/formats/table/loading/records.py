"""JSON, JSON Lines and XML, of one file or many, as one table that knows each record's file and line."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from cropdeck._util.wording import some_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.formats.table.cells import to_cells, unnested, valid_text
from cropdeck.labels.formats.table.columns import POSITION
from cropdeck.labels.formats.table.layouts import documents
from cropdeck.labels.formats.table.loading.nesting import Flattener, is_scalar, unwrapped
from cropdeck.labels.formats.table.sheet import Layout, Sheet
from cropdeck.labels.limits import check_box_count
from cropdeck.labels.parsing.entries import Record, text_of
from cropdeck.labels.parsing.lenient_json import WRAPPED, is_json, parse_items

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
