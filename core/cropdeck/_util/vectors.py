"""Sums and similarities of embeddings, which are the rows of a matrix."""

from typing import Any

import numpy as np
import numpy.typing as npt

from cropdeck._util.arrays import Floats, Ints, parts

Vectors = npt.NDArray[np.float32]


def sum_by(groups: Ints, vectors: Vectors, weights: Floats | None = None, count: int | None = None) -> Vectors:
    """The weighted sum of each group's rows."""
    from scipy.sparse import csr_array

    shape = groups.max(initial=-1) + 1 if count is None else count, len(groups)
    values = np.ones(len(groups), np.float32) if weights is None else weights.astype(np.float32)
    return np.asarray(csr_array((values, (groups, np.arange(len(groups)))), shape) @ vectors)


def unit(vectors: npt.NDArray[Any]) -> Vectors:
    """Unit vectors, whose products are similarities. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return np.asarray(vectors / np.maximum(lengths, 1e-9)[:, None], np.float32)


def similarity(units: Vectors, first: Ints, second: Ints) -> Floats:
    """From -1 to 1, for each pair of rows."""
    result = np.zeros(len(first))
    for part in parts(len(first)):
        result[part] = np.einsum("ij,ij->i", units[first[part]], units[second[part]])
    return result
