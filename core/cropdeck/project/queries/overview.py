"""A project as a whole: its revision, its state and its undo history."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from cropdeck.plan.goals import Goal
from cropdeck.plan.settings import ExportSettings
from cropdeck.project.entry import VideoEntry
from cropdeck.project.project import Project
from cropdeck.project.saved.attributes import Attribute, attributes_of
from cropdeck.project.saved.regions import Region, saved_regions
from cropdeck.project.saved.settings import saved_settings
from cropdeck.project.storage import history


class State(NamedTuple):
    """A project at one revision. `undo` and `redo` name what those would do."""

    revision: int
    undo: str | None
    redo: str | None
    settings: ExportSettings
    class_names: dict[int, str]
    videos: Sequence[VideoEntry]
    attributes: dict[str, Attribute]
    goal: Goal | None
    regions: dict[int, Region]


def revision(project: Project) -> int:
    """A number that every change raises, also one by another process."""
    with project.store.reading():
        return project.store.revision


def state(project: Project) -> State:
    """The project as it is now. The page asks after every edit, so nothing here may cost more with more boxes."""
    with project.store.reading():
        undo, redo = project.store.undo_and_redo_labels()
        named = project.class_names, project.catalog.entries(), attributes_of(project.store), project.goal
        settings, regions = saved_settings(project.store), saved_regions(project.store)
        return State(project.store.revision, undo, redo, settings, *named, regions)


def is_cleaned(project: Project) -> bool:
    with project.store.file.transaction(write=False) as connection:
        return history.is_cleaned(connection)


def earlier_steps(project: Project) -> history.Authors:
    with project.store.file.transaction(write=False) as connection:
        return history.earlier_steps(connection)


@contextmanager
def anothers_step(project: Project, *, undo: bool) -> Iterator[tuple[str, str] | None]:
    """The mark and label of what undo or redo would take, if someone else did it. The block holds the project."""
    with project.store.reading():
        with project.store.file.transaction(write=False) as connection:
            step = history.next_if_anothers(connection, undo=undo)
        yield step
