"""A folder of images as the frames of a video: which files, in what order, and how each is read."""

import hashlib
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import av
import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck._util.notices import Notice, warning
from cropdeck._util.paths import IMAGE_SUFFIXES, is_folder, natural_key, printable
from cropdeck._util.progress import Stage
from cropdeck._util.wording import some_of
from cropdeck.errors import CropdeckError
from cropdeck.video.contrast import deep_levels
from cropdeck.video.frame import Frame
from cropdeck.video.image_file import ImageError, Levels, read_header, read_pixels, sound_jpeg, upright_layout
from cropdeck.video.indexing.index import pack, unpack
from cropdeck.video.reader import FrameReader, FrameUnreadableError

_FINGERPRINT_IMAGES, _FINGERPRINT_BYTES = 8, 1 << 16
_UNCOMPRESSED_SUFFIXES = (".bmp", ".tif", ".tiff")
_WHOLE_IMAGE_BYTES = 128_000_000
_MAX_NAMED = 5
_IMAGES_PER_REPORT = 500

Listing = dict[str, int]
"""Each image's name and its size in bytes, in frame order."""


def list_images(folder: Path) -> Listing:
    """The images directly in a folder, in natural order (2 before 10), without hidden files. Image i is frame i."""
    listing = {}
    for entry in _entries(folder):
        try:
            listing[entry.name] = entry.stat().st_size
        except OSError:  # A broken link keeps its place.
            listing[entry.name] = 0
    if not listing:
        raise CropdeckError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)}). Choose a folder that does.")
    return listing


def images_fingerprint(folder: Path, listing: Listing) -> str:
    """A hash of every name and size, and of the start of a few images. It survives copying and moving the folder.

    A size says nothing of an uncompressed image, and its start is only its edge. So such images are read whole: all of
    them, or in a large folder an even spread.
    """
    digest = hashlib.blake2b(os.fsencode("/".join(map("{}/{}".format, listing, listing.values()))), digest_size=16)
    names = [name for name, size in listing.items() if size]
    for name in names[:: len(names) // _FINGERPRINT_IMAGES + 1]:
        with suppress(OSError), (folder / name).open("rb") as file:
            digest.update(file.read(_FINGERPRINT_BYTES))
    content = f"{len(listing)}-images-{digest.hexdigest()}"
    if not (uncompressed := _uncompressed(listing)):
        return content
    checksum = 0
    for name in uncompressed[:: _sampling_step(uncompressed, listing)]:
        with suppress(OSError), (folder / name).open("rb") as file:
            while block := file.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
    return f"{content}+{checksum:08x}"


def short_fingerprint(content: str) -> str:
    """Without the checksum of whole images, as releases up to 0.2 recorded it."""
    return content.partition("+")[0]


def _uncompressed(listing: Listing) -> list[str]:
    """The images that seem uncompressed: by their format, or since a neighbour has exactly the same size."""
    alike = {name for pair in pairwise(listing) if listing[pair[0]] == listing[pair[1]] for name in pair}
    return [
        name
        for name, size in listing.items()
        if size and (name in alike or name.lower().endswith(_UNCOMPRESSED_SUFFIXES))
    ]


def _sampling_step(names: list[str], listing: Listing) -> int:
    return sum(listing[name] for name in names) // _WHOLE_IMAGE_BYTES + 1


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as found:
            entries = [
                e for e in found if e.name.lower().endswith(IMAGE_SUFFIXES) and e.name[0] != "." and not is_folder(e)
            ]
    except OSError as error:
        raise CropdeckError(
            f"{folder} cannot be read ({error.strerror}). Check the path and its permissions."
        ) from error
    return sorted(entries, key=lambda entry: (natural_key(entry.name.rpartition(".")[0]), entry.name))


@dataclass(frozen=True, eq=False)
class ImageFolder:
    """A folder's index. `headers` has a `StoredShape` row for each image, or zeros for one in `problems`."""

    path: Path
    fingerprint: str
    names: tuple[str, ...]
    file_sizes: Ints
    headers: Ints
    problems: dict[str, str]
    levels: Levels | None
    remarks: list[Notice]

    @classmethod
    def read(cls, folder: Path, saved: bytes | None) -> "ImageFolder":
        listing = list_images(folder)
        content = images_fingerprint(folder, listing)
        known = unpack(saved) if saved else None
        if known and known["fingerprint"] in (content, short_fingerprint(content)):
            headers, problems = known["headers"], known["problems"]
            levels, remarks = known.get("levels"), [Notice(**one) for one in known.get("remarks", [])]
        else:
            headers, problems, deep, paged = _read_headers(folder, listing)
            levels, remarks = deep_levels([folder / name for name in deep])
            if paged:
                hint = "Save each page or frame as an image of its own."
                remarks.append(warning("pages", printable(f"Only the first page of {some_of(paged)} is read. {hint}")))
        if len(problems) == len(listing):
            name, why = next(iter(problems.items()))
            raise CropdeckError(f"No image in {folder} can be read. The first is {name}: {why}.")
        sizes = np.array(list(listing.values()))
        return cls(folder.absolute(), content, tuple(listing), sizes, headers, problems, levels, remarks)

    def to_bytes(self) -> bytes:
        saved = {name: getattr(self, name) for name in ("fingerprint", "headers", "problems", "levels")}
        return pack(saved | {"remarks": [notice.plain() for notice in self.remarks]})

    def digest(self) -> str:
        """Where the fingerprint has read only some of the uncompressed images, their times stand in for the others."""
        listing = dict(zip(self.names, self.file_sizes.tolist(), strict=True))
        names, times = _uncompressed(listing), hashlib.blake2b(digest_size=16)
        for name in names if _sampling_step(names, listing) > 1 else ():
            with suppress(OSError):
                stat = (self.path / name).stat()
                times.update(f"{stat.st_mtime_ns}/{stat.st_ctime_ns}/".encode())
        return f"{self.fingerprint}-{times.hexdigest()}"

    def check_unchanged(self) -> None:
        """Its images are checked as they are read."""
        if not self.path.is_dir():
            raise CropdeckError(f"{self.path} does not exist. Check the path.")

    def reader(self, *, threads: int, for_screen: bool) -> FrameReader:
        return _ImageReader(self)

    def rough_reader(self, *, threads: int) -> FrameReader:
        return _ImageReader(self, is_rough=True)

    def upright_sizes(self) -> Ints:
        """An unreadable image gets the size of the first readable one, so that its boxes still have a place."""
        sizes = np.where(self.headers[:, 2:] > 4, self.headers[:, 1::-1], self.headers[:, :2])
        is_known = sizes[:, 0] > 0
        sizes[~is_known] = sizes[is_known.argmax()]
        return sizes

    def notices(self) -> tuple[Notice, ...]:
        named = [f"{name} cannot be read: {why}." for name, why in self.problems.items()]
        if len(named) > _MAX_NAMED:
            named[_MAX_NAMED - 1 :] = [f"{len(named) - _MAX_NAMED + 1:,} more images cannot be read."]
        return (*(warning("unreadable_image", printable(text)) for text in named), *self.remarks)


def _read_headers(folder: Path, listing: Listing) -> tuple[Ints, dict[str, str], list[str], list[str]]:
    """The headers, the problems by name, and the names of the 16-bit images and of those with several pages."""
    headers, problems, deep, paged = [], {}, [], []
    prefix = f"{folder}{os.sep}"
    stage = Stage("Indexing images", len(listing), "image") if len(listing) >= _IMAGES_PER_REPORT else None
    for count, (name, size) in enumerate(listing.items(), 1):
        if stage and count % _IMAGES_PER_REPORT == 0:
            stage.advance(_IMAGES_PER_REPORT)
        try:
            if not size:  # A pipe has no size either, and opening it would block.
                raise ImageError("it is empty or missing. Copy it again")
            with open(prefix + name, "rb", buffering=4096) as file:  # noqa: PTH123 (a Path costs as much as the header)
                header = read_header(file)
            headers.append(header.stored)
            if header.is_deep:
                deep.append(name)
            if header.has_pages:
                paged.append(name)
        except (ImageError, OSError) as error:
            headers.append((0, 0, 0))
            problems[name] = _why(error)
    return np.array(headers, np.int64), problems, deep, paged


def _why(error: ImageError | OSError) -> str:
    return f"{error.strerror}. Check the file and its permissions" if isinstance(error, OSError) else str(error)


class _ImageReader(FrameReader):
    """Checks each image as it reads it, since listing a large folder again would delay the first frame."""

    def __init__(self, folder: ImageFolder, *, is_rough: bool = False) -> None:
        folder.check_unchanged()
        super().__init__(str(folder.path), len(folder.names))
        self._folder, self._is_rough = folder, is_rough

    def _decode(self, number: int, is_needed: Callable[[int], bool], keep: Callable[[Frame], None] | None) -> Frame:
        folder = self._folder
        name, stored = folder.names[number], tuple(folder.headers[number].tolist())
        try:
            if name in folder.problems:
                raise ImageError(folder.problems[name])
            if (folder.path / name).stat().st_size != folder.file_sizes[number]:
                raise ImageError("it has changed since the folder was opened. Open the folder again")
            content = (folder.path / name).read_bytes()
            small = sound_jpeg(content, stored) if self._is_rough else None
            pixels = read_pixels(content, stored, folder.levels) if small is None else small
        except (ImageError, OSError) as error:
            raise FrameUnreadableError(self._where, number, f"{name}: {_why(error)}") from error
        picture = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), format="rgb24")
        frame = Frame(number, picture, upright_layout(stored))
        frame.jpeg_file = None if small is None else content
        return frame
