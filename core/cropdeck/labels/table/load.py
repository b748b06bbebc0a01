"""Load a table from a file, from a file for each frame, or from a DataFrame or an array."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cropdeck._util.progress import Stage
from cropdeck._util.text import decode
from cropdeck._util.wording import counted
from cropdeck.boxes.forms import FORMS_EXPLAINED
from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import check_box_count, check_file_size
from cropdeck.labels.parsing.files import read_bytes, read_texts
from cropdeck.labels.table.columns import EXAMPLE, POSITION, plain
from cropdeck.labels.table.delimited import read_delimited
from cropdeck.labels.table.records import Records, is_document
from cropdeck.labels.table.sheet import Sheet, as_text, to_cells, unnested, valid_text

TEXT_SUFFIXES = {".csv", ".tsv", ".tab"}
WORKBOOK_SUFFIXES = {".xlsx", ".xls", ".ods"}
ARRAY = "a NumPy array"
BYTES_PER_VALUE = 8
BINARY_SUFFIXES = (".npy", ".parquet")
DOCUMENT_SUFFIXES = (".json", ".xml")
# A first line in which no cell starts with a number.
HEADER = re.compile(r"\s*+((?:(?![\s,;|\"]-?\.?[0-9])[^\n])*+)(?:\n|$)")


def load(
    source: Path | pd.DataFrame | npt.NDArray[Any],
    mapping: Mapping[str, str],
    form: str | None,
    *,
    any_rows: bool = False,
) -> Sheet | None:
    """None if this is no table. With `any_rows`, rows of numbers make one, whatever the file is called."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    if isinstance(source, np.ndarray):
        return _from_array(source, "The array", mapping, form)
    if not source.is_file():
        return None
    with source.open("rb") as file:
        start = file.read(4096)
    if start.startswith(b"PAR1"):
        return _from_parquet(source)
    if start.startswith(b"\x93NUMPY"):
        return _from_array(_read_npy(source), str(source), mapping, form)
    if source.suffix.lower() in WORKBOOK_SUFFIXES and start.startswith((b"PK", b"\xd0\xcf")):
        raise CropdeckError(f"{source} is a workbook. Save its sheet of boxes as CSV, and give that.")
    if start[4:8] == b"ftyp" or start.startswith((b"PK\3\4", b"RIFF", b"\x1aE\xdf\xa3")):
        return None  # a video or an archive, which may be too large to read as text
    return _from_text(source, mapping, any_rows=any_rows)


def _from_text(path: Path, mapping: Mapping[str, str], *, any_rows: bool) -> Sheet | None:
    text = decode(read_bytes(path), str(path))
    if not text.strip():
        raise CropdeckError(f"{path} is empty. Write it again, or leave out the labels to draw boxes yourself.")
    if is_document(text, path.name):
        records = Records()
        return records.sheet(str(path)) if records.add(str(path), text) else None
    must_be_table = bool(mapping) or path.suffix.lower() in TEXT_SUFFIXES
    sheet = read_delimited(text, str(path), mapping, must_be_table=must_be_table or any_rows)
    if sheet is None and must_be_table:
        raise CropdeckError(f"{path} has no line of column names and no row of numbers. Name its columns: {EXAMPLE}.")
    return sheet


def _from_frame(frame: pd.DataFrame) -> Sheet:
    # pd.concat(tables, keys=frames) puts the frame in an outer level without a name.
    levels = [
        (name or "(index)", frame.index.get_level_values(level))
        for level, name in enumerate(frame.index.names)
        if name not in frame.columns and (name is not None or (level == 0 and frame.index.nlevels > 1))
    ]
    named = [*frame.items(), *levels]
    names = [valid_text(".".join(map(str, name)) if isinstance(name, tuple) else name) for name, _ in named]
    return Sheet(
        "The DataFrame",
        "a DataFrame",
        *unnested(names, [to_cells(values) for _, values in named]),
        place=lambda row: f"DataFrame.iloc[{row}]",
    )


def _from_parquet(path: Path) -> Sheet:
    from pyarrow import parquet

    try:
        # Arrow's threads may outlive the read, and abort the process if they hold a Python file as it exits.
        with pa.OSFile(os.fsencode(path)) as file:
            _check_parquet_size(path, file)
            table = parquet.ParquetFile(file).read()
        table.validate(full=True)
        names, columns = unnested(table.column_names, [column.combine_chunks() for column in table.columns])
    except (pa.ArrowException, OSError, ValueError):
        raise CropdeckError(f"{path} is a damaged or unfinished Parquet file. Write it again.") from None
    return Sheet(str(path), "Parquet", names, columns, place=lambda row: f"{path}, row {row + 1}")


def _read_npy(path: Path) -> npt.NDArray[Any]:
    check_file_size(path, path.stat().st_size)
    try:
        # Mapping checks the header's shape against the file's size before any memory is taken.
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        check_box_count(path, len(mapped) if mapped.ndim else 0)
        return np.array(mapped)
    except (ValueError, TypeError, EOFError, OverflowError, SyntaxError, TokenError):
        raise CropdeckError(
            f"{path} is damaged, or holds pickled objects, which are never loaded. "
            "Save an array of numbers: np.save(path, np.asarray(boxes, float))."
        ) from None


def _from_array(array: npt.NDArray[Any], source: str, mapping: Mapping[str, str], form: str | None) -> Sheet:
    if array.ndim != 2 or array.dtype.kind not in "iuf" or not (array.shape[1] == 4 or mapping):
        raise CropdeckError(
            f"{source} has shape {list(array.shape)} and type {array.dtype}. Give numbers of shape [frames, 4], or "
            "one row a box with the columns named in order, as in --columns frame,x1,y1,x2,y2,confidence."
        )
    if not mapping and form is None:
        raise CropdeckError(f"{source} does not say what its four numbers are. Give --box-form: {FORMS_EXPLAINED}.")
    values = np.ma.filled(array.astype(np.float64), np.nan)
    names = [f"column {n}" for n in range(1, array.shape[1] + 1)] if mapping else ["x", "y", "w", "h"]
    columns = [to_cells(column) for column in np.asarray(values).T]
    if array.shape[1] == 4:
        names, columns = [*names, POSITION], [*columns, to_cells(np.arange(len(array)))]
    return Sheet(source, ARRAY, names, columns, place=lambda row: f"{source}[{row}]")


def _check_parquet_size(path: Path, file: pa.NativeFile) -> None:
    """Weigh the file before it is read, because a few kilobytes can unpack to gigabytes."""
    from pyarrow import parquet

    metadata = parquet.read_metadata(file)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    check_box_count(path, sum(group.num_rows for group in groups))
    columns = [metadata.schema.column(number) for number in range(metadata.num_columns)]
    size = sum(
        max(chunk.total_uncompressed_size, chunk.num_values * max(column.length, BYTES_PER_VALUE))
        for number, column in enumerate(columns)
        for chunk in (group.column(number) for group in groups)
    )
    check_file_size(path, size)
    # The footer counts a text once, however many rows repeat it.
    if texts := [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]:
        table = parquet.ParquetFile(file, read_dictionary=texts).read(texts)
        table.validate(full=True)
        check_file_size(path, size + sum(_text_bytes(chunk) for column in table.columns for chunk in column.chunks))


def _text_bytes(array: Any) -> int:
    if pa.types.is_dictionary(array.type):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if hasattr(array, "values") else 0


def load_files(source: str, paths: Sequence[str], mapping: Mapping[str, str], form: str | None) -> Sheet:
    """A file that cannot be read is skipped and reported. The sheet's `files` are positions in `paths`."""
    records = Records()
    sheets: list[Sheet] = []
    skipped = records.unreadable
    if paths[0].lower().endswith(BINARY_SUFFIXES):
        sheets += _each(paths, partial(load, mapping=mapping, form=form), skipped)
    else:
        by_header: dict[str, dict[int, str]] = defaultdict(dict)
        size = 0
        for at, text in enumerate(read_texts(paths, skipped)):
            if not text.strip():
                if paths[at].lower().endswith(DOCUMENT_SUFFIXES):  # Only text is empty for a frame without boxes.
                    skipped.append(f"{paths[at]}: skipped, because it is empty. Write it again.")
            elif is_document(text, paths[at]) or paths[at].lower().endswith(DOCUMENT_SUFFIXES):
                try:
                    records.add(paths[at], text, at)
                except CropdeckError as problem:
                    skipped.append(f"Skipped a file: {problem}")
            else:
                check_file_size(f"{paths[at]}, with the files before it,", size := size + len(text))
                start = HEADER.match(text)
                by_header[start[1] if start else ""][at] = text
        for header, texts in by_header.items():
            if sheet := _joined_text(source, paths, texts, header, mapping):
                sheets.append(sheet)
            elif any(text.strip() != header.strip() for text in texts.values()):
                skipped += [f"{paths[at]}: skipped, because it has no row of numbers." for at in texts]
    if (sheet := records.sheet(source)) is None:
        raise CropdeckError(f"{source} has too many different keys to be a table. Write one object a box.")
    sheet = _stacked([*sheets, sheet])
    sheet.format = f"{sheet.format}, {counted(len(paths), 'file')}, starting with {paths[0]}"
    return sheet


def _each(paths: Sequence[str], read: Callable[[Path], Sheet | None], skipped: list[str]) -> Iterator[Sheet]:
    stage = Stage("Reading label files", len(paths), "file")
    for at, path in enumerate(paths):
        stage.advance()
        try:
            if sheet := read(Path(path)):
                sheet.files = np.full(len(sheet.kept), at)
                yield sheet
        except (CropdeckError, OSError) as problem:
            skipped.append(f"Skipped a file: {problem}")


def _joined_text(
    source: str, paths: Sequence[str], texts: Mapping[int, str], header: str, mapping: Mapping[str, str]
) -> Sheet | None:
    """Join files that have one header, or none. Each row still knows its file and line."""
    files, (first, *others) = np.array(list(texts)), texts.values()
    parts = [first, *(text.replace(header, "", 1) for text in others)]
    starts = np.cumsum([0, *(text.count("\n") + 1 for text in parts)])
    check_box_count(source, int(starts[-1]) - len(parts))

    def place(line: int) -> str:
        at = int(np.searchsorted(starts, line, "right")) - 1
        return f"{paths[files[at]]}:{line - starts[at] + 1}"

    sheet = read_delimited("\n".join(parts), source, mapping, must_be_table=True, place=place)
    if sheet:
        sheet.files = files[np.searchsorted(starts, sheet.lines, "right") - 1]
    return sheet


def _stacked(sheets: list[Sheet]) -> Sheet:
    """Join sheets one below another, matching their columns by name. The longest gives the format."""
    whole = max(sheets, key=lambda sheet: len(sheet.kept))
    filled = [sheet for sheet in sheets if len(sheet.kept)]
    if len(filled) > 1:
        names = {plain(name): name for sheet in filled for name in sheet.names}
        parts = [dict(zip(map(plain, sheet.names), map(as_text, sheet.columns), strict=True)) for sheet in filled]
        empty = [pa.nulls(len(sheet.kept), pa.string()) for sheet in filled]
        columns = [
            pa.concat_arrays([part.get(name, none) for part, none in zip(parts, empty, strict=True)]) for name in names
        ]
        starts = np.cumsum([0, *map(len, empty)])

        def place(row: int) -> str:
            at = int(np.searchsorted(starts, row, "right")) - 1
            return filled[at].place(row - starts[at])

        tool, whole = whole.tool, Sheet(sheets[-1].source, whole.format, list(names.values()), columns, place)
        whole.tool, whole.files = tool, np.concatenate([sheet.files for sheet in filled])
    for sheet in sheets:
        if sheet is not whole:
            whole.unreadable += sheet.unreadable
            whole.skipped_count += sheet.skipped_count
            whole.report.notices += sheet.report.notices
    return whole
