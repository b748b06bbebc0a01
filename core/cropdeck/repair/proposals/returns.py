"""Proposals that an object has come back, perhaps in another video, judged mainly by appearance."""

from typing import NamedTuple

import numpy as np

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.vectors import similarity, sum_by, unit
from cropdeck.boxes.groups import distinct_pairs, pair_keys, places_in_runs
from cropdeck.repair.gallery import Gallery, Kind
from cropdeck.repair.rules import Rules
from cropdeck.repair.scorer import Cues, Scorer, probability


class Returns(NamedTuple):
    """Pairs of identities. `identity` has that of each of the gallery's tracks."""

    gallery: Gallery
    identity: Ints
    first: Ints
    second: Ints


def propose_returns(gallery: Gallery, identity: Ints, rules: Rules, scorer: Scorer) -> tuple[Returns, Floats]:
    """Pairs of identities, and the probability that each is one. `identity` counts from 0. `rules` are by track."""
    rules, tracks = rules.merged(identity), gallery.tracks
    units, weights = unit(sum_by(identity, gallery.sums)), np.bincount(identity, gallery.weights)
    known = np.isfinite(gallery.constancy) * gallery.weights
    constancy = np.bincount(identity, np.nan_to_num(gallery.constancy) * known)
    boxes = np.bincount(identity, tracks["boxes"])
    shapes = [np.bincount(identity, tracks[name] * tracks["boxes"]) / boxes for name in ("log_width", "log_height")]
    passes, evidence = np.bincount(identity), np.bincount(identity, known)
    found = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
    for kind in (one for one in gallery.kinds.values() if one.can_be_told_apart):
        first, second = distinct_pairs(pair_keys(*identity[kind.neighbours].T))
        first, second = first[first != second], second[first != second]
        alike, allowed = similarity(units, first, second), rules.allow(first, second)
        twins, best = np.full((2, len(units)), kind.contrast.different)
        for table, rows in ((twins, ~allowed), (best, allowed)):
            np.maximum.at(table, np.r_[first[rows], second[rows]], np.tile(alike[rows], 2))
        first, second, alike = first[allowed], second[allowed], alike[allowed]
        if not len(first):
            continue
        own = (constancy + kind.contrast.same) / (evidence + 1)
        cues = _by_chance(kind, alike) | _route(gallery, identity, kind.neighbours, pair_keys(first, second))
        sides = {
            "weight": np.log(weights + 0.1)[[first, second]],
            "passes": np.log(passes)[[first, second]],
            "over_twin": alike - twins[[first, second]],
            "under_best": best[[first, second]] - alike,
            "under_own": own[[first, second]] - alike,
            "over_rival": alike - _rivals(rules, first, second, alike, kind.contrast.different),
        }
        for name, values in sides.items():
            cues[f"least_{name}"], cues[f"most_{name}"] = np.sort(values, axis=0)
        cues["size_change"] = np.abs(shapes[1][first] - shapes[1][second])
        cues["shape_change"] = np.abs((shapes[0] - shapes[1])[first] - (shapes[0] - shapes[1])[second])
        found.append((first, second, scorer.log_odds("return", cues, Returns(gallery, identity, first, second))))
    first, second, odds = map(np.concatenate, zip(*found, strict=True))
    return Returns(gallery, identity, first, second), probability(odds)


def _by_chance(kind: Kind, alike: Floats) -> Cues:
    """Among many tracks each has a close match by chance. The pairs that are known to differ tell how close."""
    contrast, known, count = kind.contrast, kind.different, len(kind.closest)
    usual_high = np.quantile(np.r_[known, 0.5], 0.9)
    as_alike = len(known) - np.searchsorted(known, alike)
    # Beyond the pairs that were seen, the tail is taken to thin out as it does among them.
    tail = np.exp(-(alike - usual_high).clip(0) / (0.5 * contrast.different_spread)) / 10
    rate = (as_alike + np.minimum(tail * (len(known) + 1), 1)) / (len(known) + 1)
    matched = (count - np.searchsorted(kind.closest, alike) + 1) / (count + 1)
    return {
        "level": contrast.level(alike),
        "angle": np.log((1.001 - alike) / (1.001 - contrast.same)),
        "over_usual_high": alike - usual_high,
        "separation": contrast.separation,
        "known_pairs": np.log1p(len(known)),
        "tracks": np.log(count),
        "chance_matches": np.log(rate * count + 1e-3),
        "matched": np.log(matched),
        "beyond_chance": np.log(matched / (1 - np.exp(-rate * count) + 1e-3)),
        "usual_match": contrast.level(np.median(kind.closest, keepdims=True)),
        "usual_match_over_high": np.median(kind.closest) - usual_high,
    }


def _route(gallery: Gallery, identity: Ints, neighbours: Ints, pairs: Ints) -> Cues:
    """An object tends to come back where it left, while traffic flows one way. Across videos these cues are 0.

    They are read off the two alike tracks, one from each of the `pairs` of identities, that are nearest in time.
    """
    tracks = gallery.tracks
    first, last, start, travel = (tracks[name].to_numpy() for name in ("first", "last", "start", "travel"))
    size = np.exp(tracks[["log_width", "log_height"]].to_numpy().mean(axis=1))
    by_pause = neighbours[np.argsort(first[neighbours[:, 1]] - last[neighbours[:, 0]], kind="stable")]
    keys, rows = np.unique(pair_keys(*identity[by_pause].T), return_index=True)
    early, late = by_pause[rows[np.searchsorted(keys, pairs)]].T
    durations, headings = last - first + 1, travel / (np.abs(travel) + size)
    cues = {
        "route_known": 1,
        "route_distance": np.log(
            np.abs(start[late] - start[early] - travel[early]) * 2 / (size[early] + size[late]) + 1
        ),
        "route_heading": (headings[early] * headings[late].conj()).real,
        "route_pause": np.log((first[late] - last[early]).clip(1) / (durations[early] + durations[late])),
    }
    return {name: values * (first[late] >> 32 == first[early] >> 32) for name, values in cues.items()}


def _rivals(rules: Rules, first: Ints, second: Ints, alike: Floats, usual: float) -> Floats:
    """For either side of each pair, its similarity with the best other match, of those that rule this one out."""
    own, other, alike = np.r_[first, second], np.r_[second, first], np.tile(alike, 2)
    order, rivals = np.lexsort((-alike, own)), np.full(len(own), usual)
    place, count = places_in_runs(own[order])
    for rank in range(3):
        rows = np.flatnonzero((count > rank) & (place != rank))
        mine, theirs = order[rows], order[rows - place[rows] + rank]
        excludes = rules.together(other[mine], other[theirs])
        rivals[mine[excludes]] = np.maximum(rivals[mine], alike[theirs])[excludes]
    return rivals.reshape(2, -1)
