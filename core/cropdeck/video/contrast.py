"""One range for all of a video's 16-bit pictures, where their upper 8 bits would keep little, as in thermal footage."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from cropdeck._util.notices import Notice, info, warning
from cropdeck._util.progress import tracked
from cropdeck.video.image_file import ImageError, Levels, read_deep

_SAMPLED_IMAGES = 8
# A picture is narrow if its upper 8 bits span fewer levels than this.
_MIN_LEVELS = 64
# A sensor's few stuck pixels would set the range.
_PIXELS_PER_OUTLIER = 20_000

Values = npt.NDArray[np.uint16]
"""[height, width] if the picture is grey, and else RGB."""


class _Range(NamedTuple):
    low: int
    high: int
    is_grey: bool

    @property
    def is_narrow(self) -> bool:
        return self.high - self.low < _MIN_LEVELS << 8


def deep_levels(paths: Sequence[Path]) -> tuple[Levels | None, list[Notice]]:
    """`narrow_levels` for a folder's 16-bit images."""

    def everything() -> Iterator[Values]:
        yield from _read(tracked(paths, "Measuring contrast", "image"))

    return narrow_levels(_read(paths[:: len(paths) // _SAMPLED_IMAGES + 1]), everything())


def narrow_levels(sample: Iterable[Values], everything: Iterable[Values]) -> tuple[Levels | None, list[Notice]]:
    """What becomes black and white, or None for the upper 8 bits. `everything` is read only if `sample` is narrow."""
    sampled = _range(sample)
    if not sampled or not sampled.is_narrow:
        return None, []
    if not sampled.is_grey:
        hint = "Save them in grey, with 8 bits, or with their values spread over all 16."
        return None, [warning("low_contrast", f"The upper 8 bits of its 16-bit pictures have little contrast. {hint}")]
    # The hottest pixel may be in any picture, and must not be clipped.
    low, high, _ = _range(everything) or sampled
    if low == high:
        return None, []
    text = f"Its 16-bit pictures use only the values {low} to {high}, so that range is shown and exported as 0 to 255."
    return (low, high), [info("contrast_stretched", text)]


def _read(paths: Iterable[Path]) -> Iterator[Values]:
    for path in paths:
        with suppress(ImageError, OSError):  # Reading the frame tells of it.
            yield read_deep(path.read_bytes())


def _range(pictures: Iterable[Values]) -> _Range | None:
    ends: list[int] = []
    is_grey = True
    for values in pictures:
        outliers = values.size // _PIXELS_PER_OUTLIER
        places = [outliers, values.size - 1 - outliers]
        ends += np.partition(values, places, axis=None)[places].tolist()
        is_grey &= values.ndim == 2
    return _Range(min(ends), max(ends), is_grey) if ends else None
