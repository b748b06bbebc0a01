"""Edits of the boxes' classes, and of the list of classes.

No edit renumbers the other classes, so that label files and trained models still agree with the project.
"""

from cropdeck._util.names import composed, is_name
from cropdeck.boxes.table import NO_CLASS, class_label, classes_called
from cropdeck.errors import CropdeckError
from cropdeck.project.edits.context import BoxIds, EditContext, boxes_in_range, count_boxes, describe_range
from cropdeck.project.ingest.labels import follow_merge
from cropdeck.project.saved.checked import marks_after_merge
from cropdeck.project.saved.classes import (
    MERGED,
    all_classes,
    class_names_of,
    resolve_class,
    set_class_names,
    taken_class_ids,
)
from cropdeck.project.saved.filtering import filter_after_merge
from cropdeck.project.saved.opinions import opinions_after_edit
from cropdeck.project.storage.decisions import Decided
from cropdeck.tracks.ops import majority_classes


def add_class(edit: EditContext, name: str) -> int:
    """Add a class.

    Args:
        name: A name that no other class has.

    Returns:
        Its id, the next after the highest that a class has had.
    """
    with edit.step("Add a class") as step:
        class_id = max(taken_class_ids(edit.store), default=NO_CLASS) + 1
        name = _free_name(edit, name, class_id)
        step.label = f"Add class {name}"
        set_class_names(step, {**class_names_of(edit.store), class_id: name})
    return class_id


def rename_class(edit: EditContext, label: int | str, name: str) -> None:
    """Give a class another name.

    Args:
        label: The class. For -1, the unlabelled boxes get a new class of that name.
        name: A name that no other class has.
    """
    with edit.store.reading():
        is_unlabelled = _existing_class(edit, label)[0] == NO_CLASS
    if is_unlabelled:
        with edit.store.transaction(f"Name the unlabelled boxes {str(name).strip()}"):
            merge_classes(edit, NO_CLASS, add_class(edit, name))
        return
    with edit.step("Rename a class", "Nothing changed: that is its name already.") as step:
        class_id, old_name = _existing_class(edit, label)
        name = _free_name(edit, name, class_id)
        step.label = f"Rename class {old_name} to {name}"
        set_class_names(step, {**class_names_of(edit.store), class_id: name})


def merge_classes(edit: EditContext, label: int | str, into: int | str) -> None:
    """Move every box of one class to another, and drop the first class.

    Args:
        label: The class that goes.
        into: The class that takes its boxes.
    """
    with edit.step("Merge classes") as step:
        (class_id, name), (into_id, into_name) = _existing_class(edit, label), _existing_class(edit, into)
        if class_id == into_id:
            raise CropdeckError(f"Both classes are {name}. Choose two different classes.")
        step.label = f"Merge class {name} into {into_name}"
        step.is_automatic = True  # A merge is no decision about any one box.
        ids = step.columns.find(class_id=class_id)
        step.assign(ids, class_id=into_id, relabelled=step.columns["relabelled"][ids])
        edit.say("relabelled", f"Moved {count_boxes(ids)} from {name} to {into_name}.")
        names = class_names_of(edit.store)
        if names.pop(class_id, None) is not None:
            set_class_names(step, names)
        if class_id != NO_CLASS:
            step.documents[MERGED] = sorted({*edit.store.document(MERGED, ()), class_id})
        follow_merge(step, class_id, into_id if into_id in names else None)
        filter_after_merge(edit.store, step, class_id, into_id)
        marks_after_merge(step, class_id, into_id)
        opinions_after_edit(edit.store, step, None, {class_id: into_id})


def _existing_class(edit: EditContext, label: int | str) -> tuple[int, str]:
    classes = all_classes(edit.store)
    class_id = resolve_class(label, classes)
    if class_id not in classes:
        raise CropdeckError(f"There is no class {class_id} in this project. Add the class first.")
    return class_id, classes[class_id]


def _free_name(edit: EditContext, name: str, class_id: int) -> str:
    if not isinstance(name, str) or not is_name(name.strip()):
        raise CropdeckError(f"A class name is one line of text, not {name!r}.")
    name = composed(name)
    if set(classes_called(name, all_classes(edit.store))) - {class_id}:
        raise CropdeckError(f"There is already a class {name!r}. Choose another name, or merge the classes.")
    return name


def relabel(edit: EditContext, boxes: BoxIds, label: int | str) -> None:
    """Give boxes another class.

    Args:
        boxes: One box's id, or several.
        label: The class.
    """
    with edit.step("Relabel", "Nothing changed: that is the class already.") as step:
        ids = edit.box_ids(boxes)
        step.label = f"Relabel {count_boxes(ids)}"
        step.assign(ids, class_id=edit.class_id(label))


def relabel_track(
    edit: EditContext,
    track: int,
    label: int | str,
    *,
    first: int | None = None,
    last: int | None = None,
    video: int = 0,
) -> None:
    """Give a track, or a range of it, another class.

    Args:
        track: The track.
        label: The class.
        first: The first frame, if not the track's.
        last: The last frame, if not the track's.
        video: Its video.
    """
    with edit.step("Relabel a track", "Nothing changed: that is the class already.") as step:
        class_id = edit.class_id(label)
        name = class_label(class_id, class_names_of(edit.store))
        step.label = f"Relabel {describe_range(track, first, last)} as {name}"
        step.assign(edit.track_range(track, first, last, video), class_id=class_id)


def use_majority_class(
    edit: EditContext,
    track: int | None = None,
    *,
    first: int | None = None,
    last: int | None = None,
    video: int | None = None,
) -> int:
    """Give each box of a track the track's commonest class.

    Args:
        track: The track, or None for every track.
        first: The first frame whose box may change.
        last: The last frame whose box may change.
        video: Its video, or None for every video.

    Returns:
        How many boxes change.
    """
    with edit.step("Use the majority class", "Nothing changed: no box differs from its track's class.") as step:
        boxes = edit.tracked_boxes(track, video)
        chosen = boxes_in_range(boxes.assign(majority=majority_classes(boxes)), track, first, last)
        differing = chosen[chosen["majority"] != chosen["class_id"]]
        ids = differing.index.to_numpy()
        step.label = f"Give {count_boxes(ids)} the track's majority class"
        step.is_automatic = True
        marks = step.columns["decided"][ids] & (~Decided.CLASS).value
        step.assign(ids, class_id=differing["majority"].to_numpy(), decided=marks)
    return len(ids)
