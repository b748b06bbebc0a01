"""Suggestions from a few right labels, on made-up features of objects that each pass several times."""

import numpy as np
import pandas as pd
import pytest

from cropdeck.analysis.suggest import UNLABELLED, Features, guess

OBJECTS, PASSES, SURE = 10, 4, 0.7


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def scene(rng):
    """The features, and each track's object and direction. Half of an object's passes are known to be one identity."""
    objects, ways = np.arange(OBJECTS).repeat(PASSES), rng.integers(0, 2, OBJECTS * PASSES)
    identities = np.arange(len(objects)) // 2
    looks = rng.normal(size=(OBJECTS, 32)) + 1.2 * rng.normal(size=(3, 32))[np.arange(OBJECTS) % 3]
    likeness = unit(looks[objects] + 0.5 * rng.normal(size=(len(objects), 32))[identities])
    plain = unit(looks[objects] + 2 * rng.normal(size=(len(objects), 32)))
    motion = (0.2 * rng.normal(size=(len(objects), 3)) + np.outer(1.5 * ways, [1, 0, 0])).astype(np.float32)
    size = (0.7 * rng.normal(size=(len(objects), 2))).astype(np.float32)
    return Features(likeness, (plain, motion, size), identities, np.ones(len(objects))), objects, ways


@pytest.mark.parametrize("label", ["object", "team", "direction"])
def test_six_labels_give_scores_that_hold_and_none_is_sure_against_an_identity(label):
    found = []
    for seed in range(200):
        features, objects, ways = scene(rng := np.random.default_rng(seed))
        truth = {"object": objects, "team": objects % 3, "direction": ways}[label]
        labels, given = np.full(len(truth), UNLABELLED), rng.choice(len(truth), 6, replace=False)
        labels[given] = truth[given]
        guesses, own = guess(features, labels), labels[np.arange(len(labels)) ^ 1]
        table = pd.DataFrame({"score": guesses.scores, "right": guesses.values == truth, "seed": seed})
        found.append(table.assign(contradicts=(own != UNLABELLED) & (guesses.values != own)).drop(given))
    every = pd.concat(found)
    sure = every[every["score"] >= SURE]
    assert len(sure) > 0.2 * len(every)
    assert not sure["contradicts"].any()
    for _, some in sure.groupby(sure["score"] >= 0.9):
        assert some["right"].mean() > some["score"].mean() - 0.05
    if label != "direction":
        assert ((~sure["right"]).groupby(sure["seed"]).sum() >= 3).sum() <= 4


def test_a_track_that_was_never_in_view_has_only_its_identitys_label():
    features, _, _ = scene(np.random.default_rng(0))
    features.weights[:4] = 0
    labels = np.full(len(features.weights), UNLABELLED)
    labels[[0, 8]] = 7, 3
    guesses = guess(features, labels)
    assert guesses.values[1:4].tolist() == [7, UNLABELLED, UNLABELLED]
    assert guesses.is_familiar[1:4].tolist() == [True, False, False]
