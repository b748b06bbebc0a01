"""From a source and its labels to a project: a new one, or the one from last time."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from cropdeck.errors import CropdeckError
from cropdeck.project.catalog import Catalog
from cropdeck.project.file import ProjectFile, is_project_file
from cropdeck.project.importing import import_labels, numbering_doubts, renumber
from cropdeck.project.locations import data_folder, default_project_path
from cropdeck.project.open_options import OpenOptions
from cropdeck.project.project import Project
from cropdeck.project.store import Store
from cropdeck.video import open_video

PathLike = str | os.PathLike[str]
WARNING = "Warning: "


def open_project(
    source: PathLike,
    labels: PathLike | None = None,
    *,
    project: PathLike | None = None,
    replace_labels: bool = False,
    allows: Callable[[Path], bool] | None = None,
    **options: object,
) -> Project:
    """Open a video with its labels, or a project file. Opening the same video again resumes its project.

    `project` names the project file; it is `<source>.cropdeck` otherwise. `vid_stride` and `frame_offset` say how
    the labels' numbers map to frames. `replace_labels` lets other labels replace edited boxes, as one undo step.
    """
    request = _Request(source, labels, project, OpenOptions().updated(options), allows)
    if request.project.exists():
        return request.resume(ProjectFile.open(request.project), replace_labels=replace_labels)
    # Built in memory first, so that bad input leaves no file behind.
    with request.start() as draft:
        if request.project.is_relative_to(data_folder().absolute()):
            request.project.parent.mkdir(parents=True, exist_ok=True)
        draft.store.file.save_as_new(request.project)
    store = Store(ProjectFile.open(request.project))
    return Project(store, Catalog(store, request.project.parent), [*draft.notices, f"Edits go to {request.project}"])


def open_for_reading(
    source: PathLike,
    labels: PathLike | None = None,
    *,
    project: PathLike | None = None,
    **options: object,
) -> Project:
    """As `open_project`, but in memory: no project file is made or changed."""
    request = _Request(source, labels, project, OpenOptions().updated(options), None)
    if request.project.exists():
        file = ProjectFile.open(request.project)
        try:
            return request.resume(file.copy_in_memory(), replace_labels=False)
        finally:
            file.close()
    if project is not None and labels is None:
        raise CropdeckError(f"There is no project at {project}. Check the path, or give labels instead.")
    opened = request.start()
    if project is not None:
        opened.notices.append(f"There is no project at {project}, so the labels are used as they are.")
    return opened


def as_warnings(lines: Iterable[str]) -> list[str]:
    """Mark notices as ones that the user should not overlook."""
    return [WARNING + line for line in lines]


class _Request:
    def __init__(
        self,
        source: PathLike,
        labels: PathLike | None,
        project: PathLike | None,
        options: OpenOptions,
        allows: Callable[[Path], bool] | None,
    ) -> None:
        self.source = Path(source).expanduser()
        self.labels = None if labels is None else Path(labels).expanduser()
        self.numbering = options.numbering
        for path in filter(None, (self.source, self.labels)):
            if allows and not allows(path):
                raise CropdeckError(f"{path} is outside the folders that may be used. Add its folder with --folder.")
        self.source_is_project = is_project_file(self.source)
        if self.source_is_project:
            if project is not None and Path(project).expanduser().resolve() != self.source.resolve():
                raise CropdeckError(f"{source} is a project already. Leave out the second one, {project}.")
            project = self.source
        self.project = Path(project or default_project_path(self.source)).expanduser().absolute()

    def start(self) -> Project:
        video = open_video(self.source)
        store = Store(ProjectFile.in_memory())
        opened = Project(store, Catalog(store, self.project.parent), as_warnings(video.warnings))
        self._take_labels(opened, opened.catalog.add(video), replace=False)
        return opened

    def resume(self, file: ProjectFile, *, replace_labels: bool) -> Project:
        store = Store(file)
        opened = Project(store, Catalog(store, self.project.parent), [f"Using the project {self.project}"])
        try:
            video_id = 0 if self.source_is_project else opened.catalog.locate(self.source)
            opened.notices += as_warnings(opened.catalog.video(video_id).warnings)
            self._take_labels(opened, video_id, replace=replace_labels)
        except BaseException:
            file.close()
            raise
        return opened

    def _take_labels(self, opened: Project, video_id: int, *, replace: bool) -> None:
        store = opened.store
        record = self.labels and import_labels(
            store, opened.catalog, video_id, self.labels, self.numbering, replace=replace
        )
        if record:
            opened.notices += [*record.report, *as_warnings(record.warnings)]
        elif self.numbering and renumber(store, video_id, self.numbering):
            opened.notices.append("The boxes were moved to the frames that the new stride and offset give.")
            opened.notices += as_warnings(numbering_doubts(store, opened.catalog, video_id))
