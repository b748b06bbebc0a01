"""Exact random access to the frames of a video: upright, in true colour, and numbered as decoding in sequence does."""

from cropdeck.video.cache import FrameCache
from cropdeck.video.frame import Frame
from cropdeck.video.reader import FrameReader, FrameUnreadableError
from cropdeck.video.source import fingerprint
from cropdeck.video.video import Video, open_video

__all__ = ["Frame", "FrameCache", "FrameReader", "FrameUnreadableError", "Video", "fingerprint", "open_video"]
