"""The project: one SQLite file with videos, boxes, settings and the undo history."""

from cropdeck.project.file import is_project_file
from cropdeck.project.open_options import OpenOptions
from cropdeck.project.opening import open_for_reading, open_project
from cropdeck.project.project import Project

__all__ = ["OpenOptions", "Project", "is_project_file", "open_for_reading", "open_project"]
