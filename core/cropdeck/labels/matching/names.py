"""What the name of a file or picture says: its video, its frame, or the image that it stands for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cropdeck._util.names import on_one_line
from cropdeck._util.paths import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from cropdeck.errors import CropdeckError
from cropdeck.labels.numbering import Numbering, first_number
from cropdeck.labels.report import ImportReport
from cropdeck.labels.types import LabelTarget

# A video's own name may end in digits (cam_2_17), so the split is at the last underscore.
FRAME_NAME = re.compile(r"(?:(?P<stem>.*)_|(?P<word>frame|img)-?)?(?P<digits>[0-9]{1,9})", re.IGNORECASE)
# Only YOLO's files are sure to have the underscore: clip-0017, clip17 and clip_frame_17 are frames of clip too.
LOOSE_FRAME_NAME = re.compile(
    r"(?P<stem>.*?)[ _.-]*(?:(?<![a-z])(?P<word>frame|img)[ _-]*)?(?<![0-9])(?P<digits>[0-9]{1,9})", re.IGNORECASE
)
DEEPSTREAM_STEM = re.compile("[0-9]{2}_[0-9]{3}")  # the application's and the stream's numbers
ROBOFLOW_NAME = re.compile(r"\.rf\.[0-9A-Za-z]{16,}")
NAMES_NO_VIDEO = ("", "frame", "img")
SPLIT = re.compile(r"(?:obj_)?(?:(train)(?:ing)?|(val)(?:id|idation)?|(test))(?:_data|[0-9]{4})?")
_PICTURE_SUFFIXES = (*IMAGE_SUFFIXES, ".gif", ".heic", ".ppm", ".pgm", ".txt")
PICTURE_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, _PICTURE_SUFFIXES))})$", re.IGNORECASE)
VIDEO_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, VIDEO_SUFFIXES))})$", re.IGNORECASE)
LAYOUT_FOLDERS = {"labels", "images", "img1", "gt", "det", "annotations"}


class FrameName(NamedTuple):
    stem: str
    digits: str


def frame_name(name: str, *, loosely: bool = False) -> FrameName | None:
    """Split a name without its suffix, such as `clip_17`. None if it does not end in a number."""
    parts = (LOOSE_FRAME_NAME if loosely else FRAME_NAME).fullmatch(name)
    return FrameName(parts["stem"] or parts["word"] or "", parts["digits"]) if parts else None


def names_no_video(stem: str) -> bool:
    return stem.lower() in NAMES_NO_VIDEO or bool(DEEPSTREAM_STEM.fullmatch(stem))


def refuse_roboflow(source: object, names: Iterable[str]) -> None:
    for name in filter(ROBOFLOW_NAME.search, names):
        raise CropdeckError(
            f"{source} is a Roboflow export, and has no frame numbers: the number in {name} counts the pictures that "
            "Roboflow sampled, and those may be resized or augmented. Open the export's own folder of images, such as "
            "train/images, with these labels."
        )


def valid_name(name: str) -> str:
    """A file name as valid Unicode, with `%E9` for a byte that is not UTF-8. A backslash would read as a folder."""
    return name if name.isascii() else re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", name)


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", valid_name(name)).casefold()  # macOS and Linux spell accents differently


def parts_of(path: str) -> list[str]:
    """The folders and the name in a path from any system."""
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]


def numbering_of(
    lowest: FrameName, example: str, report: ImportReport, *, from_zero: bool = False
) -> tuple[int, Numbering]:
    """The number of the video's first frame in names like `example`, and how a stride applies to them."""
    stem, number = lowest.stem.lower(), int(lowest.digits)
    # CVAT's and DeepStream's names hold the video's own frame numbers.
    is_exact = len(lowest.digits) == 6 and (stem == "frame" or bool(DEEPSTREAM_STEM.fullmatch(stem)))
    is_other_format = example.lower().endswith((".json", ".xml", ".csv", ".tsv", ".npy", ".parquet"))
    is_ultralytics = stem not in NAMES_NO_VIDEO and not lowest.digits.startswith("0") and not is_other_format
    is_sure = is_exact or from_zero or (is_ultralytics and not is_webcam(stem))
    first = first_number(
        f"the number in names like {example}", number, report, usual=int(not (is_exact or from_zero)), is_sure=is_sure
    )
    return first, Numbering(scheme="exact" if is_exact else "ultralytics" if is_ultralytics else "sequence")


def is_webcam(stem: str) -> bool:
    return len(stem) == 1 and stem.isdigit()


class _Known(NamedTuple):
    """An image, or a name that may stand for one."""

    path: str
    stem: str
    suffix: str
    folders: frozenset[str]
    splits: frozenset[str]


def match_images(
    names: Sequence[str], targets: Sequence[LabelTarget], stated: Sequence[str | None] = ()
) -> dict[int, dict[int, int]]:
    """For each folder of images that `names` refer to: {position in names: frame}.

    A name stands for the image with its stem. Where stems repeat, the folders that the two paths share decide, unless
    `stated` has, for that name, the very name of a folder of images.
    """
    by_name = {on_one_line(target.name): owner for owner, target in enumerate(targets) if target.name and target.images}
    by_stem: dict[str, list[tuple[int, int, _Known]]] = defaultdict(list)
    for owner, target in enumerate(targets):
        for frame, image in enumerate(target.images):
            path = f"{target.name or target.stem or '.'}/{image.name}"
            known = _known(path, path if len(targets) > 1 else image.name)
            by_stem[known.stem].append((owner, frame, known))
    claims: dict[tuple[int, int], list[tuple[tuple[int, ...], int]]] = defaultdict(list)
    for position, name in enumerate(names if by_stem else ()):
        wanted, only = _known(name, name), by_name.get(stated[position] or "") if stated else None
        fits = [
            (_likeness(wanted, image), owner, frame, image.path)
            for owner, frame, image in by_stem.get(wanted.stem, ())
            if owner == only or (only is None and not _is_other_split(wanted, image))
        ]
        fits.sort(reverse=True)
        if len(fits) > 1 and fits[0][0] == fits[1][0]:
            raise CropdeckError(
                f"The labels of {name} fit both {fits[1][3]} and {fits[0][3]}. "
                "Keep the labels in folders named like the images' folders, or rename one image."
            )
        if fits:
            claims[fits[0][1:3]].append((fits[0][0], position))
    matches: dict[int, dict[int, int]] = defaultdict(dict)
    for (owner, frame), rivals in claims.items():
        rivals.sort(reverse=True)
        if len(rivals) > 1 and rivals[0][0][0] == rivals[1][0][0]:
            raise CropdeckError(
                f"{names[rivals[1][1]]} and {names[rivals[0][1]]} both label {targets[owner].images[frame].name}. "
                "Give the folder or file of one of them."
            )
        matches[owner][rivals[0][1]] = frame
    return matches


def _known(path: str, shown: str) -> _Known:
    *folders, name = parts_of(folded(path)) or [""]
    stem = PICTURE_SUFFIX.sub("", name)
    splits = frozenset(found[found.lastindex or 0] for found in map(SPLIT.fullmatch, folders) if found)
    return _Known(shown, stem, name[len(stem) :], frozenset(folders) - LAYOUT_FOLDERS, splits)


def _is_other_split(name: _Known, image: _Known) -> bool:
    return bool(name.splits and image.splits and name.splits.isdisjoint(image.splits))


def _likeness(name: _Known, image: _Known) -> tuple[int, int, bool]:
    shared = len(name.folders & image.folders) + len(name.splits & image.splits)
    return shared, -len(image.folders - name.folders), name.suffix == image.suffix
