"""From a source and its labels to a project: a new one, or the one from last time."""

import os
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Unpack

from cropdeck._util.access import check_allowed
from cropdeck._util.flags import as_flags
from cropdeck._util.notices import Notice, info
from cropdeck._util.paths import data_folder, printable
from cropdeck._util.progress_bar import progress_bar
from cropdeck._util.wording import counted
from cropdeck.errors import CropdeckError
from cropdeck.project.catalog import Catalog
from cropdeck.project.ingest.add import GivenLabels, PathLike, Sources, add_sources, source_paths
from cropdeck.project.ingest.labels import DifferentLabelsError
from cropdeck.project.ingest.options import OpenOptions
from cropdeck.project.keywords import OpenKeywords
from cropdeck.project.locations import default_project_path, remember_project, sample_folder
from cropdeck.project.project import Project
from cropdeck.project.storage.database import ProjectFile, is_project_file
from cropdeck.project.storage.store import Store


def open_project(
    source: Sources,
    labels: GivenLabels = None,
    *,
    project: PathLike | None = None,
    replace_labels: bool = False,
    **options: Unpack[OpenKeywords],
) -> Project:
    """Create a project, or resume the one that the source has. If this fails, nothing has changed.

    Args:
        source: A video, a folder, a file list or a tar, a list of these, or a project file.
        labels: A file, folder or zip of labels, a DataFrame or an array. Videos pair with them by name.
        project: The project file, if it is not the one beside or in the source.
        replace_labels: Whether other labels may replace edited boxes. That is one undo step.
        **options: How to read the labels and which videos to take, such as `vid_stride` and `min_duration`.
            With `merge_labels=True`, other labels are merged with the boxes as one undo step, and every edit stays.

    Returns:
        The project. Its `notices` say how the source was read, and what needs a look.
    """
    request = _Request(source, labels, project, options, replace_labels=replace_labels)
    path = request.project
    if path.exists():
        opened = request.resume(ProjectFile.open(path))
    else:
        # Built in memory first, so that bad input leaves no file behind.
        with closing(ProjectFile.in_memory()) as draft:
            catalog = Catalog(store := Store(draft), path.parent)
            notices = request.add_to(store, catalog)
            if path.is_relative_to(data_folder().absolute()):
                path.parent.mkdir(parents=True, exist_ok=True)
            draft.save_as_new(path)
        notices.append(info("project_created", printable(f"Edits go to {path}")))
        # The boxes stay in memory. If another project got there first, the store sees that and loads it.
        store.file = ProjectFile.open(path)
        opened = Project(store, catalog, notices)
    names = [entry.name for entry in opened.catalog.present().values()]
    remember_project(path, names[0] if len(names) == 1 else f"{path.parent.name} ({counted(len(names), 'video')})")
    return opened


def open_sample(*, project: PathLike | None = None, **options: Unpack[OpenKeywords]) -> Project:
    """The sample with its labels or, if it was edited with other labels, as it was left."""
    video = sample_folder() / "walkers.mp4"
    try:
        return open_project(video, sample_folder() / "labels", project=project, **options)
    except DifferentLabelsError:
        return open_project(video, project=project, **options)


def open_for_reading(
    source: Sources, labels: GivenLabels = None, *, project: PathLike | None = None, **options: Unpack[OpenKeywords]
) -> Project:
    """As `open_project`, but in memory: no project file is made or changed."""
    request = _Request(source, labels, project, options)
    if request.project.exists():
        with closing(ProjectFile.open(request.project)) as file:
            opened = request.resume(file.copy_in_memory())
    elif project is None:
        opened = request.start()
    elif labels is None:
        raise CropdeckError(f"There is no project at {project}. Check the path, or give labels instead.")
    else:
        text = printable(f"There is no project at {project}, so the labels are used as they are.")
        opened = request.start(info("no_project", text))
    opened.opened_with = request.arguments() or opened.opened_with
    return opened


def open_without_project(source: Sources, labels: GivenLabels, **options: Unpack[OpenKeywords]) -> Project:
    """The labels as they are, in memory. The source's own project plays no part."""
    return _Request(source, labels, None, options).start()


class _Request:
    def __init__(
        self,
        source: Sources,
        labels: GivenLabels,
        project: PathLike | None,
        options: Mapping[str, object],
        *,
        replace_labels: bool = False,
    ) -> None:
        self._options, self._replace = OpenOptions().updated(options), replace_labels
        self._sources, self._labels = source_paths(source), labels
        named = None if project is None else Path(project).expanduser()
        for path in filter(None, [*self._sources, named]):
            check_allowed(path)
        if existing := next(filter(is_project_file, self._sources), None):
            if len(self._sources) > 1:
                raise CropdeckError(f"{existing} is a project. Open it alone, or name it with --project to add to it.")
            if named is not None and named.resolve() != existing.resolve():
                raise CropdeckError(f"{existing} is a project already. Leave out the second one, {project}.")
            named, self._sources = existing, []
        self.project = (named or default_project_path(self._sources)).absolute()
        if self.project.is_symlink():
            check_allowed(self.project)

    def add_to(self, store: Store, catalog: Catalog) -> list[Notice]:
        with progress_bar():
            return add_sources(
                store, catalog, self._sources, self._labels, self._options, replace_labels=self._replace, opening=True
            )

    def start(self, *notices: Notice) -> Project:
        return self._project_in(ProjectFile.in_memory(), *notices)

    def resume(self, file: ProjectFile) -> Project:
        return self._project_in(file, info("project_resumed", printable(f"Using the project {self.project}")))

    def arguments(self) -> list[str]:
        """The command-line arguments that open the same again. There are none for labels in memory."""
        if not isinstance(self._labels, str | os.PathLike | None):
            return []
        flags = {name: value for name, value in self._options.plain().items() if value is not None}
        if self._labels is not None:
            flags["labels"] = str(Path(self._labels).expanduser().absolute())
        if self._sources and self.project.exists():
            flags["project"] = str(self.project)
        return [str(path.absolute()) for path in self._sources or [self.project]] + as_flags(flags)

    def _project_in(self, file: ProjectFile, *notices: Notice) -> Project:
        try:
            catalog = Catalog(store := Store(file), self.project.parent)
            return Project(store, catalog, [*notices, *self.add_to(store, catalog)])
        except BaseException:
            file.close()
            raise
