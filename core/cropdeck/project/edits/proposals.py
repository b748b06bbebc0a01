"""Edits that act on proposals. Clean up applies the sure ones, and a person accepts or dismisses the others.

A search can take a minute, so the project stays unlocked meanwhile, and the search is repeated if an edit came between.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.progress import Stage
from cropdeck._util.progress_bar import progress_bar
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_BOX
from cropdeck.errors import CropdeckError
from cropdeck.project.edits.attributes import pass_on_attributes, set_attribute
from cropdeck.project.edits.classes import relabel
from cropdeck.project.edits.context import COLUMNS, EditContext
from cropdeck.project.edits.identities import set_identities, unite
from cropdeck.project.edits.regions import add_ignored_region
from cropdeck.project.edits.tracks import merge, split
from cropdeck.project.review.batches import boxes_by_video, label_stride
from cropdeck.project.review.cleanup import CLEANED, Planned, as_cleaned, chosen_fixes, plan_project
from cropdeck.project.review.fills import has_room, new_boxes
from cropdeck.project.review.following import follow_ends
from cropdeck.project.review.pairs import goes_on, seen_together, unanswered
from cropdeck.project.review.questions import latest_search, proposal_about, search, standing
from cropdeck.project.review.sightings import refuse
from cropdeck.project.review.wording import in_words
from cropdeck.project.saved.decisions import nearest_pair, record_pairs
from cropdeck.project.storage.decisions import DISMISSIBLE, Decided, decide, reason_bit
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import EditConflictError, Store
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.proposals.recurring import without_single_passes
from cropdeck.repair.proposals.table import ID_SWITCH, MISSED, ODD_LABEL, PAIR_REASONS, RECURRING, REJECTING
from cropdeck.tracks.motion import boxes_between

MAX_ATTEMPTS = 3

STALE = "That question no longer stands: it was answered, or its boxes have changed. Nothing was changed."


def clean_up(edit: EditContext, preview: bool = False, *, skip: str | Iterable[str] = ()) -> dict[str, int]:
    """Make every fix that is sure, among the boxes that pass the filter. It never overrules an edit or an answer.

    Args:
        preview: Change nothing, and only count.
        skip: The fixes to leave out, of "link", "doubles", "strays", "split", "join", "identities", "classes"
            and "gaps".

    Returns:
        A count for each fix: of cuts for "split", of joins for "join" and "identities", and otherwise of boxes.
    """
    fixes = chosen_fixes(skip)
    for _ in attempts("Not cleaned up"):
        planned = plan_project(edit.store, edit.catalog, fixes, keep=preview)
        if planned and (preview or _save_plan(edit, planned, fixes)):
            break
    assert planned
    edit.notices[:0] = planned.notices
    return dict(planned.counts)


def _save_plan(edit: EditContext, planned: Planned, fixes: list[str]) -> bool:
    """Apply a plan as one undo step. False if an edit has made it out of date."""
    store = edit.store
    with store.transaction("Clean up"):
        if store.revision != planned.revision:
            return False
        with store.step("Clean up", kind="clean_up") as step:
            step.by_hand = step.is_automatic = True
            _apply(store, step, planned)
        if not step.changed:
            edit.say("unchanged", "Nothing changed: Clean up found nothing that it is sure of.")
            return True
        with store.step("Clean up") as step:
            boxes = boxes_by_video(step.columns, edit.catalog)
            step.documents[CLEANED] = as_cleaned(store, edit.catalog, boxes, fixes)
    return True


def attempts(refusal: str) -> Iterator[int]:
    """Count the tries of work that is planned unlocked, and again if an edit came between.

    Break out once it is saved.
    """
    yield from range(MAX_ATTEMPTS)
    raise EditConflictError(f"{refusal}: the project kept changing meanwhile. Try again, and wait before you edit.")


def _apply(store: Store, step: Step, planned: Planned) -> None:
    boxes, ids = planned.boxes, planned.boxes.index.to_numpy(np.int64)
    for name in ("track", "class_id"):
        differs = boxes[name].to_numpy() != step.columns[name][ids]
        step.assign(ids[differs], **{name: boxes[name].to_numpy()[differs]})
    step.assign(planned.rejected, rejected=True)
    step.assign(ids[boxes["unconfirmed"].to_numpy(np.bool_)], unconfirmed=True)
    set_identities(step, ids, boxes["group"].to_numpy(np.int64))
    pass_on_attributes(store, step)
    if len(planned.added):
        step.add_computed(planned.added)


def accept(edit: EditContext, box: int, reason: str, other_box: int | None = None, *, as_region: bool = False) -> None:
    """Make the fix that a row of `project.suspects` proposes. A question that no longer stands is refused.

    Args:
        box: The row's box.
        reason: Its reason, such as "doubled".
        other_box: Its other box, which "same_object" and "id_switch" need.
        as_region: For "recurring", make an ignored region at the spot, and reject nothing.
    """
    if as_region and reason != RECURRING:
        raise CropdeckError(f"Only a {RECURRING} question can make a region. Use add_ignored_region.")
    _prepare(edit, reason)
    with edit.store.transaction() as transaction:
        if _known_reason(reason) in PAIR_REASONS:
            transaction.label = _accept_pair(edit, _open_pair(edit, box, reason, other_box), reason)
            return
        if (found := proposal_about(edit.store, edit.catalog, edit.box(box)[0], reason)).empty:
            raise CropdeckError(STALE)
        if as_region:
            spot, video = found["new"].iloc[0], edit.box(box, "video")[1]
            add_ignored_region(edit, spot.corners, video, whole_camera=spot.videos > 1)
            return
        if reason == MISSED and not has_room(edit.store, new_boxes(edit.store.columns, found)).any():
            raise CropdeckError(STALE)
        transaction.label = in_words(edit.store, edit.catalog, found.assign(score=0))["fix"].iloc[0]
        if reason != ODD_LABEL:
            _fix(edit, found, reason)
        elif (odd := found["new"].iloc[0]).attribute is None:
            relabel(edit, odd.boxes, odd.value)
        else:
            set_attribute(edit, odd.boxes, odd.attribute, odd.value)


def accept_all(edit: EditContext, reason: str) -> int:
    """Make the fix of every question that has this reason. Other edits may go on while they are looked for.

    Args:
        reason: Any but "same_object", "id_switch", "odd_label" and "recurring", which need a look each.

    Returns:
        How many questions are answered.
    """
    if _known_reason(reason) in (*PAIR_REASONS, ODD_LABEL, RECURRING):
        raise CropdeckError(f"Each {reason} question needs a look of its own. Clean up has made the sure fixes.")
    store = edit.store
    _prepare(edit, reason)
    for _ in attempts("Not fixed"):
        with progress_bar():
            stage, found = Stage("Looking for questions"), search(store, edit.catalog)
            stage.advance(0)
        with store.transaction() as transaction:
            if store.revision == found.revision:
                table = without_single_passes(standing(store, found)).query("reason == @reason")
                transaction.label = "Fix " + counted(len(table), f"{reason.replace('_', ' ')} question")
                _fix(edit, table, reason)
                break
    return len(table)


def dismiss(edit: EditContext, box: int, reason: str, other_box: int | None = None) -> None:
    """Take a question off the list for good. Clean up will not make its fix either.

    Args:
        box: The row's box.
        reason: Its reason, such as "jump".
        other_box: Its other box, which "same_object" and "id_switch" need.
    """
    _prepare(edit, reason)
    with edit.step("Dismiss a question", "Nothing changed: it was dismissed already.") as step:
        if _known_reason(reason) in PAIR_REASONS:
            record_pairs(step, _open_pair(edit, box, reason, other_box), same=reason == ID_SWITCH)
            return
        if reason == MISSED:
            if len(found := proposal_about(edit.store, edit.catalog, box := edit.box(box)[0], reason)):
                refuse(step, new_boxes(step.columns, found))
            elif not step.columns["decided"][box] & Decided.END.value:
                raise CropdeckError(STALE)
            return
        if len(ids := edit.box_ids(box)) == 1:
            ids = np.union1d(ids, _boxes_of(proposal_about(edit.store, edit.catalog, int(ids[0]), reason)))
        step.assign(ids, dismissed=step.columns["dismissed"][ids] | reason_bit(reason))


def _prepare(edit: EditContext, reason: str) -> None:
    """Follow the tracks' ends if no search has yet. A question may be from before the project was opened again."""
    if reason == MISSED and latest_search(edit.store) is None:
        with progress_bar():
            follow_ends(edit.store, edit.catalog)


def _fix(edit: EditContext, table: pd.DataFrame, reason: str) -> None:
    with edit.step("Fix", "Nothing changed: no question has that reason.") as step:
        if reason in REJECTING:
            step.assign(np.unique(_boxes_of(table)), rejected=True)
            pass_on_attributes(edit.store, step)
        elif reason == "class_flicker":
            step.assign(_boxes_of(table), class_id=table["value"].to_numpy().repeat(table["crops"]))
        elif len(table):
            _add_where_free(edit.store, step, new := new_boxes(step.columns, table))
            if reason == MISSED:
                decide(step, np.unique(new.index), Decided.END)


def _open_pair(edit: EditContext, box: int, reason: str, other_box: int | None) -> Ints:
    """The two boxes of a question that still stands."""
    if other_box is None or pd.isna(other_box) or other_box == NO_BOX:
        raise CropdeckError(f"A {reason} question is about two boxes. Give its other_box too.")
    pairs, is_switch = np.array([[edit.box(box)[0], edit.box(other_box)[0]]]), reason == ID_SWITCH
    if not unanswered(edit.store, pairs, np.array([is_switch]))[0]:
        raise CropdeckError(STALE)
    return np.asarray(pairs[0])


def _accept_pair(edit: EditContext, pair: Ints, reason: str) -> str:
    """Split at a switch, or join two tracks or their identities. Returns the undo step's label."""
    columns = edit.store.columns
    pair = pair[np.argsort(columns["frame"][pair], kind="stable")]
    videos, (earlier, later) = columns["video"][pair].tolist(), columns["track"][pair].tolist()
    if reason == ID_SWITCH:
        split(edit, later, frame := int(columns["frame"][pair[1]]), video=videos[1])
        return f"Split track {later} at frame {frame}"
    if seen_together(columns, pair[None])[0]:
        raise CropdeckError(STALE)
    ends = np.array(nearest_pair(columns, edit.track(earlier, videos[0]), edit.track(later, videos[1])))
    if not goes_on(columns, edit.catalog, ends)[0]:
        with edit.step("Make one object") as step:
            unite(edit, step, pair)
            record_pairs(step, pair, same=True)
        return f"Make tracks {earlier} and {later} one object"
    merge(edit, later, earlier, video=videos[0])
    # A longer gap may not be a straight line, so it becomes a question of its own.
    if np.ptp(columns["frame"][ends]) <= PARAMETERS.context_s * edit.catalog.entry(videos[0]).fps + 1:
        with edit.step("Fill") as step:
            new = boxes_between(columns.table(ends[:, 0], COLUMNS), columns.table(ends[:, 1], COLUMNS))
            stride = label_stride(edit.store, columns.find(video=videos[0]))
            _add_where_free(edit.store, step, new[(new["frame"] - columns["frame"][ends[0, 0]]) % stride == 0])
    edit.notices.clear()  # The question has said what the merge does.
    return f"Join track {later} to {earlier}"


def _add_where_free(store: Store, step: Step, new: pd.DataFrame) -> None:
    if len(new := new[has_room(store, new)]):
        if len(replaced := np.setdiff1d(new.get("replaces", NO_BOX), NO_BOX)):
            step.assign(replaced, present=False)
        step.add_computed(new)


def _boxes_of(table: pd.DataFrame) -> Ints:
    return np.concatenate([np.zeros(0, np.int64), *table["boxes"]])


def _known_reason(reason: str) -> str:
    if reason not in (known := (*DISMISSIBLE, RECURRING, MISSED, *PAIR_REASONS)):
        raise CropdeckError(f"A reason is one of {', '.join(known)}, not {reason!r}.")
    return reason
