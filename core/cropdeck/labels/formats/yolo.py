"""YOLO text, with one file for each frame or image, as Ultralytics, YOLOv5, YOLOv7 and CVAT write it."""

from codecs import BOM_UTF8
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from cropdeck._util.arrays import Floats, Ints
from cropdeck._util.names import on_one_line
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_TRACK, XYXY, ClassNames, box_table, corners_of, row_hashes
from cropdeck.errors import CropdeckError
from cropdeck.labels.formats.writing import Files, VideoBoxes, class_list
from cropdeck.labels.formats.yolo_columns import (
    BOX_COLUMNS,
    CENTRED,
    NEARLY_ALL,
    Hints,
    Shapes,
    leaves_frame,
    read_extras,
    read_shapes,
)
from cropdeck.labels.limits import MAX_CLASS_ID
from cropdeck.labels.pairing import PICTURE_SUFFIX, folded, parts_of
from cropdeck.labels.parsing.dataset_notes import read_dataset_notes, read_root_notes
from cropdeck.labels.parsing.rows import NumberRows, is_whole, tidy_row
from cropdeck.labels.report import ImportReport
from cropdeck.labels.types import FrameFiles, Labels, LabelTarget

ROW_FORM = "class cx cy w h [confidence] [track]"
MIN_ROWS_DOUBTED = 3
_MAX_BLANK_BYTES = 64


def has_rows(head: str) -> bool:
    """Whether some line at the start of a file is a class and fractions."""
    rows = ((tidy_row(line) or "").split() for line in head.split("\n", 10)[:10])
    return any(len(row) >= BOX_COLUMNS and all(abs(float(cell)) <= 2 for cell in row[1:5]) for row in rows)


def read(files: FrameFiles, target: LabelTarget, report: ImportReport) -> Labels:
    """Read one video's files."""
    notes = read_dataset_notes(files.folder, report)
    folder_names = frozenset(name.lower() for name in files.folder.absolute().parts[-3:])
    is_dataset = notes.names_file is not None if target.images else files.numbering.scheme == "exact"
    hints = Hints(folder_names, is_dataset, notes.keypoint_shape)

    if target.images and all(map(_is_empty, files.paths)):  # A folder of backgrounds.
        none = box_table(frame=[], xyxy=[])
        return Labels(none, notes.class_names, files.numbering, report, empty_frames=tuple(files.frames))
    rows = NumberRows(files.folder, files.paths, report)
    class_id = _check_form(rows)
    rows.require_rows()
    shapes = read_shapes(rows, hints)
    _doubt_confidence_second(rows, shapes)
    _check_geometry(rows, shapes.xyxy)
    extras = read_extras(rows, shapes.extras_at, hints)
    rows.require_rows()

    kept = rows.kept
    frames = np.array(files.frames)[rows.file[kept]]
    xyxy, track = shapes.xyxy[kept] * np.tile(target.frame_sizes(frames), 2), extras.track[kept].astype(int)
    boxes = box_table(frame=frames, xyxy=xyxy, track=track, class_id=class_id[kept], confidence=extras.confidence[kept])
    if _may_repeat(frames, *xyxy.T) or _may_repeat(frames[track != NO_TRACK], track[track != NO_TRACK]):
        boxes = _without_repeats(boxes.set_axis(np.flatnonzero(kept)), rows)

    size = "each image's size" if target.images else f"{target.width}x{target.height}"
    form = f"YOLO text, {counted(len(files.paths), 'file')}, starting with {files.paths[0]}"
    rows.report_format(form, f"{', '.join([shapes.columns, *extras.columns])}; as fractions of {size}")
    if not notes.class_names:
        notes = read_root_notes(files.folder, np.unique(class_id[kept]).astype(int).tolist()) or notes
    report.note("classes", f"Class names: {notes.names_file or 'none found (classes.txt, obj.names or data.yaml)'}.")
    without_rows = np.flatnonzero(np.bincount(rows.file, minlength=len(files.paths)) == 0).tolist()
    empty = tuple(files.frames[at] for at in without_rows if _is_empty(files.paths[at]))
    is_opencv = files.numbering.scheme == "ultralytics"
    return Labels(boxes, notes.class_names, files.numbering, report, is_opencv=is_opencv, empty_frames=empty)


def _is_empty(path: str) -> bool:
    """Whether a file is blank. One that cannot be read does not count as blank, since it may have boxes."""
    try:
        return Path(path).stat().st_size < _MAX_BLANK_BYTES and not Path(path).read_bytes().strip(BOM_UTF8 + b" \t\r\n")
    except OSError:
        return False


def _check_form(rows: NumberRows) -> Floats:
    """Skip what is no YOLO row of any kind, and give the class column."""
    rows.skip_malformed(BOX_COLUMNS, ROW_FORM)
    class_id = rows.column(0)
    is_class = is_whole(class_id, 0, MAX_CLASS_ID)
    rows.skip(~is_class, f"its class is not a whole number from 0 to {MAX_CLASS_ID:,}. Correct the row")
    # An id or an index among the first columns would pass for a coordinate wherever it is 0 or 1.
    if rows.kept.sum() > 1 and rows.share(is_whole(rows.column(1)) & (rows.length > BOX_COLUMNS)) == 1:
        reason = f"column 2 is always a whole number. Write rows as `{ROW_FORM}`, in fractions of the frame"
        rows.skip(np.ones_like(rows.kept), reason)
    return class_id


def _doubt_confidence_second(rows: NumberRows, shapes: Shapes) -> None:
    """Warn or refuse if the boxes fit the frame better as `class confidence cx cy w h`, which some tools write."""
    if rows.kept.sum() < MIN_ROWS_DOUBTED or shapes.columns != CENTRED:
        return
    last = rows.column(BOX_COLUMNS)
    if rows.share(np.abs(rows.column(3) - 0.5) + last / 2 <= 0.51) < NEARLY_ALL or rows.share(last > 0) < NEARLY_ALL:
        return
    if rows.share(np.abs(rows.column(2) - 0.5) + rows.column(4) / 2 <= 0.51) < NEARLY_ALL:
        return
    if (outside := rows.share(leaves_frame(shapes.xyxy, 0.01))) > 0.2:
        rows.skip(np.ones_like(rows.kept), "the boxes fit the frame only if column 2 is the confidence")
        rows.require_rows()
    elif outside or rows.share(rows.column(1) > last) > 0.8:
        rows.report.warn(
            "columns",
            "The rows also fit a confidence in column 2. If the boxes look wrong, give "
            "--columns class_id,confidence,cx,cy,w,h.",
        )


def _check_geometry(rows: NumberRows, xyxy: Floats) -> None:
    far_out = leaves_frame(xyxy, 1.0)
    # If most rows are in pixels, the few with small numbers are too.
    rows.skip(
        np.ones_like(far_out) if rows.share(far_out) > 0.5 else far_out,
        "its coordinates are not fractions from 0 to 1. Divide pixels by the frame's width and height",
    )
    no_area = (xyxy[:, 2] <= xyxy[:, 0]) | (xyxy[:, 3] <= xyxy[:, 1])
    rows.skip(no_area, "its width or height is not above 0. Correct the row")
    if rows.share(outside := leaves_frame(xyxy, 0.05)) > 0.3:
        rows.report.warn(
            "box_form",
            f"{rows.share(outside):.0%} of the boxes reach well outside the frame, as at "
            f"{rows.place(rows.first(outside))}. Check that the columns are `{ROW_FORM}`.",
        )


def _may_repeat(*columns: Floats | Ints) -> bool:
    """False if no two rows are equal. Most labels have none, and this shows it far sooner than pandas does."""
    hashes = np.sort(row_hashes([pd.util.hash_array(column) for column in columns]))
    return bool((hashes[1:] == hashes[:-1]).any())


def _without_repeats(boxes: pd.DataFrame, rows: NumberRows) -> pd.DataFrame:
    """Drop the rows that a second run appended to the same files. `boxes` is indexed by row."""
    # Comparing whole rows is slow, so hashes pick the few that may be repeats.
    same_box = pd.util.hash_pandas_object(boxes[["frame", "class_id", *XYXY]], index=False).duplicated(keep=False)
    repeats = boxes[same_box].duplicated()
    if repeats.any():
        boxes = boxes.drop(repeats.index[repeats])
        rows.report.warn(
            "repeats",
            f"Left out {counted(int(repeats.sum()), 'row')} that a file holds more than once, first at "
            f"{rows.place(repeats.index[repeats][0])}. A second run was probably appended to the first.",
        )
    doubled = boxes.duplicated(["frame", "track"]) & (boxes["track"] != NO_TRACK)
    doubled |= (
        boxes[same_box[boxes.index]].duplicated(["frame", "class_id", *XYXY]).reindex(boxes.index, fill_value=False)
    )
    if doubled.any():
        rows.report.warn(
            "repeats",
            f"A track id or a box occurs twice in one frame ({counted(int(doubled.sum()), 'row')}, first at "
            f"{rows.place(doubled.index[doubled][0])}). All were kept. If two different runs were appended to one "
            "folder, run the detector again into an empty one.",
        )
    return boxes


def write(video: VideoBoxes, class_names: ClassNames) -> Files:
    """Frames are named as CVAT names them, which leaves no doubt about where the count starts."""
    boxes, images = video.boxes, video.target.images
    corners = corners_of(boxes) / np.tile(video.target.frame_sizes(boxes["frame"]), 2)
    shapes = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
    rows: dict[int, list[str]] = {frame: [] for frame in range(len(images) or int(boxes.empty))}
    for frame, class_id, (x, y, w, h) in zip(
        boxes["frame"].tolist(), boxes["class_id"].tolist(), shapes.tolist(), strict=True
    ):
        rows.setdefault(frame, []).append(f"{class_id} {x:.8f} {y:.8f} {w:.8f} {h:.8f}\n")
    if not images and min(rows) >= 10**6:
        rows[0] = []  # A six-digit name shows that these are CVAT's frame numbers.

    files: Files = {}
    seen: dict[str, str] = {}
    for frame, lines in rows.items():
        name = f"frame_{frame:06}"
        if images:
            name = PICTURE_SUFFIX.sub("", "/".join(parts_of(images[frame].name)))
            if (other := seen.setdefault(folded(name), images[frame].name)) != images[frame].name:
                raise CropdeckError(f"{other} and {images[frame].name} would share a YOLO file. Rename one of them.")
        files[f"labels/{name}.txt"] = "".join(lines)
    notes: dict[str, object] = {"names": dict(enumerate(class_list(class_names, 0)))}
    if video.name:
        notes["video"] = on_one_line(video.name)
    # The reader takes a bare no-break space for a pasted plain one, so a name that has one is escaped.
    is_plain = "\N{NO-BREAK SPACE}" not in "".join([*class_names.values(), video.name or ""])
    files["data.yaml"] = yaml.safe_dump(notes, allow_unicode=is_plain)
    return files
