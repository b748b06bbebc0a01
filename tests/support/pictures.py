"""Anamorphic, HDR and interlaced videos, each made from a picture whose right look is known."""

from fractions import Fraction
from itertools import chain

import av
import numpy as np
from av.video.reformatter import Colorspace

WIDTH, HEIGHT, FRAMES = 320, 192, 6
# Patches 40 pixels wide: skin, leaves, sky, red, yellow and three greys.
CHART = np.array(
    [(194, 150, 130), (87, 108, 67), (98, 122, 157), (175, 54, 60), (200, 180, 60), (20,) * 3, (120,) * 3, (200,) * 3]
)
_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def write(path, frames, *, codec="libx264", pixel_format="yuv420p", options=None, turn=0, matrix=None, **context):
    """`frames` are RGB arrays of 8 or 16 bits. `context` sets attributes of the encoder."""
    frames = iter(frames)
    first, levels = next(frames), "JPEG" if pixel_format.startswith("yuvj") else "MPEG"
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=25, options=options)
        height, width = first.shape[:2]
        for name, value in {
            "width": width,
            "height": height,
            "pix_fmt": pixel_format,
            "thread_count": 1,
            **context,
        }.items():
            setattr(stream.codec_context, name, value)
        if turn:
            stream.set_display_rotation(turn)
        for pixels in chain([first], frames):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24" if pixels.itemsize == 1 else "rgb48le")
            container.mux(
                stream.encode(frame.reformat(format=pixel_format, dst_colorspace=matrix, dst_color_range=levels))
            )
        container.mux(stream.encode())
    return path


def anamorphic(path, aspect=Fraction(2), *, turn=0):
    """A white thing in the middle, which a player shows as a square. It covers 48 stored rows."""
    picture, half = np.zeros((HEIGHT, WIDTH, 3), np.uint8), round(24 / aspect)
    picture[72:120, 160 - half : 160 + half] = 255
    return write(path, [picture] * FRAMES, turn=turn, sample_aspect_ratio=aspect)


def white_box(pixels):
    rows, columns = np.nonzero(pixels[..., 1] > 128)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def white_shape(pixels):
    """The white thing's width over its height."""
    x1, y1, x2, y2 = white_box(pixels)
    return (x2 - x1) / (y2 - y1)


def hdr(path, kind, *, pixel_format="yuv420p10le"):
    """CHART with its white at 203 nits, by BT.2100 and BT.2408. Its last rows are greys of 200 to 1,000 nits."""
    nits = np.tile((203 * (CHART / 255) ** 2.4 @ _TO_BT2020.T).repeat(40, axis=0), (HEIGHT, 1, 1))
    nits[-32:] = np.array([200, 300, 500, 1000]).repeat(80)[:, None]
    if kind == "pq":
        power = (nits / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        scene = (nits / 1000) ** (1 / 1.2)
        bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    tags = {"color_trc": 16 if kind == "pq" else 18, "color_primaries": 9, "colorspace": 9}
    frames = [(signal.clip(0, 1) * 65280).astype(np.uint16)] * FRAMES
    return write(path, frames, pixel_format=pixel_format, options={"crf": "4"}, matrix=Colorspace.BT2020, **tags)


def chart_error(pixels):
    """How many levels the worst of the patches is off, in a whole picture of any size."""
    columns = (np.arange(len(CHART)) + 0.5) / len(CHART) * pixels.shape[1]
    return np.abs(pixels[pixels.shape[0] // 2, columns.astype(int)] - CHART).max()


def interlaced(path, first="top", codec="libx264", pixel_format="yuv420p"):
    """A white bar at x = 40 + 20 n in frame n's first field, and 10 further on in its second."""

    def woven(number):
        picture = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
        for field, start in enumerate((0, 1) if first == "top" else (1, 0)):
            picture[40 + start : 160 : 2, 40 + 20 * number + 10 * field :][:, :40] = 255
        return picture

    options = {"x264-params": "tff=1" if first == "top" else "bff=1", "crf": "4"} if codec == "libx264" else None
    order = {"field_order": 2 if first == "top" else 3}
    return write(path, map(woven, range(FRAMES)), codec=codec, pixel_format=pixel_format, options=options, **order)


def combing(pixels):
    """The share of pixels that are far from the mean of those above and below."""
    green = pixels[..., 1].astype(int)
    return (np.abs(green[1:-1] - (green[2:] + green[:-2]) / 2) > 150).mean()
