"""Frame N is the Nth picture shown, upright and in true colour, however it is reached."""

import pickle
import random

import av
import cv2
import numpy as np
import pytest
import simplejpeg

from cropdeck.errors import CropdeckError
from cropdeck.video import open_video
from cropdeck.video.demuxer import Demuxer
from support.footage import encode, notice_texts, numbered, remux, shown_number, write_field_coded
from support.numbered import EXTRA_VIDEOS, FRAMES, PATCH_RGB, VIDEOS, draw, frame_size


def assert_shows(frame, number):
    assert (frame.number, shown_number(frame.rgb(), number)) == (number, number)


def test_all_fixtures_are_there():
    assert (len(VIDEOS), len(EXTRA_VIDEOS)) == (22, 15)


@pytest.mark.parametrize("path", VIDEOS + EXTRA_VIDEOS, ids=lambda path: path.name)
def test_numbered_video(path):
    video = open_video(path)
    assert (video.frame_count, video.width, video.height) == (FRAMES, *frame_size(path))
    assert (len(video.times_s), video.times_s[0], video.seek_points[0]) == (FRAMES, 0, 0)
    assert (np.diff(video.times_s) > 0).all()
    assert (len(video.seek_points) == 1) == (path.stem in ("one_keyframe", "intra_refresh"))
    assert not any("truncated" in warning for warning in notice_texts(video))

    with open_video(path, saved_index=video.saved_index()).reader() as reader:
        in_sequence = {frame.number: frame.rgb() for frame in reader.read_many(range(FRAMES))}
        assert [shown_number(pixels, number) for number, pixels in in_sequence.items()] == list(range(FRAMES))
        around_keyframes = [max(point + step, 0) for point in video.seek_points[:-4:-1] for step in (0, -1)]
        for number in [*around_keyframes, *random.Random(path.name).sample(range(FRAMES), 8)]:
            assert np.array_equal(reader.read(number).rgb(), in_sequence[number])
        for frame in reader.read_many(range(3, FRAMES, 17)):
            assert np.array_equal(frame.rgb(), in_sequence[frame.number])

    pixels = frame.rgb()
    assert (pixels.shape, pixels.dtype, pixels.flags.c_contiguous) == ((video.height, video.width, 3), np.uint8, True)
    assert pixels[8, 8].tolist() == pytest.approx(PATCH_RGB, abs=4)
    small = simplejpeg.decode_jpeg(frame.jpeg(max_width=320))
    assert small.shape == (180, 320, 3)
    assert small[4, 4].tolist() == pytest.approx(PATCH_RGB, abs=6)
    assert shown_number(simplejpeg.decode_jpeg(frame.jpeg(max_width=4000)), frame.number) == frame.number


@pytest.mark.parametrize("name", ["mid_gop.ts", "packed_bframes.avi", "vp8_alt_ref.webm", "joined.ts", "trimmed.mp4"])
def test_opencv_counts_the_same_way_where_packets_are_not_frames(name):
    capture = cv2.VideoCapture(str(numbered(name)))
    pictures = iter(lambda: capture.retrieve()[1:] if capture.grab() else (), ())
    assert [shown_number(pixels, number) for number, (pixels,) in enumerate(pictures)] == list(range(FRAMES))


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [("prores.mov", "prores_ks", "yuv422p10le"), ("rgb.mov", "png", "rgb24"), ("grey.mkv", "ffv1", "gray")],
)
def test_editing_codecs(tmp_path, name, codec, pixel_format):
    with open_video(encode(tmp_path / name, codec, pixel_format, frames=4)).reader() as reader:
        for number in (3, 0, 2, 1):
            frame = reader.read(number)
            frame.rgb()[:] = 77  # The caller's array is its own.
            assert_shows(frame, number)
        assert simplejpeg.decode_jpeg(frame.jpeg(max_width=320)).shape == (180, 320, 3)


@pytest.mark.parametrize("fields_from", [0, 45])
@pytest.mark.parametrize("suffix", [".h264", ".ts"])
def test_two_fields_are_one_frame(tmp_path, suffix, fields_from):
    path = write_field_coded(tmp_path / "fields.h264", 60, fields_from=fields_from)
    if suffix == ".ts":
        with av.open(path) as reading, av.open(path := path.with_suffix(suffix), "w") as writing:
            stream, clock = writing.add_stream_from_template(reading.streams.video[0]), 0
            for packet in filter(lambda packet: packet.size, reading.demux()):
                step = packet.duration
                packet.stream, packet.pts, packet.dts = stream, clock, clock
                clock += step
                writing.mux(packet)
    video = open_video(path)
    assert video.frame_count == 60
    with video.reader() as reader:
        for number in (59, 3, 50, 49, 20, 46):
            assert reader.read(number).rgb().mean() == pytest.approx(3 * number * 255 / 219, abs=1.5)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_display_matrix(tmp_path, turns, mirror):
    plain = encode(tmp_path / "plain.mp4", "mpeg4", "yuv420p", frames=1)
    path = remux(plain, tmp_path / "turned.mp4", prepare=lambda s: s.set_display_rotation(90 * turns, hflip=mirror))
    with open_video(plain).reader() as reader:
        expected = np.rot90(reader.read(0).rgb(), turns)[:, :: -1 if mirror else 1]
    video = open_video(path)
    with video.reader() as reader:
        frame = reader.read(0)
    assert (video.height, video.width) == expected.shape[:2]
    assert np.array_equal(frame.rgb(), expected)
    assert np.abs(simplejpeg.decode_jpeg(frame.jpeg(max_width=640)) - expected.astype(int)).mean() < 1


def test_cover_art_is_not_the_video(tmp_path):
    def with_cover(path, has_video):
        with av.open(numbered("h264.mp4")) as reading, av.open(path, "w") as writing:
            cover = writing.add_stream("mjpeg", rate=1)
            cover.codec_context.pix_fmt, cover.disposition = "yuvj420p", av.stream.Disposition.attached_pic.value
            stream = writing.add_stream_from_template(reading.streams.video[0]) if has_video else None
            writing.mux(cover.encode(av.VideoFrame.from_ndarray(draw(999), format="rgb24")))
            for packet in filter(lambda packet: packet.size and stream, reading.demux()):
                packet.stream = stream
                writing.mux(packet)
        return path

    with open_video(with_cover(tmp_path / "film.mp4", has_video=True)).reader() as reader:
        assert_shows(reader.read(70), 70)
    with pytest.raises(CropdeckError, match="no video stream"):
        open_video(with_cover(tmp_path / "cover.mp4", has_video=False))


def test_times():
    steady, uneven = open_video(numbered("late_start.ts")), open_video(numbered("variable_rate.mp4"))
    assert (steady.fps, steady.duration_s, steady.codec, steady.pixel_format) == (
        30,
        pytest.approx(4),
        "h264",
        "yuv420p",
    )
    assert uneven.times_s == pytest.approx([(n * 33 + (n >= 40) * 900 + n % 3 * 9) / 1000 for n in range(FRAMES)])
    for name in ("joined.ts", "wrapping.ts", "bframes_avi.avi", "raw_stream.h264", "packed_bframes.avi"):
        assert open_video(numbered(name)).times_s == pytest.approx(np.arange(FRAMES) / 30, abs=0.07), name


@pytest.mark.parametrize(
    "name", ["h264.mp4", "trimmed.mp4", "vp9.webm", "joined.ts", "raw_stream.h264", "mpeg4.avi", "mpeg2_transport.ts"]
)
def test_a_far_frame_is_reached_by_seeking(name, monkeypatch):
    with open_video(numbered(name)).reader() as reader:
        monkeypatch.delattr(Demuxer, "packets")  # The way from the start of the file.
        for number in (110, 62, 115):
            assert_shows(reader.read(number), number)


def test_a_saved_index_spares_the_scan_and_a_video_can_be_pickled(monkeypatch):
    saved = open_video(numbered("rotated.mp4")).saved_index()
    monkeypatch.delattr("cropdeck.video.video.scan")
    video = pickle.loads(pickle.dumps(open_video(numbered("rotated.mp4"), saved_index=saved)))
    with video.reader(threads=1) as reader:
        assert_shows(reader.read(77), 77)


def test_a_stale_index_is_rebuilt(monkeypatch):
    other = open_video(numbered("vp9.webm")).saved_index()
    for saved in (other, other[:200], b"nonsense"):
        assert open_video(numbered("h264.mp4"), saved_index=saved).codec == "h264"
    monkeypatch.setattr("cropdeck.video.indexing.index.VERSION", 2**31)
    monkeypatch.setattr("cropdeck.video.video.scan", lambda path: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        open_video(numbered("vp9.webm"), saved_index=other)
