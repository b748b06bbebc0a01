"""From boxes to pixels: settings make windows, and a cropper cuts them. The preview and the export share all of it."""

from cropdeck.crop.cropper import Cropper, Image
from cropdeck.crop.encoding import ImageFormat, Planes, encode_image
from cropdeck.crop.select import Device, make_cropper
from cropdeck.crop.settings import CropSettings
from cropdeck.crop.windows import Windows, plan_windows

__all__ = [
    "CropSettings",
    "Cropper",
    "Device",
    "Image",
    "ImageFormat",
    "Planes",
    "Windows",
    "encode_image",
    "make_cropper",
    "plan_windows",
]
