"""Write tables as CSV that is safe to open in a spreadsheet."""

from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

ROWS_AT_ONCE = 100_000
# A spreadsheet runs a cell that starts like this. A plain signed number is harmless and stays as it is.
# Apostrophes that the text has itself get one more, so that reading can always take one off.
FORMULA = r"^'*(\s*[=+\-@]|[\t\r])"
SIGNED_NUMBER = r"^[+\-]\d+(\.\d+)?$"


def write_csv(table: pd.DataFrame, file: TextIO | Path, *, header: bool = True) -> None:
    """Write the columns, without the index. Missing values are empty, and floats take their shortest exact form.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. A path is written as UTF-8.
    """
    if isinstance(file, Path):
        with file.open("w", encoding="utf-8", newline="") as opened:
            write_csv(table, opened, header=header)
        return
    if header:
        file.write(",".join(_cells(pd.Series(table.columns.map(str))).to_pylist()) + "\n")
    for start in range(0, len(table), ROWS_AT_ONCE):
        columns = [_cells(column) for _, column in table.iloc[start : start + ROWS_AT_ONCE].items()]
        rows = pc.binary_join_element_wise(*columns, ",", null_handling="replace")
        file.write("\n".join(rows.to_pylist()) + "\n")


def _cells(column: "pd.Series[Any]") -> Any:
    """The column as an Arrow array of finished cells. Arrow formats numbers several times faster than pandas."""
    if pd.api.types.is_numeric_dtype(column):
        return pc.cast(pa.array(column, from_pandas=True), pa.string())
    text = pc.cast(pa.array(column.astype("string"), from_pandas=True), pa.string())
    runs = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, SIGNED_NUMBER))
    text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, r'[",\r\n]'), quoted, text)
