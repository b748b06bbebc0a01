"""Paints ignored regions over a whole frame."""

from cropdeck._util.arrays import Ints
from cropdeck.crop.cropper import Image

# YOLO trainers pad their pictures with this grey, so a detector already takes it for nothing.
GREY = 114


def greyed(picture: Image, rectangles: Ints) -> Image:
    """A copy in which these [n, 4] corners are grey. The picture itself may be the decoder's."""
    picture = picture.copy()
    for x1, y1, x2, y2 in rectangles.tolist():
        picture[y1:y2, x1:x2] = GREY
    return picture
