"""A scorer that notes the cues of each proposal in a run, with the true answer."""

import numpy as np
import pandas as pd

from cropdeck._util import threads
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.groups import changes, commonest
from cropdeck.boxes.table import corners_of
from cropdeck.repair.scorer import Scorer, as_matrix, probability
from cropdeck.tracks.overlap import overlapping_pairs
from support.scene_scores import EXCUSED, NOTHING

# A box this loosely on an object is a poor crop of it, but still belongs in its track.
LOOSE_IOU = 0.25
UNKNOWN = np.nan

threads.THREADS = 1  # A recorder draws its random numbers in the order of its calls.


def best_objects(boxes, truth):
    """The true object that overlaps each box most, and their IoU."""
    corners = np.r_[corners_of(boxes), corners_of(truth.boxes)]
    pairs = np.sort(overlapping_pairs(np.r_[boxes["frame"], truth.boxes["frame"]], corners), axis=0)
    own, true = pairs[:, (pairs[0] < len(boxes)) & (pairs[1] >= len(boxes))]
    overlap = iou(corners[own], corners[true])
    order, objects, best = np.argsort(overlap), np.full(len(boxes), NOTHING), np.zeros(len(boxes))
    objects[own[order]], best[own[order]] = truth.boxes["track"].to_numpy()[true[order] - len(boxes)], overlap[order]
    return objects, best


class Recorder(Scorer):
    """`examples` has, by kind, tables of cues with the `answer`, a `weight`, and the `chance` that was given."""

    def __init__(self, networks, run, seed):
        super().__init__(networks)
        self.examples, self._run, self._random = {}, run, np.random.default_rng(seed)
        boxes = run.batch.boxes
        matched, (nearest, overlap) = run.truth.objects_in(boxes).to_numpy(), best_objects(boxes, run.truth)
        loose = np.where(matched != NOTHING, matched, np.where(overlap >= LOOSE_IOU, nearest, NOTHING))
        self._known = np.zeros((3, boxes.index.max() + 1), np.int64)
        self._known[:, boxes.index] = matched, loose, np.where(overlap >= 0.5, nearest, NOTHING)

    def log_odds(self, kind, cues, subject):
        odds = super().log_odds(kind, cues, subject) if kind in self.networks else _first_guess(kind, cues)
        if subject is not None and len(odds):
            answer, weight = getattr(self, f"_{kind}")(subject)
            chance = probability(odds)
            # Most proposals are plain cases. A few of those stand for the rest.
            kept = np.clip(
                4 * np.abs(answer - chance) + 2 * chance * (1 - chance), 0.03 if kind.startswith("link") else 0.06, 1
            )
            kept = np.minimum(kept * weight, 1) if kind in self.networks else np.full(len(odds), 0.15)
            rows = np.flatnonzero((self._random.random(len(odds)) < kept) & np.isfinite(answer))
            table = np.column_stack([as_matrix(cues, list(cues)), answer, weight / kept, chance, 1 / kept])[rows]
            columns = [*cues, "answer", "weight", "chance", "count"]
            self.examples.setdefault(kind, (columns, []))[1].append(table.astype(np.float32))
        return odds

    def tables(self):
        return {kind: pd.DataFrame(np.vstack(parts), columns=names) for kind, (names, parts) in self.examples.items()}

    def _objects(self, ids, groups):
        """Each group's commonest object. It is on nothing if under a third of its boxes are on one."""
        loose, count = self._known[1, ids], groups.max() + 1
        objects = commonest(groups[loose >= 0], loose[loose >= 0], count)
        is_real = 3 * np.bincount(groups, loose >= 0) >= np.bincount(groups)
        return np.where(is_real, objects, np.where(np.bincount(groups, loose == EXCUSED) > 0, EXCUSED, NOTHING))

    def _join(self, subject):
        tracklets, before, after = subject
        objects = self._objects(tracklets.scene.ids, tracklets.owner)
        first, second = tracklets.owner[before], tracklets.owner[after]
        stakes = np.minimum(tracklets.length[first], tracklets.length[second]).clip(max=100) ** 0.5 / 3
        return _is_same(objects[first], objects[second]), stakes

    _join_alone = _link = _link_alone = _join

    def _switch(self, subject):
        tracklets, _, after = subject
        scene, order = tracklets.scene, tracklets.order
        objects, owner = self._known[1, scene.ids[order]], tracklets.owner[order]
        # An object must hold a track for a while to count, and the track's exact frame of passing is a matter of taste.
        places = np.flatnonzero(objects >= 0)
        run = np.cumsum(changes(owner[places], objects[places]))
        places = places[np.bincount(run)[run] >= scene.steps(0.2)]
        is_switch = changes(objects[places]) & ~changes(owner[places])
        near, slack = np.zeros(len(order) + 1), round(0.15 / scene.period)
        np.add.at(near, np.maximum(np.roll(places, 1)[is_switch] + 1 - slack, 0), 1)
        np.add.at(near, np.minimum(places[is_switch] + 1 + slack, len(order)), -1)
        stakes = 1 + np.minimum(tracklets.beyond(after, -1), tracklets.beyond(after, 1)).clip(max=100)
        return (np.cumsum(near)[tracklets.place[after]] > 0).astype(float), np.sqrt(stakes) / 3

    def _reject(self, subject):
        tracklets, rows, stretch, _, partners = subject
        matched, loose, fits = self._known[:, tracklets.scene.ids]
        others = partners[rows]
        is_spare = (others >= 0) & (fits[others] == matched[rows]) & (matched[others] < 0)
        objects = self._objects(tracklets.scene.ids, tracklets.owner)[tracklets.owner]
        # Of two tracks on one object, either may go.
        is_spare |= (
            (others >= 0) & (objects[rows] >= 0) & (objects[rows] == objects[others]) & (loose[rows] == loose[others])
        )
        share = np.bincount(stretch, (matched[rows] == NOTHING) | is_spare) / np.bincount(stretch)
        # A poor box that is the only one on its object is no stray.
        is_alone = (loose[rows] >= 0) & (others < 0) & (subject.kind[stretch] == 0)
        answer = (share > 0.6) & (np.bincount(stretch, is_alone) < 0.5 * np.bincount(stretch)) | (share > 0.9)
        is_excused = np.bincount(stretch, matched[rows] == EXCUSED) > 0
        return np.where(is_excused, UNKNOWN, answer), np.bincount(stretch).clip(max=50) ** 0.4 / 2

    def _fill(self, subject):
        gaps, part = subject
        gap, (_, overlap) = gaps.boxes["gap"].to_numpy(), best_objects(gaps.boxes, self._run.truth)
        count = np.bincount(gap)
        answer = self._random.random(len(count)) < np.bincount(gap, overlap >= 0.5) / count
        return answer[part].astype(float), np.sqrt(count[part])

    def _return(self, subject):
        gallery, identity, first, second = subject
        objects = self._objects(gallery.ids, identity[gallery.owner])
        sizes = np.bincount(identity, gallery.tracks["boxes"])
        return _is_same(objects[first], objects[second]), np.minimum(sizes[first], sizes[second]).clip(
            max=50
        ) ** 0.4 / 2


def _is_same(first, second):
    """Whether two false tracks are one does not matter."""
    is_known = (np.maximum(first, second) >= 0) & (np.minimum(first, second) != EXCUSED)
    return np.where(is_known, first == second, UNKNOWN)


def _first_guess(kind, cues):
    """Enough to make tracklets, from which the first fit learns."""
    if kind.endswith("_alone"):
        return 4 - 2 * cues["steady_miss"] - cues["gap"] + 2 * cues["far_evidence"] - 3 * cues["other_class"]
    if kind in ("link", "join"):
        return np.minimum(cues["jointly"], cues["alone"].astype(float) + 1)
    return np.full(len(as_matrix(cues, list(cues))), -4.0)
