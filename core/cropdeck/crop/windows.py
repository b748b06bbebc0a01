"""Pure geometry: which pixels are cut for a box, and where they land in its crop."""

from dataclasses import dataclass, fields, replace

import numpy as np
import numpy.typing as npt

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.pixels import stretch_of
from cropdeck.crop.settings import CropSettings

WINDOW_INPUTS = ("crop_pos_x", "crop_pos_y", "crop_w", "crop_h")
"""What DALI's crop is fed for each window."""

# Far beyond any frame, and small enough that no later step overflows.
_FARTHEST = 1e9


@dataclass(frozen=True, kw_only=True, eq=False)
class Windows:
    """The windows of boxes, as columns with a row for each box.

    `x, y, w, h` is cut from the frame and always lies inside it; `pos_x, pos_y` is the same place as DALI's
    crop_pos_x and crop_pos_y. The cut is scaled to `scaled_w, scaled_h` and centred between black bars in a crop of
    `out_w, out_h`. An `empty` box has no pixel in the frame and gives no crop; the rest of its row means nothing.
    """

    x: Ints
    y: Ints
    w: Ints
    h: Ints
    pos_x: Floats
    pos_y: Floats
    scaled_w: Ints
    scaled_h: Ints
    out_w: Ints
    out_h: Ints
    empty: npt.NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | list[int] | npt.NDArray[np.integer | np.bool_]) -> "Windows":
        return Windows(**{field.name: getattr(self, field.name)[rows] for field in fields(self)})

    def stretched(self, size_wh: npt.ArrayLike) -> "Windows":
        """The same cuts, scaled without bars to one (width, height), or to one for each."""
        width, height = np.broadcast_to(size_wh, (len(self), 2)).T
        return replace(self, scaled_w=width, scaled_h=height, out_w=width, out_h=height)


def crop_position(start: Ints, length: Ints, frame_length: Ints) -> Floats:
    """DALI's crop_pos: where a window starts, as a fraction of the room that it has to move in (0 with no room)."""
    position: Floats = start / np.maximum(frame_length - length, 1)
    return position


def is_visible(corners: Floats, frame_wh: Ints) -> npt.NDArray[np.bool_]:
    """Whether each of [n, 4] boxes has some area within its frame."""
    has_area = np.minimum(corners[:, 2:], frame_wh) > np.maximum(corners[:, :2], 0)
    return np.asarray(np.isfinite(corners).all(axis=1) & has_area[:, 0] & has_area[:, 1])


def plan_windows(
    xyxy: npt.ArrayLike, frame_wh: npt.ArrayLike, settings: CropSettings, pixel_aspect: npt.ArrayLike = 1.0
) -> Windows:
    """The windows of [n, 4] boxes. `frame_wh` is one (width, height), or one for each box, and so is `pixel_aspect`.

    Boxes and cuts are in stored pixels, and crops in square ones, so scaling the cut gives its true shape.
    """
    corners = np.asarray(xyxy, np.float64).reshape(-1, 4)
    # From here on every array is [n, 2]: the x axis beside the y axis.
    frame = np.broadcast_to(np.asarray(frame_wh, np.int64).reshape(-1, 2), (len(corners), 2))
    stretch = stretch_of(pixel_aspect).reshape(-1, 2)
    low, high = np.hsplit(np.nan_to_num(corners).clip(-_FARTHEST, _FARTHEST), 2)
    margin = (high - low) * settings.pad
    first, last = _nearest(low - margin), _nearest(high + margin)

    if settings.size == "native":
        start, size = _clip(first, last, frame)
        scaled = out = _nearest(size * stretch)
    else:
        out = np.broadcast_to(np.array(settings.size, np.int64), frame.shape)
        shape = out / stretch  # The output, in stored pixels.
        if settings.fit == "window":
            wanted = np.maximum(_nearest(shape), 1)
            start, size = _slide(_nearest((low + high - wanted) / 2), wanted, frame)
            scaled = np.where(size == wanted, out, _nearest(size * stretch))
        elif settings.fit == "expand":
            padded = np.maximum(last - first, 1)
            wanted = np.maximum(padded, _nearest(padded[:, ::-1] * shape / shape[:, ::-1]))
            start, size = _slide(first - (wanted - padded) // 2, wanted, frame)
            # Whole pixels rarely have exactly the output's shape, and that alone must not bring bars.
            is_rounded = size == _nearest(size[:, ::-1] * shape / shape[:, ::-1])
            scaled, barred = out.copy(), ~(is_rounded[:, 0] | is_rounded[:, 1])
            scaled[barred] = _scale_into((size * stretch)[barred], out[barred])
        else:
            start, size = _clip(first, last, frame)
            scaled = _scale_into(size * stretch, out) if settings.fit == "letterbox" else out

    position = crop_position(start, size, frame)
    return Windows(
        x=start[:, 0],
        y=start[:, 1],
        w=size[:, 0],
        h=size[:, 1],
        pos_x=position[:, 0],
        pos_y=position[:, 1],
        scaled_w=scaled[:, 0],
        scaled_h=scaled[:, 1],
        out_w=out[:, 0],
        out_h=out[:, 1],
        empty=~is_visible(corners, frame),
    )


def _nearest(values: npt.NDArray[np.floating]) -> Ints:
    """Halves go up. Rounding them to even would change a window's size as its box moves by whole pixels."""
    return np.floor(values + 0.5).astype(np.int64)


def _clip(first: Ints, last: Ints, frame: Ints) -> tuple[Ints, Ints]:
    """The start and size of the part inside the frame: one pixel at least."""
    start = np.clip(first, 0, frame - 1)
    return start, np.clip(last, start + 1, frame) - start


def _slide(start: Ints, size: Ints, frame: Ints) -> tuple[Ints, Ints]:
    """The start and size after moving inside the frame, shrinking only where the frame is smaller."""
    size = np.minimum(size, frame)
    return np.clip(start, 0, frame - size), size


def _scale_into(size: Floats, out: Ints) -> Ints:
    """The largest size of the same shape that fits the output."""
    return np.maximum(_nearest(size * (out / size).min(axis=1, keepdims=True)), 1)


def whole_frame_windows(frame_wh: Ints, pixel_aspect: npt.ArrayLike = 1.0) -> Windows:
    """For each of [n, 2] sizes, the window that takes the whole picture, in its true shape."""
    return plan_windows(np.hstack([0 * frame_wh, frame_wh]), frame_wh, CropSettings(size="native", pad=0), pixel_aspect)
