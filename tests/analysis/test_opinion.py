"""From similarities to phrases, to an opinion about each track."""

import numpy as np
import pytest

from cropdeck.analysis.opinion import Opinion


@pytest.mark.parametrize(
    ("counts", "levels"),
    [
        ((40, 40, 3), (0.04, 0.04, 0.10)),
        ((90, 4, 4), (0.08, 0.06, 0.08)),
        ((60, 0, 0), (0.08, 0.08, 0.08)),
        ((1, 1, 0), (0.08, 0.08, 0.08)),
    ],
    ids=["one phrase is close to everything", "one value is commonest", "all have one value", "two tracks"],
)
def test_a_phrase_is_judged_against_its_own_level(counts, levels):
    truth = np.arange(3).repeat(counts)
    for seed in range(5):
        noise = np.random.default_rng(seed).normal(0, 0.006, (len(truth), 3))
        similarity = np.vstack([levels + 0.035 * np.eye(3)[truth] + noise, np.full(3, np.nan)]).astype(np.float32)
        opinion = Opinion.described(np.arange(3), similarity)
        assert (opinion.chances[:-1].argmax(axis=1) == truth).mean() > 0.96
        assert opinion.knows.tolist() == [True] * len(truth) + [False]
