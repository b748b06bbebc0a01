"""One decoder for many seeks and files, since NVDEC takes as long to start as to decode dozens of frames."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Final

import av
from av.codec.hwaccel import HWAccel
from av.packet import PacketSideData, packet_sidedata_type_from_literal

from cropdeck.video.indexing.units import Units

if TYPE_CHECKING:
    from cropdeck.video.demuxer import VideoPacket

_ORDINAL_BITS = 32
_NO_RUN = 0
_NEW_PARAMETERS: Final = "new_extradata"
_STATED = ("extradata", "width", "height", "colorspace", "color_range", "color_trc", "color_primaries")


class KeptDecoder:
    """Decodes in place of a stream's own decoder, for one thread at a time. It is made anew only for an unlike stream.

    Flushing H.264's decoder would start NVDEC again. So a run that begins at an IDR picture, which depends on nothing
    before it, is simply fed after the last run. Timestamps say which run a picture belongs to.
    """

    def __init__(self, accelerator: Callable[[], HWAccel | None]) -> None:
        self._accelerator = accelerator
        self._decoder: av.VideoCodecContext | None = None
        self._own: av.VideoCodecContext | None = None
        self._run = _NO_RUN
        self._is_drained = False

    def decode(
        self, own: av.VideoCodecContext, packets: Iterable[tuple[int, "VideoPacket"]]
    ) -> Iterator[av.VideoFrame]:
        """As `Demuxer.decode`, but errors are raised. A new run ends the one before."""
        decoder, is_new_file, units, idr = self._like(own), own is not self._own, Units(own.name, own.extradata), None
        self._own, self._run = own, self._run + 1
        for count, (ordinal, packet) in enumerate(packets):
            if packet.has_sidedata(_NEW_PARAMETERS):  # A demuxer sends them once, to what it takes for its own decoder.
                raise ValueError("the stream's parameters change on the way")
            idr = packet if packet.is_keyframe and units.is_idr(packet) else idr
            if count == 0 and (self._is_drained or idr is None):
                decoder.flush_buffers()
                self._is_drained = False
            if count == 0 and is_new_file and own.extradata:  # The last file's packets may have held others.
                _restate(own.extradata, packet)
            decoder.skip_frame = own.skip_frame
            yield from self._pictures(decoder, packet, self._run << _ORDINAL_BITS | ordinal)
        # Each further picture pushes out one that waits for its turn. Draining comes last, since it needs a flush.
        for _ in range(decoder.reorder_depth if idr else 0):
            yield from self._pictures(decoder, idr, _NO_RUN)
        self._is_drained = True
        yield from self._pictures(decoder, None, _NO_RUN)

    def _pictures(self, decoder: av.VideoCodecContext, packet: "VideoPacket | None", pts: int) -> list[av.VideoFrame]:
        if packet is not None:
            packet.pts, packet.dts = pts, None
        pictures = [one for one in decoder.decode(packet) if (one.pts or 0) >> _ORDINAL_BITS == self._run]
        for picture in pictures:
            picture.pts = (picture.pts or 0) % (1 << _ORDINAL_BITS)
        return pictures

    def _like(self, own: av.VideoCodecContext) -> av.VideoCodecContext:
        decoder = self._decoder
        if decoder is None or any(getattr(decoder, name) != getattr(own, name) for name in ("name", *_STATED)):
            self._decoder = None
            made = av.CodecContext.create(own.name, "r", hwaccel=self._accelerator())
            assert isinstance(made, av.VideoCodecContext)
            for name in (*_STATED, "reorder_depth", "options"):
                setattr(made, name, getattr(own, name))
            made.thread_count = 1
            self._decoder = decoder = made
        return decoder


def _restate(extradata: bytes, packet: "VideoPacket") -> None:
    kind = packet_sidedata_type_from_literal(_NEW_PARAMETERS)
    stated = PacketSideData(kind, len(extradata))  # type: ignore[call-arg]
    stated.update(extradata)
    packet.set_sidedata(stated)
