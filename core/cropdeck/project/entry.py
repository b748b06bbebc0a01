"""What a project remembers of one video."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

from cropdeck._util.notices import Notice
from cropdeck._util.options import Plain
from cropdeck.sources.source_video import Span
from cropdeck.video import Member

Place = tuple[str, str | None, Span | None]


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
        """Turns JSON's lists back into tuples."""
        values = dict(saved)
        for key, kind in (("member", Member), ("span", Span)):
            values[key] = values.get(key) and kind(*values[key])
        values["frame_range"] = values.get("frame_range") and tuple(values["frame_range"])
        values["notices"] = tuple(Notice(one["level"], one["code"], one["text"]) for one in values["notices"])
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
            return "Its line is no longer in the file list."
        return self.failed_limit and f"Left out by the filter {self.failed_limit}."

    @property
    def camera(self) -> tuple[object, ...]:
        """Videos of one picture size in one folder are taken for one camera's, where the user asks for that."""
        within = self.member.name.rpartition("/")[0] if self.member else None
        return self.path.rpartition("/")[0], within, self.width, self.height

    @property
    def content(self) -> tuple[str, Member | None, str]:
        """The file and what it should hold. Lines of a file list may share it."""
        return self.path, self.member, self.fingerprint

    @property
    def place(self) -> Place:
        """What tells this video from the others in its source."""
        return self.path, self.member.name if self.member else None, self.span


_SAVED = {one.name for one in fields(VideoEntry)} - {"removed", "unknown"}
