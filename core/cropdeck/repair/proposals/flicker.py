"""Proposals to give a box the class that the rest of its track has."""

import numpy as np

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck.boxes.groups import changes, commonest
from cropdeck.boxes.table import NO_CLASS
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.tracklets import Tracklets


def propose_classes(tracks: Tracklets, decided: Mask) -> tuple[Ints, Ints, Floats]:
    """The rows that differ from their track and are not `decided`, its class, and the probability that it is theirs.

    That is a count of votes, and is not fitted: the track's boxes of that class, against those in the row's own run.
    """
    scene, rows = tracks.scene, tracks.order
    owner, classes, known = tracks.owner[rows], scene.class_id[rows], scene.class_id[rows] != NO_CLASS
    majority = tracks.classes if known.all() else commonest(owner[known], classes[known], len(tracks))
    differs = classes != majority[owner]
    run = np.cumsum(changes(owner, differs, scene.sequence[rows]))
    votes, against = np.bincount(owner, ~differs)[owner], np.bincount(run)[run] * known
    # A class that lasts, or that takes much of the track, or that a person has confirmed, may well be true.
    is_flicker = against <= scene.steps(PARAMETERS.longest_flicker_s)
    is_flicker &= (2 * np.bincount(owner, differs & known) <= np.bincount(owner, ~differs))[owner]
    is_flicker &= (np.bincount(owner, differs & decided[rows]) == 0)[owner]
    chance = np.where(is_flicker, (votes + 1) / (votes + np.sqrt(against) + 1), votes / (votes + against) / 2)
    # An id with several boxes on one picture is several things.
    differs &= (np.bincount(owner, ~changes(owner, scene.step[rows])) == 0)[owner]
    chosen = differs & ~decided[rows] & (np.bincount(scene.sequence)[scene.sequence[rows]] > scene.crowd[rows])
    return rows[chosen], majority[owner[chosen]], chance[chosen]
