"""Proposals to reject boxes: a track on nothing, a second box on one object, or a few boxes off their path."""

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Floats, Ints, Mask
from cropdeck._util.threads import at_once
from cropdeck.boxes.geometry import iou, share_inside, sizes
from cropdeck.boxes.groups import changes, pair_keys
from cropdeck.boxes.table import NO_TRACK
from cropdeck.repair.calibration import Calibration
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.scorer import Cues, Scorer, probability
from cropdeck.repair.tracklets import Tracklets
from cropdeck.tracks.overlap import overlapping_pairs

WHOLE, DOUBLED, JUMPED = range(3)
_MAX_JUMPED_BOXES = 3


class Stretches(NamedTuple):
    """Sets of boxes that stand or fall together.

    `rows` has them one stretch after another, `stretch` numbers those from 0, and `kind` is by stretch. `partners`
    has for each of the scene's rows the stronger box that it lies on, or NO_ROW.
    """

    tracklets: Tracklets
    rows: Ints
    stretch: Ints
    kind: Ints
    partners: Ints

    @property
    def is_double(self) -> Mask:
        """By stretch, whether most of it lies on other boxes."""
        return np.asarray(2 * np.bincount(self.stretch, self.partners[self.rows] != NO_ROW) > np.bincount(self.stretch))


def propose_rejects(
    tracklets: Tracklets, calibration: Calibration, scorer: Scorer, placed: Mask, vouched_for: Mask, is_paired: Mask
) -> tuple[Stretches, Floats]:
    """The stretches that have no box which is `vouched_for`, and the probability that each is not wanted.

    A person who `placed` a box on another, or restored it there, has said that both are real. A box that `is_paired`
    was said to be one object with another, which vouches for its track, though not for its place on the path.
    """
    (partners, may_be_worn), order = _partners(tracklets, placed, vouched_for | is_paired), tracklets.order
    found = [(order, tracklets.owner[order]), _doubled(tracklets, partners), _jumped(tracklets)]
    rows = np.concatenate([one[0] for one in found])
    kinds = np.repeat([WHOLE, DOUBLED, JUMPED], [len(one[0]) for one in found])
    stretch = np.cumsum(changes(kinds, np.concatenate([one[1] for one in found]))) - 1
    is_repeat = (kinds != WHOLE) & (np.bincount(stretch)[stretch] == tracklets.length[tracklets.owner[rows]])
    kept = ~is_repeat & (np.bincount(stretch, vouched_for[rows] | (is_paired[rows] & (kinds != JUMPED))) == 0)[stretch]
    starts = changes(stretch[kept])
    stretches = Stretches(tracklets, rows[kept], np.cumsum(starts) - 1, kinds[kept][starts], partners)
    if not kept.any():
        return stretches, np.zeros(0)
    chance = probability(scorer.log_odds("reject", _cues(stretches) | calibration.facts, stretches))
    return stretches, chance / np.where(np.bincount(stretches.stretch, may_be_worn[stretches.rows]) > 0, 2, 1)


def _partners(tracklets: Tracklets, placed: Mask, vouched_for: Mask) -> tuple[Ints, Mask]:
    """`Stretches.partners`, and the rows that are as likely to be another thing, worn on their partner."""
    scene = tracklets.scene
    pairs = np.stack(overlapping_pairs(scene.step, scene.corners))
    first, second = np.take_along_axis(pairs, np.argsort(tracklets.owner[pairs], axis=0), axis=0)
    one, other = scene.corners.take([first, second], axis=0)
    overlap, inside = iou(one, other), np.maximum(share_inside(one, other), share_inside(other, one))
    is_on = (
        ((overlap >= PARAMETERS.double_iou) | (inside >= PARAMETERS.hidden_share)) & ~placed[first] & ~placed[second]
    )
    first, second, overlap = first[is_on], second[is_on], overlap[is_on]
    # Of two tracklets, the weaker is the less confident where they coincide. A far longer one is the stronger anyway.
    strength = scene.confidence_rank + np.log(tracklets.length[tracklets.owner]) / 8 + 100 * vouched_for
    meeting = pd.factorize(pair_keys(tracklets.owner[first], tracklets.owner[second]))[0]
    leads = np.bincount(meeting, strength[first] - strength[second])[meeting] > 0
    weaker, stronger = np.where(leads, [second, first], [first, second])
    classes = pd.factorize(tracklets.classes)[0][tracklets.owner]
    counts, pairs = np.bincount(classes), pd.factorize(pair_keys(classes[weaker], classes[stronger]))[0]
    # A helmet lies on its head in most pictures, and is not quite the same box.
    is_regular = 2 * np.bincount(pairs)[pairs] > np.minimum(counts[classes[weaker]], counts[classes[stronger]])
    is_equal = (np.bincount(pairs, overlap) / np.bincount(pairs))[pairs] >= PARAMETERS.equal_iou
    is_worn = (classes[weaker] != classes[stronger]) & is_regular & ~is_equal
    # On a single object, it may as well be the detector wavering between two names.
    wearers = pd.Series(tracklets.owner[stronger]).groupby([classes[weaker], classes[stronger]]).transform("nunique")
    order = np.flatnonzero(~is_worn | ((wearers.to_numpy() == 1) & (overlap >= PARAMETERS.double_iou)))
    order = order[np.argsort(overlap[order], kind="stable")]
    partners, may_be_worn = np.full(len(scene), NO_ROW), np.zeros(len(scene), np.bool_)
    partners[weaker[order]], may_be_worn[weaker[order]] = stronger[order], is_worn[order]  # The last assignment wins.
    return partners, may_be_worn


def _doubled(tracklets: Tracklets, partners: Ints) -> tuple[Ints, Ints]:
    """The rows of each stretch in which a tracklet lies on one other, and a number for each such stretch."""
    scene, rows = tracklets.scene, tracklets.order[partners[tracklets.order] != NO_ROW]
    other = tracklets.owner[partners[rows]]
    order = np.lexsort((other, tracklets.owner[rows]))
    rows, other = rows[order], other[order]
    is_new = changes(tracklets.owner[rows], other) | (
        np.diff(scene.step[rows], prepend=0) > scene.steps(PARAMETERS.context_s)
    )
    return rows, np.cumsum(is_new)


def _off_path(tracklets: Tracklets, left: Ints, rows: Ints, right: Ints) -> Floats:
    """How far each row lies from the line between two others, or differs from them in size."""
    scene = tracklets.scene
    share = (scene.step[rows] - scene.step[left]) / np.maximum(scene.step[right] - scene.step[left], 1)
    line, scale = (one[left] + share * (one[right] - one[left]) for one in (scene.centre, scene.scale))
    return np.asarray(np.abs(scene.centre[rows] - line) / scale + np.abs(np.log(scene.scale[rows] / scale)))


def _jumped(tracklets: Tracklets) -> tuple[Ints, Ints]:
    """The rows of each few boxes that leave a path which goes on after them, and a number for each such stretch."""
    scene, order = tracklets.scene, tracklets.order
    move = np.abs(np.diff(scene.centre[order], prepend=0)) / scene.scale[order]
    move += np.abs(np.diff(np.log(scene.scale[order]), prepend=0))
    piece = np.cumsum(changes(tracklets.owner[order]) | (move > PARAMETERS.jump_sizes)) - 1
    lengths = np.bincount(piece)
    places = np.flatnonzero(lengths[piece] <= _MAX_JUMPED_BOXES)
    left, right = (np.cumsum(lengths) - lengths - 1)[piece[places]], np.cumsum(lengths)[piece[places]]
    owner = tracklets.owner[order[places]]
    is_within = (left >= tracklets.first[owner]) & (right <= tracklets.last[owner])
    places, left, right = places[is_within], order[left[is_within]], order[right[is_within]]
    detour = _off_path(tracklets, left, order[places], right)
    travelled = np.abs(scene.centre[right] - scene.centre[left]) / scene.scale[left]
    places = places[detour > np.maximum(PARAMETERS.jump_sizes, travelled)]
    return order[places], piece[places]


def _cues(stretches: Stretches) -> Cues:
    tracklets, rows, stretch, kind, partners = stretches
    scene, count, starts = tracklets.scene, np.bincount(stretch), np.flatnonzero(changes(stretch))
    first, last, owner = rows[starts], rows[starts + count - 1], tracklets.owner[rows[starts]]

    def mean(values: npt.NDArray[Any]) -> Floats:
        return np.asarray(np.bincount(stretch, values) / count)

    def against_class(values: Floats) -> Floats:
        """How far from the class's median, in the class's own spread."""
        off = values - pd.Series(values).groupby(scene.class_id).transform("median").to_numpy()
        spread = pd.Series(np.abs(off)).groupby(scene.class_id).transform("median").to_numpy()
        return np.arcsinh(mean((off / (spread + 0.03))[rows]))

    def where_doubled(values: npt.NDArray[Any]) -> Floats:
        """The mean of values that only the rows which lie on another have."""
        return np.asarray(np.bincount(stretch[lies_on], values, len(count)) / count / doubled)

    size, shape, overall_rank = at_once(
        lambda: against_class(np.log(scene.scale)),
        lambda: against_class(np.log(scene.size[:, 0] / scene.size[:, 1])),
        lambda: mean(pd.Series(scene.confidence).rank(pct=True).fillna(0.5).to_numpy()[rows]),
    )
    lies_on, others = np.flatnonzero(partners[rows] != NO_ROW), np.where(partners[rows] != NO_ROW, partners[rows], rows)
    upper, lower = rows[lies_on], others[lies_on]
    doubled = np.maximum(np.bincount(stretch[lies_on], minlength=len(count)) / count, 1e-9)
    one, other = scene.corners.take([upper, lower], axis=0)
    edges = np.abs(one - other) / np.tile(sizes(other).clip(1), 2)
    handovers = (
        tracklets.beyond(last, 1) + tracklets.beyond(others[starts], -1),
        tracklets.beyond(first, -1) + tracklets.beyond(others[starts + count - 1], 1),
    )
    left, right = tracklets.adjacent(first, -1), tracklets.adjacent(last, 1)
    is_within = (left != NO_ROW) & (right != NO_ROW)
    ends = np.sort(np.log(np.minimum([scene.margin[first], scene.margin[last]], 3) + 0.1), axis=0)
    lengths = np.sort(tracklets.length).repeat(np.sort(tracklets.length))
    class_counts = pd.Series(scene.class_id).map(pd.Series(scene.class_id).value_counts()).to_numpy()
    return {
        "is_whole": kind == WHOLE,
        "is_jump": kind == JUMPED,
        "is_given": mean(scene.given[rows] != NO_TRACK),
        "boxes": np.log(count),
        "tracklet_boxes": np.log(tracklets.length[owner]),
        "length_rank": np.log(np.searchsorted(lengths, tracklets.length[owner], side="right") / len(scene) + 0.005),
        "against_usual_length": np.log(tracklets.length[owner] / lengths[len(lengths) // 4]),
        "density": count / (scene.step[last] - scene.step[first] + 1),
        "room": np.log1p(np.minimum(np.minimum(scene.room[0][first], scene.room[1][last]), 8)),
        "near_margin": ends[0],
        "far_margin": ends[1],
        "travel": np.log(np.abs(scene.centre[last] - scene.centre[first]) / scene.scale[first] + 0.05),
        "is_within": is_within,
        "off_path": is_within * np.log(_off_path(tracklets, left, first, np.where(is_within, right, left)) + 0.05),
        "confidence": mean(np.nan_to_num(scene.confidence[rows], nan=1).clip(0, 1)),
        "confidence_rank": mean(scene.confidence_rank[rows]),
        "overall_confidence_rank": overall_rank,
        "best_confidence_rank": np.maximum.reduceat(scene.confidence_rank[rows], starts),
        "tracklet_confidence_rank": tracklets.confidence[owner],
        "size": size,
        "shape": shape,
        "class_share": np.log(mean(class_counts[rows]) / class_counts.max()),
        "crowd": np.log(mean(scene.crowd[rows]) / np.median(scene.crowd)),
        "occlusion": mean(scene.occlusion[rows]),
        "doubled": doubled,
        "overlap": where_doubled(iou(one, other)),
        "inside": where_doubled(share_inside(one, other)),
        "shared_edges": where_doubled((edges < 0.06).mean(axis=1)),
        # Where one tracklet ends on another that has only just begun, the object was handed from one to the other.
        "handover": np.log1p(np.minimum(*handovers)).clip(max=4),
        "area": where_doubled(np.log(scene.scale[upper] / scene.scale[lower])),
        "partner_class": where_doubled(scene.class_id[upper] == scene.class_id[lower]),
        "partner_boxes": where_doubled(np.log(tracklets.length[tracklets.owner[lower]])),
        "partner_confidence": where_doubled(scene.confidence_rank[lower] - scene.confidence_rank[upper]),
    }
