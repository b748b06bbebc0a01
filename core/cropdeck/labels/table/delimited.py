"""CSV and its relatives: find the header and the separator, or a known form of row, and split the rows into cells."""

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
from cropdeck.errors import CropdeckError
from cropdeck.labels.table import viame
from cropdeck.labels.table.columns import NO_COLUMN, ORDER, meaning, plain, position_of, prefixed
from cropdeck.labels.table.sheet import NUMBER, Cells, Sheet, split_line, to_cells, unnested
from cropdeck.labels.table.tools import ANY_NUMBER, CELLS, ONE_OBJECT, ROW_FORMS, RowForm

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
LINES_SEARCHED = 60
MAX_COLUMNS = 1000  # the most repeats that Arrow's regular expressions take
# Above the first good row, a line with numbers is a damaged row, and any other is a title.
DAMAGED_ROW = rf"^{ANY_NUMBER}$|(?:^| ){ANY_NUMBER}(?: [^ ]+)? {ANY_NUMBER}(?: [^ ]+)? {ANY_NUMBER}(?: |$)"
PIXELS = r"(?:[2-9]|[1-9][0-9]+)(?:[.,][0-9]*)?"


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
    # Columns that are given by position overrule a known tool's.
    by_position = any(position_of(name) is not None or name.startswith("column ") for name in mapping.values())
    if viame.recognises(top) and not by_position:
        return viame.read_rows(lines.to_pylist(), source, place)
    declared = re.fullmatch(r'"?sep=([\t;,| ])"?[;,\s]*', top[0], re.IGNORECASE)
    separators = [declared[1]] if declared else list(SEPARATORS)
    named = _by_names(top, separators, mapping)
    if (dialect := named or _by_numbers(top, separators)) is None or len(dialect.names) > MAX_COLUMNS:
        return None
    if not (named or by_position or (dialect.has_header and all(dialect.names))):
        start = _spaced(pa.array(top), dialect.separator)
        if form := _find_row_form(start, PurePath(source).name, is_whole_video=is_whole_video):
            return _read_known_rows(_spaced(lines, dialect.separator), form, source, place)
    if not (named or must_be_table):
        return None
    sheet = _split_rows(lines, dialect, source, place)
    if is_whole_video and not dialect.has_header and len(sheet.names) == 4:
        _count_rows(sheet, _spaced(lines, dialect.separator))
    return sheet


def _split_rows(lines: Cells, dialect: Dialect, source: str, place: Callable[[int], str]) -> Sheet:
    """Arrow splits the regular lines quickly, and the csv module splits the few others."""
    if dialect.separator == " ":
        lines = pc.replace_substring_regex(pc.utf8_trim_whitespace(lines), r"\s\s+|\t", " ")
    regular = _is_regular(lines, dialect)
    irregular = np.flatnonzero(~regular[dialect.start :]) + dialect.start
    regular[: dialect.start] = False
    at: Ints = np.flatnonzero(regular)
    rows = as_slice(at)  # A slice spares a copy of the whole file.
    columns = _split_regular(lines[rows] if isinstance(rows, slice) else lines.filter(regular), dialect)

    # A spreadsheet may add or drop empty cells at the end of a row.
    width, others = len(dialect.names), _split_irregular(lines, irregular.tolist(), dialect, place)
    needed = max((column + 1 for column, name in enumerate(dialect.names) if name), default=width)
    usable = {
        line: cells + [""] * width for line, cells in others.items() if len(cells) >= needed and not any(cells[width:])
    }
    if usable:
        order = np.argsort(at := np.concatenate([at, list(usable)]), kind="stable")
        added = (pa.array([row[column] or None for row in usable.values()], pa.string()) for column in range(width))
        at, columns = at[order], [pa.concat_arrays(pair).take(order) for pair in zip(columns, added, strict=True)]

    header = f"names on line {dialect.start}" if dialect.has_header else f"no names, data from line {dialect.start + 1}"
    sheet = Sheet(
        source,
        f"a table separated by {SEPARATORS[dialect.separator]}, {header}",
        *unnested([name or f"column {n}" for n, name in enumerate(dialect.names, start=1)], columns),
        place=lambda row: place(at[row]),
    )
    sheet.lines = at
    for line in sorted(others.keys() - usable.keys()):
        sheet.skip_unreadable(
            f"{place(line)}: skipped, because it has {counted(len(others[line]), 'cell')} where the table has {width}. "
            "Check its separators and quotes."
        )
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
            names = split_line(text.lstrip("#% "), separator)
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
            cells = split_line(text, separator)
            if sum(map(_is_number, cells)) < 4:
                continue
            above = split_line(top[line - 1], separator) if line else []
            has_header = len(above) == len(cells) and not any(_is_number(one) or one.lower() == "nan" for one in above)
            return Dialect(separator, above if has_header else [""] * len(cells), line, has_header)
    return None


def _is_number(cell: str) -> bool:
    return len(cell) < 50 and bool(re.fullmatch(NUMBER, cell.replace(",", ".", 1)))


def _is_regular(lines: Cells, dialect: Dialect) -> Mask:
    """Which lines are one whole row, with as many cells as the header."""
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


def _split_irregular(
    lines: Cells, at: list[int], dialect: Dialect, place: Callable[[int], str]
) -> dict[int, list[str]]:
    """The cells of the rows that are too short or too long, or have a quoted line break, by their first line."""
    texts = [text + "\n" for text in lines.take(at).to_pylist()] if at else []
    reader = csv.reader(texts, delimiter=dialect.separator, skipinitialspace=True)
    rows, first = {}, 0
    try:
        for cells in reader:
            last = reader.line_num - 1
            if last > first and (
                at[last] - at[first] != last - first or "".join(texts[first : last + 1]).count('"') % 2
            ):
                raise csv.Error
            rows[at[first]], first = [cell.strip() for cell in cells], last + 1
    except csv.Error:
        raise CropdeckError(f"{place(at[first])} opens a quote that it does not close. Correct the line.") from None
    return {line: cells for line, cells in rows.items() if any(cells) and not cells[0].startswith("#")}


def _find_row_form(lines: Cells, file_name: str, *, is_whole_video: bool) -> RowForm | None:
    """The form that fits most of the lines that have four numbers or more."""
    telling = [
        line for line in lines.to_pylist() if len(line) < 1000 and len(re.findall(r"(?<!\S)-?\.?[0-9]", line)) >= 4
    ]
    best, most = None, len(telling) / 2
    for rows in ROW_FORMS:
        if re.search(rows.file_name, file_name, re.IGNORECASE) and (is_whole_video or rows.tool is not ONE_OBJECT):
            # Only pixels tell four or eight numbers from YOLO's. A row without an object may have NaN or 0.
            fits = pc.match_substring_regex(telling or [""], _pattern(rows, f"(?:{PIXELS}|0)"))
            if (count := pc.sum(fits).as_py()) > most:
                best, most = rows, count
    return best


def _read_known_rows(lines: Cells, form: RowForm, source: str, place: Callable[[int], str]) -> Sheet:
    """Spaced lines as a table whose columns are named after their roles. `place` names a line by its index."""
    found = pc.extract_regex(lines, _pattern(form))
    fits = np.array(found.is_valid(), np.bool_)
    at = np.flatnonzero(fits)
    columns = [cells.cast(pa.string()) for cells in found.take(at).flatten()]
    sheet = Sheet(source, "text", [key.name for key in found.type], columns, place=lambda row: place(at[row]))
    sheet.tool, sheet.lines = form.tool, at
    for line in np.flatnonzero(_are_rows(lines, int(fits.argmax())) & ~fits).tolist():
        sheet.skip_unreadable(f"{place(line)}: skipped, because its cells are unlike the other rows'. Correct it.")
    if form.tool.has_row_a_frame:
        _count_rows(sheet, lines)
    return sheet


def _count_rows(sheet: Sheet, lines: Cells) -> None:
    """Add each row's place among the spaced lines. A row that was skipped still stands for a frame."""
    if not len(sheet.lines):
        return
    first, last = sheet.lines[[0, -1]].tolist()
    are_rows = _are_rows(lines, first)
    sheet.names.append(ORDER)
    sheet.columns.append(to_cells(np.cumsum(are_rows)[sheet.lines] - 1))
    sheet.listed_frames = int(are_rows.sum())
    if empty := int((~are_rows[first:last]).sum()):
        sheet.report.warn(
            "frames",
            f"{sheet.source} has {counted(empty, 'empty line')} between its boxes, not counted as frames. "
            "For a frame without the object, write nan,nan,nan,nan.",
        )


def _are_rows(lines: Cells, first_good: int) -> Mask:
    """Which lines are not empty, comments or titles. A spreadsheet's #N/A is not a comment."""
    are_rows = np.array(pc.match_substring_regex(lines, "^(?:[^#]|#[A-Z/0]+[!?]? -?[0-9])"), np.bool_)
    are_rows[:first_good] &= np.array(pc.match_substring_regex(lines[:first_good], DAMAGED_ROW), np.bool_)
    return are_rows


def _pattern(rows: RowForm, size: str = ANY_NUMBER) -> str:
    """A row's regular expression, with a group for each role."""
    cells = CELLS | {"w": size, "h": size}
    parts = (
        f"(?P<{word}>{cells.get(word, ANY_NUMBER)})" if word.isidentifier() else cells.get(word, ANY_NUMBER)
        for word in rows.cells.split()
    )
    return f"^{' '.join(parts)}{rows.rest}$"


def _spaced(lines: Cells, separator: str) -> Cells:
    """The cells with one space between them, however they were separated and quoted."""
    # VATIC quotes a class and each attribute after it. A semicolon keeps them apart.
    if separator == " ":
        lines = pc.replace_substring_regex(lines, r'(\pL)" "(\pL)', r"\1 ;\2")
    gaps = rf'[\s"{separator}]+'
    return pc.utf8_trim(
        pc.replace_substring_regex(pc.replace_substring(pc.utf8_normalize(lines, "NFKC"), "\u2212", "-"), gaps, " "),
        " ",
    )
