"""Edits of ignored regions."""

from collections.abc import Sequence

import numpy as np

from cropdeck._util.notices import warning
from cropdeck._util.wording import counted
from cropdeck.boxes.groups import group_numbers
from cropdeck.boxes.table import NO_TRACK
from cropdeck.errors import CropdeckError
from cropdeck.project.edits.boxes import checked_corners
from cropdeck.project.edits.context import EditContext, whole_number
from cropdeck.project.saved.checked import forget_marks, mark_keys
from cropdeck.project.saved.regions import REGIONS, is_ignored, saved_regions
from cropdeck.project.storage.step import Step


def add_ignored_region(
    edit: EditContext, corners: Sequence[float], video: int = 0, *, whole_camera: bool = False
) -> int:
    """Ignore a rectangle of the picture on every frame. It is grey in whole frames.

    A box that lies more than half in ignored regions is left out of exports, Clean up and questions, but not rejected.

    Args:
        corners: x1, y1, x2, y2 in pixels. If the video has a region there already, that one is replaced.
        video: The video's id.
        whole_camera: Also ignore it in the other videos of this folder and picture size, even those added later.

    Returns:
        The region's id, which is the index of `project.ignored_regions`.
    """
    store = edit.store
    with store.transaction():
        entry = edit.catalog.entry(video := whole_number(video, "A video"))
        frames = np.arange(entry.frame_count if entry.is_images else 1)
        sizes = edit.catalog.picture_sizes(np.full(len(frames), video), frames)
        largest = frames[[sizes.prod(axis=1).argmax()]]
        exact = checked_corners(edit, corners, video, largest, "region").clip(0, np.tile(sizes.max(axis=0), 2))
        whole = np.r_[np.floor(exact[:2]), np.ceil(exact[2:])].astype(np.int64).tolist()
        saved, kept = store.document(REGIONS, {}), store.columns.find(rejected=False)
        same = [key for key, one in saved_regions(store).items() if [*one.corners] == whole and video in one.videos]
        region, before = same[0] if same else len(saved), is_ignored(store, kept)
        with edit.step("Change an ignored region" if same else "Add an ignored region") as step:
            record = {"corners": whole, "video": video, "whole_camera": bool(whole_camera)}
            if same and not whole_camera:
                _uncheck(edit, step, region, but_for=video)
            earlier = saved.get(str(region), {"checked": mark_keys(store, checked=True)})
            step.update_document(REGIONS, {str(region): earlier | record})
        if len(ids := kept[is_ignored(store, kept) & ~before]):
            tracked = ids[store.columns["track"][ids] != NO_TRACK]
            tracks = len(np.unique(group_numbers(store.columns["video"][tracked], store.columns["track"][tracked])))
            of_tracks = f", of {counted(tracks, 'track')}" if tracks else ""
            edit.say("ignored", f"The region leaves out {counted(len(ids), 'box')}{of_tracks}.")
    return region


def remove_ignored_region(edit: EditContext, region: int) -> None:
    """Take a region away from every video that has it. Its boxes count again.

    Frames that were checked while it was there are unchecked, since nobody has looked at that part of them.

    Args:
        region: Its id, the index of `project.ignored_regions`.
    """
    with edit.step("Remove an ignored region") as step:
        if (region := whole_number(region, "A region")) not in saved_regions(edit.store):
            raise CropdeckError(f"There is no ignored region {region}. It may have been removed already.")
        _uncheck(edit, step, region)
        step.update_document(REGIONS, {str(region): None})


def _uncheck(edit: EditContext, step: Step, region: int, but_for: int | None = None) -> None:
    """Uncheck the frames that were checked since a region was made, in the videos that lose it."""
    store, videos = edit.store, set(saved_regions(edit.store)[region].videos) - {but_for}
    staying = {*store.document(REGIONS)[str(region)]["checked"], *mark_keys(store, checked=False)}
    if count := forget_marks(step, videos, but_for=staying):
        text = f"Unchecked {counted(count, 'frame')}, on which the region may hide objects. Undo takes that back."
        edit.notices.append(warning("unchecked", text))
