"""The ways that four numbers can give a box, and a picture's size. `--help` imports this, so it has no pandas."""

import re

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
