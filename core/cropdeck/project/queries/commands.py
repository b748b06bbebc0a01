"""The changes that the page makes, by name. Its user may be looking at an older revision."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any, NamedTuple

from cropdeck._util.notices import Notice
from cropdeck._util.progress import watching
from cropdeck.analysis.follow.viewer import Viewer
from cropdeck.project.edits import (
    attributes,
    boxes,
    classes,
    following,
    frames,
    identities,
    keyframes,
    linking,
    motion,
    proposals,
    regions,
    tracks,
)
from cropdeck.project.edits.context import BoxIds, EditContext, count_boxes
from cropdeck.project.ingest.options import LabelOptions
from cropdeck.project.ingest.stride import renumber
from cropdeck.project.project import Project
from cropdeck.project.queries.overview import State, revision, state
from cropdeck.project.saved.filtering import save_filter
from cropdeck.project.saved.opinions import save_descriptions
from cropdeck.project.saved.settings import save_goal
from cropdeck.project.storage.history import Replayed


class Outcome(NamedTuple):
    """What a command returned and had to say, the revision before it, and the state after it."""

    result: Any
    notices: list[Notice]
    before: int
    state: State


def _undo(edit: EditContext) -> dict[str, Any] | None:
    return _replayed_as_json(edit.store.undo(seen=edit.seen))


def _redo(edit: EditContext) -> dict[str, Any] | None:
    return _replayed_as_json(edit.store.redo(seen=edit.seen))


def _filter(edit: EditContext, /, **limits: object) -> None:
    save_filter(edit.store, limits)


def _set_goal(edit: EditContext, name: str | None) -> None:
    save_goal(edit.store, name)


def _confirm_labels(edit: EditContext, attribute: str | None, labels: list[tuple[int | str, BoxIds]]) -> None:
    """Give each set of boxes its value of an attribute, or its class, in one undo step."""
    ids = edit.box_ids([box for _, some in labels for box in edit.box_ids(some).tolist()])
    with edit.store.transaction(f"Confirm the {attribute or 'class'} of {count_boxes(ids)}"):
        for value, some in labels:
            if attribute is None:
                classes.relabel(edit, some, value)
            else:
                attributes.set_attribute(edit, some, attribute, str(value))


def _describe(edit: EditContext, attribute: str | None, descriptions: list[list[Any]] | None) -> None:
    save_descriptions(edit.store, attribute, None if descriptions is None else dict(descriptions))


def _renumber(
    edit: EditContext, video: int | None, vid_stride: int | None = None, frame_offset: int | None = None
) -> None:
    renumber(edit.store, video, LabelOptions(vid_stride=vid_stride, frame_offset=frame_offset).numbering)


# `follow` is not here: it has a route of its own, which checks the model's path.
COMMANDS: dict[str, Callable[..., Any]] = {
    "draw": boxes.draw,
    "move": boxes.move,
    "paste": boxes.paste,
    "reject": keyframes.reject_keyframes,
    "restore": keyframes.restore_keyframes,
    "mark_checked": frames.mark_checked,
    "add_ignored_region": regions.add_ignored_region,
    "remove_ignored_region": regions.remove_ignored_region,
    "merge": tracks.merge,
    "split": tracks.split,
    "swap": tracks.swap,
    "set_track": tracks.set_track,
    "reject_track": tracks.reject_track,
    "restore_track": tracks.restore_track,
    "link": linking.link,
    "same_object": identities.same_object,
    "separate": identities.separate,
    "confirm_identity": identities.confirm_identity,
    "choose_subject": identities.choose_subject,
    "carry": motion.carry,
    "interpolate": motion.interpolate,
    "fill_gaps": motion.fill_gaps,
    "smooth": motion.smooth,
    "relabel": classes.relabel,
    "relabel_track": classes.relabel_track,
    "use_majority_class": classes.use_majority_class,
    "add_class": classes.add_class,
    "rename_class": classes.rename_class,
    "merge_classes": classes.merge_classes,
    "add_attribute": attributes.add_attribute,
    "set_attribute": attributes.set_attribute,
    "set_track_attribute": attributes.set_track_attribute,
    "set_identity_attribute": attributes.set_identity_attribute,
    "rename_attribute": attributes.rename_attribute,
    "rename_value": attributes.rename_value,
    "remove_attribute": attributes.remove_attribute,
    "clean_up": proposals.clean_up,
    "accept": proposals.accept,
    "accept_all": proposals.accept_all,
    "dismiss": proposals.dismiss,
    "draw_keyframe": keyframes.draw_keyframe,
    "move_keyframe": keyframes.move_keyframe,
    "undo": _undo,
    "redo": _redo,
    "filter": _filter,
    "set_goal": _set_goal,
    "confirm_labels": _confirm_labels,
    "describe": _describe,
    "renumber": _renumber,
}


def run_command(project: Project, name: str, arguments: Mapping[str, Any], *, seen: int, exclusive: bool) -> Outcome:
    """Call one of `COMMANDS`. It is refused if a box that it would change was written after revision `seen`.

    An `exclusive` command holds the project throughout, so that the outcome shows its change and no other.
    Long work must not, and checks for itself that no edit came between.
    """
    edit = EditContext(project.store, project.catalog, seen)
    with project.store.reading() if exclusive else nullcontext():
        before = revision(project)
        result = COMMANDS[name](edit, **arguments)
        return Outcome(result, edit.final_notices(), before, state(project))


def follow(
    project: Project, box: int, lasts: list[int], model: str | None, viewer: Viewer | None, corrected: int | None
) -> Outcome:
    """Follow while the page watches. The result has the track and the last frame that got a box, or is None."""
    edit, before = EditContext(project.store, project.catalog), revision(project)
    with watching(cancel=viewer.gone if viewer else None):
        reached = following.follow_to(edit, box, lasts, model, viewer, corrected)
    with project.store.reading():
        result = {"frame": reached[-1], "track": edit.box(box, "track")[1]} if reached else None
    return Outcome(result, edit.final_notices(), before, state(project))


def _replayed_as_json(replayed: Replayed | None) -> dict[str, Any] | None:
    """What was undone or redone and on which frames, so that the page can show it."""
    if replayed is None:
        return None
    if not len(replayed.ids):
        return {"label": replayed.label}
    video = int(replayed.videos[0])
    numbers = replayed.frames[replayed.videos == video]
    return {
        "label": replayed.label,
        "box": int(replayed.ids[0]),
        "video": video,
        "frames": [int(numbers.min()), int(numbers.max())],
    }
