"""Label files in and out. Each format is one module that gives or takes the box table."""

from cropdeck.labels.formats import WRITTEN_FORMATS, read_labels, write_labels
from cropdeck.labels.model import LabelImage, Labels, LabelTarget, PairedLabels
from cropdeck.labels.numbering import Numbering
from cropdeck.labels.report import ImportReport

__all__ = [
    "WRITTEN_FORMATS",
    "ImportReport",
    "LabelImage",
    "LabelTarget",
    "Labels",
    "Numbering",
    "PairedLabels",
    "read_labels",
    "write_labels",
]
