"""Videos read in place from a tar, and facts from the header alone."""

import pickle
import tarfile

import pytest

from cropdeck.errors import CropdeckError
from cropdeck.video import Member, fingerprint, open_video, probe
from cropdeck.video.demuxer import Demuxer
from support.footage import notice_texts, numbered, shown_number
from support.numbered import FRAMES

NAMES = ["h264.mp4", "late_start.ts", "raw_stream.h264", "vp9.webm", "mpeg4.avi"]


@pytest.fixture
def shard(tmp_path):
    with tarfile.open(path := tmp_path / "shard.tar", "w") as tar:
        for name in NAMES:
            tar.add(numbered(name), f"clips/{name}")
    with tarfile.open(path) as tar:
        return path, {name: Member(m.name, m.offset_data, m.size) for name, m in zip(NAMES, tar, strict=True)}


@pytest.mark.parametrize("name", NAMES)
def test_a_member_is_the_video_that_was_packed(shard, name):
    path, members = shard
    video = pickle.loads(pickle.dumps(open_video(path, member=members[name])))
    assert (video.name, video.stem, video.frame_count) == (name, numbered(name).stem, FRAMES)
    assert fingerprint(path, members[name]) == fingerprint(numbered(name))
    assert probe(path, members[name]) == probe(numbered(name))
    with open_video(path, member=members[name], saved_index=video.saved_index()).reader() as reader:
        assert [shown_number(reader.read(number).rgb(), number) for number in (119, 3, 64)] == [119, 3, 64]
    assert list(path.parent.iterdir()) == [path]


def test_a_truncated_tar_keeps_what_it_can_and_names_the_rest(shard):
    path, members = shard
    cut = members["vp9.webm"]
    path.write_bytes(path.read_bytes()[: cut.offset + cut.size // 2])
    assert "truncated" in notice_texts(open_video(path, member=cut))[0]
    with pytest.raises(CropdeckError, match=r"clips/mpeg4\.avi in .*shard\.tar is empty"):
        open_video(path, member=members["mpeg4.avi"])


@pytest.mark.parametrize(
    ("name", "duration_s", "codec"),
    [("rotated.mp4", 4, "h264"), ("vp9.webm", 4, "vp9"), ("late_start.ts", 4, "h264"), ("raw_stream.h264", 0, "h264")],
)
def test_a_probe_gives_the_upright_size_from_one_packet(monkeypatch, name, duration_s, codec):
    taken, demux = [], Demuxer._demux
    monkeypatch.setattr(Demuxer, "_demux", lambda self: (taken.append(1) or packet for packet in demux(self)))
    header = probe(numbered(name))
    assert (header.width, header.height, header.fps, header.codec, len(taken)) == (640, 360, 30, codec, 1)
    assert header.duration_s == (pytest.approx(duration_s, abs=0.1) if duration_s else None)
