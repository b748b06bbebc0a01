"""A bad file gives one clear message, and damage never gives a wrong frame."""

import os
import pickle
import random
import shutil
import wave

import av
import numpy as np
import pytest
import simplejpeg

from cropdeck.errors import CropdeckError
from cropdeck.video import FrameUnreadableError, fingerprint, open_video
from support.footage import encode, notice_texts, numbered, remux, shown_number
from support.numbered import FRAMES, draw


def outcomes(video, numbers):
    """By frame number: its pixels' tag, or "unreadable"."""
    results = {}
    with video.reader() as reader:
        for number in numbers:
            try:
                results[number] = shown_number(reader.read(number).rgb(), number)
            except FrameUnreadableError as error:
                results[error.number] = "unreadable"
    return results


def write_sound(path):
    with wave.open(str(path), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("missing.mp4", lambda path: None, "does not exist"),
        ("folder.mp4", lambda path: path.mkdir(), "is a folder"),
        ("empty.mp4", lambda path: path.touch(), "is empty"),
        ("notes.txt", lambda path: path.write_text("Some notes.\n" * 500), "not a video"),
        ("noise.mp4", lambda path: path.write_bytes(random.Random(0).randbytes(50_000)), "not a video"),
        ("noise.h264", lambda path: path.write_bytes(random.Random(0).randbytes(50_000)), "not a video"),
        ("cut.mp4", lambda path: path.write_bytes(numbered("h264.mp4").read_bytes()[:6000]), "truncated"),
        ("sound.wav", write_sound, "no video stream"),
        ("photo.jpg", lambda path: path.write_bytes(simplejpeg.encode_jpeg(draw(0))), "still picture"),
        ("wide.mov", lambda path: encode(path, "png", "rgb24", frames=1, size=(16_400, 2)), "limit is 16,384"),
        ("huge.y4m", lambda path: path.write_text("YUV4MPEG2 W12000 H12000 F30:1\nFRAME\n"), "limit is 16,384"),
    ],
)
def test_refusal(tmp_path, name, make, message):
    make(tmp_path / name)
    with pytest.raises(CropdeckError, match=message) as refusal:
        open_video(tmp_path / name)
    assert name in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.ffconcat", "ffconcat version 1.0\nfile clip.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nclip.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_opens_no_other_file(tmp_path, name, text):
    shutil.copy(numbered("late_start.ts"), tmp_path / "clip.ts")
    (tmp_path / name).write_text(text)
    with av.open(tmp_path / name) as unguarded:
        assert next(unguarded.decode(video=0)).width == 640
    with pytest.raises(CropdeckError, match="not a video"):
        open_video(tmp_path / name)


@pytest.mark.parametrize("name", ["h264.mp4", "vp9.webm", "audio_first.mkv", "mpeg4.avi"])
def test_a_truncated_file_keeps_its_whole_frames(tmp_path, name):
    whole = numbered(name)
    if name == "h264.mp4":
        whole = remux(whole, tmp_path / "whole.mp4", options={"movflags": "faststart"})
    for share in (0.55, 0.7):
        (path := tmp_path / name).write_bytes(whole.read_bytes()[: int(whole.stat().st_size * share)])
        video = open_video(path)
        assert 20 < video.frame_count < FRAMES
        assert f"truncated: only {video.frame_count} frames" in " ".join(notice_texts(video))
        last = range(video.frame_count - 8, video.frame_count)
        assert outcomes(video, last) == {number: number for number in last}


@pytest.mark.parametrize("name", ["h264.mp4", "open_gop.mp4", "hevc.mp4", "vp9.webm", "av1.mp4"])
@pytest.mark.parametrize(("after", "offset"), [(0, 5), (50, 0), (50, 5)])
def test_damage_costs_only_its_own_keyframe_group(tmp_path, name, after, offset):
    content = bytearray(numbered(name).read_bytes())
    with av.open(numbered(name)) as container:
        packets = list(container.demux(video=0))
        key = next(ordinal for ordinal in range(after, FRAMES) if packets[ordinal].is_keyframe)
        victim = bytes(packets[key + offset])
    start = content.index(victim)
    content[start : start + len(victim)] = b"\xff" * len(victim)
    (path := tmp_path / name).write_bytes(content)

    video = open_video(path)
    assert video.frame_count == FRAMES
    for numbers in (range(after, after + 60), range(after + 60, after, -5)):
        results = outcomes(video, numbers)
        lost = [number for number in numbers if results[number] != number]
        assert {results[number] for number in lost} <= {"unreadable"}
        assert all(after <= number < after + 50 for number in lost)
        assert lost or numbers.step != 1


@pytest.mark.parametrize("name", ["h264.mp4", "late_start.ts", "mpeg4.avi", "variable_rate_mkv.mkv", "hevc.mp4"])
def test_scrambled_bytes_give_frames_or_a_clear_error(tmp_path, name):
    opened = 0
    for seed in range(4):
        chance, content = random.Random(seed), bytearray(numbered(name).read_bytes())
        for start in chance.sample(range(len(content) - 8), 4):
            content[start : start + 8] = chance.randbytes(8)
        (path := tmp_path / name).write_bytes(content)
        try:
            video = open_video(path)
        except CropdeckError:
            continue
        opened += 1
        numbers = {chance.randrange(video.frame_count) for _ in range(4)}
        assert outcomes(video, numbers).keys() == numbers
    assert opened


@pytest.mark.parametrize("name", ["late_start.ts", "mpeg2_program.mpg", "vp9.webm", "audio_first.mkv"])
def test_frames_lost_from_the_container_are_reported(tmp_path, name):
    content = numbered(name).read_bytes()
    start = len(content) // 2 // 188 * 188
    (path := tmp_path / name).write_bytes(content[:start] + bytes(188 * 20) + content[start + 188 * 20 :])
    video = open_video(path)
    assert video.frame_count < FRAMES
    assert any("Gaps in time" in warning for warning in notice_texts(video))
    assert not notice_texts(open_video(numbered(name)))


def test_reading_out_of_range_or_after_closing():
    with open_video(numbered("h264.mp4")).reader() as reader:
        for number in (-1, FRAMES):
            with pytest.raises(CropdeckError, match="frames are 0 to 119"):
                reader.read(number)
        frame = reader.read(np.int64(5))
    assert shown_number(frame.rgb(), 5) == 5
    with pytest.raises(CropdeckError, match="closed"):
        reader.read(5)


def test_the_error_crosses_processes():
    error = pickle.loads(pickle.dumps(FrameUnreadableError("clip.mp4", 7, "it is damaged")))
    assert (error.number, str(error)[:10]) == (7, "Frame 7 of")


def test_a_replaced_file_is_noticed_but_a_touched_one_is_not(tmp_path):
    path = shutil.copy(numbered("h264.mp4"), tmp_path / "clip.mp4")
    video = open_video(path)
    os.utime(path, (0, 0))
    assert fingerprint(path) == fingerprint(numbered("h264.mp4"))
    path.write_bytes(path.read_bytes()[::-1])
    with pytest.raises(CropdeckError, match="has changed"):
        video.reader()
