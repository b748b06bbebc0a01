"""Read labels: find the files, recognise the tool, parse, pair with videos, and number the frames."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import copy_context
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.access import confined_to, is_allowed
from cropdeck._util.arrays import Ints
from cropdeck._util.notices import info, warning
from cropdeck._util.text import Decoding, decoding
from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.table import NO_CLASS, NO_TRACK, XYXY, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.choosing import choose
from cropdeck.labels.class_ids import with_shared_class_ids
from cropdeck.labels.destination import was_written
from cropdeck.labels.finding import Finder
from cropdeck.labels.limits import check_box_count
from cropdeck.labels.numbering import Numbering
from cropdeck.labels.pairing import Videos, video_name
from cropdeck.labels.parsing.archive import Archives
from cropdeck.labels.parsing.files import refuse_compressed
from cropdeck.labels.report import ImportReport
from cropdeck.labels.table.columns import Columns
from cropdeck.labels.table.reader import read_table
from cropdeck.labels.table.survey import TableColumns, describe_table
from cropdeck.labels.types import Labels, LabelTarget, PairedLabels

LabelSource = str | os.PathLike[str] | pd.DataFrame | npt.NDArray[Any]

MODEL_SUFFIXES = (".pt", ".pth", ".ckpt", ".onnx", ".engine", ".safetensors", ".weights", ".tflite")


def read_labels(source: LabelSource, target: LabelTarget, **options: Any) -> Labels:
    """Read the labels of one video, with the options of `read_labels_for`."""
    paired = read_labels_for(source, [target], **options)
    (labels,) = paired.by_target
    assert labels is not None  # labels for no video are an error
    labels.report.notices += paired.report.notices
    return labels


def read_labels_for(
    source: LabelSource,
    targets: Sequence[LabelTarget],
    *,
    vid_stride: int = 1,
    frame_offset: int = 0,
    columns: Columns = None,
    box_form: str | None = None,
    encoding: str | None = None,
    label_size: tuple[int, int] | None = None,
    label_view: str | None = None,
) -> PairedLabels:
    """Read the labels of many videos in one pass, and pair them by name. At least one video gets some.

    Args:
        source: A file, a folder, a zip, a DataFrame or an array.
        targets: The videos.
        vid_stride: The detector saw one frame in this many.
        frame_offset: Added to every frame. Boxes that land outside the video stay in the table, with a warning.
        columns: The roles of a table's columns, as for `--columns`.
        box_form: What a table's four numbers are, as for `--box-form`.
        encoding: The encoding of the text files. None detects it.
        label_size: The width and height of the picture that the labels' pixels refer to, if it is not the frame.
        label_view: "opencv" or "player": whose picture of a mirrored video the boxes were made on.

    Returns:
        Each video's labels. A class has one id in all of them.
    """
    Numbering(vid_stride=vid_stride, frame_offset=frame_offset)  # refuse bad values before a long read
    labelled = [_as_labelled(target, label_size, label_view) for target in targets]
    if isinstance(source, pd.DataFrame | np.ndarray):
        name = "the table" if isinstance(source, pd.DataFrame) else "the array"
        paired = read_table(source, Videos(labelled), columns=columns, box_form=box_form)
        if paired is None:
            raise CropdeckError(f"Cropdeck finds no boxes in {name}. Name its columns with `columns`.")
    else:
        name = str(source)
        paired = _read_path(Path(source), Videos(labelled), columns, box_form, encoding)
    found = [labels if labels and (len(labels.boxes) or labels.empty_frames) else None for labels in paired.by_target]
    if not any(found):
        causes = [
            *paired.report.warnings,
            *(text for labels in paired.by_target if labels for text in labels.report.warnings),
        ]
        raise CropdeckError(f"{name} has no boxes. {[*causes, 'Leave out the labels to draw boxes yourself.'][0]}")
    check_box_count(name, sum(len(labels.boxes) for labels in found if labels))
    # Boxes in memory, and files that Cropdeck wrote, refer to the picture that Cropdeck shows.
    is_in_memory = isinstance(source, pd.DataFrame | np.ndarray)
    is_ours = not is_in_memory and was_written(Path(name))
    view = label_view or ("player" if is_in_memory or is_ours else None)
    if is_ours:  # MOT's rows do not show that their frames are the video's own.
        found = [labels and dataclasses.replace(labels, numbering=Numbering(scheme="exact")) for labels in found]
    finished = [
        labels and renumbered(_on_frame(_finished(labels, name), seen, target, view), target, vid_stride, frame_offset)
        for labels, seen, target in zip(with_shared_class_ids(found), labelled, targets, strict=True)
    ]
    return PairedLabels(finished, paired.report)


def renumbered(
    labels: Labels, target: LabelTarget, vid_stride: int, frame_offset: int, *, is_settled: bool = False
) -> Labels:
    """Put labels on the frames that this stride and offset give. `is_settled` silences the hint about a stride."""
    numbering = dataclasses.replace(labels.numbering, vid_stride=vid_stride, frame_offset=frame_offset)
    label_frames = labels.boxes["label_frame"].to_numpy()
    frames, boxes = numbering.frames(label_frames), labels.boxes
    if not np.array_equal(frames, boxes["frame"].to_numpy()):
        boxes = boxes.assign(frame=frames)
    doubts = numbering.doubts(label_frames, target.frame_count, is_settled=is_settled)
    empty = f" {counted(len(labels.empty_frames), 'frame')} with an empty label file will be exported as background."
    notices = [
        info(
            "counts",
            f"Read {_counts(frames, boxes['track'].to_numpy())} from {labels.source}."
            + empty * bool(labels.empty_frames),
        ),
        *(warning("stride", text) for text in doubts),
        *(notice for notice in labels.report.notices if notice.code not in ("counts", "stride")),
        *(info("stride", text) for text in numbering.explain()),
    ]
    return dataclasses.replace(labels, boxes=boxes, numbering=numbering, report=ImportReport(notices))


def describe_columns(
    path: Path, targets: Sequence[LabelTarget], *, columns: Columns = None, encoding: str | None = None
) -> TableColumns:
    """The columns and first rows of the labels' main table, with the roles that they have or may have."""
    with _reading(path, encoding) as (archives, _):
        paths = Finder(Videos(targets), archives).main_table(path)
        if paths and (described := describe_table(paths, columns)):
            return described
        raise CropdeckError(f"{path} has no rows and columns to assign. Its format may say what they are by itself.")


def _read_path(
    path: Path, videos: Videos, columns: Columns, box_form: str | None, encoding: str | None
) -> PairedLabels:
    with _reading(path, encoding) as (archives, decoded):
        finder = Finder(videos, archives, columns, box_form)
        finder.search(path)
        paired = choose(path, finder)
        paired.report.notices += decoded.notices()
        for report in (paired.report, *(labels.report for labels in paired.by_target if labels)):
            report.reword(archives.reworded)
    return paired


@contextmanager
def _reading(path: Path, encoding: str | None) -> Iterator[tuple[Archives, Decoding]]:
    """In the block, zips can be unpacked, and every failure names files as the user knows them."""
    outside = copy_context()  # where the caller's rule for paths holds

    def may_read(file: Path) -> bool:
        return outside.run(is_allowed, archives.origin(file))

    with closing(Archives()) as archives, confined_to(may_read), decoding(encoding) as decoded:
        try:
            if not path.exists():
                raise CropdeckError(f"The labels {path} do not exist. Check the path.")
            if not (path.is_file() or path.is_dir()):
                raise CropdeckError(f"{path} is a pipe or a device. Save the labels in a file, and give that.")
            if path.suffix.lower() in MODEL_SUFFIXES:
                raise CropdeckError(
                    f"{path} is a model, and Cropdeck needs the boxes that it finds. Run it on the video, as with "
                    f"`yolo track model={path.name} source=VIDEO save_txt=True save_conf=True`, and give the folder "
                    "of labels that it writes."
                )
            refuse_compressed(path)
            yield archives, decoded
        except OSError as problem:
            message = f"Cannot read {problem.filename or path}: {problem.strerror}."
            raise CropdeckError(archives.reworded(message)) from None
        except CropdeckError as problem:
            problem.args = (archives.reworded(str(problem)),)
            raise problem from None


def _finished(labels: Labels, source: str) -> Labels:
    boxes, report = labels.boxes.sort_values("frame", kind="stable", ignore_index=True), labels.report.copy()
    boxes["label_frame"] = boxes["frame"].to_numpy()
    if labels.class_names and (
        unnamed := sorted({*boxes["class_id"].unique().tolist()} - {*labels.class_names, NO_CLASS})
    ):
        report.warn("classes", f"There is no name for class {some_of(unnamed)}. Check that the names are this model's.")
    return dataclasses.replace(labels, boxes=boxes, report=report, source=source)


def _counts(frames: Ints, track_ids: Ints) -> str:
    if not len(frames):
        return "no boxes"
    tracks = len(pd.unique(track_ids[track_ids != NO_TRACK]))
    in_tracks = f" in {counted(tracks, 'track')}" if tracks else ""
    on_frames = f"on {counted(len(pd.unique(frames)), 'frame')} ({frames.min()} to {frames.max()})"
    return f"{counted(len(frames), 'box')}{in_tracks} {on_frames}"


def _as_labelled(target: LabelTarget, size: tuple[int, int] | None, view: str | None) -> LabelTarget:
    """The video as the labelling tool saw it, which may be at another size or turned."""
    if size:
        images = tuple(image._replace(width=size[0], height=size[1]) for image in target.images)
        return dataclasses.replace(target, width=size[0], height=size[1], images=images, is_label_size=True)
    if view == "opencv" and target.from_opencv and target.from_opencv.transpose:
        return dataclasses.replace(target, width=target.height, height=target.width)
    return target


def _on_frame(labels: Labels, labelled: LabelTarget, target: LabelTarget, view: str | None) -> Labels:
    """Move labels from the picture that they were made on, `labelled`, to the upright picture of `target`."""
    turn = None if view == "player" else target.from_opencv
    if turn and not (view or labels.is_opencv):
        raise CropdeckError(
            f"{video_name(target)} says to mirror or turn its picture. Players do, and so does Cropdeck, but OpenCV "
            f"does not, and {labels.source} does not say which picture its boxes were made on. Give --label-view "
            "opencv if the tool reads video with OpenCV, as most detectors do, or else --label-view player."
        )
    if not (turn or labelled.is_label_size):
        return labels
    frames, report = labels.boxes["frame"], labels.report.copy()
    points = corners_of(labels.boxes).reshape(-1, 2, 2) / labelled.frame_sizes(frames)[:, None]
    if labelled.is_label_size:
        report.note("picture_size", f"Pixels: of a picture of {labelled.width}x{labelled.height}, scaled to the frame.")
    if turn:
        points = points[..., ::-1] if turn.transpose else points
        points = np.sort(np.where([turn.flip_x, turn.flip_y], 1 - points, points), axis=1)
        report.note("mirrored", "The boxes were moved from OpenCV's picture to the one that a player shows.")
    corners = (points * target.frame_sizes(frames)[:, None]).reshape(-1, 4)
    boxes = labels.boxes.assign(**dict(zip(XYXY, corners.T, strict=True)))
    return dataclasses.replace(labels, boxes=boxes, report=report)
