"""Where labels from other tools would not fit a video's pictures."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice

import av

from cropdeck._util.notices import Notice, info
from cropdeck.video.decoding.demuxer import Demuxer
from cropdeck.video.file import VideoFile
from cropdeck.video.frame import layout_of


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
