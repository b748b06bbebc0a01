"""Rows of a label file: which are in use, why the others were skipped, and text files as rows of numbers."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck._util.notices import info
from cropdeck._util.wording import counted
from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import check_box_count, check_file_size
from cropdeck.labels.parsing.files import read_texts
from cropdeck.labels.report import MAX_SKIPS_LISTED, ImportReport


class NoUsableRowsError(CropdeckError):
    """Every row was skipped, so the layout is probably another."""


class Rows:
    """Rows that are being checked. `kept` marks those still in use, and `place` names a row for the user.

    `unreadable` has a message for each line that never became a row.
    """

    noun = "row"

    def __init__(self, source: str, count: int, place: Callable[[int], str], report: ImportReport) -> None:
        self.source, self.place, self.report = source, place, report
        self.kept: Mask = np.ones(count, np.bool_)
        self.unreadable: list[str] = []
        self.skipped_count = 0
        self._first_skipped: list[tuple[int, str]] = []

    def skip(self, rows: Mask, reason: str | Callable[[int], str]) -> None:
        """Leave out these rows. A row is reported once, with its first reason."""
        newly = np.flatnonzero(rows & self.kept)
        self.kept[newly] = False
        self.skipped_count += len(newly)
        for row in newly[:MAX_SKIPS_LISTED].tolist():
            self._first_skipped.append((row, reason if isinstance(reason, str) else reason(row)))

    def skip_unreadable(self, message: str) -> None:
        self.skipped_count += 1
        if len(self.unreadable) < MAX_SKIPS_LISTED:
            self.unreadable.append(message)

    def skipped(self) -> Iterator[str]:
        yield from self.unreadable
        for row, reason in sorted(self._first_skipped):
            yield self.skip_message(row, reason)

    def skip_message(self, row: int, reason: str) -> str:
        return f"{self.place(row)}: skipped, because {reason}."

    def require_rows(self) -> None:
        if self.kept.any():
            return
        if self.skipped_count:
            count = counted(self.skipped_count, self.noun)
            raise NoUsableRowsError(f"{self.source} has no usable boxes ({count} skipped). {next(self.skipped())}")
        raise CropdeckError(f"{self.source} has no boxes. Leave out the labels to draw boxes yourself.")

    def report_format(self, form: str, columns: str | None) -> None:
        """Open the report with what was read, and close it with what was skipped."""
        skipped = f", {counted(self.skipped_count, self.noun)} skipped" if self.skipped_count else ""
        opening = [info("format", f"Format: {form}{skipped}."), info("columns", f"Columns: {columns}.")]
        self.report.notices[:0] = opening if columns else opening[:1]
        self.report.list_skipped(self.skipped(), self.skipped_count, self.noun)

    def share(self, rows: Mask) -> float:
        """The fraction of the kept rows that `rows` marks."""
        return int(np.count_nonzero(rows & self.kept)) / max(1, int(np.count_nonzero(self.kept)))

    def first(self, rows: Mask) -> int:
        """The first of these rows that is kept."""
        return int((rows & self.kept).argmax())

    def some(self, rows: Mask) -> str:
        """A count for a message, as in `3 rows, first at a.csv:7`."""
        return f"{counted(int((rows & self.kept).sum()), 'row')}, first at {self.place(self.first(rows))}"


def is_whole(values: Floats, lowest: float = -np.inf, highest: float = np.inf) -> Mask:
    return np.asarray((values == np.floor(values)) & (values >= lowest) & (values <= highest))


def plain_number(value: float) -> str:
    """A number for a message, without an exponent."""
    return np.format_float_positional(value, precision=6, trim="-")


FINITE = r"[+-]?(?:[0-9]{1,20}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?"  # always finite
PLAIN_ROW = rf"^{FINITE}(?: +{FINITE})*$"
COMMA_ROW = rf"^{FINITE}(?:, *{FINITE}){{4,}}$"
MAX_QUOTE_LENGTH = 60
ROWS_PER_THREAD = 10_000
_NUMBERS = pa.large_list(pa.float64())


class NumberRows(Rows):
    """The rows of some files, of any length, end to end in `values`. The other arrays have one entry a row.

    A line that is not all numbers is a row of length 0. Only lines that are not plain numbers go through Python.
    """

    def __init__(self, source: Path, paths: list[str], report: ImportReport) -> None:
        texts, failures = _read_all(paths)
        by_file = pc.split_pattern(pa.array(texts, pa.large_string()), "\n")
        file = pc.list_parent_indices(by_file).to_numpy()
        line = np.arange(len(file)) - by_file.offsets.to_numpy()[file] + 1
        text = pc.utf8_trim_whitespace(by_file.flatten())
        filled = pc.invert(_on_threads(lambda rows: pc.match_substring_regex(rows, r"^(#|[,;\s]*$)"), text))
        used = filled.to_numpy(zero_copy_only=False)
        self.text, file, line = text.filter(filled), file[used], line[used]
        super().__init__(str(source), len(file), lambda row: f"{paths[file[row]]}:{line[row]}", report)
        if not len(file):
            cause = [*failures, "Its label files are empty. Leave out the labels to draw boxes yourself."][0]
            raise CropdeckError(f"{source} has no boxes. {cause}")
        report.list_skipped(failures, len(failures), "file")

        cells = _on_threads(lambda rows: pc.ascii_split_whitespace(_as_plain_rows(rows)).cast(_NUMBERS), self.text)
        self.file: Ints = file
        self.length: Ints = pc.list_value_length(cells).fill_null(0).to_numpy().astype(np.int64)
        self.start: Ints = np.cumsum(self.length) - self.length
        self.values: Floats = cells.flatten().to_numpy()

    def column(self, position: int | Ints) -> Floats:
        """Each row's value at a zero-based position, or NaN where the row has none."""
        present = (position >= 0) & (position < self.length)
        if present.all():
            return self.values.take(self.start + position)
        found = np.full(len(self.start), np.nan)
        found[present] = self.values[(self.start + position)[present]]
        return found

    def quote(self, row: int) -> str:
        text: str = self.text[row].as_py()
        return repr(text[:MAX_QUOTE_LENGTH] + "..." * (len(text) > MAX_QUOTE_LENGTH))

    def skip_message(self, row: int, reason: str) -> str:
        return f"{self.place(row)}: skipped {self.quote(row)}: {reason}."

    def skip_malformed(self, shortest: int, form: str) -> None:
        self.skip(self.length == 0, f"it is not all numbers. Write the row as `{form}`")
        self.skip(self.length < shortest, f"it has too few columns. Write the row as `{form}`")


def _on_threads(compute: Callable[[Any], Any], rows: Any) -> Any:
    """Compute slices of an array in parallel. Arrow uses one core for each call, but releases the GIL."""
    if len(rows) <= ROWS_PER_THREAD:
        return compute(rows)
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        parts = (rows.slice(start, ROWS_PER_THREAD) for start in range(0, len(rows), ROWS_PER_THREAD))
        return pa.concat_arrays(list(threads.map(compute, parts)))


def _as_plain_rows(text: Any) -> Any:
    unusual = pc.invert(pc.match_substring_regex(text, PLAIN_ROW))
    if not pc.any(unusual).as_py():
        return text
    unusual = pc.and_not(unusual, pc.match_substring_regex(text, COMMA_ROW))
    rows = text.filter(unusual)
    # A spreadsheet that writes decimal commas may group thousands with points.
    if pc.any(pc.match_substring_regex(rows, r";-?[0-9.]+,[0-9]")).as_py():
        rows = pc.replace_substring_regex(rows, r"(;-?[1-9][0-9]{0,2})\.([0-9]{3})\b", r"\1\2")
    tidied = pa.array([tidy_row(row) for row in rows.to_pylist()], pa.large_string())
    return pc.replace_with_mask(pc.replace_substring(text, ",", " "), unusual, tidied)


def _read_all(paths: list[str]) -> tuple[list[str], list[str]]:
    """Each file's text, and a message for each that cannot be read."""
    texts: list[str] = []
    failures: list[str] = []
    size = lines = 0
    for path, text in zip(paths, read_texts(paths, failures), strict=True):
        texts.append(text)
        size, lines = size + len(text), lines + text.count("\n")
        check_file_size(f"{path}, with the files before it,", size)
        check_box_count(path, lines)
    return texts, failures


def tidy_row(row: str) -> str | None:
    """A row with other separators, quotes or decimal commas as a plain row; None if it is not all numbers."""
    row = unicodedata.normalize("NFKC", row)  # full-width digits, no-break spaces
    row = row.partition("#")[0].replace("\N{MINUS SIGN}", "-").replace('"', "").strip().rstrip(",;\t ")
    if ";" in row:
        cells = re.sub(r"(?<=[0-9]) (?=[0-9]{3}\b)", "", row).split(";")  # without the space in 1 234
    elif "\t" in row and " " not in row:
        cells = row.split("\t")  # an empty cell must not let the later columns slide left
    elif "," in row and (len(row.split()) < 5 or re.search(r",\s", row)):
        cells = row.split(",")
    else:
        cells = row.split()
    cells = [cell.strip().replace(",", ".") for cell in cells]
    return " ".join(cells) if cells and all(re.fullmatch(FINITE, cell) for cell in cells) else None
