"""One image file: its layout from the header alone, and its pixels as OpenCV and YOLO tools see them."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

import numpy as np
import numpy.typing as npt
import simplejpeg
from PIL import Image

from cropdeck.video.frame import SIZE_LIMIT, Pixels, is_too_large
from cropdeck.video.indexing.index import FrameLayout

# Pillow would try others too, some of which start programs.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF")
_EXIF_PREFIX = b"Exif\0\0"
_ORIENTATION_TAG = 0x0112
_JPEG_APP1, _JPEG_SCAN = 0xE1, 0xDA
_JPEG_SIZE_MARKERS = (0xC0, 0xC1, 0xC2)
# libjpeg's words for lost data, which it paints grey. Cameras leave a few spare bytes in sound files.
_JPEG_LOSS = re.compile(
    r"premature end|bad \w+ code|instead of RST|\d\d+ extraneous bytes before marker 0xd[0-79]", re.I
)
_DAMAGED = "it is damaged, truncated or not an image. Use a sound copy of it"

StoredShape = tuple[int, int, int]
"""The width and height as stored, and the EXIF orientation."""

Levels = tuple[int, int]
"""The 16-bit values that become black and white."""


class ImageHeader(NamedTuple):
    stored: StoredShape
    is_deep: bool = False  # 16 bits a sample.
    has_pages: bool = False


class ImageError(Exception):
    """Why an image cannot be used, and what to do about it."""


def upright_layout(stored: StoredShape) -> FrameLayout:
    width, height, orientation = stored
    if transpose := orientation > 4:
        width, height = height, width
    return FrameLayout(width, height, transpose, flip_x=orientation in (2, 3, 6, 7), flip_y=orientation in (3, 4, 7, 8))


def read_header(file: BinaryIO) -> ImageHeader:
    with _explained():
        header = ImageHeader(stored) if (stored := _jpeg_header(file)) else _png_header(file)
        if header is None:
            with Image.open(file, formats=_FORMATS) as image:
                is_deep = image.mode.startswith("I;16") or any(";16" in str(tile.args) for tile in image.tile[:1])
                # A JPEG's further pictures are previews and depth maps.
                has_pages = image.format != "MPO" and getattr(image, "is_animated", False)
                header = ImageHeader(
                    (*image.size, _orientation_of(image)), is_deep and image.format != "BMP", has_pages
                )
    width, height, _ = header.stored
    if is_too_large(width, height):
        raise ImageError(f"it is {width}x{height}. {SIZE_LIMIT}. Scale it down")
    if not width or not height:
        raise ImageError(_DAMAGED)
    return header


def read_pixels(content: bytes, stored: StoredShape, levels: Levels | None) -> Pixels:
    """8-bit RGB, not yet upright. Alpha is dropped. 16 bits keep their upper 8, unless grey ones have `levels`."""
    with _explained(), Image.open(io.BytesIO(content), formats=_FORMATS) as image:
        if image.size != stored[:2]:
            raise ImageError("it has changed since the folder was opened. Open the folder again")
        pixels = _checked_jpeg(content) if image.format in ("JPEG", "MPO") else None
        if pixels is None or image.mode == "CMYK":
            pixels = _to_rgb(image, levels)
        if _orientation_of(image) != stored[2]:  # A PNG may hold it after the pixels.
            raise ImageError("its rotation is not the one that its header gave. Save it again upright")
        return pixels


def sound_jpeg(content: bytes, stored: StoredShape) -> Pixels | None:
    """A small copy of an ordinary upright JPEG, which shows cheaply that it is sound. None for any other file."""
    with suppress(ValueError):
        height, width, colours, sampling = simplejpeg.decode_jpeg_header(content)
        if (width, height, 1) == stored and colours == "YCbCr" and sampling in ("444", "422", "420"):
            pixels: Pixels = simplejpeg.decode_jpeg(content, min_height=1, min_width=1, strict=True)
            return pixels
    return None


def read_deep(content: bytes) -> npt.NDArray[np.uint16]:
    """A 16-bit image's values: [height, width] if it is grey, or else RGB with only the upper bits."""
    with _explained(), Image.open(io.BytesIO(content), formats=_FORMATS) as image:
        if image.mode.startswith("I;16"):
            return np.asarray(image, np.uint16)
        return _to_rgb(image, None).astype(np.uint16) * np.uint16(256)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except Image.DecompressionBombError as error:
        raise ImageError(f"it is too large. {SIZE_LIMIT}. Scale it down") from error
    except Exception as error:  # Pillow's parsers raise many kinds for bad bytes.
        raise ImageError(_DAMAGED) from error


def _checked_jpeg(content: bytes) -> Pixels | None:
    """The pixels, or None for an unusual file that has lost nothing. Pillow would not tell of a loss."""
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(content, strict=True)
    except ValueError as complaint:
        if _JPEG_LOSS.search(str(complaint)):
            raise
        return None
    return pixels


def _to_rgb(image: Image.Image, levels: Levels | None) -> Pixels:
    if image.mode in ("I", "F"):
        raise ImageError("its samples are signed or 32-bit, with no fixed range. Save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):
        values = np.asarray(image)
        grey = np.interp(values, levels, (0.5, 255.5)) if levels else values >> 8
        return np.dstack([grey.astype(np.uint8)] * 3)
    image.info.pop("transparency", None)
    return np.asarray(image.convert("RGB"))


def _jpeg_header(file: BinaryIO) -> StoredShape | None:
    """None unless it is an ordinary JPEG. This and `_png_header` take about a ninth of Pillow's time."""
    if file.read(2) != b"\xff\xd8":
        return None
    size, exif = None, b""
    while True:
        lead, marker, length = struct.unpack(">BBH", file.read(4))
        if lead != 0xFF or not 0xC0 <= marker < 0xFF or length < 2:
            return None
        if marker == _JPEG_SCAN:
            return size and (size[1], size[0], _exif_orientation(exif))
        segment = file.read(length - 2)
        if marker in _JPEG_SIZE_MARKERS:
            size = struct.unpack_from(">HH", segment, 1)
        elif marker == _JPEG_APP1 and not exif and segment.startswith(_EXIF_PREFIX):
            exif = segment


def _png_header(file: BinaryIO) -> ImageHeader | None:
    """None unless it is a still PNG with no EXIF."""
    file.seek(0)
    if file.read(16) != b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR":
        return None
    width, height, bits = struct.unpack(">IIB8x", file.read(17))
    while True:
        length, kind = struct.unpack(">I4s", file.read(8))
        if kind == b"IDAT":
            return ImageHeader((width, height, 1), is_deep=bits == 16)
        if kind in (b"eXIf", b"acTL") or not kind.isalpha():
            return None
        file.seek(length + 4, io.SEEK_CUR)


def _orientation_of(image: Image.Image) -> int:
    """Pillow turns a TIFF itself. Its `getexif` would decode a whole PNG, and heed XMP, which OpenCV does not."""
    return 1 if image.format == "TIFF" else _exif_orientation(image.info.get("exif") or b"")


def _exif_orientation(exif: bytes) -> int:
    """1 to 8. Missing or broken EXIF means upright."""
    tiff = exif.removeprefix(_EXIF_PREFIX)
    order = "<" if tiff.startswith(b"II") else ">"
    try:
        (start,) = struct.unpack_from(f"{order}I", tiff, 4)
        (count,) = struct.unpack_from(f"{order}H", tiff, start)
        for entry in range(count):
            tag, value = struct.unpack_from(f"{order}H6xH", tiff, start + 2 + 12 * entry)
            if tag == _ORIENTATION_TAG:
                return int(value) if 1 <= value <= 8 else 1
    except struct.error:
        pass
    return 1
