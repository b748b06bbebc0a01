"""What a box's pixels say about it: how sharp it is, whether it is blank, and whether its track has shown it before."""

from collections.abc import Mapping
from typing import cast

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.progress import Stage
from cropdeck.analysis.describe import BoxPass, run_box_pass
from cropdeck.boxes.groups import places_in_runs
from cropdeck.crop import CropSettings, Image
from cropdeck.engine.settings import EngineSettings
from cropdeck.video import Video

BLANK_CONTRAST = 5.0
_THUMBNAIL_SIDE = 8
THUMBNAIL_COLUMNS = [f"thumbnail_{cell}" for cell in range(_THUMBNAIL_SIDE**2)]

# Larger boxes are shrunk to this, because a blur of a few pixels does not spoil a large object.
_JUDGED_SIDE = 128
_REBLUR = 7  # The width of the blur that sharpness is measured against, in pixels.
# The least standard deviation to divide by, so that the noise in a nearly flat box does not count as change.
_MIN_SPREAD = 8.0
_THUMBNAILS_REMEMBERED = 64
_BLOCK = 128

# The box itself, unscaled: padding would judge the background, and each cropper scales a little differently.
_BOX_PIXELS = CropSettings(size="native", pad=0)
_MEASURES = np.dtype(
    [("sharpness", np.float32), ("contrast", np.float32), ("thumbnail", np.uint8, len(THUMBNAIL_COLUMNS))]
)


def measure_crop(pixels: Image) -> tuple[float, float, Image]:
    """The sharpness (0 to 1), the contrast (in levels of 255) and a tiny grey thumbnail of a box's pixels."""
    import cv2  # Slow to load, and most exports never need it.

    height, width = pixels.shape[:2]
    if (shrink := max(height, width) / _JUDGED_SIDE) > 1:
        size = max(round(width / shrink), 1), max(round(height / shrink), 1)
        pixels = cast(Image, cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
    grey = cast(Image, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    thumbnail = cv2.resize(grey, (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    return _sharpness(grey), float(cv2.meanStdDev(pixels)[1].max()), cast(Image, thumbnail.ravel())


def _sharpness(grey: Image) -> float:
    """The share of the edges' energy that blurring takes away, across or down, whichever is less.

    A blurred picture has little left to lose. Being a share, it is the same for a dim object as for a bright one.
    """
    import cv2

    # Noise and the edges of compression blocks would pass for detail.
    smooth = cv2.blur(grey.astype(np.float32), (3, 3))
    shares = []
    for rows in (smooth, smooth.T):
        edges = np.ascontiguousarray(np.diff(rows))
        if energy := edges.size and cv2.norm(edges, cv2.NORM_L2SQR):
            shares.append(1 - cv2.norm(cv2.blur(edges, (_REBLUR, 1)), cv2.NORM_L2SQR) / energy)
    return max(min(shares, default=0), 0)


def differs_from_kept(thumbnails: Image, tracks: Ints, threshold: float) -> npt.NDArray[np.bool_]:
    """Which rows differ by `threshold` from each of their track's last kept thumbnails. Rows are by track and frame.

    Comparing with kept thumbnails, not with the frame before, lets a slow change add up.
    """
    place, size = places_in_runs(tracks)
    is_new: npt.NDArray[np.bool_] = size == 1
    for first in np.flatnonzero((place == 0) & ~is_new):
        stop = first + size[first]
        seen = np.empty((0, thumbnails.shape[1]))
        for start in range(first, stop, _BLOCK):
            block = _normalised(thumbnails[start : min(start + _BLOCK, stop)])
            unseen = _differences(block, seen).min(axis=1, initial=np.inf) >= threshold
            differs = _differences(block, block) >= threshold
            for row in np.flatnonzero(unseen):
                if unseen[row]:
                    unseen[row + 1 :] &= differs[row, row + 1 :]
            is_new[start : start + len(block)] = unseen
            seen = np.concatenate([seen, block[unseen]])[-_THUMBNAILS_REMEMBERED:]
    return is_new


def _normalised(thumbnails: Image) -> Floats:
    """Without brightness and contrast, so that a passing cloud is no change and one threshold suits day and night."""
    centred = thumbnails - thumbnails.mean(axis=1, keepdims=True)
    normalised: Floats = centred / np.maximum(centred.std(axis=1, keepdims=True), _MIN_SPREAD)
    return normalised


def _differences(these: Floats, those: Floats) -> Floats:
    """Root mean square differences, scaled so that unrelated thumbnails are 1 apart."""
    squares = (these**2).sum(axis=1)[:, None] + (those**2).sum(axis=1) - 2 * these @ those.T
    differences: Floats = np.sqrt(np.maximum(squares, 0) / (2 * these.shape[1]))
    return differences


def measure_boxes(
    boxes: pd.DataFrame, videos: Mapping[int, Video], settings: EngineSettings, stage: Stage | None = None
) -> pd.DataFrame:
    """`sharpness`, `contrast` and THUMBNAIL_COLUMNS on the same index: 72 bytes a box, whatever the crop settings.

    The first two are NaN for a box with no pixels to read. `stage` is for a caller that measures in parts.
    """
    stage = stage or Stage("Measuring", len(boxes), "box")
    used = {key: videos[key] for key in np.unique(boxes["video"]).tolist()}
    frame_counts = boxes["video"].map({key: video.frame_count for key, video in used.items()})
    in_video = np.flatnonzero((boxes["frame"] >= 0) & (boxes["frame"] < frame_counts))
    measures = np.zeros(len(boxes), _MEASURES)
    measures["sharpness"] = measures["contrast"] = np.nan
    # Unscaled pixels are the same from every cropper, and this one starts at once and runs on every core.
    engine = EngineSettings(resizer="simd", workers=settings.workers, ray=settings.ray)
    how = BoxPass(describe=_measure_crops, crop=_BOX_PIXELS, engine=engine, exact=True, in_threads=True)
    for part in run_box_pass(boxes.iloc[in_video], used, how, stage):
        if len(part.rows):
            measures[in_video[part.rows]] = part.vectors
    stage.advance(0 if stage.cancelled else len(boxes) - len(in_video))
    table = pd.DataFrame(measures["thumbnail"], index=boxes.index, columns=THUMBNAIL_COLUMNS)
    return table.assign(sharpness=measures["sharpness"], contrast=measures["contrast"])


def _measure_crops(crops: list[Image]) -> npt.NDArray[np.void]:
    return np.array([measure_crop(crop) for crop in crops], _MEASURES)
