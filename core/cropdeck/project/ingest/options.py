"""The one definition of how a source and its labels are opened: flags, keywords and the page's fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from cropdeck._util.options import Settings, setting
from cropdeck.boxes.forms import FORMS_EXPLAINED, parse_size
from cropdeck.sources.video_filter import GROUP, VideoFilter

LABELS = "Labels"


def _show_columns(columns: Mapping[str, str] | str | None) -> str | None:
    return ",".join(f"{role}={name}" for role, name in columns.items()) if isinstance(columns, Mapping) else columns


def _check_encoding(name: object) -> str:
    try:
        "a".encode(str(name).strip())
    except (LookupError, ValueError):
        raise ValueError("the name of an encoding, such as utf-8, gbk or cp1252") from None
    return str(name).strip()


@dataclass(frozen=True, kw_only=True)
class LabelOptions(Settings, group=LABELS):
    """How labels are read."""

    vid_stride: int | None = setting(
        None, "Stride", "The vid_stride that the detector ran with; 1 if it saw every frame.", minimum=1
    )
    frame_offset: int | None = setting(None, "Offset", "Move every box N frames later (earlier if negative).")
    columns: Mapping[str, str] | str | None = setting(
        None,
        "Columns",
        "Which column of a table is which, such as frame=img,x1=left.",
        parse=lambda columns: dict(columns) if isinstance(columns, Mapping) else str(columns),
        show=_show_columns,
    )
    box_form: str | None = setting(
        None, "Box form", f"What a table's or an array's four numbers are: {FORMS_EXPLAINED}."
    )
    label_size: tuple[int, int] | None = setting(
        None,
        "Label size",
        "The picture size that the labels' pixels refer to, such as 1920x1080, if it is not the video's.",
        parse=parse_size,
        show=lambda size: size and f"{size[0]}x{size[1]}",
    )
    label_view: Literal["opencv", "player"] | None = setting(
        None, "Label view", "For a video that says to mirror its picture: whose picture the boxes were made on."
    )
    encoding: str | None = setting(
        None,
        "Encoding",
        "The encoding of label files and file lists, such as gbk or cp1252, if it is not recognised.",
        parse=_check_encoding,
    )

    @property
    def numbering(self) -> dict[str, int]:
        """The stride and the offset, where they are given."""
        given = {"vid_stride": self.vid_stride, "frame_offset": self.frame_offset}
        return {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class OpenOptions(VideoFilter, LabelOptions, group=LABELS):
    """None means not given: a project then keeps what it has."""

    merge_labels: bool | None = setting(None, "Merge", "Merge these labels with the project's boxes. Your edits stay.")
    whole_frames: bool | None = setting(
        None,
        "Whole frames",
        "Take every frame of a video that has no boxes, classed by the video's label.",
        group=GROUP,
    )
    list_units: Literal["seconds", "frames"] | None = setting(
        None,
        "File list units",
        "What a file list's start and end count; seconds unless you say otherwise, as in DALI.",
        group=GROUP,
    )
