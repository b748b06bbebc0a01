"""Damage that FFmpeg does not report: broken structure in MKV and WebM, and zeroed spans in H.264 and HEVC."""

import io
import re
from typing import BinaryIO, NamedTuple

import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck.video.indexing.units import Units

_SEGMENT, _CLUSTER = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
# Every other element that may stand at the top, in a segment or in a cluster.
_OTHERS = {
    bytes.fromhex(name)
    for name in (
        *("1a45dfa3", "114d9b74", "1549a966", "1654ae6b", "1c53bb6b", "1941a469", "1043a770", "1254c367"),
        *("a3", "a0", "e7", "a7", "ab", "af", "5854", "ec", "bf"),
    )
}
_SEARCH_BYTES = 1 << 20

_ZEROS = bytes(8)
# Zeros may pad the end of a unit, or lead up to a start code.
_HOLE = re.compile(_ZEROS + rb"[^\0\1]")
_LONG_HOLE = re.compile(bytes(128) + rb"[^\0\1]")  # Outside slices, some encoders break the rule in small ways.
_PADDING = bytes(16)
_MIN_REPEATS = 3


class Breaks(NamedTuple):
    """The byte at which each break starts, and whether the last cluster is incomplete."""

    positions: list[int]
    is_cut: bool


def find_breaks(file: BinaryIO) -> Breaks:
    """Walk a Matroska file's elements. FFmpeg skips a break silently, and goes on at the next cluster."""
    size = file.seek(0, io.SEEK_END)
    breaks: list[int] = []
    position = cluster_end = 0
    while position < size:
        file.seek(position)
        name, body, length = _element(file.read(12))
        end = 0 if length is None else position + body + length
        is_in_cluster = position < cluster_end
        if name in (_SEGMENT, _CLUSTER):
            position, cluster_end = position + body, end if name == _CLUSTER else 0
        elif name in _OTHERS and 0 < end <= (cluster_end if is_in_cluster else size):
            position = end
        elif resumed := _next_cluster(file, position + 1):
            breaks.append(position)
            position = resumed
        else:
            # Past the last cluster, only the file's index and tags can be hurt.
            return Breaks([*breaks, position] if is_in_cluster else breaks, is_cut=is_in_cluster)
    return Breaks(breaks, is_cut=cluster_end > size)


def _element(head: bytes) -> tuple[bytes, int, int | None]:
    """An element's id, where its body starts, and the body's length. A live recording leaves lengths unknown."""
    head = head.ljust(18, b"\0")
    id_bytes = 9 - head[0].bit_length()
    length_bytes = 9 - head[id_bytes].bit_length()
    if length_bytes > 8:
        return b"", 0, None
    body, unknown = id_bytes + length_bytes, (1 << 7 * length_bytes) - 1
    length = int.from_bytes(head[id_bytes:body]) & unknown
    return head[:id_bytes], body, None if length == unknown else length


def _next_cluster(file: BinaryIO, start: int) -> int | None:
    while True:
        file.seek(start)
        block = file.read(_SEARCH_BYTES)
        if (found := block.find(_CLUSTER)) >= 0:
            return start + found
        if len(block) < _SEARCH_BYTES:
            return None
        start += len(block) - len(_CLUSTER)


class HoleFinder:
    """Finds the zeroed spans that failed disks and downloads leave. Give it each packet in turn.

    H.264 and HEVC forbid three zero bytes in a row inside a slice, but their decoders make pictures of them.
    """

    def __init__(self, units: Units) -> None:
        self._units = units
        self._ordinal = -1
        self._ended_in_zeros = False
        self._found: set[int] = set()
        self._padded: set[int] = set()

    def add(self, packet: memoryview) -> None:
        self._ordinal += 1
        if not self._units.apply:
            return
        data = bytes(packet)
        if data.startswith(_ZEROS[:5]) and self._units.length_bytes:
            self._found.add(self._ordinal)
            if self._ended_in_zeros:
                self._found.add(self._ordinal - 1)
        elif _ZEROS in data and any(map(self._has_hole, self._units.of(data))):
            self._found.add(self._ordinal)
        if data.endswith(_PADDING):
            self._padded.add(self._ordinal)
        self._ended_in_zeros = data.endswith(b"\0")

    def ordinals(self, is_key: Ints) -> Ints:
        """The packets with holes; none if most keyframes have one, since some cameras put their own data there."""
        # An encoder that pads with zeros does so often.
        suspects = self._found | (self._padded if len(self._padded) < _MIN_REPEATS else set())
        found = np.array([ordinal for ordinal in sorted(suspects) if ordinal < len(is_key)], np.int64)
        in_keyframes = int(is_key[found].sum())
        is_routine = in_keyframes >= _MIN_REPEATS and in_keyframes > 0.9 * is_key.sum()
        return found[:0] if is_routine else found

    def _has_hole(self, unit: bytes) -> bool:
        return bool((_HOLE if self._units.is_slice(unit) else _LONG_HOLE).search(unit))
