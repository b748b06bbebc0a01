import numpy as np
import pytest

from cropdeck._util.arrays import as_slice
from cropdeck.boxes.groups import group_numbers


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64])
@pytest.mark.parametrize("spread", [1, 5, 100, 2**63])
def test_groups_are_numbered_in_sorted_order_whether_keys_lie_close_or_far(dtype, spread):
    random, limits = np.random.default_rng(0), np.iinfo(dtype)
    for count in (0, 1, 7, 300):
        keys = random.integers(max(-spread, limits.min), min(spread, limits.max), (3, count), dtype)
        assert group_numbers(*keys).tolist() == np.unique(keys.T, axis=0, return_inverse=True)[1].ravel().tolist()


def test_a_slice_takes_the_same_rows_as_their_numbers():
    random, values = np.random.default_rng(0), np.arange(10, 16)
    for rows in (random.integers(0, 6, random.integers(0, 5)) for _ in range(2000)):
        assert values[as_slice(rows)].tolist() == values[rows].tolist()
    assert as_slice(np.arange(2, 5)) == slice(2, 5)
