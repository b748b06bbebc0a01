"""Indexing can be watched and cancelled, and its notices have levels."""

import threading

import numpy as np
import pytest
from PIL import Image

from cropdeck._util.progress import watching
from cropdeck.errors import CancelledError
from cropdeck.video import open_images, open_video
from support.footage import encode


def test_a_long_scan_and_a_large_folder_can_be_cancelled(tmp_path):
    black = np.zeros((16, 16, 3), np.uint8)
    video = encode(tmp_path / "long.avi", "mpeg4", "yuv420p", frames=600, size=(16, 16), picture=lambda _: black)
    for number in range(600):
        Image.fromarray(black).save(tmp_path / f"{number}.bmp")
    for opener, path, unit in (open_video, video, "megabyte"), (open_images, tmp_path, "image"):
        steps, cancel = [], threading.Event()
        cancel.set()
        with watching(steps.append, cancel), pytest.raises(CancelledError):
            opener(path)
        assert (steps[0].unit, steps[0].total > 0) == (unit, True)


def test_a_note_about_the_codec_is_harmless_also_in_a_saved_index(tmp_path, monkeypatch):
    video = open_video(encode(tmp_path / "clip.webm", "libvpx", "yuv420p", frames=3))
    assert [(notice.level, notice.code) for notice in video.notices] == [("info", "decoded_in_full")]
    monkeypatch.delattr("cropdeck.video.video.scan")
    again = open_video(video.path, saved_index=video.saved_index())
    assert [notice.plain() for notice in again.notices] == [notice.plain() for notice in video.notices]
    with again.reader() as reader:
        assert reader.read(2).number == 2
