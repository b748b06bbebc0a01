"""How likely each object's label is to be wrong, to judge by the other objects.

Kernel ridge regression says how well an object fits each label. What such a fit proves, how often labels are wrong,
and which labels show in the pixels at all, are then estimated from the labels themselves.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Floats, Ints, Mask, evenly, parts
from cropdeck._util.vectors import Vectors, unit
from cropdeck.analysis.suggest import balanced, fit_ridge

MAX_EXAMPLES, MAX_CALIBRATED, ROWS_AT_ONCE = 1500, 2000, 500
RIDGE = 0.3
# A fit is near 1 for an object like a label's examples, and near 0 for one unlike them. The true label may be one that
# no other object has, and that counts as this fit.
NEW_FIT = 0.25
# Candidate factors from fits to log odds, and candidate shares of wrong labels. The prior favours the usual ones.
SHARPNESS, USUAL_SHARPNESS = np.geomspace(1, 24, 20), 8
ERROR_RATES, USUAL_ERROR_RATE = np.geomspace(0.001, 0.2, 20), 0.03
# The log odds by which the fits must beat mere counts at predicting labels. A handful of objects can do so by chance.
LEAST_EVIDENCE = 3
# Beta priors on the share of a label's objects that fit another better: if it shows in the pixels, and if it does not.
IF_VISIBLE, IF_INVISIBLE, VISIBLE_ODDS = (1, 6), (3, 1.5), 8
# What a doubt counts for where nothing can test it: that of a label's only object, or of the only label.
UNTESTED = 0.15


class _Fits(NamedTuple):
    """By object, without its own label: the fit of that label, the best fit of another, and which that is."""

    own: Floats
    best: Floats
    rival: Ints


class Judgement:
    """Judges objects that have a vector and a label each. It learns from those that `may_teach`, one at least.

    Attributes:
        chances: The probability that each one's label is wrong. It is NaN if too many labels leave it no example.
    """

    def __init__(self, vectors: Vectors, labels: Ints, may_teach: Mask) -> None:
        self._vectors, self._labels = vectors, (labels := pd.factorize(labels)[0])
        self._sizes = sizes = np.bincount(labels[may_teach], minlength=labels.max() + 2)
        self._examples = balanced(np.flatnonzero(may_teach), labels, MAX_EXAMPLES)[:MAX_EXAMPLES]
        self._centre = vectors[self._examples].mean(axis=0)
        self._units = unit(vectors[self._examples] - self._centre)
        shown = np.bincount(labels[self._examples], minlength=len(sizes))
        # Common labels were thinned out among the examples, and get their weight back.
        self._weights = np.maximum(sizes, 1) / np.maximum(shown, 1)
        self._fits, self._is_lone = self._fit(), sizes[labels] == may_teach

        is_judged = self._is_lone | (shown[labels] > 0)
        some = evenly(np.flatnonzero(may_teach & is_judged & ~self._is_lone), MAX_CALIBRATED)
        sharpness, error_rate, informative = self._calibrate(some)
        right, wrong, self._has_rival = self._likelihoods(np.arange(len(labels)), sharpness)
        chances = error_rate * wrong / (error_rate * wrong + (1 - error_rate) * right)
        chances *= informative * np.where(self._is_lone, UNTESTED, self._visibility(may_teach))
        self.chances: Floats = np.where(is_judged, chances, np.nan)

    def look_alikes(self, rows: Ints) -> Ints:
        """For each, the most alike example of the label that it should have, or NO_ROW if it is like no label."""
        examples, found = self._examples, np.full(len(rows), NO_ROW)
        for part in parts(len(rows), ROWS_AT_ONCE):
            has_it = self._labels[examples] == self._fits.rival[rows[part], None]
            closeness = self._kernel(rows[part]) * has_it * (1 - self.chances[examples])
            found[part] = examples[closeness.argmax(axis=1)]
        return np.where(self._has_rival[rows], found, NO_ROW)

    def _kernel(self, rows: Ints) -> Vectors:
        products = unit(self._vectors[rows] - self._centre) @ (2 * self._units.T)
        products -= 2
        return np.asarray(np.exp(products, out=products))

    def _fit(self) -> _Fits:
        labels, examples = self._labels, self._examples
        # The last column is for a label that nothing has, so that there is always a rival.
        taught = np.append(np.unique(labels[examples]), len(self._sizes) - 1)
        wanted = (labels[examples, None] == taught).astype(np.float32)
        coefficients, held_out = fit_ridge(self._kernel(examples), wanted, RIDGE)
        found = _Fits(np.zeros(len(labels)), np.zeros(len(labels)), np.zeros(len(labels), np.int64))

        def note(rows: Ints, fits: Vectors) -> None:
            is_own = labels[rows, None] == taught
            others = np.where(is_own, -np.inf, fits)
            found.own[rows], found.best[rows] = (fits * is_own).sum(axis=1), others.max(axis=1)
            found.rival[rows] = taught[others.argmax(axis=1)]

        note(examples, held_out)
        rest = np.delete(np.arange(len(labels)), examples)
        for part in parts(len(rest), ROWS_AT_ONCE):
            note(rest[part], self._kernel(rest[part]) @ coefficients)
        return found

    def _likelihoods(self, rows: Ints, sharpness: float) -> tuple[Floats, Floats, Mask]:
        """The chance of each one's label if it is right, and if it is a slip. And whether a rival beats a new label."""
        own, best, rivals = self._fits.own[rows], self._fits.best[rows], self._fits.rival[rows]
        labels = self._labels[rows]
        kinds, is_lone, weights = max(int(np.count_nonzero(self._sizes)), 2), self._is_lone[rows], self._weights
        new, rival = np.exp(sharpness * NEW_FIT) * weights[labels], np.exp(sharpness * best) * weights[rivals]
        right = np.where(is_lone, new, np.exp(sharpness * own) * weights[labels])
        rest = weights[self._sizes > 0].sum() - weights[labels] - weights[rivals]  # Their fits are taken to be 0.
        others = rival + new * ~is_lone + rest.clip(0)
        # Half of the mistakes give any label, and half go by how common the labels are.
        drawn = (1 / kinds + self._sizes / self._sizes.sum()) / 2
        slip = drawn[labels] / np.maximum(1 - drawn[rivals], drawn[labels])
        return right / (right + others), slip * others / (right + others), rival > new

    def _calibrate(self, rows: Ints) -> tuple[float, float, float]:
        """The likeliest sharpness and error rate, and the chance that the fits say anything about the labels."""
        from scipy.special import expit

        evidence = -2 * np.square(np.log(SHARPNESS / USUAL_SHARPNESS))[:, None]
        evidence = evidence - np.square(np.log(ERROR_RATES / USUAL_ERROR_RATE)) / 2
        for row, sharpness in enumerate(SHARPNESS):
            right, wrong, _ = self._likelihoods(rows, sharpness)
            evidence[row] += np.log(right + np.outer(ERROR_RATES, wrong - right)).sum(axis=1)
        best = np.unravel_index(evidence.argmax(), evidence.shape)
        by_counts = np.log(self._sizes[self._labels[rows]] / self._sizes.sum()).sum()
        informative = expit(evidence[best] - by_counts - LEAST_EVIDENCE) if by_counts else UNTESTED
        return float(SHARPNESS[best[0]]), float(ERROR_RATES[best[1]]), float(informative)

    def _visibility(self, counts: Mask) -> Floats:
        """For each object, the chance that its label shows in the pixels, to judge by the others that have it."""
        from scipy.special import betaln, expit

        def evidence(strays: Floats, sizes: Ints) -> Floats:
            given = [betaln(a + strays, b + sizes - strays) - betaln(a, b) for a, b in (IF_VISIBLE, IF_INVISIBLE)]
            return np.asarray(given[0] - given[1])

        strays = (self._fits.best > np.maximum(self._fits.own, NEW_FIT)) & counts
        totals = np.bincount(self._labels, strays, len(self._sizes)).astype(np.float64)
        # Small labels prove little each. Together they tell whether labels of this kind tend to show.
        prior, of_labels = np.log(VISIBLE_ODDS), evidence(totals, self._sizes)[self._sizes > 1]
        for _ in range(5):
            visible = expit(prior + of_labels)
            prior = np.log((visible.sum() + VISIBLE_ODDS) / ((1 - visible).sum() + 1))
        if_not, if_stray = (
            expit(prior + evidence((totals - own).clip(0, others := (self._sizes - 1).clip(0)), others))
            for own in (0, 1)
        )
        return np.asarray(np.where(strays, if_stray[self._labels], if_not[self._labels]))
