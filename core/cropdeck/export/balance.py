"""Deal whole groups to the sides of a split, so that each class is shared out as nearly as the groups allow."""

import numpy as np
import numpy.typing as npt

from cropdeck.export.groups import Integers, scrambled

Floats = npt.NDArray[np.float64]

_UNDEALT = -1
# One deal of many groups is near enough. Few groups are dealt several times, and the best deal is kept.
_MOST_DEALS = 32
_PAIRS_IN_ALL_DEALS = 50_000
_CLASSES_IN_ALL_DEALS = 1000
_NEAR_ENOUGH = 0.01


def deal_groups(groups: Integers, classes: Integers, lots: npt.NDArray[np.uint64], shares: Floats) -> Integers:
    """The side of each group. `groups` and `classes` number each box's from 0; `lots` has a random number a group."""
    pairs, boxes = np.unique(classes * len(lots) + groups, return_counts=True)
    pair_class, pair_group = np.divmod(pairs, len(lots))
    class_count = int(pair_class[-1]) + 1
    starts = np.searchsorted(pair_class, np.arange(class_count + 1))
    # The class in the fewest groups has the least choice, so it goes first.
    spans = [slice(starts[one], starts[one + 1]) for one in np.argsort(np.diff(starts), kind="stable")]
    by_class = [(pair_group[span], boxes[span]) for span in spans]
    group_boxes = np.bincount(groups)

    deals = min(_MOST_DEALS, _PAIRS_IN_ALL_DEALS // len(pairs), _CLASSES_IN_ALL_DEALS // class_count)
    best, least_fault = np.empty(0, np.int64), (np.inf, np.inf)
    for attempt in range(max(deals, 1)):
        sides = _deal(by_class, group_boxes, scrambled(lots, seed=attempt), shares)
        counts = np.bincount(pair_class * len(shares) + sides[pair_group], boxes, class_count * len(shares))
        if (fault := _fault(counts.reshape(class_count, -1), shares)) < least_fault:
            best, least_fault = sides, fault
        if least_fault < (0, _NEAR_ENOUGH):
            break
    return best


def _fault(counts: npt.NDArray[np.number], shares: Floats) -> tuple[float, float]:
    """First the classes that sides lack, the main side above all; then how far the classes and the whole are off."""
    lacking = (counts == 0) @ ((shares > 0) + len(shares) * (np.arange(len(shares)) == shares.argmax()))
    by_class = np.abs(counts / counts.sum(axis=1, keepdims=True) - shares).sum(axis=1).mean()
    return float(lacking.sum()), float(by_class + np.abs(counts.sum(axis=0) / counts.sum() - shares).sum())


def _deal(
    by_class: list[tuple[Integers, Integers]], group_boxes: Integers, lots: npt.NDArray[np.uint64], shares: Floats
) -> Integers:
    """Class by class, the lesser sides take what they still need from the undealt groups, and the main side the rest."""
    sides = np.full(len(lots), _UNDEALT)
    main, *lesser = (side for side in np.argsort(-shares, kind="stable").tolist() if shares[side])
    dealt = np.zeros(len(shares))
    for groups, boxes in by_class:
        has = np.bincount(sides[groups] + 1, boxes, len(shares) + 1)[1:]
        total = boxes.sum()
        # Rounding to whole groups would err the same way for every class, so what earlier ones missed is carried on.
        half_group = total / len(groups) / 2
        needs = shares * total - has + np.clip(shares * dealt.sum() - dealt, -half_group, half_group)
        free = np.flatnonzero(sides[groups] == _UNDEALT)
        free = free[np.argsort(lots[groups[free]])]
        for turn, side in enumerate(lesser):
            # One group each is left for the sides to come that have none, but the larger side is served first.
            spare = len(free) - (not has[main])
            most = max(spare - sum(not has[later] for later in lesser[turn + 1 :]), min(spare, not has[side]))
            taken = _fill(boxes[free], needs[side], at_least_one=not has[side])[: max(most, 0)]
            sides[groups[free[taken]]] = side
            dealt[side] += group_boxes[groups[free[taken]]].sum()
            free = np.delete(free, taken)
        sides[groups[free]] = main
        dealt[main] += group_boxes[groups[free]].sum()
    return sides


def _fill(sizes: Integers, need: float, *, at_least_one: bool) -> Integers:
    """The places of the sizes that fit the need, first come first served; then the smallest left, if that is nearer."""
    taken = np.zeros(len(sizes), np.bool_)
    while len(fitting := np.flatnonzero(~taken & (sizes <= need))):
        fitting = fitting[np.cumsum(sizes[fitting]) <= need]
        taken[fitting] = True
        need -= sizes[fitting].sum()
    if len(rest := np.flatnonzero(~taken)):
        smallest = rest[sizes[rest].argmin()]
        taken[smallest] = sizes[smallest] < 2 * need or (at_least_one and len(rest) == len(sizes))
    return np.flatnonzero(taken)
