"""The one place where a video file is opened, and its packets are found and decoded."""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

import av
from av.codec.context import ThreadType
from av.stream import Disposition

from cropdeck._util.progress import Stage
from cropdeck.errors import CropdeckError
from cropdeck.video.file import VideoFile
from cropdeck.video.frame import MAX_PIXELS, SIZE_LIMIT, is_too_large
from cropdeck.video.indexing.index import NO_TIME, FrameIndex
from cropdeck.video.kept_decoder import KeptDecoder

VideoPacket: TypeAlias = "av.Packet[av.VideoStream]"

READ_ERRORS = (av.FFmpegError, OSError)
_PACKETS_PER_REPORT = 500
_MEGABYTE = 1_000_000
_MAX_H264_DELAY = 16

# FFmpeg "plays" text files through these.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
_RAW_FORMATS = {"h264", "hevc", "mpegvideo", "m4v", "mjpeg"}
_BYTE_STREAM_FORMATS = {"mpegts", "mpeg", *_RAW_FORMATS}


def check_frame_size(file: VideoFile, width: int, height: int) -> None:
    if is_too_large(width, height):
        raise CropdeckError(f"{file} has frames of {width}x{height}. {SIZE_LIMIT}. Scale the video down.")


class StreamTags(NamedTuple):
    """What a stream's header says. The decoder forgets it if the pictures say nothing."""

    field_order: int
    transfer: int
    primaries: int


class Demuxer:
    """An open file's main video stream. A packet is known by its ordinal, its place in the stream.

    With `is_rough`, decoding is quicker and finds the same order and the same damage, but its pixels are of no use.
    `holds_back` is for H.264, whose threads may otherwise give out a picture before it has been marked as damaged.
    A `kept` decoder stands in for the stream's own.
    """

    def __init__(
        self,
        file: VideoFile,
        *,
        threads: int = 0,
        is_strict: bool = False,
        is_rough: bool = False,
        holds_back: bool = False,
        kept: KeptDecoder | None = None,
    ) -> None:
        self.file = file
        self.error_count = 0  # The decoder's.
        self._threads = threads
        self._is_strict = is_strict
        self._is_rough = is_rough
        self._holds_back = holds_back
        self._kept = kept
        self._handles = ExitStack()
        self._open()

    def _open(self) -> None:
        not_video = CropdeckError(
            f"{self.file} is not a video, or is too damaged or truncated to read. Check that it plays, and that it was "
            "copied in full."
        )
        with ExitStack() as handles:
            file = handles.enter_context(self.file.open())
            try:
                # With a file object and no protocol allowed, a playlist cannot make FFmpeg open anything else.
                options = {"protocol_whitelist": "none", "max_pixels": str(2 * MAX_PIXELS)}
                options["skip_loop_filter"] = "all"  # Opening decodes a picture, and drops it.
                container = av.open(file, "r", options=options, buffer_size=1 << 17)
                self.container = handles.enter_context(container)
            except (*READ_ERRORS, ValueError) as error:
                raise not_video from error
            if self.container.format.name in _TEXT_FORMATS:
                raise not_video
            self.stream = self._main_stream()
            self.decoder = self.stream.codec_context
            if self.decoder is None:
                raise CropdeckError(f"{self.file} uses a codec that FFmpeg cannot decode. Convert it to H.264.")
            check_frame_size(self.file, self.decoder.width, self.decoder.height)
            self.stated = StreamTags(self.decoder.field_order, self.decoder.color_trc, self.decoder.color_primaries)
            self.decoder.options = {"max_pixels": str(2 * MAX_PIXELS)}  # Decoders count their padding too.
            if self._is_strict:
                self.decoder.options |= {"err_detect": "bitstream+buffer+explode"}
            if self._is_rough:
                self.decoder.options |= {"skip_loop_filter": "all"}
            self.decoder.thread_type = ThreadType.AUTO
            self.decoder.thread_count = self._threads
            if self._holds_back:
                self._hold_back()
            self._handles = handles.pop_all()
        self._is_at_start = True

    def _hold_back(self) -> None:
        """Delay each picture by a packet for each thread. Its own thread has then finished with it.

        Without B-frames, the thread that decodes a picture is the one that gives it out.
        """
        depth = self.decoder.reorder_depth
        if depth and self._threads != 1:
            threads = max(min(self._threads or (os.cpu_count() or 1) + 1, _MAX_H264_DELAY - depth), 1)
            self.decoder.thread_count, self.decoder.reorder_depth = threads, min(depth + threads, _MAX_H264_DELAY)

    def _main_stream(self) -> av.VideoStream:
        for stream in self.container.streams.video:
            if not stream.disposition & Disposition.attached_pic:
                return stream
        raise CropdeckError(f"{self.file} has no video stream. Choose a file with moving pictures.")

    @property
    def is_byte_stream(self) -> bool:
        """Such a file has no table of keyframes and its timestamps may repeat, but it can be entered at any byte."""
        return self.container.format.name in _BYTE_STREAM_FORMATS

    @property
    def is_raw(self) -> bool:
        """Whether it is a codec's bytes alone, with no container."""
        return self.container.format.name in _RAW_FORMATS

    def close(self) -> None:
        self._handles.close()

    def packets(self) -> Iterator[VideoPacket]:
        """Every packet from the start, up to the end or to where the file can no longer be read."""
        if not self._is_at_start:
            # Seeking to the start is not exact in every format. Opening again is.
            self.close()
            self._open()
        self._is_at_start = False
        return self._demux()

    def tracked_packets(self, stage_name: str) -> Iterator[VideoPacket]:
        """`packets`, as a stage that can be cancelled. A short video is over before it would show."""
        stage = None
        for count, packet in enumerate(self.packets(), 1):
            if count % _PACKETS_PER_REPORT == 0:
                stage = stage or Stage(stage_name, (self.container.size or 0) // _MEGABYTE + 1, "megabyte")
                stage.advance(max(min((packet.pos or 0) // _MEGABYTE, stage.total) - stage.done, 0))
            yield packet

    def packets_from(self, index: FrameIndex, first: int) -> Iterator[tuple[int, VideoPacket]]:
        """Ordinals and packets from `first` on. They end early if they stop matching the index."""
        packets = self._seek(index, first) if first else None
        ordinal = first if packets else 0
        for packet in packets or self.packets():
            if ordinal >= len(index.packet_sizes) or packet.size != index.packet_sizes[ordinal]:
                return
            if ordinal >= first:
                if len(index.packet_checksums) and zlib.crc32(packet) != index.packet_checksums[ordinal]:
                    raise self.file.changed_error()
                yield ordinal, packet
            ordinal += 1

    def decode(self, packets: Iterable[tuple[int, VideoPacket]]) -> Iterator[av.VideoFrame | None]:
        """Pictures in the order shown, each with its packet's ordinal as `pts`. None stands for a decoder's error."""
        if self._kept:
            first = list(islice(rest := iter(packets), 1))  # Taking it may open the file again, with another decoder.
            yield from self._kept.decode(self.decoder, chain(first, rest))
            return
        for ordinal, packet in packets:
            packet.pts, packet.dts = ordinal, None
            yield from self._decode_one(packet)
        yield from self._decode_one(None)

    def _decode_one(self, packet: "VideoPacket | None") -> Iterable[av.VideoFrame | None]:
        try:
            return self.decoder.decode(packet)
        except av.FFmpegError:
            self.error_count += 1
            return [None]

    def _demux(self) -> Iterator[VideoPacket]:
        # PyAV raises IndexError at the end of a transport stream in which a new stream appeared.
        with suppress(*READ_ERRORS, IndexError):
            for packet in self.container.demux(self.stream):
                if packet.size:
                    yield packet

    def _seek(self, index: FrameIndex, ordinal: int) -> Iterator[VideoPacket] | None:
        """Packets from `ordinal` on, or None if seeking cannot find that very packet and it must be counted to."""
        position, size = index.packet_positions[ordinal], index.packet_sizes[ordinal]
        if position < 0 or ((index.packet_positions == position) & (index.packet_sizes == size)).sum() > 1:
            return None
        self._is_at_start = False
        by_byte = self.is_byte_stream
        targets = index.packet_positions if by_byte else index.packet_times
        for aim in (ordinal, max(ordinal - 32, 0)):  # Some formats land late.
            if targets[aim] == (-1 if by_byte else NO_TIME):
                continue
            try:
                self.container.seek(int(targets[aim]), stream=self.stream, unsupported_byte_offset=by_byte)
            except READ_ERRORS:
                continue
            packets = self._demux()
            for packet in packets:
                if packet.pos == position and packet.size == size:
                    return chain([packet], packets)
                if packet.pos is not None and packet.pos > position:
                    break
        return None
