"""Write a dataset of crops: plan it, split it into independent tasks, run them, then write the manifest."""

from cropdeck.export.archive import zip_chunks
from cropdeck.export.box_filter import BoxFilter
from cropdeck.export.dataset import export_dataset
from cropdeck.export.details import VideoDetails
from cropdeck.export.preview import ExportPreview, preview_export
from cropdeck.export.report import ExportReport, Progress
from cropdeck.export.settings import ExportSettings

__all__ = [
    "BoxFilter",
    "ExportPreview",
    "ExportReport",
    "ExportSettings",
    "Progress",
    "VideoDetails",
    "export_dataset",
    "preview_export",
    "zip_chunks",
]
