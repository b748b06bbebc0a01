"""A table of any origin as Arrow columns, and its cells as numbers or text."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck._util.spreadsheet import FORMULA
from cropdeck.boxes.attributes import PREFIX
from cropdeck.errors import CropdeckError
from cropdeck.labels.parsing.rows import Rows
from cropdeck.labels.report import ImportReport
from cropdeck.labels.table.tools import Tool

Cells: TypeAlias = Any  # an Arrow array; pyarrow has no type hints

MAX_QUOTE_LENGTH = 40


class Sheet(Rows):
    """`record_paths` lead to the rows in JSON, and `listed_frames` is the length of the list that ORDER counts.

    `lines` and `files` have each row's line index in text, and its file's position among many.
    """

    def __init__(
        self, source: str, form: str, names: list[str], columns: list[Cells], place: Callable[[int], str]
    ) -> None:
        super().__init__(source, len(columns[0]) if columns else 0, place, ImportReport())
        self.format, self.names, self.columns = form, names, columns
        self.tool: Tool | None = None
        self.record_paths: list[str] = []
        self.class_names: dict[int, str] = {}
        self.listed_frames = 0
        self.min_confidence: float | None = None
        self.lines: Ints = np.zeros(0, np.int64)
        self.files: Ints = np.zeros(0, np.int64)

    def cell(self, column: int, row: int) -> str:
        """A cell for a message, as in `x1 is 'abc'`."""
        value = self.columns[column][row].as_py()
        return f"{self.names[column]} is {'empty' if value is None else repr(str(value)[:MAX_QUOTE_LENGTH])}"


NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
MISSING = ["", "-", "--", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "[]", "{}"]
# As pixels, 1,234 could be either a thousand or one. 123,456 could not.
THOUSAND_OR_ONE = r"^-?(?:[1-9]|1[0-9])[.,][0-9]{3}$"
MAX_NESTED_KEYS = 16


class Numbers(NamedTuple):
    """`values` is NaN for an empty or a `bad` cell. A bad cell has something in it other than a finite number."""

    values: Floats
    bad: Mask


class Words(NamedTuple):
    """Each row's index into `distinct`, or -1 where it is empty."""

    codes: Ints
    distinct: list[str]


def to_cells(values: Any) -> Cells:
    """A list or a Series as an Arrow array: of its own type if it has one, and of text if it is mixed."""
    try:
        cells = pa.array(values, from_pandas=True)
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        if all(value is None or isinstance(value, dict) for value in values):  # only the odd field becomes text
            keys = list(dict.fromkeys(key for value in values for key in value or ()))
            if 0 < len(keys) <= MAX_NESTED_KEYS:
                fields = [to_cells([(value or {}).get(key) for value in values]) for key in keys]
                return pa.StructArray.from_arrays(fields, names=list(map(valid_text, keys)))
        return pa.array([None if value is None else valid_text(value) for value in values], pa.string())
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def valid_text(value: object) -> str:
    """Text that UTF-8 can hold. JSON can spell half a surrogate pair, which it cannot."""
    return str(value).encode(errors="replace").decode()


def as_text(cells: Cells) -> Cells:
    try:
        if pa.types.is_nested(cells.type) and not pa.types.is_struct(cells.type):
            return pc.binary_join(pc.cast(cells, pa.list_(pa.string())), ", ")
        return pc.cast(cells, pa.string())
    except pa.ArrowException:
        return pa.array([None if value is None else valid_text(value) for value in cells.to_pylist()], pa.string())


def numbers(cells: Cells, decimal_mark: str = ".") -> Numbers:
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return _finite(pc.cast(cells, pa.float64(), safe=False))
    text = as_text(cells)
    if decimal_mark == ".":
        try:
            pc.cast(text[:100], pa.float64())  # a cast that fails is slow, so try a few first
            return _finite(pc.cast(text, pa.float64()))
        except pa.ArrowInvalid:
            pass
    text = pc.utf8_trim_whitespace(text)
    if decimal_mark == ",":
        text = pc.replace_substring(_ungrouped(text, ".", ","), ",", ".")
    values, bad = _plain_numbers(text)
    if (odd := np.flatnonzero(bad)).size:
        values[odd], bad[odd] = _odd_numbers(text.take(odd), decimal_mark)
    return Numbers(values, bad)


def find_decimal_mark(sheet: Sheet, columns: Iterable[int]) -> str:
    """The mark that most of these columns' fractions have. Refuses where `1,234` is all there is to go by."""
    texts = {at: sheet.columns[at] for at in columns if pa.types.is_string(sheet.columns[at].type)}
    commas = {at: _mask(pc.match_substring(text, ",")) for at, text in texts.items()}
    if not any(rows.any() for rows in commas.values()):
        return "."
    votes = dict.fromkeys(".,", 0)
    for text in texts.values():
        telling = pc.invert(pc.match_substring_regex(text, THOUSAND_OR_ONE))
        for mark in votes:
            votes[mark] += _mask(pc.and_(telling, pc.match_substring_regex(text, rf"\{mark}[0-9]+\s*$"))).sum()
    if votes[","] > votes["."]:
        sheet.report.note("columns", "Numbers: with a decimal comma.")
        return ","
    for at, text in texts.items():
        if not votes["."] and (unclear := commas[at] & _mask(pc.match_substring_regex(text, THOUSAND_OR_ONE))).any():
            row = int(unclear.argmax())
            raise CropdeckError(
                f"{sheet.place(row)}: {sheet.cell(at, row)}, and nothing shows whether its comma marks thousands or "
                "decimals. Save the table with decimal points and without thousands separators."
            )
    return "."


def words(cells: Cells) -> Words:
    """Text without the spaces round it, or the apostrophe that keeps a spreadsheet from running it."""
    encoded = pc.dictionary_encode(as_text(cells))
    index: dict[str, int] = {}
    renumbered = []
    for word in encoded.dictionary.to_pylist():
        word = word.strip().strip("\0")
        if word.startswith("'") and re.match(FORMULA, word[1:]):
            word = word[1:]
        renumbered.append(index.setdefault(unicodedata.normalize("NFC", word), len(index)) if word else -1)
    codes = pc.fill_null(encoded.indices, -1).to_numpy()
    return Words(np.array([*renumbered, -1], np.int64)[codes], list(index))


def sample_cells(cells: Cells) -> Cells:
    """Some filled cells from all over the column, as text."""
    filled = cells.drop_null()
    return pc.utf8_trim_whitespace(as_text(filled.take(np.arange(0, len(filled), len(filled) // 500 + 1))))


def is_mostly_text(cells: Cells) -> bool:
    values, bad = numbers(sample_cells(cells))
    return bool(bad.sum() > np.isfinite(values).sum())


def unnested(names: Sequence[str], columns: Sequence[Cells]) -> tuple[list[str], list[Cells]]:
    """Replace each column of objects, or of their text, by one column a key: `box` becomes `box.x1` and so on."""
    flat: list[tuple[str, Cells]] = []
    for name, cells in zip(names, columns, strict=True):
        if pa.types.is_struct(cells.type):
            keys = [f"{name}.{key.name}" for key in cells.type]
            flat.extend(zip(*unnested(keys, cells.flatten()), strict=True))
            continue
        if pa.types.is_large_string(cells.type) or pa.types.is_dictionary(cells.type):
            cells = as_text(cells)
        start = (
            cells.drop_null()[:20].to_pylist() if pa.types.is_string(cells.type) and not name.startswith(PREFIX) else []
        )
        objects = " ".join(text for text in start if text.lstrip().startswith("{"))
        keys = list(dict.fromkeys(re.findall(r"""["'](\w{1,40})["']\s*:""", objects, re.ASCII)))
        if not 0 < len(keys) <= MAX_NESTED_KEYS:
            flat.append((name, cells))
            continue
        for key in keys:
            found = pc.extract_regex(cells, rf"""["']{key}["']\s*:\s*(?:np\.\w+\()?["']?(?P<value>[^,}})"']*)""")
            # A cell without the key stays whole, to be reported as no number.
            flat.append((f"{name}.{key}", pc.coalesce(found.flatten()[0], cells)))
    return [name for name, _ in flat], [cells for _, cells in flat]


def four_numbers(cells: Cells) -> list[Numbers]:
    """The four columns in cells such as `[10, 20, 50, 60]`."""
    text = as_text(cells)
    bare = pc.replace_substring_regex(text, r"np\.\w+|tensor|array", "")
    gap = r"[\s,;()\[\]']"
    found = pc.extract_regex(bare, f"^{gap}*" + f"{gap}+".join(f"(?P<{part}>{NUMBER})" for part in "abcd") + f"{gap}*$")
    bad = _mask(found.is_null()) & ~_is_missing(text)
    return [Numbers(part.values, part.bad | bad) for part in map(numbers, found.flatten())]


def _plain_numbers(text: Cells) -> Numbers:
    is_plain = pc.match_substring_regex(text, f"^{NUMBER}$")
    values, infinite = _finite(pc.cast(pc.if_else(is_plain, text, None), pa.float64()))
    return Numbers(values, infinite | _mask(pc.invert(is_plain)))


def _odd_numbers(text: Cells, decimal_mark: str) -> Numbers:
    """Read numbers with full-width digits, a typeset minus, an apostrophe, thousands separators or a unit."""
    text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\u2212", "-")
    is_percent = _mask(pc.ends_with(text, "%"))
    bare = pc.replace_substring_regex(text, r"^'|\s*(?:px|%)$", "")
    for separator in " '\u2019" + ("," if decimal_mark == "." else ""):
        bare = _ungrouped(bare, separator, ".")
    values, bad = _plain_numbers(pc.replace_substring(bare, ",", "."))
    return Numbers(np.where(is_percent, values / 100, values), bad & ~_is_missing(text))


def _ungrouped(text: Cells, separator: str, decimal_mark: str) -> Cells:
    grouped = pc.match_substring_regex(
        text, rf"^-?[1-9][0-9]{{0,2}}([{separator}][0-9]{{3}})+(\{decimal_mark}[0-9]*)?$"
    )
    return pc.if_else(grouped, pc.replace_substring(text, separator, ""), text) if _mask(grouped).any() else text


def _is_missing(text: Cells) -> Mask:
    return _mask(pc.is_in(pc.utf8_lower(pc.fill_null(text, "")), pa.array(MISSING)))


def _finite(floats: Cells) -> Numbers:
    values = floats.to_numpy(zero_copy_only=False)
    infinite = np.isinf(values)
    return Numbers(np.where(infinite, np.nan, values), infinite)


def _mask(flags: Cells) -> Mask:
    return np.array(pc.fill_null(flags, False), np.bool_)


def split_line(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return [line]
