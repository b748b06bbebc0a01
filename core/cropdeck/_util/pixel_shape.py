"""How much a picture of pixels that are not square must grow to show true shapes."""

import numpy as np
import numpy.typing as npt

from cropdeck._util.arrays import Floats


def stretch_of(pixel_aspect: npt.ArrayLike) -> Floats:
    """The factors across and down, along a new last axis. One is always 1, so that no detail is lost."""
    aspect = np.asarray(pixel_aspect, np.float64)
    return np.asarray(np.maximum(np.stack([aspect, 1 / aspect], axis=-1), 1))
