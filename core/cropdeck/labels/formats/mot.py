"""MOTChallenge text (detections, ground truth, tracker results) and CVAT's MOT export: one row a box, no header."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.names import on_one_line
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_CLASS, NO_TRACK, ClassNames, box_table
from cropdeck.errors import CropdeckError
from cropdeck.labels.formats.writing import Files, VideoBoxes, class_list, pixel_sizes
from cropdeck.labels.limits import MAX_CLASS_ID, MAX_COORDINATE, MAX_FRAME, MAX_TRACK_ID
from cropdeck.labels.numbering import Numbering, first_number
from cropdeck.labels.pairing import Videos, name_parts
from cropdeck.labels.parsing.dataset_notes import read_class_list
from cropdeck.labels.parsing.entries import fitted, size_of
from cropdeck.labels.parsing.files import LabelFile, is_json, read_sequence_info
from cropdeck.labels.parsing.rows import NumberRows, is_whole, plain_number, tidy_row
from cropdeck.labels.report import ImportReport
from cropdeck.labels.types import Labels, LabelSet, LabelTarget

ROW_FORM = "frame,id,left,top,width,height"
MIN_COLUMNS, MAX_COLUMNS = 6, 11
# The header in MOTChallenge's description, and the one that pandas gives a table without names.
HEADER = re.compile(
    r"\W*frame\W+id\W+bb_left\W+bb_top\W+bb_width\W+bb_height|\W*0\W+1\W+2\W+3\W+4\W+5\W", re.IGNORECASE
)
OTHER_ORDER = "If the columns are others, name them with --columns."


def recognises(head: str, *, named_like_a_frame: bool = False) -> bool:
    """Whether rows of numbers start with a frame, an id and a box in pixels. A header makes them a table."""
    rows = []
    for line in head.split("\n")[:50]:
        if HEADER.match(line):
            continue
        if tidied := tidy_row(line):
            # YOLO rows in pixels would pass for MOT, but they have neither commas nor its closing -1.
            if named_like_a_frame and not re.search(r"[,;]|\s-1\s*$", line):
                return False
            rows.append([float(cell) for cell in tidied.split()])
        elif not rows and _is_header(line):
            return False
    if len(rows) > 1 and all(map(_is_rectangle, rows)):
        return False
    fitting = [
        MIN_COLUMNS <= len(row) <= MAX_COLUMNS and row[0].is_integer() and row[1].is_integer() and min(row[4:6]) > 1
        for row in rows
        if len(row) > 2
    ]
    return sum(fitting) > len(fitting) / 2 or (sum(fitting) > 0 and not named_like_a_frame and len(rows) < 5)


def find(file: LabelFile, videos: Videos) -> list[LabelSet] | None:
    """The file's one set of labels. Detections get a worse rank than the ground truth that comes with them."""
    if is_json(file.head) or not recognises(file.head):
        return None
    path = file.path
    folder = path.absolute().parent
    sequence = read_sequence_info((folder.parent if folder.name.lower() in ("gt", "det") else folder) / "seqinfo.ini")
    is_detections = "det" in (path.stem.lower(), folder.name.lower())
    read, video = partial(_read, path, sequence), sequence.get("video") or sequence.get("name")
    return [LabelSet(path, read, video, rank=int(is_detections), has_full_name="video" in sequence)]


def image_numbers(target: LabelTarget) -> list[int]:
    """The number in each image's name, which is its MOT frame. Empty unless all have their own number, from 1."""
    stems = [Path(image.name).stem for image in target.images]
    numbers = [int(stem) for stem in stems if re.fullmatch("[0-9]{1,9}", stem)]
    return numbers if len(set(numbers) - {0}) == len(stems) else []


def _is_rectangle(row: list[float]) -> bool:
    """VOT writes one object's four corners a line. The diagonals of a rectangle share their midpoint."""
    return len(row) == 8 and all(abs(row[at] + row[at + 4] - row[at + 2] - row[at + 6]) <= 2 for at in (0, 1))


def _is_header(line: str) -> bool:
    cells = [cell.strip(' "#') for cell in re.split(r"[,;\t|]", line)]
    if len(cells) == 1:
        return len(re.findall(r"(?i)\b(?:[xy]_?(?:[12c]|min|max)?|[wh]|left|top|width|height)\b", line)) >= 4
    return sum(bool(re.match(r"[^\W\d]", cell)) for cell in cells) >= 5


def _read(path: Path, sequence: dict[str, str], target: LabelTarget) -> Labels:
    report = ImportReport()
    rows = NumberRows(path, [str(path)], report)
    _skip_preamble(rows)
    rows.skip_malformed(MIN_COLUMNS, f"{ROW_FORM},...")
    width = int(np.bincount(rows.length[rows.kept], minlength=1).argmax())
    rows.skip(rows.length != width, f"the other rows have {width} columns. Correct it")
    columns = [rows.column(position) for position in range(MAX_COLUMNS + 1)]
    if _has_index(rows, columns, width):
        columns, width = columns[1:], width - 1
        report.warn("columns", "The first column counts the rows, so it was taken as an index and left out.")
    frame, track, left, top, across, down, seventh, eighth, ninth, tenth = columns[:10]
    _check(rows, frame, track, np.column_stack([left, top, across, down]))
    rows.require_rows()

    named_truth = path.stem.lower().startswith("gt") or path.absolute().parent.name.lower() == "gt"
    binary = rows.share((seventh == 0) | (seventh == 1)) == 1
    has_flag = binary and (named_truth or rows.share(seventh == 1) > 0)
    has_class = width in (8, 9) and rows.share(is_whole(eighth, NO_CLASS, MAX_CLASS_ID)) == 1
    # MOT's last three columns are a place in the world. VisDrone's are a class, truncation and occlusion.
    graded = is_whole(eighth, 0, MAX_CLASS_ID) & is_whole(ninth, -1, 2) & is_whole(tenth, -1, 2)
    is_visdrone = width == 10 and rows.share(graded) == 1 and rows.share(eighth > 0) > 0
    has_class |= is_visdrone
    if is_visdrone and has_flag and rows.share(regions := (eighth == 0) & (seventh == 0)):
        report.note("skipped", f"Left out regions to ignore, which are no objects: {rows.some(regions)}.")
        rows.kept &= ~regions
    confidence = np.where(binary | (seventh == -1), np.nan, seventh)
    frames = _frames(rows, frame, target)

    kept = rows.kept
    boxes = box_table(
        frame=frames[kept],
        xyxy=np.column_stack([left, top, left + across, top + down])[kept],
        track=track[kept],
        class_id=eighth[kept] if has_class else NO_CLASS,
        confidence=confidence[kept],
        rejected=has_flag & (seventh[kept] == 0),
    )
    made_for = size_of(sequence.get("imwidth"), sequence.get("imheight"))
    if not named_truth:
        is_standard = (width == 9 and has_class and rows.share(ninth <= 1) == 1) or rows.share(track == NO_TRACK) == 1
        _doubt(rows, columns, is_standard or is_visdrone or (width == 10 and rows.share(eighth == -1) == 1), target)
    if rows.share((confidence < 0) | (confidence > 1)):
        low, high = plain_number(np.nanmin(confidence[kept])), plain_number(np.nanmax(confidence[kept]))
        report.warn("confidence", f"The scores run from {low} to {high}, not from 0 to 1. They were kept as they are.")

    extras = ["ignore flag" if has_flag else "confidence"] * (width > MIN_COLUMNS) + ["class"] * has_class
    rows.report_format(
        f"{'MOT with a class, as in VisDrone' if is_visdrone else 'MOT'}, {path}",
        ", ".join(["frame, track id, left, top, width, height in pixels", *extras]),
    )
    if ignored := int(boxes["rejected"].sum()):
        report.note("rejected", f"Came in rejected: {counted(ignored, 'box')} whose flag is 0 (ignore).")
    names = _class_names(path, report) if has_class else {}
    numbering = Numbering(scheme="sequence")
    return Labels(fitted(path, boxes, made_for, target, report), names, numbering, report)


def _skip_preamble(rows: NumberRows) -> None:
    """Leave out a title and a header."""
    count = 0
    while count < min(len(rows.kept), 50) and _is_preamble(rows.text[count].as_py(), int(rows.length[count])):
        count += 1
    rows.kept[:count] = False
    if count:
        rows.report.note("skipped", f"Left out {counted(count, 'row')} above the boxes, from {rows.quote(0)}.")


def _is_preamble(text: str, numbers: int) -> bool:
    return bool(HEADER.match(text)) or (numbers == 0 and not re.match(r'"?[0-9]+"?[,;\s]+"?-?[0-9]', text))


def _has_index(rows: NumberRows, columns: list[Floats], width: int) -> bool:
    """Whether the first column is a row index, as pandas writes, and not the frames of a single object."""
    counts = columns[0][rows.kept]
    if not len(counts) or counts[0] not in (0, 1) or (np.diff(counts) != 1).any():
        return False
    shifted = rows.share(is_whole(columns[2]) & (columns[6] > 1)) > 0.9
    return width == MAX_COLUMNS or (shifted and rows.share(columns[7] <= 1) == 1 and rows.share(columns[1] >= 0) == 1)


def _check(rows: NumberRows, frame: Floats, track: Floats, boxes: Floats) -> None:
    hint = "Correct the row"
    rows.skip(~is_whole(frame, 0, MAX_FRAME), f"its frame is not a whole number from 1. {hint}")
    rows.skip(~is_whole(track, NO_TRACK, MAX_TRACK_ID), f"its id is not a whole number from -1. {hint}")
    rows.skip(np.abs(boxes).max(axis=1) > MAX_COORDINATE, f"its box is far too large. {hint}")
    rows.skip(boxes[:, 2:].min(axis=1) < 1e-6, f"its width or height is not above 0. {hint}")


def _frames(rows: NumberRows, numbers: Floats, target: LabelTarget) -> Ints:
    lowest, numbers = int(numbers[rows.kept].min()), np.where(rows.kept, numbers, 0)
    if by_number := {number: frame for frame, number in enumerate(image_numbers(target))}:
        frames = np.array([by_number.get(int(number), -1) for number in numbers], np.int64)
        if lowest and rows.share(frames >= 0):
            rows.skip(frames < 0, "no image has its frame number")
            rows.report.note("frames", "Frame numbers: frame N is the image numbered N.")
            return frames
    first = first_number("MOT's first column", lowest, rows.report, usual=1, is_sure=True)
    return np.asarray(numbers - first, np.int64)


def _doubt(rows: NumberRows, columns: list[Floats], is_standard: bool, target: LabelTarget) -> None:
    """Warn or refuse if the rows show signs of another layout than MOT's."""
    frame, track, left, top, across, down = columns[:6]
    if rows.kept.sum() >= 5 and rows.share((across > left) & (down > top)) == 1:
        width, height = target.width * 1.02, target.height * 1.02
        fit_as_corners = rows.share((across <= width) & (down <= height)) == 1
        if fit_as_corners and rows.share((left + across > width) | (top + down > height)) > 0.3 and not is_standard:
            raise CropdeckError(
                f"{rows.source} looks like MOT, but columns 5 and 6 look like a second corner, not a width and height. "
                "Name the columns with --columns."
            )
        if fit_as_corners and len(np.unique(left[rows.kept])) >= 5:
            rows.report.warn(
                "columns",
                f"Columns 5 and 6 were read as width and height, but would also fit a second corner. {OTHER_ORDER}",
            )
    pairs = (frame + 1j * track)[rows.kept & (track != NO_TRACK)]
    if doubled := len(pairs) - len(np.unique(pairs)):
        rows.report.warn(
            "repeats",
            f"A track id occurs twice in one frame ({counted(doubled, 'row')}). All were kept. "
            f"Column 2 may be a class, or two runs were appended. {OTHER_ORDER}",
        )
    elif not is_standard:
        rows.report.warn(
            "columns",
            f"The file has no header, and is not quite MOT. Its rows were read as `{ROW_FORM},...`. {OTHER_ORDER}",
        )


def _class_names(path: Path, report: ImportReport) -> dict[int, str]:
    """CVAT's class N is line N of labels.txt."""
    file = path.with_name("labels.txt")
    if file.is_file() and not file.samefile(path):
        report.note("classes", f"Class names: {file}.")
        return {line + 1: name for line, name in read_class_list(file, report).class_names.items()}
    return {}


def write(video: VideoBoxes, class_names: ClassNames) -> Files:
    """Write ground truth as CVAT lays it out. Column 7 is the flag, as evaluators ignore rows with a score there."""
    boxes, target = video.boxes, video.target
    shift = int(0 in class_names)  # MOT counts classes from 1
    classes = boxes["class_id"] + shift
    numbers = image_numbers(target)
    frames = [numbers[frame] if numbers else frame + 1 for frame in boxes["frame"].tolist()]
    rows = zip(frames, boxes["track"].tolist(), pixel_sizes(boxes).tolist(), classes.tolist(), strict=True)
    lines = [
        f"{frame},{track},{left:.4f},{top:.4f},{width:.4f},{height:.4f},1,{class_id},1\n"
        for frame, track, (left, top, width, height), class_id in rows
    ]
    one_size = len({image[1:] for image in target.images}) <= 1
    sequence = {
        "name": " ".join("".join(name_parts(target)[-1:]).split()),
        "imDir": "img1",
        "frameRate": round(target.fps or 0),
        "seqLength": video.frame_count,
        "imWidth": one_size * target.width,
        "imHeight": one_size * target.height,
        "imExt": ".jpg",
        **({"video": on_one_line(video.name)} if video.name else {}),
    }
    return {
        "gt/gt.txt": "".join(lines),
        "gt/labels.txt": "".join(f"{name}\n" for name in class_list(class_names, 1 - shift)),
        "seqinfo.ini": "[Sequence]\n" + "".join(f"{key}={value or ''}\n" for key, value in sequence.items()),
    }
