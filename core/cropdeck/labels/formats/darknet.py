"""The JSON that Darknet writes with `-out` for images and `-json_file_output` for video."""

import re
from pathlib import Path

from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import MAX_CLASS_ID
from cropdeck.labels.numbering import Numbering
from cropdeck.labels.pairing import Videos
from cropdeck.labels.parsing.entries import BadValueError, Entries, listed, number, record, score, text_of, whole
from cropdeck.labels.parsing.files import LabelFile, parse_json
from cropdeck.labels.pictures import Picture, PictureLabels, numbered
from cropdeck.labels.report import ImportReport
from cropdeck.labels.types import LabelSet

FILE_NAME = re.compile(r'"filename"\s*:\s*"[^"\n]*"')
COORDINATES = ("center_x", "center_y", "width", "height")
MAX_FRACTION = 10


def find(file: LabelFile, videos: Videos) -> list[LabelSet] | None:
    if not file.is_json_with("relative_coordinates"):
        if "(left_x:" in file.head:
            raise CropdeckError(
                f"{file.path} is Darknet's console output, which has no frame numbers. "
                "Run it again with -json_file_output (video) or -out (images)."
            )
        return None
    path, report = file.path, ImportReport()
    results = listed(_parse(path, file.text, report))
    entries, class_names = Entries(path), {}
    for position, result in enumerate(results):
        for count, found in enumerate(listed(result.get("objects")), 1):
            with entries.at(f"object {count} of frame_id {text_of(result.get('frame_id'))}"):
                box = record(found.get("relative_coordinates"))
                x, y, width, height = (number(box.get(name), name, MAX_FRACTION) for name in COORDINATES)
                class_id = whole(found.get("class_id"), "class_id", MAX_CLASS_ID)
                corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
                entries.add(position, corners, class_id=class_id, confidence=score(found.get("confidence")))
                if name := text_of(found.get("name")).strip():
                    class_names[class_id] = name
    boxes = entries.table("Darknet JSON", "centre x y, width, height, as fractions of the frame", report)

    names = [text_of(result.get("filename")) for result in results]
    frames_report, first = ImportReport(), int(any(names))
    frames_report.note("frames", f"Frame numbers: frame_id 1 is frame {1 - first}.")
    if not first:
        frames_report.warn(
            "frames",
            "Darknet drops the first results of a video (half of -avgframes, which is 3 unless set), so frame_id 1 "
            "was taken as frame 1. If the boxes come one frame late, use --frame-offset -1.",
        )
    # A list of frames may be in any order, such as 1, 10, 100. Their names are then the better guide.
    stems = {getattr(numbered(name), "stem", None) for name in names}
    try:
        pictures = [
            Picture(name, frame=None if None not in stems else whole(result.get("frame_id"), "frame_id") - first)
            for name, result in zip(names, results, strict=True)
        ]
    except BadValueError as problem:
        raise CropdeckError(f"{path}: a result cannot be placed: {problem}. Run Darknet again.") from None
    numbering = Numbering(scheme="sequence")
    return PictureLabels(path, pictures, boxes, class_names, report, frames_report, numbering, True).sets(videos)


def _parse(path: Path, text: str, report: ImportReport) -> object:
    """Darknet writes Windows paths with bare backslashes, and leaves the list open when it is stopped."""
    text = FILE_NAME.sub(lambda found: re.sub(r"\\+(?!u[0-9a-f]{4})", "/", found[0]), text)
    frames = re.match(r"(?s).*\]\s*\}", text)  # up to the end of the last complete frame
    if frames and not re.fullmatch(r"[\s,]*\].*", text[frames.end() :], re.DOTALL):
        report.warn("skipped", f"{path} ends early, as when Darknet is stopped. Its complete frames were read.")
        text = frames[0] + "]"
    return parse_json(path, text)
