"""A false box that recurs: tracks that stand at one spot of a camera's picture, and all look the same.

A parked car that the detector keeps losing is no different, so this is only ever a question.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck._util.vectors import similarity, unit
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.groups import changes, components, grouped
from cropdeck.boxes.regions import Corners, covered_shares
from cropdeck.boxes.table import NO_BOX, corners_of
from cropdeck.repair.decisions import Decisions
from cropdeck.repair.gallery import Gallery
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.proposals.table import RECURRING, proposals
from cropdeck.tracks.overlap import overlapping_pairs


class Spot(NamedTuple):
    """Where a box recurs.

    Attributes:
        passes: A box of each track, the one least like the rest first.
        corners: They enclose all its boxes.
        videos: How many it is in. With several, a region would be for their whole camera.
        others: How many other tracks would lose boxes to that region.
    """

    passes: Ints
    corners: Corners
    videos: int
    others: int

    @property
    def text(self) -> str:
        where = f" of {self.videos:,} videos" if self.videos > 1 else ""
        others = "1 other track crosses" if self.others == 1 else f"{self.others:,} other tracks cross"
        harm = f". {others} the spot, and would lose boxes if it were ignored" if self.others else ""
        return f"{len(self.passes):,} times at one spot{where}, and never moves{harm}"


def ask_recurring(gallery: Gallery, boxes: pd.DataFrame, cameras: Ints, decisions: Decisions) -> pd.DataFrame:
    """A proposal for each spot. `boxes` has the gallery's `ids`, with `identity`. `cameras` has a number by video."""
    owner, corners, confidence = gallery.owner, corners_of(boxes), boxes["confidence"].to_numpy()
    videos, starts = gallery.tracks["video"].to_numpy(), np.flatnonzero(changes(owner))
    stops, camera, spots, members = np.r_[starts[1:], len(owner)], cameras[videos], [], []
    vouched = gallery.rows_of(np.r_[decisions.kept, decisions.wanted, decisions.classes, decisions.tracks])
    units, edges = unit(gallery.sums), list(np.ascontiguousarray(corners.T))
    found = _look_alikes_at_one_spot(gallery, corners, boxes["identity"].to_numpy()[starts], camera)
    # Every detector has its own scale of confidence. Labels without any are likely a person's, and have NaN here.
    doubt = 1 - boxes.groupby("class_id")["confidence"].rank(pct=True).to_numpy() if found else confidence
    for tracks in found:
        rows = np.concatenate([np.arange(starts[track], stops[track]) for track in tracks])
        is_unsure = confidence[rows].mean() < PARAMETERS.confident or doubt[rows].mean() > 0.5
        if not is_unsure or np.isin(tracks, vouched).any():
            continue
        x1, y1, x2, y2 = np.r_[corners[rows, :2].min(axis=0), corners[rows, 2:].max(axis=0)].tolist()
        count = len(np.unique(videos[tracks]))
        scope = camera if count > 1 else videos
        inside = np.unique(owner[covered_shares(edges, [(x1, y1, x2, y2)], (np.inf, np.inf)) > 0.5])
        others = np.setdiff1d(inside[scope[inside] == scope[tracks[0]]], tracks)
        oddest_first = tracks[np.argsort(units[tracks] @ units[tracks].sum(axis=0), kind="stable")]
        spots.append(Spot(gallery.tracks["box"].to_numpy()[oddest_first], (x1, y1, x2, y2), count, len(others)))
        members.append(rows)
    chance = np.array([doubt[rows].mean() for rows in members])
    box, crops = np.array([spot.passes[-1] for spot in spots]), np.array([len(rows) for rows in members])
    return proposals(RECURRING, box, chance, crops, boxes=[gallery.ids[rows] for rows in members], new=spots)


def without_single_passes(table: pd.DataFrame) -> pd.DataFrame:
    """The proposals, less those about nothing but the boxes of a spot that is in question as a whole."""
    if not (is_spot := (table["reason"] == RECURRING).to_numpy(np.bool_)).any():
        return table
    boxes = np.concatenate([[NO_BOX], *table["boxes"][is_spot]])
    return table[is_spot | ~np.isin(table[["box", "other_box"]], boxes).all(axis=1)]


def _look_alikes_at_one_spot(gallery: Gallery, corners: Floats, identities: Ints, cameras: Ints) -> list[Ints]:
    """Sets of tracks that stand still at one place and look the same, which people in a queue do not."""
    owner, starts, units = gallery.owner, np.flatnonzero(changes(gallery.owner)), unit(gallery.sums)
    places = np.add.reduceat(corners, starts) / np.bincount(owner)[:, None]
    moves = np.minimum.reduceat(iou(corners, places[owner]), starts) < PARAMETERS.recurring_iou
    still = np.flatnonzero(~np.isin(identities, identities[moves]))
    if len(still) < PARAMETERS.recurring_passes:
        return []
    places, units = places[still], units[still]

    def is_same(first: Ints, second: Ints) -> Mask:
        alike = similarity(units, first, second) >= PARAMETERS.recurring_similarity
        return np.asarray(alike & (iou(places[first], places[second]) >= PARAMETERS.double_iou))

    pairs = np.stack(overlapping_pairs(cameras[still], places))
    pairs = pairs[:, is_same(*pairs)]
    spot, partners = components(len(still), *pairs), np.bincount(pairs.ravel(), minlength=len(still))
    chains = grouped(spot, np.bincount(spot)[spot] >= PARAMETERS.recurring_passes).values()
    # A chain of neighbours may reach far, so each is also held against the one that has the most.
    found = [rows[is_same(rows, np.full(len(rows), rows[partners[rows].argmax()]))] for rows in chains]
    return [still[rows] for rows in found if _passes(gallery.tracks.take(still[rows])) >= PARAMETERS.recurring_passes]


def _passes(tracks: pd.DataFrame) -> int:
    """How many separate times these tracks are there. Those that overlap in time are doubles, and count once."""
    tracks = tracks.sort_values("first")
    return int((tracks["first"] > tracks["last"].cummax().shift(fill_value=-1)).sum())
