"""How people write a box, a size and a list of classes. `--help` imports this, so it must not import pandas."""

import re
from collections.abc import Iterable
from numbers import Integral

# There is no `xywh`: it starts at the centre in Ultralytics, and at the top left in torchvision and COCO.
FORMS = {
    "xyxy": "two corners",
    "ltwh": "top left and size",
    "cxcywh": "centre and size",
    "yxyx": "two corners, y first",
}
BOX_FORMS = tuple(form + unit for form in FORMS for unit in ("", "n"))
FORMS_EXPLAINED = ", ".join(f"{form} ({what})" for form, what in FORMS.items()) + "; add n for fractions from 0 to 1"


def parse_size(given: object) -> tuple[int, int]:
    """From `1920x1080` or a pair."""
    text = "x".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    if size := re.fullmatch(r"\s*([1-9][0-9]{0,5})\s*[xX×]\s*([1-9][0-9]{0,5})\s*", text):
        return int(size[1]), int(size[2])
    raise ValueError("width x height, such as 1920x1080")


class ClassId(str):
    """A class that was given as a number, and so is no name."""


def parse_classes(value: object) -> tuple[str, ...]:
    parts = value if isinstance(value, Iterable) and not isinstance(value, str) else str(value).split(",")
    texts = (ClassId(part) if isinstance(part, Integral | ClassId) else str(part).strip() for part in parts)
    if classes := tuple(filter(None, texts)):
        return classes
    raise ValueError("class names or ids, with commas between")
