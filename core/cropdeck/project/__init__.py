"""The project: one SQLite file with videos, boxes, settings and the undo history."""

# ruff: noqa: F401
# mypy: implicit-reexport

from typing import TYPE_CHECKING

from cropdeck._util.lazy import lazy_getattr
from cropdeck.project.ingest.options import LabelOptions, OpenOptions

if TYPE_CHECKING:
    from cropdeck.project.ingest.labels import DifferentLabelsError
    from cropdeck.project.locations import recent_projects
    from cropdeck.project.open import open_for_reading, open_project, open_sample, open_without_project
    from cropdeck.project.project import Project
    from cropdeck.project.storage.database import is_project_file
else:
    __getattr__ = lazy_getattr(
        __name__,
        {
            "DifferentLabelsError": "cropdeck.project.ingest.labels:DifferentLabelsError",
            "Project": "cropdeck.project.project:Project",
            "is_project_file": "cropdeck.project.storage.database:is_project_file",
            "open_for_reading": "cropdeck.project.open:open_for_reading",
            "open_project": "cropdeck.project.open:open_project",
            "open_sample": "cropdeck.project.open:open_sample",
            "open_without_project": "cropdeck.project.open:open_without_project",
            "recent_projects": "cropdeck.project.locations:recent_projects",
        },
    )
