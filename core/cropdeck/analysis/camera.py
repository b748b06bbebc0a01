"""What the camera did between two pictures, from corners tracked on small views of them."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
import numpy.typing as npt

from cropdeck._util.arrays import Floats, Mask
from cropdeck.analysis.steps import Verdict
from cropdeck.crop import Image

Points = npt.NDArray[np.complex128]

# Lengths are in pixels of a view, and levels are of 255.
_CELL = 16  # Each cell gives one corner at most, so a count of corners measures an area.
_NOISE = 4  # Differences of fewer levels say nothing.
_STILL, _INLIER = 0.5, 1.0  # A camera on a pole sways by a third of a pixel.
_MIN_CORNERS, _MIN_SHARE = 10, 0.25  # The support that a verdict needs.
_MIN_CORRELATION, _CAPTION_SHARE = 0.95, 1 / 7
_FAINTEST = (0.25 / 255) ** 2  # The strength of a corner with slopes of a quarter of a level a pixel.
_WINDOW = (_CELL - 3, _CELL - 3)


class Motion(NamedTuple):
    """A point z = x + iy goes to zoom * z + shift."""

    zoom: complex = 1
    shift: complex = 0


class View:
    """A small copy of a picture. `longer_side` and the corners of its `boxes` are in the picture's own pixels."""

    def __init__(self, pixels: Image, longer_side: int, boxes: Floats) -> None:
        self.pixels, self.scale = pixels, longer_side / max(pixels.shape[:2])
        self.grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        self.is_background = np.ones(self.grey.shape, np.bool_)
        margin = np.array([-1, -1, 1, 1]) * _CELL / 4
        for x1, y1, x2, y2 in (np.nan_to_num(boxes) / self.scale + margin).clip(0, 1e6).astype(int).tolist():
            self.is_background[y1:y2, x1:x2] = False
        # With local brightness and contrast taken out, a flash or a change of exposure moves no corner.
        detail = cv2.subtract(self.grey, cv2.blur(self.grey, _WINDOW), dtype=cv2.CV_32F)
        contrast = np.asarray(cv2.blur(np.abs(detail), _WINDOW) + _NOISE, np.float32)
        # On a plain background the only corners are the codec's ghosts of the objects, and those move with them.
        self.is_plain = 5 * np.count_nonzero((detail != 0) & self.is_background) < np.count_nonzero(self.is_background)
        self.detail = cv2.convertScaleAbs(cv2.divide(detail, contrast), alpha=40, beta=128)

    @cached_property
    def corners(self) -> Points:
        """The strongest corner of each cell, unless it is faint beside the rest."""
        rows, columns = (side // _CELL for side in self.grey.shape)
        strength = cv2.cornerMinEigenVal(self.grey, 5)
        strength[:3] = strength[-3:] = strength[:, :3] = strength[:, -3:] = 0
        grid = strength[: rows * _CELL, : columns * _CELL].reshape(rows, _CELL, columns, _CELL)
        cells = grid.swapaxes(1, 2).reshape(rows, columns, _CELL**2)
        best = cells.max(axis=2)
        row, column = np.nonzero(best > max(_FAINTEST, np.quantile(best, 0.75) / 50 if best.size else 0))
        y, x = np.divmod(cells.argmax(axis=2)[row, column], _CELL)
        return np.asarray(column * _CELL + x + 1j * (row * _CELL + y))

    @cached_property
    def from_grey(self) -> npt.NDArray[Any]:
        """How much the patch at each corner differs from flat grey."""
        return _at(cv2.blur(cv2.absdiff(self.detail, np.full_like(self.detail, 128)), _WINDOW), self.corners)

    @cached_property
    def features(self) -> tuple[Any, Any]:
        """ORB's key points on the background, and their descriptors."""
        orb = cv2.ORB.create(400, nlevels=4, edgeThreshold=_CELL, patchSize=_CELL + 5, fastThreshold=2 * _NOISE)
        return orb.detectAndCompute(self.detail, self.is_background.view(np.uint8))

    @cached_property
    def smooth(self) -> npt.NDArray[Any]:
        return cv2.blur(self.pixels, (5, 5)).astype(np.int16)

    @cached_property
    def patches(self) -> npt.NDArray[Any]:
        """The mean colour of what is tracked at each pixel."""
        return cv2.blur(self.pixels, _WINDOW).astype(np.int16)


def compare(first: View, second: View) -> tuple[Verdict, Motion]:
    """Whether two views show one scene, and how its background moved, in the pictures' own pixels."""
    if first.grey.shape != second.grey.shape:
        return Verdict.DIFFERENT, Motion()
    start, scene_follows, objects_follow = first.corners, False, False
    # Captions and black bars stay in place near the top and the bottom, whatever the camera does. They count only
    # if something else stays too.
    may_be_caption = np.abs(start.imag / len(first.grey) - 0.5) > 0.5 - _CAPTION_SHARE
    for guess, levels in _guesses(first, second) if len(start) and not (first.is_plain and second.is_plain) else ():
        end, found = _track(first, second, guess, levels)
        # Corners that have left the picture, or that a box covers, neither agree nor disagree.
        expected = guess.zoom * start + guess.shift
        usable = _at(first.is_background, start) & _at(second.is_background, np.where(found, end, expected))
        usable &= _is_inside(second, expected)
        stays = usable & found & (np.abs(end - start) < _STILL)
        if (stays & ~may_be_caption).sum() < _MIN_CORNERS:
            usable &= ~(stays & may_be_caption)
        # A long way blurs the finer corners, and no logo can feign it, so half the support will do.
        tried = int(usable.sum()) // (2 if abs(guess.shift) > _CELL else 1)
        if (fitted := _camera(start[found & usable], end[found & usable], tried, levels)) is not None:
            verdict, (zoom, shift) = fitted
            centre = 0.5 + 0.5j  # OpenCV counts from the middle of the first pixel, and boxes from its corner.
            return verdict, Motion(zoom, (shift + centre - zoom * centre) * first.scale)
        if levels:
            # A crowd, or a street seen from a car, fits no one motion. Its corners are still found, in their colours.
            found &= np.abs(_at(first.patches, start) - _at(second.patches, end)).max(axis=1) < 2 * _NOISE
            scene_follows |= _is_support(start[found], 2 * len(start))
            objects_follow |= found.sum() >= max(2 * _MIN_SHARE * len(start), 3)
    verdict = _by_shading(first, second)
    return Verdict.SAME if scene_follows or (objects_follow and verdict == Verdict.UNKNOWN) else verdict, Motion()


def _guesses(first: View, second: View) -> Iterator[tuple[Motion, int]]:
    """Where to look for the corners, cheapest first, and through how many levels of a pyramid."""
    yield Motion(), 0
    yield Motion(), 3
    (x, y), _ = cv2.phaseCorrelate(*((view.detail - np.float32(128)) * view.is_background for view in (first, second)))
    yield Motion(1, complex(x, y)), 1
    (here, these), (there, those) = first.features, second.features
    if min(len(here), len(there)) >= _MIN_CORNERS:
        matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(these, those)
        start = np.array([complex(*here[match.queryIdx].pt) for match in matches])
        end = np.array([complex(*there[match.trainIdx].pt) for match in matches])
        guess, agree = _fit(start, end, 3 * _INLIER)
        if agree.sum() >= _MIN_CORNERS:
            yield guess, 1


def _track(first: View, second: View, guess: Motion, levels: int) -> tuple[Points, Mask]:
    """Where the first view's corners are in the second, and which of them look the same there."""
    (zoom, shift), target = guess, second.detail
    if guess != Motion():
        matrix = np.array([[zoom.real, -zoom.imag, shift.real], [zoom.imag, zoom.real, shift.imag]], np.float64)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        target = cv2.warpAffine(target, matrix, target.shape[::-1], flags=flags, borderValue=(128,))
    start, criteria = _as_xy(first.corners), (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 4 + 4 * levels, 0.03)
    moved, status, error = cv2.calcOpticalFlowPyrLK(
        first.detail,
        target,
        start,
        start.copy(),
        winSize=_WINDOW,
        maxLevel=levels,
        criteria=criteria,
        minEigThreshold=1e-6,
    )
    end = zoom * (moved[:, 0] + 1j * moved[:, 1]).astype(np.complex128) + shift
    error = np.where(status == 1, error, np.inf)  # OpenCV leaves a lost corner's error unset, which NumPy may warn of.
    # A patch differs from an unrelated one by more than from flat grey.
    return end, (error.ravel() < 0.6 * first.from_grey) & _is_inside(second, end)


def _camera(start: Points, end: Points, tried: int, levels: int) -> tuple[Verdict, Motion] | None:
    """The motion that enough of the background's corners agree on. `tried` counts those that were not found too."""
    motion, agree = _fit(start, end, _INLIER)
    is_still = np.abs(end - start) < _STILL
    # Something large may pass a fixed camera, but little stays in place before a moving one: a logo or a clock.
    if _is_support(start[is_still & ~agree], int(agree.sum())):
        return Verdict.STILL, Motion()
    if not _is_support(start[agree], tried):
        return None
    if (distance := np.median(np.abs((motion.zoom - 1) * start[agree] + motion.shift))) < _STILL:
        return (Verdict.STILL, motion) if levels or 2 * agree.sum() > tried else None
    return (Verdict.SWEPT if distance > _CELL else Verdict.MOVED, motion) if levels else None


def _is_support(corners: Points, among: int) -> bool:
    """Whether corners are many, and too widely spread to lie on one object."""
    return len(corners) >= max(_MIN_CORNERS, _MIN_SHARE * among) and bool(corners.std() > 3 * _CELL)


def _fit(start: Points, end: Points, tolerance: float) -> tuple[Motion, Mask]:
    if len(start) < _MIN_CORNERS:
        return Motion(), np.zeros(len(start), np.bool_)
    matrix, agree = cv2.estimateAffinePartial2D(_as_xy(start), _as_xy(end), ransacReprojThreshold=tolerance)
    if matrix is None or not 0.25 < abs(complex(*matrix[:, 0])) < 4:
        return Motion(), np.zeros(len(start), np.bool_)
    return Motion(complex(*matrix[:, 0]), complex(*matrix[:, 2])), agree.ravel() == 1


def _by_shading(first: View, second: View) -> Verdict:
    """A verdict by light and shade, for views whose corners tell nothing."""
    shared = first.is_background & second.is_background
    if shared.mean() < _MIN_SHARE:
        shared[:] = True
    before, after = (view.smooth.reshape(-1, 3).take(np.flatnonzero(shared)[::7], axis=0) for view in (first, second))
    # Two plain backgrounds are alike whatever they belong to, but one pattern of light and shade is one scene.
    shades = np.stack([before.mean(axis=1), after.mean(axis=1)])
    if shades.std(axis=1).min() > _NOISE / 2 and np.corrcoef(shades)[0, 1] > _MIN_CORRELATION:
        return Verdict.SAME
    if np.median(np.abs(before - after).max(axis=1)) <= 2 * _NOISE:
        return Verdict.UNKNOWN
    levels = np.abs(np.sort(before, axis=0) - np.sort(after, axis=0)).max(axis=1)
    return Verdict.ALIKE if np.median(levels) <= 4 * _NOISE else Verdict.DIFFERENT


def _as_xy(points: Points) -> npt.NDArray[np.float32]:
    return np.column_stack([points.real, points.imag]).astype(np.float32)


def _is_inside(view: View, points: Points) -> Mask:
    height, width = view.grey.shape
    return np.asarray((points.real >= 0) & (points.real < width) & (points.imag >= 0) & (points.imag < height))


def _at(image: npt.NDArray[Any], points: Points) -> npt.NDArray[Any]:
    y, x = points.imag.clip(0, image.shape[0] - 1), points.real.clip(0, image.shape[1] - 1)
    return np.asarray(image[y.astype(int), x.astype(int)])
