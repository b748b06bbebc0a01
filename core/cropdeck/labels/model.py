"""What a reader is given, and what it gives back."""

from dataclasses import dataclass

import pandas as pd

from cropdeck.labels.numbering import Numbering
from cropdeck.labels.report import ImportReport


@dataclass(frozen=True)
class LabelTarget:
    """The video that the labels are for. `stem` picks its labels out of a folder that serves several videos."""

    width: int
    height: int
    stem: str | None = None
    frame_count: int | None = None
    fps: float | None = None


@dataclass(frozen=True)
class Labels:
    """A box table in frame order, and how it was read.

    The table's extra column `label_frame` is the frame that each box has with stride 1 and offset 0.
    """

    boxes: pd.DataFrame
    class_names: dict[int, str]
    numbering: Numbering
    report: ImportReport
