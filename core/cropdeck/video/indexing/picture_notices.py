"""Where labels from other tools would not fit a video's pictures."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice

import av

from cropdeck._util.notices import Notice, warning
from cropdeck.video.decoding.demuxer import Demuxer
from cropdeck.video.file import VideoFile
from cropdeck.video.frame import layout_of

_OPENCV = "OpenCV, and so Ultralytics,"


def picture_notices(source: Demuxer, first: av.VideoFrame) -> Iterator[Notice]:
    layout = layout_of(first)
    is_turned = layout.transpose or layout.flip_x or layout.flip_y
    if is_turned and _has_own_matrix(source.file):
        remove = "-c copy -bsf:v h264_metadata=display_orientation=remove"
        is_h264 = source.decoder.codec.canonical_name == "h264"
        yield warning(
            "mirrored",
            f"Its stream says to turn or mirror the picture. Cropdeck does, but {_OPENCV} does not, so boxes found "
            "with them lie in the wrong place. "
            + (f"They fit a copy made by `ffmpeg -i IN {remove} OUT`." if is_h264 else "Detect in Cropdeck instead."),
        )
    elif layout.transpose ^ layout.flip_x ^ layout.flip_y:
        yield warning(
            "mirrored",
            f"It says to mirror the picture. Cropdeck does, but {_OPENCV} only turns it, so boxes found with them "
            "lie in the wrong place. Detect in Cropdeck instead, or in a copy made by `ffmpeg -i IN OUT`.",
        )


def _has_own_matrix(file: VideoFile) -> bool:
    """Whether the codec's bytes give the first picture a display matrix. A bare decoder sees no container."""
    with closing(Demuxer(file, threads=1)) as source, suppress(av.FFmpegError):
        decoder = av.CodecContext.create(source.decoder.name, "r")
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.extradata = source.decoder.extradata
        pictures = (picture for packet in [*islice(source.packets(), 1), None] for picture in decoder.decode(packet))
        return any(picture.side_data.get("DISPLAYMATRIX") for picture in pictures)
    return False
