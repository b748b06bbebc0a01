"""Changes by name, for a caller that may be looking at an older revision."""

import inspect
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, NamedTuple

from cropdeck._util.notices import Notice
from cropdeck._util.progress import watching
from cropdeck.analysis.follow.viewer import Viewer
from cropdeck.project.edits import Edits
from cropdeck.project.edits.base import BoxIds, count_boxes
from cropdeck.project.edits.follow import FollowEdits
from cropdeck.project.edits.keyframes import KeyframeEdits
from cropdeck.project.filtering import save_filter
from cropdeck.project.ingest.options import LabelOptions
from cropdeck.project.ingest.stride import renumber
from cropdeck.project.project import Project
from cropdeck.project.queries.overview import State, revision, state
from cropdeck.project.storage.history import Replayed


class Outcome(NamedTuple):
    """What a command returned and had to say, the revision before it, and the state after it."""

    result: Any
    notices: list[Notice]
    before: int
    state: State


class Commands(Edits, KeyframeEdits):
    """The edits, and the other changes that the page makes."""

    def undo(self) -> dict[str, Any] | None:
        return _describe(self._store.undo(seen=self._seen))

    def redo(self) -> dict[str, Any] | None:
        return _describe(self._store.redo(seen=self._seen))

    def filter(self, /, **limits: object) -> None:
        save_filter(self._store, limits)

    def confirm_labels(self, attribute: str | None, labels: list[tuple[int | str, BoxIds]]) -> None:
        """Give each set of boxes its value of an attribute, or its class, in one undo step."""
        ids = self._ids([box for _, boxes in labels for box in self._ids(boxes).tolist()])
        with self._store.transaction(f"Confirm the {attribute or 'class'} of {count_boxes(ids)}"):
            for value, boxes in labels:
                if attribute is None:
                    self.relabel(boxes, value)
                else:
                    self.set_attribute(boxes, attribute, str(value))

    def renumber(self, video: int | None, vid_stride: int | None = None, frame_offset: int | None = None) -> None:
        renumber(self._store, video, LabelOptions(vid_stride=vid_stride, frame_offset=frame_offset).numbering)


COMMANDS = {name: call for name, call in inspect.getmembers(Commands, inspect.isfunction) if not name.startswith("_")}
del COMMANDS["follow"]  # It has a route of its own, which checks the model's path.


def run_command(project: Project, name: str, arguments: Mapping[str, Any], *, seen: int, exclusive: bool) -> Outcome:
    """Call one of `COMMANDS`. It is refused if a box that it would change was written after revision `seen`.

    An `exclusive` command holds the project throughout, so that the outcome shows its change and no other.
    Long work must not, and checks for itself that no edit came between.
    """
    commands = Commands(project.store, project.catalog, seen)
    with project.store.reading() if exclusive else nullcontext():
        before = revision(project)
        result = COMMANDS[name](commands, **arguments)
        return Outcome(result, commands.notices, before, state(project))


def _describe(replayed: Replayed | None) -> dict[str, Any] | None:
    """What was undone or redone and on which frames, so that the page can show it."""
    if replayed is None:
        return None
    if not len(replayed.ids):
        return {"label": replayed.label}
    video = int(replayed.videos[0])
    frames = replayed.frames[replayed.videos == video]
    return {
        "label": replayed.label,
        "box": int(replayed.ids[0]),
        "video": video,
        "frames": [int(frames.min()), int(frames.max())],
    }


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
