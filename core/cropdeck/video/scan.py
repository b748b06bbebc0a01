"""Builds the frame index: from the packets alone where they tell the order of the frames, else by decoding them all."""

from array import array
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

import av
import numpy as np
from av.video.frame import PictureType
from numpy.typing import NDArray

from cropdeck.errors import CropdeckError
from cropdeck.video.file import VideoFile
from cropdeck.video.frame import layout_of
from cropdeck.video.index import NO_TIME, FrameIndex, Integers
from cropdeck.video.source import Source, check_frame_size

_ONE_FRAME_A_PACKET = {"h264", "hevc", "vp9", "av1", "mpeg1video", "mpeg2video", "mpeg4"}
_CHECKED_FRAMES = 32
_MAX_REORDER = 32
_MPEG4_PLACEHOLDER_BYTES = 19  # A packet this small may be an N-VOP, which shows no frame.
_PROGRESSIVE_OR_UNKNOWN = (0, 1)  # AVFieldOrder
_OUT_OF_ORDER = "its first frames do not follow its packets' timestamps"


@dataclass(frozen=True)
class _Packets:
    positions: Integers
    sizes: Integers
    pts: Integers
    dts: Integers
    durations: Integers
    is_key: Integers
    is_hidden: Integers  # By an edit list.
    is_corrupt: Integers

    @property
    def times(self) -> Integers:
        return np.where(self.pts == NO_TIME, self.dts, self.pts)


def scan(file: VideoFile) -> FrameIndex:
    content = file.fingerprint()
    with closing(Source(file)) as source:
        packets, is_cut = _list_packets(source)
        count = len(packets.sizes)
        first, head = _decode_order(source, count, limit=_CHECKED_FRAMES)
        layout = layout_of(first)
        check_frame_size(file, layout.width, layout.height)
        if count == 1 and source.container.format.name.endswith(("_pipe", "image2")):
            raise CropdeckError(f"{file} is a still picture, not a video. Choose a video file.")

        warnings = []
        order, doubt = _predict_order(source, packets, head)
        if doubt:
            order = _decode_order(source, count, limit=None)[1]
            warnings.append(f"Frames were numbered by decoding the whole video, because {doubt}.")
        if silent := int((packets.is_hidden == 0).sum()) - len(order):
            warnings.append(f"It has {len(order):,} frames in {len(order) + silent:,} packets. Only frames count.")
        if damaged := int(packets.is_corrupt.sum()):
            warnings.append(f"Damaged packets: {damaged:,}. If frames were lost, later frames have moved up.")
        times_s, fps = _frame_times(source, packets, order)
        if is_cut or _ends_early(source, packets):
            # A cut can keep a frame and lose those shown just before it, which would give it a wrong number.
            whole = max(len(order) - source.decoder.reorder_depth, 1) if doubt else _count_before_last_gap(times_s)
            order, times_s = order[:whole], times_s[:whole]
            warnings.append(f"The file is truncated: only {whole:,} frames decode.")
        if len(gaps := _gaps_in_steady_rate(times_s)):
            warnings.append(
                f"Gaps in time: {len(gaps):,}, the first before frame {gaps[0]}. If frames were lost there after the "
                "labels were made, later labels are on the wrong frames."
            )

        codec = source.decoder.codec.canonical_name
        index = FrameIndex(
            fingerprint=content,
            codec=codec,
            pixel_format=first.format.name,
            layout=layout,
            fps=fps,
            warnings=(),
            can_skip=codec == "h264" and not doubt,
            packet_positions=packets.positions,
            packet_sizes=packets.sizes,
            packet_times=packets.times,
            frame_packets=order,
            times_s=times_s,
            seek_points=np.zeros(1, np.int64),
        )
    keyframes = np.flatnonzero(packets.is_key[order[1:]]) + 1
    points = _exact_seek_points(file, index, keyframes)
    if len(keyframes) and not len(points):
        warnings.append("It is decoded in sequence, because decoding cannot start exactly at its keyframes.")
    return replace(index, seek_points=np.append(0, points), warnings=tuple(warnings))


def _list_packets(source: Source) -> tuple[_Packets, bool]:
    """The whole packets, and whether the file ends in the middle of one."""
    rows = array("q")
    for packet in source.packets():
        position, pts, dts = packet.pos, packet.pts, packet.dts
        rows.extend((-1 if position is None else position, packet.size))
        rows.extend((NO_TIME if pts is None else pts, NO_TIME if dts is None else dts, packet.duration or 0))
        rows.extend((packet.is_keyframe, packet.is_discard, packet.is_corrupt))
    table = np.array(rows, np.int64).reshape(-1, 8)
    is_cut = bool(len(table) and table[-1, -1])
    return _Packets(*table[: len(table) - is_cut].T.copy()), is_cut


def _decode_order(source: Source, packet_count: int, *, limit: int | None) -> tuple[av.VideoFrame, Integers]:
    """The first picture, and the ordinal of each picture's packet as the decoder shows them."""
    packets = source.packets()
    source.decoder.options |= {"skip_loop_filter": "all"}  # Only the order matters here.
    pictures = (picture for picture in source.decode(enumerate(islice(packets, packet_count))) if picture is not None)
    first = next(pictures, None)
    if first is None:
        raise CropdeckError(
            f"{source.file} has no frame that decodes: it is damaged, truncated or not a video. Check that it plays."
        )
    rest = islice(pictures, None if limit is None else limit - 1)
    return first, np.array([first.pts or 0, *(picture.pts or 0 for picture in rest)], np.int64)


def _predict_order(source: Source, packets: _Packets, head: Integers) -> tuple[Integers, str | None]:
    """The packets in the order shown, going by timestamps, and any reason not to believe it."""
    codec = source.decoder.codec
    order = np.flatnonzero(packets.is_hidden == 0)
    if not (codec.intra_only or codec.canonical_name in _ONE_FRAME_A_PACKET):
        return order, f"a {codec.canonical_name} packet need not hold one frame"
    if codec.canonical_name == "mpeg4" and (packets.sizes <= _MPEG4_PLACEHOLDER_BYTES).any():
        return order, "it has packed or empty frames"
    is_interlaced = source.decoder.field_order not in _PROGRESSIVE_OR_UNKNOWN
    if codec.canonical_name == "h264" and (is_interlaced or source.is_byte_stream):
        durations = packets.durations[packets.durations > 0]
        if len(durations) and durations.min() < 0.6 * durations.max():
            return order, "some of its packets may hold a single field"

    pts = packets.pts[order]
    if (pts == NO_TIME).any() or source.container.format.name == "avi":  # AVI stores none; FFmpeg guesses them.
        if source.decoder.has_b_frames:
            return order, "its frames are stored out of order without timestamps"
    elif not codec.intra_only:
        ranks = np.argsort(pts, kind="stable")
        jumps_back = packets.is_key[order[1:]].astype(bool) & (pts[1:] <= np.maximum.accumulate(pts)[:-1])
        strays = np.abs(ranks - np.arange(len(ranks))) > _MAX_REORDER
        if jumps_back.any() or strays.any() or (np.diff(pts[ranks]) == 0).any():
            return order, "its timestamps repeat or jump back"
        order = order[ranks]

    if source.error_count and packets.is_key[0] and not source.is_byte_stream:
        # Damage explains frames missing from the start, and the container still knows their places.
        return order, None if np.array_equal(order[np.isin(order, head)], head) else _OUT_OF_ORDER
    # A stream that starts between keyframes shows nothing until the first one.
    order = order[np.argmax(order == head[0]) :]
    return order, None if np.array_equal(order[:_CHECKED_FRAMES], head) else _OUT_OF_ORDER


def _frame_times(source: Source, packets: _Packets, order: Integers) -> tuple[NDArray[np.float64], float]:
    """Rising times from 0, and the mean rate. A missing or backward step counts as one frame at the nominal rate."""
    nominal_fps = float(source.stream.guessed_rate or source.stream.average_rate or 25)
    stamps = packets.dts[np.sort(order)] if source.container.format.name == "avi" else packets.times[order]
    steps = np.diff(np.where(stamps == NO_TIME, np.nan, stamps)) * float(source.stream.time_base or 0)
    times_s = np.append(0.0, np.cumsum(np.where(steps > 0, steps, 1 / nominal_fps)))
    is_nominal = abs(times_s[-1] * nominal_fps - (len(order) - 1)) < 0.5
    return times_s, nominal_fps if is_nominal else float((len(order) - 1) / times_s[-1])


def _ends_early(source: Source, packets: _Packets) -> bool:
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


def _count_before_last_gap(times_s: NDArray[np.float64]) -> int:
    """The number of frames, less any that follow a gap in time near the end."""
    steps = np.diff(times_s[-8:])
    gaps = np.flatnonzero(steps > 1.5 * (np.median(steps) if len(steps) else 0))
    return len(times_s) - len(steps) + int(gaps[0]) if len(gaps) else len(times_s)


def _gaps_in_steady_rate(times_s: NDArray[np.float64]) -> Integers:
    """The frames that come late in a video whose rate is otherwise steady. Demuxers skip damage without a word."""
    steps = np.diff(times_s)
    usual = np.median(steps) if len(steps) else 0
    is_steady = np.isclose(steps, usual, rtol=0.1).sum() >= 0.9 * len(steps)
    return np.flatnonzero((steps[1:] > 1.5 * usual) & is_steady) + 2  # Many recorders are slow to start.


def _exact_seek_points(file: VideoFile, index: FrameIndex, keyframes: Integers) -> Integers:
    """The keyframes at which decoding can start. Intra-refresh streams flag packets at which it cannot."""
    if not len(keyframes) or len(np.unique(index.frame_packets)) < len(index.frame_packets):
        return keyframes[:0]
    with closing(Source(file, threads=1)) as source:

        def is_exact(number: int) -> bool:
            ordinal = int(index.frame_packets[number])
            pictures = source.decode(islice(source.packets_from(index, ordinal), 1))
            return any(p is not None and p.pts == ordinal and p.pict_type == PictureType.I for p in pictures)

        sample = [is_exact(number) for number in np.unique(keyframes[[0, len(keyframes) // 2, -1]])]
        if all(sample) or source.decoder.codec.intra_only:
            return keyframes
        return keyframes[[any(sample) and is_exact(number) for number in keyframes]]
