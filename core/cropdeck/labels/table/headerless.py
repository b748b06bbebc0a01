"""Layouts of text without a header, which are known by the look of their rows."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cropdeck._util.arrays import Mask
from cropdeck._util.wording import counted
from cropdeck.labels.table.columns import ORDER
from cropdeck.labels.table.sheet import Cells, Layout, Sheet, to_cells

ANY_NUMBER = r"(?:[+-]?[0-9]*[.,]?[0-9]+\.?(?:[eE][+-]?[0-9]+)?|(?i:nan))"
WORD = r"(?:[^0-9 .,;+-][^ ]*|[0-9]+[^0-9 .,+eE-][^ ]*)"
WHOLE = r"-?[0-9]+(?:[.,]0*)?"
# What a cell must look like. Any other is a number, and a role's name makes it a column.
CELLS = {
    "class_name": rf"{WORD}(?: {WORD})*",
    "image": r".+\.(?i:jpe?g|png|bmp|webp|tiff?)",
    "frame": WHOLE,
    "track": WHOLE,
    "rejected": "[01](?:[.,]0*)?",
    "considered": "[01](?:[.,]0*)?",
    "-": "(?:[^ ]*[0-9][^ ]*|(?i:nan))",
    "0": "0(?:[.,]0*)?",
    "-1": "-1(?:[.,]0*)?",
    "0-2": "[012](?:[.,]0*)?",
    "0-1": "[01](?:[.,]0*)?",
}
# Above the first good row, this tells a damaged one from a title.
DAMAGED_ROW = rf"^{ANY_NUMBER}$|(?:^| ){ANY_NUMBER}(?: [^ ]+)? {ANY_NUMBER}(?: [^ ]+)? {ANY_NUMBER}(?: |$)"
PIXELS = r"(?:[2-9]|[1-9][0-9]+)(?:[.,][0-9]*)?"


class RowForm(NamedTuple):
    """`cells` has a word for each cell. `file_name` is what a file must be called, if its rows say too little."""

    layout: Layout
    cells: str
    rest: str = ""
    file_name: str = ""


KITTI_BOX = "x1 y1 x2 y2 - - - - - - -"
KITTI = Layout("KITTI", first_frame=0, not_objects=("class_name", "DontCare"))
DEEPSTREAM = Layout(
    "DeepStream's KITTI",
    unknown={"confidence": -0.1, "track": 2.0**64},
    unstated_size="DeepStream's muxer (nvstreammux)",
)
VISDRONE = Layout("VisDrone", not_objects=("class_id", "0"), flag="considered")
ONE_OBJECT = Layout("one object's box a line", has_row_a_frame=True)

# Of two that fit equally many rows, the first holds.
LAYOUTS = (
    RowForm(DEEPSTREAM, f"class_name track 0 0 0 {KITTI_BOX} confidence", rest=f"(?: {ANY_NUMBER})*"),
    RowForm(DEEPSTREAM, f"class_name 0 0 0 {KITTI_BOX} confidence"),
    RowForm(DEEPSTREAM, f"class_name track 0 0 0 {KITTI_BOX}"),
    RowForm(KITTI, f"class_name - - - {KITTI_BOX}"),
    RowForm(KITTI, f"class_name - - - {KITTI_BOX} confidence"),
    RowForm(KITTI, f"frame track class_name - - - {KITTI_BOX}"),
    RowForm(KITTI, f"frame track class_name - - - {KITTI_BOX} confidence"),
    RowForm(Layout("VATIC", first_frame=0), "track x1 y1 x2 y2 frame rejected 0-1 0-1 class_name", rest="(?: ;.*)?"),
    RowForm(Layout("RetinaNet's CSV"), "image x1 y1 x2 y2 class_name", file_name="_annotations"),
    RowForm(VISDRONE, "x1 y1 w h considered class_id 0-2 0-2"),
    RowForm(VISDRONE, "x1 y1 w h confidence class_id -1 -1"),
    RowForm(ONE_OBJECT, "x1 y1 w h", file_name="ground_?truth"),
    RowForm(ONE_OBJECT, "x1 y1 x2 y2 x3 y3 x4 y4", file_name="ground_?truth"),
    RowForm(ONE_OBJECT, "x y w h"),
)


def find_row_form(lines: Cells, file_name: str, *, is_whole_video: bool) -> RowForm | None:
    """The layout that fits most of these spaced lines. Titles and other lines without numbers have no say."""
    telling = [
        line for line in lines.to_pylist() if len(line) < 1000 and len(re.findall(r"(?<!\S)-?\.?[0-9]", line)) >= 4
    ]
    best, most = None, len(telling) / 2
    for rows in LAYOUTS:
        if re.search(rows.file_name, file_name, re.IGNORECASE) and (is_whole_video or rows.layout is not ONE_OBJECT):
            # Only pixels tell four or eight numbers from YOLO's. A row without an object may have NaN or 0.
            fits = pc.match_substring_regex(telling or [""], pattern(rows, f"(?:{PIXELS}|0)"))
            if (count := pc.sum(fits).as_py()) > most:
                best, most = rows, count
    return best


def read_known_rows(lines: Cells, form: RowForm, source: str, place: Callable[[int], str]) -> Sheet:
    """Spaced lines as a table whose columns are named after their roles. `place` names a line by its index."""
    found = pc.extract_regex(lines, pattern(form))
    fits = np.array(found.is_valid(), np.bool_)
    at = np.flatnonzero(fits)
    columns = [cells.cast(pa.string()) for cells in found.take(at).flatten()]
    sheet = Sheet(source, "text", [key.name for key in found.type], columns, place=lambda row: place(at[row]))
    sheet.layout, sheet.lines = form.layout, at
    for line in np.flatnonzero(_are_rows(lines, int(fits.argmax())) & ~fits).tolist():
        sheet.skip_unreadable(f"{place(line)}: skipped, because its cells are unlike the other rows'. Correct it.")
    if form.layout.has_row_a_frame:
        count_rows(sheet, lines)
    return sheet


def count_rows(sheet: Sheet, lines: Cells) -> None:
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
    """All but empty lines, comments and titles. A spreadsheet's #N/A starts no comment."""
    are_rows = np.array(pc.match_substring_regex(lines, "^(?:[^#`]|#[A-Z/0]+[!?]? -?[0-9])"), np.bool_)
    are_rows[:first_good] &= np.array(pc.match_substring_regex(lines[:first_good], DAMAGED_ROW), np.bool_)
    return are_rows


def pattern(rows: RowForm, size: str = ANY_NUMBER) -> str:
    """A row's regular expression, with a group for each role."""
    cells = CELLS | {"w": size, "h": size}
    parts = (
        f"(?P<{word}>{cells.get(word, ANY_NUMBER)})" if word.isidentifier() else cells.get(word, ANY_NUMBER)
        for word in rows.cells.split()
    )
    return f"^{' '.join(parts)}{rows.rest}$"


def spaced(lines: Cells, separator: str) -> Cells:
    """The cells with one space between them, however they were separated and quoted."""
    # VATIC quotes a class and each attribute after it. A semicolon keeps them apart.
    if separator == " ":
        lines = pc.replace_substring_regex(lines, r'(\pL)" "(\pL)', r"\1 ;\2")
    gaps = rf'[\s"{separator}]+'
    return pc.utf8_trim(
        pc.replace_substring_regex(pc.replace_substring(pc.utf8_normalize(lines, "NFKC"), "\u2212", "-"), gaps, " "),
        " ",
    )
