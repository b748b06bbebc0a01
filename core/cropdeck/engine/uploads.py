"""Crops on the GPU from frames that the CPU has read. Each frame goes there once, and only its windows become RGB."""

from collections.abc import Generator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from cropdeck._util.cuda import Upload, Uploader
from cropdeck.crop import Image, Planes, Windows
from cropdeck.crop.dali_surfaces import BATCH_BYTES, BATCH_SAMPLES, Surface, SurfaceCropper, SurfaceKind
from cropdeck.engine.crop_pass import CropPass
from cropdeck.errors import CropdeckError
from cropdeck.video import Frame
from cropdeck.video.colour_model import colour_terms


class Jpeg(NamedTuple):
    """A photo for the GPU to decode. `nbytes` is what it will take there."""

    content: bytes
    nbytes: int


class UploadCutter:
    """Its crops have exactly the preview's pixels, unless they are planes or come from a `Jpeg`."""

    def __init__(self, *, on_gpu: bool) -> None:
        self._on_gpu = on_gpu
        self._uploader = Uploader(on_gpu=on_gpu)
        self._surfaces = SurfaceCropper()

    def crops(self, cutting: CropPass, *, as_planes: bool, ahead: int) -> Generator[tuple[list[int], list[Any]]]:
        crop = partial(self._crop, as_planes=as_planes)
        return cutting.crops(crop, convert=self._picture, max_rows=BATCH_SAMPLES, max_bytes=BATCH_BYTES, ahead=ahead)

    def _picture(self, frame: Frame) -> Surface | Jpeg:
        width, height, picture = frame.layout.width, frame.layout.height, frame.picture
        if frame.jpeg_file:
            return Jpeg(frame.jpeg_file, 3 * width * height)
        planes = frame.planes()
        terms = colour_terms(picture.format.name, picture.colorspace, picture.color_range) if planes else None
        if planes is None or terms is None:
            upload = self._upload(frame.shared_rgb())
            return Surface.of_rgb(upload.addresses[0], width, height, on_gpu=self._on_gpu, owner=upload)
        upload = self._upload(*planes)
        return Surface(
            kind=SurfaceKind(self._on_gpu, "planar", is_exact=True),
            width=width,
            height=height,
            addresses=upload.addresses,
            row_bytes=width,
            to_rgb=terms,
            owner=upload,
        )

    def _upload(self, *arrays: Image) -> Upload:
        try:
            return self._uploader.upload(*arrays)
        except CropdeckError as error:  # As such, it would count as the video's failure, and not be tried again.
            why = str(error).rpartition(": ")[2].rstrip(".")
            raise RuntimeError(f"a frame could not be copied to the GPU ({why})") from error

    def _crop(self, pictures: Sequence[Surface | Jpeg], windows: Windows, *, as_planes: bool) -> list[Image | Planes]:
        files = {id(one): np.frombuffer(one.content, np.uint8) for one in pictures if isinstance(one, Jpeg)}
        decoded = dict(zip(files, self._surfaces.decoded([*files.values()], on_gpu=self._on_gpu), strict=True))
        surfaces = [decoded[id(one)] if isinstance(one, Jpeg) else one for one in pictures]
        crops: list[Image | Planes] = []
        for _, run in groupby(surfaces, lambda surface: surface.kind):
            alike = list(run)
            cut = self._surfaces.planes if as_planes else self._surfaces.crop
            crops += cut(alike, windows[len(crops) : len(crops) + len(alike)])
        return crops
