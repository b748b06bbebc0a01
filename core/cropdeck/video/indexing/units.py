"""The units of an H.264 or HEVC packet, and what they tell without being decoded."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import av

if TYPE_CHECKING:
    from cropdeck.video.demuxer import VideoPacket

_IDR_OF_H264, _RANDOM_ACCESS_OF_HEVC = 5, range(16, 22)
# More than a slice's header takes, unless it weights many references.
_SKETCHED_BYTES = 96


class Units:
    """In MP4 and MKV each unit follows its length, of `length_bytes`. Elsewhere that is 0, and a start code leads."""

    def __init__(self, codec: str, extradata: bytes | None) -> None:
        self.apply, self._is_hevc = codec in ("h264", "hevc"), codec == "hevc"
        at = 21 if self._is_hevc else 4
        has_lengths = self.apply and extradata and extradata[0] == 1 and len(extradata) > at
        self.length_bytes = (extradata[at] & 3) + 1 if extradata and has_lengths else 0

    def of(self, data: bytes) -> Iterator[bytes]:
        if not self.length_bytes:
            yield from data.split(b"\0\0\1")
            return
        start = 0
        while start < len(data):
            body = start + self.length_bytes
            length = int.from_bytes(data[start:body])
            start = body + length if length else len(data)  # After a zeroed length, the rest counts as one unit.
            yield data[body:start]

    def is_slice(self, unit: bytes) -> bool:
        """A zeroed type counts as a slice's."""
        return self._type(unit) < 32 if self._is_hevc else self._type(unit) <= 5

    def is_idr(self, packet: "VideoPacket") -> bool:
        """Whether this is a picture of H.264 after which nothing refers to an earlier one."""
        return self.apply and not self._is_hevc and self._first_slice_type(packet) == _IDR_OF_H264

    def is_entry(self, packet: "VideoPacket") -> bool:
        """Whether the standard lets decoding start at this packet. In a byte stream it may lack its parameters."""
        if not (packet.is_keyframe and self.length_bytes):
            return False
        return self._first_slice_type(packet) in _RANDOM_ACCESS_OF_HEVC if self._is_hevc else self.is_idr(packet)

    def sketch(self, packet: "VideoPacket") -> "VideoPacket":
        """The packet with little more of each slice than its header, which is all that decides the picture's turn."""
        units = (unit[:_SKETCHED_BYTES] if self.is_slice(unit) else unit for unit in self.of(bytes(packet)))
        data = b"".join(len(unit).to_bytes(self.length_bytes) + unit for unit in units)
        sketch = av.Packet(len(data))  # Made by size, it has the padding that a decoder reads into.
        sketch.update(data)
        return cast("VideoPacket", sketch)

    def _first_slice_type(self, packet: "VideoPacket") -> int:
        return self._type(next((unit for unit in self.of(bytes(packet)) if unit and self.is_slice(unit)), b""))

    def _type(self, unit: bytes) -> int:
        first = unit[0] if unit else 0
        return first >> 1 & 0x3F if self._is_hevc else first & 0x1F
