"""An outside opinion about each track's value, from descriptions or predictions, and how a person's labels weigh it."""

from typing import NamedTuple, Self

import numpy as np

from cropdeck._util.arrays import Floats, Ints, Mask, evenly
from cropdeck._util.vectors import Vectors, sum_by

# In similarities: what a phrase gains on a track that it fits, its scatter, and how much phrases' levels differ.
GAIN, SCATTER, LEVEL_SCATTER = 0.03, 0.01, 0.03
MAX_TRACKS_FITTED, ROUNDS = 2000, 20
# The errors are not as independent as the fit takes them to be, so its log odds count for only this share.
TEMPER = 0.5
# The opinion's own word on a value counts for as much as this many labels of the tracks that it gave that value.
PRIOR_LABELS = 3
# No opinion is surer than this, so that labels can always outweigh it.
DOUBT = 0.05
# The ways to combine the two: the power of the opinion, that of what was learned from the labels, and the prior.
BLENDS = ((1, 0, 0.5), (1, 0.5, 0.3), (1, 1, 0.15), (0, 1, 0.05))


class Opinion(NamedTuple):
    """[tracks, values] `chances` of the ascending `values`. The row of a track that it does not know is all 0."""

    values: Ints
    chances: Floats

    @classmethod
    def described(cls, values: Ints, similarity: Vectors) -> Self:
        """From each track's similarity to each value's description, which is NaN for a track that is not embedded."""
        known, chances = ~np.isnan(similarity[:, 0]), np.zeros(similarity.shape)
        if known.any():
            found = similarity[known].astype(np.float64)
            found -= found.mean(axis=1, keepdims=True)
            some = found[evenly(np.arange(len(found)), MAX_TRACKS_FITTED)]
            fits = [_mixture(some, start) for start in (0 * some[0], some.mean(axis=0), some.max(axis=0))]
            _, levels, shares = max(fits, key=lambda fit: fit[0])
            chances[known] = _softmax(TEMPER * _log_odds(found, levels, shares))
        return cls(values, chances)

    @classmethod
    def predicted(cls, values: Ints, tracks: Ints, codes: Ints, scores: Floats, count: int) -> Self:
        """The mean over each track's predicted boxes. What a score leaves goes evenly to the other values."""
        others, chances = (1 - scores) / max(len(values) - 1, 1), np.zeros((count, len(values)))
        np.add.at(chances, (tracks, np.searchsorted(values, codes)), scores - others)
        chances += np.bincount(tracks, others, count)[:, None]
        return cls(values, chances / np.bincount(tracks, minlength=count).clip(1)[:, None])

    @property
    def knows(self) -> Mask:
        return np.asarray(self.chances.any(axis=1))

    def weighed(self, values: Ints, codes: Ints, learned: Floats) -> Floats:
        """The chances of `values` by both the opinion and the labels, which take over as they prove better.

        `codes` has each track's label as a position in `values`, or -1. `learned` has the chances by the labels alone,
        each labelled track's without its own. What its rows lack of 1 is the chance of a value with no example.
        """
        rows, result = np.flatnonzero(self.knows), learned.copy()
        said = np.zeros((len(rows), len(values)))
        said[:, np.searchsorted(values, self.values)] = self.chances[rows]
        codes, learned = codes[rows], learned[rows]
        if not len(labelled := np.flatnonzero(codes >= 0)) and not learned.any():
            result[rows] = _doubted(said)
            return result
        learned = np.where(learned.any(axis=0), learned, 1 - learned.sum(axis=1, keepdims=True)).clip(1e-6)
        # What the tracks turned out to be, for each value that the opinion gave them.
        outcomes = sum_by(codes[labelled], said[labelled].astype(np.float32), count=len(values))
        shares = said / (PRIOR_LABELS + outcomes.sum(axis=0))
        corrected, said = _doubted(PRIOR_LABELS * shares + shares @ outcomes.T), _doubted(said)
        evidence, blended = np.log([prior for *_, prior in BLENDS]), []
        for number, (own, theirs, _) in enumerate(BLENDS):
            held_out = _normalised(said[labelled] ** own * learned[labelled] ** theirs)
            evidence[number] += np.log(held_out[np.arange(len(labelled)), codes[labelled]] + 0.01).sum()
            blended.append(_normalised(corrected**own * learned**theirs))
        result[rows] = np.average(blended, axis=0, weights=np.exp(evidence - evidence.max()))
        return result


def _mixture(similarity: Floats, levels: Floats) -> tuple[float, Floats, Floats]:
    """Fit each phrase's level and each value's share by EM, from these levels. It gives the log posterior first.

    Some phrases are close to every crop: in football, "referee" beats "red" even on a red player. Taking off each
    phrase's mean would mend that, but split a value that most tracks have. So a level is that of the other tracks.
    """
    count, width = similarity.shape
    levels, shares = levels - levels.mean(), np.full(width, 1 / width)
    for _ in range(ROUNDS):
        sizes = _softmax(_log_odds(similarity, levels, shares)).sum(axis=0)
        shares = (sizes + 1) / (count + width)
        levels = (similarity.sum(axis=0) - GAIN * (sizes - count / width)) / (count + (SCATTER / LEVEL_SCATTER) ** 2)
    fit = np.logaddexp.reduce(_log_odds(similarity, levels, shares), axis=1).sum() + np.log(shares).sum()
    misses = np.square((similarity - levels) / SCATTER).sum() + np.square(levels / LEVEL_SCATTER).sum()
    return float(fit - misses / 2), levels, shares


def _log_odds(similarity: Floats, levels: Floats, shares: Floats) -> Floats:
    return np.asarray(GAIN * (similarity - levels) / SCATTER**2 + np.log(shares))


def _softmax(log_odds: Floats) -> Floats:
    return _normalised(np.exp(log_odds - log_odds.max(axis=1, keepdims=True)))


def _doubted(chances: Floats) -> Floats:
    return np.asarray((1 - DOUBT) * chances + DOUBT / chances.shape[1])


def _normalised(odds: Floats) -> Floats:
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
