"""The tracker that needs no model: a correlation filter on gradients and colours, with a motion prior.

The filter is held to the object's own pixels as in CSR-DCF (Lukežič et al., 2017), a colour histogram votes beside it
as in Staple (Bertinetto et al., 2016), and a second filter finds the scale as in DSST (Danelljan et al., 2014).
Lengths are in units of the box's size, the root of its area.
"""

import cv2
import numpy as np
import numpy.typing as npt
from scipy import fft

from cropdeck._util.arrays import Floats
from cropdeck.video.frame import Pixels

Spectrum = npt.NDArray[np.complex64]

BOX_PIXELS = 36
MARGIN = 1.0
PEAK_WIDTH = 0.08
LEARNING_RATE = 0.03
COLOUR_WEIGHT = 0.7
HISTOGRAM_WEIGHT = 0.4
STIFFNESS = 1.0
MIN_MASK = 0.3
# The standard deviation of the motion prior, and the learning rate of the velocity.
MOTION_SPREAD = 0.4
VELOCITY_RATE = 0.25
# Thresholds on the peak over its running mean. Under the first, the object is occluded. From the second on, the
# filter learns at the full rate.
HIDDEN_BELOW = 0.45
CLEAR_FROM = 0.8
USUAL_RATE = 0.05
SCALES = 1.035 ** np.arange(-6, 7)
SCALE_PIXELS = 24
SCALE_RATE = 0.75
MAX_ASPECT = 16
MIN_SIZE = 4

Channels = npt.NDArray[np.float32]

CELL = 4
COLOUR_BINS = 16**3
_DIRECTIONS = 18
_MAX_GRADIENT = 0.4
_CAMERA_SIDE = 256
_CAMERA_GRID = np.stack(np.meshgrid(*[np.linspace(0.1, 0.9, 7)] * 2), axis=-1).reshape(-1, 2)
# Each colour channel says how near a pixel is to one of these, in Lab.
_PALETTE = np.array(
    [(light, 0, 0) for light in (10, 70, 130, 190, 250)]
    + [(light, a, b) for light in (70, 170) for a, b in ((25, 15), (-20, 20), (0, -25), (0, 35))],
    np.float32,
)
_PALETTE_WIDTH = np.array([40, 16, 16], np.float32)


class Pyramid:
    """An image pyramid, so that a large box costs no more than a small one and does not alias."""

    def __init__(self, frame: Pixels) -> None:
        self._levels = [frame]
        self.size = np.array(frame.shape[1::-1])

    def patch(self, centre: Floats, step: float, size: tuple[int, int]) -> Pixels:
        """`size` pixels around `centre`, each `step` pixels of the frame wide. The frame's edges are repeated."""
        level = int(np.clip(np.log2(step * 1.25), 0, np.log2(self.size.min())))
        while len(self._levels) <= level:
            last = self._levels[-1]
            even = last[: last.shape[0] & ~1, : last.shape[1] & ~1]
            self._levels.append(np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)))
        step /= 2**level
        x, y = centre / 2**level - 0.5 - step * (np.array(size) - 1) / 2
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        transform = np.array([[step, 0, x], [0, step, y]])
        return np.asarray(
            cv2.warpAffine(self._levels[level], transform, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        )


class Camera:
    """Measures the shift of the whole picture from frame to frame."""

    def __init__(self, frame: Pyramid) -> None:
        self._step = max(frame.size.max() / _CAMERA_SIDE, 1)
        self._size = np.maximum(frame.size / self._step, 1).astype(int)
        self._points = (_CAMERA_GRID * self._size).astype(np.float32)
        self._last = self._shrunk(frame)

    def shift(self, frame: Pyramid) -> Floats:
        before, self._last = self._last, self._shrunk(frame)
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            before, self._last, self._points, self._points.copy(), winSize=(15, 15), maxLevel=2
        )
        shifts = (moved - self._points)[found.ravel() > 0]
        return np.median(shifts, axis=0) * self._step if len(shifts) > len(self._points) / 4 else np.zeros(2)

    def _shrunk(self, frame: Pyramid) -> Pixels:
        patch = frame.patch(self._size * self._step / 2, self._step, tuple(self._size))
        return np.asarray(cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY))


def gradients(patch: Pixels) -> Channels:
    """By cell, a histogram of the gradients' directions, with and without sign, whatever the contrast."""
    grey = cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY)
    across, down = (cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0))
    strength, angle = cv2.cartToPolar(across, down)
    rows, columns = grey.shape[0] // CELL, grey.shape[1] // CELL
    # Counted in half cells and then blurred, a gradient moves smoothly from one cell to the next.
    halves = (np.arange(grey.shape[0]) // 2 * 2 * columns)[:, None] + np.arange(grey.shape[1]) // 2
    bins = halves * _DIRECTIONS + (angle * (_DIRECTIONS / 2 / np.pi) + 0.5).astype(np.int32) % _DIRECTIONS
    counts = np.bincount(bins.ravel(), strength.ravel(), 4 * rows * columns * _DIRECTIONS).astype(np.float32)
    spread = np.array([1, 3, 3, 1], np.float32) / 4
    signed = cv2.sepFilter2D(counts.reshape(2 * rows, 2 * columns, -1), -1, spread, spread, anchor=(1, 1))[::2, ::2]
    signed = np.ascontiguousarray(signed.transpose(2, 0, 1))
    unsigned = signed[: _DIRECTIONS // 2] + signed[_DIRECTIONS // 2 :]
    contrast = np.sqrt(cv2.blur((unsigned**2).sum(axis=0), (3, 3)) + (2 * CELL**2) ** 2)
    return np.asarray(np.minimum(np.concatenate([signed, unsigned]) / (2 * contrast), _MAX_GRADIENT / 2), np.float32)


def colours(patch: Pixels) -> Channels:
    """By cell, its share of each colour of the palette."""
    cells = cv2.resize(patch, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)
    lab = (cv2.cvtColor(cells, cv2.COLOR_RGB2Lab) - np.array([0, 128, 128], np.float32)) / _PALETTE_WIDTH
    palette = _PALETTE / _PALETTE_WIDTH
    nearness = palette @ lab.reshape(-1, 3).T - (palette**2).sum(axis=1, keepdims=True) / 2
    shares = np.exp(nearness - nearness.max(axis=0))
    return np.asarray((shares / shares.sum(axis=0)).reshape(-1, *cells.shape[:2]), np.float32)


def colour_bins(patch: Pixels) -> npt.NDArray[np.uint16]:
    coarse = (patch >> 4).astype(np.uint16)
    return np.asarray(coarse[..., 0] << 8 | coarse[..., 1] << 4 | coarse[..., 2])


class CorrelationTracker:
    """`peak` is how well the last frame matched, from 0 to about 1."""

    def __init__(self, frame: Pixels, corners: Floats) -> None:
        picture, sides = Pyramid(frame), corners[2:] - corners[:2]
        self._centre, self._velocity = (corners[:2] + corners[2:]) / 2, np.zeros(2)
        self._size = max(float(np.sqrt(sides.prod())), MIN_SIZE)
        self._shape = sides / self._size
        shape = self._shape.clip(MAX_ASPECT**-0.5, MAX_ASPECT**0.5)
        self._camera, self._scale = Camera(picture), _ScaleFilter(shape)
        self._position = _PositionFilter(shape)
        self._seen, self._hidden, self._usual, self.peak = 0, 0, 0.0, 1.0
        self._learn(picture, 1)

    def update(self, frame: Pixels) -> Floats | None:
        """The object's corners in the next frame, or None if it cannot be seen."""
        picture = Pyramid(frame)
        self._centre = self._centre + self._velocity + self._camera.shift(picture)
        # The prediction means little until there is a velocity, and less with each frame that the object is hidden.
        spread = MOTION_SPREAD * (1 + 3 / (1 + self._seen) + self._hidden / 10)
        offset, self.peak = self._position.locate(self._patch(picture), spread)
        clearness = self.peak / (self._usual or max(self.peak, 0.5))
        if clearness < HIDDEN_BELOW:
            self._hidden += 1
            return None
        trust = min((clearness - HIDDEN_BELOW) / (CLEAR_FROM - HIDDEN_BELOW), 1)
        self._seen += 1
        self._centre = self._centre + offset * self._size
        self._velocity += max(VELOCITY_RATE * trust, 1 / self._seen) * offset * self._size / (1 + self._hidden)
        self._usual += max(USUAL_RATE, 1 / self._seen) * (self.peak - self._usual)
        self._hidden = 0
        growth = self._scale.growth(picture, self._centre, self._size) ** (SCALE_RATE * trust)
        self._size = float(np.clip(self._size * growth, MIN_SIZE, 2 * picture.size.max()))
        self._learn(picture, LEARNING_RATE * trust)
        half = self._shape * self._size / 2
        return np.concatenate([self._centre - half, self._centre + half])

    def _patch(self, picture: Pyramid) -> Pixels:
        return picture.patch(self._centre, self._size / BOX_PIXELS, self._position.patch_size)

    def _learn(self, picture: Pyramid, rate: float) -> None:
        self._position.learn(self._patch(picture), rate)
        self._scale.learn(picture, self._centre, self._size, rate)


class _PositionFilter:
    """Finds the object in a patch in which its size is BOX_PIXELS."""

    def __init__(self, shape: Floats) -> None:
        columns, rows = (fft.next_fast_len(int(n), real=True) for n in (shape + 2 * MARGIN) * BOX_PIXELS / CELL)
        self._cells, self.patch_size = (rows, columns), (columns * CELL, rows * CELL)
        self._box_cells = tuple(int(n) | 1 for n in shape * BOX_PIXELS / CELL)
        self._window = np.outer(np.hanning(rows + 2)[1:-1], np.hanning(columns + 2)[1:-1]).astype(np.float32)
        y, x = (fft.fftfreq(n, 1 / n) * CELL / BOX_PIXELS for n in self._cells)
        self._distances = y[:, None] ** 2 + x**2
        self._wanted = fft.rfft2(np.exp(-self._distances / (2 * PEAK_WIDTH**2)).astype(np.float32))
        # For each pixel, how far it is from the middle, where 1 is the box's edge.
        x, y = (abs(np.arange(n) - (n - 1) / 2) / (BOX_PIXELS / 2) for n in self.patch_size)
        x, y = x / shape[0], y / shape[1]
        outside = np.maximum(y[:, None], x) > 1
        self._weights = np.stack([np.maximum(1 - (y[:, None] ** 2 + x**2) / 1.2, 0) * ~outside, outside]).reshape(2, -1)
        self._weights /= self._weights.sum(axis=1, keepdims=True)
        self._box = self._by_cell(~outside)
        self._histograms = np.zeros((2, COLOUR_BINS))
        self._template = self._filter = np.zeros(1, np.complex64)

    def learn(self, patch: Pixels, rate: float) -> None:
        bins = colour_bins(patch)
        counts = np.stack([np.bincount(bins.ravel(), weights, COLOUR_BINS) for weights in self._weights])
        self._histograms += rate * (counts - self._histograms)
        self._template = self._template + np.float32(rate) * (self._spectrum(patch) - self._template)
        likely = self._likelihood(bins)
        mask = self._box * np.clip(2 * likely, MIN_MASK, 1)
        # ADMM: fit the wanted response frequency by frequency, then cut the filter back to the mask.
        template, conjugate = self._template, self._template.conj()
        energy = (template * conjugate).real.sum(axis=0)
        gain = template / (energy + STIFFNESS * energy.mean())
        excess = np.zeros_like(template)
        for _ in range(12 if rate == 1 else 2):
            near = self._filter - excess
            free = near + gain * (self._wanted - (conjugate * near).sum(axis=0)) + excess
            self._filter = fft.rfft2(mask * fft.irfft2(free, self._cells))
            excess = free - self._filter
        self._own = fft.irfft2((template * self._filter.conj()).sum(axis=0), self._cells).max()

    def locate(self, patch: Pixels, spread: float) -> tuple[Floats, float]:
        """The object's offset from the patch's middle, and the filter's response there."""
        response = fft.irfft2((self._spectrum(patch) * self._filter.conj()).sum(axis=0), self._cells)
        response /= max(self._own, 1e-6)
        votes = fft.ifftshift(cv2.blur(self._likelihood(colour_bins(patch)), self._box_cells))
        score = (1 - HISTOGRAM_WEIGHT) * response + HISTOGRAM_WEIGHT * votes
        prior = np.exp(-self._distances / (2 * spread**2))
        row, column = np.unravel_index((score * prior).argmax(), self._cells)
        place = np.array([_summit(score[row], int(column)), _summit(score[:, column], int(row))])
        cells = np.array(self._cells[::-1])
        return ((place + cells / 2) % cells - cells / 2) * CELL / BOX_PIXELS, float(response[row, column])

    def _spectrum(self, patch: Pixels) -> Spectrum:
        channels = np.concatenate([gradients(patch), COLOUR_WEIGHT * colours(patch)])
        channels -= channels.mean(axis=(1, 2), keepdims=True)
        return np.asarray(fft.rfft2(channels * self._window))

    def _likelihood(self, bins: npt.NDArray[np.uint16]) -> Channels:
        """By cell, how much more its colours belong to the object than to its surroundings, from 0 to 1."""
        inside, outside = self._histograms
        return self._by_cell((inside / (inside + outside + 1e-4)).astype(np.float32).take(bins))

    def _by_cell(self, pixels: npt.NDArray[np.generic]) -> Channels:
        return np.asarray(cv2.resize(np.asarray(pixels, np.float32), self._cells[::-1], interpolation=cv2.INTER_AREA))


class _ScaleFilter:
    """A one-dimensional correlation filter over patches of the object at rising scales."""

    def __init__(self, shape: Floats) -> None:
        self._patch_size = tuple(CELL * np.maximum(np.rint(shape * SCALE_PIXELS / CELL), 2).astype(int))
        self._window = np.hanning(len(SCALES) + 2)[1:-1, None].astype(np.float32)
        self._wanted = fft.rfft(np.exp(-((np.arange(len(SCALES)) - len(SCALES) // 2) ** 2) / 2))[:, None]
        self._numerator, self._energy = np.zeros(1, complex), np.zeros(1)

    def learn(self, picture: Pyramid, centre: Floats, size: float, rate: float) -> None:
        template = self._spectrum(picture, centre, size)
        self._numerator = self._numerator + rate * (self._wanted * template.conj() - self._numerator)
        self._energy = self._energy + rate * ((abs(template) ** 2).sum(axis=1) - self._energy)

    def growth(self, picture: Pyramid, centre: Floats, size: float) -> float:
        template = self._spectrum(picture, centre, size)
        response = fft.irfft((self._numerator * template).sum(axis=1) / (self._energy + 0.01), len(SCALES))
        if response.max() <= 0:
            return 1
        return float(np.interp(_summit(response, int(response.argmax())), np.arange(len(SCALES)), SCALES))

    def _spectrum(self, picture: Pyramid, centre: Floats, size: float) -> Spectrum:
        patches = [picture.patch(centre, 1.15 * size * scale / SCALE_PIXELS, self._patch_size) for scale in SCALES]
        by_scale = gradients(np.vstack(patches)).transpose(1, 0, 2).reshape(len(SCALES), -1)
        return np.asarray(fft.rfft(by_scale * self._window, axis=0))


def _summit(values: npt.NDArray[np.floating], index: int) -> float:
    """Where the parabola through a value and its two neighbours peaks. The ends wrap around."""
    before, peak, after = values.take([index - 1, index, index + 1], mode="wrap").tolist()
    bend = 2 * peak - before - after
    return index + (float(np.clip((after - before) / (2 * bend), -1, 1)) if bend > 0 else 0)
