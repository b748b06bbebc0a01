"""What one running app holds: the open project, its previews, and the jobs."""

import ctypes
import secrets
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from cropdeck import CropdeckError, Project
from cropdeck._util.access import confined_to
from cropdeck.export.previews import Previews
from cropdeck.plan.settings import ExportSettings
from cropdeck_ui.security.places import Places
from cropdeck_ui.state.jobs import Job, Jobs
from cropdeck_ui.state.spot_check import OpenCheck

T = TypeVar("T")


class OtherProjectError(CropdeckError):
    """A request was meant for a project that is no longer the open one."""

    def __init__(self) -> None:
        super().__init__("A project was opened in the meantime. The page is switching to it.")


class OpenProject:
    """A project with its caches. `key` goes with each request, so that none lands in the wrong project.

    Each opening has its own key: the file at the same path may be an older copy by now, or a new project.
    """

    def __init__(self, project: Project, places: Places, jobs: Jobs) -> None:
        self.project, self.places, self.jobs = project, places, jobs
        self.export: Job | None = None
        self.export_settings: ExportSettings | None = None
        self.export_problem: str | None = None  # The one that the plan shows.
        self.spot_check: OpenCheck | None = None
        self.followed: dict[str, Any] = {}  # The viewer of the last job that followed, by its id.
        self.previews = Previews(project.catalog.video)
        self.key = secrets.token_hex(8)
        self._cache: dict[str, tuple[object, Any]] = {}
        self._cache_locks: dict[str, threading.Lock] = {}

    def cached(self, name: str, key: object, compute: Callable[[], T]) -> T:
        """The value called `name`, computed anew when `key` changes. Callers that overlap share one computation."""
        with self._cache_locks.setdefault(name, threading.Lock()):
            if name not in self._cache or self._cache[name][0] != key:
                self._cache.pop(name, None)
                self._cache[name] = key, compute()
                _return_freed_memory()
            return cast("T", self._cache[name][1])


def _return_freed_memory() -> None:
    """glibc keeps what a thread has freed for that thread, so each of the server's would keep its own peak."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class Workspace:
    def __init__(self, project: Project, places: Places) -> None:
        self.places = places
        self.jobs = Jobs()
        self.current = OpenProject(project, places, self.jobs)
        self._callers_project = project

    @contextmanager
    def working_on(self, key: str) -> Iterator[OpenProject]:
        """The open project, if it is the one that the page shows.

        One that the page opened may read only within the page's folders. The caller of `launch` vouches for theirs.
        """
        if (current := self.current).key != key:
            raise OtherProjectError
        try:
            with confined_to(None if current.project is self._callers_project else self.places.allows_reading):
                yield current
        except CropdeckError as problem:
            if current is self.current:
                raise
            raise OtherProjectError from problem  # It was closed under the request.

    def switch_to(self, project: Project) -> None:
        previous, self.current = self.current, OpenProject(project, self.places, self.jobs)
        self._release(previous)

    def close(self) -> None:
        self.jobs.close()
        self._release(self.current)

    def _release(self, opened: OpenProject) -> None:
        opened.previews.close()
        if opened.project is not self._callers_project:
            opened.project.close()
