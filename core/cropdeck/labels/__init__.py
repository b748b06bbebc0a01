"""Read and write label files. read.py and write.py are the two entry points."""

from cropdeck.labels.destination import OverwriteError
from cropdeck.labels.numbering import Numbering
from cropdeck.labels.read import describe_columns, read_labels, read_labels_for
from cropdeck.labels.report import ImportReport
from cropdeck.labels.table.columns import ColumnsError
from cropdeck.labels.types import LabelImage, Labels, LabelTarget
from cropdeck.labels.write import WRITTEN_FORMATS, write_labels

__all__ = [
    "WRITTEN_FORMATS",
    "ColumnsError",
    "ImportReport",
    "LabelImage",
    "LabelTarget",
    "Labels",
    "Numbering",
    "OverwriteError",
    "describe_columns",
    "read_labels",
    "read_labels_for",
    "write_labels",
]
