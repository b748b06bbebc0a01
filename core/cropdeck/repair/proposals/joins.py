"""Proposals that one tracklet goes on as another.

Each junction is first scored alone. Belief propagation then solves all that compete for the same ends together, as at
a crossing, and a second network turns both into the probability.
"""

from typing import Literal

import numpy as np
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Floats, Ints, Mask, parts
from cropdeck._util.threads import at_once, side_by_side
from cropdeck.boxes.groups import distinct_pairs, group_numbers, pair_keys
from cropdeck.boxes.table import NO_TRACK
from cropdeck.repair.calibration import Calibration
from cropdeck.repair.cues import CueReader, Junctions
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.rules import Rules, ranks_within
from cropdeck.repair.scene import FAR, Points
from cropdeck.repair.scorer import Cues, Scorer, as_matrix, probability
from cropdeck.repair.tracklets import Direction, Tracklets

# Junctions with lower log odds than this are neither joined nor anyone's rival.
HOPELESS = -7.0


def propose_joins(
    reader: CueReader,
    rules: Rules,
    scorer: Scorer,
    reach: int,
    kind: Literal["link", "join"] = "join",
    among: Mask | None = None,
) -> tuple[Ints, Ints, Floats]:
    """The rows before and after each junction of up to about `reach` steps, and its probability.

    The networks for "link" were fitted on single boxes and very short tracklets.
    """
    tracklets, scene = reader.tracklets, reader.tracklets.scene
    before, after = candidates(tracklets, reach, among=among)
    # A scrap that is joined across a long pause gains little, and may block the join of the real track.
    shorter, gap = (
        tracklets.length[tracklets.owner[[before, after]]].min(axis=0),
        np.diff(scene.step[[before, after]], axis=0)[0],
    )
    allowed = gap <= np.maximum(3 * shorter, scene.steps(PARAMETERS.context_s, 3))
    allowed[allowed] = rules.allow(tracklets.owner[before[allowed]], tracklets.owner[after[allowed]])
    before, after = _likeliest(tracklets, reader.calibration, before[allowed], after[allowed])

    def score_alone(part: slice) -> tuple[Mask, Cues]:
        cues = reader.read(before[part], after[part])
        cues["alone"] = scorer.log_odds(f"{kind}_alone", cues, Junctions(tracklets, before[part], after[part]))
        kept = cues["alone"] > HOPELESS
        return kept, dict(zip(cues, as_matrix(cues, list(cues)).T.compress(kept, 1).astype(np.float16), strict=True))

    def score(part: slice) -> Floats:
        cues = {name: values[part] for name, values in known.items()}
        cues["searched"] = np.log(reach) - cues["gap"]
        return scorer.log_odds(kind, cues, Junctions(tracklets, before[part], after[part]))

    kept, found = zip(*side_by_side(score_alone, parts(len(before))), strict=True)
    before, after = before[np.concatenate(kept)], after[np.concatenate(kept)]
    known = {name: np.concatenate([cues[name] for cues in found]) for name in found[0]}
    del found
    known |= _context(tracklets, reader.calibration, before, after, known["alone"].astype(np.float64))
    odds = np.concatenate(side_by_side(score, parts(len(before))))
    # What turns up late and far away is known by its looks alone, so it stays a question if strangers look as alike.
    level, contrast = known["all_likeness"] + 0.5, reader.calibration.contrast
    doubted = np.flatnonzero(
        (odds > 0)
        & (scene.step[after] - scene.step[before] > scene.steps(PARAMETERS.longest_gap_s, 2))
        & (level * (contrast.same - contrast.different) <= 2 * contrast.different_spread)
    )
    odds[doubted[tracklets.least_miss(before[doubted], after[doubted]) > PARAMETERS.farthest_miss]] = 0
    # In a closed scene, a lasting tracklet that stops where another at once begins goes on as it, whatever its looks.
    # That is never taken for more than just sure enough, so the joins that have better evidence go first.
    follows = scene.step[after] - scene.step[before] <= scene.steps(PARAMETERS.context_s)
    follows &= tracklets.is_lasting[tracklets.owner[[before, after]]].all(axis=0) & (scene.given[after] == NO_TRACK)
    by_elimination = follows * reader.calibration.facts["closed"] * probability(known["jointly_closed"])
    return before, after, np.maximum(probability(odds), by_elimination * PARAMETERS.sure_return)


def candidates(tracklets: Tracklets, reach: int, count: int = 3, among: Mask | None = None) -> tuple[Ints, Ints]:
    """Pairs of an end and a later start that lie near each other, with no box of either's tracklet between them.

    Time is divided into blocks of 1, 2, 4, ... steps. At each width, an end takes the nearest starts of the next
    block, and a start the nearest ends of the block before, so the search is linear however crowded the pictures are.
    """
    from scipy.spatial import KDTree

    scene, (starts, ends) = tracklets.scene, tracklets.runs
    if among is not None:
        starts, ends = starts[among[starts]], ends[among[ends]]
    starts, ends = np.sort(starts[scene.room[0][starts] > 0]), np.sort(ends[scene.room[1][ends] > 0])
    if not len(starts) or not len(ends):
        return starts[:0], ends[:0]
    unit, span = np.median(scene.scale[ends]), scene.steps(PARAMETERS.context_s, 2)

    def points(rows: Ints, blocks: Ints, centres: Points) -> Floats:
        sizes = 3 * np.log(scene.scale[rows]) + rows * 1e-9  # A tree cannot divide equal points.
        return np.column_stack(
            [(blocks + scene.sequence[rows] * 2) * FAR, centres.real / unit, centres.imag / unit, sizes]
        )

    def side(rows: Ints, direction: Direction) -> tuple[Ints, Floats, Points]:
        velocity = tracklets.motion(rows, -1 if direction > 0 else 1, span).velocity
        return rows, tracklets.pause(rows, direction), velocity

    def search(way: tuple[int, int]) -> Ints:
        width, direction = way
        (rows, pause, velocity), (others, their_pause, _) = sides[::direction]
        # Most ends are at a brief gap in their own tracklet, and have no use for a wider search.
        rows, velocity, pause = rows[pause > width], velocity[pause > width], pause[pause > width]
        others, their_pause = others[their_pause > width], their_pause[their_pause > width]
        tree = KDTree(points(others, scene.step[others] // width, scene.centre[others]), balanced_tree=False)
        heading = scene.centre[rows] + direction * velocity * min(width, 2 * span)
        wanted = points(rows, scene.step[rows] // width + direction, heading)
        nearest = np.asarray(tree.query(wanted, range(1, count + 1), distance_upper_bound=FAR / 2)[1])
        ours, theirs = np.nonzero(nearest < len(others))[0], nearest[nearest < len(others)]
        rows, others, room = rows[ours], others[theirs], np.minimum(pause[ours], their_pause[theirs])
        gap = direction * (scene.step[others] - scene.step[rows])
        possible = (scene.sequence[rows] == scene.sequence[others]) & (gap > 0) & (gap < room)
        return pair_keys(rows[possible], others[possible])

    sides = side(ends, 1), side(starts, -1)
    ways = [(1 << level, direction) for level in range(reach.bit_length()) for direction in (1, -1)]
    return distinct_pairs(np.concatenate(side_by_side(search, ways)))


def _likeliest(tracklets: Tracklets, calibration: Calibration, before: Ints, after: Ints) -> tuple[Ints, Ints]:
    """The few junctions of each end and each start that are worth reading the cues of."""
    scene, limit = tracklets.scene, PARAMETERS.candidates
    if max(np.bincount(before).max(initial=0), np.bincount(after).max(initial=0)) <= limit:
        return before, after
    gap, miss = scene.step[after] - scene.step[before], tracklets.least_miss(before, after)
    fit = -2 * np.log(miss + np.exp(calibration.usual(gap)[1])) - np.log(gap) / 2
    fit -= 2 * np.abs(np.log(scene.scale[after] / scene.scale[before]))
    fit += np.log(np.minimum(tracklets.length[tracklets.owner[before]], tracklets.length[tracklets.owner[after]])) / 2
    kept = np.minimum(ranks_within(before, fit), ranks_within(after, fit)) < limit // 2 + 1
    return before[kept], after[kept]


def _context(tracklets: Tracklets, calibration: Calibration, before: Ints, after: Ints, alone: Floats) -> Cues:
    """The cues that depend on the other junctions."""
    scene, owner = tracklets.scene, tracklets.owner
    ends, starts = group_numbers(before), group_numbers(after)
    jointly, closed, other_junction, *rivals = at_once(
        lambda: _marginals(ends, starts, alone),
        # In a closed scene, no end is left without a start.
        lambda: _marginals(ends, starts, alone - 1.5 * HOPELESS),
        lambda: _best_other(pd.factorize(pair_keys(owner[before], owner[after]))[0], alone),
        lambda: _best_other(ends, alone),
        lambda: _best_other(starts, alone),
    )
    resumes, began = tracklets.adjacent(before, 1), tracklets.adjacent(after, -1)
    # A tracklet that lies in another's gap should be on the line across that gap.
    is_inside = (resumes != NO_ROW) | (began != NO_ROW)
    left, right, middle = np.where(resumes != NO_ROW, [before, resumes, after], [began, after, before])
    share = (scene.step[middle] - scene.step[left]) / np.maximum(scene.step[right] - scene.step[left], 1)
    line = scene.centre[left] + share * (scene.centre[right] - scene.centre[left])
    lengths = tracklets.length[owner[before]], tracklets.length[owner[after]]
    return {
        "jointly": jointly,
        "jointly_closed": closed,
        "closed_evidence": closed * calibration.facts["closed"],
        "best_rival": np.maximum(*rivals),
        "other_rival": np.minimum(*rivals),
        "lead": alone - np.maximum(*rivals),
        "other_junction": other_junction,
        "inside": is_inside,
        "off_line": is_inside * np.log(np.abs(scene.centre[middle] - line) / scene.scale[middle] + 0.03),
        # In a closed scene, an object that is missing leaves the count short until it is back.
        "vacancies": np.arcsinh(
            tracklets.usual_count - tracklets.count_at((scene.step[before] + scene.step[after]) / 2)
        ),
        "fewer_boxes": np.log(np.minimum(*lengths)),
    }


def _marginals(before: Ints, after: Ints, log_odds: Floats) -> Floats:
    """Each junction's log odds, given that an end goes on at most once and a start has at most one past."""
    odds, start_is_free = np.exp(log_odds.clip(max=20)), np.ones(len(before))
    for _ in range(12):
        claims = odds * start_is_free
        offers = odds / (1 + np.maximum(np.bincount(before, claims)[before] - claims, 0))
        start_is_free = 1 / (1 + np.maximum(np.bincount(after, offers)[after] - offers, 0))
    return np.asarray(np.log(offers * start_is_free).clip(-12, 12))


def _best_other(groups: Ints, scores: Floats) -> Floats:
    """For each row, the highest score of the other rows of its group."""
    best, second = np.full((2, groups.max(initial=0) + 1), HOPELESS)
    np.maximum.at(best, groups, scores)
    is_best = scores == best[groups]
    is_best &= np.bincount(groups, is_best)[groups] == 1
    np.maximum.at(second, groups[~is_best], scores[~is_best])
    return np.asarray(np.where(is_best, second[groups], best[groups]))
