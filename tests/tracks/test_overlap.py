import numpy as np
import pytest

from cropdeck.boxes.geometry import shared_area, sizes
from cropdeck.tracks.overlap import CROWD, occlusion_of, overlapping_pairs


@pytest.mark.parametrize("seed", range(5))
def test_it_finds_what_comparing_every_pair_does(seed):
    random = np.random.default_rng(seed)
    pictures, corner = random.integers(20, size=200), random.uniform(0, 100, (200, 2))
    corners = np.hstack([corner, corner + random.uniform(1, 40, (200, 2))])
    shared = shared_area(corners[:, None], corners) * (pictures[:, None] == pictures) * (1 - np.eye(200))
    assert {frozenset(pair) for pair in zip(*overlapping_pairs(pictures, corners), strict=True)} == {
        frozenset(pair) for pair in zip(*shared.nonzero(), strict=True)
    }
    assert occlusion_of(pictures, corners) == pytest.approx(shared.max(axis=1) / sizes(corners).prod(axis=1))


def test_a_pile_costs_a_few_pairs_a_box():
    count = 4 * CROWD
    pictures, corners = np.zeros(count, np.int64), np.tile([0.0, 0, 9, 9], (count, 1))
    assert len(overlapping_pairs(pictures, corners)[0]) < 10 * count
    assert (occlusion_of(pictures, corners) == 1).all()
