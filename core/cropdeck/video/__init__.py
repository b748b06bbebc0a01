"""Exact random access to the frames of a video: upright, in true colour, and numbered as decoding in sequence does."""

from cropdeck.video.cache import FrameCache
from cropdeck.video.file import Member
from cropdeck.video.frame import Frame
from cropdeck.video.reader import FrameReader, FrameUnreadableError
from cropdeck.video.video import Video, fingerprint, open_images, open_video, probe

__all__ = [
    "Frame",
    "FrameCache",
    "FrameReader",
    "FrameUnreadableError",
    "Member",
    "Video",
    "fingerprint",
    "open_images",
    "open_video",
    "probe",
]
