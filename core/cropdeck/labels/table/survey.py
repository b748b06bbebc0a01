"""Look into a table without reading its boxes: to tell its kind, or to ask the user which column is which."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from cropdeck._util.arrays import Floats
from cropdeck.boxes.table import XYXY
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.labels.parsing.files import read_head, size_of_file
from cropdeck.labels.parsing.rows import is_whole
from cropdeck.labels.table.columns import BOX_NAMES, EXAMPLE, PLACES, Columns, ColumnsError, meaning, parse_mapping
from cropdeck.labels.table.delimited import read_delimited
from cropdeck.labels.table.load import ARRAY, load, load_files
from cropdeck.labels.table.records import is_document
from cropdeck.labels.table.roles import find_roles
from cropdeck.labels.table.sheet import Sheet, as_text, numbers

MAX_FRAME_FILE_BYTES = 32 * 2**20  # LabelMe's files hold their pictures
FILES_STUDIED = 200
ROWS_SHOWN, ROWS_STUDIED = 4, 500
MAX_CELLS_SHOWN, MAX_CELL_LENGTH = 24, 40
PLACING_ROLES = ("frame", "order", "time", "time_ms", "image", "video", "file")


class FrameKind(NamedTuple):
    """`is_known` says that a known tool wrote the file, and `is_drawn` that the tool writes a file for each picture."""

    has_one_frame: bool
    states_frame: bool = False
    is_known: bool = False
    is_drawn: bool = False


class TableColumns(NamedTuple):
    """`roles` are by position. With `is_guess`, they are only a suggestion, and the table cannot be read as it is."""

    names: list[str]
    rows: list[list[str]]
    roles: dict[int, str]
    is_guess: bool


def is_table(path: Path, *, is_whole_video: bool) -> bool:
    """Whether a text file starts as JSON, with a header, or with rows of a known layout."""
    head = read_head(path)
    return is_document(head, path.name) or bool(
        read_delimited(head, str(path), {}, must_be_table=False, place=None if is_whole_video else str)
    )


def frame_kind(path: Path, columns: Columns, box_form: str | None) -> FrameKind | None:
    """None if the file shows no boxes."""
    mapping = parse_mapping(columns)
    if size_of_file(path) > MAX_FRAME_FILE_BYTES:
        return FrameKind(has_one_frame=False)
    try:
        sheet = load_files(str(path), [str(path)], mapping, box_form)
        roles, shape = find_roles(sheet, mapping)
    except CancelledError:
        raise
    except CropdeckError:
        return None  # it is reported if it turns out to be a video's labels
    is_drawn = sheet.tool is not None and sheet.tool.has_file_a_frame
    if not (shape or is_drawn):
        return None
    placing = [column for role in PLACING_ROLES if (column := roles.find(role)) is not None]
    if sheet.format.startswith(ARRAY):
        placing = [column for column in placing if sheet.names[column] not in PLACES]
    has_one_frame = all(len(pc.unique(as_text(sheet.columns[at]).drop_null())) <= 1 for at in placing)
    states_frame = (frame := roles.find("frame")) is not None and sheet.names[frame] not in PLACES
    return FrameKind(has_one_frame, states_frame, sheet.tool is not None, is_drawn)


def describe_table(paths: Sequence[Path], columns: Columns) -> TableColumns | None:
    """The columns of one table, or of a file for each frame. None if there are no rows and columns."""
    mapping, has_frames = parse_mapping(columns), len(paths) > 1
    if (sheet := _sample(paths, mapping, has_frames=has_frames)) is None:
        return None
    found, shape = find_roles(sheet, mapping)
    if shape is None:
        roles = _suggest_roles(sheet, has_frames=has_frames)
    else:
        used = [role for role in found.candidates if role in shape.roles or role not in (*BOX_NAMES, "box", "file")]
        roles = {at: role for role in used if (at := found.find(role)) is not None and sheet.names[at] not in PLACES}
    return TableColumns(sheet.names, first_rows(sheet, ROWS_SHOWN), roles, shape is None)


def layout_error(paths: Sequence[Path], problem: str, *, has_frames: bool) -> ColumnsError | None:
    """The problem, with the first row and a --columns to start from. None if there are no rows and columns."""
    sheet = _sample(paths, {}, has_frames=has_frames)
    return unknown_layout(sheet, problem, has_frames=has_frames) if sheet else None


def _sample(paths: Sequence[Path], mapping: Mapping[str, str], *, has_frames: bool) -> Sheet | None:
    sheet: Sheet | None
    if has_frames:
        filled = [str(path) for path in paths if size_of_file(path)] or [str(paths[0])]
        sheet = load_files(str(paths[0]), filled[:: len(filled) // FILES_STUDIED + 1], mapping, None)
    else:
        sheet = load(paths[0], mapping, None, any_rows=True)
    return sheet if sheet and sheet.kept.any() else None


def unknown_layout(sheet: Sheet, problem: str, *, has_frames: bool) -> ColumnsError:
    """The error that asks which column is which. `has_frames` says that the files' names give the frames."""
    roles = _suggest_roles(sheet, has_frames=has_frames)
    has_box = any(role in BOX_NAMES or role == "box" for role in roles.values())
    start = columns_option(sheet.names, roles)
    start = f'--columns "{start}"' if re.search(r"[^\w,=.-]", start) else f"--columns {start}"
    return ColumnsError(
        f"{problem} Its first row is: {first_row(sheet)}. Say which column is which, by names or by positions from 1. "
        + (f"A guess to start from: {start}" if has_box else f"The form is: {EXAMPLE}")
    )


def first_row(sheet: Sheet) -> str:
    """The first row for a message, with the columns' names if they have any."""
    pairs = [pair for pair in zip(sheet.names, first_rows(sheet, 1)[0], strict=True) if pair[0] not in PLACES]
    cells = [cell if is_headerless(sheet.names) else f"{name[:MAX_CELL_LENGTH]}={cell}" for name, cell in pairs]
    return " | ".join(cells[:MAX_CELLS_SHOWN]) + " | ..." * (len(cells) > MAX_CELLS_SHOWN)


def first_rows(sheet: Sheet, count: int) -> list[list[str]]:
    columns = [as_text(cells[:count]).to_pylist() for cells in sheet.columns]
    return [[(cell or "").strip()[:MAX_CELL_LENGTH] for cell in row] for row in zip(*columns, strict=True)]


def is_headerless(names: Sequence[str]) -> bool:
    return all(name in PLACES or name == f"column {at}" for at, name in enumerate(names, start=1))


def columns_option(names: Sequence[str], roles: Mapping[int, str]) -> str:
    """The value of --columns that gives these columns these roles, and the other columns none."""
    if is_headerless(names):
        given = [at for at in roles if names[at] not in PLACES]
        return ",".join(roles.get(at, "-") for at in range(max(given, default=0) + 1))
    pairs = {
        role: names[at]
        if re.fullmatch(r"[^\W\d][\w. ]*\w|[^\W\d]", names[at]) and names.count(names[at]) == 1
        else f"#{at + 1}"
        for at, role in sorted(roles.items())
    }
    for at, name in enumerate(names):
        if at not in roles and name not in PLACES and (found := meaning(name)):
            pairs.setdefault(found[0], "-")
    return ",".join(f"{role}={name}" for role, name in pairs.items())


def _suggest_roles(sheet: Sheet, *, has_frames: bool) -> dict[int, str]:
    """Roles for the user to correct. Named columns get what their names say, and unnamed ones the usual order."""
    roles: dict[int, str] = {}
    for at, name in enumerate(sheet.names):
        if name not in PLACES and (found := meaning(name)) and found[0] not in roles.values():
            roles[at] = found[0]
    if not is_headerless(sheet.names):
        return roles
    step = len(sheet.kept) // ROWS_STUDIED + 1
    values = {
        at: numbers(cells[::step]).values for at, cells in enumerate(sheet.columns) if sheet.names[at] not in PLACES
    }
    numeric = {at: column for at, column in values.items() if np.isfinite(column).mean() > 0.5}
    roles = _likeliest_box(numeric)
    counts = ["class_id", "track"] if has_frames else ["frame", "track", "class_id"]
    if len(numeric) < len(values):
        counts.remove("class_id")
    for at in sorted(values.keys() - roles.keys()):
        fitting = (
            ["class_name"]
            if at not in numeric
            else counts
            if is_whole(np.nan_to_num(numeric[at])).all()
            else ["confidence"]
        )
        if free := [role for role in fitting if role not in roles.values()]:
            roles[at] = free[0]
    return roles


def _likeliest_box(numeric: Mapping[int, Floats]) -> dict[int, str]:
    """The four neighbouring columns with the largest numbers or, in a table of fractions, the last four of those."""
    medians = {at: float(np.nanmedian(column)) for at, column in numeric.items()}
    runs = [range(at, at + 4) for at in numeric if numeric.keys() >= {at + 1, at + 2, at + 3}]
    if fractions := [run for run in runs if all(0 < medians[at] < 1 for at in run)]:
        return dict(zip(fractions[-1], ("cx", "cy", "w", "h"), strict=True))
    if not runs:
        return {}
    run = max(runs, key=lambda run: min(medians[at] for at in run))
    are_corners = all((numeric[at + 2] > numeric[at]).mean() > 0.95 for at in run[:2])
    return dict(zip(run, XYXY if are_corners else ("x1", "y1", "w", "h"), strict=True))
