"""Keep the attributes of boxes that are rejected in favour of others."""

import numpy as np
import pandas as pd

from cropdeck.boxes.geometry import iou
from cropdeck.boxes.groups import group_numbers, picture_numbers
from cropdeck.boxes.table import NO_BOX, NO_TRACK, XYXY, corners_of
from cropdeck.project.attributes import UNSET, attributes_of
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.tracks.overlap import overlapping_pairs


def pass_on_attributes(store: Store, step: Step) -> None:
    """Give the values of the boxes that the step rejects to their heirs. Call it before the step adds boxes.

    An heir on the same frame takes a value unless it has as good a one, and any other only if its track has none.
    """
    columns, attributes = step.columns, attributes_of(store).values()
    if not attributes:
        return
    gone = np.flatnonzero(step.after("rejected") & ~columns["rejected"])
    if not len(gone := gone[np.any([one.codes(columns, gone) != UNSET for one in attributes], axis=0)]):
        return
    ids = columns.find(rejected=False)
    ids = ids[np.isin(columns["video"][ids], columns["video"][gone])]
    boxes = columns.table(ids, ["video", "frame", *XYXY])
    boxes = boxes.assign(track=step.after("track")[ids], rejected=step.after("rejected")[ids])
    found = _heirs(boxes, boxes.loc[gone])
    gone, heirs = np.asarray(found.index, np.int64), np.asarray(found, np.int64)
    tracks = group_numbers(boxes["video"].to_numpy(), boxes["track"].to_numpy())
    for one in attributes:
        labelled = tracks[(one.codes(columns, ids) != UNSET) & ~boxes["rejected"].to_numpy()]
        is_bare = ~np.isin(tracks[np.searchsorted(ids, heirs)], labelled)
        codes, decided = one.codes(columns, gone), one.is_decided(columns, gone)
        takes = (codes != UNSET) & (is_bare | (columns["frame"][gone] == columns["frame"][heirs]))
        takes &= ~one.is_decided(columns, heirs) & (decided | (one.codes(columns, heirs) == UNSET))
        rows = np.flatnonzero(takes)[np.argsort(decided[takes], kind="stable")]  # A person's comes last, and wins.
        one.assign(step, heirs[rows], codes[rows], decided=decided[rows])


def _heirs(boxes: pd.DataFrame, gone: pd.DataFrame) -> "pd.Series[int]":
    """By rejected box, if it has one: the nearest kept box of its track, or else the kept box that it doubles."""
    kept = boxes[~boxes["rejected"] & (boxes["track"] != NO_TRACK)].rename_axis("heir").reset_index()
    gone = gone.sort_values("frame")
    nearest = pd.merge_asof(gone, kept.sort_values("frame"), on="frame", by=["video", "track"], direction="nearest")
    heirs = nearest["heir"].fillna(NO_BOX).astype(np.int64).set_axis(gone.index)
    if len(near := boxes[boxes["frame"].isin(gone["frame"][heirs == NO_BOX])]):
        first, second = overlapping_pairs(picture_numbers(near), corners := corners_of(near))
        first, second = np.compress(iou(corners[first], corners[second]) >= PARAMETERS.double_iou, [first, second], 1)
        for own, other in ((first, second), (second, first)):
            fits = near.index[own].isin(heirs.index[heirs == NO_BOX]) & ~near["rejected"].to_numpy()[other]
            heirs.loc[near.index[own[fits]]] = near.index[other[fits]].to_numpy()
    return heirs[heirs != NO_BOX]
