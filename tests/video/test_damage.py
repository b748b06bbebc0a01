"""Seeded damage of each kind in each container: a frame keeps its number and its pixels, or somebody is told."""

import random
import zlib
from fractions import Fraction

import av
import numpy as np
import pytest

from cropdeck.errors import CropdeckError
from cropdeck.video import FrameUnreadableError, open_video
from support.footage import damage_packet, notice_texts, numbered, remux

FRAMES = 48
CLUSTERS = {"cluster_time_limit": "300"}
INDEX_FIRST = {"movflags": "faststart"}
CLIPS = {
    "h264.mp4": ("libx264", INDEX_FIRST),
    "hevc.mp4": ("libx265", INDEX_FIRST),
    "h264.ts": ("libx264", None),
    "hevc.ts": ("libx265", None),
    "h264.flv": ("libx264", None),
    "h264.mkv": ("libx264", CLUSTERS),
    "variable_rate.mkv": ("libx264", CLUSTERS),
    "vp9.webm": ("libvpx-vp9", CLUSTERS),
    "mpeg4.avi": ("mpeg4", None),
    "mjpeg.avi": ("mjpeg", None),
    "raw.h264": ("libx264", None),
    "raw.hevc": ("libx265", None),
}
ENCODER_OPTIONS = {"libx265": {"x265-params": "log-level=none"}, "libvpx-vp9": {"cpu-used": "8"}}
# Zeros are forbidden inside these pictures, and these containers show their losses.
ZEROS_ALWAYS_SHOW = ("h264.mp4", "hevc.mp4", "h264.mkv", "variable_rate.mkv")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Writes a small pan over noise, whose bytes are mostly pictures."""
    folder = tmp_path_factory.mktemp("clips")
    scene = np.random.default_rng(0).integers(0, 256, (16, 64, 3), np.uint8).repeat(4, 0).repeat(4, 1)

    def clip(name):
        if not (path := folder / name).exists():
            codec, options = CLIPS[name]
            with av.open(path, "w", options=options) as container:
                stream = container.add_stream(codec, rate=30, options=ENCODER_OPTIONS.get(codec))
                context = stream.codec_context
                context.width, context.height, context.gop_size, context.thread_count = 96, 64, 12, 1
                context.pix_fmt, steps = "yuvj420p" if codec == "mjpeg" else "yuv420p", [1] * FRAMES
                if name.startswith("variable"):
                    context.time_base, steps = Fraction(1, 1000), random.Random(0).choices([20, 50, 140], k=FRAMES)
                for number in range(FRAMES):
                    picture = av.VideoFrame.from_ndarray(scene[:, 3 * number :][:, :96].copy(), format="rgb24")
                    picture.pts = sum(steps[:number])
                    container.mux(stream.encode(picture))
                container.mux(stream.encode())
        return path

    return clip


def checksums(video, threads=1):
    """By frame: a checksum of its pixels, or None if it is unreadable."""

    def checksum(number):
        try:
            pixels = reader.read(number).rgb()
        except FrameUnreadableError:
            return None
        assert pixels.max() > 32, f"frame {number} is black"
        return zlib.crc32(pixels)

    with video.reader(threads=threads) as reader:
        return [checksum(number) for number in range(video.frame_count)]


def damaged(content, kind, chance):
    start = chance.randrange(len(content))
    length = min(chance.choice([16, 128, 512, 4096]), len(content) - start)
    span = chance.randbytes(length) if kind == "random" else bytes(length)
    return content[:start] if kind == "cut" else content[:start] + span + content[start + length :]


@pytest.mark.parametrize("name", CLIPS)
def test_frames_keep_their_numbers_or_the_doubt_is_reported(clip, tmp_path, name):
    sound = open_video(clip(name))
    expected = checksums(sound)
    assert len(set(expected) - {None}) == FRAMES
    is_raw = name.startswith("raw")
    assert [warning[:18] for warning in notice_texts(sound)[-1:]] == (["It is a raw stream"] if is_raw else [])

    frames_read = 0
    for kind in ("cut", "zeroed", "random"):
        for seed in range(6):
            (path := tmp_path / name).write_bytes(damaged(clip(name).read_bytes(), kind, random.Random(seed)))
            try:
                video = open_video(path)
            except CropdeckError:
                continue
            read = {number: found for number, found in enumerate(checksums(video)) if found is not None}
            frames_read += len(read)
            wrong = [found for number, found in read.items() if found not in expected[number : number + 1]]
            if video.frame_count != FRAMES or set(wrong) & set(expected):
                # Only zeros leave a trace in a raw stream. For the rest it has its standing warning.
                doubts = set(notice_texts(video)) - (set() if is_raw and kind != "zeroed" else set(notice_texts(sound)))
                assert doubts or (kind == "cut" and not wrong), (kind, seed)
            if (kind == "cut" and not is_raw) or (kind == "zeroed" and name in ZEROS_ALWAYS_SHOW):
                assert set(wrong) <= set(expected), (kind, seed)
    assert frames_read > 4 * FRAMES


def zero_inside_packet(source, target, ordinal, length):
    with av.open(source) as container:
        packet = bytes(list(container.demux(video=0))[ordinal])
    hole = len(packet) // 2
    target.write_bytes(source.read_bytes().replace(packet, packet[:hole] + bytes(length) + packet[hole + length :]))
    return target


def test_zeros_inside_an_hevc_picture_cost_only_its_keyframe_group(clip, tmp_path):
    video = open_video(zero_inside_packet(clip("hevc.mp4"), tmp_path / "zeroed.mp4", 0, 16))
    assert notice_texts(video) == ("It is damaged, first near frame 0. Some frames cannot be read.",)
    found = checksums(open_video(video.path, saved_index=video.saved_index()))
    key = video.seek_points[1]
    assert found == [None] * key + checksums(open_video(clip("hevc.mp4")))[key:]


def test_a_last_picture_that_is_cut_short_is_unreadable_with_threads_too(clip, tmp_path):
    with av.open(clip("raw.h264")) as container:
        key = [packet for packet in container.demux(video=0) if packet.is_keyframe][-1]
    (tmp_path / "cut.h264").write_bytes(clip("raw.h264").read_bytes()[: key.pos + key.size // 2])
    video = open_video(tmp_path / "cut.h264")
    for _ in range(10):
        with video.reader(threads=4) as reader, pytest.raises(FrameUnreadableError):
            list(reader.read_many(range(video.frame_count)))


def test_threads_leave_out_the_damaged_pictures_that_one_thread_does(clip, tmp_path):
    noticed = 0
    for frame in range(1, 12):
        video = open_video(damage_packet(clip("h264.mp4"), tmp_path / "damaged.mp4", frame))
        lost = [[found is None for found in checksums(video, threads)] for threads in (1, 4, 16)]
        assert lost[0] == lost[1] == lost[2], frame
        noticed += any(lost[0])
    assert noticed


def test_half_a_jpeg_is_no_frame(clip, tmp_path):
    found = checksums(open_video(zero_inside_packet(clip("mjpeg.avi"), tmp_path / "zeroed.avi", 20, 512)))
    assert [number for number in range(FRAMES) if found[number] is None] == [20]


def test_a_camera_that_puts_zeros_in_every_keyframe_is_not_refused(clip, tmp_path):
    private_data = b"\x80" + bytes(16) + b"\x55"
    with av.open(clip("raw.h264")) as container:
        packets = [bytes(p) + private_data * p.is_keyframe for p in container.demux(video=0)]
    (tmp_path / "camera.h264").write_bytes(b"".join(packets))
    assert notice_texts(open_video(tmp_path / "camera.h264")) == notice_texts(open_video(clip("raw.h264")))


def test_a_live_mkv_with_padding_after_it_is_sound(tmp_path):
    path = remux(numbered("vp9.webm"), tmp_path / "live.webm", options={"live": "1"})
    path.write_bytes(path.read_bytes() + bytes(1000))
    video = open_video(path)
    assert (video.frame_count, notice_texts(video)) == (120, ())
