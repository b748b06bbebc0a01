"""Cropdeck's own CSV: one row a box, in pixels."""

from pathlib import Path
from typing import TextIO

import pandas as pd

from cropdeck.boxes import DISPLAY_COLUMNS, XYXY, ClassNames, for_display
from cropdeck.spreadsheet import write_csv

PIXEL_DECIMALS = 4


def write(boxes: pd.DataFrame, class_names: ClassNames, out: TextIO | Path) -> None:
    """Write DISPLAY_COLUMNS, with unknown values empty."""
    table = for_display(boxes, class_names)[DISPLAY_COLUMNS]
    corners = {name: table[name].round(PIXEL_DECIMALS) + 0.0 for name in XYXY}  # adding zero turns -0 into 0
    write_csv(table.assign(**corners), out)
