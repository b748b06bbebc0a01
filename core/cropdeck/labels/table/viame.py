"""VIAME's and DIVE's CSV: nine fixed cells, then any number of classes with their scores, and then attributes."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from cropdeck.boxes.attributes import PREFIX
from cropdeck.labels.pairing import PICTURE_SUFFIX, VIDEO_SUFFIX
from cropdeck.labels.table.sheet import NUMBER, Sheet, split_line
from cropdeck.labels.table.tools import VIAME

FIXED = ("id", "", "frame", "x1", "y1", "x2", "y2", "confidence", "")
HEADER = re.compile(r"#\s*1: Detection or Track-id", re.IGNORECASE)
STAMP = r"([0-9]{1,4}):([0-9]{2}):([0-9]{2}(?:[.,][0-9]+)?)"
# Without its header, a row is known by its second cell, which is no number, and by a class with a score in tenth place.
ROW = re.compile(rf"[0-9]+,(?!{NUMBER},)[^,]*,[0-9]+(?:,{NUMBER}){{6}},[^\W\d][^,]*,{NUMBER}(?:,|$)")
RATE = re.compile(r'^\W*#\s*meta.*\bfps"?: *([0-9]{1,4}(?:\.[0-9]+)?)', re.IGNORECASE)
ATTRIBUTE = re.compile(r"\((?:trk-)?atr\) +(\S+) +(.+)")
MAX_COLUMNS = 100


def recognises(top: Sequence[str]) -> bool:
    first_row = next((line for line in top if line.strip() and not line.lstrip('" ').startswith("#")), "")
    return any(map(HEADER.search, top)) or bool(ROW.match(first_row.replace(", ", ",")))


def read_rows(lines: Sequence[str], source: str, place: Callable[[int], str]) -> Sheet:
    """`place` names a line by its index."""
    starts = (re.match(r'[\s"]*[0-9]+[ "]*([,;\t|])', line) for line in lines)
    separator = next((found[1] for found in starts if found), ",")
    rate = next((float(found[1]) for found in map(RATE.match, lines[:20]) if found), 0.0)
    rows, at, faults = [], [], []
    for number, line in enumerate(lines):
        cells = split_line(line, separator)
        if not any(cells) or cells[0].startswith("#"):
            continue
        if _is_row(cells):
            rows.append(_row(cells, rate))
            at.append(number)
        elif rows or cells[0].isdigit():  # Anything else above the first row is a title.
            faults.append(f"{place(number)}: skipped, because its cells are not in VIAME's order. Correct it.")
    names = list(dict.fromkeys(name for row in rows for name in row))[:MAX_COLUMNS]
    columns = [pa.array([row.get(name) or None for row in rows], pa.string()) for name in names]
    sheet = Sheet(source, "CSV", names, columns, place=lambda row: place(at[row]))
    sheet.tool, sheet.lines = VIAME, np.array(at, np.int64)
    for fault in faults:
        sheet.skip_unreadable(fault)
    return sheet


def _is_row(cells: list[str]) -> bool:
    """Whether the id, the length and the scores are numbers, which shows that no cell has shifted."""
    if len(cells) < len(FIXED) or not all(cells[2:7]) or cells[8][:1].isalpha():
        return False
    numbers = [cells[0], *(score for _, score in _classes(cells))]
    return all(re.fullmatch(NUMBER, cell.replace(",", ".")) for cell in numbers)


def _classes(cells: list[str]) -> list[tuple[str, str]]:
    """Each name with its score. Whatever starts with a bracket is an attribute, a point or an outline."""
    rest = [cell for cell in cells[len(FIXED) :] if not cell.startswith("(")]
    pairs = zip_longest(rest[::2], rest[1::2], fillvalue="")
    return [(name, score or cells[7]) for name, score in pairs if name and (score or not re.fullmatch(NUMBER, name))]


def _row(cells: list[str], rate: float) -> dict[str, str]:
    row = {name: cell for name, cell in zip(FIXED, cells, strict=False) if name}
    if stamp := re.fullmatch(STAMP, cells[1]):
        row["time"] = str(int(stamp[1]) * 3600 + int(stamp[2]) * 60 + float(stamp[3].replace(",", ".")))
    elif rate:
        with suppress(ValueError):  # The frame's own column reports it.
            row["time"] = str(float(row["frame"]) / rate)
    if PICTURE_SUFFIX.search(cells[1]) or VIDEO_SUFFIX.search(cells[1]):
        row["video" if VIDEO_SUFFIX.search(cells[1]) else "image"] = cells[1]
    if classes := _classes(cells):
        row["class_name"], row["confidence"] = max(classes, key=lambda pair: float(pair[1].replace(",", ".")))
    return row | {PREFIX + found[1]: found[2] for found in map(ATTRIBUTE.fullmatch, cells[len(FIXED) :]) if found}
