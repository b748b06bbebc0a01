"""Random access to a video stream: the choice between decoding on and seeking."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import av

from cropdeck.video.decoding.demuxer import Demuxer
from cropdeck.video.decoding.run import DecodeRun
from cropdeck.video.file import VideoFile
from cropdeck.video.frame import Frame
from cropdeck.video.indexing.index import FrameIndex
from cropdeck.video.reader import FrameReader, FrameUnreadableError

# A seek throws away about this many frames that are already on their way through the decoder.
_SEEK_COST_FRAMES = 8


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

    def reader(self, *, threads: int, for_screen: bool) -> FrameReader:
        # `can_skip` means H.264 whose order is sure, so that a longer delay cannot change it.
        return _StreamReader(self.file, self.index, threads=threads, holds_back=self.index.can_skip and not for_screen)

    def rough_reader(self, *, threads: int) -> FrameReader:
        # With several threads, H.264's decoder can give out a picture before it has marked it as damaged.
        return _StreamReader(self.file, self.index, threads=1 if self.index.codec == "h264" else threads, is_rough=True)

    def nvdec_reader(self) -> FrameReader:
        return _StreamReader(self.file, self.index, threads=1, on_gpu=True)


class _StreamReader(FrameReader):
    def __init__(
        self,
        file: VideoFile,
        index: FrameIndex,
        *,
        threads: int,
        is_rough: bool = False,
        holds_back: bool = False,
        on_gpu: bool = False,
    ) -> None:
        super().__init__(str(file), len(index.frame_packets))
        self._file, self._index = file, index
        self._stamp: tuple[int, int, int] | None = None
        self.check_unchanged()
        if on_gpu:
            self._source = Demuxer(file, threads=1, on_gpu=True)
        else:
            self._source = Demuxer(
                file, threads=threads, is_strict=index.is_strict, is_rough=is_rough, holds_back=holds_back
            )
        self._run: DecodeRun | None = None

    def close(self) -> None:
        super().close()
        self._end_run()
        self._source.close()

    def check_unchanged(self) -> None:
        if (stamp := self._file.stamp()) and stamp != self._stamp:
            if not self._file.starts_with(self._index.fingerprint):
                raise self._file.changed_error()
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
