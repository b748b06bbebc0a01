"""The editor's cache: right frames from any thread, few decodes, bounded memory."""

import gc
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import av
import pytest

from cropdeck.video import FrameCache, open_video
from cropdeck.video.demuxer import Demuxer
from support.footage import numbered, shown_number
from support.numbered import FRAMES


@pytest.fixture
def decodes(monkeypatch):
    """Grows by one for each packet given to a decoder."""
    packets, decode = [], Demuxer._decode_one
    monkeypatch.setattr(Demuxer, "_decode_one", lambda self, packet: packets.append(1) or decode(self, packet))
    return packets


def test_threads_get_the_right_frames():
    cache = FrameCache(open_video(numbered("open_gop.mp4")), budget_bytes=8_000_000)
    numbers = random.Random(0).choices(range(FRAMES), k=60)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda number: shown_number(cache.get(number).rgb(), number), numbers)) == numbers
    cache.close()


def test_stepping_back_decodes_each_group_about_once(decodes):
    cache = FrameCache(open_video(numbered("h264.mp4")))
    decodes.clear()
    for number in reversed(range(FRAMES)):
        assert shown_number(cache.get(number).rgb(), number) == number
    assert len(decodes) < 2.5 * FRAMES
    cache.close()


def test_groups_with_nothing_wanted_are_not_decoded(decodes):
    with open_video(numbered("hevc.mp4")).reader(threads=1) as reader:
        decodes.clear()
        assert [frame.number for frame in reader.read_many([1, 2, 91])] == [1, 2, 91]
    assert len(decodes) < 25


def test_memory_is_bounded_in_a_long_group():
    def pictures_alive():
        return sum(type(thing) is av.VideoFrame for thing in gc.get_objects())

    cache = FrameCache(open_video(numbered("one_keyframe.mp4")), budget_bytes=10 * 640 * 360 * 3 // 2)
    gc.collect()
    before = pictures_alive()
    for number in (119, 118, 110, 60, 59):
        assert shown_number(cache.get(number).rgb(), number) == number
        assert 0 < pictures_alive() - before <= 10 + 8  # The budget, and those waiting for their references.
    cache.close()
    assert pictures_alive() <= before + 1  # PyAV keeps an empty one to decode into.


def test_a_cached_frame_does_not_wait_for_a_seek(monkeypatch):
    cache = FrameCache(open_video(numbered("h264.mp4")))
    cache.get(5)
    is_seeking, may_go_on, decode = threading.Event(), threading.Event(), Demuxer._decode_one

    def stalled(self, packet):
        is_seeking.set()
        may_go_on.wait(20)
        return decode(self, packet)

    monkeypatch.setattr(Demuxer, "_decode_one", stalled)
    with ThreadPoolExecutor(2) as pool:
        seek = pool.submit(cache.get, 110)
        is_seeking.wait(20)
        assert pool.submit(cache.get, 5).result(timeout=10).number == 5
        may_go_on.set()
        assert seek.result().number == 110
    cache.close()
