"""`cropdeck convert`: labels or a project in, one label format out."""

import io
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cropdeck.errors import CropdeckError
from cropdeck_ui.cli.shared import FrameOffsetOption, VidStrideOption, tell, warn

if TYPE_CHECKING:
    from cropdeck.labels import LabelTarget


def run(
    labels: Annotated[
        Path, typer.Argument(metavar="LABELS", help="A YOLO run folder, its labels folder, or a project file.")
    ],
    to: Annotated[str, typer.Option(metavar="FORMAT", help="The format to write: csv.")],
    video: Annotated[Path | None, typer.Option(metavar="FILE", help="The video that the labels are for.")] = None,
    frame_size: Annotated[
        str | None, typer.Option(metavar="WxH", help="The video's size, such as 1920x1080, in place of --video.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="PATH", help="Write here, not to standard output.")] = None,
    vid_stride: VidStrideOption = None,
    frame_offset: FrameOffsetOption = None,
) -> None:
    """Write the boxes as Cropdeck understands them: in pixels, with frames counted from 0."""
    from cropdeck.labels import WRITTEN_FORMATS, read_labels, write_labels
    from cropdeck.project import is_project_file, open_for_reading

    if (to := to.lower()) not in WRITTEN_FORMATS:
        raise CropdeckError(f"--to cannot be {to!r}: use {', '.join(WRITTEN_FORMATS)}.")
    if out and out.exists() and (is_project_file(out) or any(map(out.samefile, _existing(labels, video)))):
        raise CropdeckError(f"{out} is an input or a project, and would be overwritten. Choose another --out.")

    if is_project_file(labels):
        if frame_size:
            tell(["A project knows its frame size, so --frame-size is not used."])
        with open_for_reading(
            video or labels, project=labels, vid_stride=vid_stride, frame_offset=frame_offset
        ) as project:
            tell(project.notices)
            boxes, class_names = project.kept_boxes(), project.class_names
    else:
        if not labels.exists():
            raise CropdeckError(f"{labels} does not exist. Check the path.")
        stride = 1 if vid_stride is None else vid_stride
        read = read_labels(labels, _target(video, frame_size), vid_stride=stride, frame_offset=frame_offset or 0)
        tell(read.report.lines())
        warn(read.report.warnings)
        boxes, class_names = read.boxes, read.class_names

    if out is None and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # the same bytes as --out, on Windows too
    write_labels(boxes, class_names, out or sys.stdout, to=to)
    if out:
        tell([f"Wrote {out}."])


def _existing(*paths: Path | None) -> list[Path]:
    return [path for path in paths if path and path.exists()]


def _target(video: Path | None, frame_size: str | None) -> "LabelTarget":
    from cropdeck.labels import LabelTarget
    from cropdeck.video import open_video

    if video is not None and frame_size is None:
        opened = open_video(video)
        warn(opened.warnings)
        return LabelTarget(opened.width, opened.height, video.stem, opened.frame_count, opened.fps)
    if video is not None or frame_size is None:
        raise CropdeckError("Give either --video FILE or --frame-size WxH, so that the boxes can be put in pixels.")
    if size := re.fullmatch(r"\s*([1-9][0-9]{0,5})\s*[xX×]\s*([1-9][0-9]{0,5})\s*", frame_size):
        return LabelTarget(int(size[1]), int(size[2]))
    raise CropdeckError(f"--frame-size cannot be {frame_size!r}: use width x height, such as 1920x1080.")
