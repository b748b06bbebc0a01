"""One decoder gives the right frames through any mix of videos and seeks: the CPU's anywhere, and NVDEC on a GPU."""

import random

import av
import numpy as np
import pytest

from cropdeck.video import open_video
from cropdeck.video.kept_decoder import KeptDecoder, _restate
from cropdeck.video.nvdec import accelerator
from support import numbered, pictures


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def kept(request):
    """Its `starts` has an entry for each decoder that was made."""

    def start():
        decoder.starts.append(request.param)
        return accelerator() if request.param == "gpu" else None

    decoder = KeptDecoder(start)
    decoder.starts = []
    return decoder


def luma(frame):
    picture = frame.picture.reformat(format="nv12") if frame.picture.format.name == "cuda" else frame.picture
    return np.frombuffer(picture.planes[0], np.uint8).reshape(picture.height, -1)[:, : picture.width].copy()


def assert_right_in_any_order(kept, videos, visits):
    chance, expected = random.Random(0), {}
    for video in videos:
        with video.reader(threads=1) as reader:
            expected[video] = [
                (one.picture.colorspace, luma(one)) for one in reader.read_many(range(video.frame_count))
            ]
    for video in chance.sample(videos, len(videos)) + chance.choices(videos, k=visits):
        with video.nvdec_reader(kept) as reader:
            for first in chance.sample([0, video.frame_count - 5, chance.randrange(video.frame_count)], 3):
                stop = min(first + chance.randrange(1, 20), video.frame_count)
                for frame in reader.read_many(range(first, stop, chance.choice([1, 3]))):
                    colorspace, values = expected[video][frame.number]
                    assert frame.picture.colorspace == colorspace, video.name
                    assert np.array_equal(luma(frame), values), (video.name, frame.number)


def test_mixed_videos_give_exactly_their_own_frames(kept):
    videos = [open_video(path) for path in [*numbered.VIDEOS, *numbered.EXTRA_VIDEOS] if path.stem != "size_change"]
    assert_right_in_any_order(
        kept, [one for one in videos if not one.why_not_nvdec and "10" not in one.pixel_format], 10
    )


def recording(path, seed, count, **options):
    scene = np.random.default_rng(seed).integers(0, 256, (18, 32, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    frames = (np.roll(scene, 3 * number, axis=1) for number in range(count))
    x264 = ":".join(f"{name}={value}" for name, value in {"keyint": 12, "b-adapt": 0, **options}.items())
    return pictures.write(path, frames, options={"x264-params": x264})


def test_videos_of_one_camera_share_a_decoder(kept, tmp_path):
    videos = [open_video(recording(tmp_path / f"{seed}.mp4", seed, 30 + seed)) for seed in range(4)]
    assert_right_in_any_order(kept, videos, 20)
    with videos[2].nvdec_reader(kept) as reader:
        reader.read(28)  # Frames that nothing refers to are skipped on the way, and must not be afterwards.
        list(reader.read_many([24, 31]))
        assert len(list(reader.read_many(range(5)))) == 5
    assert len(kept.starts) == 1


def test_a_file_with_two_sets_of_parameters_is_refused_and_never_decoded_with_the_wrong_one(kept, tmp_path):
    parts = recording(tmp_path / "a.mp4", 0, 24), recording(tmp_path / "b.mp4", 1, 24, cqm="jvt")
    with av.open(tmp_path / "joined.mp4", "w") as joined, av.open(parts[0]) as first, av.open(parts[1]) as second:
        stream, own = joined.add_stream_from_template(first.streams.video[0]), second.streams.video[0]
        packets = [[packet for packet in part.demux(video=0) if packet.size] for part in (first, second)]
        _restate(own.codec_context.extradata, packets[1][0])
        for packet in packets[1]:
            packet.pts, packet.dts = packet.pts + own.duration, packet.dts + own.duration
        for packet in packets[0] + packets[1]:
            packet.stream = stream
            joined.mux(packet)
    for numbers in [47], range(48):
        with (
            open_video(tmp_path / "joined.mp4").nvdec_reader(kept) as reader,
            pytest.raises(ValueError, match="change"),
        ):
            list(reader.read_many(numbers))
