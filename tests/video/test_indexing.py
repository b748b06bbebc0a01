"""Indexing can be watched and cancelled, and its notices have levels."""

import io
import json
import threading

import numpy as np
import pytest
from PIL import Image

from cropdeck._util.progress import Stage, in_threads, watching
from cropdeck.errors import CancelledError
from cropdeck.video import open_images, open_video
from cropdeck.video.indexing import scan
from cropdeck.video.indexing.index import VERSION, unpack
from support.footage import encode, numbered
from support.numbered import EXTRA_VIDEOS, VIDEOS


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


def test_an_index_loads_as_earlier_releases_saved_it_and_never_when_it_is_damaged():
    values = unpack(saved := open_video(numbered("h264.mp4")).saved_index())
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    facts = json.dumps({name: values[name] for name in values.keys() - arrays.keys()} | {"version": VERSION})
    np.savez_compressed(earlier := io.BytesIO(), **arrays, facts=np.frombuffer(facts.encode(), np.uint8))
    np.testing.assert_equal(unpack(earlier.getvalue()), values)
    for whole in (saved, earlier.getvalue()):
        assert not any(unpack(whole[:end]) for end in range(0, len(whole) - 1, 7))


@pytest.mark.parametrize("path", [*VIDEOS, *EXTRA_VIDEOS], ids=lambda path: path.name)
def test_reading_only_the_headers_gives_the_index_that_decoding_gives(path, monkeypatch):
    quick = unpack(open_video(path).saved_index())
    monkeypatch.setattr(scan, "_sketched_order", lambda *_: None)
    np.testing.assert_equal(quick, unpack(open_video(path).saved_index()))


@pytest.mark.parametrize("name", ["h264.mp4", "hevc.mp4", "variable_rate_mkv.mkv"])
def test_an_ordinary_video_is_indexed_without_decoding_a_picture(name, monkeypatch):
    monkeypatch.delattr(scan, "_decode_order")
    monkeypatch.delattr(scan, "_exact_seek_points")
    assert len(open_video(numbered(name)).seek_points) > 1


def test_work_in_threads_keeps_its_order_and_stops_at_a_cancel():
    steps, cancel = [], threading.Event()

    def work(item):
        inner = Stage("Inner")
        while item == "endless":
            cancel.set()
            inner.advance()
        return item

    with watching(steps.append, cancel):
        assert in_threads(work, range(20), Stage("Outer", 20), 3) == list(range(20))
        with pytest.raises(CancelledError):
            in_threads(work, ["endless"] * 5, Stage("Outer", 5), 3)
    assert {step.stage for step in steps} == {"Outer"}
