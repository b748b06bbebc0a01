"""Learn a label from a few tracks that have it: kernel ridge regression, averaged over several sets of features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask, parts
from cropdeck._util.vectors import Vectors, sum_by, unit
from cropdeck.analysis.opinion import Opinion
from cropdeck.boxes.groups import group_numbers, scrambled
from cropdeck.repair.gallery import Gallery

UNLABELLED = -1
MAX_EXAMPLES = 600
RIDGE = 0.1
# A value's fit is near 1 for a track like its examples, and near 0 for one unlike them. Below this it is a guess.
MIN_FIT = 0.25
# Candidate factors from fits to log odds. The prior favours those near the usual one.
SHARPNESS, USUAL_SHARPNESS = np.array([1, 2, 3, 4, 6, 9, 14]), 6
# Candidate odds of a value that has no example yet, against one whose fit is MIN_FIT.
NOVELTY = np.array([0.3, 1, 3])
# The prior log odds of the whitened embedding against each other set of features.
WHITENED_PRIOR = 3
# The weight of the leave-one-out likelihood. It is under 1, since each example both predicts and is predicted.
EVIDENCE = 0.7
MIN_WEIGHT = 0.01
# The least probability that a track has the label of another track of its identity.
MIN_OWN_CHANCE = 1 / 3
STILL_SIZES_PER_SECOND = 0.3
MAX_TRACKS_TO_CLUSTER, MIN_GROUP_SIMILARITY = 1500, 0.5


@dataclass(frozen=True, eq=False)
class Features:
    """Several sets of features, with a row for each track. In each set, unrelated tracks lie about 1.4 apart.

    `whitened` is the identity's whitened embedding, which ignores pose and direction. `others` are for labels that it
    misses: the raw embedding, the motion and the size. `weights` is 0 for a track that was never in view.
    """

    whitened: Vectors
    others: tuple[Vectors, ...]
    identities: Ints
    weights: Floats

    @classmethod
    def of(cls, gallery: Gallery, identities: Ints, rates: Floats) -> Self:
        """`identities` has a number from 0 for each track, and `rates` each video's frames a second."""
        embeddings, seen = gallery.embeddings, np.flatnonzero(gallery.box_weights)
        plain = np.zeros((len(identities), embeddings.vectors.shape[1]), np.float32)
        for rows in (seen[part] for part in parts(len(seen))):
            tracks, numbers = np.unique(gallery.owner[rows], return_inverse=True)
            vectors = embeddings.vectors[embeddings.rows_of(gallery.ids[rows])].astype(np.float32)
            plain[tracks] += sum_by(numbers, vectors, gallery.box_weights[rows])
        plain -= np.outer(gallery.weights, plain.sum(axis=0) / max(gallery.weights.sum(), 1e-9)).astype(np.float32)
        others = unit(plain), *_motion_and_size(gallery.tracks, rates)
        whitened, weights = unit(sum_by(identities, gallery.sums)), np.bincount(identities, gallery.weights)
        return cls(whitened[identities], others, identities, weights[identities].astype(np.float64))

    @cached_property
    def groups(self) -> Ints:
        """A number for each track, shared by look-alikes. The largest group is 0, and a track never in view has -1."""
        from scipy.cluster.hierarchy import fcluster, linkage

        seen, groups = np.flatnonzero(self.weights > 0), np.full(len(self.weights), -1)
        some = self.whitened[seen[np.argsort(scrambled(seen))[:MAX_TRACKS_TO_CLUSTER]]]
        groups[seen] = 0
        if len(some) > 1:
            distances = (1 - some @ some.T).clip(0)[np.triu_indices(len(some), 1)]
            clusters = fcluster(linkage(distances, "average"), 1 - MIN_GROUP_SIMILARITY, "distance") - 1
            centres = unit(sum_by(clusters.astype(np.int64), some))
            nearest = (self.whitened[seen] @ centres.T).argmax(axis=1)
            groups[seen] = np.argsort(np.argsort(-np.bincount(nearest), kind="stable"))[nearest]
        return groups


class Guesses(NamedTuple):
    """For each track, the likeliest value, its chance, and whether any example is like the track at all.

    A labelled track is judged without its own label.
    """

    values: Ints
    scores: Floats
    is_familiar: Mask


class _Model(NamedTuple):
    """`held_out` has each example's fits as the other examples predict them.

    `evidence` has the log odds of each of SHARPNESS with each of NOVELTY, by how well those fits then do.
    """

    vectors: Vectors
    coefficients: Floats
    held_out: Floats
    evidence: Floats


def guess(features: Features, labels: Ints, opinion: Opinion | None = None) -> Guesses:
    """The likeliest value for each track. `labels` has a number from 0 for each, or UNLABELLED.

    A few labels fit several explanations, so the chances are averaged over all of them, and are high only where those
    agree.
    """
    count, identities, seen = len(labels), features.identities, features.weights > 0
    result = Guesses(np.full(count, UNLABELLED), np.full(count, np.nan), np.zeros(count, np.bool_))
    values = np.union1d(labels[labels != UNLABELLED], opinion.values if opinion else labels[:0])
    if not (len(values) and count):
        return result
    codes = np.where(labels == UNLABELLED, UNLABELLED, np.searchsorted(values, labels))
    chances, fits = np.zeros((2, count, len(values)))
    labelled, whitened_share = np.flatnonzero((codes != UNLABELLED) & seen), 1.0
    if len(labelled):
        # An identity counts as one example of a value, or its tracks would predict each other.
        pairs = group_numbers(identities[labelled], codes[labelled])
        examples = balanced(labelled[np.unique(pairs, return_index=True)[1]], codes, MAX_EXAMPLES)
        example = pd.Index(pairs[np.searchsorted(labelled, examples)]).get_indexer(pd.Index(pairs))
        shown, targets = np.unique(codes[examples], return_inverse=True)
        models = [_fit(vectors, examples, targets) for vectors in (features.whitened, *features.others)]
        weights = _weights(models)
        shares = weights.sum(axis=(1, 2))
        for number in np.flatnonzero(shares):
            model = models[number]
            own_fits = _kernel(model.vectors, model.vectors[examples]) @ model.coefficients
            own_fits[labelled[example >= 0]] = model.held_out[example[example >= 0]]
            fits[:, shown] += shares[number] * own_fits
            chances[:, shown] += _chances(own_fits, weights[number])
        chances[~seen], whitened_share = 0, shares[0]
    if opinion:
        chances = opinion.weighed(values, codes, chances)

    # A label that follows appearance holds for the whole identity. A direction, say, may differ between its tracks.
    own = np.zeros((identities.max() + 1, len(values)))
    own[identities[codes != UNLABELLED], codes[codes != UNLABELLED]] = 1
    inheriting = np.flatnonzero((codes == UNLABELLED) & (own.sum(axis=1)[identities] > 0))
    own = own[identities[inheriting]]
    trust = MIN_OWN_CHANCE + (1 - MIN_OWN_CHANCE) * whitened_share
    # If the identity has several labels, the features choose between them.
    inherited = own * (chances[inheriting] + 1e-9)
    chances[inheriting] += trust * (inherited / inherited.sum(axis=1, keepdims=True) - chances[inheriting])

    known = chances.any(axis=1)
    result.values[known], result.scores[known] = values[chances.argmax(axis=1)][known], chances.max(axis=1)[known]
    result.is_familiar[:] = (seen & (fits.max(axis=1) >= MIN_FIT)) | (opinion.knows if opinion else False)
    result.is_familiar[inheriting] = True
    return result


def balanced(examples: Ints, labels: Ints, count: int) -> Ints:
    """Up to `count` examples, or one of each value. Rare values go first, and more labels hardly change the choice."""
    examples = examples[np.argsort(scrambled(examples))]
    places = pd.Series(examples).groupby(labels[examples]).cumcount().to_numpy()
    return np.sort(examples[np.argsort(places, kind="stable")[: max(count, int((places == 0).sum()))]])


def fit_ridge(kernel: Vectors, wanted: npt.NDArray[Any], ridge: float) -> tuple[npt.NDArray[Any], npt.NDArray[Any]]:
    """Kernel ridge regression's coefficients, and each example's fits as the others predict them, in closed form."""
    inverse = np.linalg.inv(kernel + ridge * np.eye(len(kernel), dtype=wanted.dtype))
    coefficients = inverse @ wanted
    return coefficients, wanted - coefficients / np.diag(inverse)[:, None]


def _fit(vectors: Vectors, examples: Ints, targets: Ints) -> _Model:
    """One set of features' model. A value's only example is predicted rightly if it comes out as a new value."""
    wanted = np.eye(targets.max() + 1)[targets]
    coefficients, held_out = fit_ridge(_kernel(vectors[examples], vectors[examples]), wanted, RIDGE)
    is_only = np.bincount(targets)[targets] == 1
    evidence = np.zeros((len(SHARPNESS), len(NOVELTY)))
    for row, sharpness in enumerate(SHARPNESS):
        odds = _odds(held_out, sharpness) * (1 - wanted * is_only[:, None])
        right = (odds * wanted).sum(axis=1, keepdims=True) + is_only[:, None] * NOVELTY
        # The 0.01 bounds what one wrong label can cost.
        evidence[row] = EVIDENCE * np.log(right / (odds.sum(axis=1, keepdims=True) + NOVELTY) + 0.01).sum(axis=0)
    evidence -= 4 * np.square(np.log(SHARPNESS / USUAL_SHARPNESS))[:, None]
    return _Model(vectors, coefficients, held_out, evidence)


def _weights(models: list[_Model]) -> Floats:
    """The chance of each model, with each sharpness and novelty. Those too small to matter are 0."""
    evidence = np.stack([model.evidence for model in models])
    evidence[0] += WHITENED_PRIOR
    weights = np.exp(evidence - evidence.max())
    weights[weights < MIN_WEIGHT] = 0
    return np.asarray(weights / weights.sum())


def _chances(fits: Floats, weights: Floats) -> Floats:
    """Each value's probability, averaged with `weights`. The rest of a row's total is that of a new value."""
    chances = np.zeros(fits.shape)
    for row in np.flatnonzero(weights.any(axis=1)):
        odds = _odds(fits, SHARPNESS[row])
        chances += odds * (weights[row] / (odds.sum(axis=1, keepdims=True) + NOVELTY)).sum(axis=1, keepdims=True)
    return chances


def _odds(fits: Floats, sharpness: float) -> Floats:
    return np.asarray(np.exp(sharpness * (fits - MIN_FIT)))


def _kernel(first: Vectors, second: Vectors) -> Vectors:
    lengths = [np.einsum("ij,ij->i", one, one) for one in (first, second)]
    return np.asarray(np.exp(2 * (first @ second.T) - lengths[0][:, None] - lengths[1]))


def _motion_and_size(tracks: pd.DataFrame, rates: Floats) -> tuple[Vectors, Vectors]:
    """Each track's mean velocity and its speed, in its own sizes, and its width and height against the others'."""
    if tracks.empty:
        return np.zeros((0, 3), np.float32), np.zeros((0, 2), np.float32)
    logs = tracks[["log_width", "log_height"]].to_numpy()
    seconds = np.maximum((tracks["last"] - tracks["first"]).to_numpy(), 1) / rates[tracks["video"]]
    velocity = tracks["travel"].to_numpy() / (seconds * np.exp(logs.mean(axis=1)))
    heading = velocity / (np.abs(velocity) + STILL_SIZES_PER_SECOND)
    motion = np.column_stack([heading.real, heading.imag, np.log1p(np.abs(velocity))])
    size = (logs - logs.mean(axis=0)) / np.maximum(logs.std(axis=0), 0.1) * 0.7
    return motion.astype(np.float32), size.astype(np.float32)
