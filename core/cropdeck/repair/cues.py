"""The cues for whether the boxes up to one row, and those from a later row on, show the same object."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, parts
from cropdeck._util.threads import side_by_side
from cropdeck._util.vectors import Vectors, unit
from cropdeck.boxes.table import NO_TRACK
from cropdeck.repair.calibration import Calibration, Looks
from cropdeck.repair.embeddings import VECTORS_AT_ONCE
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.scene import Points
from cropdeck.repair.scorer import Cues
from cropdeck.repair.tracklets import Direction, Tracklets

# How many embeddings on either side are compared: the nearest few, a few seconds' worth, and all.
_WINDOWS = {"near": 3, "far": 15, "all": 10**9}
_OUTWARD: tuple[Direction, Direction] = -1, 1


class Junctions(NamedTuple):
    """Pairs of rows: the last box before each junction, and the first after it."""

    tracklets: Tracklets
    before: Ints
    after: Ints


class Cuts(NamedTuple):
    """Where tracks were cut on trial: the ids of the boxes on either side, and the probability of a switch."""

    pairs: Ints
    chance: Floats


NO_CUTS = Cuts(np.zeros((0, 2), np.int64), np.zeros(0))


class CueReader:
    def __init__(self, tracklets: Tracklets, looks: Looks, calibration: Calibration, cuts: Cuts = NO_CUTS) -> None:
        self.tracklets, self.calibration = tracklets, calibration
        rows = tracklets.scene.rows_of(cuts.pairs)
        # One more place than there are rows takes the cuts whose boxes are gone.
        self._cut_number, self._cut_chance = np.full((2, len(tracklets.scene) + 1), -1), np.append(cuts.chance, 0)
        self._cut_number[0, rows[:, 0]] = self._cut_number[1, rows[:, 1]] = np.arange(len(rows))
        order = np.argsort(tracklets.place[looks.rows])
        self._places = tracklets.place[looks.rows[order]]
        # These are worked out now, or each thread that reads cues would do it.
        self._spacing, self._classes = tracklets.scene.spacing, tracklets.classes
        self._confidence = tracklets.confidence
        # Running sums in tracklet order give any stretch's sum at once. The last column sums the weights.
        self._sums = np.zeros((len(order) + 1, calibration.whitening.width + 1))

        def weigh(part: slice) -> None:
            sums, weights = self._sums[1:][part], looks.weights[order[part], None]
            sums[:, :-1], sums[:, -1:] = calibration.whitening(looks.reduced[order[part]]) * weights, weights

        side_by_side(weigh, parts(len(order), 4 * VECTORS_AT_ONCE))
        for part in parts(len(order), 1000):  # NumPy sums one column after another, so they must stay in the cache.
            np.cumsum(sums := self._sums[part.start : part.stop + 1], axis=0, out=sums)

    def read(self, before: Ints, after: Ints) -> Cues:
        """The cues of each junction. A side's own are named `longer_` or `shorter_`, so time may run either way."""
        scene, sides = self.tracklets.scene, (Cues(), Cues())
        cues = self._motion(before, after, sides) | self._appearance(before, after, sides) | self.calibration.facts
        for side, rows, direction in zip(sides, (before, after), _OUTWARD, strict=True):
            side |= {
                "boxes": np.log1p(self.tracklets.beyond(rows, direction)),
                "confidence": scene.confidence_rank[rows],
                "mean_confidence": self._confidence[self.tracklets.owner[rows]],
                "occlusion": scene.occlusion[rows],
                "margin": np.log(scene.margin[rows].clip(max=3) + 0.1),
                "spacing": np.log(self._spacing[rows].clip(0.05, 20)),
            }
        is_longer = sides[0]["boxes"] >= sides[1]["boxes"]
        for name in sides[0]:
            cues[f"longer_{name}"] = np.where(is_longer, sides[0][name], sides[1][name])
            cues[f"shorter_{name}"] = np.where(is_longer, sides[1][name], sides[0][name])
        classes, owner = self._classes, self.tracklets.owner
        has_ids = (scene.given[before] != NO_TRACK) & (scene.given[after] != NO_TRACK)
        cuts = self._cut_number[0, before], self._cut_number[1, after]
        return cues | {
            "mends_cut": (cuts[0] == cuts[1]) & (cuts[0] >= 0),
            "likelier_cut": np.maximum(self._cut_chance[cuts[0]], self._cut_chance[cuts[1]]),
            "other_cut": np.minimum(self._cut_chance[cuts[0]], self._cut_chance[cuts[1]]),
            "other_class": (classes[owner[before]] != classes[owner[after]])
            & (scene.class_id[before] != scene.class_id[after]),
            "same_id": has_ids & (scene.given[before] == scene.given[after]),
            "other_id": has_ids & (scene.given[before] != scene.given[after]),
            "new_shot": scene.sequence[before] != scene.sequence[after],
        }

    def _motion(self, before: Ints, after: Ints, sides: tuple[Cues, Cues]) -> Cues:
        tracklets, scene = self.tracklets, self.tracklets.scene
        gap, scale = (
            np.maximum(scene.step[after] - scene.step[before], 1),
            (scene.scale[before] + scene.scale[after]) / 2,
        )
        usual_move, usual_miss, usual_width, usual_height = self.calibration.usual(gap)
        sizes = scene.size.take([before, after], axis=0)
        size, move = (sizes[0] + sizes[1]) / 2, scene.centre[after] - scene.centre[before]

        def log_sizes(distance: Points) -> Floats:
            return np.asarray(np.log(np.abs(distance) / scale + 0.03))

        change = np.log(np.abs(np.log(sizes[1] / sizes[0])) + 0.02)
        cues = {
            "gap": np.log(gap),
            "seconds": np.log(gap * scene.period),
            "usual_move": usual_move,
            "usual_miss": usual_miss,
            "move": (moved := log_sizes(move)),
            "move_vs_usual": moved - usual_move,
            "move_in_box": np.log(np.maximum(np.abs(move.real) / size[:, 0], np.abs(move.imag) / size[:, 1]) + 0.03),
            "width_change": change[:, 0] - usual_width,
            "height_change": change[:, 1] - usual_height,
            "scale_change": np.log(np.abs(np.log(scene.scale[after] / scene.scale[before])) + 0.02),
        }
        for name, span in (("recent", 1), ("steady", scene.steps(PARAMETERS.context_s, 3))):
            early, late = tracklets.motion(before, -1, span), tracklets.motion(after, 1, span)
            move = late.centre - early.centre
            miss = move - (early.velocity + late.velocity) / 2 * gap
            for side, motion in zip(sides, (early, late), strict=True):
                side[f"{name}_miss"] = log_sizes(move - motion.velocity * gap) - usual_miss
                side[f"{name}_reach"] = log_sizes(motion.velocity * gap) - usual_move
            cues[f"{name}_miss"] = log_sizes(miss) - usual_miss
            cues[f"{name}_turn"] = log_sizes((early.velocity - late.velocity) * gap) - usual_miss
            if name == "steady":
                change = np.log(np.abs(late.log_size - early.log_size) + 0.02)
                cues["steady_width_change"] = change[:, 0] - usual_width
                cues["steady_height_change"] = change[:, 1] - usual_height
                cues["steady_miss_down"] = np.log(np.abs(miss.imag) / size[:, 1] + 0.02)
        return cues

    def _appearance(self, before: Ints, after: Ints, sides: tuple[Cues, Cues]) -> Cues:
        cues, contrast = {}, self.calibration.contrast
        (early_at, early_rows), (late_at, late_rows) = pd.factorize(before), pd.factorize(after)
        for name, count in _WINDOWS.items():
            (early, early_weight), (late, late_weight) = (
                self._look(early_rows, -1, count),
                self._look(late_rows, 1, count),
            )
            weights = early_weight[early_at], late_weight[late_at]
            seen = np.flatnonzero(np.minimum(*weights) > 0)
            level, least = np.zeros(len(before)), np.minimum(*weights)
            alike = np.einsum("ij,ij->i", early.take(early_at[seen], axis=0), late.take(late_at[seen], axis=0))
            level[seen] = contrast.level(alike) - 0.5
            cues[f"{name}_likeness"] = level
            cues[f"{name}_evidence"] = level * max(contrast.separation, 0) * np.sqrt(least / (least + 1))
            if name != "near":
                shortfall = (0.5 - level) * (contrast.same - contrast.different) / contrast.same_spread
                cues[f"{name}_surprise"] = np.arcsinh(shortfall * least / (least + 3))
            if name != "far":
                for side, weight in zip(sides, weights, strict=True):
                    side[f"{name}_weight"] = np.log(weight + 0.05)
        return cues

    def _look(self, rows: Ints, direction: Direction, count: int) -> tuple[Vectors, Floats]:
        """The mean direction of up to `count` embeddings from each row on, and their weight."""
        tracklets, place = self.tracklets, self.tracklets.place[rows]
        end = place + direction * tracklets.beyond(rows, direction)
        low = np.searchsorted(self._places, np.minimum(place, end))
        high = np.searchsorted(self._places, np.maximum(place, end), side="right")
        low, high = (low, np.minimum(high, low + count)) if direction > 0 else (np.maximum(low, high - count), high)
        sums = (self._sums.take(high, axis=0) - self._sums.take(low, axis=0)).astype(np.float32)
        return unit(sums[:, :-1]), sums[:, -1].astype(np.float64)
