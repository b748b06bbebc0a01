"""A table of any origin as Arrow columns."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck.labels.parsing.rows import Rows
from cropdeck.labels.report import ImportReport

Cells: TypeAlias = Any  # an Arrow array; pyarrow has no type hints

MAX_QUOTE_LENGTH = 40


class Layout(NamedTuple):
    """What a tool's documentation says and its files do not.

    `roles` gives each role the columns that may have it, the likelier first, or `-` for none. `is_exact` says that the
    frame numbers are the video's own, whatever the stride. Rows whose role has the value in `not_objects` mark regions
    to ignore. `unknown` has the number that a role holds in place of an empty cell. `unstated_size` names the
    picture that the pixels are of, if that is not the frame. In `flag`, a column, 0 rejects the box. A tool that
    `may_skip_frames` numbers only those that it took, so its times overrule its frame numbers.
    """

    name: str
    roles: Mapping[str, str] = {}
    box_form: str | None = None
    first_frame: int | None = None
    is_exact: bool = False
    has_row_a_frame: bool = False
    has_file_a_frame: bool = False
    not_objects: tuple[str, str] | None = None
    unknown: Mapping[str, float] = {}
    unstated_size: str = ""
    flag: str = ""
    may_skip_frames: bool = False


class Sheet(Rows):
    """`keys` are the JSON keys round the rows, and `listed_frames` is the length of the list that ORDER counts.

    `lines` and `files` have each row's line index in text, and its file's position among many.
    """

    def __init__(
        self, source: str, form: str, names: list[str], columns: list[Cells], place: Callable[[int], str]
    ) -> None:
        super().__init__(source, len(columns[0]) if columns else 0, place, ImportReport())
        self.format, self.names, self.columns = form, names, columns
        self.layout: Layout | None = None
        self.keys: set[str] = set()
        self.class_names: dict[int, str] = {}
        self.listed_frames = 0
        self.min_confidence: float | None = None
        self.lines: Ints = np.zeros(0, np.int64)
        self.files: Ints = np.zeros(0, np.int64)

    def cell(self, column: int, row: int) -> str:
        """`x1 is 'abc'`."""
        value = self.columns[column][row].as_py()
        return f"{self.names[column]} is {'empty' if value is None else repr(str(value)[:MAX_QUOTE_LENGTH])}"
