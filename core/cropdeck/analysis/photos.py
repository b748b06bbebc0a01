"""Whether a folder's images are unrelated photos, or the frames of a video."""

from contextlib import suppress

import numpy as np

from cropdeck._util.arrays import evenly
from cropdeck.analysis.camera import View, compare
from cropdeck.analysis.describe import VIEW_SIDE
from cropdeck.analysis.steps import Verdict
from cropdeck.crop import Image
from cropdeck.crop.simd import scale_image
from cropdeck.errors import CropdeckError
from cropdeck.video import Video

_PAIRS_COMPARED = 5


def are_photos(folder: Video) -> bool:
    """Whether the images differ in size, or most of a few neighbours show different scenes."""
    if np.ptp(folder.frame_sizes(np.arange(folder.frame_count)), axis=0).any():
        return True
    differ = []
    with folder.reader(threads=1) as reader:
        for first in evenly(np.arange(folder.frame_count - 1), _PAIRS_COMPARED).tolist():
            with suppress(CropdeckError):  # The export names an image that cannot be read.
                verdict, _ = compare(_view(reader.read(first).rgb()), _view(reader.read(first + 1).rgb()))
                differ.append(verdict >= Verdict.ALIKE)
    return 2 * sum(differ) > len(differ)


def _view(pixels: Image) -> View:
    side = max(pixels.shape[:2])
    height, width = (max(round(length * VIEW_SIDE / side), 1) for length in pixels.shape[:2])
    return View(scale_image(pixels, width, height), side, np.zeros((0, 4)))
