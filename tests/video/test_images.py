"""A folder of images as a video. OpenCV, which YOLO tools read images with, says what is right."""

import io
import pickle
import random
import shutil
import struct

import cv2
import numpy as np
import pytest
import simplejpeg
from PIL import Image, ImageFile

from cropdeck.errors import CropdeckError
from cropdeck.video import FrameCache, FrameUnreadableError, fingerprint, open_images, open_video
from support.footage import notice_texts, numbered

SCENE = np.random.default_rng(0).integers(0, 256, (3, 5, 3), np.uint8).repeat(16, 0).repeat(16, 1)


def encoded(image=None, kind="JPEG", **options):
    (image or Image.fromarray(SCENE)).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def frames(video):
    with video.reader() as reader:
        return [frame.rgb() for frame in reader.read_many(range(video.frame_count))]


def test_images_come_in_natural_order_without_stray_files(tmp_path):
    names = ["1.png", "a.JPG", "a2.jpg", "A3.jpeg", "a010.jpg", "a10_1.jpg", "b.jpg"]
    for name in [*names, "._a.jpg", "a.txt", "Thumbs.db"]:
        (tmp_path / name).write_bytes(encoded())
    (tmp_path / "folder.jpg").mkdir()
    video = open_images(tmp_path, fps=4)
    assert list(video.image_names) == names
    assert (video.name, video.frame_count, video.duration_s, video.times_s[2]) == (tmp_path.name, 7, 1.75, 0.5)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_every_exif_orientation(tmp_path, kind):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x010F], exif[0x0112], exif.endian = "Maker", orientation, "<>"[orientation % 2]
        (tmp_path / f"{orientation}.{kind}").write_bytes(encoded(kind=kind, exif=exif))
    video = open_images(tmp_path)
    assert video.frame_sizes(range(8)).tolist() == [[80, 48]] * 4 + [[48, 80]] * 4
    for pixels, path in zip(frames(video), (tmp_path / name for name in video.image_names), strict=True):
        expected = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)
        assert np.abs(pixels - expected.astype(int)).mean() < 1, path.name
    cache = FrameCache(video)
    assert simplejpeg.decode_jpeg(cache.get(5).jpeg(max_width=24)).shape == (40, 24, 3)
    cache.close()


def test_grey_deep_alpha_and_cmyk_images_become_rgb(tmp_path):
    colour, grey = Image.fromarray(SCENE), SCENE[..., 0]
    in_colour = {
        "alpha.png": Image.fromarray(np.dstack([SCENE, grey // 2])),
        "cmyk.jpg": colour.convert("CMYK"),
        "cmyk.tif": colour.convert("CMYK"),
        "palette.png": colour.quantize(),
        "plain.bmp": colour,
    }
    deep = Image.fromarray(grey.astype(np.uint16) * 256 + 99)
    in_grey = {"deep.png": deep, "deep.tif": deep, "grey.jpg": Image.fromarray(grey)}
    for name, image in (in_colour | in_grey).items():
        image.save(tmp_path / name)
    cv2.imwrite(str(tmp_path / "deep_colour.png"), SCENE[..., ::-1].astype(np.uint16) * 256 + 99)
    video = open_images(tmp_path)
    for name, pixels in zip(video.image_names, frames(video), strict=True):
        expected = np.dstack([grey] * 3) if name in in_grey else SCENE
        assert np.abs(pixels - expected.astype(int)).max() <= (3 if name.endswith("jpg") else 0), name


def with_size(width, height):
    jpeg = encoded()
    at = jpeg.index(b"\xff\xc0") + 5
    return jpeg[:at] + struct.pack(">HH", height, width) + jpeg[at + 4 :]


@pytest.mark.parametrize(
    ("content", "why", "shows_in_header"),
    [
        (b"", "empty", True),
        (b"<html>Not found</html>", "not an image", True),
        (with_size(20_000, 8), "limit is 16,384", True),
        (with_size(9000, 9000), "limit is 16,384", True),
        (encoded()[:-60], "truncated", False),
        (encoded()[:-60] + b"\xff\xd9", "damaged", False),
        (encoded(kind="PNG")[:-60], "truncated", False),
        (encoded(Image.new("F", (80, 48)), "TIFF"), "no fixed range", False),
    ],
    ids=lambda value: len(value) if isinstance(value, bytes) else None,
)
def test_a_bad_image_is_an_unreadable_frame_that_keeps_its_place(tmp_path, content, why, shows_in_header):
    (tmp_path / "0.jpg").write_bytes(content)
    (tmp_path / "1.png").write_bytes(encoded(kind="PNG"))
    video = open_images(tmp_path, saved_index=open_images(tmp_path).saved_index())
    assert video.frame_sizes([-1, 0, 1, 2]).tolist() == [[80, 48]] * 4
    assert [why in warning for warning in notice_texts(video)] == [True] * shows_in_header
    with video.reader() as reader:
        with pytest.raises(FrameUnreadableError, match=rf"Frame 0 .* 0\.jpg: .*{why}"):
            reader.read(0)
        assert np.array_equal(reader.read(1).rgb(), SCENE)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::PIL.Image.DecompressionBombWarning")
def test_scrambled_images_give_pixels_of_the_listed_size_or_an_unreadable_frame(tmp_path):
    chance = random.Random(0)
    for number in range(150):
        content = bytearray(encoded(kind=("JPEG", "PNG", "WEBP", "TIFF", "BMP")[number % 5]))
        content[chance.randrange(min(len(content), 200))] = chance.randrange(256)
        (tmp_path / f"{number}.jpg").write_bytes(content)
    video, unreadable = open_images(tmp_path), 0
    with video.reader() as reader:
        for number, (width, height) in enumerate(video.frame_sizes(range(150))):
            try:
                assert reader.read(number).rgb().shape == (height, width, 3)
            except FrameUnreadableError:
                unreadable += 1
    assert 0 < unreadable < 150


def test_opening_decodes_nothing_and_a_saved_index_spares_the_headers(tmp_path, monkeypatch):
    for kind in ("JPEG", "PNG", "BMP"):
        (tmp_path / f"a.{kind}").write_bytes(encoded(kind=kind))
    with monkeypatch.context() as patch:
        patch.delattr(ImageFile.ImageFile, "load")
        patch.setattr(Image.Image, "load", None)
        video = open_images(tmp_path, saved_index=open_video(numbered("h264.mp4")).saved_index())
    assert notice_texts(video) == ()
    monkeypatch.delattr("cropdeck.video.image_folder.read_header")
    again = pickle.loads(pickle.dumps(open_images(tmp_path, saved_index=video.saved_index())))
    assert [pixels.shape for pixels in frames(again)] == [SCENE.shape] * 3


def test_a_moved_folder_is_the_same_and_a_changed_one_is_noticed(tmp_path):
    (folder := tmp_path / "images").mkdir()
    with pytest.raises(CropdeckError, match="holds no images"):
        open_images(folder)
    (folder / "1.jpg").touch()
    with pytest.raises(CropdeckError, match=r"No image in .* can be read\. The first is 1\.jpg"):
        open_images(folder)
    (folder / "1.jpg").write_bytes(encoded())
    video, before = open_images(folder), fingerprint(folder)
    (folder / "1.txt").touch()
    assert fingerprint(shutil.copytree(folder, tmp_path / "copy")) == before
    (folder / "1.jpg").write_bytes(encoded(Image.fromarray(SCENE[:32])))
    assert fingerprint(folder) != before
    with pytest.raises(FrameUnreadableError, match="has changed"):
        frames(video)
    assert open_images(folder, saved_index=video.saved_index()).height == 32
