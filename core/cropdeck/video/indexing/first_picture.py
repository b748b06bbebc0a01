"""What a stream's header and first picture tell: the correction that it needs, and whether it is mirrored."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice

import av
import numpy as np

from cropdeck._util.notices import Notice, info, warning
from cropdeck.video.contrast import narrow_levels
from cropdeck.video.correction import UNSPECIFIED, Correction, deep_greys
from cropdeck.video.demuxer import Demuxer
from cropdeck.video.file import VideoFile
from cropdeck.video.frame import Frame, layout_of
from cropdeck.video.image_file import Levels

# Scaling a video to even sides leaves ratios such as 1280:1281, which are not worth resampling for.
_MAX_UNSEEN_STRETCH = 1.01
_MAX_STRETCH = 8
_TOP_FIRST, _BOTTOM_FIRST = (2, 4), (3, 5)  # AVFieldOrder


def find_correction(source: Demuxer, first: av.VideoFrame) -> tuple[Correction, list[Notice]]:
    codec, stated = source.decoder.codec.canonical_name, source.stated
    levels, notices = _levels(source.file, first)
    aspect = float(source.stream.sample_aspect_ratio or 1)
    if (stretch := max(aspect, 1 / aspect)) > _MAX_STRETCH:
        text = f"It claims that its pixels are {stretch:.0f} times as long as they are wide. They are taken as square."
        notices.append(warning("pixel_aspect", text))
    if not _MAX_UNSEEN_STRETCH < stretch <= _MAX_STRETCH:
        aspect = 1.0
    # MPEG-2 marks each picture, and a film on a DVD has whole ones in a stream that is called interlaced.
    is_unmarked = not first.interlaced_frame and codec != "mpeg2video"
    is_tagged = first.color_trc != UNSPECIFIED
    correction = Correction(
        pixel_aspect=1 / aspect if layout_of(first).transpose else aspect,
        first_field="bottom" if stated.field_order in _BOTTOM_FIRST or codec == "dvvideo" else "top",
        is_interlaced=is_unmarked and stated.field_order in _TOP_FIRST + _BOTTOM_FIRST,
        transfer=first.color_trc if is_tagged else stated.transfer,
        primaries=first.color_primaries if is_tagged else stated.primaries,
        levels=levels,
    )
    return correction, notices


def _levels(file: VideoFile, first: av.VideoFrame) -> tuple[Levels | None, list[Notice]]:
    """One range for thermal footage, as for a folder of its frames."""
    if not 12 < first.format.components[0].bits <= 16:
        return None, []
    if len(first.format.components) > 1:
        return narrow_levels([Frame(0, first, layout_of(first)).rgb().astype(np.uint16) * np.uint16(256)], [])
    with closing(Demuxer(file)) as source:
        pictures = filter(None, source.decode(enumerate(source.tracked_packets("Measuring contrast"))))
        return narrow_levels([deep_greys(first)], map(deep_greys, pictures))


def picture_notices(source: Demuxer, first: av.VideoFrame) -> Iterator[Notice]:
    layout = layout_of(first)
    is_turned = layout.transpose or layout.flip_x or layout.flip_y
    if layout.transpose ^ layout.flip_x ^ layout.flip_y or (is_turned and has_own_matrix(source.file)):
        # Reading labels goes by this code.
        yield info("mirrored", "It says to mirror or turn its picture. Players do that, and OpenCV does not.")


def has_own_matrix(file: VideoFile) -> bool:
    """Whether the codec's bytes give the first picture a display matrix. A bare decoder sees no container."""
    with closing(Demuxer(file, threads=1)) as source, suppress(av.FFmpegError):
        decoder = av.CodecContext.create(source.decoder.name, "r")
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.extradata = source.decoder.extradata
        pictures = (picture for packet in [*islice(source.packets(), 1), None] for picture in decoder.decode(packet))
        return any(picture.side_data.get("DISPLAYMATRIX") for picture in pictures)
    return False
