"""Turn videos and a detector's boxes into a dataset of crops.

project = cropdeck.open("clip.mp4", labels="runs/detect/track")
project.export("dataset", size=224)
"""

from typing import TYPE_CHECKING

from cropdeck._util.lazy import lazy_getattr
from cropdeck.errors import CancelledError, CropdeckError

if TYPE_CHECKING:
    from cropdeck._util.notices import Notice
    from cropdeck._util.progress import Progress
    from cropdeck.export.report import ExportReport
    from cropdeck.project import Project
    from cropdeck.project import open_project as open
    from cropdeck.project.output.spot_check import SpotCheck
    from cropdeck.training.loader import Batch, Crops
    from cropdeck.training.triton import triton_inputs

    __version__: str

__all__ = [
    "Batch",
    "CancelledError",
    "CropdeckError",
    "Crops",
    "ExportReport",
    "Notice",
    "Progress",
    "Project",
    "SpotCheck",
    "open",
    "triton_inputs",
]

if not TYPE_CHECKING:
    _load = lazy_getattr(
        __name__,
        {
            "Batch": "cropdeck.training.loader:Batch",
            "Crops": "cropdeck.training.loader:Crops",
            "ExportReport": "cropdeck.export.report:ExportReport",
            "Notice": "cropdeck._util.notices:Notice",
            "Progress": "cropdeck._util.progress:Progress",
            "Project": "cropdeck.project:Project",
            "SpotCheck": "cropdeck.project.output.spot_check:SpotCheck",
            "open": "cropdeck.project:open_project",
            "triton_inputs": "cropdeck.training.triton:triton_inputs",
        },
    )

    def __getattr__(name: str) -> object:
        if name == "__version__":
            from importlib.metadata import version

            return version("cropdeck")
        return _load(name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
