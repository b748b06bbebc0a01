"""Assign whole groups to the sides of a split, so that each class is shared out as nearly as the groups allow."""

from itertools import combinations

import numpy as np
import numpy.typing as npt

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck.boxes.groups import scrambled

UNASSIGNED = -1
# One attempt with many groups is near enough. Few groups get several attempts, and the best is kept.
_MAX_ATTEMPTS = 32
_MAX_PAIRS_TRIED = 50_000
_MAX_CLASSES_TRIED = 1000
_NEAR_ENOUGH = 0.01
_MAX_TRADING = 1000
_MAX_TRADES = 100
_MIN_GAIN = 1e-5


def assign_groups(groups: Ints, classes: Ints, priority: npt.NDArray[np.uint64], shares: Floats, fixed: Ints) -> Ints:
    """The side of each group. `groups` and `classes` number each box's from 0.

    Each group has a random priority, and in `fixed` the side that it must keep, or UNASSIGNED.
    """
    pairs, boxes = np.unique(classes * len(priority) + groups, return_counts=True)
    pair_class, pair_group = np.divmod(pairs, len(priority))
    class_count = int(pair_class[-1]) + 1
    starts = np.searchsorted(pair_class, np.arange(class_count + 1))
    # The class in the fewest groups has the least choice, so it goes first.
    spans = [slice(starts[one], starts[one + 1]) for one in np.argsort(np.diff(starts), kind="stable")]
    by_class = [(pair_group[span], boxes[span]) for span in spans]
    group_boxes = np.bincount(groups)

    attempts = min(_MAX_ATTEMPTS, _MAX_PAIRS_TRIED // len(pairs), _MAX_CLASSES_TRIED // class_count)
    best, lowest = np.empty(0, np.int64), (np.inf, np.inf)
    for attempt in range(max(attempts, 1)):
        sides = _assign(by_class, group_boxes, scrambled(priority, seed=attempt), shares, fixed)
        counts = np.bincount(pair_class * len(shares) + sides[pair_group], boxes, class_count * len(shares))
        if (imbalance := _imbalance(counts.reshape(class_count, -1), shares)) < lowest:
            best, lowest = sides, imbalance
        if lowest < (0, _NEAR_ENOUGH):
            return best
    if max(len(priority), class_count) <= _MAX_TRADING and np.count_nonzero(shares) > 1:
        holdings = np.zeros((len(priority), class_count))
        holdings[pair_group, pair_class] = boxes
        _trade(best, holdings, shares, fixed == UNASSIGNED)
    return best


def _imbalance(counts: npt.NDArray[np.number], shares: Floats) -> tuple[float, float]:
    """A cost to minimise: first the classes that sides lack, above all the largest side, then the share errors."""
    lacking = (counts == 0) @ ((shares > 0) + len(shares) * (np.arange(len(shares)) == shares.argmax()))
    by_class = np.linalg.norm(counts / counts.sum(axis=1, keepdims=True) - shares, axis=1).mean()
    return float(lacking.sum()), float(by_class + np.linalg.norm(counts.sum(axis=0) / counts.sum() - shares))


def _assign(
    by_class: list[tuple[Ints, Ints]], group_boxes: Ints, priority: npt.NDArray[np.uint64], shares: Floats, fixed: Ints
) -> Ints:
    """Class by class, the lesser sides take what they need from the free groups, and the main side the rest."""
    sides = fixed.copy()
    main, *lesser = (side for side in np.argsort(-shares, kind="stable").tolist() if shares[side])
    assigned = np.zeros(len(shares))
    for groups, boxes in by_class:
        has = np.bincount(sides[groups] + 1, boxes, len(shares) + 1)[1:]
        total = boxes.sum()
        # Rounding to whole groups would err the same way for every class, so what earlier ones missed is carried on.
        half_group = total / len(groups) / 2
        needs = shares * total - has + np.clip(shares * assigned.sum() - assigned, -half_group, half_group)
        free = np.flatnonzero(sides[groups] == UNASSIGNED)
        free = free[np.argsort(priority[groups[free]])]
        # Each side that lacks the class gets one group before any side gets a second.
        turns = [(side, _one) for side in lesser if not has[side]] + [(side, _fill) for side in lesser]
        for side, pick in turns:
            if (spare := len(free) - (not has[main])) <= 0:
                break
            if len(taken := free[pick(boxes[free], needs[side])[:spare]]):
                sides[groups[taken]] = side
                needs[side] -= boxes[taken].sum()
                assigned[side] += group_boxes[groups[taken]].sum()
                free = free[sides[groups[free]] == UNASSIGNED]
        sides[groups[free]] = main
        assigned[main] += group_boxes[groups[free]].sum()
    return sides


def _trade(sides: Ints, holdings: Floats, shares: Floats, is_free: Mask) -> None:
    """Move or swap groups while that lowers the squared error, as balancing one class upsets others in its groups.

    `holdings` counts each group's boxes by class. A side never gives up its last group of a class.
    """
    by_class = holdings / holdings.sum(axis=0) / np.sqrt(holdings.shape[1])
    parts = np.column_stack([by_class, holdings.sum(axis=1) / holdings.sum()])
    # The last row is an empty group, so that a swap with it is a move.
    parts = np.vstack([parts, np.zeros(parts.shape[1])])
    overlaps, nobody = parts @ parts.T, len(sides)
    for _ in range(_MAX_TRADES):
        errors, offers = {}, {}
        for side in np.flatnonzero(shares).tolist():
            own = np.flatnonzero(sides == side)
            errors[side] = parts[own].sum(axis=0) - shares[side] * parts.sum(axis=0)
            has = holdings[own] > 0
            offers[side] = np.append(own[is_free[own] & ~has[:, has.sum(axis=0) == 1].any(axis=1)], nobody)
        trades = []
        for here, there in combinations(offers, 2):
            pull, ours, theirs = parts @ (errors[here] - errors[there]), offers[here], offers[there]
            gains = (pull - overlaps.diagonal())[ours, None] - (pull + overlaps.diagonal())[theirs]
            # Rounded, so that ties break the same way on every machine.
            gains = np.round(gains + 2 * overlaps[np.ix_(ours, theirs)], 10)
            row, column = np.unravel_index(gains.argmax(), gains.shape)
            trades.append((gains[row, column], (ours[row], there), (theirs[column], here)))
        gain, *moves = max(trades)
        if gain < _MIN_GAIN:
            return
        for group, side in moves:
            if group != nobody:
                sides[group] = side


def _one(sizes: Ints, need: float) -> Ints:
    """The place of the first size that fits the need, or else of the smallest."""
    return np.flatnonzero(sizes <= max(need, sizes.min()))[:1]


def _fill(sizes: Ints, need: float) -> Ints:
    """The places of the sizes that fit the need, first come first served; then the smallest left, if that is nearer."""
    taken = np.zeros(len(sizes), np.bool_)
    while len(fitting := np.flatnonzero(~taken & (sizes <= need))):
        fitting = fitting[np.cumsum(sizes[fitting]) <= need]
        taken[fitting] = True
        need -= sizes[fitting].sum()
    if len(rest := np.flatnonzero(~taken)):
        smallest = rest[sizes[rest].argmin()]
        taken[smallest] = sizes[smallest] < 2 * need
    return np.flatnonzero(taken)
