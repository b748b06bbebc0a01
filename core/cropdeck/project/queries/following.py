"""Following as the page does it: watched frame by frame, and to either side of a corrected box at once."""

from cropdeck._util.progress import watching
from cropdeck.analysis.follow.viewer import Viewer
from cropdeck.project.edits.follow import FollowEdits
from cropdeck.project.project import Project
from cropdeck.project.queries.commands import Outcome
from cropdeck.project.queries.overview import revision, state


class _Watched(FollowEdits):
    def run(
        self, box: int, lasts: list[int], model: str | None, viewer: Viewer | None, corrected: int | None
    ) -> dict[str, int] | None:
        with watching(cancel=viewer.gone if viewer else None):
            frames = self._follow(box, lasts, model, viewer, corrected)
        with self._store.reading():
            return {"frame": frames[-1], "track": self._box(box, "track")[1]} if frames else None


def follow(
    project: Project, box: int, lasts: list[int], model: str | None, viewer: Viewer | None, corrected: int | None
) -> Outcome:
    """The result has the track and the last frame that got a box, or is None if none did."""
    edits, before = _Watched(project.store, project.catalog), revision(project)
    return Outcome(edits.run(box, lasts, model, viewer, corrected), edits.notices, before, state(project))
