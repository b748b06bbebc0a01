"""Frames that the CPU reads and the GPU cuts: rehearsed anywhere with DALI's CPU operators, and for real on a GPU."""

import itertools
from contextlib import closing
from dataclasses import replace

import av
import numpy as np
import pytest
import simplejpeg
from PIL import Image

from cropdeck._util import cuda
from cropdeck._util.cuda import Uploader
from cropdeck._util.pixels import TERMS_TO_RGB
from cropdeck.crop import CropSettings, Planes, encode_image, make_cropper
from cropdeck.engine.crop_pass import CropPass, KeptReader
from cropdeck.engine.cutter import Cutter, Method
from cropdeck.engine.retry import PendingTask, Retrier
from cropdeck.engine.runner import run_tasks
from cropdeck.engine.settings import EngineSettings
from cropdeck.errors import CropdeckError
from cropdeck.video import Frame, open_images, open_video
from cropdeck.video.colour_model import colour_terms
from cropdeck.video.frame import layout_of
from support import engine, numbered

pytestmark = pytest.mark.dali

VIDEOS = {path.stem: path for path in [*numbered.VIDEOS, *numbered.EXTRA_VIDEOS]}
VIDEOS["walkers"] = numbered.FIXTURES.parent.parent / "sample_data/walkers.mp4"


@pytest.fixture(scope="module", params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="module")
def cut(device):
    """Gives a task's crops from uploaded frames, and the preview's."""
    from cropdeck.engine.uploads import UploadCutter

    cutter, cropper = UploadCutter(on_gpu=device == "gpu"), make_cropper(device)

    def cut(task, *, as_planes=False):
        with closing(KeptReader()) as readers:
            cutting = CropPass(task.video, task.frames, task.windows, readers)
            passes = cutter.crops(cutting, as_planes=as_planes, ahead=2), cutting.crops(cropper.crop)
            return [[crop for _, crops in batches for crop in crops] for batches in passes]

    return cut


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuvj420p"])
@pytest.mark.parametrize("colorspace", [1, 2, 4, 5, 7, 9])
@pytest.mark.parametrize("color_range", [1, 2])
def test_the_terms_of_any_colour_add_up_to_the_previews_pixel(pixel_format, colorspace, color_range):
    random = np.random.default_rng([colorspace, color_range])
    width, height = 2 * random.integers(1, 400, 2)
    picture = av.VideoFrame(width, height, pixel_format)
    picture.colorspace, picture.color_range = colorspace, color_range
    for plane in picture.planes:
        plane.update(random.bytes(plane.buffer_size))
    frame, terms = Frame(0, picture, layout_of(picture)), colour_terms(pixel_format, colorspace, color_range)
    y, *chroma = frame.planes()
    yuv = np.dstack([y, *(plane.repeat(2, 0).repeat(2, 1) for plane in chroma), np.ones_like(y)])
    assert np.array_equal((np.rint(yuv @ terms.T) @ TERMS_TO_RGB.T).clip(0, 255), frame.rgb())


@pytest.mark.parametrize(
    "name",
    ["walkers", "h264", "bt709", "full_range", "rotated", "anamorphic", "hevc_10bit", "odd_size", "size_change"],
)
def test_crops_have_exactly_the_previews_pixels(cut, name):
    video = open_video(VIDEOS[name])
    frames = np.arange(150) * (video.frame_count - 1) // 150
    for settings in engine.NATIVE, CropSettings(size="96x64", fit="letterbox"):
        crops, previews = cut(engine.make_task(video, frames, engine.hard_boxes(video, 150), settings))
        assert len(crops) == 150
        assert all(map(np.array_equal, crops, previews))


@pytest.fixture
def photos(tmp_path):
    """Ordinary JPEGs of two sizes, then a turned one, a grey one, a PNG and one that has lost its end."""
    with open_video(VIDEOS["walkers"]).reader() as reader:
        picture = Image.fromarray(reader.read(0).rgb()).resize((480, 270))
    turned = Image.Exif()
    turned[0x0112] = 6
    picture.save(tmp_path / "0.jpg")
    picture.resize((333, 301)).save(tmp_path / "1.jpg", subsampling=0, progressive=True)
    picture.save(tmp_path / "2.jpg", exif=turned)
    picture.convert("L").save(tmp_path / "3.jpg")
    picture.save(tmp_path / "4.png")
    (tmp_path / "5.jpg").write_bytes((tmp_path / "0.jpg").read_bytes()[:-3000] + b"\xff\xd9")
    return engine.make_task(open_images(tmp_path), np.arange(12) // 2, [(5, 8, 261, 200), (99, 50, 140, 99)] * 6)


def test_photos_of_any_size_and_kind_share_a_batch(cut, photos):
    crops, previews = cut(photos)
    assert len(crops) == 10
    assert all(map(np.array_equal, crops, previews))
    planes, previews = cut(replace(photos, windows=photos.windows.stretched((64, 48))), as_planes=True)
    for crop, preview in zip(planes, previews, strict=True):
        assert isinstance(crop, Planes)
        ours, theirs = (simplejpeg.decode_jpeg(encode_image(each, "jpg", 100)) for each in (crop, preview))
        assert np.abs(ours.astype(int) - theirs).mean() <= 1.5


def test_the_gpu_decodes_only_photos_that_are_ordinary_and_sound(device, photos):
    with photos.video.rough_reader(threads=1) as reader:
        assert [bool(frame.jpeg_file) for frame in reader.read_many(range(5))] == [True, True, False, False, False]
    method = Retrier(Method(device=device, nvdec=True, nvjpeg=True)).method_for(PendingTask(photos))
    with closing(Cutter(device, 1)) as cutter:
        ours = cutter.run(photos, method, lambda rows: True)
        crops, previews = ours.value[0], cutter.run(photos, replace(method, nvjpeg=False), lambda rows: True).value[0]
    assert ours.decoder.startswith("nvJPEG")
    assert ours.unreadable.tolist() == [10, 11]
    differences = [np.abs(crop.astype(int) - preview) for crop, preview in zip(crops, previews, strict=True)]
    assert max(one.max() for one in differences[:4]) <= 6
    assert max(one.mean() for one in differences[:4]) <= 1
    assert not any(one.any() for one in differences[4:])


def test_a_failed_upload_is_tried_again_and_loses_nothing(photos, monkeypatch):
    failures, upload = [CropdeckError("out of memory")], Uploader.upload

    def failing_once(*arguments):
        if failures:
            raise failures.pop()
        return upload(*arguments)

    monkeypatch.setattr(Uploader, "upload", failing_once)
    monkeypatch.setattr(Retrier, "method_for", lambda *_: Method(device="cpu", nvdec=False, nvjpeg=True))
    (result,) = run_tasks([photos], engine.workload_of([photos]), EngineSettings(device="cpu"))
    assert (len(result.value[0]), result.problem) == (10, None)
    assert "out of memory" in result.notes[0]


def test_blocks_of_memory_are_used_again_and_those_of_past_sizes_are_freed(monkeypatch):
    held, addresses, peak = {}, itertools.count(1), 0

    def driver(function, *arguments):
        if function == "cuMemAlloc_v2":
            arguments[0]._obj.value = address = next(addresses)
            held[address] = arguments[1].value
        elif function == "cuMemFree_v2":
            del held[arguments[0].value]

    monkeypatch.setattr(cuda, "_call", driver)
    monkeypatch.setattr(cuda, "use_context", lambda: None)
    uploader = Uploader(on_gpu=True)
    for megabytes in [2, 2, 4, 4, 8, 8, 16, 16, 32, 32]:
        uploads = [uploader.upload(np.empty(megabytes * 10**6, np.uint8)) for _ in range(256 // megabytes)]
        assert len({upload.addresses[0] for upload in uploads}) == len(uploads)
        peak = max(peak, sum(held.values()))
        del uploads
    assert (peak, next(addresses) - 1) == (2**28, 128 + 64 + 32 + 16 + 8)
    del uploader
    assert not held
