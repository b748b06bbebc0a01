"""How each track of a project looks, and how well that tells the objects of each class apart."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, parts
from cropdeck._util.vectors import Vectors, similarity, sum_by, unit
from cropdeck.boxes.geometry import sizes
from cropdeck.boxes.groups import changes, commonest, group_numbers, grouped, picture_keys, places_in_runs
from cropdeck.boxes.table import NO_TRACK, corners_of
from cropdeck.repair.calibration import Contrast
from cropdeck.repair.decisions import Decisions
from cropdeck.repair.embeddings import Embeddings, Whitening, nearest, sample_in_runs, weight_of
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.rules import Rules
from cropdeck.tracks.overlap import occlusion_of

# Two tracks look the same from this `Contrast.level`.
TWIN_LEVEL = 0.9


@dataclass(frozen=True, eq=False)
class Gallery:
    """How each track of a project looks.

    Attributes:
        tracks: In order of `video` and `track`. It has their `first` and `last` picture, `class_id`, the count of
            `boxes`, the mean `log_width` and `log_height`, its `start` and how far it has to `travel` as x + iy,
            and a typical `box` in plain view.
        ids: The boxes of all the tracks, by track and time.
        owner: The row of each one's track.
        sums: The weighted sums of the whitened embeddings.
        weights: How many boxes in plain view each sum is worth.
        constancy: The similarity of each track's two halves, or NaN.
        box_weights: What the embedding of each of `ids` counts for, or 0 if it has none.
    """

    tracks: pd.DataFrame
    ids: Ints
    owner: Ints
    sums: Vectors
    weights: Floats
    constancy: Floats
    whitening: Whitening
    embeddings: Embeddings
    box_weights: Floats

    @classmethod
    def of(cls, boxes: pd.DataFrame, embeddings: Embeddings) -> Self:
        """From a box table with `video`, indexed by id. Boxes without a track only cover the others."""
        ids, picture, corners = boxes.index.to_numpy(np.int64), picture_keys(boxes), corners_of(boxes)
        found, weights = embeddings.rows_of(ids), np.zeros(len(ids))
        weights[found >= 0] = weight_of(occlusion_of(picture[found >= 0], corners[found >= 0]))
        video, track = boxes["video"].to_numpy(np.int64), boxes["track"].to_numpy()
        rows = np.flatnonzero(track != NO_TRACK)
        rows = rows[np.lexsort((picture[rows], group_numbers(video[rows], track[rows])))]
        starts = np.flatnonzero(is_start := changes(video[rows], track[rows]))
        owner, count = np.cumsum(is_start) - 1, len(starts)
        (place, length), lengths = places_in_runs(owner), np.diff(starts, append=len(rows))

        seen = np.flatnonzero(found[rows] >= 0)
        some = sample_in_runs(seen)
        # An id that goes on after a long pause may be another object, and would teach that the two look the same.
        steps = np.diff(picture[rows], prepend=0)
        stretch = np.cumsum(is_start | (steps > 25 * np.median(np.r_[steps[~is_start], 1])))
        whitening = Whitening.learn(embeddings.reduced(found[rows[some]]), weights[rows[some]], stretch[some])
        half, halves = 2 * owner + (2 * place >= length), np.zeros((2 * count, whitening.width), np.float32)
        for part in (seen[part] for part in parts(len(seen))):
            named, at = np.unique(half[part], return_inverse=True)
            halves[named] += sum_by(at, whitening(embeddings.reduced(found[rows[part]])), weights[rows[part]])
        half_weights = np.bincount(half, weights[rows], 2 * count).astype(np.float64).reshape(-1, 2)
        constancy = similarity(unit(halves), np.arange(count) * 2, np.arange(count) * 2 + 1)

        # The middle of a track is least likely to belong to another object.
        fit = pd.Series(weights[rows].round(1) - np.abs(place / length - 0.5) / 2)
        logs, centres = np.log(np.maximum(sizes(corners[rows]), 1)), corners @ np.array([0.5, 0.5j, 0.5, 0.5j])
        tracks = {
            "video": video[rows[starts]],
            "track": track[rows[starts]],
            "first": picture[rows[starts]],
            "last": picture[rows[starts + lengths - 1]],
            "class_id": commonest(owner, boxes["class_id"].to_numpy(np.int64)[rows]),
            "boxes": lengths,
            "log_width": np.bincount(owner, logs[:, 0]) / lengths,
            "log_height": np.bincount(owner, logs[:, 1]) / lengths,
            "start": centres[rows[starts]],
            "travel": centres[rows[starts + lengths - 1]] - centres[rows[starts]],
            "box": ids[rows[fit.groupby(owner).idxmax().to_numpy(np.int64)]],
        }
        constancy[(half_weights < 1).any(axis=1)] = np.nan
        sums, totals = halves[::2] + halves[1::2], half_weights.sum(axis=1)
        return cls(
            pd.DataFrame(tracks), ids[rows], owner, sums, totals, constancy, whitening, embeddings, weights[rows]
        )

    def rows_of(self, ids: Ints) -> Ints:
        """The row of each box's track, or -1, in the shape of `ids`."""
        return self._rows_by_id.take(ids, mode="clip")

    @cached_property
    def _rows_by_id(self) -> Ints:
        rows = np.full(self.ids.max(initial=0) + 2, -1)
        rows[self.ids] = self.owner
        return rows

    def rules(self, decisions: Decisions) -> Rules:
        """What no join of these tracks may do."""
        spans = np.column_stack([np.arange(len(self.tracks)), self.tracks[["first", "last"]]])
        return Rules.of(spans, decisions, self.rows_of)

    @cached_property
    def kinds(self) -> dict[int, "Kind"]:
        """For each class that has tracks in plain view."""
        classes = self.tracks["class_id"].to_numpy()
        return {key: Kind.of(self, rows) for key, rows in grouped(classes, self.weights >= 1).items()}


class Kind(NamedTuple):
    """What is known of one class. `neighbours` are pairs of tracks that look alike, and the rest are similarities.

    Attributes:
        different: Of the pairs of tracks that were in view together, ascending, less one pair of twins.
        closest: Of each track with the most alike one that was never in view with it, ascending.
    """

    neighbours: Ints
    contrast: Contrast
    different: Floats
    closest: Floats

    @property
    def can_be_told_apart(self) -> bool:
        """Whether one object and two differ by more than their scatter."""
        return self.contrast.separation > 1

    @classmethod
    def of(cls, gallery: Gallery, rows: Ints) -> Self:
        rows = rows[np.argsort(gallery.tracks["first"].to_numpy()[rows], kind="stable")]
        first, last = gallery.tracks[["first", "last"]].to_numpy()[rows].T
        units, neighbours = unit(gallery.sums[rows]), nearest(unit(gallery.sums[rows]), PARAMETERS.candidates)
        company = (np.searchsorted(first, last, side="right") - np.arange(len(rows)) - 1).clip(max=30)
        one = np.arange(len(rows)).repeat(company)
        other = one + places_in_runs(one)[0] + 1
        different = similarity(units, one, other)
        apart, closest = neighbours[first[neighbours[:, 1]] > last[neighbours[:, 0]]], np.full(len(rows), -1.0)
        np.maximum.at(closest, apart.ravel(), similarity(units, *apart.T).repeat(2))
        same = gallery.constancy[rows[np.isfinite(gallery.constancy[rows])]]
        contrast = Contrast.of(same, different)
        if len(different) and contrast.level(different).max() > TWIN_LEVEL:
            # One pair of twins is one outlier, however often they meet, and says little about the other objects.
            has_look = contrast.level(units @ units[one[different.argmax()]]) > TWIN_LEVEL
            different = different[~(has_look[one] & has_look[other] & (2 * has_look.sum() < len(rows)))]
            contrast = Contrast.of(same, different)
        return cls(rows[neighbours], contrast, np.sort(different), np.sort(closest))
