"""What a project remembers of one video."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from cropdeck._util.notices import Notice
from cropdeck._util.options import Plain
from cropdeck._util.paths import printable
from cropdeck.sources.source_video import Span
from cropdeck.video import Member
from cropdeck.video.indexing.index import format_1_notice

Place = tuple[str, str | None, Span | None]
_DROPPED = "Its line is no longer in the file list."


@dataclass(frozen=True, kw_only=True)
class VideoEntry:
    """What a project knows of a video without opening it. Paths are relative to the project's folder.

    `name` is unique in the project. `source_name` is the video's path within its source, by which labels find it.
    `stamp` is the file's size and time when its fingerprint was taken. A line of a file list has that list in
    `listed_in`, and may have a `span`, whose frames are `range(*frame_range)`.
    `removed` is worked out by the catalog. `unknown` keeps the fields that a later version wrote.
    """

    name: str
    source_name: str
    path: str
    member: Member | None = None
    is_images: bool = False
    fingerprint: str
    stamp: str = ""
    width: int
    height: int
    frame_count: int
    fps: float
    duration_s: float
    label: str | None = None
    metadata: dict[str, Plain] = field(default_factory=dict, hash=False)
    listed_in: str | None = None
    span: Span | None = None
    frame_range: tuple[int, int] | None = None
    notices: tuple[Notice, ...] = ()
    failed_limit: str | None = None
    dropped_from_list: bool = False
    added_later: bool = False
    removed: bool = False
    unknown: dict[str, Any] = field(default_factory=dict, hash=False)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """JSON has no tuples, and an early project of one video has only its path, size and rate."""
        name = Path(saved["path"]).name
        values = {"name": name, "source_name": name, "duration_s": saved["frame_count"] / saved["fps"], **saved}
        for key, kind in (("member", Member), ("span", Span)):
            values[key] = values.get(key) and kind(*values[key])
        values["frame_range"] = values.get("frame_range") and tuple(values["frame_range"])
        notices = (Notice(one["level"], one["code"], one["text"]) for one in values.get("notices", ()))
        notices = (one for one in notices if one.code != "pixel_shape")  # From before shapes were corrected.
        values["name"] = printable(values["name"])
        values["label"] = values.get("label") and printable(values["label"])
        # Format 1 kept plain sentences. The filter's verdict is worked out again at every opening.
        values["notices"] = (*notices, *map(format_1_notice, values.pop("warnings", ())))
        values.setdefault("dropped_from_list", values.pop("left_out", None) == _DROPPED)
        unknown = {key: values.pop(key) for key in values.keys() - _SAVED}
        return cls(**values, unknown=unknown)

    def to_json(self) -> dict[str, Any]:
        saved = {name: value for name, value in vars(self).items() if name in _SAVED}
        saved["notices"] = [notice.plain() for notice in self.notices]
        return self.unknown | {name: list(one) if isinstance(one, tuple) else one for name, one in saved.items()}

    @property
    def left_out(self) -> str | None:
        """Why exports skip the video."""
        if self.dropped_from_list:
            return _DROPPED
        return self.failed_limit and f"Left out by the filter {self.failed_limit}."

    @property
    def place(self) -> Place:
        """What tells this video from the others in its source."""
        return self.path, self.member.name if self.member else None, self.span


_SAVED = {one.name for one in fields(VideoEntry)} - {"removed", "unknown"}
