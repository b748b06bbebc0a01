"""Edits of whole frames."""

from collections.abc import Iterable

import numpy as np

from cropdeck._util.wording import counted
from cropdeck.boxes.groups import pictures_at
from cropdeck.project.edits.context import EditContext, whole_number
from cropdeck.project.saved.checked import claimed_frames, save_marks
from cropdeck.project.saved.classes import all_classes, class_names_of
from cropdeck.project.saved.filtering import saved_filter, visible_ids
from cropdeck.project.storage.decisions import Decided, decide, reason_bit

# The questions that a look at the whole frame answers with no.
_VOUCHED = sum(map(reason_bit, ("doubled", "class_flicker", "jump", "short_track", "edge", "rare_class")))


def mark_checked(edit: EditContext, frames: int | Iterable[int], video: int = 0, checked: bool = True) -> None:
    """Say that frames are completely labelled, perhaps with nothing on them. A detector's dataset always has them.

    That vouches for their boxes that pass the filter, so Clean up neither rejects nor relabels those. The check
    does not count while the filter shows a class, or a detection on the frame, that it hides now.

    Args:
        frames: One frame's number, or several.
        video: The video's id.
        checked: False takes it back, also for a frame with an empty label file.
    """
    verb = "Check" if checked else "Uncheck"
    with edit.step(verb) as step:
        given = [whole_number(one, "A frame") for one in (frames if isinstance(frames, Iterable) else [frames])]
        edit.frame(max(given, default=0), video)
        numbers = np.unique(np.array(given, np.int64))
        step.label = f"{verb} {f'frame {numbers[0]}' if len(numbers) == 1 else counted(len(numbers), 'frame')}"
        if checked:
            ids = edit.kept(video)
            ids = visible_ids(edit.store, ids[np.isin(step.columns["frame"][ids], numbers)])
            decide(step, ids, Decided.KEEPING)
            step.assign(ids, dismissed=step.columns["dismissed"][ids] | _VOUCHED)
        else:
            places = pictures_at(claimed_frames(edit.store))
            numbers = np.intersect1d(numbers, places["frame"][places["video"] == video])
        if len(numbers):
            choice = saved_filter(edit.store).class_choice(class_names_of(edit.store))
            hidden = {one for one in all_classes(edit.store) if not choice.passes(one)} if choice.ids else set()
            save_marks(step, video, numbers, checked=bool(checked), hidden=hidden)
