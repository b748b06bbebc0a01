"""CSV and its relatives: find the header and the separator, and split the rows without losing their line numbers."""

import csv
import re
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from cropdeck._util.arrays import Ints, Mask, as_slice
from cropdeck._util.wording import counted
from cropdeck.labels.table import viame
from cropdeck.labels.table.columns import NO_COLUMN, meaning, plain, position_of, prefixed
from cropdeck.labels.table.headerless import count_rows, find_row_form, read_known_rows, spaced
from cropdeck.labels.table.sheet import NUMBER, Cells, Sheet, unnested

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
LINES_SEARCHED = 60
MAX_COLUMNS = 1000  # the most repeats that Arrow's regular expressions take
MAX_LINES_PER_ROW = 20


class Dialect(NamedTuple):
    """`start` is the index of the first line of data."""

    separator: str
    names: list[str]
    start: int
    has_header: bool


def read_delimited(
    text: str,
    source: str,
    mapping: Mapping[str, str],
    *,
    must_be_table: bool,
    place: Callable[[int], str] | None = None,
) -> Sheet | None:
    """None if no line names the columns and the rows have no known layout, unless this `must_be_table`.

    Text that was joined from a file a frame comes with `place`, which names a line by its index.
    """
    is_whole_video, place = place is None, place or (lambda line: f"{source}:{line + 1}")
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    top = [line[:20_000] for line in lines[:LINES_SEARCHED].to_pylist()]
    # Positions count the cells as they stand, so they rule a known layout out.
    by_position = any(position_of(name) is not None or name.startswith("column ") for name in mapping.values())
    if viame.recognises(top) and not by_position:
        return viame.read_rows(lines.to_pylist(), source, place)
    declared = re.fullmatch(r'"?sep=([\t;,| ])"?[;,\s]*', top[0], re.IGNORECASE)
    separators = [declared[1]] if declared else list(SEPARATORS)
    named = _by_names(top, separators, mapping)
    if (dialect := named or _by_numbers(top, separators)) is None or len(dialect.names) > MAX_COLUMNS:
        return None
    if not (named or by_position or (dialect.has_header and all(dialect.names))):
        start = spaced(pa.array(top), dialect.separator)
        if form := find_row_form(start, PurePath(source).name, is_whole_video=is_whole_video):
            return read_known_rows(spaced(lines, dialect.separator), form, source, place)
    if not (named or must_be_table):
        return None
    sheet = _split_rows(lines, dialect, source, place)
    if is_whole_video and not dialect.has_header and len(sheet.names) == 4:
        count_rows(sheet, spaced(lines, dialect.separator))
    return sheet


def _split_rows(lines: Cells, dialect: Dialect, source: str, place: Callable[[int], str]) -> Sheet:
    lines = lines[dialect.start :]
    if dialect.separator == " ":
        lines = pc.replace_substring_regex(pc.utf8_trim_whitespace(lines), r"\s\s+|\t", " ")
    regular = _is_regular(lines, dialect)
    mended, faults = _mend(lines, regular, dialect)
    at: Ints = np.flatnonzero(regular)
    # Mostly only the empty last line is left out, and a slice spares a copy of the whole file.
    rows = as_slice(at)
    columns = _split_regular(lines[rows] if isinstance(rows, slice) else lines.filter(regular), dialect)
    if mended:
        at = np.concatenate([at, list(mended)])
        order = np.argsort(at, kind="stable")
        at = at[order]
        columns = [
            pa.concat_arrays([cells, pa.array([row[column] or None for row in mended.values()], pa.string())]).take(
                order
            )
            for column, cells in enumerate(columns)
        ]
    first_line = dialect.start + 1
    header = f"names on line {dialect.start}" if dialect.has_header else f"no names, data from line {first_line}"
    sheet = Sheet(
        source,
        f"a table separated by {SEPARATORS[dialect.separator]}, {header}",
        *unnested([name or f"column {n}" for n, name in enumerate(dialect.names, start=1)], columns),
        place=lambda row: place(at[row] + dialect.start),
    )
    sheet.lines = at + dialect.start
    for line, fault in faults.items():
        sheet.skip_unreadable(f"{place(line + dialect.start)}: skipped, because {fault}.")
    return sheet


def _by_names(top: list[str], separators: list[str], mapping: Mapping[str, str]) -> Dialect | None:
    """The line and separator that give the most names that we know or were given."""
    wanted = {
        plain(spelling)
        for name in mapping.values()
        if name not in NO_COLUMN and position_of(name) is None
        for spelling in (name, name.partition(".")[0])
    } - {""}
    best, most = None, 1
    for line, text in enumerate(top):
        for separator in separators:
            names = _split(text.lstrip("#% "), separator)
            known = len({plain(name) for name in names if meaning(name) or prefixed(name) or plain(name) in wanted})
            if separator == " " and (re.search("[\t;,|]", text.strip()) or any(map(_is_number, names))):
                continue  # the spaces are within names, or this is a line of a log: `frame 1 x 10 y 20`
            if known > most:
                best, most = Dialect(separator, names, line + 1, has_header=True), known
    return best


def _by_numbers(top: list[str], separators: list[str]) -> Dialect | None:
    """The first line with four numbers starts the data. A line as wide just above it holds the names."""
    for line, text in enumerate(top):
        for separator in separators:
            cells = _split(text, separator)
            if sum(map(_is_number, cells)) < 4:
                continue
            above = _split(top[line - 1], separator) if line else []
            has_header = len(above) == len(cells) and not any(_is_number(one) or one.lower() == "nan" for one in above)
            return Dialect(separator, above if has_header else [""] * len(cells), line, has_header)
    return None


def _is_number(cell: str) -> bool:
    return len(cell) < 50 and bool(re.fullmatch(NUMBER, cell.replace(",", ".", 1)))


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return [line]


def _is_regular(lines: Cells, dialect: Dialect) -> Mask:
    """Which lines are one whole row. Only these go to Arrow's parser, where a stray quote would swallow others."""
    separator, gaps = dialect.separator, len(dialect.names) - 1
    cell = f'(?:"(?:[^"]|"")*"|[^"{separator}]*)'
    return np.array(pc.match_substring_regex(lines, f"^{cell}(?:[{separator}]{cell}){{{gaps}}}$"), np.bool_)


def _split_regular(lines: Cells, dialect: Dialect) -> list[Cells]:
    names = [str(column) for column in range(len(dialect.names))]
    if not len(lines):
        return [pa.array([], pa.string()) for _ in names]
    whole = pa.LargeListArray.from_arrays([0, len(lines)], lines)
    data = pc.binary_join(whole, pa.scalar("\n", pa.large_string()))[0].as_buffer()
    block_size = max(1 << 24, 2 * pc.max(pc.binary_length(lines)).as_py())
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=block_size),
        arrow_csv.ParseOptions(delimiter=dialect.separator),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    )
    return [column.combine_chunks() for column in table.columns]


def _mend(lines: Cells, regular: Mask, dialect: Dialect) -> tuple[dict[int, list[str]], dict[int, str]]:
    """The rows in the other lines, and what is wrong with those that hold none. Both are by line index."""
    width = len(dialect.names)
    needed = max((column + 1 for column, name in enumerate(dialect.names) if name), default=width)
    others = dict(zip(np.flatnonzero(~regular).tolist(), lines.filter(~regular).to_pylist(), strict=True))
    rows, faults = {}, {}
    done = -1
    for line, text in others.items():
        if line <= done or text.startswith(("```", "#")):
            continue
        cells = _split(text, dialect.separator)
        if text.count('"') % 2:
            for last in range(line + 1, line + MAX_LINES_PER_ROW):
                if last not in others:
                    break
                text += "\n" + others[last]
                if text.count('"') % 2 == 0:
                    if len(joined := _split(text, dialect.separator)) == width:
                        cells, done = joined, last
                    break
        if len(cells) >= needed and not any(cells[width:]):
            rows[line] = cells + [""] * (width - len(cells))
        elif any(cells):
            faults[line] = (
                f"it has {counted(len(cells), 'cell')} where the table has {width}. Check its separators and quotes"
            )
    return rows, faults
