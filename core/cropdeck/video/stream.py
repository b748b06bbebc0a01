"""Random access to a video stream: when to seek, and decoding from a seek point with a check for damage."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import av
from av.video.frame import PictureType

from cropdeck.video.demuxer import Demuxer, VideoPacket
from cropdeck.video.file import VideoFile
from cropdeck.video.frame import Frame
from cropdeck.video.indexing.index import FrameIndex
from cropdeck.video.kept_decoder import KeptDecoder
from cropdeck.video.reader import FrameReader, FrameUnreadableError

Decoded = tuple[int, av.VideoFrame | None]

# A seek throws away about this many frames that are already on their way through the decoder.
_SEEK_COST_FRAMES = 8


class DecodeRun:
    """One stretch of decoding from a seek point. Pictures are numbered by packet, so a lost one shifts no others.

    A decoder conceals damage with older pixels. So a frame is given as None if it is missing or flagged as corrupt, or
    may reference one that is.
    """

    def __init__(self, source: Demuxer, index: FrameIndex, start: int) -> None:
        self.start = start
        self.next_number = start
        self.skipped: set[int] = set()  # Frames ahead that the decoder was allowed to leave out.
        self.is_needed: Callable[[int], bool] = lambda number: True
        self.has_bad_start = False
        self.may_hide_loss = False  # An error came while skipping, when a lost frame looks like a skipped one.
        self._source = source
        self._index = index
        self._damaged: set[int] = set()
        self._frames = self._settled()

    def advance(self) -> Decoded:
        number, picture = next(self._frames)
        self.next_number = number + 1
        self.skipped.discard(number)
        return number, picture

    def close(self) -> None:
        """Let go of held pictures now, not at the next garbage collection."""
        self._frames = iter(())

    def _settled(self) -> Iterator[Decoded]:
        """Hold each frame back until all that it may be built from have come out, since damage shows only then."""
        held: deque[Decoded] = deque()
        for latest, picture in self._numbered():
            held.append((latest, picture))
            while held and self._index.last_reference[held[0][0]] <= latest:
                yield self._vetted(*held.popleft())

    def _vetted(self, number: int, picture: av.VideoFrame | None) -> Decoded:
        if picture is not None and picture.key_frame:
            self._damaged = {damaged for damaged in self._damaged if damaged >= number}
        ordinals = self._index.frame_packets
        is_sound = picture is not None and all(ordinals[damaged] > ordinals[number] for damaged in self._damaged)
        return number, picture if is_sound else None

    def _numbered(self) -> Iterator[Decoded]:
        """Every frame from the start to the video's end, once and in order."""
        index, expected = self._index, self.start
        count = len(index.frame_packets)
        for picture in self._source.decode(self._packets()):
            if picture is None:
                self.may_hide_loss |= bool(self.skipped)
                continue
            ordinal = picture.pts or 0
            number = expected if index.frame_packets[expected] == ordinal else int(index.packet_frames[ordinal])
            if number < expected:
                continue
            yield from map(self._missing, range(expected, number))
            if number == self.start > 0 and not picture.key_frame and picture.pict_type != PictureType.I:
                self.has_bad_start = True
                self._damaged.add(number)
            if picture.is_corrupt:
                self._damaged.add(number)
            yield number, picture
            expected = number + 1
            if expected == count:
                return
        yield from map(self._missing, range(expected, count))

    def _missing(self, number: int) -> Decoded:
        self.has_bad_start |= number == self.start > 0
        if number not in self.skipped:
            self._damaged.add(number)
        return number, None

    def _packets(self) -> Iterator[tuple[int, VideoPacket]]:
        index = self._index
        first = int(index.frame_packets[self.start]) if self.start else 0
        flagged: deque[int] = deque(maxlen=2)
        is_spoiled = False
        for ordinal, packet in self._source.packets_from(index, first):
            number = int(index.packet_frames[ordinal])
            if index.can_skip:
                skip = number > self.start and not self.is_needed(number)
                self._source.decoder.skip_frame = "NONREF" if skip else "DEFAULT"
                if skip:
                    self.skipped.add(number)
            # Decoders do not flag a frame whose references never arrived, and HEVC's flags nothing that it patches.
            # A transport stream's flag comes early: the next packet is the cut one, and the loss lies after that.
            is_suspect = (ordinal - 2 in flagged and not packet.is_keyframe) or (
                ordinal - 1 in flagged and index.codec == "hevc"
            )
            is_spoiled = ordinal in index.spoiled or (is_spoiled and not packet.is_keyframe)
            if (is_suspect or is_spoiled) and number >= self.start:
                self._damaged.add(number)
            is_spoiled &= number < 0  # A packet that an edit list hides passes its damage on to the first frame shown.
            if packet.is_corrupt:
                flagged.append(ordinal)
            yield ordinal, packet


@dataclass(frozen=True, eq=False)
class IndexedStream:
    file: VideoFile
    index: FrameIndex

    def to_bytes(self) -> bytes:
        return self.index.to_bytes()

    def digest(self) -> str:
        """Uncompressed videos can agree in all that a fingerprint reads, but not in their packets' checksums."""
        packets = hashlib.blake2b(self.index.packet_checksums.tobytes(), digest_size=16)
        return f"{self.index.fingerprint}-{packets.hexdigest()}-{self.index.correction}"

    def check_unchanged(self) -> None:
        if not self.file.starts_with(self.index.fingerprint):
            raise self.file.changed_error()

    def reader(self, *, threads: int, for_screen: bool) -> FrameReader:
        # `can_skip` means H.264 whose order is sure, so that a longer delay cannot change it.
        return _StreamReader(self.file, self.index, threads=threads, holds_back=self.index.can_skip and not for_screen)

    def rough_reader(self, *, threads: int) -> FrameReader:
        # With several threads, H.264's decoder can give out a picture before it has marked it as damaged.
        return _StreamReader(self.file, self.index, threads=1 if self.index.codec == "h264" else threads, is_rough=True)

    def nvdec_reader(self, kept: KeptDecoder) -> FrameReader:
        return _StreamReader(self.file, self.index, threads=1, kept=kept)


class _StreamReader(FrameReader):
    def __init__(
        self,
        file: VideoFile,
        index: FrameIndex,
        *,
        threads: int,
        is_rough: bool = False,
        holds_back: bool = False,
        kept: KeptDecoder | None = None,
    ) -> None:
        super().__init__(str(file), len(index.frame_packets))
        self._file, self._index = file, index
        self._stamp: tuple[int, int, int] | None = None
        self.check_unchanged()
        self._source = Demuxer(
            file, threads=threads, is_strict=index.is_strict, is_rough=is_rough, holds_back=holds_back, kept=kept
        )
        self._run: DecodeRun | None = None

    def close(self) -> None:
        super().close()
        self._end_run()
        self._source.close()

    def check_unchanged(self) -> None:
        if (stamp := self._file.stamp()) and stamp != self._stamp:
            IndexedStream(self._file, self._index).check_unchanged()
            self._stamp = stamp

    def _decode(self, number: int, is_needed: Callable[[int], bool], keep: Callable[[Frame], None] | None) -> Frame:
        run, start = self._run, self._index.seek_point_for(number)
        if run is None or not start - _SEEK_COST_FRAMES <= run.next_number <= number or number in run.skipped:
            run = self._start_run(start)
        frame = self._decode_to(run, number, is_needed, keep)
        if frame is None and run.has_bad_start and run.start == start:
            # The keyframe may be a false one, which decodes well from the one before.
            run = self._start_run(self._index.seek_point_for(start - 1))
            frame = self._decode_to(run, number, lambda other: True, keep)
        elif run.may_hide_loss:
            frame = self._decode_to(self._start_run(start), number, lambda other: True, keep)
        if frame is None:
            raise FrameUnreadableError(self._where, number, "the file is damaged there. Use a sound copy of it")
        return frame

    def _decode_to(
        self, run: DecodeRun, target: int, is_needed: Callable[[int], bool], keep: Callable[[Frame], None] | None
    ) -> Frame | None:
        run.is_needed = is_needed
        try:
            while not run.may_hide_loss:
                number, picture = run.advance()
                if keep or number == target:
                    self.check_unchanged()  # After the bytes were read, so that no write can come between.
                if number == target:
                    return None if picture is None else self._frame(number, picture)
                if keep and picture is not None and not run.may_hide_loss:
                    keep(self._frame(number, picture))
        except BaseException:
            self._end_run()  # An interrupted run cannot go on.
            raise
        return None

    def _frame(self, number: int, picture: av.VideoFrame) -> Frame:
        return Frame(number, picture, self._index.layout, self._index.correction)

    def _start_run(self, start: int) -> DecodeRun:
        self._end_run()
        self._run = DecodeRun(self._source, self._index, start)
        return self._run

    def _end_run(self) -> None:
        if self._run is not None:
            self._run.close()
            self._run = None
