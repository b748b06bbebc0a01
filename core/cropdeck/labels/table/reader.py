"""From a table to each video's boxes: load it, give its columns roles, read them, and say how."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.progress import Stage
from cropdeck._util.wording import counted
from cropdeck.boxes.attributes import PREFIX
from cropdeck.boxes.forms import BOX_FORMS, FORMS_EXPLAINED
from cropdeck.boxes.groups import grouped
from cropdeck.boxes.table import DISPLAY_COLUMNS, XYXY, box_table
from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import MAX_FRAME
from cropdeck.labels.numbering import Numbering
from cropdeck.labels.pairing import Videos
from cropdeck.labels.parsing.dataset_notes import read_dataset_notes
from cropdeck.labels.parsing.entries import fitted
from cropdeck.labels.report import ImportReport
from cropdeck.labels.table.columns import ORDER, PLACES, POSITION, Columns, Roles, column_list, parse_mapping, plain
from cropdeck.labels.table.fields import (
    read_attributes,
    read_classes,
    read_confidence,
    read_identities,
    read_rejected,
    read_tracks,
)
from cropdeck.labels.table.frames import UNKNOWN, Owners, find_owners, read_frames
from cropdeck.labels.table.geometry import read_values, to_corners
from cropdeck.labels.table.load import ARRAY, load, load_files
from cropdeck.labels.table.roles import apply_markers, find_roles
from cropdeck.labels.table.sheet import Sheet, find_decimal_mark
from cropdeck.labels.table.survey import unknown_layout
from cropdeck.labels.types import FrameFiles, Labels, LabelTarget, PairedLabels


def read_table(
    source: Path | pd.DataFrame | npt.NDArray[Any],
    videos: Videos,
    *,
    columns: Columns = None,
    box_form: str | None = None,
) -> PairedLabels | None:
    """Each target's boxes, in the table's order and as for stride 1 and offset 0. None if this is not a table."""
    mapping = _checked(columns, box_form)
    stage = Stage("Reading the table")
    sheet = load(source, mapping, box_form)
    if sheet is None:
        return None
    stage.advance(0)
    return _read_sheet(sheet, videos, mapping, box_form, None)


def read_frame_tables(
    files: FrameFiles,
    target: LabelTarget,
    report: ImportReport,
    *,
    columns: Columns = None,
    box_form: str | None = None,
) -> Labels:
    """One video's boxes from a file a frame. `report` says how the files' names were read."""
    mapping = _checked(columns, box_form)
    sheet = load_files(str(files.folder), files.paths, mapping, box_form)
    sheet.report.notices += report.notices
    (labels,) = _read_sheet(sheet, Videos([target]), mapping, box_form, files).by_target
    assert labels is not None  # no boxes are an error
    if not labels.class_names and (notes := read_dataset_notes(files.folder, labels.report)).class_names:
        labels.report.note("classes", f"Class names: {notes.names_file}.")
        return dataclasses.replace(labels, class_names=notes.class_names)
    return labels


def _checked(columns: Columns, box_form: str | None) -> dict[str, str]:
    if box_form is not None and box_form not in BOX_FORMS:
        raise CropdeckError(f"--box-form cannot be {box_form!r}. Use {FORMS_EXPLAINED}.")
    return parse_mapping(columns)


@np.errstate(over="ignore", invalid="ignore")
def _read_sheet(
    sheet: Sheet,
    videos: Videos,
    mapping: Mapping[str, str],
    box_form: str | None,
    files: FrameFiles | None,
) -> PairedLabels:
    sheet.require_rows()
    targets = videos.targets
    roles, shape = find_roles(sheet, mapping)
    if shape is None:
        raise unknown_layout(sheet, f"{sheet.source} has no full set of box columns.", has_frames=bool(files))
    if sheet.tool:
        apply_markers(sheet, roles, sheet.tool)
        box_form = box_form or (sheet.tool.box_form if shape.form in (None, "xywh") else None)
    # Cropdeck's own tables are known to be in pixels, on true frames.
    placing = {role for role in mapping if not role.startswith(PREFIX)}
    is_own = placing <= {"video", "image"} and set(map(plain, DISPLAY_COLUMNS)) <= set(map(plain, sheet.names))
    with_fractions = (roles.find(role) for role in (*shape.roles, "confidence", "time") if role != "box")
    decimal_mark = find_decimal_mark(sheet, [column for column in with_fractions if column is not None])
    values = read_values(sheet, roles, shape, decimal_mark)
    sheet.require_rows()
    owners, frames, numbering = _place_rows(sheet, roles, videos, decimal_mark, files, is_own=is_own)

    rows_of = grouped(owners.target, sheet.kept)
    sizes = np.ones((len(frames), 2), np.int64)
    for at, rows in rows_of.items():
        sizes[rows] = targets[at].frame_sizes(frames[rows])
        _require_label_size(sheet, targets[at])
    xyxy, made_for = to_corners(sheet, roles, shape, values, sizes, box_form, is_own=is_own)
    sheet.require_rows()

    class_id, class_names = read_classes(sheet, roles, decimal_mark)
    boxes = box_table(
        frame=frames,
        xyxy=xyxy,
        track=read_tracks(sheet, roles, owners.target * (MAX_FRAME + 1) + frames, decimal_mark),
        class_id=class_id,
        confidence=read_confidence(sheet, roles, decimal_mark),
        rejected=read_rejected(sheet, roles),
    )
    identities = read_identities(sheet, roles, owners.target, boxes["track"].to_numpy(), decimal_mark)
    boxes = boxes.assign(**identities, **read_attributes(sheet, roles))
    if not is_own:
        _leave_out_repeats(sheet, boxes, owners.target)
    _finish_report(sheet, roles, targets[next(iter(rows_of))])

    # What is wrong with a table is said once, not for each of its videos.
    shared = [notice for notice in sheet.report.notices if notice.level == "warning" and len(targets) > 1]
    by_target: list[Labels | None] = [None] * len(targets)
    for at, rows in grouped(owners.target, sheet.kept).items():
        report = ImportReport([notice for notice in sheet.report.notices if notice not in shared])
        own = boxes.iloc[rows].reset_index(drop=True)
        own = own if made_for is None else fitted(sheet.source, own, made_for[rows], targets[at], report)
        by_target[at] = Labels(own, dict(class_names), numbering, report, sheet.min_confidence)
    return PairedLabels(by_target, ImportReport(shared))


def _place_rows(
    sheet: Sheet,
    roles: Roles,
    videos: Videos,
    decimal_mark: str,
    files: FrameFiles | None,
    *,
    is_own: bool,
) -> tuple[Owners, Ints, Numbering]:
    """Each row's video and frame. Files' names give the frames, unless the files state a video's frames themselves."""
    if files is None:
        owners = find_owners(sheet, roles, videos)
        sheet.require_rows()
    else:
        owners = Owners(np.zeros_like(sheet.files), *np.full((2, len(sheet.kept)), UNKNOWN))
        if videos.has_images or (column := roles.find("frame")) is None or sheet.names[column] in PLACES:
            return owners, np.array(files.frames)[sheet.files], files.numbering
        sheet.report.notices = [notice for notice in sheet.report.notices if notice.code != "frames"]
    frames, are_exact = read_frames(sheet, roles, owners, videos.targets, decimal_mark, is_own=is_own)
    return owners, frames, Numbering(scheme="exact" if are_exact else "sequence")


def _require_label_size(sheet: Sheet, target: LabelTarget) -> None:
    """Refuse pixels of an unstated size. A target without a length is only a size that the user gave, so it passes."""
    if sheet.tool and sheet.tool.unstated_size and target.frame_count and not (target.images or target.is_label_size):
        raise CropdeckError(
            f"The boxes in {sheet.source} are in the pixels of {sheet.tool.unstated_size}, whose size the files do "
            "not state. Give it, as in --label-size 1920x1080. "
            f"If it is the video's own, give --label-size {target.width}x{target.height}."
        )


def _leave_out_repeats(sheet: Sheet, boxes: pd.DataFrame, target: Ints) -> None:
    """Leave out the rows that an appended run repeats. A run starts where the frames go back."""
    boxes = boxes.assign(target=target)
    # Comparing whole rows is slow, so hashes pick the few that may be repeats.
    digests = pd.util.hash_pandas_object(boxes[["target", "frame", "class_id", *XYXY]], index=False)
    in_order = np.sort(digests.to_numpy()[sheet.kept])
    if not (in_order[1:] == in_order[:-1]).any():
        return
    copies, rivals = np.zeros((2, len(boxes)), np.bool_)
    kept = boxes[sheet.kept]
    runs = (kept.groupby("target")["frame"].diff() < 0).cumsum()
    copies[sheet.kept] = kept.duplicated() & ~kept.assign(run=runs).duplicated()
    if copies.any():
        sheet.report.warn("repeats", f"Left out rows that repeat those of an earlier run: {sheet.some(copies)}.")
        sheet.kept &= ~copies
    rivals[sheet.kept] = digests[sheet.kept].duplicated()
    if rivals.any():
        sheet.report.warn(
            "repeats",
            f"A box occurs twice in one frame ({sheet.some(rivals)}). All were kept. "
            "If a second run was appended to the first, write the table again.",
        )


def _finish_report(sheet: Sheet, roles: Roles, target: LabelTarget) -> None:
    report, names = sheet.report, sheet.names
    columns = None
    if sheet.format == ARRAY and roles.used.get(len(names) - 1) == "frame" and names[-1] == POSITION:
        if target.frame_count not in (None, len(sheet.kept)):
            report.warn(
                "frames",
                f"The array has {counted(len(sheet.kept), 'row')} for {counted(target.frame_count or 0, 'frame')}. "
                "Row 0 was taken as frame 0. Check --vid-stride and --frame-offset.",
            )
    else:
        used = (names[at] if names[at] == role else f"{names[at]} as {role}" for at, role in sorted(roles.used.items()))
        unused = [name for at, name in enumerate(names) if at not in roles.used and name not in (POSITION, ORDER)]
        columns = ", ".join(used) + (f". Not used: {column_list(unused)}" if unused else "")
    sheet.report_format(f"{sheet.tool.name}, {sheet.format}" if sheet.tool else sheet.format, columns)
