"""What a scan learns about a video, and its saved form."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropdeck._util.arrays import Ints
from cropdeck._util.notices import Notice
from cropdeck.video.correction import Correction

NO_TIME = np.iinfo(np.int64).min

# Raise this whenever a scan would give another result, so that saved indexes are rebuilt.
VERSION = 4


@dataclass(frozen=True)
class FrameLayout:
    """The upright picture's size, and how to get it from the stored one: transpose first, then flip."""

    width: int
    height: int
    transpose: bool
    flip_x: bool
    flip_y: bool


@dataclass(frozen=True, eq=False)
class FrameIndex:
    fingerprint: str
    codec: str
    pixel_format: str
    layout: FrameLayout
    correction: Correction | None  # None leaves the pictures as they are stored.
    fps: float
    notices: tuple[Notice, ...]
    can_skip: bool  # Whether leaving out non-reference frames leaves the others exact.
    is_interlaced: bool
    is_strict: bool  # Whether the decoder gives up on a damaged picture, rather than leave part of it blank.
    packet_positions: Ints  # By ordinal: the byte offset, or -1.
    packet_sizes: Ints
    # Empty unless each frame is coded alone. Only then can another video fit the same sizes and most of the bytes.
    packet_checksums: Ints
    packet_times: Ints  # What to seek to, in the stream's time base, or NO_TIME.
    spoiled_packets: Ints  # Ordinals of those known to give wrong pictures, which a decoder may not notice.
    frame_packets: Ints  # By frame number: the ordinal of the packet that holds it.
    times_s: NDArray[np.float64]
    seek_points: Ints

    @cached_property
    def packet_frames(self) -> Ints:
        """By ordinal: the number of the packet's frame, or -1 if it shows none."""
        numbers = np.full(len(self.packet_sizes), -1, np.int64)
        np.maximum.at(numbers, self.frame_packets, np.arange(len(self.frame_packets)))
        return numbers

    @cached_property
    def last_reference(self) -> Ints:
        """By frame number: the highest frame decoded no later than it, and so the last that it may be built from."""
        return np.maximum.accumulate(self.packet_frames)[self.frame_packets]

    @cached_property
    def spoiled(self) -> frozenset[int]:
        return frozenset(self.spoiled_packets.tolist())

    def seek_point_for(self, number: int) -> int:
        return int(self.seek_points[np.searchsorted(self.seek_points, number, side="right") - 1])

    def to_bytes(self) -> bytes:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values.update(layout=asdict(self.layout), correction=self.correction and asdict(self.correction))
        return pack({**values, "notices": [one.plain() for one in self.notices]})

    @classmethod
    def from_bytes(cls, saved: bytes) -> "FrameIndex | None":
        """None if `saved` is damaged, from another version or not a video file's."""
        values = unpack(saved) or {}
        if found := values.get("correction"):
            values["correction"] = Correction(**found | {"levels": found["levels"] and tuple(found["levels"])})
        if values.keys() != {field.name for field in fields(cls)}:
            return None
        values.update(layout=FrameLayout(**values["layout"]), notices=tuple(Notice(**one) for one in values["notices"]))
        return cls(**values)


def pack(values: Mapping[str, Any]) -> bytes:
    """The saved form of any index: a line of JSON, and then the bytes of the arrays that it lists."""
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    facts = {name: values[name] for name in values if name not in arrays} | {"version": VERSION}
    facts["arrays"] = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    return zlib.compress(b"".join([json.dumps(facts).encode(), b"\n", *map(np.ndarray.tobytes, arrays.values())]), 1)


def unpack(saved: bytes) -> dict[str, Any] | None:
    """None if `saved` is damaged or from another version."""
    try:
        if saved.startswith(b"PK"):  # Earlier releases saved an .npz file, which is slow for short videos.
            values: dict[str, Any] = dict(np.load(io.BytesIO(saved), allow_pickle=False))
            values |= json.loads(values.pop("facts").tobytes())
        else:
            values = json.loads((content := io.BytesIO(zlib.decompress(saved))).readline())
            for name, dtype, shape in values.pop("arrays"):
                size = math.prod(shape) * np.dtype(dtype).itemsize
                values[name] = np.frombuffer(bytearray(content.read(size)), dtype).reshape(shape)
        return values if values.pop("version") == VERSION else None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError, TypeError, ValueError):
        return None
