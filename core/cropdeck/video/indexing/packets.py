"""Lists a stream's packets without decoding them, and notes the damage that shows from outside."""

import zlib
from array import array
from dataclasses import dataclass, fields

import av
import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck.video.demuxer import Demuxer, VideoPacket
from cropdeck.video.indexing.damage import HoleFinder, find_breaks
from cropdeck.video.indexing.index import NO_TIME
from cropdeck.video.indexing.units import Units

_TRANSPORT_PACKET_BYTES = (188, 192, 204)
CHECKED_FRAMES = 32
_SKETCHED_PACKETS = CHECKED_FRAMES + 16  # A decoder may hold so many back.


@dataclass(frozen=True)
class Packets:
    positions: Ints
    sizes: Ints
    pts: Ints
    dts: Ints
    durations: Ints
    is_key: Ints
    is_entry: Ints  # A keyframe that needs no trial.
    is_hidden: Ints  # By an edit list.
    checksums: Ints
    is_corrupt: Ints

    @property
    def times(self) -> Ints:
        return np.where(self.pts == NO_TIME, self.dts, self.pts)


@dataclass(frozen=True)
class Damage:
    """`spoiled` packets would decode to wrong pictures. Frames may have been lost just before each of `after_loss`."""

    spoiled: Ints
    after_loss: Ints
    is_cut: bool


def list_packets(source: Demuxer) -> tuple[Packets, Damage, list[VideoPacket]]:
    """The whole packets, by ordinal, and a sketch of the stream's start if it has one."""
    rows, sketch = array("q"), list[VideoPacket]()
    units = Units(source.decoder.codec.canonical_name, source.decoder.extradata)
    holes = HoleFinder(units)
    is_checked = source.decoder.codec.intra_only
    for packet in source.tracked_packets("Indexing frames"):
        position, pts, dts = packet.pos, packet.pts, packet.dts
        rows.extend((-1 if position is None else position, packet.size))
        rows.extend((NO_TIME if pts is None else pts, NO_TIME if dts is None else dts, packet.duration or 0))
        rows.extend((packet.is_keyframe, units.is_entry(packet), packet.is_discard))
        rows.extend((zlib.crc32(packet) if is_checked else 0, packet.is_corrupt))
        if units.length_bytes and len(sketch) < _SKETCHED_PACKETS:
            sketch.append(units.sketch(packet))
        holes.add(memoryview(packet))
    table = np.array(rows, np.int64).reshape(-1, len(fields(Packets)))
    ends_in_packet = len(table) > 0 and (bool(table[-1, -1]) or _is_cut_transport(source, int(table[-1, 0])))
    packets = Packets(*map(np.copy, table[: len(table) - ends_in_packet].T))
    count = len(packets.sizes)

    spoiled = holes.ordinals(packets.is_key)
    has_frame_table = "mp4" in source.container.format.name
    after_loss = spoiled[:0] if has_frame_table else spoiled + 1  # A hole may have held whole frames.
    is_cut = ends_in_packet or (count > 0 and _ends_early(source, packets))
    if "matroska" in source.container.format.name:
        with source.file.open() as file:
            breaks = find_breaks(file)
        after_loss = np.searchsorted(packets.positions, breaks.positions)
        # The damage may have begun in the packet before each break.
        spoiled = np.union1d(spoiled, after_loss[after_loss > 0] - 1)
        is_cut |= breaks.is_cut
    following = after_loss[after_loss < count]
    spoiled = np.union1d(spoiled, following[packets.is_key[following] == 0])  # What they are built from is gone.
    return packets, Damage(spoiled, following if is_cut else after_loss, is_cut), sketch


def _is_cut_transport(source: Demuxer, last_position: int) -> bool:
    """Whether a transport stream ends part of the way through one of its fixed-size packets."""
    if source.container.format.name != "mpegts":
        return False
    size = source.container.size or 0
    return all(size % step and (size - last_position) % step for step in _TRANSPORT_PACKET_BYTES)


def _ends_early(source: Demuxer, packets: Packets) -> bool:
    """Whether the header promises clearly more than the packets hold."""
    stream, container = source.stream, source.container
    tick_s = float(stream.time_base or 0)
    if container.format.name == "avi":
        promised_s = stream.frames * tick_s
    elif "matroska" in container.format.name:
        # The header's duration is that of the longest stream, so sound that runs on must not count.
        promised_s = (container.duration or 0) / av.time_base * (1 if len(container.streams) == 1 else 0.9) - 0.25
    elif "mp4" in container.format.name:
        promised_s = (stream.duration or 0) * tick_s
    else:
        return False
    held_s = float((packets.times + packets.durations).max()) * tick_s
    return promised_s > held_s + max(0.25, 2 * float(packets.durations.max()) * tick_s)
