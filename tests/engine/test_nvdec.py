"""The NVDEC path: rehearsed anywhere on host planes and DALI's CPU operators, and for real where there is a GPU."""

import csv
import threading
from contextlib import closing, nullcontext
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
import simplejpeg

from cropdeck.crop import CropSettings, encode_image
from cropdeck.engine.cutter import Cutter, Method
from cropdeck.engine.retry import PendingTask, Retrier
from cropdeck.engine.runner import _first_method
from cropdeck.engine.selftest import self_test
from cropdeck.engine.settings import EngineSettings
from cropdeck.engine.task import CuttingError, Workload
from cropdeck.engine.workers.pool import Pool
from cropdeck.export.sink import Encoder, SampleSink, decode_sample
from cropdeck.plan.settings import ExportSettings
from cropdeck.video import FrameUnreadableError, open_video
from support import engine, numbered, pictures
from support.footage import damage_packet

pytestmark = pytest.mark.dali

VIDEOS = {path.stem: path for path in [*numbered.VIDEOS, *numbered.EXTRA_VIDEOS]}
VIDEOS["walkers"] = numbered.FIXTURES.parent.parent / "sample_data/walkers.mp4"
NOT_TRUSTED = {
    "av1": "av1 in yuv420p",
    "mjpeg": "mjpeg in yuvj420p",
    "mpeg4": "mpeg4 in yuv420p",
    "odd_size": "frames of 639x359",
    "yuv444": "h264 in yuv444p",
}
COLOURS = ["walkers", "bt709", "full_range", "full_range_vp9", "hevc_10bit", "bt2020_10bit", "rotated", "anamorphic"]


@pytest.fixture(scope="module", params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="module")
def cut(device):
    cutters = []

    def cut(task, *, nvdec):
        cutters[:] = cutters or [Cutter(device, 1)]
        return cutters[0].run(task, Method(device=device, nvdec=nvdec), lambda rows: True)

    yield cut
    for cutter in cutters:
        cutter.close()


class CollectPlanes(engine.Collect):
    takes_planes = True


def assert_like_the_preview(cut, video, settings):
    task = engine.make_task(video, np.arange(12) // 2 * 7, engine.hard_boxes(video, 12), settings)
    crops, previews = (cut(task, nvdec=nvdec).value[0] for nvdec in (True, False))
    differences = [np.abs(crop.astype(int) - preview) for crop, preview in zip(crops, previews, strict=True)]
    assert max(difference.max() for difference in differences) <= 4
    assert np.concatenate(differences, axis=None).mean() <= 1


@pytest.mark.parametrize("name", COLOURS)
def test_crops_are_within_four_levels_of_the_preview(cut, device, name):
    video = open_video(VIDEOS[name])
    for settings in engine.NATIVE, CropSettings(size="96x64", fit="letterbox"):
        assert_like_the_preview(cut, video if device == "gpu" else engine.rehearsed(video), settings)


@pytest.mark.parametrize("name", ["walkers", "bt709", "hevc_10bit"])
def test_planes_make_the_jpeg_that_the_preview_would(cut, device, name):
    video, settings = open_video(VIDEOS[name]), CropSettings(size="98x62", fit="letterbox")
    video = video if device == "gpu" else engine.rehearsed(video)
    task = engine.make_task(video, np.arange(12) // 2 * 7, engine.hard_boxes(video, 12), settings)
    crops, previews = cut(replace(task, sink=CollectPlanes()), nvdec=True).value[0], cut(task, nvdec=False).value[0]
    for crop, preview in zip(crops, previews, strict=True):
        assert [plane.shape for plane in crop] == [(62, 98), (31, 49), (31, 49)]
        ours, theirs = (simplejpeg.decode_jpeg(encode_image(each, "jpg", 100)) for each in (crop, preview))
        assert np.abs(ours.astype(int) - theirs).mean() <= 1.5


@pytest.mark.parametrize(("name", "size"), [("walkers", (64, 64)), ("bt709", (66, 34)), ("full_range", (30, 62))])
def test_planes_make_the_mp4_that_the_preview_would(cut, device, name, size, tmp_path):
    video, slots = open_video(VIDEOS[name]), np.arange(12)
    settings = ExportSettings(size=size, fit="stretch", clip_length=6, quality=100)
    video = video if device == "gpu" else engine.rehearsed(video)
    task = engine.make_task(video, slots * 3, engine.hard_boxes(video, 12), CropSettings(size=size, fit="stretch"))
    files = {"out": tmp_path, "log": tmp_path / "log", "spool": tmp_path / "spool", "paths": ["a", "b"]}
    sink = SampleSink(**files, samples=slots[:2], slots=slots, fps=30, encoder=Encoder.of(settings), grey=slots[:0])

    def clips_after(result):
        assert result.done
        return np.array([decode_sample((tmp_path / path).read_bytes(), "mp4") for path in sink.paths], np.int16)

    task = replace(task, sink=sink)
    expected = clips_after(cut(task, nvdec=False))
    with closing(Cutter("simd", 2)) as simd:
        by_simd = clips_after(simd.run(task, Method(device="simd", nvdec=False), lambda rows: True))
    for clips in (by_simd, clips_after(cut(task, nvdec=True))):
        assert not np.array_equal(clips, expected)
        assert np.abs(clips - expected).mean(axis=(2, 3, 4)).max() <= 4
        # A flat colour may round to the next level of chroma, which is two levels of blue.
        assert np.abs((clips - expected).mean(axis=(0, 1, 2, 3))).max() <= 2.5


@pytest.mark.parametrize("name", ["walkers", "hevc_10bit", "rotated"])
def test_a_models_frames_come_in_one_array_and_match_the_cpus(cut, device, name):
    video = open_video(VIDEOS[name])
    video, boxes = video if device == "gpu" else engine.rehearsed(video), [(0, 0, video.width, video.height)] * 6
    task = engine.make_task(video, np.arange(6) * 7, boxes, sink=engine.Stacked())
    ours, theirs = (cut(task, nvdec=nvdec).value[0] for nvdec in (True, False))
    for (frame, is_stacked), (expected, _) in zip(ours, theirs, strict=True):
        assert (frame.shape, is_stacked) == ((120, 200, 3), name != "rotated")
        assert np.abs(frame.astype(int) - expected).max() <= 4


def test_a_turned_video_gives_rgb_to_a_sink_that_takes_planes(cut):
    task = engine.make_task(engine.rehearsed(open_video(VIDEOS["rotated"])), [7], None, CropSettings(), CollectPlanes())
    (crop,), (preview,) = (cut(task, nvdec=nvdec).value[0] for nvdec in (True, False))
    assert np.abs(crop.astype(int) - preview).max() <= 4


@pytest.mark.parametrize("turn", range(1, 8))
def test_every_turn_and_mirror_stands_upright(cut, turn):
    video, transpose = open_video(VIDEOS["walkers"]), turn >= 4
    width, height = (video.height, video.width) if transpose else (video.width, video.height)
    layout = {"transpose": transpose, "flip_x": bool(turn & 1), "flip_y": bool(turn & 2)}
    assert_like_the_preview(cut, engine.rehearsed(video, width=width, height=height, **layout), engine.NATIVE)


@pytest.mark.parametrize(
    ("fault", "cause"), [("blank", "differs from the CPU's"), ("late", "differs from the CPU's"), ("error", "external")]
)
@pytest.mark.parametrize("kind", [engine.Collect, CollectPlanes, engine.Stacked])
def test_a_faulty_decoder_is_caught_before_a_crop_is_kept(video, fault, cause, kind):
    sink, boxes = kind(), [(0, 0, video.width, video.height)] * 9 if kind.frames_per_batch else None
    sink.prepare = pytest.fail
    with closing(Cutter("cpu", 1)) as cutter, pytest.raises(CuttingError, match=cause):
        cutter.run(
            engine.make_task(engine.rehearsed(video, fault), range(9), boxes, CropSettings(size=32), sink),
            Method(device="cpu", nvdec=True),
            lambda rows: True,
        )


def unreadable(video):
    with video.reader(threads=1) as reader:
        for number in range(video.frame_count):
            try:
                reader.read(number)
            except FrameUnreadableError:
                yield number


def damaged_at(frame, folder, *, count):
    """A video whose damage shows neither in its index nor to NVDEC, its sound copy, and what the CPU leaves out."""
    scene = np.random.default_rng(0).integers(0, 256, (36, 64, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    frames = (np.roll(scene, 3 * number, axis=1) ^ np.uint8(number % 32) for number in range(count))
    sound = pictures.write(folder / "sound.mp4", frames, options={"g": "50", "preset": "veryfast"})
    for seed in range(20):  # Some random bytes make a valid picture.
        video = open_video(damage_packet(sound, folder / "damaged.mp4", frame, seed))
        if lost := set(unreadable(video)):
            assert video.why_not_nvdec is None
            return video, sound, lost
    pytest.fail("The CPU noticed no damage.")


def test_no_crop_is_kept_from_a_picture_that_the_decoder_patched_late_in_a_task(tmp_path):
    video, sound, lost = damaged_at(170, tmp_path, count=200)
    sink, kept = engine.Collect(), []
    sink.prepare = lambda rows, crops: kept.extend(rows) or []
    task = engine.make_task(engine.rehearsed(video, patched_from=sound), range(200), [(0, 0, 9, 9)] * 200, sink=sink)
    with closing(Cutter("cpu", 1)) as cutter, pytest.raises(CuttingError, match="damaged there"):
        cutter.run(task, Method(device="cpu", nvdec=True), lambda rows: True)
    assert kept
    assert lost.isdisjoint(task.frames[kept])

    sink.keeps_pictures = False
    with closing(Cutter("cpu", 1)) as cutter:
        assert cutter.run(task, Method(device="cpu", nvdec=True), lambda rows: True).done


@pytest.mark.gpu
@pytest.mark.parametrize("frame", [20, 970, 1190])
@pytest.mark.parametrize("decoder", ["gpu", "auto"])
def test_a_long_export_writes_no_picture_that_the_cpu_leaves_out(export, tags, out, tmp_path, frame, decoder):
    video, _, lost = damaged_at(frame, tmp_path, count=1200)
    boxes = tags(range(1200), xyxy=[(8, 8, 200, 130)] * 1200)
    report = export(boxes, videos={0: video}, format="jpg", size=64, device="gpu", decoder=decoder, workers=2)
    assert set(pd.read_csv(out / "manifest.csv")["frame"]) == set(range(1200)) - lost
    assert len(list((out / "tag").iterdir())) == 1200 - len(lost)
    assert any("were done again with CPU decoding" in warning for warning in report.warnings) == (decoder == "gpu")


def test_hdr_goes_to_the_cpu_unless_it_is_wanted_as_stored(cut, device, tmp_path):
    video = open_video(pictures.hdr(tmp_path / "hdr.mp4", "hlg", pixel_format="yuv420p"))
    assert video.why_not_nvdec == "HDR video"
    stored = video.shown(as_stored=True)
    assert stored.why_not_nvdec is None
    for one in video, stored:  # A stream may turn to HDR after its first frame.
        task = engine.make_task(one if device == "gpu" else engine.rehearsed(one), [0], [(0, 0, 99, 99)])
        with pytest.raises(CuttingError, match="HDR") if one is video else nullcontext():
            cut(task, nvdec=True)


def test_a_picture_that_changes_size_goes_to_the_cpu(cut, device):
    video = open_video(VIDEOS["size_change"])
    with pytest.raises(CuttingError):
        cut(engine.make_task(video if device == "gpu" else engine.rehearsed(video), range(45, 55)), nvdec=True)


@pytest.mark.parametrize(("name", "kind"), [*NOT_TRUSTED.items(), ("interlaced", "interlaced video")])
def test_other_kinds_of_stream_are_decoded_on_the_cpu_and_say_why(name, kind):
    pending = PendingTask(engine.make_task(open_video(VIDEOS[name]), [0]))
    method = Retrier(Method(device="auto", nvdec=True)).method_for(pending)
    assert method.decoder == f"FFmpeg on the CPU (NVDEC is not used for {kind})"


@pytest.mark.parametrize(
    ("name", "frames", "exact", "changes", "nvdec", "is_exact"),
    [
        ("h264", 20_000, False, {}, False, False),
        ("h264", 20_000, False, {"decoder": "cpu"}, False, True),
        ("hevc_10bit", 20_000, False, {}, True, False),
        ("hevc_10bit", 20_000, True, {"device": "gpu"}, False, True),
        ("hevc_10bit", 20_000, True, {"decoder": "gpu"}, True, False),
        ("hevc_10bit", 20_000, False, {"decoder": "cpu"}, False, True),
        ("hevc_10bit", 100, False, {"workers": 8, "device": "gpu"}, False, True),
        ("h264", 100, False, {"decoder": "gpu"}, True, False),
    ],
)
def test_an_export_takes_nvdec_unasked_only_for_long_lossy_10_bit_video(name, frames, exact, changes, nvdec, is_exact):
    workload = replace(Workload.of([(open_video(VIDEOS[name]), np.arange(frames))], exact=exact), exported_crops=frames)
    method = _first_method(EngineSettings(**changes), workload, has_gpu=True)
    assert (method.nvdec, method.is_exact) == (nvdec, is_exact)
    assert not _first_method(EngineSettings(**changes), workload, has_gpu=False).nvdec


@pytest.mark.parametrize("name", ["walkers", "full_range", "rotated", "hevc_10bit", "damaged"])
def test_a_long_analysis_shares_its_decoding_with_the_cpu_where_that_changes_no_pixel(device, name, tmp_path):
    video, sound, lost = (
        (open_video(VIDEOS[name]), None, [30]) if name in VIDEOS else damaged_at(20, tmp_path, count=60)
    )
    settings = CropSettings(size=32, fit="stretch")
    long = Workload(crops=9000, pixels=10**10, largest_frame_pixels=2_000_000, exact=False)
    assert not _first_method(EngineSettings(), replace(long, model_bytes=1), has_gpu=True).beside_cpu
    method = replace(_first_method(EngineSettings(), long, has_gpu=True), device=device)
    video = video if device == "gpu" else engine.rehearsed(video, patched_from=sound)
    task = engine.make_task(video, [*range(10), min(lost), 55], engine.hard_boxes(video, 12), settings)
    both_busy = threading.Barrier(2, timeout=60)

    class Here:
        """A worker in this process."""

        start = close = lambda *_: None
        has_run = False

        def run(self, task, method, keep_going):
            if not self.has_run:
                self.has_run = True
                both_busy.wait()
            (sink := engine.Collect()).keeps_pictures = False
            with closing(Cutter(device, 1)) as cutter:
                return cutter.run(replace(task, sink=sink), method, keep_going)

    with closing(Pool([Here(), Here()], method)) as pool:
        first, second = (pending.future.result() for pending in [pool.submit(task), pool.submit(task)])
    decoders = sorted(result.decoder.split()[0] for result in (first, second))
    assert decoders == ["FFmpeg" if name in ("walkers", "full_range") else "NVDEC", "NVDEC"]
    assert len(first.value[0]) == len(second.value[0]) == 12
    assert sound or np.array_equal(first.value[0], second.value[0])


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("paths", "decoder"),
    [*(([path], "gpu") for path in numbered.VIDEOS), (numbered.VIDEOS, "gpu"), (numbered.VIDEOS, "auto")],
    ids=lambda value: value if isinstance(value, str) else value[0].stem if len(value) == 1 else "mixed",
)
def test_numbered_videos_give_every_crop_right_and_name_their_decoder(export, tags, out, paths, decoder):
    patches = tags([0, 60, 119], xyxy=[(4, 4, 28, 28)] * 3, class_id=1)
    boxes = pd.concat([part.assign(video=key) for key in range(len(paths)) for part in (tags(), patches)])
    videos = dict(enumerate(map(open_video, paths)))
    on_gpu = {"device": "gpu", "decoder": decoder, "workers": min(len(paths), 4)}
    report = export(boxes.reset_index(drop=True), videos=videos, format="jpg", **on_gpu)
    assert report.warnings == []
    for path in paths:
        assert report.decoders[path.name].startswith(
            "FFmpeg" if path.stem in NOT_TRUSTED or decoder == "auto" else "NVDEC"
        )
    with (out / "manifest.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 123 * len(paths)
    for row in rows:
        crop = cv2.imread(str(out / row["path"]))[..., ::-1]
        if row["class_id"] == "0":
            assert numbered.read_tag(crop) == int(row["frame"]), row["video"]
        else:
            assert np.abs(crop.mean(axis=(0, 1)) - numbered.PATCH_RGB).max() <= 5, row["video"]


@pytest.mark.gpu
def test_the_doctors_trial_passes():
    assert dict(self_test())["NVDEC"] == "A trial video gave the same crops as the CPU decoder."
