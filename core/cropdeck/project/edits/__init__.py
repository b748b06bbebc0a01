"""Everything that `project.edit` can do. Each edit is a function whose first argument is an `EditContext`."""

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from cropdeck._util.notices import Notice
from cropdeck.project.catalog import Catalog
from cropdeck.project.edits import (
    attributes,
    boxes,
    classes,
    following,
    frames,
    identities,
    linking,
    motion,
    proposals,
    regions,
    tracks,
)
from cropdeck.project.edits.context import EditContext
from cropdeck.project.storage.store import Store

P = ParamSpec("P")
R = TypeVar("R")


def _method(function: Callable[Concatenate[EditContext, P], R]) -> Callable[Concatenate["Edits", P], R]:
    """An edit as a method of `Edits`, with the function's signature and help text."""

    @functools.wraps(function)
    def method(self: "Edits", /, *arguments: P.args, **keywords: P.kwargs) -> R:
        self.notices, edit = [], EditContext(self._store, self._catalog)
        result = function(edit, *arguments, **keywords)
        self.notices = edit.final_notices()
        return result

    return method


class Edits:
    """Edits of boxes, tracks, classes and attributes. Each call is one undo step.

    A call that raises CropdeckError changes nothing. A box is named by its id, the index of `project.boxes`; a class
    by id or name; and a track by its id within its video. Ranges of frames include both ends.

    Attributes:
        notices: What the last call skipped, replaced or rejected, or why it changed nothing.
    """

    def __init__(self, store: Store, catalog: Catalog) -> None:
        self.notices: list[Notice] = []
        self._store, self._catalog = store, catalog

    draw = _method(boxes.draw)
    move = _method(boxes.move)
    paste = _method(boxes.paste)
    reject = _method(boxes.reject)
    restore = _method(boxes.restore)
    mark_checked = _method(frames.mark_checked)
    add_ignored_region = _method(regions.add_ignored_region)
    remove_ignored_region = _method(regions.remove_ignored_region)
    merge = _method(tracks.merge)
    split = _method(tracks.split)
    swap = _method(tracks.swap)
    set_track = _method(tracks.set_track)
    reject_track = _method(tracks.reject_track)
    restore_track = _method(tracks.restore_track)
    link = _method(linking.link)
    same_object = _method(identities.same_object)
    separate = _method(identities.separate)
    confirm_identity = _method(identities.confirm_identity)
    choose_subject = _method(identities.choose_subject)
    follow = _method(following.follow)
    carry = _method(motion.carry)
    interpolate = _method(motion.interpolate)
    fill_gaps = _method(motion.fill_gaps)
    smooth = _method(motion.smooth)
    relabel = _method(classes.relabel)
    relabel_track = _method(classes.relabel_track)
    use_majority_class = _method(classes.use_majority_class)
    add_class = _method(classes.add_class)
    rename_class = _method(classes.rename_class)
    merge_classes = _method(classes.merge_classes)
    add_attribute = _method(attributes.add_attribute)
    set_attribute = _method(attributes.set_attribute)
    set_track_attribute = _method(attributes.set_track_attribute)
    set_identity_attribute = _method(attributes.set_identity_attribute)
    rename_attribute = _method(attributes.rename_attribute)
    rename_value = _method(attributes.rename_value)
    remove_attribute = _method(attributes.remove_attribute)
    clean_up = _method(proposals.clean_up)
    accept = _method(proposals.accept)
    accept_all = _method(proposals.accept_all)
    dismiss = _method(proposals.dismiss)
