"""A look at a few label files, before it is known whose they are: their kind, their columns and their first rows."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.labels.parsing.files import read_head, size_of_file
from cropdeck.labels.table.columns import BOX_NAMES, PLACES, Columns, parse_mapping
from cropdeck.labels.table.delimited import read_delimited
from cropdeck.labels.table.load import ARRAY, load, load_files
from cropdeck.labels.table.records import is_document
from cropdeck.labels.table.roles import find_roles
from cropdeck.labels.table.sheet import Sheet, as_text
from cropdeck.labels.table.unknown import ColumnsError, first_rows, guess_roles, unknown_layout

MAX_FRAME_FILE_BYTES = 32 * 2**20  # LabelMe's files hold their pictures
FILES_STUDIED = 200
ROWS_SHOWN = 4
PLACING_ROLES = ("frame", "order", "time", "time_ms", "image", "video", "file")


class FrameKind(NamedTuple):
    """What a file shows. `is_known` says that its layout is, and `is_drawn` that the layout has a file a frame."""

    has_one_frame: bool
    states_frame: bool = False
    is_known: bool = False
    is_drawn: bool = False


class TableColumns(NamedTuple):
    """`roles` are by position: those that the table is read with or, if it `is_guess`, some to start from."""

    names: list[str]
    rows: list[list[str]]
    roles: dict[int, str]
    is_guess: bool


def is_table(path: Path, *, is_whole_video: bool) -> bool:
    """Whether a text file starts as JSON, with a header, or with rows of a known layout."""
    head = read_head(path)
    return is_document(head) or bool(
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
    is_drawn = sheet.layout is not None and sheet.layout.has_file_a_frame
    if not (shape or is_drawn):
        return None
    placing = [column for role in PLACING_ROLES if (column := roles.find(role)) is not None]
    if sheet.format.startswith(ARRAY):
        placing = [column for column in placing if sheet.names[column] not in PLACES]
    has_one_frame = all(len(pc.unique(as_text(sheet.columns[at]).drop_null())) <= 1 for at in placing)
    states_frame = (frame := roles.find("frame")) is not None and sheet.names[frame] not in PLACES
    return FrameKind(has_one_frame, states_frame, sheet.layout is not None, is_drawn)


def describe_table(paths: Sequence[str], columns: Columns, *, has_frames: bool) -> TableColumns | None:
    """The columns of one table, or of a file a frame. None if there are no rows and columns."""
    mapping = parse_mapping(columns)
    if (sheet := _sample(paths, mapping, has_frames=has_frames)) is None:
        return None
    found, shape = find_roles(sheet, mapping)
    if shape is None:
        roles = guess_roles(sheet, has_frames=has_frames)
    else:
        used = [role for role in found.candidates if role in shape.roles or role not in (*BOX_NAMES, "box", "file")]
        roles = {at: role for role in used if (at := found.find(role)) is not None and sheet.names[at] not in PLACES}
    return TableColumns(sheet.names, first_rows(sheet, ROWS_SHOWN), roles, shape is None)


def layout_error(paths: Sequence[str], problem: str, *, has_frames: bool) -> ColumnsError | None:
    """The problem, with the first row and a --columns to start from. None if there are no rows and columns."""
    sheet = _sample(paths, {}, has_frames=has_frames)
    return unknown_layout(sheet, problem, has_frames=has_frames) if sheet else None


def _sample(paths: Sequence[str], mapping: Mapping[str, str], *, has_frames: bool) -> Sheet | None:
    sheet: Sheet | None
    if has_frames:
        filled = [path for path in paths if size_of_file(Path(path))] or list(paths)
        sheet = load_files(paths[0], filled[:: len(filled) // FILES_STUDIED + 1], mapping, None)
    else:
        sheet = load(Path(paths[0]), mapping, None, any_rows=True)
    return sheet if sheet and sheet.kept.any() else None
